//! Plans `kernels/reduce/rows.cuh`.

use super::{PLAIN_COST, packed_states, splits, widest_form};
use crate::cuda::form::{Access, Form, Loops};
use crate::cuda::recipe::{Field, Recipe, Strategy};
use crate::cuda::tuning::{self, Card, THREADS, floor_power_of_two};
use crate::plan::{Nest, Reduction, Role};

/// Rounds of loads that make the merge at the end of a row cheap by comparison.
const ROUNDS: usize = 4;

pub(super) fn prepare<'s>(
    body: &'s Nest,
    epilogue: &'s Nest,
    reduction: &Reduction,
    card: &Card,
) -> Recipe<'s> {
    let (rows, length) = (reduction.outer * reduction.inner, reduction.reduced);
    let cost = tuning::cost(body);
    let loops = Loops::new(reduction.ranks[0]);
    let mut form = widest_form(body, loops, tuning::max_unrolled(cost));
    if length > 64 && is_bound_by_shifts(&form) {
        form = Form::new(body, loops, 1);
    }
    let stretch = stretch(body, length, card);
    let passes = length.div_ceil(stretch).max(1);
    let packs = stretch.div_ceil(form.lanes);
    let mut in_flight = tuning::packs_in_flight(&form, tuning::REDUCE_BYTES_IN_FLIGHT, cost);
    let filling = floor_power_of_two(card.multiprocessors * 4 * THREADS / rows);
    if in_flight == 2 && (3..=96).contains(&packs) && packs <= packs.next_power_of_two() / 4 * 3 {
        // A third pack keeps a row just over a power of two from leaving half its group idle.
        in_flight = 3;
    }
    let group = if passes > 1 {
        // Finding a gathered row costs as much as a round, so few threads share one: 17.7 ms for 70,000 × 500 rows
        // of 784 with two rounds each, and 25 ms with one.
        in_flight = tuning::packs_in_flight(&form, 2 * tuning::REDUCE_BYTES_IN_FLIGHT, cost);
        floor_power_of_two(packs / in_flight / 2).clamp(2, 32)
    } else {
        // A row is one round for up to a warp. Past that the group grows only when it has rounds to spare, or when
        // there are too few rows to fill the card.
        let most = floor_power_of_two(packs / in_flight / ROUNDS).max(filling).clamp(32, THREADS);
        packs.div_ceil(in_flight).next_power_of_two().min(most)
    };
    let is_one_round = passes == 1 && group <= 32 && packs <= group * in_flight;
    let unroll = if is_one_round { packs.div_ceil(group) } else { in_flight };
    let rows_at_once = if filling > 1 { 1 } else { in_flight / unroll };

    let registers = (form.register_bytes() * unroll + packed_states(body)) * rows_at_once;
    let resident_blocks = tuning::resident_blocks(registers, cost);
    let (per_round, rows_per_block) = (group * unroll * form.lanes, THREADS / group * rows_at_once);
    let splits = if rows_per_block == 1 && passes == 1 {
        splits(rows, length.div_ceil(per_round), resident_blocks, card)
    } else {
        1
    };

    let fast_whole = !is_one_round && (form.lanes >= 8 || form.breaks || cost > PLAIN_COST);
    let reach =
        (rows + rows_per_block).max(length + (splits + 1) * per_round + if passes > 1 { stretch } else { 0 });
    let mut recipe =
        Recipe::new(Strategy::ReduceRows, form, Some(Form::new(epilogue, Loops::new(0), 1)), reach);
    recipe.variant.resident_blocks = resident_blocks;
    recipe.variant.constants.extend([
        ("UNROLL", unroll),
        ("ROWS", rows_at_once),
        ("CARRIES", (passes > 1).into()),
        ("FIXED_GROUP", if passes > 1 { group.ilog2() as usize } else { 0 }),
        ("WHOLE_PACKS", if is_one_round { unroll - 1 } else { 0 }),
        ("FAST_WHOLE", fast_whole.into()),
    ]);
    recipe.geometry.extend([rows, length, group.ilog2() as usize, stretch].map(Field::Index));
    recipe.grid = [rows.div_ceil(rows_per_block), splits];
    recipe.passes = passes;
    if splits > 1 || passes > 1 {
        recipe.scratch_bytes = rows * splits * packed_states(body);
    }
    recipe
}

/// Whether its inputs come from a cache, and several are misaligned. Loading words one by one is then quicker than
/// shifting vectors into place.
fn is_bound_by_shifts(form: &Form) -> bool {
    let nest = form.nest;
    let shifted = form.operands(Role::Load).filter(|(operand, class)| {
        class.access == Access::Forward && !class.aligned && operand.dtype.size() >= 4
    });
    shifted.count() >= 2
        && nest
            .leader()
            .is_some_and(|leader| nest.size() >= 8 * leader.footprint(&nest.extents) / leader.dtype.size())
}

/// How much of each row one launch covers; at least 1.
///
/// That is all of it, unless rows are gathered many times over from a table too large for the L2 cache. Taking the
/// table a stretch of columns at a time then keeps it there.
fn stretch(body: &Nest, length: usize, card: &Card) -> usize {
    let gathered =
        body.operands.iter().filter(|operand| operand.choices > 1 && operand.strides.last() == Some(&1));
    let Some(table) = gathered.max_by_key(|operand| operand.footprint(&body.extents)) else {
        return length.max(1);
    };
    let (size, bytes) = (table.dtype.size(), table.footprint(&body.extents));
    let passes = bytes.div_ceil(card.l2_bytes * 2 / 3);
    let stretch = (length.div_ceil(passes.max(1)) * size).next_multiple_of(128) / size;
    let pays = passes > 1 && body.size() * size >= 8 * bytes && (256..=4096).contains(&(stretch * size));
    if pays { stretch.min(length) } else { length.max(1) }
}
