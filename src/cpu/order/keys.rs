//! The bits of real numbers as unsigned keys in NumPy's order: both zeros are equal, and NaN is last.

use num_traits::PrimInt;

use crate::dtype::DType;
use crate::op::lanes::vectorized;

pub trait Key: PrimInt + Send + Sync + 'static {
    const TOP_BIT: Self;
    fn widen(self) -> u128;
    fn truncate(wide: u128) -> Self;
}

macro_rules! keys {
    ($($type:ty)*) => {$(
        impl Key for $type {
            const TOP_BIT: Self = 1 << (Self::BITS - 1);

            #[inline(always)]
            fn widen(self) -> u128 {
                self.into()
            }

            #[inline(always)]
            fn truncate(wide: u128) -> Self {
                wide as Self
            }
        }
    )*};
}
keys!(u8 u16 u32 u64 u128);

/// Evaluates `$body` with `$K` naming the key of `$dtype`.
macro_rules! with_key {
    ($dtype:expr, $K:ident => $body:expr) => {
        with_key!(@match $dtype.size(), $K, $body, 1 u8, 2 u16, 4 u32, _ u64)
    };
    (@match $size:expr, $K:ident, $body:expr, $($bytes:tt $type:ty),*) => {
        match $size {
            $($bytes => {
                type $K = $type;
                $body
            })*
        }
    };
}
pub(super) use with_key;

#[derive(Clone, Copy)]
pub enum Coding<K> {
    Integer { sign: K },
    Float { infinity: K },
}

/// The zeros and the NaNs of a line, in order, as their keys do not tell them apart.
pub struct Ties<K> {
    zeros: Vec<K>,
    nans: Vec<K>,
}

impl<K: Key> Coding<K> {
    pub fn of(dtype: DType) -> Self {
        match dtype {
            DType::F32 => Self::Float { infinity: K::truncate(f32::INFINITY.to_bits().into()) },
            DType::F64 => Self::Float { infinity: K::truncate(f64::INFINITY.to_bits().into()) },
            _ => Self::Integer { sign: if dtype.is_signed_integer() { K::TOP_BIT } else { K::zero() } },
        }
    }

    #[inline(always)]
    fn encode(self, bits: K) -> K {
        match self {
            Self::Integer { sign } => bits ^ sign,
            Self::Float { infinity } if bits & !K::TOP_BIT > infinity => K::max_value(),
            Self::Float { .. } if bits > K::TOP_BIT => !bits,
            Self::Float { .. } => bits | K::TOP_BIT,
        }
    }

    #[inline(always)]
    pub fn decode(self, key: K) -> K {
        match self {
            Self::Integer { sign } => key ^ sign,
            Self::Float { .. } if key >= K::TOP_BIT => key ^ K::TOP_BIT,
            Self::Float { .. } => !key,
        }
    }

    pub fn encode_all(self, values: &mut [K]) {
        vectorized!(false, values.iter_mut().for_each(|value| *value = self.encode(*value)));
    }

    /// Turns sorted keys back into the values that they came from.
    pub fn decode_all(self, keys: &mut [K], ties: &Ties<K>) {
        let first_zero =
            if ties.zeros.is_empty() { 0 } else { keys.partition_point(|&key| key < K::TOP_BIT) };
        let all = &mut *keys;
        vectorized!(false, all.iter_mut().for_each(|key| *key = self.decode(*key)));
        keys[first_zero..][..ties.zeros.len()].copy_from_slice(&ties.zeros);
        let first_nan = keys.len() - ties.nans.len();
        keys[first_nan..].copy_from_slice(&ties.nans);
    }

    /// Each list is empty if decoding alone restores it.
    pub fn ties(self, values: &[K]) -> Ties<K> {
        let Self::Float { infinity } = self else { return Ties { zeros: Vec::new(), nans: Vec::new() } };
        let (is_zero, is_nan) =
            (|bits: &K| *bits & !K::TOP_BIT == K::zero(), |bits: &K| *bits & !K::TOP_BIT > infinity);
        let (mut has_negative_zero, mut has_nan) = (false, false);
        for bits in values {
            has_negative_zero |= *bits == K::TOP_BIT;
            has_nan |= is_nan(bits);
        }
        let among = |wanted: bool| values[..if wanted { values.len() } else { 0 }].iter().copied();
        Ties {
            zeros: among(has_negative_zero).filter(is_zero).collect(),
            nans: among(has_nan).filter(is_nan).collect(),
        }
    }

    /// How many keys are not NaN.
    pub fn count_numbers(self, keys: &[K]) -> usize {
        match self {
            Self::Integer { .. } => keys.len(),
            Self::Float { .. } => {
                vectorized!(false, keys.iter().filter(|&&key| key != K::max_value()).count())
            }
        }
    }
}
