//! Reductions of the whole, of each row and of each column.

use cuarray::prelude::*;
use ndarray::{Array2, Axis};

use super::table::Table;

/// Folds in the order of memory.
fn fold<T: Copy, S: Copy, U>(
    x: &Array2<T>,
    axis: Option<usize>,
    start: S,
    step: impl Fn(S, T) -> S,
    finish: impl Fn(S) -> U,
) -> Vec<U> {
    let line = |values: &[T]| finish(values.iter().fold(start, |state, &x| step(state, x)));
    let values = x.as_slice().expect("it is row-major");
    if axis != Some(0) {
        return values.chunks(if axis.is_none() { x.len() } else { x.ncols() }).map(line).collect();
    }
    let mut states = vec![start; x.ncols()];
    for row in values.chunks(x.ncols()) {
        states.iter_mut().zip(row).for_each(|(state, &x)| *state = step(*state, x));
    }
    states.into_iter().map(finish).collect()
}

/// The count, the sum and the sum of squares.
type Moments = (f64, f64, f64);

fn moments((count, sum, squares): Moments, x: f32) -> Moments {
    let x = f64::from(x);
    (count + 1.0, sum + x, squares + x * x)
}

fn variance((count, sum, squares): Moments) -> f64 {
    squares / count - (sum / count).powi(2)
}

/// The best value, its position, and the next position.
type Best = (f32, i64, i64);

fn best((value, at, next): Best, x: f32, is_better: bool) -> Best {
    if is_better { (x, next, next + 1) } else { (value, at, next + 1) }
}

pub fn add(table: &mut Table) {
    macro_rules! rows {
        ($($name:literal, $read:literal, |$d:ident| $input:expr => $op:ident($($ddof:literal)?), $plain:expr;)*) => {$(
            for (part, axis) in [("all", None), ("rows", Some(1)), ("columns", Some(0))] {
                let call = move |$d: &super::Data| match axis {
                    None => $input.$op(.. $(, $ddof)?),
                    Some(axis) => $input.$op(axis $(, $ddof)?),
                };
                let name = format!("reduce/{}{}/{part}", $name, stringify!($op));
                table.row(&name, $read, call, move |$d| $plain(&$input.host, axis));
            }
        )*};
    }
    macro_rules! by {
        ($start:expr, $step:expr) => {
            by!($start, $step, |state| state)
        };
        ($start:expr, $step:expr, $finish:expr) => {
            |x, axis| fold(x, axis, $start, $step, $finish)
        };
    }
    macro_rules! skipping {
        ($step:expr) => {
            |state, x: f32| if x.is_nan() { state } else { $step(state, x) }
        };
    }
    fn sum<T: ndarray::LinalgScalar>(x: &Array2<T>, axis: Option<usize>) -> Vec<T> {
        axis.map_or_else(|| vec![x.sum()], |axis| x.sum_axis(Axis(axis)).to_vec())
    }
    // One running `f32` total for each column would drift past the 1e-6 that a sum promises.
    let sum_f32 = |x: &Array2<f32>, axis| match axis {
        Some(0) => fold(x, axis, 0.0, |s: f64, x| s + f64::from(x), |s| s as f32),
        _ => sum(x, axis),
    };
    let sum_c32 = |x: &Array2<Complex32>, axis| match axis {
        Some(0) => {
            let add = |s: Complex64, x: Complex32| s + Complex64::new(x.re.into(), x.im.into());
            fold(x, axis, Complex64::ZERO, add, |s| Complex32::new(s.re as f32, s.im as f32))
        }
        _ => sum(x, axis),
    };
    let mean = move |x: &Array2<f32>, axis: Option<usize>| {
        ndarray::Array::from(sum_f32(x, axis)) / axis.map_or(x.len(), |axis| x.shape()[axis]) as f32
    };
    const NONE: Moments = (0.0, 0.0, 0.0);
    const LOW: f32 = f32::NEG_INFINITY;
    rows! {
        "", 4, |d| d.x => sum(), sum_f32;
        "", 4, |d| d.nans => nansum(), by!(0.0, skipping!(|s: f64, x| s + f64::from(x)));
        "", 4, |d| d.factors => prod(), by!(1.0, |s: f64, x: f32| s * f64::from(x));
        "", 4, |d| d.factors => nanprod(), by!(1.0, skipping!(|s: f64, x| s * f64::from(x)));
        "", 4, |d| d.x => mean(), mean;
        "", 4, |d| d.nans => nanmean(), by!(NONE, skipping!(moments), |s| s.1 / s.0);
        "", 4, |d| d.x => var(0), by!(NONE, moments, variance);
        "", 4, |d| d.nans => nanvar(0), by!(NONE, skipping!(moments), variance);
        "", 4, |d| d.x => std(0), by!(NONE, moments, |s| variance(s).sqrt());
        "", 4, |d| d.nans => nanstd(0), by!(NONE, skipping!(moments), |s| variance(s).sqrt());
        "", 4, |d| d.x => min(), by!(-LOW, |s, x: f32| if x < s || x.is_nan() { x } else { s });
        "", 4, |d| d.nans => nanmin(), by!(f32::NAN, f32::min);
        "", 4, |d| d.x => max(), by!(LOW, |s, x: f32| if x > s || x.is_nan() { x } else { s });
        "", 4, |d| d.nans => nanmax(), by!(f32::NAN, f32::max);
        "", 4, |d| d.x => argmin(), by!((-LOW, 0, 0), |s, x: f32| best(s, x, x < s.0 || x.is_nan()), |s| s.1);
        "", 4, |d| d.nans => nanargmin(), by!((-LOW, 0, 0), |s, x| best(s, x, x < s.0), |s| s.1);
        "", 4, |d| d.x => argmax(), by!((LOW, 0, 0), |s, x: f32| best(s, x, x > s.0 || x.is_nan()), |s| s.1);
        "", 4, |d| d.nans => nanargmax(), by!((LOW, 0, 0), |s, x| best(s, x, x > s.0), |s| s.1);
        "", 4, |d| d.x => norm(), by!(NONE, moments, |s| s.2.sqrt());
        "", 1, |d| d.mask => any(), by!(false, |s, x: bool| s | x);
        "", 1, |d| d.mask => all(), by!(true, |s, x: bool| s & x);
        "", 1, |d| d.mask => count_nonzero(), by!(0, |s, x: bool| s + i64::from(x));
        "f64/", 8, |d| d.f64[0] => sum(), sum;
        "f16/", 2, |d| d.f16[0] => mean(), by!(NONE, |s, x: f16| moments(s, x.into()), |s| s.1 / s.0);
        "c32/", 8, |d| d.c32[0] => sum(), sum_c32;
        "i32/", 4, |d| d.i32[0] => sum(), by!(0, |s, x: i32| s + i64::from(x));
        "u8/", 1, |d| d.u8[0] => max(), by!(0, u8::max);
    }
}
