//! Scans and compaction, at sizes that reach every strategy, against plain loops.

use cuarray::ErrorKind;
use cuarray::prelude::*;
use ndarray::{ArrayD, Axis};
use rand::RngExt;

use crate::support::{assert_agrees, assert_error, assert_same, random, rng, upload};

fn running<T: Copy, S: Copy>(
    x: &ArrayD<T>,
    axis: usize,
    widen: fn(T) -> S,
    merge: fn(S, S) -> S,
) -> ArrayD<S> {
    let mut wide = x.mapv(widen);
    wide.accumulate_axis_inplace(Axis(axis), |&before, value| *value = merge(before, *value));
    wide
}

fn check_sums(device: &Device, shape: &[usize], axis: usize) -> Result<()> {
    let x = random::<i32>(1, shape, -1e9, 1e9);
    assert_same(&upload(device, &x)?.cumsum(axis), &running(&x, axis, i64::from, |a, b| a + b));
    // Small whole numbers have exact sums in any order.
    let x = x.mapv(|x| (x % 8) as f32);
    assert_same(&upload(device, &x)?.cumsum(axis), &running(&x, axis, |x| x, |a, b| a + b));
    Ok(())
}

tests! {
    fn rows_of_any_length(device) {
        for length in [1, 2, 3, 4, 31, 128, 1025, 4096, 8193, 20_000] {
            check_sums(device, &[70_000 / length, length], 1)?;
        }
        check_sums(device, &[3, 300_001], 1)?;
    }

    fn one_row_of_any_length(device) {
        for length in [1, 5, 8192, 8193, 600_001] {
            check_sums(device, &[length], 0)?;
        }
    }

    fn columns_of_any_length(device) {
        for shape in [[1, 2, 20_000], [1, 100_000, 3], [1, 700, 260], [1, 33, 1025], [300, 9, 6], [2, 9000, 16], [999, 3, 2]] {
            check_sums(device, &shape, 1)?;
        }
    }

    fn random_shapes(device) {
        let mut rng = rng(6);
        for _ in 0..20 {
            let shape = [3.0, 9.0, 5.0].map(|bits| 2_f64.powf(rng.random_range(0.0..bits)) as usize);
            check_sums(device, &shape, rng.random_range(1..3))?;
        }
    }

    fn views_and_expressions(device) {
        let host = random::<i32>(2, &[130, 7, 141], -99.0, 99.0);
        let x = upload(device, &host)?;
        let view = host.slice(ndarray::s![..;-1, 1..;2, 3..]).reversed_axes().mapv(|x| x * 3).into_dyn();
        for axis in 0..3 {
            let expression = (x.slice(s![..;-1, 1..;2, 3..]).t() * 3).cumsum(axis) - 1;
            assert_eq!(expression.explain()?.kernels(), 1);
            assert_same(&expression, &(running(&view, axis, i64::from, |a, b| a + b) - 1));
        }
        let twice = running(&running(&host, 0, i64::from, |a, b| a + b), 2, |x| x, |a, b| a + b);
        assert_same(&x.cumsum(0).cumsum(-1), &twice);
    }

    fn products_wrap(device) {
        let x = random::<u32>(3, &[3, 20_000], 0.0, 4e9).mapv(|x| x | 1);
        for axis in 0..2 {
            assert_same(&upload(device, &x)?.cumprod(axis), &running(&x, axis, u64::from, u64::wrapping_mul));
        }
    }

    fn floats_are_accurate_and_repeat(device) {
        for shape in [[1_000_000, 1], [250_000, 4]] {
            let x = random::<f32>(4, &shape, 0.0, 1000.0);
            let exact = running(&x, 0, f64::from, |a, b| a + b);
            let x = upload(device, &x)?;
            assert_agrees(&x.cumsum(0), &exact, |found, exact| (f64::from(found) - exact).abs() <= 1e-7 * exact);
            let sums = (x.astype::<f64>() / 3.0).cumsum(0);
            assert!(sums.to_vec()? == sums.to_vec()?, "the bits differ for {shape:?}");
        }
    }

    fn half_precision_does_not_stall(device) {
        assert_eq!(device.ones::<f16>([6000])?.cumsum(0).slice(s![-1]).item()?, f16::from_f32(6000.0));
    }

    fn a_nan_spoils_only_the_rest_of_its_line(device) {
        let mut x = ArrayD::<f32>::ones(vec![4, 10_001]);
        (x[[0, 9000]], x[[2, 0]], x[[1, 10_000]]) = (f32::NAN, f32::INFINITY, f32::NAN);
        assert_same(&upload(device, &x)?.cumsum(1), &running(&x, 1, |x| x, |a, b| a + b));
    }

    fn a_scan_may_overwrite_its_input(device) {
        let mut x = device.ones::<i64>([50_000])?;
        x.update(|x| x.cumsum(0) + x)?;
        assert!(x.to_vec()?.into_iter().eq(2..50_002));
    }

    fn compress_keeps_order(device) {
        for length in [1, 33, 8192, 300_001] {
            let host = random::<f32>(5, &[length], 0.0, 1.0);
            let x = upload(device, &host)?;
            for limit in [-1.0, 0.001, 0.5, 2.0] {
                let kept: Vec<_> = host.iter().filter(|&&x| x < limit).map(|x| x * 2.0).collect();
                assert!((&x * 2.0).compress(x.less(limit))?.to_vec()? == kept, "{length} values under {limit}");
            }
        }
    }

    fn a_mask_covers_the_leading_axes(device) {
        let x = device.arange(0_i32, 24, 1)?.reshape([4, 3, 2]).permute_dims([1, 0, 2]);
        let mask = device.array(&[0, 1, 0, 0, 0, 0, 0, 0, 1, 0, 0, 1], [3, 4])?.astype::<bool>();
        let picked = x.compress(&mask)?;
        assert_eq!((picked.shape(), picked.to_vec()?), (&[3, 2][..], vec![6, 7, 4, 5, 22, 23]));
        assert_eq!(x.compress(mask.all(1))?.shape(), [0, 4, 2]);
        assert_eq!(x.compress(mask.any(..))?.shape(), [1, 3, 4, 2]);
        assert_eq!(x.sum(..).compress(mask.any(..))?.to_vec()?, [276_i64]);
    }

    fn empty_arrays(device) {
        let x = device.zeros::<f32>([0, 4])?;
        assert_eq!((x.cumsum(0).eval()?.shape(), x.cumprod(1).eval()?.shape()), (&[0, 4][..], &[0, 4][..]));
        assert_eq!(x.compress(x.isnan())?.shape(), [0]);
        assert_eq!(x.nonzero()?.iter().map(Array::size).collect::<Vec<_>>(), [0, 0]);
    }

    fn mistakes(device) {
        let x = device.ones::<f32>([2, 3])?;
        assert_error(x.cumsum(2).eval(), ErrorKind::Axis, &["cumsum", "axis 2", "scans.rs"]);
        assert_error(x.compress(device.ones::<bool>([3])?), ErrorKind::Shape, &["compress", "[3]", "[2, 3]", "scans.rs"]);
        assert_error(x.sum(..).nonzero(), ErrorKind::Shape, &["nonzero", "no axes"]);
        assert_error(x.take([0, 7], 1).cumsum(1).eval(), ErrorKind::Index, &["take", "index 7"]);
    }

    #[large]
    fn past_32_bits(device) {
        const LEN: usize = (1 << 32) + 100_003;
        let ones = device.ones::<u8>([1])?.broadcast_to([LEN]);
        // The low byte of each sum, and the bits from 28 up.
        let sums = ones.cumsum(0);
        let marks = (&sums + (&sums >> 28)).astype::<u8>().eval()?;
        for at in [0, 255, (1 << 31) + 6, (1 << 32) - 2, (1 << 32) - 1, (1 << 32) + 77, LEN - 1] {
            assert_eq!(marks.slice(s![at]).item()?, (at + 1 + ((at + 1) >> 28)) as u8, "at {at}");
        }
        drop(marks);
        let (mut x, places) = (device.zeros::<u8>([LEN])?, [5, (1 << 31) + 6, (1 << 32) + 77, LEN as i64 - 1]);
        x.put(places, 1, 0)?;
        assert_eq!(x.nonzero()?[0].to_vec()?, places);
    }
}
