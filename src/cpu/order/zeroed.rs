//! Zeroed plain numbers in the pool's memory, so that they count towards its limit.

use std::marker::PhantomData;
use std::ops::Range;
use std::slice;
use std::sync::Arc;

use crate::cpu::heap::pool;
use crate::error::Result;
use crate::memory::Buffer;

pub struct Zeroed<T>(Arc<Buffer>, PhantomData<T>);

impl<T: bytemuck::Zeroable> Zeroed<T> {
    pub fn new(len: usize) -> Result<Self> {
        let buffer = pool().allocate(len * size_of::<T>())?;
        // SAFETY: the buffer has that room.
        unsafe { (buffer.address() as *mut T).write_bytes(0, len) };
        Ok(Self(buffer, PhantomData))
    }

    /// # Safety
    /// The range is inside the list, and is the caller's alone.
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn part(&self, range: Range<usize>) -> &mut [T] {
        // SAFETY: the same contract.
        unsafe { slice::from_raw_parts_mut((self.0.address() as *mut T).add(range.start), range.len()) }
    }
}
