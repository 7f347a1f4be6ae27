//! The thresholds that strategies share. Figures are from an H100.

use super::form::Form;
use crate::plan::Nest;
use crate::program::Action;

/// What planning needs to know about a GPU.
#[derive(Clone, Copy, Debug)]
pub(super) struct Card {
    /// Compute capability, as in `sm_90`.
    pub architecture: u32,
    pub multiprocessors: usize,
    pub l2_bytes: usize,
}

/// The threads and the warps in every block.
pub(super) const THREADS: usize = 256;
pub(super) const WARPS: usize = THREADS / 32;

/// The length of `Context::counters`, which bounds the blocks of a kernel that merges partial results.
pub(super) const COUNTERS: usize = 1 << 14;

/// The widest load or store.
pub(super) const VECTOR_BYTES: usize = 16;

/// Bytes of loads that each thread keeps in flight. A map's stores add to them; a reduction reaches 3.1 TB/s with
/// twice as many, at 1,024 threads a multiprocessor.
pub(super) const MAP_BYTES_IN_FLIGHT: usize = 32;
pub(super) const REDUCE_BYTES_IN_FLIGHT: usize = 64;

/// The bytes of a thread's registers that loads in flight may hold.
pub(super) const LOAD_REGISTER_BYTES: usize = 128;

/// How much work, in additions, a kernel may unroll. Compile time grows with it, and a kernel that reaches it is
/// bound by arithmetic anyway.
const UNROLLED_COST: usize = 512;

/// Rough work for one element, in additions.
pub(super) fn cost(nest: &Nest) -> usize {
    let cost = |action| match action {
        Action::Apply { op, .. } => op.cost as usize,
        Action::Bound { .. } | Action::Fold { .. } => 4,
        Action::Scalar { .. } => 0,
        _ => 1,
    };
    nest.program.iter().map(|instr| cost(instr.action)).sum::<usize>().max(1)
}

/// The most elements, a power of two, that one thread's code should spell out.
pub(super) fn max_unrolled(cost: usize) -> usize {
    floor_power_of_two(UNROLLED_COST / cost).min(64)
}

/// How many packs, a power of two, a thread loads before it computes any, to have `bytes` in flight.
pub(super) fn packs_in_flight(form: &Form, bytes: usize, cost: usize) -> usize {
    let wanted = bytes.div_ceil(form.loaded_bytes().max(4)).next_power_of_two();
    let by_registers = floor_power_of_two(LOAD_REGISTER_BYTES / form.register_bytes().max(8));
    wanted.min(by_registers).min(max_unrolled(cost) / form.lanes).max(1)
}

/// Blocks that the compiler must leave room for on a multiprocessor, given the bytes of registers that a thread
/// needs for data. Four blocks have 64 registers a thread.
pub(super) fn resident_blocks(register_bytes: usize, cost: usize) -> usize {
    match register_bytes + cost {
        ..=176 => 4,
        177..=240 => 3,
        _ => 2,
    }
}

/// At least 1.
pub(super) fn floor_power_of_two(value: usize) -> usize {
    1 << value.max(1).ilog2()
}
