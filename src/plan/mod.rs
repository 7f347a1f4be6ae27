//! What a device is asked to run, and pure functions that arrange its loops.

mod nest;
mod ordered;
mod overlap;
mod pairwise;
mod pattern;
mod product;
mod reduction;
mod twice;

pub(crate) use nest::{Memory, Nest, Operand, Role};
pub(crate) use ordered::{Matrices, Ordered, Rank};
pub(crate) use pairwise::Pairwise;
pub(crate) use pattern::{Measure, Pattern};
pub(crate) use product::{Matrix, Product, blas_layout};
pub(crate) use reduction::Reduction;
pub(crate) use twice::Twice;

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
    /// A pairwise `Reduce` whose results are reduced again.
    Twice(Box<Twice>),
    /// The body's folds go to the segment that their common key names; a key outside the epilogue's one extent
    /// skips the value. The reducers are `Sum`, `Min` and `Max` of `i64`, `u64` or `f64`, and `Sum` of `bool`.
    /// Results must not depend on timing or on the number of threads.
    ///
    /// A device that `ranks_segments` also takes `ArgMin` and `ArgMax` of those types and of `f32`, which
    /// give a row-major position in the body. And it takes, with no other fold, order statistics of one input: `Value`
    /// and `Next` are either side of the middle, or NaN if any value is, and `Count` is of all the values.
    Segment { epilogue: Box<Nest> },
    /// Matrix products, which a library runs. The body has the extents `[.., m, n, k]`, the operands `[a, b, c]` and
    /// no program. See [`Product`].
    Product,
    /// A scan, a compaction, a sort, a selection or a labelling. The epilogue runs once for each result.
    Ordered { order: Ordered, epilogue: Box<Nest> },
}

impl Step {
    pub fn epilogue(&self) -> Option<&Nest> {
        match &self.shape {
            LoopShape::Map | LoopShape::Product => None,
            LoopShape::Reduce { epilogue, .. }
            | LoopShape::Segment { epilogue }
            | LoopShape::Ordered { epilogue, .. } => Some(epilogue),
            LoopShape::Twice(twice) => Some(&twice.epilogue),
        }
    }

    /// The nest that stores the results.
    pub fn last(&self) -> &Nest {
        self.epilogue().unwrap_or(&self.body)
    }

    /// The body, then any middle, then any epilogue.
    pub fn nests(&self) -> impl Iterator<Item = &Nest> {
        [Some(&self.body), self.middle(), self.epilogue()].into_iter().flatten()
    }

    pub fn nests_mut(&mut self) -> impl Iterator<Item = &mut Nest> {
        let (body, others) = self.split_mut();
        [body].into_iter().chain(others.into_iter().flatten())
    }

    fn middle(&self) -> Option<&Nest> {
        if let LoopShape::Twice(twice) = &self.shape { Some(&twice.middle) } else { None }
    }

    fn split_mut(&mut self) -> (&mut Nest, [Option<&mut Nest>; 2]) {
        let others = match &mut self.shape {
            LoopShape::Map | LoopShape::Product => [None, None],
            LoopShape::Reduce { epilogue, .. }
            | LoopShape::Segment { epilogue }
            | LoopShape::Ordered { epilogue, .. } => [None, Some(&mut **epilogue)],
            LoopShape::Twice(twice) => [Some(&mut twice.middle), Some(&mut twice.epilogue)],
        };
        (&mut self.body, others)
    }

    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        let [middle, epilogue] =
            [self.middle(), self.epilogue()].map(|nest| nest.map_or(&[][..], |nest| &nest.operands));
        self.body.operands.iter().chain(middle).chain(epilogue)
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        let (body, others) = self.split_mut();
        let [middle, epilogue] = others.map(|nest| nest.map_or(&mut [][..], |nest| &mut nest.operands));
        body.operands.iter_mut().chain(middle).chain(epilogue)
    }
}
