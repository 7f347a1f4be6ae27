//! Launching the user's own kernels.

use std::ffi::c_void;

use cudarc::driver::sys::{CUdevice_attribute as GpuAttribute, CUfunction_attribute as Attribute};
use cudarc::driver::{DriverError, LaunchConfig, result};

use super::Gpu;
use super::driver::failed;
use super::kernels::Function;
use crate::error::Result;

#[derive(Clone, Copy)]
pub(crate) struct RawKernel {
    gpu: &'static Gpu,
    function: Function,
}

impl RawKernel {
    pub fn compile(gpu: &'static Gpu, source: &str, name: &str) -> Result<Self> {
        let text = format!("#include \"types.cuh\"\n#line 1 \"source\"\n{source}\n");
        let function = gpu.kernels().get_named(&text, name, || gpu.bind())?;
        gpu.bind()?;
        allow_all_shared_memory(gpu, function).map_err(failed("give a kernel shared memory"))?;
        Ok(Self { gpu, function })
    }

    /// Unlike our own kernels, it does not start until the last one has ended.
    ///
    /// # Safety
    /// `parameters` point to values of the kernel's parameters, with which it is sound to run.
    pub unsafe fn launch(self, config: LaunchConfig, parameters: &mut [*mut c_void]) -> Result<()> {
        let LaunchConfig { grid_dim, block_dim, shared_mem_bytes: shared } = config;
        if [grid_dim.0, grid_dim.1, grid_dim.2].contains(&0) {
            return Ok(());
        }
        self.gpu.bind()?;
        let (function, stream) = (self.function.handle, self.gpu.stream().cu_stream());
        // SAFETY: the function is never unloaded, and the caller vouches for the rest.
        unsafe { result::launch_kernel(function, grid_dim, block_dim, shared, stream, parameters) }
            .map_err(failed("launch a kernel with that grid, block and shared memory"))
    }
}

/// Lifts the limit of 48 KiB once, so that launches from several threads cannot lower it for each other.
fn allow_all_shared_memory(gpu: &Gpu, Function { handle, .. }: Function) -> Result<(), DriverError> {
    let most = gpu
        .stream()
        .context()
        .attribute(GpuAttribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
    // SAFETY: the function is never unloaded.
    unsafe {
        let fixed =
            result::function::get_function_attribute(handle, Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        let limit = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        result::function::set_function_attribute(handle, limit, most - fixed)
    }
}
