//! Distances and matrix products.

use cuarray::distance::{Options, cdist_with, squareform};
use cuarray::prelude::*;
use ndarray::{Array2, ArrayView2, Axis, s as part};

use super::data::{Both, Data, FEATURES};
use super::table::Table;

const K: usize = 7;

fn pairs([a, b]: &[Both<f32>; 2], distance: impl Fn(&[f32], &[f32]) -> f32) -> Vec<f32> {
    let mut distances = Vec::with_capacity(a.host.nrows() * b.host.nrows());
    for u in a.values().chunks(FEATURES) {
        distances.extend(b.values().chunks(FEATURES).map(|v| distance(u, v)));
    }
    distances
}

fn sum(u: &[f32], v: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    u.iter().zip(v).map(|(&u, &v)| term(u, v)).sum()
}

fn squares(u: &[f32], v: &[f32]) -> f32 {
    sum(u, v, |u, v| (u - v).powi(2))
}

/// One less the cosine of the angle, after `centre` has changed each set. In `f32`, centring and long products
/// would miss the promised 1e-6, and the result could be negative.
fn cosine(d: &Data, centre: fn(&Array2<f64>) -> Array2<f64>) -> Array2<f32> {
    let [a, b] = d.points.each_ref().map(|points| {
        let points = centre(&points.host.mapv(f64::from));
        &points / &points.pow2().sum_axis(Axis(1)).sqrt().insert_axis(Axis(1))
    });
    a.dot(&b.t()).mapv(|cosine| (1.0 - cosine).clamp(0.0, 2.0) as f32)
}

/// How often both are true, only the first, only the second, and neither.
fn counts(u: &[f32], v: &[f32]) -> [f32; 4] {
    let (mut both, mut first, mut second) = (0, 0, 0);
    for (&u, &v) in u.iter().zip(v) {
        both += i32::from((u != 0.0) & (v != 0.0));
        first += i32::from(u != 0.0);
        second += i32::from(v != 0.0);
    }
    [both, first - both, second - both, u.len() as i32 + both - first - second].map(|count| count as f32)
}

pub fn add(table: &mut Table) {
    metrics(table);
    table.row(
        "pdist",
        0,
        |d| pdist(&*d.points[0], Metric::Euclidean),
        |d| {
            let (points, mut distances) = (Vec::from_iter(d.points[0].values().chunks(FEATURES)), Vec::new());
            for (i, u) in points.iter().enumerate() {
                distances.extend(points[i + 1..].iter().map(|v| squares(u, v).sqrt()));
            }
            distances
        },
    );
    let condensed = |d: &Data| d.shape[0] * (d.shape[0] - 1) / 2;
    table.row(
        "squareform",
        2,
        move |d| squareform(d.x.flat().slice(s![..condensed(d)])),
        |d| {
            let (n, mut values) = (d.shape[0], d.x.values().iter());
            let mut square = Array2::zeros((n, n));
            for (i, j) in (0..n).flat_map(|i| (i + 1..n).map(move |j| (i, j))) {
                square[[i, j]] = *values.next().expect("there are enough");
                square[[j, i]] = square[[i, j]];
            }
            square
        },
    );
    table.row(
        "knn",
        0,
        |d| knn(&*d.points[0], &*d.points[1], K, Metric::Euclidean).map(|(distances, _)| distances),
        |d| {
            let mut nearest = Vec::new();
            for row in pairs(&d.points, squares).chunks_mut(d.points[1].host.nrows()) {
                row.select_nth_unstable_by(K, f32::total_cmp).0.sort_unstable_by(f32::total_cmp);
                nearest.extend(row[..K].iter().map(|square| square.sqrt()));
            }
            nearest
        },
    );
    products(table);
}

