//! Element types as Rust types: their bounds, and the conversions between them.

use std::fmt;

use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use super::DType;

/// A type that arrays hold: `bool`, the integers, the floats and the complex numbers.
///
/// ```
/// # use cuarray::{Element, prelude::*};
/// fn total<T: Element>(x: &Expr<T>) -> Result<T::Sum> {
///     x.sum(..).item()
/// }
/// let x = Device::cpu().ones::<bool>([3])?;
/// assert_eq!(total(&x)?, 3_i64);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "an array cannot hold `{Self}`",
    note = "elements are bool, i8..i64, u8..u64, f16, bf16, f32, f64, Complex32 or Complex64"
)]
pub trait Element: sealed::Convert + Default + PartialEq + fmt::Debug + Send + Sync {
    /// This type, as a value.
    const DTYPE: DType;
    /// The type of a sum or product: 64 bits wide for `bool` and the integers.
    type Sum: Number;
    /// The type of a mean: `f64` for `bool` and the integers.
    type Mean: Inexact;
    /// The type of a complex number's parts; otherwise `Self`.
    type Real: Element;

    /// Converts as `astype` does. This is how generic code writes constants.
    ///
    /// ```
    /// # use cuarray::Element;
    /// assert_eq!((u8::from_f64(300.0), i32::from_f64(-2.9), bool::from_f64(0.5)), (255, -2, true));
    /// ```
    fn from_f64(value: f64) -> Self {
        cast(value)
    }
}

macro_rules! bounds {
    ($($(#[$doc:meta])* $name:ident: [$($super:tt)+], $message:literal, $($type:ty)+;)*) => {$(
        $(#[$doc])*
        #[diagnostic::on_unimplemented(message = $message, note = "`.astype::<U>()` converts, and costs nothing")]
        pub trait $name: $($super)+ {}
        $(impl $name for $type {})+
    )*};
}

bounds! {
    /// An element with arithmetic: any but `bool`.
    ///
    /// NumPy: `np.number`.
    ///
    /// ```
    /// # use cuarray::{Number, prelude::*};
    /// fn double<T: Number>(x: &Expr<T>) -> Expr<T> {
    ///     x * T::from_f64(2.0)
    /// }
    /// let x = Device::cpu().full([], 200_u8)?;
    /// assert_eq!(double(&x).item()?, 144);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    Number: [Element], "this operation needs numbers, not `{Self}`",
        i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 Complex32 Complex64;
    /// An integer or a float.
    ///
    /// NumPy: `np.integer` or `np.floating`.
    ///
    /// ```
    /// # use cuarray::{Real, prelude::*};
    /// fn is_odd<T: Real>(x: &Expr<T>) -> Expr<bool> {
    ///     (x % T::from_f64(2.0)).equal(T::from_f64(1.0))
    /// }
    /// let x = Device::cpu().array(&[-3.0, 2.5], [2])?;
    /// assert_eq!(is_odd(&x).to_vec()?, [true, false]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    Real: [Number + PartialOrd + Element<Real = Self>], "this operation needs integers or floats, not `{Self}`",
        i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64;
    /// A float or a complex number. Its [`Real`](Element::Real) type is a [`Float`].
    ///
    /// NumPy: `np.inexact`.
    ///
    /// ```
    /// # use cuarray::{Inexact, prelude::*};
    /// fn rms<T: Inexact>(x: &Expr<T>) -> Expr<T::Real> {
    ///     x.abs().square().mean(..).sqrt()
    /// }
    /// let x = Device::cpu().full([4], Complex32::new(3.0, 4.0))?;
    /// assert_eq!(rms(&x).item()?, 5.0);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    Inexact: [Number + sealed::Parts + Element<Sum = Self, Mean = Self, Real = <Self as sealed::Parts>::Part>], "this operation needs floats or complex numbers, not `{Self}`",
        f16 bf16 f32 f64 Complex32 Complex64;
    /// `f16`, `bf16`, `f32` or `f64`. Under this bound, sums, means and magnitudes are `T` again.
    ///
    /// NumPy: `np.floating`.
    ///
    /// ```
    /// # use cuarray::{Float, prelude::*};
    /// fn softmax<T: Float>(x: &Expr<T>) -> Expr<T> {
    ///     let weights = (x - x.max(keep(-1))).exp();
    ///     &weights / weights.sum(keep(-1))
    /// }
    /// let x = Device::cpu().full([2], 1000.0_f32)?;
    /// assert_eq!(softmax(&x).to_vec()?, [0.5, 0.5]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    Float: [Real + Inexact + Widen + sealed::Parts<Part = Self>], "this operation needs floats, not `{Self}`", f16 bf16 f32 f64;
    /// A signed or unsigned integer.
    ///
    /// NumPy: `np.integer`.
    ///
    /// ```
    /// # use cuarray::{Integer, prelude::*};
    /// fn halve<T: Integer>(x: &Expr<T>) -> Expr<T> {
    ///     x >> T::from_f64(1.0)
    /// }
    /// let x = Device::cpu().array(&[7, -7], [2])?;
    /// assert_eq!(halve(&x).to_vec()?, [3, -4]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    Integer: [Real + Bits], "this operation needs integers, not `{Self}`", i8 i16 i32 i64 u8 u16 u32 u64;
    /// An integer or `bool`.
    ///
    /// ```
    /// # use cuarray::{Bits, prelude::*};
    /// fn without<T: Bits>(x: &Expr<T>, mask: &Expr<T>) -> Expr<T> {
    ///     x & !mask
    /// }
    /// let x = Device::cpu().array(&[7_u8, 2], [2])?;
    /// assert_eq!(without(&x, &x.flip(0)).to_vec()?, [5, 0]);
    /// assert_eq!(without(&x.greater(0), &x.greater(2)).to_vec()?, [false, true]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    Bits: [Element], "this operation needs integers or bool, not `{Self}`", bool i8 i16 i32 i64 u8 u16 u32 u64;
}

/// A type of points, which names the type of their distances: any [`Float`], or `bool`.
///
/// ```
/// # use cuarray::{Widen, prelude::*};
/// fn diameter<T: Widen>(points: &Expr<T>) -> Result<T::Wide> {
///     pdist(points, Metric::Cityblock).max(..).item()
/// }
/// let points = Device::cpu().array(&[f16::MIN, f16::MAX], [2, 1])?;
/// assert_eq!(diameter(&points)?, 131_008.0_f32); // more than an `f16` holds
/// # Ok::<(), cuarray::Error>(())
/// ```
#[diagnostic::on_unimplemented(message = "distances need floats or bool, not `{Self}`")]
pub trait Widen: Element {
    /// `f32` for `f16` and `bf16`, and `f64` for `bool`; otherwise `Self`.
    type Wide: Float;
}

macro_rules! widen {
    ($($type:ty => $wide:ty),*) => {$(
        impl Widen for $type {
            type Wide = $wide;
        }
    )*};
}
widen!(bool => f64, f16 => f32, bf16 => f32, f32 => f32, f64 => f64);

pub(crate) mod sealed {
    /// Any element, held exactly.
    #[derive(Clone, Copy)]
    pub enum Exact {
        Signed(i64),
        Unsigned(u64),
        Float(f64),
        Complex(f64, f64),
    }

    /// Tells generic code that an inexact type's parts are floats. As a bound on `Inexact`, that would be a cycle.
    pub trait Parts {
        type Part: super::Float;
    }

    impl<T: super::Element<Real: super::Float>> Parts for T {
        type Part = T::Real;
    }

    pub trait Convert: bytemuck::NoUninit {
        const NAME: &'static str;
        fn exact(self) -> Exact;
        fn round(value: Exact) -> Self;
    }
}
use sealed::Exact;

/// `astype` on one element.
#[inline(always)]
pub(crate) fn cast<A: Element, B: Element>(value: A) -> B {
    B::round(value.exact())
}

macro_rules! elements {
    ($($type:ident: $dtype:ident, $sum:ty, $mean:ty, $real:ty, $exact:expr, $round:expr;)*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
            type Sum = $sum;
            type Mean = $mean;
            type Real = $real;
        }

        impl sealed::Convert for $type {
            const NAME: &'static str = stringify!($type);
            #[inline(always)]
            fn exact(self) -> Exact {
                $exact(self)
            }
            #[inline(always)]
            fn round(value: Exact) -> Self {
                $round(value)
            }
        }
    )*};
}

