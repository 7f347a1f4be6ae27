//! A program, the loops around it, and what it reads and writes.

use std::cmp::Reverse;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::dtype::{DType, Scalar};
use crate::layout::Dims;
use crate::memory::Buffer;
use crate::program::Program;

#[derive(Clone, Debug, Default)]
pub(crate) struct Nest {
    /// Outermost first.
    pub extents: Dims,
    pub program: Program,
    /// Each is named by one instruction.
    pub operands: SmallVec<Operand, 4>,
    pub scalars: SmallVec<Scalar, 2>,
}

/// Strided access to a buffer, counted in elements.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Operand {
    pub role: Role,
    pub dtype: DType,
    pub memory: Memory,
    pub offset: isize,
    /// One for each extent of the nest.
    pub strides: Dims<isize>,
    /// The stride of the instruction's `index`; 0 if it has none.
    pub pitch: isize,
    /// How many values that index can take; 1 if there is none.
    pub choices: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Load,
    Store,
    Position,
}

#[derive(Clone, Debug)]
pub(crate) enum Memory {
    /// For a position, which touches no memory.
    None,
    Buffer(Arc<Buffer>),
    /// A result of the plan. It is bound to a buffer before a device sees it.
    Slot(usize),
    /// A slot, and the address of the buffer that the running plan holds for it.
    Bound {
        slot: usize,
        address: usize,
    },
    /// An input of a plan that runs many times, and the address that it has this time.
    Input {
        ordinal: usize,
        address: usize,
    },
}

impl Memory {
    #[inline]
    fn address(&self) -> Option<usize> {
        match self {
            Self::None | Self::Slot(_) => None,
            Self::Buffer(buffer) => Some(buffer.address()),
            Self::Bound { address, .. } | Self::Input { address, .. } => Some(*address),
        }
    }

    #[inline]
    pub fn slot(&self) -> Option<usize> {
        if let Self::Slot(slot) | Self::Bound { slot, .. } = self { Some(*slot) } else { None }
    }
}

impl PartialEq for Memory {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::None, Self::None) => true,
            (Self::Buffer(a), Self::Buffer(b)) => Arc::ptr_eq(a, b),
            (Self::Slot(a), Self::Slot(b)) => a == b,
            _ => self.address().is_some_and(|address| other.address() == Some(address)),
        }
    }
}

impl Operand {
    /// The address of the element at the loops' first position.
    #[inline]
    pub fn address(&self) -> usize {
        let base = self.memory.address().unwrap_or(0);
        base.wrapping_add_signed(self.offset * self.dtype.size() as isize)
    }

    /// The bytes of distinct elements that the loops visit, at most.
    pub fn footprint(&self, extents: &[usize]) -> usize {
        if self.role == Role::Position {
            return 0;
        }
        let moving = extents.iter().zip(&self.strides).filter(|(_, stride)| **stride != 0);
        let bytes = moving.map(|(extent, _)| extent).product::<usize>() * self.dtype.size();
        bytes.saturating_mul(self.choices).min(extents.iter().product::<usize>() * self.dtype.size())
    }
}

impl Nest {
    pub fn size(&self) -> usize {
        self.extents.iter().product()
    }

    /// The operand that moves the most bytes; a store wins a tie. Loops should follow its layout.
    pub fn leader(&self) -> Option<&Operand> {
        let weight = |operand: &&Operand| (operand.footprint(&self.extents), operand.role == Role::Store);
        self.operands.iter().rev().filter(|operand| operand.role != Role::Position).max_by_key(weight)
    }

    /// The axes that move, in the order in which `operand` lies in memory, outermost first.
    pub fn memory_order(&self, operand: Option<&Operand>) -> Dims {
        let mut order: Dims = (0..self.extents.len()).filter(|&axis| self.extents[axis] != 1).collect();
        if let Some(operand) = operand {
            // An axis along which it does not move goes outside, where it breaks no run of neighbours.
            order.sort_by_key(|&axis| Reverse(operand.strides[axis].unsigned_abs().wrapping_sub(1)));
        }
        order
    }

    /// Reorders the loops as the groups list them, and merges neighbours within a group wherever every operand
    /// allows it. Axes left out must have extent 1. Returns how many axes each group is left with.
    ///
    /// The row-major index within each group means the same before and after.
    pub fn regroup<const N: usize>(&mut self, groups: [&[usize]; N]) -> [usize; N] {
        let mut extents = Dims::new();
        // The innermost old axis of each new one, whose stride it takes.
        let mut sources = Dims::new();
        let ranks = groups.map(|group| {
            let before = extents.len();
            for &axis in group {
                let extent = self.extents[axis];
                let continues = |outer: usize| {
                    self.operands
                        .iter()
                        .all(|operand| operand.strides[outer] == operand.strides[axis] * extent as isize)
                };
                match (extents[before..].last_mut(), sources.last_mut()) {
                    _ if extent == 1 => {}
                    (Some(merged), Some(source)) if continues(*source) => {
                        (*merged, *source) = (*merged * extent, axis)
                    }
                    _ => {
                        extents.push(extent);
                        sources.push(axis);
                    }
                }
            }
            extents.len() - before
        });
        if !sources.iter().copied().eq(0..self.extents.len()) {
            for operand in &mut self.operands {
                operand.strides = sources.iter().map(|&axis| operand.strides[axis]).collect();
            }
        }
        self.extents = extents;
        ranks
    }

    /// Changes to extents that differ only in where their 1s are.
    pub fn renumber(&mut self, extents: Dims) {
        for operand in &mut self.operands {
            let mut moving = operand.strides.iter().zip(&self.extents).filter(|(_, extent)| **extent != 1);
            let mut next = || moving.next().map_or(0, |(stride, _)| *stride);
            operand.strides = extents.iter().map(|&extent| if extent == 1 { 0 } else { next() }).collect();
        }
        self.extents = extents;
    }

    /// Arranges the loops of a map: in the order of its first store, as few as can be.
    pub fn follow_store(&mut self) {
        let order = self.memory_order(self.operands.iter().find(|operand| operand.role == Role::Store));
        self.regroup([&order]);
    }
}
