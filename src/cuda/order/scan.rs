//! Plans `kernels/scan/`.

use super::packs_at_once;
use crate::cuda::form::{Form, Loops, ensure_inner, vector_lanes, word_lanes};
use crate::cuda::recipe::{Field, Recipe, Strategy};
use crate::cuda::tuning::{self, Card, THREADS, VECTOR_BYTES, floor_power_of_two};
use crate::layout::Dims;
use crate::plan::{Matrices, Nest};

/// Bytes that each thread holds. Blocks sit on them while they wait for each other, so it takes twice as many as in a
/// reduction to keep memory busy: a sum of 2^26 `f32` takes 208 us, and 263 with half.
const HELD_BYTES: usize = 128;

/// The most packs that a thread takes along a row. More would only lengthen the code of narrow types.
const MAX_UNROLL: usize = 16;

/// A scan of columns loads its next round while it holds this one, which takes 128 registers.
const COLUMN_BLOCKS: usize = 2;

const CACHE_LINE: usize = 128;

pub(super) fn scan<'s>(body: &'s mut Nest, axis: usize, epilogue: &'s mut Nest, card: &Card) -> Recipe<'s> {
    let matrices = Matrices::new(&body.extents, axis);
    if matrices.columns == 1 {
        rows(body, epilogue, matrices.rows)
    } else {
        columns(body, axis, epilogue, matrices, card)
    }
}

/// Both nests with the widest packs that suit the stores, and how many packs a thread takes.
fn forms<'s>(nests: [&'s Nest; 2], loops: [Loops; 2], most_lanes: usize) -> ([Form<'s>; 2], usize) {
    let unrolled = tuning::max_unrolled(nests.map(tuning::cost).iter().sum());
    let widest = vector_lanes(nests[0]).min(vector_lanes(nests[1])).min(most_lanes);
    let with = |lanes: usize| [0, 1].map(|k| Form::new(nests[k], loops[k], lanes.min(unrolled)));
    let mut forms = with(widest);
    if !forms[1].stores_vectors() {
        forms = with(word_lanes(widest));
    }
    let unroll = packs_at_once(&forms[0], HELD_BYTES).min(unrolled / forms[0].lanes);
    (forms, unroll)
}

/// The most lanes whose values are one vector, with each in a word of its own.
fn most_lanes(body: &Nest) -> usize {
    VECTOR_BYTES / body.folded_type().size().max(4)
}

/// One block for each tile, with the scratch of `look_back` in `kernels/scan/look_back.cuh`.
fn tiled<'s>(
    strategy: Strategy,
    [body, epilogue]: [Form<'s>; 2],
    unroll: usize,
    state_bytes: usize,
) -> Recipe<'s> {
    let (size, tile) = (body.nest.size(), THREADS * body.lanes * unroll);
    let tiles = size.div_ceil(tile);
    // Six tiles fill a multiprocessor's shared memory, and leave registers for light work only. A sum of 2^26 `f32`
    // takes 208 us with six, 221 with five and 233 with four.
    let is_light =
        tuning::cost(body.nest) + tuning::cost(epilogue.nest) <= 16 && state_bytes <= 8 && unroll <= 8;
    let mut recipe = Recipe::new(strategy, body, Some(epilogue), size + tile);
    recipe.variant.resident_blocks = if is_light { 6 } else { 4 };
    recipe.variant.constants.push(("UNROLL", unroll));
    recipe.geometry.push(Field::Index(size));
    recipe.grid[0] = tiles;
    // A lone tile posts its state, but reads none.
    (recipe.scratch_bytes, recipe.zeroes_scratch) = ((tiles + tiles / 31) * 2 * state_bytes, tiles > 1);
    recipe
}

