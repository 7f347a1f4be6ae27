//! What random numbers are made from.

use num_traits::FloatConst;

use super::scalar;

super::row::define_ops! {
    /// The Philox2x32-10 block of a counter. The key is the low half of `key`.
    PHILOX = fn philox(counter, key) -> Same where Integer, cost 12 {
        u64 => scalar::philox(counter, key as u32), "ops::philox(counter, u32(key))";
    }
    /// The bits of two normal `f32`s, from a block.
    BOX_MULLER = fn box_muller(block) -> Same where Integer, cost 24 {
        u64 => scalar::box_muller(block), "ops::box_muller(block)";
    }
    /// The sine of `x` half turns. A GPU needs no long reduction for it, and shares the work with [`COS_PI`].
    SIN_PI = fn sin_pi(x) -> Same where Float, cost 6 {
        float => (x * T::PI()).sin(), "ops::half_turns(x).im", series sin_pi;
    }
    /// The cosine of `x` half turns.
    COS_PI = fn cos_pi(x) -> Same where Float, cost 6 {
        float => (x * T::PI()).cos(), "ops::half_turns(x).re", series cos_pi;
    }
    /// The high half of the 128-bit product.
    MULTIPLY_HIGH = fn multiply_high(x, y) -> Same where Integer, cost 4 {
        u64 => ((u128::from(x) * u128::from(y)) >> 64) as u64, "__umul64hi(x, y)";
    }
}
