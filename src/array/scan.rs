//! Running sums and products.

use super::Expr;
use crate::dtype::Element;
use crate::graph::Lazy;
use crate::layout::IntoIsize;
use crate::op::Reducer;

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
}
