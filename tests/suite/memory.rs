//! The memory pool and its limit.

use cuarray::ErrorKind;
use cuarray::prelude::*;

use crate::support::{Limit, assert_error};

const MIB: usize = 1 << 20;

tests! {
    #[alone]
    fn cached_blocks_make_way_under_a_limit(device) {
        let _limit = Limit::new(device, 64 * MIB);
        drop(device.zeros::<f64>([40 * MIB / 8])?);
        let kept = device.zeros::<f64>([56 * MIB / 8])?;
        let asked = format!("asked for {} bytes", 16 * MIB);
        assert_error(device.zeros::<u8>([16 * MIB]), ErrorKind::OutOfMemory, &["zeros:", &asked, "limit"]);
        drop(kept);
        assert_eq!(device.zeros::<f64>([16 * MIB / 8])?.size(), 2 * MIB);
    }

    #[alone]
    fn a_write_with_no_room_changes_nothing(device) {
        let mut x = device.arange(0, 4096, 1)?;
        let _limit = Limit::new(device, 1024);
        assert_error(x.update(|x| x.flip(0)), ErrorKind::OutOfMemory, &["update:"]);
        x.update(|x| x + 1)?;
        assert_eq!(x.to_vec()?, (1..=4096).collect::<Vec<_>>());
    }

    #[alone]
    #[unsanitized]
    fn a_write_under_any_limit_is_whole_or_changes_nothing(device) {
        type Write = fn(&mut Array<i64>, &Array<i64>) -> Result<()>;
        let writes: [Write; 5] = [
            |x, y| x.set(s![..], y.sort(1)),
            |x, y| x.set(s![..], y.reshape(-1).cumsum(0).reshape([64, -1]) - y.max(0)),
            |x, y| x.add_at(y.slice(s![.., 0]) & 63, y, 0),
            |x, y| x.set(s![0], (y & 2047).reshape(-1).bincount(2048)),
            |x, _| x.update_slice(s![1..], |x| x.slice(s![..-1])),
        ];
        let before = Vec::from_iter((0..64 * 2048).map(|i| i * 7919 % 1009));
        let y = device.array(&before, [64, 2048])?;
        for (number, write) in writes.into_iter().enumerate() {
            let (mut x, mut wanted) = (device.array(&before, [64, 2048])?, y.clone());
            write(&mut wanted, &y)?;
            let in_use = device.memory_stats().in_use;
            for room in (0..).map(|step| step * step * 8192) {
                let limit = Limit::new(device, room);
                let outcome = write(&mut x, &y);
                drop(limit);
                assert_eq!(device.memory_stats().in_use, in_use, "write {number} with {room} bytes");
                if outcome.is_ok() {
                    break;
                }
                assert_error(outcome, ErrorKind::OutOfMemory, &["asked for", "in use", "cached"]);
                assert!(x.to_vec()? == before, "write {number} failed with {room} bytes, and changed its array");
            }
            assert!(x.to_vec()? == wanted.to_vec()?, "write {number}");
        }
    }

    #[alone]
    fn a_result_with_no_room_fails_before_any_work(device) {
        let x = device.ones::<f32>([MIB / 8])?;
        let outer = x.cumsum(0).expand_dims(1) * x.sort(0);
        let _limit = Limit::new(device, 64 * MIB);
        device.reset_peak_memory();
        assert_error(outer.eval(), ErrorKind::OutOfMemory, &[&format!("asked for {} bytes", MIB * MIB / 16)]);
        assert_error(outer.sort(1).sum(..).eval(), ErrorKind::OutOfMemory, &["eval:"]);
        let stats = device.memory_stats();
        assert_eq!(stats.peak, stats.in_use);
    }

    #[alone]
    fn a_measurement_with_no_room_is_named(device) {
        let x = device.ones::<i32>([64, 64])?;
        let (regions, _limit) = (Regions::up_to(&x, 5000), Limit::new(device, 0));
        assert_error(ndimage::mean(&x, &regions), ErrorKind::OutOfMemory, &["mean: ", file!()]);
        assert_error(ndimage::extrema(&x, &regions), ErrorKind::OutOfMemory, &["extrema: ", file!()]);
        assert_error(ndimage::find_objects(x.cumsum(0)), ErrorKind::OutOfMemory, &["find_objects: ", file!()]);
    }

    #[alone]
    #[unsanitized]
    fn ever_changing_sizes_keep_a_bounded_cache(device) {
        device.release_cached_memory()?;
        let (data, base) = (vec![0_u8; 40 * MIB], device.memory_stats().in_use);
        for len in (1..40).map(|step| step * MIB).chain((1..1000).map(|step| step * 300)) {
            drop(device.array(&data[..len], [len])?);
            let cached = device.memory_stats().cached;
            assert!(cached <= (64 * MIB).max(base + 42 * MIB) + 42 * MIB, "{cached} bytes after {len}");
        }
    }

    #[greedy]
    fn a_full_gpu_is_an_error_and_recovers(device) {
        let (fill, mut held) = (|bytes| device.zeros::<u8>([bytes]), Vec::new());
        let refusal = loop {
            match fill(1 << 30) {
                Ok(array) => held.push(array),
                refusal => break refusal,
            }
        };
        assert_error(refusal, ErrorKind::OutOfMemory, &["asked for 1073741824 bytes", "in use", "0 cached"]);
        // It fits only if the cached blocks make way.
        held.truncate(held.len() - 2);
        assert_eq!(fill(2 << 30)?.slice(s![-1]).item()?, 0);
        drop(held);
        device.release_cached_memory()?;
    }

    #[alone]
    fn more_than_any_device_has_is_an_error(device) {
        assert_error(device.zeros::<f64>([1 << 55]), ErrorKind::OutOfMemory, &["out of memory"]);
        let wide = device.ones::<f64>([])?.broadcast_to([1 << 55]);
        assert_error(wide.to_vec(), ErrorKind::OutOfMemory, &["to_vec:"]);
        assert_eq!(wide.slice(s![..3]).sum(0).item()?, 3.0);
    }

    #[alone]
    #[unsanitized]
    fn stats_follow_arrays_and_blocks_are_reused(device) {
        device.release_cached_memory()?;
        device.reset_peak_memory();
        let base = device.memory_stats().in_use;
        let stats = || {
            let stats = device.memory_stats();
            (stats.in_use - base, stats.cached, stats.peak - base)
        };
        let x = device.zeros::<u8>([MIB])?;
        let view = x.flip(0).eval()?;
        drop(x);
        assert_eq!(stats(), (MIB, 0, MIB));
        drop(view);
        assert_eq!(stats(), (0, MIB, MIB));
        let nearly_as_large = device.zeros::<u8>([MIB - 100])?;
        assert_eq!(stats(), (MIB, 0, MIB));
        drop(nearly_as_large);
        device.release_cached_memory()?;
        assert_eq!(stats(), (0, 0, MIB));
    }
}
