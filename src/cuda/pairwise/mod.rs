//! Plans `kernels/pairwise/`: a strategy that works out tiles of pairs, and a sink that stores or folds them.

mod product;
mod sink;
mod tiling;

use super::form::{Form, Loops};
use super::recipe::{Field, Recipe, Strategy};
use super::tuning::Card;
use crate::layout::AxisSet;
use crate::plan::{Formula, Measure, Nest, Pairwise, Twice};
use crate::program::Action;
use tiling::Tiling;

/// A reduction that suits these kernels.
pub(super) struct Choice {
    pairs: Pairwise,
    tiling: Tiling,
    /// The formula of a distance that has nothing else in its terms.
    measure: Option<Measure>,
}

impl Choice {
    /// For a reduction whose epilogue stores its results.
    pub fn storing(body: &Nest, axes: AxisSet, epilogue: &Nest, card: &Card) -> Option<Self> {
        let pairs = Pairwise::recognise(body, axes)?;
        let is_narrow = pairs.columns < tiling::FEWEST_COLUMNS && pairs.features > tiling::SLAB;
        Self::new(if is_narrow { pairs.transposed() } else { pairs }, body, axes, epilogue, card)
    }

    /// For a reduction whose results are folded again. The sink folds down the columns.
    pub fn folding(body: &Nest, twice: &Twice, card: &Card) -> Option<Self> {
        let pairs = Pairwise::recognise(body, twice.axes)?;
        let pairs = [pairs.clone(), pairs.transposed()]
            .into_iter()
            .find(|pairs| twice.across.iter().eq([pairs.row_axis()]))?;
        Self::new(pairs, body, twice.axes, &twice.middle, card)
            .filter(|choice| sink::fits(&twice.middle, &choice.tiling))
    }

    fn new(pairs: Pairwise, body: &Nest, axes: AxisSet, epilogue: &Nest, card: &Card) -> Option<Self> {
        tiling::suits(&pairs, body).then_some(())?;
        let formula = Formula::recognise(body, axes).filter(|_| Pairwise::is_distance(body));
        let measure = formula.map(|formula| formula.measure);
        Some(Self { tiling: Tiling::choose(&pairs, measure, body, epilogue, card)?, pairs, measure })
    }

    pub fn store<'s>(&self, body: &'s mut Nest, epilogue: &'s mut Nest) -> Recipe<'s> {
        let column_operands = self.arrange(body, epilogue);
        let stores = sink::store_form(epilogue, self.pairs.columns, self.tiling.columns);
        self.recipe(body, stores, column_operands, self.tiling.tile_rows)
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
        let squares = self.measure == Some(Measure::Squares);
        recipe.variant.resident_blocks = tiling.resident_blocks;
        recipe.variant.shared_bytes = tiling.shared_bytes;
        recipe.variant.constants.extend([
            ("SLAB", tiling::SLAB),
            ("SLABS_AT", tiling.slabs_at),
            ("RUN", if squares { tiling::SHORT_RUN } else { tiling::LONG_RUN }),
            ("UNROLL", tiling.unroll),
            ("ROWS", tiling.rows),
            ("COLUMNS", tiling.columns),
            ("TILE_ROWS", tiling.tile_rows),
            ("LONG_SPANS", (span > tiling.tile_rows).into()),
            ("COLUMN_OPERANDS", column_operands),
            ("ALIGNED", is_aligned(body).into()),
            ("PLAIN", self.measure.is_some().into()),
            ("SQUARES", squares.into()),
        ]);
        recipe.geometry.extend([pairs.rows, pairs.columns, pairs.features, span].map(Field::Index));
        recipe.geometry.extend([spans, strips].map(Field::Divisor));
        recipe.grid[0] = pairs.batches * spans * strips;
        if tiling.strategy == Strategy::PairwiseProduct {
            // The sink's partial results come first in the scratch.
            let partials = if span < pairs.rows { sink::partial_bytes(&recipe, tiling) } else { 0 };
            product::add_passes(&mut recipe, self, column_operands, partials);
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