fn rows<'s>(body: &'s mut Nest, epilogue: &'s mut Nest, length: usize) -> Recipe<'s> {
    for nest in [&mut *body, &mut *epilogue] {
        nest.flatten();
        ensure_inner(nest, 0);
    }
    let state_bytes = body.folded_type().widest().size();
    let (forms, unroll) = forms([body, epilogue], [Loops::new(0); 2], most_lanes(body));
    let is_segmented = length < body.size();
    let mut recipe = tiled(Strategy::ScanRows, forms, unroll.min(MAX_UNROLL), state_bytes);
    recipe.variant.constants.push(("SEGMENTED", is_segmented.into()));
    recipe.geometry.push(Field::Divisor(length));
    recipe
}

fn columns<'s>(
    body: &'s mut Nest,
    axis: usize,
    epilogue: &'s mut Nest,
    matrices: Matrices,
    card: &Card,
) -> Recipe<'s> {
    let Matrices { count, rows, columns } = matrices;
    let (before, after): (Dims, Dims) = ((0..axis).collect(), (axis + 1..body.extents.len()).collect());
    let loops = [&mut *body, &mut *epilogue].map(|nest| {
        let [outer, along, _] = nest.regroup([&before, &[axis], &after]);
        Loops { restart: outer + along, ..Loops::new(outer) }
    });
    let state_bytes = body.folded_type().widest().size();
    let lanes = (32 / state_bytes).min(1 << columns.trailing_zeros().min(2));
    let (forms, unroll) = forms([body, epilogue], loops, lanes);
    let (lanes, unroll) = (forms[0].lanes, unroll.min(rows.next_power_of_two()));

    // A team deepens while there are too few columns to fill the card, until its rows are one cache line.
    let (packs, wave) = (columns.div_ceil(lanes), card.multiprocessors * COLUMN_BLOCKS);
    let widest = packs.next_power_of_two().min(THREADS);
    let narrowest = (CACHE_LINE / (lanes * body.folded_type().size())).clamp(1, 32).min(widest);
    let filling = floor_power_of_two(wave * THREADS / (count * packs)).max(narrowest.max(8) / widest);
    let down = filling.min(THREADS / narrowest).min(rows.div_ceil(unroll).next_power_of_two()).max(1);
    let across = widest.min(THREADS / down);
    let (teams, strips, round) = (THREADS / (across * down), packs.div_ceil(across), down * unroll);

    // Splitting reads everything twice, so it pays only when most of the card would be idle.
    let tiles = count.div_ceil(teams) * strips;
    let splits = if teams == 1 && tiles * 3 <= wave && rows > 8 * round { 2 * wave / tiles } else { 1 };
    let stretch = rows.div_ceil(splits).next_multiple_of(round);
    let splits = rows.div_ceil(stretch);

    let reach =
        ((count + teams) * across * down).max((rows + stretch + round + 1) * columns + across * lanes);
    let [body, epilogue] = forms;
    let mut recipe = Recipe::new(Strategy::ScanColumns, body, Some(epilogue), reach);
    recipe.variant.resident_blocks = COLUMN_BLOCKS;
    recipe.variant.constants.push(("UNROLL", unroll));
    let [across_bits, down_bits] = [across, down].map(|threads| threads.ilog2() as usize);
    recipe.geometry.extend([count, rows, columns, across_bits, down_bits, stretch].map(Field::Index));
    recipe.geometry.push(Field::Divisor(strips));
    recipe.grid = [tiles, splits];
    if splits > 1 {
        (recipe.passes, recipe.scratch_bytes) = (2, tiles * splits * across * lanes * state_bytes);
    }
    recipe
}

pub(super) fn compact<'s>(body: &'s mut Nest, epilogue: &'s mut Nest) -> Recipe<'s> {
    body.flatten();
    ensure_inner(body, 0);
    let lanes = vector_lanes(body).min(most_lanes(body));
    let form = Form::new(body, Loops::new(0), lanes.min(tuning::max_unrolled(tuning::cost(body))));
    let unroll = packs_at_once(&form, HELD_BYTES);
    let forms = [form, Form::new(epilogue, Loops::new(0), 1)];
    let mut recipe = tiled(Strategy::ScanCompact, forms, unroll, size_of::<u64>());
    recipe.geometry.push(Field::Index(epilogue.size()));
    recipe
}
