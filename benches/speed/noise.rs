//! Well-mixed numbers with no period, made on the device.

use cuarray::prelude::*;

/// 2^64 over the golden ratio.
pub const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

/// One round of a hash.
pub fn mix(x: Expr<u64>) -> Expr<u64> {
    (&x ^ (&x >> 31)) * SPREAD
}

/// `size` numbers in `0..2^31`.
pub fn noise(device: &Device, size: usize, seed: u64) -> Result<Expr<u64>> {
    Ok(mix(mix(mix(device.arange(seed, seed + size as u64, 1)?.into()))) >> 33)
}
