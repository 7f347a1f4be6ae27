//! Elementwise methods: one for each public row of the op tables, and those composed from them.

use super::{Expr, Operand};
use crate::dtype::*;
use crate::error::Site;
use crate::graph::Lazy;
use crate::op::{self, row::output_type};

/// The docs that follow a row's summary: its name in Python, its example and its errors.
macro_rules! row_docs {
    ($name:ident($x:ident $(, $y:ident)?) {
        #[example($module:ident($xs:literal $(, $ys:literal)?) => $printed:literal)]
        $($arms:tt)*
    }) => {
        concat!(
            row_docs!(@library $module), ": `", stringify!($module), ".", stringify!($name),
            "(", stringify!($x), $(", ", stringify!($y),)? ")`.\n\n",
            "```\n",
            "# use cuarray::prelude::*;\n",
            "let ", stringify!($x), " = Device::cpu().array(&", $xs, ", [3])?;\n",
            $("let ", stringify!($y), " = Device::cpu().array(&", $ys, ", [3])?;\n",)?
            "assert_eq!(", stringify!($x), ".", stringify!($name), "(", $("&", stringify!($y),)? ").to_string(), ",
            stringify!($printed), ");\n",
            "# Ok::<(), cuarray::Error>(())\n",
            "```",
            $("\n\n# Errors\nWhen evaluated: if this shape and that of `", stringify!($y), "` do not broadcast.",)?
        )
    };
    ($name:ident $parameters:tt $private_arms:tt) => { "Private: only compositions use it." };
    (@library np) => { "NumPy" };
    (@library special) => { "SciPy" };
}

