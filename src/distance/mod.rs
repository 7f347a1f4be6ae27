//! Distances between points, as in `scipy.spatial.distance`.

mod condensed;
mod formula;
mod metric;
mod neighbours;
mod parameters;
mod pool;
mod range;

pub use condensed::{pdist, pdist_with, squareform};
pub use metric::{Metric, Options};
pub use neighbours::{knn, knn_with};

use crate::array::{Expr, Operand};
use crate::dtype::{DType, Element, Widen};
use crate::error::{Result, Site, ensure};
use crate::graph::Lazy;
use crate::graph::batches::with_spare_axis;
use crate::layout::broadcast_shapes;
use formula::{Formula, Points};

/// The distance from each row of `a` to each row of `b`.
///
/// Shapes `[m, features]` and `[n, features]` give `[m, n]`. Any axes before those are batches, which broadcast.
/// `f16` and `bf16` points give `f32` distances, and `bool` points `f64`.
///
/// Near neighbours keep their digits however far they are from the origin: under the Minkowski metrics each
/// entry is within 1e-5 of the exact distance, relative (1e-12 for `f64`), and equal rows give exactly 0. Cosine and
/// correlation are within 1e-6, absolute.
///
/// The matrix is not stored if it is only reduced, as in `cdist(..).argmin(1)` or `(-cdist(..)).exp().sum(0)`.
///
/// SciPy: `distance.cdist(a, b, metric)`.
///
/// ```
/// # use cuarray::prelude::*;
/// let device = Device::cpu();
/// let a = device.array(&[70_000.0_f32, 70_000.0], [1, 2])?;
/// let b = device.array(&[70_003.0, 70_004.0, 70_000.0, 70_000.0], [2, 2])?;
/// assert_eq!(cdist(&a, &b, Metric::Euclidean).to_vec()?, [5.0, 0.0]);
/// assert_eq!(cdist(&a, &b, Metric::Cityblock).to_vec()?, [7.0, 0.0]);
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// When evaluated: if an input has fewer than two axes, the numbers of features differ, the batch axes do not
/// broadcast, or the metric's parameter is not valid.
#[track_caller]
pub fn cdist<T: Widen>(a: impl Operand<T>, b: impl Operand<T>, metric: Metric) -> Expr<T::Wide> {
    let sets = [&a.into_expr().lazy, &b.into_expr().lazy];
    Expr::new("cdist", matrix(sets, metric, &Options::default(), T::Wide::DTYPE, Site::here("cdist")))
}

/// [`cdist`] with weights or another parameter of the metric.
///
/// SciPy: `distance.cdist(a, b, metric, w=w)`, or with `V` or `VI`.
///
/// ```
/// # use cuarray::prelude::*;
/// use cuarray::distance::{Options, cdist_with};
/// let (a, b) = (Device::cpu().array(&[0.0_f32, 0.0], [1, 2])?, Device::cpu().array(&[3.0, 4.0], [1, 2])?);
/// let first_only = Options::default().weights([1.0, 0.0]);
/// assert_eq!(cdist_with(&a, &b, Metric::Chebyshev, &first_only).item()?, 3.0);
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// When evaluated: if the options do not fit the metric or the number of features, and as for [`cdist`].
#[track_caller]
pub fn cdist_with<T: Widen>(
    a: impl Operand<T>,
    b: impl Operand<T>,
    metric: Metric,
    options: &Options,
) -> Expr<T::Wide> {
    let sets = [&a.into_expr().lazy, &b.into_expr().lazy];
    Expr::new("cdist_with", matrix(sets, metric, options, T::Wide::DTYPE, Site::here("cdist_with")))
}

fn matrix([a, b]: [&Lazy; 2], metric: Metric, options: &Options, dtype: DType, site: Site) -> Lazy {
    Lazy::attempt(|| {
        check_shapes(&a.node()?.shape, &b.node()?.shape)?;
        with_spare_axis([a, b], |[a, b]| {
            let formula = Formula::new(metric, options, &[a, b], dtype, Some(site))?;
            Ok(all_pairs(&formula, &formula.prepare(a), &formula.prepare(b)))
        })
    })
}

/// Devices know a pairwise loop by its strides: each side stands still along the other's points.
fn all_pairs(formula: &Formula, rows: &Points, columns: &Points) -> Lazy {
    let rows = rows.map(|part| part.expand_dims(-2));
    // With no batch axes, broadcasting gives the columns their extra axis for nothing.
    if columns.features.node().is_ok_and(|node| node.shape.len() == 2) {
        return formula.between(&rows, columns);
    }
    formula.between(&rows, &columns.map(|part| part.expand_dims(-3)))
}

fn check_shapes(a: &[usize], b: &[usize]) -> Result<()> {
    ensure!(a.len() >= 2 && b.len() >= 2, Shape, "shapes {a:?} and {b:?} must both end in [rows, features]");
    let (ours, theirs) = (a[a.len() - 1], b[b.len() - 1]);
    ensure!(ours == theirs, Shape, "shapes {a:?} and {b:?} have {ours} and {theirs} features");
    ensure!(
        a.len().min(b.len()) == 2 || broadcast_shapes(&a[..a.len() - 2], &b[..b.len() - 2]).is_ok(),
        Shape,
        "the batch axes of shapes {a:?} and {b:?} do not broadcast"
    );
    Ok(())
}
