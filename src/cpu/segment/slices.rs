//! Sums whole rows of values into the rows of results that their indices name, as `add_at` does along a first axis.
//! The rows that go together are taken together, so no table of sums leaves the cache.

use std::slice;

use super::shortcut::{key, narrow_sums, without_unread};
use crate::cpu::folding::{Finisher, Table};
use crate::cpu::interpreter::{Grid, Kernel, Machine, Tile};
use crate::cpu::lists;
use crate::cpu::scratch::Scratch;
use crate::cpu::threads::Threads;
use crate::cpu::tuning::{LONG_ROW, TASK, TILE};
use crate::dtype::DType;
use crate::error::Result;
use crate::op::Reducer;
use crate::plan::Nest;
use crate::program::{Action, Instr};

/// Returns whether the body is of that kind.
///
/// # Safety
/// As for `Device::run`.
pub unsafe fn run(body: &Nest, segments: usize, epilogue: &Kernel, faults: usize) -> Result<bool> {
    let Some(indices) = indices(body, segments) else { return Ok(false) };
    // SAFETY: the caller vouches for the operands.
    let picks = unsafe { sorted_picks(&indices, faults) }?;
    let (columns, mut values) = (body.extents[1], body.clone());
    narrow_sums(body, &mut values.program);
    for instr in &mut values.program {
        if let Action::Fold { key, .. } = &mut instr.action {
            *key = None;
        }
    }
    values.program = without_unread(values.program);
    let width = columns.div_ceil(columns.div_ceil(TILE));
    let kernel = Kernel::new(&values, &Grid { rows: 0..1, columns: 1..2, tile: [1, width] }, faults);
    let table = Table::new(&kernel.folds, width);
    let threads = Threads::for_work(body.size().saturating_mul(kernel.cost));
    threads.share(segments / columns, TASK.div_ceil(columns), &|targets| {
        let (mut machine, mut finisher) = (Machine::new(&kernel), Finisher::new(&table, epilogue));
        let mut block = Scratch::new(table.bytes);
        let (block, mut later) =
            (block.at(0), &picks[picks.partition_point(|pick| pick.0 < targets.start)..]);
        for target in targets {
            let members;
            (members, later) = later.split_at(later.iter().take_while(|pick| pick.0 == target).count());
            for column in (0..columns).step_by(width) {
                let (len, first) = (width.min(columns - column), target * columns + column);
                // SAFETY: the block has room for the states of a tile, and these results are this task's alone.
                unsafe {
                    table.clear(block, len);
                    for &(_, row) in members {
                        let tile = Tile { row, rows: 1, column, columns: len };
                        machine.run(tile, &[]);
                        for (fold, states) in table.states(block, 0) {
                            fold.reducer.fold_columns(states, &machine.batch(fold, tile));
                        }
                    }
                    finisher.finish(block, 0, first..first + len);
                }
            }
        }
    });
    Ok(true)
}

/// A nest that feeds each row's index to its one fold, if the body sums long rows that stay whole.
fn indices(body: &Nest, segments: usize) -> Option<Nest> {
    let (Action::Position { operand, index: Some(index) }, &[rows, columns]) =
        (body.program[key(body) as usize].action, &body.extents[..])
    else {
        return None;
    };
    let position = &body.operands[operand as usize];
    let keeps_rows = (position.offset, &position.strides[..], position.pitch)
        == (0, &[0, 1][..], columns as isize)
        && position.choices.checked_mul(columns) == Some(segments);
    if !keeps_rows
        || rows == 0
        || columns < LONG_ROW
        || body.reducers().any(|reducer| reducer != Reducer::Sum)
    {
        return None;
    }
    let mut nest = body.clone();
    // The key of the first fold comes before any fold.
    nest.program.truncate(index as usize + 1);
    let action = Action::Fold { reducer: Reducer::Max, value: index, skip: None, key: None };
    nest.program.push(Instr { dtype: DType::I64, action });
    nest.program = without_unread(nest.program);
    let stays_along_rows = nest.program.iter().all(|instr| match instr.action {
        Action::Load { operand, .. } | Action::Position { operand, .. } => {
            nest.operands[operand as usize].strides[1] == 0
        }
        _ => true,
    });
    nest.extents[1] = 1;
    nest.regroup([&[0]]);
    stays_along_rows.then_some(nest)
}

/// Each row's index and its number, in order.
///
/// # Safety
/// As for `Device::run`, and the nest is from [`indices`].
unsafe fn sorted_picks(nest: &Nest, faults: usize) -> Result<Vec<(usize, usize)>> {
    let rows = nest.size();
    let grid = Grid { rows: 0..0, columns: 0..nest.extents.len(), tile: [1, rows.min(TILE)] };
    let kernel = Kernel::new(nest, &grid, faults);
    let (mut machine, mut picks) = (Machine::new(&kernel), lists::with_room(rows)?);
    for column in (0..rows).step_by(TILE) {
        let tile = Tile { row: 0, rows: 1, column, columns: TILE.min(rows - column) };
        // SAFETY: the tile is inside the nest, whose fold has an `i64` for each of its positions.
        let indices: &[i64] = unsafe {
            machine.run(tile, &[]);
            slice::from_raw_parts(machine.batch(&kernel.folds[0], tile).values.start.cast(), tile.columns)
        };
        picks.extend(indices.iter().map(|&index| index as usize).zip(column..));
    }
    picks.sort_unstable();
    Ok(picks)
}
