//! Checks a metric's parameters, and has the helpers that its formula is built with.

use super::{Metric, Options};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::graph::{Lazy, Node};
use crate::layout::{AxisSet, Layout, View};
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
