//! The bits of real numbers as unsigned keys in NumPy's order: both zeros are equal, and NaN is last.

use std::hint::select_unpredictable;

use num_traits::PrimInt;

use crate::cpu::lists;
use crate::cpu::threads::Threads;
use crate::cpu::tuning::TASK;
use crate::dtype::DType;
use crate::error::Result;
use crate::op::lanes::vectorized;

pub trait Key: PrimInt + bytemuck::Pod + Send + Sync {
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
        $crate::cpu::interpreter::with_word!(@match $dtype.size(), $K, $body, 1 u8, 2 u16, 4 u32, _ u64)
    };
}
pub(crate) use with_key;

#[derive(Clone, Copy)]
pub enum Coding<K> {
    Integer { sign: K },
    Float { infinity: K },
}

/// What the keys of a line do not tell about its values.
pub struct Ties<K> {
    zeros: usize,
    /// The place of each among the zeros.
    negative_zeros: Vec<usize>,
    nans: Vec<K>,
}

impl<K> Ties<K> {
    fn then(mut self, mut later: Self) -> Result<Self> {
        self.reserve(later.negative_zeros.len(), later.nans.len())?;
        self.negative_zeros.extend(later.negative_zeros.iter().map(|place| self.zeros + place));
        self.nans.append(&mut later.nans);
        Ok(Self { zeros: self.zeros + later.zeros, ..self })
    }

    fn reserve(&mut self, negative_zeros: usize, nans: usize) -> Result<()> {
        lists::reserve(&mut self.negative_zeros, negative_zeros)?;
        lists::reserve(&mut self.nans, nans)
    }
}

/// Values that stay in the L1 cache from one pass over them to the next.
const BLOCK: usize = 1024;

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
            // Branches would become masked stores, which are slow with AVX2.
            Self::Float { infinity } => {
                let number = select_unpredictable(bits > K::TOP_BIT, !bits, bits | K::TOP_BIT);
                number | select_unpredictable(bits & !K::TOP_BIT > infinity, K::max_value(), K::zero())
            }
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

    /// Turns values into keys, and counts those that are not NaN.
    pub fn encode_numbers(self, values: &mut [K]) -> usize {
        let encode = |values: &mut [K]| {
            vectorized!(true, {
                let mut count = 0_u32;
                for value in values {
                    *value = self.encode(*value);
                    count += u32::from(*value != K::max_value() || matches!(self, Self::Integer { .. }));
                }
                count as usize
            })
        };
        Threads::for_work(values.len()).fold_slice(values, TASK, &encode, |count, more| count + more)
    }

    /// Turns values into keys, and keeps what it takes to turn them back.
    pub fn encode_all(self, values: &mut [K]) -> Result<Ties<K>> {
        let encode = |values: &mut [K]| {
            let mut ties = Ties { zeros: 0, negative_zeros: Vec::new(), nans: Vec::new() };
            for block in values.chunks_mut(BLOCK) {
                self.note_ties(block, &mut ties)?;
                self.encode_numbers(block);
            }
            Ok(ties)
        };
        Threads::for_work(values.len()).fold_slice(values, TASK, &encode, |ties, later| ties?.then(later?))
    }

    fn note_ties(self, values: &[K], ties: &mut Ties<K>) -> Result<()> {
        let Self::Float { infinity } = self else { return Ok(()) };
        let (is_zero, is_nan) =
            (|bits: K| bits & !K::TOP_BIT == K::zero(), move |bits: K| bits & !K::TOP_BIT > infinity);
        let (zeros, has_any) = vectorized!(true, {
            let (mut zeros, mut has_any) = (0_u32, false);
            for &bits in values {
                zeros += u32::from(is_zero(bits));
                has_any |= (bits == K::TOP_BIT) | is_nan(bits);
            }
            (zeros as usize, has_any)
        });
        if has_any {
            ties.reserve(zeros, values.len() - zeros)?;
            let places = values.iter().filter(|&&bits| is_zero(bits)).zip(ties.zeros..);
            ties.negative_zeros
                .extend(places.filter(|(bits, _)| **bits == K::TOP_BIT).map(|(_, place)| place));
            ties.nans.extend(values.iter().copied().filter(|&bits| is_nan(bits)));
        }
        ties.zeros += zeros;
        Ok(())
    }

    /// Turns sorted keys back into the values that they came from.
    pub fn decode_all(self, keys: &mut [K], ties: &Ties<K>) {
        let first_zero =
            if ties.negative_zeros.is_empty() { 0 } else { keys.partition_point(|&key| key < K::TOP_BIT) };
        let decode = |keys: &mut [K]| {
            vectorized!(
                true,
                for key in keys {
                    *key = self.decode(*key)
                }
            )
        };
        Threads::for_work(keys.len()).fold_slice(keys, TASK, &decode, |(), ()| ());
        ties.negative_zeros.iter().for_each(|place| keys[first_zero + place] = K::TOP_BIT);
        let first_nan = keys.len() - ties.nans.len();
        keys[first_nan..].copy_from_slice(&ties.nans);
    }
}
