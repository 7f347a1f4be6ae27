//! Where the values of a row go in a segment loop.

use std::ops::Range;

use crate::cpu::lookahead::{prefetch, prefetch_beyond};
use crate::cpu::tuning::{FAR, NARROW_TILE, PICKS_AHEAD};
use crate::op::lanes::vectorized;

/// Scattered values that are folded between requests for memory.
const BLOCK: usize = 16;

#[derive(Clone, Copy)]
pub enum Keys<'a> {
    Narrow(&'a [i32]),
    Wide(&'a [i64]),
}

/// Evaluates `$body` with `$slice` naming the keys, whatever their type.
macro_rules! with_keys {
    ($keys:expr, $slice:ident => $body:expr) => {
        match $keys {
            Keys::Narrow($slice) => $body,
            Keys::Wide($slice) => $body,
        }
    };
}

#[inline(always)]
fn place(key: impl Into<i64>, first: i64) -> usize {
    usize::try_from(key.into().wrapping_sub(first) as u64).unwrap_or(usize::MAX)
}

impl Keys<'_> {
    /// Whether each names one of `count` segments, the first of which has the key `first`. There is at least one.
    pub fn all_name(self, first: i64, count: usize) -> bool {
        with_keys!(self, keys => {
            let (least, greatest) = vectorized!(true, {
                let (mut least, mut greatest) = (keys[0], keys[0]);
                for &key in keys {
                    (least, greatest) = (least.min(key), greatest.max(key));
                }
                (least, greatest)
            });
            place(least, first) <= place(greatest, first)
                && place(greatest, first) < count
        })
    }
}

pub struct Segments<'a> {
    pub count: usize,
    /// Those outside `first..first + count` name no segment.
    pub keys: Keys<'a>,
    pub first: i64,
    /// Of the row's first value, in the order of the loops.
    pub position: usize,
    /// Whether each key is one more than the last, and all name segments.
    pub is_stepping: bool,
    /// Where each run of equal keys ends, if the runs are long.
    pub ends: Option<&'a [u32]>,
}

impl Segments<'_> {
    pub fn len(&self) -> usize {
        with_keys!(self.keys, keys => keys.len())
    }

    /// The segment of the value with this index, which is `count` or more if it has none.
    #[inline(always)]
    pub fn place(&self, index: usize) -> usize {
        with_keys!(self.keys, keys => place(keys[index], self.first))
    }

    /// Calls `visit` with the state of each value that has one, the value and its index.
    #[inline(always)]
    pub fn for_each<S, V: Copy>(&self, states: &mut [S], values: &[V], visit: impl Fn(&mut S, V, usize)) {
        match self.first {
            // That is an instruction fewer in a loop of four.
            0 => with_keys!(self.keys, keys => scatter(states, keys, 0, values, visit)),
            first => with_keys!(self.keys, keys => scatter(states, keys, first, values, visit)),
        }
    }

    /// Calls `visit` with the state of each of the runs in `ends` that has one, and its indices.
    #[inline(always)]
    pub fn for_each_run<S>(&self, states: &mut [S], visit: impl Fn(&mut S, Range<usize>)) {
        let mut start = 0;
        for &end in self.ends.unwrap_or_default() {
            if let Some(state) = states.get_mut(self.place(start)) {
                visit(state, start..end as usize);
            }
            start = end as usize;
        }
    }

    /// Adds to each segment's count how many keys name it.
    pub fn tally(&self, counts: &mut [i64]) {
        match self.ends {
            Some(_) => self.for_each_run(counts, |count, run| *count += run.len() as i64),
            None => self.for_each(counts, &vec![(); self.len()], |count, (), _| *count += 1),
        }
    }
}

#[inline(always)]
fn scatter<S, K: Copy + Into<i64>, V: Copy>(
    states: &mut [S],
    keys: &[K],
    first: i64,
    values: &[V],
    visit: impl Fn(&mut S, V, usize),
) {
    let (start, is_far) = (states.as_ptr(), size_of_val(states) >= FAR);
    let later = if is_far { keys.get(PICKS_AHEAD..).unwrap_or_default() } else { &[] };
    let mut later = later.as_chunks::<BLOCK>().0.iter();
    let mut step = |key: K, value: V, index: usize| {
        if let Some(state) = states.get_mut(place(key, first)) {
            visit(state, value, index);
        }
    };
    let mut done = 0;
    for (keys, values) in keys.as_chunks::<BLOCK>().0.iter().zip(values.as_chunks::<BLOCK>().0) {
        // The whole of the next tile's keys are read before any of its values.
        prefetch(keys.as_ptr() as usize + NARROW_TILE * size_of::<i32>(), size_of_val(keys));
        prefetch_beyond(values);
        for &key in later.next().into_iter().flatten() {
            prefetch(start.wrapping_add(place(key, first)) as usize, 1);
        }
        for i in 0..BLOCK {
            step(keys[i], values[i], done + i);
        }
        done += BLOCK;
    }
    for index in done..keys.len() {
        step(keys[index], values[index], index);
    }
}
