//! Hard data at sizes that reach each of a GPU's strategies for distances.

use cuarray::Float;
use cuarray::prelude::*;
use ndarray::{Array2, Axis};

use crate::cdist_reference::{assert_accurate, points, reference};
use crate::cdist_shapes::*;
use crate::harness::is_racecheck;
use crate::support::upload;
use Metric::*;

/// The rows to compare: the first few, where the odd values are, and then a step that meets every thread's rows.
fn sample(rows: usize, work: usize) -> Vec<usize> {
    (0..rows.min(6)).chain((6..rows).step_by((rows * work / 1_000_000) | 1)).chain([rows - 1]).collect()
}

#[track_caller]
fn check<T: Float + Into<f64>>(
    device: &Device,
    a: &Array2<T>,
    b: &Array2<T>,
    metric: Metric,
    what: &str,
) -> Result<()> {
    let rows = sample(a.nrows(), b.len());
    let (u, v) = (upload(device, a)?, upload(device, b)?);
    let found = cdist(&u, &v, metric).eval()?;
    let again = if is_racecheck() { found.clone() } else { cdist(&u, &v, metric).eval()? };
    let what = format!("{what}: {metric:?} of {} {:?} and {:?}", T::DTYPE, a.dim(), b.dim());
    assert!((found.equal(&again) | found.isnan()).all(..).item()?, "{what} does not repeat");
    assert_accurate(&found.take(&rows[..], 0), &reference(&a.select(Axis(0), &rows), b, metric), &what);
    Ok(())
}

/// One side's points of each kind. `range` is a magnitude whose square the type cannot hold.
fn hard_data(seed: u64, rows: usize, d: usize, range: f64) -> Vec<(&'static str, Array2<f64>)> {
    let noise = points::<f64>(seed, rows, d, -1.0, 1.0);
    let centres = |count: usize| {
        points::<f64>(0, count, d, -1.0, 1.0).select(Axis(0), &Vec::from_iter((0..rows).map(|i| i % count)))
    };
    let changed = |change: &dyn Fn(&mut Array2<f64>)| {
        let mut points = noise.clone();
        change(&mut points);
        points
    };
    let mut kinds = vec![
        ("plain", noise.clone()),
        ("offset", &noise * 0.5 + 100.5),
        ("many clusters", centres(17) + &noise * 0.01),
        ("two clusters", centres(2) + &noise * 1e-3),
        ("loose clusters", centres(5) + &noise * 0.2),
        ("duplicates", centres(3)),
        ("scattered duplicates", centres(150)),
        ("correlated", centres(1) + &noise * 0.1),
        ("on a line", centres(1) * points::<f64>(seed, rows, 1, -1.0, 1.0)),
        ("an outlier", changed(&|x| x[[4, 2]] = 1e12)),
        ("feature scales", &noise * Array2::from_shape_fn((1, d), |(_, k)| 10_f64.powi(k as i32 % 13 - 6))),
        (
            "row scales",
            &noise * Array2::from_shape_fn((rows, 1), |(i, _)| [1.0 / range, 1e-9, 1.0, 1e9, range][i % 5]),
        ),
        ("huge", &noise * range),
        ("tiny", &noise / range),
        (
            "inf and NaN",
            changed(&|x| {
                (x[[1, 0]], x[[2, d - 1]], x[[3, d / 2]]) = (f64::INFINITY, f64::NEG_INFINITY, f64::NAN)
            }),
        ),
    ];
    // A few pairs to mend, and too many.
    kinds.retain(|(kind, _)| !is_racecheck() || ["scattered duplicates", "two clusters"].contains(kind));
    kinds
}

fn check_hard<T: Float + Into<f64>>(device: &Device, [m, n, d]: [usize; 3], metric: Metric) -> Result<()> {
    let range = match (size_of::<T>(), metric) {
        (8, SqEuclidean) => 1e140,
        (8, _) => 1e200,
        (_, SqEuclidean) => 1e15,
        _ => 1e20,
    };
    let mut kinds = hard_data(1, m, d, range).into_iter().zip(hard_data(2, n, d, range));
    kinds.try_for_each(|((what, a), (_, b))| {
        check(device, &a.mapv(T::from_f64), &b.mapv(T::from_f64), metric, what)
    })
}

