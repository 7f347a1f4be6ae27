//! Copies between the host and a GPU.
//!
//! The driver stages ordinary memory on one thread, at a sixth of the bus's speed. Large copies go through pinned
//! chunks of our own instead: some threads fill or empty theirs while the bus moves the others.

use std::ptr::copy_nonoverlapping;
use std::sync::atomic::{AtomicUsize, Ordering};

use cudarc::driver::{DriverError, sys};
use rayon::prelude::*;

use super::Gpu;
use super::driver::failed;
use crate::error::Result;

/// Of 256 MiB on an H100 with 16 cores: 9.2 ms up and 20 down. Half the size takes 12 ms up; twice gains little.
const CHUNK_BYTES: usize = 2 << 20;

/// Each holds a chunk of pinned memory, which is scarce.
const MAX_WORKERS: usize = 12;

/// With fewer threads or chunks than this, too little overlaps to beat the driver.
const MIN_WORKERS: usize = 4;

/// The address of a pinned chunk, the part of the copy that it is for, and a wait for what has been enqueued.
struct Chunk<'w> {
    pinned: usize,
    start: usize,
    len: usize,
    wait: &'w dyn Fn() -> Result<(), DriverError>,
}

impl Gpu {
    /// # Safety
    /// `to` has room for the bytes, and no one else uses it.
    pub unsafe fn upload(&'static self, bytes: &[u8], to: usize) -> Result<()> {
        let _span = tracing::debug_span!("upload", gpu = self.ordinal(), bytes = bytes.len()).entered();
        let (from, failed) = (bytes.as_ptr() as usize, failed("copy to the GPU"));
        // SAFETY: each use below is within both ends, and waits for the copy before the source can change.
        let enqueue = |from: usize, to: usize, len| unsafe {
            sys::cuMemcpyHtoDAsync_v2(to as u64, from as _, len, self.stream().cu_stream()).result()
        };
        let staged = self.in_chunks(bytes.len(), &|Chunk { pinned, start, len, wait }| {
            // SAFETY: the chunk is this thread's own, and its part is within the slice.
            unsafe { copy_nonoverlapping((from + start) as *const u8, pinned as *mut u8, len) };
            enqueue(pinned, to + start, len).and_then(|()| wait()).map_err(&failed)
        });
        staged.unwrap_or_else(|| {
            self.bind()?;
            enqueue(from, to, bytes.len()).map_err(&failed)?;
            // The driver has staged ordinary memory by now, but reads the caller's own pinned memory later.
            self.synchronize()
        })
    }

    /// # Safety
    /// `from` holds `bytes` bytes, and `to` has room for them.
    pub unsafe fn download(&'static self, from: usize, to: *mut u8, bytes: usize) -> Result<()> {
        let _span = tracing::debug_span!("download", gpu = self.ordinal(), bytes).entered();
        let (to, failed) = (to as usize, failed("copy from the GPU"));
        // SAFETY: each use below is within both ends, and waits for the copy before the target is read.
        let enqueue = |from: usize, to: usize, len| unsafe {
            sys::cuMemcpyDtoHAsync_v2(to as _, from as u64, len, self.stream().cu_stream()).result()
        };
        let staged = self.in_chunks(bytes, &|Chunk { pinned, start, len, wait }| {
            enqueue(from + start, pinned, len).and_then(|()| wait()).map_err(&failed)?;
            // SAFETY: the chunk is this thread's own, and no other has this part of the target.
            unsafe { copy_nonoverlapping(pinned as *const u8, (to + start) as *mut u8, len) };
            Ok(())
        });
        staged.unwrap_or_else(|| {
            self.bind()?;
            enqueue(from, to, bytes).map_err(&failed)?;
            self.synchronize()
        })
    }

    /// Covers `bytes` with calls of `copy`, which leaves no work pending on its chunk. `None` if the driver's own copy
    /// is better, or there is no pinned memory to be had.
    fn in_chunks(
        &'static self,
        bytes: usize,
        copy: &(dyn Fn(Chunk) -> Result<()> + Sync),
    ) -> Option<Result<()>> {
        let chunks = bytes.div_ceil(CHUNK_BYTES);
        // A small copy must not start rayon's threads.
        let workers =
            if chunks < MIN_WORKERS { 0 } else { chunks.min(MAX_WORKERS).min(rayon::current_num_threads()) };
        if workers < MIN_WORKERS {
            return None;
        }
        // Blocks of one size, which the pool always has again: pinning memory takes longer than copying it.
        let pinned: Vec<_> =
            (0..workers).map(|_| self.host_pool().allocate(CHUNK_BYTES).ok()).collect::<Option<_>>()?;
        let next = AtomicUsize::new(0);
        Some(pinned.par_iter().with_max_len(1).try_for_each(|pinned| {
            let event = self.stream().context().new_event(None).map_err(failed("make an event"))?;
            let wait = || event.record(self.stream()).and_then(|()| event.synchronize());
            let pinned = pinned.address();
            let starts = std::iter::repeat_with(|| next.fetch_add(CHUNK_BYTES, Ordering::Relaxed));
            starts.take_while(|&start| start < bytes).try_for_each(|start| {
                copy(Chunk { pinned, start, len: CHUNK_BYTES.min(bytes - start), wait: &wait })
            })
        }))
    }
}
