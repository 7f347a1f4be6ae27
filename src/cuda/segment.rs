//! Plans `kernels/segment.cuh`.

use super::form::{Form, Loops, ensure_inner, vector_lanes};
use super::recipe::{Field, Recipe, Strategy};
use super::tuning::{self, Card, THREADS};
use crate::dtype::DType;
use crate::plan::Nest;
use crate::program::Action;

pub(super) fn prepare<'s>(body: &'s mut Nest, epilogue: &'s mut Nest, card: &Card) -> Recipe<'s> {
    let order = body.memory_order(body.leader());
    body.regroup([&order]);
    ensure_inner(body, 0);
    let (size, segments) = (body.size(), epilogue.size());
    let folds = || body.program.iter().filter(|instr| matches!(instr.action, Action::Fold { .. }));
    let cell_bytes = folds().map(|fold| if fold.dtype == DType::F64 { 32 } else { 8 }).sum();
    let lanes = vector_lanes(body).min(4).min(tuning::max_unrolled(tuning::cost(body)));
    let blocks = size.div_ceil(lanes).max(segments).div_ceil(THREADS).min(card.multiprocessors * 32);
    // A limb takes at most one digit from each value.
    let limb_bits = (62 - size.max(1).next_power_of_two().ilog2() as usize).min(52);

    let reach = size.max(segments) + blocks * THREADS * lanes;
    let forms = (Form::new(body, Loops::new(0), lanes), Form::new(epilogue, Loops::new(0), 1));
    let mut recipe = Recipe::new(Strategy::Segment, forms.0, Some(forms.1), reach);
    recipe.variant.resident_blocks = 4;
    recipe.variant.constants.push(("CELL_BYTES", cell_bytes));
    recipe.geometry.extend([size, segments, limb_bits].map(Field::Index));
    recipe.grid[0] = blocks;
    recipe.passes = if folds().any(|fold| fold.dtype == DType::F64) { 3 } else { 2 };
    (recipe.scratch_bytes, recipe.zeroes_scratch) = (segments * cell_bytes, true);
    recipe
}
