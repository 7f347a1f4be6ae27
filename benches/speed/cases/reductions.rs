//! The `complex`, `reduce` and `nan` cases. The references add in `f64`, to be as accurate as cuarray.

use std::cmp::Ordering;

use cuarray::Element;
use cuarray::prelude::*;
use ndarray::{Array1, Array2, ArrayView1, Axis, arr0};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::Cases;
use crate::Outcome;
use crate::bench::{Bench, Figures};
use crate::input::Input;
use crate::reference::{Check, Oracle, Reference, Value};

const SQUARE: [usize; 2] = [16384, 16384];
const BATCH: [usize; 4] = [400, 32, 28, 28];

fn bytes<T: Element>(x: &Input<T>) -> usize {
    x.size() * size_of::<T>()
}

/// A reduction of all the elements.
pub fn whole<T: Element, V: Value>(
    x: &Input<T>,
    check: Check,
    fold: impl Fn(&Array1<T>) -> V,
) -> impl Oracle {
    Reference {
        check,
        rows: x.size(),
        work: 1,
        inputs: |range| x.flat(range),
        run: move |x: &_| arr0(fold(x)),
    }
}

fn by_rows<T: Element, V: Value>(x: &Input<T>, fold: impl Fn(ArrayView1<T>) -> V) -> impl Oracle {
    let (rows, work) = (x.shape()[0], x.shape()[1]);
    let run = move |x: &Array2<T>| x.map_axis(Axis(1), &fold);
    Reference { check: Check::Rows, rows, work, inputs: |range| x.rows(range), run }
}

/// A reduction that keeps the second axis.
pub fn by_columns<T: Element, V: Value>(x: &Input<T>, run: impl Fn(&Array2<T>) -> Array1<V>) -> impl Oracle {
    let rows = x.shape()[1];
    Reference { check: Check::Rows, rows, work: x.size() / rows, inputs: |range| x.columns(range), run }
}

pub fn sum<'a>(values: impl IntoIterator<Item = &'a f32>) -> f64 {
    values.into_iter().map(|&x| f64::from(x)).sum()
}

fn numbers<'a>(values: impl IntoIterator<Item = &'a f32>) -> impl Iterator<Item = &'a f32> {
    values.into_iter().filter(|x| !x.is_nan())
}

fn column_sums(x: &Array2<f32>) -> Array1<f64> {
    x.fold_axis(Axis(0), 0.0, |sum, &x| sum + f64::from(x))
}

pub fn column_nanmeans(x: &Array2<f32>) -> Array1<f64> {
    let add = |&(sum, count): &(f64, f64), &x: &f32| {
        if x.is_nan() { (sum, count) } else { (sum + f64::from(x), count + 1.0) }
    };
    x.fold_axis(Axis(0), (0.0, 0.0), add).mapv(|(sum, count)| sum / count)
}

/// The first position of the greatest value that is not NaN.
fn nanargmax(x: &Array1<f32>) -> i64 {
    let best = (0, f32::NEG_INFINITY);
    x.iter().zip(0..).fold(best, |best, (&x, i)| if x > best.1 { (i, x) } else { best }).0
}

/// `b` if it comes in this order against `a`, by real part and then imaginary.
fn pick<Z: Value>(order: Ordering, a: Z, b: Z) -> Z {
    let parts = |z: Z| (z.wide().re, z.wide().im);
    if parts(b).partial_cmp(&parts(a)) == Some(order) { b } else { a }
}

fn noise<Z: Value>(b: &Bench, new: fn(f64, f64) -> Z) -> Outcome<Input<Z>> {
    let part = |rng: &mut rand::rngs::StdRng| rng.sample::<f64, _>(StandardNormal) * 0.5_f64.sqrt();
    b.random(&BATCH, |rng| new(part(rng), part(rng)))
}

fn complex_of<Z: Value + Element<Sum = Z>>(cases: &mut Cases, tag: &str, new: fn(f64, f64) -> Z) {
    let extremum = |order| move |z: &Array1<Z>| z.fold(z[0], |a, &b| pick(order, a, b));
    cases.add(format!("complex/sum_{tag}"), move |b| {
        let z = noise(b, new)?;
        let sum = |z: &Array1<Z>| z.iter().map(|z| z.wide()).sum::<Complex64>();
        b.time(bytes(&z), || z.sum(..), &whole(&z, Check::Sum, sum))
    });
    cases.add(format!("complex/max_{tag}"), move |b| {
        let z = noise(b, new)?;
        b.time(bytes(&z), || z.max(..), &whole(&z, Check::FirstPeriod, extremum(Ordering::Greater)))
    });
    cases.add(format!("complex/min_{tag}_constant"), move |b| {
        let z = b.random(&BATCH, |_| new(1.0, 2.0))?;
        b.time(bytes(&z), || z.min(..), &whole(&z, Check::FirstPeriod, extremum(Ordering::Less)))
    });
}

pub fn complex(cases: &mut Cases) {
    let single = |re, im| Complex32::new(re as f32, im as f32);
    complex_of(cases, "c64", single);
    complex_of(cases, "c128", Complex64::new);
    cases.add("complex/max_c64_axis0", move |b| {
        let z = noise(b, single)?;
        let least = single(f64::NEG_INFINITY, 0.0);
        let max = |z: &Array2<Complex32>| z.fold_axis(Axis(0), least, |&a, &b| pick(Ordering::Greater, a, b));
        b.time(bytes(&z), || z.max(0), &by_columns(&z, max))
    });
}

