//! NumPy's reductions, composed from the primitive reducers.

use super::{Fault, Lazy};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, Site, ensure};
use crate::layout::{AxisList, AxisSet};
use crate::op::Reducer;

/// Values grouped into slices along some axes. Its methods return wide types; callers round the result once.
pub(crate) struct Slices {
    values: Lazy,
    dtype: DType,
    axes: AxisSet,
    keep: bool,
    /// The length of each slice.
    len: usize,
    /// Where values are left out. This is all that sets a `nan` function apart from its twin.
    skip: Option<Lazy>,
    /// An axis to reduce before the others. Pairwise results need not be stored for that, as they must for all at once.
    first: Option<AxisSet>,
}

/// Fewer results of a fold cost less to store than another kernel does.
const MANY_RESULTS: usize = 1 << 20;

impl Slices {
    pub fn new(values: &Lazy, axes: &AxisList, skip_nan: bool) -> Result<Self> {
        let node = values.node()?;
        let set = axes.resolve(node.shape.len())?;
        let dtype = node.dtype.working();
        let values = if node.folds { values.stored() } else { values.clone() }.cast(dtype);
        let skip = (skip_nan && dtype.is_inexact()).then(|| values.isnan());
        let (len, last) = (set.size(&node.shape), node.shape.len().saturating_sub(1));
        let is_matrix =
            node.folds && len >= MANY_RESULTS && len == node.size() && (16..len).contains(&node.shape[last]);
        let first = is_matrix.then(|| AxisSet::from_iter([last]));
        Ok(Self { values, dtype, axes: set, keep: axes.keep, len, skip, first })
    }

    fn fold(&self, values: &Lazy, reducer: Reducer) -> Lazy {
        self.fold_unless(self.skip.as_ref(), values, reducer)
    }

    fn fold_unless(&self, skip: Option<&Lazy>, values: &Lazy, reducer: Reducer) -> Lazy {
        match (self.first, reducer) {
            (Some(first), Reducer::Sum | Reducer::Min | Reducer::Max) if !self.dtype.is_complex() => {
                values.reduce(reducer, first, true, skip).reduce(reducer, self.axes, self.keep, None)
            }
            _ => values.reduce(reducer, self.axes, self.keep, skip),
        }
    }

    /// The values as floats or complex numbers.
    fn inexact(&self) -> Lazy {
        if self.dtype.is_inexact() { self.values.clone() } else { self.values.cast(DType::F64) }
    }

    /// Folds real values, or both parts of complex ones and joins the two results.
    fn fold_parts(&self, reducer: Reducer, join: impl FnOnce(Lazy, Lazy) -> Lazy) -> Lazy {
        if self.dtype.is_complex() {
            join(self.fold(&self.values.real(), reducer), self.fold(&self.values.imag(), reducer))
        } else {
            self.fold(&self.inexact(), reducer)
        }
    }

    /// How many values each slice has, as an `f64`.
    fn count(&self) -> Lazy {
        match &self.skip {
            Some(skip) => self.fold_unless(None, &skip.bitwise_invert(), Reducer::Sum).cast(DType::F64),
            None => Lazy::scalar(Scalar::new(self.len as f64)),
        }
    }

    pub fn sum(&self) -> Lazy {
        self.fold(&self.values, Reducer::Sum)
    }

    pub fn product(&self) -> Lazy {
        self.fold(&self.values, Reducer::Product)
    }

    pub fn mean(&self) -> Lazy {
        // Narrower integers sum exactly, and faster than floats, in any slice that is not this long.
        let exact = self.dtype.size() < 8 && self.len as u64 <= 1 << (63 - 8 * self.dtype.size());
        let sum = if exact { self.sum() } else { self.fold(&self.inexact(), Reducer::Sum) };
        let count = self.count();
        if self.dtype.is_complex() {
            // NumPy divides by a complex count, so a part that is not finite makes the other NaN.
            let (re, im, zero) = (sum.real(), sum.imag(), count.constant(0.0));
            ((&re + &im * &zero) / &count).complex(&((im - re * zero) / &count))
        } else {
            sum.cast(DType::F64) / count
        }
    }

    pub fn variance(&self, ddof: usize) -> Lazy {
        let deviance = self.fold_parts(Reducer::Deviance, |re, im| re + im);
        let Some(_) = self.skip else {
            return &deviance / deviance.constant(self.len.saturating_sub(ddof) as f64);
        };
        let freedom = self.count() - deviance.constant(ddof as f64);
        freedom.greater(&freedom.constant(0.0)).select(&(&deviance / &freedom), &deviance.constant(f64::NAN))
    }

    pub fn norm(&self) -> Lazy {
        self.fold_parts(Reducer::Norm, |re, im| {
            // `hypot` alone would let an infinite part hide a NaN.
            let both = &re + &im;
            both.isnan().select(&both, &re.hypot(&im))
        })
    }

    /// `Sum` counts the values that are not zero, `Max` says whether any is, and `Min` whether all are.
    pub fn nonzero(&self, reducer: Reducer) -> Lazy {
        self.fold(&self.values.cast(DType::Bool), reducer)
    }

    /// `reducer` is `Min` or `Max`.
    pub fn extremum(&self, reducer: Reducer) -> Result<Lazy> {
        self.ensure_not_empty()?;
        let extremum = self.fold(&self.values, reducer);
        let Some(skip) = &self.skip else { return Ok(extremum) };
        let all_skipped = self.fold_unless(None, skip, Reducer::Min);
        Ok(all_skipped.select(&extremum.constant(f64::NAN), &extremum))
    }

    /// `reducer` is `ArgMin` or `ArgMax`.
    pub fn position(&self, reducer: Reducer, site: Site) -> Result<Lazy> {
        self.ensure_not_empty()?;
        let position = self.fold(&self.values, reducer);
        Ok(if self.skip.is_some() {
            position.bound(self.len, Some(Fault::AllNan { site }))
        } else {
            position
        })
    }

    fn ensure_not_empty(&self) -> Result<()> {
        let shape = &self.values.node()?.shape;
        let axes = || self.axes.iter().collect::<Vec<_>>();
        ensure!(self.len > 0, Value, "shape {shape:?} has no elements along axes {:?}", axes());
        Ok(())
    }
}
