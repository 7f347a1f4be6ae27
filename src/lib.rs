//! NumPy-style arrays on NVIDIA GPUs.

// Each layer imports only from those above it.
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

pub mod distance;
pub mod ndimage;

pub use array::*;
pub use cuda::KernelStats;
pub use device::Device;
pub use dtype::{Bits, DType, Element, Float, Inexact, Integer, Number, Real, Widen};
pub use error::{Error, ErrorKind, Result};
pub use graph::Explanation;
pub use half::{bf16, f16};
pub use layout::{Axes, IntoIsize, Keep, MAX_RANK, NewAxis, NewShape, SliceItem, SliceRange, keep};
pub use memory::MemoryStats;
pub use num_complex::{Complex32, Complex64};

/// What most programs need: `use cuarray::prelude::*`.
pub mod prelude {
    pub use crate::distance::{Metric, cdist};
    pub use crate::ndimage::{self, Regions};
    pub use crate::{
        Array, Complex32, Complex64, Device, Expr, Result, bf16, concat, eval, f16, keep, s, stack, where_,
    };
}
