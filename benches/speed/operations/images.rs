//! Labelled measurements and connected components.

use cuarray::ndimage::Connectivity;
use cuarray::prelude::*;

use super::data::Data;
use super::order::quantile;
use super::table::Table;

/// Folds each region's pixels, with their rows and columns.
fn fold<S: Clone, U, const N: usize>(
    d: &Data,
    start: S,
    step: impl Fn(&mut S, f64, [i64; 2]),
    finish: impl Fn(S) -> [U; N],
) -> Vec<U> {
    let mut states = vec![start; d.regions];
    let rows = d.x.values().chunks(d.shape[1]).zip(d.labels.values().chunks(d.shape[1]));
    for (i, (values, labels)) in rows.enumerate() {
        for (j, (&x, &label)) in values.iter().zip(labels).enumerate() {
            if let Some(state) = states.get_mut((label - 1) as usize) {
                step(state, x.into(), [i as i64, j as i64]);
            }
        }
    }
    states.into_iter().flat_map(finish).collect()
}

fn mean(d: &Data) -> Vec<f64> {
    fold(d, (0.0, 0.0), |s, x, _| *s = (s.0 + x, s.1 + 1.0), |s| [s.0 / s.1])
}

/// In two passes, since a sum of squares cancels where the mean is large.
fn variance(d: &Data) -> Vec<f64> {
    let mut states = Vec::from_iter(mean(d).into_iter().map(|mean| [mean, 0.0, 0.0]));
    for (&x, &label) in d.x.values().iter().zip(d.labels.values()) {
        if let Some([mean, squares, count]) = states.get_mut((label - 1) as usize) {
            (*squares, *count) = (*squares + (f64::from(x) - *mean).powi(2), *count + 1.0);
        }
    }
    states.into_iter().map(|[_, squares, count]| squares / count).collect()
}

/// As NumPy does, it leaves out what is not in the range, and corrects a guess from the width by the edges.
fn histogram(d: &Data) -> Vec<i64> {
    let edges: [f64; 9] = std::array::from_fn(|i| i as f64 / 8.0);
    let step = |counts: &mut [i64; 8], x: f64, _| {
        if (0.0..=1.0).contains(&x) {
            let guess = ((x * 8.0) as usize).min(7);
            counts
                [guess - usize::from(x < edges[guess]) + usize::from(guess < 7 && x >= edges[guess + 1])] +=
                1;
        }
    };
    fold(d, [0; 8], step, |counts| counts)
}

/// Where `sign` times the value is first greatest.
fn position(d: &Data, sign: f64) -> Vec<i64> {
    let step = |best: &mut (f64, [i64; 2]), x: f64, at| {
        if x * sign > best.0 {
            *best = (x * sign, at);
        }
    };
    fold(d, (f64::MIN, [0; 2]), step, |best| best.1)
}

fn boxes(d: &Data) -> Vec<i64> {
    let step = |s: &mut [i64; 4], _, [i, j]: [i64; 2]| {
        *s = [s[0].min(i), s[1].max(i + 1), s[2].min(j), s[3].max(j + 1)]
    };
    fold(d, [i64::MAX, 0, i64::MAX, 0], step, |s| s)
}

/// The classic two passes, with a union-find over provisional labels.
fn label(mask: &[bool], width: usize, corners: bool) -> Vec<i32> {
    fn find(parents: &mut [i32], mut label: i32) -> i32 {
        while parents[label as usize] != label {
            parents[label as usize] = parents[parents[label as usize] as usize];
            label = parents[label as usize];
        }
        label
    }
    let (mut labels, mut parents) = (vec![0; mask.len()], vec![0]);
    for (i, row) in mask.chunks(width).enumerate() {
        for j in (0..width).filter(|&j| row[j]) {
            let (at, mut own) = (i * width + j, 0);
            let (left, right) = (j > 0, j + 1 < width);
            let (up, diagonal) = (i > 0, corners && i > 0);
            for (touches, back) in
                [(left, 1), (up, width), (diagonal && left, width + 1), (diagonal && right, width - 1)]
            {
                if touches && labels[at - back] != 0 {
                    let other = find(&mut parents, labels[at - back]);
                    own = if own == 0 { other } else { own };
                    parents[own.max(other) as usize] = own.min(other);
                    own = own.min(other);
                }
            }
            if own == 0 {
                own = parents.len() as i32;
                parents.push(own);
            }
            labels[at] = own;
        }
    }
    let mut count = 0;
    for label in 1..parents.len() {
        let is_root = parents[label] as usize == label;
        count += i32::from(is_root);
        parents[label] = if is_root { count } else { parents[parents[label] as usize] };
    }
    labels.iter_mut().for_each(|label| *label = parents[*label as usize]);
    labels
}

