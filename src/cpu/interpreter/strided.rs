//! Copies between matrices of any strides.

use super::{Tile, with_word};
use crate::cpu::lookahead::prefetch;
use crate::cpu::scratch::CACHE_LINE;
use crate::cpu::tuning::{LINES_AHEAD, LONG_ROW};
use crate::op::lanes::vectorized;

/// The bytes in a contiguous line from which the system's copy is the quickest.
const LONG_COPY: usize = 2048;

const PAGE: usize = 4096;

/// A matrix in memory.
#[derive(Clone, Copy)]
pub struct Strided {
    pub start: *mut u8,
    /// In elements.
    pub strides: [isize; 2],
}

impl Strided {
    #[inline(always)]
    pub fn at<W>(self, row: usize, column: usize) -> *mut W {
        self.start
            .cast::<W>()
            .wrapping_offset(row as isize * self.strides[0] + column as isize * self.strides[1])
    }
}

/// Repeats each of the tile's `rows` values along its row.
///
/// # Safety
/// `values` has an element of `size` bytes for each row, and `out` is a register of the tile.
pub unsafe fn spread(size: usize, values: *mut u8, out: *mut u8, tile: Tile) {
    /// Rows this short are written whole, with shuffles.
    unsafe fn repeat<W: Copy, const N: usize>(values: *const u8, out: *mut u8, rows: usize) {
        let (values, out) = (values.cast::<W>(), out.cast::<[W; N]>());
        vectorized!(false, {
            for row in 0..rows {
                // SAFETY: `spread`'s caller vouches for both.
                unsafe { out.add(row).write([values.add(row).read(); N]) };
            }
        });
    }
    let from = Strided { start: values, strides: [1, 0] };
    let to = Strided { start: out, strides: [tile.columns as isize, 1] };
    // SAFETY: the caller vouches for both.
    with_word!(size, W => unsafe {
        match tile.columns {
            2 => repeat::<W, 2>(values, out, tile.rows),
            3 => repeat::<W, 3>(values, out, tile.rows),
            4 => repeat::<W, 4>(values, out, tile.rows),
            _ => copy::<W>(from, to, [tile.rows, tile.columns]),
        }
    })
}

/// # Safety
/// Both matrices have this size, and they do not overlap.
#[inline(never)]
pub unsafe fn copy<W: Copy>(mut from: Strided, mut to: Strided, mut size: [usize; 2]) {
    // SAFETY: the same contract.
    if unsafe { super::planes::try_copy::<W>(from, to, size) } {
        return;
    }
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the same contract.
    if unsafe { super::transpose::try_copy::<W>(from, to, size) } {
        return;
    }
    // The inner loop should be long, and should not step a cache line at a time if it need not.
    let reach = |axis: usize| from.strides[axis].unsigned_abs().max(to.strides[axis].unsigned_abs());
    let is_short = size[1] < 8 && size[0] > size[1];
    if is_short || (size[0] >= 16 && reach(1) > 4 && reach(0) < reach(1)) {
        from.strides.reverse();
        to.strides.reverse();
        size.reverse();
    }
    let [rows, columns] = size;
    // On Zen 3 the system's copy takes four times as long if the target is just ahead of the source within their
    // pages, as in a roll.
    let is_just_ahead =
        (1..CACHE_LINE).contains(&((to.start as usize).wrapping_sub(from.start as usize) % PAGE));
    if (from.strides[1], to.strides[1]) == (1, 1) && columns * size_of::<W>() >= LONG_COPY && !is_just_ahead {
        for row in 0..rows {
            // SAFETY: the row is inside both matrices.
            unsafe { from.at::<W>(row, 0).copy_to_nonoverlapping(to.at(row, 0), columns) };
        }
        return;
    }
    // The CPU cannot foresee short lines that lie far apart.
    let is_jumping =
        from.strides[1] == 1 && columns <= LONG_ROW && from.strides[0].unsigned_abs() > 2 * LONG_ROW;
    // Each constant stride gets a loop of its own, with vector loads and shuffles.
    macro_rules! lines {
        ($from:expr, $to:expr) => {
            for row in 0..rows as isize {
                // SAFETY: the row is inside both matrices.
                unsafe {
                    let (source, target) = (
                        from.start.cast::<W>().offset(row * from.strides[0]),
                        to.start.cast::<W>().offset(row * to.strides[0]),
                    );
                    if is_jumping {
                        prefetch(
                            source.wrapping_offset(LINES_AHEAD * from.strides[0]) as usize,
                            columns * size_of::<W>() + 1,
                        );
                    }
                    for i in 0..columns as isize {
                        target.offset(i * $to).write(source.offset(i.wrapping_mul($from)).read());
                    }
                }
            }
        };
    }
    vectorized!(
        false,
        match (from.strides[1], to.strides[1]) {
            (1, 1) => lines!(1, 1),
            (0, 1) => lines!(0, 1),
            (-1, 1) => lines!(-1, 1),
            (2, 1) => lines!(2, 1),
            (3, 1) => lines!(3, 1),
            (4, 1) => lines!(4, 1),
            (1, 2) => lines!(1, 2),
            (from_stride, to_stride) => lines!(from_stride, to_stride),
        }
    );
}
