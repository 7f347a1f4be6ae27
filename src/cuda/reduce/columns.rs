//! Plans `kernels/reduce/columns.cuh`.

use super::{PLAIN_COST, packed_states, splits, states, widest_form};
use crate::cuda::form::{Form, Loops};
use crate::cuda::recipe::{Field, Recipe, Strategy};
use crate::cuda::tuning::{self, Card, THREADS, floor_power_of_two};
use crate::plan::{Nest, Reduction, Role};

/// The bytes of registers that a thread's states may take.
const STATE_BYTES: usize = 128;

/// Rounds of loads that make the merge at the end of a strip cheap by comparison.
const ROUNDS: usize = 8;

/// The widest line, in packs, that is made of several rows.
const MAX_JOINED_PACKS: usize = 64;

pub(super) fn prepare<'s>(
    body: &'s Nest,
    epilogue: &'s Nest,
    reduction: &Reduction,
    card: &Card,
) -> Recipe<'s> {
    let Reduction { ranks: [outer, reduced, _], outer: matrices, reduced: rows, inner: columns } = *reduction;
    let (cost, size) = (tuning::cost(body), rows * columns);
    let state = states(body, false).sum::<usize>();
    // A large state is also slow to update, so it pays to give it fewer columns and longer runs: 357 µs for the
    // variances of 1 GB, against 399.
    let largest_state = states(body, true).max().unwrap_or(1);
    let room = if largest_state > 16 { STATE_BYTES / 2 } else { STATE_BYTES };
    let most = floor_power_of_two((room / state).min(STATE_BYTES / largest_state))
        .min(tuning::max_unrolled(cost * 4));

    // Joining rows makes whole, aligned packs of a narrow matrix, if its rows follow each other in memory.
    let mut form = widest_form(body, Loops::new(outer), most);
    let mut joined = form.lanes >> columns.trailing_zeros().min(form.lanes.ilog2());
    let is_flat =
        form.operands(Role::Load).any(|(operand, class)| class.flat && Some(operand) == body.leader());
    if !is_flat || joined == 1 || columns * joined > MAX_JOINED_PACKS * form.lanes || rows < 4 * joined {
        (form, joined) =
            (widest_form(body, Loops { restart: outer + reduced, ..Loops::new(outer) }, most), 1);
    }
    let (line, lines, lanes) = (columns * joined, rows.div_ceil(joined), form.lanes);
    // More work for each value is better hidden by more loads in fewer threads.
    let is_busy = (cost > PLAIN_COST || largest_state > 8) && lines >= 64;
    let in_flight = tuning::REDUCE_BYTES_IN_FLIGHT * if is_busy { 2 } else { 1 };
    let (packs, unroll) = (line.div_ceil(lanes), tuning::packs_in_flight(&form, in_flight, cost).min(8));
    let registers = form.register_bytes() * unroll + state * lanes;
    let resident_blocks = if is_busy { 2 } else { tuning::resident_blocks(registers, cost) };

    // A team deepens while it has rounds to spare, or while there are too few columns to fill the card.
    let filling = card.multiprocessors * resident_blocks * THREADS / (matrices * packs);
    let wanted = (lines / unroll / ROUNDS).max(filling.min(lines.div_ceil(unroll))).max(4 / packs);
    let wanted = floor_power_of_two(wanted.min(lines));
    // Narrow strips spread a small matrix over more blocks.
    let narrowest = if body.size() < 1 << 20 { 4 } else { 32 };
    let widest = (THREADS / wanted).max(narrowest);
    let strips = if joined > 1 { 1 } else { packs.div_ceil(widest) };
    let across = if strips == 1 { packs } else { packs.div_ceil(strips).next_multiple_of(2) };
    let strips = packs.div_ceil(across);
    let down = if wanted * 2 > THREADS / across { (THREADS / across).min(lines) } else { wanted };
    let (team, strip) = (across * down, if joined > 1 { columns } else { across * lanes });
    let teams = THREADS / team;

    let tiles = matrices.div_ceil(teams) * strips;
    let splits =
        if teams == 1 { splits(tiles, lines.div_ceil(down * unroll), resident_blocks, card) } else { 1 };
    let reach = (matrices + teams).max(size + line + (splits + 1) * unroll * down * line);
    let mut recipe =
        Recipe::new(Strategy::ReduceColumns, form, Some(Form::new(epilogue, Loops::new(0), 1)), reach);
    let largest_state = states(body, recipe.variant.wide).max().unwrap_or(0);
    recipe.variant.resident_blocks = resident_blocks;
    recipe.variant.constants.extend([
        ("UNROLL", unroll),
        ("LARGEST_STATE", largest_state),
        ("FAST_WHOLE", (lanes >= 8).into()),
    ]);
    recipe.geometry.extend([matrices, columns, size, line].map(Field::Index));
    recipe.geometry.extend([across, team, strips].map(Field::Divisor));
    recipe.geometry.extend(
        [down, down * joined, teams, strip, (ROUNDS * down * joined).ilog2() as usize].map(Field::Index),
    );
    recipe.grid = [tiles, splits];
    if splits > 1 {
        recipe.scratch_bytes = 2 * tiles * splits * strip * packed_states(body);
    }
    recipe
}
