//! Pairwise distances, against their formulas in `f64`.

use cuarray::prelude::*;
use cuarray::{ErrorKind, Float};
use ndarray::{Array2, Axis, arr2};

use crate::cdist_reference::{assert_accurate, points, reference};
use crate::support::{assert_agrees, assert_error, assert_same, random, upload};

const METRICS: [Metric; 4] = [Metric::Euclidean, Metric::SqEuclidean, Metric::Cityblock, Metric::Chebyshev];

/// Rows of `a`, rows of `b` and features: from one pair to several tiles of a GPU, with ragged edges.
const SHAPES: [[usize; 3]; 14] = [
    [1, 1, 1],
    [2, 2, 200],
    [9, 9, 10_000],
    [1, 700, 9],
    [700, 1, 17],
    [3, 1030, 33],
    [100, 200, 2],
    [131, 259, 1],
    [300, 1028, 9],
    [257, 131, 9],
    [128, 256, 16],
    [129, 257, 17],
    [261, 135, 33],
    [133, 150, 130],
];

#[track_caller]
fn check<T: Float + Into<f64>>(
    device: &Device,
    a: &Array2<T>,
    b: &Array2<T>,
    metrics: &[Metric],
) -> Result<()> {
    let (u, v) = (upload(device, a)?, upload(device, b)?);
    for &metric in metrics {
        let what = format!("{metric:?} of {} {:?} and {:?}", T::DTYPE, a.dim(), b.dim());
        assert_accurate(&cdist(&u, &v, metric), &reference(a, b, metric), &what);
    }
    Ok(())
}

fn check_shapes<T: Float + Into<f64>>(device: &Device, step: usize, metrics: &[Metric]) -> Result<()> {
    SHAPES.iter().step_by(step).try_for_each(|&[m, n, d]| {
        check::<T>(device, &points(1, m, d, -1.0, 1.0), &points(2, n, d, -1.0, 1.0), metrics)
    })
}

/// Runs `check` on points that `make` gives for a seed, rows and features, at a shape for each kind of kernel.
fn check_data<T: Float + Into<f64>>(
    device: &Device,
    metrics: &[Metric],
    make: impl Fn(u64, usize, usize) -> Array2<T>,
) -> Result<()> {
    [[9, 9, 1000], [257, 131, 9], [133, 150, 68]]
        .into_iter()
        .try_for_each(|[m, n, d]| check(device, &make(1, m, d), &make(2, n, d), metrics))
}

