//! What the loop shapes with folds have in common: the folds' states, and the epilogue that reads them.

use std::ops::Range;

use smallvec::SmallVec;

use super::interpreter::{Fold, Grid, Kernel, Machine, Tile};
use super::reducers::Register;
use super::scratch::{CACHE_LINE, Scratch};
use super::tuning::TILE;
use crate::op::Reducer;
use crate::plan::Nest;
use crate::program::Action;

/// Where each fold's states lie in a block of memory that has them for some number of results.
pub struct Table<'k> {
    folds: &'k [Fold],
    offsets: SmallVec<usize, 4>,
    pub bytes: usize,
}

impl<'k> Table<'k> {
    pub fn new(folds: &'k [Fold], results: usize) -> Self {
        let mut bytes = 0_usize;
        let mut reserve = |fold: &Fold| {
            // The spare line keeps the folds' states for one result out of one cache set.
            let size = (results * fold.reducer.state_size()).next_multiple_of(CACHE_LINE) + CACHE_LINE;
            let offset = bytes;
            bytes = bytes.saturating_add(size);
            offset
        };
        Self { folds, offsets: folds.iter().map(&mut reserve).collect(), bytes }
    }

    /// Each fold, with its state for result `index` of the block at `block`.
    #[inline]
    pub fn states(&self, block: *mut u8, index: usize) -> impl Iterator<Item = (&'k Fold, *mut u8)> {
        let state = move |fold: &Fold, offset| block.wrapping_add(offset + index * fold.reducer.state_size());
        self.folds.iter().zip(&self.offsets).map(move |(fold, &offset)| (fold, state(fold, offset)))
    }

    /// # Safety
    /// The block has room for this table, which has at least `len` results.
    pub unsafe fn clear(&self, block: *mut u8, len: usize) {
        // SAFETY: the caller vouches for the room.
        self.states(block, 0).for_each(|(fold, states)| unsafe { fold.reducer.clear(states, len) });
    }

    /// Merges the states of later values into `block`.
    ///
    /// # Safety
    /// Each block has states for `len` results.
    pub unsafe fn merge(&self, block: *mut u8, later: *mut u8, len: usize) {
        for ((fold, states), (_, later)) in self.states(block, 0).zip(self.states(later, 0)) {
            // SAFETY: the caller vouches for the states.
            unsafe { fold.reducer.merge(states, later, len) };
        }
    }
}

/// Compiles an epilogue, to run over ranges of its row-major positions.
pub fn compile_epilogue(nest: &Nest, faults: usize) -> Kernel {
    let grid = Grid { rows: 0..0, columns: 0..nest.extents.len(), tile: [1, nest.size().min(TILE)] };
    Kernel::new(nest, &grid, faults)
}

/// Readies a body for a loop that reads the values of its folds itself, and never calls their reducers.
///
/// A kernel needs a reducer that exists, and may feed some of them other values: a sum that counts what is not NaN gets
/// the floats. `Max` takes every type, and gets the values as they are.
pub fn expose_values(body: &mut Nest) {
    for instr in &mut body.program {
        if let Action::Fold { reducer, .. } = &mut instr.action {
            *reducer = Reducer::Max;
        }
    }
}

/// One thread's means to turn states into stored results.
pub struct Finisher<'k> {
    table: &'k Table<'k>,
    epilogue: Machine<'k>,
    folded: Scratch,
}

impl<'k> Finisher<'k> {
    /// Room for a tile of any type.
    const FOLDED_BYTES: usize = TILE * 16 + CACHE_LINE;

    pub fn new(table: &'k Table<'k>, epilogue: &'k Kernel) -> Self {
        let folded = Scratch::new(table.folds.len() * Self::FOLDED_BYTES);
        Self { table, epilogue: Machine::new(epilogue), folded }
    }

    /// Runs the epilogue at `results`, whose states start at index `first` of the block.
    ///
    /// # Safety
    /// The block has those states, and the results are the epilogue's and this thread's alone.
    pub unsafe fn finish(&mut self, block: *mut u8, first: usize, results: Range<usize>) {
        for done in (0..results.len()).step_by(TILE) {
            let columns = TILE.min(results.len() - done);
            let finish = |(index, (fold, states)): (usize, (&Fold, *mut u8))| {
                // SAFETY: the caller vouches for the states, and each fold has room for a tile of results.
                Register::dense(unsafe {
                    fold.reducer.finish(states, self.folded.at(index * Self::FOLDED_BYTES), columns)
                })
            };
            let folded: SmallVec<_, 4> =
                self.table.states(block, first + done).enumerate().map(finish).collect();
            let tile = Tile { row: 0, rows: 1, column: results.start + done, columns };
            // SAFETY: the caller vouches for the positions.
            unsafe { self.epilogue.run(tile, &folded) };
        }
    }
}
