//! Shapes, strides and views. No device in sight.

mod arguments;
mod axes;
mod slice;
mod view;

pub(crate) use arguments::infer_shape;
pub use arguments::{IntoIsize, NewShape};
pub use axes::{Axes, AxisList, Keep, keep};
pub(crate) use axes::{AxisSet, resolve_axis};
pub use slice::{NewAxis, SliceItem, SliceRange};
pub(crate) use view::View;

use crate::error::{Result, ensure, error};

/// The most axes that an array can have.
///
/// ```
/// # use cuarray::{MAX_RANK, prelude::*};
/// let x = Device::cpu().zeros::<f32>([1; MAX_RANK])?;
/// assert!(x.expand_dims(0).eval().is_err());
/// # Ok::<(), cuarray::Error>(())
/// ```
pub const MAX_RANK: usize = 16;

/// Leaves room to count the bytes of any type in an `isize`.
const MAX_SIZE: usize = isize::MAX as usize / 16;

/// One value for each axis.
pub(crate) type Dims<T = usize> = smallvec::SmallVec<T, 4>;

/// The number of elements in a shape, or an error if it is past the limits.
#[inline]
pub(crate) fn checked_size(shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() <= MAX_RANK, Shape, "{} axes are more than the limit of {MAX_RANK}", shape.len());
    // Empty axes are left out, so that strides cannot overflow either.
    let bound = shape.iter().try_fold(1_usize, |size, &extent| size.checked_mul(extent.max(1)));
    ensure!(bound.is_some_and(|size| size <= MAX_SIZE), Shape, "shape {shape:?} has too many elements");
    Ok(shape.iter().product())
}

/// The shape that both broadcast to.
#[inline]
pub(crate) fn broadcast_shapes(a: &[usize], b: &[usize]) -> Result<Dims> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = dims(long);
    for (extent, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *extent == 1 {
            *extent = other;
        } else if other != 1 && other != *extent {
            return Err(error!(Shape, "shapes {a:?} and {b:?} do not broadcast"));
        }
    }
    Ok(shape)
}

/// Where the elements of an array lie in its buffer, counted in elements.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    pub shape: Dims,
    pub strides: Dims<isize>,
    pub offset: isize,
}

impl Clone for Layout {
    #[inline]
    fn clone(&self) -> Self {
        Self { shape: dims(&self.shape), strides: dims(&self.strides), offset: self.offset }
    }
}

/// A copy, with no call for the usual ranks. `SmallVec`'s own `clone` pushes an element at a time.
#[inline]
pub(crate) fn dims<T: Copy + Default>(values: &[T]) -> Dims<T> {
    if values.len() > 4 {
        return Dims::from(values);
    }
    let padded = std::array::from_fn(|axis| values.get(axis).copied().unwrap_or_default());
    Dims::inline_with_length(padded, values.len())
}

/// `len` copies of `value`, with no call for the usual ranks.
#[inline]
pub(crate) fn repeated<T: Clone>(value: T, len: usize) -> Dims<T> {
    if len <= 4 { Dims::inline_with_length(std::array::repeat(value), len) } else { vec![value; len].into() }
}

impl Layout {
    /// Row-major, from the start of the buffer.
    #[inline]
    pub fn contiguous(shape: &[usize]) -> Self {
        let mut strides = repeated(0, shape.len());
        let mut stride = 1;
        for (slot, &extent) in strides.iter_mut().zip(shape).rev() {
            *slot = stride;
            stride *= extent as isize;
        }
        Self { shape: dims(shape), strides, offset: 0 }
    }

    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether the elements are row-major with no gaps, at any offset.
    pub fn is_contiguous(&self) -> bool {
        self.size() == 0
            || self.broadcast_strides(&self.shape)
                == Self::contiguous(&self.shape).broadcast_strides(&self.shape)
    }

    /// Whether two positions share an element, as they do after a broadcast.
    pub fn repeats(&self) -> bool {
        self.shape.iter().zip(&self.strides).any(|(&extent, &stride)| extent > 1 && stride == 0)
    }

    /// The strides when broadcast to `shape`. Axes of extent 1 get stride 0.
    #[inline]
    pub fn broadcast_strides(&self, shape: &[usize]) -> Dims<isize> {
        let mut strides = repeated(0, shape.len());
        for (slot, (&extent, &stride)) in
            strides.iter_mut().rev().zip(self.shape.iter().zip(&self.strides).rev())
        {
            *slot = if extent == 1 { 0 } else { stride };
        }
        strides
    }

    /// The caller has checked that the shapes broadcast.
    pub fn broadcast(&self, shape: &[usize]) -> Self {
        Self { shape: dims(shape), strides: self.broadcast_strides(shape), offset: self.offset }
    }

    /// `len` positions along one axis. The caller has checked the bounds.
    pub fn narrow(&self, axis: usize, start: usize, len: usize) -> Self {
        let mut part = self.clone();
        part.shape[axis] = len;
        part.offset += start as isize * self.strides[axis];
        part
    }

    /// The same elements in row-major order under a shape of the same size, if strides can express that.
    pub fn reshape(&self, shape: &[usize]) -> Option<Self> {
        if self.size() == 0 {
            // No buffer bounds the offset of an empty view, so slices and reshapes in turn could overflow it.
            return Some(Self::contiguous(shape));
        }
        let mut result = Self { shape: dims(shape), strides: repeated(0, shape.len()), offset: self.offset };
        let mut old = self.shape.iter().zip(&self.strides).rev().filter(|(extent, _)| **extent != 1);
        // A run of evenly spaced elements that the new axes have not used up.
        let (mut left, mut step) = (1, 0);
        for (slot, &extent) in result.strides.iter_mut().zip(shape).rev() {
            // The comparisons save a division in the usual cases.
            while extent != 1 && left != extent && (left < extent || left % extent != 0) {
                let (&more, &stride) = old.next()?;
                if left == 1 {
                    step = stride;
                } else if stride != step * left as isize {
                    return None;
                }
                left *= more;
            }
            *slot = step;
            step *= extent as isize;
            left = if left == extent { 1 } else { left / extent };
        }
        Some(result)
    }
}