fn check_angles(device: &Device, [m, n, d]: [usize; 3], metric: Metric) -> Result<()> {
    let signs = |seed, rows| {
        (
            "signs",
            points::<f64>(seed, rows, 1, -1.0, 1.0).mapv(f64::signum)
                * Array2::from_shape_fn((1, d), |(_, k)| [0.1, -0.1][k % 2]),
        )
    };
    let data = |seed, rows| hard_data(seed, rows, d, 1e20).into_iter().step_by(2).chain([signs(seed, rows)]);
    for ((what, a), (_, b)) in data(1, m).zip(data(2, n)) {
        let [a, b] = [a, b].map(|x| x.mapv(|x| x as f32));
        let rows = sample(m, b.len());
        let found =
            cdist(upload(device, &a)?, upload(device, &b)?, metric).eval()?.take(&rows[..], 0).to_vec()?;
        let [u, v] = [a.select(Axis(0), &rows), b].map(|x| {
            let mut x = x.mapv(f64::from);
            for mut row in x.rows_mut() {
                row -= if metric == Correlation { row.mean().unwrap() } else { 0.0 };
                row /= row.dot(&row).sqrt();
            }
            x
        });
        for (found, squares) in found.into_iter().zip(reference(&u, &v, SqEuclidean)) {
            let agrees = if squares.is_nan() {
                found.is_nan()
            } else {
                found >= 0.0 && (f64::from(found) - squares / 2.0).abs() <= 1e-6
            };
            assert!(agrees, "{what}: {metric:?} at {d} features is {found}, expected {}", squares / 2.0);
        }
    }
    Ok(())
}

