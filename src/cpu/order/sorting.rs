//! Picks the way to put keys in order. Equal keys are alike, so every way gives the same result.

use super::keys::Key;
#[cfg(target_arch = "x86_64")]
use super::quick::Job;
use crate::cpu::lists;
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
    } else if size_of::<K>() <= 4
        && keys.len() >= RADIX_LENGTH
        && let Ok(mut spare) = lists::collect(keys.iter().copied())
    {
        sort_by_bytes(keys, &mut spare);
    } else {
        keys.sort_unstable();
    }
}

/// A radix sort between two copies of the keys. A library's would abort the process if it found no room for the second.
fn sort_by_bytes<K: Key>(keys: &mut [K], spare: &mut [K]) {
    let (mut from, mut to, mut is_in_spare) = (keys, spare, false);
    for byte in 0..size_of::<K>() {
        let digit = |key: K| (key.widen() as u32 >> (8 * byte)) as u8 as usize;
        let mut places = [0; 256];
        from.iter().for_each(|&key| places[digit(key)] += 1);
        if places.contains(&from.len()) {
            continue;
        }
        places.iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));
        for &key in &*from {
            to[places[digit(key)]] = key;
            places[digit(key)] += 1;
        }
        (from, to, is_in_spare) = (to, from, !is_in_spare);
    }
    if is_in_spare {
        to.copy_from_slice(from);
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
