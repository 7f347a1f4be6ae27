//! Small working memory that each thread recycles.

use std::cell::RefCell;
use std::mem::MaybeUninit;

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
