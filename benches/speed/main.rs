//! Checks and times cuarray through its public API, on the device that `Device::auto` picks.

mod bench;
mod cases;
mod copy;
mod growth;
mod input;
mod latency;
mod lengths;
mod noise;
mod operations;
mod reference;
mod report;
mod sweep;
mod timing;

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::time::Duration;

use criterion::Criterion;
use cuarray::{Device, ErrorKind};
use rayon::prelude::*;
use regex::Regex;

use bench::{Bench, Mode};

const USAGE: &str = "\
usage: speed [--quick] [--serial] [REGEX]

  REGEX     runs what it matches: a case (reduce/sum_rows), a sweep point (sweep/f32/2xN/sum0),
            or a whole part: yardstick, cpu, sweep, lengths, operations, growth or latency. The default is all.
  --quick   skips criterion and the ndarray timings, and prints each row as it is measured
  --serial  does not compile the kernels from several threads first, so that a crash names its case";

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

struct Options {
    quick: bool,
    serial: bool,
    filter: Regex,
}

impl Options {
    fn parse(arguments: impl Iterator<Item = String>) -> Outcome<Self> {
        let mut options = Self { quick: false, serial: false, filter: Regex::new("")? };
        for argument in arguments {
            match argument.as_str() {
                "--quick" => options.quick = true,
                "--serial" => options.serial = true,
                // Cargo passes this.
                "--bench" => {}
                flag if flag.starts_with('-') => return Err(USAGE.into()),
                pattern => options.filter = Regex::new(pattern)?,
            }
        }
        Ok(options)
    }

    fn selects(&self, part: &str, name: &str) -> bool {
        self.filter.is_match(part) || self.filter.is_match(name)
    }

    /// Runs `work` on every item side by side, only for the kernels that it compiles.
    fn warm<I: Sync>(&self, device: &Device, items: &[I], work: impl Fn(&I) + Sync) {
        if device.is_cuda() && !self.serial {
            // Whatever fails here fails again, and is reported, when it is measured.
            items.par_iter().for_each(|item| drop(catch_unwind(AssertUnwindSafe(|| work(item)))));
        }
    }
}

/// Counts what ran, and goes on after a failure.
#[derive(Default)]
struct Tally {
    attempted: usize,
    failed: usize,
}

impl Tally {
    fn attempt<T>(&mut self, name: &str, work: impl FnOnce() -> Outcome<T>) -> Option<T> {
        self.attempted += 1;
        let error = match catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err("it panicked".into())) {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        let no_room = error.downcast_ref().map(cuarray::Error::kind) == Some(ErrorKind::OutOfMemory);
        self.failed += usize::from(!no_room);
        println!("{name} {}: {error}", if no_room { "skipped" } else { "FAILED" });
        None
    }
}

fn yardstick(device: &Device, options: &Options, tally: &mut Tally) -> Outcome {
    let mut cases = cases::all(device);
    cases.retain(|case| options.selects("yardstick", &case.name));
    if cases.is_empty() {
        return Ok(());
    }
    options.warm(device, &cases, |case| drop((case.run)(&Bench::new(device, &case.name, Mode::Warm))));

    let criterion = (!options.quick).then(|| {
        let criterion = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200));
        RefCell::new(criterion.measurement_time(Duration::from_secs(1)))
    });
    let mode = criterion.as_ref().map_or(Mode::Quick, Mode::Full);
    let mut report = report::Report::new(device, options.quick)?;
    for case in &cases {
        device.release_cached_memory().ok();
        if let Some(figures) = tally.attempt(&case.name, || (case.run)(&Bench::new(device, &case.name, mode)))
        {
            report.add(&case.name, &figures);
        }
    }
    report.finish();
    Ok(device.release_cached_memory()?)
}

fn run() -> Outcome {
    let device = Device::auto()?;
    if let Some(source) = std::env::var_os(latency::CHILD) {
        return latency::first_calls(&device, &source.to_string_lossy());
    }
    let (options, mut tally) = (Options::parse(std::env::args().skip(1))?, Tally::default());
    println!("{}", device.describe());
    yardstick(&device, &options, &mut tally)?;
    cases::cpu::run(&device, &options, &mut tally)?;
    sweep::run(&device, &options, &mut tally)?;
    lengths::run(&device, &options, &mut tally)?;
    growth::run(&device, &options, &mut tally)?;
    operations::run(&device, &options, &mut tally)?;
    if options.selects("latency", "latency") {
        tally.attempt("latency", || latency::run(&device));
    }
    match tally {
        Tally { attempted: 0, .. } => Err(format!("nothing matches {}", options.filter).into()),
        Tally { failed: 0, .. } => Ok(()),
        Tally { attempted, failed } => Err(format!("{failed} of {attempted} failed").into()),
    }
}

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
