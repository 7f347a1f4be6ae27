//! Matrix products.
//!
//! One is a sum over a broadcast product, like any other. Where a library can run it, the product is marked, its
//! operands are in memory, and nothing is fused after it.

use super::{Kind, Lazy, Node};
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::layout::{AxisSet, Dims, broadcast_shapes};
use crate::op::{self, Reducer};
use crate::plan::blas_layout;

impl Lazy {
    /// NumPy's `matmul`.
    pub fn matmul(&self, other: &Self) -> Self {
        self.then(|left| {
            let (from, to) = (&left.shape, &other.node()?.shape);
            ensure!(
                !from.is_empty() && !to.is_empty(),
                Shape,
                "shapes {from:?} and {to:?} must both have an axis"
            );
            let a = if from.len() == 1 { self.expand_dims(0) } else { self.clone() };
            let b = if to.len() == 1 { other.expand_dims(1) } else { other.clone() };
            let ((a_batch, [m, k]), (b_batch, [depth, n])) = (split(a.node()?), split(b.node()?));
            ensure!(k == depth, Shape, "shapes {from:?} and {to:?} do not align: {k} is not {depth}");
            let mut shape: Dims = broadcast_shapes(a_batch, b_batch).map_err(|_| {
                error!(Shape, "the leading axes of shapes {from:?} and {to:?} do not broadcast")
            })?;
            shape.extend((from.len() > 1).then_some(m));
            shape.extend((to.len() > 1).then_some(n));

            // A sum of our own is as quick for dot products, and needs no library.
            let is_plain = !left.dtype.is_inexact() || k == 0 || shape.contains(&0) || (m, n) == (1, 1);
            let product = if is_plain {
                let [a, b] = [a, b].map(|factor| factor.cast(left.dtype.working()));
                sum_over_last(&a, &b, &op::MULTIPLY)
            } else {
                let dtype = left.device()?.product_type(left.dtype);
                let (a, b) = (in_memory(&a, dtype)?, in_memory(&b, dtype)?);
                sum_over_last(&a, &b, &op::MATMUL).cast(dtype).stored()
            };
            Ok(product.cast(left.dtype).reshape(&shape))
        })
    }
}

/// The leading axes and the last two.
fn split(node: &Node) -> (&[usize], [usize; 2]) {
    let (batch, matrix) = node.shape.split_last_chunk().expect("a vector has been given a second axis");
    (batch, *matrix)
}

/// Sums `multiply(a, b)` over the last of the axes `[.., m, n, k]`.
fn sum_over_last(a: &Lazy, b: &Lazy, multiply: &'static op::Op) -> Lazy {
    let columns = b.view(|shape| {
        let mut order: Dims = (0..shape.len()).collect();
        order.swap(shape.len() - 2, shape.len() - 1);
        crate::layout::View::permute(shape, &order)
    });
    let terms = Lazy::apply(multiply, &[&a.expand_dims(-2), &columns.expand_dims(-3)]);
    terms.then(|node| {
        let last = AxisSet::from_iter([node.shape.len() - 1]);
        Ok(terms.cast(node.dtype.working()).reduce(Reducer::Sum, last, false, None))
    })
}

/// The same matrices, stored in a way that BLAS can read. A transpose or a block of an array is that already.
fn in_memory(matrices: &Lazy, dtype: DType) -> Result<Lazy> {
    let matrices = matrices.cast(dtype);
    let node = matrices.node()?;
    if let Kind::Data { layout, .. } | Kind::Stored(layout) = &node.kind
        && let Some((batch, &strides)) = layout.strides.split_last_chunk()
        && batch.iter().all(|&stride| stride >= 0)
        && blas_layout(split(node).1, strides).is_some()
    {
        return Ok(matrices);
    }
    Ok(matrices.copy().stored())
}

/// Whether a fold is one that a library runs, and so shares its pass with no other.
pub(super) fn is_product(fold: &Node) -> bool {
    let terms = &fold.inputs[0];
    let terms = if let Kind::Cast = terms.kind { &terms.inputs[0] } else { terms };
    matches!(terms.kind, Kind::Apply(op) if *op == op::MATMUL)
}
