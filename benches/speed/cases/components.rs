//! Connected components: of blobs, and of the masks that are hardest for a union-find.

use cuarray::prelude::*;
use ndarray::Array2;
use ndimage::Connectivity;
use rand::RngExt;

use super::Cases;
use crate::Outcome;
use crate::bench::{Bench, Figures};
use crate::reference::{Check, Reference};

const SIDE: usize = 4096;

fn flood(mask: &Array2<bool>, connectivity: Connectivity) -> Array2<i32> {
    let steps = [(0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)];
    let steps = &steps[..if connectivity == Connectivity::Full { 8 } else { 4 }];
    let (mut labels, mut count, mut open) = (Array2::zeros(mask.dim()), 0, Vec::new());
    for (start, &inside) in mask.indexed_iter() {
        if inside && labels[start] == 0 {
            count += 1;
            labels[start] = count;
            open.push(start);
        }
        while let Some((y, x)) = open.pop() {
            for &(down, right) in steps {
                let next = (y.wrapping_add_signed(down), x.wrapping_add_signed(right));
                if mask.get(next) == Some(&true) && labels[next] == 0 {
                    labels[next] = count;
                    open.push(next);
                }
            }
        }
    }
    labels
}

fn time(b: &Bench, connectivity: Connectivity, inside: impl Fn(usize, usize) -> bool) -> Outcome<Figures> {
    let mask = b.input(&[SIDE, SIDE], (0..SIDE * SIDE).map(|i| inside(i / SIDE, i % SIDE)).collect())?;
    let (inputs, run) = (|_| mask.host(), |mask: &Array2<bool>| flood(mask, connectivity));
    let reference = Reference { check: Check::FirstPeriod, rows: 1, work: mask.size(), inputs, run };
    b.time_call(
        5 * mask.size(),
        || ndimage::label_with(&mask.array, connectivity),
        |found| Ok(found.0),
        &reference,
    )
}

/// Where noise on a coarse grid, interpolated, is high: about 19,000 blobs.
fn blobs(b: &Bench) -> impl Fn(usize, usize) -> bool {
    const CELL: usize = 10;
    const NODES: usize = SIDE / CELL + 2;
    let noise: Vec<f32> = b.draw(NODES * NODES, |rng| rng.random());
    let mix = |a: f32, b: f32, at: usize| a + (b - a) * (at % CELL) as f32 / CELL as f32;
    move |y, x| {
        let along = |row: usize| mix(noise[row * NODES + x / CELL], noise[row * NODES + x / CELL + 1], x);
        mix(along(y / CELL), along(y / CELL + 1), y) > 0.7
    }
}

/// Square rings, each cut near its top left corner and joined to the next.
fn spiral(y: usize, x: usize) -> bool {
    let ring = y.min(x).min(SIDE - 1 - y).min(SIDE - 1 - x);
    ring.is_multiple_of(2) != (x == ring && y == ring + 1)
}

pub fn masks(cases: &mut Cases) {
    for (tag, connectivity) in [("", Connectivity::Faces), ("_full", Connectivity::Full)] {
        let name = |mask| format!("label/components_{mask}{tag}");
        cases.add(name("blobs"), move |b| time(b, connectivity, blobs(b)));
        cases.add(name("spiral"), move |b| time(b, connectivity, spiral));
        cases.add(name("checkerboard"), move |b| time(b, connectivity, |y, x| (y + x).is_multiple_of(2)));
        cases.add(name("noise"), move |b| {
            // About the density at which one component starts to span the image.
            let density = if connectivity == Connectivity::Full { 0.41 } else { 0.6 };
            let noise = b.draw(SIDE * SIDE, |rng| rng.random_bool(density));
            time(b, connectivity, |y, x| noise[y * SIDE + x])
        });
    }
}
