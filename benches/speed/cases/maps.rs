//! The `map` and `small` cases.

use std::ops::Range;

use ndarray::{Array1, Array2, Zip, arr0};
use rand::RngExt;

use super::Cases;
use super::reductions::{by_columns, column_nanmeans, sum, whole};
use crate::Outcome;
use crate::bench::{Bench, Figures};
use crate::input::Input;
use crate::reference::{Check, Oracle, Reference};

const LARGE: usize = 1 << 26;

fn pair(b: &Bench, len: usize) -> Outcome<[Input<f32>; 2]> {
    let shape = b.shape([len]);
    Ok([b.normal(&shape)?, b.normal(&shape)?])
}

/// Work on vectors of one length.
fn zipped<const N: usize, D: ndarray::Dimension>(
    vectors: &[Input<f32>; N],
    check: Check,
    run: impl Fn(&[Array1<f32>; N]) -> ndarray::Array<f32, D>,
) -> impl Oracle {
    let inputs = |range: Range<usize>| vectors.each_ref().map(|x| x.flat(range.clone()));
    Reference { check, rows: vectors[0].size(), work: N, inputs, run }
}

pub fn add(cases: &mut Cases, name: &str, len: usize) {
    cases.add(name, move |b| {
        let inputs @ [x, y] = &pair(b, len)?;
        b.time(12 * x.size(), || &x.array + &y.array, &zipped(inputs, Check::Rows, |[x, y]| x + y))
    });
}

pub fn haversine(bench: &Bench, len: usize) -> Outcome<Figures> {
    let angles = || bench.random::<f32>(&bench.shape([len]), |rng| rng.random());
    let inputs = [angles()?, angles()?, angles()?, angles()?];
    let [a, b, c, d] = inputs.each_ref().map(|input| &input.array);
    macro_rules! haversine {
        ($a:ident, $b:ident, $c:ident, $d:ident) => {{
            let (up, along) = ((($c - $a) / 2.0).sin().powi(2), (($d - $b) / 2.0).sin().powi(2));
            (up + $a.cos() * $c.cos() * along).sqrt().asin() * 12742.0
        }};
    }
    let reference = zipped(&inputs, Check::Rows, |[a, b, c, d]| {
        Zip::from(a).and(b).and(c).and(d).map_collect(|a, b, c, d| haversine!(a, b, c, d))
    });
    bench.time(20 * a.size(), || haversine!(a, b, c, d), &reference)
}

pub fn rmse(b: &Bench, len: usize) -> Outcome<Figures> {
    let inputs @ [x, y] = &pair(b, len)?;
    let reference = zipped(inputs, Check::RootMeanSquare, |[x, y]| {
        let squares = Zip::from(x).and(y).fold(0.0, |sum, x, y| sum + f64::from((x - y).powi(2)));
        arr0((squares / x.len() as f64).sqrt() as f32)
    });
    b.time(8 * x.size(), || (&x.array - &y.array).powi(2).mean(..).sqrt(), &reference)
}

pub fn large(cases: &mut Cases) {
    add(cases, "map/add", LARGE);
    cases.add("map/add_transposed", |b| {
        let [rows, work] = b.shape([8192, 8192]);
        let (x, y) = (b.normal::<f32>(&[rows, work])?, b.normal::<f32>(&[work, rows])?);
        let inputs = |range: Range<usize>| (x.rows(range.clone()), y.columns(range));
        let run = |(x, y): &(Array2<f32>, Array2<f32>)| x + &y.t();
        b.time(12 * x.size(), || &x.array + y.t(), &Reference { check: Check::Rows, rows, work, inputs, run })
    });
    cases.add("map/normalize_rgb", |b| {
        let shape @ [rows, width, _] = b.shape([8192, 8192, 3]);
        let x = b.random::<u8>(&shape, |rng| rng.random())?;
        let (mean, std) = (b.normal::<f32>(&[3])?, b.normal::<f32>(&[3])?);
        let inputs = |range: Range<usize>| {
            let pixels = range.len() * width;
            (x.rows(range).into_shape_with_order((pixels, 3)).unwrap(), mean.flat(0..3), std.flat(0..3))
        };
        let run = |(x, mean, std): &(Array2<u8>, Array1<f32>, Array1<f32>)| {
            Zip::from(x).and_broadcast(mean).and_broadcast(std).map_collect(|&x, m, s| (f32::from(x) - m) / s)
        };
        let reference = Reference { check: Check::Rows, rows, work: 3 * width, inputs, run };
        b.time(5 * x.size(), || (x.astype::<f32>() - &mean.array) / &std.array, &reference)
    });
    cases.add("map/haversine", |b| haversine(b, LARGE));
    cases.add("map/rmse", |b| rmse(b, LARGE));
}

pub fn small(cases: &mut Cases) {
    add(cases, "small/add_1k", 1000);
    cases.add("small/chain_1k", |b| {
        let inputs @ [x, y] = &pair(b, 1000)?;
        let reference = zipped(inputs, Check::Rows, |[x, y]| {
            Zip::from(x).and(y).map_collect(|x, y| (x * y + 1.0).tanh() * x)
        });
        b.time(12_000, || (&x.array * &y.array + 1.0).tanh() * &x.array, &reference)
    });
    cases.add("small/sum_100k", |b| {
        let x = b.normal::<f32>(&[100_000])?;
        b.time(400_000, || x.sum(..), &whole(&x, Check::Sum, |x| sum(x)))
    });
    cases.add("small/sum_100k_to_host", |b| {
        let x = b.normal::<f32>(&[100_000])?;
        let to_array = |total| b.device.array(&[total], [1]);
        b.time_call(400_000, || x.sum(..).item(), to_array, &whole(&x, Check::Sum, |x| sum(x)))
    });
    cases.add("small/nanmean_256x256_axis0", |b| {
        let x = b.with_nans(&[256, 256], 100)?;
        b.time(1 << 18, || x.nanmean(0), &by_columns(&x, column_nanmeans))
    });
}
