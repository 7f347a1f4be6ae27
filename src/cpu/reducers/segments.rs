//! Folds values into the states that their keys name.

use std::hint::select_unpredictable;
use std::{array, slice};

use super::monoid::fold_tree;
use super::{Reducer, Row, Segments};
use crate::cpu::lookahead::{prefetch, prefetch_beyond};
use crate::cpu::scratch::CACHE_LINE;
use crate::cpu::tuning::PREFETCH_BYTES;
use crate::dtype::Element;

/// Independent accumulators in a run of floats.
const LANES: usize = 8;

/// Runs whose lanes are filled before any are merged, which keeps the vectors wide and hides their latency.
const OPEN_RUNS: usize = 16;

#[inline(always)]
pub(super) fn fold<R: Reducer>(states: &mut [R::State], values: &[R::Value], segments: &Segments) {
    if segments.is_stepping && const { !R::IS_LOCATED } {
        return fold_each::<R>(&mut states[segments.place(0)..][..values.len()], values);
    }
    let Some(ends) = segments.ends else {
        return segments.for_each(
            states,
            values,
            #[inline(always)]
            |state, value, index| {
                let row = Row { values: &[value], skip: None, keys: None };
                R::fold_columns(slice::from_mut(state), [row], segments.position + index);
            },
        );
    };
    if const { R::IS_LOCATED } {
        return segments.for_each_run(
            states,
            #[inline(always)]
            |state, run| {
                prefetch(values[run.start..].as_ptr() as usize + PREFETCH_BYTES, 2 * CACHE_LINE);
                *state = R::fold_run(*state, &values[run.clone()], segments.position + run.start);
            },
        );
    }
    let (mut open, mut start) = ([[R::identity(); LANES]; OPEN_RUNS], 0);
    for ends in ends.chunks(OPEN_RUNS) {
        if const { R::Value::DTYPE.is_inexact() } {
            let mut start = start;
            for (&end, lanes) in ends.iter().zip(&mut open) {
                fill_lanes::<R>(lanes, &values[..end as usize], start);
                start = end as usize;
            }
        }
        for (&end, &lanes) in ends.iter().zip(&open) {
            if let Some(state) = states.get_mut(segments.place(start)) {
                let mut total = [*state];
                if const { R::Value::DTYPE.is_inexact() } {
                    total[0] = R::merge(*state, fold_tree(lanes, R::merge));
                } else {
                    // The compiler may reorder integers by itself.
                    for value in &values[start..end as usize] {
                        fold_each::<R>(&mut total, slice::from_ref(value));
                    }
                }
                *state = total[0];
            }
            start = end as usize;
        }
    }
}

#[inline(always)]
fn fold_each<R: Reducer>(states: &mut [R::State], values: &[R::Value]) {
    R::fold_columns(states, [Row { values, skip: None, keys: None }], 0);
}

/// Folds the values from `start` on into fresh lanes.
#[inline(always)]
fn fill_lanes<R: Reducer>(out: &mut [R::State; LANES], values: &[R::Value], start: usize) {
    let ((blocks, rest), mut lanes) = (values[start..].as_chunks::<LANES>(), [R::identity(); LANES]);
    for block in blocks {
        // Wider values mostly come from a register.
        if const { size_of::<R::Value>() < 8 } {
            prefetch_beyond(block);
        }
        fold_each::<R>(&mut lanes, block);
    }
    if let (Some(last), Some(neutral)) = (values.last_chunk::<LANES>(), R::neutral()) {
        // One more whole vector, without the values that come before the rest.
        let masked: [_; LANES] =
            array::from_fn(|i| select_unpredictable(LANES - i <= rest.len(), last[i], neutral));
        fold_each::<R>(&mut lanes, &masked);
        *out = lanes;
    } else {
        *out = lanes;
        fold_each::<R>(&mut out[..rest.len()], rest);
    }
}
