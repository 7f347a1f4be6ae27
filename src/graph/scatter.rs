//! `put` and `add_at`. Duplicate indices are settled before threads store anything, so no result depends on timing.

use std::ops::Range;
use std::sync::Arc;

use super::arrange::{concat, integer};
use super::write::Part;
use super::{Fault, Kind, Lazy, Node, data, fetch};
use crate::dtype::DType;
use crate::error::{Result, Site, ensure};
use crate::layout::{AxisSet, Dims, MAX_RANK, View, checked_size, repeated, resolve_axis};
use crate::op::Reducer;

/// Slices of this many elements, with the second many in all, repay sorting their indices.
const WIDE_SLICES: [usize; 2] = [32, 1 << 20];

/// The most reads for each value, padding included, at which gathering slices beats scattering their elements.
const MOST_READS: usize = 12;

/// From this many values on, a pass over the indices repays itself.
const MANY_VALUES: usize = 1 << 15;

/// Values, and the positions along an axis that they go to.
struct Updates {
    axis: usize,
    /// The array's extent along the axis.
    extent: usize,
    /// A vector of checked indices.
    indices: Lazy,
    /// The array's shape, with the number of indices along the axis.
    shape: Dims,
    /// Of that shape.
    values: Lazy,
    /// Whether different indices may have different values.
    varies: bool,
    /// Positions along the axis, outside which no index is.
    span: Range<usize>,
}

impl Updates {
    /// The values broadcast to the shape that `take` would return.
    fn new(target: &Lazy, indices: Lazy, values: Lazy, axis: isize, site: Site) -> Result<Self> {
        let (target, picks) = (target.node()?, indices.node()?);
        let (device, axis) = (target.device()?, resolve_axis(axis, target.shape.len())?);
        let (extent, count) = (target.shape[axis], picks.size());
        ensure!(extent > 0 || count == 0, Index, "every index is out of range for axis {axis} of size 0");
        let taken = View::replace_axis(&target.shape, axis, &picks.shape).shape;
        checked_size(&taken)?;
        let values = values.assignable(device, &taken);
        let along_picks = values.node()?.shape.iter().rev().skip(target.shape.len() - axis - 1);
        let varies = along_picks.take(picks.shape.len()).any(|&extent| extent != 1);
        let shape = View::replace_axis(&target.shape, axis, &[count]).shape;
        let (indices, span) = if device.shares_host_memory() && shape.iter().product::<usize>() >= MANY_VALUES
        {
            let indices = Lazy::from(data(&unwidened(picks).placed_on(device).reshape(&[count]))?);
            let span = span_of(&indices, extent)?;
            (indices, span)
        } else {
            (indices.placed_on(device).reshape(&[count]), None)
        };
        // Indices that need no check are not copied, and let the write be in place.
        let indices = match span {
            Some(_) => indices.as_index(),
            None => indices.bound(extent, Some(Fault::Index { axis, extent, site })),
        };
        let (values, span) = (values.broadcast_to(&taken).reshape(&shape), span.unwrap_or(0..extent));
        Ok(Self { axis, extent, indices, values, shape, varies, span })
    }

    /// Evaluates and checks the indices, and returns the part of `target` that they pick.
    fn part(&mut self, target: &Lazy) -> Result<Part> {
        self.indices = data(&self.indices)?.into();
        let mut part = Part::from(View::replace_axis(&target.node()?.shape, self.axis, &[self.count()]));
        part.picks = Some((self.axis, self.indices.along(self.axis, self.shape.len()).node()?.clone()));
        Ok(part)
    }

    fn count(&self) -> usize {
        self.shape[self.axis]
    }

    fn pick(&self, from: &Lazy, indices: &Lazy) -> Lazy {
        from.take(indices, self.axis as isize, None)
    }

    /// For each index, the place of the last one that equals it.
    fn winners(&self) -> Lazy {
        let (indices, count) = (&self.indices, self.count());
        indices.then(|node| {
            let places = Lazy::iota(node.device()?, count);
            // Comparing every pair of a few indices is less work than a table with an entry for each position.
            Ok(if count.saturating_mul(count) <= self.extent {
                let equals = indices.along(0, 2).equal(indices).select(&places, &places.constant(0));
                equals.reduce(Reducer::Max, AxisSet::from_iter([1]), false, None)
            } else {
                self.last_places().take(indices, 0, None)
            })
        })
    }

