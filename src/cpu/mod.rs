//! The CPU device.

use std::alloc::Layout;
use std::sync::LazyLock;

use crate::error::{Result, error};
use crate::memory::{ALIGNMENT, Allocator, Pool};
use crate::plan::Step;

struct Heap;

impl Allocator for Heap {
    fn allocate(&self, bytes: usize) -> Result<Option<usize>> {
        let Ok(layout) = Layout::from_size_align(bytes, ALIGNMENT) else { return Ok(None) };
        // SAFETY: the pool never asks for 0 bytes.
        Ok(Some(unsafe { std::alloc::alloc(layout) } as usize).filter(|&address| address != 0))
    }

    unsafe fn free(&self, address: usize, bytes: usize) {
        // SAFETY: `allocate` made the block with this layout.
        unsafe {
            std::alloc::dealloc(address as *mut u8, Layout::from_size_align_unchecked(bytes, ALIGNMENT))
        };
    }
}

pub(crate) fn pool() -> &'static Pool {
    static POOL: LazyLock<Pool> = LazyLock::new(|| Pool::new(Heap));
    &POOL
}

/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
pub(crate) unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: the same contract.
    unsafe { std::ptr::copy_nonoverlapping(from, to, bytes) };
}

/// # Safety
/// As for `Device::run`.
pub(crate) unsafe fn run(_step: &mut Step, _faults: usize) -> Result<()> {
    Err(error!(Device, "the CPU device has no loops yet"))
}
