//! One thread's packed points, and the tiles of results that it makes from them.

use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

use super::points::Points;
use super::strip::{PANEL_BYTES, Real, STRIP, Strips};
use crate::cpu::reducers::{Register, norm};
use crate::cpu::scratch::Scratch;
use crate::dtype::{Element, cast};
use crate::op::lanes::vectorized;
use crate::plan::{Formula, Measure};

/// Terms that are added in their own type before they join an `f64` total. Sixteen roundings stay within the
/// accuracy of an `f32` sum; a norm's is wider, and its root halves the error.
const SHORT_RUN: usize = 16;
const LONG_RUN: usize = 128;

/// Zeroed elements.
struct Zeroed<T>(Scratch, usize, PhantomData<T>);

impl<T: Real> Zeroed<T> {
    fn new(len: usize) -> Self {
        let mut scratch = Scratch::new(len * size_of::<T>());
        // SAFETY: that is its size.
        unsafe { scratch.at(0).cast::<T>().write_bytes(0, len) };
        Self(scratch, len, PhantomData)
    }

    fn get(&mut self) -> &mut [T] {
        // SAFETY: `new` initialised them.
        unsafe { slice::from_raw_parts_mut(self.0.at(0).cast(), self.1) }
    }
}

pub struct Worker<T> {
    measure: Measure,
    features: usize,
    /// Padded to whole strips and panels. The padding holds zeros or earlier points, whose results are not used.
    rows: Zeroed<T>,
    columns: Zeroed<T>,
    /// Whether the rows and the columns have a value so small that the square of a difference might underflow.
    has_tiny: [bool; 2],
    partials: Zeroed<T>,
    totals: Zeroed<f64>,
}

impl<T: Real> Worker<T> {
    const PANEL: usize = PANEL_BYTES / size_of::<T>();

    /// Has room for `block` columns, and for tiles of this size. All are whole panels and strips.
    pub fn new(formula: &Formula, features: usize, block: usize, [height, width]: [usize; 2]) -> Self {
        Self {
            measure: formula.measure,
            features,
            rows: Zeroed::new(height * features),
            columns: Zeroed::new(block * features),
            has_tiny: [false; 2],
            partials: Zeroed::new(height * width),
            totals: Zeroed::new(height * width),
        }
    }

    /// # Safety
    /// The nest has these points, and they are no more than a tile's rows.
    pub unsafe fn pack_rows(&mut self, points: &Points<T>, batch: usize, rows: Range<usize>) {
        // SAFETY: the same contract.
        unsafe { points.copy(batch, rows, self.rows.get().as_mut_ptr(), [self.features, 1]) };
        self.has_tiny[0] = self.measure == Measure::Norm && has_tiny(self.rows.get());
    }

    /// # Safety
    /// The nest has these points, and they are no more than a block.
    pub unsafe fn pack_columns(&mut self, points: &Points<T>, batch: usize, columns: Range<usize>) {
        let panels = self.columns.get().chunks_exact_mut(Self::PANEL * self.features);
        for (panel, start) in panels.zip(columns.clone().step_by(Self::PANEL)) {
            let columns = start..columns.end.min(start + Self::PANEL);
            // SAFETY: the same contract.
            unsafe { points.copy(batch, columns, panel.as_mut_ptr(), [1, Self::PANEL]) };
        }
        self.has_tiny[1] = self.measure == Measure::Norm && has_tiny(self.columns.get());
    }

    /// The fold's results for the first `height` packed rows, and `width` packed columns from `first` on.
    pub fn fold(&mut self, height: usize, first: usize, width: usize) -> Register {
        let (measure, features) = (self.measure, self.features);
        let (padded_height, pitch) = (height.next_multiple_of(STRIP), width.next_multiple_of(Self::PANEL));
        let rows = &self.rows.get()[..padded_height * features];
        let columns = &self.columns.get()[first * features..][..pitch * features];
        let (partials, totals) =
            (&mut self.partials.get()[..padded_height * pitch], &mut self.totals.get()[..height * pitch]);

        let is_sum = !matches!(measure, Measure::Norm | Measure::Greatest);
        let run = match measure {
            Measure::Greatest => features,
            _ if is_sum && size_of::<T>() < size_of::<f64>() => SHORT_RUN,
            _ => LONG_RUN,
        };
        for start in (0..features).step_by(run) {
            Strips { measure, rows, columns, features, run: start..features.min(start + run), out: partials }
                .fold();
            match start {
                0 if is_sum || features > run => update(totals, partials, |_, partial| partial.into()),
                0 => {}
                _ => update(totals, partials, |total, partial| total + partial.into()),
            }
        }

        // The pairs of features behind a result, for the few that left the range of `T` on the way.
        let pairs = |index: usize| {
            let (row, column) = (index / pitch, index % pitch);
            let panel = &columns[column / Self::PANEL * Self::PANEL * features + column % Self::PANEL..];
            rows[row * features..][..features].iter().copied().zip(panel.iter().copied().step_by(Self::PANEL))
        };
        let partials = &mut partials[..height * pitch];
        if is_sum {
            let overflowed =
                move |total: f64| total.is_infinite() | (total.is_nan() & (measure == Measure::Products));
            mend(totals, overflowed, |index| pairs(index).map(|(u, v)| term(measure, u, v).into()).sum());
            return padded(totals, pitch - width);
        }
        if measure == Measure::Norm {
            if features > run {
                update(partials, totals, |_, total| cast(total));
            }
            let least = if self.has_tiny == [false; 2] { T::zero() } else { least_norm() };
            update(partials, totals, |squares, _| squares.sqrt());
            let is_spoilt = move |norm: T| (norm < least) | (norm == T::infinity());
            mend(partials, is_spoilt, |index| cast(norm(pairs(index).map(|(u, v)| (u - v).into()))));
        }
        padded(partials, pitch - width)
    }
}

fn term<T: Real>(measure: Measure, u: T, v: T) -> T {
    match measure {
        Measure::Norm | Measure::Squares => (u - v) * (u - v),
        Measure::Magnitudes | Measure::Greatest => (u - v).abs(),
        Measure::Products => u * v,
    }
}

/// Below this, a norm may have lost digits to squares that underflowed.
fn least_norm<T: Real>() -> T {
    (T::min_positive_value() / T::epsilon()).sqrt()
}

/// Whether a difference between these values and others that pass this test could be that small, and not 0.
fn has_tiny<T: Real>(values: &[T]) -> bool {
    let least = least_norm::<T>() / T::epsilon() * T::from_f64(2.0);
    vectorized!(true, values.iter().fold(false, |found, &x| found | ((x.abs() < least) & (x != T::zero()))))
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
