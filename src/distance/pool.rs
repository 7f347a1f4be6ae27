//! What `SEuclidean` and `Mahalanobis` work out from the points of both inputs together.

use super::parameters::{fold, narrow, upload};
use super::range::{ANY_EXPONENT, rescale, scale_to};
use crate::dtype::DType;
use crate::error::{Result, Site, ensure};
use crate::graph::arrange::concat;
use crate::graph::{Fault, Lazy};
use crate::layout::{Dims, broadcast_shapes};
use crate::op::Reducer;

/// A covariance is singular if the other features leave less than this share of one's variance unexplained. That
/// much could be the rounding of its sums.
const LEAST_SHARE: f64 = 1.0 / (1_u64 << 44) as f64;

/// Under a given matrix, the greatest feature is brought to about this power of two, whose square is still in range.
const GREATEST_EXPONENT: i32 = 450;

/// The points of all the sets, as one set of `f64`s for each batch. Its statistics are `[.., 1, features]`.
pub(super) struct Pool {
    points: Lazy,
    count: usize,
    features: usize,
    /// The greatest finite magnitude of each feature.
    sizes: Lazy,
    /// The point nearest to 0 in the box that holds them all. Taking it away costs no point any digits.
    origin: Lazy,
}

/// `Mahalanobis`'s parameters, for points that are multiplied by `scales`.
#[derive(Clone)]
pub(super) struct Whitening {
    pub scales: Lazy,
    pub origin: Lazy,
    /// `[.., features, features]`.
    pub matrix: Lazy,
    /// What turns a distance between such points into the true one.
    unit: Lazy,
    /// Rounding alone can make a squared distance this far negative.
    least_square: Lazy,
}

impl Whitening {
    /// The same parameters, for several evaluations.
    pub fn evaluated(self) -> Self {
        let parts = [self.scales, self.origin, self.matrix, self.unit, self.least_square];
        let [scales, origin, matrix, unit, least_square] =
            parts.map(|part| if part.as_scalar().is_some() { part } else { part.evaluated() });
        Self { scales, origin, matrix, unit, least_square }
    }

    /// The true distances, given the squares of those between the scaled points.
    pub fn distances(&self, squares: &Lazy) -> Lazy {
        let is_plausible = squares.greater(&self.least_square);
        is_plausible.select(&squares.maximum(&squares.constant(0.0)), squares).sqrt() * &self.unit
    }
}

impl Pool {
    /// Each set is `[.., points, features]`.
    pub fn new(sets: &[&Lazy]) -> Result<Self> {
        let mut batches = Dims::new();
        for set in sets {
            let shape = &set.node()?.shape;
            batches = broadcast_shapes(&batches, &shape[..shape.len() - 2])?;
        }
        let spread = |set: &&Lazy| {
            set.then(|node| {
                let shape = [&batches, &node.shape[node.shape.len() - 2..]].concat();
                Ok(set.cast(DType::F64).broadcast_to(&shape))
            })
        };
        let points = concat(&sets.iter().map(spread).collect::<Vec<_>>(), -2)?;
        let [count, features] = [0, 1].map(|axis| points.node().map(|node| node.shape[batches.len() + axis]));
        let extreme = |reducer, neutral: f64| {
            fold(&points.isfinite().select(&points, &points.constant(neutral)), reducer, 2, true)
        };
        let (low, high) = (extreme(Reducer::Min, f64::INFINITY), extreme(Reducer::Max, f64::NEG_INFINITY));
        let zero = points.constant(0.0);
        let sizes = low.negative().maximum(&high).maximum(&zero).stored();
        let origin = low.less_equal(&high).select(&low.maximum(&zero).minimum(&high), &zero).stored();
        Ok(Self { points, count: count?, features: features?, sizes, origin })
    }

    /// Powers of two that keep each feature's variance in range. Neither metric's default depends on the units.
    pub fn scales(&self) -> Lazy {
        scale_to(30, &self.sizes, ANY_EXPONENT).stored()
    }

    /// Of the points times `scales`.
    pub fn variances(&self, scales: &Lazy) -> Lazy {
        fold(&(&self.points * scales), Reducer::Deviance, 2, true) / scales.constant(self.count as f64 - 1.0)
    }

