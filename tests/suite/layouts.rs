//! Maps and reductions for every placement, element size and aspect ratio: the check of index arithmetic.

use cuarray::prelude::*;
use ndarray::{ArrayD, Axis};
use rand::RngExt;

use crate::harness::thinned;
use crate::placement::{Placement, Whole, assert_holds, reductions};
use crate::support::{assert_same, random, rng, upload};

/// Shapes of about `size` elements, from N x 2 to 2 x N and with a middle axis.
fn shapes(size: usize) -> Vec<Vec<usize>> {
    let rest = |known: usize| (size / known) | 1;
    let tall = [2, 3, 5, 33, 257, 1025].map(|columns| vec![rest(columns), columns]);
    let wide = [65, 3, 2].map(|rows| vec![rows, rest(rows)]);
    // Even extents keep every row aligned, which devices have faster paths for.
    let even = vec![rest(128) + 1, 128];
    let deep = [vec![5, rest(15), 3], vec![3, 33, rest(99)], vec![rest(130), 2, 65]];
    tall.into_iter().chain(wide).chain([even]).chain(deep).collect()
}

/// Calls `check` with each shape at a small size, and with some at a size that fills the device.
fn sweep<T: Whole>(
    device: &Device,
    kind: usize,
    check: impl Fn(&Array<T>, &ArrayD<i64>, &str) -> Result<()>,
) -> Result<()> {
    let (small, large, period) = if device.is_cuda() { (12_000, 1 << 20, 4) } else { (3_000, 150_000, 13) };
    let turn = (2 * kind + size_of::<T>().ilog2() as usize) % period;
    let large = shapes(large).into_iter().skip(turn).step_by(period);
    for (variant, shape) in shapes(small).into_iter().chain(large).enumerate() {
        let (placement, mut rng) = (Placement::all(variant + size_of::<T>())[kind], rng(variant as u64));
        // Large values are rare, so a maximum may be anywhere, and is often tied. Sums are exact in `f32`.
        let (x, host) = placement.place(device, &shape, || rng.random::<u32>().trailing_zeros().into())?;
        check(&x, &host, &format!("{placement:?} {} {shape:?}", T::DTYPE))?;
    }
    Ok(())
}

fn map<T: Whole>(device: &Device, kind: usize) -> Result<()> {
    sweep::<T>(device, kind, |x, host, case| {
        let mut rng = rng(0);
        let mut other = |shape| Placement::Contiguous.place::<T>(device, shape, || rng.random_range(0..100));
        let ((y, host_y), (row, host_row)) = (other(x.shape())?, other(&x.shape()[x.ndim() - 1..])?);
        assert_holds(&(x + &y), &(host + &host_y), T::lift, &format!("x + y for {case}"));
        assert_holds(&(x + &row), &(host + &host_row), T::lift, &format!("x + row for {case}"));
        Ok(())
    })
}

fn reduce<T: Whole<Sum: Whole>>(device: &Device, kind: usize) -> Result<()> {
    sweep::<T>(device, kind, |x, host, case| {
        let choices: &[&[usize]] = if x.ndim() == 2 { &[&[0], &[1], &[0, 1]] } else { &[&[1], &[0, 2]] };
        for &axes in choices {
            let (sum, max, argmax) = eval((x.sum(axes), x.max(axes), x.argmax(axes)))?;
            let [host_sum, host_max, host_argmax] = reductions(host, axes);
            assert_holds(&sum, &host_sum, Whole::lift, &format!("sum({axes:?}) of {case}"));
            assert_holds(&max, &host_max, T::lift, &format!("max({axes:?}) of {case}"));
            assert_holds(&argmax, &host_argmax, i64::from, &format!("argmax({axes:?}) of {case}"));
        }
        Ok(())
    })
}

macro_rules! for_placements {
    ($($name:ident $kind:literal)*) => {$(
        mod $name {
            for_placements!(@types $kind bytes_1 u8, bytes_2 i16, bytes_4 f32, bytes_8 f64, bytes_16 cuarray::Complex64);
        }
    )*};
    (@types $kind:literal $($name:ident $type:ty),*) => {
        tests! {$(
            fn $name(device) {
                super::map::<$type>(device, $kind)?;
                super::reduce::<$type>(device, $kind)?;
            }
        )*}
    };
}
for_placements!(contiguous 0 offset 1 inset 2 stepped 3 reversed 4 transposed 5 broadcast 6);

fn every_offset<T: Whole<Sum: Whole>>(device: &Device) -> Result<()> {
    let mut rng = rng(1);
    for (offset, len) in
        thinned((0..16).flat_map(|offset| [1, 2, 15, 16, 17, 65, 1025].map(|len| (offset, len))))
    {
        let (x, host) = Placement::Offset(offset).place::<T>(device, &[len], || rng.random_range(0..100))?;
        let case = format!("{len} elements at offset {offset}");
        assert_holds(&(&x + &x), &(&host + &host), T::lift, &case);
        assert_holds(&x.sum(0), &host.sum_axis(Axis(0)), Whole::lift, &case);
    }
    Ok(())
}

tests! {
    fn short_runs_at_every_offset(device) {
        every_offset::<u8>(device)?;
        every_offset::<f32>(device)?;
    }

    fn more_rows_and_longer_rows_than_a_launch_has_blocks_or_threads(device) {
        for shape in [[600_000, 2], [70_000, 3], [7, 1025], [7, 8193], [7, 20_000]] {
            let mut rng = rng(2);
            let (x, host) = Placement::Contiguous.place::<f32>(device, &shape, || rng.random_range(0..100))?;
            assert_holds(&x.sum(1), &host.sum_axis(Axis(1)), f32::lift, &format!("{shape:?}"));
        }
    }

    fn sixteen_axes_that_do_not_merge(device) {
        let host = random::<i32>(3, &[2; 16], 0.0, 100.0);
        let x = upload(device, &host)?;
        assert_same(&(x.t() - &x), &(&host.t() - &host));
        let host = (&host.t() + &host).mapv(i64::from);
        let axes = [0, 2, 4, 6, 8, 10, 12, 15];
        assert_same(&(x.t() + &x).argmax(axes), &reductions(&host, &axes)[2]);
    }
}
