//! Least and greatest values, and where they are. `MAX` says which.

use std::hint::select_unpredictable;
use std::marker::PhantomData;

use num_complex::Complex;

use super::monoid::{Monoid, fold_lanes, keep_wide};
use super::sum::Widen;
use super::{Reducer, Row};
use crate::cpu::lookahead::prefetch_beyond;
use crate::dtype::{DType, Element, cast};

/// A type with NumPy's order for extrema, in which NaN beats everything.
pub trait Ordered: Element {
    /// What is compared first.
    type Lead: Ordered + PartialOrd;

    /// The value that beats none.
    fn worst<const MAX: bool>() -> Self;

    /// NaN if the value has one.
    fn lead(self) -> Self::Lead;

    fn has_nan(self) -> bool;

    /// Whether neither has a NaN and this is the greater.
    fn exceeds(self, other: Self) -> bool;

    #[inline(always)]
    fn is_beyond<const MAX: bool>(self, other: Self) -> bool {
        if MAX { self.exceeds(other) } else { other.exceeds(self) }
    }

    #[inline(always)]
    fn beats<const MAX: bool>(self, other: Self) -> bool {
        (self.is_beyond::<MAX>(other) | self.has_nan()) & !other.has_nan()
    }
}

macro_rules! ordered {
    ($($($type:ty),+ => $least:expr, $greatest:expr;)*) => {$($(
        impl Ordered for $type {
            type Lead = Self;

            #[inline(always)]
            fn worst<const MAX: bool>() -> Self {
                if MAX { $least } else { $greatest }
            }

            #[inline(always)]
            fn lead(self) -> Self {
                self
            }

            #[inline(always)]
            fn has_nan(self) -> bool {
                self.partial_cmp(&self).is_none()
            }

            #[inline(always)]
            fn exceeds(self, other: Self) -> bool {
                self.gt(&other)
            }
        }
    )+)*};
}

ordered! {
    bool => false, true;
    i8, i16, i32, i64, u8, u16, u32, u64 => Self::MIN, Self::MAX;
    f32, f64 => Self::NEG_INFINITY, Self::INFINITY;
}

impl<T: Ordered + PartialOrd> Ordered for Complex<T>
where
    Self: Element,
{
    type Lead = T;

    #[inline(always)]
    fn worst<const MAX: bool>() -> Self {
        Self::new(T::worst::<MAX>(), T::worst::<MAX>())
    }

    #[inline(always)]
    fn lead(self) -> T {
        if self.im.has_nan() { self.im } else { self.re }
    }

    #[inline(always)]
    fn has_nan(self) -> bool {
        self.re.has_nan() | self.im.has_nan()
    }

    #[inline(always)]
    fn exceeds(self, other: Self) -> bool {
        (self.re > other.re) | ((self.re == other.re) & (self.im > other.im))
    }
}

/// The extremum of real values.
pub struct Extremum<T, const MAX: bool>(PhantomData<T>);

impl<T: Ordered, const MAX: bool> Monoid for Extremum<T, MAX> {
    type Value = T;
    type State = T;
    type Output = T;

    const IS_FINISHED: bool = true;

    #[inline(always)]
    fn neutral() -> T {
        T::worst::<MAX>()
    }

    #[inline(always)]
    fn lift(value: T) -> T {
        value
    }

    #[inline(always)]
    fn merge(state: T, later: T) -> T {
        if later.is_beyond::<MAX>(state) | later.has_nan() { later } else { state }
    }

    fn finish(state: T) -> T {
        state
    }

    #[inline(always)]
    fn fold(values: &[T]) -> T {
        extreme_lead::<T, T, MAX>(values, |value| value)
    }

    /// A comparison with NaN fails, so NaN needs no test of its own.
    #[inline(always)]
    fn fold_numbers(values: &[T], _: impl Fn(T) -> T) -> T {
        let merge = |state: T, later: T| if later.is_beyond::<MAX>(state) { later } else { state };
        fold_lanes(values, T::worst::<MAX>(), |value| value, merge)
    }

    #[inline(always)]
    fn is_settled(state: T) -> bool {
        T::DTYPE == DType::Bool && state != T::worst::<MAX>()
    }
}

#[inline(always)]
fn extreme_lead<T: Copy, L: Ordered, const MAX: bool>(values: &[T], lead: impl Fn(T) -> L) -> L {
    let merge = <Extremum<L, MAX> as Monoid>::merge;
    if const { L::DTYPE.is_inexact() } {
        return fold_lanes(values, L::worst::<MAX>(), lead, merge);
    }
    if const { size_of::<T>() == 1 }
        && let Some(last) = values.last_chunk::<128>()
    {
        // Bytes in the same order. A value may count twice, so the last block covers what the others leave.
        let flip = if matches!(L::DTYPE, DType::I8) { 0x80 } else { 0 };
        let merge = |a: u8, b: u8| if MAX { a.max(b) } else { a.min(b) };
        let byte = |value: T| cast::<L, u8>(lead(value)) ^ flip;
        let mut lanes = [0; 128];
        for i in 0..lanes.len() {
            lanes[i] = byte(last[i]);
        }
        for block in values.as_chunks::<128>().0 {
            for i in 0..lanes.len() {
                lanes[i] = merge(lanes[i], byte(block[i]));
            }
        }
        return cast(keep_wide(lanes).into_iter().fold(<u8 as Ordered>::worst::<MAX>(), merge) ^ flip);
    }
    if const { matches!(L::DTYPE, DType::Bool) } {
        let count: u32 = values.iter().map(|&value| cast::<L, u32>(lead(value))).sum();
        return cast(if MAX { count > 0 } else { count as usize == values.len() });
    }
    // The compiler may reorder integers by itself.
    let mut state = L::worst::<MAX>();
    for &value in values {
        state = merge(state, lead(value));
    }
    state
}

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

/// Likewise for `Iterator::position`. Some value passes the test.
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
        if const { matches!(T::DTYPE, DType::F32 | DType::F64) }
            && rows[0].keys.is_none()
            && rows[0].skip.is_some()
        {
            return Self::fold_columns_with_skips(states, rows, first);
        }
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
    /// For rows that are in order, and all have values to skip.
    #[inline(always)]
    fn fold_columns_with_skips<const N: usize>(
        states: &mut [Candidate<T::Wide>],
        rows: [Row<T>; N],
        first: usize,
    ) {
        const NONE: u32 = u32::MAX;
        let skips = rows.map(|row| &row.skip.unwrap_or_default()[..states.len()]);
        let rows = rows.map(|row| &row.values[..states.len()]);
        for (i, state) in states.iter_mut().enumerate() {
            let (mut best, mut place) = (T::worst::<MAX>(), NONE);
            for index in 0..N {
                // SAFETY: all the rows have been cut to the length of the states.
                let (value, skips) =
                    unsafe { (*rows[index].get_unchecked(i), *skips[index].get_unchecked(i)) };
                let wins = !skips & (value.beats::<MAX>(best) | (place == NONE));
                best = select_unpredictable(wins, value, best);
                place = select_unpredictable(wins, index as u32, place);
            }
            let value: T::Wide = cast(best);
            let wins = (place != NONE) & (value.beats::<MAX>(state.value) | (state.position == NOWHERE));
            *state = Candidate {
                value: select_unpredictable(wins, value, state.value),
                position: select_unpredictable(wins, first as i64 + i64::from(place), state.position),
            };
        }
    }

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
