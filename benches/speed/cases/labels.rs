//! The `label` cases, and the histogram, which has their loop shape.

use cuarray::Real;
use cuarray::prelude::*;
use ndarray::{Array1, Array2, Zip};
use rand::Rng;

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
