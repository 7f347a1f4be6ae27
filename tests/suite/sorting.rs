//! Sorting and selection, at sizes that reach every strategy, against the standard library's stable sort.

use std::cmp::Ordering;

use cuarray::prelude::*;
use cuarray::{Element, ErrorKind, Real, Side};
use ndarray::{ArrayD, Axis};
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::harness::{is_racecheck, thinned};
use crate::support::{assert_error, assert_same, download, random, rng, upload};

/// NumPy's order.
#[allow(clippy::eq_op)]
fn compare<T: PartialOrd>(a: &T, b: &T) -> Ordering {
    a.partial_cmp(b).unwrap_or_else(|| (a != a).cmp(&(b != b)))
}

/// Half are spread widely, and half come from a few that include every special value.
fn mixed<T: Element>(seed: u64, shape: &[usize]) -> ArrayD<T> {
    let few =
        [0.0, -0.0, 1.0, -1.0, 1e-42, -1e-42, -5e-324, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    let (mut rng, top) = (rng(seed), 2_f64.powi(8 * size_of::<T>() as i32 - 1));
    ArrayD::from_shape_simple_fn(shape, || {
        T::from_f64(if rng.random() { rng.random_range(-top..top) } else { *few.choose(&mut rng).unwrap() })
    })
}

/// Each line along `axis` in stable order, and the positions that its values had.
fn sorted<T: Real>(x: &ArrayD<T>, axis: usize, order: fn(&T, &T) -> Ordering) -> (ArrayD<T>, ArrayD<i64>) {
    let (mut values, mut positions) = (x.clone(), ArrayD::zeros(x.shape()));
    for (mut values, mut positions) in
        values.lanes_mut(Axis(axis)).into_iter().zip(positions.lanes_mut(Axis(axis)))
    {
        let mut pairs: Vec<_> = values.iter().copied().zip(0..).collect();
        pairs.sort_by(|a, b| order(&a.0, &b.0));
        pairs.into_iter().enumerate().for_each(|(i, pair)| (values[i], positions[i]) = pair);
    }
    (values, positions)
}

fn check_sort<T: Real>(device: &Device, shape: &[usize], axis: usize) -> Result<()> {
    let host = mixed::<T>(shape[axis] as u64, shape);
    let (x, (values, positions)) = (upload(device, &host)?, sorted(&host, axis, compare));
    let found = x.sort(axis).eval()?;
    assert_same(&found, &values);
    // The signs of zeros and NaNs show whether equal values kept their order.
    assert_same(&found.signbit(), &download(&upload(device, &values)?.signbit())?);
    assert_same(&x.argsort(axis), &positions);
    Ok(())
}

/// How many lines of this length to try.
fn lines(length: usize) -> usize {
    if is_racecheck() { (1500 / length).clamp(1, 300) } else { (12_000 / length).clamp(2, 300) }
}

fn sorts<T: Real>(device: &Device) -> Result<()> {
    for length in [1, 2, 3, 31, 33, 100, 1025, 2048, 4096, 8192, 8193, 20_000] {
        check_sort::<T>(device, &[lines(length), length], 1)?;
    }
    Ok(())
}

fn quantile(line: &[f64], q: f64) -> f64 {
    let Some(last) = line.len().checked_sub(1) else { return f64::NAN };
    let place = q * last as f64;
    let (below, above, weight) = (line[place as usize], line[last.min(place as usize + 1)], place.fract());
    if weight < 0.5 { below + (above - below) * weight } else { above - (above - below) * (1.0 - weight) }
}

fn check_quantiles<T: Real>(
    device: &Device,
    host: &ArrayD<T>,
    axis: usize,
    wide: fn(T) -> f64,
) -> Result<()> {
    let (x, lines) = (upload(device, host)?, sorted(host, axis, compare).0.mapv(wide));
    for q in thinned([0.31, 0.0, 0.5, 1.0]) {
        let expected = lines.map_axis(Axis(axis), |line| {
            T::Mean::from_f64(quantile(&line.iter().copied().filter(|x| !x.is_nan()).collect::<Vec<_>>(), q))
        });
        assert_same(&x.nanquantile(q, axis), &expected);
    }
    Ok(())
}

fn selects<T: Real>(device: &Device, wide: fn(T) -> f64) -> Result<()> {
    for length in [1, 2, 31, 1000, 1025, 9000, 70_001] {
        let (shape, top) = ([lines(length), length], 2_f64.powi(8 * size_of::<T>() as i32 - 1));
        check_quantiles(device, &random::<T>(7, &shape, -top, top), 1, wide)?;
        check_quantiles(device, &mixed::<T>(8, &shape), 1, wide)?;
    }
    Ok(())
}

tests! {
    fn sorts_f32(device) { sorts::<f32>(device)?; }
    fn sorts_f64(device) { sorts::<f64>(device)?; }
    fn sorts_u8(device) { sorts::<u8>(device)?; }
    fn sorts_i16(device) { sorts::<i16>(device)?; }
    fn sorts_i64(device) { sorts::<i64>(device)?; }
    fn selects_f32(device) { selects::<f32>(device, f64::from)?; }
    fn selects_f64(device) { selects::<f64>(device, f64::from)?; }
    fn selects_i8(device) { selects::<i8>(device, f64::from)?; }
    fn selects_u16(device) { selects::<u16>(device, f64::from)?; }
    fn selects_i32(device) { selects::<i32>(device, f64::from)?; }

    #[unraced]
    fn many_rows_and_one_long_one(device) {
        check_sort::<f32>(device, &[70_000, 3], 1)?;
        check_sort::<f32>(device, &[300_001], 0)?;
    }

    fn a_sort_may_overwrite_its_input(device) {
        let host = mixed::<f32>(1, &[3, 5000]);
        let mut x = upload(device, &host)?;
        x.update(|x| x.flip(1).sort(1))?;
        assert_same(&x, &sorted(&host, 1, compare).0);
    }

    fn along_other_axes(device) {
        for shape in [[3, 31, 500], [2, 300, 7], [1, 9000, 3]] {
            check_sort::<f32>(device, &shape, 1)?;
            check_quantiles(device, &mixed::<f32>(9, &shape), 1, f64::from)?;
        }
    }

    fn random_shapes(device) {
        let mut rng = rng(14);
        for seed in thinned(0..30) {
            let (mut shape, axis) = ([0; 3].map(|_| rng.random_range(2..5)), rng.random_range(0..3));
            shape[axis] = 2_f64.powf(rng.random_range(0.0..12.0)) as usize;
            check_sort::<f32>(device, &shape, axis)?;
            check_quantiles(device, &mixed::<f32>(seed, &shape), axis, f64::from)?;
        }
    }

    fn a_kept_plan_sorts_new_data(device) {
        for seed in 0..4 {
            let host = random::<f32>(seed, &[9000], -1.0, 1.0);
            let (x, scale) = (upload(device, &host)?, seed as f32 - 1.5);
            assert_same(&(x * scale).sort(0), &sorted(&(host * scale), 0, compare).0);
        }
    }

    #[cpu_only]
    fn wide_keys_that_differ_only_in_their_last_bits_are_sorted(device) {
        let low = random::<i64>(5, &[5000], 0.0, 3000.0);
        let keys = Vec::from_iter(low.iter().enumerate().map(|(i, low)| [i64::MIN, -1500, i64::MAX - 3000][i % 3] + low));
        let mut order = Vec::from_iter(0..5000_i64);
        order.sort_by_key(|&i| keys[i as usize]);
        let x = device.array(&keys, [5000])?;
        assert_eq!(x.argsort(0).to_vec()?, order);
        let (values, inverse) = x.unique_inverse()?;
        assert_eq!(values.take(&inverse, 0).to_vec()?, keys);
    }

    fn expressions_fuse(device) {
        let host = random::<i32>(10, &[40, 300], -1e6, 1e6);
        let x = upload(device, &host)?.slice(s![..;-1, 1..]).t() * 3;
        let view = host.slice(ndarray::s![..;-1, 1..]).t().mapv(|x| x * 3).into_dyn();
        assert_same(&(x.sort(1) + 1), &(sorted(&view, 1, compare).0 + 1));
        let mut all: Vec<_> = view.iter().map(|&x| f64::from(x)).collect();
        all.sort_by(compare);
        assert_eq!(x.median(..).item()?, quantile(&all, 0.5));
        assert_eq!(((x.sort(1) + 1).explain()?.kernels(), x.median(..).explain()?.kernels()), (1, 1));
        assert_eq!(x.median(keep([0, 1])).shape()?, [1, 1]);
    }

    fn constant_and_missing_lines(device) {
        for length in [5, 50_000] {
            let x = device.array(&[2.5_f32, f32::NAN, f32::INFINITY], [3, 1])?.broadcast_to([3, length]);
            assert_same(&x.nanmedian(1), &ndarray::arr1(&[2.5, f32::NAN, f32::INFINITY]));
            assert!(x.median(..).item()?.is_nan());
            assert_same(&x.argsort(1), &ndarray::Array2::from_shape_fn((3, length), |(_, i)| i as i64));
        }
    }

    fn nan_and_zeros(device) {
        let x = device.array(&[0.0, -f32::NAN, -0.0, -7.0, f32::INFINITY], [5])?;
        assert_eq!(x.argsort(0).to_vec()?, [3, 0, 2, 4, 1]);
        let x = device.array(&[10.0, f32::NAN, 30.0, 20.0, 50.0], [5])?;
        assert!(x.median(..).item()?.is_nan());
        assert_eq!(x.nanmedian(..).item()?, 25.0);
        let z = device.array(&[(4.0, 1.0), (1.0, f32::NAN), (2.0, 5.0)].map(|(re, im)| Complex32::new(re, im)), [3])?;
        assert!(z.median(..).item()?.is_nan());
        assert_eq!(z.nanmedian(..).item()?, Complex32::new(3.0, 3.0));
    }

    fn topk(device) {
        for (shape, axis) in [([30, 50, 1], 1), ([3, 5000, 1], 1), ([2, 40_000, 3], 1)] {
            let host = mixed::<f32>(11, &shape);
            let (x, (values, positions)) = (upload(device, &host)?, sorted(&host, axis, |a, b| compare(b, a)));
            for k in thinned([7, 0, 1, shape[axis] / 4, shape[axis]]) {
                let top = eval(x.topk(k, axis))?;
                assert_same(&top.0, &values.slice_axis(Axis(axis), (..k).into()));
                assert_same(&top.1, &positions.slice_axis(Axis(axis), (..k).into()));
            }
        }
        assert_eq!(cuarray::explain(device.ones::<f32>([9, 99])?.topk(3, 1))?.to_string().matches("sort").count(), 1);
    }

    #[unraced]
    fn topk_of_many_values(device) {
        let host = mixed::<f32>(14, &[4101, 129]);
        let (values, positions) = sorted(&host, 0, |a, b| compare(b, a));
        let top = eval(upload(device, &host)?.topk(9, 0))?;
        assert_same(&top.0, &values.slice_axis(Axis(0), (..9).into()));
        assert_same(&top.1, &positions.slice_axis(Axis(0), (..9).into()));
    }

    fn searchsorted(device) {
        let values = mixed::<f32>(12, &[40, 25]);
        for length in [0, 1, 2, 7, 70_000] {
            let table = sorted(&mixed::<f32>(12, &[length]), 0, compare).0;
            let (x, table) = (upload(device, &table)?, table.as_slice().unwrap());
            for (side, stop) in [(Side::Left, Ordering::Equal), (Side::Right, Ordering::Greater)] {
                let places = values.map(|value| table.partition_point(|entry| compare(entry, value) < stop) as i64);
                assert_same(&x.searchsorted_with(upload(device, &values)?, side), &places);
            }
        }
    }

    fn unique(device) {
        for (length, spread) in [(0, 1.0), (1, 1.0), (500, 1.0), (50_000, 9000.0)] {
            let host = random::<i32>(13, &[length], -spread, spread);
            let mut counts = std::collections::BTreeMap::new();
            host.iter().for_each(|&value| *counts.entry(value).or_insert(0) += 1);
            let x = upload(device, &host)?;
            let ((values, found), (_, inverse)) = (x.unique_counts()?, x.unique_inverse()?);
            assert!(values.to_vec()?.into_iter().zip(found.to_vec()?).eq(counts), "for {length} values");
            assert_same(&x.unique()?.take(&inverse, 0), &host);
        }
    }

    fn empty_arrays(device) {
        let x = device.zeros::<f32>([2, 0])?;
        assert_eq!((x.sort(1).eval()?.shape(), x.argsort(0).eval()?.shape()), (&[2, 0][..], &[2, 0][..]));
        assert_same(&x.median(1), &ndarray::arr1(&[f32::NAN; 2]));
        assert_eq!(x.nanquantile([0.5; 9], 0).eval()?.shape(), [9, 0]);
        assert_eq!(device.ones::<f32>([2, 3])?.quantile([], 0).eval()?.shape(), [0, 3]);
        assert_eq!(x.sum(..).median(..).item()?, 0.0);
    }

    fn mistakes(device) {
        let x = device.ones::<f32>([2, 3])?;
        assert_error(x.quantile(1.5, ..).eval(), ErrorKind::Value, &["quantile", "q is 1.5", "sorting.rs"]);
        assert_error(x.nanquantile([0.5, f64::NAN], 0).eval(), ErrorKind::Value, &["nanquantile", "q is NaN"]);
        assert_error(eval(x.topk(4, 1)), ErrorKind::Value, &["topk", "k is 4", "only 3", "sorting.rs"]);
        assert_error(x.sort(-3).eval(), ErrorKind::Axis, &["sort", "axis -3"]);
        assert_error(x.median([1, -1]).eval(), ErrorKind::Axis, &["median", "twice"]);
        assert_error(x.searchsorted(1.0).eval(), ErrorKind::Shape, &["searchsorted", "[2, 3]"]);
    }

    #[large]
    fn past_32_bits(device) {
        const REPEATS: usize = (1 << 32) / 251 + 999;
        let row: Vec<u8> = (0..251).map(|i| (i * 97 % 251) as u8).collect();
        let x = device.array(&row, [251])?.broadcast_to([REPEATS, 251]).reshape([REPEATS * 251]).eval()?;
        assert_eq!(x.quantile([0.5, 0.999], ..).to_vec()?, [125.0, 250.0]);
        let sorted = x.sort(0).eval()?.reshape([251, REPEATS]);
        for column in [0, -1] {
            assert!(sorted.slice(s![.., column]).to_vec()?.into_iter().eq(0..251));
        }
    }
}
