//! The metrics at the ends of their types' ranges, and the norms of any order that `Minkowski` is made of.

use cuarray::distance::{Options, cdist_with};
use cuarray::prelude::*;
use cuarray::{ErrorKind, Float, Widen};
use ndarray::{Array1, Array2, Axis, s as cut};

use crate::cdist_reference::{assert_accurate, points};
use crate::support::{assert_error, upload};
use Metric::*;

/// `sum(|x|^p)^(1 / p)`, by way of the greatest magnitude.
fn norm(values: impl Iterator<Item = f64> + Clone, p: f64) -> f64 {
    let greatest = values
        .clone()
        .fold(0.0, |greatest, x| if x.abs() > greatest || x.is_nan() { x.abs() } else { greatest });
    if greatest == 0.0 || !greatest.is_finite() {
        return greatest;
    }
    greatest * values.map(|x| (x.abs() / greatest).powf(p)).sum::<f64>().powf(p.recip())
}

/// Repeats the points, on a GPU until it takes them in tiles.
fn repeats(device: &Device, len: usize) -> Vec<usize> {
    (0..if device.is_cuda() { 366 } else { 2 * len }).map(|i| i % len).collect()
}

/// Three points of each magnitude, and ones with an infinity and a NaN.
fn check_minkowski<T: Float + Into<f64>>(
    device: &Device,
    features: usize,
    sizes: &[f64],
    orders: &[f64],
) -> Result<()> {
    let mut x = points::<f64>(1, 3 * sizes.len() + 2, features, -1.0, 1.0);
    x.rows_mut().into_iter().zip(sizes.iter().cycle()).for_each(|(mut point, &size)| point *= size);
    (x[[0, 1]], x[[1, 2]]) = (f64::INFINITY, f64::NAN);
    let (x, picks) = (x.mapv(T::from_f64), repeats(device, x.nrows()));
    let all = upload(device, &x.select(Axis(0), &picks))?;
    for &p in orders {
        let expected = Array2::from_shape_fn([x.nrows(); 2], |(i, j)| {
            norm((0..features).map(|k| x[[i, k]].into() - x[[j, k]].into()), p)
        });
        let expected = expected.select(Axis(0), &picks).select(Axis(1), &picks);
        assert_accurate(
            &cdist(&all, &all, Minkowski(p)),
            &expected,
            &format!("p = {p}, {features} {}s", T::DTYPE),
        );
    }
    Ok(())
}

/// Whole numbers under 16, which keep their digits at any power of two.
fn whole_points(low: f64) -> Array2<f64> {
    points::<f64>(3, 12, 5, low, 15.0).mapv(f64::round)
}

/// Asserts that these metrics give the same distances when the points are multiplied by each of the `scales`.
fn check_scale_free<T: Float + Widen<Wide = T> + Into<f64>>(
    device: &Device,
    metrics: &[Metric],
    options: &Options,
    scales: [f64; 2],
) -> Result<()> {
    for &metric in metrics {
        let x = whole_points(if metric == JensenShannon { 0.0 } else { -15.0 });
        let distances = |x: &Array2<f64>| {
            let x = upload(device, &x.mapv(T::from_f64))?;
            cdist_with(&x, &x, metric, options).to_vec()
        };
        let expected = distances(&x)?;
        for scale in scales {
            for (at, (found, &expected)) in distances(&(&x * scale))?.into_iter().zip(&expected).enumerate() {
                let (found, expected): (f64, f64) = (found.into(), expected.into());
                let tolerance = if size_of::<T>() == 8 { 1e-13 } else { 1e-6 };
                assert!(
                    (found - expected).abs() <= tolerance * expected.max(1.0),
                    "{metric:?} of {}s times {scale:e}, {options:?}, at {at}: {found}, expected {expected}",
                    T::DTYPE
                );
            }
        }
    }
    Ok(())
}

const SCALE_FREE: [Metric; 7] =
    [Canberra, BrayCurtis, Cosine, Correlation, JensenShannon, SEuclidean, Mahalanobis];
const SINGLE_ENDS: [f64; 2] = [f32::from_bits(1) as f64, f32::from_bits((127 + 124) << 23) as f64];
const DOUBLE_ENDS: [f64; 2] = [f64::from_bits(1), f64::from_bits((1023 + 1020) << 52)];

