//! Arrays whose elements follow from their positions.

use num_complex::Complex64;

use super::{Lazy, data};
use crate::device::Device;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, ensure};
use crate::layout::{AxisSet, View, checked_size};

impl Lazy {
    /// `0..len`, as `i64`s.
    pub fn iota(device: &Device, len: usize) -> Self {
        Self::position(device, &[len], AxisSet::from_iter([0]))
    }

    /// `start + i * step` for each `i` in `0..len`, in the type of `start`.
    fn ramp(device: &Device, len: usize, start: Scalar, step: Scalar) -> Self {
        let dtype = start.dtype();
        Self::iota(device, len).cast(dtype) * Self::scalar(step.cast(dtype)) + Self::scalar(start)
    }
}

/// NumPy's `arange`, of `[start, stop, step]`.
pub(crate) fn arange(device: &Device, bounds: [Scalar; 3]) -> Result<Lazy> {
    let dtype = bounds[0].dtype();
    ensure!(bounds[2].get::<bool>(), Value, "the step is 0");
    if !dtype.is_inexact() {
        let exact =
            |x: Scalar| if dtype == DType::U64 { x.get::<u64>().into() } else { x.get::<i64>().into() };
        let [start, stop, step]: [i128; 3] = bounds.map(exact);
        let len = ((stop - start) * step.signum()).max(0).unsigned_abs().div_ceil(step.unsigned_abs());
        return Ok(Lazy::ramp(device, len.try_into().unwrap_or(usize::MAX), bounds[0], bounds[2]));
    }
    // The roundings are NumPy's, down to its use of the distance between the first two elements as the step.
    let round = |x: f64, dtype| Scalar::new(x).cast(dtype).get::<f64>();
    let ([start, stop, step], working) = (bounds.map(Scalar::get::<f64>), dtype.working());
    let steps = round(round(stop - start, working) / step, working);
    ensure!(steps.is_finite(), Value, "cannot count the steps of {step:?} from {start:?} to {stop:?}");
    let has_first = if step > 0.0 { start < stop } else { start > stop };
    let len = (steps.ceil() as usize).max(has_first.into());
    let step = if len > 1 { round(start + step, dtype) - start } else { 0.0 };
    Ok(Lazy::ramp(device, len, bounds[0].cast(working), Scalar::new(step)).cast(dtype))
}

/// NumPy's `linspace`, computed in double precision and rounded once.
pub(crate) fn linspace(device: &Device, first: Scalar, last: Scalar, len: usize) -> Lazy {
    let (dtype, gaps) = (first.dtype(), len.saturating_sub(1).max(1));
    let step = (last.get::<Complex64>() - first.get::<Complex64>()) / gaps as f64;
    let values = Lazy::ramp(device, len, first.cast(dtype.widest()), Scalar::new(step)).cast(dtype);
    let positions = Lazy::iota(device, len);
    positions.equal(&positions.constant(gaps as u64)).select(&Lazy::scalar(last), &values)
}

pub(crate) fn eye(device: &Device, n: usize, dtype: DType) -> Result<Lazy> {
    let [zero, one] = [0, 1].map(|value| Scalar::new(value).cast(dtype));
    let mut flat = Lazy::from(data(&Lazy::full(device, &[checked_size(&[n, n])?], zero))?);
    let diagonal = View::slice(&[n * n], crate::s![..;n + 1].as_ref())?;
    flat.write(&diagonal.into(), Lazy::scalar(one))?;
    Ok(flat.reshape(&[n, n]))
}
