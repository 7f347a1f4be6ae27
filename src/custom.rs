//! Your own CUDA: elementwise functions that fuse, and whole kernels.
//!
//! Both are compiled by NVRTC and cached like the built-in kernels, and run only on a GPU. The source is C++17 with no
//! header. It has CUDA's built-in functions, and the element types under their Rust names: `f32`, `u8`, `Complex32`
//! (with `re` and `im`), and `f16` and `bf16`, which `cast<f32>(x)` and `cast<f16>(x)` convert. A compile error gives
//! NVRTC's message, with your line numbers.

use std::ffi::c_void;
use std::fmt;

pub use cudarc::driver::LaunchConfig;

use crate::array::{Array, Expr};
use crate::cuda::RawKernel;
use crate::device::Device;
use crate::dtype::{Element, Scalar};
use crate::error::{Result, Site, ensure};
use crate::graph::{self, Lazy};
use crate::op;

/// Applies a CUDA function to one, two or three operands. It broadcasts and fuses as a built-in function does.
///
/// `body` is the function's statements. Its parameters are `x`, `y` and `z`, and they and its result are of type `T`.
/// Pass a value that changes as an operand, with [`Operand::into_expr`](crate::Operand::into_expr): each new text is a
/// new kernel.
///
/// CuPy: `cp.ElementwiseKernel`.
///
/// ```no_run
/// # use cuarray::{custom, prelude::*};
/// let x = Device::cuda(0)?.array(&[-20.0_f32, 0.0, 20.0], [3])?; // needs a GPU
/// // SAFETY: it reads nothing but its argument.
/// let gelu = unsafe { custom::elementwise([&x], "return x * normcdf(x);") };
/// assert_eq!(gelu.sum(..).item()?, 20.0); // one kernel
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// When evaluated: if the body does not compile, or the operands are on the CPU or do not broadcast.
///
/// # Safety
/// `body` is a function body that has no effects and no undefined behaviour, and that ends, for *any* values of its
/// parameters. It may be called more than once for an element, and on values that are in no operand.
#[doc(alias = "ElementwiseKernel")]
#[track_caller]
pub unsafe fn elementwise<T: Element, const N: usize>(operands: [&Expr<T>; N], body: &str) -> Expr<T> {
    const { assert!(1 <= N && N <= 3, "a function has one, two or three operands") };
    let result = Lazy::apply(op::custom(N, body), &operands.map(|operand| &operand.lazy));
    Expr::new("elementwise", result.then(|node| node.device()?.gpu().map(|_| node.clone())))
}

/// A compiled CUDA kernel of your own.
///
/// CuPy: `cp.RawKernel`.
///
/// ```no_run
/// # use cuarray::{custom::{Argument, Kernel, LaunchConfig}, prelude::*};
/// let source = r#"
///     extern "C" __global__ void axpy(f32 a, const f32* x, f32* y, u32 n) {
///         const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
///         if (i < n) y[i] += a * x[i];
///     }"#;
/// let device = Device::cuda(0)?;
/// let (x, mut y) = (device.ones::<f32>([1000])?, device.ones::<f32>([1000])?);
/// let arguments = [Argument::scalar(2.0_f32), Argument::read(&x), Argument::write(&mut y), Argument::scalar(1000_u32)];
/// // SAFETY: the arguments match the parameters, and both arrays have 1000 elements.
/// unsafe { Kernel::compile(&device, source, "axpy")?.launch(LaunchConfig::for_num_elems(1000), arguments) }?;
/// assert_eq!(y.sum(..).item()?, 3000.0);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[doc(alias = "RawKernel")]
#[derive(Clone)]
pub struct Kernel {
    device: Device,
    name: String,
    raw: RawKernel,
}

/// A value for one of a [`Kernel`]'s parameters.
///
/// ```no_run
/// # use cuarray::{custom::{Argument, Kernel, LaunchConfig}, prelude::*};
/// let device = Device::cuda(0)?; // needs a GPU
/// let source = r#"extern "C" __global__ void scale(f32 a, const f32* x, f32* y) { *y = a * *x; }"#;
/// let (x, mut y) = (device.ones::<f32>([1])?, device.zeros::<f32>([1])?);
/// let arguments = [Argument::scalar(2.0_f32), Argument::read(&x), Argument::write(&mut y)];
/// // SAFETY: the arguments match the parameters, and each thread writes the same value.
/// unsafe { Kernel::compile(&device, source, "scale")?.launch(LaunchConfig::for_num_elems(1), arguments) }?;
/// assert_eq!(y.item()?, 2.0);
/// # Ok::<(), cuarray::Error>(())
/// ```
pub struct Argument<'a>(Passed<'a>);

