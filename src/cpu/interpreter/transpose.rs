//! Transposes in squares of 16-byte vectors, which every x86-64 CPU has.

use std::arch::x86_64::*;
use std::array;

use super::strided::Strided;
use crate::cpu::lookahead::prefetch;

/// How many rows ahead of a transposition memory is asked for.
const ROWS_AHEAD: usize = 32;

/// Copies if one matrix lies by rows and the other by columns, and says whether it did.
///
/// # Safety
/// As for `strided::copy`.
#[inline(always)]
pub unsafe fn try_copy<W: Copy>(mut from: Strided, mut to: Strided, mut size: [usize; 2]) -> bool {
    if size_of::<W>() > 8 || size[0].min(size[1]) < 16 / size_of::<W>() {
        return false;
    }
    if from.strides[0] == 1 {
        from.strides.reverse();
        to.strides.reverse();
        size.reverse();
    }
    // A value that is only repeated is quicker to fill with.
    if (from.strides[1], to.strides[0]) != (1, 1) || from.strides[0] == 0 {
        return false;
    }
    // SAFETY: the same contract, and SSE2 is in the baseline.
    unsafe {
        match size_of::<W>() {
            1 => squares::<W, 16>(from, to, size, |a, b| [_mm_unpacklo_epi8(a, b), _mm_unpackhi_epi8(a, b)]),
            2 => squares::<W, 8>(from, to, size, |a, b| [_mm_unpacklo_epi16(a, b), _mm_unpackhi_epi16(a, b)]),
            4 => squares::<W, 4>(from, to, size, |a, b| [_mm_unpacklo_epi32(a, b), _mm_unpackhi_epi32(a, b)]),
            _ => squares::<W, 2>(from, to, size, |a, b| [_mm_unpacklo_epi64(a, b), _mm_unpackhi_epi64(a, b)]),
        }
    }
    true
}

/// `zip` interleaves the elements of two vectors.
///
/// # Safety
/// As for `strided::copy`. `from` has contiguous rows and `to` contiguous columns, and a vector holds `N` elements.
#[inline(always)]
unsafe fn squares<W: Copy, const N: usize>(
    from: Strided,
    to: Strided,
    [rows, columns]: [usize; 2],
    zip: impl Fn(__m128i, __m128i) -> [__m128i; 2],
) {
    // The last square along each side overlaps the one before it.
    let starts = |len: usize| (0..len.div_ceil(N)).map(move |square| (square * N).min(len - N));
    for row in starts(rows) {
        for line in row..row + N {
            prefetch(from.at::<W>(line + ROWS_AHEAD, 0) as usize, (columns * size_of::<W>()).min(512) + 1);
        }
        for column in starts(columns) {
            // SAFETY: the square is inside both matrices.
            unsafe {
                let mut lines: [_; N] =
                    array::from_fn(|i| _mm_loadu_si128(from.at::<W>(row + i, column).cast()));
                for _ in 0..N.ilog2() {
                    let before = lines;
                    for i in 0..N / 2 {
                        [lines[2 * i], lines[2 * i + 1]] = zip(before[i], before[i + N / 2]);
                    }
                }
                for (i, line) in lines.into_iter().enumerate() {
                    _mm_storeu_si128(to.at::<W>(row, column + i).cast(), line);
                }
            }
        }
    }
}
