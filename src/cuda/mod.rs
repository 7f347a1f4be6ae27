//! The CUDA device.
//!
//! A step becomes a [`recipe::Recipe`] in the module of its loop shape, which needs no GPU. A recipe's variant is
//! the key of a compiled kernel, and `source` writes that kernel's text the first time it is seen.

mod allocators;
mod blas;
mod describe;
mod disk;
mod driver;
mod form;
mod gpu;
mod kernels;
mod map;
mod nvrtc;
mod order;
mod pairwise;
mod raw_kernel;
mod recipe;
mod reduce;
mod search;
mod segment;
mod source;
mod transfer;
mod tuning;

#[cfg(test)]
mod tests;

pub(crate) use driver::failed;
pub(crate) use gpu::{Gpu, Launch};
pub use kernels::KernelStats;
pub(crate) use raw_kernel::RawKernel;

use crate::memory::switch;
use crate::plan::{LoopShape, Step};
use recipe::Recipe;
use tuning::Card;

/// Arranges a step's loops, and chooses how to run them.
fn prepare<'s>(step: &'s mut Step, card: &Card) -> Recipe<'s> {
    let body = &mut step.body;
    match &mut step.shape {
        LoopShape::Map => map::prepare(body, card),
        LoopShape::Reduce { axes, epilogue } => {
            match pairwise::Choice::storing(body, *axes, epilogue, card) {
                Some(choice) => choice.store(body, epilogue),
                None => reduce::prepare(body, *axes, epilogue, card),
            }
        }
        LoopShape::Twice(twice) => pairwise::Choice::folding(body, twice, card)
            .expect("the device asked first")
            .fold(body, twice, card),
        LoopShape::Product => unreachable!("the device gives it to cuBLAS"),
        LoopShape::Ordered { order, epilogue } => order::prepare(body, *order, epilogue, card),
        LoopShape::Segment { epilogue } => segment::prepare(body, epilogue, card),
    }
}
