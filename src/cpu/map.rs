//! The map loop.

use super::interpreter::{Grid, Kernel, Machine, lies_in_rows, run_directly};
use super::threads::Threads;
use super::tiling::Tiling;
use super::tuning::{LIGHT_COST, LIGHT_POSITIONS, LONG_ROW, PARALLEL_WORK, PIECE_BYTES, PIECE_REGISTER};
use super::{boxes, streaming};
use crate::plan::{Nest, Operand, Role};
use crate::program::{Action, Instr};

/// Of the positions that store to one element, the last wins.
///
/// # Safety
/// As for `Device::run`.
pub unsafe fn run(nest: &mut Nest, faults: usize) {
    // SAFETY: the same contract, which each box keeps.
    unsafe {
        if boxes::may_gain(nest) {
            boxes::for_each(nest, |part| run_whole(part, faults));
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
    if is_light(nest) && lies_in_rows(nest) && scatter(nest).is_none() {
        // SAFETY: the same contract.
        return unsafe { run_rows(nest, faults) };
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

/// Whether a map is large, with long rows and so little work that memory is its limit.
fn is_light(nest: &Nest) -> bool {
    let cost = |instr: &Instr| if let Action::Apply { op, .. } = instr.action { op.cost as usize } else { 0 };
    nest.size() >= LIGHT_POSITIONS
        && nest.extents[nest.extents.len() - 1] >= LONG_ROW
        && nest.program.iter().map(cost).sum::<usize>() <= LIGHT_COST
}

/// # Safety
/// As for [`run`], and the nest [`lies_in_rows`] and [`is_light`].
unsafe fn run_rows(nest: &Nest, faults: usize) {
    let (areas, is_uncached) = (Tiling::in_rows(nest, PARALLEL_WORK / 8), streaming::is_uncached(nest));
    let piece = piece_length(nest, is_uncached).min(areas.grid.tile[1]);
    let kernel = Kernel::new(nest, &Grid { tile: [1, piece], ..areas.grid.clone() }, faults);
    Threads::for_work(nest.size().saturating_mul(kernel.cost)).share(areas.len(), 1, &|numbers| {
        let mut machine = Machine::new(&kernel);
        for area in areas.tiles(numbers) {
            // SAFETY: the area is inside the nest, and is this task's alone.
            unsafe { machine.run_rows(area, is_uncached) };
        }
    });
}

/// How many positions of a row a light map takes at a time.
fn piece_length(nest: &Nest, is_uncached: bool) -> usize {
    let last = nest.extents.len() - 1;
    // Beyond a few elements, a step costs a cache miss however long it is.
    let step = |operand: &Operand| operand.strides[last].unsigned_abs().clamp(1, 4) * operand.dtype.size();
    let by_operands =
        nest.operands.iter().map(|operand| PIECE_BYTES[usize::from(is_uncached)] / step(operand));
    let by_registers = nest.program.iter().map(|instr| PIECE_REGISTER / instr.dtype.size());
    by_operands.chain(by_registers).min().unwrap_or(1)
}

/// A store that may come to an element more than once.
#[inline]
fn scatter(nest: &Nest) -> Option<&Operand> {
    let stays =
        |store: &Operand| store.strides.iter().zip(&nest.extents).any(|(&step, &n)| step == 0 && n > 1);
    nest.operands.iter().find(|operand| operand.role == Role::Store && (operand.pitch != 0 || stays(operand)))
}