macro_rules! define_methods {
    ($(
        $(#[$doc:meta])*
        $OP:ident = $vis:vis fn $name:ident($x:ident $(, $y:ident)*) -> $output:ident where $bound:ident, cost $cost:literal $arms:tt
    )*) => {
        // Rows that only compositions use are private here.
        #[allow(dead_code)]
        impl<T: Element> Expr<T> {$(
            $(#[$doc])*
            ///
            #[doc = row_docs!($name($x $(, $y)*) $arms)]
            #[track_caller]
            $vis fn $name(&self $(, $y: impl Operand<T>)*) -> Expr<output_type!($output)>
            where
                T: $bound,
                output_type!($output): Element,
            {
                Expr::new(stringify!($name), Lazy::$name(&self.lazy $(, &$y.into_expr().lazy)*))
            }
        )*}
    };
}
op::tables!(define_methods);

impl<T: Element> Expr<T> {
    /// Converts each element. Being fused, it costs no pass of its own.
    ///
    /// Floats go to integers as with Rust's `as`: they truncate and saturate, and NaN gives 0. Complex numbers go
    /// to real types by dropping the imaginary part, and anything that is not zero is `true`.
    ///
    /// NumPy: `x.astype(dtype)`, which leaves the result for a float out of range undefined.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[2.9, -1.0, 300.0, f32::NAN], [4])?;
    /// assert_eq!(x.astype::<u8>().to_vec()?, [2, 0, 255, 0]);
    /// assert_eq!(x.astype::<i32>().astype::<u8>().to_vec()?, [2, 255, 44, 0]); // integers wrap
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    #[track_caller]
    pub fn astype<U: Element>(&self) -> Expr<U> {
        Expr::new("astype", self.lazy.cast(U::DTYPE))
    }

    /// Limits each element to `low..=high`. NaN in any operand gives NaN, and `high` wins if it is below `low`.
    ///
    /// NumPy: `np.clip(x, low, high)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[-2.0, 0.5, 7.0, f32::NAN], [4])?;
    /// assert_eq!(x.clip(0.0, 1.0).to_string(), "[0.  0.5 1.  nan]");
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the shapes do not broadcast.
    #[doc(alias = "clamp")]
    #[track_caller]
    pub fn clip(&self, low: impl Operand<T>, high: impl Operand<T>) -> Self {
        Expr::new("clip", self.lazy.maximum(&low.into_expr().lazy).minimum(&high.into_expr().lazy))
    }

    /// Replaces NaN and each infinity with the given values. Complex numbers have each part replaced.
    ///
    /// NumPy: `np.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 2.0], [4])?;
    /// assert_eq!(x.nan_to_num_with(0.5, 9.0, -9.0).to_vec()?, [0.5, 9.0, -9.0, 2.0]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the shapes do not broadcast.
    #[track_caller]
    pub fn nan_to_num_with(
        &self,
        nan: impl Operand<T::Real>,
        posinf: impl Operand<T::Real>,
        neginf: impl Operand<T::Real>,
    ) -> Self {
        let (nan, posinf, neginf) = (nan.into_expr().lazy, posinf.into_expr().lazy, neginf.into_expr().lazy);
        Expr::new("nan_to_num_with", self.lazy.replace_nonfinite(&nan, &posinf, &neginf))
    }

    /// Whether each element is zero.
    ///
    /// NumPy: `np.logical_not(x)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[-0.0, 2.0, f32::NAN], [3])?;
    /// assert_eq!(x.logical_not().to_vec()?, [true, false, false]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    #[track_caller]
    pub fn logical_not(&self) -> Expr<bool> {
        let x = &self.lazy;
        Expr::new(
            "logical_not",
            if T::DTYPE == DType::Bool { x.bitwise_invert() } else { x.equal(&x.constant(0)) },
        )
    }

    /// Whether neither of each pair is zero.
    ///
    /// NumPy: `np.logical_and(x, other)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[0, 1, 2], [3])?;
    /// assert_eq!(x.logical_and(2).to_vec()?, [false, true, true]); // `1 & 2` is 0
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the shapes do not broadcast.
    #[track_caller]
    pub fn logical_and(&self, other: impl Operand<T>) -> Expr<bool> {
        self.logical("logical_and", other, Lazy::bitwise_and)
    }

    /// Whether either of each pair is not zero.
    ///
    /// NumPy: `np.logical_or(x, other)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[0.0, 0.0, f32::NAN], [3])?;
    /// assert_eq!(x.logical_or(x.flip(0)).to_vec()?, [true, false, true]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the shapes do not broadcast.
    #[track_caller]
    pub fn logical_or(&self, other: impl Operand<T>) -> Expr<bool> {
        self.logical("logical_or", other, Lazy::bitwise_or)
    }

    /// Whether exactly one of each pair is zero.
    ///
    /// NumPy: `np.logical_xor(x, other)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[0, 1, 2], [3])?;
    /// assert_eq!(x.logical_xor(2).to_vec()?, [true, false, false]); // `1 ^ 2` is 3
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the shapes do not broadcast.
    #[track_caller]
    pub fn logical_xor(&self, other: impl Operand<T>) -> Expr<bool> {
        self.logical("logical_xor", other, Lazy::bitwise_xor)
    }

    #[track_caller]
    fn logical(
        &self,
        op: &'static str,
        other: impl Operand<T>,
        join: fn(&Lazy, &Lazy) -> Lazy,
    ) -> Expr<bool> {
        Expr::new(op, join(&self.lazy.cast(DType::Bool), &other.into_expr().lazy.cast(DType::Bool)))
    }
}

impl<T: Number> Expr<T> {
    /// The same values: Python's unary `+`.
    ///
    /// NumPy: `np.positive(x)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// assert_eq!(Device::cpu().array(&[-3, 4], [2])?.positive().to_vec()?, [-3, 4]); // it is not `abs`
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn positive(&self) -> Self {
        self.clone()
    }

    /// Each element to the power `exponent`. Integers wrap. A scalar exponent of 2 is [`square`](Self::square).
    ///
    /// NumPy: `x ** exponent`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[0.0, 4.0, -4.0], [3])?;
    /// assert_eq!(x.pow(0.5).to_string(), "[ 0.  2. nan]");
    /// assert_eq!(x.pow(0.0).to_vec()?, [1.0, 1.0, 1.0]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the shapes do not broadcast, or an integer has a negative exponent.
    #[doc(alias = "power", alias = "powf")]
    #[track_caller]
    pub fn pow(&self, exponent: impl Operand<T>) -> Self {
        Expr::new("pow", self.lazy.pow(&exponent.into_expr().lazy, Site::here("pow")))
    }

    /// [`pow`](Self::pow) with a whole exponent, which need not fit in `T`.
    ///
    /// NumPy: `x ** exponent`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[7_i64, -2], [2])?;
    /// assert_eq!(x.powi(21).to_vec()?, [558_545_864_083_284_007, -2_097_152]);
    /// assert!(x.powi(-1).eval().is_err());
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if `T` is an integer and the exponent is negative.
    #[track_caller]
    pub fn powi(&self, exponent: i32) -> Self {
        Expr::new("powi", self.lazy.powi(exponent, Site::here("powi")))
    }
}

impl<T: Float> Expr<T> {
    /// `log(exp(self) + exp(other))`, with no overflow or underflow on the way.
    ///
    /// NumPy: `np.logaddexp(x, other)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[1000.0, f64::NEG_INFINITY], [2])?;
    /// assert_eq!(x.logaddexp(&x).to_string(), "[1000.69314718          -inf]");
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the shapes do not broadcast.
    #[track_caller]
    pub fn logaddexp(&self, other: impl Operand<T>) -> Self {
        let [x, y] = [&self.lazy, &other.into_expr().lazy].map(|operand| operand.cast(T::DTYPE.working()));
        Expr::new("logaddexp", x.logaddexp(&y).cast(T::DTYPE))
    }
}

/// Elements of `then` where `condition` holds, and of `otherwise` elsewhere.
///
/// NumPy: `np.where(condition, then, otherwise)`.
///
/// ```
/// # use cuarray::prelude::*;
/// let x = Device::cpu().array(&[4.0_f32, -4.0], [2])?;
/// assert_eq!(where_(x.greater(0.0), x.sqrt(), 0.0).to_vec()?, [2.0, 0.0]); // the NaN is not picked
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// When evaluated: if the shapes do not broadcast, or all three are scalars, which have no device.
#[doc(alias = "where")]
#[track_caller]
pub fn where_<T: Element>(
    condition: impl Operand<bool>,
    then: impl Operand<T>,
    otherwise: impl Operand<T>,
) -> Expr<T> {
    Expr::new("where", condition.into_expr().lazy.select(&then.into_expr().lazy, &otherwise.into_expr().lazy))
}
