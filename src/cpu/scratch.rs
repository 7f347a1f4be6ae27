//! Working memory for tasks. Each thread recycles its small blocks.

use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::slice;

use bytemuck::Pod;
use parking_lot::Mutex;

use super::lists;
use crate::error::Result;

/// The most blocks that a thread keeps, and the size of the largest.
const KEPT_BLOCKS: usize = 16;
const KEPT_BYTES: usize = 512 << 10;

pub const CACHE_LINE: usize = 64;

#[repr(align(64))]
struct Line(#[expect(dead_code, reason = "read through pointers")] MaybeUninit<[u8; CACHE_LINE]>);

thread_local! {
    /// Blocks are taken out while in use, so a task that the thread steals while it waits gets others.
    static SPARE: RefCell<Vec<Vec<Line>>> = const { RefCell::new(Vec::new()) };
}

/// Uninitialised bytes that start on a cache line.
pub struct Scratch(Vec<Line>);

impl Scratch {
    #[inline]
    pub fn new(bytes: usize) -> Self {
        if bytes == 0 {
            return Self(Vec::new());
        }
        let lines = bytes.div_ceil(CACHE_LINE);
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten();
        Self(spare.filter(|block| block.capacity() >= lines).unwrap_or_else(|| Vec::with_capacity(lines)))
    }

    #[inline]
    pub fn at(&mut self, offset: usize) -> *mut u8 {
        self.0.as_mut_ptr().cast::<u8>().wrapping_add(offset)
    }

    /// Its first `len` elements, set to zero.
    pub fn zeroed<T: Pod>(&mut self, len: usize) -> &mut [T] {
        const { assert!(align_of::<T>() <= CACHE_LINE) };
        assert!(len <= self.0.capacity() * CACHE_LINE / size_of::<T>());
        let start = self.at(0).cast::<T>();
        // SAFETY: the assertions give them room and alignment, and zeros are values of `T`.
        unsafe {
            start.write_bytes(0, len);
            slice::from_raw_parts_mut(start, len)
        }
    }
}

impl Drop for Scratch {
    #[inline]
    fn drop(&mut self) {
        if (1..=KEPT_BYTES / CACHE_LINE).contains(&self.0.capacity()) {
            // A thread that is exiting has no list any more, and frees the block.
            let _ = SPARE.try_with(|spare| {
                let mut spare = spare.borrow_mut();
                if spare.len() < KEPT_BLOCKS {
                    spare.push(std::mem::take(&mut self.0));
                }
            });
        }
    }
}

/// Scratch of one size for each task of a loop. Large blocks are allocated before the loop starts, so a lack of memory
/// is an error, and comes before any result is stored.
pub struct Stock {
    bytes: usize,
    large: Mutex<Vec<Scratch>>,
}

impl Stock {
    /// For `tasks` that run at once.
    pub fn new(bytes: usize, tasks: usize) -> Result<Self> {
        let count = if bytes > KEPT_BYTES { tasks } else { 0 };
        let large = (0..count).map(|_| lists::with_room(bytes.div_ceil(CACHE_LINE)).map(Scratch));
        Ok(Self { bytes, large: Mutex::new(large.collect::<Result<_>>()?) })
    }

    #[inline]
    pub fn lend(&self, task: impl FnOnce(&mut Scratch)) {
        let large = (self.bytes > KEPT_BYTES).then(|| self.large.lock().pop()).flatten();
        let Some(mut block) = large else { return task(&mut Scratch::new(self.bytes)) };
        task(&mut block);
        self.large.lock().push(block);
    }
}
