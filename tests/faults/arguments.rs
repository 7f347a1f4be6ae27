//! Arbitrary arguments, thrown at the public API. Every call succeeds, or returns an error that blames its caller.
//!
//! The mock GPU runs no kernel, so it also plans and launches sizes that nothing could finish. `CUARRAY_TEST_SEEDS`
//! sets how many programs are tried.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};

use cuarray::distance::{Options, cdist_with, knn_with, pdist_with, squareform};
use cuarray::ndimage::Connectivity;
use cuarray::prelude::*;
use cuarray::{Axes, Element, ErrorKind, PadMode, Side, SliceItem, SliceRange, Tolerance, meshgrid};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::machine::Machine;

register!(Program: throw);
register!(Test: on_the_cpu, on_a_gpu, on_the_oldest_gpu);

fn on_the_cpu() {
    Machine::new().with("CUARRAY_DEVICE", "cpu").run("throw");
}

/// It has no disk cache, and refuses a launch now and then, which ends any call that would make billions.
fn gpu() -> Machine {
    Machine::new().with("CUARRAY_CACHE_DIR", "/dev/null/cache").with("MOCK_LAUNCHES_PER_REFUSAL", 1000)
}

fn on_a_gpu() {
    gpu().run("throw");
}

fn on_the_oldest_gpu() {
    gpu().with("MOCK_ARCHITECTURE", 75).run("throw");
}

/// The most elements that the CPU computes with, and that are fetched.
const SMALL: usize = 600;

const HUGE: [usize; 9] =
    [1 << 28, (1 << 31) - 1, 1 << 31, (1 << 32) + 1, 1 << 40, (1 << 59) - 1, 1 << 62, 1 << 63, usize::MAX];

const METRICS: [Metric; 12] = [
    Metric::Euclidean,
    Metric::SqEuclidean,
    Metric::Cityblock,
    Metric::Chebyshev,
    Metric::SEuclidean,
    Metric::Mahalanobis,
    Metric::Cosine,
    Metric::Correlation,
    Metric::BrayCurtis,
    Metric::JensenShannon,
    Metric::Hamming,
    Metric::Yule,
];

/// Makes arguments, mostly near the valid ones, and notes each for a failure's message.
struct Dice {
    rng: RefCell<StdRng>,
    notes: RefCell<String>,
}

impl Dice {
    fn below(&self, bound: usize) -> usize {
        self.rng.borrow_mut().random_range(0..bound)
    }

    fn rarely(&self) -> bool {
        self.below(8) == 0
    }

    fn of<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn note<T: std::fmt::Debug>(&self, value: T) -> T {
        *self.notes.borrow_mut() += &format!(" {value:?}");
        value
    }

    fn list<T>(&self, usual: usize, item: impl Fn() -> T) -> Vec<T> {
        let len = if self.rarely() { self.of(&[0, 1, 2, 3, 4, 15, 16, 17, 33, 65]) } else { usual };
        (0..len).map(|_| item()).collect()
    }

    fn count(&self) -> usize {
        self.note(if self.rarely() { self.of(&HUGE) } else { self.of(&[0, 1, 1, 2, 2, 3, 3, 4, 5, 17]) })
    }

    fn index(&self) -> isize {
        let magnitude = if self.rarely() { self.of(&HUGE) } else { self.below(4) } as isize;
        self.note(if self.below(3) == 0 { !magnitude } else { magnitude })
    }

    fn axis(&self, rank: usize) -> isize {
        if self.rarely() {
            self.index()
        } else {
            self.note(self.below(2 * rank.max(1)) as isize - rank as isize)
        }
    }

    fn axes(&self, rank: usize) -> impl Axes {
        let axes = if self.below(4) == 0 {
            self.note(..).into_list()
        } else {
            self.list(1 + self.below(4) / 3, || self.axis(rank)).into_list()
        };
        if self.note(self.rarely()) { keep(axes).into_list() } else { axes }
    }

    fn shape(&self) -> Vec<usize> {
        let ones = self.rarely();
        self.list(self.of(&[0, 1, 1, 2, 2, 2, 3]), || if ones { self.note(1) } else { self.count() })
    }

