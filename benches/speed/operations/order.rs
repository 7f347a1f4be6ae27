//! Scans, sorts, selections and counts.

use cuarray::prelude::*;
use ndarray::{Array2, Axis};

use super::data::{Both, Data};
use super::elementwise::map;
use super::table::Table;

const K: usize = 7;
const BINS: usize = 101;

/// The parts along which a call runs: the whole as one line, each row, and each column.
const PARTS: [(&str, Option<usize>); 3] = [("all", None), ("rows", Some(1)), ("columns", Some(0))];

fn along(x: &Both<f32>, axis: Option<usize>) -> (Expr<f32>, usize) {
    axis.map_or_else(|| (x.flat(), 0), |axis| (x.array.clone().into(), axis))
}

/// Gives `work` a copy of each line, and lays its results along the same axis.
fn lines<U: Copy>(x: &Both<f32>, axis: Option<usize>, work: impl Fn(Vec<f32>) -> Vec<U>) -> Array2<U> {
    let results = match axis {
        None => vec![work(x.values().to_vec())],
        Some(axis) => x.host.lanes(Axis(axis)).into_iter().map(|line| work(line.to_vec())).collect(),
    };
    let joined =
        Array2::from_shape_vec((results.len(), results[0].len()), results.concat()).expect("they are alike");
    if axis == Some(0) { joined.t().as_standard_layout().into_owned() } else { joined }
}

fn scan(x: &Both<f32>, axis: Option<usize>, start: f64, step: impl Fn(f64, f64) -> f64) -> Vec<f32> {
    let (mut results, width) = (Vec::with_capacity(x.size()), x.host.ncols());
    let (mut columns, mut running) = (vec![start; width], start);
    let advance = |state: &mut f64, x: f32| {
        *state = step(*state, x.into());
        *state as f32
    };
    for row in x.values().chunks(width) {
        if axis == Some(0) {
            results.extend(columns.iter_mut().zip(row).map(|(state, &x)| advance(state, x)));
        } else {
            let mut state = if axis.is_none() { running } else { start };
            results.extend(row.iter().map(|&x| advance(&mut state, x)));
            running = state;
        }
    }
    results
}

pub fn quantile(mut line: Vec<f32>, q: f64) -> Vec<f32> {
    let place = q * (line.len() - 1) as f64;
    let (_, &mut low, above) = line.select_nth_unstable_by(place as usize, f32::total_cmp);
    let high = above.iter().copied().reduce(f32::min).unwrap_or(low);
    vec![low + (high - low) * place.fract() as f32]
}

fn numbers(mut line: Vec<f32>) -> Vec<f32> {
    line.retain(|x| !x.is_nan());
    line
}

fn sorted(d: &Data) -> Vec<i32> {
    let mut values = d.i32[0].values().to_vec();
    values.sort_unstable();
    values
}

fn unique(d: &Data) -> Vec<i32> {
    let mut values = sorted(d);
    values.dedup();
    values
}

fn tally<T: Copy + Default + std::ops::AddAssign>(
    len: usize,
    terms: impl Iterator<Item = (usize, T)>,
) -> Vec<T> {
    let mut sums = vec![T::default(); len];
    terms.for_each(|(key, term)| sums[key] += term);
    sums
}

/// As NumPy does, a guess from the width is corrected by the edges.
fn bins(d: &Data) -> impl Iterator<Item = usize> {
    let edges = Vec::from_iter((0..=BINS).map(|i| (i as f64 / BINS as f64) as f32));
    d.x.values().iter().map(move |&x| {
        let guess = ((x * BINS as f32) as usize).min(BINS - 1);
        guess - usize::from(x < edges[guess]) + usize::from(x >= edges[guess + 1])
    })
}

