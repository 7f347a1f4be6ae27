//! Plans `kernels/pairwise/product.cuh`.

use super::tiling::Tiling;
use crate::cuda::recipe::{Field, Recipe};
use crate::cuda::tuning::WARPS;
use crate::dtype::DType;
use crate::plan::{Measure, Pairwise};

/// The steps that a warp prepares at a time.
const STEPS_AHEAD: usize = 4;

/// The bytes of one point in one step.
const STEP_BYTES: usize = 64;

/// The unit of the offsets into the scratch.
const SCRATCH_UNIT: usize = 256;

/// How large `2u·v` may be against `|u|² + |v|²` before a pair is worked out again.
fn limit(measure: Option<Measure>, dtype: DType, features: usize) -> f64 {
    // A product's relative error, when each addition rounds the same way.
    let (error, tolerance) = match dtype {
        DType::F32 => (3e-7 + features.div_ceil(16) as f64 * 1.5e-8, 1e-5),
        _ => (4e-16 + features as f64 * 6e-17, 1e-12),
    };
    // A root halves the error.
    let share = if measure == Some(Measure::Squares) { 1.0 } else { 0.5 };
    let relative = 1.0 - share * f64::max(error / tolerance, 1.0 / 16.0);
    // Cosines come as squares, and their error is absolute.
    if measure == Some(Measure::Squares) && dtype == DType::F32 {
        relative.min(1e-6 / error)
    } else {
        relative
    }
}

/// Adds the passes that prepare the points, and their scratch after the first `used` bytes.
pub fn add_passes(
    recipe: &mut Recipe,
    pairs: &Pairwise,
    tiling: &Tiling,
    measure: Option<Measure>,
    column_operands: usize,
    mut used: usize,
) {
    let body = recipe.variant.body.nest;
    let dtype = body.folded_type();
    let steps = (pairs.features * dtype.size()).div_ceil(2 * STEP_BYTES) * 2;
    let operands = if column_operands == 1 { [1, 0] } else { [0, 1] };
    let batches = operands.map(|operand| {
        let is_shared =
            body.operands[operand].strides[..body.extents.len() - 3].iter().all(|&stride| stride == 0);
        if is_shared { 1 } else { pairs.batches }
    });
    let points = [
        batches[0] * pairs.rows.next_multiple_of(tiling.tile_rows),
        batches[1] * pairs.columns.next_multiple_of(tiling.tile_columns()),
    ];
    let centre_bytes = batches[0].min(batches[1]) * steps * STEP_BYTES;
    let parts = [
        centre_bytes,
        points[0] * 8,
        points[1] * 8,
        points[0] * steps * STEP_BYTES,
        points[1] * steps * STEP_BYTES,
    ];
    let starts = parts.map(|bytes| {
        let start = used.div_ceil(SCRATCH_UNIT);
        used = start * SCRATCH_UNIT + bytes;
        start
    });
    let team = steps.div_ceil(STEPS_AHEAD).next_power_of_two().min(WARPS);
    recipe
        .geometry
        .extend(batches.into_iter().chain(starts).chain([team.ilog2() as usize]).map(Field::Index));
    recipe.geometry.push(Field::Float(limit(measure, dtype, pairs.features)));
    recipe.scratch_bytes = used;
    recipe.early_grids =
        [centre_bytes / dtype.size() / WARPS, ((points[0] + points[1]) * team).div_ceil(16 * WARPS)][..]
            .into();
    recipe.passes = 3;
}
