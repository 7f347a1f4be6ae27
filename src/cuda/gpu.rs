//! One GPU: its stream, its memory, and launching on it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DriverError, result};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::allocators::{HostMemory, device_pool};
use super::driver::{Driver, failed};
use super::kernels::{Function, KernelStats, Kernels};
use super::nvrtc::Nvrtc;
use super::recipe::{Arguments, Context, MAX_ARGUMENT_BYTES, Recipe, Strategy};
use super::source::Source;
use super::tuning::{COUNTERS, Card, THREADS};
use crate::error::{Result, ensure, error};
use crate::memory::Pool;
use crate::plan::{Nest, Step, Twice};

const MIN_ARCHITECTURE: u32 = 75;

pub(crate) struct Gpu {
    name: String,
    card: Card,
    driver_major: u32,
    stream: Arc<CudaStream>,
    pool: Pool,
    host_pool: Pool,
    kernels: Kernels,
    /// Kernels take turns on the stream and leave these at zero, so all can share them.
    counters: usize,
    launches: AtomicUsize,
}

/// A compiled kernel with its arguments, ready for a step's addresses and scalars.
pub(crate) struct Launch {
    strategy: Strategy,
    function: Function,
    arguments: Arguments,
    grid: [usize; 2],
    early_grids: SmallVec<usize, 2>,
    passes: usize,
    scratch_bytes: usize,
    zeroes_scratch: bool,
    next: Option<Box<Launch>>,
}

impl Gpu {
    /// Whether the machine has an NVIDIA GPU.
    pub fn is_present() -> Result<bool> {
        Ok(matches!(Driver::probe()?, Driver::Present { gpus: 1.., .. }))
    }

