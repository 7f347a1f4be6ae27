//! DLPack 1, through which PyTorch, CuPy, JAX and NumPy share tensors.

use std::ptr::{self, NonNull};
use std::sync::Arc;

use cudarc::driver::{result, sys};
use dlpark::DlpackFlags;
pub use dlpark::ffi::DLManagedTensorVersioned;
use dlpark::ffi::{DLDataType, DLDataTypeCode, DLDevice, DLDeviceType, DLPackVersion, DLTensor};

use super::{adopt, surrender};
use crate::array::Array;
use crate::cuda::failed;
use crate::device::Device;
use crate::dtype::{DType, Element};
use crate::error::{Result, Site, ensure, error};
use crate::layout::{Dims, Layout, MAX_RANK, checked_size};
use crate::memory::Buffer;

const VERSION: DLPackVersion = DLPackVersion { major: 1, minor: 0 };

fn data_type(dtype: DType) -> DLDataType {
    let code = match dtype.widest() {
        _ if dtype == DType::Bool => DLDataTypeCode::BOOL,
        _ if dtype == DType::Bf16 => DLDataTypeCode::BFLOAT,
        DType::I64 => DLDataTypeCode::INT,
        DType::U64 => DLDataTypeCode::UINT,
        DType::F64 => DLDataTypeCode::FLOAT,
        _ => DLDataTypeCode::COMPLEX,
    };
    DLDataType { code, bits: 8 * dtype.size() as u8, lanes: 1 }
}

fn place(device: &Device) -> DLDevice {
    match device.gpu() {
        Ok(gpu) => DLDevice { device_type: DLDeviceType::CUDA, device_id: gpu.ordinal() as i32 },
        Err(_) => DLDevice { device_type: DLDeviceType::CPU, device_id: 0 },
    }
}

/// Another library's tensor, which the work on `device` may use.
struct Imported {
    tensor: NonNull<DLManagedTensorVersioned>,
    device: Device,
}

// SAFETY: the caller of `from_dlpack` vouches that any thread may delete the tensor, and nothing else touches it.
unsafe impl Send for Imported {}
// SAFETY: as above.
unsafe impl Sync for Imported {}

impl Drop for Imported {
    fn drop(&mut self) {
        // Its library may reuse the memory at once. This fails only once the context has, and then nothing runs.
        self.device.synchronize().ok();
        // SAFETY: the tensor is ours to delete, once. Every version has its deleter in the same place.
        unsafe { self.tensor.as_ref().deleter.inspect(|delete| delete(self.tensor.as_ptr())) };
    }
}

/// Our tensor, in another library's hands. The shape and strides that it points to are in `dimensions`.
#[repr(C)]
struct Exported {
    tensor: DLManagedTensorVersioned,
    dimensions: Vec<i64>,
    device: Device,
    _buffer: Arc<Buffer>,
}

unsafe extern "C" fn delete(tensor: *mut DLManagedTensorVersioned) {
    // SAFETY: the tensor starts a boxed `Exported`, and its consumer deletes it once.
    let exported = unsafe { Box::from_raw(tensor.cast::<Exported>()) };
    // The consumer may have work pending on any stream, and the pool would hand the memory out again at once.
    if let Some(stream) = exported.device.cuda_stream() {
        stream.context().synchronize().ok();
    }
}

/// # Safety
/// The tensor's shape, and its strides unless they are null, have `ndim` values.
unsafe fn layout_of(tensor: &DLTensor) -> Result<Layout> {
    let rank = tensor.ndim as usize;
    ensure!(rank <= MAX_RANK, Shape, "{} axes are outside the limit of {MAX_RANK}", tensor.ndim);
    // SAFETY: the caller vouches for the lengths.
    let read = |values: *const i64| (0..rank).map(move |axis| unsafe { values.add(axis).read() });
    let shape: Result<Dims, _> = read(tensor.shape).map(usize::try_from).collect();
    let shape = shape
        .map_err(|_| error!(Shape, "shape {:?} has a negative extent", Vec::from_iter(read(tensor.shape))))?;
    checked_size(&shape)?;
    let mut layout = Layout::contiguous(&shape);
    if !tensor.strides.is_null() {
        layout.strides = read(tensor.strides).map(|stride| stride as isize).collect();
    }
    // The stride along an extent of 1 may be anything.
    Ok(layout.broadcast(&shape))
}

