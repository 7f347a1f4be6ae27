//! Host memory.

use std::alloc::Layout;
use std::sync::LazyLock;

use memmap2::MmapMut;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::tuning::HUGE_BLOCK;
use crate::error::Result;
use crate::memory::{ALIGNMENT, Allocator, Pool, is_unpooled};

const HUGE_PAGE: usize = 2 << 20;

#[derive(Default)]
struct Heap {
    /// The mapping that holds each large block, by the block's address.
    mappings: Mutex<FxHashMap<usize, MmapMut>>,
}

impl Heap {
    /// Touching fresh 4 KiB pages costs several times as much as the arithmetic that fills them.
    fn map(&self, bytes: usize) -> Option<usize> {
        let mut mapping = MmapMut::map_anon(bytes.checked_add(HUGE_PAGE)?).ok()?;
        let start = mapping.as_mut_ptr() as usize;
        let address = start.next_multiple_of(HUGE_PAGE);
        prefer_huge_pages(address, bytes);
        self.mappings.lock().insert(address, mapping);
        Some(address)
    }
}

impl Allocator for Heap {
    fn allocate(&self, bytes: usize) -> Result<Option<usize>> {
        // Opening the CPU cannot fail, so a bad setting is reported here. Ignored, it would blind a memory checker.
        is_unpooled()?;
        if bytes >= HUGE_BLOCK {
            return Ok(self.map(bytes));
        }
        let Ok(layout) = Layout::from_size_align(bytes.max(1), ALIGNMENT) else { return Ok(None) };
        // SAFETY: the size is not 0.
        Ok(Some(unsafe { std::alloc::alloc(layout) } as usize).filter(|&address| address != 0))
    }

    unsafe fn free(&self, address: usize, bytes: usize) {
        if bytes >= HUGE_BLOCK {
            self.mappings.lock().remove(&address);
            return;
        }
        // SAFETY: `allocate` made the block with this layout.
        unsafe {
            std::alloc::dealloc(
                address as *mut u8,
                Layout::from_size_align_unchecked(bytes.max(1), ALIGNMENT),
            )
        };
    }
}

/// Asks for huge pages wherever a whole one fits in fresh memory. It is only advice: the memory works without it.
#[inline]
pub(crate) fn prefer_huge_pages(address: usize, bytes: usize) {
    let (start, end) = (address.next_multiple_of(HUGE_PAGE), (address + bytes) / HUGE_PAGE * HUGE_PAGE);
    if start < end {
        // SAFETY: this advice changes no contents.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::madvise(start as _, end - start, libc::MADV_HUGEPAGE)
        };
    }
}

pub(crate) fn pool() -> &'static Pool {
    static POOL: LazyLock<Pool> = LazyLock::new(|| {
        let is_checked = is_unpooled().unwrap_or(false);
        if is_checked { Pool::without_recycling(Heap::default()) } else { Pool::new(Heap::default()) }
    });
    &POOL
}
