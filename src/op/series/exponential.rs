//! Exponentials, and the functions that are made from them.

use std::f64::consts::{self, FRAC_2_SQRT_PI, LOG2_E};
use std::hint::select_unpredictable as select;

use num_traits::WrappingAdd;

use super::precision::{Precision, coefficients};

pub(super) const LN_2: [f64; 3] = [consts::LN_2, 2.319_046_813_846_299_6e-17, 0.0];

/// 2 to the power of the integer that `bits` end with.
#[inline(always)]
fn power_of_two<T: Precision>(bits: T::Bits) -> T {
    T::with_bits(bits.wrapping_add(&T::BIAS.into()) << T::FRACTION)
}

/// `exp(high + low) - 1`, for a sum no greater than `ln(2) / 2`.
#[inline(always)]
fn small_expm1<T: Precision>(high: T, low: T, terms: usize) -> T {
    let r = high + low;
    high + (r * r).mul_add(r.polynomial(coefficients!(12, 0.5, |n| 1.0 / (n + 2.0)), terms), low)
}

/// `scale` and `rest` such that `exp(x + tail) = scale * (1 + rest)`.
#[inline(always)]
pub(super) fn split_exp<T: Precision>(x: T, tail: T, terms: usize) -> (T, T) {
    let ((k, bits), [high, low, _]) = (x.nearest(LOG2_E), T::split(LN_2));
    let rest = small_expm1(k.mul_add(-high, x), k.mul_add(-low, tail), terms);
    (power_of_two::<T>(bits).only_if(x.abs() < T::of(T::pick(87.0, 708.0))), rest)
}

#[inline(always)]
pub fn exp<T: Precision>(x: T) -> T {
    let (scale, rest) = split_exp(x, T::neg_zero(), T::pick(6, 12));
    select(x < T::of(T::pick(-105.0, -750.0)), T::zero(), scale.mul_add(rest, scale))
}

#[inline(always)]
pub fn exp2<T: Precision>(x: T) -> T {
    let ((k, bits), [high, low, _]) = (x.nearest(1.0), T::split(LN_2));
    let (scale, rest) = (power_of_two::<T>(bits), small_expm1((x - k) * high, (x - k) * low, T::pick(6, 12)));
    scale.mul_add(rest, scale).only_if(x.abs() < T::of(f64::from(T::BIAS - 2)))
}

#[inline(always)]
pub fn expm1<T: Precision>(x: T) -> T {
    let (scale, rest) = split_exp(x, T::neg_zero(), T::pick(7, 12));
    scale.mul_add(rest, scale - T::one()).copysign(x)
}

#[inline(always)]
pub fn sinh<T: Precision>(x: T) -> T {
    let (a, z, grown) = (x.abs(), x * x, exp(x.abs()));
    let series = coefficients!(9, 1.0 / 6.0, |n| 1.0 / ((2.0 * n + 2.0) * (2.0 * n + 3.0)));
    let small = (a * z).mul_add(z.polynomial(series, T::pick(5, 9)), a);
    select(a < T::one(), small, grown.mul_add(T::of(0.5), T::of(-0.5) / grown)).copysign(x)
}

#[inline(always)]
pub fn cosh<T: Precision>(x: T) -> T {
    let grown = exp(x.abs());
    grown.mul_add(T::of(0.5), T::of(0.5) / grown)
}

#[inline(always)]
pub fn tanh<T: Precision>(x: T) -> T {
    let (a, z, one) = (x.abs(), x * x, T::one());
    // Either way only a small correction is rounded more than once: a - (a cosh a - sinh a) / cosh a, or
    // 1 - 2 / (exp 2a + 1).
    let excess = coefficients!(9, 1.0 / 3.0, |n| 1.0 / (2.0 * n * (2.0 * n + 3.0)));
    let excess = a * z * z.polynomial(excess, T::pick(5, 9));
    let cosh = z.polynomial(coefficients!(10, 1.0, |n| 1.0 / (2.0 * n * (2.0 * n - 1.0))), T::pick(6, 10));
    let grown = exp(select(a > T::of(20.0), T::of(40.0), a + a));
    let by_range = |small: T, large| select(a < T::of(0.9), small, large);
    (by_range(a, one) - by_range(excess, one + one) / by_range(cosh, grown + one)).copysign(x)
}

/// `erfc(x) * exp(x²)` in powers of `(x - 2) / (x + 2)`: Chebyshev interpolants from 1 to 4, and from 1 to 6.
const SCALED_ERFC: ([f64; 7], [f64; 16]) = (
    [
        0.25539567631050575,
        -0.4271859897684867,
        0.2416582015255602,
        -0.07896830612793473,
        0.0037323717589395444,
        0.006811140131085635,
        -0.0008379754387023134,
    ],
    [
        0.2553956763105057,
        -0.4271858474139585,
        0.24165819424248763,
        -0.07897858101571269,
        0.0037328924016564484,
        0.006997461739200575,
        -0.0008471431229415333,
        -0.0009819771114740715,
        4.355265359817883e-05,
        0.00017436477257256738,
        2.7560352756678313e-05,
        -2.7640727821912852e-05,
        -1.4166339069117108e-05,
        1.859427387429402e-06,
        4.146302183268488e-06,
        -2.22812957637235e-07,
    ],
);

#[inline(always)]
pub fn erf<T: Precision>(x: T) -> T {
    let (two, saturated) = (T::of(2.0), T::of(T::pick(4.0, 6.0)));
    let a = select(x.abs() > saturated, saturated, x.abs());
    let (z, t) = (a * a, (a - two) / (a + two));
    let series =
        coefficients!(17, -FRAC_2_SQRT_PI / 3.0, |n| -(2.0 * n + 1.0) / ((n + 1.0) * (2.0 * n + 3.0)));
    let small = a.mul_add(z.mul_add(z.polynomial(series, T::pick(9, 17)), T::of(FRAC_2_SQRT_PI - 1.0)), a);
    let scaled = T::pick(t.polynomial(SCALED_ERFC.0, 7), t.polynomial(SCALED_ERFC.1, 16));
    select(a < T::one(), small, exp(-z).mul_add(-scaled, T::one())).copysign(x)
}
