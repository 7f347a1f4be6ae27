//! The cases that `benches/peers/cpu.py` also times in NumPy, Numba and PyTorch, at sizes that suit a CPU.

use cuarray::prelude::*;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::{Case, Cases, distances, labels, maps, order, reductions};
use crate::bench::{Bench, Mode};
use crate::input::Input;
use crate::{Options, Outcome, Tally};

const LENGTH: usize = 1 << 24;
const SQUARE: [usize; 2] = [8192, 8192];

impl Cases {
    /// Adds those of a family of the yardstick that have these names.
    fn pick(&mut self, family: fn(&mut Self), names: &[&str]) {
        let mut all = Self::default();
        family(&mut all);
        self.0.extend(all.0.into_iter().filter(|case| names.contains(&case.name.as_str())));
    }
}

/// One row that has no period, since repeated values are quicker to put in order.
fn unrepeated(b: &Bench, len: usize) -> Outcome<Input<f32>> {
    b.input(&[1, len], b.draw(len, |rng| rng.sample(StandardNormal)))
}

fn all() -> Vec<Case> {
    let mut cases = Cases::default();
    let with_nans = |b: &Bench| b.with_nans(&SQUARE, 10_000);
    cases.add("nan/nansum", move |b| reductions::nansum(b, &with_nans(b)?));
    cases.add("nan/nan_to_num", move |b| reductions::nan_to_num(b, &with_nans(b)?));
    cases.add("nan/nanmean_columns", move |b| reductions::nanmean_columns(b, &with_nans(b)?));
    cases.add("nan/nanvar_rows", move |b| reductions::nanvar_rows(b, &with_nans(b)?));
    let complex = ["complex/sum_c64", "complex/max_c64", "complex/max_c128", "complex/min_c64_constant"];
    cases.pick(reductions::complex, &complex);
    cases.add("reduce/sum_columns", |b| reductions::sum_columns(b, &b.normal(&SQUARE)?));
    cases.add("reduce/sum_16Mx3_axis1", |b| reductions::sum_triples(b, &b.normal(&[LENGTH, 3])?));
    cases.add("reduce/argmax_all", |b| reductions::argmax(b, &b.normal(&SQUARE)?));
    maps::add(&mut cases, "map/add", LENGTH);
    cases.add("map/haversine", |b| maps::haversine(b, 1 << 22));
    cases.add("map/rmse", |b| maps::rmse(b, LENGTH));
    cases.pick(maps::small, &["small/add_1k"]);
    cases.pick(distances::gathered, &["gather/norm_20x500x784"]);
    for sizes in [[100, 200, 2], [2, 2, 200], [2000, 6000, 9], [2048, 2048, 128]] {
        distances::add_normal(&mut cases, Metric::Euclidean, sizes);
    }
    distances::add_normal(&mut cases, Metric::Cityblock, [1024, 1024, 128]);
    cases.pick(labels::centres, &["label/center_4000x4000_f64_one", "label/center_4096x4096_16k_patches"]);
    cases.add("order/median", |b| {
        let x = unrepeated(b, LENGTH + 1)?;
        b.time(4 * x.size(), || x.median(1), &order::by_rows(&x, |row| vec![order::median(row)]))
    });
    cases.add("order/sort", |b| {
        let x = unrepeated(b, LENGTH)?;
        b.time(8 * x.size(), || x.sort(1), &order::by_rows(&x, order::sorted))
    });
    cases.add("order/cumsum", |b| {
        let x = unrepeated(b, LENGTH)?;
        b.time(8 * x.size(), || x.cumsum(1), &order::by_rows(&x, order::sums))
    });
    cases.0
}

/// Prints each case's time in microseconds. A GPU has the yardstick instead.
pub fn run(device: &Device, options: &Options, tally: &mut Tally) -> Outcome {
    for case in all() {
        let name = format!("cpu/{}", case.name);
        if !device.is_cuda() && options.selects("cpu", &name) {
            let bench = Bench::new(device, &name, Mode::Quick).whole();
            if let Some(figures) = tally.attempt(&name, || (case.run)(&bench)) {
                println!("{name:<42} {:>12.3}", figures.seconds * 1e6);
            }
            device.release_cached_memory()?;
        }
    }
    Ok(())
}
