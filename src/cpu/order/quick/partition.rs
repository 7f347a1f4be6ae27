//! Divides keys about a pivot, in place.

use super::network::{MOST_VECTORS, sort_lanes};
use super::{Vectors, enabled};
use crate::cpu::lookahead::prefetch;
use crate::cpu::order::keys::Key;
use crate::cpu::tuning::PREFETCH_BYTES;

/// The vectors that are read between choices of an end to read from, which cannot be predicted.
const BATCH: usize = MOST_VECTORS / 2;

/// Returns where the low keys end and the high keys start. Any between those are in their sorted places. There are
/// more keys than the network takes.
#[inline(never)]
pub fn divide<K: Key, S: Vectors<K>>(simd: S, keys: &mut [K]) -> (usize, usize) {
    let pivot = enabled(
        simd,
        #[inline(always)]
        || pivot(simd, keys),
    );
    match partition(simd, keys, pivot) {
        // The pivot is the least key, so its copies are set aside.
        0 => (0, pivot.checked_add(&K::one()).map_or(keys.len(), |next| partition(simd, keys, next))),
        end => (end, end),
    }
}

/// The median of the lanes' medians in three vectors.
#[inline(always)]
fn pivot<K: Key, S: Vectors<K>>(simd: S, keys: &[K]) -> K {
    let step = keys.len() / 4;
    let [low, high] = simd.order(simd.load_first(&keys[step..]), simd.load_first(&keys[3 * step..]));
    let [middle, _] = simd.order(high, simd.load_first(&keys[2 * step..]));
    let (mut medians, mut sorted) = ([simd.order(low, middle)[1]], [K::zero(); 16]);
    sort_lanes(simd, &mut medians);
    simd.store_first(&mut sorted, medians[0]);
    sorted[S::LANES / 2]
}

/// The gap between the low keys that have been written and the high ones.
struct Gap<K> {
    start: *mut K,
    end: *mut K,
}

impl<K> Gap<K> {
    /// # Safety
    /// There is room for a vector at each end of the gap. The two are the same or do not overlap.
    #[inline(always)]
    unsafe fn write<S: Vectors<K>>(&mut self, simd: S, vector: S::Vector, pivot: S::Vector) {
        let (vector, low) = simd.split(vector, pivot);
        // SAFETY: the caller vouches for the room.
        unsafe {
            let last = self.end.sub(S::LANES);
            self.start.cast::<S::Vector>().write_unaligned(vector);
            last.cast::<S::Vector>().write_unaligned(vector);
            (self.start, self.end) = (self.start.add(low), last.add(low));
        }
    }
}

/// Moves the keys that are less than the pivot to the front, and counts them.
#[inline(never)]
fn partition<K: Key, S: Vectors<K>>(simd: S, keys: &mut [K], pivot: K) -> usize {
    let (batch, whole) = (BATCH * S::LANES, keys.len() / S::LANES * S::LANES);
    assert!(whole >= 2 * batch);
    // SAFETY: two batches are held back, so that much room is always free. Each read is from the end with less of it,
    // and makes enough room there for what was read. The gap is always a whole number of vectors.
    enabled(
        simd,
        #[inline(always)]
        || unsafe {
            let (first, pivots) = (keys.as_mut_ptr(), simd.splat(pivot));
            let read_batch = |from: *mut K| from.cast::<[S::Vector; BATCH]>().read_unaligned();
            let mut gap = Gap { start: first, end: first.add(whole) };
            let (mut front, mut back) = (first.add(batch), first.add(whole - batch));
            let held = [read_batch(first), read_batch(back)];
            for _ in 0..whole % batch / S::LANES {
                let vector = front.cast::<S::Vector>().read_unaligned();
                front = front.add(S::LANES);
                gap.write(simd, vector, pivots);
            }
            while front < back {
                let is_front = front.offset_from(gap.start) <= gap.end.offset_from(back);
                let (from, onward) = if is_front { (front, 1) } else { (back.sub(batch), -1) };
                let vectors = read_batch(from);
                // The compiler may choose the end without a branch, and then no read starts before the last is done.
                prefetch(
                    from.wrapping_byte_offset(onward * PREFETCH_BYTES as isize) as usize,
                    size_of_val(&vectors),
                );
                (front, back) = if is_front { (front.add(batch), back) } else { (front, back.sub(batch)) };
                for vector in vectors {
                    gap.write(simd, vector, pivots);
                }
            }
            for &vector in held.as_flattened() {
                gap.write(simd, vector, pivots);
            }
            let mut low = gap.start.offset_from_unsigned(first);
            for index in whole..keys.len() {
                let is_low = keys[index] < pivot;
                keys.swap(low, index);
                low += usize::from(is_low);
            }
            low
        },
    )
}
