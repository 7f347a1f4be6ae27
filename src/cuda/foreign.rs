//! Launching the user's own kernels.

use std::ffi::c_void;

use cudarc::driver::{LaunchConfig, result, sys};

use super::Gpu;
use super::driver::failed;
use super::kernels::Function;
use crate::error::Result;

/// What a block may have without asking.
const DEFAULT_SHARED_BYTES: u32 = 48 << 10;

#[derive(Clone, Copy)]
pub(crate) struct RawKernel {
    gpu: &'static Gpu,
    function: Function,
}

impl RawKernel {
    pub fn compile(gpu: &'static Gpu, source: &str, name: &str) -> Result<Self> {
        let text = format!("#include \"types.cuh\"\n#line 1 \"source\"\n{source}\n");
        Ok(Self { gpu, function: gpu.kernels().get_named(&text, name, || gpu.bind())? })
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
        unsafe {
            if shared > DEFAULT_SHARED_BYTES {
                let most = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                result::function::set_function_attribute(function, most, shared as i32)
                    .map_err(failed("give a kernel that much shared memory"))?;
            }
            result::launch_kernel(function, grid_dim, block_dim, shared, stream, parameters)
                .map_err(failed("launch a kernel with that grid and block"))
        }
    }
}