pub fn add(table: &mut Table) {
    macro_rules! rows {
        ($($name:literal, $input:ident, |$x:ident, $axis:ident| $call:expr, $plain:expr;)*) => {$(
            for (part, $axis) in PARTS {
                table.row(
                    &format!("{}/{part}", $name),
                    4,
                    move |d| { let ($x, $axis) = along(&d.$input, $axis); $call },
                    move |d| { let $x = &d.$input; $plain },
                );
            }
        )*};
    }
    rows! {
        "cumsum", x, |x, axis| x.cumsum(axis), scan(x, axis, 0.0, |s, x| s + x);
        "nancumsum", nans, |x, axis| x.nancumsum(axis), scan(x, axis, 0.0, |s, x| if x.is_nan() { s } else { s + x });
        "cumprod", factors, |x, axis| x.cumprod(axis), scan(x, axis, 1.0, |s, x| s * x);
        "nancumprod", factors, |x, axis| x.nancumprod(axis), scan(x, axis, 1.0, |s, x| if x.is_nan() { s } else { s * x });
        "sort", x, |x, axis| x.sort(axis), lines(x, axis, |mut line| {
            line.sort_unstable_by(f32::total_cmp);
            line
        });
        "argsort", x, |x, axis| x.argsort(axis), lines(x, axis, |line| {
            let mut pairs = Vec::from_iter(line.into_iter().zip(0_u32..));
            pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
            pairs.into_iter().map(|pair| i64::from(pair.1)).collect()
        });
        "topk", x, |x, axis| x.topk(K, axis).0, lines(x, axis, |mut line| {
            line.select_nth_unstable_by(K, |a, b| b.total_cmp(a)).0.sort_unstable_by(|a, b| b.total_cmp(a));
            line[..K].to_vec()
        });
        "median", x, |x, axis| x.median(axis), lines(x, axis, |line| quantile(line, 0.5));
        "nanmedian", nans, |x, axis| x.nanmedian(axis), lines(x, axis, |line| quantile(numbers(line), 0.5));
        "quantile", x, |x, axis| x.quantile(0.3, axis), lines(x, axis, |line| quantile(line, 0.3));
        "nanquantile", nans, |x, axis| x.nanquantile(0.3, axis), lines(x, axis, |line| quantile(numbers(line), 0.3));
    }
    for (name, step) in [("long", 4), ("short", 4001)] {
        table.row(
            &format!("searchsorted/{name}"),
            4,
            move |d| d.sorted.flat().slice(s![..;step]).searchsorted(&*d.y),
            move |d| {
                let edges = Vec::from_iter(d.sorted.values().iter().copied().step_by(step));
                map(&d.y, |y| edges.partition_point(|&edge| edge < y) as i64)
            },
        );
    }
    table.row("unique", 4, |d| d.i32[0].unique(), unique);
    table.row(
        "unique_counts",
        4,
        |d| d.i32[0].unique_counts(),
        |d| -> (Vec<_>, Vec<_>) { sorted(d).chunk_by(i32::eq).map(|run| (run[0], run.len() as i64)).unzip() },
    );
    table.row(
        "unique_inverse",
        4,
        |d| d.i32[0].unique_inverse(),
        |d| {
            let values = unique(d);
            let inverse = map(&d.i32[0], |x| values.partition_point(|&value| value < x) as i64);
            (values, inverse)
        },
    );
    fn keys(d: &Data) -> impl Iterator<Item = usize> {
        d.i32[0].values().iter().map(|&key| key as usize)
    }
    fn weights(d: &Data) -> impl Iterator<Item = f64> {
        d.y.values().iter().map(|&weight| weight.into())
    }
    table.row(
        "bincount",
        4,
        |d| d.i32[0].flat().bincount(1000),
        |d| tally(1000, keys(d).map(|key| (key, 1_i64))),
    );
    table.row(
        "bincount/weights",
        8,
        |d| d.i32[0].flat().bincount_with(1000, d.y.flat()),
        |d| tally(1000, keys(d).zip(weights(d))),
    );
    table.row(
        "histogram",
        4,
        |d| d.x.histogram(BINS, (0.0, 1.0)),
        |d| tally(BINS, bins(d).map(|bin| (bin, 1_i64))),
    );
    table.row(
        "histogram/weights",
        8,
        |d| d.x.histogram_with(BINS, (0.0, 1.0), &*d.y),
        |d| tally(BINS, bins(d).zip(weights(d))),
    );
}