fn metrics(table: &mut Table) {
    macro_rules! rows {
        ($($metric:ident $(($p:literal))? on $set:ident, |$u:ident, $v:ident| $plain:expr;)*) => {$(
            table.row(
                &concat!("cdist/", stringify!($metric)).to_lowercase(),
                0,
                |d| cdist(&*d.$set[0], &*d.$set[1], Metric::$metric $(($p))?),
                |d| pairs(&d.$set, |$u, $v| $plain),
            );
        )*};
    }
    rows! {
        Euclidean on points, |u, v| squares(u, v).sqrt();
        SqEuclidean on points, |u, v| squares(u, v);
        Cityblock on points, |u, v| sum(u, v, |u, v| (u - v).abs());
        Chebyshev on points, |u, v| u.iter().zip(v).map(|(u, v)| (u - v).abs()).fold(0.0, f32::max);
        Minkowski(2.5) on points, |u, v| sum(u, v, |u, v| (u - v).abs().powf(2.5)).powf(0.4);
        Canberra on points, |u, v| sum(u, v, |u, v| if u == v { 0.0 } else { (u - v).abs() / (u.abs() + v.abs()) });
        BrayCurtis on points, |u, v| sum(u, v, |u, v| (u - v).abs()) / sum(u, v, |u, v| (u + v).abs());
        JensenShannon on points, |u, v| {
            let (s, t): (f32, f32) = (u.iter().sum(), v.iter().sum());
            let entropy = |p: f32, q: f32| p * (2.0 * p / (p + q)).ln() + q * (2.0 * q / (p + q)).ln();
            (sum(u, v, |u, v| entropy(u / s, v / t)) / 2.0).sqrt()
        };
        Hamming on bits, |u, v| u.iter().zip(v).filter(|(u, v)| u != v).count() as f32 / FEATURES as f32;
        Dice on bits, |u, v| { let [a, b, c, _] = counts(u, v); (b + c) / (2.0 * a + b + c) };
        Jaccard on bits, |u, v| { let [a, b, c, _] = counts(u, v); (b + c) / (a + b + c) };
        RogersTanimoto on bits, |u, v| { let [a, b, c, d] = counts(u, v); 2.0 * (b + c) / (a + d + 2.0 * (b + c)) };
        RussellRao on bits, |u, v| 1.0 - counts(u, v)[0] / FEATURES as f32;
        SokalSneath on bits, |u, v| { let [a, b, c, _] = counts(u, v); 2.0 * (b + c) / (a + 2.0 * (b + c)) };
        Yule on bits, |u, v| { let [a, b, c, d] = counts(u, v); 2.0 * b * c / (a * d + b * c).max(1.0) };
    }
    let between =
        |metric, options: Options| move |d: &Data| cdist_with(&*d.points[0], &*d.points[1], metric, &options);
    table.row("cdist/cosine", 0, between(Metric::Cosine, Options::default()), |d| cosine(d, Array2::clone));
    table.row("cdist/correlation", 0, between(Metric::Correlation, Options::default()), |d| {
        cosine(d, |x| x - x.sum_axis(Axis(1)).insert_axis(Axis(1)) / FEATURES as f64)
    });
    table.row(
        "cdist/seuclidean",
        0,
        between(Metric::SEuclidean, Options::default().variances([4.0; FEATURES])),
        |d| pairs(&d.points, |u, v| sum(u, v, |u, v| (u - v).powi(2) * 0.25).sqrt()),
    );
    // The plain code is spared the change of basis.
    let identity = Vec::from_iter(Array2::eye(FEATURES));
    table.row(
        "cdist/mahalanobis",
        0,
        between(Metric::Mahalanobis, Options::default().inverse_covariance(identity)),
        |d| pairs(&d.points, |u, v| squares(u, v).sqrt()),
    );
}

fn products(table: &mut Table) {
    fn corner<T>(x: &Both<T>) -> ArrayView2<'_, T> {
        x.host.slice(part![..x.host.nrows() / 3, ..x.host.nrows() / 3])
    }
    macro_rules! squares {
        ($($name:literal, |$d:ident| $a:expr, $b:expr;)*) => {$(
            table.row(
                concat!("matmul/", $name),
                0,
                |$d| {
                    let n = $d.shape[0] / 3;
                    $a.slice(s![..n, ..n]).matmul($b.slice(s![..n, ..n]))
                },
                |$d| corner(&$a).dot(&corner(&$b)),
            );
        )*};
    }
    squares! {
        "f32", |d| d.x, d.y;
        "f64", |d| d.f64[0], d.f64[1];
        "c32", |d| d.c32[0], d.c32[1];
        "i32", |d| d.i32[0], d.i32[1];
    }
    table.row(
        "matmul/matrix_vector",
        4,
        |d| d.x.matmul(d.y.slice(s![0])),
        |d| d.x.host.dot(&d.y.host.row(0)),
    );
    table.row(
        "matmul/vector_matrix",
        4,
        |d| d.y.slice(s![.., 0]).matmul(&*d.x),
        |d| {
            let mut sums = ndarray::Array1::zeros(d.shape[1]);
            d.y.host.column(0).iter().zip(d.x.host.rows()).for_each(|(&y, row)| sums.scaled_add(y, &row));
            sums
        },
    );
    table.row(
        "matmul/dot",
        8,
        |d| d.x.flat().matmul(d.y.flat()),
        |d| vec![ndarray::aview1(d.x.values()).dot(&ndarray::aview1(d.y.values()))],
    );
    table.row(
        "matmul/batch_of_3x3",
        8,
        |d| {
            let [x, y] = [&d.x, &d.y].map(|x| x.flat().slice(s![..d.size / 9 * 9]).reshape((-1, 3, 3)));
            x.matmul(y)
        },
        |d| {
            let product = |(x, y): (&[f32; 9], &[f32; 9])| -> [f32; 9] {
                std::array::from_fn(|at| (0..3).map(|k| x[at / 3 * 3 + k] * y[k * 3 + at % 3]).sum())
            };
            let [x, y] = [&d.x, &d.y].map(|x| x.values().as_chunks().0);
            Vec::from_iter(x.iter().zip(y).map(product)).into_flattened()
        },
    );
}
