//! Host lists whose length depends on the input. With `Vec`'s own ways to grow, a lack of memory aborts the process.

use super::pool;
use crate::error::{Result, error};
use crate::memory::MemoryStats;

/// An empty list with room for `len` elements.
#[inline]
pub(crate) fn with_room<T>(len: usize) -> Result<Vec<T>> {
    let mut list = Vec::new();
    if list.try_reserve_exact(len).is_err() {
        pool().release_cached()?;
        list.try_reserve_exact(len).map_err(|_| {
            let (bytes, MemoryStats { in_use, cached, .. }) = (len as u128 * size_of::<T>() as u128, pool().stats());
            error!(
                OutOfMemory,
                "out of host memory: asked for {bytes} bytes, with {in_use} in use and {cached} cached by the CPU device"
            )
        })?;
    }
    Ok(list)
}

pub(crate) fn collect<T>(items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>) -> Result<Vec<T>> {
    let items = items.into_iter();
    let mut list = with_room(items.len())?;
    list.extend(items);
    Ok(list)
}
