//! Plans reductions: a file for each strategy, and here what they share.

mod columns;
mod rows;
mod short;

use super::form::{Access, Form, Loops, ensure_inner, vector_lanes, word_lanes};
use super::recipe::Recipe;
use super::source::state_bytes;
use super::tuning::{COUNTERS, Card};
use crate::layout::{AxisSet, Dims};
use crate::plan::{Nest, Reduction, Role};
use crate::program::Action;

/// The cost of a load and a fold. A body that does more is near enough to being bound by its instructions that it
/// pays to compile more code for it.
const PLAIN_COST: usize = 5;

pub(super) fn prepare<'s>(
    body: &'s mut Nest,
    axes: AxisSet,
    epilogue: &'s mut Nest,
    card: &Card,
) -> Recipe<'s> {
    let reduction = Reduction::arrange_in(&order(body, axes), body, axes, epilogue);
    ensure_inner(epilogue, 0);
    let ordered = positions_rise(body, &reduction);
    let mut recipe = match reduction.reduced {
        length if (1..=short::MAX_LENGTH).contains(&length) => short::prepare(body, epilogue, &reduction),
        length if length == 0 || reduction.inner == 1 => rows::prepare(body, epilogue, &reduction, card),
        _ => columns::prepare(body, epilogue, &reduction, card),
    };
    recipe.variant.ordered = ordered;
    recipe
}

/// The order in which the largest input lies. If it ignores the results' last axis, that comes just before the reduced
/// ones, so that neighbouring threads share their loads and store neighbours.
fn order(body: &Nest, axes: AxisSet) -> Dims {
    let mut order = body.memory_order(body.leader());
    let reduced = order.iter().rev().take_while(|&&axis| axes.contains(axis)).count();
    let is_by_rows = reduced > 0 || order.iter().all(|&axis| !axes.contains(axis));
    let kept = order.len() - reduced;
    let last = (0..kept).filter(|&place| !axes.contains(order[place])).max_by_key(|&place| order[place]);
    if let Some((place, leader)) = last.zip(body.leader())
        && is_by_rows
        && leader.strides[order[place]] == 0
    {
        order[place..kept].rotate_left(1);
    }
    order
}

/// Whether the reduced loops, as arranged, meet the folds' positions in rising order.
fn positions_rise(body: &Nest, reduction: &Reduction) -> bool {
    let [outer, reduced, _] = reduction.ranks;
    body.program.iter().all(|instr| match instr.action {
        Action::Fold { key: Some(key), .. } => match body.program[key as usize].action {
            Action::Position { operand, .. } => {
                body.operands[operand as usize].strides[outer..][..reduced].is_sorted_by(|a, b| a > b)
            }
            _ => false,
        },
        _ => true,
    })
}

/// The bytes of each fold's state.
fn states(body: &Nest, wide: bool) -> impl Iterator<Item = usize> {
    body.program.iter().filter_map(move |instr| match instr.action {
        Action::Fold { reducer, .. } => Some(state_bytes(reducer, instr.dtype, wide)),
        _ => None,
    })
}

/// The bytes of all the folds' states as one struct, at most.
pub(super) fn packed_states(body: &Nest) -> usize {
    states(body, true).map(|bytes| bytes.next_multiple_of(8)).sum()
}

/// The form with the widest packs, up to `most` lanes, that suit the loads.
fn widest_form(body: &Nest, loops: Loops, most: usize) -> Form<'_> {
    let widest = vector_lanes(body);
    let form = Form::new(body, loops, widest.min(most));
    let is_scattered = form
        .operands(Role::Load)
        .any(|(operand, class)| class.access == Access::Scattered && Some(operand) == body.leader());
    if is_scattered { Form::new(body, loops, word_lanes(widest).min(most)) } else { form }
}

/// Into how many blocks to split each of `tiles` pieces of work, which would take one block `rounds` rounds of loads.
fn splits(tiles: usize, rounds: usize, resident_blocks: usize, card: &Card) -> usize {
    let wave = card.multiprocessors * resident_blocks;
    // Merging partial results costs about as much as this many rounds.
    if rounds <= 5 {
        return 1;
    }
    // A kernel starts while the one before it still runs, so a single wave is placed unevenly: 418 µs for a sum of
    // 1 GB, against 368 with two waves and 351 with eight. At 80 MB, more than two cost more than they gain.
    let waves = (tiles * rounds / wave / 8).clamp(2, 8);
    ((waves * wave).min(COUNTERS) / tiles).clamp(1, rounds)
}
