//! Estimates how long each pairwise strategy takes, in nanoseconds, so that none takes over from another with a step.
//!
//! The figures are fitted to `sweep/distances` on an H100, less what any launch costs. Only their ratios matter.

use super::tiling::{Job, Tiling};
use crate::cuda::recipe::Strategy;

/// What a multiprocessor takes to read or write one element, at its share of the bandwidth.
const ELEMENT: f64 = 0.18;

/// The wait for a slab, where no other block's work hides it.
const LATENCY: f64 = 700.0;

/// Reducing each pair on its own. The job is as its results lie.
pub fn plain(job: &Job) -> f64 {
    let (pairs, features) = (&job.pairs, job.pairs.features as f64);
    let instructions = match pairs.features {
        ..=8 => 0.16 + 0.06 * features,
        count if count.is_multiple_of(4) => 1.5 + 0.07 * features,
        65.. if pairs.rows.min(pairs.columns) >= 8 => 4.0 + 0.1 * features,
        _ => 1.0 + 0.2 * features,
    };
    // Each row reads all the columns' points again.
    let spills = pairs.columns * pairs.features * 4 > job.card.l2_bytes / 2;
    let elements = 1.0 + features / if spills { 1.0 } else { pairs.columns as f64 };
    let each = instructions.max(ELEMENT * elements);
    (pairs.batches * pairs.rows * pairs.columns) as f64 * each / job.card.multiprocessors as f64
}

pub fn tiled(job: &Job, tiling: &Tiling) -> f64 {
    let (pairs, multiprocessors) = (&job.pairs, job.card.multiprocessors as f64);
    let splits = pairs.features.div_ceil(tiling.stretch);
    let (features, slab) = (pairs.features.min(tiling.stretch) as f64, tiling.slab as f64);
    let height = pairs.rows.min(tiling.height) as f64;
    // A multiprocessor's time for one block, the block's waits, and what the strategy takes besides.
    let (block, waits, besides) = match tiling.strategy {
        Strategy::PairwiseFew => {
            let width = (tiling.columns as f64 + 0.5) / (job.vector_columns() as f64 + 0.5);
            ((80.0 + 8.0 * slab + height * (15.0 + 1.05 * features)) * width, LATENCY, 0.0)
        }
        Strategy::PairwiseGeneral => {
            let merging = if splits > 1 { 1000.0 + (100 * tiling.rows * splits) as f64 } else { 0.0 };
            // Half the work goes by whole slabs, and most of it by whole tiles.
            let (features, rows) = (
                (features + (features / slab).ceil() * slab) / 2.0,
                (height + 2.0 * tiling.tile_rows as f64) / 3.0,
            );
            (200.0 + features * f64::max(26.0, 10.0 + 1.6 * rows), LATENCY, merging)
        }
        Strategy::PairwiseDirect => {
            let rows = (height + tiling.tile_rows as f64) / 2.0;
            (20.0 * rows + features * (18.0 + 1.15 * rows), (features / slab).ceil() * LATENCY, 0.0)
        }
        _ => {
            let features = pairs.features.next_multiple_of(32) as f64;
            let rows = pairs.rows as f64 / pairs.rows.div_ceil(tiling.height) as f64;
            // Two more launches read each point and write its fragments.
            let words = (pairs.batches * (pairs.rows + pairs.columns) * 4 / tiling.columns) as f64 * features;
            (900.0 + 16.0 * rows + 21.0 * features, LATENCY, 6000.0 + 3.0 * ELEMENT * words / multiprocessors)
        }
    };
    let block = block + if job.turns() { 100.0 + 10.0 * height } else { 0.0 };
    // How much longer a block takes than its share, when there are none to fill its stalls.
    let alone = match tiling.strategy {
        Strategy::PairwiseFew => 2.5,
        Strategy::PairwiseGeneral => 1.5,
        _ => 1.0,
    };
    let blocks = (tiling.tiles(pairs) * splits) as f64 / multiprocessors;
    let busy = blocks.ceil() * block;
    let waiting = (blocks / tiling.resident_blocks as f64).ceil() * (block * alone + waits);
    busy.max(waiting) + besides
}
