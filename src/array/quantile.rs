//! Medians and quantiles.

use super::Expr;
use crate::dtype::{Element, Real};
use crate::error::Result;
use crate::graph::Lazy;
use crate::graph::order::Sample;
use crate::layout::Axes;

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
