//! NumPy-style arrays on NVIDIA GPUs, with a CPU device that runs the same programs.
//!
//! ```
//! use cuarray::prelude::*;
//!
//! fn main() -> Result<()> {
//!     let device = Device::auto()?; // the first GPU, or else the CPU
//!     let x = device.array(&[3.0_f32, 4.0, f32::NAN, 2.0], [2, 2])?;
//!     let lengths = x.square().nansum(1).sqrt(); // one kernel, which has not run yet
//!     assert_eq!(lengths.to_vec()?, [5.0, 2.0]);
//!     Ok(())
//! }
//! ```
//!
//! | Item | Role |
//! |---|---|
//! | [`Device`] | A GPU or the CPU. It makes arrays, and owns their memory |
//! | [`Array<T>`] | Data on a device. It derefs to `Expr<T>`, and adds the methods that write |
//! | [`Expr<T>`] | A computation that has not run. It has the views, the math and the reductions |
//! | [`Expr::eval`], [`eval`] | Run one expression, or several that share work, in as few kernels as possible |
//! | [`distance`], [`ndimage`] | SciPy's pairwise distances and labelled measurements |
//! | [`Rng`], [`custom`] | Random numbers, and your own CUDA |
//! | [`Element`], [`Number`], [`Float`], ... | The bounds for generic code |
//!
//! Results are NumPy's, under the Python Array API standard's names; search for NumPy's name to find one. A mistake
//! made while building an expression is an [`Error`] when it runs, which names the operation, the values and the
//! caller's line. No function panics on bad input.
//!
//! Building needs nothing of NVIDIA's. A GPU needs the driver and the NVRTC library, found on the loader's path or in
//! the folder `CUARRAY_NVRTC_DIR`. The `docs` folder of the source has the manual, with a guide for NumPy and CuPy users.

// Blank lines part the layers. A module imports only from the layers above its own.
mod error;

mod dtype;
mod layout;
mod memory;

mod op;

mod program;

mod plan;

mod cpu;
mod cuda;

mod device;

mod graph;

mod array;

pub mod custom;
pub mod distance;
pub mod ndimage;
#[cfg(feature = "npy")]
mod npy;
mod random;
mod sharing;

pub use array::*;
pub use cuda::KernelStats;
/// The version of cudarc whose types [`Device::from_cuda_slice`] and its kin take.
pub use cudarc;
pub use device::Device;
pub use dtype::{Bits, DType, Element, Float, Inexact, Integer, Number, Real, Widen};
pub use error::{Error, ErrorKind, Result};
pub use graph::Explanation;
pub use half::{bf16, f16};
pub use layout::{Axes, IntoIsize, Keep, MAX_RANK, NewAxis, NewShape, SliceItem, SliceRange, keep};
pub use memory::MemoryStats;
#[cfg(feature = "npy")]
pub use npy::{AnyExpr, Npz, save_npz, save_npz_compressed};
pub use num_complex::{Complex32, Complex64};
pub use random::Rng;
#[cfg(feature = "dlpack")]
pub use sharing::DLManagedTensorVersioned;

/// What most programs need: `use cuarray::prelude::*`.
pub mod prelude {
    pub use crate::distance::{Metric, cdist, knn, pdist};
    pub use crate::ndimage::{self, Regions};
    pub use crate::{
        Array, Complex32, Complex64, Device, Expr, Result, bf16, concat, eval, f16, keep, s, stack, where_,
    };
}

/// Runs the Rust code of the README and the guides as doctests.
#[cfg(doctest)]
mod guides {
    #[doc = include_str!("../README.md")]
    mod readme {}
    #[doc = include_str!("../docs/numpy.md")]
    mod numpy {}
    #[doc = include_str!("../docs/fusion.md")]
    mod fusion {}
    #[doc = include_str!("../docs/accuracy.md")]
    mod accuracy {}
    #[cfg(feature = "npy")]
    #[doc = include_str!("../docs/exchange.md")]
    mod exchange {}
}
