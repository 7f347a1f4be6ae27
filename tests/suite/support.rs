//! What tests of any topic use: seeded data, comparisons with `ndarray`, and ways to watch or limit a call.

use cuarray::{Array, Device, Element, ErrorKind, Expr, Result};
use ndarray::{ArrayD, ArrayRef, Dimension};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

pub fn rng(seed: u64) -> StdRng {
    StdRng::seed_from_u64(seed)
}

/// Seeded values, uniform in `low..high` before they are converted to `T`.
pub fn random<T: Element>(seed: u64, shape: &[usize], low: f64, high: f64) -> ArrayD<T> {
    let mut rng = rng(seed);
    ArrayD::from_shape_simple_fn(shape, || T::from_f64(rng.random_range(low..high)))
}

pub fn upload<T: Element, D: Dimension>(device: &Device, host: &ArrayRef<T, D>) -> Result<Array<T>> {
    device.array(&host.iter().copied().collect::<Vec<_>>(), host.shape())
}

pub fn download<T: Element>(expression: &Expr<T>) -> Result<ArrayD<T>> {
    Ok(ArrayD::from_shape_vec(expression.shape()?, expression.to_vec()?).expect("the length fits the shape"))
}

/// Asserts the shape, and that `agree(actual, expected)` holds for each element.
#[track_caller]
pub fn assert_agrees<T: Element, U: std::fmt::Debug, D: Dimension>(
    actual: &Expr<T>,
    expected: &ArrayRef<U, D>,
    agree: impl Fn(T, &U) -> bool,
) {
    let actual = download(actual).unwrap();
    assert_eq!(actual.shape(), expected.shape());
    for ((index, &found), wanted) in actual.indexed_iter().zip(expected) {
        assert!(
            agree(found, wanted),
            "at {:?} of {:?}: {found:?}, expected {wanted:?}",
            index.slice(),
            actual.shape()
        );
    }
}

/// Asserts equal shapes and elements, where NaN equals NaN.
#[track_caller]
#[allow(clippy::eq_op)]
pub fn assert_same<T: Element, D: Dimension>(actual: &Expr<T>, expected: &ArrayRef<T, D>) {
    assert_agrees(actual, expected, |found, &wanted| found == wanted || (found != found && wanted != wanted));
}

/// Asserts an error of this kind whose message has each of the parts.
#[track_caller]
pub fn assert_error<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, parts: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for part in parts {
        assert!(error.to_string().contains(part), "{part:?} is not in: {error}");
    }
}

/// Runs `work` in a pool of this many threads.
pub fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

/// What `work` returns, and the most bytes that it took beyond those in use before. Its test must be `#[alone]`.
pub fn with_peak<R>(device: &Device, work: impl FnOnce() -> Result<R>) -> Result<(R, usize)> {
    device.reset_peak_memory();
    let before = device.memory_stats().in_use;
    Ok((work()?, device.memory_stats().peak - before))
}

/// A limit on a device's memory, which is lifted even if its test fails.
pub struct Limit<'d>(&'d Device);

impl<'d> Limit<'d> {
    /// Allows `bytes` more than are in use.
    pub fn new(device: &'d Device, bytes: usize) -> Self {
        device.set_memory_limit(Some(device.memory_stats().in_use + bytes));
        Self(device)
    }
}

impl Drop for Limit<'_> {
    fn drop(&mut self) {
        self.0.set_memory_limit(None);
    }
}
