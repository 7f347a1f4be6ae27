//! Powers of two that keep the work on points in range, and change none of their digits.

use std::ops::RangeInclusive;

use super::parameters::fold;
use crate::dtype::DType;
use crate::graph::Lazy;
use crate::op::Reducer;

/// Exponents whose powers of two, and their reciprocals, are normal.
pub(super) const ANY_EXPONENT: RangeInclusive<i32> = -1000..=1000;

/// The powers of two that bring `f64` magnitudes to about `2^target`, as far as these exponents can.
pub(super) fn scale_to(target: i32, magnitudes: &Lazy, exponents: RangeInclusive<i32>) -> Lazy {
    let number = |value: i32| magnitudes.constant(value);
    let exponent = number(target) - magnitudes.log2().floor();
    exponent.maximum(&number(*exponents.start())).minimum(&number(*exponents.end())).exp2()
}

/// Multiplies values by the power of 4 that brings the greatest to about `4^target`, and returns its square root.
pub(super) fn rescale(values: &mut [f64], target: i32) -> f64 {
    let greatest = values.iter().fold(0.0, |greatest, value| value.abs().max(greatest));
    let exponent = if greatest == 0.0 { 0 } else { target - libm::ilogb(greatest).div_euclid(2) };
    values.iter_mut().for_each(|value| *value = libm::scalbn(*value, 2 * exponent));
    libm::scalbn(1.0, exponent)
}

/// The greatest magnitude in each point, as `[.., points, 1]`.
fn sizes(points: &Lazy) -> Lazy {
    fold(&points.abs(), Reducer::Max, 1, true)
}

/// Points as `f64`s, each at a scale of its own where sums of its features neither overflow nor underflow.
pub(super) fn moderated(points: &Lazy) -> Lazy {
    points.then(|node| {
        let is_wide = node.dtype == DType::F64;
        Ok(if is_wide {
            points * scale_to(300, &sizes(points), ANY_EXPONENT)
        } else {
            points.cast(DType::F64)
        })
    })
}

/// For each point of this float type: 1, or a small power of two if weighted sums of its features could overflow.
pub(super) fn reductions(points: &Lazy, dtype: DType) -> Lazy {
    let sizes = sizes(&points.cast(dtype));
    let power_of_two = |exponent| sizes.constant(libm::scalbn(1.0, exponent));
    let (large, reduction) = if dtype == DType::F64 { (900, -100) } else { (80, -44) };
    sizes.greater(&power_of_two(large)).select(&power_of_two(reduction), &power_of_two(0))
}

/// `f64` points, their features multiplied by `factors`, at length 1. `dtype` is that of their distances.
pub(super) fn unit_vectors(points: &Lazy, factors: Option<&Lazy>, dtype: DType) -> Lazy {
    let weighted = |x: &Lazy| factors.map_or_else(|| x.clone(), |factors| x * factors);
    let length = |x: &Lazy| fold(&weighted(x), Reducer::Norm, 1, true);
    if dtype != DType::F64 {
        // A division for each point is quicker than one for each feature.
        return (weighted(points) * length(points).reciprocal()).cast(dtype);
    }
    // A length can overflow, or be subnormal. One pass finds it at two scales, and at one of them it does neither.
    let [up, down] = [64, -64].map(|exponent| points.constant(libm::scalbn(1.0, exponent)));
    let [long, short] = [&up, &down].map(|scale| length(&(points * scale)));
    let chosen = long.isfinite().select(&up.complex(&long), &down.complex(&short)).stored();
    weighted(&(points * chosen.real())) / chosen.imag()
}
