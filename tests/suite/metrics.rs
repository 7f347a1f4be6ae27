//! Every metric, against the results that `tests/fixtures/distances.py` took from SciPy.

use cuarray::distance::{Options, cdist_with, pdist_with, squareform};
use cuarray::prelude::*;
use cuarray::{ErrorKind, Widen};
use ndarray::{Array2, Axis};

use crate::cdist_reference::{assert_accurate, points, reference};
use crate::fixtures::{DISTANCES, Group, Stored};
use crate::support::{assert_error, assert_same, upload};
use Metric::*;

const MINKOWSKI: [Metric; 6] = [Euclidean, SqEuclidean, Cityblock, Chebyshev, Minkowski(3.0), Minkowski(0.7)];
const STATISTICAL: [Metric; 4] = [SEuclidean, Mahalanobis, Cosine, Correlation];
const RATIOS: [Metric; 4] = [Canberra, BrayCurtis, JensenShannon, Hamming];
const BOOLEAN: [Metric; 6] = [Dice, Jaccard, RogersTanimoto, RussellRao, SokalSneath, Yule];

/// How a fixture is put to use.
#[derive(Clone, Copy, Debug)]
enum Use {
    /// `cdist`.
    Plain,
    /// `cdist_with`, given the metric's weights, variances or matrix.
    With,
    /// As `Plain`, with the points repeated until a GPU takes them in tiles.
    Tiled,
    /// As `With`, and repeated likewise.
    TiledWith,
    /// `pdist`.
    Within,
}

fn check<T: Widen + Stored>(device: &Device, metrics: &[Metric], cases: &[(usize, Use)]) -> Result<()> {
    for (&metric, &(features, used)) in
        metrics.iter().flat_map(|metric| cases.iter().map(move |case| (metric, case)))
    {
        let mut group = Group::new(&DISTANCES, format!("{}/{features}", T::DTYPE));
        let [a, b] = ["a", "b"].map(|name| group.input::<T>(name));
        let [a, b] = [a, b].map(|x| Array2::from_shape_vec((x.len() / features, features), x).unwrap());
        let (options, record) = match (used, metric) {
            (Use::Within, _) => (Options::default(), "within"),
            (Use::Plain | Use::Tiled, _) | (_, JensenShannon) => (Options::default(), "plain"),
            (_, SEuclidean) => (Options::default().variances(group.input("V")), "with"),
            (_, Mahalanobis) => (Options::default().inverse_covariance(group.input("VI")), "with"),
            _ => (Options::default().weights(group.input("w")), "with"),
        };
        let name = format!("{metric:?}").to_lowercase().replace(".0", "").replace(['(', ')'], "");
        let expected: Vec<f64> = group.input(&format!("{name}/{record}"));

        let (rows, columns) = match used {
            Use::Tiled | Use::TiledWith if device.is_cuda() => (363, 366),
            _ => (a.nrows(), b.nrows()),
        };
        let repeated = |x: &Array2<T>, len| {
            upload(device, &x.select(Axis(0), &Vec::from_iter((0..len).map(|i| i % x.nrows()))))
        };
        let (found, expected) = if let Use::Within = used {
            (pdist(upload(device, &b)?, metric), expected)
        } else {
            let entry = |at: usize| expected[at / columns % a.nrows() * b.nrows() + at % columns % b.nrows()];
            let found = cdist_with(repeated(&a, rows)?, repeated(&b, columns)?, metric, &options);
            (found, (0..rows * columns).map(entry).collect())
        };
        let found: Vec<f64> = found.eval()?.astype().to_vec()?;
        assert_eq!(found.len(), expected.len());
        let (relative, absolute) = match (size_of::<T::Wide>(), metric) {
            (4, Cosine | Correlation) => (0.0, 1e-6),
            (4, _) => (1e-5, 0.0),
            (_, Cosine | Correlation) => (0.0, 1e-14),
            _ => (1e-12, 0.0),
        };
        for (at, (found, expected)) in found.into_iter().zip(expected).enumerate() {
            let agrees = found == expected
                || (found.is_nan() && expected.is_nan())
                || (expected.is_finite()
                    && found >= 0.0
                    && (found - expected).abs() <= relative * expected + absolute);
            assert!(
                agrees,
                "{metric:?}, {used:?}, {features} {}s, at {at}: {found}, expected {expected}",
                T::DTYPE
            );
        }
    }
    Ok(())
}

const SINGLE: [(usize, Use); 3] = [(7, Use::Plain), (21, Use::TiledWith), (7, Use::Within)];
const DOUBLE: [(usize, Use); 2] = [(21, Use::Plain), (7, Use::TiledWith)];

