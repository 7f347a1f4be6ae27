//! Divides work among rayon's threads.

use std::ops::Range;

use super::tuning::PARALLEL_WORK;

/// Whether a step uses the threads of the current rayon pool.
#[derive(Clone, Copy)]
pub struct Threads {
    parallel: bool,
}

impl Threads {
    /// `work` is in additions.
    #[inline]
    pub fn for_work(work: usize) -> Self {
        Self { parallel: work >= PARALLEL_WORK && rayon::current_num_threads() > 1 }
    }

    /// Covers `0..len` with calls of `task` on ranges that start at multiples of `grain`. How many there are
    /// depends on the threads, so it must not matter.
    #[inline]
    pub fn share(self, len: usize, grain: usize, task: &(dyn Fn(Range<usize>) + Sync)) {
        if self.parallel {
            self.fold(0..len, grain, task, &|(), ()| ());
        } else {
            task(0..len);
        }
    }

    /// Halves `range` down to `grain`, and merges the halves' results. The tree is the same on any threads.
    pub fn fold<T: Send>(
        self,
        range: Range<usize>,
        grain: usize,
        task: &(dyn Fn(Range<usize>) -> T + Sync),
        merge: &(dyn Fn(T, T) -> T + Sync),
    ) -> T {
        if range.len() <= grain {
            return task(range);
        }
        let middle = range.start + range.len().div_ceil(grain) / 2 * grain;
        let half = |range| move || self.fold(range, grain, task, merge);
        let (first, second) = self.join(half(range.start..middle), half(middle..range.end));
        merge(first, second)
    }

    /// Like [`Self::fold`], over the parts of a slice.
    pub fn fold_slice<V: Send, T: Send>(
        self,
        values: &mut [V],
        grain: usize,
        task: &(impl Fn(&mut [V]) -> T + Sync),
        merge: fn(T, T) -> T,
    ) -> T {
        if values.len() <= grain {
            return task(values);
        }
        let (first, second) = values.split_at_mut(values.len().div_ceil(grain) / 2 * grain);
        let half = |values| move || self.fold_slice(values, grain, task, merge);
        let (first, second) = self.join(half(first), half(second));
        merge(first, second)
    }

    pub fn join<T: Send>(
        self,
        first: impl FnOnce() -> T + Send,
        second: impl FnOnce() -> T + Send,
    ) -> (T, T) {
        if self.parallel { rayon::join(first, second) } else { (first(), second()) }
    }

    pub fn count(self) -> usize {
        if self.parallel { rayon::current_num_threads() } else { 1 }
    }
}
