//! Sends each step to what runs it.

use super::Device;
use crate::cpu;
use crate::cuda::{Gpu, Launch};
use crate::error::Result;
use crate::plan::{LoopShape, Memory, Product, Step};

impl Device {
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
