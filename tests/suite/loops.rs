//! The loop shapes, at the sizes and layouts where a device changes strategy.

use cuarray::prelude::*;
use cuarray::{Element, ErrorKind, Float};
use ndarray::{ArrayD, Axis, Dimension, IxDyn, Slice};

use crate::support::{assert_agrees, assert_error, assert_same, random, upload};

/// Says which case a test was at when it failed.
struct Case(String);

impl Drop for Case {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in the case of {}", self.0);
        }
    }
}

/// Small whole numbers, so that sums are exact in any order and extrema tie.
fn whole<T: Element>(seed: u64, shape: &[usize]) -> ArrayD<T> {
    random::<f64>(seed, shape, -50.0, 50.0).mapv(|x| T::from_f64(x.round()))
}

/// Calls `reduce` with the values of each result, in row-major order.
fn reduced<T: Copy, U>(host: &ArrayD<T>, axes: &[usize], reduce: impl Fn(&[T]) -> U) -> ArrayD<U> {
    let kept: Vec<usize> = (0..host.ndim()).filter(|axis| !axes.contains(axis)).collect();
    let shape: Vec<usize> = kept.iter().map(|&axis| host.shape()[axis]).collect();
    let len: usize = axes.iter().map(|&axis| host.shape()[axis]).product();
    let values: Vec<T> = host.view().permuted_axes([&kept, axes].concat()).iter().copied().collect();
    let results = (0..shape.iter().product()).map(|i| reduce(&values[i * len..][..len])).collect();
    ArrayD::from_shape_vec(shape, results).unwrap()
}

fn first_greatest(values: &[f32]) -> i64 {
    (0..values.len()).fold(0, |best, i| if values[i] > values[best] { i } else { best }) as i64
}

fn variance(values: &[f32]) -> f64 {
    let mean = values.iter().map(|&x| f64::from(x)).sum::<f64>() / values.len() as f64;
    values.iter().map(|&x| (f64::from(x) - mean).powi(2)).sum::<f64>() / values.len() as f64
}

fn within<T: Into<f64>>(tolerance: f64) -> impl Fn(T, &f64) -> bool {
    move |found, wanted| (found.into() - wanted).abs() <= tolerance * wanted.abs()
}

/// Checks a reducer of each kind, all in one pass.
fn check_reductions(x: &Expr<f32>, host: &ArrayD<f32>, axes: &[usize]) -> Result<()> {
    let _case = Case(format!("shape {:?}, strides {:?}, axes {axes:?}", host.shape(), host.strides()));
    let (sum, min, argmax, var) = eval((x.sum(axes), x.min(axes), x.argmax(axes), x.var(axes, 0)))?;
    assert_same(&sum, &reduced(host, axes, |values| values.iter().sum()));
    assert_same(&min, &reduced(host, axes, |values| values.iter().copied().fold(f32::INFINITY, f32::min)));
    assert_same(&argmax, &reduced(host, axes, first_greatest));
    assert_agrees(&var, &reduced(host, axes, variance), within(1e-5));
    Ok(())
}

/// Folds the terms of every pair of rows in `f64`.
fn pairs<T: Copy + Into<f64>>(
    a: &ArrayD<T>,
    b: &ArrayD<T>,
    fold: impl Fn(&mut dyn Iterator<Item = (f64, f64)>) -> f64,
) -> ArrayD<f64> {
    let wide = |x: &ArrayD<T>| -> Vec<Vec<f64>> {
        x.outer_iter().map(|row| row.iter().map(|&x| x.into()).collect()).collect()
    };
    let (a, b) = (wide(a), wide(b));
    ArrayD::from_shape_fn(IxDyn(&[a.len(), b.len()]), |at| {
        fold(&mut a[at[0]].iter().copied().zip(b[at[1]].iter().copied()))
    })
}

