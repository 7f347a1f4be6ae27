//! The map loop.

use super::interpreter::{Kernel, Machine, run_directly};
use super::threads::Threads;
use super::tiling::Tiling;
use super::tuning::PARALLEL_WORK;
use crate::plan::Nest;

/// # Safety
/// As for `Device::run`.
pub unsafe fn run(nest: &mut Nest, faults: usize) {
    if nest.extents.len() > 1 {
        nest.follow_store();
    }
    // SAFETY: the same contract.
    if unsafe { run_directly(nest) } {
        return;
    }
    let tiling = Tiling::new(nest);
    let kernel = Kernel::new(nest, &tiling.grid, faults);
    let grain = tiling.tiles_for(PARALLEL_WORK / 2 / kernel.cost);
    Threads::for_work(nest.size().saturating_mul(kernel.cost)).share(tiling.len(), grain, &|numbers| {
        let mut machine = Machine::new(&kernel);
        for tile in tiling.tiles(numbers) {
            // SAFETY: the tile is inside the nest, and is this task's alone.
            unsafe { machine.run(tile, &[]) };
        }
    });
}
