//! Elementwise functions that are composed from rows of the op tables.

use std::f64::consts::LN_2;

use num_complex::Complex64;

use super::{Fault, Lazy, complex};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, Site, ensure};

/// Powers of narrow floats up to this one are products in `f64`, which are quicker than `pow` and as exact.
const MULTIPLIED_POWERS: u32 = 16;

impl Lazy {
    /// `site` is blamed for a negative exponent in an array of integers.
    pub fn pow(&self, exponent: &Self, site: Site) -> Self {
        exponent.then(|node| {
            let known = exponent.as_scalar();
            if node.shape.is_empty() && known.is_some_and(|n| n.get::<Complex64>() == 2.0.into()) {
                return Ok(self.square());
            }
            let power = self.power(exponent);
            Ok(match known {
                _ if !node.dtype.is_signed_integer() => power,
                Some(n) => ensure_natural(n.get()).map(|()| power)?,
                None => {
                    // The flag is a valid index into one position only if it is 0, so adding it changes nothing.
                    let negative = exponent.signbit().bound(1, Some(Fault::NegativePower { site }));
                    power + negative.cast(node.dtype)
                }
            })
        })
    }

    pub fn powi(&self, exponent: i32, site: Site) -> Self {
        self.then(|node| {
            if !node.dtype.is_inexact() {
                ensure_natural(exponent.into())?;
            }
            let is_narrow_float = node.dtype.working() == DType::F32;
            if is_narrow_float && !matches!(exponent, 0 | 2) && exponent.unsigned_abs() <= MULTIPLIED_POWERS {
                return Ok(self.cast(DType::F64).multiplied(exponent).cast(node.dtype));
            }
            let fits = Scalar::new(exponent).cast(node.dtype).get::<f64>() == f64::from(exponent);
            let base = if fits { self.clone() } else { self.cast(node.dtype.widest()) };
            let power = if node.dtype.is_complex() && exponent != 2 {
                complex::powi(&base, exponent)
            } else {
                base.pow(&base.constant(exponent), site)
            };
            Ok(power.cast(node.dtype))
        })
    }

    /// A power other than 0, by squaring.
    fn multiplied(&self, exponent: i32) -> Self {
        match exponent {
            1 => self.clone(),
            _ if exponent < 0 => self.multiplied(-exponent).reciprocal(),
            _ if exponent % 2 == 0 => self.multiplied(exponent / 2).square(),
            _ => self.multiplied(exponent - 1) * self,
        }
    }

    pub fn logaddexp(&self, other: &Self) -> Self {
        // Equal infinities have no difference.
        let excess = (self - other).abs().negative().exp().log1p();
        self.maximum(other) + self.equal(other).select(&self.constant(LN_2), &excess)
    }

    /// The operands are floats or complex numbers.
    pub fn isclose(&self, other: &Self, rtol: f64, atol: f64, equal_nan: bool) -> Self {
        let size = other.abs();
        let allowed = size.constant(atol) + size.constant(rtol) * &size;
        let close = ((self - other).abs().less_equal(&allowed) & other.isfinite()) | self.equal(other);
        if equal_nan { close | (self.isnan() & other.isnan()) } else { close }
    }

    /// The replacements are real.
    pub fn replace_nonfinite(&self, nan: &Self, posinf: &Self, neginf: &Self) -> Self {
        let replace = |x: &Self| {
            let finite = x.isinf().select(&x.less(&x.constant(0)).select(neginf, posinf), x);
            x.isnan().select(nan, &finite)
        };
        self.then(|node| {
            Ok(if node.dtype.is_complex() {
                replace(&self.real()).complex(&replace(&self.imag()))
            } else {
                replace(self)
            })
        })
    }
}

fn ensure_natural(exponent: i64) -> Result<()> {
    ensure!(exponent >= 0, Value, "an integer has a negative exponent, {exponent}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dtype::DType;
    use crate::graph::Kind;
    use crate::op;

    #[test]
    fn an_exponent_of_two_builds_a_square() {
        let site = Site::here("pow");
        for dtype in [DType::I8, DType::U64, DType::F16, DType::F32, DType::F64, DType::Complex32] {
            let x = Lazy::scalar(Scalar::new(3).cast(dtype));
            for power in [x.powi(2, site), x.pow(&x.constant(2.0), site)] {
                let kind = &power.node().unwrap().kind;
                assert!(matches!(kind, Kind::Apply(op) if **op == op::SQUARE), "for {dtype}");
            }
        }
    }
}
