//! Plans `kernels/reduce/short.cuh`.

use super::widest_form;
use crate::cuda::form::{Form, Loops, ensure_inner, vector_lanes, word_lanes};
use crate::cuda::recipe::{Field, Recipe, Strategy};
use crate::cuda::tuning::{self, LOAD_REGISTER_BYTES, THREADS, floor_power_of_two};
use crate::layout::{Dims, Layout};
use crate::plan::{Nest, Reduction};

/// Each length up to this has a kernel of its own.
pub(super) const MAX_LENGTH: usize = 8;

pub(super) fn prepare<'s>(body: &'s mut Nest, epilogue: &'s Nest, reduction: &Reduction) -> Recipe<'s> {
    let (length, results) = (reduction.reduced, reduction.outer * reduction.inner);
    let row_major = Layout::contiguous(&body.extents).strides;
    let is_dense = |sign: isize| {
        body.leader()
            .is_some_and(|leader| leader.strides.iter().map(|s| s * sign).eq(row_major.iter().copied()))
    };
    let adjacent = reduction.inner == 1 && (is_dense(1) || is_dense(-1));
    let is_reduced = |axis: &usize| {
        !adjacent && (reduction.ranks[0]..reduction.ranks[0] + reduction.ranks[1]).contains(axis)
    };
    let (outer, inner): (Dims, Dims) = (0..body.extents.len()).partition(is_reduced);
    let [outer, _] = body.regroup([&outer, &inner]);
    ensure_inner(body, outer);

    let cost = length * tuning::cost(body) + tuning::cost(epilogue);
    let unrolled = tuning::max_unrolled(cost);
    let widest = vector_lanes(epilogue);
    let stored =
        if Form::new(epilogue, Loops::new(0), widest).stores_vectors() { widest } else { word_lanes(widest) };
    let mut form = widest_form(body, Loops::new(outer), stored.min(unrolled));
    while form.lanes > 1 && form.register_bytes() * length > LOAD_REGISTER_BYTES {
        form = Form::new(body, Loops::new(outer), form.lanes / 2);
    }
    let results_form = Form::new(epilogue, Loops::new(0), form.lanes);
    let registers = (form.register_bytes() * length + results_form.register_bytes()).max(16);
    let wanted = tuning::MAP_BYTES_IN_FLIGHT.div_ceil((form.loaded_bytes() * length).max(4));
    let unroll = wanted.min(unrolled / form.lanes).min(floor_power_of_two(LOAD_REGISTER_BYTES / registers));

    let per_block = THREADS * form.lanes * unroll;
    let reach = (results + per_block) * if adjacent { length } else { 1 };
    let mut recipe = Recipe::new(Strategy::ReduceShort, form, Some(results_form), reach);
    recipe.variant.resident_blocks = tuning::resident_blocks(registers * unroll, cost / length);
    recipe.variant.constants.extend([("UNROLL", unroll), ("LENGTH", length), ("ADJACENT", adjacent.into())]);
    recipe.geometry.push(Field::Index(results));
    recipe.grid[0] = results.div_ceil(per_block);
    recipe
}
