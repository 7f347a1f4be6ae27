//! Finding the NVIDIA driver, its errors, and its memory.

use std::sync::Arc;

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{CudaStream, DriverError, result};

use super::nvrtc::MIN_MAJOR;
use crate::error::{Error, Result, ensure, error};
use crate::memory::Allocator;

/// Turns the driver's error into ours, saying what was being done.
pub(crate) fn failed(doing: &'static str) -> impl Fn(DriverError) -> Error {
    move |cause| {
        let text = cause.error_string().map(|text| text.to_string_lossy()).unwrap_or_default();
        match cause.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
                error!(OutOfMemory, "the GPU has no memory left to {doing}")
            }
            code => error!(Cuda, "CUDA could not {doing}: {text} ({code:?})"),
        }
    }
}

pub(super) enum Driver {
    /// There is no NVIDIA GPU to use, for this reason.
    Absent(&'static str),
    Present {
        major: u32,
        minor: u32,
        gpus: usize,
    },
}

impl Driver {
    /// Comes before any other call into cudarc, which panics on a missing library or symbol.
    pub fn probe() -> Result<Self> {
        // cudarc has such a test, but not when another crate, such as candle, has it link the driver.
        let names: &[_] = if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so", "libcuda.so.1"] };
        // SAFETY: the driver's library is sound to load.
        if !names.iter().any(|&name| unsafe { libloading::Library::new(name) }.is_ok()) {
            return Ok(Self::Absent(
                "no NVIDIA driver was found (libcuda could not be loaded); install the driver",
            ));
        }
        match result::init() {
            Ok(()) => {}
            Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => {
                return Ok(Self::Absent(
                    "the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES",
                ));
            }
            Err(DriverError(CUresult::CUDA_ERROR_STUB_LIBRARY)) => {
                return Ok(Self::Absent(
                    "libcuda is the toolkit's stub and not an NVIDIA driver; take its folder off the loader's path",
                ));
            }
            Err(DriverError(code)) => {
                return Err(error!(
                    Installation,
                    "the NVIDIA driver did not start ({code:?}); check that nvidia-smi works"
                ));
            }
        }
        let mut version = 0;
        // SAFETY: the pointer is to an integer.
        unsafe { sys::cuDriverGetVersion(&mut version) }
            .result()
            .map_err(failed("read the driver's version"))?;
        let major = version as u32 / 1000;
        ensure!(
            major >= MIN_MAJOR,
            Installation,
            "the NVIDIA driver is for CUDA {major}; update it to one for CUDA {MIN_MAJOR} or later"
        );
        Ok(Self::Present {
            major,
            minor: version as u32 % 1000 / 10,
            gpus: result::device::get_count().map_err(failed("count the GPUs"))? as usize,
        })
    }
}

/// `None` if the driver had no room.
fn address(allocation: Result<usize, DriverError>) -> Result<Option<usize>> {
    match allocation {
        Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => Ok(None),
        other => other.map(Some).map_err(failed("allocate memory")),
    }
}

/// GPU memory, from a stream-ordered pool of the driver's.
pub(super) struct DeviceMemory {
    stream: Arc<CudaStream>,
    /// A `CUmemoryPool`.
    pool: usize,
    capacity: usize,
}

impl DeviceMemory {
    pub fn new(stream: Arc<CudaStream>) -> Result<Self, DriverError> {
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
