//! The segment loop. Each task folds a fixed share of the values into a table of its own.

mod medians;
mod shortcut;
mod slices;
mod walk;

use std::sync::Arc;

use smallvec::SmallVec;

use super::folding::{Finisher, Table, compile_epilogue};
use super::heap::pool;
use super::interpreter::Kernel;
use super::scratch::Scratch;
use super::threads::Threads;
use super::tuning::{TASK, VALUES_PER_STATE};
use crate::dtype::DType;
use crate::error::Result;
use crate::memory::Buffer;
use crate::op::Reducer;
use crate::plan::Nest;
use crate::program::Action;
use walk::{Row, Walk};

/// # Safety
/// As for `Device::run`.
pub unsafe fn run(body: &mut Nest, epilogue: &Nest, faults: usize) -> Result<()> {
    let count = epilogue.size();
    if count == 0 {
        return Ok(());
    }
    let epilogue = compile_epilogue(epilogue, faults);
    walk::arrange(body);
    if body.reducers().any(|reducer| matches!(reducer, Reducer::Order(_))) {
        // SAFETY: the same contract.
        return unsafe { medians::run(body, count, &epilogue, faults) };
    }
    // SAFETY: the same contract.
    if unsafe { slices::run(body, count, &epilogue, faults) }? {
        return Ok(());
    }
    let folds = Folds::new(body);
    let walk = Walk::new(body, count, faults);
    if walk.count < count {
        // SAFETY: the same contract, and each row has segments of its own.
        unsafe { run_by_rows(&walk, &folds, &epilogue) };
        return Ok(());
    }
    let table = Table::new(&walk.kernel.folds, count);
    let start = |block: &Buffer| block.address() as *mut u8;
    let task = |numbers| -> Result<Arc<Buffer>> {
        let block = pool().allocate(table.bytes)?;
        // SAFETY: the block has the table's size, and the tiles are inside the nest.
        unsafe {
            table.clear(start(&block), count);
            walk.visit(numbers, &mut |row| folds.fold(row, &table, start(&block)));
        }
        Ok(block)
    };
    let grain = walk.tiling.tiles_for(TASK.max(count.saturating_mul(VALUES_PER_STATE)));
    let block = walk.threads().fold(0..walk.tiling.len(), grain, &task, &|block, later| {
        let (block, later) = (block?, later?);
        // SAFETY: each task's block has a state for every segment.
        unsafe { table.merge(start(&block), start(&later), count) };
        Ok(block)
    })?;
    Threads::for_work(count.saturating_mul(epilogue.cost)).share(count, TASK, &|results| {
        // SAFETY: the block has a state for every segment, and these results are this task's alone.
        unsafe { Finisher::new(&table, &epilogue).finish(start(&block), results.start, results) };
    });
    Ok(())
}

/// Finishes each row's segments before the next row starts, so that their states stay in the cache.
///
/// # Safety
/// As for [`run`], and the keys of each row count from the first of its own segments.
unsafe fn run_by_rows(walk: &Walk, folds: &Folds, epilogue: &Kernel) {
    let (table, len) = (Table::new(&walk.kernel.folds, walk.count), walk.count);
    let across = walk.columns.div_ceil(walk.tiling.grid.tile[1]);
    let grain = walk.tiling.tiles_for(TASK).next_multiple_of(across);
    walk.threads().share(walk.tiling.len(), grain, &|numbers| {
        let (mut block, mut finisher) = (Scratch::new(table.bytes), Finisher::new(&table, epilogue));
        let block = block.at(0);
        // SAFETY: the block has the table's size, and a task has whole rows, which it visits one by one.
        unsafe {
            walk.visit(numbers, &mut |row| {
                let position = row.segments.position;
                let (first, column) = (position / walk.columns * len, position % walk.columns);
                if column == 0 {
                    table.clear(block, len);
                }
                folds.fold(row, &table, block);
                if column + row.segments.len() == walk.columns {
                    finisher.finish(block, 0, first..first + len);
                }
            });
        }
    });
}

/// For each fold, whether it only counts, and so need not read its values.
struct Folds(SmallVec<bool, 8>);

impl Folds {
    fn new(body: &Nest) -> Self {
        let counts = body.program.iter().filter_map(|instr| match instr.action {
            Action::Fold { reducer, value, .. } => Some(
                (reducer, instr.dtype) == (Reducer::Sum, DType::Bool)
                    && shortcut::scalar(body, value).is_some_and(|value| value.get()),
            ),
            _ => None,
        });
        Self(counts.collect())
    }

    /// # Safety
    /// The row is live, and the block has the table's state for each of its segments.
    unsafe fn fold(&self, row: &Row, table: &Table, block: *mut u8) {
        for (index, ((_, states), &counts)) in table.states(block, 0).zip(&self.0).enumerate() {
            // SAFETY: the caller vouches for both, and the state of a sum of `bool`s is an `i64`.
            unsafe {
                if counts {
                    row.segments.tally(std::slice::from_raw_parts_mut(states.cast(), row.segments.count));
                } else {
                    let reducer = row.kernel.folds[index].reducer;
                    reducer.fold_segments(states, &row.batch(index), row.index, &row.segments);
                }
            }
        }
    }
}