    /// By a row-major matrix.
    pub fn whitening_by(&self, matrix: &[f64]) -> Result<Whitening> {
        let mut matrix = matrix.to_vec();
        // With entries under 1 / features, a product with the matrix is no larger than its point.
        let root = rescale(&mut matrix, -2 - self.features.max(1).ilog2() as i32 / 2);
        let size = fold(&self.sizes, Reducer::Max, 1, true).stored();
        // Further down, one huge point would push all the others out of range.
        let scales = scale_to(GREATEST_EXPONENT, &size, -450..=450).stored();
        let rounding = size.constant(-16.0 * f64::EPSILON * self.features as f64);
        Ok(Whitening {
            origin: &self.origin * &scales,
            matrix: upload(self.points.node()?.device()?, &matrix, &[self.features; 2]),
            unit: (scales.constant(root.recip()) / &scales).stored(),
            least_square: ((size * &scales).square() * rounding).stored(),
            scales,
        })
    }

    /// By the inverse of the points' covariance. `site` is blamed if that turns out to be singular.
    pub fn whitening(&self, site: Option<Site>) -> Result<Whitening> {
        let (count, features, scales) = (self.count, self.features, self.scales());
        ensure!(
            count > features,
            Value,
            "the covariance of {count} points is singular with {features} features"
        );
        let origin = &self.origin * &scales;
        // This makes a constant feature exactly 0, however its mean would round.
        let near = &self.points * &scales - &origin;
        let centred = (&near - fold(&near, Reducer::Sum, 2, true) / near.constant(count as f64)).stored();
        let products = fold(&(centred.expand_dims(-1) * centred.expand_dims(-2)), Reducer::Sum, 3, false);
        let matrix = invert(&(products / near.constant(count as f64 - 1.0)).stored(), features, site)?;
        let [unit, least_square] = [1.0, f64::NEG_INFINITY].map(|value| scales.constant(value));
        Ok(Whitening { unit, least_square, scales, origin, matrix })
    }
}

/// Gauss-Jordan elimination in place, which needs no pivoting on a positive definite matrix.
fn invert(covariance: &Lazy, features: usize, site: Option<Site>) -> Result<Lazy> {
    let number = |value: f64| covariance.constant(value);
    let columns = Lazy::iota(covariance.node()?.device()?, features);
    let rows = columns.expand_dims(1);
    let diagonal =
        |matrix: &Lazy| fold(&rows.equal(&columns).select(matrix, &number(0.0)), Reducer::Sum, 2, true);
    let variances = diagonal(covariance).stored();
    // A floor under the pivots keeps a singular feature from spoiling the others, so that it can be named.
    let is_constant = variances.equal(&number(0.0));
    let floors = is_constant.select(&number(1.0), &(&variances * number(LEAST_SHARE / 2.0))).stored();
    let mut matrix = covariance.clone();
    for k in 0..features {
        let (row, column) = (narrow(&matrix, 2, k, 1), narrow(&matrix, 1, k, 1));
        let [in_row, in_column] = [&rows, &columns].map(|index| index.equal(&index.constant(k as i64)));
        let pivot = narrow(&row, 1, k, 1).maximum(&narrow(&floors, 1, k, 1));
        let scaled = in_column.select(&number(1.0), &row).broadcast_to(&matrix.node()?.shape) / pivot;
        let others = in_column.select(&number(0.0), &matrix) - column * &scaled;
        matrix = in_row.select(&scaled, &others).stored();
    }
    // NaN in the points is no error, and gives NaN.
    let is_singular = is_constant | (diagonal(&matrix) * variances).greater(&number(LEAST_SHARE.recip()));
    let culprits = is_singular.select(&(&columns + columns.constant(1)), &columns.constant(0));
    // Only 0 is an index into one position, and adding it changes nothing.
    let flag = fold(&culprits, Reducer::Max, 1, true).bound(1, Some(Fault::Singular { site }));
    Ok((matrix + flag.cast(DType::F64).stored()).stored())
}
