//! Scans, sorting, and the indexing and statistics that depend on the order of values.

use super::{Array, AsExpr, Expr, Operand};
use crate::dtype::{DType, Element, Real};
use crate::error::{Result, Site, ensure};
use crate::graph::order::{Runs, Sample};
use crate::graph::{self, Lazy};
use crate::layout::{Axes, IntoIsize};
use crate::op::Reducer;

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

/// The `q` of [`Expr::quantile`]: one `f64`, or a list of them, which gives the result a new first axis.
///
/// ```
/// # use cuarray::prelude::*;
/// let x = Device::cpu().zeros::<f32>([5, 3])?;
/// assert_eq!(x.quantile(0.5, 0).shape()?, [3]);
/// assert_eq!(x.quantile([0.5], 0).shape()?, [1, 3]);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not hold quantiles",
    note = "write `0.5` or `[0.25, 0.75]`"
)]
pub trait Quantiles {
    #[doc(hidden)]
    fn list(&self) -> &[f64];

    #[doc(hidden)]
    const IS_LIST: bool = true;
}

impl Quantiles for f64 {
    const IS_LIST: bool = false;

    fn list(&self) -> &[f64] {
        std::slice::from_ref(self)
    }
}

macro_rules! lists {
    ($([$($generics:tt)*] $type:ty,)*) => {$(
        impl<$($generics)*> Quantiles for $type {
            fn list(&self) -> &[f64] {
                &self[..]
            }
        }
    )*};
}
lists!([const N: usize] [f64; N], [const N: usize] &[f64; N], [] &[f64], [] Vec<f64>, [] &Vec<f64>,);

impl<T: Element> Expr<T> {
    /// The running sum along `axis`. Integers and `bool` sum in 64 bits, and wrap.
    ///
    /// Floats are summed in double precision, and each result is rounded once.
    ///
    /// NumPy: `np.cumsum(x, axis)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[1_u8, 2, 3, 255], [2, 2])?;
    /// assert_eq!(x.cumsum(1).to_vec()?, [1_u64, 3, 3, 258]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the axis is out of range.
    #[doc(alias = "cumulative_sum")]
    #[track_caller]
    pub fn cumsum(&self, axis: impl IntoIsize) -> Expr<T::Sum> {
        Self::scan("cumsum", &self.lazy, Reducer::Sum, axis.into_isize())
    }

    /// The running product along `axis`. Integers and `bool` multiply in 64 bits, and wrap.
    ///
    /// NumPy: `np.cumprod(x, axis)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[100_i8, -100, 0, 5], [4])?;
    /// assert_eq!(x.cumprod(0).to_vec()?, [100_i64, -10_000, 0, 0]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the axis is out of range.
    #[doc(alias = "cumulative_prod")]
    #[track_caller]
    pub fn cumprod(&self, axis: impl IntoIsize) -> Expr<T::Sum> {
        Self::scan("cumprod", &self.lazy, Reducer::Product, axis.into_isize())
    }

    /// The [`cumsum`](Self::cumsum), with NaN counted as 0.
    ///
    /// NumPy: `np.nancumsum(x, axis)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[f32::NAN, 2.0, f32::NAN, 3.0], [4])?;
    /// assert_eq!(x.nancumsum(0).to_vec()?, [0.0, 2.0, 2.0, 5.0]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the axis is out of range.
    #[track_caller]
    pub fn nancumsum(&self, axis: impl IntoIsize) -> Expr<T::Sum> {
        Self::scan("nancumsum", &self.nan_as(0), Reducer::Sum, axis.into_isize())
    }

    /// The [`cumprod`](Self::cumprod), with NaN counted as 1.
    ///
    /// NumPy: `np.nancumprod(x, axis)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[f32::NAN, 2.0, f32::NAN, 3.0], [4])?;
    /// assert_eq!(x.nancumprod(0).to_vec()?, [1.0, 2.0, 2.0, 6.0]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the axis is out of range.
    #[track_caller]
    pub fn nancumprod(&self, axis: impl IntoIsize) -> Expr<T::Sum> {
        Self::scan("nancumprod", &self.nan_as(1), Reducer::Product, axis.into_isize())
    }

    fn nan_as(&self, neutral: u8) -> Lazy {
        let values = &self.lazy;
        if T::DTYPE.is_inexact() {
            values.isnan().select(&values.constant(neutral), values)
        } else {
            values.clone()
        }
    }

    #[track_caller]
    fn scan(op: &'static str, values: &Lazy, reducer: Reducer, axis: isize) -> Expr<T::Sum> {
        Expr::new(op, values.scan(reducer, axis).cast(T::Sum::DTYPE))
    }

    /// The entries where `mask` holds. The mask has the shape of the leading axes, which the result has as one.
    ///
    /// It waits for the device, since the data decides the shape.
    ///
    /// NumPy: `x[mask]`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[3_i32, -1, 4, -5], [2, 2])?;
    /// assert_eq!(x.compress(x.greater(0))?.to_vec()?, [3, 4]);
    /// assert_eq!(x.compress(x.sum(1).less(0))?.to_vec()?, [4, -5]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the mask has another shape, and as for [`eval`](Self::eval).
    #[doc(alias = "masked_select", alias = "extract")]
    #[track_caller]
    pub fn compress(&self, mask: impl AsExpr<Element = bool>) -> Result<Array<T>> {
        let site = Site::here("compress");
        site.blame(|| evaluated(&self.lazy.compress(&mask.as_expr().lazy)?))
    }

