//! cudarc's `CudaSlice`.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut};

use super::{adopt, surrender};
use crate::array::{Array, Shape};
use crate::cuda::failed;
use crate::device::Device;
use crate::dtype::Element;
use crate::error::{Result, Site, ensure};
use crate::layout::{Layout, checked_size};

/// A slice that the work on `reader` may use.
struct Lent<T> {
    slice: CudaSlice<T>,
    reader: &'static CudaStream,
}

impl<T> Drop for Lent<T> {
    fn drop(&mut self) {
        // The slice is freed on its own stream. This fails only once the context has, which the next call reports.
        self.slice.stream().join(self.reader).ok();
    }
}

impl Device {
    /// The stream that all of this GPU's work runs on, in the GPU's primary context. `None` on the CPU.
    ///
    /// CuPy: `cp.cuda.get_current_stream()`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::auto()?;
    /// assert_eq!(device.cuda_stream().is_some(), device.is_cuda());
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn cuda_stream(&self) -> Option<&'static Arc<CudaStream>> {
        Some(self.gpu().ok()?.stream())
    }

    /// This GPU's stream, if `other` is in the same context.
    fn stream_beside(&self, other: &CudaStream) -> Result<&'static Arc<CudaStream>> {
        let (ours, theirs) = (self.gpu()?.stream(), other.context());
        ensure!(
            ours.context().cu_ctx() == theirs.cu_ctx(),
            Device,
            "a stream of cuda:{} is not in the primary context of {self}",
            theirs.ordinal()
        );
        Ok(ours)
    }

    /// Takes over a row-major slice of this GPU's memory, with no copy and no wait. Later work comes after all that
    /// the slice's stream holds now. The first write to the array moves it to memory of cuarray's own.
    ///
    /// ```no_run
    /// # use cuarray::prelude::*;
    /// let stream = cuarray::cudarc::driver::CudaContext::new(0)?.default_stream();
    /// let x = Device::cuda(0)?.from_cuda_slice(stream.clone_htod(&[1.0_f32, 4.0])?, [2])?;
    /// let roots = x.sqrt().eval()?.into_cuda_slice(&stream)?;
    /// assert_eq!(stream.clone_dtoh(&roots)?, [1.0, 2.0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the slice is on another device, or the shape does not have as many elements.
    #[track_caller]
    pub fn from_cuda_slice<T: Element>(&self, slice: CudaSlice<T>, shape: impl Shape) -> Result<Array<T>> {
        Site::here("from_cuda_slice").blame(|| {
            let (shape, len, reader) = (shape.as_ref(), slice.len(), self.stream_beside(slice.stream())?);
            ensure!(checked_size(shape)? == len, Shape, "{len} elements do not fill shape {shape:?}");
            reader.join(slice.stream()).map_err(failed("order two streams"))?;
            // This waits for writes on any other stream.
            let address = slice.device_ptr(reader).0 as usize;
            // SAFETY: the slice has these elements, and no one else has the slice.
            unsafe { adopt(self, address, Layout::contiguous(shape), Box::new(Lent { slice, reader })) }
        })
    }
}

impl<T: Element> Array<T> {
    /// Hands the elements over as a row-major slice, ready for the work enqueued on `stream` from now on.
    ///
    /// It copies only if the array shares its buffer, or is not row-major from the start of it.
    ///
    /// ```no_run
    /// # use cuarray::prelude::*;
    /// let stream = cuarray::cudarc::driver::CudaContext::new(0)?.default_stream(); // needs a GPU
    /// let x = Device::cuda(0)?.array(&[1, 2, 3, 4], [2, 2])?;
    /// let slice = x.t().eval()?.into_cuda_slice(&stream)?;
    /// assert_eq!(stream.clone_dtoh(&slice)?, [1, 3, 2, 4]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the stream is on another device, or a copy finds no memory.
    #[track_caller]
    pub fn into_cuda_slice(self, stream: &Arc<CudaStream>) -> Result<CudaSlice<T>> {
        Site::here("into_cuda_slice").blame(|| {
            let (ours, len) = (self.device().stream_beside(stream)?, self.size());
            let (buffer, _) = surrender(self, |layout| layout.offset == 0 && layout.is_contiguous())?;
            stream.join(ours).map_err(failed("order two streams"))?;
            let address = Arc::into_inner(buffer).expect("it is the only handle").detach();
            // SAFETY: the block holds these elements, and the driver frees it as it does cudarc's own.
            let mut slice = unsafe { stream.upgrade_device_ptr(address as u64, len) };
            // Marks it as written here, for cudarc to order any other stream after.
            drop(slice.device_ptr_mut(stream));
            Ok(slice)
        })
    }
}
