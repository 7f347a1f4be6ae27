//! NumPy's reductions, composed from the primitive reducers.

use super::norms::PowerNorm;
use super::rows::{Rows, behind_barrier};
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
    /// Present if the values are distances between pairs, to be reduced a row at a time.
    rows: Option<Rows>,
}

impl Slices {
    pub fn new(values: &Lazy, axes: &AxisList, skip_nan: bool) -> Result<Self> {
        let node = values.node()?;
        let set = axes.resolve(node.shape.len())?;
        let (dtype, len) = (node.dtype.working(), set.size(&node.shape));
        let rows = Rows::find(node, set);
        let values = if node.folds { behind_barrier(node)? } else { values.clone() }.cast(dtype);
        let skip = (skip_nan && dtype.is_inexact()).then(|| values.isnan());
        Ok(Self { values, dtype, axes: set, keep: axes.keep, len, skip, rows })
    }

    fn fold(&self, values: &Lazy, reducer: Reducer) -> Lazy {
        self.fold_unless(self.skip.as_ref(), values, reducer)
    }

    fn fold_unless(&self, skip: Option<&Lazy>, values: &Lazy, reducer: Reducer) -> Lazy {
        match &self.rows {
            Some(rows) => rows.fold(values, reducer, skip).reduce(reducer, self.axes, self.keep, None),
            None => values.reduce(reducer, self.axes, self.keep, skip),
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
        let deviance = match &self.rows {
            Some(rows) => self.deviance_by(rows),
            None => self.fold_parts(Reducer::Deviance, |re, im| re + im),
        };
        let Some(_) = self.skip else {
            return &deviance / deviance.constant(self.len.saturating_sub(ddof) as f64);
        };
        let freedom = self.count() - deviance.constant(ddof as f64);
        freedom.greater(&freedom.constant(0.0)).select(&(&deviance / &freedom), &deviance.constant(f64::NAN))
    }

    /// The deviance within the rows, plus that between their means.
    fn deviance_by(&self, rows: &Rows) -> Lazy {
        let (mut values, skip) = (self.inexact(), self.skip.as_ref());
        let across = |values: &Lazy, reducer| values.reduce(reducer, self.axes, true, None);
        if self.dtype != DType::F32 {
            // No wider type can hold the digits that a large mean would round away, so a first pass removes it.
            values = &values - across(&rows.fold(&values, Reducer::Min, skip), Reducer::Min).stored();
        }
        let within = rows.fold(&values, Reducer::Deviance, skip).stored();
        let sums = rows.fold(&values.cast(DType::F64), Reducer::Sum, skip).stored();
        let counts = match skip {
            Some(skip) => rows.fold(&skip.bitwise_invert(), Reducer::Sum, None).stored(),
            None => rows.counts(&sums),
        };
        let counts = counts.cast(DType::F64);
        let zero = sums.constant(0.0);
        let is_empty = counts.equal(&zero);
        let means = sums / &counts;
        // About the least of them, equal means are exactly 0.
        let means =
            is_empty.select(&zero, &(&means - means.reduce(Reducer::Min, self.axes, true, Some(&is_empty))));
        let total =
            if skip.is_some() { across(&counts, Reducer::Sum) } else { zero.constant(self.len as f64) };
        let mean = across(&(&means * &counts), Reducer::Sum) / total;
        (within + (means - mean).square() * counts).reduce(Reducer::Sum, self.axes, self.keep, None)
    }

    pub fn power_norm(&self, p: f64) -> Result<Lazy> {
        ensure!(p > 0.0, Value, "the order is {p}, and must be greater than 0");
        let values = self.inexact();
        let values = if self.dtype.is_complex() { values.abs() } else { values };
        if p == f64::INFINITY {
            let greatest = self.fold(&values.abs(), Reducer::Max);
            return Ok(greatest.maximum(&greatest.constant(0.0)));
        }
        let norm = PowerNorm::new(p, values.node()?.dtype);
        Ok(norm.finish(&self.fold(&norm.terms(&values), norm.reducer())))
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
        let position = match &self.rows {
            Some(rows) => self.position_by(rows, reducer),
            None => self.fold(&self.values, reducer),
        };
        Ok(if self.skip.is_some() {
            position.bound(self.len, Some(Fault::AllNan { site }))
        } else {
            position
        })
    }

    /// The least position among the rows that hold the extremum.
    fn position_by(&self, rows: &Rows, reducer: Reducer) -> Lazy {
        let kind = if reducer == Reducer::ArgMin { Reducer::Min } else { Reducer::Max };
        let [extrema, columns] =
            [kind, reducer].map(|reducer| rows.fold(&self.values, reducer, self.skip.as_ref()).stored());
        let is_best = extrema.equal(&extrema.reduce(kind, self.axes, true, None)) | extrema.isnan();
        let is_out = is_best.bitwise_invert() | columns.equal(&columns.constant(i64::MAX));
        rows.positions(&columns, self.axes).reduce(Reducer::Min, self.axes, self.keep, Some(&is_out))
    }

    fn ensure_not_empty(&self) -> Result<()> {
        let shape = &self.values.node()?.shape;
        let axes = || self.axes.iter().collect::<Vec<_>>();
        ensure!(self.len > 0, Value, "shape {shape:?} has no elements along axes {:?}", axes());
        Ok(())
    }
}
