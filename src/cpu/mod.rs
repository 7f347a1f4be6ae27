//! The CPU device: a module for each loop shape, over an interpreter that runs a program a tile at a time.
//!
//! Tiles and the order in which partial results merge depend on the step alone, so results do not depend on the
//! number of threads.

mod heap;
pub(crate) mod lists;
mod lookahead;
mod scratch;
mod threads;
mod tuning;

mod interpreter;
mod reducers;

mod folding;
mod pieces;
mod tiling;

mod map;
mod order;
mod pairwise;
mod product;
mod reduce;
mod segment;

pub(crate) use heap::{copy, pool, prefer_huge_pages};

use crate::error::Result;
use crate::plan::{LoopShape, Product, Step};

/// # Safety
/// As for `Device::run`.
pub(crate) unsafe fn run(step: &mut Step, faults: usize) -> Result<()> {
    let body = &mut step.body;
    // SAFETY: each loop shape has this function's contract.
    unsafe {
        match &mut step.shape {
            LoopShape::Map => map::run(body, faults),
            LoopShape::Reduce { axes, epilogue } => {
                if !pairwise::run(body, *axes, epilogue, faults) {
                    reduce::run(body, *axes, epilogue, faults);
                }
            }
            LoopShape::Product => product::run(&Product::new(body)),
            LoopShape::Twice(_) => unreachable!("the device runs it in bands"),
            LoopShape::Ordered { order, epilogue } => order::run(body, *order, epilogue, faults)?,
            LoopShape::Segment { epilogue } => segment::run(body, epilogue, faults)?,
        }
    }
    Ok(())
}
