//! Plans elementwise kernels.

mod staged;

use super::form::{Form, Loops, ensure_inner, vector_lanes, word_lanes};
use super::recipe::{Field, Recipe, Strategy};
use super::tuning::{self, Card, THREADS, floor_power_of_two, knob};
use crate::layout::Dims;
use crate::plan::{Nest, Role};

/// Bytes that each thread keeps in flight.
const BYTES_IN_FLIGHT: usize = 32;

/// Output rows up to this long read so few lines of a transposed input that plain order keeps them in cache.
const SHORT_ROW: usize = 16;

pub(super) fn prepare<'s>(body: &'s mut Nest, card: &Card) -> Recipe<'s> {
    body.follow_store();
    ensure_inner(body, 0);
    if knob("staged", 1) == 1 {
        return match staged::transposed_axis(body) {
            Some(axis) => staged::prepare(body, axis),
            None => linear(body, card),
        };
    }
    match transposed_axis(body) {
        Some(axis) => tiled(body, axis),
        None => linear(body, card),
    }
}

/// The axis along which a large input lies, if that is not the output's last.
fn transposed_axis(nest: &Nest) -> Option<usize> {
    let last = nest.extents.len() - 1;
    if last == 0 || nest.extents[last] <= SHORT_ROW {
        return None;
    }
    let across =
        nest.operands.iter().filter(|operand| operand.role == Role::Load && operand.strides[last].abs() > 1);
    let operand = across.max_by_key(|operand| operand.footprint(&nest.extents))?;
    let axis = *nest.memory_order(Some(operand)).last()?;
    (axis != last).then_some(axis)
}

/// The form with the widest packs that suit the stores, and how many packs a thread takes.
fn packs(nest: &Nest, loops: Loops, bytes_in_flight: usize) -> (Form<'_>, usize) {
    let unrolled = tuning::max_unrolled(tuning::cost(nest));
    let widest = vector_lanes(nest);
    let mut form = Form::new(nest, loops, widest.min(unrolled));
    if !form.stores_vectors() {
        form = Form::new(nest, loops, word_lanes(widest).min(unrolled));
    }
    let wanted = bytes_in_flight.div_ceil(form.loaded_bytes().max(4)).next_power_of_two();
    let unroll =
        wanted.min(unrolled / form.lanes).min(floor_power_of_two(128 / form.register_bytes().max(16)));
    (form, unroll)
}

fn recipe(strategy: Strategy, form: Form<'_>, unroll: usize, reach: usize) -> Recipe<'_> {
    let resident_blocks = tuning::resident_blocks(form.register_bytes() * unroll, tuning::cost(form.nest));
    let mut recipe = Recipe::new(strategy, form, None, reach);
    recipe.variant.resident_blocks = resident_blocks;
    recipe.variant.constants.push(("UNROLL", unroll));
    recipe
}

fn linear<'s>(body: &'s Nest, card: &Card) -> Recipe<'s> {
    let (form, unroll) = packs(body, Loops::new(0), knob("map_bytes", BYTES_IN_FLIGHT));
    let (size, per_block) = (body.size(), THREADS * form.lanes * unroll);
    // A repeated input too large for the L2 cache is read once only if all its uses come together.
    let is_repeated = |operand: &crate::plan::Operand| {
        operand.strides[0] == 0 && operand.footprint(&body.extents) > card.l2_bytes / 8
    };
    let turns = if body.operands.iter().any(|operand| operand.choices == 1 && is_repeated(operand)) {
        body.extents[0]
    } else {
        1
    };
    let stretch = size.div_ceil(per_block).div_ceil(turns);
    let mut recipe = recipe(Strategy::MapLinear, form, unroll, turns * stretch * per_block);
    recipe.geometry.extend([Field::Index(size), Field::Divisor(turns), Field::Index(stretch)]);
    recipe.grid[0] = turns * stretch;
    recipe
}

fn tiled(body: &mut Nest, axis: usize) -> Recipe<'_> {
    let last = body.extents.len() - 1;
    let (run, columns) = (body.extents[axis], body.extents[last]);
    let outer: Dims = (0..last).filter(|&other| other != axis).chain([axis]).collect();
    let [outer, _] = body.regroup([&outer, &[last]]);
    let rows = body.size() / columns;
    let (form, unroll) = packs(body, Loops::new(outer), knob("tile_bytes", 2 * BYTES_IN_FLIGHT));

    // Each factor of the tile's height takes what those before it leave of the input's run.
    let mut left = run.min(rows).next_power_of_two();
    let mut take = |most: usize| {
        let factor = left.min(most);
        left /= factor;
        factor
    };
    let lanes_down = take(knob("tile_lanes", if form.lanes > 4 { 16 } else { 8 }));
    let warps_down = take(knob("tile_warps", 4));
    let down = take(knob("tile_down", 2).min(unroll));
    let (lanes_across, warps_across) = (32 / lanes_down, THREADS / 32 / warps_down);
    let height = lanes_down * warps_down * down;
    let width = lanes_across * warps_across * (unroll / down) * form.lanes;

    let tiles = columns.div_ceil(width);
    let mut recipe = recipe(Strategy::MapTiled, form, unroll, (rows + height).max(columns + width));
    recipe.variant.constants.push(("DOWN", down));
    recipe.geometry.extend([Field::Index(rows), Field::Index(columns), Field::Divisor(tiles)]);
    recipe.geometry.extend([lanes_across, warps_across].map(|count| Field::Index(count.ilog2() as usize)));
    recipe.grid[0] = tiles * rows.div_ceil(height);
    recipe
}
