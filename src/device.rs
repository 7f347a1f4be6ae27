//! The only place that chooses between the CPU and a GPU.

use std::fmt;
use std::sync::Arc;

use crate::cpu;
pub(crate) use crate::cpu::lists;
use crate::cuda::{Gpu, KernelStats, Launch};
use crate::dtype::{DType, Element};
use crate::error::{Result, error};
use crate::memory::{Buffer, MemoryStats, Pool};
use crate::plan::{LoopShape, Memory, Product, Step};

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

    /// Whether summing gathered slices beats a segment loop over their elements, whose atomics are a GPU's cost.
    pub(crate) fn gathers_slices(&self) -> bool {
        self.is_cuda()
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

    pub(crate) fn upload<T: Element>(&self, data: &[T]) -> Result<Arc<Buffer>> {
        let bytes: &[u8] = bytemuck::cast_slice(data);
        let buffer = self.allocate(bytes.len())?;
        // SAFETY: the buffer is new and has the size of the data.
        unsafe { self.copy_in(bytes, buffer.address()) }?;
        Ok(buffer)
    }

    /// # Safety
    /// `to` has room for the bytes in a buffer of this device, and no one else uses it.
    pub(crate) unsafe fn copy_in(&self, bytes: &[u8], to: usize) -> Result<()> {
        // SAFETY: the caller vouches for the target.
        unsafe {
            match self.0 {
                Some(gpu) => gpu.upload(bytes, to)?,
                None => cpu::copy(bytes.as_ptr(), to as *mut u8, bytes.len()),
            }
        }
        Ok(())
    }

    /// # Safety
    /// The buffer is this device's, and holds `len` elements of `T` from element `offset` on.
    pub(crate) unsafe fn download<T: Element>(
        &self,
        buffer: &Buffer,
        offset: usize,
        len: usize,
    ) -> Result<Vec<T>> {
        let (mut data, bytes) = (lists::with_room::<T>(len)?, len * size_of::<T>());
        cpu::prefer_huge_pages(data.as_ptr() as usize, bytes);
        // SAFETY: the caller vouches for the source, and the copy fills the room just reserved.
        unsafe {
            self.copy_out(buffer.address() + offset * size_of::<T>(), data.as_mut_ptr().cast(), bytes)?;
            data.set_len(len);
        }
        Ok(data)
    }

    /// # Safety
    /// `from` holds `bytes` bytes in a buffer of this device, and `to` has room for them on the host.
    pub(crate) unsafe fn copy_out(&self, from: usize, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ends.
        unsafe {
            match self.0 {
                _ if bytes == 0 => {}
                Some(gpu) => gpu.download(from, to, bytes)?,
                None => cpu::copy(from as *const u8, to, bytes),
            }
        }
        Ok(())
    }

    /// Copies bytes to a new buffer on another device, by way of the host.
    ///
    /// # Safety
    /// They are initialised, and inside a buffer of this device.
    pub(crate) unsafe fn send(&self, address: usize, bytes: usize, to: &Self) -> Result<Arc<Buffer>> {
        if !self.is_cuda() {
            // SAFETY: the CPU's buffers are host memory.
            return to.upload(unsafe { std::slice::from_raw_parts(address as *const u8, bytes) });
        }
        let host = Self::cpu().allocate(bytes)?;
        // SAFETY: the caller vouches for the source, and the new buffer has this size.
        unsafe { self.copy_out(address, host.address() as *mut u8, bytes) }?;
        // SAFETY: the copy filled the buffer.
        if to.is_cuda() { unsafe { Self::cpu().send(host.address(), bytes, to) } } else { Ok(host) }
    }

    /// Zeroed memory that this device writes and the host reads.
    pub(crate) fn mailbox(&self, bytes: usize) -> Result<Mailbox<'_>> {
        let buffer = self.0.map_or_else(cpu::pool, Gpu::host_pool).allocate(bytes)?;
        // SAFETY: it is host memory of this size, and its last owner waited for the device before giving it up.
        unsafe { std::ptr::write_bytes(buffer.address() as *mut u8, 0, bytes) };
        Ok(Mailbox { device: self, buffer, received: false })
    }

    /// Enqueues a step, whose loops it may rearrange.
    ///
    /// # Safety
    /// Every operand is bound to a buffer of this device or a mailbox, and stays inside it. No one else uses the
    /// elements that it stores to, and the step itself loads them only at the position that stores them.
    /// `faults` is the address of its fault words.
    pub(crate) unsafe fn run(&self, step: &mut Step, faults: usize) -> Result<()> {
        // SAFETY: each has this function's contract.
        unsafe {
            match self.route(step) {
                Route::Kernels(gpu) => gpu.run(step, faults),
                Route::Cublas(gpu) => gpu.multiply(Product::new(&step.body)),
                Route::Cpu => cpu::run(step, faults, None),
                Route::Bands => self.run_bands(step, faults),
            }
        }
    }

    /// Like [`Self::run`], but leaves the step fit to run again.
    ///
    /// # Safety
    /// As for `run`. The memo has seen only this device and this step, in which nothing has changed but the
    /// addresses of its buffers and the values of its scalars.
    pub(crate) unsafe fn repeat(&self, step: &mut Step, faults: usize, memo: &mut Memo) -> Result<()> {
        // SAFETY: each has this function's contract.
        unsafe {
            match *memo.route.get_or_insert_with(|| self.route(step)) {
                Route::Kernels(gpu) => gpu.repeat(step, faults, &mut memo.launch),
                Route::Cublas(gpu) => gpu.multiply(Product::new(&step.body)),
                Route::Cpu => cpu::repeat(step, faults, &mut memo.cpu),
                Route::Bands => self.run_bands(step, faults),
            }
        }
    }

    fn route(&self, step: &Step) -> Route {
        match (self.0, &step.shape) {
            (Some(gpu), LoopShape::Twice(twice)) if gpu.fuses(&step.body, twice) => Route::Kernels(gpu),
            (_, LoopShape::Twice(_)) => Route::Bands,
            (Some(gpu), LoopShape::Product) => Route::Cublas(gpu),
            (Some(gpu), _) => Route::Kernels(gpu),
            (None, _) => Route::Cpu,
        }
    }

    /// # Safety
    /// As for [`Self::run`].
    unsafe fn run_bands(&self, step: &Step, faults: usize) -> Result<()> {
        let LoopShape::Twice(twice) = &step.shape else { unreachable!("no other shape has bands") };
        let buffer = Memory::Buffer(self.allocate(twice.band_bytes())?);
        // SAFETY: a band's operands are parts of the step's, but for the buffer, which is its own and large enough.
        twice.bands(&step.body, buffer).try_for_each(|mut band| unsafe { self.run(&mut band, faults) })
    }
}

