//! The `gather` and `cdist` cases.

use std::cell::LazyCell;
use std::ops::Range;

use cuarray::prelude::*;
use ndarray::{Array2, ArrayView1, NdFloat, Zip};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::Cases;
use crate::Outcome;
use crate::bench::{Bench, Figures};
use crate::input::Input;
use crate::reference::{Check, Reference, Value};

/// Terms of a distance that count as one element of work when a case is fitted: they come from cache.
const TERMS_PER_ELEMENT: usize = 8;

fn distance<T: NdFloat>(metric: Metric, u: ArrayView1<T>, v: ArrayView1<T>) -> T {
    let pairs = Zip::from(u).and(v);
    match metric {
        Metric::Euclidean => pairs.fold(T::zero(), |sum, &u, &v| sum + (u - v) * (u - v)).sqrt(),
        Metric::SqEuclidean => pairs.fold(T::zero(), |sum, &u, &v| sum + (u - v) * (u - v)),
        Metric::Cosine => T::one() - u.dot(&v) / (u.dot(&u) * v.dot(&v)).sqrt(),
        Metric::Cityblock => pairs.fold(T::zero(), |sum, &u, &v| sum + (u - v).abs()),
        Metric::Chebyshev => pairs.fold(T::zero(), |max, &u, &v| max.max((u - v).abs())),
        _ => unreachable!("no case measures {metric:?}"),
    }
}

/// Each point's neighbours are the members of 10 out of 2,048 groups of 50 points.
fn neighbours(b: &Bench, points: usize) -> Outcome<Input<i32>> {
    let members = b.draw(2048 * 50, |rng| rng.random_range(0..points as i32));
    let groups = b.draw(points * 10, |rng| &members[rng.random_range(0..2048) * 50..][..50]);
    b.input(&[points, 500], groups.concat())
}

pub fn gathered(cases: &mut Cases) {
    let (picks, features) = (500, 784);
    let work = picks * features;
    cases.add("gather/norm_20x500x784", move |b| {
        let (y, x) = (b.normal::<f32>(&[20, picks, features])?, b.normal::<f32>(&[20, features])?);
        let inputs = |range: Range<usize>| (y.rows(range.clone()), x.rows(range));
        let run = |(y, x): &(Array2<f32>, Array2<f32>)| {
            let other = |i, j| y.slice(ndarray::s![i, j * features..(j + 1) * features]);
            Array2::from_shape_fn((x.nrows(), picks), |(i, j)| {
                distance(Metric::Euclidean, other(i, j), x.row(i))
            })
        };
        let build = || (&y.array - x.expand_dims(1)).square().sum(-1).sqrt();
        b.time(4 * y.size(), build, &Reference { check: Check::Rows, rows: 20, work, inputs, run })
    });
    cases.add("gather/distances_70000x500x784", move |b| {
        let rows = b.fit(70_000, work / TERMS_PER_ELEMENT);
        let (x, neighbours) = (b.normal::<f32>(&[rows, features])?, neighbours(b, rows)?);
        let table = LazyCell::new(|| x.host());
        let inputs = |range: Range<usize>| (&*table, range.start, neighbours.rows(range));
        let run = |(x, first, picked): &(&Array2<f32>, usize, Array2<i32>)| {
            let entry =
                |(i, j)| distance(Metric::Euclidean, x.row(picked[[i, j]] as usize), x.row(first + i));
            Array2::from_shape_fn(picked.dim(), entry)
        };
        let build = || (x.take(&neighbours.array, 0) - x.expand_dims(1)).square().sum(-1).sqrt();
        b.time(
            4 * rows * (features + 2 * picks),
            build,
            &Reference { check: Check::Rows, rows, work, inputs, run },
        )
    });
}

/// `points` makes each input from its shape.
fn time_cdist<T: cuarray::Float<Wide = T> + NdFloat + Value>(
    b: &Bench,
    metric: Metric,
    [m, n, d]: [usize; 3],
    points: impl Fn(&[usize]) -> Outcome<Input<T>>,
) -> Outcome<Figures> {
    let rows = b.fit(m, n * d.div_ceil(TERMS_PER_ELEMENT));
    let (u, v) = (points(&[rows, d])?, points(&[n, d])?);
    let inputs = |range| (u.rows(range), v.host());
    let run = |(u, v): &(Array2<T>, Array2<T>)| {
        Array2::from_shape_fn((u.nrows(), n), |(i, j)| distance(metric, u.row(i), v.row(j)))
    };
    let reference = Reference { check: Check::Rows, rows, work: n * d, inputs, run };
    b.time(size_of::<T>() * (rows * n + (rows + n) * d), || cdist(&u.array, &v.array, metric), &reference)
}

