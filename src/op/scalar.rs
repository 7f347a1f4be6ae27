//! The Rust bodies that are too long for a row. Each has a twin in `kernels/ops.cuh`.

use num_traits::{CheckedDiv, Float, PrimInt, WrappingNeg};

/// The quotient rounded down, and what it leaves.
#[inline(always)]
pub(super) fn divmod<T: PrimInt + WrappingNeg>(x: T, y: T) -> (T, T) {
    let zero = T::zero();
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
    use super::series::{cos, log, sin};
    const UNIT: f32 = 1.0 / (1_u64 << 32) as f32;
    let radius = (-2.0 * log((block as u32 as f32 + 0.5) * UNIT)).sqrt();

    // The top two bits of `nearest` count right angles, and the series cover all that can be left of one.
    let turn = (block >> 32) as u32 & !0xff;
    let nearest = turn.wrapping_add(5 << 29);
    let rest = (turn << 2) as i32 as f32 * (UNIT * std::f32::consts::FRAC_PI_2);
    let (sine, cosine) = (radius * sin(rest), radius * cos(rest));
    let (x, y) = if nearest >> 30 & 1 == 1 { (sine, cosine) } else { (cosine, sine) };
    let x = x.to_bits() ^ (nearest.wrapping_add(1 << 30) & 1 << 31);
    u64::from(y.to_bits() ^ (nearest & 1 << 31)) << 32 | u64::from(x)
}
