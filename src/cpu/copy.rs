//! Large copies within host memory.

use super::threads::Threads;
use super::tuning::COPY_TASK;

/// Copies on several threads if there is enough, which also shares out the page faults of a fresh destination.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
pub(crate) unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    let (from, to) = (from as usize, to as usize);
    Threads::for_work(bytes / 4).share(bytes, COPY_TASK, &|part| {
        let (from, to) = ((from + part.start) as *const u8, (to + part.start) as *mut u8);
        // SAFETY: the parts are disjoint, and within the caller's ranges.
        unsafe { std::ptr::copy_nonoverlapping(from, to, part.len()) };
    });
}
