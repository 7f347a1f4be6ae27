//! Plans `kernels/order/`.

use super::packs_at_once;
use crate::cuda::form::{Form, Loops, ensure_inner, vector_lanes};
use crate::cuda::recipe::{Field, Recipe, Strategy};
use crate::cuda::tuning::{self, Card, THREADS, floor_power_of_two};
use crate::layout::AxisSet;
use crate::op::Statistic;
use crate::plan::{Nest, Rank};

/// The bytes of a tile that each thread holds, which is as much as a block's shared memory has room for.
const HELD_BYTES: usize = 128;

/// Bytes that each thread keeps in flight while it counts keys.
const BYTES_IN_FLIGHT: usize = 64;

/// The bits of a key that one round of a selection settles: three rounds for 32.
const DIGIT_BITS: usize = 11;

/// The longest line whose selection is a sort. For 2^26 `f32`, sorting takes 360 us in lines of 1,024 and 866 in lines
/// of 1,025, where counting digits takes 761.
const LONGEST_SORTED: usize = 1024;

/// Blocks that count keys, for each multiprocessor: enough that the last few do not matter.
const COUNTING_BLOCKS: usize = 16;

/// Every kernel here fits in 64 registers.
const RESIDENT_BLOCKS: usize = 4;

/// A nest whose outer index picks a line, and whose inner one runs along it.
#[derive(Clone, Copy)]
struct Lines<'s> {
    nest: &'s Nest,
    outer: usize,
    count: usize,
    length: usize,
}

impl<'s> Lines<'s> {
    fn arrange(nest: &'s mut Nest, axes: AxisSet) -> Self {
        let (length, [others, along]) = (axes.size(&nest.extents), nest.split_axes(axes));
        let [outer, _] = nest.regroup([&others, &along]);
        ensure_inner(nest, outer);
        Self { outer, count: nest.size() / length, length, nest }
    }

    fn form(self, lanes: usize) -> Form<'s> {
        Form::new(self.nest, Loops::new(self.outer), lanes)
    }

    /// Whether neighbours in memory belong to different lines.
    fn lie_across(self) -> bool {
        self.nest.memory_order(self.nest.leader()).last().is_some_and(|&axis| axis < self.outer)
    }

    /// How many of its `items` a thread loads at once, one by one.
    fn batch(self, items: usize) -> usize {
        packs_at_once(&self.form(1), BYTES_IN_FLIGHT).min(1 << items.trailing_zeros())
    }

    fn key_bytes(self) -> usize {
        self.nest.folded_type().size()
    }

    /// The words that a thread of the network holds.
    fn network_items(self) -> usize {
        let position = if self.nest.wants(Statistic::Position) { 4 } else { 0 };
        floor_power_of_two(HELD_BYTES / (self.key_bytes().max(4) + position))
    }

    /// A kernel that counts keys, with a block for each stretch of a line.
    fn counting(self, strategy: Strategy, epilogue: Form<'s>, card: &Card) -> Recipe<'s> {
        let form =
            self.form(vector_lanes(self.nest).min(4).min(tuning::max_unrolled(tuning::cost(self.nest))));
        let unroll = packs_at_once(&form, BYTES_IN_FLIGHT);
        let round = THREADS * form.lanes * unroll;
        // Each block ends by adding its counts to the line's, so it takes several rounds even if the card is not full.
        let even_share = self.nest.size() / (COUNTING_BLOCKS * card.multiprocessors);
        let parts = self.length.div_ceil(even_share.clamp(4 * round, 1 << 20));
        let stretch = self.length.div_ceil(parts).next_multiple_of(round);
        let parts = self.length.div_ceil(stretch);
        let reach = (self.count * parts).max(self.length + stretch + round);
        let mut recipe = Recipe::new(strategy, form, Some(epilogue), reach);
        recipe.variant.resident_blocks = RESIDENT_BLOCKS;
        recipe.variant.constants.push(("UNROLL", unroll));
        recipe.geometry.extend([Field::Index(self.length), Field::Index(stretch), Field::Divisor(parts)]);
        recipe.grid[0] = self.count * parts;
        recipe
    }
}

fn rank_fields(rank: Rank) -> [Field; 2] {
    [Field::Float(rank.fraction()), Field::Index(rank.offset)]
}

pub(super) fn sort<'s>(body: &'s mut Nest, axis: usize, epilogue: &'s mut Nest, card: &Card) -> Recipe<'s> {
    let [lines, results] = [body, epilogue].map(|nest| Lines::arrange(nest, AxisSet::from_iter([axis])));
    if lines.length <= THREADS * lines.network_items() {
        network(lines, results.form(1), None, results.lie_across())
    } else {
        radix(lines, results, card)
    }
}

