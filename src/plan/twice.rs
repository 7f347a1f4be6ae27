//! A reduction of a reduction's results, which are never stored whole.

use super::{LoopShape, Memory, Nest, Operand, Role, Step};
use crate::layout::{AxisSet, Layout};
use crate::program::{Action, Instr, Reg};

/// The results of the first reduction that a band holds: few enough to stay in a cache.
const BAND_RESULTS: usize = 1 << 21;

/// What follows a body with one fold. All three nests have the same axes, at 1 once they are reduced.
#[derive(Clone, Debug)]
pub(crate) struct Twice {
    /// The axes of the body's fold.
    pub axes: AxisSet,
    /// Runs once for each of that fold's results, and has folds of its own.
    pub middle: Nest,
    /// The axes of those. Some other axis of the middle is longer than 1.
    pub across: AxisSet,
    pub epilogue: Nest,
}

impl Twice {
    /// A band is never thinner than this, or it would fill no tile.
    pub const THINNEST_BAND: usize = 32;

    /// One step for two reductions, if the second reads each value that the first stores just once. The second's
    /// fault words and scalars follow the first's.
    pub fn join(first: &Step, second: &Step, first_faults: usize) -> Option<Step> {
        let (LoopShape::Reduce { axes, epilogue: before }, LoopShape::Reduce { axes: across, epilogue }) =
            (&first.shape, &second.shape)
        else {
            return None;
        };
        // The stores come last, and their operands in the same order.
        let is_store = |instr: &Instr| matches!(instr.action, Action::Store { .. });
        let (work, stores) = before.program.split_at(before.program.iter().position(is_store)?);
        let (kept, stored) = before.operands.split_at(before.operands.len() - stores.len());
        let mut replaced = Vec::new();
        for (instr, stored) in stores.iter().zip(stored) {
            let Action::Store { index: None, value, .. } = instr.action else { return None };
            epilogue.operands.iter().all(|operand| operand.memory != stored.memory).then_some(())?;
            let readers =
                second.body.operands.iter().zip(0..).filter(|(read, _)| read.memory == stored.memory);
            for (read, reader) in readers {
                ((read.offset, read.pitch) == (stored.offset, 0)).then_some(())?;
                replaced.push((reader, value, [&read.strides, &stored.strides]));
            }
        }
        let &(.., strides @ [read, stored]) = replaced.first()?;
        let is_plain = second.body.size() == before.size() && replaced.iter().all(|other| other.2 == strides);
        is_plain.then_some(())?;

        // For each of the first's axes that moves, the second's that is the same.
        let mut sources = vec![None; before.extents.len()];
        for axis in before.memory_order(None) {
            let wanted = (before.extents[axis], stored[axis]);
            let is_same = |&other: &usize| (second.body.extents[other], read[other]) == wanted;
            sources[axis] = Some((0..second.body.extents.len()).find(is_same)?);
        }
        // A write aims its store by the order of the epilogue's axes. A band's kernels number their faults from 0.
        let is_checked = |instr: &Instr| matches!(instr.action, Action::Bound { fault: Some(_), .. });
        let keeps_order = sources.iter().flatten().filter(|&&axis| !across.contains(axis)).is_sorted();
        (keeps_order && !first.body.program.iter().any(is_checked)).then_some(())?;
        let aligned = |nest: &Nest| {
            let mut nest = nest.clone();
            for operand in &mut nest.operands {
                operand.strides =
                    sources.iter().map(|axis| axis.map_or(0, |axis| operand.strides[axis])).collect();
            }
            nest.extents = sources.iter().map(|axis| axis.map_or(1, |axis| nest.extents[axis])).collect();
            for instr in &mut nest.program {
                if let Action::Bound { fault: Some(word), .. } = &mut instr.action {
                    *word += first_faults as u16;
                }
            }
            nest
        };
        let (after, epilogue) = (aligned(&second.body), aligned(epilogue));
        let across =
            (0..sources.len()).filter(|&axis| sources[axis].is_some_and(|axis| across.contains(axis)));

        let mut middle = Nest::clone(before);
        middle.program.truncate(work.len());
        middle.operands.truncate(kept.len());
        append(&mut middle, &after, |operand| Some(replaced.iter().find(|read| read.0 == operand)?.1));
        let twice = Self { axes: *axes, middle, across: across.collect(), epilogue };
        (twice.epilogue.size() > 1)
            .then(|| Step { body: first.body.clone(), shape: LoopShape::Twice(Box::new(twice)) })
    }

