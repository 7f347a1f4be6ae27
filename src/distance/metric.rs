//! Each metric as a term for one feature and a way to fold the terms.

use crate::graph::Lazy;
use crate::layout::AxisSet;
use crate::op::Reducer;

/// How to measure the distance between points `u` and `v`. The names and formulas are SciPy's.
///
/// A NaN in either point makes the distance NaN. Points with no features are at distance 0.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Metric {
    /// `sqrt(sum((u - v)²))`. Squares that would overflow or underflow do not spoil it.
    #[doc(alias = "l2")]
    Euclidean,
    /// `sum((u - v)²)`.
    SqEuclidean,
    /// `sum(|u - v|)`.
    #[doc(alias = "l1", alias = "manhattan")]
    Cityblock,
    /// `max(|u - v|)`.
    Chebyshev,
}

impl Metric {
    /// The distances between points that broadcast against each other, with their features along the last axis.
    pub(super) fn between(self, u: &Lazy, v: &Lazy) -> Lazy {
        let difference = u - v;
        match self {
            Self::Euclidean => over_features(&difference, Reducer::Norm),
            Self::SqEuclidean => over_features(&difference.square(), Reducer::Sum),
            Self::Cityblock => over_features(&difference.abs(), Reducer::Sum),
            Self::Chebyshev => over_features(&difference.abs(), Reducer::Max),
        }
    }
}

fn over_features(terms: &Lazy, reducer: Reducer) -> Lazy {
    terms.then(|node| {
        let last = node.shape.len() - 1;
        // No terms make a distance of 0, which is not every reducer's identity.
        let reducer = if node.shape[last] == 0 { Reducer::Sum } else { reducer };
        Ok(terms.reduce(reducer, AxisSet::from_iter([last]), false, None))
    })
}
