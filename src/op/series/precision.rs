//! What the series need of `f32` and `f64`.

use std::hint::select_unpredictable as select;

use num_traits::{Float, PrimInt, WrappingAdd, WrappingSub};

pub trait Precision: Float + Into<f64> {
    type Bits: PrimInt + WrappingAdd + WrappingSub + From<u16>;

    /// The bits after the point.
    const FRACTION: usize;
    const BIAS: u16;

    fn of(x: f64) -> Self;

    fn bits(self) -> Self::Bits;

    fn with_bits(bits: Self::Bits) -> Self;

    /// The first for `f32`, and the second for `f64`.
    #[inline(always)]
    fn pick<V>(narrow: V, wide: V) -> V {
        if size_of::<Self>() == size_of::<f32>() { narrow } else { wide }
    }

    /// A constant that is the sum of ever smaller `parts`, likewise in this type.
    #[inline(always)]
    fn split([high, middle, low]: [f64; 3]) -> [Self; 3] {
        let left = high - Self::of(high).into();
        let second = Self::of(left + middle);
        [Self::of(high), second, Self::of(left - second.into() + middle + low)]
    }

    /// The nearest integer to `self * factor`, which is small, and bits that end with that integer.
    #[inline(always)]
    fn nearest(self, factor: f64) -> (Self, Self::Bits) {
        let no_fraction = Self::of((3_u64 << (Self::FRACTION - 1)) as f64);
        let shifted = self.mul_add(Self::of(factor), no_fraction);
        (shifted - no_fraction, shifted.bits())
    }

    /// The polynomial with the first `len` of these coefficients, lowest first.
    #[inline(always)]
    fn polynomial<const N: usize>(self, coefficients: [f64; N], len: usize) -> Self {
        // Alternate terms make two chains, each half as long as Horner's one.
        let (mut highest, mut other) = (Self::of(coefficients[len - 1]), Self::of(coefficients[len - 2]));
        let (square, mut index) = (self * self, len - 2);
        while index > 0 {
            index -= 1;
            (highest, other) = (other, highest.mul_add(square, Self::of(coefficients[index])));
        }
        highest.mul_add(self, other)
    }

    /// This value where it is `covered`, and NaN elsewhere.
    #[inline(always)]
    fn only_if(self, covered: bool) -> Self {
        select(covered, self, Self::nan())
    }
}

macro_rules! precisions {
    ($($type:ty: $bits:ty),*) => {$(
        impl Precision for $type {
            type Bits = $bits;

            const FRACTION: usize = Self::MANTISSA_DIGITS as usize - 1;
            const BIAS: u16 = Self::MAX_EXP as u16 - 1;

            #[inline(always)]
            fn of(x: f64) -> Self {
                x as Self
            }

            #[inline(always)]
            fn bits(self) -> $bits {
                self.to_bits()
            }

            #[inline(always)]
            fn with_bits(bits: $bits) -> Self {
                Self::from_bits(bits)
            }
        }
    )*};
}
precisions!(f32: u32, f64: u64);

/// Coefficients that start with `$first`, each `$ratio` times the one before. `$n` counts from 1.
macro_rules! coefficients {
    ($len:literal, $first:expr, |$n:ident| $ratio:expr) => {
        const {
            let (mut terms, mut index) = ([$first; $len], 1);
            while index < $len {
                let $n = index as f64;
                terms[index] = terms[index - 1] * $ratio;
                index += 1;
            }
            terms
        }
    };
}
pub(super) use coefficients;
