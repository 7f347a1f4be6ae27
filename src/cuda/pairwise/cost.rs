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
        // A warp's loads are shared if it has only a few columns' points.
        ..=8 if pairs.columns < 32 => 0.16 + 0.06 * features,
        ..=8 => 0.1 + 0.25 * features,
        count if count.is_multiple_of(4) => 1.5 + 0.07 * features,
        65.. if pairs.rows.min(pairs.columns) >= 8 => 14.0 + 0.125 * features,
        _ => 1.0 + 0.2 * features,
    };
    // Each row reads all the columns' points again.
    let spills = pairs.columns * pairs.features * 4 > job.card.l2_bytes / 2;
    let elements = 1.0 + features / if spills { 1.0 } else { pairs.columns as f64 };
    let each = instructions.max(ELEMENT * elements);
    (pairs.batches * pairs.rows * pairs.columns) as f64 * each / job.card.multiprocessors as f64
}

struct Estimate {
    /// A multiprocessor's time for one block among many, and for one with no others to fill its stalls.
    block: f64,
    alone: f64,
    /// What the strategy takes before or after its blocks.
    besides: f64,
}

pub fn tiled(job: &Job, tiling: &Tiling) -> f64 {
    let (pairs, multiprocessors) = (&job.pairs, job.card.multiprocessors as f64);
    let splits = pairs.features.div_ceil(tiling.stretch);
    let (features, slab) = (pairs.features.min(tiling.stretch) as f64, tiling.slab as f64);
    let height = pairs.rows.min(tiling.height) as f64;
    let estimate = match tiling.strategy {
        Strategy::PairwiseFew => {
            let width = (tiling.columns as f64 + 0.5) / (job.vector_columns() as f64 + 0.5);
            let block = (80.0 + 8.0 * slab + height * (15.0 + 1.05 * features)) * width;
            Estimate { block, alone: 2.5 * block + LATENCY, besides: 0.0 }
        }
        Strategy::PairwiseGeneral => {
            // Half the work goes by whole slabs, and most of it by whole tiles.
            let features = (features + (features / slab).ceil() * slab) / 2.0;
            let rows = (height + 2.0 * tiling.tile_rows as f64) / 3.0;
            let (each_row, merging) =
                if splits > 1 { (65.0, 1000.0 + (100 * tiling.rows * splits) as f64) } else { (15.0, 0.0) };
            let block = 200.0 + each_row * height + features * f64::max(26.0, 10.0 + 1.6 * rows);
            Estimate { block, alone: block + (features / slab).ceil() * 2.0 * LATENCY, besides: merging }
        }
        Strategy::PairwiseDirect => {
            let rows = (height + tiling.tile_rows as f64) / 2.0;
            let block = 20.0 * rows + features * (18.0 + 1.15 * rows);
            Estimate {
                block,
                alone: block.max(190.0 * features) + (features / slab).ceil() * LATENCY,
                besides: 0.0,
            }
        }
        Strategy::PairwiseProduct => {
            let features = pairs.features.next_multiple_of(32) as f64;
            let rows = pairs.rows as f64 / pairs.rows.div_ceil(tiling.height) as f64;
            let block = 900.0 + 16.0 * rows + 21.0 * features;
            // Two more launches read each point and write its fragments.
            let words = (pairs.batches * (pairs.rows + pairs.columns) * 4 / tiling.columns) as f64 * features;
            Estimate {
                block,
                alone: block + LATENCY,
                besides: 6000.0 + 3.0 * ELEMENT * words / multiprocessors,
            }
        }
        other => unreachable!("{other:?} has no tiling"),
    };
    let turning = if job.turns() { 100.0 + 10.0 * height } else { 0.0 };
    let blocks = (tiling.tiles(pairs) * splits) as f64 / multiprocessors;
    let busy = blocks.ceil() * (estimate.block + turning);
    let waiting = (blocks / tiling.resident_blocks as f64).ceil() * (estimate.alone + turning);
    busy.max(waiting) + estimate.besides
}
