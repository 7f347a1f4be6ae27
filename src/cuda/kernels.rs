//! A GPU's compiled kernels: found in memory, else on disk, else built.

use std::ffi::CString;
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use cudarc::driver::{result, sys};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::disk::DiskCache;
use super::driver::failed;
use super::nvrtc::Nvrtc;
use super::source::{HEADERS, Source};
use crate::error::{Result, error};

/// Counts of a GPU's kernels. See [`Device::kernel_stats`](crate::Device::kernel_stats).
///
/// ```
/// # use cuarray::prelude::*;
/// let device = Device::auto()?;
/// device.ones::<f32>([8])?;
/// assert_eq!(device.kernel_stats().launches > 0, device.is_cuda());
/// # Ok::<(), cuarray::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelStats {
    /// Compiled by NVRTC.
    pub compiled: usize,
    /// Read from the cache on disk.
    pub loaded: usize,
    /// Launched.
    pub launches: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Function {
    pub handle: sys::CUfunction,
    pub shared_bytes: u32,
}

// SAFETY: the driver's handles may be used from any thread, and modules are never unloaded.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}

#[derive(Default)]
struct Entry {
    function: OnceLock<Function>,
    /// Held while building, so that threads which want one kernel build it once.
    building: Mutex<()>,
}

pub(super) struct Kernels {
    pub nvrtc: Nvrtc,
    pub architecture: u32,
    pub disk: Option<DiskCache>,
    /// Has taken in all that a cubin depends on besides its own source.
    environment: blake3::Hasher,
    entries: RwLock<FxHashMap<Box<[u8]>, &'static Entry>>,
    compiled: AtomicUsize,
    loaded: AtomicUsize,
}

impl Kernels {
    pub fn new(nvrtc: Nvrtc, architecture: u32) -> Self {
        let mut environment = blake3::Hasher::new();
        environment
            .update(format!("{:?}", (nvrtc.version, architecture, &nvrtc.options, HEADERS)).as_bytes());
        let (entries, compiled, loaded) = Default::default();
        Self { nvrtc, architecture, disk: DiskCache::for_user(), environment, entries, compiled, loaded }
    }

    pub fn stats(&self, launches: usize) -> KernelStats {
        KernelStats {
            compiled: self.compiled.load(Ordering::Relaxed),
            loaded: self.loaded.load(Ordering::Relaxed),
            launches,
        }
    }

    /// `bind` makes the GPU's context current. A kernel that is in memory costs no source text.
    pub fn get(&self, source: &Source, bind: impl FnOnce() -> Result<()>) -> Result<Function> {
        let mut key = Key::default();
        source.variant.hash(&mut key);
        self.entry(&key, bind, || {
            self.build(
                &source.to_string(),
                &source.variant.strategy.entry(),
                source.variant.shared_bytes as u32,
            )
        })
    }

    /// Like [`Self::get`], for the kernel `name` in any text.
    pub fn get_named(&self, text: &str, name: &str, bind: impl FnOnce() -> Result<()>) -> Result<Function> {
        let mut key = Key::default();
        // A variant's key starts with its strategy, which is never this.
        (u8::MAX, text, name).hash(&mut key);
        self.entry(&key, bind, || self.build(text, name, 0))
    }

    #[inline]
    fn entry(
        &self,
        key: &Key,
        bind: impl FnOnce() -> Result<()>,
        build: impl FnOnce() -> Result<Function>,
    ) -> Result<Function> {
        let known = self.entries.read().get(&key.0[..]).copied();
        let entry = known.unwrap_or_else(|| {
            self.entries.write().entry(key.0[..].into()).or_insert_with(|| Box::leak(Box::default()))
        });
        if let Some(function) = entry.function.get() {
            return Ok(*function);
        }
        bind()?;
        let _building = entry.building.lock();
        match entry.function.get() {
            Some(function) => Ok(*function),
            None => build().map(|function| *entry.function.get_or_init(|| function)),
        }
    }

    #[cold]
    fn build(&self, text: &str, name: &str, shared_bytes: u32) -> Result<Function> {
        let _span = tracing::debug_span!("load", kernel = name).entered();
        let key = self.environment.clone().update(text.as_bytes()).finalize();
        let (cubin, count) = match self.disk.as_ref().and_then(|disk| disk.read(&key)) {
            Some(cubin) => (cubin, &self.loaded),
            None => {
                let _span = tracing::info_span!("compile", kernel = name).entered();
                let cubin = self.nvrtc.compile(text, self.architecture)?;
                if let Some(disk) = &self.disk {
                    disk.write(&key, &cubin).ok();
                }
                (cubin, &self.compiled)
            }
        };
        count.fetch_add(1, Ordering::Relaxed);
        let symbol = CString::new(name).map_err(|_| error!(Cuda, "a kernel's name holds a NUL"))?;
        // SAFETY: the image is a whole cubin from NVRTC, and its module is never unloaded.
        let function = unsafe {
            result::module::load_data(cubin.as_ptr().cast())
                .and_then(|module| result::module::get_function(module, symbol))
        };
        let handle = function.map_err(|cause| match cause.0 {
            sys::CUresult::CUDA_ERROR_NOT_FOUND => {
                error!(Value, "the source has no `extern \"C\" __global__` function {name:?}")
            }
            _ => failed("load a kernel")(cause),
        })?;
        if shared_bytes > 0 {
            let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the function has just been loaded.
            unsafe { sys::cuFuncSetAttribute(handle, limit, shared_bytes as i32) }
                .result()
                .map_err(failed("give a kernel shared memory"))?;
        }
        Ok(Function { handle, shared_bytes })
    }
}

/// Keeps all that it is fed, so that unequal variants never get equal keys.
#[derive(Default)]
struct Key(SmallVec<u8, 512>);

impl Hasher for Key {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice_copy(bytes);
    }

    /// Discriminants arrive here, and all are small.
    fn write_isize(&mut self, discriminant: isize) {
        self.0.push(discriminant as u8);
    }

    fn finish(&self) -> u64 {
        std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, &self.0[..])
    }
}
