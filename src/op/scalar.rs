//! The Rust bodies that are too long for a row. Each has a twin in `kernels/ops.cuh`.

use num_traits::{CheckedDiv, Float, PrimInt, WrappingMul, WrappingNeg, WrappingSub};

use crate::dtype::{Element, cast};

/// The quotient rounded down, and what it leaves.
#[inline(always)]
pub(super) fn divmod<T: Element + PrimInt + WrappingNeg + WrappingMul + WrappingSub>(x: T, y: T) -> (T, T) {
    let zero = T::zero();
    if const { size_of::<T>() <= 4 } {
        // Floats divide in vectors. A quotient that is not whole misses by 2^-32 of itself or more, which `f64` resolves.
        let floor = (cast::<T, f64>(x) / cast::<T, f64>(y)).floor();
        // Added to this, an integer lands in the low bits.
        let quotient: T = cast((floor + (3_u64 << 51) as f64).to_bits());
        return if y == zero { (zero, zero) } else { (quotient, x.wrapping_sub(&quotient.wrapping_mul(&y))) };
    }
    let Some(quotient) = CheckedDiv::checked_div(&x, &y) else {
        return (if y == zero { zero } else { x.wrapping_neg() }, zero);
    };
    let remainder = x % y;
    if remainder != zero && (remainder < zero) != (y < zero) {
        (quotient - T::one(), remainder + y)
    } else {
        (quotient, remainder)
    }
}

/// Python's `divmod`. The quotient comes from the exact remainder, as `floor(x / y)` can be one too high.
#[inline(always)]
pub(super) fn float_divmod<T: Float>(x: T, y: T) -> (T, T) {
    let (zero, one) = (T::zero(), T::one());
    let left = x % y;
    let borrows = left != zero && (left < zero) != (y < zero);
    let nearly = (x - left) / y - if borrows { one } else { zero };
    let below = nearly.floor();
    let quotient = if nearly - below > one / (one + one) { below + one } else { below };
    let remainder = if borrows { left + y } else { left };
    (if y == zero { x / y } else { quotient.copysign(x / y) }, remainder.copysign(y))
}

/// By repeated squaring.
#[inline(always)]
pub(super) fn power<T: Copy>(mut base: T, mut exponent: u64, one: T, multiply: impl Fn(T, T) -> T) -> T {
    let mut result = one;
    while exponent != 0 {
        if exponent & 1 == 1 {
            result = multiply(result, base);
        }
        base = multiply(base, base);
        exponent >>= 1;
    }
    result
}

/// `nextafter` for a 16-bit float.
#[inline(always)]
pub(super) fn next_half<T: Float + bytemuck::Pod>(x: T, y: T) -> T {
    let bits = bytemuck::cast::<T, u16>;
    if x.is_nan() {
        x
    } else if y.is_nan() || x == y {
        y
    } else if x.is_zero() {
        bytemuck::cast(bits(y) & 0x8000 | 1)
    } else {
        bytemuck::cast(if (x < y) == (x > T::zero()) { bits(x) + 1 } else { bits(x) - 1 })
    }
}

/// Philox2x32-10. Word 0 of the counter and of the result is the low half.
#[inline(always)]
pub(super) fn philox(counter: u64, mut key: u32) -> u64 {
    let (mut first, mut second) = (counter as u32, (counter >> 32) as u32);
    for _ in 0..10 {
        let product = u64::from(first) * 0xd256_d193;
        (first, second) = ((product >> 32) as u32 ^ key ^ second, product as u32);
        key = key.wrapping_add(0x9e37_79b9);
    }
    u64::from(second) << 32 | u64::from(first)
}

/// The bits of two normal `f32`s, the first in the low half. The block's low half gives the radius, and its top 24
/// bits the angle, from -π.
#[inline(always)]
pub(super) fn box_muller(block: u64) -> u64 {
    #[inline(always)]
    fn polynomial<const N: usize>(x: f32, lowest_first: [f32; N]) -> f32 {
        lowest_first[..N - 1].iter().rfold(lowest_first[N - 1], |sum, &next| sum * x + next)
    }
    const LOG: [f32; 9] = [
        -2.0,
        0.9999998,
        -0.666679,
        0.5000351,
        -0.39924133,
        0.33140978,
        -0.29836032,
        0.28615388,
        -0.17469874,
    ];
    const SINE: [f32; 4] = [std::f32::consts::FRAC_PI_2, -0.64596665, 0.079712205, -0.004685063];
    const COSINE: [f32; 4] = [1.0, -1.2336977, 0.2536032, -0.02041726];

    // The level is 2^exponent (1 + f) / 2^32, with 1 + f between the roots of a half and of two.
    let level = (block as u32 as f32 + 0.5).to_bits() as i32;
    let exponent = (level - 0x3f35_04f3) >> 23;
    let f = f32::from_bits((level - (exponent << 23)) as u32) - 1.0;
    let radius = ((exponent - 32) as f32 * (-2.0 * std::f32::consts::LN_2) + f * polynomial(f, LOG)).sqrt();

    // The top two bits of `nearest` count right angles, and `u` is what is left of one.
    let turn = (block >> 32) as u32 & !0xff;
    let (nearest, u) = (turn.wrapping_add(5 << 29), (turn << 2) as i32 as f32 / (1_u64 << 32) as f32);
    let (sine, cosine) = (u * polynomial(u * u, SINE), polynomial(u * u, COSINE));
    let (x, y) = if nearest >> 30 & 1 == 1 { (sine, cosine) } else { (cosine, sine) };
    let x = (radius * x).to_bits() ^ (nearest.wrapping_add(1 << 30) & 1 << 31);
    u64::from((radius * y).to_bits() ^ (nearest & 1 << 31)) << 32 | u64::from(x)
}
