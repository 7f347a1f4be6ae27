//! The map loop.

use super::interpreter::{Kernel, Machine, run_directly};
use super::pieces;
use super::threads::Threads;
use super::tiling::Tiling;
use super::tuning::PARALLEL_WORK;
use crate::plan::{Nest, Operand, Role};

/// Of the positions that store to one element, the last wins.
///
/// # Safety
/// As for `Device::run`.
pub unsafe fn run(nest: &mut Nest, faults: usize) {
    // SAFETY: the same contract, which each piece keeps.
    unsafe {
        if pieces::may_gain(nest) {
            pieces::for_each(nest, |piece| run_whole(piece, faults));
        } else {
            run_whole(nest, faults);
        }
    }
}

/// # Safety
/// As for [`run`].
unsafe fn run_whole(nest: &mut Nest, faults: usize) {
    if nest.extents.len() > 1 {
        match scatter(nest) {
            None => nest.follow_store(),
            Some(store) => {
                // Along the axis of the indices, it moves by its pitch.
                let strides =
                    store.strides.iter().map(|&stride| if stride == 0 { store.pitch } else { stride });
                let order = nest.memory_order(Some(&Operand { strides: strides.collect(), ..store.clone() }));
                nest.regroup([&order]);
            }
        }
    }
    // SAFETY: the same contract.
    if unsafe { run_directly(nest) } {
        return;
    }
    let tiling = Tiling::new(nest);
    let mut kernel = Kernel::new(nest, &tiling.grid, faults);
    let grain = tiling.tiles_for(PARALLEL_WORK / 2 / kernel.cost);
    let mut work = nest.size().saturating_mul(kernel.cost);
    if scatter(nest).is_some() {
        work = 0;
        // SAFETY: with no work to share, this thread takes the tiles, in order.
        unsafe { kernel.run_alone() };
    }
    Threads::for_work(work).share(tiling.len(), grain, &|numbers| {
        let mut machine = Machine::new(&kernel);
        for tile in tiling.tiles(numbers) {
            // SAFETY: the tile is inside the nest, and is this task's alone.
            unsafe { machine.run(tile, &[]) };
        }
    });
}

/// A store that may come to an element more than once.
#[inline]
fn scatter(nest: &Nest) -> Option<&Operand> {
    let stays =
        |store: &Operand| store.strides.iter().zip(&nest.extents).any(|(&step, &n)| step == 0 && n > 1);
    nest.operands.iter().find(|operand| operand.role == Role::Store && (operand.pitch != 0 || stays(operand)))
}