/// Checks each formula that has a pairwise loop of its own. The points are positive, so that nothing cancels.
fn check_pairs<T: Float + Into<f64>>(
    device: &Device,
    a: &ArrayD<T>,
    b: &ArrayD<T>,
    tolerance: f64,
) -> Result<()> {
    let _case = Case(format!("{} points of shapes {:?} and {:?}", T::DTYPE, a.shape(), b.shape()));
    let (u, v) = (upload(device, a)?.expand_dims(1), upload(device, &b.t())?.t());
    let rounded = |x: f64| T::from_f64(x).into();
    let gap = |(u, v): (f64, f64)| rounded(u - v).abs();
    let check = |found: Expr<T>, tolerance, wanted: ArrayD<f64>| {
        assert_agrees(&found, &wanted.mapv(rounded), |found, wanted| {
            let found: f64 = found.into();
            found == *wanted
                || (found.is_nan() && wanted.is_nan())
                || (wanted.is_finite() && within(tolerance)(found, wanted))
        });
    };
    let unless_nan = |a: f64, b: f64, value: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { value };
    let difference = &u - &v;
    check(
        difference.norm(-1),
        10.0 * tolerance,
        pairs(a, b, |x| x.map(gap).fold(0.0, |a, b| unless_nan(a, b, a.hypot(b)))),
    );
    check(
        difference.abs().max(-1),
        0.0,
        pairs(a, b, |x| x.map(gap).fold(0.0, |a, b| unless_nan(a, b, a.max(b)))),
    );
    check(difference.abs().sum(-1), tolerance, pairs(a, b, |x| x.map(gap).sum()));
    check(difference.square().sum(-1), tolerance, pairs(a, b, |x| x.map(|x| rounded(gap(x).powi(2))).sum()));
    // Powers of two, so that weighting rounds nothing.
    let weight = |feature: usize| [0.25, 1.0, 0.5][feature % 3];
    let weights =
        upload(device, &ArrayD::from_shape_fn(IxDyn(&[a.shape()[1]]), |at| T::from_f64(weight(at[0]))))?;
    let weighted = |(feature, pair)| rounded(gap(pair) * weight(feature));
    let norm = |a: f64, b: f64| unless_nan(a, b, a.hypot(b));
    check(
        (&difference * &weights).norm(-1),
        10.0 * tolerance,
        pairs(a, b, |x| x.enumerate().map(weighted).fold(0.0, norm)),
    );
    check(
        (difference.abs() * &weights).sum(-1),
        tolerance,
        pairs(a, b, |x| x.enumerate().map(weighted).sum()),
    );
    check((&v * &u).sum(-1), tolerance, pairs(a, b, |x| x.map(|(u, v)| rounded(u * v)).sum()));
    Ok(())
}

