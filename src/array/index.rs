//! Picking elements by index.

use num_traits::PrimInt;

use super::{AsExpr, Expr, Operand};
use crate::device::{Device, lists};
use crate::dtype::{Element, Integer};
use crate::error::{Result, Site};
use crate::graph::Lazy;
use crate::layout::IntoIsize;

/// Positions along an axis: an array or expression of any integer type, a list on the host, or one integer.
///
/// Negative ones count from the end.
///
/// ```
/// # use cuarray::prelude::*;
/// let x = Device::cpu().array(&[30, 10, 20], [3])?;
/// assert_eq!(x.take(x.argsort(0), 0).to_vec()?, [10, 20, 30]);
/// assert_eq!(x.take(-1, 0).item()?, 20);
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// A mask is not a list of indices. It goes to [`compress`](Expr::compress):
///
/// ```compile_fail,E0277
/// fn pick(x: cuarray::Array<f32>) { let _ = x.take([true, false], 0); }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not hold indices",
    note = "pass an array or expression of integers, or a list such as `[0, -1]`"
)]
pub trait Indices {
    #[doc(hidden)]
    fn on(self, device: &Device) -> Result<Expr<i64>>;
}

impl<E: AsExpr<Element: Integer>> Indices for E {
    fn on(self, _: &Device) -> Result<Expr<i64>> {
        let indices = &self.as_expr().lazy;
        indices.node()?;
        Ok(Expr::new("astype", indices.as_index()))
    }
}

fn saturate(index: impl TryInto<i64>) -> i64 {
    index.try_into().unwrap_or(i64::MAX)
}

macro_rules! lists {
    ($([$($generics:tt)*] $type:ty,)*) => {$(
        impl<I: PrimInt + TryInto<i64>, $($generics)*> Indices for $type {
            fn on(self, device: &Device) -> Result<Expr<i64>> {
                let indices = lists::collect(self.iter().copied().map(saturate))?;
                // An error must leave here without a site, to blame the caller's call.
                Ok(Expr::new("array", Lazy::list(device, &indices).node()?.clone().into()))
            }
        }
    )*};
}
lists!([const N: usize] [I; N], [const N: usize] &[I; N], [] &[I], [] Vec<I>, [] &Vec<I>,);

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Indices for $type {
            fn on(self, _: &Device) -> Result<Expr<i64>> {
                Ok(saturate(self).into_expr())
            }
        }
    )*};
}
integers!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

impl<T: Element> Expr<T> {
    /// The entries at `indices` along `axis`, which the indices' axes replace. It fuses with what comes before and
    /// after.
    ///
    /// NumPy: `np.take(x, indices, axis)`, or `x[:, indices]` for axis 1.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// assert_eq!(x.take([-1, 0], 1).to_vec()?, [3, 1, 6, 4]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the axis is out of range, or an index that the result depends on is.
    #[track_caller]
    pub fn take(&self, indices: impl Indices, axis: impl IntoIsize) -> Self {
        self.gather("take", Lazy::take, indices, axis.into_isize())
    }

    /// For each line along `axis`, the entries at that line's `indices`, as for [`take`](Self::take).
    ///
    /// The indices have as many axes as this array, and the other axes broadcast.
    ///
    /// NumPy: `np.take_along_axis(x, indices, axis)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[1, 9, 7, 4], [2, 2])?;
    /// assert_eq!(x.take_along_axis(x.argmax(keep(1)), 1).to_vec()?, [9, 7]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the indices have another number of axes or do not broadcast, and as for [`take`](Self::take).
    #[doc(alias = "gather")]
    #[track_caller]
    pub fn take_along_axis(&self, indices: impl Indices, axis: impl IntoIsize) -> Self {
        self.gather("take_along_axis", Lazy::take_along_axis, indices, axis.into_isize())
    }

    #[track_caller]
    fn gather(
        &self,
        op: &'static str,
        build: fn(&Lazy, &Lazy, isize, Option<Site>) -> Lazy,
        indices: impl Indices,
        axis: isize,
    ) -> Self {
        let site = Some(Site::here(op));
        Self::new(op, Lazy::attempt(|| Ok(build(&self.lazy, &indices.on(self.device()?)?.lazy, axis, site))))
    }
}