pub(super) fn select<'s>(
    body: &'s mut Nest,
    axes: AxisSet,
    rank: Rank,
    epilogue: &'s mut Nest,
    card: &Card,
) -> Recipe<'s> {
    let lines = Lines::arrange(body, axes);
    epilogue.flatten();
    ensure_inner(epilogue, 0);
    let results = Form::new(epilogue, Loops::new(0), 1);
    if lines.length <= (THREADS * lines.network_items()).min(LONGEST_SORTED) {
        return network(lines, results, Some(rank), false);
    }
    let mut recipe = lines.counting(Strategy::OrderSelect, results, card);
    recipe.variant.constants.push(("DIGIT_BITS", DIGIT_BITS));
    recipe.geometry.extend(rank_fields(rank));
    if recipe.grid[0] > lines.count {
        // The size of the kernel's `Merged`.
        recipe.scratch_bytes = lines.count * 8 * (5 + (1 << DIGIT_BITS));
        (recipe.passes, recipe.zeroes_scratch) = ((8 * lines.key_bytes()).div_ceil(DIGIT_BITS), true);
    }
    recipe
}

fn network<'s>(lines: Lines<'s>, epilogue: Form<'s>, rank: Option<Rank>, stores_across: bool) -> Recipe<'s> {
    let (items, padded) = (lines.network_items(), lines.length.next_power_of_two());
    let height = THREADS * items / padded;
    let mut recipe = Recipe::new(Strategy::OrderNetwork, lines.form(1), Some(epilogue), lines.count + height);
    recipe.variant.resident_blocks = RESIDENT_BLOCKS;
    recipe.variant.constants.extend([
        ("ITEMS", items),
        ("BATCH", lines.batch(items)),
        ("SELECTS", rank.is_some().into()),
        ("POSITIONS", lines.nest.wants(Statistic::Position).into()),
        ("LOADS_ACROSS", lines.lie_across().into()),
        ("STORES_ACROSS", stores_across.into()),
    ]);
    recipe.geometry.extend([lines.count, lines.length, padded.ilog2() as usize].map(Field::Index));
    recipe.geometry.extend(rank_fields(rank.unwrap_or(Rank::at(0))));
    recipe.grid[0] = lines.count.div_ceil(height);
    recipe
}

fn radix<'s>(lines: Lines<'s>, results: Lines<'s>, card: &Card) -> Recipe<'s> {
    let mut digits = lines.counting(Strategy::OrderDigits, results.form(1), card);
    // A status keeps two bits for its flags.
    let reach = 2 * (lines.length + THREADS * HELD_BYTES);
    let mut recipe = Recipe::new(Strategy::OrderRadix, lines.form(1), Some(results.form(1)), reach);
    let wide = recipe.variant.wide || digits.variant.wide;
    (recipe.variant.wide, digits.variant.wide) = (wide, wide);

    let (key_bytes, index_bytes) = (lines.key_bytes(), if wide { 8 } else { 4 });
    let has_positions = lines.nest.wants(Statistic::Position);
    let position_bytes = if has_positions { index_bytes } else { 0 };
    let items = HELD_BYTES / (key_bytes.max(4) + position_bytes) / 2 * 2;
    let tiles = lines.length.div_ceil(THREADS * items);
    recipe.variant.resident_blocks = RESIDENT_BLOCKS;
    recipe.variant.constants.extend([
        ("ITEMS", items),
        ("BATCH", lines.batch(items)),
        ("POSITIONS", has_positions.into()),
    ]);
    recipe.geometry.extend([Field::Index(lines.count), Field::Index(lines.length), Field::Divisor(tiles)]);
    (recipe.grid[0], recipe.passes) = (lines.count * tiles, key_bytes);

    // See `Scratch` in the kernel. A single launch moves no values through it.
    let [counts, statuses] = [key_bytes, tiles].map(|tables| lines.count * tables * 256 * index_bytes);
    let room = lines.nest.size().next_multiple_of(64);
    let moved = if key_bytes == 1 { 0 } else { 2 * room * (key_bytes + position_bytes) };
    recipe.scratch_bytes = counts + 2 * statuses + moved;
    (digits.scratch_bytes, digits.zeroes_scratch) = (counts + statuses, true);
    digits.next = Some(Box::new(recipe));
    digits
}
