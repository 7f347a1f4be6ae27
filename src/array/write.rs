//! Changing arrays.

use super::{Array, Expr, Indices, Operand};
use crate::dtype::{Element, Number};
use crate::error::{Result, Site};
use crate::graph::Lazy;
use crate::layout::{IntoIsize, SliceItem, View};

/// Arrays are values: a write changes no other array or expression. It works in place unless another handle to the
/// buffer is alive, in which case the array moves to a buffer of its own, and
/// [`MemoryStats::copies_on_write`](crate::MemoryStats::copies_on_write) counts that.
///
/// What is written is as if all of it had been read first, and a write that fails changes nothing.
impl<T: Element> Array<T> {
    /// Assigns `value`, broadcast, to the part that [`s!`](crate::s) describes.
    ///
    /// NumPy: `x[items] = value`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let mut x = Device::cpu().zeros::<i32>([2, 2])?;
    /// let before = x.clone();
    /// x.set(s![.., 0], 7)?;
    /// assert_eq!((x.to_vec()?, before.to_vec()?), (vec![7, 0, 7, 0], vec![0; 4]));
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the slice is invalid, the value does not broadcast to it or is on another device, and as for
    /// [`eval`](Expr::eval).
    #[doc(alias = "assign", alias = "fill", alias = "copyto")]
    #[track_caller]
    pub fn set(&mut self, items: impl AsRef<[SliceItem]>, value: impl Operand<T>) -> Result<()> {
        self.assign("set", items.as_ref(), value.into_expr())
    }

    /// Replaces the elements with a function of them.
    ///
    /// NumPy: `x += y` and its kin, or `x[...] = value(x)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let mut x = Device::cpu().array(&[1, 2, 3, 4], [2, 2])?;
    /// x.update(|x| x + x.t())?;
    /// assert_eq!(x.to_vec()?, [2, 5, 5, 8]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`set`](Self::set).
    #[track_caller]
    pub fn update<V: Operand<T>>(&mut self, value: impl FnOnce(&Expr<T>) -> V) -> Result<()> {
        self.assign("update", &[], value(self).into_expr())
    }

    /// Assigns a function of the whole array to a part of it, with at most a temporary of the part's size.
    ///
    /// NumPy: `x[items] = value(x)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let mut x = Device::cpu().array(&[1, 2, 3], [3])?;
    /// x.update_slice(s![1..], |whole| whole.slice(s![..-1]))?;
    /// assert_eq!(x.to_vec()?, [1, 1, 2]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`set`](Self::set).
    #[track_caller]
    pub fn update_slice<V: Operand<T>>(
        &mut self,
        items: impl AsRef<[SliceItem]>,
        value: impl FnOnce(&Expr<T>) -> V,
    ) -> Result<()> {
        self.assign("update_slice", items.as_ref(), value(self).into_expr())
    }

    /// Assigns `values`, broadcast, to the entries that [`take`](Expr::take) would return. Of equal indices, the
    /// last wins.
    ///
    /// NumPy: `x[indices] = values`, or `x[:, indices] = values` for axis 1.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::cpu();
    /// let mut x = device.zeros::<i32>([3])?;
    /// x.put([0, -1, 0], device.array(&[1, 2, 3], [3])?, 0)?;
    /// assert_eq!(x.to_vec()?, [3, 0, 2]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the axis or an index is out of range, and as for [`set`](Self::set).
    #[doc(alias = "scatter")]
    #[track_caller]
    pub fn put(
        &mut self,
        indices: impl Indices,
        values: impl Operand<T>,
        axis: impl IntoIsize,
    ) -> Result<()> {
        self.scatter("put", Lazy::put, indices, values.into_expr(), axis.into_isize())
    }

    /// Adds `values`, broadcast, to the entries that [`take`](Expr::take) would return, once for each index.
    ///
    /// Floats are added in double precision and rounded once, to the same bits every time. Integers wrap.
    ///
    /// NumPy: `np.add.at(x, indices, values)`, for axis 0.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let mut counts = Device::cpu().zeros::<i32>([3])?;
    /// counts.add_at([0, 2, 0], 1, 0)?;
    /// assert_eq!(counts.to_vec()?, [2, 0, 1]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`put`](Self::put).
    #[doc(alias = "scatter_add", alias = "index_add")]
    #[track_caller]
    pub fn add_at(
        &mut self,
        indices: impl Indices,
        values: impl Operand<T>,
        axis: impl IntoIsize,
    ) -> Result<()>
    where
        T: Number,
    {
        self.scatter("add_at", Lazy::add_at, indices, values.into_expr(), axis.into_isize())
    }

    #[track_caller]
    fn assign(&mut self, op: &'static str, items: &[SliceItem], value: Expr<T>) -> Result<()> {
        Site::here(op).blame(|| {
            let part = View::slice(self.shape(), items)?.into();
            self.0.lazy.write(&part, value.lazy)
        })
    }

    #[track_caller]
    fn scatter(
        &mut self,
        op: &'static str,
        write: fn(&mut Lazy, Lazy, Lazy, isize, Site) -> Result<()>,
        indices: impl Indices,
        values: Expr<T>,
        axis: isize,
    ) -> Result<()> {
        let site = Site::here(op);
        site.blame(|| {
            let indices = indices.on(self.device())?;
            write(&mut self.0.lazy, indices.lazy, values.lazy, axis, site)
        })
    }
}
