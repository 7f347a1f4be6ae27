//! Plans `kernels/pairwise/store.cuh`, `turn.cuh` and `fold.cuh`.

use super::tiling::{LEAST_SHARED_BYTES, Sink, Tiling, distance_fold};
use crate::cuda::form::{Form, Loops};
use crate::cuda::recipe::Recipe;
use crate::cuda::reduce::packed_states;
use crate::cuda::tuning::{Card, WARPS};
use crate::dtype::DType;
use crate::op::{self, Reducer};
use crate::plan::{Nest, Pairwise};
use crate::program::{Action, Instr, Reg};

/// With this many waves of blocks, the last one's being part empty costs little.
const WAVES: usize = 8;

/// The most spans of one strip. One block merges their results, one after the other.
const MOST_SPANS: usize = 512;

/// The sink that stores by columns, if the epilogue allows it.
pub fn turning(epilogue: &Nest) -> Option<Sink> {
    let mut stores = epilogue.program.iter().filter(|instr| matches!(instr.action, Action::Store { .. }));
    match (stores.next()?, stores.next()) {
        (Instr { dtype, action: Action::Store { index: None, .. } }, None) => Some(Sink::Turn(dtype.size())),
        _ => None,
    }
}

/// Stores `lanes` of the `columns` at a time if they are vectors, and else one.
pub fn store_form(epilogue: &Nest, columns: usize, lanes: usize) -> Form<'_> {
    let results = Loops::new(epilogue.extents.len() - 1);
    let form = Form::new(epilogue, results, lanes);
    if form.stores_vectors() && columns.is_multiple_of(lanes) {
        form
    } else {
        Form::new(epilogue, results, 1)
    }
}

/// The shared memory in which the warps' states meet.
fn meeting_bytes(middle: &Nest, tiling: &Tiling) -> usize {
    WARPS * tiling.tile_columns() * packed_states(middle)
}

/// Whether a tiling leaves room for the sink that folds.
pub fn fits(middle: &Nest, tiling: &Tiling) -> bool {
    meeting_bytes(middle, tiling) <= LEAST_SHARED_BYTES
}

/// The rows that one block folds: all of them, unless that leaves too few blocks.
pub fn span(pairs: &Pairwise, tiling: &Tiling, card: &Card) -> usize {
    let strips = pairs.batches * pairs.columns.div_ceil(tiling.tile_columns());
    let spans = (WAVES * card.multiprocessors * tiling.resident_blocks / strips).clamp(1, MOST_SPANS);
    pairs.rows.div_ceil(spans).next_multiple_of(tiling.tile_rows)
}

/// The `SEEKS_LEAST` of `fold.cuh`: whether the middle only looks for the least distance, with or without NaN.
fn seeks_least(body: &Nest, middle: &Nest) -> usize {
    let Some(dtype) = distance_fold(body) else { return 0 };
    let is_distance = |reg: Reg| matches!(middle.program[reg as usize].action, Action::Folded { .. });
    let level = |instr: &Instr| match instr.action {
        Action::Folded { .. } | Action::Position { index: None, .. } => Some(1),
        Action::Cast { value } if instr.dtype == dtype && is_distance(value) => Some(1),
        Action::Apply { op, .. } if op == &op::ISNAN => Some(1),
        Action::Fold { reducer: Reducer::Min, .. } if instr.dtype != DType::I64 => Some(1),
        Action::Fold { reducer: Reducer::ArgMin, .. } if instr.dtype == dtype => Some(2),
        _ => None,
    };
    middle.program.iter().try_fold(0, |most, instr| Some(level(instr)?.max(most))).unwrap_or(0)
}

/// The scratch for the states of every block.
pub fn partial_bytes(recipe: &Recipe, tiling: &Tiling) -> usize {
    let states = recipe.variant.epilogue.as_ref().map_or(0, |middle| packed_states(middle.nest));
    recipe.grid[0] * tiling.tile_columns() * states
}

/// Gives a recipe the sink that folds. `is_split` says that several blocks share each strip's rows.
pub fn add_fold<'s>(recipe: &mut Recipe<'s>, middle: &Nest, last: &'s Nest, tiling: &Tiling, is_split: bool) {
    let last = Form::new(last, Loops::new(0), 1);
    recipe.variant.wide |= last.is_wide();
    recipe.variant.constants.push(("SEEKS_LEAST", seeks_least(recipe.variant.body.nest, middle)));
    recipe.variant.last = Some(Box::new(last));
    // A position is that of a row, so it is the same whichever way round the operands lie.
    recipe.variant.ordered = true;
    recipe.variant.shared_bytes = recipe.variant.shared_bytes.max(meeting_bytes(middle, tiling));
    if is_split {
        recipe.scratch_bytes = recipe.scratch_bytes.max(partial_bytes(recipe, tiling));
    }
}
