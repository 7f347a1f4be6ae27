//! Covers a nest with tiles, for the loop shapes that visit positions in any order.

use std::ops::Range;

use super::interpreter::{Grid, Tile};
use super::tuning::{LONG_ROW, NARROW_TILE, TILE, TRANSPOSED_TILE};
use crate::plan::{Nest, Role};

/// The longest row that is one tile for the sake of its indices.
const WHOLE_ROW: usize = 1 << 13;

/// How many positions a tile of this nest should have.
pub fn tile_size(nest: &Nest) -> usize {
    if nest.program.iter().all(|instr| instr.dtype.size() <= 4) { NARROW_TILE } else { TILE }
}

/// Tiles of one size, numbered in row-major order.
pub struct Tiling {
    pub grid: Grid,
    rows: usize,
    columns: usize,
}

impl Tiling {
    /// The nest's loops are in the order to follow, and may be changed for an operand that lies otherwise.
    #[inline]
    pub fn new(nest: &mut Nest) -> Self {
        let rank = nest.extents.len();
        let mut split = rank.saturating_sub(1);
        let mut columns = nest.extents.last().copied().unwrap_or(1);
        while split > 1 && columns * nest.extents[split - 1] <= LONG_ROW {
            split -= 1;
            columns *= nest.extents[split];
        }
        let rows: usize = nest.extents[..split].iter().product();
        let size = tile_size(nest);
        let tile = if rank > 1 && columns > LONG_ROW && bring_crossing_axis_inward(nest) {
            let height = nest.extents[rank - 2].clamp(1, TRANSPOSED_TILE[0]);
            [height, (TRANSPOSED_TILE[0] / height * TRANSPOSED_TILE[1]).min(columns)]
        } else if rows > 1 && (size..=WHOLE_ROW).contains(&columns) && repeats_indices(nest, split) {
            [1, columns]
        } else if rows == 1 || columns >= size {
            [1, columns.clamp(1, size)]
        } else {
            [(size / columns.max(1)).min(rows).max(1), columns.max(1)]
        };
        Self { grid: Grid { rows: 0..split, columns: split..rank, tile }, rows, columns }
    }

    /// Whole rows of a vector or a matrix, or parts of one, with about `size` positions in a tile.
    pub fn in_rows(nest: &Nest, size: usize) -> Self {
        let last = nest.extents.len() - 1;
        let (rows, columns) = (nest.size() / nest.extents[last], nest.extents[last]);
        let tile = [(size / columns).clamp(1, rows), columns.min(size)];
        Self { grid: Grid { rows: 0..last, columns: last..last + 1, tile }, rows, columns }
    }

    pub fn len(&self) -> usize {
        self.rows.div_ceil(self.grid.tile[0]) * self.across()
    }

    fn across(&self) -> usize {
        self.columns.div_ceil(self.grid.tile[1])
    }

    /// How many tiles hold about this many positions.
    pub fn tiles_for(&self, positions: usize) -> usize {
        positions.div_ceil(self.grid.tile[0] * self.grid.tile[1])
    }

    #[inline]
    pub fn tiles(&self, numbers: Range<usize>) -> impl Iterator<Item = Tile> {
        let ([height, width], across) = (self.grid.tile, self.across());
        numbers.map(move |number| {
            let (row, column) = (number / across * height, number % across * width);
            Tile { row, column, rows: height.min(self.rows - row), columns: width.min(self.columns - column) }
        })
    }
}

/// Whether indices may be the same in every row, or all along each. Tiles that span the rows work out fewest.
fn repeats_indices(nest: &Nest, split: usize) -> bool {
    let stays = |strides: &[isize]| strides.iter().all(|&stride| stride == 0);
    let repeats = |strides: &[isize]| stays(&strides[..split]) != stays(&strides[split..]);
    nest.operands.iter().any(|picked| picked.pitch != 0)
        && nest.operands.iter().any(|index| index.pitch == 0 && repeats(&index.strides))
}

/// If an operand's neighbours in memory lie along an outer axis, makes that the last axis but one.
fn bring_crossing_axis_inward(nest: &mut Nest) -> bool {
    let last = nest.extents.len() - 1;
    let crossing =
        nest.operands.iter().filter(|operand| operand.role != Role::Position).find_map(|operand| {
            let step = |&axis: &usize| operand.strides[axis].unsigned_abs();
            (0..last).filter(|axis| (1..step(&last)).contains(&step(axis))).min_by_key(step)
        });
    let Some(axis) = crossing else { return false };
    nest.extents[axis..last].rotate_left(1);
    nest.operands.iter_mut().for_each(|operand| operand.strides[axis..last].rotate_left(1));
    true
}
