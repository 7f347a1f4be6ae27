//! The `label` cases, and the histogram, which has their loop shape.

use cuarray::Real;
use cuarray::prelude::*;
use ndarray::{Array1, Array2, Zip};
use rand::RngExt;

use super::Cases;
use crate::Outcome;
use crate::bench::{Bench, Figures};
use crate::input::Input;
use crate::reference::{Check, Reference};

/// Labels from 1 on, in square patches.
fn patches(b: &Bench, side: usize, patch: usize) -> Outcome<Input<i32>> {
    let row = |y: usize| (0..side).map(move |x| (y / patch * (side / patch) + x / patch + 1) as i32);
    let bands = (0..side).step_by(patch).map(|y| row(y).collect::<Vec<_>>().repeat(patch));
    b.input(&[side, side], bands.collect::<Vec<_>>().concat())
}

fn time_centres<T: Real + Into<f64>>(
    b: &Bench,
    image: &Input<T>,
    labels: &Input<i32>,
    count: usize,
) -> Outcome<Figures> {
    let run = |(image, labels): &(Array2<T>, Array2<i32>)| {
        // Two moments and the mass.
        let mut sums = vec![[0.0; 3]; count + 1];
        Zip::indexed(image).and(labels).for_each(|(y, x), &pixel, &label| {
            let (sums, mass): (_, f64) = (&mut sums[label as usize], pixel.into());
            *sums = [sums[0] + mass * y as f64, sums[1] + mass * x as f64, sums[2] + mass];
        });
        Array2::from_shape_fn((count, 2), |(region, axis)| sums[region + 1][axis] / sums[region + 1][2])
    };
    let inputs = |_| (image.host(), labels.host());
    let reference = Reference { check: Check::FirstPeriod, rows: 1, work: image.size(), inputs, run };
    let call = || ndimage::center_of_mass(&image.array, &Regions::up_to(&labels.array, count));
    b.time_call((size_of::<T>() + 4) * image.size(), call, Ok, &reference)
}

pub fn centres(cases: &mut Cases) {
    for side in [1000, 4000] {
        cases.add(format!("label/center_{side}x{side}_f64_one"), move |b| {
            time_centres(b, &b.random(&[side, side], |_| 1.0_f64)?, &patches(b, side, side)?, 1)
        });
    }
    let image = |b: &Bench| b.random::<f32>(&[4096, 4096], |rng| rng.random());
    cases.add("label/center_4096x4096_16k_patches", move |b| {
        time_centres(b, &image(b)?, &patches(b, 4096, 32)?, 16384)
    });
    cases.add("label/center_4096x4096_1k_scattered", move |b| {
        time_centres(b, &image(b)?, &b.random(&[4096, 4096], |rng| rng.random_range(0..=1000))?, 1000)
    });
}

type Measurement = fn(&ndimage::Measurements) -> Expr<f64>;

/// `formula` takes the values of one region.
fn time_each(
    b: &Bench,
    labels: &Input<i32>,
    count: usize,
    measurement: Measurement,
    formula: fn(&mut [f64]) -> f64,
) -> Outcome<Figures> {
    let image = b.normal::<f32>(labels.shape())?;
    let run = |(image, labels): &(Array2<f32>, Array2<i32>)| {
        let mut regions = vec![Vec::new(); count + 1];
        Zip::from(image).and(labels).for_each(|&pixel, &label| regions[label as usize].push(pixel.into()));
        Array1::from_iter(regions[1..].iter_mut().map(|values| formula(values)))
    };
    let inputs = |_| (image.host(), labels.host());
    let reference = Reference { check: Check::FirstPeriod, rows: 1, work: image.size(), inputs, run };
    let build = || measurement(&ndimage::measure(&image.array, &Regions::up_to(&labels.array, count)));
    b.time(8 * image.size(), build, &reference)
}

pub fn statistics(cases: &mut Cases) {
    cases.add("label/maximum_4096x4096_1k_scattered", |b| {
        let labels = b.random(&[4096, 4096], |rng| rng.random_range(0..=1000))?;
        time_each(
            b,
            &labels,
            1000,
            |all| all.maximum(),
            |values| values.iter().copied().fold(f64::MIN, f64::max),
        )
    });
    cases.add("label/variance_4096x4096_16k_patches", |b| {
        time_each(
            b,
            &patches(b, 4096, 32)?,
            16384,
            |all| all.variance(),
            |values| ndarray::aview1(values).var(0.0),
        )
    });
    cases.add("label/median_4096x4096_16k_patches", |b| {
        time_each(
            b,
            &patches(b, 4096, 32)?,
            16384,
            |all| all.median(),
            |values| {
                let (lower, upper, _) = values.select_nth_unstable_by(values.len() / 2, f64::total_cmp);
                (lower.iter().copied().fold(f64::MIN, f64::max) + *upper) / 2.0
            },
        )
    });
}

pub fn histogram(cases: &mut Cases) {
    cases.add("order/histogram_256", |b| {
        let x = b.normal::<f32>(&b.shape([1 << 26]))?;
        let run = |x: &Array1<f32>| {
            let mut counts = Array1::<i64>::zeros(256);
            for &x in x.iter().filter(|x| x.abs() <= 4.0) {
                counts[(((x * 32.0).floor() + 128.0) as usize).min(255)] += 1;
            }
            counts
        };
        let reference =
            Reference { check: Check::Sum, rows: x.size(), work: 1, inputs: |rows| x.flat(rows), run };
        b.time(4 * x.size(), || x.histogram(256, (-4.0, 4.0)), &reference)
    });
}
