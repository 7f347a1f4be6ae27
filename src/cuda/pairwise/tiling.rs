//! Chooses a pairwise strategy, and the shape of its tiles.

use super::product;
use crate::cuda::recipe::Strategy;
use crate::cuda::tuning::{self, Card, THREADS, VECTOR_BYTES};
use crate::dtype::DType;
use crate::op::Reducer;
use crate::plan::{Measure, Nest, Pairwise, Role};
use crate::program::Action;

pub const WARPS: usize = THREADS / 32;

/// Features in a slab: one run of a reducer.
pub const SLAB: usize = 16;

/// The terms of a distance that are added in their own type, and then the most such runs. Both together lose less
/// than 1e-5. Cosines come as squares, and are held closer.
pub const LONG_RUN: usize = 128;
pub const SHORT_RUN: usize = 32;
const MOST_RUNS: usize = 128;

/// The shared memory that a block may have on any GPU, and on any from sm_80 on.
pub const LEAST_SHARED_BYTES: usize = 63 << 10;
const SHARED_BYTES_FROM_SM_80: usize = 99 << 10;

/// The tiles of `kernels/pairwise/totals.cuh`.
const TOTALS_ROWS: usize = 128;
const TOTALS_BYTES: usize = TOTALS_ROWS * 32 * VECTOR_BYTES;

/// A shorter side leaves too much of a 128-wide tile empty, once there are many features.
pub const FEWEST_COLUMNS: usize = 48;

/// The cost of a term with no more than a weight or a cast in it.
const LIGHT_TERM: usize = 11;

/// The cost of an epilogue that a thread can spell out for eight rows.
const LIGHT_EPILOGUE: usize = 16;

/// Whether tiles beat reducing each pair on its own: they must be mostly full, and many enough to fill the card.
pub fn suits(pairs: &Pairwise, body: &Nest) -> bool {
    // A reduction reads both points for every pair, so with more features even a nearly empty tile beats it.
    pairs.rows >= if pairs.features < 8 { 8 } else { 3 }
        && pairs.columns >= if pairs.features <= SLAB { 8 } else { FEWEST_COLUMNS }
        && pairs.batches * pairs.rows * pairs.columns >= 1 << 17
        && (1..=16).contains(&body.operands.len())
        && tuning::cost(body) <= 64
}

/// The type of the terms, if the body is a metric's and its runs are single floats.
pub fn distance_fold(body: &Nest) -> Option<DType> {
    let fold = body.program.last()?;
    let is_plain = matches!(
        fold.action,
        Action::Fold { reducer: Reducer::Sum | Reducer::Norm | Reducer::Max, skip: None, .. }
    );
    (is_plain && matches!(fold.dtype, DType::F32 | DType::F64) && Pairwise::is_distance(body))
        .then_some(fold.dtype)
}

pub struct Tiling {
    pub strategy: Strategy,
    /// The rows and columns that a thread hands to the sink at a time.
    pub rows: usize,
    pub columns: usize,
    pub tile_rows: usize,
    /// The features that the innermost loop spells out.
    pub unroll: usize,
    pub resident_blocks: usize,
    /// Where the slabs start in shared memory, and all that the strategy needs of it.
    pub slabs_at: usize,
    pub shared_bytes: usize,
}

impl Tiling {
    /// `None` if the operands' slabs outgrow shared memory. The nests are not yet arranged.
    pub fn choose(
        pairs: &Pairwise,
        measure: Option<Measure>,
        body: &Nest,
        epilogue: &Nest,
        card: &Card,
    ) -> Option<Self> {
        let large = Self::large(pairs, measure, body, epilogue, card)
            .filter(|tiling| tiling.shared_bytes <= SHARED_BYTES_FROM_SM_80);
        large.or_else(|| {
            Some(Self::small(pairs, body, epilogue))
                .filter(|tiling| tiling.shared_bytes <= LEAST_SHARED_BYTES)
        })
    }

    pub fn tile_columns(&self) -> usize {
        32 * self.columns
    }

    /// The strategies for distances alone, which keep a tile of totals in shared memory.
    fn large(
        pairs: &Pairwise,
        measure: Option<Measure>,
        body: &Nest,
        epilogue: &Nest,
        card: &Card,
    ) -> Option<Self> {
        let dtype = distance_fold(body)?;
        let is_eligible = card.architecture >= 80
            && pairs.features <= LONG_RUN * MOST_RUNS
            && pairs.rows >= FEWEST_COLUMNS
            && tuning::cost(body) <= LIGHT_TERM;
        is_eligible.then_some(())?;
        let tiling = Self {
            strategy: Strategy::PairwiseDirect,
            rows: if tuning::cost(epilogue) <= LIGHT_EPILOGUE { 8 } else { 2 },
            columns: VECTOR_BYTES / dtype.size(),
            tile_rows: TOTALS_ROWS,
            unroll: 4,
            resident_blocks: 2,
            slabs_at: TOTALS_BYTES,
            shared_bytes: 0,
        };
        if product::suits(pairs, measure, body) {
            return Some(Self {
                strategy: Strategy::PairwiseProduct,
                unroll: 2,
                shared_bytes: product::SHARED_BYTES,
                ..tiling
            });
        }
        let tiles =
            pairs.batches * pairs.rows.div_ceil(TOTALS_ROWS) * pairs.columns.div_ceil(tiling.tile_columns());
        (pairs.features > SLAB && 2 * tiles >= card.multiprocessors && measure != Some(Measure::Squares))
            .then(|| tiling.with_slabs(pairs, body))
    }

    fn small(pairs: &Pairwise, body: &Nest, epilogue: &Nest) -> Self {
        let moved = epilogue.operands.iter().filter(|operand| operand.role != Role::Position);
        let types = body.program.iter().map(|instr| instr.dtype).chain(moved.map(|operand| operand.dtype));
        let columns = VECTOR_BYTES / types.map(|dtype| dtype.size()).max().unwrap_or(4).max(4);
        let (few, cost) = (pairs.features <= SLAB, tuning::cost(body));
        let stores = epilogue.operands.iter().any(|operand| operand.role == Role::Store);
        let rows = match cost {
            ..=LIGHT_TERM if few && tuning::cost(epilogue) <= LIGHT_EPILOGUE => 8,
            ..=24 if tuning::cost(epilogue) <= 4 * LIGHT_EPILOGUE => 4,
            _ => 2,
        };
        // Tall tiles spread the cost of staging, where there are enough tiles to spare.
        let is_tall = few && pairs.batches * pairs.rows * pairs.columns >= 1 << 24 && pairs.rows >= 128;
        let tiling = Self {
            strategy: if few { Strategy::PairwiseFew } else { Strategy::PairwiseGeneral },
            rows,
            columns,
            tile_rows: if is_tall { 128 } else { WARPS * rows },
            unroll: if cost <= LIGHT_TERM { 4 } else { 1 },
            resident_blocks: match (few && cost <= LIGHT_TERM, stores) {
                (true, true) => 4,
                (true, false) => 3,
                (false, _) => 2,
            },
            slabs_at: 0,
            shared_bytes: 0,
        };
        tiling.with_slabs(pairs, body)
    }

    fn with_slabs(self, pairs: &Pairwise, body: &Nest) -> Self {
        let slabs = body.operands.iter().map(|operand| {
            let points = if pairs.is_of_columns(operand) { self.tile_columns() } else { self.tile_rows };
            SLAB * (points * operand.dtype.size() + VECTOR_BYTES)
        });
        Self { shared_bytes: self.slabs_at + slabs.sum::<usize>(), ..self }
    }
}
