//! The sum of squared deviations from the mean.

use std::hint::select_unpredictable;
use std::marker::PhantomData;

use super::monoid::{fold_tree, keep_wide};
use super::{Reducer, Row};
use crate::cpu::lookahead::prefetch;
use crate::cpu::tuning::PREFETCH_BYTES;
use crate::dtype::Element;

const LANES: usize = 16;

/// With `WITHOUT_NAN`, it skips NaN without being told where it is.
pub struct Deviance<T, const WITHOUT_NAN: bool>(PhantomData<T>);

#[derive(Clone, Copy, Default)]
pub struct Moments {
    count: f64,
    /// The mean is `pivot + offset`. Kept apart, they hold the digits that a large mean would round away.
    pivot: f64,
    offset: f64,
    deviance: f64,
}

impl Moments {
    /// From the sums of the values' differences from `pivot`, and of their squares.
    #[inline(always)]
    fn new(count: f64, pivot: f64, sum: f64, squares: f64) -> Self {
        let offset = sum * (1.0 / count);
        let overflowed = (squares == f64::INFINITY) & sum.is_finite();
        let deviance = if overflowed { squares } else { squares - sum * offset };
        Self { count, pivot, offset, deviance: if deviance < 0.0 { 0.0 } else { deviance } }
    }

    /// Chan's formula.
    #[inline(always)]
    fn merge(self, later: Self) -> Self {
        let count = self.count + later.count;
        let step = (later.pivot - self.pivot) + (later.offset - self.offset);
        let shift = step * (later.count / count);
        let deviance = self.deviance + later.deviance + step * shift * self.count;
        let both = Self { count, pivot: self.pivot, offset: self.offset + shift, deviance };
        if later.count == 0.0 {
            self
        } else if self.count == 0.0 {
            later
        } else {
            both
        }
    }
}

/// The moments of the values that are not skipped, of which there is at least one.
#[inline(always)]
fn about<T: Copy + Into<f64>, const SKIPS: bool, const WITHOUT_NAN: bool>(
    pivot: f64,
    values: &[T],
    skip: &[bool],
) -> Moments {
    let (blocks, rest) = values.as_chunks::<LANES>();
    let [mut skipped, mut sums, mut squares] = [[0.0; LANES]; 3];
    let add = |value: f64, skip: bool, [skipped, sum, squares]: [&mut f64; 3]| {
        let skip = skip | (WITHOUT_NAN && value.is_nan());
        let deviation = select_unpredictable(skip, 0.0, value - pivot);
        if SKIPS || WITHOUT_NAN {
            *skipped += select_unpredictable(skip, 1.0, 0.0);
        }
        *sum += deviation;
        *squares += deviation * deviation;
    };
    for (index, block) in blocks.iter().enumerate() {
        // This is the slowest fold of a tile, and so has the time to fetch all of the next.
        prefetch(block.as_ptr() as usize + size_of_val(values).max(PREFETCH_BYTES), size_of_val(block));
        let skip = if SKIPS { skip.as_chunks::<LANES>().0[index] } else { [false; LANES] };
        // A copy cannot alias the sums, which may then stay in registers.
        let block = *block;
        for lane in 0..LANES {
            add(
                block[lane].into(),
                SKIPS && skip[lane],
                [&mut skipped[lane], &mut sums[lane], &mut squares[lane]],
            );
        }
    }
    let total = |lanes: [f64; LANES]| {
        let lanes = keep_wide(lanes);
        fold_tree(std::array::from_fn(|i| lanes[i] + lanes[i + 8]), |a, b| a + b)
    };
    let mut totals = [if SKIPS || WITHOUT_NAN { total(skipped) } else { 0.0 }, total(sums), total(squares)];
    for (index, &value) in (blocks.len() * LANES..).zip(rest) {
        add(value.into(), SKIPS && skip[index], totals.each_mut());
    }
    Moments::new(values.len() as f64 - totals[0], pivot, totals[1], totals[2])
}

impl<T: Element + Into<f64>, const WITHOUT_NAN: bool> Reducer for Deviance<T, WITHOUT_NAN> {
    type Value = T;
    type State = Moments;
    type Output = f64;

    #[inline(always)]
    fn identity() -> Moments {
        Moments::default()
    }

    fn neutral() -> Option<T> {
        None
    }

    #[inline(always)]
    fn merge(state: Moments, later: Moments) -> Moments {
        state.merge(later)
    }

    fn finish(state: Moments) -> f64 {
        state.deviance
    }

    #[inline(always)]
    fn fold_row(state: Moments, Row { values, skip, .. }: Row<T>, _: usize) -> Moments {
        let first = match skip {
            Some(skip) => skip.iter().position(|&skip| !skip),
            None => values.iter().position(|&value| !(WITHOUT_NAN && value.into().is_nan())),
        };
        let Some(first) = first else { return state };
        // About one of the values, cancellation costs at most a factor of the row's length. That is nothing to
        // `f32` input; `f64` gets a second pass, about the mean.
        let mut moments = Moments { pivot: values[first].into(), ..Moments::default() };
        for _ in 0..size_of::<T>() / size_of::<f32>() {
            let pivot = moments.pivot + moments.offset;
            moments = match skip {
                Some(skip) if !WITHOUT_NAN => about::<T, true, false>(pivot, values, skip),
                _ => about::<T, false, WITHOUT_NAN>(pivot, values, &[]),
            };
        }
        state.merge(moments)
    }

    #[inline(always)]
    fn fold_columns<const N: usize>(states: &mut [Moments], rows: [Row<T>; N], _: usize) {
        #[inline(always)]
        fn fold<T: Copy + Into<f64>, const N: usize>(
            states: &mut [Moments],
            values: [&[T]; N],
            is_kept: impl Fn(usize, usize) -> bool,
        ) {
            for i in 0..states.len() {
                let (mut count, mut pivot, mut sum, mut squares) = (0.0, 0.0, 0.0, 0.0);
                for (row, values) in values.iter().enumerate() {
                    let (value, is_kept) = (values[i].into(), is_kept(row, i));
                    pivot = if count == 0.0 { value } else { pivot };
                    let deviation = if is_kept { value - pivot } else { 0.0 };
                    count += if is_kept { 1.0 } else { 0.0 };
                    sum += deviation;
                    squares += deviation * deviation;
                }
                states[i] = states[i].merge(Moments::new(count, pivot, sum, squares));
            }
        }
        let len = states.len();
        let values = rows.map(|row| &row.values[..len]);
        if rows[0].skip.is_some() {
            let skip = rows.map(|row| &row.skip.unwrap_or_default()[..len]);
            fold(states, values, |row, i| !skip[row][i]);
        } else {
            fold(states, values, |row, i| !(WITHOUT_NAN && values[row][i].into().is_nan()));
        }
    }
}
