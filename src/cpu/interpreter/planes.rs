//! Converts between a few planes and their interleaving, as of an image's channels, in one pass of shuffles.

use std::array;
use std::ops::RangeInclusive;

use super::strided::Strided;
use crate::op::lanes::vectorized;

pub const MOST_PLANES: usize = 4;
pub const PLANES: RangeInclusive<usize> = 2..=MOST_PLANES;

/// Evaluates `$body` with the constant `$N` as `$count`, which is in [`PLANES`].
macro_rules! with_planes {
    ($count:expr, $N:ident => $body:expr) => {
        with_planes!(@match $count, $N, $body, 2 2, 3 3, _ 4)
    };
    (@match $count:expr, $N:ident, $body:expr, $($pattern:tt $value:literal),*) => {
        match $count {
            $($pattern => {
                const $N: usize = $value;
                $body
            })*
        }
    };
}

/// Copies if one matrix has a few contiguous lines and the other interleaves them, and says whether it did.
///
/// # Safety
/// As for `strided::copy`.
#[inline(always)]
pub unsafe fn try_copy<W: Copy>(mut from: Strided, mut to: Strided, mut size: [usize; 2]) -> bool {
    if size[0] > size[1] {
        from.strides.reverse();
        to.strides.reverse();
        size.reverse();
    }
    let ([count, len], interleaved) = (size, [1, size[0] as isize]);
    if !PLANES.contains(&count) {
        return false;
    }
    let planes = |matrix: Strided| -> [_; MOST_PLANES] { array::from_fn(|row| matrix.at::<W>(row, 0)) };
    // SAFETY: the same contract.
    unsafe {
        if from.strides[1] == 1 && to.strides == interleaved {
            zip(&planes(from)[..count], to.start.cast(), len);
        } else if to.strides[1] == 1 && from.strides == interleaved {
            unzip(from.start.cast(), &planes(to)[..count], len);
        } else {
            return false;
        }
    }
    true
}

/// # Safety
/// The count of planes is in [`PLANES`], each has `len` elements, and `to` has room for all and overlaps none.
#[inline(never)]
pub unsafe fn zip<W: Copy>(planes: &[*mut W], to: *mut W, len: usize) {
    with_planes!(planes.len(), N => {
        let planes: [_; N] = array::from_fn(|k| planes[k]);
        vectorized!(false, for i in 0..len {
            // SAFETY: `i` is below `len`.
            unsafe { to.cast::<[W; N]>().add(i).write(array::from_fn(|k| planes[k].add(i).read())) };
        })
    })
}

/// # Safety
/// As for [`zip`], and no planes overlap.
#[inline(never)]
unsafe fn unzip<W: Copy>(from: *const W, planes: &[*mut W], len: usize) {
    with_planes!(planes.len(), N => {
        let planes: [_; N] = array::from_fn(|k| planes[k]);
        vectorized!(false, for i in 0..len {
            // SAFETY: `i` is below `len`.
            unsafe {
                let elements: [W; N] = array::from_fn(|k| from.add(i * N + k).read());
                (0..N).for_each(|k| planes[k].add(i).write(elements[k]));
            }
        })
    })
}
