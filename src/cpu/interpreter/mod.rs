//! Runs a program an instruction at a time over tiles of positions.
//!
//! A nest's axes are seen as two groups, which number the rows and the columns of a grid. A register holds a tile
//! of that grid, and points into an operand's own memory wherever its layout allows.

mod access;
mod builtins;
mod direct;
mod kernel;
mod machine;
mod pieces;
mod planes;
mod rows;
mod strided;
#[cfg(target_arch = "x86_64")]
mod transpose;

use std::ops::Range;

pub use direct::run_directly;
pub use kernel::{Fold, Kernel};
pub use machine::Machine;
pub use rows::lies_in_rows;

use super::reducers::Register;

/// How a nest's positions form rows and columns.
#[derive(Clone)]
pub struct Grid {
    /// The axes whose row-major index is the row.
    pub rows: Range<usize>,
    /// Likewise the column.
    pub columns: Range<usize>,
    /// The most rows and columns in a tile. Unless the grid is empty, it has at least as many.
    pub tile: [usize; 2],
}

/// A rectangle of a [`Grid`], never empty.
#[derive(Clone, Copy)]
pub struct Tile {
    pub row: usize,
    pub column: usize,
    pub rows: usize,
    pub columns: usize,
}

impl Tile {
    pub fn len(self) -> usize {
        self.rows * self.columns
    }
}

/// Evaluates `$body` with `$W` naming a plain type of `$size` bytes, for code that only moves elements.
macro_rules! with_word {
    ($size:expr, $W:ident => $body:expr) => {
        with_word!(@match $size, $W, $body, 1 u8, 2 u16, 4 u32, 8 u64, _ [u64; 2])
    };
    (@match $size:expr, $W:ident, $body:expr, $($bytes:tt $type:ty),*) => {
        match $size {
            $($bytes => {
                type $W = $type;
                $body
            })*
        }
    };
}
pub(super) use with_word;