    fn number(&self) -> f64 {
        let odd = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, f64::MIN, 5e-324, -0.0, 1e19, 1e-19];
        self.note(if self.rarely() { self.of(&odd) } else { self.of(&[0.0, 0.25, 0.5, 1.0, 1.0, 3.0, -1.0]) })
    }

    fn slices(&self, rank: usize) -> Vec<SliceItem> {
        let bound = || if self.below(2) == 0 { self.note(None) } else { Some(self.index()) };
        self.list(self.below(rank + 1), || match self.note(self.below(6)) {
            0 => SliceItem::NewAxis,
            1 => SliceItem::Index(self.index()),
            2 => SliceItem::stepped(self.index()..=self.index(), self.index()),
            3 => SliceItem::stepped(SliceRange::new(bound(), bound()), self.index()),
            _ => SliceItem::stepped(SliceRange::new(bound(), bound()), 1),
        })
    }

    fn metric(&self) -> (Metric, Options) {
        let metric =
            if self.rarely() { Metric::Minkowski(self.number()) } else { self.note(self.of(&METRICS)) };
        let numbers = || self.list(self.below(5), || self.number());
        let options = match self.note(self.below(12)) {
            0 => Options::default().weights(numbers()),
            1 => Options::default().variances(numbers()),
            2 => Options::default().inverse_covariance(numbers()),
            _ => Options::default(),
        };
        (metric, options)
    }

    /// Mostly a matrix, whatever `x` is.
    fn points(&self, x: &Expr<f32>) -> Expr<f32> {
        let features = x.shape().ok().and_then(<[_]>::last).map_or(1, |&extent| extent);
        if self.note(self.rarely()) { x.clone() } else { x.reshape((-1, features)) }
    }

    fn regions(&self, labels: &Expr<f32>) -> Regions {
        match self.note(self.below(5)) {
            0 => Regions::whole(),
            1 => Regions::foreground(labels),
            2 => Regions::each(labels, self.list(self.below(6), || self.number())),
            3 => Regions::each(labels.astype::<i64>(), self.list(self.below(6), || self.index() as i64)),
            _ => Regions::up_to(labels.astype::<u8>(), self.count()),
        }
    }
}

/// A call's arguments: the device, two expressions, the first one's rank, and the dice for the rest.
struct Given<'a> {
    device: &'a Device,
    x: &'a Expr<f32>,
    y: &'a Expr<f32>,
    rank: usize,
    d: &'a Dice,
}

struct Call {
    text: &'static str,
    /// Whether it computes with its operands at once.
    eager: bool,
    successes: Cell<usize>,
    make: fn(Given) -> Result<Expr<f32>>,
}

fn written<T: Element>(x: &Expr<T>, write: impl FnOnce(&mut Array<T>) -> Result<()>) -> Result<Array<T>> {
    let mut array = x.eval()?;
    write(&mut array).map(|()| array)
}

macro_rules! calls {
    (|$($name:ident),*| $($kind:ident $body:expr;)*) => { calls!(@each { $($name),* } $($kind $body;)*) };
    (@each $fields:tt $($kind:ident $body:expr;)*) => {
        vec![$(Call {
            text: stringify!($body),
            eager: stringify!($kind) == "eager",
            successes: Cell::new(0),
            #[allow(unused_variables)]
            make: |Given $fields| Ok($body.astype()),
        }),*]
    };
}

fn creations() -> Vec<Call> {
    calls! { |device, x, y, rank, d|
        eager device.full(d.shape(), d.number())?;
        eager device.array(&d.list(2, || d.number()), d.shape())?;
        eager device.eye::<u8>(d.count())?;
        eager device.arange(d.number(), d.number(), d.number())?;
        eager device.arange(d.index() as i64, d.index() as i64, d.index() as i64)?;
        eager device.linspace(d.number(), d.number(), d.count())?;
        eager device.rng(1).normal::<f32>(d.shape())?;
        eager device.rng(2).uniform::<f16>(d.shape())?;
        eager device.rng(3).integers(-2..5, d.shape())?;
        eager device.rng(4).integers(d.index() as i64..=d.index() as i64, d.shape())?;
        eager device.rng(5).permutation(d.count())?;
        eager device.full([], d.number())?.broadcast_to(d.shape());
    }
}

