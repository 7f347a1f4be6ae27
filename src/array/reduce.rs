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
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[1_u8, 2, 3, 255], [2, 2])?;
    /// assert_eq!(x.sum(1).to_vec()?, [3_u64, 258]);
    /// assert_eq!(x.sum(..).item()?, 261);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    fn sum() -> T::Sum = |slices, _| Ok(slices.sum());
    twin {
        /// The sum of what is not NaN; 0 if all is.
        nansum
    }

    /// The product along `axes`. Integers and `bool` multiply in 64 bits, and wrap.
    fn prod() -> T::Sum = |slices, _| Ok(slices.product());
    twin {
        /// The product of what is not NaN; 1 if all is.
        nanprod
    }

    /// The mean along `axes`; NaN if they are empty.
    fn mean() -> T::Mean = |slices, _| Ok(slices.mean());
    twin {
        /// The mean of what is not NaN; NaN if all is.
        nanmean
    }

    /// The variance along `axes`: the sum of squared deviations over the count less `ddof`.
    fn var(ddof: usize) -> Spread<T> = |slices, _| Ok(slices.variance(ddof));
    twin {
        /// The variance of what is not NaN; NaN unless more than `ddof` values are left.
        nanvar
    }

    /// The standard deviation along `axes`: the square root of [`var`](Self::var).
    fn std(ddof: usize) -> Spread<T> = |slices, _| Ok(slices.variance(ddof).sqrt());
    twin {
        /// The square root of [`nanvar`](Self::nanvar).
        nanstd
    }

    /// The least value along `axes`, which must not be empty; NaN if there is one.
    ///
    /// Complex numbers are ordered by real part, then imaginary, and the first that has a NaN is the result.
    #[doc(alias = "amin")]
    fn min() -> T = |slices, _| slices.extremum(Reducer::Min);
    twin {
        /// The least value that is not NaN; NaN if all are.
        nanmin
    }

    /// The greatest value along `axes`, by the rules of [`min`](Self::min).
    #[doc(alias = "amax")]
    fn max() -> T = |slices, _| slices.extremum(Reducer::Max);
    twin {
        /// The greatest value that is not NaN; NaN if all are.
        nanmax
    }

    /// The first position of the [`min`](Self::min), counted in row-major order over `axes`.
    fn argmin() -> i64 = |slices, site| slices.position(Reducer::ArgMin, site);
    twin {
        /// The first position of the [`nanmin`](Self::nanmin). A slice of only NaN is an error when evaluated.
        nanargmin
    }

    /// The first position of the [`max`](Self::max), counted in row-major order over `axes`.
    fn argmax() -> i64 = |slices, site| slices.position(Reducer::ArgMax, site);
    twin {
        /// The first position of the [`nanmax`](Self::nanmax). A slice of only NaN is an error when evaluated.
        nanargmax
    }

    /// The Euclidean norm along `axes`. Squares that would overflow or underflow do not spoil it.
    #[doc(alias = "vector_norm")]
    fn norm() -> Spread<T> = |slices, _| Ok(slices.norm());

    /// Whether any value along `axes` is not zero.
    fn any() -> bool = |slices, _| Ok(slices.nonzero(Reducer::Max));

    /// Whether no value along `axes` is zero.
    fn all() -> bool = |slices, _| Ok(slices.nonzero(Reducer::Min));

    /// How many values along `axes` are not zero.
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