pub fn add(table: &mut Table) {
    let regions = |d: &Data| Regions::up_to(&*d.labels, d.regions);
    macro_rules! rows {
        ($($name:ident($($argument:expr),*), $read:literal, $plain:expr;)*) => {$(
            let call = move |d: &Data| ndimage::$name(&*d.x, &regions(d) $(, $argument)*);
            table.row(concat!("ndimage/", stringify!($name)), $read, call, $plain);
        )*};
    }
    rows! {
        area(), 4, |d| fold(d, 0_i64, |s, _, _| *s += 1, |s| [s]);
        sum_labels(), 8, |d| fold(d, 0.0, |s, x, _| *s += x, |s| [s]);
        mean(), 8, mean;
        variance(), 8, variance;
        standard_deviation(), 8, |d| ndarray::Array::from(variance(d)).sqrt();
        minimum(), 8, |d| fold(d, f64::NAN, |s, x, _| *s = s.min(x), |s| [s]);
        maximum(), 8, |d| fold(d, f64::NAN, |s, x, _| *s = s.max(x), |s| [s]);
        minimum_position(), 8, |d| position(d, -1.0);
        maximum_position(), 8, |d| position(d, 1.0);
        bounding_box(), 4, boxes;
        histogram(8, (0.0, 1.0)), 8, histogram;
        center_of_mass(), 8, |d| {
            let step = |s: &mut [f64; 3], x: f64, [i, j]: [i64; 2]| *s = [s[0] + x, s[1] + x * i as f64, s[2] + x * j as f64];
            fold(d, [0.0; 3], step, |s| [s[1] / s[0], s[2] / s[0]])
        };
    }
    let medians = |d: &Data| fold(d, Vec::new(), |s, x, _| s.push(x as f32), |s| [quantile(s, 0.5)[0]]);
    table.row("ndimage/median", 8, move |d| ndimage::median(&*d.x, &regions(d)), medians).tolerance =
        Some(1e-6);
    table.row(
        "ndimage/extrema",
        8,
        move |d| ndimage::extrema(&*d.x, &regions(d)).map(|all| (all.minimum_position, all.maximum_position)),
        |d| (position(d, -1.0), position(d, 1.0)),
    );
    table.row(
        "ndimage/find_objects",
        4,
        |d| {
            let ends = |range: std::ops::Range<usize>| [range.start as i64, range.end as i64];
            ndimage::find_objects(&*d.labels)
                .map(|all| Vec::from_iter(all.into_iter().flatten().flatten().flat_map(ends)))
        },
        boxes,
    );
    for (name, connectivity) in [("faces", Connectivity::Faces), ("full", Connectivity::Full)] {
        table.row(
            &format!("ndimage/label/noise/{name}"),
            1,
            move |d| ndimage::label_with(&*d.mask, connectivity).map(|(labels, _)| labels),
            move |d| label(d.mask.values(), d.shape[1], connectivity == Connectivity::Full),
        );
    }
    table.row(
        "ndimage/label/squares",
        4,
        |d| ndimage::label((&*d.labels & 3).equal(0)).map(|(labels, _)| labels),
        |d| label(&super::elementwise::map(&d.labels, |label| label & 3 == 0), d.shape[1], false),
    );
}
