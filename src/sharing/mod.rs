//! Arrays that come from other libraries, and go to them, without a copy.
//!
//! Memory that comes in is only ever read, and memory that goes out is no array's any more. So arrays stay values.

#[cfg(feature = "dlpack")]
mod dlpack;
mod slice;

use std::sync::Arc;

#[cfg(feature = "dlpack")]
pub use dlpack::DLManagedTensorVersioned;

use crate::array::Array;
use crate::device::Device;
use crate::dtype::Element;
use crate::error::{Result, ensure};
use crate::graph::Node;
use crate::layout::Layout;
use crate::memory::{ALIGNMENT, Buffer};

/// An array whose first element is at `address`, in memory that `owner` keeps alive. `layout` has no offset.
///
/// # Safety
/// The layout's elements are valid and on `device`, and do not change while `owner` lives.
unsafe fn adopt<T: Element>(
    device: &Device,
    address: usize,
    layout: Layout,
    owner: Box<dyn Send + Sync>,
) -> Result<Array<T>> {
    if layout.size() == 0 {
        return device.array(&[], &layout.shape[..]);
    }
    let size = size_of::<T>();
    ensure!(address.is_multiple_of(size), Value, "the address {address:#x} is not a multiple of {size}");
    // Planning takes an operand's alignment from its offset, so the buffer has to start as our own do.
    let skew = address % ALIGNMENT;
    let layout = Layout { offset: (skew / size) as isize, ..layout };
    Ok(Array::new(Node::data(device, T::DTYPE, Buffer::foreign(address - skew, owner), layout)))
}

/// The only handle to the array's elements, which have moved if they were shared or their layout does not `suit`.
fn surrender<T: Element>(mut array: Array<T>, suits: fn(&Layout) -> bool) -> Result<(Arc<Buffer>, Layout)> {
    array.data_mut().make_exclusive(suits)?;
    let (buffer, layout) = array.node().storage();
    Ok((buffer.clone(), layout.clone()))
}
