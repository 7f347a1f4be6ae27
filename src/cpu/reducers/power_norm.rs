//! The norm of a whole order above 2.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;

use super::monoid::{fold_tree, keep_wide};
use super::{Batch, Segments, Untyped};
use crate::dtype::{Element, Scalar};
use crate::op::NormOrder;
use crate::op::lanes::vectorized;

const LANES: usize = 16;

/// A sum of powers in this range has lost nothing to underflow, and can join any number of others.
const SOUND: Range<f64> = 1e-270..1e270;

/// It has its order as a value, since a type for each would be a hundred copies of the code.
pub struct PowerNorm<T> {
    order: u64,
    values: PhantomData<fn() -> T>,
}

/// `plain + sum * scale^order`, where `scale` is the greatest magnitude behind `sum`.
#[derive(Clone, Copy, Default)]
struct Powers {
    plain: f64,
    scale: f64,
    sum: f64,
}

impl<T: Element + Into<f64>> PowerNorm<T> {
    const ALL: [Self; NormOrder::COUNT] = {
        let mut all = [const { Self { order: 0, values: PhantomData } }; NormOrder::COUNT];
        let mut index = 0;
        while index < NormOrder::COUNT {
            all[index].order = NormOrder(index as u8).get();
            index += 1;
        }
        all
    };

    pub fn of(order: NormOrder) -> &'static Self {
        let all = const { &Self::ALL };
        &all[usize::from(order.0)]
    }

    #[inline(always)]
    fn powers<const N: usize>(&self, values: [f64; N]) -> [f64; N] {
        let mut powers = values;
        for bit in (0..self.order.ilog2()).rev() {
            powers = std::array::from_fn(|i| powers[i] * powers[i]);
            if self.order >> bit & 1 == 1 {
                powers = std::array::from_fn(|i| powers[i] * values[i]);
            }
        }
        powers
    }

    fn root(&self, sum: f64) -> f64 {
        let doublings = self.order.trailing_zeros();
        let sum = (0..doublings).fold(sum, |sum, _| sum.sqrt());
        match self.order >> doublings {
            1 => sum,
            3 => sum.cbrt(),
            odd => sum.powf((odd as f64).recip()),
        }
    }

    /// Adds `sum * scale^order`.
    fn add_scaled(&self, state: &mut Powers, scale: f64, sum: f64) {
        let (mut greater, mut lesser) = ((state.scale, state.sum), (scale, sum));
        if lesser.0 > greater.0 {
            (greater, lesser) = (lesser, greater);
        }
        // Equal zeros and infinities have no ratio. A NaN spoils the sum.
        let [ratio] = if lesser.0 == greater.0 { [1.0] } else { self.powers([lesser.0 / greater.0]) };
        (state.scale, state.sum) = (greater.0, greater.1 + lesser.1 * ratio);
    }

    /// Adds values whose powers come to `plain`, if that is sound, and else one by one.
    #[inline(always)]
    fn add(&self, state: &mut Powers, plain: f64, values: impl Iterator<Item = T>) {
        if SOUND.contains(&plain) {
            state.plain += plain;
        } else {
            values.for_each(|value| self.add_scaled(state, value.into().abs(), 1.0));
        }
    }

    /// Adds the powers of at most `LANES` values to their own sums.
    #[inline(always)]
    fn accumulate(&self, sums: &mut [f64; LANES], values: &[T]) {
        let magnitude = |value: T| value.into().abs();
        let powers = self.powers(match values.first_chunk::<LANES>() {
            Some(whole) => whole.map(magnitude),
            None => std::array::from_fn(|i| values.get(i).copied().map_or(0.0, magnitude)),
        });
        *sums = std::array::from_fn(|i| sums[i] + powers[i]);
    }
}

impl<T: Element + Into<f64>> Untyped for PowerNorm<T> {
    fn state_size(&self) -> usize {
        size_of::<Powers>()
    }

    fn neutral(&self) -> Option<Scalar> {
        Some(Scalar::new(T::from_f64(0.0)))
    }

    unsafe fn clear(&self, states: *mut u8, len: usize) {
        // SAFETY: the trait's contract.
        unsafe { slice::from_raw_parts_mut(states.cast(), len) }.fill(MaybeUninit::new(Powers::default()));
    }

    unsafe fn merge(&self, states: *mut u8, later: *const u8, len: usize) {
        for i in 0..len {
            // SAFETY: the trait's contract.
            let (later, state) =
                unsafe { (later.cast::<Powers>().add(i).read(), &mut *states.cast::<Powers>().add(i)) };
            state.plain += later.plain;
            self.add_scaled(state, later.scale, later.sum);
        }
    }

    unsafe fn finish(&self, states: *mut u8, room: *mut u8, len: usize) -> *mut u8 {
        for i in 0..len {
            // SAFETY: the trait's contract.
            let mut state = unsafe { states.cast::<Powers>().add(i).read() };
            let mut norm = self.root(state.plain);
            if state.sum != 0.0 {
                self.add_scaled(&mut state, norm, 1.0);
                norm = state.scale * self.root(state.sum);
            }
            // SAFETY: likewise.
            unsafe { room.cast::<T>().add(i).write(T::from_f64(norm)) };
        }
        room
    }

    unsafe fn fold_rows(&self, states: *mut u8, batch: &Batch) {
        // SAFETY: the trait's contract.
        vectorized!(true, unsafe {
            for (row, state) in slice::from_raw_parts_mut(states.cast(), batch.rows).iter_mut().enumerate() {
                let (values, mut sums) = (batch.row::<T>(row).values, [0.0; LANES]);
                for block in values.chunks(LANES) {
                    self.accumulate(&mut sums, block);
                }
                let sums = keep_wide(sums);
                let plain = fold_tree(std::array::from_fn(|i| sums[i] + sums[i + 8]), |a, b| a + b);
                self.add(state, plain, values.iter().copied());
            }
        });
    }

    unsafe fn fold_columns(&self, states: *mut u8, batch: &Batch) {
        // SAFETY: the trait's contract.
        vectorized!(true, unsafe {
            let blocks = slice::from_raw_parts_mut(states.cast(), batch.columns).chunks_mut(LANES);
            for (states, first) in blocks.zip((0..).step_by(LANES)) {
                let rows = || (0..batch.rows).map(|row| &batch.row::<T>(row).values[first..]);
                let mut sums = [0.0; LANES];
                for values in rows() {
                    self.accumulate(&mut sums, values);
                }
                for (lane, (state, plain)) in states.iter_mut().zip(keep_wide(sums)).enumerate() {
                    self.add(state, plain, rows().map(|values| values[lane]));
                }
            }
        });
    }

    unsafe fn fold_segments(&self, _: *mut u8, _: &Batch, _: usize, _: &Segments) {
        unreachable!("segment loops take no norms");
    }
}
