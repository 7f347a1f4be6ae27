//! Finds what a pairwise body computes.

use super::Nest;
use crate::dtype::DType;
use crate::layout::AxisSet;
use crate::op::{self, Op, Reducer};
use crate::program::{Action, Reg};

/// A fold over the features of points `u` and `v`. All are symmetric.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Measure {
    /// `norm(u - v)`.
    Norm,
    /// `sum((u - v)²)`.
    Squares,
    /// `sum(|u - v|)`.
    Magnitudes,
    /// `max(|u - v|)`.
    Greatest,
    /// `sum(u * v)`.
    Products,
}

pub(crate) struct Formula {
    pub measure: Measure,
    /// The type of the terms, `f32` or `f64`.
    pub dtype: DType,
    /// The operands with the rows' points and the columns', which may have to be cast to that type.
    pub operands: [u16; 2],
}

impl Formula {
    /// The body is pairwise along `axes`, and not yet arranged.
    pub fn recognise(body: &Nest, axes: AxisSet) -> Option<Self> {
        let fold = body.program.last().filter(|fold| matches!(fold.dtype, DType::F32 | DType::F64))?;
        let Action::Fold { reducer, value, skip: None, .. } = fold.action else { return None };
        let action = |reg: Reg| body.program[reg as usize].action;
        let arguments = |wanted: &Op, reg| match action(reg) {
            Action::Apply { op, args: [x, y, _] } if op == wanted => Some([x, y]),
            _ => None,
        };
        let difference = |reg| arguments(&op::SEPARATION, reg).or_else(|| arguments(&op::SUBTRACT, reg));
        let magnitude = || difference(arguments(&op::ABS, value)?[0]);
        let product = || arguments(&op::MULTIPLY, value).or_else(|| arguments(&op::SQUARE, value));
        let (measure, sides) = match (reducer, product()) {
            (Reducer::Norm, _) => (Measure::Norm, difference(value)?),
            (Reducer::Max, _) => (Measure::Greatest, magnitude()?),
            (Reducer::Sum, None) => (Measure::Magnitudes, magnitude()?),
            (Reducer::Sum, Some([x, y])) if x == y => (Measure::Squares, difference(x)?),
            (Reducer::Sum, Some(factors)) => (Measure::Products, factors),
            _ => return None,
        };
        let operand =
            |reg| match if let Action::Cast { value } = action(reg) { action(value) } else { action(reg) } {
                Action::Load { operand, index: None } => Some(operand),
                _ => None,
            };
        // A complex magnitude is a float too, but its difference is not.
        let is_real = body.program[sides[0] as usize].dtype == fold.dtype;
        let (u, v) = (operand(sides[0])?, operand(sides[1])?);
        let mut kept = body.memory_order(None).into_iter().rev().filter(|&axis| !axes.contains(axis));
        let (columns, rows) = (kept.next()?, kept.next()?);
        let ignores = |operand: u16, axis: usize| body.operands[operand as usize].strides[axis] == 0;
        let operands =
            [[u, v], [v, u]].into_iter().find(|&[u, v]| ignores(u, columns) && ignores(v, rows))?;
        is_real.then_some(Self { measure, dtype: fold.dtype, operands })
    }
}
