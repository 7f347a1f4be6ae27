//! Recognises a reduction over every pair of two sets of points, such as `cdist`.

use super::{Nest, Operand, Role};
use crate::layout::{AxisSet, Dims};
use crate::op::Reducer;
use crate::program::{Action, Instr};

/// One fold along one axis of features, where each operand ignores the results' rows or their columns. A tile of
/// results then needs only a strip of each operand.
#[derive(Clone, Debug)]
pub(crate) struct Pairwise {
    /// The axes before the rows, which pair up sets of points.
    batch_axes: Dims,
    /// The axes of the rows, the columns and the features.
    axes: [usize; 3],
    pub batches: usize,
    pub rows: usize,
    pub columns: usize,
    pub features: usize,
}

impl Pairwise {
    pub fn recognise(body: &Nest, axes: AxisSet) -> Option<Self> {
        let (reduced, kept): (Dims, Dims) =
            body.memory_order(None).into_iter().partition(|&axis| axes.contains(axis));
        let (&[features], &[ref batch_axes @ .., rows, columns]) = (&reduced[..], &kept[..]) else {
            return None;
        };
        let is_one_sided = |operand: &Operand| {
            operand.role == Role::Load
                && operand.pitch == 0
                && (operand.strides[rows] == 0 || operand.strides[columns] == 0)
        };
        let folds = body.program.iter().filter(|instr| matches!(instr.action, Action::Fold { .. }));
        // A slab of features is too long a run for a variance.
        let is_variance =
            |instr: &Instr| matches!(instr.action, Action::Fold { reducer: Reducer::Deviance, .. });
        let is_one_fold = folds.count() == 1 && !body.program.iter().any(is_variance);
        (body.size() > 0 && body.operands.iter().all(is_one_sided) && is_one_fold).then(|| Self {
            batch_axes: batch_axes.into(),
            axes: [rows, columns, features],
            batches: batch_axes.iter().map(|&axis| body.extents[axis]).product(),
            rows: body.extents[rows],
            columns: body.extents[columns],
            features: body.extents[features],
        })
    }

    /// Leaves the body's axes as `[batch.., rows, columns, features]`, and the epilogue's as `[batch and rows..,
    /// columns]`. An operand belongs to the columns if it moves along them.
    pub fn arrange(&self, body: &mut Nest, epilogue: &mut Nest) {
        let [rows, columns, features] = self.axes;
        body.regroup([&self.batch_axes, &[rows], &[columns], &[features]]);
        let bands: Dims = self.batch_axes.iter().copied().chain([rows]).collect();
        epilogue.regroup([&bands, &[columns]]);
    }
}
