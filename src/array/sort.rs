//! Sorting, and what follows from it: the greatest values, places in a sorted vector, and distinct values.

use super::{Array, Expr, Operand};
use crate::dtype::Element;
use crate::error::{Result, Site};
use crate::graph::Lazy;
use crate::graph::order::Runs;
use crate::layout::IntoIsize;

/// Which of the places beside equal values [`Expr::searchsorted_with`] gives.
///
/// NumPy: the `side` of `np.searchsorted`.
///
/// ```
/// # use cuarray::{Side, prelude::*};
/// let x = Device::cpu().array(&[10, 20, 20, 30], [4])?;
/// let equal = x.searchsorted_with(20, Side::Right) - x.searchsorted_with(20, Side::Left);
/// assert_eq!(equal.item()?, 2);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Side {
    /// The one before them.
    #[default]
    Left,
    /// The one after them.
    Right,
}

impl<T: Element> Expr<T> {
    /// The values in rising order along `axis`. Equal values keep their order, both zeros are equal, and NaN is last.
    ///
    /// Complex numbers are ordered by real part, then imaginary; those with a NaN come last, as in NumPy.
    ///
    /// NumPy: `np.sort(x, axis, stable=True)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[f32::NAN, 0.0, f32::INFINITY, -0.0, -7.0], [5])?;
    /// assert_eq!(x.sort(-1).to_string(), "[-7.  0. -0. inf nan]");
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the axis is out of range.
    #[track_caller]
    pub fn sort(&self, axis: impl IntoIsize) -> Self {
        Self::new("sort", Lazy::attempt(|| Ok(self.lazy.sorted(axis.into_isize())?.values)))
    }

    /// The positions along `axis` that the values of [`sort`](Self::sort) come from.
    ///
    /// NumPy: `np.argsort(x, axis, stable=True)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[0.0, -f32::NAN, -0.0, -7.0, f32::INFINITY], [5])?;
    /// assert_eq!(x.argsort(-1).to_vec()?, [3, 0, 2, 4, 1]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the axis is out of range.
    #[track_caller]
    pub fn argsort(&self, axis: impl IntoIsize) -> Expr<i64> {
        Expr::new("argsort", Lazy::attempt(|| Ok(self.lazy.sorted(axis.into_isize())?.positions)))
    }

    /// The `k` greatest values along `axis`, in falling order, and their positions. NaN is the greatest of all, and of
    /// equal values the first comes first.
    ///
    /// Pass the pair to [`eval`](crate::eval) to find both at once.
    ///
    /// PyTorch: `x.topk(k, axis)`. NumPy's nearest is `np.argpartition`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let (values, positions) = eval(Device::cpu().array(&[5, 9, 1, 9], [4])?.topk(3, 0))?;
    /// assert_eq!((values.to_vec()?, positions.to_vec()?), (vec![9, 9, 5], vec![1, 3, 0]));
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the axis is out of range, or `k` is more than its length.
    #[doc(alias = "top_k", alias = "partition", alias = "argpartition")]
    #[track_caller]
    pub fn topk(&self, k: usize, axis: impl IntoIsize) -> (Self, Expr<i64>) {
        let (values, positions) = match self.lazy.top(k, axis.into_isize(), true) {
            Ok(top) => (top.values, top.positions),
            Err(error) => (error.clone().into(), error.into()),
        };
        (Self::new("topk", values), Expr::new("topk", positions))
    }

    /// For each of `values`, the first place in this vector where it could go. The vector is in the order of
    /// [`sort`](Self::sort).
    ///
    /// NumPy: `np.searchsorted(x, values)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::cpu();
    /// let edges = device.array(&[10, 20, 20, 30], [4])?;
    /// assert_eq!(edges.searchsorted(device.array(&[5, 20, 99], [3])?).to_vec()?, [0, 1, 4]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if this does not have exactly one axis. Its order is not checked.
    #[doc(alias = "digitize", alias = "bucketize")]
    #[track_caller]
    pub fn searchsorted(&self, values: impl Operand<T>) -> Expr<i64> {
        self.searchsorted_with(values, Side::Left)
    }

    /// Like [`searchsorted`](Self::searchsorted), on either side of equal values.
    ///
    /// NumPy: `np.searchsorted(x, values, side)`.
    ///
    /// ```
    /// # use cuarray::{Side, prelude::*};
    /// let edges = Device::cpu().array(&[10, 20, 20, 30], [4])?;
    /// assert_eq!(edges.searchsorted_with(&edges, Side::Right).to_vec()?, [1, 3, 3, 4]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`searchsorted`](Self::searchsorted).
    #[track_caller]
    pub fn searchsorted_with(&self, values: impl Operand<T>, side: Side) -> Expr<i64> {
        Expr::new("searchsorted", self.lazy.searchsorted(&values.into_expr().lazy, side == Side::Right))
    }

    /// The distinct values of the whole array, in the order of [`sort`](Self::sort). All NaNs count as one.
    ///
    /// It waits for the device, since the data decides the shape.
    ///
    /// NumPy: `np.unique(x)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[f32::NAN, 7.0, 2.0, 7.0, f32::NAN, 2.0], [2, 3])?;
    /// assert_eq!(x.unique()?.to_string(), "[ 2.  7. nan]");
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`eval`](Self::eval).
    #[doc(alias = "unique_values")]
    #[track_caller]
    pub fn unique(&self) -> Result<Array<T>> {
        Site::here("unique").blame(|| Array::evaluate(&Runs::new(&self.lazy, true)?.values()))
    }

    /// The [`unique`](Self::unique) values, and how often each occurs. Here, as in NumPy, every NaN is distinct.
    ///
    /// NumPy: `np.unique_counts(x)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let (values, counts) = Device::cpu().array(&[7, 2, 7, 7], [4])?.unique_counts()?;
    /// assert_eq!((values.to_vec()?, counts.to_vec()?), (vec![2, 7], vec![1, 3]));
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`eval`](Self::eval).
    #[track_caller]
    pub fn unique_counts(&self) -> Result<(Array<T>, Array<i64>)> {
        Site::here("unique_counts").blame(|| {
            let runs = Runs::new(&self.lazy, false)?;
            Ok((Array::evaluate(&runs.values())?, Array::evaluate(&runs.lengths())?))
        })
    }

    /// The [`unique`](Self::unique) values, and each element's index among them, in this array's shape. Here, as in
    /// NumPy, every NaN is distinct.
    ///
    /// NumPy: `np.unique_inverse(x)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[70, 20, 70, 50], [2, 2])?;
    /// let (values, inverse) = x.unique_inverse()?;
    /// assert_eq!((values.to_vec()?, inverse.to_vec()?), (vec![20, 50, 70], vec![2, 0, 2, 1]));
    /// assert_eq!(values.take(&inverse, 0).to_vec()?, x.to_vec()?);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`eval`](Self::eval).
    #[track_caller]
    pub fn unique_inverse(&self) -> Result<(Array<T>, Array<i64>)> {
        Site::here("unique_inverse").blame(|| {
            let (runs, inverse) = Runs::with_inverse(&self.lazy)?;
            Ok((Array::evaluate(&runs.values())?, Array::evaluate(&inverse)?))
        })
    }
}
