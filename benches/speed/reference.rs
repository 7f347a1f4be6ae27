//! A case in plain `ndarray` code: what its result is checked against, and its time compared with.

use std::ops::Range;

use cuarray::Element;
use cuarray::prelude::*;
use ndarray::Dimension;

use crate::input::PERIOD;
use crate::{Outcome, timing};

/// Elements of work in each sample that is checked, and in the part that is timed.
const CHECKED_WORK: usize = 1 << 20;
const TIMED_WORK: usize = 1 << 25;

/// A type of result.
pub trait Value: Element {
    /// The error allowed, relative to the largest value. The tests, not these checks, hold the accuracy promises.
    const TOLERANCE: f64;

    fn wide(self) -> Complex64;
}

macro_rules! values {
    ($($type:ty, $tolerance:expr, $wide:expr;)*) => {$(
        impl Value for $type {
            const TOLERANCE: f64 = $tolerance;

            fn wide(self) -> Complex64 {
                $wide(self).into()
            }
        }
    )*};
}
values! {
    bool, 0.0, f64::from;
    u8, 0.0, f64::from;
    bf16, 2e-2, f64::from;
    i32, 0.0, f64::from;
    i64, 0.0, |x| x as f64;
    u64, 0.0, |x| x as f64;
    f16, 2e-3, f64::from;
    f32, 1e-4, f64::from;
    f64, 1e-10, f64::from;
    Complex32, 1e-4, |z: Self| Complex64::new(z.re.into(), z.im.into());
    Complex64, 1e-10, Complex64::from;
}

/// How the whole result follows from the reference's results on some rows.
#[derive(Clone, Copy)]
pub enum Check {
    /// Each row gives one row of the result. The first, middle and last few are checked.
    Rows,
    /// The rows after the first [`PERIOD`] repeat them, and change nothing.
    FirstPeriod,
    /// The rows' results add up.
    Sum,
    RootMeanSquare,
}

/// Runs on any range of `rows`, which are whatever the work can be split along.
pub struct Reference<Inputs, Run> {
    pub check: Check,
    pub rows: usize,
    /// Elements of work in a row.
    pub work: usize,
    /// Makes the inputs of a range of rows, which is not timed.
    pub inputs: Inputs,
    pub run: Run,
}

/// A [`Reference`], whatever its types.
pub trait Oracle {
    /// `fetch` gives a range of the result's rows, or all of it.
    fn verify(
        &self,
        tolerance: f64,
        fetch: &dyn Fn(Option<Range<usize>>) -> Result<Vec<Complex64>>,
    ) -> Outcome;

    /// Seconds for all the rows, and whether that is scaled up from fewer.
    fn seconds(&self) -> (f64, bool);
}

impl<H, V, D, Inputs, Run> Oracle for Reference<Inputs, Run>
where
    V: Value,
    D: Dimension,
    Inputs: Fn(Range<usize>) -> H,
    Run: Fn(&H) -> ndarray::Array<V, D>,
{
    fn verify(
        &self,
        tolerance: f64,
        fetch: &dyn Fn(Option<Range<usize>>) -> Result<Vec<Complex64>>,
    ) -> Outcome {
        let on =
            |rows| (self.run)(&(self.inputs)(rows)).iter().map(|x| x.wide()).collect::<ndarray::Array1<_>>();
        let total = |term: &dyn Fn(usize) -> ndarray::Array1<Complex64>| {
            let (periods, rest) = ((self.rows - 1) / PERIOD, (self.rows - 1) % PERIOD + 1);
            if periods == 0 {
                term(rest)
            } else {
                term(PERIOD) * Complex64::from(periods as f64) + term(rest)
            }
        };
        let expected = match self.check {
            Check::Rows => {
                let len = (CHECKED_WORK / self.work).clamp(1, self.rows);
                let mut starts = vec![0, (self.rows - len) / 2, self.rows - len];
                starts.dedup();
                return starts.into_iter().map(|start| start..start + len).try_for_each(|rows| {
                    compare(&fetch(Some(rows.clone()))?, &on(rows.clone()).to_vec(), tolerance)
                        .map_err(|error| format!("in rows {rows:?}, {error}").into())
                });
            }
            Check::FirstPeriod => on(0..self.rows.min(PERIOD)),
            Check::Sum => total(&|len| on(0..len)),
            Check::RootMeanSquare => {
                total(&|len| on(0..len).mapv(|x| x * x * len as f64)).mapv(|x| (x / self.rows as f64).sqrt())
            }
        };
        compare(&fetch(None)?, &expected.to_vec(), tolerance)
    }

    fn seconds(&self) -> (f64, bool) {
        let len = (TIMED_WORK / self.work).clamp(1, self.rows);
        let inputs = (self.inputs)(0..len);
        (timing::host_seconds(|| (self.run)(&inputs)) * self.rows as f64 / len as f64, len < self.rows)
    }
}

pub fn compare(found: &[Complex64], expected: &[Complex64], tolerance: f64) -> Outcome {
    if found.len() != expected.len() {
        return Err(format!("there are {} elements, not {}", found.len(), expected.len()).into());
    }
    let allowed = tolerance * expected.iter().map(|x| x.l1_norm()).fold(0.0, f64::max);
    let agrees = |i: usize| (found[i] - expected[i]).l1_norm() <= allowed;
    let mut wrong = (0..found.len()).filter(|&i| !agrees(i));
    let Some(i) = wrong.next() else { return Ok(()) };
    let (others, len) = (wrong.count(), found.len());
    Err(format!("element {i} is {}, not {}; {others} more of {len} are wrong", found[i], expected[i]).into())
}
