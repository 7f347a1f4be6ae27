//! Element types: as values for the untyped core, and as bounds for the typed shell.

mod element;
mod scalar;

use std::fmt;

pub use element::{Bits, Element, Float, Inexact, Integer, Number, Real, Widen};
pub(crate) use element::{cast, sealed};
pub(crate) use scalar::Scalar;

/// An element type, as a value. Each variant stands for the Rust type of its name.
///
/// NumPy: `np.dtype`, where a complex type is named for its whole width: `Complex32` is `complex64`.
///
/// ```
/// # use cuarray::{DType, Element, prelude::*};
/// assert_eq!(f16::DTYPE, DType::F16);
/// assert_eq!(DType::F16.to_string(), "f16");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum DType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
    Complex32,
    Complex64,
}

/// Evaluates `$body` with `$T` naming the Rust type of `$dtype`.
macro_rules! with_type {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::dtype::with_type!(@match $dtype, $T, $body,
            Bool bool, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64,
            F16 half::f16, Bf16 half::bf16, F32 f32, F64 f64,
            Complex32 num_complex::Complex32, Complex64 num_complex::Complex64)
    };
    (@match $dtype:expr, $T:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {
            $($crate::dtype::DType::$variant => {
                type $T = $type;
                $body
            })*
        }
    };
}
pub(crate) use with_type;

impl DType {
    #[cfg(any(test, feature = "npy", feature = "dlpack"))]
    pub(crate) const ALL: [Self; 15] = {
        use DType::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, Bf16, F32, F64, Complex32, Complex64]
    };

    /// Bytes in one element.
    ///
    /// NumPy: `dtype.itemsize`.
    ///
    /// ```
    /// # use cuarray::{DType, prelude::*};
    /// assert_eq!((DType::Bool.size(), DType::Complex32.size()), (1, 8));
    /// ```
    pub const fn size(self) -> usize {
        with_type!(self, T => size_of::<T>())
    }

    /// The type's name, in Rust and in the kernels.
    pub(crate) const fn name(self) -> &'static str {
        with_type!(self, T => <T as sealed::Convert>::NAME)
    }

    /// The type of a complex number's parts; otherwise the type itself.
    pub(crate) const fn real(self) -> Self {
        with_type!(self, T => <T as Element>::Real::DTYPE)
    }

    /// The complex type whose parts hold this type.
    pub(crate) const fn complex(self) -> Self {
        if matches!(self, Self::F64 | Self::Complex64) { Self::Complex64 } else { Self::Complex32 }
    }

    /// The type that arithmetic is done in: half precision is only a storage format.
    pub(crate) const fn working(self) -> Self {
        if self.is_half() { Self::F32 } else { self }
    }

    /// The 64-bit type of the same kind, which holds sums and products.
    pub(crate) const fn widest(self) -> Self {
        match self {
            Self::Bool | Self::I8 | Self::I16 | Self::I32 | Self::I64 => Self::I64,
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Self::U64,
            Self::F16 | Self::Bf16 | Self::F32 | Self::F64 => Self::F64,
            Self::Complex32 | Self::Complex64 => Self::Complex64,
        }
    }

    pub(crate) const fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub(crate) const fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16)
    }

    pub(crate) const fn is_complex(self) -> bool {
        matches!(self.widest(), Self::Complex64)
    }

    /// Whether the type has a NaN.
    pub(crate) const fn is_inexact(self) -> bool {
        matches!(self.widest(), Self::F64 | Self::Complex64)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
