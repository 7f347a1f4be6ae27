//! Plans `kernels/components/label.cuh`.

use crate::cuda::form::{Form, Loops, ensure_inner, vector_lanes};
use crate::cuda::recipe::{Field, Recipe, Strategy};
use crate::cuda::tuning::{self, THREADS, floor_power_of_two};
use crate::plan::Nest;

/// The pixels of one thread.
const WORD: usize = 32;

/// The number of the kernel's `Pass`es.
const PASSES: usize = 7;

/// Most passes wait on chains of loads, so threads count for more than registers: with 6, a spiral takes a fifth longer.
/// A mask that is costly to compute gets twice the registers.
const RESIDENT_BLOCKS: usize = 8;

/// The bytes of registers for a thread's loads of the mask.
const LOADED_BYTES: usize = 32;

pub(super) fn prepare<'s>(body: &'s mut Nest, corners: bool, epilogue: &'s mut Nest) -> Recipe<'s> {
    let extents = body.moving_extents();
    for nest in [&mut *body, &mut *epilogue] {
        nest.flatten();
        ensure_inner(nest, 0);
    }
    let size = body.size();
    let form = |nest: &'s Nest, most: usize| {
        Form::new(
            nest,
            Loops::new(0),
            vector_lanes(nest).min(most).min(tuning::max_unrolled(tuning::cost(nest))),
        )
    };
    let (body, epilogue) = (form(body, 16), form(epilogue, 4));
    let unrolled = tuning::max_unrolled(tuning::cost(body.nest)).min(WORD);
    let unroll = floor_power_of_two((LOADED_BYTES / body.register_bytes().max(4)).min(unrolled / body.lanes));

    let blocks = size.div_ceil(WORD * THREADS);
    let words = blocks * THREADS;
    let mut recipe = Recipe::new(Strategy::Components, body, Some(epilogue), words * WORD + size);
    recipe.variant.resident_blocks = if unrolled == WORD { RESIDENT_BLOCKS } else { RESIDENT_BLOCKS / 2 };
    recipe.variant.constants.extend([
        ("UNROLL", unroll),
        ("RANK", extents.len()),
        ("CORNERS", corners.into()),
    ]);
    recipe.geometry.push(Field::Index(size));
    recipe.geometry.extend(extents.into_iter().map(Field::Divisor));
    (recipe.grid[0], recipe.passes) = (blocks, PASSES);
    let index_bytes = if recipe.variant.wide { 8 } else { 4 };
    recipe.scratch_bytes = (words * WORD + blocks).saturating_mul(index_bytes).saturating_add(8 * words);
    recipe
}
