//! Matrix products. A library runs them, from factors in memory, and nothing fuses with that.

use std::sync::Arc;

use super::batches::with_spare_axis;
use super::schedule::{Job, Store};
use super::{Kind, Lazy, Node};
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::layout::{AxisSet, Dims, Layout, View, broadcast_shapes, checked_size};
use crate::op::Reducer;
use crate::plan::{LoopShape, Memory, Nest, Operand, Role, Step, blas_layout};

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
            let batch = broadcast_shapes(a_batch, b_batch).map_err(|_| {
                error!(Shape, "the leading axes of shapes {from:?} and {to:?} do not broadcast")
            })?;
            let (mut matrices, mut shape) = (batch.clone(), batch);
            matrices.extend([m, n]);
            shape.extend((from.len() > 1).then_some(m));
            shape.extend((to.len() > 1).then_some(n));

            // A sum of our own is as quick for dot products, and needs no library.
            let results = checked_size(&shape)?;
            let is_trivial = k == 0 || results == 0 || (m, n) == (1, 1);
            let is_tiny = left.device()?.sums_products([m, n, k], results);
            let has_loop =
                left.dtype.is_inexact() || left.device()?.multiplies_integers(left.dtype, [m, n, k]);
            let is_plain = !has_loop || is_trivial || is_tiny;
            let product = if is_plain {
                let [a, b] = [a, b].map(|factor| factor.cast(left.dtype.working()));
                with_spare_axis([&a, &b], |[a, b]| Ok(sum_of_terms(a, b)))?
            } else {
                let dtype = left.device()?.product_type(left.dtype);
                let factors = [in_memory(&a, dtype)?, in_memory(&b, dtype)?].into();
                Node::new(Kind::Product, dtype, matrices, factors)?.stored().into()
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

/// Sums `a * b` over the last of the axes `[.., m, n, k]`.
fn sum_of_terms(a: &Lazy, b: &Lazy) -> Lazy {
    let columns = b.view(|shape| {
        let mut order: Dims = (0..shape.len()).collect();
        order.swap(shape.len() - 2, shape.len() - 1);
        View::permute(shape, &order)
    });
    let terms = a.expand_dims(-2) * columns.expand_dims(-3);
    terms.then(|node| Ok(terms.reduce(Reducer::Sum, AxisSet::from_iter([node.shape.len() - 1]), false, None)))
}

/// The same matrices, stored in a way that BLAS can read. A transpose or a block of an array is that already.
fn in_memory(matrices: &Lazy, dtype: DType) -> Result<Arc<Node>> {
    let matrices = matrices.cast(dtype);
    let node = matrices.node()?;
    if let Kind::Data { layout, .. } | Kind::Stored(layout) = &node.kind
        && let Some((batch, &strides)) = layout.strides.split_last_chunk()
        && batch.iter().all(|&stride| stride >= 0)
        && blas_layout(split(node).1, strides).is_some()
    {
        return Ok(node.clone());
    }
    matrices.copy().stored().node().cloned()
}

/// The step for a job whose value is a [`Kind::Product`].
pub(super) fn lower<'g>(job: &Job<'g>, store: &mut Store<'g>) -> Step {
    let (product, factors) = (job.value, &job.value.inputs);
    let (batch, [_, k]) = (split(product).0, split(&factors[0]).1);
    // `matrix_axes` says which of the layout's last two axes, if either, moves along each of `[m, n, k]`.
    let operand = |role, memory, layout: &Layout, matrix_axes: [Option<usize>; 3]| {
        let shape: Dims = batch.iter().chain(&layout.shape[layout.shape.len() - 2..]).copied().collect();
        let own = layout.broadcast_strides(&shape);
        let mut strides = Dims::from(&own[..batch.len()]);
        strides.extend(matrix_axes.map(|axis| axis.map_or(0, |axis| own[batch.len() + axis])));
        Operand { role, dtype: product.dtype, memory, offset: layout.offset, strides, pitch: 0, choices: 1 }
    };
    let mut factor = |node: &'g Node, matrix_axes| match &node.kind {
        Kind::Stored(layout) => {
            operand(Role::Load, Memory::Slot(store.slot_of(&node.inputs[0])), layout, matrix_axes)
        }
        _ => operand(Role::Load, Memory::Buffer(node.storage().0.clone()), node.storage().1, matrix_axes),
    };
    let operands = [
        factor(&factors[0], [Some(0), None, Some(1)]),
        factor(&factors[1], [None, Some(1), Some(0)]),
        operand(Role::Store, Memory::Slot(job.slot), &job.layout, [Some(0), Some(1), None]),
    ]
    .into();
    let extents = product.shape.iter().copied().chain([k]).collect();
    Step { body: Nest { extents, operands, ..Nest::default() }, shape: LoopShape::Product }
}
