//! Each measurement as a formula over a group's folds.

use std::sync::{Arc, OnceLock};

use super::group::{Group, clamp_keys};
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::graph::Lazy;
use crate::graph::histogram::Bins;
use crate::graph::order::Sample;
use crate::layout::{Axes, AxisSet, checked_size};
use crate::op::Reducer;

/// What the folds of every group read. They share the work, as they share the nodes.
pub(super) struct Image {
    pub values: Lazy,
    /// The values in `f64`.
    masses: Lazy,
    coordinates: OnceLock<Vec<Lazy>>,
    moments: OnceLock<Vec<Lazy>>,
}

impl Image {
    pub fn new(values: Lazy) -> Arc<Self> {
        let (values, (coordinates, moments)) = (values.reusable(), Default::default());
        Arc::new(Self { masses: values.cast(DType::F64), values, coordinates, moments })
    }

    fn coordinates(&self) -> Result<&[Lazy]> {
        let node = self.values.node()?;
        let (device, shape) = (node.device()?, &node.shape);
        let along = |axis| Lazy::position(device, shape, AxisSet::from_iter([axis]));
        Ok(self.coordinates.get_or_init(|| (0..shape.len()).map(along).collect()))
    }

    fn moments(&self) -> Result<&[Lazy]> {
        let moments = self.coordinates()?.iter().map(|along| &self.masses * along.cast(DType::F64));
        Ok(self.moments.get_or_init(|| moments.collect()))
    }
}

/// A group of regions on an image. Folds that several measurements need are built once, and so run once.
pub(super) struct Formulas {
    pub group: Group,
    image: Arc<Image>,
    area: OnceLock<Lazy>,
    sum: OnceLock<Lazy>,
    variance: OnceLock<Lazy>,
    extrema: [OnceLock<Lazy>; 2],
    /// Where those are, if a segment loop was asked to find that by itself.
    places: [OnceLock<Lazy>; 2],
}

impl Formulas {
    pub fn new(group: Group, image: &Arc<Image>) -> Self {
        let (area, sum, variance, extrema, places) = Default::default();
        Self { group, image: image.clone(), area, sum, variance, extrema, places }
    }

    fn count(&self) -> Lazy {
        self.image.values.then(|image| self.group.area(image))
    }

    pub fn area(&self) -> Lazy {
        self.area.get_or_init(|| self.count()).clone()
    }

    pub fn sum(&self) -> Lazy {
        self.sum.get_or_init(|| self.group.fold(Reducer::Sum, &self.image.masses)).clone()
    }

    pub fn mean(&self) -> Lazy {
        self.sum() / self.area().cast(DType::F64)
    }

    pub fn variance(&self) -> Lazy {
        let (group, masses) = (&self.group, &self.image.masses);
        let variance = || match group {
            Group::Masked { .. } => group.fold(Reducer::Deviance, masses) / self.area().cast(DType::F64),
            // A second pass, since squares about anything but the mean would cancel. It counts again, which keeps the
            // first count in the first pass.
            Group::Keyed { .. } => {
                group.fold(Reducer::Sum, &(masses - group.at_pixels(&self.mean())).square())
                    / self.count().cast(DType::F64)
            }
        };
        self.variance.get_or_init(variance).clone()
    }

    /// `reducer` is `Min` or `Max`, here and below.
    fn exact_extremum(&self, reducer: Reducer) -> &Lazy {
        self.extrema[usize::from(reducer == Reducer::Max)]
            .get_or_init(|| self.group.fold(reducer, &self.image.values))
    }

    pub fn extremum(&self, reducer: Reducer) -> Lazy {
        self.image.values.then(|image| {
            let Some(place) = self.places[usize::from(reducer == Reducer::Max)].get() else {
                return Ok(self.unless_empty(&self.exact_extremum(reducer).cast(DType::F64), f64::NAN));
            };
            // Reading one pixel for each region spares two folds.
            let is_empty = place.equal(&place.constant(i64::MAX));
            let pixels = self.image.values.reshape(&[image.size()]);
            let found = pixels.take(&is_empty.select(&place.constant(0), place), 0, None).cast(DType::F64);
            Ok(is_empty.select(&found.constant(f64::NAN), &found))
        })
    }

    /// The coordinates of the first pixel that holds the extremum.
    pub fn position(&self, reducer: Reducer) -> Result<Vec<Lazy>> {
        let image = self.image.values.node()?;
        let locator = if reducer == Reducer::Max { Reducer::ArgMax } else { Reducer::ArgMin };
        let locate = || self.group.fold(locator, &self.image.values);
        let place = if let Group::Masked { .. } = self.group {
            locate()
        } else if image.device()?.ranks_segments() && image.size() > 0 {
            self.places[usize::from(reducer == Reducer::Max)].get_or_init(|| locate().stored()).clone()
        } else {
            let best = self.group.at_pixels(self.exact_extremum(reducer));
            let values = self.image.values.cast(best.node()?.dtype);
            let places = Lazy::position(image.device()?, &image.shape, (0..image.shape.len()).collect());
            let is_best = values.equal(&best) | values.isnan();
            self.group.fold(Reducer::Min, &is_best.select(&places, &places.constant(i64::MAX)))
        };
        let place = place.equal(&place.constant(i64::MAX)).select(&place.constant(0), &place);
        let coordinate = |axis: usize| {
            let stride: usize = image.shape[axis + 1..].iter().product();
            (&place / place.constant(stride as u64)).remainder(&place.constant(image.shape[axis] as u64))
        };
        Ok((0..image.shape.len()).map(coordinate).collect())
    }

