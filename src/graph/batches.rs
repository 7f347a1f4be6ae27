//! Work on two stacks of matrices whose terms take one more axis than the stacks have.

use super::Lazy;
use crate::error::Result;
use crate::layout::{MAX_RANK, broadcast_shapes, checked_size};

/// Calls `pair` on stacks that have room for another axis, by merging their leading axes if need be. Those broadcast,
/// and `pair` gives a matrix for each place in them.
pub(crate) fn with_spare_axis(
    stacks: [&Lazy; 2],
    pair: impl FnOnce([&Lazy; 2]) -> Result<Lazy>,
) -> Result<Lazy> {
    let [a, b] = [&stacks[0].node()?.shape, &stacks[1].node()?.shape];
    if a.len().max(b.len()) < MAX_RANK {
        return pair(stacks);
    }
    let [(a_batch, a_matrix), (b_batch, b_matrix)] = [a, b].map(|shape| shape.split_at(shape.len() - 2));
    let batch = broadcast_shapes(a_batch, b_batch)?;
    let count = checked_size(&batch)?;
    let merged = |stack: &Lazy, matrix: &[usize]| {
        stack.broadcast_to(&[&batch, matrix].concat()).reshape(&[&[count], matrix].concat())
    };
    let results = pair([&merged(stacks[0], a_matrix), &merged(stacks[1], b_matrix)])?;
    Ok(results.reshape(&[&batch, &results.node()?.shape[1..]].concat()))
}