impl Device {
    /// Takes over a DLPack tensor on this device, with any strides and no copy.
    ///
    /// Its memory is never written: the first write to the array moves it. The tensor is deleted on an error, or else
    /// once no array needs it, after a wait for this device.
    ///
    /// NumPy: `np.from_dlpack(x)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::cpu();
    /// let tensor = device.arange(0_i32, 4, 1)?.reshape([2, 2]).t().eval()?.into_dlpack()?;
    /// // SAFETY: the tensor is new, and no one else has it.
    /// let x = unsafe { device.from_dlpack::<i32>(tensor) }?;
    /// assert_eq!(x.to_vec()?, [0, 2, 1, 3]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the tensor has another element type, device or major version, or its address is not a multiple of the
    /// element's size.
    ///
    /// # Safety
    /// The tensor is valid and is the caller's to give, and any thread may delete it. Until then no one changes its
    /// elements. They are ready for the work enqueued on [`cuda_stream`](Self::cuda_stream) from now on, as they are
    /// once that stream has been passed to the producer's `__dlpack__`.
    #[track_caller]
    pub unsafe fn from_dlpack<T: Element>(
        &self,
        tensor: NonNull<DLManagedTensorVersioned>,
    ) -> Result<Array<T>> {
        Site::here("from_dlpack").blame(|| {
            let owner = Box::new(Imported { tensor, device: self.clone() });
            // SAFETY: the caller vouches for the tensor.
            let DLManagedTensorVersioned { version, dl_tensor: tensor, .. } = unsafe { tensor.as_ref() };
            ensure!(
                version.major == VERSION.major,
                Value,
                "the tensor is of DLPack {}, not 1",
                version.major
            );

            let key = |DLDataType { code, bits, lanes }| (code.0, bits, lanes);
            let found = DType::ALL.into_iter().find(|&dtype| key(data_type(dtype)) == key(tensor.dtype));
            let name = || found.map_or_else(|| format!("{:?}", tensor.dtype), |found| found.to_string());
            ensure!(found == Some(T::DTYPE), Value, "the tensor's elements are {}, not {}", name(), T::DTYPE);

            let (ours, DLDevice { device_type, device_id }) = (place(self), tensor.device);
            let is_here = match device_type {
                DLDeviceType::CPU | DLDeviceType::CUDAHOST => !self.is_cuda(),
                DLDeviceType::CUDAMANAGED => self.is_cuda() && device_id == ours.device_id,
                _ => (device_type, device_id) == (ours.device_type, ours.device_id),
            };
            ensure!(is_here, Device, "the tensor is on {:?}, not on {self}", tensor.device);
            // SAFETY: the caller vouches for the tensor, which `owner` keeps alive.
            unsafe {
                adopt(self, tensor.data as usize + tensor.byte_offset as usize, layout_of(tensor)?, owner)
            }
        })
    }
}

impl<T: Element> Array<T> {
    /// Waits for the device, and hands the elements over as a DLPack tensor, which its consumer may write to and must
    /// delete. Deleting it waits for all of the GPU's streams.
    ///
    /// It copies only if the array shares its buffer, is a broadcast, or has a negative stride, which PyTorch lacks.
    ///
    /// NumPy: `x.__dlpack__()`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::cpu();
    /// let tensor = device.arange(0_i32, 3, 1)?.into_dlpack()?;
    /// // SAFETY: the tensor is new, and no one else has it.
    /// assert_eq!(unsafe { device.from_dlpack::<i32>(tensor) }?.to_vec()?, [0, 1, 2]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a copy finds no memory, or the GPU has failed.
    #[doc(alias = "to_dlpack")]
    #[track_caller]
    pub fn into_dlpack(self) -> Result<NonNull<DLManagedTensorVersioned>> {
        Site::here("into_dlpack").blame(|| self.export(Device::synchronize))
    }

    /// Like [`into_dlpack`](Self::into_dlpack), but `stream` waits and the host does not. On the CPU it is ignored.
    ///
    /// NumPy: `x.__dlpack__(stream=stream)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::auto()?;
    /// let legacy_default_stream = std::ptr::without_provenance_mut(1);
    /// // SAFETY: that is a stream, and no one else has the new tensor.
    /// let x = unsafe { device.from_dlpack::<i32>(device.arange(0, 3, 1)?.into_dlpack_for(legacy_default_stream)?) }?;
    /// assert_eq!(x.to_vec()?, [0, 1, 2]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for `into_dlpack`.
    ///
    /// # Safety
    /// `stream` is a live stream, or 1 or 2 for the default streams, as it is in a call of `__dlpack__`.
    #[track_caller]
    pub unsafe fn into_dlpack_for(self, stream: sys::CUstream) -> Result<NonNull<DLManagedTensorVersioned>> {
        let order = |device: &Device| {
            let Some(ours) = device.cuda_stream() else { return Ok(()) };
            let flags = sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT;
            // SAFETY: the caller vouches for the stream, and the driver keeps an event for as long as it is waited on.
            let ordered = ours
                .record_event(None)
                .and_then(|event| unsafe { result::stream::wait_event(stream, event.cu_event(), flags) });
            ordered.map_err(failed("order two streams"))
        };
        Site::here("into_dlpack_for").blame(|| self.export(order))
    }

    /// `order` puts the consumer after the work that makes the elements.
    fn export(self, order: impl FnOnce(&Device) -> Result<()>) -> Result<NonNull<DLManagedTensorVersioned>> {
        let device = self.device().clone();
        let (buffer, layout) = surrender(self, |layout| layout.strides.iter().all(|&stride| stride >= 0))?;
        order(&device)?;
        let extents = layout.shape.iter().map(|&extent| extent as i64);
        let mut dimensions: Vec<_> =
            extents.chain(layout.strides.iter().map(|&stride| stride as i64)).collect();
        let first =
            if layout.size() == 0 { 0 } else { buffer.address() + layout.offset as usize * size_of::<T>() };
        let (shape, rank) = (dimensions.as_mut_ptr(), layout.shape.len());
        let tensor = DLManagedTensorVersioned {
            version: VERSION,
            manager_ctx: ptr::null_mut(),
            deleter: Some(delete),
            flags: DlpackFlags::empty(),
            dl_tensor: DLTensor {
                data: first as _,
                device: place(&device),
                ndim: rank as i32,
                dtype: data_type(T::DTYPE),
                shape,
                strides: shape.wrapping_add(rank),
                byte_offset: 0,
            },
        };
        Ok(NonNull::from(Box::leak(Box::new(Exported { tensor, dimensions, device, _buffer: buffer })))
            .cast())
    }
}