/// What runs a step.
#[derive(Clone, Copy)]
enum Route {
    Kernels(&'static Gpu),
    Cublas(&'static Gpu),
    Cpu,
    /// Plain reductions, where the device has no one loop for both of a [`LoopShape::Twice`].
    Bands,
}

/// What a device remembers about a step from one [`Device::repeat`] to the next.
#[derive(Default)]
pub(crate) struct Memo {
    route: Option<Route>,
    launch: Option<Box<Launch>>,
    cpu: cpu::Memo,
}

/// See [`Device::mailbox`].
pub(crate) struct Mailbox<'d> {
    device: &'d Device,
    buffer: Arc<Buffer>,
    received: bool,
}

impl Mailbox<'_> {
    pub fn buffer(&self) -> &Arc<Buffer> {
        &self.buffer
    }

    /// Waits for the device, which has written values of `T` or nothing.
    pub fn receive<T: Element>(mut self) -> Result<Vec<T>> {
        self.received = true;
        self.device.synchronize()?;
        // SAFETY: it is host memory, and zero is a value of every element type.
        unsafe { Device::cpu().download(&self.buffer, 0, self.buffer.bytes() / size_of::<T>()) }
    }
}

impl Drop for Mailbox<'_> {
    fn drop(&mut self) {
        // An evaluation that failed halfway may still have kernels that write here. It has its error already.
        if !self.received {
            self.device.synchronize().ok();
        }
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