pub fn sum_columns(b: &Bench, x: &Input<f32>) -> Outcome<Figures> {
    b.time(bytes(x), || x.sum(0), &by_columns(x, column_sums))
}

pub fn sum_triples(b: &Bench, x: &Input<f32>) -> Outcome<Figures> {
    b.time(bytes(x) / 3 * 4, || x.sum(1), &by_rows(x, |row| sum(row)))
}

pub fn argmax(b: &Bench, x: &Input<f32>) -> Outcome<Figures> {
    b.time(bytes(x), || x.argmax(..), &whole(x, Check::FirstPeriod, nanargmax))
}

pub fn real(cases: &mut Cases) {
    let square = |b: &Bench| b.normal::<f32>(&b.shape(SQUARE));
    let thin = |b: &Bench| b.normal::<f32>(&b.shape([1 << 26, 3]));
    cases.add("reduce/sum_all", move |b| {
        let x = square(b)?;
        b.time(bytes(&x), || x.sum(..), &whole(&x, Check::Sum, |x| sum(x)))
    });
    cases.add("reduce/sum_rows", move |b| {
        let x = square(b)?;
        b.time(bytes(&x), || x.sum(1), &by_rows(&x, |row| sum(row)))
    });
    cases.add("reduce/sum_columns", move |b| sum_columns(b, &square(b)?));
    cases.add("reduce/sum_64Mx3_axis1", move |b| sum_triples(b, &thin(b)?));
    cases.add("reduce/sum_64Mx3_axis0", move |b| {
        let x = thin(b)?;
        let (rows, inputs) = (x.shape()[0], |range| x.rows(range));
        b.time(
            bytes(&x),
            || x.sum(0),
            &Reference { check: Check::Sum, rows, work: 3, inputs, run: column_sums },
        )
    });
    cases.add("reduce/sum_256x64x127x127_axes023", |b| {
        let x = b.normal::<f32>(&b.shape([256, 64, 127, 127]))?;
        let channels = |x: &Array2<f32>| x.axis_chunks_iter(Axis(1), 127 * 127).map(sum).collect();
        b.time(bytes(&x), || x.sum([0, 2, 3]), &by_columns(&x, channels))
    });
    cases.add("reduce/sum_f16_rows", |b| {
        let x = b.normal::<f16>(&b.shape(SQUARE))?;
        b.time(bytes(&x), || x.sum(1), &by_rows(&x, |row| row.fold(0.0, |sum, x| sum + x.to_f32())))
    });
    cases.add("reduce/sum_u8_all", |b| {
        let x = b.random::<u8>(&b.shape([32768, 32768]), |rng| rng.random())?;
        b.time(bytes(&x), || x.sum(..), &whole(&x, Check::Sum, |x| x.fold(0, |sum, &x| sum + u64::from(x))))
    });
    cases.add("reduce/var_columns", move |b| {
        let x = square(b)?;
        b.time(bytes(&x), || x.var(0, 0), &by_columns(&x, |x| x.var_axis(Axis(0), 0.0)))
    });
    cases.add("reduce/argmax_all", move |b| argmax(b, &square(b)?));
}

pub fn nan_to_num(b: &Bench, x: &Input<f32>) -> Outcome<Figures> {
    let run = |x: &Array2<f32>| x.mapv(|x| if x.is_nan() { 0.0 } else { x.clamp(f32::MIN, f32::MAX) });
    let (rows, work, inputs) = (x.shape()[0], x.shape()[1], |range| x.rows(range));
    b.time(2 * bytes(x), || x.nan_to_num(), &Reference { check: Check::Rows, rows, work, inputs, run })
}

pub fn nansum(b: &Bench, x: &Input<f32>) -> Outcome<Figures> {
    b.time(bytes(x), || x.nansum(..), &whole(x, Check::Sum, |x| sum(numbers(x))))
}

pub fn nanmean_columns(b: &Bench, x: &Input<f32>) -> Outcome<Figures> {
    b.time(bytes(x), || x.nanmean(0), &by_columns(x, column_nanmeans))
}

pub fn nanvar_rows(b: &Bench, x: &Input<f32>) -> Outcome<Figures> {
    let nanvar = |row: ArrayView1<f32>| {
        let count = numbers(row).count() as f64;
        let mean = sum(numbers(row)) / count;
        numbers(row).map(|&x| (f64::from(x) - mean).powi(2)).sum::<f64>() / count
    };
    b.time(bytes(x), || x.nanvar(1, 0), &by_rows(x, nanvar))
}

pub fn nan(cases: &mut Cases) {
    for (tag, shape, every) in [("", SQUARE, 10_000), ("_6.4e9", [80_000, 80_000], 800_000)] {
        cases.add(format!("nan/nansum{tag}"), move |b| nansum(b, &b.with_nans(&b.shape(shape), every)?));
        cases.add(format!("nan/nan_to_num{tag}"), move |b| {
            nan_to_num(b, &b.with_nans(&b.shape(shape), every)?)
        });
    }
    let square = |b: &Bench| b.with_nans(&b.shape(SQUARE), 10_000);
    cases.add("nan/nanmean_columns", move |b| nanmean_columns(b, &square(b)?));
    cases.add("nan/nanvar_rows", move |b| nanvar_rows(b, &square(b)?));
    cases.add("nan/nanargmax_all", move |b| {
        let x = square(b)?;
        b.time(bytes(&x), || x.nanargmax(..), &whole(&x, Check::FirstPeriod, nanargmax))
    });
}
