//! How callers write integers and shapes.

use super::{Dims, checked_size};
use crate::error::{Result, ensure, error};

/// An axis, extent or shift: an integer literal, or a variable of type `usize`, `isize`, `i32` or `i64`.
///
/// ```
/// # use cuarray::prelude::*;
/// let x = Device::cpu().zeros::<f32>([2, 3])?;
/// let last: usize = x.ndim() - 1;
/// assert_eq!(x.expand_dims(last).shape()?, x.expand_dims(-2).shape()?);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[diagnostic::on_unimplemented(message = "`{Self}` is not a `usize`, `isize`, `i32` or `i64`")]
pub trait IntoIsize: Copy {
    #[doc(hidden)]
    fn into_i128(self) -> i128;

    /// The value, or the nearest that an `isize` holds.
    ///
    /// ```
    /// # use cuarray::IntoIsize;
    /// assert_eq!(usize::MAX.into_isize(), isize::MAX); // where `as` would give -1
    /// ```
    #[inline]
    fn into_isize(self) -> isize {
        self.into_i128().clamp(isize::MIN as i128, isize::MAX as i128) as isize
    }
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl IntoIsize for $type {
            #[inline]
            fn into_i128(self) -> i128 {
                self as i128
            }
        }

        impl NewShape for $type {
            fn into_extents(self) -> Dims<isize> {
                [self].into_extents()
            }
        }
    )*};
}
integers!(i32 i64 isize usize);

/// The extents that `reshape` takes, of which one may be -1: `[2, 3]`, `(n, -1)`, `-1`, `()`, a slice or a `Vec`.
///
/// ```
/// # use cuarray::prelude::*;
/// let x = Device::cpu().zeros::<f32>([4, 6])?;
/// assert_eq!(x.reshape((x.shape()[0], 2, -1)).shape()?, [4, 2, 3]); // a tuple can mix `usize` and -1
/// assert_eq!(x.reshape(-1).shape()?, [24]);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[diagnostic::on_unimplemented(message = "`{Self}` is not a shape", note = "write `[2, 3]` or `(n, -1)`")]
pub trait NewShape {
    #[doc(hidden)]
    fn into_extents(self) -> Dims<isize>;
}

macro_rules! lists {
    ($([$($generics:tt)*] $type:ty,)*) => {$(
        impl<I: IntoIsize, $($generics)*> NewShape for $type {
            fn into_extents(self) -> Dims<isize> {
                self.iter().map(|extent| extent.into_isize()).collect()
            }
        }
    )*};
}
lists!([const N: usize] [I; N], [] &[I], [] Vec<I>, [] &Vec<I>,);

macro_rules! tuples {
    (@one $($I:ident $i:ident)*) => {
        impl<$($I: IntoIsize),*> NewShape for ($($I,)*) {
            fn into_extents(self) -> Dims<isize> {
                let ($($i,)*) = self;
                Dims::from([$($i.into_isize()),*])
            }
        }
    };
    () => { tuples!(@one); };
    ($I:ident $i:ident $($rest:ident)*) => {
        tuples!(@one $I $i $($rest)*);
        tuples!($($rest)*);
    };
}
tuples!(A a B b C c D d E e F f G g H h);

/// Replaces a -1 with the extent that keeps the size of `from`.
pub(crate) fn infer_shape(from: &[usize], to: &[isize]) -> Result<Dims> {
    let mut unknown = (0..to.len()).filter(|&axis| to[axis] < 0);
    let mut shape: Dims = to.iter().map(|extent| extent.unsigned_abs()).collect();
    let Some(axis) = unknown.next() else { return Ok(shape) };
    ensure!(
        to[axis] == -1 && unknown.next().is_none(),
        Shape,
        "shape {to:?} may have one extent of -1, and no other that is negative"
    );
    let (size, known) = (from.iter().product::<usize>(), checked_size(&shape)?);
    let extent = size.checked_div(known).filter(|extent| extent * known == size);
    shape[axis] =
        extent.ok_or_else(|| error!(Shape, "cannot reshape {from:?}, with {size} elements, to {to:?}"))?;
    Ok(shape)
}