fn calls() -> Vec<Call> {
    calls! { |device, x, y, rank, d|
        lazy x.slice(d.slices(rank));
        lazy x.reshape(d.list(2, || d.index()));
        lazy x.reshape((d.count(), -1));
        lazy x.permute_dims(d.list(rank, || d.axis(rank))).t();
        lazy x.expand_dims(d.axis(rank + 1));
        lazy x.squeeze(d.axes(rank));
        lazy x.flip(d.axes(rank));
        lazy x.broadcast_to([&d.shape(), x.shape()?].concat());
        lazy x.roll(d.index(), d.axes(rank));
        lazy x.pad(&d.list(rank, || (d.count(), d.count()))[..]);
        lazy x.pad_with((d.count(), d.count()), d.note(d.of(&[PadMode::Edge, PadMode::Reflect, PadMode::Symmetric, PadMode::Wrap])));
        lazy x.diff(d.axis(rank));
        lazy concat(d.list(2, || d.of(&[x, x, y])), d.axis(rank));
        lazy stack(d.list(2, || d.of(&[x, x, y])), d.axis(rank + 1));
        lazy meshgrid([x, y, x])[d.below(3)];
        lazy x + y;
        lazy where_(x.isnan(), y, d.number() as f32).clip(x, y);
        lazy x.powi(d.index() as i32);
        lazy x.astype::<i8>().pow(y.astype::<i8>()) << d.index() as i8;
        lazy x.astype::<i64>() / d.index() as i64 % y.astype::<i64>();
        lazy x.isclose_with(y, Tolerance::default().rtol(d.number()).atol(d.number()));
        lazy x.take(d.list(2, || d.index()), d.axis(rank));
        lazy x.take(y.astype::<i64>(), d.axis(rank));
        lazy x.take_along_axis(d.of(&[x, y]).astype::<u64>(), d.axis(rank));
        lazy x.sum(d.axes(rank));
        lazy x.astype::<u8>().prod(d.axes(rank));
        lazy x.astype::<f16>().nanmean(d.axes(rank));
        lazy x.var(d.axes(rank), d.count());
        lazy x.nanstd(d.axes(rank), d.count());
        lazy x.astype::<Complex64>().max(d.axes(rank)).real();
        lazy x.nanargmin(d.axes(rank));
        lazy x.norm(d.axes(rank));
        lazy x.any(d.axes(rank));
        lazy x.cumsum(d.axis(rank));
        lazy x.nancumprod(d.axis(rank));
        lazy x.sort(d.axis(rank));
        lazy x.astype::<f64>().argsort(d.axis(rank));
        lazy x.astype::<Complex32>().argsort(d.axis(rank));
        lazy x.topk(d.count(), d.axis(rank)).1;
        lazy x.searchsorted_with(y, d.of(&[Side::Left, Side::Right]));
        lazy x.nanmedian(d.axes(rank));
        lazy x.quantile(d.list(2, || d.number()), d.axes(rank));
        lazy x.nanquantile(d.number(), d.axes(rank));
        lazy x.astype::<i64>().bincount(d.count());
        lazy x.astype::<u8>().bincount_with(d.count(), d.of(&[x, y]));
        lazy x.histogram(d.count(), (d.number(), d.number()));
        lazy x.histogram_with(d.count(), (d.number(), d.number()), d.of(&[x, y]));
        lazy x.histogram_bin_edges(d.count(), (d.number(), d.number()));
        lazy x.matmul(d.of(&[&x.t(), y]));
        lazy squareform(x);
        lazy { let (metric, options) = d.metric(); cdist_with(d.points(x), d.points(d.of(&[x, y])), metric, &options) };
        lazy { let (metric, options) = d.metric(); cdist_with(d.points(x), d.points(x), metric, &options).min(d.axes(2)) };
        lazy { let (metric, options) = d.metric(); pdist_with(d.points(x).astype::<f64>(), metric, &options) };
        eager { let (metric, options) = d.metric(); knn_with(d.points(x), d.points(d.of(&[x, y])), d.count(), metric, &options)?.1 };
        eager device.ones_like(x)?;
        eager x.eval()?;
        eager x.compress(d.of(&[x, y]).greater(0.0))?;
        eager stack(x.nonzero()?, 0);
        eager x.unique_counts()?.1;
        eager x.unique_inverse()?.1;
        eager written(x, |x| x.set(d.slices(rank), y))?;
        eager written(x, |x| x.update_slice(d.slices(rank), |x| x.slice(d.slices(rank))))?;
        eager written(x, |x| x.update(|x| x.t() + y))?;
        eager written(x, |x| x.put(d.list(2, || d.index()), 1.0, d.axis(rank)))?;
        eager written(x, |x| x.put(y.astype::<i32>(), y, d.axis(rank)))?;
        eager written(x, |x| x.add_at(y.astype::<i64>(), 1.0, d.axis(rank)))?;
        eager ndimage::label_with(x, d.note(d.of(&[Connectivity::Faces, Connectivity::Full])))?.0;
        eager { ndimage::find_objects(x.astype::<i16>())?; x };
        eager ndimage::center_of_mass(x, &d.regions(d.of(&[x, y])))?;
        eager ndimage::variance(x, &d.regions(d.of(&[x, y])))?;
        eager ndimage::median(x, &d.regions(d.of(&[x, y])))?;
        eager ndimage::extrema(x, &d.regions(d.of(&[x, y])))?.maximum_position;
        eager ndimage::bounding_box(x, &d.regions(d.of(&[x, y])))?;
        eager ndimage::histogram(x, &d.regions(d.of(&[x, y])), d.count(), (d.number(), d.number()))?;
    }
}

