//! Matrix products by cuBLAS, which is loaded at the first of them. cudarc's loader would panic without it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::{Path, PathBuf};

use cudarc::driver::sys::CUstream;
use libloading::Library;
use parking_lot::Mutex;

use super::Gpu;
use super::nvrtc::Nvrtc;
use super::search::{MIN_MAJOR, chosen_folder, requirement, system_folders};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, error};
use crate::plan::{Product, blas_layout};

type Handle = usize;
type Status = c_int;
type Address = usize;

/// `cublasGemmStridedBatchedEx_64`. Each matrix is an address, a type, a pitch and a batch stride.
#[rustfmt::skip]
type Gemm = unsafe extern "C" fn(
    Handle, c_int, c_int, i64, i64, i64, *const c_void,
    Address, c_int, i64, i64, Address, c_int, i64, i64, *const c_void, Address, c_int, i64, i64,
    i64, c_int, c_int,
) -> Status;

// The values of `cublas_api.h`. Neither mode of computing uses TF32.
const COMPUTE_32F: c_int = 68;
const COMPUTE_64F: c_int = 70;
const DEFAULT_ALGORITHM: c_int = -1;
const DISALLOW_REDUCED_PRECISION_REDUCTION: c_int = 16;
const ALLOC_FAILED: Status = 3;

pub(super) struct Cublas {
    create: unsafe extern "C" fn(*mut Handle) -> Status,
    set_stream: unsafe extern "C" fn(Handle, CUstream) -> Status,
    set_math_mode: unsafe extern "C" fn(Handle, c_int) -> Status,
    status_name: unsafe extern "C" fn(Status) -> *const c_char,
    gemm: Gemm,
    /// Keeps the functions above loaded.
    _library: Library,
}

impl Cublas {
    /// Wherever NVRTC may be, and where PyPI's packages for CUDA 12 put it beside that.
    fn folders() -> Vec<PathBuf> {
        if let Some(folder) = chosen_folder("CUARRAY_CUBLAS_DIR") {
            return vec![folder];
        }
        let mut folders = Nvrtc::folders();
        folders.extend(folders[0].ancestors().nth(2).map(|packages| packages.join("cublas/lib")));
        folders.extend(system_folders());
        folders
    }

    pub fn find(folders: &[PathBuf], major: u32) -> Result<Self> {
        let mut candidates =
            (MIN_MAJOR..=major).rev().flat_map(|major| folders.iter().map(move |folder| (folder, major)));
        candidates.find_map(|(folder, major)| Self::load(folder, major).ok()).ok_or_else(|| {
            let package = requirement("nvidia-cublas", major);
            error!(
                Installation,
                "matmul on a GPU needs cuBLAS, and none was found. Install it, for example with `pip install {package}`, \
                 and set CUARRAY_CUBLAS_DIR to the folder that holds {}",
                library_name(major)
            )
        })
    }

    fn load(folder: &Path, major: u32) -> Result<Self, libloading::Error> {
        // SAFETY: cuBLAS is sound to load, and each signature is that of `cublas_api.h`.
        unsafe {
            let library = Library::new(folder.join(library_name(major)))?;
            Ok(Self {
                create: *library.get("cublasCreate_v2")?,
                set_stream: *library.get("cublasSetStream_v2")?,
                set_math_mode: *library.get("cublasSetMathMode")?,
                status_name: *library.get("cublasGetStatusName")?,
                gemm: *library.get("cublasGemmStridedBatchedEx_64")?,
                _library: library,
            })
        }
    }

    fn check(&self, status: Status, doing: &str) -> Result<()> {
        // SAFETY: every status has a static name.
        let name = || unsafe { CStr::from_ptr((self.status_name)(status)) }.to_string_lossy();
        match status {
            0 => Ok(()),
            ALLOC_FAILED => Err(error!(OutOfMemory, "cuBLAS has no memory left to {doing}")),
            _ => Err(error!(Cuda, "cuBLAS could not {doing} ({})", name())),
        }
    }
}

fn library_name(major: u32) -> String {
    if cfg!(windows) { format!("cublas64_{major}.dll") } else { format!("libcublas.so.{major}") }
}

