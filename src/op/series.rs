//! Elementary functions with no branch or call, so that loops over them vectorise.
//!
//! Each reduces its argument and sums a Taylor series in `f64`, to as many terms as the element type `T` needs. It
//! gives NaN for the arguments that it does not cover, which then go to the row's own body. None fuses a multiply
//! with an add, so the bits are the same on every CPU.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, SQRT_2};
use std::hint::select_unpredictable as select;

/// What rounding took from `LN_2` and `FRAC_PI_2`.
const LN_2_TAIL: f64 = 2.319_046_813_846_299_6e-17;
const FRAC_PI_2_TAIL: f64 = 6.123_233_995_736_766e-17;

/// A number's leading 32 bits, whose product with an integer below 2²¹ is exact.
const fn head(x: f64) -> f64 {
    f64::from_bits(x.to_bits() >> 21 << 21)
}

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

/// The polynomial with these coefficients, lowest first; for `f32`, only the first `narrow` of them.
#[inline(always)]
fn polynomial<T, const N: usize>(x: f64, coefficients: [f64; N], narrow: usize) -> f64 {
    let len = if size_of::<T>() == size_of::<f32>() { narrow } else { N };
    // Alternate terms make two chains, each half as long as Horner's one.
    let (square, mut highest, mut other) = (x * x, coefficients[len - 1], coefficients[len - 2]);
    let mut index = len - 2;
    while index > 0 {
        index -= 1;
        (highest, other) = (other, highest * square + coefficients[index]);
    }
    highest * x + other
}

/// The nearest integer to `x`, which is small, and bits that end with that integer.
#[inline(always)]
fn nearest(x: f64) -> (f64, u64) {
    const NO_FRACTION: f64 = (3_u64 << 51) as f64;
    let shifted = x + NO_FRACTION;
    (shifted - NO_FRACTION, shifted.to_bits())
}

/// 2 to the power of the integer that `bits` end with.
#[inline(always)]
fn power_of_two(bits: u64) -> f64 {
    f64::from_bits(bits.wrapping_add(1023) << 52)
}

/// `exp(r) - 1` for `|r| <= ln(2) / 2`.
#[inline(always)]
fn small_expm1<T>(r: f64) -> f64 {
    r + r * r * polynomial::<T, _>(r, coefficients!(12, 0.5, |n| 1.0 / (n + 2.0)), 7)
}

/// `scale` and `rest` such that `exp(x) = scale * (1 + rest)`.
#[inline(always)]
fn split_exp<T>(x: f64) -> (f64, f64) {
    let (k, bits) = nearest(x * LOG2_E);
    let r = (x - k * head(LN_2)) - k * (LN_2 - head(LN_2) + LN_2_TAIL);
    (select(x.abs() < 708.0, power_of_two(bits), f64::NAN), small_expm1::<T>(r))
}

#[inline(always)]
pub fn exp<T>(x: f64) -> f64 {
    let (scale, rest) = split_exp::<T>(x);
    select(x < -750.0, 0.0, scale * (1.0 + rest))
}

#[inline(always)]
pub fn exp2<T>(x: f64) -> f64 {
    let (k, bits) = nearest(x);
    select(x.abs() < 1021.0, power_of_two(bits) * (1.0 + small_expm1::<T>((x - k) * LN_2)), f64::NAN)
}

#[inline(always)]
pub fn expm1<T>(x: f64) -> f64 {
    let (scale, rest) = split_exp::<T>(x);
    (scale * rest + (scale - 1.0)).copysign(x)
}

#[inline(always)]
pub fn tanh<T>(x: f64) -> f64 {
    let (a, z) = (x.abs(), x * x);
    // Either way only a small correction is rounded more than once: a - (a cosh a - sinh a) / cosh a, or
    // 1 - 2 / (exp 2a + 1).
    let excess =
        a * z * polynomial::<T, _>(z, coefficients!(9, 1.0 / 3.0, |n| 1.0 / (2.0 * n * (2.0 * n + 3.0))), 5);
    let cosh = polynomial::<T, _>(z, coefficients!(10, 1.0, |n| 1.0 / (2.0 * n * (2.0 * n - 1.0))), 6);
    let grown = exp::<T>(select(a > 20.0, 40.0, 2.0 * a));
    let by_range = |small: f64, large| select(a < 0.9, small, large);
    (by_range(a, 1.0) - by_range(excess, 2.0) / by_range(cosh, grown + 1.0)).copysign(x)
}

