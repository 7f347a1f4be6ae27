//! One thread's packed points, and the tiles of results that it makes from them.

use std::ops::Range;

use super::points::Points;
use super::strip::{PANEL_BYTES, STRIP, Strips, Term};
use crate::cpu::reducers::{Register, norm};
use crate::cpu::scratch::Scratch;
use crate::dtype::{Element, cast};
use crate::op::lanes::vectorized;
use crate::plan::Measure;

/// Terms that are added in their own type before they join an `f64` total. Sixteen roundings stay within the
/// accuracy of an `f32` sum; a norm's is wider, and its root halves the error.
const SHORT_RUN: usize = 16;
const LONG_RUN: usize = 128;

/// What is folded for each pair.
pub struct Terms<T> {
    pub measure: Measure,
    /// Whether a sum need only be as accurate as `cdist`.
    pub is_distance: bool,
    /// Whether the second half of the features are the twins of the first. A square is then the product of a
    /// difference with its twin's.
    pub has_twins: bool,
    pub features: usize,
    /// One for each feature, or none.
    pub weights: Vec<T>,
}

impl<T: Term> Terms<T> {
    /// One term, or what a norm squares to get it.
    fn of(&self, feature: usize, u: T, v: T) -> f64 {
        let weight = self.weights.get(feature).copied().unwrap_or(T::one());
        let term = match self.measure {
            Measure::Norm => (u - v) * weight,
            Measure::Squares => (u - v) * weight * (u - v),
            Measure::Magnitudes | Measure::Greatest => (u - v).abs() * weight,
            Measure::Products => u * v,
        };
        term.into()
    }

    /// Whether a norm's term between these values and others that pass this test could underflow, and not be 0.
    fn has_tiny(&self, values: &[T]) -> bool {
        let weights = self.weights.iter().filter(|weight| !weight.is_zero());
        let least_weight = weights.fold(T::one(), |least, weight| least.min(weight.abs()));
        let least = least_norm::<T>() / T::epsilon() * T::from_f64(2.0) / least_weight;
        let is_tiny = move |x: T| (x.abs() < least) & (x != T::zero());
        self.measure == Measure::Norm
            && vectorized!(true, values.iter().fold(false, |found, &x| found | is_tiny(x)))
    }
}

pub struct Worker<'t, T> {
    terms: &'t Terms<T>,
    /// Padded to whole strips and panels. The padding holds zeros or earlier points, whose results are not used.
    rows: &'t mut [T],
    columns: &'t mut [T],
    /// Whether the rows and the columns have a value so small that the square of a difference might underflow.
    has_tiny: [bool; 2],
    partials: &'t mut [T],
    totals: &'t mut [f64],
}

impl<'t, T: Term> Worker<'t, T> {
    const PANEL: usize = PANEL_BYTES / size_of::<T>();

    /// The bytes that it needs for `block` columns, and for tiles of this size. All are whole panels and strips.
    pub fn bytes(features: usize, block: usize, [height, width]: [usize; 2]) -> usize {
        height * width * (size_of::<f64>() + size_of::<T>()) + (block + height) * features * size_of::<T>()
    }

    /// The scratch has [`Self::bytes`] for these sizes.
    pub fn new(terms: &'t Terms<T>, block: usize, tile: [usize; 2], scratch: &'t mut Scratch) -> Self {
        let room = scratch.zeroed::<u8>(Self::bytes(terms.features, block, tile));
        let results = tile[0] * tile[1];
        // Each part is whole cache lines, but for the last.
        let (totals, rest) = room.split_at_mut(results * size_of::<f64>());
        let (partials, points) = bytemuck::cast_slice_mut(rest).split_at_mut(results);
        let (columns, rows) = points.split_at_mut(block * terms.features);
        Self {
            terms,
            rows,
            columns,
            has_tiny: [false; 2],
            partials,
            totals: bytemuck::cast_slice_mut(totals),
        }
    }

    /// # Safety
    /// The nest has these points, and they are no more than a tile's rows.
    pub unsafe fn pack_rows(&mut self, parts: &[Points<T>], batch: usize, rows: Range<usize>) {
        let features = self.terms.features;
        for (points, first) in parts.iter().zip([0, features / 2]) {
            // SAFETY: the same contract.
            unsafe { points.copy(batch, rows.clone(), self.rows[first..].as_mut_ptr(), [features, 1]) };
        }
        self.has_tiny[0] = self.terms.has_tiny(self.rows);
    }