tests! {
    fn light_maps_go_along_rows_in_pieces(device) {
        for shape in [[1, 140_003], [521, 67], [37, 4099], [2, 131_075]] {
            let [a, b] = [1, 2].map(|seed| random::<f32>(seed, &shape, -2.0, 2.0));
            let (mut x, y) = (upload(device, &a)?, upload(device, &b)?);
            let row = b.slice_axis(Axis(0), (..1).into());
            assert_same(&-&x, &-&a);
            assert_same(&((&x * 0.5 + y.slice(s![..1]).abs()) * &y), &((&a * 0.5 + row.abs()) * &b));
            let inner = a.slice_axis(Axis(1), (1..).into());
            assert_same(&x.slice(s![.., 1..]).greater(0.0), &inner.mapv(|x| x > 0.0));
            x.update(|x| x * 0.5 + &y)?;
            x.set(s![.., 2..], y.slice(s![.., ..-2]))?;
            x.set(s![-1, 3..], 7.0)?;
            let mut expected = &a * 0.5 + &b;
            expected.slice_axis_mut(Axis(1), (2..).into()).assign(&b.slice_axis(Axis(1), (..-2).into()));
            expected.slice_mut(ndarray::s![-1, 3..]).fill(7.0);
            assert_same(&x, &expected);
        }
    }

    fn map_covers_every_length(device) {
        for len in [0, 1, 7, 1024, 2048, 2049, 4097, (1 << 20) + 1] {
            let (a, b) = (whole::<f32>(1, &[len]), whole::<f32>(2, &[len]));
            assert_same(&(upload(device, &a)? * 3.0 + upload(device, &b)?), &(&a * 3.0 + &b));
        }
    }

    fn map_stores_results_larger_than_the_caches(device) {
        // Rows of an odd length start anywhere in a cache line.
        let (rows, columns) = (2100, 2003);
        let (down, across) = (device.arange(0, rows, 1)? * columns, device.arange(0, columns, 1)?);
        let counted = (down.expand_dims(1) + across).eval()?;
        for (found, sign) in [(counted.to_vec()?, 1), ((-&counted).to_vec()?, -1)] {
            let wrong = found.iter().zip(0_i64..).find(|&(&found, index)| found != sign * index);
            assert_eq!((found.len() as i64, wrong), (rows * columns, None));
        }
    }

    fn map_broadcasts_rows_and_columns(device) {
        for [rows, columns] in [[1100, 2], [1000, 3], [600, 4], [500, 5], [70, 63], [70, 64], [5, 2048], [3, 2500]] {
            let (x, row, column) = (whole::<i32>(1, &[rows, columns]), whole(2, &[columns]), whole(3, &[rows, 1]));
            let found = upload(device, &x)? * (upload(device, &row)? + 1) - upload(device, &column)? * 2;
            assert_same(&found, &(&x * &(&row + 1) - &column * 2));
        }
    }

    fn map_reads_transposed_operands(device) {
        for shape in [&[3, 700][..], &[700, 3], &[65, 33], &[100, 131], &[70, 5, 67], &[2, 3, 2, 3, 50]] {
            let a = whole::<i16>(1, shape).reversed_axes();
            let b = whole::<i16>(2, a.shape());
            assert_same(&(upload(device, &a.t())?.t() - upload(device, &b)?), &(&a - &b));
        }
    }

    fn map_reads_stepped_operands(device) {
        let host = whole::<f64>(1, &[9, 700]);
        let x = upload(device, &host)?;
        for step in [-1, 1, 2, 3, 4, 5] {
            let wanted = host.slice_axis(Axis(1), Slice::new(0, None, step));
            let wanted = wanted.slice_axis(Axis(0), Slice::new(1, None, 2));
            assert_same(&(x.slice(s![1..;2, ..;step]) + 1.0), &(&wanted + 1.0));
        }
    }

    fn map_stores_several_results(device) {
        let host = whole::<f32>(1, &[2500]);
        let x = upload(device, &host)?;
        let twice = &x * 2.0;
        let (twice, square, narrow) = eval((&twice, twice.square(), x.astype::<f16>().astype::<i8>()))?;
        assert_same(&twice, &(&host * 2.0));
        assert_same(&square, &host.mapv(|x| 4.0 * x * x));
        assert_same(&narrow, &host.mapv(|x| x as i8));
    }

    fn reduce_over_every_subset_of_axes(device) {
        let host = whole::<f32>(1, &[5, 3, 37, 18]);
        let x = upload(device, &host)?;
        for subset in 0..16 {
            let axes: Vec<usize> = (0..4).filter(|axis| subset >> axis & 1 == 1).collect();
            check_reductions(&x, &host, &axes)?;
            check_reductions(&x.t(), &host.clone().reversed_axes(), &axes)?;
        }
    }

    fn reduce_at_each_change_of_strategy(device) {
        let shapes = [
            [1, 140_000, 1], [1100, 2, 1], [1100, 3, 1], [1100, 4, 1], [9, 8193, 1], [70, 31, 1], [70, 32, 1], [3, 2049, 1], [9, 127, 1], [9, 128, 1], [1, 45_000, 3], [2, 100, 15],
            [2, 100, 16], [1, 9000, 16], [1, 33, 8200], [1, 300, 515], [3, 2, 700],
        ];
        for shape in shapes {
            let host = whole::<f32>(1, &shape);
            check_reductions(&*upload(device, &host)?, &host, &[1])?;
        }
    }

    fn reduce_views_with_short_lines(device) {
        let host = whole::<f32>(1, &[3, 900, 4, 7]);
        let x = upload(device, &host)?.slice(s![.., 1.., 1.., ..3]);
        let host = host.slice(ndarray::s![.., 1.., 1.., ..3]).into_owned().into_dyn();
        for axes in [&[0, 1, 2, 3][..], &[1, 3], &[0], &[1, 2, 3]] {
            check_reductions(&x, &host, axes)?;
        }
    }

    fn reduce_over_empty_axes(device) {
        for rows in [1, 2, 100] {
            let x = device.zeros::<f32>([rows, 0])?;
            assert_eq!(x.sum(1).to_vec()?, vec![0.0; rows]);
            assert_eq!(x.t().prod(0).to_vec()?, vec![1.0; rows]);
            assert_eq!(x.sum(0).to_vec()?, []);
        }
    }

    fn reduce_skips_nan_in_rows_and_columns(device) {
        let host = whole::<f32>(1, &[150, 300]).mapv(|x| if x % 3.0 == 0.0 { f32::NAN } else { x });
        let x = upload(device, &host)?;
        let numbers = |values: &[f32]| values.iter().copied().filter(|x| !x.is_nan()).collect::<Vec<_>>();
        for axis in 0..2 {
            let (along, at) = (&[axis], axis as isize);
            assert_same(&x.nansum(at), &reduced(&host, along, |values| numbers(values).iter().sum()));
            assert_same(&x.nanmax(at), &reduced(&host, along, |values| values.iter().copied().fold(f32::NAN, f32::max)));
            assert_same(&x.nanargmax(at), &reduced(&host.mapv(|x| x.max(-99.0)), along, first_greatest));
            let mean = |values: &[f32]| f64::from(values.iter().sum::<f32>()) / values.len() as f64;
            assert_agrees(&x.nanmean(at), &reduced(&host, along, |values| mean(&numbers(values))), within(1e-6));
            assert_agrees(&x.nanvar(at, 0), &reduced(&host, along, |values| variance(&numbers(values))), within(1e-5));
        }
    }

    fn reduce_keeps_its_accuracy(device) {
        for (shape, axis) in [([1, 400_000], 1), ([20_000, 20], 0)] {
            let (along, at) = (&[axis], axis as isize);
            let mut host = random::<f32>(1, &shape, 30_000.0, 30_001.0);
            for first in [30_000.0, -1e9] {
                host.index_axis_mut(Axis(axis), 0).fill(first);
                assert_agrees(&upload(device, &host)?.var(at, 0), &reduced(&host, along, variance), within(1e-5));
            }
            let len = shape[axis] as f64;
            let each = |value: f64| reduced(&host, along, |_| value);
            assert_agrees(&device.full(shape, 0.1_f32)?.sum(at), &each(f64::from(0.1_f32) * len), within(1e-6));
            assert_agrees(&device.full(shape, 0.1_f64)?.sum(at), &each(0.1 * len), within(1e-13));
            assert_agrees(&device.full(shape, f32::MAX)?.mean(at), &each(f32::MAX.into()), within(1e-6));
            for value in [1e-30, 1e30] {
                assert_agrees(&device.full(shape, value as f32)?.norm(at), &each(value * len.sqrt()), within(1e-6));
                let value = value.powi(10);
                assert_agrees(&device.full(shape, value)?.norm(at), &each(value * len.sqrt()), within(1e-12));
            }
        }
    }

    fn pairwise_at_each_change_of_strategy(device) {
        for [rows, columns, features] in [[3, 9, 5], [4, 7, 5], [4, 8, 2], [70, 33, 16], [9, 290, 17], [5, 530, 129], [4, 8, 16_385]] {
            let points = |seed, count| random::<f32>(seed, &[count, features], 1.0, 2.0);
            let (a, b) = (points(1, rows), points(2, columns));
            check_pairs(device, &a, &b, 1e-6)?;
            check_pairs(device, &a.mapv(f64::from), &b.mapv(f64::from), 1e-13)?;
        }
    }

    fn pairwise_takes_any_formula(device) {
        for [m, n, features] in [[8, 64, 2], [20, 700, 23], [9, 65, 64], [9, 65, 65]] {
            let (a, b) = (whole::<f32>(1, &[m, features]), whole::<f32>(2, &[2 * n, features]));
            let (u, v) = (upload(device, &a)?.expand_dims(1), upload(device, &b)?.reshape([2, 1, n, features]));
            let found = u.maximum(&v).sum(-1).permute_dims([1, 0, 2]).reshape([m, 2 * n]);
            assert_agrees(&found, &pairs(&a, &b, |x| x.map(|(u, v)| u.max(v)).sum()), within(0.0));
        }
    }

    fn pairwise_survives_extreme_values(device) {
        for features in [3, 130] {
            let scales = ndarray::arr1(&[1.0, 0.0, 1e-24, 1e-22, 8e18, 3e19, 1e38, f32::INFINITY, f32::NAN]).insert_axis(Axis(1)).into_dyn();
            let points = random::<f32>(1, &[9, features], 1.0, 2.0) * &scales;
            check_pairs(device, &points, &points, 1e-6)?;
            let points = points.mapv(|x| f64::from(x).powi(8));
            check_pairs(device, &points, &points, 1e-13)?;
        }
    }

    fn pairwise_takes_batches_casts_and_epilogues(device) {
        let (a, b) = (whole::<i16>(1, &[2, 3, 11, 1, 6]), whole::<i16>(2, &[3, 1, 70, 6]));
        let weights = whole::<f32>(3, &[11, 1]);
        let found = (upload(device, &a)?.astype::<f32>() - upload(device, &b)?.astype::<f32>()).abs().sum(-1);
        let wanted = (&a - &b).mapv(|x| f32::from(x.abs())).sum_axis(Axis(4));
        assert_same(&(found * upload(device, &weights)?), &(wanted * &weights));
    }

    fn segments_in_runs_and_scattered(device) {
        let len = 300_000;
        let masses = random::<f64>(1, &[len], 1.0, 9.0).mapv(f64::round);
        for (run, count) in [(1, 40), (15, 40), (17, 40), (5000, 40), (1, 200_000)] {
            let _case = Case(format!("runs of {run} among {count} labels"));
            // Some labels are out of range at either end, and the last region is empty.
            let labels = ArrayD::from_shape_fn(IxDyn(&[len]), |at| (at[0] / run * 7 % (count + 4)) as i64 - 2);
            let labels = labels.mapv(|label| if label == count as i64 { 0 } else { label });
            let mut sums = vec![(0.0, 0.0); count];
            for (position, (&label, &mass)) in labels.iter().zip(&masses).enumerate() {
                if let Some(sum) = usize::try_from(label - 1).ok().and_then(|index| sums.get_mut(index)) {
                    *sum = (sum.0 + mass * position as f64, sum.1 + mass);
                }
            }
            let wanted = ArrayD::from_shape_fn(IxDyn(&[count, 1]), |at| sums[at[0]].0 / sums[at[0]].1);
            let regions = Regions::up_to(upload(device, &labels)?, count);
            assert_same(&*ndimage::center_of_mass(upload(device, &masses)?, &regions)?, &wanted);
        }
    }

    fn take_along_each_axis(device) {
        for shape in [[50, 3], [50, 700], [4, 1100]] {
            let host = whole::<f32>(1, &shape);
            let x = upload(device, &host)?;
            for (axis, extent) in shape.into_iter().enumerate() {
                let extent = extent as f64;
                let indices = random::<i32>(2, &[400], -extent, extent);
                let wrapped: Vec<usize> = indices.iter().map(|i| i.rem_euclid(extent as i32) as usize).collect();
                let (taken, wanted) = (x.take(upload(device, &indices)?, axis as isize), host.select(Axis(axis), &wrapped));
                assert_same(&taken, &wanted);
                assert_same(&taken.sum(1), &wanted.sum_axis(Axis(1)));
            }
        }
    }

    fn take_reports_an_index_out_of_range(device) {
        let indices = ArrayD::from_shape_fn(IxDyn(&[5000]), |at| if at.slice() == [4321] { -8_i64 } else { 6 });
        let taken = device.zeros::<u8>([7])?.take(upload(device, &indices)?, 0);
        assert_error(taken.eval(), ErrorKind::Index, &["index -8", "size 7"]);
    }
}
