//! [`Vectors`] for AVX2 and AVX-512. A value of `V3` or `V4` is proof that the CPU has those instructions.

use std::arch::x86_64::*;

use bytemuck::cast;
use pulp::x86::{V3, V4};

use super::{Vectors, Words};

/// For each mask of eight lanes, those that are set and then those that are not.
static SET_FIRST: [[u8; 8]; 256] = {
    let (mut table, mut entry) = ([[0; 8]; 256], 0_usize);
    while entry < 256 * 8 {
        let (mask, lane) = (entry / 8, entry % 8);
        let before = (mask % (1 << lane)).count_ones() as usize;
        let place = if mask >> lane & 1 == 1 { before } else { mask.count_ones() as usize + lane - before };
        table[mask][place] = lane as u8;
        entry += 1;
    }
    table
};

#[inline(always)]
fn set_first(mask: u8) -> __m128i {
    cast([SET_FIRST[usize::from(mask)], [0; 8]])
}

/// A mask of the words that hold the first of these keys.
#[inline(always)]
fn first_words<K>(keys: &[K]) -> u16 {
    ((1_u32 << (size_of_val(keys) / 4).min(16)) - 1) as u16
}

macro_rules! avx512 {
    ($K:ty, $set1:ident $min:ident $max:ident $blend:ident, |$simd:ident, $vector:ident, $pivot:ident| $split:expr) => {
        impl Vectors<$K> for V4 {
            type Vector = __m512i;

            #[inline(always)]
            fn splat(self, key: $K) -> __m512i {
                self.avx512f.$set1(key as _)
            }

            #[inline(always)]
            fn load_first(self, keys: &[$K]) -> __m512i {
                // SAFETY: the mask keeps to the slice.
                unsafe {
                    _mm512_mask_loadu_epi32(cast([u32::MAX; 16]), first_words(keys), keys.as_ptr().cast())
                }
            }

            #[inline(always)]
            fn store_first(self, keys: &mut [$K], vector: __m512i) {
                let mask = first_words(keys);
                // SAFETY: the mask keeps to the slice.
                unsafe { _mm512_mask_storeu_epi32(keys.as_mut_ptr().cast(), mask, vector) }
            }

            #[inline(always)]
            fn order(self, a: __m512i, b: __m512i) -> [__m512i; 2] {
                [self.avx512f.$min(a, b), self.avx512f.$max(a, b)]
            }

            #[inline(always)]
            fn permute(self, vector: __m512i, from: &Words) -> __m512i {
                self.avx512f._mm512_permutexvar_epi32(cast(*from), vector)
            }

            #[inline(always)]
            fn blend(self, a: __m512i, b: __m512i, lanes: u16) -> __m512i {
                self.avx512f.$blend(lanes as _, a, b)
            }

            #[inline(always)]
            fn split(self, $vector: __m512i, $pivot: __m512i) -> (__m512i, usize) {
                let $simd = self.avx512f;
                let (vector, low) = $split;
                (vector, low.count_ones() as usize)
            }
        }
    };
}

avx512!(u32, _mm512_set1_epi32 _mm512_min_epu32 _mm512_max_epu32 _mm512_mask_blend_epi32, |simd, vector, pivot| {
    let low = simd._mm512_cmplt_epu32_mask(vector, pivot);
    let backwards = simd._mm512_set_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    let high = simd._mm512_permutexvar_epi32(backwards, simd._mm512_mask_compress_epi32(vector, !low, vector));
    (simd._mm512_mask_compress_epi32(high, low, vector), low)
});

avx512!(u64, _mm512_set1_epi64 _mm512_min_epu64 _mm512_max_epu64 _mm512_mask_blend_epi64, |simd, vector, pivot| {
    let low = simd._mm512_cmplt_epu64_mask(vector, pivot);
    (simd._mm512_permutexvar_epi64(simd._mm512_cvtepu8_epi64(set_first(low)), vector), low)
});