    /// A GPU is opened once and never closed, so that no array can outlive it.
    pub fn get(ordinal: usize) -> Result<&'static Self> {
        static OPEN: Mutex<BTreeMap<usize, &'static Gpu>> = Mutex::new(BTreeMap::new());
        let mut open = OPEN.lock();
        if let Some(gpu) = open.get(&ordinal) {
            return Ok(gpu);
        }
        let gpu = Box::leak(Box::new(Self::open(ordinal)?));
        Ok(open.entry(ordinal).or_insert(gpu))
    }

    fn open(ordinal: usize) -> Result<Self> {
        let (major, gpus) = match Driver::probe()? {
            Driver::Absent(reason) => return Err(error!(Installation, "{reason}, or use Device::cpu()")),
            Driver::Present { major, gpus, .. } => (major, gpus),
        };
        ensure!(ordinal < gpus, Device, "there is no GPU cuda:{ordinal}; the driver sees {gpus}");
        let opening = failed("open the GPU");
        let context = CudaContext::new(ordinal).map_err(&opening)?;
        let (name, card) = (context.name().map_err(&opening)?, read_card(&context).map_err(&opening)?);
        let architecture = card.architecture;
        ensure!(
            architecture >= MIN_ARCHITECTURE,
            Installation,
            "{name} is sm_{architecture}, and cuarray needs sm_{MIN_ARCHITECTURE} or later; set CUARRAY_DEVICE=cpu to run without it"
        );
        let mut nvrtc = Nvrtc::find(&Nvrtc::folders(), major, architecture)?;
        if super::switch("CUARRAY_LINE_INFO")? {
            nvrtc.options.push(c"--generate-line-info");
        }
        let kernels = Kernels::new(nvrtc, architecture);
        let stream = context.new_stream().map_err(&opening)?;
        let counters: CudaSlice<u32> = stream.alloc_zeros(COUNTERS).map_err(&opening)?;
        Ok(Self {
            name,
            card,
            driver_major: major,
            pool: device_pool(stream.clone())?,
            host_pool: Pool::new(HostMemory(stream.clone())),
            stream,
            kernels,
            counters: counters.leak() as usize,
            launches: AtomicUsize::new(0),
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn ordinal(&self) -> usize {
        self.stream.context().ordinal()
    }

    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// Memory that both the host and the GPU's kernels can use.
    pub fn host_pool(&self) -> &Pool {
        &self.host_pool
    }

    pub fn kernel_stats(&self) -> KernelStats {
        self.kernels.stats(self.launches.load(Ordering::Relaxed))
    }

    /// Whether one kernel can do both of a step's reductions. If not, the step must not be given to it.
    pub fn fuses(&self, body: &Nest, twice: &Twice) -> bool {
        super::pairwise::Choice::folding(body, twice, &self.card).is_some()
    }

    pub fn synchronize(&self) -> Result<()> {
        self.stream.synchronize().map_err(failed("finish its work"))
    }

    pub(super) fn driver_major(&self) -> u32 {
        self.driver_major
    }

    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    pub(super) fn kernels(&self) -> &Kernels {
        &self.kernels
    }

    pub(super) fn bind(&self) -> Result<()> {
        self.stream.context().bind_to_thread().map_err(failed("use the GPU on this thread"))
    }

    /// # Safety
    /// As for `Device::run`.
    pub unsafe fn run(&'static self, step: &mut Step, faults: usize) -> Result<()> {
        let mut launch = self.ready(&super::prepare(step, &self.card))?;
        // SAFETY: the same contract.
        unsafe { self.enqueue(&mut launch, faults) }
    }

    /// Plans a step's launch the first time, and after that only gives it new addresses and scalars.
    ///
    /// # Safety
    /// As for `Device::repeat`.
    pub unsafe fn repeat(
        &'static self,
        step: &Step,
        faults: usize,
        memo: &mut Option<Box<Launch>>,
    ) -> Result<()> {
        let fresh = || self.ready(&super::prepare(&mut step.clone(), &self.card));
        let launch = match memo {
            Some(launch) => launch,
            None => memo.insert(Box::new(fresh()?)),
        };
        let mut each = Some(&mut **launch);
        while let Some(launch) = each {
            launch.arguments.rebind(step);
            each = launch.next.as_deref_mut();
        }
        debug_assert!(launch.arguments.agree_with(&fresh()?.arguments), "planning changed {step:?}");
        // SAFETY: the same contract.
        unsafe { self.enqueue(launch, faults) }
    }

    /// Finds or compiles a recipe's kernels, and lays out their arguments.
    fn ready(&self, recipe: &Recipe) -> Result<Launch> {
        let mut arguments = Arguments::default();
        recipe.write_arguments(Context::default(), &mut arguments);
        let argument_bytes = arguments.bytes().len();
        ensure!(
            argument_bytes <= MAX_ARGUMENT_BYTES,
            Shape,
            "too many operands with too many axes for one kernel; evaluate a part first"
        );
        ensure!(recipe.grid[0] <= i32::MAX as usize, Shape, "too many elements for one kernel");

        let function =
            self.kernels.get(&Source { variant: &recipe.variant, argument_bytes }, || self.bind())?;
        let &Recipe { grid, passes, scratch_bytes, zeroes_scratch, .. } = recipe;
        let next = recipe.next.as_deref().map(|next| self.ready(next).map(Box::new)).transpose()?;
        Ok(Launch {
            strategy: recipe.variant.strategy,
            function,
            arguments,
            grid,
            early_grids: recipe.early_grids.clone(),
            passes,
            scratch_bytes,
            zeroes_scratch,
            next,
        })
    }

    /// # Safety
    /// The arguments hold operands as `Device::run` requires them.
    unsafe fn enqueue(&'static self, launch: &mut Launch, faults: usize) -> Result<()> {
        let all = std::iter::successors(Some(&*launch), |launch| launch.next.as_deref());
        let bytes = all.map(|launch| launch.scratch_bytes).fold(0, usize::max);
        let scratch = (bytes > 0).then(|| self.pool.allocate(bytes)).transpose()?;
        let scratch = scratch.as_ref().map_or(0, |buffer| buffer.address());
        self.bind()?;
        let mut each = Some(launch);
        while let Some(launch) = each {
            let _span = tracing::trace_span!("launch", kernel = launch.strategy.entry(), grid = ?launch.grid)
                .entered();
            // SAFETY: the caller vouches for the operands, and the scratch is this step's own.
            unsafe { self.enqueue_passes(launch, Context { faults, scratch, counters: self.counters }) }?;
            each = launch.next.as_deref_mut();
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Self::enqueue`], and the context has the scratch that the launch asks for.
    #[inline]
    unsafe fn enqueue_passes(&self, launch: &mut Launch, context: Context) -> Result<()> {
        let &mut Launch { function, ref mut arguments, grid, passes, scratch_bytes, zeroes_scratch, .. } =
            launch;
        let scratch = context.scratch;
        arguments.set_context(context);
        if zeroes_scratch {
            // SAFETY: the scratch is this launch's own, of this size.
            unsafe { result::memset_d8_async(scratch as u64, 0, scratch_bytes, self.stream.cu_stream()) }
                .map_err(failed("clear memory"))?;
        }
        for pass in 0..passes {
            arguments.set_pass(pass);
            let grid = launch.early_grids.get(pass).map_or(grid, |&blocks| [blocks, 1]);
            // SAFETY: the kernel's source asserts the size of these arguments, and the caller vouches for the operands.
            unsafe { self.launch(function, grid, arguments) }.map_err(failed("launch a kernel"))?;
        }
        self.launches.fetch_add(passes, Ordering::Relaxed);
        Ok(())
    }

    /// # Safety
    /// The arguments are the kernel's one parameter, and keep it inside memory that it may use.
    unsafe fn launch(
        &self,
        function: Function,
        grid: [usize; 2],
        arguments: &Arguments,
    ) -> Result<(), DriverError> {
        // Lets the kernel start before the last one ends, which hides most of the gap between them. Every kernel
        // waits in `Context::begin`.
        let mut overlap = sys::CUlaunchAttribute {
            id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            pad: [0; 4],
            value: sys::CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
        };
        let config = sys::CUlaunchConfig {
            gridDimX: grid[0] as u32,
            gridDimY: grid[1] as u32,
            gridDimZ: 1,
            blockDimX: THREADS as u32,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: function.shared_bytes,
            hStream: self.stream.cu_stream(),
            attrs: &mut overlap,
            numAttrs: (self.card.architecture >= 90).into(),
        };
        let mut parameters = [arguments.bytes().as_ptr().cast_mut().cast()];
        // SAFETY: the driver copies the parameter before it returns; the caller vouches for the rest.
        unsafe {
            sys::cuLaunchKernelEx(&config, function.handle, parameters.as_mut_ptr(), std::ptr::null_mut())
        }
        .result()
    }
}

fn read_card(context: &CudaContext) -> Result<Card, DriverError> {
    let (major, minor) = context.compute_capability()?;
    Ok(Card {
        architecture: (10 * major + minor) as u32,
        multiprocessors: context.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
        l2_bytes: context.attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as usize,
    })
}
