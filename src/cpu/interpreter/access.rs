//! Moves tiles between registers and strided memory.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering};

use smallvec::SmallVec;

use super::strided::{Strided, copy};
use super::{Grid, Kernel, Register, Tile, with_word};
use crate::cpu::lookahead::prefetch;
use crate::cpu::scratch::CACHE_LINE;
use crate::cpu::tuning::{FAR, LONG_ROW, PICKS_AHEAD};
use crate::op::lanes::vectorized;
use crate::plan::{Operand, Role};

/// An operand's offsets along one group of axes, merged as far as its own strides allow.
struct Walk {
    /// The innermost axis.
    extent: usize,
    stride: isize,
    /// The extents and strides of the others, from the inside out.
    outer: SmallVec<(usize, isize), 1>,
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
    /// The bytes over which its index ranges.
    reach: usize,
    /// Whether other threads may store to the elements that this one does.
    is_contended: bool,
    rows: Walk,
    columns: Walk,
}

impl Kernel {
    /// Lets scattered stores be ordinary ones.
    ///
    /// # Safety
    /// Only one thread runs the kernel.
    pub unsafe fn run_alone(&mut self) {
        self.accesses.iter_mut().for_each(|access| access.is_contended = false);
    }
}

impl Access {
    #[inline]
    pub fn new(operand: &Operand, extents: &[usize], grid: &Grid) -> Self {
        Self {
            origin: if operand.role == Role::Position { operand.offset as usize } else { operand.address() },
            size: operand.dtype.size(),
            pitch: operand.pitch,
            is_contended: true,
            reach: match operand.role {
                Role::Position => 0,
                _ => operand.choices.saturating_mul(operand.pitch.unsigned_abs() * operand.dtype.size()),
            },
            rows: Walk::new(extents, &operand.strides, grid.rows.clone()),
            columns: Walk::new(extents, &operand.strides, grid.columns.clone()),
        }
    }

    /// Follows the operand to another buffer.
    #[inline]
    pub fn rebind(&mut self, operand: &Operand) {
        if operand.role != Role::Position {
            self.origin = operand.address();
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

    /// The operand from a tile's first position on. It has no index, and an axis at most for rows and for columns.
    pub fn matrix(&self, tile: Tile) -> Strided {
        let offset = self.rows.locate(tile.row).0 + self.columns.locate(tile.column).0;
        let start = self.origin.wrapping_add_signed(offset * self.size as isize) as *mut u8;
        Strided { start, strides: [self.rows.stride, self.columns.stride] }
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
        let (origin, reach) = (self.origin, self.reach);
        let address =
            move |offset: isize| origin.wrapping_add_signed(offset.wrapping_mul(size_of::<W>() as isize));
        self.for_each_patch(tile, &mut |Patch { offset, at }| {
            vectorized!(false, {
                for row in at.row..at.row + at.rows {
                    let elements = register.row::<W>(row, tile.columns).wrapping_add(at.column);
                    let mut offset = offset + (row - at.row) as isize * row_stride;
                    if let Index::Each(indices) = index {
                        let indices = indices.row::<i64>(row, tile.columns).wrapping_add(at.column);
                        let picked = |i| {
                            // SAFETY: the patch is inside the tile.
                            offset + i as isize * stride + unsafe { indices.add(i).read() } as isize * pitch
                        };
                        let mut done = 0;
                        if reach >= FAR {
                            done = at.columns.saturating_sub(PICKS_AHEAD);
                            for i in 0..done {
                                prefetch(address(picked(i + PICKS_AHEAD)), 1);
                                visit(elements.wrapping_add(i), picked(i));
                            }
                        } else if row_stride != 0 && pitch == 1 && reach <= 2 * at.columns * size_of::<W>() {
                            // Most of each row is picked, in an order that the CPU cannot foresee.
                            let next = address(offset + row_stride);
                            for line in 0..(reach / CACHE_LINE).min(at.columns / 8) {
                                prefetch(next + line * CACHE_LINE, 1);
                                (done..done + 8).for_each(|i| visit(elements.wrapping_add(i), picked(i)));
                                done += 8;
                            }
                        }
                        (done..at.columns).for_each(|i| visit(elements.wrapping_add(i), picked(i)));
                        continue;
                    }
                    if let Index::Rows(indices) = index {
                        // SAFETY: likewise.
                        offset += unsafe { indices.add(row).read() } as isize * pitch;
                    }
                    if stride == 0 {
                        (0..at.columns).for_each(|i| visit(elements.wrapping_add(i), offset));
                        continue;
                    }
                    if stride == 1 {
                        (0..at.columns).for_each(|i| visit(elements.wrapping_add(i), offset + i as isize));
                        continue;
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
            if self.is_contended {
                self.for_each::<W>(tile, index, value, move |held, at| held.read().store_shared(origin.offset(at)));
            } else {
                self.for_each::<W>(tile, index, value, move |held, at| origin.offset(at).write(held.read()));
            }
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
