//! A library that Python calls with tensors, through DLPack. `check.py`, beside it, is the Python half.

use std::ptr::NonNull;

use cuarray::DLManagedTensorVersioned;
use cuarray::cudarc::driver::sys::CUstream;
use cuarray::prelude::*;

type Tensor = NonNull<DLManagedTensorVersioned>;

/// What to pass to a tensor's `__dlpack__`: null on the CPU.
#[unsafe(no_mangle)]
pub extern "C" fn stream() -> CUstream {
    let stream = Device::auto().ok().and_then(|device| device.cuda_stream());
    stream.map_or(std::ptr::null_mut(), |stream| stream.cu_stream())
}

/// Adds 1 to `f32`s, `times` times, for work on the stream `consumer`. Prints any error, and returns null for it.
///
/// # Safety
/// As for `Device::from_dlpack` and `Array::into_dlpack_for`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn increment(tensor: Tensor, times: u32, consumer: CUstream) -> Option<Tensor> {
    let run = || {
        // SAFETY: the caller vouches for the tensor.
        let mut x = unsafe { Device::auto()?.from_dlpack::<f32>(tensor) }?;
        for _ in 0..times {
            x.update(|x| x + 1.0)?;
        }
        // SAFETY: and for the stream.
        unsafe { x.into_dlpack_for(consumer) }
    };
    run().inspect_err(|error| eprintln!("{error}")).ok()
}