enum Passed<'a> {
    Scalar(Scalar),
    Read(&'a Lazy),
    Write(&'a mut Lazy),
}

impl<'a> Argument<'a> {
    /// For a parameter of type `T`. Give a literal its type, since Rust would make it `i32` or `f64`.
    ///
    /// ```no_run
    /// # use cuarray::{custom::{Argument, Kernel, LaunchConfig}, prelude::*};
    /// # let device = Device::cuda(0)?;
    /// # let one_thread = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
    /// let set = Kernel::compile(&device, r#"extern "C" __global__ void f(u64 a, u64* y) { *y = a; }"#, "f")?;
    /// let mut y = device.zeros::<u64>([1])?; // on a GPU
    /// // SAFETY: the arguments match the parameters.
    /// unsafe { set.launch(one_thread, [Argument::scalar(7_u64), Argument::write(&mut y)]) }?;
    /// assert_eq!(y.item()?, 7);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn scalar<T: Element>(value: T) -> Self {
        Self(Passed::Scalar(Scalar::new(value)))
    }

    /// For a `const T*`, to the elements in row-major order. Anything but a row-major array is evaluated first.
    ///
    /// ```no_run
    /// # use cuarray::{custom::{Argument, Kernel, LaunchConfig}, prelude::*};
    /// # let device = Device::cuda(0)?;
    /// # let one_thread = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
    /// let first = Kernel::compile(&device, r#"extern "C" __global__ void f(const i32* x, i32* y) { *y = *x; }"#, "f")?;
    /// let (x, mut y) = (device.array(&[1, 2, 3], [3])?, device.zeros::<i32>([1])?); // on a GPU
    /// // SAFETY: the arguments match the parameters.
    /// unsafe { first.launch(one_thread, [Argument::read(&x.flip(0)), Argument::write(&mut y)]) }?;
    /// assert_eq!(y.item()?, 3);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn read<T: Element>(values: &'a Expr<T>) -> Self {
        Self(Passed::Read(&values.lazy))
    }

    /// For a `T*`, to the elements in row-major order. The array first moves to a new buffer if it shares its own or
    /// has another order, so no other array changes.
    ///
    /// ```no_run
    /// # use cuarray::{custom::{Argument, Kernel, LaunchConfig}, prelude::*};
    /// # let device = Device::cuda(0)?;
    /// # let one_thread = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
    /// let count = Kernel::compile(&device, r#"extern "C" __global__ void f(i32* y) { *y += 1; }"#, "f")?;
    /// let mut y = device.zeros::<i32>([1])?; // on a GPU
    /// let before = y.clone();
    /// // SAFETY: the argument matches the parameter.
    /// unsafe { count.launch(one_thread, [Argument::write(&mut y)]) }?;
    /// assert_eq!((y.item()?, before.item()?), (1, 0));
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn write<T: Element>(array: &'a mut Array<T>) -> Self {
        Self(Passed::Write(array.data_mut()))
    }
}

impl Kernel {
    /// Compiles the `extern "C" __global__` function `name`, or finds it in the kernel cache.
    ///
    /// CuPy: `cp.RawKernel(source, name)`.
    ///
    /// ```no_run
    /// # use cuarray::{custom::Kernel, prelude::*};
    /// let device = Device::cuda(0)?; // needs a GPU
    /// let error = Kernel::compile(&device, r#"extern "C" __global__ void f() { oops; }"#, "f").unwrap_err();
    /// assert!(error.to_string().contains("source(1)"));
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the device is the CPU, the source does not compile, or it has no such function.
    #[track_caller]
    pub fn compile(device: &Device, source: &str, name: &str) -> Result<Self> {
        let raw = Site::here("compile").blame(|| RawKernel::compile(device.gpu()?, source, name))?;
        Ok(Self { device: device.clone(), name: name.into(), raw })
    }

    /// Enqueues the kernel, in order with all other work on its device. An empty grid runs nothing.
    ///
    /// CuPy: `kernel(grid, block, arguments)`.
    ///
    /// ```no_run
    /// # use cuarray::{custom::{Argument, Kernel, LaunchConfig}, prelude::*};
    /// let device = Device::cuda(0)?; // needs a GPU
    /// let source = r#"extern "C" __global__ void f(u32* y) { y[2 * blockIdx.x + threadIdx.x] = blockIdx.x; }"#;
    /// let config = LaunchConfig { grid_dim: (3, 1, 1), block_dim: (2, 1, 1), shared_mem_bytes: 0 };
    /// let mut y = device.zeros::<u32>([6])?;
    /// // SAFETY: the argument matches the parameter, and has an element for each thread.
    /// unsafe { Kernel::compile(&device, source, "f")?.launch(config, [Argument::write(&mut y)]) }?;
    /// assert_eq!(y.to_vec()?, [0, 0, 1, 1, 2, 2]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an array is on another device or cannot be evaluated, or the GPU refuses the configuration.
    ///
    /// # Safety
    /// The arguments match the kernel's parameters in number and type. With them and this configuration it has no
    /// undefined behaviour, stays inside the arrays, and writes only valid elements, to those passed for writing.
    #[track_caller]
    pub unsafe fn launch<'a>(
        &self,
        config: LaunchConfig,
        arguments: impl IntoIterator<Item = Argument<'a>>,
    ) -> Result<()> {
        Site::here("launch").blame(|| {
            let _span = tracing::trace_span!("launch", kernel = self.name, grid = ?config.grid_dim).entered();
            // A temporary must not return to the pool before the kernel is enqueued.
            let (mut values, mut buffers) = (Vec::new(), Vec::new());
            for Argument(argument) in arguments {
                let array = match argument {
                    Passed::Scalar(value) => {
                        values.push(value.padded());
                        continue;
                    }
                    Passed::Read(values) => values,
                    Passed::Write(array) => {
                        array.make_exclusive(|layout| layout.is_contiguous())?;
                        array
                    }
                };
                let (node, ours) = (array.node()?, &self.device);
                ensure!(
                    node.device()? == ours,
                    Device,
                    "the kernel is on {ours}, and an array on {}",
                    node.device()?
                );
                let (buffer, offset) = graph::row_major(array)?;
                values.push([(buffer.address() + offset * node.dtype.size()) as u64, 0]);
                buffers.push(buffer);
            }
            let mut parameters: Vec<*mut c_void> =
                values.iter_mut().map(|value| value.as_mut_ptr().cast()).collect();
            // SAFETY: each points to its argument's value, and the caller vouches for the kernel.
            unsafe { self.raw.launch(config, &mut parameters) }
        })
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel {:?} on {}", self.name, self.device)
    }
}
