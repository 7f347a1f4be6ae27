//! Reducers that treat every value alike, wherever it is.

use std::hint::select_unpredictable;
use std::marker::PhantomData;

use super::extremum::Ordered;
use super::{Reducer, Row};
use crate::cpu::lookahead::{prefetch, prefetch_beyond};
use crate::dtype::{DType, Element};

/// Independent accumulators in a run. The number is fixed, so that results are the same on every CPU.
const LANES: usize = 32;

pub trait Monoid: 'static {
    type Value: Element;
    type State: Copy;
    type Output: Element;

    /// As for [`Reducer`].
    const IS_FINISHED: bool;
    const VECTORIZES: bool = true;

    /// The value that changes no state.
    fn neutral() -> Self::Value;

    fn lift(value: Self::Value) -> Self::State;

    fn merge(state: Self::State, later: Self::State) -> Self::State;

    fn finish(state: Self::State) -> Self::Output;

    #[inline(always)]
    fn fold(values: &[Self::Value]) -> Self::State {
        Self::fold_lifted(values, Self::lift)
    }

    /// Folds with another `lift`.
    #[inline(always)]
    fn fold_lifted(values: &[Self::Value], lift: impl Fn(Self::Value) -> Self::State) -> Self::State {
        fold_lanes(values, Self::lift(Self::neutral()), lift, Self::merge)
    }

    /// Whether no later value can change the state.
    #[inline(always)]
    fn is_settled(_: Self::State) -> bool {
        false
    }
}

/// A monoid of `bool`s that needs only their count, which narrow lanes can hold.
pub trait Counting: Monoid<Value = bool> {
    fn of_count(trues: u32, len: usize) -> Self::State;
}

/// Folds in an order that vectorises.
#[inline(always)]
pub fn fold_lanes<T: Copy, S: Copy>(
    values: &[T],
    identity: S,
    lift: impl Fn(T) -> S,
    merge: impl Fn(S, S) -> S,
) -> S {
    // A short run does not repay the merging of so many lanes.
    let (blocks, rest) =
        if values.len() < 4 * LANES { (&[][..], values) } else { values.as_chunks::<LANES>() };
    let mut narrow = [identity; 8];
    if !blocks.is_empty() {
        let mut lanes = [identity; LANES];
        for block in blocks {
            prefetch_beyond(block);
            for i in 0..LANES {
                lanes[i] = merge(lanes[i], lift(block[i]));
            }
        }
        let lanes = keep_wide(lanes);
        for i in 0..8 {
            narrow[i] = merge(merge(lanes[i], lanes[i + 8]), merge(lanes[i + 16], lanes[i + 24]));
        }
    }
    let (blocks, rest) = rest.as_chunks::<8>();
    for block in blocks {
        for i in 0..8 {
            narrow[i] = merge(narrow[i], lift(block[i]));
        }
    }
    let mut state = fold_tree(keep_wide(narrow), &merge);
    for &value in rest {
        state = merge(state, lift(value));
    }
    state
}

/// Passes accumulators through memory. Otherwise the compiler picks the width of their vectors from the narrow code
/// that merges them afterwards.
#[inline(always)]
pub fn keep_wide<S, const N: usize>(lanes: [S; N]) -> [S; N] {
    std::hint::black_box(lanes)
}

#[inline(always)]
pub fn fold_tree<S: Copy>([a, b, c, d, e, f, g, h]: [S; 8], merge: impl Fn(S, S) -> S) -> S {
    merge(merge(merge(a, e), merge(c, g)), merge(merge(b, f), merge(d, h)))
}

/// A monoid over floats that leaves out NaN by itself, which spares two passes over each tile.
pub struct WithoutNan<M>(PhantomData<M>);

impl<M: Monoid<Value: Ordered>> Monoid for WithoutNan<M> {
    type Value = M::Value;
    type State = M::State;
    type Output = M::Output;

    const IS_FINISHED: bool = M::IS_FINISHED;

    #[inline(always)]
    fn neutral() -> M::Value {
        M::neutral()
    }

    #[inline(always)]
    fn lift(value: M::Value) -> M::State {
        M::lift(select_unpredictable(value.has_nan(), M::neutral(), value))
    }

    #[inline(always)]
    fn merge(state: M::State, later: M::State) -> M::State {
        M::merge(state, later)
    }

