//! The `order` cases.

use std::ops::Range;

use cuarray::prelude::*;
use ndarray::{Array1, Array2, ArrayView1, Axis};

use super::Cases;
use super::reductions::by_columns;
use crate::Outcome;
use crate::bench::{Bench, Figures};
use crate::input::{Input, PERIOD};
use crate::reference::{Check, Oracle, Reference, Value};

const SIZE: usize = 1 << 26;

pub fn sorted(values: ArrayView1<f32>) -> Vec<f32> {
    let mut values = values.to_vec();
    values.sort_unstable_by(f32::total_cmp);
    values
}

fn positions(values: ArrayView1<f32>) -> Vec<i64> {
    let mut positions: Vec<i64> = (0..values.len() as i64).collect();
    positions.sort_by(|&a, &b| values[a as usize].total_cmp(&values[b as usize]));
    positions
}

pub fn sums(values: ArrayView1<f32>) -> Vec<f32> {
    let add = |sum: &mut f64, &value| {
        *sum += f64::from(value);
        Some(*sum as f32)
    };
    values.iter().scan(0.0, add).collect()
}

pub fn median(values: ArrayView1<f32>) -> f32 {
    let mut values: Vec<_> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    let len = values.len();
    let (lower, &mut middle, _) = values.select_nth_unstable_by(len / 2, f32::total_cmp);
    if len % 2 == 1 { middle } else { lower.iter().copied().fold(f32::MIN, f32::max).midpoint(middle) }
}

/// Each row of the input gives one of the result.
pub fn by_rows<V: Value>(x: &Input<f32>, each: fn(ArrayView1<f32>) -> Vec<V>) -> impl Oracle {
    let run = move |x: &Array2<f32>| x.rows().into_iter().flat_map(each).collect::<Array1<_>>();
    Reference { check: Check::Rows, rows: x.shape()[0], work: x.shape()[1], inputs: |rows| x.rows(rows), run }
}

/// For a result too long to make again on the host: `sample` is a few elements of it, or a summary.
struct Sampled<Sample, Whole> {
    sample: Sample,
    whole: Whole,
}

impl<Sample: Fn() -> Vec<f32>, Whole: Oracle> Oracle for Sampled<Sample, Whole> {
    fn verify(
        &self,
        tolerance: f64,
        fetch: &dyn Fn(Option<Range<usize>>) -> Result<Vec<Complex64>>,
    ) -> Outcome {
        let run = |(): &()| Array1::from((self.sample)());
        Reference { check: Check::FirstPeriod, rows: 1, work: 1, inputs: |_| (), run }
            .verify(tolerance, fetch)
    }

    fn seconds(&self) -> (f64, bool) {
        self.whole.seconds()
    }
}

/// The values of the given ranks in a vector that repeats every [`PERIOD`].
fn ranked(x: &Input<f32>, ranks: impl Iterator<Item = usize>) -> Vec<f32> {
    let (size, period) = (x.size(), x.flat(0..x.size().min(PERIOD)));
    let (order, mut end) = (positions(period.view()), 0);
    let occurrences = |&position: &i64| {
        end += (size - position as usize).div_ceil(PERIOD);
        end
    };
    let ends: Vec<_> = order.iter().map(occurrences).collect();
    ranks.map(|rank| period[order[ends.partition_point(|&end| end <= rank)] as usize]).collect()
}

/// Results of a whole vector are checked at every so many elements.
const STEP: usize = 1009;

fn vector(b: &Bench, size: usize) -> Outcome<Input<f32>> {
    b.normal(&[1, b.fit(size, 2)])
}

fn time_sampled(
    b: &Bench,
    bytes: usize,
    call: impl FnMut() -> Result<Array<f32>>,
    sample: impl Fn() -> Vec<f32>,
    whole: impl Oracle,
) -> Outcome<Figures> {
    b.time_call(
        bytes,
        call,
        |all| (all.reshape([-1]).slice(s![..;STEP]) * 1.0).eval(),
        &Sampled { sample, whole },
    )
}

pub fn yardstick(cases: &mut Cases) {
    cases.add("order/cumsum", |b| {
        let x = vector(b, SIZE)?;
        let sample = || sums(x.flat(0..x.size()).view()).into_iter().step_by(STEP).collect();
        time_sampled(b, 8 * x.size(), || x.cumsum(1).eval(), sample, by_rows(&x, sums))
    });
    cases.add("order/cumsum_columns", |b| {
        let x = b.normal::<f32>(&b.shape([8192, 8192]))?;
        let oracle = by_columns(&x, |x| x.columns().into_iter().flat_map(sums).collect());
        b.time_call(8 * x.size(), || x.cumsum(0).eval(), |sums| sums.t().eval(), &oracle)
    });
    cases.add("order/sort", |b| {
        let x = vector(b, SIZE)?;
        let sample = || ranked(&x, (0..x.size()).step_by(STEP));
        time_sampled(b, 8 * x.size(), || x.sort(1).eval(), sample, by_rows(&x, sorted))
    });
    cases.add("order/sort_rows", |b| {
        let x = b.normal::<f32>(&b.shape([65536, 1024]))?;
        b.time(8 * x.size(), || x.sort(1), &by_rows(&x, sorted))
    });
    cases.add("order/argsort_rows", |b| {
        let x = b.normal::<f32>(&b.shape([65536, 1024]))?;
        b.time(12 * x.size(), || x.argsort(1), &by_rows(&x, positions))
    });
    cases.add("order/median", |b| {
        let x = vector(b, SIZE + 1)?;
        let sample = || {
            let middle = ranked(&x, [(x.size() - 1) / 2, x.size() / 2].into_iter());
            vec![middle[0].midpoint(middle[1])]
        };
        b.time(
            4 * x.size(),
            || x.median(..),
            &Sampled { sample, whole: by_rows(&x, |row| vec![median(row)]) },
        )
    });
    cases.add("order/nanmedian_31x2048x1024_axis0", |b| {
        let x = b.with_nans(&[31, b.fit(2048, 31 * 1024), 1024], 100)?;
        b.time(4 * x.size(), || x.nanmedian(0), &by_columns(&x, |x| x.map_axis(Axis(0), median)))
    });
    cases.add("order/compress_half", |b| {
        let x = vector(b, SIZE)?;
        let positive =
            |values: ArrayView1<f32>| values.iter().copied().filter(|&x| x > 0.0).collect::<Vec<_>>();
        let sample = || positive(x.flat(0..x.size()).view()).into_iter().step_by(STEP).collect();
        time_sampled(b, 6 * x.size(), || x.compress(x.greater(0.0)), sample, by_rows(&x, positive))
    });
}
