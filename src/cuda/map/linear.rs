//! Plans `kernels/map/linear.cuh`.

use crate::cuda::form::{Form, Loops, vector_lanes, word_lanes};
use crate::cuda::recipe::{Field, Recipe, Strategy};
use crate::cuda::tuning::{self, Card, THREADS};
use crate::plan::{Nest, Operand};

pub(super) fn prepare<'s>(body: &'s Nest, card: &Card) -> Recipe<'s> {
    let cost = tuning::cost(body);
    let (widest, unrolled) = (vector_lanes(body), tuning::max_unrolled(cost));
    let mut form = Form::new(body, Loops::new(0), widest.min(unrolled));
    if !form.stores_vectors() {
        form = Form::new(body, Loops::new(0), word_lanes(widest).min(unrolled));
    }
    let unroll = tuning::packs_in_flight(&form, tuning::MAP_BYTES_IN_FLIGHT, cost);
    let resident_blocks = tuning::resident_blocks(form.register_bytes() * unroll, cost);
    let (size, per_block) = (body.size(), THREADS * form.lanes * unroll);

    // A repeated input that the L2 cache would lose is read once only if all its uses come together.
    let is_repeated = |operand: &Operand| {
        operand.strides[0] == 0
            && operand.choices == 1
            && operand.footprint(&body.extents) > card.l2_bytes / 8
    };
    let turns = if body.operands.iter().any(is_repeated) { body.extents[0] } else { 1 };
    let stretch = size.div_ceil(per_block).div_ceil(turns);

    let mut recipe = Recipe::new(Strategy::MapLinear, form, None, turns * stretch * per_block);
    recipe.variant.resident_blocks = resident_blocks;
    recipe.variant.constants.push(("UNROLL", unroll));
    recipe.geometry.extend([Field::Index(size), Field::Divisor(turns), Field::Index(stretch)]);
    recipe.grid[0] = turns * stretch;
    recipe
}
