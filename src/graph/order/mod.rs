//! Scans, sorting and selection: their primitives, and what is composed from those.

mod quantile;
mod search;
mod top;

pub(crate) use quantile::Sample;
pub(crate) use search::Runs;
pub(crate) use top::Groups;

use super::build::fold;
use super::node::Over;
use super::{Kind, Lazy, fetch};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::layout::{AxisSet, Dims, View, resolve_axis};
use crate::op::{Reducer, Statistic};
use crate::plan::Ordered;

/// Lines longer than this are gathered by a transposing copy if they lie across memory. A loop takes too few of them
/// at a time to use the rest of what it fetches.
const LONG_LINE: usize = 1024;

/// Values in order along an axis, and the positions that they had there. Evaluated together, they are one sort.
pub(crate) struct Sorted {
    pub values: Lazy,
    pub positions: Lazy,
}

impl Sorted {
    pub fn map(self, change: impl Fn(&Lazy) -> Lazy) -> Self {
        Self { values: change(&self.values), positions: change(&self.positions) }
    }
}

impl Lazy {
    fn ordered(&self, statistic: Statistic, order: Ordered, shape: Dims, skip: Option<&Self>) -> Self {
        Self::attempt(|| {
            fold(Reducer::Order(statistic), Over::Ordered(order), shape, [Some(self), skip, None])
        })
    }

    /// These real values in a type that has keys, ready for several folds to share.
    fn comparable(&self) -> Self {
        self.then(|node| {
            Ok(self.reusable().cast(if node.dtype == DType::Bool { DType::U8 } else { node.dtype.working() }))
        })
    }

    fn flipped(&self, axis: usize) -> Self {
        self.view(|shape| Ok(View::flip(shape, AxisSet::from_iter([axis]))))
    }

    fn narrowed(&self, axis: usize, start: usize, len: usize) -> Self {
        self.view(|shape| Ok(View::narrow(shape, axis, start, len)))
    }

    fn permuted(&self, order: impl IntoIterator<Item = usize>) -> Self {
        self.view(|shape| View::permute(shape, &order.into_iter().collect::<Dims>()))
    }

    /// The same values with `axes` last.
    fn moved_last(&self, axes: AxisSet) -> Self {
        self.then(|node| {
            Ok(self.permuted((0..node.shape.len()).filter(|&axis| !axes.contains(axis)).chain(axes.iter())))
        })
    }

    /// Undoes [`Self::moved_last`] for one axis.
    fn moved_back(&self, axis: usize) -> Self {
        self.then(|node| {
            let last = node.shape.len() - 1;
            Ok(self.permuted((0..axis).chain([last]).chain(axis..last)))
        })
    }

    /// A copy with `axes` last, if the lines along them are worth gathering. An expression is taken to be row-major.
    fn gathered(&self, axes: AxisSet) -> Option<Self> {
        let node = self.node().ok()?;
        let moving = (0..node.shape.len()).rev().filter(|&axis| node.shape[axis] > 1);
        let innermost = moving.min_by_key(|&axis| match &node.kind {
            Kind::Data { layout, .. } | Kind::Stored(layout) => {
                layout.strides[axis].unsigned_abs().wrapping_sub(1)
            }
            _ => 0,
        })?;
        (axes.size(&node.shape) > LONG_LINE && !axes.contains(innermost))
            .then(|| self.moved_last(axes).copy().stored())
    }

    /// The `Sum` or `Product` of each prefix along `axis`, in the widest type.
    pub fn scan(&self, reducer: Reducer, axis: isize) -> Self {
        self.then(|node| {
            let order = Ordered::Scan(resolve_axis(axis, node.shape.len())?);
            let values = self.reusable().cast(node.dtype.working());
            fold(reducer, Over::Ordered(order), node.shape.clone(), [Some(&values), None, None])
        })
    }

    /// A vector of the values where `mask`, which broadcasts to them, holds. It holds `count` times.
    pub fn compact(&self, mask: &Self, count: usize) -> Self {
        self.then(|node| {
            let (values, skip) = (self.reusable().cast(node.dtype.working()), mask.bitwise_invert());
            Ok(values
                .ordered(Statistic::Value, Ordered::Compact, [count].into(), Some(&skip))
                .cast(node.dtype))
        })
    }

    /// The number of each non-zero value's connected component. See [`Ordered::Components`].
    pub fn components(&self, corners: bool) -> Self {
        self.then(|node| {
            let order = Ordered::Components { corners };
            Ok(self.cast(DType::Bool).ordered(Statistic::Position, order, node.shape.clone(), None))
        })
    }