/// An integer `exponent` and `rest` such that `log(x) = exponent * ln(2) + rest`.
#[inline(always)]
fn split_log<T>(x: f64) -> (f64, f64) {
    const NO_FRACTION: f64 = (1_u64 << 52) as f64;
    let biased = x.to_bits().wrapping_add(1_f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let exponent = f64::from_bits(NO_FRACTION.to_bits() | biased) - (NO_FRACTION + 1023.0);
    let f = f64::from_bits(x.to_bits().wrapping_sub(biased.wrapping_sub(1023) << 52)) - 1.0;
    // log(1 + f) = 2 atanh(s), whose first term 2s is f - sf.
    let s = f / (2.0 + f);
    let series = coefficients!(10, 2.0 / 3.0, |n| (2.0 * n + 1.0) / (2.0 * n + 3.0));
    let rest = f - s * (f - s * s * polynomial::<T, _>(s * s, series, 5));
    (exponent, select((x >= f64::MIN_POSITIVE) & x.is_finite(), rest, f64::NAN))
}

#[inline(always)]
fn join_log(exponent: f64, rest: f64) -> f64 {
    exponent * head(LN_2) + (rest + exponent * (LN_2 - head(LN_2) + LN_2_TAIL))
}

#[inline(always)]
pub fn log<T>(x: f64) -> f64 {
    let (exponent, rest) = split_log::<T>(x);
    join_log(exponent, rest)
}

#[inline(always)]
pub fn log2<T>(x: f64) -> f64 {
    let (exponent, rest) = split_log::<T>(x);
    exponent + rest * LOG2_E
}

#[inline(always)]
pub fn log1p<T>(x: f64) -> f64 {
    let sum = 1.0 + x;
    let (exponent, rest) = split_log::<T>(sum);
    join_log(exponent, rest + (x - (sum - 1.0)) / sum).copysign(x)
}

/// The sine of `x` and this many right angles more.
#[inline(always)]
fn turned_sin<T>(x: f64, right_angles: u64) -> f64 {
    let (k, bits) = nearest(x * FRAC_2_PI);
    let r = (x - k * head(FRAC_PI_2)) - k * (FRAC_PI_2 - head(FRAC_PI_2)) - k * FRAC_PI_2_TAIL;
    let z = r * r;
    let sin_series = coefficients!(8, -1.0 / 6.0, |n| -1.0 / ((2.0 * n + 2.0) * (2.0 * n + 3.0)));
    let cos_series = coefficients!(8, -0.5, |n| -1.0 / ((2.0 * n + 1.0) * (2.0 * n + 2.0)));
    let sin = (r + r * z * polynomial::<T, _>(z, sin_series, 4)).copysign(r);
    let cos = 1.0 + z * polynomial::<T, _>(z, cos_series, 5);
    let quadrant = bits.wrapping_add(right_angles);
    let value = f64::from_bits(select(quadrant & 1 == 0, sin, cos).to_bits() ^ (quadrant >> 1 << 63));
    // Far out, or very near a multiple of a right angle, `r` would need more digits of π.
    select((x.abs() < 1e6) & ((r.abs() > 1e-9) | (k == 0.0)), value, f64::NAN)
}

#[inline(always)]
pub fn sin<T>(x: f64) -> f64 {
    select(x == 0.0, x, turned_sin::<T>(x, 0))
}

#[inline(always)]
pub fn cos<T>(x: f64) -> f64 {
    turned_sin::<T>(x, 1)
}

#[inline(always)]
pub fn sin_pi<T>(x: f64) -> f64 {
    sin::<T>(x * std::f64::consts::PI)
}

#[inline(always)]
pub fn cos_pi<T>(x: f64) -> f64 {
    cos::<T>(x * std::f64::consts::PI)
}

/// `asin(|x|)` up to one half. Beyond that, as the flag says, `acos(|x|) / 2`.
#[inline(always)]
fn small_asin<T>(x: f64) -> (bool, f64) {
    let is_large = x.abs() > 0.5;
    let z = select(is_large, 0.5 - 0.5 * x.abs(), x * x);
    let s = select(is_large, z.sqrt(), x.abs());
    let series = coefficients!(24, 1.0 / 6.0, |n| (2.0 * n + 1.0) * (2.0 * n + 1.0)
        / ((2.0 * n + 2.0) * (2.0 * n + 3.0)));
    (is_large, s + s * z * polynomial::<T, _>(z, series, 10))
}

#[inline(always)]
pub fn asin<T>(x: f64) -> f64 {
    let (is_large, angle) = small_asin::<T>(x);
    select(is_large, FRAC_PI_2 - 2.0 * angle + FRAC_PI_2_TAIL, angle).copysign(x)
}

#[inline(always)]
pub fn acos<T>(x: f64) -> f64 {
    let (is_large, angle) = small_asin::<T>(x);
    let complement = FRAC_PI_2 - (select(is_large, angle, angle.copysign(x)) - FRAC_PI_2_TAIL);
    select(is_large, 2.0 * select(x > 0.0, angle, complement), complement)
}

#[inline(always)]
pub fn atan<T>(x: f64) -> f64 {
    let a = x.abs();
    // The angle is measured from the nearest multiple of π/4.
    let (is_low, is_high) = (a < SQRT_2 - 1.0, a > SQRT_2 + 1.0);
    let by_range = |low: f64, middle, high| select(is_low, low, select(is_high, high, middle));
    let (eighths, t) = (by_range(0.0, 1.0, 2.0), by_range(a, a - 1.0, -1.0) / by_range(1.0, a + 1.0, a));
    let series = coefficients!(20, -1.0 / 3.0, |n| -(2.0 * n + 1.0) / (2.0 * n + 3.0));
    let rest = t * (t * t) * polynomial::<T, _>(t * t, series, 9) + eighths * (FRAC_PI_2_TAIL / 2.0);
    (eighths * FRAC_PI_4 + t + rest).copysign(x)
}
