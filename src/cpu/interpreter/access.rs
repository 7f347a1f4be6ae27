//! Moves tiles between registers and strided memory.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering};

use smallvec::SmallVec;

use super::{Grid, Register, Tile, with_word};
use crate::cpu::lookahead::prefetch;
use crate::cpu::tuning::{LINES_AHEAD, LONG_ROW};
use crate::op::lanes::vectorized;
use crate::plan::{Operand, Role};

/// An operand's offsets along one group of axes, merged as far as its own strides allow.
struct Walk {
    /// The innermost axis.
    extent: usize,
    stride: isize,
    /// The extents and strides of the others, from the inside out.
    outer: SmallVec<[(usize, isize); 1]>,
}

impl Walk {
    #[inline]
    fn new(extents: &[usize], strides: &[isize], axes: Range<usize>) -> Self {
        let mut walk = Self { extent: 1, stride: 0, outer: SmallVec::new() };
        for axis in axes.rev() {
            let (extent, stride) = (extents[axis], strides[axis]);
            let (last_extent, last_stride) = match walk.outer.last_mut() {
                Some((extent, stride)) => (extent, stride),
                None => (&mut walk.extent, &mut walk.stride),
            };
            if *last_extent == 1 {
                (*last_extent, *last_stride) = (extent, stride);
            } else if stride == *last_stride * *last_extent as isize {
                *last_extent *= extent;
            } else {
                walk.outer.push((extent, stride));
            }
        }
        walk
    }

    fn moves(&self) -> bool {
        self.stride != 0 || !self.outer.is_empty()
    }

    /// The offset at `index`, and how many from there on are a stride apart.
    #[inline]
    fn locate(&self, index: usize) -> (isize, usize) {
        let Some((&(_, outermost), middle)) = self.outer.split_last() else {
            return (index as isize * self.stride, self.extent - index);
        };
        let (mut rest, within) = (index / self.extent, index % self.extent);
        let mut offset = within as isize * self.stride;
        for &(extent, stride) in middle {
            offset += (rest % extent) as isize * stride;
            rest /= extent;
        }
        (offset + rest as isize * outermost, self.extent - within)
    }
}

/// A part of a tile in which an operand's strides hold.
#[derive(Clone, Copy)]
struct Patch {
    /// The operand's offset at its first element.
    offset: isize,
    /// Its place within the tile.
    at: Tile,
}

/// The register that moves an access.
#[derive(Clone, Copy)]
pub enum Index {
    None,
    /// One index for each row.
    Rows(*const i64),
    Each(Register),
}

/// An operand, as the grid sees it.
pub struct Access {
    /// The address of its first element; for a position, the offset.
    origin: usize,
    size: usize,
    pitch: isize,
    rows: Walk,
    columns: Walk,
}

impl Access {
    #[inline]
    pub fn new(operand: &Operand, extents: &[usize], grid: &Grid) -> Self {
        Self {
            origin: if operand.role == Role::Position { operand.offset as usize } else { operand.address() },
            size: operand.dtype.size(),
            pitch: operand.pitch,
            rows: Walk::new(extents, &operand.strides, grid.rows.clone()),
            columns: Walk::new(extents, &operand.strides, grid.columns.clone()),
        }
    }

    /// Whether it differs from row to row, and from column to column.
    pub fn moves(&self) -> [bool; 2] {
        [self.rows.moves(), self.columns.moves()]
    }

    /// The operand's own memory as a register, if that is laid out well enough.
    ///
    /// # Safety
    /// The index is a register of this tile.
    #[inline]
    pub unsafe fn view(&self, tile: Tile, index: Index) -> Option<Register> {
        let picked = match index {
            Index::None => 0,
            // SAFETY: the tile has a row.
            Index::Rows(indices) if tile.rows == 1 => unsafe { indices.read() as isize * self.pitch },
            _ => return None,
        };
        let ((row, rows), (column, columns)) = (self.rows.locate(tile.row), self.columns.locate(tile.column));
        let gap = if tile.rows == 1 { 0 } else { self.rows.stride - tile.columns as isize };
        let fits = rows >= tile.rows
            && columns >= tile.columns
            && (self.columns.stride == 1 || tile.columns == 1)
            && (gap == 0 || tile.columns >= LONG_ROW);
        let size = self.size as isize;
        let start = self.origin.wrapping_add_signed((row + column + picked) * size) as *mut u8;
        fits.then_some(Register { start, gap: gap * size })
    }

