//! Asks for memory before it is needed. The CPU's own prefetcher stops at each page, and whenever a loop turns from
//! its input to its registers.

use std::ops::Range;

use smallvec::SmallVec;

use super::scratch::CACHE_LINE;
use super::tuning::{PREFETCH_LINES, STRAND_BYTES, STRANDS};

/// Asks for the `bytes` bytes at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch(address: usize, bytes: usize) {
    for line in 0..bytes.div_ceil(CACHE_LINE) {
        let _line = address.wrapping_add(line * CACHE_LINE) as *const i8;
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch never faults, whatever the address.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_line);
        }
    }
}

/// Asks for what a stream through `block` will reach soon: the blocks of one window ask for all of the next, in several
/// strands at once.
#[inline(always)]
pub fn prefetch_beyond<B>(block: &B) {
    const WINDOW: usize = STRANDS * STRAND_BYTES;
    let (address, step) =
        (std::ptr::from_ref(block) as usize, size_of::<B>().next_power_of_two().max(CACHE_LINE));
    let turn = address % WINDOW / step;
    prefetch((address / WINDOW + 1) * WINDOW + turn % STRANDS * STRAND_BYTES + turn / STRANDS * step, step);
}

/// Memory to ask for a little at a time, between other work. All at once, the requests would stall that work.
#[derive(Default)]
pub struct Lookahead(SmallVec<Range<usize>, 8>);

impl Lookahead {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Expects the `bytes` bytes at `address` to be followed by as many more.
    pub fn follow(&mut self, address: usize, bytes: usize) {
        if self.0.len() < self.0.capacity() {
            self.0.push(address + bytes..address + 2 * bytes);
        }
    }

    #[inline]
    pub fn advance(&mut self) {
        for stream in &mut self.0 {
            let end = stream.end.min(stream.start + PREFETCH_LINES * CACHE_LINE);
            prefetch(stream.start, end - stream.start);
            stream.start = end;
        }
    }
}
