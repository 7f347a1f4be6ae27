//! What a device is asked to run, and pure functions that arrange its loops.

mod nest;
mod ordered;
mod overlap;
mod pairwise;
mod product;
mod reduction;

pub(crate) use nest::{Memory, Nest, Operand, Role};
pub(crate) use ordered::{Matrices, Ordered, Rank};
pub(crate) use pairwise::Pairwise;
pub(crate) use product::{Matrix, Product, blas_layout};
pub(crate) use reduction::Reduction;

use crate::layout::AxisSet;

/// One pass over memory: one of the loop shapes, with the programs that read and write for it.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    /// Runs at every position of its extents, which may be empty only if there is an epilogue.
    pub body: Nest,
    pub shape: LoopShape,
}

#[derive(Clone, Debug)]
pub(crate) enum LoopShape {
    /// The body stores its own results.
    Map,
    /// The body's folds run along `axes`. The epilogue has the body's extents with those axes at 1, and runs
    /// once for each result.
    Reduce { axes: AxisSet, epilogue: Box<Nest> },
    /// The body's folds go to the segment that their common key names; a key outside the epilogue's one extent
    /// skips the value. The reducers are `Sum`, `Min` and `Max` of `i64`, `u64` or `f64`, and `Sum` of `bool`.
    /// Results must not depend on timing or on the number of threads.
    Segment { epilogue: Box<Nest> },
    /// A scan, a compaction, a sort, a selection or a labelling. The epilogue runs once for each result.
    Ordered { order: Ordered, epilogue: Box<Nest> },
}

impl Step {
    pub fn epilogue(&self) -> Option<&Nest> {
        match &self.shape {
            LoopShape::Map => None,
            LoopShape::Reduce { epilogue, .. }
            | LoopShape::Segment { epilogue }
            | LoopShape::Ordered { epilogue, .. } => Some(epilogue),
        }
    }

    /// The nest that stores the results.
    pub fn last(&self) -> &Nest {
        self.epilogue().unwrap_or(&self.body)
    }

    /// The body, then any epilogue.
    pub fn nests(&self) -> impl Iterator<Item = &Nest> {
        [Some(&self.body), self.epilogue()].into_iter().flatten()
    }

    pub fn nests_mut(&mut self) -> impl Iterator<Item = &mut Nest> {
        let (body, epilogue) = self.split_mut();
        [Some(body), epilogue].into_iter().flatten()
    }

    fn split_mut(&mut self) -> (&mut Nest, Option<&mut Nest>) {
        let epilogue = match &mut self.shape {
            LoopShape::Map => None,
            LoopShape::Reduce { epilogue, .. }
            | LoopShape::Segment { epilogue }
            | LoopShape::Ordered { epilogue, .. } => Some(&mut **epilogue),
        };
        (&mut self.body, epilogue)
    }

    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.body.operands.iter().chain(self.epilogue().map_or(&[][..], |nest| &nest.operands))
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        let (body, epilogue) = self.split_mut();
        body.operands.iter_mut().chain(epilogue.map_or(&mut [][..], |nest| &mut nest.operands))
    }
}
