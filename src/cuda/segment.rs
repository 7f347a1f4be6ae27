//! Plans `kernels/segment/fold.cuh`.

use super::form::{Form, Loops, ensure_inner, vector_lanes};
use super::recipe::{Field, Recipe, Strategy};
use super::tuning::{self, Card, THREADS};
use crate::dtype::DType;
use crate::layout::Dims;
use crate::op::Reducer;
use crate::plan::Nest;
use crate::program::Action;

/// The grid is one wave of this many blocks to a multiprocessor.
const RESIDENT_BLOCKS: usize = 4;

/// The size of a block's table. It keeps a fifth block off the multiprocessor, and leaves 60 KB of L1 cache.
const TABLE_BYTES: usize = 47_616;

/// The packs that a thread takes before another block is worth the cost of its table.
const PACKS_PER_THREAD: usize = 8;

/// The most values for one block, whose counts have 32 bits.
const VALUES_PER_BLOCK: usize = 1 << 30;

/// The values that a thread takes at once. Each that can end a run has a copy of the code that deposits one; with 8,
/// registers spill, and compact regions in a volume take a fifth longer.
const UNROLLED_RUNS: usize = 4;
const UNROLLED_COUNTS: usize = 16;

/// Logs have room for runs this long on average. Shorter ones cost about as much to log as to find again.
const VALUES_PER_LOGGED_RUN: usize = 16;

/// The most memory for logs of runs. A longer log would have left the L2 cache before it is read.
const LOG_BYTES: usize = 32 << 20;

/// Up to this many folds pass through shared memory on their way to a cell. More would leave few slots.
const STAGED_FOLDS: usize = 8;

/// What the folds take for each segment. See `kernels/segment/cells.cuh`.
#[derive(Default)]
struct Footprint {
    folds: usize,
    /// How many are sums of floats, and how many count.
    scaled: usize,
    counts: usize,
}

impl Footprint {
    fn of(body: &Nest) -> Self {
        let mut footprint = Self::default();
        for instr in &body.program {
            let Action::Fold { reducer, .. } = instr.action else { continue };
            footprint.folds += 1;
            footprint.scaled += usize::from(reducer == Reducer::Sum && instr.dtype == DType::F64);
            footprint.counts += usize::from(instr.dtype == DType::Bool);
        }
        footprint
    }

    /// Small cells do not straddle sectors.
    fn cell_bytes(&self) -> usize {
        let bytes = 8 * (self.folds + self.scaled);
        if bytes <= 64 { bytes.next_power_of_two() } else { bytes.next_multiple_of(16) }
    }

    fn run_bytes(&self) -> usize {
        8 * (self.folds + 1)
    }

    /// The slots that fit in `bytes` if each takes `extra` beside the folds'. Even, so that columns need no padding.
    fn slots(&self, bytes: usize, extra: usize) -> usize {
        (bytes / (8 * self.folds + 4 * self.scaled - 4 * self.counts + extra)) & !1
    }
}

/// The packs in a row of the walk: a row of the image if it can be, so that a thread stays within a region.
fn columns(extents: &[usize], lanes: usize, threads: usize) -> usize {
    let mut width = 1;
    let mut widths = extents.iter().rev().map(|extent| {
        width *= extent;
        (width + lanes / 2) / lanes
    });
    // Narrower rows waste parts of cache lines, and wider ones leave threads idle.
    widths.find(|&packs| packs >= 16).filter(|&packs| packs <= threads / 8).unwrap_or(THREADS)
}

pub(super) fn prepare<'s>(body: &'s mut Nest, epilogue: &'s mut Nest, card: &Card) -> Recipe<'s> {
    let order = body.memory_order(body.leader());
    let image: Dims = order.iter().map(|&axis| body.extents[axis]).collect();
    body.regroup([&order]);
    ensure_inner(body, 0);
    let (size, segments, footprint) = (body.size(), epilogue.size(), Footprint::of(body));

    let direct = segments < footprint.slots(TABLE_BYTES, 2 * footprint.scaled);
    // Counting a value in the table takes less than comparing its key with the last.
    let runs = !direct || (footprint.folds, footprint.counts) != (1, 1);
    let unrolled =
        tuning::max_unrolled(tuning::cost(body)).min(if runs { UNROLLED_RUNS } else { UNROLLED_COUNTS });
    let lanes = vector_lanes(body).min(unrolled);
    let unroll = unrolled / lanes;

    let wanted = size.div_ceil(lanes * PACKS_PER_THREAD).max(segments).div_ceil(THREADS);
    let wave = card.multiprocessors * RESIDENT_BLOCKS;
    let blocks = wanted.min(wave).max(size.div_ceil(VALUES_PER_BLOCK)).max(1);
    let threads = blocks * THREADS;
    let columns = if runs { columns(&image, lanes, threads) } else { threads };
    let height = size.div_ceil(columns * lanes).div_ceil(threads / columns).next_multiple_of(unroll);
    let log_length = if footprint.scaled == 0 {
        0
    } else {
        (size / VALUES_PER_LOGGED_RUN).min(LOG_BYTES / footprint.run_bytes()) / blocks
    };
    // A cell has 95 bits and a sign for the sum.
    let bits = (94 - size.max(1).next_power_of_two().ilog2() as usize).min(62);

    let reach = ((threads / columns + 2) * height.max(unroll) * columns * lanes).max(segments + threads);
    let forms = (Form::new(body, Loops::new(0), lanes), Form::new(epilogue, Loops::new(0), 1));
    let mut recipe = Recipe::new(Strategy::Segment, forms.0, Some(forms.1), reach);
    let owner_bytes = if recipe.variant.wide { 8 } else { 4 };
    let staged = !direct && (2..=STAGED_FOLDS).contains(&footprint.folds);
    let room = TABLE_BYTES - if staged { THREADS * (8 * footprint.folds + owner_bytes) } else { 0 };
    let slots = footprint.slots(room, if direct { 2 * footprint.scaled } else { owner_bytes });
    // Few segments get a slot for each lane. One more segment takes what a count leaves out.
    let spread = (slots / (segments + 1)).clamp(1, 32).ilog2() as usize;
    recipe.variant.resident_blocks = RESIDENT_BLOCKS;
    recipe.variant.constants.extend([
        ("UNROLL", unroll),
        ("RUNS", runs.into()),
        ("DIRECT", direct.into()),
        ("STAGED", staged.into()),
        ("SLOTS", slots),
        ("CELL_BYTES", footprint.cell_bytes()),
    ]);
    recipe.geometry.push(Field::Divisor(columns));
    recipe.geometry.extend([size, height, segments, spread, bits, log_length].map(Field::Index));
    recipe.grid[0] = blocks;
    recipe.passes = if footprint.scaled > 0 { 4 } else { 3 };
    let logs = blocks * (log_length * footprint.run_bytes() + size_of::<u32>());
    recipe.scratch_bytes = segments.saturating_mul(footprint.cell_bytes()).saturating_add(logs);
    recipe
}
