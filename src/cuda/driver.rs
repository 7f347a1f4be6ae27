//! Finding the NVIDIA driver, and its errors.

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{DriverError, result};
use libloading::Library;

use super::search::MIN_MAJOR;
use crate::error::{Error, Result, ensure, error};

/// Turns the driver's error into ours, saying what was being done.
pub(crate) fn failed(doing: &'static str) -> impl Fn(DriverError) -> Error {
    move |cause| {
        let text = cause.error_string().map(|text| text.to_string_lossy()).unwrap_or_default();
        match cause.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
                error!(OutOfMemory, "the GPU has no memory left to {doing}")
            }
            code if is_fatal(code) => error!(
                Cuda,
                "CUDA could not {doing}, after a fatal error in earlier work: {text} ({code:?}). The GPU and its arrays \
                 are unusable until the process restarts"
            ),
            code => error!(Cuda, "CUDA could not {doing}: {text} ({code:?})"),
        }
    }
}

/// Whether the error has ended the context, so that every later call gets it too.
fn is_fatal(code: CUresult) -> bool {
    use CUresult::*;
    matches!(
        code,
        CUDA_ERROR_ASSERT
            | CUDA_ERROR_ECC_UNCORRECTABLE
            | CUDA_ERROR_HARDWARE_STACK_ERROR
            | CUDA_ERROR_ILLEGAL_ADDRESS
            | CUDA_ERROR_ILLEGAL_INSTRUCTION
            | CUDA_ERROR_INVALID_ADDRESS_SPACE
            | CUDA_ERROR_INVALID_PC
            | CUDA_ERROR_LAUNCH_FAILED
            | CUDA_ERROR_LAUNCH_TIMEOUT
            | CUDA_ERROR_MISALIGNED_ADDRESS
            | CUDA_ERROR_NVLINK_UNCORRECTABLE
    )
}

/// Whether the library is a driver that has a GPU.
fn starts(library: &Library) -> bool {
    // SAFETY: the signature is that of `cuda.h`.
    unsafe { library.get::<unsafe extern "C" fn(u32) -> u32>("cuInit").is_ok_and(|init| init(0) == 0) }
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
        let names: &[_] = if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so.1", "libcuda.so"] };
        // SAFETY: the driver's library is sound to load.
        let Some(library) = names.iter().find_map(|&name| unsafe { Library::new(name) }.ok()) else {
            return Ok(Self::Absent(
                "no NVIDIA driver was found (libcuda could not be loaded); install the driver",
            ));
        };
        // Unloading a driver that has started is not safe.
        let library = std::mem::ManuallyDrop::new(library);
        match result::init() {
            Ok(()) => {}
            Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => {
                return Ok(Self::Absent(
                    "the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES",
                ));
            }
            Err(DriverError(CUresult::CUDA_ERROR_STUB_LIBRARY)) => {
                // cudarc takes `libcuda.so` first, which is the name that the stub has.
                ensure!(
                    !starts(&library),
                    Installation,
                    "the toolkit's stub of libcuda.so hides the NVIDIA driver; take its folder off the loader's path"
                );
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
