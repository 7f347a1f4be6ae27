//! Runs each loop shape at a benchmark's size and at ten times that, to see how time and memory grow.

use std::time::Duration;

use cuarray::prelude::*;

use crate::{Options, Outcome, Tally, timing};

const COLUMNS: usize = 8192;
const GPU_ROWS: usize = 8192;
const CPU_ROWS: usize = 32;
const BATCH: Duration = Duration::from_millis(5);

/// A job on a matrix of random whole numbers under `COLUMNS`.
struct Job {
    name: &'static str,
    call: fn(&Expr<f32>) -> Result<Expr<f32>>,
    /// What the result must add up to.
    total: fn(&Expr<f32>) -> Expr<f64>,
}

fn sum(x: &Expr<f32>) -> Expr<f64> {
    x.astype::<f64>().sum(..)
}

/// The sum of `0..len`, which is that of any ranking.
fn ranks(x: &Expr<f32>) -> Expr<f64> {
    let len = sum(&(x * 0.0 + 1.0));
    &len * (&len - 1.0) / 2.0
}

const JOBS: [Job; 11] = [
    Job { name: "map", call: |x| Ok(x * 2.0), total: |x| sum(x) * 2.0 },
    Job { name: "transpose", call: |x| Ok(x.t() * 2.0), total: |x| sum(x) * 2.0 },
    Job { name: "sum_rows", call: |x| Ok(x.sum(1)), total: sum },
    Job { name: "sum_columns", call: |x| Ok(x.sum(0)), total: sum },
    Job {
        name: "take",
        call: |x| Ok(x.slice(s![0]).take(x.astype::<i32>(), 0)),
        total: |x| {
            (x.reshape(-1).astype::<i32>().bincount(COLUMNS).astype::<f64>() * x.slice(s![0]).astype::<f64>())
                .sum(..)
        },
    },
    Job {
        name: "cdist",
        call: |x| {
            Ok(cdist(x.slice(s![.., ..128]), x.slice(s![..32]).reshape((-1, 128)), Metric::SqEuclidean))
        },
        total: |x| {
            let [a, b] =
                [x.slice(s![.., ..128]), x.slice(s![..32]).reshape((-1, 128))].map(|x| x.astype::<f64>());
            (a.expand_dims(1) - b).square().sum(..)
        },
    },
    Job {
        name: "segment",
        call: |x| Ok(ndimage::measure(x, &Regions::up_to(x, COLUMNS)).sum_labels().astype()),
        total: sum,
    },
    Job { name: "cumsum", call: |x| Ok(x.cumsum(1)), total: |x| sum(&x.t().cumsum(0)) },
    Job { name: "sort", call: |x| Ok(x.reshape(-1).sort(0)), total: sum },
    Job { name: "argsort", call: |x| Ok(x.reshape(-1).argsort(0).astype()), total: ranks },
    Job {
        name: "median",
        call: |x| Ok(x.median(1)),
        total: |x| sum(&x.sort(1).slice(s![.., 4095..4097])) / 2.0,
    },
];

/// Seconds, and the most bytes in use besides the inputs, for a call whose result adds up to `total`.
fn measure(device: &Device, total: f64, call: impl Fn() -> Result<Array<f32>>) -> Outcome<(f64, usize)> {
    device.reset_peak_memory();
    let before = device.memory_stats().in_use;
    let result = call()?;
    let bytes = device.memory_stats().peak - before;
    let found = sum(&result).item()?;
    if !approx::relative_eq!(found, total, max_relative = 1e-5) {
        return Err(format!("the result adds up to {found}, and not {total}").into());
    }
    drop(result);
    Ok((timing::seconds(BATCH, call, || device.synchronize())?, bytes))
}

pub fn run(device: &Device, options: &Options, tally: &mut Tally) -> Outcome {
    let mut has_heading = false;
    let mut row = |name: &str, at: &dyn Fn(usize) -> Outcome<(f64, usize)>| {
        let name = format!("growth/{name}");
        if !options.selects("growth", &name) {
            return;
        }
        if !std::mem::replace(&mut has_heading, true) {
            println!("\ngrowth: microseconds and peak bytes, and their factors at ten times the size");
        }
        if let Some([(time, bytes), (later, more)]) = tally.attempt(&name, || Ok([at(1)?, at(10)?])) {
            let (slower, larger) = (later / time, more as f64 / bytes as f64);
            println!("{name:<22}{:>10.0}{slower:>7.1}{bytes:>14}{larger:>7.1}", time * 1e6);
        }
    };
    let rows = if device.is_cuda() { GPU_ROWS } else { CPU_ROWS };
    for Job { name, call, total } in JOBS {
        row(name, &|scale| {
            let x =
                device.rng(1).integers(0..COLUMNS as i16, [scale * rows, COLUMNS])?.astype::<f32>().eval()?;
            measure(device, total(&x).item()?, || call(&x)?.eval())
        });
    }
    row("chain", &|scale| {
        let (zero, ops) = (device.zeros::<f32>([1])?, scale * 10_000);
        measure(device, ops as f64, || (0..ops).fold(Expr::clone(&zero), |x, _| x + 1.0).eval())
    });
    row("inputs", &|scale| {
        let ones = (0..scale * 1000).map(|_| device.ones::<f32>([1])).collect::<Result<Vec<_>>>()?;
        measure(device, ones.len() as f64, || {
            ones[1..].iter().fold(Expr::clone(&ones[0]), |x, y| x + y).eval()
        })
    });
    Ok(device.release_cached_memory()?)
}
