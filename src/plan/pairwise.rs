//! Recognises a reduction over every pair of two sets of points, such as `cdist`.

use super::{Nest, Operand, Role};
use crate::layout::{AxisSet, Dims};
use crate::op::{self, Reducer};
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
    /// With up to this many features a distance is always worked out term by term, so that its last bits do not depend
    /// on the other points.
    pub const UNIFORM_FEATURES: usize = 8;

    pub fn recognise(body: &Nest, axes: AxisSet) -> Option<Self> {
        let (mut reduced, kept): (Dims, Dims) =
            body.memory_order(None).into_iter().partition(|&axis| axes.contains(axis));
        if reduced.is_empty() {
            reduced.extend(axes.iter().next_back());
        }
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

    /// Whether the body is a metric's, whose fold need only be as accurate as `cdist`.
    pub fn is_distance(body: &Nest) -> bool {
        body.program
            .iter()
            .any(|instr| matches!(instr.action, Action::Apply { op, .. } if op == &op::SEPARATION))
    }

    /// The same pairs, with the rows as the columns.
    pub fn transposed(self) -> Self {
        let [rows, columns, features] = self.axes;
        Self { axes: [columns, rows, features], rows: self.columns, columns: self.rows, ..self }
    }

    pub fn row_axis(&self) -> usize {
        self.axes[0]
    }

    /// Whether an operand of the body, before that is arranged, moves along the columns.
    pub fn is_of_columns(&self, operand: &Operand) -> bool {
        operand.strides[self.axes[1]] != 0
    }

    /// Arranges a nest that runs once for each column of each batch.
    pub fn arrange_columns(&self, nest: &mut Nest) {
        nest.regroup([&[&self.batch_axes[..], &[self.axes[1]]].concat()]);
    }

    /// Leaves the body's axes as `[batch.., rows, columns, features]`, and the epilogue's as `[batch and rows..,
    /// columns]`. An operand belongs to the columns if it moves along them.
    pub fn arrange(&self, body: &mut Nest, epilogue: &mut Nest) {
        let [rows, columns, features] = self.axes;
        body.regroup([&self.batch_axes, &[rows], &[columns], &[features]]);
        if self.features == 1 {
            body.extents.push(1);
            body.operands.iter_mut().for_each(|operand| operand.strides.push(1));
        }
        let bands: Dims = self.batch_axes.iter().copied().chain([rows]).collect();
        epilogue.regroup([&bands, &[columns]]);
    }
}
