//! Logarithms, and the powers, roots and inverse hyperbolic functions.

use std::f64::consts::{self, FRAC_1_SQRT_2};
use std::hint::select_unpredictable as select;

use num_traits::{WrappingAdd, WrappingSub};

use super::exponential::{LN_2, exp, split_exp};
use super::precision::{Precision, coefficients};

const LOG2_E: [f64; 3] = [consts::LOG2_E, 2.035_527_374_093_103_3e-17, 0.0];
const LOG10_E: [f64; 3] = [consts::LOG10_E, 1.098_319_650_216_765e-17, 0.0];

/// An integer `exponent`, and the `f` nearest 0 such that `x = 2^exponent * (1 + f)`.
#[inline(always)]
fn split<T: Precision>(x: T) -> (T, T) {
    let (one, no_fraction) = (T::one(), T::of((1_u64 << T::FRACTION) as f64));
    let biased = x.bits().wrapping_add(&(one.bits() - T::of(FRAC_1_SQRT_2).bits())) >> T::FRACTION;
    let exponent = T::with_bits(no_fraction.bits() | biased) - (no_fraction + T::of(T::BIAS.into()));
    let f = T::with_bits(x.bits().wrapping_sub(&(biased.wrapping_sub(&T::BIAS.into()) << T::FRACTION))) - one;
    (exponent, f.only_if((x >= T::min_positive_value()) & (x < T::infinity())))
}

/// `2 atanh(s) / s - 2`. With `s = f / (2 + f)`, that `2 atanh(s)` is `log(1 + f)`.
#[inline(always)]
fn excess<T: Precision>(s: T, terms: usize) -> T {
    s * s * (s * s).polynomial(coefficients!(11, 2.0 / 3.0, |n| (2.0 * n + 1.0) / (2.0 * n + 3.0)), terms)
}

/// `log(1 + f) - f`. The series' first term, `2s`, is `f - sf`.
#[inline(always)]
fn correction<T: Precision>(f: T, terms: usize) -> T {
    let s = f / (T::of(2.0) + f);
    s * (excess(s, terms) - f)
}

/// `log(x) + tail`.
#[inline(always)]
fn log_plus<T: Precision>(x: T, tail: T, terms: usize) -> T {
    let ((exponent, f), [high, low, _]) = (split(x), T::split(LN_2));
    exponent.mul_add(high, f + (correction(f, terms) + exponent.mul_add(low, tail)))
}

#[inline(always)]
pub fn log<T: Precision>(x: T) -> T {
    log_plus(x, T::neg_zero(), T::pick(4, 10))
}

#[inline(always)]
pub fn log2<T: Precision>(x: T) -> T {
    let ((exponent, f), [high, low, _]) = (split(x), T::split(LOG2_E));
    exponent + f.mul_add(high, correction(f, T::pick(4, 10)).mul_add(high, f * low))
}

#[inline(always)]
pub fn log1p<T: Precision>(x: T) -> T {
    let sum = T::one() + x;
    log_plus(sum, (x - (sum - T::one())) / sum, T::pick(4, 10)).copysign(x)
}

/// A logarithm with digits to spare, so that `log10` and `pow` are exact wherever they can be.
struct Extended {
    high: f64,
    low: f64,
    /// The only term that was rounded as an `f64`.
    rounded: f64,
}

#[inline(always)]
fn extended_log<T: Precision>(x: T) -> Extended {
    if T::pick(true, false) {
        return Extended { high: log_plus(x.into(), -0.0, 6), low: 0.0, rounded: 0.0 };
    }
    let (exponent, f) = split::<f64>(x.into());
    let (divisor, whole) = (2.0 + f, exponent * LN_2[0]);
    let inverse = 1.0 / divisor;
    let s = f * inverse;
    let s_tail = (s.mul_add(-divisor, f) - s * (2.0 - divisor + f)) * inverse;
    let (sum, rounded) = (whole + 2.0 * s, s * excess(s, 11));
    let tails = exponent.mul_add(LN_2[1], exponent.mul_add(LN_2[0], -whole)) + (whole - sum + 2.0 * s);
    let rest = rounded + (2.0 * s_tail).mul_add(s.mul_add(s, 1.0), tails);
    Extended { high: sum + rest, low: sum - (sum + rest) + rest, rounded }
}

#[inline(always)]
pub fn log10<T: Precision>(x: T) -> T {
    let Extended { high, low, .. } = extended_log(x);
    T::of(high.mul_add(LOG10_E[0], T::pick(-0.0, low.mul_add(LOG10_E[0], high * LOG10_E[1]))))
}

#[inline(always)]
pub fn pow<T: Precision>(x: T, y: T) -> T {
    let (Extended { high, low, rounded }, wide): (_, f64) = (extended_log(x.abs()), y.into());
    let product = wide * high;
    let tail = T::pick(-0.0, wide.mul_add(low, wide.mul_add(high, -product)));
    let (scale, rest) = split_exp(product, tail, T::pick(7, 12));
    let magnitude = T::of(scale.mul_add(rest, scale)).only_if(T::pick(true, (wide * rounded).abs() < 0.0625));
    let magnitude = select(x.is_zero() & (y > T::zero()), T::zero(), magnitude);
    let (half, is_whole) = (y * T::of(0.5), y == y.trunc());
    let signed = select(is_whole & (half != half.trunc()), magnitude.copysign(x), magnitude);
    signed.only_if(is_whole | (x >= T::zero()))
}

#[inline(always)]
pub fn cbrt<T: Precision>(x: T) -> T {
    let root = exp(log(x.abs()) * T::of(1.0 / 3.0)).copysign(x);
    // A step of Newton's method, from the exact residue.
    let square = root * root;
    let residue = root.mul_add(root, -square).mul_add(root, square.mul_add(root, -x));
    select(x.is_zero(), x, root - residue / (T::of(3.0) * square))
}

#[inline(always)]
pub fn hypot<T: Precision>(x: T, y: T) -> T {
    let squares = x.mul_add(x, y * y);
    let is_in_range = (squares > T::min_positive_value() / T::epsilon()) & (squares < T::infinity());
    squares.sqrt().only_if(is_in_range | (x.is_zero() & y.is_zero()))
}

#[inline(always)]
pub fn asinh<T: Precision>(x: T) -> T {
    log1p(x.abs() + x * x / (T::one() + x.mul_add(x, T::one()).sqrt())).copysign(x)
}

#[inline(always)]
pub fn acosh<T: Precision>(x: T) -> T {
    let t = x - T::one();
    log1p(t + t.mul_add(t, t + t).sqrt()).only_if(t >= T::zero())
}

#[inline(always)]
pub fn atanh<T: Precision>(x: T) -> T {
    let (a, twice) = (x.abs(), x.abs() + x.abs());
    let is_small = a < T::of(0.5);
    // 2a / (1 - a), of which only a part is rounded twice if it is small.
    let ratio = select(is_small, twice, T::zero()) + select(is_small, twice * a, twice) / (T::one() - a);
    (T::of(0.5) * log1p(ratio)).copysign(x)
}