tests! {
    fn minkowski_f32(device) {
        check::<f32>(device, &MINKOWSKI, &SINGLE)?;
    }

    fn minkowski_f64(device) {
        check::<f64>(device, &MINKOWSKI, &DOUBLE)?;
    }

    fn statistical_f32(device) {
        check::<f32>(device, &STATISTICAL, &SINGLE)?;
    }

    fn statistical_f64(device) {
        check::<f64>(device, &STATISTICAL, &DOUBLE)?;
    }

    fn ratios_f32(device) {
        check::<f32>(device, &RATIOS, &SINGLE)?;
    }

    fn ratios_f64(device) {
        check::<f64>(device, &RATIOS, &DOUBLE)?;
    }

    fn boolean_f32(device) {
        check::<f32>(device, &BOOLEAN, &SINGLE)?;
    }

    fn bool_points(device) {
        check::<bool>(device, &BOOLEAN, &[(21, Use::Tiled), (7, Use::With)])?;
        check::<bool>(device, &[Hamming, Euclidean], &[(7, Use::Tiled), (21, Use::With)])?;
    }

    fn edges(device) {
        let one = |u: &[f32], v: &[f32], metric| {
            cdist(device.array(u, [1, u.len()])?, device.array(v, [1, v.len()])?, metric).item()
        };
        assert!((one(&[100.0, 50.0], &[0.0, 0.0], Minkowski(20.0))? - 100.0).abs() < 2e-5);
        assert_eq!(one(&[0.0, 1.0], &[0.0, 3.0], Canberra)?, 0.5);
        assert_eq!(one(&[1.0, 2.0, 0.0], &[1.0, 3.0, 0.0], Jaccard)?, 0.0);
        assert!(one(&[0.0, 0.0], &[1.0, 3.0], Cosine)?.is_nan());
        assert!(one(&[], &[], Cosine)?.is_nan() && one(&[], &[], Correlation)?.is_nan());
        assert!(one(&[3e30, 4e30], &[3e-30, 4e-30], Cosine)? < 1e-6);
        for (p, expected) in [(1.0, 7.0), (2.0, 5.0), (f64::INFINITY, 4.0)] {
            assert_eq!(one(&[3.0, 4.0], &[0.0, 0.0], Minkowski(p))?, expected);
        }
    }

    fn default_statistics_are_each_batch_s_own(device) {
        let (a, b) = (
            upload(device, &points::<f64>(1, 12, 3, 0.0, 1.0))?,
            upload(device, &points::<f64>(2, 5, 3, 0.0, 1.0))?,
        );
        for metric in [SEuclidean, Mahalanobis] {
            let both = cdist(a.reshape([2, 6, 3]), &b, metric).slice(s![1]).to_vec()?;
            let alone = cdist(a.slice(s![6..]), &b, metric).to_vec()?;
            approx::assert_relative_eq!(&both[..], &alone[..], max_relative = 1e-12);
        }
    }

    fn pdist_and_squareform_in_bands(device) {
        for n in [0, 1, 2, 9, 1100] {
            let host = points::<f32>(1, n, 2, -1.0, 1.0);
            let matrix = reference(&host, &host, Euclidean);
            let above: Vec<_> = matrix.indexed_iter().filter(|((i, j), _)| i < j).map(|(_, x)| *x).collect();
            let found = pdist(upload(device, &host)?, Euclidean).eval()?;
            assert_accurate(
                &found.expand_dims(0),
                &ndarray::Array1::from(above).insert_axis(Axis(0)),
                &format!("{n} points"),
            );
            let square = squareform(&found).eval()?;
            assert_accurate(
                &square,
                &if n == 0 { Array2::zeros((1, 1)) } else { matrix },
                &format!("the square of {n}"),
            );
            assert_same(&squareform(square), &ndarray::Array1::from(found.to_vec()?));
        }
    }

    fn bad_parameters_are_named(device) {
        let x = device.ones::<f32>([2, 3])?;
        let attempt = |metric, options: Options| cdist_with(&x, &x, metric, &options).eval();
        let none = Options::default;
        for p in [0.0, -1.5, f64::NAN] {
            assert_error(
                attempt(Minkowski(p), none()),
                ErrorKind::Value,
                &["cdist_with", &format!("p is {p}"), file!()],
            );
        }
        for bad in [-2.0, f64::NAN, f64::INFINITY] {
            assert_error(
                attempt(Cosine, none().weights([1.0, bad, 1.0])),
                ErrorKind::Value,
                &[&format!("value 1 of the weights is {bad}")],
            );
        }
        assert_error(
            attempt(Euclidean, none().weights([1.0; 4])),
            ErrorKind::Shape,
            &["3 features", "not 4"],
        );
        assert_error(
            attempt(JensenShannon, none().weights([1.0; 3])),
            ErrorKind::Value,
            &["JensenShannon takes no weights"],
        );
        assert_error(
            attempt(Euclidean, none().variances([1.0; 3])),
            ErrorKind::Value,
            &["takes no variances"],
        );
        assert_error(
            attempt(SEuclidean, none().variances([1.0, 1.0, 0.0])),
            ErrorKind::Value,
            &["value 2 of the variances is 0"],
        );
        assert_error(
            attempt(Mahalanobis, none().inverse_covariance([1.0; 3])),
            ErrorKind::Shape,
            &["9 values", "not 3"],
        );
        assert_error(pdist(&x, Mahalanobis).eval(), ErrorKind::Value, &["pdist", "2 points", "3 features"]);
        assert_error(
            pdist_with(x.expand_dims(0), Euclidean, &none()).eval(),
            ErrorKind::Shape,
            &["[1, 2, 3]"],
        );
        assert_error(squareform(&x).eval(), ErrorKind::Shape, &["squareform", "[2, 3]"]);
        assert_error(squareform(x.slice(s![.., 0])).eval(), ErrorKind::Shape, &["length 2"]);
    }

    fn weights_bring_distances_into_range(device) {
        for (metric, gap, weight, expected) in [
            (SqEuclidean, 1e20_f32, 1e-30, 1e10),
            (SqEuclidean, 1e-25, 1e30, 1e-20),
            (Euclidean, 1e-30, 1e100, 1e20),
            (Cityblock, 1e30, 1e-50, 1e-20),
        ] {
            let x = device.array(&[0.0, gap], [2, 1])?;
            let found = cdist_with(&x, &x, metric, &Options::default().weights([weight])).to_vec()?;
            assert!(found[0] == 0.0 && (found[1] / expected - 1.0).abs() < 1e-5, "{metric:?}, {weight:e}: {found:?}");
        }
    }
}
