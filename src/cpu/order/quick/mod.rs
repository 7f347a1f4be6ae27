//! Quicksort and quickselect of unsigned keys, with vector instructions.
//!
//! The crates that do this wrap C++, which a plain `cargo build` cannot count on.

mod network;
mod partition;
mod x86;

use pulp::x86::{V3, V4};

use crate::cpu::order::keys::Key;
use crate::cpu::threads::Threads;
use crate::cpu::tuning::TASK;

/// What sorting needs of a set of vector instructions, for keys of type `K`.
pub trait Vectors<K>: pulp::Simd {
    type Vector: Copy;

    const LANES: usize = size_of::<Self::Vector>() / size_of::<K>();

    fn splat(self, key: K) -> Self::Vector;

    /// Fills the lanes past the end of `keys` with the greatest key.
    fn load_first(self, keys: &[K]) -> Self::Vector;

    /// Leaves out the lanes past the end of `keys`.
    fn store_first(self, keys: &mut [K], vector: Self::Vector);

    /// The lesser and the greater of each pair.
    fn order(self, a: Self::Vector, b: Self::Vector) -> [Self::Vector; 2];

    fn permute(self, vector: Self::Vector, from: &Words) -> Self::Vector;

    /// Takes `b` in the lanes whose bits are set, and `a` in the others.
    fn blend(self, a: Self::Vector, b: Self::Vector, lanes: u16) -> Self::Vector;

    /// Moves the keys that are less than the pivot to the front, and counts them.
    fn split(self, vector: Self::Vector, pivot: Self::Vector) -> (Self::Vector, usize);
}

/// For each 32-bit word of the longest vector, the word that it comes from.
type Words = [u32; 16];

/// What to do with some keys.
#[derive(Clone, Copy)]
pub enum Job {
    Sort(Threads),
    /// Of the key with this rank.
    Select(usize),
}

impl Job {
    /// Does the job if the CPU has vectors for these keys, and says whether it did.
    pub fn try_run<K: Key>(self, keys: &mut [K]) -> bool {
        match size_of::<K>() {
            4 => self.dispatch::<u32>(bytemuck::cast_slice_mut(keys)),
            8 => self.dispatch::<u64>(bytemuck::cast_slice_mut(keys)),
            _ => false,
        }
    }

    fn dispatch<K: Key>(self, keys: &mut [K]) -> bool
    where
        V3: Vectors<K>,
        V4: Vectors<K>,
    {
        (V4::try_new().map(|simd| self.run(simd, keys)))
            .or_else(|| V3::try_new().map(|simd| self.run(simd, keys)))
            .is_some()
    }

    fn run<K: Key, S: Vectors<K>>(self, simd: S, keys: &mut [K]) {
        self.descend(simd, keys, 2 * keys.len().bit_width());
    }

    /// After `levels` more, the pivots have been so bad that a method with a better worst case takes over.
    fn descend<K: Key, S: Vectors<K>>(self, simd: S, keys: &mut [K], levels: u32) {
        if keys.len() <= network::MOST_VECTORS * S::LANES {
            return network::sort(simd, keys);
        }
        let Some(levels) = levels.checked_sub(1) else { return keys.sort_unstable() };
        let (end, start) = partition::divide(simd, keys);
        let (front, high) = keys.split_at_mut(start);
        let low = &mut front[..end];
        match self {
            Self::Select(rank) if rank < end => self.descend(simd, low, levels),
            Self::Select(rank) if rank < start => {}
            Self::Select(rank) => Self::Select(rank - start).descend(simd, high, levels),
            Self::Sort(threads) if end.min(high.len()) >= TASK / 8 => {
                threads.join(|| self.descend(simd, low, levels), || self.descend(simd, high, levels));
            }
            Self::Sort(_) => {
                self.descend(simd, low, levels);
                self.descend(simd, high, levels);
            }
        }
    }
}

/// Runs `body` with the instructions of `simd`, which only code that is inlined into it can use.
#[inline(always)]
fn enabled<R>(simd: impl pulp::Simd, body: impl FnOnce() -> R) -> R {
    simd.vectorize(body)
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// The suite reaches only the widest vectors that the CPU has.
    fn check<K: Key + std::fmt::Debug, S: Vectors<K>>(simd: Option<S>) {
        let (Some(simd), mut rng) = (simd, StdRng::seed_from_u64(0)) else { return };
        for len in (1..300).step_by(3).chain([511, 512, 1000, 4099]) {
            let shapes: [&dyn Fn(usize, u64) -> u64; 5] =
                [&|_, x| x, &|_, x| x % 3, &|_, x| !(x % 2), &|i, _| i as u64, &|i, _| i.min(len - i) as u64];
            for shape in shapes {
                let keys: Vec<_> = (0..len).map(|i| K::truncate(shape(i, rng.random()).into())).collect();
                let [mut expected, mut sorted, mut abandoned, mut selected] = [(); 4].map(|()| keys.clone());
                let (sort, rank) = (Job::Sort(Threads::for_work(0)), rng.random_range(0..len));
                expected.sort_unstable();
                sort.run(simd, &mut sorted);
                assert_eq!(sorted, expected, "{simd:?}");
                sort.descend(simd, &mut abandoned, 1);
                assert_eq!(abandoned, expected, "{simd:?}");
                Job::Select(rank).run(simd, &mut selected);
                selected[..rank].sort_unstable();
                selected[rank + 1..].sort_unstable();
                assert_eq!(selected, expected, "{simd:?}, rank {rank}");
            }
        }
    }

    #[test]
    fn each_instruction_set_sorts_and_selects() {
        check::<u32, _>(V3::try_new());
        check::<u64, _>(V3::try_new());
        check::<u32, _>(V4::try_new());
        check::<u64, _>(V4::try_new());
    }
}
