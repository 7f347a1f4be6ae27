//! The pairwise loop: a reduction over every pair of two sets of points, blocked as a matrix product is.
//!
//! It keeps the terms of the common formulas in vector registers. The reduce loop runs any other.

mod general;
mod points;
mod strip;
mod worker;

use std::ops::Range;

use points::Points;
use smallvec::SmallVec;
use strip::{PANEL_BYTES, STRIP, Term};
use worker::{Terms, Worker};

use super::interpreter::{Grid, Kernel, Machine, Tile};
use super::scratch::{Scratch, Stock};
use super::threads::Threads;
use super::tuning::*;
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::AxisSet;
use crate::plan::{Nest, Pairwise, Pattern};

/// Runs a reduction if it suits this loop, and says whether it did.
///
/// # Safety
/// As for `Device::run`.
pub unsafe fn run(body: &mut Nest, axes: AxisSet, epilogue: &mut Nest, faults: usize) -> Result<bool> {
    if body.extents.len() < 3 || epilogue.size() < FEWEST_PAIRS[0] * FEWEST_PAIRS[1] {
        return Ok(false);
    }
    let suits = |pairs: &Pairwise| {
        pairs.rows >= FEWEST_PAIRS[0] && pairs.columns >= FEWEST_PAIRS[1] && pairs.features <= MOST_FEATURES
    };
    let Some(pairs) = Pairwise::recognise(body, axes).filter(suits) else { return Ok(false) };
    let pattern = Pattern::recognise_weighted(body, axes)
        .map(|(pattern, weights)| (pattern, weights, None))
        .or_else(|| Pattern::recognise_twins(body, axes).map(|[pattern, twin]| (pattern, None, Some(twin))));
    if pattern.is_none() && !general::suits(&pairs) {
        return Ok(false);
    }
    pairs.arrange(body, epilogue);
    // SAFETY: the same contract, and the pattern says what type its terms have.
    unsafe {
        match &pattern {
            Some(pattern) if pattern.0.dtype == DType::F32 => {
                run_as::<f32>(body, epilogue, faults, &pairs, pattern)?
            }
            Some(pattern) => run_as::<f64>(body, epilogue, faults, &pairs, pattern)?,
            None => general::run(body, epilogue, faults, &pairs)?,
        }
    }
    Ok(true)
}

/// # Safety
/// As for [`run`], with the nests arranged.
unsafe fn run_as<T: Term>(
    body: &Nest,
    epilogue: &Nest,
    faults: usize,
    pairs: &Pairwise,
    (pattern, weights, twin): &(Pattern, Option<u16>, Option<Pattern>),
) -> Result<()> {
    let &Pairwise { batches, rows, columns, features, .. } = pairs;
    let [row_points, column_points] = [0, 1].map(|side| {
        let points = |pattern: &Pattern| {
            Points::<T>::new(&body.operands[pattern.operands[side] as usize], &body.extents, side)
        };
        std::iter::once(pattern).chain(twin).map(points).collect::<SmallVec<_, 2>>()
    });
    let (measure, has_twins) = (pattern.measure, twin.is_some());
    let (is_distance, features) = (!has_twins && Pairwise::is_distance(body), features * row_points.len());
    let mut terms = Terms { measure, is_distance, has_twins, features, weights: Vec::new() };
    if let Some(weights) =
        weights.map(|operand| Points::<T>::new(&body.operands[operand as usize], &body.extents, 0))
    {
        terms.weights.resize(features, T::zero());
        // SAFETY: every point has the same weights, and there is room for them.
        unsafe { weights.copy(0, 0..1, terms.weights.as_mut_ptr(), [features, 1]) };
    }

    let panel = PANEL_BYTES / size_of::<T>();
    // The columns whose points are packed at a time, the columns of a tile, and its rows.
    let block = (PACKED_BYTES / (PANEL_BYTES * features)).max(1).min(columns.div_ceil(panel)) * panel;
    let width = block.min(NARROW_TILE / STRIP);
    let height = (NARROW_TILE / width.max(features)).min(rows).max(1).next_multiple_of(STRIP);
    let (blocks, bands) = (columns.div_ceil(block), rows.div_ceil(height));

    let last = epilogue.extents.len() - 1;
    let grid = Grid { rows: 0..last, columns: last..last + 1, tile: [height.min(rows), width.min(columns)] };
    let epilogue = Kernel::new(epilogue, &grid, faults);
    // Terms in registers take a fraction of the time of those that pass through memory.
    let work = features / 4 + epilogue.cost;
    let (threads, tasks) =
        (Threads::for_work((batches * rows * columns).saturating_mul(work)), batches * blocks * bands);
    // Each share packs its columns anew, so there are only enough to even out the threads' loads.
    let grain = ROWS_PER_PACKING.div_ceil(height).min(bands).max(PARALLEL_WORK / 2 / (height * block * work));
    let grain = grain.max(tasks.div_ceil(4 * threads.count()));
    let bytes = Worker::<T>::bytes(features, block, [height, width]);
    let stock = Stock::new(bytes, threads.count().min(tasks.div_ceil(grain)))?;
    let task = |numbers: Range<usize>, scratch: &mut Scratch| {
        let (mut worker, mut machine) =
            (Worker::new(&terms, block, [height, width], scratch), Machine::new(&epilogue));
        for number in numbers.clone() {
            let (batch, start, row) =
                (number / bands / blocks, number / bands % blocks * block, number % bands * height);
            let (end, band) = (columns.min(start + block), row..rows.min(row + height));
            // SAFETY: the points and tiles are inside the nests, and each tile is this task's alone.
            unsafe {
                if row == 0 || number == numbers.start {
                    worker.pack_columns(&column_points, batch, start..end);
                }
                worker.pack_rows(&row_points, batch, band.clone());
                for column in (start..end).step_by(width) {
                    let tile = Tile {
                        row: batch * rows + row,
                        rows: band.len(),
                        column,
                        columns: width.min(end - column),
                    };
                    machine.run(tile, &[worker.fold(tile.rows, column - start, tile.columns)]);
                }
            }
        }
    };
    threads.share(tasks, grain, &|numbers| stock.lend(|scratch| task(numbers, scratch)));
    Ok(())
}
