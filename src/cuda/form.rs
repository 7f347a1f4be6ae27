//! How a nest's operands are accessed, a pack at a time. See `kernels/operand.cuh`.

use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use super::tuning::VECTOR_BYTES;
use crate::plan::{Nest, Operand, Role};
use crate::program::Action;

/// How a pack's lanes lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Access {
    Same,
    Forward,
    Backward,
    Scattered,
    Staged,
}

/// The template arguments of a kernel's `Operand`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Class {
    pub access: Access,
    /// Whether `access` holds over all the inner axes.
    pub flat: bool,
    /// Whether every pack is one aligned vector.
    pub aligned: bool,
}

impl Class {
    /// Whether it stays in one place all along the inner axes.
    pub fn is_fixed(self) -> bool {
        self.access == Access::Same && self.flat
    }

    pub fn is_vector_store(self) -> bool {
        self.access == Access::Forward && self.aligned
    }
}

/// Which of a nest's axes a kernel's two indices run over.
#[derive(Clone, Copy, Debug)]
pub(super) struct Loops {
    /// Axes of the outer index; the rest are the inner index's.
    pub outer: usize,
    /// Axes after which packs start afresh. Packs tile the axes from here on.
    pub restart: usize,
    /// Whether packs start anywhere instead.
    pub skewed: bool,
}

impl Loops {
    /// Packs tile the whole inner index.
    pub fn new(outer: usize) -> Self {
        Self { outer, restart: outer, skewed: false }
    }
}

/// A nest, and all that its compiled code depends on.
#[derive(Debug)]
pub(super) struct Form<'s> {
    pub nest: &'s Nest,
    pub outer: usize,
    pub lanes: usize,
    /// Whether a pack can cross the end of the last axis.
    pub breaks: bool,
    /// One for each operand.
    pub classes: SmallVec<Class, 8>,
    /// For each instruction, whether it can differ between the lanes of a pack.
    pub varies: SmallVec<bool, 32>,
}

impl Hash for Form<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let sizes = [self.outer, self.nest.extents.len(), self.lanes].map(|size| size as u8);
        (sizes, self.breaks, &self.nest.program[..], &self.classes[..]).hash(state);
    }
}

/// Rows shorter than this many packs break so many that it is quicker not to try for vectors.
pub(super) const LONG_ROW: usize = 16;

impl<'s> Form<'s> {
    /// The nest has an inner axis.
    pub fn new(nest: &'s Nest, loops: Loops, lanes: usize) -> Self {
        let rank = nest.extents.len();
        let breaks =
            rank - loops.restart > 1 && (loops.skewed || !nest.extents[rank - 1].is_multiple_of(lanes));
        let scattered = Class { access: Access::Scattered, flat: false, aligned: false };
        let classes = smallvec::from_elem(scattered, nest.operands.len());
        let mut form = Self { nest, outer: loops.outer, lanes, breaks, classes, varies: SmallVec::new() };
        for instr in &nest.program {
            let inputs_vary = instr.action.inputs().any(|reg| form.varies[reg as usize]);
            let (operand, index) = match instr.action {
                Action::Load { operand, index } | Action::Position { operand, index } => (operand, index),
                Action::Store { operand, index, .. } => (operand, index),
                other => {
                    form.varies.push(inputs_vary || matches!(other, Action::Folded { .. }));
                    continue;
                }
            };
            if lanes == 1 || !index.is_some_and(|index| form.varies[index as usize]) {
                form.classes[operand as usize] =
                    form.classify(&nest.operands[operand as usize], loops).unwrap_or(scattered);
            }
            let class = form.classes[operand as usize];
            form.varies.push(class.access != Access::Same || (breaks && !class.flat));
        }
        form
    }

