//! The driver's kinds of memory.

use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{CudaStream, DriverError, result};

use super::driver::failed;
use crate::error::{Result, error};
use crate::memory::{Allocator, PADDING, Pool, is_unpooled};

/// The pool for a GPU's own memory.
pub(super) fn device_pool(stream: Arc<CudaStream>) -> Result<Pool> {
    Ok(if is_unpooled()? {
        Pool::without_recycling(ExactMemory { stream, overrun: OnceLock::new() })
    } else {
        Pool::new(DeviceMemory::new(stream).map_err(failed("make a memory pool"))?)
    })
}

/// `None` if the driver had no room.
fn address(allocation: Result<usize, DriverError>) -> Result<Option<usize>> {
    match allocation {
        Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => Ok(None),
        other => other.map(Some).map_err(failed("allocate memory")),
    }
}

/// GPU memory, from a stream-ordered pool of the driver's.
struct DeviceMemory {
    stream: Arc<CudaStream>,
    /// A `CUmemoryPool`.
    pool: usize,
    capacity: usize,
}

impl DeviceMemory {
    fn new(stream: Arc<CudaStream>) -> Result<Self, DriverError> {
        let device = stream.context().cu_device();
        let mut keep_all = u64::MAX;
        // SAFETY: zero is each property's default, the device is live, and the attribute is a `u64`.
        unsafe {
            // A pool of our own, so that its settings do not hold on to other libraries' memory.
            let mut properties: sys::CUmemPoolProps = std::mem::zeroed();
            properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            // A location is a type and an ordinal, whose field has other names in other versions of CUDA.
            let location = [
                sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as i32,
                stream.context().ordinal() as i32,
            ];
            (&raw mut properties.location).cast::<[i32; 2]>().write(location);
            let pool = result::mem_pool::create(&properties)?;
            // By default the pool gives its memory back at every sync, and mapping it again costs more than a kernel.
            result::mem_pool::set_attribute(
                pool,
                sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                (&raw mut keep_all).cast(),
            )?;
            Ok(Self { stream, pool: pool as usize, capacity: result::device::total_mem(device)? })
        }
    }
}

impl Allocator for DeviceMemory {
    fn allocate(&self, bytes: usize) -> Result<Option<usize>> {
        // The driver would map all the memory there is before it refused.
        if bytes > self.capacity {
            return Ok(None);
        }
        // SAFETY: the pool and the stream are live.
        let allocate =
            |()| unsafe { result::mem_pool::alloc_async(self.pool as _, bytes, self.stream.cu_stream()) };
        address(self.stream.context().bind_to_thread().and_then(allocate).map(|address| address as usize))
    }

    unsafe fn free(&self, address: usize, _: usize) {
        // SAFETY: the block's last work is on this stream, ahead of the free.
        let free = |()| unsafe { result::free_async(address as u64, self.stream.cu_stream()) };
        // It fails only once the context has, which the next call reports.
        self.stream.context().bind_to_thread().and_then(free).ok();
    }

    fn trim(&self) -> Result<()> {
        // SAFETY: the pool is live.
        let trim = |()| unsafe { result::mem_pool::trim_to(self.pool as _, 0) };
        self.stream.synchronize().and_then(trim).map_err(failed("release memory"))
    }
}

/// GPU memory with a plain allocation for each buffer, whose bounds compute-sanitizer knows.
///
/// Kernels may read a buffer's padding, so to the sanitizer that is valid and initialised. Writes to it are found here.
struct ExactMemory {
    stream: Arc<CudaStream>,
    /// The size of the first buffer whose padding was written.
    overrun: OnceLock<usize>,
}

impl ExactMemory {
    /// As a float of any width it is finite and huge, so a result that takes it in is plainly wrong.
    const FILLER: u8 = 0x7b;

    fn padding(bytes: usize) -> usize {
        if bytes == 0 { PADDING } else { bytes.wrapping_neg() % PADDING }
    }
}

impl Allocator for ExactMemory {
    fn allocate(&self, bytes: usize) -> Result<Option<usize>> {
        if let Some(size) = self.overrun.get() {
            return Err(error!(
                Cuda,
                "an earlier kernel wrote just past the end of a buffer of {size} bytes"
            ));
        }
        let (padding, stream) = (Self::padding(bytes), self.stream.cu_stream());
        // SAFETY: the padding lies within the new block.
        let allocate = |()| unsafe {
            let start = result::malloc_sync(bytes.saturating_add(padding))?;
            if padding > 0 {
                result::memset_d8_async(start + bytes as u64, Self::FILLER, padding, stream)?;
            }
            Ok(start as usize)
        };
        address(self.stream.context().bind_to_thread().and_then(allocate))
    }

    unsafe fn free(&self, address: usize, bytes: usize) {
        let padding = &mut [Self::FILLER; PADDING][..Self::padding(bytes)];
        // SAFETY: the padding lies within the block, and the stream has finished with both.
        let free = |()| unsafe {
            if !padding.is_empty() {
                result::memcpy_dtoh_sync(padding, (address + bytes) as u64)?;
            }
            result::free_sync(address as u64)
        };
        // It fails only once the context has, which the next call reports.
        self.stream.synchronize().and_then(free).ok();
        if padding.iter().any(|&byte| byte != Self::FILLER) {
            self.overrun.get_or_init(|| bytes);
        }
    }
}

/// Pinned host memory that kernels write to directly.
pub(super) struct HostMemory(pub Arc<CudaStream>);

impl Allocator for HostMemory {
    fn allocate(&self, bytes: usize) -> Result<Option<usize>> {
        // SAFETY: nothing reads the memory before it is written.
        let allocate = |()| unsafe { result::malloc_host(bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP) };
        address(self.0.context().bind_to_thread().and_then(allocate).map(|address| address as usize))
    }

    unsafe fn free(&self, address: usize, _: usize) {
        // SAFETY: the block came from `allocate`, and its last owner waited for the GPU.
        self.0.context().bind_to_thread().and_then(|()| unsafe { result::free_host(address as _) }).ok();
    }
}