    /// For each of `count` segments, the values either side of its middle and how many it has. They are NaN if any
    /// is. The device is one that `ranks_segments`.
    pub fn segment_middles(&self, keys: &Self, count: usize) -> [Self; 3] {
        // Keys of their own keep other folds out of the pass.
        let (values, keys) = (self.comparable(), keys.reusable().copy());
        [Statistic::Value, Statistic::Next, Statistic::Count]
            .map(|statistic| values.segment(Reducer::Order(statistic), &keys, count))
    }

    /// How many of these `bool`s hold. It waits for the device.
    pub fn count_true(&self) -> Result<usize> {
        let axes = (0..self.node()?.shape.len()).collect();
        // Counting backwards leaves the start in the cache, for the pass that follows.
        let backwards = self.view(|shape| Ok(View::flip(shape, axes)));
        Ok(fetch::<i64>(&backwards.reduce(Reducer::Sum, axes, false, None))?[0] as usize)
    }

    /// The row-major positions at which these `bool`s hold, which they do `count` times.
    pub fn true_positions(&self, count: usize) -> Self {
        self.then(|node| {
            Ok(Self::position(node.device()?, &node.shape, (0..node.shape.len()).collect())
                .compact(self, count))
        })
    }

    /// NumPy's `self[mask]`. It waits for the device to count the results.
    pub fn compress(&self, mask: &Self) -> Result<Self> {
        let (shape, mask_shape) = (&self.node()?.shape, &mask.node()?.shape);
        ensure!(
            shape.starts_with(mask_shape),
            Shape,
            "a mask of shape {mask_shape:?} does not match the leading axes of shape {shape:?}"
        );
        let mask = mask.placed_on(self.node()?.device()?).reusable();
        let (count, rest) = (mask.count_true()?, &shape[mask_shape.len()..]);
        if rest.is_empty() {
            return Ok(self.compact(&mask, count));
        }
        let entries = self.reshape(&[&[mask.node()?.size()], rest].concat());
        Ok(entries.take(&mask.true_positions(count), 0, None))
    }

    /// A stable sort along `axis`, in NumPy's order.
    pub fn sorted(&self, axis: isize) -> Result<Sorted> {
        let node = self.node()?;
        if node.dtype.is_complex() {
            return self.sorted_complex(axis);
        }
        let axis = resolve_axis(axis, node.shape.len())?;
        if let Some(gathered) = self.gathered(AxisSet::from_iter([axis])) {
            return Ok(gathered.sorted(-1)?.map(|part| part.moved_back(axis)));
        }
        let (order, keys) = (Ordered::Sort(axis), self.comparable());
        let [values, positions] = [Statistic::Value, Statistic::Position]
            .map(|part| keys.ordered(part, order, node.shape.clone(), None));
        Ok(Sorted { values: values.cast(node.dtype), positions })
    }

    /// What orders complex numbers, most significant first. Where a NaN is counts before any part does.
    fn complex_keys(&self) -> [Self; 3] {
        let (re, im) = (self.real(), self.imag());
        let [re_nan, im_nan] = [&re, &im].map(|part| part.isnan().cast(DType::U8));
        [&re_nan + &re_nan + im_nan, re, im]
    }

    fn sorted_complex(&self, axis: isize) -> Result<Sorted> {
        let values = self.stored();
        let [class, re, im] = values.complex_keys();
        let mut positions = im.sorted(axis)?.positions.stored();
        for key in [re, class] {
            let moves = key.take_along_axis(&positions, axis, None).sorted(axis)?.positions;
            positions = positions.take_along_axis(&moves, axis, None).stored();
        }
        Ok(Sorted { values: values.take_along_axis(&positions, axis, None), positions })
    }

    /// Whether each value sorts strictly before the other's.
    fn sorts_before(&self, other: &Self) -> Self {
        self.then(|node| {
            if !node.dtype.is_complex() {
                return Ok(self.less(other) | (other.isnan() & self.isnan().bitwise_invert()));
            }
            let ([class, re, im], [other_class, other_re, other_im]) =
                (self.complex_keys(), other.complex_keys());
            let by_parts = re.less(&other_re) | (re.greater(&other_re).bitwise_invert() & im.less(&other_im));
            Ok(class.less(&other_class) | (class.equal(&other_class) & by_parts))
        })
    }
}