    /// The axis to cut into bands, and their thickness.
    fn cut(&self) -> (usize, usize) {
        let extents = &self.epilogue.extents;
        let axis = (0..extents.len()).rev().max_by_key(|&axis| extents[axis]).unwrap_or(0);
        let thickness = BAND_RESULTS / (self.middle.size() / extents[axis]);
        (axis, thickness.max(Self::THINNEST_BAND).min(extents[axis]))
    }

    /// The size of the buffer that [`Self::bands`] needs.
    pub fn band_bytes(&self) -> usize {
        let (axis, thickness) = self.cut();
        self.middle.size() / self.middle.extents[axis] * thickness * self.folded().dtype.size()
    }

    /// Plain reductions that do the same work, a band of the first one's results at a time.
    pub fn bands<'a>(&'a self, body: &'a Nest, buffer: Memory) -> impl Iterator<Item = Step> + 'a {
        let (axis, thickness) = self.cut();
        let (extent, folded) = (self.middle.extents[axis], self.folded());
        (0..extent).step_by(thickness).flat_map(move |start| {
            let [body, mut middle, epilogue] = [body, &self.middle, &self.epilogue].map(|nest| {
                let mut band = nest.clone();
                band.extents[axis] = thickness.min(extent - start);
                for operand in &mut band.operands {
                    operand.offset += start as isize * operand.strides[axis];
                }
                band
            });
            let (dtype, strides) = (folded.dtype, Layout::contiguous(&middle.extents).strides);
            let results = Operand {
                role: Role::Store,
                dtype,
                memory: buffer.clone(),
                offset: 0,
                strides,
                pitch: 0,
                choices: 1,
            };

            let mut store = Nest { extents: middle.extents.clone(), ..Nest::default() };
            store.program.extend([
                folded,
                Instr { dtype, action: Action::Store { operand: 0, index: None, value: 0 } },
            ]);
            store.operands.push(results.clone());
            for instr in middle.program.iter_mut().filter(|instr| **instr == folded) {
                instr.action = Action::Load { operand: middle.operands.len() as u16, index: None };
            }
            middle.operands.push(Operand { role: Role::Load, ..results });
            [(body, self.axes, store), (middle, self.across, epilogue)].map(|(body, axes, epilogue)| Step {
                body,
                shape: LoopShape::Reduce { axes, epilogue: Box::new(epilogue) },
            })
        })
    }

    fn folded(&self) -> Instr {
        let mut program = self.middle.program.iter();
        *program.find(|instr| matches!(instr.action, Action::Folded { .. })).expect("it was an epilogue")
    }
}

/// Adds the program of `after` to `nest`, with registers in place of the operands that `replaced` has one for.
fn append(nest: &mut Nest, after: &Nest, replaced: impl Fn(u16) -> Option<Reg>) {
    let mut registers: Vec<Reg> = Vec::new();
    for &Instr { dtype, mut action } in &after.program {
        action.rename_inputs(|reg| registers[reg as usize]);
        if let Action::Load { operand, .. } = action
            && let Some(value) = replaced(operand)
        {
            registers.push(value);
            continue;
        }
        match &mut action {
            Action::Load { operand, .. } | Action::Position { operand, .. } => {
                nest.operands.push(after.operands[*operand as usize].clone());
                *operand = nest.operands.len() as u16 - 1;
            }
            Action::Scalar { scalar } => *scalar += nest.scalars.len() as u16,
            _ => {}
        }
        registers.push(nest.program.len() as Reg);
        nest.program.push(Instr { dtype, action });
    }
    nest.scalars.extend_from_slice_copy(&after.scalars);
}
