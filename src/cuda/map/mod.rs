//! Plans elementwise kernels: a file for each strategy.

mod linear;
mod staged;

use super::form::ensure_inner;
use super::recipe::Recipe;
use super::tuning::Card;
use crate::plan::{Nest, Role};

pub(super) fn prepare<'s>(body: &'s mut Nest, card: &Card) -> Recipe<'s> {
    body.follow_store();
    ensure_inner(body, 0);
    match staged::transposed_axis(body) {
        Some(axis) => staged::prepare(body, axis),
        None => linear::prepare(body, card),
    }
}

/// The operand that the loops follow.
fn first_store(body: &Nest) -> usize {
    body.operands.iter().position(|operand| operand.role == Role::Store).unwrap_or(0)
}