    /// `None` is scattered.
    fn classify(&self, operand: &Operand, loops: Loops) -> Option<Class> {
        let (extents, strides, lanes) = (&self.nest.extents[..], &operand.strides[..], self.lanes);
        let last = extents.len() - 1;
        let step = strides[last];
        let access = match step {
            0 if operand.role != Role::Store => Access::Same,
            1 | -1 if lanes * operand.dtype.size() > VECTOR_BYTES && operand.role != Role::Position => {
                return None;
            }
            1 => Access::Forward,
            -1 => Access::Backward,
            _ => return None,
        };
        let flat =
            (loops.outer..last).all(|axis| strides[axis] == strides[axis + 1] * extents[axis + 1] as isize);
        if !flat
            && (lanes == 1
                || (self.breaks && extents[last] < if step == 0 { lanes } else { LONG_ROW * lanes }))
        {
            return None;
        }
        // The strides that decide where a pack starts.
        let starts = &strides[..if flat { loops.restart } else { last }];
        let first = operand.offset - if step < 0 { lanes as isize - 1 } else { 0 };
        let aligned = step != 0
            && !loops.skewed
            && operand.role != Role::Position
            && (flat || !self.breaks)
            && starts.iter().fold(first | operand.pitch, |bits, stride| bits | stride) & (lanes as isize - 1)
                == 0;
        Some(Class { access, flat, aligned })
    }

    /// Each operand of this role, with its class.
    pub fn operands(&self, role: Role) -> impl Iterator<Item = (&'s Operand, Class)> {
        self.nest
            .operands
            .iter()
            .zip(self.classes.iter().copied())
            .filter(move |(operand, _)| operand.role == role)
    }

    pub fn stores_vectors(&self) -> bool {
        self.operands(Role::Store).all(|(_, class)| class.is_vector_store())
    }

    /// The bytes that one pack asks of memory.
    pub fn loaded_bytes(&self) -> usize {
        let moving = self.operands(Role::Load).filter(|(_, class)| class.access != Access::Same);
        moving.map(|(operand, _)| operand.dtype.size() * self.lanes).sum()
    }

    /// The bytes of registers that one pack holds while its loads are in flight.
    pub fn register_bytes(&self) -> usize {
        let bytes = |(operand, class): (&Operand, Class)| {
            let size = operand.dtype.size();
            match class.access {
                Access::Same if class.flat => 0,
                Access::Same => size.max(4),
                Access::Staged => size * self.lanes,
                Access::Scattered => size.max(4) * self.lanes,
                _ => (size * self.lanes).max(4) * if class.aligned { 1 } else { 2 },
            }
        };
        self.operands(Role::Load).map(bytes).sum()
    }

    /// Whether some index or offset needs more than 31 bits.
    pub fn is_wide(&self) -> bool {
        const LIMIT: usize = i32::MAX as usize;
        let extents = &self.nest.extents;
        let span = |operand: &Operand| -> usize {
            extents
                .iter()
                .zip(&operand.strides)
                .map(|(extent, stride)| extent.saturating_sub(1) * stride.unsigned_abs())
                .sum()
        };
        self.nest.operands.iter().any(|operand| span(operand) + VECTOR_BYTES >= LIMIT)
    }
}

/// The most lanes for which every operand that moves along the last axis is one vector.
pub(super) fn vector_lanes(nest: &Nest) -> usize {
    let moving = nest
        .operands
        .iter()
        .filter(|operand| operand.role != Role::Position && operand.strides.last() != Some(&0));
    VECTOR_BYTES / moving.map(|operand| operand.dtype.size()).max().unwrap_or(4)
}

/// The lanes for elements that are accessed one by one: few enough that a warp's accesses are still neighbours.
pub(super) fn word_lanes(lanes: usize) -> usize {
    (lanes / 4).max(1)
}

/// Gives a nest whose axes are all outer ones an inner axis, of extent 1.
pub(super) fn ensure_inner(nest: &mut Nest, outer: usize) {
    if nest.extents.len() == outer {
        nest.extents.push(1);
        // Any stride will do, and this one shares its kernel with longer arrays.
        nest.operands.iter_mut().for_each(|operand| operand.strides.push(1));
    }
}