elements! {
    bool: Bool, i64, f64, Self, signed, is_nonzero;
    i8: I8, i64, f64, Self, signed, primitive;
    i16: I16, i64, f64, Self, signed, primitive;
    i32: I32, i64, f64, Self, signed, primitive;
    i64: I64, i64, f64, Self, signed, primitive;
    u8: U8, u64, f64, Self, signed, primitive;
    u16: U16, u64, f64, Self, signed, primitive;
    u32: U32, u64, f64, Self, signed, primitive;
    u64: U64, u64, f64, Self, Exact::Unsigned, primitive;
    f16: F16, Self, Self, Self, |x| float(f16::to_f32(x)), |x| f16::from_f32(round_to_odd(x));
    bf16: Bf16, Self, Self, Self, |x| float(bf16::to_f32(x)), |x| bf16::from_f32(round_to_odd(x));
    f32: F32, Self, Self, Self, float, primitive;
    f64: F64, Self, Self, Self, float, primitive;
    Complex32: Complex32, Self, Self, f32, complex, |x| Self::new(primitive(x), imaginary(x) as f32);
    Complex64: Complex64, Self, Self, f64, complex, |x| Self::new(primitive(x), imaginary(x));
}

#[inline(always)]
fn signed(value: impl Into<i64>) -> Exact {
    Exact::Signed(value.into())
}

#[inline(always)]
fn float(value: impl Into<f64>) -> Exact {
    Exact::Float(value.into())
}

#[inline(always)]
fn complex<T: Into<f64>>(value: num_complex::Complex<T>) -> Exact {
    Exact::Complex(value.re.into(), value.im.into())
}

#[inline(always)]
fn primitive<T: Copy + 'static>(value: Exact) -> T
where
    i64: num_traits::AsPrimitive<T>,
    u64: num_traits::AsPrimitive<T>,
    f64: num_traits::AsPrimitive<T>,
{
    use num_traits::AsPrimitive;
    match value {
        Exact::Signed(x) => x.as_(),
        Exact::Unsigned(x) => x.as_(),
        Exact::Float(x) | Exact::Complex(x, _) => x.as_(),
    }
}

#[inline(always)]
fn imaginary(value: Exact) -> f64 {
    if let Exact::Complex(_, im) = value { im } else { 0.0 }
}

#[inline(always)]
fn is_nonzero(value: Exact) -> bool {
    primitive::<f64>(value) != 0.0 || imaginary(value) != 0.0
}

/// Truncates and sets the last bit if any was lost, so that rounding on to a half rounds once.
#[inline(always)]
fn round_to_odd(value: Exact) -> f32 {
    let wide: f64 = primitive(value);
    let nearest = wide as f32;
    if f64::from(nearest) == wide || wide.is_nan() {
        return nearest;
    }
    let overshot = f64::from(nearest).abs() > wide.abs();
    f32::from_bits((nearest.to_bits() - u32::from(overshot)) | 1)
}
