//! Buffers, and the pool that recycles them. Both devices use it.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

use crate::error::{Error, Result, error};

/// Every buffer starts on a multiple of this.
pub(crate) const ALIGNMENT: usize = 256;

/// Every GPU buffer is padded to a multiple of this, so that a kernel may read any aligned vector that holds part of an
/// element.
pub(crate) const PADDING: usize = 16;

/// Blocks kept for reuse. More would slow the search for one.
const MAX_CACHED_BLOCKS: usize = 256;

/// Bytes that may be cached however little is in use.
const CACHE_FLOOR: usize = 64 << 20;

/// Whether an environment variable, of those that serve memory checkers, is 1.
pub(crate) fn switch(name: &str) -> Result<bool> {
    match &*std::env::var_os(name).unwrap_or_default().to_string_lossy() {
        "" | "0" => Ok(false),
        "1" => Ok(true),
        other => Err(error!(Value, "{name} is {other:?}; it must be 0 or 1")),
    }
}

/// Whether the user has asked for pools [`Pool::without_recycling`]. It is read once, so all devices agree.
pub(crate) fn is_unpooled() -> Result<bool> {
    static CHOICE: LazyLock<Result<bool>> = LazyLock::new(|| switch("CUARRAY_NO_POOL"));
    CHOICE.clone()
}

/// Where a [`Pool`] gets its memory.
pub(crate) trait Allocator: Send + Sync {
    /// The address of `bytes` bytes on a multiple of [`ALIGNMENT`], or `None` if there is no room. Only a pool that
    /// does not recycle asks for 0 bytes, or leaves the [`PADDING`] to the allocator.
    fn allocate(&self, bytes: usize) -> Result<Option<usize>>;

    /// # Safety
    /// The block came from `allocate` with this size, and no new work will use it.
    unsafe fn free(&self, address: usize, bytes: usize);

    /// Hands whatever the allocator itself holds back to the system.
    fn trim(&self) -> Result<()> {
        Ok(())
    }
}

/// A device's use of memory, in bytes. See [`Device::memory_stats`](crate::Device::memory_stats).
///
/// ```
/// # use cuarray::prelude::*;
/// let device = Device::cpu();
/// let mut x = device.zeros::<f32>([4])?;
/// let snapshot = x.clone();
/// x.set(s![0], 1.0)?; // moves `x` away from the snapshot
/// x.set(s![1], 2.0)?; // in place
/// assert_eq!((device.memory_stats().copies_on_write, snapshot.sum(..).item()?), (1, 0.0));
/// # Ok::<(), cuarray::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStats {
    /// Held by live arrays and running evaluations.
    pub in_use: usize,
    /// Free, and kept for reuse.
    pub cached: usize,
    /// The most in use at once since [`Device::reset_peak_memory`](crate::Device::reset_peak_memory).
    pub peak: usize,
    /// The limit on `in_use + cached`, if there is one.
    pub limit: Option<usize>,
    /// How many writes moved their array to a new buffer, because it shared the old one or was a broadcast.
    pub copies_on_write: usize,
}

#[derive(Clone, Copy, Debug)]
struct Block {
    address: usize,
    bytes: usize,
}

#[derive(Default)]
struct State {
    stats: MemoryStats,
    /// Oldest first.
    free: VecDeque<Block>,
}

impl State {
    /// The newest free block of this size. In a loop that is mostly the newest of all.
    fn take(&mut self, bytes: usize) -> Option<Block> {
        if self.free.back()?.bytes == bytes {
            return self.free.pop_back();
        }
        self.free.remove(self.free.iter().rposition(|block| block.bytes == bytes)?)
    }
}

pub(crate) struct Pool {
    allocator: Box<dyn Allocator>,
    recycles: bool,
    state: Mutex<State>,
}

impl Pool {
    pub fn new(allocator: impl Allocator + 'static) -> Self {
        Self { allocator: Box::new(allocator), recycles: true, state: Mutex::default() }
    }

    /// A pool that asks for each buffer's exact size and frees it at once, so that a memory checker sees its bounds.
    /// It counts bytes as any other does.
    pub fn without_recycling(allocator: impl Allocator + 'static) -> Self {
        Self { recycles: false, ..Self::new(allocator) }
    }

    pub fn recycles(&self) -> bool {
        self.recycles
    }

    /// The buffer's contents are unspecified.
    pub fn allocate(&'static self, bytes: usize) -> Result<Arc<Buffer>> {
        let padded = size_class(bytes);
        let mut state = self.state.lock();
        let block = match state.take(padded) {
            Some(block) => {
                state.stats.cached -= padded;
                block
            }
            None => self.grow(&mut state, bytes)?.ok_or_else(|| out_of_memory(bytes, state.stats))?,
        };
        state.stats.in_use += padded;
        state.stats.peak = state.stats.peak.max(state.stats.in_use);
        Ok(Arc::new(Buffer { block, bytes, owner: Owner::Pool(self) }))
    }