    fn for_each_patch(&self, tile: Tile, visit: &mut dyn FnMut(Patch)) {
        let mut row = 0;
        while row < tile.rows {
            let (row_offset, rows) = self.rows.locate(tile.row + row);
            let (rows, mut column) = (rows.min(tile.rows - row), 0);
            while column < tile.columns {
                let (offset, columns) = self.columns.locate(tile.column + column);
                let columns = columns.min(tile.columns - column);
                visit(Patch { offset: row_offset + offset, at: Tile { row, column, rows, columns } });
                column += columns;
            }
            row += rows;
        }
    }

    /// Calls `visit` with each element of `register`, and the operand's offset there.
    ///
    /// # Safety
    /// The index is a register of this tile.
    #[inline(always)]
    unsafe fn for_each<W>(
        &self,
        tile: Tile,
        index: Index,
        register: Register,
        visit: impl Fn(*mut W, isize) + Copy,
    ) {
        let (row_stride, stride, pitch) = (self.rows.stride, self.columns.stride, self.pitch);
        self.for_each_patch(tile, &mut |Patch { offset, at }| {
            vectorized!(false, {
                for row in at.row..at.row + at.rows {
                    let elements = register.row::<W>(row, tile.columns).wrapping_add(at.column);
                    let mut offset = offset + (row - at.row) as isize * row_stride;
                    if let Index::Each(indices) = index {
                        let indices = indices.row::<i64>(row, tile.columns).wrapping_add(at.column);
                        for i in 0..at.columns {
                            // SAFETY: the patch is inside the tile.
                            let picked = unsafe { indices.add(i).read() } as isize * pitch;
                            visit(elements.wrapping_add(i), offset + i as isize * stride + picked);
                        }
                        continue;
                    }
                    if let Index::Rows(indices) = index {
                        // SAFETY: likewise.
                        offset += unsafe { indices.add(row).read() } as isize * pitch;
                    }
                    for i in 0..at.columns {
                        visit(elements.wrapping_add(i), offset + i as isize * stride);
                    }
                }
            });
        });
    }

    /// Splits a tile into matrices, and calls `copy` with each as it lies in memory and in the register, and its size.
    fn for_each_pair(&self, tile: Tile, register: Register, copy: &dyn Fn(Strided, Strided, [usize; 2])) {
        let size = self.size as isize;
        let pitch = tile.columns as isize + register.gap / size;
        let memory = |offset: isize, strides| Strided {
            start: self.origin.wrapping_add_signed(offset * size) as *mut u8,
            strides,
        };
        let held = |row: usize, column: usize, step| Strided {
            start: register.start.wrapping_offset((row as isize * pitch + column as isize) * size),
            strides: [step, 1],
        };
        let Walk { extent, stride, ref outer } = self.columns;
        let Some(&(lines, line_stride)) =
            outer.first().filter(|&&(lines, _)| tile.rows < lines.min(tile.columns / extent))
        else {
            return self.for_each_patch(tile, &mut |Patch { offset, at }| {
                copy(
                    memory(offset, [self.rows.stride, stride]),
                    held(at.row, at.column, pitch),
                    [at.rows, at.columns],
                );
            });
        };
        // The rows are few and made of many short lines, so the lines of each row make the larger matrices.
        for row in 0..tile.rows {
            let (row_offset, mut column) = (self.rows.locate(tile.row + row).0, 0);
            while column < tile.columns {
                let (index, left) = (tile.column + column, tile.columns - column);
                let (offset, run) = self.columns.locate(index);
                let count =
                    if run == extent { (left / extent).clamp(1, lines - index / extent % lines) } else { 1 };
                let run = run.min(left);
                copy(
                    memory(row_offset + offset, [line_stride, stride]),
                    held(row, column, extent as isize),
                    [count, run],
                );
                column += count * run;
            }
        }
    }

