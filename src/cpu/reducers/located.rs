//! Where the least and greatest values are. `MAX` says which.

use std::hint::select_unpredictable;
use std::marker::PhantomData;

use super::extremum::{ExtremeNumber, Ordered, extreme_lead};
use super::monoid::Monoid;
use super::sum::Widen;
use super::{Reducer, Row};
use crate::cpu::lookahead::prefetch_beyond;
use crate::dtype::{Element, cast};

/// The extremum at the lowest position. `O` is the type of the result: `i64` for the position, unless the values
/// are complex and it is their own.
pub struct Located<T, const MAX: bool, O>(PhantomData<(T, O)>);

/// Its value is widened, since vector loads can take apart only fields of one size.
#[derive(Clone, Copy)]
pub struct Candidate<W> {
    value: W,
    position: i64,
}

/// The position of no value.
const NOWHERE: i64 = i64::MAX;

/// Values that are tested together for one that is worth a closer look.
const BLOCK: usize = 32;

/// Likewise columns.
const COLUMNS: usize = 32;

impl<W: Ordered> Candidate<W> {
    /// Whether a later number takes its place.
    #[inline(always)]
    fn yields_to<const MAX: bool>(self, number: W) -> bool {
        number.is_beyond::<MAX>(self.value) | (self.position == NOWHERE)
    }
}

impl<T: Widen> Row<'_, T> {
    #[inline(always)]
    fn candidate(&self, index: usize, counted: usize) -> Candidate<T::Wide> {
        let position = self.keys.map_or(counted as i64, |keys| keys[index]);
        let is_skipped = self.skip.is_some_and(|skip| skip[index]);
        Candidate { value: cast(self.values[index]), position: if is_skipped { NOWHERE } else { position } }
    }
}

/// Like `Iterator::any`, but with no early exit to keep it from vectorising.
#[inline(always)]
fn any<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> bool {
    let mut found = false;
    for &value in values {
        found |= test(value);
    }
    found
}

/// Likewise for `Iterator::position`. If no value passes the test, it is past the end.
#[inline(always)]
fn first_where<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> usize {
    let mut first = u32::MAX;
    for (index, &value) in values.iter().enumerate() {
        first = first.min(index as u32 | u32::from(test(value)).wrapping_sub(1));
    }
    first as usize
}

impl<T: Ordered + Widen<Wide: Ordered>, const MAX: bool, O: Element> Reducer for Located<T, MAX, O> {
    type Value = T;
    type State = Candidate<T::Wide>;
    type Output = O;

    const IS_LOCATED: bool = !O::DTYPE.is_complex();

    #[inline(always)]
    fn identity() -> Self::State {
        Candidate { value: cast(T::worst::<MAX>()), position: NOWHERE }
    }

    fn neutral() -> Option<T> {
        Some(T::worst::<MAX>())
    }

    #[inline(always)]
    fn merge(a: Self::State, b: Self::State) -> Self::State {
        let wins =
            b.value.beats::<MAX>(a.value) | (!a.value.beats::<MAX>(b.value) & (b.position < a.position));
        if wins { b } else { a }
    }

    fn finish(state: Self::State) -> O {
        if O::DTYPE.is_complex() { cast(state.value) } else { cast(state.position) }
    }

    #[inline(always)]
    fn fold_row(mut state: Self::State, row: Row<T>, first: usize) -> Self::State {
        // In order, a tie never wins. Most rows of a long reduction have nothing better.
        let (in_order, best): (_, T) = (row.keys.is_none(), cast(state.value));
        if in_order && state.position != NOWHERE {
            let (blocks, rest) = row.values.as_chunks::<{ 2 * BLOCK }>();
            let mut has_better = any(rest, |value| value.beats::<MAX>(best));
            for block in blocks {
                prefetch_beyond(block);
                has_better |= any(block, |value| value.beats::<MAX>(best));
            }
            if !has_better {
                return state;
            }
        }
        let lead = extreme_lead::<T, T::Lead, MAX>(row.values, T::lead);
        if best.lead().beats::<MAX>(lead) {
            return state;
        }
        let leads = |value: T| (value.lead() == lead) | value.has_nan();
        if in_order && !T::DTYPE.is_complex() {
            let index = first_where(row.values, leads);
            let candidate = row.candidate(index, first + index);
            if candidate.position != NOWHERE {
                return Self::merge(state, candidate);
            }
        }
        for (block, values) in row.values.chunks(BLOCK).enumerate() {
            if values.first_chunk::<BLOCK>().is_none_or(|values| any(values, leads)) {
                for (index, _) in (block * BLOCK..).zip(values).filter(|(_, value)| leads(**value)) {
                    state = Self::merge(state, row.candidate(index, first + index));
                }
            }
        }
        state
    }

