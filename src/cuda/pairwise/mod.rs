//! Plans `kernels/pairwise/`: a strategy that works out tiles of pairs, and a sink that stores or folds them.

mod cost;
mod product;
mod sink;
mod tiling;

use super::form::{Form, Loops};
use super::recipe::{Field, Recipe, Strategy};
use super::reduce::packed_states;
use super::tuning::Card;
use crate::layout::AxisSet;
use crate::plan::{Measure, Nest, Pairwise, Twice};
use crate::program::Action;
use tiling::{Job, Sink, Tiling};

/// A reduction that suits these kernels.
pub(super) struct Choice {
    pairs: Pairwise,
    sink: Sink,
    tiling: Tiling,
    /// The formula of a distance that has nothing else in its terms.
    measure: Option<Measure>,
}

impl Choice {
    /// For a reduction whose epilogue stores its results.
    pub fn storing(body: &Nest, axes: AxisSet, epilogue: &Nest, card: &Card) -> Option<Self> {
        let job = Job::new(body, axes, epilogue, card)?;
        let turned = sink::turning(epilogue).map(|sink| job.transposed(sink));
        Self::cheapest(cost::plain(&job), [job].into_iter().chain(turned))
    }

    /// For a reduction whose results are folded again. The sink folds down the columns.
    pub fn folding(body: &Nest, twice: &Twice, card: &Card) -> Option<Self> {
        let job = Job::new(body, twice.axes, &twice.middle, card)?;
        let (plain, transposed) = (cost::plain(&job), job.transposed(Sink::Fold));
        // A few columns would leave the tiles nearly empty, and a band holds them all.
        let ways =
            [Job { sink: Sink::Fold, ..job }, transposed].into_iter().filter(|Job { pairs, .. }| {
                twice.across.iter().eq([pairs.row_axis()]) && pairs.columns > Twice::THINNEST_BAND
            });
        Self::cheapest(plain, ways)
    }