    pub fn median(&self) -> Result<Lazy> {
        let (values, image) = (&self.image.values, self.image.values.node()?);
        let median = match &self.group {
            Group::Masked { skip: None } => {
                return Ok(Sample::new(values, &(..).into_list(), false)?.median()?.cast(DType::F64));
            }
            Group::Masked { skip: Some(skip) } => {
                let floats = values.cast(if image.dtype.size() < 4 || image.dtype == DType::F32 {
                    DType::F32
                } else {
                    DType::F64
                });
                let inside = skip.select(&floats.constant(f64::NAN), &floats);
                Sample::new(&inside, &(..).into_list(), true)?.median()?.cast(DType::F64)
            }
            Group::Keyed { count, .. } if image.size() == 0 => {
                Lazy::full(image.device()?, &[*count], Scalar::new(f64::NAN))
            }
            Group::Keyed { keys, count } if image.device()?.ranks_segments() => {
                let [lower, upper, area] = values.segment_middles(keys, *count);
                let median = midway(&lower.cast(DType::F64), &upper.cast(DType::F64));
                return Ok(area.cast(DType::Bool).select(&median, &median.constant(f64::NAN)));
            }
            Group::Keyed { count, .. } => self.median_by_sorting(*count)?,
        };
        let maximum = self.extremum(Reducer::Max);
        Ok(maximum.isnan().select(&maximum, &median.stored()))
    }

    /// Sorts the pixels by value and then by slot, which leaves each slot's values in order.
    fn median_by_sorting(&self, count: usize) -> Result<Lazy> {
        let image = self.image.values.node()?;
        // Fewer bits take fewer passes.
        let narrow = [DType::U8, DType::U16, DType::U32]
            .into_iter()
            .find(|dtype| count as u64 >> (8 * dtype.size()) == 0);
        let keys =
            self.group.keys(image)?.cast(narrow.unwrap_or(DType::U64)).stored().reshape(&[image.size()]);
        let by_value = self.image.values.reshape(&[image.size()]).sorted(0)?;
        let by_slot = keys.take(&by_value.positions, 0, None).sorted(0)?.positions.stored();
        let (values, area) = (by_value.values.stored(), self.area().stored());
        let (starts, one) = ((area.scan(Reducer::Sum, 0) - &area).stored(), area.constant(1));
        let [lower, upper] = [&area - &one, area.clone()].map(|twice| {
            let place = &starts + twice.bitwise_right_shift(&one);
            values.take(&by_slot.take(&place, 0, None), 0, None).cast(DType::F64)
        });
        Ok(midway(&lower, &upper))
    }

    pub fn centre(&self) -> Result<Vec<Lazy>> {
        Ok(self
            .image
            .moments()?
            .iter()
            .map(|moment| self.group.fold(Reducer::Sum, moment) / self.sum())
            .collect())
    }

    /// The start and the end along each axis in turn.
    pub fn bounds(&self) -> Result<Vec<Lazy>> {
        let ends = |along: &Lazy| {
            let [first, last] = [Reducer::Min, Reducer::Max].map(|reducer| self.group.fold(reducer, along));
            let zero = last.constant(0);
            let is_empty = last.signbit();
            [is_empty.select(&zero, &first), is_empty.select(&zero, &(&last + last.constant(1)))]
        };
        Ok(self.image.coordinates()?.iter().flat_map(ends).collect())
    }

    /// Of shape `[slots, count]`.
    pub fn histogram(&self, count: usize, range: (f64, f64)) -> Result<Lazy> {
        let bins = clamp_keys(&Bins::new(count, range, DType::F64)?.keys(&self.image.values)?, count);
        let (slots, width) = (self.group.slots(), bins.constant(count as u64));
        let size = checked_size(&[slots, count])?;
        let cells = self.group.keys(self.image.values.node()?)? * &width + &bins;
        Ok(bins.less(&width).select(&cells, &cells.constant(-1)).count_keys(size).reshape(&[slots, count]))
    }

    fn unless_empty(&self, result: &Lazy, otherwise: f64) -> Lazy {
        self.area().cast(DType::Bool).select(result, &result.constant(otherwise))
    }
}

fn midway(lower: &Lazy, upper: &Lazy) -> Lazy {
    let half = lower.constant(0.5);
    lower.equal(upper).select(lower, &(lower * &half + upper * &half))
}
