//! Flat, typed instructions for one element. A program holds no pointers, extents or scalar values, so it can
//! be the key of a compiled kernel.

use smallvec::SmallVec;

use crate::dtype::DType;
use crate::op::{Op, Reducer};

/// The value of the instruction with this index.
pub(crate) type Reg = u16;

/// Instructions in an order where each comes after those that it reads.
pub(crate) type Program = SmallVec<Instr, 8>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Instr {
    /// The type of the value that it makes, stores or folds.
    pub dtype: DType,
    pub action: Action,
}

/// `operand` and `scalar` index the lists that come with the program in a `Nest`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Action {
    /// Reads the operand at the loop's position, moved on by `index` (an `i64`) times the operand's pitch.
    Load {
        operand: u16,
        index: Option<Reg>,
    },
    /// The offset that `Load` would read at, as an `i64`.
    Position {
        operand: u16,
        index: Option<Reg>,
    },
    Scalar {
        scalar: u16,
    },
    /// The op has an arm for its arguments' type. Unused arguments repeat the first.
    Apply {
        op: &'static Op,
        args: [Reg; 3],
    },
    Cast {
        value: Reg,
    },
    Select {
        condition: Reg,
        then: Reg,
        otherwise: Reg,
    },
    /// Counts a negative `index` from the end of `extent` (both `i64`; `extent > 0`). One out of range gives 0,
    /// and is written to word `fault` of the step's fault words; it is never 0 itself.
    Bound {
        index: Reg,
        extent: Reg,
        fault: Option<u16>,
    },
    /// Feeds `value` to a reducer, unless `skip` holds. `key` is an `i64`: in a reduction, the value's position,
    /// for the reducers that take one; in a segment loop, its segment.
    Fold {
        reducer: Reducer,
        value: Reg,
        skip: Option<Reg>,
        key: Option<Reg>,
    },
    /// In an epilogue, the result of the body's `Fold` with this ordinal.
    Folded {
        fold: u16,
    },
    /// Writes `value` where `Load` would read. Stores come last, so a program may overwrite what it loads.
    /// Positions that store to the same element store the same value, except in a map on the CPU.
    Store {
        operand: u16,
        index: Option<Reg>,
        value: Reg,
    },
}

impl Action {
    /// The registers that it reads.
    pub fn inputs(self) -> impl Iterator<Item = Reg> {
        let registers = match self {
            Self::Scalar { .. } | Self::Folded { .. } => [None; 3],
            Self::Load { index, .. } | Self::Position { index, .. } => [index, None, None],
            Self::Apply { args, .. } => args.map(Some),
            Self::Cast { value } => [Some(value), None, None],
            Self::Select { condition, then, otherwise } => [condition, then, otherwise].map(Some),
            Self::Bound { index, extent, .. } => [Some(index), Some(extent), None],
            Self::Fold { value, skip, key, .. } => [Some(value), skip, key],
            Self::Store { index, value, .. } => [Some(value), index, None],
        };
        registers.into_iter().flatten()
    }

    /// Has it read `rename(reg)` wherever it read `reg`.
    pub fn rename_inputs(&mut self, rename: impl Fn(Reg) -> Reg) {
        let registers = match self {
            Self::Scalar { .. } | Self::Folded { .. } => [None, None, None],
            Self::Load { index, .. } | Self::Position { index, .. } => [index.as_mut(), None, None],
            Self::Apply { args, .. } => args.each_mut().map(Some),
            Self::Cast { value } => [Some(value), None, None],
            Self::Select { condition, then, otherwise } => [condition, then, otherwise].map(Some),
            Self::Bound { index, extent, .. } => [Some(index), Some(extent), None],
            Self::Fold { value, skip, key, .. } => [Some(value), skip.as_mut(), key.as_mut()],
            Self::Store { index, value, .. } => [Some(value), index.as_mut(), None],
        };
        registers.into_iter().flatten().for_each(|reg| *reg = rename(*reg));
    }
}
