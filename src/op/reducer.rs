//! The primitive reductions. Every other one is composed from these in `graph::statistics`.

use crate::dtype::DType;

/// A way to fold many values into one. None sees half precision, and skipped values count as the identity.
///
/// Each has one implementation for each device, of the same name: in `cpu` and in `kernels/reducers.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reducer {
    /// In the widest type of the kind. Integers wrap.
    Sum,
    /// In the widest type of the kind. Integers wrap.
    Product,
    /// NaN wins. Complex numbers are ordered by real part, then imaginary, and the lowest position wins a tie
    /// or among NaNs. The identity is the type's greatest value, or infinity.
    Min,
    Max,
    /// The lowest position that holds the `Min`; `i64::MAX` if there are no values.
    ArgMin,
    ArgMax,
    /// The sum of squared deviations of floats from their mean, in `f64`; 0 if there are no values.
    Deviance,
    /// The Euclidean norm of floats, with no overflow or underflow on the way.
    Norm,
    /// Likewise `sum(|x|^n)^(1 / n)`. For `f32`s, `n` is at most 4.
    PowerNorm(NormOrder),
    /// What a loop that moves values, and does not merge them, has found. It has no implementation of its own.
    Order(Statistic),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Statistic {
    Value,
    /// Where the value was in its line.
    Position,
    /// The value of the next rank, or the same one if only NaN follows.
    Next,
    /// How many values are not NaN.
    Count,
}

/// The order of a norm, in a byte: a small whole number, or a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NormOrder(pub u8);

impl NormOrder {
    /// Orders up to this stand for themselves, and each later one is twice the last.
    const SMALL: u8 = 64;

    /// The last order is 2^62, at which a norm rounds to the greatest magnitude.
    pub const COUNT: usize = Self::SMALL as usize + 57;

    /// `p` itself if it is small and whole, and else the next power of two, or the last.
    pub fn at_least(p: f64) -> Self {
        let is_enough = |order: &Self| {
            let n = order.get();
            n as f64 == p || (n as f64 > p && n.is_power_of_two())
        };
        let last = Self::COUNT as u8 - 1;
        (1..last).map(Self).find(is_enough).unwrap_or(Self(last))
    }

    pub const fn get(self) -> u64 {
        if self.0 <= Self::SMALL { self.0 as u64 } else { (Self::SMALL as u64) << (self.0 - Self::SMALL) }
    }
}

impl Reducer {
    pub fn output(self, input: DType) -> DType {
        match self {
            Self::Sum | Self::Product | Self::Deviance => input.widest(),
            Self::Min
            | Self::Max
            | Self::Norm
            | Self::PowerNorm(_)
            | Self::Order(Statistic::Value | Statistic::Next) => input,
            Self::ArgMin | Self::ArgMax | Self::Order(_) => DType::I64,
        }
    }

    /// Whether it takes each value's position, which lets a device visit the values in any order.
    pub fn takes_position(self, input: DType) -> bool {
        match self {
            Self::ArgMin | Self::ArgMax => true,
            Self::Min | Self::Max => input.is_complex(),
            _ => false,
        }
    }
}
