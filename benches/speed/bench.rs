//! What a case works with: it makes inputs, and checks and times a call.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use criterion::{Criterion, SamplingMode, Throughput};
use cuarray::Element;
use cuarray::prelude::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::input::{Input, PERIOD};
use crate::reference::{Oracle, Value};
use crate::{Outcome, timing};

/// The most elements of work in a case on the CPU.
const CPU_WORK: usize = 1 << 25;

/// The most elements in an input while other cases hold memory too.
const WARM_SIZE: usize = 1 << 30;

#[derive(Clone, Copy)]
pub enum Mode<'a> {
    /// Only compiles the kernels.
    Warm,
    Quick,
    Full(&'a RefCell<Criterion>),
}

#[derive(Default)]
pub struct Figures {
    pub seconds: f64,
    /// The least that the call must read and write.
    pub bytes: usize,
    /// The share of the case's full size that ran.
    pub share: f64,
    /// See [`Oracle::seconds`].
    pub reference: Option<(f64, bool)>,
}

pub struct Bench<'a> {
    pub device: &'a Device,
    name: &'a str,
    mode: Mode<'a>,
    rng: RefCell<StdRng>,
    share: Cell<f64>,
    /// Whether cases run at their full size.
    is_whole: bool,
}

impl<'a> Bench<'a> {
    pub fn new(device: &'a Device, name: &'a str, mode: Mode<'a>) -> Self {
        let rng = RefCell::new(StdRng::seed_from_u64(0));
        Self { device, name, mode, rng, share: Cell::new(1.0), is_whole: device.is_cuda() }
    }

    /// For cases whose sizes suit the CPU as they are.
    pub fn whole(self) -> Self {
        Self { is_whole: true, ..self }
    }

    /// How many of `rows`, each of `work` elements, to run: on the CPU, only what is quick.
    pub fn fit(&self, rows: usize, work: usize) -> usize {
        let fitted = if self.is_whole { rows } else { (CPU_WORK / work).clamp(1, rows) };
        self.share.set(fitted as f64 / rows as f64);
        fitted
    }

    /// The shape with its first axis fitted.
    pub fn shape<const N: usize>(&self, mut shape: [usize; N]) -> [usize; N] {
        shape[0] = self.fit(shape[0], shape[1..].iter().product());
        shape
    }

    pub fn draw<T>(&self, len: usize, mut value: impl FnMut(&mut StdRng) -> T) -> Vec<T> {
        let rng = &mut *self.rng.borrow_mut();
        (0..len).map(|_| value(rng)).collect()
    }

    pub fn input<T: Element>(&self, shape: &[usize], tile: Vec<T>) -> Outcome<Input<T>> {
        if matches!(self.mode, Mode::Warm) && shape.iter().product::<usize>() > WARM_SIZE {
            return Err("it needs the device to itself".into());
        }
        Ok(Input::new(self.device, shape, tile)?)
    }

    pub fn random<T: Element>(
        &self,
        shape: &[usize],
        value: impl FnMut(&mut StdRng) -> T,
    ) -> Outcome<Input<T>> {
        self.input(shape, self.draw(shape.iter().product::<usize>().min(PERIOD), value))
    }

    pub fn normal<T: Element>(&self, shape: &[usize]) -> Outcome<Input<T>> {
        self.random(shape, |rng| T::from_f64(rng.sample(StandardNormal)))
    }

    /// Uniform in `0..1000`, with one NaN for `every` so many elements.
    pub fn with_nans(&self, shape: &[usize], every: usize) -> Outcome<Input<f32>> {
        let len = shape.iter().product::<usize>().min(PERIOD);
        let mut tile = self.draw(len, |rng| rng.random_range(0.0..1000.0));
        for position in self.draw(len / every, |rng| rng.random_range(0..len)) {
            tile[position] = f32::NAN;
        }
        self.input(shape, tile)
    }

    /// Checks and times building and evaluating an expression.
    pub fn time<U: Value>(
        &self,
        bytes: usize,
        build: impl Fn() -> Expr<U>,
        oracle: &dyn Oracle,
    ) -> Outcome<Figures> {
        self.time_call(bytes, || build().eval(), Ok, oracle)
    }

    /// Likewise for any call, whose result `to_array` prepares for the check.
    pub fn time_call<R, U: Value>(
        &self,
        bytes: usize,
        mut call: impl FnMut() -> Result<R>,
        to_array: impl FnOnce(R) -> Result<Array<U>>,
        oracle: &dyn Oracle,
    ) -> Outcome<Figures> {
        let result = to_array(call()?)?;
        if let Mode::Warm = self.mode {
            return Ok(Figures::default());
        }
        oracle.verify(U::TOLERANCE, &|rows: Option<Range<usize>>| {
            let values = rows.map_or_else(|| result.to_vec(), |rows| result.slice(s![rows]).to_vec())?;
            Ok(values.into_iter().map(U::wide).collect())
        })?;
        drop(result);

        let wait = || self.device.synchronize();
        let seconds = timing::seconds(timing::BATCH, &mut call, wait)?;
        let mut figures = Figures { seconds, bytes, share: self.share.get(), reference: None };
        if let Mode::Full(criterion) = self.mode {
            let (family, case) = self.name.split_once('/').ok_or("a case's name has a family")?;
            let mut criterion = criterion.borrow_mut();
            let mut group = criterion.benchmark_group(family);
            group.sampling_mode(SamplingMode::Flat).throughput(Throughput::BytesDecimal(bytes as u64));
            group.bench_function(case, |bencher| {
                bencher.iter_custom(|calls| {
                    timing::batch(calls, &mut call, &wait).expect("the call has worked")
                });
            });
            figures.reference = Some(oracle.seconds());
        }
        Ok(figures)
    }
}
