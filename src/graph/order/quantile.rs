//! Medians and quantiles, from the two values that lie either side of them.

use crate::dtype::{DType, Scalar};
use crate::error::{Result, ensure};
use crate::graph::{Lazy, Node, arrange};
use crate::layout::{AxisList, AxisSet, Dims, Layout};
use crate::op::{Reducer, Statistic};
use crate::plan::{Ordered, Rank};

/// Up to this many selections take less time than one sort.
const MOST_SELECTIONS: usize = 5;

/// Values grouped into slices along some axes. Its methods return wide types; callers round the result once.
pub(crate) struct Sample {
    values: Lazy,
    axes: AxisSet,
    /// The length of each slice.
    len: usize,
    /// That of one result for each slice.
    shape: Dims,
    skip_nan: bool,
}

/// The values either side of a quantile, in the widest inexact type.
struct Bracket {
    below: Lazy,
    above: Lazy,
    /// How far it is from one to the other, in `0..1`.
    weight: Lazy,
    /// How many values are not NaN.
    count: Lazy,
}

impl Bracket {
    fn new(q: &Lazy, below: &Lazy, above: &Lazy, count: Lazy) -> Result<Self> {
        let dtype = if below.node()?.dtype.is_complex() { DType::Complex64 } else { DType::F64 };
        let place = place(q, &count);
        Ok(Self { below: below.cast(dtype), above: above.cast(dtype), weight: &place - place.floor(), count })
    }

    /// NumPy's interpolation, which is exact at both ends.
    fn interpolate(&self) -> Lazy {
        let Self { below, above, weight, .. } = self;
        let gap = above - below;
        let from_above = above - &gap * (weight.constant(1) - weight);
        weight.less(&weight.constant(0.5)).select(&(below + gap * weight), &from_above)
    }
}

/// Where a quantile is among `count` sorted values.
fn place(q: &Lazy, count: &Lazy) -> Lazy {
    q * (count.maximum(&count.constant(1)) - count.constant(1)).cast(DType::F64)
}

impl Sample {
    pub fn new(values: &Lazy, axes: &AxisList, skip_nan: bool) -> Result<Self> {
        let shape = &values.node()?.shape;
        let (rank, set) = (shape.len(), axes.resolve(shape.len())?);
        let (len, shape) = (set.size(shape), if axes.keep { set.collapse(shape) } else { set.remove(shape) });
        let (values, axes) = match values.gathered(set) {
            Some(gathered) => (gathered, (rank - set.iter().count()..rank).collect()),
            None => (values.clone(), set),
        };
        Ok(Self { values: values.comparable(), axes, len, shape, skip_nan })
    }

    pub fn median(&self) -> Result<Lazy> {
        if self.len == 0 {
            return self.nans(&[]);
        }
        let bracket = if self.values.node()?.dtype.is_complex() {
            self.look_up(&Lazy::scalar(Scalar::new(0.5)))?
        } else {
            self.select(0.5)?
        };
        let Bracket { below, above, weight, count } = &bracket;
        let median =
            weight.equal(&weight.constant(0)).select(below, &((below + above) * below.constant(0.5)));
        Ok(self.unless_nan(&median, count).reshape(&self.shape))
    }

    /// The values are real.
    pub fn quantile(&self, q: f64) -> Result<Lazy> {
        ensure_fraction(q)?;
        if self.len == 0 {
            return self.nans(&[]);
        }
        let bracket = self.select(q)?;
        Ok(self.unless_nan(&bracket.interpolate(), &bracket.count))
    }

    /// A first axis has a result of type `dtype` for each of `qs`.
    pub fn quantiles(&self, qs: &[f64], dtype: DType) -> Result<Lazy> {
        qs.iter().copied().try_for_each(ensure_fraction)?;
        if self.len == 0 || qs.is_empty() {
            return self.nans(&[qs.len()]);
        }
        if qs.len() <= MOST_SELECTIONS {
            let each = qs.iter().map(|&q| Ok(self.quantile(q)?.cast(dtype)));
            return arrange::stack(&each.collect::<Result<Vec<_>>>()?, 0);
        }
        let device = self.values.node()?.device()?;
        let list = Node::data(device, DType::F64, device.upload(qs)?, Layout::contiguous(&[qs.len()]));
        let bracket = self.look_up(&list.into())?;
        let by_slice = self.unless_nan(&bracket.interpolate(), &bracket.count);
        Ok(by_slice
            .permuted([1, 0])
            .cast(dtype)
            .copy()
            .stored()
            .reshape(&[&[qs.len()], &self.shape[..]].concat()))
    }

    fn nans(&self, leading: &[usize]) -> Result<Lazy> {
        Ok(Lazy::full(self.values.node()?.device()?, &[leading, &self.shape].concat(), Scalar::new(f64::NAN)))
    }

    fn unless_nan(&self, result: &Lazy, count: &Lazy) -> Lazy {
        // A slice of only NaN has nothing else to select.
        if self.skip_nan {
            return result.clone();
        }
        count.equal(&count.constant(self.len as u64)).select(result, &result.constant(f64::NAN))
    }

    fn select(&self, q: f64) -> Result<Bracket> {
        let order = Ordered::Select(self.axes, Rank::at_fraction(q));
        let [below, above, count] = [Statistic::Value, Statistic::Next, Statistic::Count]
            .map(|part| self.values.ordered(part, order, self.shape.clone(), None));
        Bracket::new(&Lazy::scalar(Scalar::new(q)), &below, &above, count)
    }

    /// Sorts the slices. The bracket has a row for each, and a column for each of `qs`.
    fn look_up(&self, qs: &Lazy) -> Result<Bracket> {
        let rows = self.values.moved_last(self.axes).reshape(&[self.shape.iter().product(), self.len]);
        let sorted = rows.sorted(1)?.values.stored();
        let count = sorted
            .isnan()
            .bitwise_invert()
            .reduce(Reducer::Sum, AxisSet::from_iter([1]), true, None)
            .stored();
        let rank = place(qs, &count).cast(DType::I64);
        let next = &rank + (&rank + rank.constant(1)).less(&count).cast(DType::I64);
        let [below, above] = [rank, next].map(|index| sorted.take_along_axis(&index, 1, None));
        Bracket::new(qs, &below, &above, count)
    }
}

fn ensure_fraction(q: f64) -> Result<()> {
    ensure!((0.0..=1.0).contains(&q), Value, "q is {q}, but it must be from 0 to 1");
    Ok(())
}
