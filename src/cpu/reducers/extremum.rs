//! Least and greatest values. `MAX` says which.

use std::marker::PhantomData;

use num_complex::Complex;

use super::monoid::{Counting, Monoid, fold_lanes, keep_wide};
use crate::dtype::{DType, Element, cast};

/// A type with NumPy's order for extrema, in which NaN beats everything.
pub trait Ordered: Element {
    /// What is compared first.
    type Lead: Ordered + PartialOrd;

    /// The value that beats none.
    fn worst<const MAX: bool>() -> Self;

    /// NaN if the value has one.
    fn lead(self) -> Self::Lead;

    fn has_nan(self) -> bool;

    /// Whether neither has a NaN and this is the greater.
    fn exceeds(self, other: Self) -> bool;

    #[inline(always)]
    fn is_beyond<const MAX: bool>(self, other: Self) -> bool {
        if MAX { self.exceeds(other) } else { other.exceeds(self) }
    }

    #[inline(always)]
    fn beats<const MAX: bool>(self, other: Self) -> bool {
        (self.is_beyond::<MAX>(other) | self.has_nan()) & !other.has_nan()
    }
}

macro_rules! ordered {
    ($($($type:ty),+ => $least:expr, $greatest:expr;)*) => {$($(
        impl Ordered for $type {
            type Lead = Self;

            #[inline(always)]
            fn worst<const MAX: bool>() -> Self {
                if MAX { $least } else { $greatest }
            }

            #[inline(always)]
            fn lead(self) -> Self {
                self
            }

            #[inline(always)]
            fn has_nan(self) -> bool {
                self.partial_cmp(&self).is_none()
            }

            #[inline(always)]
            fn exceeds(self, other: Self) -> bool {
                self.gt(&other)
            }
        }
    )+)*};
}

ordered! {
    bool => false, true;
    i8, i16, i32, i64, u8, u16, u32, u64 => Self::MIN, Self::MAX;
    f32, f64 => Self::NEG_INFINITY, Self::INFINITY;
}

impl<T: Ordered + PartialOrd> Ordered for Complex<T>
where
    Self: Element,
{
    type Lead = T;

    #[inline(always)]
    fn worst<const MAX: bool>() -> Self {
        Self::new(T::worst::<MAX>(), T::worst::<MAX>())
    }

    #[inline(always)]
    fn lead(self) -> T {
        if self.im.has_nan() { self.im } else { self.re }
    }

    #[inline(always)]
    fn has_nan(self) -> bool {
        self.re.has_nan() | self.im.has_nan()
    }

    #[inline(always)]
    fn exceeds(self, other: Self) -> bool {
        (self.re > other.re) | ((self.re == other.re) & (self.im > other.im))
    }
}

/// The extremum of real values.
pub struct Extremum<T, const MAX: bool>(PhantomData<T>);

impl<T: Ordered, const MAX: bool> Monoid for Extremum<T, MAX> {
    type Value = T;
    type State = T;
    type Output = T;

    const IS_FINISHED: bool = true;

    #[inline(always)]
    fn neutral() -> T {
        T::worst::<MAX>()
    }

    #[inline(always)]
    fn lift(value: T) -> T {
        value
    }

    #[inline(always)]
    fn merge(state: T, later: T) -> T {
        if later.is_beyond::<MAX>(state) | later.has_nan() { later } else { state }
    }

    fn finish(state: T) -> T {
        state
    }

    #[inline(always)]
    fn fold(values: &[T]) -> T {
        extreme_lead::<T, T, MAX>(values, |value| value)
    }

    #[inline(always)]
    fn is_settled(state: T) -> bool {
        T::DTYPE == DType::Bool && state != T::worst::<MAX>()
    }
}

impl Counting for Extremum<bool, false> {
    #[inline(always)]
    fn of_count(trues: u32, len: usize) -> bool {
        trues as usize == len
    }
}

#[inline(always)]
pub(super) fn extreme_lead<T: Copy, L: Ordered, const MAX: bool>(values: &[T], lead: impl Fn(T) -> L) -> L {
    let merge = <Extremum<L, MAX> as Monoid>::merge;
    if const { L::DTYPE.is_inexact() } {
        return fold_lanes(values, L::worst::<MAX>(), lead, merge);
    }
    if const { size_of::<T>() == 1 }
        && let Some(last) = values.last_chunk::<128>()
    {
        // Bytes in the same order. A value may count twice, so the last block covers what the others leave.
        let flip = if matches!(L::DTYPE, DType::I8) { 0x80 } else { 0 };
        let merge = |a: u8, b: u8| if MAX { a.max(b) } else { a.min(b) };
        let byte = |value: T| cast::<L, u8>(lead(value)) ^ flip;
        let mut lanes = [0; 128];
        for i in 0..lanes.len() {
            lanes[i] = byte(last[i]);
        }
        for block in values.as_chunks::<128>().0 {
            for i in 0..lanes.len() {
                lanes[i] = merge(lanes[i], byte(block[i]));
            }
        }
        return cast(keep_wide(lanes).into_iter().fold(<u8 as Ordered>::worst::<MAX>(), merge) ^ flip);
    }
    if const { matches!(L::DTYPE, DType::Bool) } {
        let count: u32 = values.iter().map(|&value| cast::<L, u32>(lead(value))).sum();
        return cast(if MAX { count > 0 } else { count as usize == values.len() });
    }
    // The compiler may reorder integers by itself.
    let mut state = L::worst::<MAX>();
    for &value in values {
        state = merge(state, lead(value));
    }
    state
}

/// The extremum of the floats that are not NaN. A comparison with NaN fails, so it needs no test of its own.
pub struct ExtremeNumber<T, const MAX: bool>(PhantomData<T>);

impl<T: Ordered, const MAX: bool> Monoid for ExtremeNumber<T, MAX> {
    type Value = T;
    type State = T;
    type Output = T;

    const IS_FINISHED: bool = true;

    #[inline(always)]
    fn neutral() -> T {
        T::worst::<MAX>()
    }

    #[inline(always)]
    fn lift(value: T) -> T {
        Self::merge(T::worst::<MAX>(), value)
    }

    #[inline(always)]
    fn merge(state: T, later: T) -> T {
        if later.is_beyond::<MAX>(state) { later } else { state }
    }

    fn finish(state: T) -> T {
        state
    }

    #[inline(always)]
    fn fold(values: &[T]) -> T {
        fold_lanes(values, T::worst::<MAX>(), |value| value, Self::merge)
    }
}