    #[inline(always)]
    fn finish(state: M::State) -> M::Output {
        M::finish(state)
    }

    #[inline(always)]
    fn fold(values: &[M::Value]) -> M::State {
        M::fold_lifted(values, Self::lift)
    }
}

/// A monoid over whether floats are NaN, or with `IS` false whether they are not. NaN is its neutral value.
pub struct OfNan<T, M, const IS: bool>(PhantomData<(T, M)>);

impl<T: Ordered, M: Counting, const IS: bool> Monoid for OfNan<T, M, IS> {
    type Value = T;
    type State = M::State;
    type Output = M::Output;

    const IS_FINISHED: bool = M::IS_FINISHED;

    #[inline(always)]
    fn neutral() -> T {
        T::from_f64(f64::NAN)
    }

    #[inline(always)]
    fn lift(value: T) -> M::State {
        M::lift(value.has_nan() == IS)
    }

    #[inline(always)]
    fn merge(state: M::State, later: M::State) -> M::State {
        M::merge(state, later)
    }

    fn finish(state: M::State) -> M::Output {
        M::finish(state)
    }

    /// Another fold of the same values asks for their memory.
    #[inline(always)]
    fn fold(values: &[T]) -> M::State {
        match values.first().map(|&first| Self::lift(first)) {
            Some(first) if M::is_settled(first) => first,
            _ => M::of_count(values.iter().map(|value| u32::from(value.has_nan() == IS)).sum(), values.len()),
        }
    }

    #[inline(always)]
    fn is_settled(state: M::State) -> bool {
        M::is_settled(state)
    }
}

impl<M: Monoid> Reducer for M {
    type Value = M::Value;
    type State = M::State;
    type Output = M::Output;

    const IS_FINISHED: bool = M::IS_FINISHED;
    const VECTORIZES: bool = M::VECTORIZES;
    const IS_LIGHT: bool = M::VECTORIZES && matches!(M::Value::DTYPE, DType::F32 | DType::F64);

    #[inline(always)]
    fn identity() -> M::State {
        M::lift(M::neutral())
    }

    #[inline(always)]
    fn neutral() -> Option<M::Value> {
        Some(M::neutral())
    }

    #[inline(always)]
    fn merge(state: M::State, later: M::State) -> M::State {
        M::merge(state, later)
    }

    #[inline(always)]
    fn finish(state: M::State) -> M::Output {
        M::finish(state)
    }

    #[inline(always)]
    fn fold_row(state: M::State, row: Row<M::Value>, _: usize) -> M::State {
        M::merge(state, M::fold(row.values))
    }

    #[inline(always)]
    fn fold_columns<const N: usize>(states: &mut [M::State], rows: [Row<M::Value>; N], _: usize) {
        let are_settled =
            |block: &[M::State]| block.iter().fold(true, |all, &state| all & M::is_settled(state));
        if states.chunks(COLUMNS).all(are_settled) {
            return;
        }
        let (rows, mut done) = (rows.map(|row| &row.values[..states.len()]), 0);
        if const { N > 1 && size_of::<M::Value>() >= 4 } {
            // Several short streams are more than the CPU foresees, so each block asks for its part of the next rows.
            let ahead = (rows[1].as_ptr() as usize).wrapping_sub(rows[0].as_ptr() as usize).wrapping_mul(N);
            for states in states.as_chunks_mut::<COLUMNS>().0 {
                let mut blocks = rows;
                for block in &mut blocks {
                    *block = &block[done..done + COLUMNS];
                    prefetch((block.as_ptr() as usize).wrapping_add(ahead), size_of_val(*block));
                }
                fold_across::<M, N>(states, blocks);
                done += COLUMNS;
            }
        }
        fold_across::<M, N>(&mut states[done..], rows.map(|row| &row[done..]));
    }
}

/// Columns that are folded between two requests for memory.
const COLUMNS: usize = 64;

#[inline(always)]
fn fold_across<M: Monoid, const N: usize>(states: &mut [M::State], rows: [&[M::Value]; N]) {
    for i in 0..states.len() {
        let mut column = M::lift(rows[0][i]);
        for row in &rows[1..] {
            column = M::merge(column, M::lift(row[i]));
        }
        states[i] = M::merge(states[i], column);
    }
}
