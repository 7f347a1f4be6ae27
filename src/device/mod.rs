//! The only place that chooses between the CPU and a GPU.

mod copy;
mod run;

use std::fmt;
use std::sync::Arc;

pub(crate) use run::Memo;

use crate::cpu;
pub(crate) use crate::cpu::lists;
use crate::cuda::{Gpu, KernelStats};
use crate::dtype::DType;
use crate::error::{Result, error};
use crate::memory::{Buffer, MemoryStats, Pool};

/// Where arrays live and expressions run: an NVIDIA GPU, or the CPU.
///
/// A `Device` is a handle. All handles to one GPU share its stream, memory pool and compiled kernels, from any
/// thread, for the life of the process.
///
/// CuPy: `cp.cuda.Device`.
///
/// ```
/// # use cuarray::prelude::*;
/// let device = Device::auto()?;
/// let x = device.ones::<f32>([3])?;
/// let total = std::thread::spawn(move || x.sum(..).item()).join().unwrap()?;
/// assert_eq!(total, 3.0);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Option<&'static Gpu>);

impl Device {
    /// The first GPU, or the CPU if there is no NVIDIA GPU.
    ///
    /// The environment variable `CUARRAY_DEVICE`, set to `cpu`, `cuda` or `cuda:N`, overrides the choice.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::auto()?;
    /// assert_eq!(device.arange(0_i32, 5, 1)?.sum(..).item()?, 10); // on either
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `CUARRAY_DEVICE` is none of those, and as for [`Device::cuda`]: a GPU that cannot be used is an error,
    /// never a silent run on the CPU.
    pub fn auto() -> Result<Self> {
        let choice = std::env::var_os("CUARRAY_DEVICE").unwrap_or_default();
        match &*choice.to_string_lossy() {
            "" if Gpu::is_present()? => Self::cuda(0),
            "" | "cpu" => Ok(Self::cpu()),
            "cuda" => Self::cuda(0),
            other => match other.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok()) {
                Some(ordinal) => Self::cuda(ordinal),
                None => Err(error!(Device, "CUARRAY_DEVICE is {other:?}; it must be cpu, cuda or cuda:N")),
            },
        }
    }

    /// The GPU with this CUDA ordinal.
    ///
    /// CuPy: `cp.cuda.Device(ordinal)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::cuda(0).unwrap_or_else(|why| {
    ///     eprintln!("running on the CPU: {why}");
    ///     Device::cpu()
    /// });
    /// assert!(["cuda:0", "cpu"].contains(&&*device.to_string()));
    /// ```
    ///
    /// # Errors
    /// If there is no NVIDIA driver, no such GPU, or no NVRTC that fits the driver and the GPU.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Gpu::get(ordinal).map(|gpu| Self(Some(gpu)))
    }

    /// The CPU. It runs on rayon's threads.
    ///
    /// If the environment variable `CUARRAY_NO_POOL` is set to neither 0 nor 1, each allocation on it is an error.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// assert_eq!(Device::cpu().ones::<f32>([2])?.device(), &Device::cpu());
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn cpu() -> Self {
        Self(None)
    }

    /// Whether this is a GPU.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::auto()?;
    /// assert_eq!(device.is_cuda(), device != Device::cpu());
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn is_cuda(&self) -> bool {
        self.0.is_some()
    }

    /// The GPU's product name, or `"CPU"`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// assert_eq!((Device::cpu().name(), &*Device::cpu().to_string()), ("CPU", "cpu"));
    /// ```
    pub fn name(&self) -> &str {
        self.0.map_or("CPU", Gpu::name)
    }

    /// Waits for all the work enqueued so far. Only timing needs it: reading a result waits by itself.
    ///
    /// CuPy: `device.synchronize()`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::auto()?;
    /// let x = device.ones::<f32>([1000])?;
    /// let start = std::time::Instant::now();
    /// let y = x.sqrt().eval()?; // a GPU has only enqueued it
    /// device.synchronize()?;
    /// println!("{:?}", start.elapsed());
    /// assert_eq!(y.sum(..).item()?, 1000.0);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the GPU failed while running that work.
    pub fn synchronize(&self) -> Result<()> {
        self.0.map_or(Ok(()), Gpu::synchronize)
    }

    /// How much memory cuarray holds on this device.
    ///
    /// CuPy: `used_bytes` and `free_bytes` of the memory pool.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::cpu();
    /// let x = device.zeros::<f32>([1024, 1024])?;
    /// let _view = x.t().eval()?;
    /// assert_eq!(device.memory_stats().in_use, 4 << 20); // they share one buffer
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn memory_stats(&self) -> MemoryStats {
        self.pool().stats()
    }

    /// Starts [`MemoryStats::peak`] again from what is in use now.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::cpu();
    /// drop(device.zeros::<u8>([1 << 20])?);
    /// assert_eq!(device.memory_stats().peak, 1 << 20);
    /// device.reset_peak_memory();
    /// assert_eq!(device.memory_stats().peak, 0);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn reset_peak_memory(&self) {
        self.pool().reset_peak();
    }

    /// Limits the bytes that cuarray holds on this device. Cached blocks are released first; an allocation that
    /// still does not fit is an error.
    ///
    /// CuPy: `set_limit` of the memory pool.
    ///
    /// ```
    /// # use cuarray::{ErrorKind, prelude::*};
    /// let device = Device::cpu();
    /// device.set_memory_limit(Some(1 << 20));
    /// assert_eq!(device.zeros::<u8>([2 << 20]).unwrap_err().kind(), ErrorKind::OutOfMemory);
    /// device.set_memory_limit(None);
    /// assert!(device.zeros::<u8>([2 << 20]).is_ok());
    /// ```
    pub fn set_memory_limit(&self, bytes: Option<usize>) {
        self.pool().set_limit(bytes);
    }

    /// Hands the blocks kept for reuse back to the system.
    ///
    /// CuPy: `free_all_blocks` of the memory pool.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::cpu();
    /// drop(device.zeros::<u8>([1 << 20])?);
    /// assert_eq!(device.memory_stats().cached, 1 << 20);
    /// device.release_cached_memory()?;
    /// assert_eq!(device.memory_stats().cached, 0);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Device::synchronize`].
    pub fn release_cached_memory(&self) -> Result<()> {
        self.pool().release_cached()
    }

    /// How many kernels this process has compiled, loaded and launched here. All zero on the CPU.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::auto()?;
    /// let x = device.ones::<f32>([8])?;
    /// (&x * 2.0).eval()?;
    /// let before = device.kernel_stats();
    /// (&x * 3.0).eval()?; // a new scalar needs no new kernel
    /// assert_eq!(device.kernel_stats().compiled, before.compiled);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn kernel_stats(&self) -> KernelStats {
        self.0.map(Gpu::kernel_stats).unwrap_or_default()
    }

    /// What a bug report needs: the versions of cuarray, the driver and NVRTC, the device, its memory and its kernel
    /// cache. On the CPU it says why there is no GPU, if there is none. The wording may change.
    ///
    /// CuPy: `cp.show_config()`.
    ///
    /// ```
    /// assert!(cuarray::Device::cpu().describe().contains("device: cpu"));
    /// ```
    #[doc(alias = "show_config")]
    pub fn describe(&self) -> String {
        use std::env::consts::{ARCH, OS};
        let mut lines = vec![
            format!(
                "cuarray: {} on {ARCH} {OS}, {} threads",
                env!("CARGO_PKG_VERSION"),
                rayon::current_num_threads()
            ),
            format!("device: {self} ({})", self.name()),
            format!("memory: {:?}", self.memory_stats()),
            Gpu::describe_driver(),
        ];
        lines.extend(self.0.into_iter().flat_map(Gpu::describe));
        lines.join("\n")
    }

    pub(crate) fn pool(&self) -> &'static Pool {
        self.0.map_or_else(cpu::pool, Gpu::pool)
    }

    pub(crate) fn gpu(&self) -> Result<&'static Gpu> {
        self.0.ok_or_else(|| error!(Device, "this needs a GPU, and the device is the CPU"))
    }

    /// Whether so many results of `[m, n, k]` products are quicker as a plain sum than through this device's library.
    pub(crate) fn sums_products(&self, [m, n, k]: [usize; 3], results: usize) -> bool {
        // cuBLAS spends 2 ns on a matrix however small, and pads a thin one to a tile.
        self.is_cuda() && results >= 1 << 16 && k <= 8 && m.min(n) <= 8
    }

    /// Whether it has a loop for a product of such integer matrices, and that beats a sum of their terms.
    pub(crate) fn multiplies_integers(&self, dtype: DType, [m, n, k]: [usize; 3]) -> bool {
        !self.is_cuda() && dtype.size() >= 4 && m >= 8 && n >= 16 && k >= 8
    }

    /// Whether summing gathered slices beats a segment loop over their elements, whose atomics are a GPU's cost.
    pub(crate) fn gathers_slices(&self) -> bool {
        self.is_cuda()
    }

    /// Whether its segment loop finds the positions of extrema, and medians, by itself.
    pub(crate) fn ranks_segments(&self) -> bool {
        !self.is_cuda()
    }

    /// Whether a comparison of neighbours is better stored, by a map that needs no indices, than repeated in each fold.
    pub(crate) fn stores_run_starts(&self) -> bool {
        !self.is_cuda()
    }

    /// Whether copying rows in several maps beats one that works out an index for each element.
    pub(crate) fn copies_in_bands(&self) -> bool {
        !self.is_cuda()
    }

    /// Whether the host can read a result with no wait, and so may look at a write's indices before it plans the write.
    pub(crate) fn shares_host_memory(&self) -> bool {
        !self.is_cuda()
    }

    /// Whether the last position of a map wins, where several store to one element.
    pub(crate) fn stores_in_order(&self) -> bool {
        !self.is_cuda()
    }

    /// The type in which this device's library multiplies matrices of `dtype`.
    pub(crate) fn product_type(&self, dtype: DType) -> DType {
        if self.is_cuda() { dtype } else { dtype.working() }
    }

    pub(crate) fn allocate(&self, bytes: usize) -> Result<Arc<Buffer>> {
        self.pool().allocate(bytes)
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.0.map(std::ptr::from_ref) == other.0.map(std::ptr::from_ref)
    }
}

impl Eq for Device {}

impl std::hash::Hash for Device {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0.map_or(std::ptr::null(), std::ptr::from_ref), state);
    }
}

/// As `CUARRAY_DEVICE` names it: `cpu` or `cuda:N`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(gpu) => write!(f, "cuda:{}", gpu.ordinal()),
            None => f.write_str("cpu"),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