    /// For each axis, the indices of the elements that are not zero, in row-major order.
    ///
    /// It waits for the device, since the data decides the shape.
    ///
    /// NumPy: `np.nonzero(x)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let indices = Device::cpu().array(&[0, 7, 9, 0], [2, 2])?.nonzero()?;
    /// assert_eq!((indices[0].to_vec()?, indices[1].to_vec()?), (vec![0, 1], vec![1, 0]));
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are no axes, and as for [`eval`](Self::eval).
    #[doc(alias = "argwhere", alias = "flatnonzero")]
    #[track_caller]
    pub fn nonzero(&self) -> Result<Vec<Array<i64>>> {
        Site::here("nonzero").blame(|| {
            let (shape, mask) = (self.shape()?, self.lazy.reusable().cast(DType::Bool));
            ensure!(
                !shape.is_empty(),
                Shape,
                "an array with no axes has no indices; reshape it to [1] first"
            );
            let mut rest = mask.true_positions(mask.count_true()?);
            let mut indices = Vec::new();
            for &extent in shape[1..].iter().rev() {
                let (extent, flat) = (rest.constant(extent as u64), rest);
                rest = &flat / &extent;
                indices.push(flat - &rest * extent);
            }
            all_evaluated(&indices.into_iter().chain([rest]).rev().collect::<Vec<_>>())
        })
    }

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
        Site::here("unique").blame(|| evaluated(&Runs::new(&self.lazy, true)?.values()))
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
            Ok((evaluated(&runs.values())?, evaluated(&runs.lengths())?))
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
            Ok((evaluated(&runs.values())?, evaluated(&inverse)?))
        })
    }

    /// The middle value along `axes`, or the mean of the middle two; NaN if there is one, or if they are empty.
    ///
    /// NumPy: `np.median(x, axes)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[10_u8, 255, 30, 25], [4])?;
    /// assert_eq!(x.median(..).item()?, 27.5);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if an axis is out of range or named twice.
    #[track_caller]
    pub fn median(&self, axes: impl Axes) -> Expr<T::Mean> {
        self.statistic("median", axes, false, Sample::median)
    }

    /// The [`median`](Self::median) of what is not NaN; NaN if all is.
    ///
    /// NumPy: `np.nanmedian(x, axes)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[10.0, f32::NAN, 30.0, 20.0, 50.0], [5])?;
    /// assert!(x.median(..).item()?.is_nan());
    /// assert_eq!(x.nanmedian(..).item()?, 25.0);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`median`](Self::median).
    #[track_caller]
    pub fn nanmedian(&self, axes: impl Axes) -> Expr<T::Mean> {
        self.statistic("nanmedian", axes, true, Sample::median)
    }

    #[track_caller]
    fn statistic(
        &self,
        op: &'static str,
        axes: impl Axes,
        skip_nan: bool,
        find: impl FnOnce(&Sample) -> Result<Lazy>,
    ) -> Expr<T::Mean> {
        let wide = Lazy::attempt(|| find(&Sample::new(&self.lazy, &axes.into_list(), skip_nan)?));
        Expr::new(op, wide.cast(T::Mean::DTYPE))
    }
}

impl<T: Real> Expr<T> {
    /// The value a fraction `q` of the way through the sorted values along `axes`, interpolated linearly; NaN if there
    /// is one, or if they are empty.
    ///
    /// NumPy: `np.quantile(x, q, axes)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[40_u8, 10, 20], [3])?;
    /// assert_eq!(x.quantile(0.75, ..).item()?, 30.0);
    /// assert_eq!(x.quantile([0.0, 0.25], ..).to_vec()?, [10.0, 15.0]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if a `q` is outside `0..=1`, or an axis is out of range or named twice.
    #[doc(alias = "percentile")]
    #[track_caller]
    pub fn quantile(&self, q: impl Quantiles, axes: impl Axes) -> Expr<T::Mean> {
        self.statistic("quantile", axes, false, |sample| Self::quantiles(sample, &q))
    }

    /// The [`quantile`](Self::quantile) of what is not NaN; NaN if all is.
    ///
    /// NumPy: `np.nanquantile(x, q, axes)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[10.0, f32::NAN, 30.0, f32::NAN], [2, 2])?;
    /// assert_eq!(x.nanquantile(0.25, 0).to_string(), "[15. nan]");
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`quantile`](Self::quantile).
    #[doc(alias = "nanpercentile")]
    #[track_caller]
    pub fn nanquantile(&self, q: impl Quantiles, axes: impl Axes) -> Expr<T::Mean> {
        self.statistic("nanquantile", axes, true, |sample| Self::quantiles(sample, &q))
    }

    fn quantiles<Q: Quantiles>(sample: &Sample, q: &Q) -> Result<Lazy> {
        if Q::IS_LIST { sample.quantiles(q.list(), T::Mean::DTYPE) } else { sample.quantile(q.list()[0]) }
    }
}

/// Unlike [`Expr::eval`], this leaves the blame for a failure to its caller.
fn evaluated<T: Element>(expression: &Lazy) -> Result<Array<T>> {
    graph::data(expression).map(Array::new)
}

fn all_evaluated<T: Element>(expressions: &[Lazy]) -> Result<Vec<Array<T>>> {
    let mut roots = expressions.iter().map(|lazy| lazy.node().cloned()).collect::<Result<Vec<_>>>()?;
    graph::evaluate(&mut roots)?;
    Ok(roots.into_iter().map(Array::new).collect())
}
