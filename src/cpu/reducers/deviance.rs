//! The sum of squared deviations from the mean.

use std::hint::select_unpredictable;
use std::marker::PhantomData;

use super::monoid::{fold_tree, keep_wide};
use super::{Reducer, Row};
use crate::dtype::Element;

const LANES: usize = 16;

pub struct Deviance<T>(PhantomData<T>);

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

/// The sums of the deviations from `pivot` and of their squares, over the values that are not skipped.
#[inline(always)]
fn sums<T: Copy + Into<f64>, const SKIPS: bool>(pivot: f64, values: &[T], skip: &[bool]) -> (f64, f64) {
    let (blocks, rest) = values.as_chunks::<LANES>();
    let (mut sums, mut squares) = ([0.0; LANES], [0.0; LANES]);
    for (index, block) in blocks.iter().enumerate() {
        let skip = if SKIPS { skip.as_chunks::<LANES>().0[index] } else { [false; LANES] };
        for lane in 0..LANES {
            let deviation = select_unpredictable(skip[lane], 0.0, block[lane].into() - pivot);
            sums[lane] += deviation;
            squares[lane] += deviation * deviation;
        }
    }
    let total =
        |lanes: [f64; LANES]| fold_tree(std::array::from_fn(|i| lanes[i] + lanes[i + 8]), |a, b| a + b);
    let (mut sum, mut squares) = (total(keep_wide(sums)), total(keep_wide(squares)));
    for (index, &value) in (blocks.len() * LANES..).zip(rest) {
        let deviation = if SKIPS && skip[index] { 0.0 } else { value.into() - pivot };
        sum += deviation;
        squares += deviation * deviation;
    }
    (sum, squares)
}

impl<T: Element + Into<f64>> Reducer for Deviance<T> {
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
        let Some(first) = skip.map_or(Some(0), |skip| skip.iter().position(|&skip| !skip)) else {
            return state;
        };
        let skipped: u32 = skip.map_or(0, |skip| skip.iter().map(|&skip| u32::from(skip)).sum());
        let count = (values.len() - skipped as usize) as f64;
        // About one of the values, cancellation costs at most a factor of the row's length. That is nothing to
        // `f32` input; `f64` gets a second pass, about the mean.
        let mut moments = Moments { pivot: values[first].into(), ..Moments::default() };
        for _ in 0..size_of::<T>() / size_of::<f32>() {
            let pivot = moments.pivot + moments.offset;
            let (sum, squares) = match skip.filter(|_| skipped > 0) {
                Some(skip) => sums::<T, true>(pivot, values, skip),
                None => sums::<T, false>(pivot, values, &[]),
            };
            moments = Moments::new(count, pivot, sum, squares);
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
            fold(states, values, |_, _| true);
        }
    }
}