tests! {
    #[gpu_only]
    fn few_features(device) {
        check_hard::<f32>(device, FEW, Euclidean)?;
        check_hard::<f32>(device, FEW_LONG, Euclidean)?;
    }

    #[gpu_only]
    fn few_features_turned(device) {
        check_hard::<f32>(device, FEW_TURNED, Euclidean)?;
        check_hard::<f32>(device, FEW_NARROW, Euclidean)?;
    }

    #[gpu_only]
    #[unraced]
    fn few_features_under_a_long_epilogue(device) {
        let [m, n, d] = FEW_TALL;
        let (a, b) = (points::<f32>(1, m, d, 0.0, 0.1), points::<f32>(2, n, d, 0.0, 0.1));
        check(device, &a, &b, Cityblock, "tall tiles")?;
        let (a, b) = (upload(device, &a)?, upload(device, &b)?);
        let matern = |r: &Expr<f32>| (r + r.square() / 3.0 + 1.0) * (-r).exp();
        let distances = cdist(&a, &b, Cityblock);
        let (fused, stored) = (matern(&distances).eval()?, distances.eval()?);
        let error = (fused - matern(&stored)).abs().max(..).item()?;
        assert!(error < 1e-5, "fused and stored distances give results that differ by {error}");
    }

    #[gpu_only]
    fn general_tiles(device) {
        check_hard::<f32>(device, GENERAL, Euclidean)?;
    }

    #[gpu_only]
    #[unraced]
    fn direct_cityblock(device) {
        check_hard::<f32>(device, DIRECT, Cityblock)?;
    }

    #[gpu_only]
    #[unraced]
    fn direct_chebyshev(device) {
        check_hard::<f64>(device, DIRECT, Chebyshev)?;
    }

    #[gpu_only]
    fn direct_euclidean(device) {
        check_hard::<f32>(device, DIRECT_LOW, Euclidean)?;
    }

    #[gpu_only]
    fn direct_turned(device) {
        check_hard::<f32>(device, DIRECT_TURNED, Euclidean)?;
    }

    #[gpu_only]
    #[unsanitized]
    fn tensor_cores(device) {
        check_hard::<f32>(device, TENSOR, Euclidean)?;
    }

    #[gpu_only]
    #[unsanitized]
    fn tensor_cores_squared(device) {
        check_hard::<f32>(device, TENSOR_ALIGNED, SqEuclidean)?;
    }

    #[gpu_only]
    #[unsanitized]
    fn tensor_cores_f64(device) {
        check_hard::<f64>(device, TENSOR, Euclidean)?;
    }

    #[gpu_only]
    #[unsanitized]
    fn tensor_cores_with_long_rows(device) {
        let [m, _, d] = TENSOR_LONG;
        let [a, b] = [0.1_f32, -0.3].map(|step| Array2::from_shape_fn((m, d), |(i, _)| step * (i % 7) as f32));
        check(device, &a, &b, SqEuclidean, "constant rows")?;
        check(device, &points::<f32>(1, m, d, 0.0, 1.0), &a, Euclidean, "uniform")?;
    }

    #[gpu_only]
    fn tensor_cores_mend_close_pairs(device) {
        let [m, n, d] = TENSOR;
        // A tile of them, a scattered few, and a NaN.
        let [a, b] = [(1, m), (2, n)].map(|(seed, rows)| {
            let mut x = points::<f64>(seed, rows, d, -1.0, 1.0);
            x.slice_mut(ndarray::s![..128, ..]).mapv_inplace(|x| 0.9 + x / 1000.0);
            x.slice_mut(ndarray::s![128..;50, ..]).fill(-0.7);
            x[[3, 5]] = f64::NAN;
            x
        });
        check(device, &a, &b, Euclidean, "close pairs")?;
        check(device, &a.mapv(|x| x as f32), &b.mapv(|x| x as f32), Euclidean, "close pairs")?;
    }

    #[gpu_only]
    fn cosine(device) {
        check_angles(device, TENSOR_ALIGNED, Cosine)?;
        check_angles(device, GENERAL, Cosine)?;
    }

    #[gpu_only]
    fn correlation(device) {
        check_angles(device, FEW, Correlation)?;
        check_angles(device, TENSOR, Correlation)?;
    }

    #[gpu_only]
    fn whole_numbers_are_exact(device) {
        let [a, b] = [1, 2].map(|seed| points::<f32>(seed, TENSOR[0], TENSOR[2], 0.0, 16.0).floor());
        let found = cdist(upload(device, &a)?, upload(device, &b)?, SqEuclidean).slice(s![..20]).to_vec()?;
        let expected = reference(&a.slice(ndarray::s![..20, ..]).to_owned(), &b, SqEuclidean);
        assert!(found.into_iter().map(f64::from).eq(expected));
    }

    #[gpu_only]
    fn tensor_cores_take_views_and_batches(device) {
        let (a, b) = (points::<f16>(1, 3 * 200, 1030, 0.0, 1.0), points::<f16>(2, 1030, 3 * 560, 0.0, 1.0));
        let (u, v) = (
            upload(device, &a)?.reshape([3, 200, 1030]),
            upload(device, &b)?.t().reshape([3, 560, 1030]).flip(1),
        );
        for (u, v, moves) in
            [(u.clone(), v.clone(), [1, 1]), (u.slice(s![0]), v.clone(), [0, 1]), (u, v.slice(s![0]), [1, 0])]
        {
            let [i, j] = [200 * 2 * moves[0], 560 * 2 * moves[1]];
            let (a, b) =
                (a.slice(ndarray::s![i..i + 200; 9, ..]), b.t().slice_move(ndarray::s![j..j + 560; -1, ..]));
            let found = cdist(u, v, Euclidean).eval()?.slice(s![2, ..;9]);
            assert_accurate(
                &found,
                &reference(&a.to_owned(), &b.to_owned(), Euclidean),
                &format!("batches that move as {moves:?}"),
            );
        }
    }

    #[gpu_only]
    fn thin_outputs(device) {
        for (short, d) in [(2, 1), (3, 9), (17, 16), (70, 12), (11, 40), (65, 33), (20, 300), (1, 65)] {
            let (a, b) = (points::<f32>(1, short, d, 0.0, 1.0), points(2, 100_000 / d + 10_003, d, 0.0, 1.0));
            check(device, &a, &b, Euclidean, "wide")?;
            check(device, &b, &a, Euclidean, "tall")?;
        }
    }

    #[large]
    fn more_than_two_to_the_32_entries(device) {
        for d in [3, 40] {
            let (a, b) = (points::<f32>(1, 65_553, d, 0.0, 1.0), points::<f32>(2, 65_540, d, 0.0, 1.0));
            let distances = cdist(upload(device, &a)?, upload(device, &b)?, Euclidean);
            let found = (distances * 100.0).astype::<u8>().eval()?;
            for row in [0, 32_766, 65_532, 65_552] {
                let expected = reference(&a.select(Axis(0), &[row]), &b, Euclidean) * 100.0;
                for (found, expected) in found.slice(s![row]).to_vec()?.into_iter().zip(expected) {
                    assert!(
                        (expected.min(255.5) - 0.5 - f64::from(found)).abs() < 0.51,
                        "row {row}, {d} features: {found}, expected {expected}"
                    );
                }
            }
        }
    }
}
