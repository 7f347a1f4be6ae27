//! Keeps a matrix over pairs of points from being stored when it is only reduced.

use super::node::ACCESS_WEIGHT;
use super::schedule::{Plan, Planned};
use crate::plan::{LoopShape, Operand, Pairwise, Role, Twice};

/// A smaller matrix costs next to nothing to store.
const FEWEST_PAIRS: usize = 1 << 12;

impl Planned {
    /// Whether it works out a matrix over pairs. With another fold in its pass, it would lose its tiles and be stored.
    pub(super) fn is_pairwise(&self) -> bool {
        matches!(&self.step.shape, LoopShape::Reduce { axes, epilogue }
            if epilogue.size() >= FEWEST_PAIRS && Pairwise::recognise(&self.step.body, *axes).is_some())
    }
}

impl Plan {
    /// Moves each pairwise step into the reductions that read its matrix, if nothing else does. The first `wanted`
    /// slots are the caller's.
    pub(super) fn fuse_pairs(&mut self, wanted: usize, max_weight: u32) {
        for index in (0..self.steps.len()).rev() {
            let Some(joined) = self.joined(index, wanted, max_weight) else { continue };
            joined.into_iter().for_each(|(reader, planned)| self.steps[reader] = planned);
            self.steps.remove(index).slots(Role::Store).for_each(|slot| self.slots[slot] = 0);
        }
    }

    /// What to put in place of each step that reads one of this step's matrices.
    fn joined(&self, index: usize, wanted: usize, max_weight: u32) -> Option<Vec<(usize, Planned)>> {
        let first = &self.steps[index];
        let LoopShape::Reduce { epilogue, .. } = &first.step.shape else { return None };
        let is_whole_temporary = |store: &Operand| {
            let bytes = epilogue.size() * store.dtype.size();
            store.memory.slot().is_some_and(|slot| slot >= wanted && self.slots[slot] == bytes)
        };
        let mut stores = epilogue.operands.iter().filter(|operand| operand.role == Role::Store);
        (first.is_pairwise() && stores.all(is_whole_temporary)).then_some(())?;
        let slots: Vec<_> = first.slots(Role::Store).collect();
        let reads = |step: &Planned| step.slots(Role::Load).any(|slot| slots.contains(&slot));
        let readers = self.steps.iter().enumerate().filter(|(_, step)| reads(step));
        let joined = readers.map(|(reader, second)| {
            let step = Box::new(Twice::join(&first.step, &second.step, first.faults.len())?);
            // One kernel takes the arguments of both. A scalar's are at most a fifth of an operand's.
            let arguments: usize =
                step.nests().map(|nest| nest.operands.len() + nest.scalars.len() / 5).sum();
            (arguments <= (max_weight / ACCESS_WEIGHT) as usize).then_some(())?;
            let faults = [&first.faults[..], &second.faults].concat();
            let scalar_nodes = first.scalar_nodes.iter().chain(&second.scalar_nodes).copied().collect();
            Some((reader, Planned { step, faults, scalar_nodes, memo: None }))
        });
        joined.collect()
    }
}
