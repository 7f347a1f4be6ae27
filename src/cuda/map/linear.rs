//! Plans `kernels/map/linear.cuh`.

use super::first_store;
use crate::cuda::form::{Access, Form, LONG_ROW, Loops, vector_lanes, word_lanes};
use crate::cuda::recipe::{Field, Recipe, Strategy};
use crate::cuda::tuning::{self, Card, THREADS};
use crate::plan::{Nest, Operand, Role};

pub(super) fn prepare<'s>(body: &'s Nest, card: &Card) -> Recipe<'s> {
    let (cost, output) = (tuning::cost(body), first_store(body));
    let (form, by_row) = form(body, output, tuning::max_unrolled(cost));
    // The more of a row a block gathers from, the more of it comes from the L1 cache.
    let gathers_in_rows = form.operands(Role::Load).any(|(operand, class)| {
        class.access == Access::Scattered
            && operand.pitch == 1
            && operand.strides.iter().any(|&stride| stride != 0)
    });
    let in_flight = if gathers_in_rows { tuning::LOAD_REGISTER_BYTES } else { tuning::MAP_BYTES_IN_FLIGHT };
    let unroll = tuning::packs_in_flight(&form, in_flight, cost);
    let resident_blocks = tuning::resident_blocks(form.register_bytes() * unroll, cost);
    let rows: usize = body.extents[..form.outer].iter().product();
    let length = body.size() / rows;
    let packs = (length + if by_row { form.lanes - 1 } else { 0 }).div_ceil(form.lanes);

    // A repeated input that the L2 cache would lose is read once only if all its uses come together.
    let is_repeated = |operand: &Operand| {
        operand.strides[0] == 0
            && operand.choices == 1
            && operand.footprint(&body.extents) > card.l2_bytes / 8
    };
    let turns = if body.operands.iter().any(is_repeated) { body.extents[0] } else { 1 };
    let stretch = (rows * packs).div_ceil(THREADS * unroll).div_ceil(turns);

    let reach = turns * stretch * THREADS * unroll * form.lanes;
    let mut recipe = Recipe::new(Strategy::MapLinear, form, None, reach);
    recipe.variant.resident_blocks = resident_blocks;
    recipe.variant.constants.extend([("UNROLL", unroll), ("BY_ROW", by_row.into()), ("OUTPUT", output)]);
    recipe.geometry.extend([Field::Index(rows), Field::Index(length), Field::Divisor(packs)]);
    recipe.geometry.extend([Field::Divisor(turns), Field::Index(stretch)]);
    recipe.grid[0] = turns * stretch;
    recipe
}

/// The form with the widest packs, up to `most` lanes, that suit the stores; and whether they go row by row.
fn form(body: &Nest, output: usize, most: usize) -> (Form<'_>, bool) {
    let (widest, last) = (vector_lanes(body), body.extents.len() - 1);
    let plain = Form::new(body, Loops::new(0), widest.min(most));
    // In a pack that crosses rows, each lane of a `take` has to find its own row.
    if plain.stores_vectors() && !(plain.breaks && body.operands.iter().any(|operand| operand.pitch != 0)) {
        return (plain, false);
    }
    if plain.lanes > 1 && body.extents[last] >= LONG_ROW * plain.lanes && body.operands[output].pitch == 0 {
        let by_row = Form::new(body, Loops { skewed: true, ..Loops::new(last) }, plain.lanes);
        if by_row.operands(Role::Store).all(|(_, class)| class.access == Access::Forward) {
            return (by_row, true);
        }
    }
    let is_strided = body.operands[output].strides[last] != 1;
    (Form::new(body, Loops::new(0), if is_strided { 1 } else { word_lanes(widest).min(most) }), false)
}