    #[cold]
    fn grow(&self, state: &mut State, exact: usize) -> Result<Option<Block>> {
        let bytes = size_class(exact);
        let needed = state.stats.in_use.saturating_add(bytes);
        let Some(room) = state.stats.limit.unwrap_or(usize::MAX).checked_sub(needed) else {
            self.evict(state, 0);
            return Ok(None);
        };
        // A loop over ever-changing sizes must not fill the device with blocks that it never asks for again.
        self.evict(state, room.min(needed.max(CACHE_FLOOR)));
        let asked = if self.recycles { bytes } else { exact };
        let mut address = self.allocator.allocate(asked)?;
        if address.is_none() {
            self.evict(state, 0);
            self.allocator.trim()?;
            address = self.allocator.allocate(asked)?;
        }
        Ok(address.map(|address| Block { address, bytes }))
    }

    /// Frees the oldest blocks until at most `keep` bytes are cached.
    fn evict(&self, state: &mut State, keep: usize) {
        while (state.stats.cached > keep || state.free.len() > MAX_CACHED_BLOCKS)
            && let Some(block) = state.free.pop_front()
        {
            state.stats.cached -= block.bytes;
            // SAFETY: a block enters the free list once, when its buffer is dropped.
            unsafe { self.allocator.free(block.address, block.bytes) };
        }
    }

    /// Frees the blocks that the limit has no room for.
    fn enforce_limit(&self, state: &mut State) {
        self.evict(state, state.stats.limit.unwrap_or(usize::MAX).saturating_sub(state.stats.in_use));
    }

    pub fn release_cached(&self) -> Result<()> {
        self.evict(&mut self.state.lock(), 0);
        self.allocator.trim()
    }

    pub fn set_limit(&self, limit: Option<usize>) {
        let mut state = self.state.lock();
        state.stats.limit = limit;
        self.enforce_limit(&mut state);
    }

    pub fn stats(&self) -> MemoryStats {
        self.state.lock().stats
    }

    pub fn reset_peak(&self) {
        let stats = &mut self.state.lock().stats;
        stats.peak = stats.in_use;
    }

    pub fn count_copy_on_write(&self) {
        self.state.lock().stats.copies_on_write += 1;
    }
}

/// Rounds up by at most 1/16 and 2 MiB, so that nearby sizes share blocks.
fn size_class(bytes: usize) -> usize {
    let bytes = bytes.clamp(1, isize::MAX as usize);
    let mask = (bytes.next_power_of_two() / 32).clamp(ALIGNMENT, 2 << 20) - 1;
    (bytes + mask) & !mask
}

fn out_of_memory(bytes: usize, stats: MemoryStats) -> Error {
    let MemoryStats { in_use, cached, limit, .. } = stats;
    let limit = limit.map(|limit| format!(", under a limit of {limit}")).unwrap_or_default();
    error!(
        OutOfMemory,
        "out of memory: asked for {bytes} bytes, with {in_use} in use and {cached} cached{limit}"
    )
}

/// Memory on a device. It returns to its pool when dropped: a device runs its work in order, so the next
/// owner's work comes after all that this owner has enqueued.
pub(crate) struct Buffer {
    block: Block,
    bytes: usize,
    owner: Owner,
}

enum Owner {
    Pool(&'static Pool),
    /// Another library, which gets its memory back when this is dropped.
    Foreign {
        _keeper: Box<dyn Send + Sync>,
    },
}

impl Buffer {
    /// Another library's memory, which is never written and has no known size. Elements may lie on both sides of
    /// `address`, which is a multiple of [`ALIGNMENT`].
    pub fn foreign(address: usize, keeper: Box<dyn Send + Sync>) -> Arc<Self> {
        Arc::new(Self {
            block: Block { address, bytes: 0 },
            bytes: 0,
            owner: Owner::Foreign { _keeper: keeper },
        })
    }

    pub fn is_foreign(&self) -> bool {
        matches!(self.owner, Owner::Foreign { .. })
    }

    /// Takes a pool's block out of its care, and returns its address for the caller to free.
    pub fn detach(self) -> usize {
        let buffer = std::mem::ManuallyDrop::new(self);
        if let Owner::Pool(pool) = buffer.owner {
            pool.state.lock().stats.in_use -= buffer.block.bytes;
        }
        buffer.block.address
    }

    pub fn address(&self) -> usize {
        self.block.address
    }

    /// The size asked for.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl std::fmt::Debug for Buffer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.block.fmt(f)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Owner::Pool(pool) = self.owner else { return };
        let mut state = pool.state.lock();
        state.stats.in_use -= self.block.bytes;
        if !pool.recycles {
            // SAFETY: the block was allocated with this size, and this was its only owner.
            return unsafe { pool.allocator.free(self.block.address, self.bytes) };
        }
        state.stats.cached += self.block.bytes;
        state.free.push_back(self.block);
        pool.enforce_limit(&mut state);
    }
}
