//! The circular functions and their inverses.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, PI, SQRT_2};
use std::hint::select_unpredictable as select;

use num_complex::Complex;
use num_traits::{One, WrappingAdd, Zero};

use super::precision::{Precision, coefficients};

const RIGHT_ANGLE: [f64; 3] = [FRAC_PI_2, 6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33];

/// The sine and cosine of what is left of `x` after a number of right angles, and bits that end with that number.
#[inline(always)]
fn reduced<T: Precision>(x: T) -> (T, T, T::Bits) {
    let ((k, bits), [high, middle, low]) = (x.nearest(FRAC_2_PI), T::split(RIGHT_ANGLE));
    // Further out, it would need more digits of π.
    let r =
        k.mul_add(-low, k.mul_add(-middle, k.mul_add(-high, x))).only_if(x.abs() < T::of(T::pick(1e5, 1e12)));
    let z = r * r;
    let sin = coefficients!(8, -1.0 / 6.0, |n| -1.0 / ((2.0 * n + 2.0) * (2.0 * n + 3.0)));
    let cos = coefficients!(8, -0.5, |n| -1.0 / ((2.0 * n + 1.0) * (2.0 * n + 2.0)));
    (
        (r * z).mul_add(z.polynomial(sin, T::pick(4, 8)), r),
        z.mul_add(z.polynomial(cos, T::pick(5, 8)), T::one()),
        bits,
    )
}

/// The sine of `x` and this many right angles more.
#[inline(always)]
fn turned_sin<T: Precision>(x: T, right_angles: u16) -> T {
    let (sin, cos, bits) = reduced(x);
    let quadrant = bits.wrapping_add(&right_angles.into());
    let sign = quadrant >> 1 << (8 * size_of::<T>() - 1);
    T::with_bits(select((quadrant & One::one()).is_zero(), sin, cos).bits() ^ sign)
}

#[inline(always)]
pub fn sin<T: Precision>(x: T) -> T {
    select(x.is_zero(), x, turned_sin(x, 0))
}

#[inline(always)]
pub fn cos<T: Precision>(x: T) -> T {
    turned_sin(x, 1)
}

#[inline(always)]
pub fn sin_pi<T: Precision>(x: T) -> T {
    sin(x * T::of(PI))
}

#[inline(always)]
pub fn cos_pi<T: Precision>(x: T) -> T {
    cos(x * T::of(PI))
}

#[inline(always)]
pub fn tan<T: Precision>(x: T) -> T {
    let (sin, cos, quadrant) = reduced(x);
    let is_even = (quadrant & One::one()).is_zero();
    select(x.is_zero(), x, select(is_even, sin, -cos) / select(is_even, cos, sin))
}

/// Two parts of `asin(|x|)` up to one half. Beyond that, as the flag says, of `acos(|x|) / 2`.
#[inline(always)]
fn small_asin<T: Precision>(x: T) -> (bool, T, T) {
    let (a, half) = (x.abs(), T::of(0.5));
    let z = select(a > half, a.mul_add(-half, half), x * x);
    let s = select(a > half, z.sqrt(), a);
    let series = coefficients!(24, 1.0 / 6.0, |n| (2.0 * n + 1.0) * (2.0 * n + 1.0)
        / ((2.0 * n + 2.0) * (2.0 * n + 3.0)));
    (a > half, s, s * z * z.polynomial(series, T::pick(9, 24)))
}

#[inline(always)]
pub fn asin<T: Precision>(x: T) -> T {
    let ((is_large, s, rest), [high, low, _]) = (small_asin(x), T::split(RIGHT_ANGLE));
    select(is_large, s.mul_add(T::of(-2.0), high) + rest.mul_add(T::of(-2.0), low), s + rest).copysign(x)
}

#[inline(always)]
pub fn acos<T: Precision>(x: T) -> T {
    let ((is_large, s, rest), [high, low, _]) = (small_asin(x), T::split(RIGHT_ANGLE));
    let angle = s + rest;
    let complement = high - (select(is_large, angle, angle.copysign(x)) - low);
    select(is_large, T::of(2.0) * select(x > T::zero(), angle, complement), complement)
}

#[inline(always)]
pub fn atan2<T: Precision>(y: T, x: T) -> T {
    let (a, b, steep, [high, low, _]) = (y.abs(), x.abs(), T::of(SQRT_2 + 1.0), T::split(RIGHT_ANGLE));
    // The angle is measured from the nearest multiple of π/4.
    let (is_low, is_high) = (a * steep < b, b * steep < a);
    let by_range = |low: T, middle, high| select(is_low, low, select(is_high, high, middle));
    let (turns, t) =
        (by_range(T::zero(), T::of(0.5), T::one()), by_range(a, a - b, -b) / by_range(b, a + b, a));
    let (turns, t) = (select(x < T::zero(), T::of(2.0) - turns, turns), select(x < T::zero(), -t, t));
    let series = coefficients!(20, -1.0 / 3.0, |n| -(2.0 * n + 1.0) / (2.0 * n + 3.0));
    let rest = (t * (t * t)).mul_add((t * t).polynomial(series, T::pick(8, 20)), turns * low);
    (turns.mul_add(high, t) + rest).copysign(y).only_if(a + b < T::infinity())
}

#[inline(always)]
pub fn atan<T: Precision>(x: T) -> T {
    atan2(x, T::one())
}

#[inline(always)]
pub fn angle<T: Precision>(z: Complex<T>) -> T {
    atan2(z.im, z.re)
}
