//! The `gather` and `cdist` cases.

use std::cell::LazyCell;
use std::ops::Range;

use cuarray::prelude::*;
use ndarray::{Array2, ArrayView1, NdFloat, Zip};
use rand::Rng;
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

fn add_normal(cases: &mut Cases, metric: Metric, sizes @ [m, n, d]: [usize; 3]) {
    let name = format!("cdist/{metric:?}_{m}x{n}x{d}").to_lowercase();
    cases.add(name, move |b| time_cdist::<f32>(b, metric, sizes, |shape| b.normal(shape)));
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
}
