//! Varies the features and the shape of a `cdist`, in search of a step in its cost.

use cuarray::prelude::*;

use super::BATCH;
use crate::{Options, Outcome, Tally, timing};

const FEATURES: [usize; 25] = [
    1, 2, 3, 4, 6, 8, 11, 16, 17, 24, 32, 33, 48, 64, 91, 128, 181, 256, 363, 512, 725, 1024, 1449, 2048,
    4096,
];

/// The columns of the table: a metric, and the extent of the output's short side (0 for a square).
const SERIES: [(Metric, usize, bool); 10] = [
    (Metric::Euclidean, 0, false),
    (Metric::Cityblock, 0, false),
    (Metric::Euclidean, 1, false),
    (Metric::Euclidean, 7, false),
    (Metric::Euclidean, 8, false),
    (Metric::Euclidean, 47, false),
    (Metric::Euclidean, 48, false),
    (Metric::Euclidean, 8, true),
    (Metric::Euclidean, 47, true),
    (Metric::Euclidean, 48, true),
];

#[derive(Clone, Copy)]
struct Point {
    metric: Metric,
    shape: [usize; 3],
}

impl Point {
    fn new(device: &Device, (metric, short, is_tall): (Metric, usize, bool), features: usize) -> Self {
        let (side, elements) = if device.is_cuda() { (4096, 1 << 26) } else { (256, 1 << 18) };
        let long = elements / features.max(64);
        let [rows, columns] = if short == 0 {
            [side; 2]
        } else if is_tall {
            [long, short]
        } else {
            [short, long]
        };
        Self { metric, shape: [rows, columns, features] }
    }

    /// Picoseconds for an entry, once the last is checked.
    fn measure(self, device: &Device, noise: &Array<f32>) -> Outcome<f64> {
        let [rows, columns, features] = self.shape;
        let points = |start: usize, count: usize| {
            noise.slice(s![start..start + count * features]).reshape([count, features])
        };
        let (a, b) = (points(0, rows), points(1024, columns));
        let call = || cdist(&a, &b, self.metric).eval();
        let gaps = a
            .slice(s![-1])
            .to_vec()?
            .into_iter()
            .zip(b.slice(s![-1]).to_vec()?)
            .map(|(u, v)| f64::from(u - v).abs());
        let expected = if self.metric == Metric::Cityblock {
            gaps.sum()
        } else {
            gaps.map(|gap| gap * gap).sum::<f64>().sqrt()
        };
        let found = f64::from(call()?.slice(s![-1, -1]).item()?);
        if (found - expected).abs() > 1e-5 * expected {
            return Err(format!("the last entry is {found}, not {expected}").into());
        }
        Ok(1e12 * timing::seconds(BATCH, call, || device.synchronize())? / (rows * columns) as f64)
    }
}

fn heading((metric, short, is_tall): (Metric, usize, bool)) -> String {
    match (short, is_tall) {
        (0, _) => format!("{metric:?}").to_lowercase(),
        (_, true) => format!("Nx{short}"),
        (_, false) => format!("{short}xN"),
    }
}

pub fn run(device: &Device, options: &Options, tally: &mut Tally) -> Outcome {
    let name = |series, features| format!("sweep/distances/{}/{features}", heading(series));
    let all = FEATURES.into_iter().flat_map(|features| SERIES.map(|series| (series, features)));
    let selected: Vec<_> =
        all.filter(|&(series, features)| options.selects("sweep", &name(series, features))).collect();
    if selected.is_empty() {
        return Ok(());
    }
    let len = if device.is_cuda() { 1 << 26 } else { 1 << 20 } + 1024;
    let noise = (super::labels::noise(device, len, 1)?.astype::<f32>() * 1e-9).eval()?;
    let measure = |series, features| Point::new(device, series, features).measure(device, &noise);
    options.warm(device, &selected, |&(series, features)| drop(measure(series, features)));

    println!("\nsweep: cdist by features, in picoseconds an entry; all but cityblock are Euclidean");
    println!("{:<6}{}", "", SERIES.map(|series| format!("{:>10}", heading(series))).concat());
    for features in FEATURES {
        let cells = SERIES.map(|series| {
            if !selected.contains(&(series, features)) {
                return format!("{:>10}", "-");
            }
            let cost = tally.attempt(&name(series, features), || measure(series, features));
            cost.map_or_else(|| format!("{:>10}", "!"), |cost| format!("{cost:>10.2}"))
        });
        println!("{features:<6}{}", cells.concat());
    }
    Ok(())
}
