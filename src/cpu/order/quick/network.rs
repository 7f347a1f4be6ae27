//! A bitonic sorting network over the lanes of `R` vectors.
//!
//! Key `i` is in lane `i / R` of vector `i % R`, so most comparisons are between whole vectors and need no shuffle.

use super::{Vectors, Words, enabled};

pub const MOST_VECTORS: usize = 16;

/// A loop over `R` vectors that is sure to be unrolled, so that they stay in registers.
macro_rules! unrolled {
    ($index:ident in 0..$R:ident, $body:block) => {
        #[cfg(debug_assertions)]
        #[allow(clippy::needless_range_loop)]
        for $index in 0..$R $body
        #[cfg(not(debug_assertions))]
        unrolled!(@each $index $R $body 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    };
    (@each $index:ident $R:ident $body:block $($number:literal)*) => {$(
        if const { $number < $R } {
            let $index: usize = $number % $R;
            $body
        }
    )*};
}

/// Sorts no more keys than [`MOST_VECTORS`] hold.
pub fn sort<K: Copy, S: Vectors<K>>(simd: S, keys: &mut [K]) {
    match keys.len().div_ceil(S::LANES) {
        0..=1 => sort_in::<K, S, 1>(simd, keys),
        2 => sort_in::<K, S, 2>(simd, keys),
        3..=4 => sort_in::<K, S, 4>(simd, keys),
        5..=8 => sort_in::<K, S, 8>(simd, keys),
        _ => sort_in::<K, S, MOST_VECTORS>(simd, keys),
    }
}

#[inline(never)]
fn sort_in<K: Copy, S: Vectors<K>, const R: usize>(simd: S, keys: &mut [K]) {
    enabled(
        simd,
        #[inline(always)]
        || {
            let mut vectors = [simd.load_first(&[]); R];
            // Half of the vectors are known to be full.
            assert!(keys.len() >= R / 2 * S::LANES);
            unrolled!(index in 0..R, {
                vectors[index] = simd.load_first(&keys[keys.len().min(index * S::LANES)..]);
            });
            sort_lanes(simd, &mut vectors);
            // Each interleaving turns the bits of a key's place by one, until neighbours are in one vector.
            macro_rules! interleave {
            ($($least:literal)*) => {$(
                if const { R >= $least } {
                    vectors = interleave(simd, vectors);
                }
            )*};
        }
            interleave!(2 4 8 16);
            unrolled!(index in 0..R, {
                let start = keys.len().min(index * S::LANES);
                simd.store_first(&mut keys[start..], vectors[index]);
            });
        },
    );
}

#[inline(always)]
pub fn sort_lanes<K, S: Vectors<K>, const R: usize>(simd: S, vectors: &mut [S::Vector; R]) {
    // Each line merges pairs of sorted runs of the first length: it compares mirror images, and then ever nearer keys.
    macro_rules! merges {
        ($($run:literal $($distance:literal)*;)*) => {$(
            if const { $run < R * S::LANES } {
                exchange::<K, S, R, { 2 * $run - 1 }>(simd, vectors);
                $(exchange::<K, S, R, $distance>(simd, vectors);)*
            }
        )*};
    }
    merges! {
        1;
        2 1;
        4 2 1;
        8 4 2 1;
        16 8 4 2 1;
        32 16 8 4 2 1;
        64 32 16 8 4 2 1;
        128 64 32 16 8 4 2 1;
    }
}

/// The constant [`Words`] that fill each lane from the one with this number.
macro_rules! lanes {
    (|$lane:ident| $value:expr) => {
        &const {
            let (mut words, mut word, size): (Words, _, _) = ([0; _], 0, size_of::<K>() / 4);
            while word < words.len() {
                let $lane = word / size;
                words[word] = ($value * size + word % size) as u32;
                word += 1;
            }
            words
        }
    };
}

/// For each bit, the lanes whose numbers have it.
const LANES_WITH_BIT: [u16; 4] = [0xaaaa, 0xcccc, 0xf0f0, 0xff00];

/// Puts each pair of keys `i` and `i ^ FLIP` in order.
#[cfg_attr(not(debug_assertions), inline(always))]
fn exchange<K, S: Vectors<K>, const R: usize, const FLIP: usize>(simd: S, vectors: &mut [S::Vector; R]) {
    let partners = lanes!(|lane| lane ^ (FLIP / R));
    let later = const { LANES_WITH_BIT[((FLIP / R) | 1).ilog2() as usize % 4] };
    unrolled!(index in 0..R, {
        let other = index ^ (FLIP % R);
        if const { FLIP < R } {
            if index < other {
                [vectors[index], vectors[other]] = simd.order(vectors[index], vectors[other]);
            }
        } else if index <= other {
            let [low, high] = simd.order(vectors[index], simd.permute(vectors[other], partners));
            vectors[other] = simd.permute(simd.blend(high, low, later), partners);
            vectors[index] = simd.blend(low, high, later);
        }
    });
}

/// Takes keys from the first half of the vectors and from the second in turn.
#[cfg_attr(not(debug_assertions), inline(always))]
fn interleave<K, S: Vectors<K>, const R: usize>(simd: S, vectors: [S::Vector; R]) -> [S::Vector; R] {
    let mut mixed = vectors;
    unrolled!(index in 0..R, {
        let from = if index % 2 == 0 { lanes!(|lane| lane / 2) } else { lanes!(|lane| (S::LANES + lane) / 2) };
        let (first, second) = (vectors[index / 2], vectors[(index + R) / 2]);
        mixed[index] = simd.blend(simd.permute(first, from), simd.permute(second, from), LANES_WITH_BIT[0]);
    });
    mixed
}
