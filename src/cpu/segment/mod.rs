//! The segment loop. Each task folds a fixed share of the values into a table of its own.

use std::sync::Arc;

use super::folding::{Finisher, Table, compile_epilogue};
use super::heap::pool;
use super::interpreter::{Kernel, Machine, Tile};
use super::reducers::Segments;
use super::threads::Threads;
use super::tiling::Tiling;
use super::tuning::{LONG_KEY_RUN, TASK, VALUES_PER_STATE};
use crate::error::Result;
use crate::memory::Buffer;
use crate::op::lanes::vectorized;
use crate::plan::Nest;

/// # Safety
/// As for `Device::run`.
pub unsafe fn run(body: &mut Nest, epilogue: &Nest, faults: usize) -> Result<()> {
    let count = epilogue.size();
    if count == 0 {
        return Ok(());
    }
    let order = body.memory_order(body.leader());
    body.regroup([&order]);
    let tiling = Tiling::new(body);
    let kernel = Kernel::new(body, &tiling.grid, faults);
    let table = Table::new(&kernel.folds, count);
    let start = |block: &Buffer| block.address() as *mut u8;
    let task = |numbers| -> Result<Arc<Buffer>> {
        let block = pool().allocate(table.bytes)?;
        let (mut machine, mut ends) = (Machine::new(&kernel), Vec::new());
        // SAFETY: the block has the table's size, and the tiles are inside the nest.
        unsafe {
            table.clear(start(&block), count);
            for tile in tiling.tiles(numbers) {
                machine.run(tile, &[]);
                fold_tile(&machine, tile, &table, start(&block), count, &mut ends);
            }
        }
        Ok(block)
    };
    let grain = tiling.tiles_for(TASK.max(count.saturating_mul(VALUES_PER_STATE)));
    let threads = Threads::for_work(body.size().saturating_mul(kernel.cost));
    let block = threads.fold(0..tiling.len(), grain, &task, &|block, later| {
        let (block, later) = (block?, later?);
        // SAFETY: each task's block has a state for every segment.
        unsafe { table.merge(start(&block), start(&later), count) };
        Ok(block)
    })?;
    let epilogue = compile_epilogue(epilogue, faults);
    Threads::for_work(count.saturating_mul(epilogue.cost)).share(count, TASK, &|results| {
        // SAFETY: the block has a state for every segment, and these results are this task's alone.
        unsafe { Finisher::new(&table, &epilogue).finish(start(&block), results.start, results) };
    });
    Ok(())
}

/// # Safety
/// The machine has just run this tile, and the block has the states of `count` segments.
unsafe fn fold_tile(
    machine: &Machine,
    tile: Tile,
    table: &Table,
    block: *mut u8,
    count: usize,
    ends: &mut Vec<u32>,
) {
    let is_dense = table.states(block, 0).all(|(fold, _)| machine.batch(fold, tile).is_dense());
    let tile = if is_dense { Tile { rows: 1, columns: tile.len(), ..tile } } else { tile };
    for row in 0..tile.rows {
        let (mut has_runs, mut is_stepping) = (None, None);
        for (fold, states) in table.states(block, 0) {
            let batch = machine.batch(fold, tile);
            // SAFETY: the batch holds the tile's registers, and the caller vouches for the states.
            unsafe {
                let keys = batch.keys(row).expect("a segment fold has a key");
                let is_stepping = *is_stepping.get_or_insert_with(|| steps_by_one(keys, count));
                let has_runs = *has_runs.get_or_insert_with(|| !is_stepping && find_runs(keys, ends));
                let segments = Segments { count, keys, is_stepping, ends: has_runs.then_some(ends) };
                fold.reducer.fold_segments(states, &batch, row, &segments);
            }
        }
    }
}

/// Whether the keys name neighbouring segments in order, as those of a row in `add_at` do.
fn steps_by_one(keys: &[i64], count: usize) -> bool {
    let (first, len) = (keys[0], keys.len() as i64);
    (0..=count as i64 - len).contains(&first)
        && keys[keys.len() - 1] == first + len - 1
        && vectorized!(
            false,
            keys.iter().zip(&keys[1..]).fold(true, |all, (&key, &next)| all & (key.wrapping_add(1) == next))
        )
}

/// Lists where each run of equal keys ends, unless the runs are too short to be worth it.
fn find_runs(keys: &[i64], ends: &mut Vec<u32>) -> bool {
    ends.clear();
    vectorized!(true, {
        let (blocks, next_blocks) = (keys.as_chunks::<32>().0, keys[1..].as_chunks::<32>().0);
        for (index, (block, next)) in blocks.iter().zip(next_blocks).enumerate() {
            let mut changes = 0_u32;
            for lane in 0..32 {
                changes |= u32::from(block[lane] != next[lane]) << lane;
            }
            while changes != 0 {
                ends.push(index as u32 * 32 + changes.trailing_zeros() + 1);
                changes &= changes - 1;
            }
            if ends.len() > keys.len() / LONG_KEY_RUN {
                return false;
            }
        }
        let rest = next_blocks.len() * 32 + 1..=keys.len();
        ends.extend(rest.filter(|&end| keys.get(end) != Some(&keys[end - 1])).map(|end| end as u32));
        ends.len() <= keys.len() / LONG_KEY_RUN
    })
}
