//! Finds the pairwise bodies that devices have loops of their own for.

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

/// A pairwise body that is one [`Measure`] of two operands, and nothing else.
pub(crate) struct Pattern {
    pub measure: Measure,
    /// The type of the terms, `f32` or `f64`.
    pub dtype: DType,
    /// The operands with the rows' points and the columns', which may have to be cast to that type.
    pub operands: [u16; 2],
}

impl Pattern {
    /// The body is pairwise along `axes`, and not yet arranged.
    pub fn recognise(body: &Nest, axes: AxisSet) -> Option<Self> {
        Self::recognise_weighted(body, axes)
            .and_then(|(pattern, weights)| weights.is_none().then_some(pattern))
    }

    /// Also finds `norm((u - v) * w)`, `sum((u - v) * w * (u - v))` and `sum(|u - v| * w)`, and the operand `w`, which is
    /// the same for every pair.
    pub fn recognise_weighted(body: &Nest, axes: AxisSet) -> Option<(Self, Option<u16>)> {
        let fold = body.program.last().filter(|fold| matches!(fold.dtype, DType::F32 | DType::F64))?;
        let Action::Fold { reducer, value, skip: None, .. } = fold.action else { return None };
        let action = |reg: Reg| body.program[reg as usize].action;
        let arguments = |wanted: &Op, reg| arguments(body, wanted, reg);
        let difference = |reg| arguments(&op::SEPARATION, reg).or_else(|| arguments(&op::SUBTRACT, reg));
        let magnitude = |reg| difference(arguments(&op::ABS, reg)?[0]);
        let weighted = |reg| {
            let [term, weight] = arguments(&op::MULTIPLY, reg)?;
            let Action::Load { operand, index: None } = action(weight) else { return None };
            let strides = &body.operands[operand as usize].strides;
            let is_common =
                |axis: usize| axes.contains(axis) || strides[axis] == 0 || body.extents[axis] == 1;
            (0..strides.len()).all(is_common).then_some((term, Some(operand)))
        };
        let (term, weights) = weighted(value).unwrap_or((value, None));
        let product = arguments(&op::MULTIPLY, value).or_else(|| arguments(&op::SQUARE, value));
        let (measure, sides, weights) = match (reducer, product) {
            (Reducer::Norm, _) => (Measure::Norm, difference(term)?, weights),
            (Reducer::Max, _) => (Measure::Greatest, magnitude(value)?, None),
            (Reducer::Sum, _) if magnitude(term).is_some() => {
                (Measure::Magnitudes, magnitude(term)?, weights)
            }
            (Reducer::Sum, Some([x, y])) => match weighted(x).filter(|&(gap, _)| gap == y) {
                Some((_, weights)) => (Measure::Squares, difference(y)?, weights),
                None if x == y => (Measure::Squares, difference(x)?, None),
                None => (Measure::Products, [x, y], None),
            },
            _ => return None,
        };
        Some((Self::between(body, axes, measure, sides)?, weights))
    }

    /// Finds `sum((u - v) * (p - q))`, as the sums of squares of `u - v` and of `p - q`.
    pub fn recognise_twins(body: &Nest, axes: AxisSet) -> Option<[Self; 2]> {
        let fold = body.program.last().filter(|fold| matches!(fold.dtype, DType::F32 | DType::F64))?;
        let Action::Fold { reducer: Reducer::Sum, value, skip: None, .. } = fold.action else { return None };
        let gaps = arguments(body, &op::MULTIPLY, value)?;
        let [first, second] = gaps.map(|gap| {
            let sides = arguments(body, &op::SUBTRACT, gap)?;
            let pattern = Self::between(body, axes, Measure::Squares, sides)?;
            Some((loaded(body, sides[0])? == pattern.operands[0], pattern))
        });
        let (first, second) = (first?, second?);
        // The product keeps its sign only if both differences are taken the same way round.
        (first.0 == second.0).then_some([first.1, second.1])
    }

    /// A measure between two registers, if one holds the rows' points and the other the columns'.
    fn between(body: &Nest, axes: AxisSet, measure: Measure, sides: [Reg; 2]) -> Option<Self> {
        let fold = body.program.last()?;
        // A complex magnitude is a float too, but its difference is not.
        let is_real = body.program[sides[0] as usize].dtype == fold.dtype;
        let (u, v) = (loaded(body, sides[0])?, loaded(body, sides[1])?);
        let mut kept = body.memory_order(None).into_iter().rev().filter(|&axis| !axes.contains(axis));
        let (columns, rows) = (kept.next()?, kept.next()?);
        let ignores = |operand: u16, axis: usize| body.operands[operand as usize].strides[axis] == 0;
        let operands =
            [[u, v], [v, u]].into_iter().find(|&[u, v]| ignores(u, columns) && ignores(v, rows))?;
        is_real.then_some(Self { measure, dtype: fold.dtype, operands })
    }
}

/// The first two arguments of a register's op, if that is the one wanted.
fn arguments(body: &Nest, wanted: &Op, reg: Reg) -> Option<[Reg; 2]> {
    match body.program[reg as usize].action {
        Action::Apply { op, args: [x, y, _] } if op == wanted => Some([x, y]),
        _ => None,
    }
}

/// The operand that a register holds, perhaps after a cast.
fn loaded(body: &Nest, reg: Reg) -> Option<u16> {
    let action = |reg: Reg| body.program[reg as usize].action;
    match if let Action::Cast { value } = action(reg) { action(value) } else { action(reg) } {
        Action::Load { operand, index: None } => Some(operand),
        _ => None,
    }
}