    /// # Safety
    /// The registers are this tile's, and the operand is inside its buffer there.
    pub unsafe fn load(&self, tile: Tile, index: Index, out: Register) {
        // SAFETY: the caller vouches for both ends.
        with_word!(self.size, W => unsafe {
            let origin = self.origin as *const W;
            match index {
                Index::None => self.for_each_pair(tile, out, &|memory, held, size| copy::<W>(memory, held, size)),
                _ => self.for_each::<W>(tile, index, out, move |held, at| held.write(origin.offset(at).read())),
            }
        })
    }

    /// # Safety
    /// The registers are this tile's.
    pub unsafe fn positions(&self, tile: Tile, index: Index, out: Register) {
        let origin = self.origin as isize;
        // SAFETY: the caller vouches for the registers.
        unsafe { self.for_each::<i64>(tile, index, out, move |held, at| held.write((origin + at) as i64)) };
    }

    /// # Safety
    /// As for [`Self::load`]. No other thread uses these elements, and `value` is either apart from them or the
    /// very same.
    pub unsafe fn store(&self, tile: Tile, value: Register) {
        with_word!(self.size, W => self.for_each_pair(tile, value, &|memory, held, size| {
            if memory.start != held.start {
                // SAFETY: the caller vouches for both ends.
                unsafe { copy::<W>(held, memory, size) };
            }
        }));
    }

    /// Stores to elements that other threads may be storing the same values to.
    ///
    /// # Safety
    /// As for [`Self::load`].
    pub unsafe fn scatter(&self, tile: Tile, index: Index, value: Register) {
        // SAFETY: the caller vouches for both ends, and elements are aligned to their size.
        with_word!(self.size, W => unsafe {
            let origin = self.origin as *mut W;
            self.for_each::<W>(tile, index, value, move |held, at| held.read().store_shared(origin.offset(at)));
        })
    }
}

trait Shared {
    /// # Safety
    /// `to` is valid and aligned to the type's size, and only this function touches it meanwhile.
    unsafe fn store_shared(self, to: *mut Self);
}

macro_rules! shared {
    ($($word:ty: $atomic:ty),*) => {$(
        impl Shared for $word {
            #[inline(always)]
            unsafe fn store_shared(self, to: *mut Self) {
                // SAFETY: the same contract.
                unsafe { <$atomic>::from_ptr(to) }.store(self, Ordering::Relaxed);
            }
        }
    )*};
}
shared!(u8: AtomicU8, u16: AtomicU16, u32: AtomicU32, u64: AtomicU64);

impl Shared for [u64; 2] {
    #[inline(always)]
    unsafe fn store_shared(self, to: *mut Self) {
        for (i, half) in self.into_iter().enumerate() {
            // SAFETY: the same contract. The values that race are equal, so tearing is harmless.
            unsafe { half.store_shared(to.cast::<u64>().add(i)) };
        }
    }
}

/// A matrix in memory.
#[derive(Clone, Copy)]
struct Strided {
    start: *mut u8,
    /// In elements.
    strides: [isize; 2],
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
unsafe fn copy<W: Copy>(mut from: Strided, mut to: Strided, mut size: [usize; 2]) {
    // The inner loop should be long, and should not step a cache line at a time if it need not.
    let reach = |axis: usize| from.strides[axis].unsigned_abs().max(to.strides[axis].unsigned_abs());
    let is_short = size[1] < 8 && size[0] > size[1];
    if is_short || (size[0] >= 16 && reach(1) > 4 && reach(0) < reach(1)) {
        from.strides.reverse();
        to.strides.reverse();
        size.reverse();
    }
    let [rows, columns] = size;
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
        size_of::<W>() == 4 || size_of::<W>() == 8,
        match (from.strides[1], to.strides[1]) {
            (1, 1) => lines!(1, 1),
            (0, 1) => lines!(0, 1),
            (-1, 1) => lines!(-1, 1),
            (2, 1) => lines!(2, 1),
            (3, 1) => lines!(3, 1),
            (4, 1) => lines!(4, 1),
            (from_stride, to_stride) => lines!(from_stride, to_stride),
        }
    );
}