tests! {
    fn minkowski_f32(device) {
        check_minkowski::<f32>(device, 5, &[1.0, 1e-20, 1e20, 1e-35, 1e35], &[0.5, 1.5, 3.0, 20.0, 1000.0])?;
        check_minkowski::<f32>(device, 37, &[1.0, 1e-20, 1e20], &[2.5, 4.0, 200.0])?;
    }

    fn minkowski_f64(device) {
        let sizes = [1.0, 1e-20, 1e20, 1e-300, 1e300];
        check_minkowski::<f64>(device, 5, &sizes, &[0.3, 1.5, 3.0, 1e300])?;
        check_minkowski::<f64>(device, 37, &sizes, &[3.0, 20.0, 1000.0])?;
    }

    fn minkowski_with_extreme_weights(device) {
        for (p, [u, v], weight, expected) in [
            (3.0, [0.0, 1e200], 1e-300, 1e100),
            (3.0, [0.0, 1e-200], 1e300, 1e-100),
            (3.0, [-1e308, 1e308], 1e-3, 2e307),
            (1.5, [-1e308, 1e308], 1e-3, 2e306),
            (0.5, [0.0, 1e-300], 1e200, 1e100),
            (0.5, [0.0, 1e300], 1e-200, 1e-100),
            (200.0, [0.0, 1e3], 1e-200, 1e2),
        ] {
            // The second feature is the farthest, and has no weight.
            let x = device.array(&[u, 0.0, v, 1e307], [2, 2])?;
            let found = cdist_with(&x, &x, Minkowski(p), &Options::default().weights([weight, 0.0]));
            let expected = ndarray::arr2(&[[0.0, expected], [expected, 0.0]]);
            assert_accurate::<f64>(&found, &expected, &format!("p = {p}, weight {weight:e}"));
        }
    }

    fn vector_norms(device) {
        let mut x = points::<f64>(1, 700, 300, -1.0, 1.0);
        x.slice_mut(cut![..350, ..]).mapv_inplace(|x| x * 1e200);
        x.slice_mut(cut![.., ..100]).mapv_inplace(|x| x * 1e-250);
        let on_device = upload(device, &x)?;
        for (p, axis) in [(3.0, 0), (3.0, 1), (100.5, 0), (f64::INFINITY, 1)] {
            let expected = x.map_axis(Axis(axis), |line| norm(line.into_iter().copied(), p));
            let found = on_device.vector_norm(axis, p).expand_dims(0);
            assert_accurate(&found, &expected.insert_axis(Axis(0)), &format!("order {p} along {axis}"));
        }
        let whole = Array2::from_elem((1, 1), norm(x.iter().copied(), 7.0));
        assert_accurate(&on_device.vector_norm(keep(..), 7.0), &whole, "all of it");
        assert_eq!(device.array(&[i8::MIN, 0, 2], [3])?.vector_norm(0, 1.0).item()?, 130.0);
        assert_eq!(device.array(&[Complex32::new(3.0, 4.0)], [1])?.vector_norm(0, 9.0).item()?, 5.0);
        for p in [3.0, f64::INFINITY] {
            assert_eq!(device.zeros::<f32>([0])?.vector_norm(0, p).item()?, 0.0);
        }
        assert_error(on_device.vector_norm(0, -1.0).eval(), ErrorKind::Value, &["vector_norm", "order is -1"]);
    }

    fn scale_free_f32(device) {
        check_scale_free::<f32>(device, &SCALE_FREE, &Options::default(), SINGLE_ENDS)?;
    }

    fn scale_free_f64(device) {
        check_scale_free::<f64>(device, &SCALE_FREE, &Options::default(), DOUBLE_ENDS)?;
    }

    fn scale_free_with_weights(device) {
        let options = Options::default().weights([0.3, 1.7, 0.0, 0.01, 9.1]);
        check_scale_free::<f32>(device, &SCALE_FREE[..3], &options, SINGLE_ENDS)?;
        check_scale_free::<f64>(device, &SCALE_FREE[1..4], &options, DOUBLE_ENDS)?;
    }

    fn only_the_ratios_of_some_weights_matter(device) {
        let x = upload(device, &whole_points(-2.0).mapv(|x| x % 3.0))?;
        for metric in [BrayCurtis, Correlation, Hamming, Yule] {
            let distances = |scale: f64| {
                let weights = [3.0, 15.0, 0.0, 1.0, 14.0].map(|weight| weight * scale);
                cdist_with(&x, &x, metric, &Options::default().weights(weights)).nan_to_num().to_vec()
            };
            for scale in DOUBLE_ENDS {
                assert_eq!(distances(scale)?, distances(1.0)?, "{metric:?}, weights times {scale:e}");
            }
        }
    }

    fn ratios_of_large_and_small_points_side_by_side(device) {
        let [tiny, huge] = SINGLE_ENDS;
        let x = whole_points(-15.0) * Array2::from_shape_fn((12, 1), |(i, _)| [tiny, 1.0, huge][i % 3]);
        let picks = repeats(device, 12);
        let all = upload(device, &x.select(Axis(0), &picks).mapv(|x| x as f32))?;
        for metric in [Canberra, BrayCurtis] {
            let expected = Array2::from_shape_fn((12, 12), |(i, j)| {
                let (u, v) = (&x.row(i), &x.row(j));
                match metric {
                    Canberra => ((u - v).abs() / (u.abs() + v.abs())).iter().filter(|x| !x.is_nan()).sum(),
                    _ => (u - v).abs().sum() / (u + v).abs().sum(),
                }
            });
            let expected = expected.select(Axis(0), &picks).select(Axis(1), &picks);
            assert_accurate(&cdist(&all, &all, metric), &expected, &format!("{metric:?}"));
        }
    }

    fn given_variances_and_matrices(device) {
        for (gap, variance) in [(1e-30_f32, 1e-90), (1e30, 1e100)] {
            let x = device.array(&[0.0, gap], [2, 1])?;
            let found = cdist_with(&x, &x, SEuclidean, &Options::default().variances([variance]));
            let expected = f64::from(gap) / f64::sqrt(variance);
            assert_accurate(&found, &ndarray::arr2(&[[0.0, expected], [expected, 0.0]]), "SEuclidean");
        }
        // An outlier comes first, where it would be a poor point to measure the others from.
        let along = Array1::from(vec![1e30, 0.0, 1.0, 3.0]);
        let gaps = (&along - &along.view().insert_axis(Axis(1))).abs();
        for (scale, entry) in [(1.0, 1.0), (1e200, 1.0), (1e-200, 1.0), (1e100, 1e300), (1e-100, 1e-300)] {
            let x = upload(device, &(&along.view().insert_axis(Axis(1)) * ndarray::arr1(&[scale, scale])))?;
            let options = Options::default().inverse_covariance([3.0, -1.0, -1.0, 3.0].map(|x| x * entry));
            let expected = &gaps * (2.0 * scale * f64::sqrt(entry));
            let what = format!("points times {scale:e}, a matrix times {entry:e}");
            assert_accurate(&cdist_with(&x, &x, Mahalanobis, &options), &expected, &what);
        }
    }

    fn rounding_makes_no_mahalanobis_distance_nan(device) {
        let x = points::<f64>(1, 200, 2, -1.0, 1.0);
        let (u, v) = (upload(device, &x)?, upload(device, &x.mapv(f64::next_up))?);
        let with = |matrix: [f64; 4]| cdist_with(&u, &v, Mahalanobis, &Options::default().inverse_covariance(matrix));
        assert!(!with([1.1, -1.0, -1.0, 1.1]).isnan().any(..).item()?);
        // A matrix that is not positive does, as in SciPy.
        assert!(with([1.0, 0.0, 0.0, -1.0]).isnan().any(..).item()?);
    }

    fn a_singular_covariance_is_an_error(device) {
        let x = points::<f64>(1, 300, 4, -1.0, 1.0);
        let with = |feature: usize, values: Array1<f64>| {
            let mut x = x.clone();
            x.column_mut(feature).assign(&values);
            upload(device, &x)
        };
        let constant = with(1, Array1::from_elem(300, 0.1))?;
        for (feature, x) in [
            (1, &constant),
            (2, &with(2, x.column(0).to_owned())?),
            (3, &with(0, &x.column(1) * 0.3 - &x.column(3) * 1e3 + 7.0)?),
        ] {
            let parts = ["singular", &format!("feature {feature} "), file!()];
            assert_error(cdist(x, x, Mahalanobis).eval(), ErrorKind::Value, &parts);
            assert_error(pdist(x, Mahalanobis).eval(), ErrorKind::Value, &parts);
            assert_error(knn(x, x, 1, Mahalanobis), ErrorKind::Value, &parts);
        }
        let nearly = with(2, &x.column(0) + &x.column(2) * 1e-5)?;
        assert!(cdist(&nearly, &nearly, Mahalanobis).isfinite().all(..).item()?);
        // These are SciPy's results.
        let spoilt = with(2, Array1::from_elem(300, f64::NAN))?;
        assert!(cdist(&spoilt, &spoilt, Mahalanobis).isnan().all(..).item()?);
        assert!(cdist(&constant, &constant, SEuclidean).isnan().all(..).item()?);
    }
}
