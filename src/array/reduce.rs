//! Reductions.

use super::Expr;
use crate::dtype::Element;
use crate::error::{Result, Site};
use crate::graph::Lazy;
use crate::graph::statistics::Slices;
use crate::layout::Axes;
use crate::op::Reducer;

/// The type of a variance or a norm.
type Spread<T> = <<T as Element>::Mean as Element>::Real;

macro_rules! reductions {
    ($(
        $(#[$doc:meta])* fn $name:ident($($parameter:ident: $type:ty)?) -> $output:ty = |$slices:ident, $site:pat_param| $body:expr;
        $(twin { $(#[$nan_doc:meta])* $nan_name:ident })?
    )*) => {
        impl<T: Element> Expr<T> {$(
            reductions!(@twins [($($parameter: $type)?) $output, |$slices, $site| $body]
                [$(#[$doc])* $name false] $([$(#[$nan_doc])* $nan_name true])?);
        )*}
    };
    (@twins $shared:tt $($twin:tt)+) => { $(reductions!(@method $shared $twin);)+ };
    (@method [($($parameter:ident: $type:ty)?) $output:ty, $body:expr] [$(#[$doc:meta])* $name:ident $skip_nan:literal]) => {
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self, axes: impl Axes $(, $parameter: $type)?) -> Expr<$output> {
            self.reduction(stringify!($name), axes, $skip_nan, $body)
        }
    };
}

reductions! {
    /// The sum along `axes`. Integers and `bool` sum in 64 bits, and wrap.
    ///
    /// NumPy: `np.sum(x, axes)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[1_u8, 2, 3, 255], [2, 2])?;
    /// assert_eq!(x.sum(1).to_vec()?, [3_u64, 258]);
    /// assert_eq!(x.sum(..).item()?, 261);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if an axis is out of range or named twice.
    fn sum() -> T::Sum = |slices, _| Ok(slices.sum());
    twin {
        /// The sum of what is not NaN; 0 if all is.
        ///
        /// NumPy: `np.nansum(x, axes)`.
        ///
        /// ```
        /// # use cuarray::prelude::*;
        /// let x = Device::cpu().array(&[1.5, f32::NAN, 2.0, f32::NAN], [2, 2])?;
        /// assert_eq!(x.nansum(0).to_vec()?, [3.5, 0.0]);
        /// # Ok::<(), cuarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// As for [`sum`](Self::sum).
        nansum
    }

    /// The product along `axes`. Integers and `bool` multiply in 64 bits, and wrap.
    ///
    /// NumPy: `np.prod(x, axes)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[100_i8, -100], [2])?;
    /// assert_eq!(x.prod(..).item()?, -10_000_i64);
    /// assert_eq!(x.slice(s![..0]).prod(..).item()?, 1);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`sum`](Self::sum).
    fn prod() -> T::Sum = |slices, _| Ok(slices.product());
    twin {
        /// The product of what is not NaN; 1 if all is.
        ///
        /// NumPy: `np.nanprod(x, axes)`.
        ///
        /// ```
        /// # use cuarray::prelude::*;
        /// let x = Device::cpu().array(&[1.5, f32::NAN, 2.0, f32::NAN], [2, 2])?;
        /// assert_eq!(x.nanprod(0).to_vec()?, [3.0, 1.0]);
        /// # Ok::<(), cuarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// As for [`sum`](Self::sum).
        nanprod
    }

    /// The mean along `axes`; NaN if they are empty. Integers and `bool` give `f64`.
    ///
    /// NumPy: `np.mean(x, axes)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[255_u8, 254, 0, 1], [2, 2])?;
    /// assert_eq!(x.mean(1).to_vec()?, [254.5, 0.5]);
    /// assert_eq!(x.greater(0).mean(..).item()?, 0.75); // the share that is true
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`sum`](Self::sum).
    fn mean() -> T::Mean = |slices, _| Ok(slices.mean());
    twin {
        /// The mean of what is not NaN; NaN if all is.
        ///
        /// NumPy: `np.nanmean(x, axes)`.
        ///
        /// ```
        /// # use cuarray::prelude::*;
        /// let x = Device::cpu().array(&[1.5, f32::NAN, 2.0, f32::NAN], [2, 2])?;
        /// assert_eq!(x.nanmean(1).to_vec()?, [1.5, 2.0]);
        /// assert_eq!(x.nanmean(0).to_string(), "[1.75  nan]");
        /// # Ok::<(), cuarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// As for [`sum`](Self::sum).
        nanmean
    }

    /// The variance along `axes`: the sum of squared deviations over the count less `ddof`.
    ///
    /// NumPy: `np.var(x, axes, ddof=ddof)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[30_001.0_f32, 30_002.0, 30_003.0], [3])?;
    /// assert_eq!(x.var(.., 0).item()?, 0.6666667); // a large mean costs no digits
    /// assert_eq!(x.var(.., 1).item()?, 1.0);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`sum`](Self::sum).
    fn var(ddof: usize) -> Spread<T> = |slices, _| Ok(slices.variance(ddof));
    twin {
        /// The variance of what is not NaN; NaN unless more than `ddof` values are left.
        ///
        /// NumPy: `np.nanvar(x, axes, ddof=ddof)`.
        ///
        /// ```
        /// # use cuarray::prelude::*;
        /// let x = Device::cpu().array(&[1.0, 5.0, f32::NAN, 3.0], [2, 2])?;
        /// assert_eq!(x.nanvar(1, 1).to_string(), "[ 8. nan]");
        /// # Ok::<(), cuarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// As for [`sum`](Self::sum).
        nanvar
    }

    /// The standard deviation along `axes`: the square root of [`var`](Self::var).
    ///
    /// NumPy: `np.std(x, axes, ddof=ddof)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let z = Device::cpu().array(&[Complex32::new(3.0, 4.0), Complex32::new(-3.0, -4.0)], [2])?;
    /// assert_eq!(z.std(.., 0).item()?, 5.0_f32); // the spread of complex numbers is real
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`sum`](Self::sum).
    fn std(ddof: usize) -> Spread<T> = |slices, _| Ok(slices.variance(ddof).sqrt());
    twin {
        /// The square root of [`nanvar`](Self::nanvar).
        ///
        /// NumPy: `np.nanstd(x, axes, ddof=ddof)`.
        ///
        /// ```
        /// # use cuarray::prelude::*;
        /// let x = Device::cpu().array(&[1.0, 5.0, f32::NAN, 3.0], [2, 2])?;
        /// assert_eq!(x.nanstd(1, 0).to_vec()?, [2.0, 0.0]);
        /// # Ok::<(), cuarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// As for [`sum`](Self::sum).
        nanstd
    }

    /// The least value along `axes`; NaN if there is one.
    ///
    /// Complex numbers are ordered by real part, then imaginary, and the first that has a NaN is the result.
    ///
    /// NumPy: `np.min(x, axes)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[4.0, 2.0, f32::NAN, 8.0], [2, 2])?;
    /// assert_eq!(x.min(1).to_string(), "[ 2. nan]");
    /// assert!(x.slice(s![..0]).min(..).item().is_err());
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if `axes` have no elements, and as for [`sum`](Self::sum).
    #[doc(alias = "amin")]
    fn min() -> T = |slices, _| slices.extremum(Reducer::Min);
    twin {
        /// The least value that is not NaN; NaN if all are.
        ///
        /// NumPy: `np.nanmin(x, axes)`.
        ///
        /// ```
        /// # use cuarray::prelude::*;
        /// let x = Device::cpu().array(&[4.0, 2.0, f32::NAN, 8.0], [2, 2])?;
        /// assert_eq!(x.nanmin(1).to_vec()?, [2.0, 8.0]);
        /// # Ok::<(), cuarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// As for [`min`](Self::min).
        nanmin
    }

    /// The greatest value along `axes`, by the rules of [`min`](Self::min).
    ///
    /// NumPy: `np.max(x, axes)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let z = [Complex32::new(1.0, 9.0), Complex32::new(2.0, -5.0), Complex32::new(2.0, -1.0)];
    /// assert_eq!(Device::cpu().array(&z, [3])?.max(..).item()?, Complex32::new(2.0, -1.0));
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`min`](Self::min).
    #[doc(alias = "amax")]
    fn max() -> T = |slices, _| slices.extremum(Reducer::Max);
    twin {
        /// The greatest value that is not NaN; NaN if all are.
        ///
        /// NumPy: `np.nanmax(x, axes)`.
        ///
        /// ```
        /// # use cuarray::prelude::*;
        /// let x = Device::cpu().array(&[f32::NEG_INFINITY, f32::NAN, f32::NAN, f32::NAN], [2, 2])?;
        /// assert_eq!(x.nanmax(1).to_string(), "[-inf  nan]");
        /// # Ok::<(), cuarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// As for [`min`](Self::min).
        nanmax
    }

    /// The first position of the [`min`](Self::min), counted in row-major order over `axes`.
    ///
    /// NumPy: `np.argmin(x, axes)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[5, 5, 1, 1], [2, 2])?;
    /// assert_eq!(x.argmin(0).to_vec()?, [1, 1]);
    /// assert_eq!(x.argmin(..).item()?, 2);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`min`](Self::min).
    fn argmin() -> i64 = |slices, site| slices.position(Reducer::ArgMin, site);
    twin {
        /// The first position of the [`nanmin`](Self::nanmin).
        ///
        /// NumPy: `np.nanargmin(x, axes)`.
        ///
        /// ```
        /// # use cuarray::prelude::*;
        /// let x = Device::cpu().array(&[f32::NAN, 6.0, f32::NAN, 2.0], [2, 2])?;
        /// assert_eq!(x.nanargmin(..).item()?, 3);
        /// assert!(x.nanargmin(0).eval().is_err());
        /// # Ok::<(), cuarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// When evaluated: if a slice has only NaN, and as for [`min`](Self::min).
        nanargmin
    }

    /// The first position of the [`max`](Self::max), counted in row-major order over `axes`.
    ///
    /// NumPy: `np.argmax(x, axes)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[4.0, f32::NAN, 8.0, f32::NAN], [4])?;
    /// assert_eq!(x.argmax(..).item()?, 1); // the first NaN
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`min`](Self::min).
    fn argmax() -> i64 = |slices, site| slices.position(Reducer::ArgMax, site);
    twin {
        /// The first position of the [`nanmax`](Self::nanmax).
        ///
        /// NumPy: `np.nanargmax(x, axes)`.
        ///
        /// ```
        /// # use cuarray::prelude::*;
        /// let x = Device::cpu().array(&[4.0, f32::NAN, 8.0, 8.0], [4])?;
        /// assert_eq!(x.nanargmax(..).item()?, 2);
        /// # Ok::<(), cuarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// When evaluated: if a slice has only NaN, and as for [`min`](Self::min).
        nanargmax
    }

    /// The Euclidean norm along `axes`. Squares that would overflow or underflow do not spoil it.
    ///
    /// NumPy: `np.linalg.vector_norm(x, axis=axes)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[3e19_f32, 4e19], [2])?;
    /// assert!(x.norm(..).isclose(5e19).item()?);
    /// assert_eq!(x.square().sum(..).sqrt().item()?, f32::INFINITY);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`sum`](Self::sum).
    fn norm() -> Spread<T> = |slices, _| Ok(slices.norm());

    /// `sum(|x|^ord)^(1 / ord)` along `axes`, or the greatest magnitude if `ord` is infinite. Powers that would
    /// overflow or underflow do not spoil it.
    ///
    /// NumPy: `np.linalg.vector_norm(x, axis=axes, ord=ord)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[3.0_f64, -4.0], [2])?;
    /// assert_eq!(x.vector_norm(.., 1.0).item()?, 7.0);
    /// assert_eq!(x.vector_norm(.., 1000.0).item()?, 4.0);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`sum`](Self::sum), and if `ord` is not greater than 0.
    fn vector_norm(ord: f64) -> Spread<T> = |slices, _| slices.power_norm(ord);

    /// Whether any value along `axes` is not zero.
    ///
    /// NumPy: `np.any(x, axes)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[0.0, -0.0, 0.0, f32::NAN], [2, 2])?;
    /// assert_eq!(x.any(1).to_vec()?, [false, true]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`sum`](Self::sum).
    fn any() -> bool = |slices, _| Ok(slices.nonzero(Reducer::Max));

    /// Whether no value along `axes` is zero.
    ///
    /// NumPy: `np.all(x, axes)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[1, -1, 0], [3])?;
    /// assert!(!x.all(..).item()?);
    /// assert!(x.slice(s![..0]).all(..).item()?); // true of no values
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`sum`](Self::sum).
    fn all() -> bool = |slices, _| Ok(slices.nonzero(Reducer::Min));

    /// How many values along `axes` are not zero.
    ///
    /// NumPy: `np.count_nonzero(x, axes)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[0.0, -0.0, 0.5, f32::NAN], [2, 2])?;
    /// assert_eq!(x.count_nonzero(1).to_vec()?, [0, 2]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`sum`](Self::sum).
    fn count_nonzero() -> i64 = |slices, _| Ok(slices.nonzero(Reducer::Sum));
}

impl<T: Element> Expr<T> {
    #[track_caller]
    fn reduction<U: Element>(
        &self,
        op: &'static str,
        axes: impl Axes,
        skip_nan: bool,
        reduce: impl FnOnce(&Slices, Site) -> Result<Lazy>,
    ) -> Expr<U> {
        let site = Site::here(op);
        let wide = Lazy::attempt(|| reduce(&Slices::new(&self.lazy, &axes.into_list(), skip_nan)?, site));
        Expr::new(op, wide.cast(U::DTYPE))
    }
}