    /// # Safety
    /// The nest has these points, and they are no more than a block.
    pub unsafe fn pack_columns(&mut self, parts: &[Points<T>], batch: usize, columns: Range<usize>) {
        let panels = self.columns.chunks_exact_mut(Self::PANEL * self.terms.features);
        for (panel, start) in panels.zip(columns.clone().step_by(Self::PANEL)) {
            let columns = start..columns.end.min(start + Self::PANEL);
            for (points, first) in parts.iter().zip([0, panel.len() / 2]) {
                // SAFETY: the same contract.
                unsafe { points.copy(batch, columns.clone(), panel[first..].as_mut_ptr(), [1, Self::PANEL]) };
            }
        }
        self.has_tiny[1] = self.terms.has_tiny(self.columns);
    }

    /// The fold's results for the first `height` packed rows, and `width` packed columns from `first` on.
    pub fn fold(&mut self, height: usize, first: usize, width: usize) -> Register {
        let terms @ &Terms { measure, is_distance, has_twins, features, ref weights } = self.terms;
        let twin = if has_twins { features / 2 } else { 0 };
        let (padded_height, pitch) = (height.next_multiple_of(STRIP), width.next_multiple_of(Self::PANEL));
        let rows = &self.rows[..padded_height * features];
        let columns = &self.columns[first * features..][..pitch * features];
        let (partials, totals) =
            (&mut self.partials[..padded_height * pitch], &mut self.totals[..height * pitch]);

        let is_sum = !matches!(measure, Measure::Norm | Measure::Greatest);
        let run = match measure {
            Measure::Greatest => features,
            Measure::Magnitudes if is_distance => LONG_RUN / 2,
            _ if is_sum && size_of::<T>() < size_of::<f64>() => SHORT_RUN,
            _ => LONG_RUN,
        };
        // A norm's squares are fused with their additions.
        let fuses = is_distance && measure == Measure::Squares && weights.is_empty();
        let step = if fuses { Measure::Norm } else { measure };
        let (roots, mut is_finite) = (measure == Measure::Norm && features <= run, false);
        for start in (0..features - twin).step_by(run) {
            let part = start..(features - twin).min(start + run);
            is_finite = Strips {
                measure: step,
                rows,
                columns,
                features,
                twin,
                weights,
                run: part,
                roots,
                out: partials,
            }
            .fold();
            match start {
                0 if is_sum || features > run => update(totals, partials, |_, partial| partial.into()),
                0 => {}
                _ => update(totals, partials, |total, partial| total + partial.into()),
            }
        }

        // The terms behind a result, for the few that left the range of `T` on the way.
        let terms_at = |index: usize| {
            let (row, column) = (index / pitch, index % pitch);
            let panel = &columns[column / Self::PANEL * Self::PANEL * features + column % Self::PANEL..];
            let pair = move |k: usize| (rows[row * features + k], panel[k * Self::PANEL]);
            (0..features - twin).map(move |k| {
                let ((u, v), (p, q)) = (pair(k), pair(k + twin));
                if has_twins { ((u - v) * (p - q)).into() } else { terms.of(k, u, v) }
            })
        };
        let partials = &mut partials[..height * pitch];
        if is_sum {
            let has_signs = measure == Measure::Products || has_twins || !weights.is_empty();
            let overflowed = move |total: f64| total.is_infinite() | (total.is_nan() & has_signs);
            mend(totals, overflowed, |index| terms_at(index).sum());
            return padded(totals, pitch - width);
        }
        if measure == Measure::Norm && !(roots && is_finite && self.has_tiny == [false; 2]) {
            if !roots {
                update(partials, totals, |_, total| cast::<f64, T>(total).sqrt());
            }
            let least = if self.has_tiny == [false; 2] { T::zero() } else { least_norm() };
            let is_spoilt = move |norm: T| (norm < least) | (norm == T::infinity());
            mend(partials, is_spoilt, |index| cast(norm(terms_at(index))));
        }
        padded(partials, pitch - width)
    }
}

/// Below this, a norm may have lost digits to squares that underflowed.
fn least_norm<T: Term>() -> T {
    (T::min_positive_value() / T::epsilon()).sqrt()
}

fn update<A: Copy, B: Copy>(values: &mut [A], others: &[B], new: impl Fn(A, B) -> A) {
    vectorized!(true, {
        for (value, &other) in values.iter_mut().zip(others) {
            *value = new(*value, other);
        }
    });
}

/// Replaces the results that are spoilt.
fn mend<T: Copy>(results: &mut [T], is_spoilt: impl Fn(T) -> bool + Copy, careful: impl Fn(usize) -> T) {
    let all = &*results;
    if vectorized!(true, all.iter().fold(false, |found, &result| found | is_spoilt(result))) {
        for (index, result) in results.iter_mut().enumerate().filter(|(_, result)| is_spoilt(**result)) {
            *result = careful(index);
        }
    }
}

fn padded<T: Element>(results: &mut [T], padding: usize) -> Register {
    Register { start: results.as_mut_ptr().cast(), gap: (padding * size_of::<T>()) as isize }
}
