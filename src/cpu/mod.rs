//! The CPU device: a module for each loop shape, over an interpreter that runs a program a tile at a time.
//!
//! Tiles and the order in which partial results merge depend on the step alone, so results do not depend on the
//! number of threads.

mod copy;
mod heap;
pub(crate) mod lists;
mod lookahead;
mod scratch;
mod streaming;
mod threads;
mod tuning;

mod interpreter;
mod reducers;

mod boxes;
mod dot;
mod folding;
mod tiling;

mod map;
mod order;
mod pairwise;
mod product;
mod ramp;
mod reduce;
mod segment;

pub(crate) use copy::copy;
pub(crate) use heap::{pool, prefer_huge_pages};

use crate::error::Result;
use crate::plan::{LoopShape, Product, Step};

/// What the CPU remembers about a step from one [`repeat`] to the next. Preparing a small reduction takes longer
/// than running it.
#[derive(Default)]
pub(crate) struct Memo(Option<Box<reduce::Prepared>>);

/// # Safety
/// As for `Device::repeat`.
#[inline]
pub(crate) unsafe fn repeat(step: &mut Step, faults: usize, memo: &mut Memo) -> Result<()> {
    // SAFETY: the same contract.
    unsafe {
        match (step.epilogue(), &mut memo.0) {
            // A map with its loops rearranged is still the same map, and a product's stay as they are.
            (None, _) => run(step, faults, None),
            (Some(epilogue), Some(prepared)) => {
                prepared.rebind(&step.body, epilogue);
                prepared.run();
                Ok(())
            }
            // A kernel holds the addresses of its fault words, which change.
            _ => run(&mut step.clone(), faults, (faults == 0).then_some(memo)),
        }
    }
}

/// # Safety
/// As for `Device::run`.
pub(crate) unsafe fn run(step: &mut Step, faults: usize, memo: Option<&mut Memo>) -> Result<()> {
    let body = &mut step.body;
    // SAFETY: each loop shape has this function's contract.
    unsafe {
        match &mut step.shape {
            LoopShape::Map if ramp::run(body) => {}
            LoopShape::Map => map::run(body, faults),
            LoopShape::Reduce { axes, epilogue } => {
                if !pairwise::run(body, *axes, epilogue, faults)?
                    && let Some(prepared) = reduce::Prepared::new(body, *axes, epilogue, faults)
                {
                    prepared.run();
                    if let Some(memo) = memo {
                        memo.0 = Some(Box::new(prepared));
                    }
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
