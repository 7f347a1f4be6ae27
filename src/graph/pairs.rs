//! Keeps a matrix over pairs of points from being stored when it is only reduced.

use super::schedule::{Plan, Planned};
use crate::plan::{LoopShape, Pairwise, Role, Twice};

/// A smaller matrix costs next to nothing to store.
const FEWEST_PAIRS: usize = 1 << 12;

impl Plan {
    /// Moves each pairwise step into the reductions that read its matrix, if nothing else does. The first `wanted`
    /// slots are the caller's.
    pub(super) fn fuse_pairs(&mut self, wanted: usize) {
        for index in (0..self.steps.len()).rev() {
            let Some((slot, joined)) = self.joined(index, wanted) else { continue };
            joined.into_iter().for_each(|(reader, planned)| self.steps[reader] = planned);
            self.steps.remove(index);
            self.slots[slot] = 0;
        }
    }

    /// The slot of a step's matrix, and what to put in place of each step that reads it.
    fn joined(&self, index: usize, wanted: usize) -> Option<(usize, Vec<(usize, Planned)>)> {
        let first = &self.steps[index];
        let LoopShape::Reduce { axes, epilogue } = &first.step.shape else { return None };
        let slot = first.slots(Role::Store).next().filter(|&slot| slot >= wanted)?;
        let is_whole = self.slots[slot] == epilogue.size() * epilogue.operands.last()?.dtype.size();
        (is_whole && epilogue.size() >= FEWEST_PAIRS).then_some(())?;
        Pairwise::recognise(&first.step.body, *axes)?;
        let readers =
            self.steps.iter().enumerate().filter(|(_, step)| step.slots(Role::Load).any(|read| read == slot));
        let joined = readers.map(|(reader, second)| {
            let step = Box::new(Twice::join(&first.step, &second.step, first.faults.len())?);
            let faults = [&first.faults[..], &second.faults].concat();
            let scalar_nodes = first.scalar_nodes.iter().chain(&second.scalar_nodes).copied().collect();
            Some((reader, Planned { step, faults, scalar_nodes, memo: None }))
        });
        Some((slot, joined.collect::<Option<_>>()?))
    }
}
