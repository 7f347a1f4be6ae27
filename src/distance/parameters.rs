//! Checks a metric's parameters, and works out those that default to statistics of the points.

use super::{Metric, Options};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::graph::arrange::concat;
use crate::graph::{Lazy, Node};
use crate::layout::{AxisSet, Dims, Layout, View, broadcast_shapes};
use crate::op::Reducer;

pub(super) fn check(metric: Metric, options: &Options, features: usize) -> Result<()> {
    use Metric::*;
    if let Minkowski(p) = metric {
        ensure!(p > 0.0, Value, "Minkowski's p is {p}, and must be greater than 0");
    }
    let check = |values: &Option<Vec<f64>>,
                 name: &str,
                 is_taken: bool,
                 len: usize,
                 rule: &str,
                 holds: fn(f64) -> bool| {
        let Some(values) = values else { return Ok(()) };
        ensure!(is_taken, Value, "{metric:?} takes no {name}");
        let found = values.len();
        ensure!(found == len, Shape, "{features} features need {len} values for the {name}, not {found}");
        match values.iter().position(|&value| !holds(value)) {
            Some(at) => Err(error!(Value, "value {at} of the {name} is {}, and must be {rule}", values[at])),
            None => Ok(()),
        }
    };
    let is_weighted = !matches!(metric, SEuclidean | Mahalanobis | JensenShannon);
    check(&options.weights, "weights", is_weighted, features, "finite and not negative", |w| {
        w.is_finite() && w >= 0.0
    })?;
    check(&options.variances, "variances", metric == SEuclidean, features, "positive", |v| v > 0.0)?;
    let entries = features.saturating_mul(features);
    check(
        &options.inverse_covariance,
        "inverse covariance",
        metric == Mahalanobis,
        entries,
        "finite",
        f64::is_finite,
    )
}

pub(super) fn upload(device: &Device, values: &[f64], shape: &[usize]) -> Lazy {
    Lazy::attempt(|| Ok(Node::data(device, DType::F64, device.upload(values)?, Layout::contiguous(shape))))
}

/// Folds along the axis that is `back` from the end, which stays with extent 1 if `keep`.
pub(super) fn fold(values: &Lazy, reducer: Reducer, back: usize, keep: bool) -> Lazy {
    values.then(|node| {
        let axis = node.shape.len() - back;
        // No terms make a distance of 0, which is not every reducer's identity.
        let reducer = if node.shape[axis] == 0 { Reducer::Sum } else { reducer };
        Ok(values.reduce(reducer, AxisSet::from_iter([axis]), keep, None))
    })
}

/// `len` positions from `start` on, along the axis that is `back` from the end.
pub(super) fn narrow(values: &Lazy, back: usize, start: usize, len: usize) -> Lazy {
    values.view(|from| Ok(View::narrow(from, from.len() - back, start, len)))
}

/// The points of all the sets as one set of `f64`s for each batch, and how many they are.
fn pooled(sets: &[&Lazy]) -> Result<(Lazy, usize)> {
    let mut batches = Dims::new();
    for set in sets {
        let shape = &set.node()?.shape;
        batches = broadcast_shapes(&batches, &shape[..shape.len() - 2])?;
    }
    let spread = |set: &&Lazy| {
        set.then(|node| {
            Ok(set.cast(DType::F64).broadcast_to(&[&batches, &node.shape[node.shape.len() - 2..]].concat()))
        })
    };
    let all = concat(&sets.iter().map(spread).collect::<Vec<_>>(), -2)?;
    let count = all.node()?.shape[batches.len()];
    Ok((all, count))
}

/// As `[.., 1, features]`.
pub(super) fn variances(sets: &[&Lazy]) -> Result<Lazy> {
    let (all, count) = pooled(sets)?;
    Ok(fold(&all, Reducer::Deviance, 2, true) / all.constant(count as f64 - 1.0))
}

/// As `[.., features, features]`.
pub(super) fn inverse_covariance(sets: &[&Lazy], features: usize) -> Result<Lazy> {
    let (all, count) = pooled(sets)?;
    ensure!(count > features, Value, "the covariance of {count} points is singular with {features} features");
    let centred = (&all - fold(&all, Reducer::Sum, 2, true) / all.constant(count as f64)).stored();
    let products = fold(&(centred.expand_dims(-1) * centred.expand_dims(-2)), Reducer::Sum, 3, false);
    let mut matrix = (products / all.constant(count as f64 - 1.0)).stored();

    // Gauss-Jordan elimination in place, which needs no pivoting on a positive definite matrix.
    let columns = Lazy::iota(all.node()?.device()?, features);
    let (rows, one) = (columns.expand_dims(1), matrix.constant(1.0));
    for k in 0..features {
        let (row, column) = (narrow(&matrix, 2, k, 1), narrow(&matrix, 1, k, 1));
        let [in_row, in_column] = [&rows, &columns].map(|index| index.equal(&index.constant(k as i64)));
        let scaled = in_column.select(&one, &row).broadcast_to(&matrix.node()?.shape) / narrow(&row, 1, k, 1);
        let others = in_column.select(&matrix.constant(0.0), &matrix) - column * &scaled;
        matrix = in_row.select(&scaled, &others).stored();
    }
    Ok(matrix)
}
