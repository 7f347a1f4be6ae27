//! Distances between points, as in `scipy.spatial.distance`.

mod metric;

pub use metric::Metric;

use crate::array::{Expr, Operand};
use crate::dtype::{Element, Float};
use crate::error::{Result, ensure};
use crate::graph::Lazy;
use crate::layout::{Dims, broadcast_shapes};

/// The distance from each row of `a` to each row of `b`.
///
/// Shapes `[m, features]` and `[n, features]` give `[m, n]`. Any axes before those are batches, which broadcast.
/// `f16` and `bf16` points give `f32` distances.
///
/// Near neighbours keep their digits however far they are from the origin: each entry is within 1e-5 of the exact
/// distance, relative (1e-12 for `f64`), and equal rows give exactly 0.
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
/// When evaluated: if an input has fewer than two axes, the numbers of features differ, or the batch axes do not
/// broadcast.
#[track_caller]
pub fn cdist<T: Float>(a: impl Operand<T>, b: impl Operand<T>, metric: Metric) -> Expr<T::Wide> {
    let dtype = T::Wide::DTYPE;
    let (a, b) = (a.into_expr().lazy.cast(dtype), b.into_expr().lazy.cast(dtype));
    let distances = Lazy::attempt(|| {
        check_shapes(&a.node()?.shape, &b.node()?.shape)?;
        // Devices know a pairwise loop by its strides: each input stands still along the other's rows.
        Ok(metric.between(&with_unit_axis(&a, 1), &with_unit_axis(&b, 2)))
    });
    Expr::new("cdist", distances.cast(dtype))
}

fn check_shapes(a: &[usize], b: &[usize]) -> Result<()> {
    ensure!(a.len() >= 2 && b.len() >= 2, Shape, "shapes {a:?} and {b:?} must both end in [rows, features]");
    let (ours, theirs) = (a[a.len() - 1], b[b.len() - 1]);
    ensure!(ours == theirs, Shape, "shapes {a:?} and {b:?} have {ours} and {theirs} features");
    ensure!(
        broadcast_shapes(&a[..a.len() - 2], &b[..b.len() - 2]).is_ok(),
        Shape,
        "the batch axes of shapes {a:?} and {b:?} do not broadcast"
    );
    Ok(())
}

/// Adds an axis of extent 1 before the last `trailing` axes.
fn with_unit_axis(points: &Lazy, trailing: usize) -> Lazy {
    points.then(|node| {
        let mut shape = Dims::from_slice(&node.shape);
        shape.insert(shape.len() - trailing, 1);
        Ok(points.reshape(&shape))
    })
}
