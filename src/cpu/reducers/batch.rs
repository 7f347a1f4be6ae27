//! The values that a tile feeds to a reducer.

use std::slice;

/// Where a tile's elements are. Each row is contiguous.
#[derive(Clone, Copy)]
pub struct Register {
    pub start: *mut u8,
    /// The bytes from the end of one row to the start of the next.
    pub gap: isize,
}

impl Register {
    pub fn dense(start: *mut u8) -> Self {
        Self { start, gap: 0 }
    }

    #[inline(always)]
    pub fn row<T>(self, row: usize, columns: usize) -> *mut T {
        self.start.wrapping_offset(row as isize * ((columns * size_of::<T>()) as isize + self.gap)).cast()
    }
}

/// A tile of a fold's inputs. Skipped values are the reducer's neutral one already, if it has one.
pub struct Batch {
    pub values: Register,
    pub skip: Option<Register>,
    /// Without them, a value's position is its row or its column in the grid, whichever is folded.
    pub keys: Option<Register>,
    /// The grid's row and column at the first element.
    pub first: [usize; 2],
    pub rows: usize,
    pub columns: usize,
}

/// One row of a [`Batch`].
#[derive(Clone, Copy)]
pub struct Row<'a, T> {
    pub values: &'a [T],
    pub skip: Option<&'a [bool]>,
    pub keys: Option<&'a [i64]>,
}

impl Batch {
    pub fn is_dense(&self) -> bool {
        [Some(self.values), self.skip, self.keys].iter().flatten().all(|register| register.gap == 0)
    }

    /// # Safety
    /// The registers are live, the values are of type `T`, and the batch has this row.
    #[inline(always)]
    pub unsafe fn row<T>(&self, row: usize) -> Row<'_, T> {
        // SAFETY: the same contract.
        unsafe {
            let skip = self.skip.map(|skip| self.slice(skip, row));
            Row { values: self.slice(self.values, row), skip, keys: self.keys(row) }
        }
    }

    /// # Safety
    /// As for [`Self::row`].
    #[inline(always)]
    pub unsafe fn keys(&self, row: usize) -> Option<&[i64]> {
        // SAFETY: the same contract.
        self.keys.map(|keys| unsafe { self.slice(keys, row) })
    }

    #[inline(always)]
    unsafe fn slice<T>(&self, register: Register, row: usize) -> &[T] {
        // SAFETY: the callers vouch for the register, its type and the row.
        unsafe { slice::from_raw_parts(register.row(row, self.columns), self.columns) }
    }
}
