//! Sums and products. Each value is widened first, so `f32` input neither drifts nor overflows on the way.

use std::marker::PhantomData;

use num_complex::{Complex32, Complex64};

use super::monoid::{Counting, Monoid, fold_lanes, fold_tree, keep_wide};
use crate::cpu::lookahead::prefetch_beyond;
use crate::dtype::{DType, Element, cast};
use crate::op::lanes::vectorized;

/// A type with a 64-bit one of the same kind.
pub trait Widen: Element {
    type Wide: Element;

    fn add(a: Self::Wide, b: Self::Wide) -> Self::Wide;

    fn multiply(a: Self::Wide, b: Self::Wide) -> Self::Wide;
}

macro_rules! widen {
    ($($($type:ty),+ => $wide:ty, $add:path, $multiply:path;)*) => {$($(
        impl Widen for $type {
            type Wide = $wide;

            #[inline(always)]
            fn add(a: $wide, b: $wide) -> $wide {
                $add(a, b)
            }

            #[inline(always)]
            fn multiply(a: $wide, b: $wide) -> $wide {
                $multiply(a, b)
            }
        }
    )+)*};
}

widen! {
    bool, i8, i16, i32, i64 => i64, i64::wrapping_add, i64::wrapping_mul;
    u8, u16, u32, u64 => u64, u64::wrapping_add, u64::wrapping_mul;
    f32, f64 => f64, std::ops::Add::add, std::ops::Mul::mul;
    Complex32, Complex64 => Complex64, std::ops::Add::add, multiply_complex;
}

/// Multiplying by the identity must change nothing, though `0 * inf` is NaN.
fn multiply_complex(a: Complex64, b: Complex64) -> Complex64 {
    match (a == Complex64::ONE, b == Complex64::ONE) {
        (true, _) => b,
        (_, true) => a,
        _ => a * b,
    }
}

pub struct Sum<T>(PhantomData<T>);

impl<T: Widen> Monoid for Sum<T> {
    type Value = T;
    type State = T::Wide;
    type Output = T::Wide;

    const IS_FINISHED: bool = true;

    #[inline(always)]
    fn neutral() -> T {
        T::default()
    }

    #[inline(always)]
    fn lift(value: T) -> T::Wide {
        cast(value)
    }

    #[inline(always)]
    fn merge(state: T::Wide, later: T::Wide) -> T::Wide {
        T::add(state, later)
    }

    fn finish(state: T::Wide) -> T::Wide {
        state
    }

    #[inline(always)]
    fn fold(values: &[T]) -> T::Wide {
        if const { matches!(T::DTYPE, DType::Complex32) } {
            return cast(sum_parts(bytemuck::cast_slice(values)));
        }
        fold_lanes(values, T::Wide::default(), <Self as Monoid>::lift, T::add)
    }
}

impl Counting for Sum<bool> {
    #[inline(always)]
    fn of_count(trues: u32, _: usize) -> i64 {
        trues.into()
    }
}

/// Sums complex numbers as their parts lie. Left to itself, the compiler shuffles those apart.
#[inline(always)]
fn sum_parts(parts: &[f32]) -> Complex64 {
    let (blocks, rest) = parts.as_chunks::<32>();
    let mut lanes = [0.0; 32];
    for block in blocks {
        prefetch_beyond(block);
        for i in 0..lanes.len() {
            lanes[i] += f64::from(block[i]);
        }
    }
    let lanes: [Complex64; 16] = bytemuck::cast(keep_wide(lanes));
    let sum = fold_tree(std::array::from_fn(|i| lanes[i] + lanes[i + 8]), |a, b| a + b);
    rest.as_chunks().0.iter().fold(sum, |sum, &[re, im]| sum + Complex64::new(re.into(), im.into()))
}

/// Each product is rounded to `T`, as if it had been stored. The vectors have one length.
pub fn sum_of_products<T: Element + num_traits::Float>([x, y]: [&[T]; 2]) -> f64 {
    vectorized!(true, {
        let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<32>(), y.as_chunks::<32>());
        let mut lanes = [0.0; 32];
        for (x, y) in x.iter().zip(y) {
            prefetch_beyond(x);
            prefetch_beyond(y);
            for i in 0..lanes.len() {
                lanes[i] += cast::<T, f64>(x[i] * y[i]);
            }
        }
        let lanes = keep_wide(lanes);
        let eight = std::array::from_fn(|i| (lanes[i] + lanes[i + 8]) + (lanes[i + 16] + lanes[i + 24]));
        x_rest
            .iter()
            .zip(y_rest)
            .fold(fold_tree(eight, |a, b| a + b), |sum, (&x, &y)| sum + cast::<T, f64>(x * y))
    })
}

pub struct Product<T>(PhantomData<T>);

impl<T: Widen> Monoid for Product<T> {
    type Value = T;
    type State = T::Wide;
    type Output = T::Wide;

    const IS_FINISHED: bool = true;
    /// Four neighbouring `f32`s can be multiplied on their own, since that never leaves the range of `f64`.
    const VECTORIZES: bool = matches!(T::DTYPE, DType::F32);

    #[inline(always)]
    fn neutral() -> T {
        T::from_f64(1.0)
    }

    #[inline(always)]
    fn lift(value: T) -> T::Wide {
        cast(value)
    }

    #[inline(always)]
    fn merge(state: T::Wide, later: T::Wide) -> T::Wide {
        T::multiply(state, later)
    }

    fn finish(state: T::Wide) -> T::Wide {
        state
    }

    /// In order: lanes would part large factors from the small ones that alternate with them, and overflow.
    #[inline(always)]
    fn fold_lifted(mut values: &[T], lift: impl Fn(T) -> T::Wide) -> T::Wide {
        let mut state = cast(1_u8);
        if const { <Self as Monoid>::VECTORIZES } {
            let blocks;
            (blocks, values) = values.as_chunks::<64>();
            for block in blocks {
                prefetch_beyond(block);
                let mut fours = [state; 16];
                for (four, &[a, b, c, d]) in fours.iter_mut().zip(block.as_chunks().0) {
                    *four = T::multiply(T::multiply(lift(a), lift(b)), T::multiply(lift(c), lift(d)));
                }
                state = keep_wide(fours).into_iter().fold(state, T::multiply);
            }
        }
        values.iter().fold(state, |state, &value| T::multiply(state, lift(value)))
    }
}
