//! Plans the loop shapes in which order matters: `kernels/scan/`, `kernels/order/` and `kernels/components/`.

mod components;
mod scan;
mod sort;

use super::form::Form;
use super::recipe::Recipe;
use super::tuning::{self, Card, floor_power_of_two};
use crate::plan::{Nest, Ordered};

pub(super) fn prepare<'s>(
    body: &'s mut Nest,
    order: Ordered,
    epilogue: &'s mut Nest,
    card: &Card,
) -> Recipe<'s> {
    match order {
        Ordered::Scan(axis) => scan::scan(body, axis, epilogue, card),
        Ordered::Compact => scan::compact(body, epilogue),
        Ordered::Components { corners } => components::prepare(body, corners, epilogue),
        Ordered::Sort(axis) => sort::sort(body, axis, epilogue, card),
        Ordered::Select(axes, rank) => sort::select(body, axes, rank, epilogue, card),
    }
}

/// How many packs a thread takes at once, if what it loads and what it keeps may each take `bytes` of registers.
fn packs_at_once(form: &Form, bytes: usize) -> usize {
    let kept = form.nest.folded_type().size().max(4) * form.lanes;
    let by_code = tuning::max_unrolled(tuning::cost(form.nest)) / form.lanes;
    floor_power_of_two((bytes / form.register_bytes().max(kept)).min(by_code))
}
