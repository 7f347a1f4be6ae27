//! Reads one side's points, whatever their type and layout.

use std::ops::Range;

use crate::dtype::{Element, cast, with_type};
use crate::plan::Operand;

/// Converts `size[0]` points of `size[1]` features. The strides are in elements.
type Read<T> = unsafe fn(from: usize, strides: [isize; 2], to: *mut T, steps: [usize; 2], size: [usize; 2]);

pub struct Points<'n, T> {
    operand: &'n Operand,
    batch_extents: &'n [usize],
    /// From point to point, and from feature to feature.
    strides: [isize; 2],
    features: usize,
    read: Read<T>,
}

impl<'n, T: Element> Points<'n, T> {
    /// The extents are `[batch.., rows, columns, features]`, and `side` is 0 for the rows and 1 for the columns.
    pub fn new(operand: &'n Operand, extents: &'n [usize], side: usize) -> Self {
        let batch = extents.len() - 3;
        Self {
            operand,
            batch_extents: &extents[..batch],
            strides: [operand.strides[batch + side], operand.strides[batch + 2]],
            features: extents[batch + 2],
            read: with_type!(operand.dtype, S => read::<S, T>),
        }
    }

    /// Writes feature `k` of the `i`th of these points to `to[i * steps[0] + k * steps[1]]`.
    ///
    /// # Safety
    /// The nest has this batch and these points, and `to` has room for them.
    pub unsafe fn copy(&self, mut batch: usize, points: Range<usize>, to: *mut T, steps: [usize; 2]) {
        let mut offset = points.start as isize * self.strides[0];
        for (extent, stride) in self.batch_extents.iter().zip(&self.operand.strides).rev() {
            offset += (batch % extent) as isize * stride;
            batch /= extent;
        }
        let from = self.operand.address().wrapping_add_signed(offset * self.operand.dtype.size() as isize);
        // SAFETY: the caller vouches for both ends.
        unsafe { (self.read)(from, self.strides, to, steps, [points.len(), self.features]) };
    }
}

/// # Safety
/// Both ends have every element of that size.
unsafe fn read<S: Element, T: Element>(
    from: usize,
    strides: [isize; 2],
    to: *mut T,
    steps: [usize; 2],
    size: [usize; 2],
) {
    for point in 0..size[0] {
        // SAFETY: the caller vouches for both ends.
        unsafe {
            let (from, to) =
                ((from as *const S).offset(point as isize * strides[0]), to.add(point * steps[0]));
            if S::DTYPE == T::DTYPE && strides[1] == 1 && steps[1] == 1 && size[1] >= 16 {
                to.copy_from_nonoverlapping(from.cast(), size[1]);
                continue;
            }
            for feature in 0..size[1] {
                to.add(feature * steps[1]).write(cast(from.offset(feature as isize * strides[1]).read()));
            }
        }
    }
}
