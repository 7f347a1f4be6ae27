//! Host lists whose length depends on the input. With `Vec`'s own ways to grow, a lack of memory aborts the process.

use super::pool;
use crate::error::{Result, error};
use crate::memory::MemoryStats;

/// Makes room for `more` elements.
#[inline]
pub(crate) fn reserve<T>(list: &mut Vec<T>, more: usize) -> Result<()> {
    if list.try_reserve(more).is_ok() {
        return Ok(());
    }
    pool().release_cached()?;
    list.try_reserve_exact(more).map_err(|_| {
        let bytes = (list.len() as u128 + more as u128) * size_of::<T>() as u128;
        let MemoryStats { in_use, cached, .. } = pool().stats();
        error!(
            OutOfMemory,
            "out of host memory: asked for {bytes} bytes, with {in_use} in use and {cached} cached"
        )
    })
}

/// An empty list with room for `len` elements.
#[inline]
pub(crate) fn with_room<T>(len: usize) -> Result<Vec<T>> {
    let mut list = Vec::new();
    reserve(&mut list, len).map(|()| list)
}

pub(crate) fn collect<T>(items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>) -> Result<Vec<T>> {
    let items = items.into_iter();
    let mut list = with_room(items.len())?;
    list.extend(items);
    Ok(list)
}