/// Evaluates an expression in each way, or only plans it if that would take too long.
fn finish(x: &Expr<f32>, device: &Device, is_quick: bool) -> Result<()> {
    x.explain()?;
    if is_quick || device.is_cuda() {
        let array = x.eval()?;
        assert_eq!(array.shape(), x.shape()?);
        if array.size() <= SMALL {
            assert_eq!(x.to_vec()?.len(), array.size());
            assert!(!array.to_string().is_empty());
        }
    }
    Ok(())
}

fn try_program(device: &Device, d: &Dice, [creations, calls]: &[Vec<Call>; 2]) -> Result<()> {
    // Each expression, and whether it and all below it are small.
    let mut values = vec![(Expr::from(device.array(&[2.0, 0.0, 1.0, 1.0, -1.0, f32::NAN], [2, 3])?), true)];
    for step in 0..12 {
        let (first, second) = (d.below(values.len()).max(d.below(values.len())), d.below(values.len()));
        let ((x, x_is_small), (y, y_is_small)) = (&values[first], &values[second]);
        let choices = if step < 3 { creations } else { calls };
        let (call, is_small) = (&choices[d.below(choices.len())], step < 3 || (*x_is_small && *y_is_small));
        if call.eager && !is_small && !device.is_cuda() {
            continue;
        }
        *d.notes.borrow_mut() +=
            &format!("\nv{} = {}, with x = v{first}, y = v{second} and", values.len(), call.text);
        let outcome = (call.make)(Given { device, x, y, rank: x.ndim()?, d }).and_then(|made| {
            let is_small = is_small && made.size()? <= SMALL;
            *d.notes.borrow_mut() += &format!(" -> {:?}", made.shape()?);
            values.push((made.clone(), is_small));
            finish(&made, device, is_small)
        });
        call.successes.update(|count| count + usize::from(outcome.is_ok()));
        if let Err(error) = outcome {
            assert!(error.kind() != ErrorKind::Cuda && error.to_string().contains(file!()), "{error}");
        }
    }
    Ok(())
}

fn throw() -> Result<()> {
    let (device, all) = (Device::auto()?, [creations(), calls()]);
    if !device.is_cuda() {
        device.set_memory_limit(Some(16 << 20));
    }
    let seeds =
        std::env::var("CUARRAY_TEST_SEEDS").map_or(1500, |count| count.parse().expect("a number of seeds"));
    let mut failures = 0;
    for seed in 0..seeds {
        let d = Dice { rng: StdRng::seed_from_u64(seed).into(), notes: RefCell::default() };
        if catch_unwind(AssertUnwindSafe(|| try_program(&device, &d, &all).unwrap())).is_err() {
            eprintln!("in seed {seed}:{}\n", d.notes.borrow());
            failures += 1;
        }
        assert!(failures < 30, "and so on");
    }
    for call in all.iter().flatten() {
        // There is no mock of cuBLAS.
        assert!(call.successes.get() > 0 || call.text.contains("matmul"), "{} never worked", call.text);
    }
    assert_eq!((failures, device.memory_stats().in_use), (0, 0));
    Ok(())
}