    /// `None` if no tiling beats the `plain` cost of reducing each pair on its own.
    fn cheapest<'a>(plain: f64, ways: impl Iterator<Item = Job<'a>>) -> Option<Self> {
        let mut best = (plain, None);
        for job in ways {
            for tiling in job.tilings() {
                let cost = cost::tiled(&job, &tiling);
                if cost < best.0 && (job.sink != Sink::Fold || sink::fits(job.epilogue, &tiling)) {
                    best = (
                        cost,
                        Some(Self { pairs: job.pairs.clone(), sink: job.sink, tiling, measure: job.measure }),
                    );
                }
            }
        }
        best.1
    }

    pub fn store<'s>(&self, body: &'s mut Nest, epilogue: &'s mut Nest) -> Recipe<'s> {
        let column_operands = self.arrange(body, epilogue);
        let columns = self.tiling.columns;
        let lanes = if self.sink == Sink::Store && columns.is_power_of_two() { columns } else { 1 };
        let stores = sink::store_form(epilogue, self.pairs.columns, lanes);
        self.recipe(body, stores, column_operands, self.tiling.height)
    }

    pub fn fold<'s>(&self, body: &'s mut Nest, twice: &'s mut Twice, card: &Card) -> Recipe<'s> {
        let Twice { middle, epilogue, .. } = twice;
        let column_operands = self.arrange(body, middle);
        self.pairs.arrange_columns(epilogue);
        let span = sink::span(&self.pairs, &self.tiling, card);
        let folds = Form::new(middle, Loops::new(middle.extents.len() - 1), 1);
        let mut recipe = self.recipe(body, folds, column_operands, span);
        sink::add_fold(&mut recipe, middle, epilogue, &self.tiling, span < self.pairs.rows);
        recipe
    }

    /// Returns a bit for each operand that belongs to the columns.
    fn arrange(&self, body: &mut Nest, epilogue: &mut Nest) -> usize {
        let operands = body.operands.iter().rev();
        let column_operands =
            operands.fold(0, |bits, operand| bits << 1 | usize::from(self.pairs.is_of_columns(operand)));
        self.pairs.arrange(body, epilogue);
        if self.measure == Some(Measure::Squares) {
            // The kernel's own reducer does the squaring.
            let program = &mut body.program[..];
            if let [terms @ .., fold] = program
                && let Action::Fold { value, .. } = &mut fold.action
                && let Action::Apply { args, .. } = terms[*value as usize].action
            {
                *value = args[0];
            }
        }
        column_operands
    }

    /// Each block takes `span` rows.
    fn recipe<'s>(
        &self,
        body: &'s Nest,
        epilogue: Form<'s>,
        column_operands: usize,
        span: usize,
    ) -> Recipe<'s> {
        let (pairs, tiling) = (&self.pairs, &self.tiling);
        let (spans, strips) = (pairs.rows.div_ceil(span), pairs.columns.div_ceil(tiling.tile_columns()));
        let reach = (pairs.batches * (pairs.rows + span))
            .max(pairs.batches * (pairs.columns + tiling.tile_columns()))
            .max(pairs.batches * (pairs.features + tiling::LONG_RUN));
        let form = Form::new(body, Loops::new(body.extents.len() - 3), 1);
        let mut recipe = Recipe::new(tiling.strategy, form, Some(epilogue), reach);
        let turns = matches!(self.sink, Sink::Turn(_));
        let squares = self.measure == Some(Measure::Squares);
        recipe.variant.resident_blocks = tiling.resident_blocks;
        recipe.variant.shared_bytes = tiling.shared_bytes;
        recipe.variant.constants.extend([
            ("SLAB", tiling.slab),
            ("SLABS_AT", tiling.slabs_at),
            ("RUN", if squares { tiling::SHORT_RUN } else { tiling::LONG_RUN }),
            ("UNROLL", tiling.unroll),
            ("ROWS", tiling.rows),
            ("COLUMNS", tiling.columns),
            ("TILE_ROWS", tiling.tile_rows),
            ("HEIGHT", if tiling.strategy == Strategy::PairwiseFew && !turns { 1 } else { 8 }),
            ("TURNS", turns.into()),
            ("TURN_AT", tiling.turn_at),
            ("SPLITS", (tiling.stretch < pairs.features).into()),
            ("LONG_SPANS", (span > tiling.tile_rows).into()),
            ("COLUMN_OPERANDS", column_operands),
            ("ALIGNED", is_aligned(body).into()),
            ("PLAIN", self.measure.is_some().into()),
            ("SQUARES", squares.into()),
        ]);
        recipe.geometry.extend([pairs.rows, pairs.columns, pairs.features, span].map(Field::Index));
        recipe.geometry.extend([spans, strips].map(Field::Divisor));
        recipe.grid = [pairs.batches * spans * strips, pairs.features.div_ceil(tiling.stretch)];
        if tiling.strategy == Strategy::PairwiseGeneral {
            recipe.geometry.push(Field::Index(tiling.stretch));
        }
        if let [tiles, splits @ (2..)] = recipe.grid {
            recipe.scratch_bytes =
                tiles * splits * tiling.tile_rows * tiling.tile_columns() * packed_states(body);
        }
        if tiling.strategy == Strategy::PairwiseProduct {
            // The sink's partial results come first in the scratch.
            let partials = if span < pairs.rows { sink::partial_bytes(&recipe, tiling) } else { 0 };
            product::add_passes(&mut recipe, pairs, tiling, self.measure, column_operands, partials);
        }
        recipe
    }
}

/// Whether every operand of an arranged body has its features in aligned groups of four neighbours.
fn is_aligned(body: &Nest) -> bool {
    let features = body.extents.len() - 1;
    body.extents[features].is_multiple_of(4)
        && body.operands.iter().all(|operand| {
            let starts =
                operand.strides[..features].iter().fold(operand.offset, |bits, stride| bits | stride);
            operand.strides[features] == 1 && starts % 4 == 0
        })
}
