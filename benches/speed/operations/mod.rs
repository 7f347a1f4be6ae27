//! Every public operation, at a small and a large size that nothing was tuned for.

mod arrange;
mod data;
mod distances;
mod elementwise;
mod images;
mod order;
mod reductions;
mod table;

use std::time::Duration;

use cuarray::prelude::*;

use crate::reference::compare;
use crate::{Options, Outcome, Tally, timing};
use data::Data;
use table::{Row, Table, Values};

const SMALL: [usize; 2] = [37, 29];
const CPU_LARGE: [usize; 2] = [2003, 2011];
const GPU_LARGE: [usize; 2] = [8191, 8209];
const BATCH: Duration = Duration::from_micros(500);

/// How many rows the closing lists have.
const WORST: usize = 30;

struct Figures {
    seconds: f64,
    bytes: f64,
    /// Seconds for the plain code, where the host has the inputs.
    plain: Option<f64>,
}

impl Figures {
    /// The speed over the plain code's if that ran, and otherwise GB/s.
    fn score(&self) -> f64 {
        self.plain.unwrap_or(self.bytes / 1e9) / self.seconds
    }

    fn cells(&self) -> String {
        let micros = self.seconds * 1e6;
        match self.plain {
            Some(plain) => format!("{micros:>11.1}{:>11.1}{:>7.2}x", plain * 1e6, self.score()),
            None => format!("{micros:>11.1}{:>8.0} GB/s", self.score()),
        }
    }
}

fn measure(row: &Row, data: &Data) -> Outcome<Figures> {
    let mut target = data.x.array.clone();
    let mut host_target = if row.writes { data.x.host.clone() } else { Default::default() };
    let found = (row.call)(data, &mut target)?;
    let bytes = row.moved * data.x.size() as f64 + found.bytes() as f64;
    if data.on_host {
        let expected = (row.plain)(data, &mut host_target);
        let [found, expected]: [&dyn Values; 2] =
            if row.writes { [&target, &host_target] } else { [&*found, &*expected] };
        compare(&found.wide()?, &expected.wide()?, row.tolerance.unwrap_or(found.tolerance()))?;
    }
    drop(found);
    let (ours, wait) = (|| (row.call)(data, &mut target), || data.device.synchronize());
    if !data.on_host {
        return Ok(Figures { seconds: timing::seconds(BATCH, ours, wait)?, bytes, plain: None });
    }
    let plain = || Ok((row.plain)(data, &mut host_target));
    let [seconds, plain] = timing::in_turns(BATCH, ours, plain, wait)?;
    Ok(Figures { seconds, bytes, plain: Some(plain) })
}

pub fn run(device: &Device, options: &Options, tally: &mut Tally) -> Outcome {
    let mut table = Table::default();
    for add in [elementwise::add, reductions::add, arrange::add, order::add, distances::add, images::add] {
        add(&mut table);
    }
    let mut rows = table.rows;
    rows.retain(|row| options.selects("operations", &format!("operations/{}", row.name)));
    if rows.is_empty() {
        return Ok(());
    }
    let large = if device.is_cuda() { GPU_LARGE } else { CPU_LARGE };
    let sizes = [Data::new(device, SMALL, true)?, Data::new(device, large, !device.is_cuda())?];
    options.warm(device, &rows, |row| {
        sizes.iter().for_each(|data| drop((row.call)(data, &mut data.x.array.clone())))
    });

    println!("\noperations: microseconds on {SMALL:?} and on {large:?}, each beside plain code's or as GB/s");
    let mut measured = Vec::new();
    for row in &rows {
        let both = || Ok([measure(row, &sizes[0])?, measure(row, &sizes[1])?]);
        if let Some([small, large]) = tally.attempt(&format!("operations/{}", row.name), both) {
            let line = format!("{:<34}{} |{}", row.name, small.cells(), large.cells());
            println!("{line}");
            measured.push((line, [large.score(), -small.seconds]));
        }
    }
    for (by, title) in ["worst at the large size", "slowest at the small size"].into_iter().enumerate() {
        if measured.len() > WORST {
            measured.sort_by(|a, b| a.1[by].total_cmp(&b.1[by]));
            println!("\noperations: the {title}");
            measured[..WORST].iter().for_each(|(line, _)| println!("{line}"));
        }
    }
    drop(sizes);
    Ok(device.release_cached_memory()?)
}