/// All ones in each word that holds a lane whose bit is set.
#[inline(always)]
fn expand<K>(simd: V3, lanes: u16) -> __m256i {
    let bits = if size_of::<K>() == 4 { [1, 2, 4, 8, 16, 32, 64, 128] } else { [1, 1, 2, 2, 4, 4, 8, 8] };
    let (bits, lanes) = (cast::<[u32; 8], _>(bits), simd.avx._mm256_set1_epi32(lanes.into()));
    simd.avx2._mm256_cmpeq_epi32(simd.avx2._mm256_and_si256(lanes, bits), bits)
}

macro_rules! avx2 {
    ($K:ty, $set1:ident $greater:ident, |$simd:ident, $a:ident, $b:ident, $is_less:ident| $order:expr) => {
        impl Vectors<$K> for V3 {
            type Vector = __m256i;

            #[inline(always)]
            fn splat(self, key: $K) -> __m256i {
                self.avx.$set1(key as _)
            }

            #[inline(always)]
            fn load_first(self, keys: &[$K]) -> __m256i {
                let (mask, padding) = (expand::<u32>(self, first_words(keys)), cast([u32::MAX; 8]));
                // SAFETY: the mask keeps to the slice.
                unsafe { _mm256_blendv_epi8(padding, _mm256_maskload_epi32(keys.as_ptr().cast(), mask), mask) }
            }

            #[inline(always)]
            fn store_first(self, keys: &mut [$K], vector: __m256i) {
                // Masked stores are slow on some CPUs.
                if let Some(whole) = keys.first_chunk_mut() {
                    *whole = cast::<_, [$K; 32 / size_of::<$K>()]>(vector);
                } else if !keys.is_empty() {
                    let mask = expand::<u32>(self, first_words(keys));
                    // SAFETY: the mask keeps to the slice.
                    unsafe { _mm256_maskstore_epi32(keys.as_mut_ptr().cast(), mask, vector) }
                }
            }

            #[inline(always)]
            fn order(self, $a: __m256i, $b: __m256i) -> [__m256i; 2] {
                let ($simd, $is_less) = (self.avx2, avx2!(@less $K, self, $greater, $a, $b));
                $order
            }

            #[inline(always)]
            fn permute(self, vector: __m256i, from: &Words) -> __m256i {
                self.avx2._mm256_permutevar8x32_epi32(vector, cast::<_, [__m256i; 2]>(*from)[0])
            }

            #[inline(always)]
            fn blend(self, a: __m256i, b: __m256i, lanes: u16) -> __m256i {
                self.avx2._mm256_blendv_epi8(a, b, expand::<$K>(self, lanes))
            }

            #[inline(always)]
            fn split(self, vector: __m256i, pivot: __m256i) -> (__m256i, usize) {
                let low = self.avx._mm256_movemask_ps(cast(avx2!(@less $K, self, $greater, vector, pivot))) as u8;
                let from = self.avx2._mm256_cvtepu8_epi32(set_first(low));
                (self.avx2._mm256_permutevar8x32_epi32(vector, from), low.count_ones() as usize * 4 / size_of::<$K>())
            }
        }
    };
    // AVX2 compares only signed numbers.
    (@less $K:ty, $simd:expr, $greater:ident, $a:expr, $b:expr) => {{
        let (simd, sign) = ($simd.avx2, Vectors::<$K>::splat($simd, 1 << (<$K>::BITS - 1)));
        simd.$greater(simd._mm256_xor_si256($b, sign), simd._mm256_xor_si256($a, sign))
    }};
}

avx2!(u32, _mm256_set1_epi32 _mm256_cmpgt_epi32, |simd, a, b, _is_less| {
    [simd._mm256_min_epu32(a, b), simd._mm256_max_epu32(a, b)]
});

avx2!(u64, _mm256_set1_epi64x _mm256_cmpgt_epi64, |simd, a, b, is_less| {
    [simd._mm256_blendv_epi8(b, a, is_less), simd._mm256_blendv_epi8(a, b, is_less)]
});