tests! {
    fn euclidean_at_every_shape(device) {
        check_shapes::<f32>(device, 1, &[Metric::Euclidean])?;
    }

    fn other_metrics_at_many_shapes(device) {
        check_shapes::<f32>(device, 2, &METRICS[1..])?;
    }

    fn f64_at_many_shapes(device) {
        check_shapes::<f64>(device, 1, &[Metric::Euclidean])?;
        check_shapes::<f64>(device, 6, &METRICS[1..])?;
    }

    fn half_precision_gives_f32(device) {
        check_shapes::<f16>(device, 3, &[Metric::Euclidean, Metric::Cityblock])?;
        check_shapes::<bf16>(device, 6, &[Metric::Euclidean])?;
        let far = device.array(&[f16::MAX, f16::MIN], [2, 1])?;
        assert_eq!(cdist(&far, &far, Metric::Euclidean).to_vec()?, [0.0_f32, 131_008.0, 131_008.0, 0.0]);
    }

    fn near_neighbours_keep_their_digits(device) {
        let (a, b) =
            (device.array(&[70_000.0_f32; 2], [1, 2])?, device.array(&[70_003.0, 70_004.0], [1, 2])?);
        assert_eq!(cdist(a, b, Metric::Euclidean).item()?, 5.0);
        check_data::<f32>(device, &METRICS[..2], |seed, rows, d| points(seed, rows, d, 100.0, 101.0))?;
        check_data::<f64>(device, &METRICS[..1], |seed, rows, d| points(seed, rows, d, 1e9, 1e9 + 1.0))?;
    }

    fn clusters_duplicates_and_an_outlier(device) {
        for spread in [0.0, 1e-3] {
            check_data::<f32>(device, &METRICS[..1], |seed, rows, d| {
                let centres = points::<f32>(0, 4, d, -10.0, 10.0)
                    .select(Axis(0), &Vec::from_iter((0..rows).map(|i| i % 4)));
                let mut points = centres + points::<f32>(seed, rows, d, -1.0, 1.0) * spread;
                points[[5, 3]] = 1e12;
                points
            })?;
        }
    }

    fn equal_rows_give_exact_zeros(device) {
        let x = ndarray::Array1::linspace(1.0_f32, 99.0, 512).into_shape_with_order((32, 16)).unwrap();
        check(device, &x, &x, &METRICS)?;
    }

    fn correlated_rows(device) {
        for correlation in [0.9_f32, 0.99] {
            check_data::<f32>(device, &METRICS[..1], |seed, rows, d| {
                points::<f32>(seed, rows, d, -1.0, 1.0) * (1.0 - correlation).sqrt()
                    + points::<f32>(0, 1, d, -1.0, 1.0) * correlation.sqrt()
            })?;
        }
    }

    fn squares_neither_overflow_nor_underflow(device) {
        check(device, &arr2(&[[3e19_f32, 4e19], [3e-24, 4e-24]]), &Array2::zeros((1, 2)), &METRICS[..1])?;
        for scale in [1e20, 1e-20, 1e-30] {
            check_data::<f32>(device, &METRICS[..1], |seed, rows, d| points(seed, rows, d, -scale, scale))?;
        }
        for scale in [1e200, 1e-200] {
            check_data::<f64>(device, &METRICS[..1], |seed, rows, d| points(seed, rows, d, -scale, scale))?;
        }
        // Rows of every magnitude side by side.
        check_data::<f32>(device, &METRICS[..1], |seed, rows, d| {
            points::<f32>(seed, rows, d, -1.0, 1.0)
                * Array2::from_shape_fn((rows, 1), |(i, _)| [1e-25, 1.0, 1e25][i % 3])
        })?;
    }

    fn long_sums_keep_their_digits(device) {
        for rows in [1, 33] {
            let (a, b) = (Array2::from_elem((rows, 10_000), 0.1_f32), Array2::zeros((rows, 10_000)));
            check(device, &a, &b, &METRICS[..3])?;
        }
    }

    fn inf_and_nan_spoil_their_own_entries(device) {
        check_data::<f32>(device, &METRICS, |seed, rows, d| {
            let mut points = points(seed, rows, d, -1.0, 1.0);
            (points[[1, 0]], points[[2, d - 1]], points[[3, d / 2]]) =
                (f32::INFINITY, f32::NEG_INFINITY, f32::NAN);
            (points[[rows - 1, 1]], points[[rows - 1, 2]]) = (f32::NAN, f32::INFINITY);
            points
        })?;
    }

    fn views_and_expressions_as_inputs(device) {
        for d in [9, 40] {
            let host = points::<f32>(3, 270, 2 * d + 1, -1.0, 1.0);
            let x = upload(device, &host)?;
            let columns = upload(device, &host.t())?;
            let first = host.slice(ndarray::s![..131, ..d]).to_owned();
            let inputs = [
                ("offset", x.slice(s![1.., 1..=d]), host.slice(ndarray::s![1.., 1..=d]).to_owned()),
                ("stepped", x.slice(s![..;2, 1..;2]), host.slice(ndarray::s![..;2, 1..;2]).to_owned()),
                (
                    "reversed",
                    x.slice(s![.., ..d]).flip(..),
                    host.slice(ndarray::s![..;-1, ..d;-1]).to_owned(),
                ),
                ("transposed", columns.t().slice(s![.., ..d]), host.slice(ndarray::s![.., ..d]).to_owned()),
                (
                    "repeated rows",
                    x.slice(s![0, ..d]).broadcast_to([140, d]),
                    first.row(0).broadcast((140, d)).unwrap().to_owned(),
                ),
                (
                    "repeated features",
                    x.slice(s![..131, ..1]).broadcast_to([131, d]),
                    first.select(Axis(1), &vec![0; d]),
                ),
                ("cheap", x.slice(s![..131, ..d]) * 3.0, &first * 3.0),
                ("costly", x.slice(s![..131, ..d]).abs().sqrt(), first.abs().sqrt()),
                ("taken", x.slice(s![.., ..d]).take([7, 0, 7], 0), first.select(Axis(0), &[7, 0, 7])),
            ];
            let plain = upload(device, &first)?;
            for (turn, (name, view, host)) in inputs.iter().enumerate() {
                let (found, expected) = if (turn + d) % 2 == 0 {
                    (cdist(view, &plain, Metric::Euclidean), reference(host, &first, Metric::Euclidean))
                } else {
                    (cdist(&plain, view, Metric::Euclidean), reference(&first, host, Metric::Euclidean))
                };
                assert_accurate(&found, &expected, &format!("{name}, with {d} features"));
            }
        }
    }

    fn elementwise_work_joins_the_kernel(device) {
        for [m, n, d] in [[9, 9, 1000], [257, 131, 9], [133, 150, 68]] {
            let (a, b) = (points::<f32>(1, m, d, 0.0, 1.0), points::<f32>(2, n, d, 0.0, 1.0));
            let (rows, each) = (points::<f32>(3, m, 1, 1.0, 2.0), points::<f32>(4, m, n, 1.0, 2.0));
            let distances = cdist(upload(device, &a)?, upload(device, &b)?, Metric::Euclidean);
            let scaled = &distances * upload(device, &rows)? + upload(device, &each)?;
            assert_eq!(scaled.explain()?.kernels(), 1);
            let expected = reference(&a, &b, Metric::Euclidean) * rows.mapv(f64::from) + each.mapv(f64::from);
            assert_accurate(&scaled, &expected, &format!("{m} x {n} x {d}"));
        }
    }

    fn nearest_rows(device) {
        let b = points::<f32>(1, 150, 9, 0.0, 1.0);
        let order: Vec<usize> = (0..200).map(|i| i * 7 % 150).collect();
        let a = b.select(Axis(0), &order) + 1e-3;
        let nearest = cdist(upload(device, &a)?, upload(device, &b)?, Metric::Euclidean).argmin(1);
        assert_agrees(&nearest, &ndarray::Array1::from(order), |found, &expected| found == expected as i64);
    }

    fn batch_axes_broadcast(device) {
        for [m, n, d] in [[4, 5, 3], [70, 131, 20]] {
            let (a, b) =
                (random::<f32>(1, &[2, 1, m, d], -1.0, 1.0), random::<f32>(2, &[3, n, d], -1.0, 1.0));
            let found = cdist(upload(device, &a)?, upload(device, &b)?, Metric::Euclidean).eval()?;
            assert_eq!(found.shape(), [2, 3, m, n]);
            for (i, j) in ndarray::indices((2, 3)) {
                let (a, b) = (a.slice(ndarray::s![i, 0, .., ..]), b.slice(ndarray::s![j, .., ..]));
                let expected = reference(&a.to_owned(), &b.to_owned(), Metric::Euclidean);
                assert_accurate(
                    &found.slice(s![i, j]),
                    &expected,
                    &format!("batch ({i}, {j}) of {m} x {n} x {d}"),
                );
            }
        }
    }

    fn no_rows_or_no_features(device) {
        for metric in METRICS {
            for [m, n, d] in [[0, 3, 2], [3, 0, 2], [2, 3, 0], [0, 0, 0]] {
                let found = cdist(device.ones::<f32>([m, d])?, device.zeros([n, d])?, metric);
                assert_same(&found, &Array2::zeros((m, n)));
            }
        }
    }

    fn bad_shapes_are_named(device) {
        let attempt = |a: &[usize], b: &[usize]| {
            cdist(device.zeros::<f32>(a)?, device.zeros(b)?, Metric::Euclidean).eval()
        };
        assert_error(
            attempt(&[4, 3], &[5, 2]),
            ErrorKind::Shape,
            &["cdist", "[4, 3]", "[5, 2]", "3 and 2", file!()],
        );
        assert_error(attempt(&[4, 1], &[5, 2]), ErrorKind::Shape, &["1 and 2 features"]);
        assert_error(attempt(&[3], &[5, 3]), ErrorKind::Shape, &["[3]", "[5, 3]"]);
        assert_error(attempt(&[2, 4, 3], &[3, 5, 3]), ErrorKind::Shape, &["batch", "[2, 4, 3]", "[3, 5, 3]"]);
    }
}
