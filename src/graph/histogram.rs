//! `bincount` and `histogram`: each value gets a key, and the segment loop does the rest.

use super::{Fault, Lazy, fetch};
use crate::device::Device;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, Site, ensure};
use crate::layout::{View, checked_size};
use crate::op::Reducer;

/// Equal bins over a range, with NumPy's edges.
pub(crate) struct Bins {
    count: usize,
    low: f64,
    high: f64,
    /// The float type that the edges are rounded to, and that values are compared in.
    dtype: DType,
}

/// The gap between 1 and the next float, and the least normal float.
fn precision(dtype: DType) -> (f64, f64) {
    match dtype {
        DType::F16 => (half::f16::EPSILON.into(), half::f16::MIN_POSITIVE.into()),
        DType::Bf16 => (half::bf16::EPSILON.into(), half::bf16::MIN_POSITIVE.into()),
        DType::F32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
        _ => (f64::EPSILON, f64::MIN_POSITIVE),
    }
}

fn is_finite_in(dtype: DType, value: f64) -> bool {
    Scalar::new(value).cast(dtype).get::<f64>().is_finite()
}

impl Bins {
    pub fn new(count: usize, (low, high): (f64, f64), dtype: DType) -> Result<Self> {
        ensure!(count > 0, Value, "there must be at least one bin");
        ensure!(checked_size(&[count.saturating_add(1)]).is_ok(), Shape, "{count} bins are too many");
        let is_finite = is_finite_in(dtype, low) && is_finite_in(dtype, high) && (high - low).is_finite();
        ensure!(is_finite, Value, "the range ({low:?}, {high:?}) is not finite in {dtype}");
        ensure!(low <= high, Value, "the range ({low:?}, {high:?}) ends before it starts");
        let margin = if low == high { 0.5 } else { 0.0 };
        Ok(Self { count, low: low - margin, high: high + margin, dtype })
    }

    fn width(&self) -> f64 {
        (self.high - self.low) / self.count as f64
    }

    /// Whether the roundings of the edges, and of finding a value's bin in `working`, come to less than half a bin.
    fn is_coarse(&self, working: DType) -> bool {
        let (epsilon, least) = precision(self.dtype);
        let magnitude = self.low.abs().max(self.high.abs()).max(least);
        self.width() > magnitude * (2.0 * epsilon + 16.0 * precision(working).0)
    }

    /// Whether so many edges lie between two neighbouring floats that some are equal, however they round.
    fn is_crowded(&self) -> bool {
        const CROWD: usize = 64;
        let spacing = self.low.abs().max(self.high.abs()) * precision(self.dtype).0;
        self.count >= CROWD && self.width() * (CROWD as f64) < spacing
    }

    /// The edges with these numbers, which are floats; `last` from the last one on.
    fn edge(&self, numbers: &Lazy, dtype: DType, last: &Lazy) -> Lazy {
        let wide = numbers.cast(DType::F64);
        let edges = (&wide * wide.constant(self.width()) + wide.constant(self.low)).cast(self.dtype);
        numbers
            .greater_equal(&numbers.constant(self.count as u64))
            .select(&last.cast(dtype), &edges.cast(dtype))
    }

    fn last_edge(&self) -> Scalar {
        Scalar::new(self.high).cast(self.dtype)
    }

    /// Waits for the device if the bins are so narrow that edges might be equal.
    pub fn edges(&self, device: &Device) -> Result<Lazy> {
        let Self { count, low, high, dtype } = *self;
        let numbers = Lazy::iota(device, count + 1).cast(DType::F64);
        let edges = self.edge(&numbers, dtype, &Lazy::scalar(self.last_edge()));
        if self.is_coarse(DType::F64) {
            return Ok(edges);
        }
        let edges = edges.stored();
        let [lower, upper] = [0, 1].map(|start| edges.view(|shape| Ok(View::narrow(shape, 0, start, count))));
        let rising = lower.less(&upper).reduce(Reducer::Min, [0].into_iter().collect(), false, None);
        ensure!(
            !self.is_crowded() && fetch::<bool>(&rising)?[0],
            Value,
            "{dtype} cannot tell {count} bins in ({low:?}, {high:?}) apart"
        );
        Ok(edges)
    }

    /// Each value's bin, which is outside `0..count` for NaN and for values outside the range.
    ///
    /// Arithmetic finds the nearest edge, and a comparison with that edge says on which side the value is. Where
    /// roundings could mislead the arithmetic, the edges around it are compared too.
    pub fn keys(&self, values: &Lazy) -> Result<Lazy> {
        let working = self.dtype.working();
        let is_quick = self.is_coarse(working)
            && self.count < 1 << 30
            && [self.high - self.low, self.width().recip()].iter().all(|&x| is_finite_in(working, 4.0 * x));
        if !is_quick {
            self.edges(values.node()?.device()?)?;
        }
        let (float, integer, radius) =
            if is_quick { (working, DType::I32, 0) } else { (DType::F64, DType::I64, 2) };
        let values = values.reusable().cast(float);
        let (offsets, width) = (&values - values.constant(self.low), self.width());
        let places = if is_quick {
            offsets * values.constant(width.recip())
        } else {
            offsets / values.constant(width)
        };
        // A sum this large has no fraction. It rounds faster than `round` does.
        let large = values.constant(1.5 / precision(float).0);
        let nearest = places + &large - &large;

        // The last bin holds its upper edge.
        let last = self.last_edge();
        let limit = if float == DType::F32 {
            last.get::<f32>().next_up().into()
        } else {
            last.get::<f64>().next_up()
        };
        let whole = nearest.cast(integer);
        let keys = (-radius..=radius).fold(&whole - whole.constant(radius + 1), |keys, step| {
            let number = if step == 0 { nearest.clone() } else { &nearest + nearest.constant(step) };
            keys + values.greater_equal(&self.edge(&number, float, &values.constant(limit))).cast(integer)
        });
        Ok(keys.cast(DType::I64))
    }
}

impl Lazy {
    /// These integers as keys. One that is not in `0..length` is an error from the evaluation, blamed on `site`.
    pub fn checked_keys(&self, length: usize, site: Site) -> Self {
        self.then(|node| {
            checked_size(&[length])?;
            ensure!(length > 0 || node.size() == 0, Value, "no value fits in a length of 0");
            let keys = self.reusable().as_index();
            // `bound` would count a negative key from the end, so move it further out. The fault moves it back.
            let shift = keys.constant(length as u64);
            let moved = keys.maximum(&(keys.constant(i64::MIN) + &shift)) - shift;
            let keys =
                if node.dtype.is_signed_integer() { keys.signbit().select(&moved, &keys) } else { keys };
            Ok(keys.bound(length.max(1), Some(Fault::Bin { length, site })))
        })
    }

    /// How often each of `0..length` is among these keys, as `i64`s.
    pub fn count_keys(&self, length: usize) -> Self {
        self.then(|_| Ok(Self::scalar(Scalar::new(true)).segment(Reducer::Sum, self, length)))
    }

    /// For each of `0..length`, the sum in `f64` of the weights whose key it is.
    pub fn weigh_keys(&self, length: usize, weights: &Self) -> Self {
        self.then(|keys| {
            let (from, shape) = (&weights.node()?.shape, &keys.shape);
            let fits = View::broadcast(from, shape).is_ok();
            ensure!(fits, Shape, "weights of shape {from:?} do not broadcast to shape {shape:?}");
            Ok(weights.cast(DType::F64).segment(Reducer::Sum, self, length))
        })
    }
}
