//! Picks the way to put keys in order. Equal keys are alike, so every way gives the same result.

use super::keys::Key;
#[cfg(target_arch = "x86_64")]
use super::quick::Job;
use crate::cpu::threads::Threads;
use crate::cpu::tuning::TASK;

/// Rough work to put one value in order, in additions.
pub const SORT_COST: usize = 32;

/// From this length on, a radix sort of 32-bit keys is quicker than scalar comparisons: twice as quick at 1,024.
const RADIX_LENGTH: usize = 384;

pub fn sort<K: Key>(keys: &mut [K]) {
    let threads = Threads::for_work(keys.len().saturating_mul(SORT_COST));
    #[cfg(target_arch = "x86_64")]
    if Job::Sort(threads).try_run(keys) {
        return;
    }
    sort_in_parts(keys, threads.count());
}

/// Gives each of `threads` a part of the keys, none of which is greater than any of the next part.
fn sort_in_parts<K: Key>(keys: &mut [K], threads: usize) {
    if threads > 1 && keys.len() >= 2 * TASK {
        let (low, _, high) = keys.select_nth_unstable(keys.len() / threads * (threads / 2));
        rayon::join(|| sort_in_parts(low, threads / 2), || sort_in_parts(high, threads.div_ceil(2)));
    } else if size_of::<K>() <= 4 && keys.len() >= RADIX_LENGTH {
        radsort::sort_by_key(keys, |key| key.widen() as u32);
    } else {
        keys.sort_unstable();
    }
}

/// Puts the key of this rank in its place, with none greater before it and none less after it.
pub fn select<K: Key>(keys: &mut [K], rank: usize) {
    #[cfg(target_arch = "x86_64")]
    if Job::Select(rank).try_run(keys) {
        return;
    }
    keys.select_nth_unstable(rank);
}