    #[inline(always)]
    fn fold_run(mut state: Self::State, values: &[T], first: usize) -> Self::State {
        if values.len() >= 2 * BLOCK {
            return Self::fold_row(state, Row { values, skip: None, keys: None }, first);
        }
        if state.position == NOWHERE {
            state = Candidate { value: cast(values[0]), position: first as i64 };
        }
        let mut best: T = cast(state.value);
        // Most runs of a region have nothing better. The last block covers what the others leave.
        if let Some(last) = values.last_chunk::<8>() {
            let may_win = |block: &[T; 8]| any(block, |value| !best.is_beyond::<MAX>(value));
            if !values.as_chunks().0.iter().fold(may_win(last), |found, block| found | may_win(block)) {
                return state;
            }
        }
        for (position, &value) in (first as i64..).zip(values) {
            // Most values fail the first test, which is one comparison.
            if !best.is_beyond::<MAX>(value) && value.beats::<MAX>(best) {
                (best, state) = (value, Candidate { value: cast(value), position });
            }
        }
        state
    }

    #[inline(always)]
    fn fold_columns<const N: usize>(states: &mut [Self::State], rows: [Row<T>; N], first: usize) {
        if rows[0].keys.is_some() || rows[0].skip.is_some() {
            return Self::fold_marked_columns(states, &rows, first);
        }
        let rows = rows.map(|row| &row.values[..states.len()]);
        for i in 0..states.len() {
            let (mut best, mut place) = (rows[0][i], 0_u32);
            for (index, row) in rows[1..].iter().enumerate() {
                let wins = row[i].beats::<MAX>(best);
                best = select_unpredictable(wins, row[i], best);
                place = select_unpredictable(wins, index as u32 + 1, place);
            }
            let (state, value): (_, T::Wide) = (states[i], cast(best));
            let wins = value.beats::<MAX>(state.value) | (state.position == NOWHERE);
            states[i] = Candidate {
                value: select_unpredictable(wins, value, state.value),
                position: select_unpredictable(wins, first as i64 + i64::from(place), state.position),
            };
        }
    }
}

impl<T: Ordered + Widen<Wide: Ordered>, const MAX: bool, O: Element> Located<T, MAX, O> {
    /// For rows with keys or values to skip.
    #[inline(never)]
    fn fold_marked_columns(states: &mut [Candidate<T::Wide>], rows: &[Row<T>], first: usize) {
        for (counted, row) in (first..).zip(rows) {
            for (i, (state, &value)) in states.iter_mut().zip(row.values).enumerate() {
                if !state.value.beats::<MAX>(cast(value)) {
                    *state = Self::merge(*state, row.candidate(i, counted));
                }
            }
        }
    }
}

/// The position of the extremum of the floats that are not NaN. They come in order, with no keys.
pub struct LocatedNumber<T, const MAX: bool>(PhantomData<T>);

impl<T: Ordered + Widen<Wide: Ordered>, const MAX: bool> Reducer for LocatedNumber<T, MAX> {
    type Value = T;
    type State = Candidate<T::Wide>;
    type Output = i64;

    #[inline(always)]
    fn identity() -> Self::State {
        Located::<T, MAX, i64>::identity()
    }

    fn neutral() -> Option<T> {
        None
    }

    #[inline(always)]
    fn merge(a: Self::State, b: Self::State) -> Self::State {
        Located::<T, MAX, i64>::merge(a, b)
    }

    fn finish(state: Self::State) -> i64 {
        state.position
    }

    #[inline(always)]
    fn fold_row(state: Self::State, row: Row<T>, first: usize) -> Self::State {
        let lead = <ExtremeNumber<T, MAX> as Monoid>::fold(row.values);
        if !state.yields_to::<MAX>(cast(lead)) {
            return state;
        }
        let index = first_where(row.values, |value| value == lead);
        if index < row.values.len() { row.candidate(index, first + index) } else { state }
    }

    #[inline(always)]
    fn fold_columns<const N: usize>(states: &mut [Self::State], rows: [Row<T>; N], first: usize) {
        let rows = rows.map(|row| &row.values[..states.len()]);
        for (block, states) in states.chunks_mut(COLUMNS).enumerate() {
            let rows = rows.map(|row| &row[block * COLUMNS..][..states.len()]);
            let lead = |i: usize| {
                rows.iter()
                    .map(|row| row[i])
                    .fold(T::worst::<MAX>(), <ExtremeNumber<T, MAX> as Monoid>::merge)
            };
            // Far down a column, few rows have anything better.
            if !(0..states.len()).fold(false, |found, i| found | states[i].yields_to::<MAX>(cast(lead(i)))) {
                continue;
            }
            for (i, state) in states.iter_mut().enumerate() {
                let (lead, mut position) = (lead(i), NOWHERE);
                for index in (0..N).rev() {
                    position = select_unpredictable(rows[index][i] == lead, (first + index) as i64, position);
                }
                let wins = state.yields_to::<MAX>(cast(lead));
                *state = Candidate {
                    value: select_unpredictable(wins, cast(lead), state.value),
                    position: select_unpredictable(wins, position, state.position),
                };
            }
        }
    }
}
