//! What the tests of distances share: seeded points, the formulas in `f64`, and the promised accuracy.

use cuarray::prelude::*;
use cuarray::{Element, Float};
use ndarray::{Array2, ArrayD, Ix2, Zip};

use crate::support::{download, random};

fn distance(metric: Metric, u: &[f64], v: &[f64]) -> f64 {
    // Plain loops, since iterators are slow in a debug build.
    let (mut largest, mut sum, mut squares, mut k) = (0.0, 0.0, 0.0, 0);
    while k < u.len() {
        let gap = (u[k] - v[k]).abs();
        largest = if gap > largest || gap.is_nan() { gap } else { largest };
        (sum, squares, k) = (sum + gap, squares + gap * gap, k + 1);
    }
    match metric {
        Metric::Euclidean if (1e-100..1e100).contains(&largest) => squares.sqrt(),
        Metric::Euclidean if largest.is_normal() => {
            largest * u.iter().zip(v).map(|(u, v)| ((u - v) / largest).powi(2)).sum::<f64>().sqrt()
        }
        Metric::Euclidean | Metric::Chebyshev => largest,
        Metric::SqEuclidean => squares,
        Metric::Cityblock => sum,
        _ => unreachable!(),
    }
}

pub fn reference<T: Into<f64> + Copy>(a: &Array2<T>, b: &Array2<T>, metric: Metric) -> Array2<f64> {
    let [a, b] = [a, b].map(|x| Vec::from_iter(x.rows().into_iter().map(|row| row.mapv(T::into).to_vec())));
    Array2::from_shape_fn((a.len(), b.len()), |(i, j)| distance(metric, &a[i], &b[j]))
}

fn matrix<T>(array: ArrayD<T>) -> Array2<T> {
    array.into_dimensionality::<Ix2>().unwrap()
}

pub fn points<T: Element>(seed: u64, rows: usize, features: usize, low: f64, high: f64) -> Array2<T> {
    matrix(random(seed, &[rows, features], low, high))
}

/// Asserts the promised relative accuracy, under which 0 is exact.
#[track_caller]
pub fn assert_accurate<T: Float>(found: &Expr<T>, expected: &Array2<f64>, what: &str) {
    let tolerance = if size_of::<T>() == 8 { 1e-12 } else { 1e-5 };
    let found = matrix(download(found).unwrap());
    assert_eq!(found.dim(), expected.dim(), "{what}");
    Zip::indexed(&found).and(expected).for_each(|index, &found, &expected| {
        let [low, high] = [1.0 - tolerance, 1.0 + tolerance].map(|factor| T::from_f64(expected * factor));
        let agrees = if expected.is_nan() {
            found.partial_cmp(&found).is_none()
        } else {
            (low..=high).contains(&found)
        };
        assert!(agrees, "{what}, at {index:?}: {found:?}, expected {expected:?}");
    });
}
