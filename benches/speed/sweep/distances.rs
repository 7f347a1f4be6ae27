//! Varies the features and the shape of a `cdist`, in search of a step in its cost.

use std::collections::BTreeMap;
use std::time::Duration;

use cuarray::prelude::*;

use crate::noise::noise;
use crate::{Options, Outcome, Tally, timing};

const BATCH: Duration = Duration::from_micros(300);

/// Neighbours on both sides of each power of two, and some sizes in between.
const FEATURES: [usize; 32] = [
    1, 2, 3, 4, 5, 8, 9, 12, 13, 16, 17, 24, 32, 33, 47, 64, 65, 96, 128, 129, 191, 256, 257, 512, 513, 725,
    1024, 1449, 2048, 2049, 3001, 4096,
];
const SIDES: [usize; 19] = [1, 2, 3, 4, 5, 8, 9, 16, 17, 24, 32, 33, 48, 49, 64, 65, 128, 129, 257];

/// How a result's shape follows from one of the [`SIDES`].
#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    /// It has that many rows.
    Wide,
    /// It has that many columns.
    Tall,
    /// It has 31 times as many of both, or on the CPU just as many.
    Square,
}

#[derive(Clone, Copy)]
struct Point {
    metric: Metric,
    shape: Shape,
    side: usize,
    features: usize,
}

impl Point {
    fn name(self) -> String {
        let Self { metric, shape, side, features } = self;
        format!("sweep/distances/{metric:?}/{shape:?}/{side}/{features}").to_lowercase()
    }

    /// The rows and columns. A thin result reads and writes about `elements` in all.
    fn extents(self, elements: usize) -> [usize; 2] {
        let long = (elements / (self.features + self.side)).next_multiple_of(4);
        match self.shape {
            Shape::Wide => [self.side, long],
            Shape::Tall => [long, self.side],
            Shape::Square => [self.side * if elements > 1 << 20 { 31 } else { 1 }; 2],
        }
    }

    /// Picoseconds for an entry, once the last is checked.
    fn measure(self, device: &Device, noise: &Array<f32>) -> Outcome<f64> {
        let ([rows, columns], features) = (self.extents(noise.size() / 2), self.features);
        let points = |start: usize, count: usize| {
            noise.slice(s![start..start + count * features]).reshape([count, features])
        };
        let (a, b) = (points(0, rows), points(noise.size() / 2 - 4096, columns));
        let call = || cdist(&a, &b, self.metric).eval();
        let [u, v] = [&a, &b].map(|points| points.slice(s![-1]).to_vec());
        let gaps = u?.into_iter().zip(v?).map(|(u, v)| (f64::from(u) - f64::from(v)).abs());
        let expected = if self.metric == Metric::Cityblock {
            gaps.sum()
        } else {
            gaps.map(|gap| gap * gap).sum::<f64>().sqrt()
        };
        let found = f64::from(call()?.slice(s![-1, -1]).item()?);
        if !(expected * (1.0 - 1e-5)..=expected * (1.0 + 1e-5)).contains(&found) {
            return Err(format!("the last entry is {found}, not {expected}").into());
        }
        Ok(1e12 * timing::seconds(BATCH, call, || device.synchronize())? / (rows * columns) as f64)
    }
}

/// The change in cost from one size to a larger, beyond what the work explains: the time may stay as it is, or grow
/// with the work, or do anything in between.
fn step(time: f64, work: f64) -> f64 {
    (time / work).max(1.0 / time).max(1.0)
}

/// Prints a table of `costs`, which are by features and side, and its largest steps.
fn report(shape: Shape, costs: &BTreeMap<[usize; 2], f64>) {
    let sides = SIDES.iter().filter(|&&side| costs.keys().any(|key| key[1] == side));
    println!("{:<5}{}", "", sides.clone().map(|side| format!("{side:>8}")).collect::<String>());
    for features in FEATURES.into_iter().filter(|&features| costs.keys().any(|key| key[0] == features)) {
        let cell = |&side| costs.get(&[features, side]).map_or("-".into(), |cost| format!("{cost:.2}"));
        println!(
            "{features:<5}{}",
            sides.clone().map(|side| format!(" {:>7}", cell(side))).collect::<String>()
        );
    }
    let after = |sizes: &[usize], size| sizes.iter().copied().find(|&next| next > size).unwrap_or(0);
    let mut steps = Vec::new();
    for (&[features, side], cost) in costs {
        for next in [[after(&FEATURES, features), side], [features, after(&SIDES, side)]] {
            let entries = (next[1] as f64 / side as f64).powi(if shape == Shape::Square { 2 } else { 1 });
            let work = entries * next[0] as f64 / features as f64;
            steps.extend(
                costs.get(&next).map(|other| (step(other / cost * entries, work), [features, side], next)),
            );
        }
    }
    steps.sort_by(|a, b| b.0.total_cmp(&a.0));
    let large = steps.iter().filter(|step| step.0 > 1.5).count();
    println!("{large} of {} steps are over 1.5; the largest, as [features, side]:", steps.len());
    for (step, from, to) in steps.iter().take(large.clamp(1, 8)) {
        println!("  {step:.2} from {from:?} to {to:?}");
    }
}

pub fn run(device: &Device, options: &Options, tally: &mut Tally) -> Outcome {
    let tables = [Metric::Euclidean, Metric::Cityblock]
        .into_iter()
        .flat_map(|metric| [Shape::Square, Shape::Wide, Shape::Tall].map(|shape| (metric, shape)));
    let all = tables.flat_map(|(metric, shape)| {
        FEATURES
            .into_iter()
            .flat_map(move |features| SIDES.map(|side| Point { metric, shape, side, features }))
    });
    let selected: Vec<_> = all.filter(|point| options.selects("sweep", &point.name())).collect();
    if selected.is_empty() {
        return Ok(());
    }
    let len = if device.is_cuda() { 1 << 27 } else { 1 << 21 };
    let noise = (noise(device, len, 1)?.astype::<f32>() * 1e-9).eval()?;
    options.warm(device, &selected, |point| {
        let [rows, columns] = point.extents(len / 2).map(|count| noise.slice(s![..count * point.features]));
        let [a, b] = [rows, columns].map(|points| points.reshape((-1, point.features)));
        drop(cdist(a, b, point.metric).eval());
    });
    for table in selected.chunk_by(|a, b| (a.metric, a.shape) == (b.metric, b.shape)) {
        let Point { metric, shape, .. } = table[0];
        println!("\nsweep: {metric:?} cdist, {shape:?}, in picoseconds an entry, by features and side");
        let costs = table.iter().filter_map(|point| {
            Some((
                [point.features, point.side],
                tally.attempt(&point.name(), || point.measure(device, &noise))?,
            ))
        });
        report(shape, &costs.collect());
    }
    Ok(())
}
