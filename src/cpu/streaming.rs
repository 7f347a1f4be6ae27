//! Stores that go past the caches. An ordinary store first reads the line that it is about to replace.

use super::scratch::CACHE_LINE;
use super::tuning::{STREAMED_RUN, UNCACHED_BYTES};
use crate::plan::Nest;

/// Whether a nest moves more than the caches hold.
pub fn is_uncached(nest: &Nest) -> bool {
    let footprints = nest.operands.iter().map(|operand| operand.footprint(&nest.extents));
    footprints.fold(0, usize::saturating_add) >= UNCACHED_BYTES
}

/// Whether a nest's results gain, if they are written in runs of this many bytes. Arm's cores detect such writes by
/// themselves.
pub fn suits(nest: &Nest, run: usize) -> bool {
    cfg!(target_arch = "x86_64") && run >= STREAMED_RUN && is_uncached(nest)
}

/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`], and this thread calls [`finish`] before any uses the target.
pub unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    let start = to.align_offset(CACHE_LINE).min(bytes);
    let end = bytes - (bytes - start) % CACHE_LINE;
    // SAFETY: the three parts are inside the caller's ranges, and the middle one is whole lines.
    unsafe {
        for edge in [0..start, end..bytes].into_iter().filter(|edge| !edge.is_empty()) {
            to.add(edge.start).copy_from_nonoverlapping(from.add(edge.start), edge.len());
        }
        copy_lines(from.add(start), to.add(start), end - start);
    }
}

#[cfg(not(target_arch = "x86_64"))]
use std::ptr::copy_nonoverlapping as copy_lines;

/// # Safety
/// As for [`copy`], and the target is whole cache lines.
#[cfg(target_arch = "x86_64")]
unsafe fn copy_lines(from: *const u8, to: *mut u8, bytes: usize) {
    use std::arch::x86_64::{__m256i, _mm256_stream_si256};

    let Some(simd) = pulp::x86::V3::try_new() else {
        // SAFETY: the same contract.
        return unsafe { to.copy_from_nonoverlapping(from, bytes) };
    };
    let (from, to) = (from.cast::<__m256i>(), to.cast::<__m256i>());
    simd.vectorize(
        #[inline(always)]
        move || {
            for i in 0..bytes / size_of::<__m256i>() {
                // SAFETY: the same contract, and the CPU has AVX.
                unsafe { _mm256_stream_si256(to.add(i), from.add(i).read_unaligned()) };
            }
        },
    );
}

/// Orders this thread's streamed stores before what it does next.
pub fn finish() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has this instruction.
    unsafe {
        std::arch::x86_64::_mm_sfence()
    };
}