    /// For each position along the axis, the place of the last index that names it, or a negative number.
    fn last_places(&self) -> Lazy {
        self.indices.then(|node| {
            Ok(Lazy::iota(node.device()?, self.count()).segment(Reducer::Max, &self.indices, self.extent))
        })
    }

    /// The sums of the values, in the widest type, at `len` positions along the axis. `groups` says where each goes.
    fn totals(&self, groups: &Lazy, len: usize) -> Lazy {
        let shape = View::replace_axis(&self.shape, self.axis, &[len]).shape;
        Lazy::attempt(|| {
            Ok(self
                .gathered_totals(groups, len)?
                .unwrap_or_else(|| self.flat_totals(groups, len).reshape(&shape)))
        })
    }

    /// [`Self::totals`] as a vector, straight from a segment loop.
    fn flat_totals(&self, groups: &Lazy, len: usize) -> Lazy {
        self.indices.then(|node| {
            let shape = View::replace_axis(&self.shape, self.axis, &[len]).shape;
            let keys = self.pick(&Lazy::position(node.device()?, &shape, (0..shape.len()).collect()), groups);
            let sum = |values: &Lazy| values.segment(Reducer::Sum, &keys, shape.iter().product());
            let dtype = self.values.node()?.dtype.widest();
            let values = self.values.cast(dtype);
            Ok(if dtype == DType::Complex64 {
                sum(&values.real()).complex(&sum(&values.imag()))
            } else {
                sum(&values)
            })
        })
    }

    /// [`Self::totals`] as a reduction over a table of each group's members, if the slices are wide and no group is
    /// much larger than the rest. It waits for the device to count them.
    fn gathered_totals(&self, groups: &Lazy, len: usize) -> Result<Option<Lazy>> {
        let (rank, size) = (self.shape.len(), self.shape.iter().product::<usize>());
        let is_wide = size >= WIDE_SLICES[1] && size / self.count() >= WIDE_SLICES[0];
        if !is_wide || rank == MAX_RANK || !groups.node()?.device()?.gathers_slices() {
            return Ok(None);
        }
        let groups = Lazy::from(data(groups)?);
        let sizes = Lazy::from(data(&groups.count_keys(len))?);
        let largest =
            fetch::<i64>(&sizes.reduce(Reducer::Max, AxisSet::from_iter([0]), false, None))?[0] as usize;
        if largest.saturating_mul(len) > self.count().saturating_mul(MOST_READS) {
            return Ok(None);
        }
        let ranks = Lazy::iota(groups.node()?.device()?, largest);
        let starts = (sizes.scan(Reducer::Sum, 0) - &sizes).expand_dims(1);
        let is_padding = ranks.greater_equal(&sizes.expand_dims(1)).stored();
        // All the padding reads one slice, which stays in the cache.
        let places = is_padding.select(&ranks.constant(0), &(starts + &ranks));
        let members = groups.sorted(0)?.positions.take(&places, 0, None).stored();

        // The elements of a slice must be neighbours. If too few are, its axis changes places with the first.
        let axis = if self.shape[self.axis + 1..].iter().product::<usize>() < WIDE_SLICES[0] {
            0
        } else {
            self.axis
        };
        let mut order: Dims = (0..rank).collect();
        order.swap(axis, self.axis);
        let swapped = |x: &Lazy| x.view(|shape| View::permute(shape, &order));
        let values =
            if axis == self.axis { self.values.clone() } else { swapped(&self.values).copy().stored() };
        let terms = values.take(&members, axis as isize, None).cast(values.node()?.dtype.widest());
        let mut aligned = repeated(1, rank + 1 - axis);
        aligned[..2].copy_from_slice(&[len, largest]);
        let skip = is_padding.reshape(&aligned);
        Ok(Some(swapped(&terms.reduce(Reducer::Sum, AxisSet::from_iter([axis + 1]), false, Some(&skip)))))
    }
}

/// These indices in the narrower type that they were cast from, if any.
fn unwidened(indices: &Arc<Node>) -> Lazy {
    let is_whole = |dtype: DType| !dtype.is_inexact() && dtype != DType::Bool;
    match (&indices.kind, &indices.inputs[..]) {
        (Kind::Cast, [source])
            if indices.dtype == DType::I64 && is_whole(source.dtype) && source.dtype.size() < 8 =>
        {
            source.clone().into()
        }
        _ => indices.clone().into(),
    }
}

