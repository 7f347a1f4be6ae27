//! Arranges the loops of a reduction.

use super::Nest;
use crate::layout::{AxisSet, Dims};

/// A reduction as three groups of loops, `[outer, reduced, inner]`, in the order in which its input lies in
/// memory. The result at row-major indices `(o, i)` is at index `o * inner + i` of the epilogue.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reduction {
    /// How many of the body's axes each group has.
    pub ranks: [usize; 3],
    pub outer: usize,
    pub reduced: usize,
    /// 1 when neighbours in memory go to the same result.
    pub inner: usize,
}

impl Reduction {
    /// Reorders and merges the loops of both nests.
    pub fn arrange(body: &mut Nest, axes: AxisSet, epilogue: &mut Nest) -> Self {
        let order = body.memory_order(body.leader());
        Self::arrange_in(&order, body, axes, epilogue)
    }

    /// Likewise, as if the input's moving axes lay in `order`.
    pub fn arrange_in(order: &[usize], body: &mut Nest, axes: AxisSet, epilogue: &mut Nest) -> Self {
        let inner = order.iter().rev().take_while(|&&axis| !axes.contains(axis)).count();
        let (reduced, kept): (Dims, Dims) = order.iter().copied().partition(|&axis| axes.contains(axis));
        let (outer, inner) = kept.split_at(kept.len() - inner);
        let groups = [outer, &reduced, inner];
        let [outer, reduced, inner] =
            groups.map(|group| group.iter().map(|&axis| body.extents[axis]).product());
        epilogue.regroup([&kept]);
        Self { ranks: body.regroup(groups), outer, reduced, inner }
    }
}
