//! Copies to and from the host.

use cuarray::ErrorKind;
use rayon::prelude::*;

use crate::support::assert_error;

tests! {
    fn copies_of_any_size_arrive_whole_from_many_threads(device) {
        let most: usize = if device.is_cuda() { 9_000_001 } else { 300_001 };
        let data: Vec<u64> = (0..most as u64).map(|i| i.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect();
        [1, 2, 513, most / 8, most / 3, (1 << 20).min(most), most].into_par_iter().try_for_each(|len| {
            let (data, mut host) = (&data[most - len..], vec![0; len + 1]);
            let x = device.array(data, [len])?;
            assert!(x.to_vec()? == data, "to_vec of {len}");
            x.slice(cuarray::s![1..]).copy_to_slice(&mut host[1..len])?;
            assert!(host[1..len] == data[1..] && (host[0], host[len]) == (0, 0), "copy_to_slice of {len}");
            Ok::<_, cuarray::Error>(())
        })?;
    }

    fn a_download_waits_for_the_work_before_it(device) {
        let len = if device.is_cuda() { 1 << 23 } else { 1 << 10 };
        let (mut x, mut host) = (device.zeros::<i32>([len])?, vec![0; len]);
        for _ in 0..50 {
            x.update(|x| x + 1)?;
        }
        x.copy_to_slice(&mut host)?;
        assert!(host == vec![50; len]);
        assert_error(x.copy_to_slice(&mut [0; 3]), ErrorKind::Shape, &["copy_to_slice", "3 elements", file!()]);
    }
}