/// From the least of a vector of indices to the greatest, if all are in `0..extent`.
fn span_of(indices: &Lazy, extent: usize) -> Result<Option<Range<usize>>> {
    let end = |reducer| indices.reduce(reducer, AxisSet::from_iter([0]), true, None).as_index();
    let ends = fetch::<i64>(&concat(&[end(Reducer::Min), end(Reducer::Max)], 0)?)?;
    Ok((ends[0] >= 0 && ends[1] < extent as i64).then(|| ends[0] as usize..ends[1] as usize + 1))
}

/// `old + totals`, rounded once.
fn add_totals(old: &Lazy, totals: &Lazy) -> Lazy {
    // Adding an empty total would turn -0.0 into 0.0; subtracting it changes nothing.
    let negated = totals.constant(0) - totals;
    Lazy::attempt(|| Ok((old.cast(totals.node()?.dtype) - negated).cast(old.node()?.dtype)))
}

impl Lazy {
    fn everything(&self) -> Result<Part> {
        Ok(View::slice(&self.node()?.shape, &[])?.into())
    }

    /// Assigns to the entries of this data at `indices` along `axis`. Of equal indices, the last wins.
    pub fn put(&mut self, indices: Self, values: Self, axis: isize, site: Site) -> Result<()> {
        let mut updates = Updates::new(self, indices, values, axis, site)?;
        let (part, values) = if !updates.varies {
            (updates.part(self)?, updates.values.clone())
        } else if self.node()?.device()?.stores_in_order() {
            // That holds for a map, so the values may not be a fold's epilogue.
            (updates.part(self)?, updates.values.reusable())
        } else if (1..=updates.count()).contains(&updates.extent) && updates.axis + 1 == updates.shape.len() {
            // Each element fetches its own value, which is one scattered access where storing them takes three.
            let places = Lazy::from(data(&updates.last_places())?);
            let values = updates.pick(&updates.values, &places.maximum(&places.constant(0)));
            (self.everything()?, places.signbit().select(self, &values))
        } else {
            (updates.part(self)?, updates.pick(&updates.values, &updates.winners()))
        };
        drop(updates);
        self.write(&part, values)
    }

    /// Writes to this data as a vector, so that the totals are added as they are found and never stored. `span` is all
    /// of the axis, unless that is the first.
    fn add_to_span(&mut self, updates: Updates, span: Range<usize>) -> Result<()> {
        let (shape, size) = (self.node()?.shape.clone(), self.node()?.size());
        let slice = size / updates.extent;
        let part = View::narrow(&[size], 0, span.start * slice, span.len() * slice);
        let groups =
            if span.start == 0 { updates.indices.clone() } else { &updates.indices - integer(span.start) };
        *self = self.reshape(&[size]);
        let sums = add_totals(&self.view(|_| Ok(part.clone())), &updates.flat_totals(&groups, span.len()));
        drop((updates, groups));
        let result = self.write(&part.into(), sums);
        *self = self.reshape(&shape);
        result
    }

    /// Adds to the entries of this data at `indices` along `axis`, once for each index.
    pub fn add_at(&mut self, indices: Self, values: Self, axis: isize, site: Site) -> Result<()> {
        let mut updates = Updates::new(self, indices, values, axis, site)?;
        let span = if updates.axis == 0 { updates.span.clone() } else { 0..updates.extent };
        let (node, size) = (self.node()?, self.node()?.size());
        if node.device()?.shares_host_memory()
            && size > 0
            && span.len() <= updates.count()
            && matches!(self.reshape(&[size]).node()?.kind, Kind::Data { .. })
        {
            return self.add_to_span(updates, span);
        }
        let (part, sums) = if updates.extent <= updates.count() {
            (self.everything()?, add_totals(self, &updates.totals(&updates.indices, updates.extent)))
        } else {
            // A total for each index takes less room than one for each position. Equal indices share the winner's.
            let part = updates.part(self)?;
            let winners = updates.winners().stored();
            let totals = updates.pick(&updates.totals(&winners, updates.count()), &winners);
            (part, add_totals(&updates.pick(self, &updates.indices), &totals))
        };
        drop(updates);
        self.write(&part, sums)
    }
}
