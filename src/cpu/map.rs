//! The map loop.

use super::interpreter::{Grid, Kernel, Machine, lies_in_rows, run_directly};
use super::threads::Threads;
use super::tiling::Tiling;
use super::tuning::{LIGHT_COST, LIGHT_POSITIONS, LONG_ROW, PARALLEL_WORK, PIECE_BYTES};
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

/// The positions that a light map takes at a time: the fewer, the more passes it makes over them.
fn piece(nest: &Nest) -> usize {
    let passes = nest
        .program
        .iter()
        .filter(|instr| !matches!(instr.action, Action::Load { .. } | Action::Scalar { .. }));
    let widest = nest.program.iter().map(|instr| instr.dtype.size()).max().unwrap_or(1);
    let store = nest.operands.iter().find(|operand| operand.role == Role::Store);
    // Most results are computed where they belong, so their store is no pass.
    let is_copied = store.is_some_and(|store| {
        streaming::suits(nest.size() * store.dtype.size(), usize::MAX)
            || nest.operands.iter().any(|other| other.role == Role::Load && other.memory == store.memory)
    });
    let bytes = match passes.count() - usize::from(!is_copied) {
        ..=1 => PIECE_BYTES[0],
        2..=4 => PIECE_BYTES[1],
        _ => PIECE_BYTES[2],
    };
    bytes / widest
}

/// # Safety
/// As for [`run`], and the nest [`lies_in_rows`] and [`is_light`].
unsafe fn run_rows(nest: &Nest, faults: usize) {
    let areas = Tiling::in_rows(nest, PARALLEL_WORK / 8);
    let piece = piece(nest).min(areas.grid.tile[1]);
    let kernel = Kernel::new(nest, &Grid { tile: [1, piece], ..areas.grid.clone() }, faults);
    Threads::for_work(nest.size().saturating_mul(kernel.cost)).share(areas.len(), 1, &|numbers| {
        let mut machine = Machine::new(&kernel);
        for area in areas.tiles(numbers) {
            // SAFETY: the area is inside the nest, and is this task's alone.
            unsafe { machine.run_rows(area) };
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