pub fn add_normal(cases: &mut Cases, metric: Metric, sizes @ [m, n, d]: [usize; 3]) {
    let name = format!("cdist/{metric:?}_{m}x{n}x{d}").to_lowercase();
    cases.add(name, move |b| time_cdist::<f32>(b, metric, sizes, |shape| b.normal(shape)));
}

/// The `k` least distances from each row of `u`, with their indices.
fn nearest(metric: Metric, u: &Array2<f32>, v: &Array2<f32>, k: usize) -> Array2<(f32, usize)> {
    let mut found = Vec::new();
    for u in u.rows() {
        let mut all: Vec<_> = v.rows().into_iter().map(|v| distance(metric, u, v)).zip(0..).collect();
        all.select_nth_unstable_by(k - 1, |a, b| a.0.total_cmp(&b.0));
        all[..k].sort_by(|a, b| a.0.total_cmp(&b.0));
        found.extend_from_slice(&all[..k]);
    }
    Array2::from_shape_vec((u.nrows(), k), found).expect("each row has k")
}

pub fn pairwise(cases: &mut Cases) {
    for sizes in
        [[10000, 30000, 9], [9, 9, 10000], [100, 200, 2], [2, 2, 200], [16384, 16384, 128], [8192, 8192, 784]]
    {
        add_normal(cases, Metric::Euclidean, sizes);
    }
    cases.add("cdist/euclidean_8192x8192x64_f64", |b| {
        time_cdist::<f64>(b, Metric::Euclidean, [8192, 8192, 64], |shape| b.normal(shape))
    });
    cases.add("cdist/euclidean_16384x16384x128_clustered", |b| {
        let normal = |len| b.draw(len, |rng| rng.sample::<f32, _>(StandardNormal));
        let centres = normal(16 * 128);
        time_cdist(b, Metric::Euclidean, [16384, 16384, 128], |shape| {
            let picked = b.draw(shape[0], |rng| &centres[rng.random_range(0..16) * 128..][..128]).concat();
            b.input(
                shape,
                picked.iter().zip(normal(picked.len())).map(|(x, noise)| x + 0.05 * noise).collect(),
            )
        })
    });
    add_normal(cases, Metric::Cityblock, [4096, 4096, 128]);
    add_normal(cases, Metric::Chebyshev, [4096, 4096, 128]);
    add_normal(cases, Metric::Cosine, [8192, 8192, 384]);
    cases.add("cdist/nearest_1Mx1024x16", |b| {
        let (n, d) = (1024, 16);
        let rows = b.fit(1 << 20, n * d / TERMS_PER_ELEMENT);
        let (u, v) = (b.normal::<f32>(&[rows, d])?, b.normal::<f32>(&[n, d])?);
        let inputs = |range| (u.rows(range), v.host());
        let run = |(u, v): &(Array2<f32>, Array2<f32>)| {
            nearest(Metric::SqEuclidean, u, v, 1).mapv(|(_, j)| j as i64)
        };
        let reference = Reference { check: Check::Rows, rows, work: n * d, inputs, run };
        b.time((4 * d + 8) * rows, || cdist(&u.array, &v.array, Metric::SqEuclidean).argmin(1), &reference)
    });
    for d in [3, 128] {
        cases.add(format!("cdist/knn10_8192x262144x{d}"), move |b| {
            let (n, k) = (262_144, 10);
            let rows = b.fit(8192, n * usize::div_ceil(d, TERMS_PER_ELEMENT));
            let (u, v) = (b.normal::<f32>(&[rows, d])?, b.normal::<f32>(&[n, d])?);
            let inputs = |range| (u.rows(range), v.host());
            let run = |(u, v): &(Array2<f32>, Array2<f32>)| {
                nearest(Metric::Euclidean, u, v, k).mapv(|(gap, _)| gap)
            };
            let reference = Reference { check: Check::Rows, rows, work: n * d, inputs, run };
            let call = || knn(&u.array, &v.array, k, Metric::Euclidean);
            b.time_call(4 * (rows + n) * d, call, |(distances, _)| Ok(distances), &reference)
        });
    }
}