/// A `cudaDataType`.
fn data_type(dtype: DType) -> c_int {
    match dtype {
        DType::F32 => 0,
        DType::F64 => 1,
        DType::F16 => 2,
        DType::Complex32 => 4,
        DType::Complex64 => 5,
        DType::Bf16 => 14,
        other => unreachable!("no product of {other} is planned"),
    }
}

impl Gpu {
    fn open_cublas(&self) -> Result<(Cublas, Handle)> {
        let _span = tracing::info_span!("load_cublas").entered();
        let cublas = Cublas::find(&Cublas::folders(), self.driver_major())?;
        let mut handle = 0;
        // SAFETY: the context is current, and the stream lives as long as the process.
        unsafe {
            cublas.check((cublas.create)(&mut handle), "start")?;
            cublas.check((cublas.set_stream)(handle, self.stream().cu_stream()), "use the stream")?;
            cublas.check(
                (cublas.set_math_mode)(handle, DISALLOW_REDUCED_PRECISION_REDUCTION),
                "set its precision",
            )?;
        }
        Ok((cublas, handle))
    }

    /// # Safety
    /// The matrices are in this GPU's memory, and no one else uses the results'.
    pub unsafe fn multiply(&self, mut product: Product) -> Result<()> {
        static OPEN: Mutex<BTreeMap<usize, (Cublas, Handle)>> = Mutex::new(BTreeMap::new());
        let _span = tracing::trace_span!("launch", kernel = "cublas", extents = ?product.extents).entered();
        self.bind()?;
        let mut open = OPEN.lock();
        let (cublas, handle) = match open.entry(self.ordinal()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.open_cublas()?),
        };
        // One call takes one loop, so it gets the longest.
        let longest = (0..product.batches.len()).max_by_key(|&axis| product.batches[axis].extent);
        let batch = longest.map(|axis| product.batches.remove(axis)).unwrap_or_default();
        let ([m, n, k], dtype) = (product.extents, data_type(product.dtype));
        let compute = if product.dtype.real() == DType::F64 { COMPUTE_64F } else { COMPUTE_32F };
        let [one, zero] =
            [1.0, 0.0].map(|value| Aligned(Scalar::new(value).cast(product.dtype.working()).padded()));
        for index in 0..product.count() {
            let [a, b, c] = product.matrices(index);
            let layout =
                |shape, strides| blas_layout(shape, strides).expect("the factors were laid out for BLAS");
            let ((a_by_rows, a_pitch), (b_by_rows, b_pitch)) =
                (layout([m, k], a.strides), layout([k, n], b.strides));
            let [a_step, b_step, c_step] = batch.strides.map(|stride| stride as i64);
            // cuBLAS is column-major, so it is asked for the transpose of the result: b' a'.
            // SAFETY: the caller vouches for the matrices, and the scalars are read before the call returns.
            #[rustfmt::skip]
            let status = unsafe {
                (cublas.gemm)(
                    *handle, (!b_by_rows).into(), (!a_by_rows).into(), n as i64, m as i64, k as i64,
                    one.0.as_ptr().cast(),
                    b.address, dtype, b_pitch as i64, b_step,
                    a.address, dtype, a_pitch as i64, a_step,
                    zero.0.as_ptr().cast(),
                    c.address, dtype, n as i64, c_step,
                    batch.extent as i64, compute, DEFAULT_ALGORITHM,
                )
            };
            cublas.check(status, "multiply matrices")?;
        }
        Ok(())
    }
}

/// A scalar, aligned as a `cuDoubleComplex` is.
#[repr(align(16))]
struct Aligned([u64; 2]);

#[cfg(test)]
mod tests {
    #[test]
    fn a_missing_library_is_an_error_that_says_how_to_get_it() {
        let empty = tempfile::tempdir().unwrap();
        let error = super::Cublas::find(&[empty.path().into()], 13).err().unwrap();
        assert_eq!(error.kind(), crate::ErrorKind::Installation);
        assert!(error.to_string().contains("pip install 'nvidia-cublas==13.*'"), "{error}");
    }
}
