//! The norm of any positive order, composed from a reducer whose order is whole.

use super::Lazy;
use crate::dtype::{DType, Scalar};
use crate::op::{NormOrder, Reducer};

/// `sum(|x|^p)^(1 / p)`, as a norm of whole order `n >= p` over the terms `|x|^(p / n)`. No term is further from 1
/// than its `x`, and the reducer keeps its own powers in range.
#[derive(Clone, Copy)]
pub(crate) struct PowerNorm {
    /// The type of the terms.
    pub dtype: DType,
    order: NormOrder,
    /// `p / n`, rounded to that type.
    exponent: f64,
}

impl PowerNorm {
    /// `p` is positive and finite, and `dtype` is the float type that the result is wanted in.
    pub fn new(p: f64, dtype: DType) -> Self {
        // A root of lower order magnifies rounding, and powers of higher order soon leave the range of an `f32`.
        let dtype = if (0.5..=4.0).contains(&p) { dtype } else { DType::F64 };
        let order = NormOrder::at_least(p);
        let exponent = Scalar::new((p / order.get() as f64).min(1.0)).cast(dtype).get();
        Self { dtype, order, exponent }
    }

    pub fn terms(self, values: &Lazy) -> Lazy {
        let values = values.cast(self.dtype);
        match (self.exponent, self.reducer()) {
            (1.0, Reducer::Norm | Reducer::PowerNorm(_)) => values,
            (1.0, _) => values.abs(),
            (0.5, _) => values.abs().sqrt(),
            (exponent, _) => values.abs().power(&values.constant(exponent)),
        }
    }

    /// What to multiply the terms by, for `sum(weights * |x|^p)`.
    pub fn factors(self, weights: &Lazy) -> Lazy {
        weights.power(&weights.constant((self.order.get() as f64).recip()))
    }

    pub fn reducer(self) -> Reducer {
        match self.order.get() {
            1 => Reducer::Sum,
            2 => Reducer::Norm,
            _ => Reducer::PowerNorm(self.order),
        }
    }

    /// The norm, given the fold of its terms.
    pub fn finish(self, folded: &Lazy) -> Lazy {
        let wide = folded.cast(DType::F64);
        match self.exponent {
            1.0 => folded.clone(),
            0.5 => wide.square(),
            exponent => wide.power(&wide.constant(exponent.recip())),
        }
    }
}
