//! Plans `kernels/pairwise.cuh`.

use super::form::{Form, Loops};
use super::recipe::{Field, Recipe, Strategy};
use super::tuning::{self, THREADS, VECTOR_BYTES, knob};
use crate::plan::{Nest, Pairwise};

/// Features in a slab: one run of a reducer.
const SLAB: usize = 16;

/// Bytes of all the operands' elements together, beyond which their slabs outgrow shared memory.
const MAX_ELEMENT_BYTES: usize = 16;

/// Whether tiles beat reducing each pair on its own: they must be mostly full, and many enough to fill the card.
pub(super) fn suits(pairs: &Pairwise, body: &Nest) -> bool {
    let element_bytes: usize = body.operands.iter().map(|operand| operand.dtype.size()).sum();
    (1..=MAX_ELEMENT_BYTES).contains(&element_bytes)
        && pairs.rows >= 16
        && pairs.columns >= 48
        && pairs.batches * pairs.rows * pairs.columns >= 1 << 17
        && tuning::cost(body) <= 32
}

pub(super) fn prepare<'s>(pairs: &Pairwise, body: &'s mut Nest, epilogue: &'s mut Nest) -> Recipe<'s> {
    pairs.arrange(body, epilogue);
    let batch_rank = body.extents.len() - 3;
    let of_columns = body
        .operands
        .iter()
        .rev()
        .fold(0, |bits, operand| bits << 1 | usize::from(operand.strides[batch_rank + 1] != 0));
    let types = body
        .program
        .iter()
        .map(|instr| instr.dtype)
        .chain(epilogue.operands.iter().map(|operand| operand.dtype));
    let columns = VECTOR_BYTES / types.map(|dtype| dtype.size()).max().unwrap_or(4).max(4);

    let few = pairs.features <= SLAB;
    let rows =
        if few && tuning::cost(epilogue) <= 16 { knob("pair_rows", 8) } else { knob("pair_rows_many", 4) };
    // Tall tiles spread the cost of staging, where there are enough tiles to spare.
    let rounds =
        if few && pairs.batches * pairs.rows * pairs.columns >= 1 << 24 { knob("pair_rounds", 2) } else { 1 };
    let (tile_rows, tile_columns) = (rounds * THREADS / 32 * rows, 32 * columns);
    let (row_tiles, column_tiles) = (pairs.rows.div_ceil(tile_rows), pairs.columns.div_ceil(tile_columns));

    let results = Loops::new(epilogue.extents.len() - 1);
    let stores = Some(Form::new(epilogue, results, columns))
        .filter(|form| form.stores_vectors() && pairs.columns.is_multiple_of(columns));
    let stores = stores.unwrap_or_else(|| Form::new(epilogue, results, 1));
    let reach =
        (pairs.batches * pairs.rows + tile_rows).max(pairs.columns + tile_columns).max(pairs.features + SLAB);
    let mut recipe =
        Recipe::new(Strategy::Pairwise, Form::new(body, Loops::new(batch_rank), 1), Some(stores), reach);
    recipe.variant.resident_blocks = knob("pair_blocks", if few { 4 } else { 2 });
    recipe.variant.constants.extend([
        ("FEW", few.into()),
        ("SLAB", SLAB),
        ("ROWS", rows),
        ("COLUMNS", columns),
        ("ROUNDS", rounds),
        ("COLUMN_OPERANDS", of_columns),
        ("STREAM", knob("pair_stream", 1)),
    ]);
    recipe.geometry.extend([pairs.rows, pairs.columns, pairs.features].map(Field::Index));
    recipe.geometry.extend([row_tiles, column_tiles].map(Field::Divisor));
    recipe.grid[0] = pairs.batches * row_tiles * column_tiles;
    recipe
}
