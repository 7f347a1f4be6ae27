//! What random numbers are made from.

use std::f64::consts::PI;

use super::scalar;

super::row::define_ops! {
    /// The Philox2x32-10 block of a counter. The key is the low half of `key`.
    PHILOX = fn philox(counter, key) -> Same where Integer, cost 12 {
        u64 => scalar::philox(counter, key as u32), "ops::philox(counter, u32(key))";
    }
    /// The high half of the 128-bit product.
    MULTIPLY_HIGH = fn multiply_high(x, y) -> Same where Integer, cost 4 {
        u64 => ((u128::from(x) * u128::from(y)) >> 64) as u64, "__umul64hi(x, y)";
    }
    /// `sin(pi * x)`, for `x` in `-1..=1`. A GPU needs no range reduction for it.
    SINPI = fn sinpi(x) -> Same where Float, cost 8 {
        float => (x as f64 * PI).sin() as T, "sinpi(x)", series sinpi;
    }
    /// `cos(pi * x)`, likewise.
    COSPI = fn cospi(x) -> Same where Float, cost 8 {
        float => (x as f64 * PI).cos() as T, "cospi(x)", series cospi;
    }
}
