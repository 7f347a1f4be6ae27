//! `put` and `add_at`. Duplicate indices are settled before anything is stored, so no result depends on timing.

use super::write::Part;
use super::{Fault, Lazy, data};
use crate::dtype::DType;
use crate::error::{Result, Site, ensure};
use crate::layout::{AxisSet, Dims, View, checked_size, resolve_axis};
use crate::op::Reducer;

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
        let indices = indices.placed_on(device).reshape(&[count]);
        let indices = indices.bound(extent, Some(Fault::Index { axis, extent, site }));
        Ok(Self { axis, extent, indices, values: values.broadcast_to(&taken).reshape(&shape), shape, varies })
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
                places.segment(Reducer::Max, indices, self.extent).take(indices, 0, None)
            })
        })
    }

    /// The sums of the values, in the widest type, at `len` positions along the axis. `groups` says where each goes.
    fn totals(&self, groups: &Lazy, len: usize) -> Lazy {
        self.indices.then(|node| {
            let shape = View::replace_axis(&self.shape, self.axis, &[len]).shape;
            let keys = self.pick(&Lazy::position(node.device()?, &shape, (0..shape.len()).collect()), groups);
            let sum = |values: &Lazy| values.segment(Reducer::Sum, &keys, shape.iter().product());
            let dtype = self.values.node()?.dtype.widest();
            let values = self.values.cast(dtype);
            let totals = if dtype == DType::Complex64 {
                sum(&values.real()).complex(&sum(&values.imag()))
            } else {
                sum(&values)
            };
            Ok(totals.reshape(&shape))
        })
    }
}

/// `old + totals`, rounded once.
fn add_totals(old: &Lazy, totals: &Lazy) -> Lazy {
    // Adding an empty total would turn -0.0 into 0.0; subtracting it changes nothing.
    let negated = totals.constant(0) - totals;
    Lazy::attempt(|| Ok((old.cast(totals.node()?.dtype) - negated).cast(old.node()?.dtype)))
}

impl Lazy {
    /// Assigns to the entries of this data at `indices` along `axis`. Of equal indices, the last wins.
    pub fn put(&mut self, indices: Self, values: Self, axis: isize, site: Site) -> Result<()> {
        let mut updates = Updates::new(self, indices, values, axis, site)?;
        let part = updates.part(self)?;
        let values = if updates.varies {
            updates.pick(&updates.values, &updates.winners())
        } else {
            updates.values.clone()
        };
        drop(updates);
        self.write(&part, values)
    }

    /// Adds to the entries of this data at `indices` along `axis`, once for each index.
    pub fn add_at(&mut self, indices: Self, values: Self, axis: isize, site: Site) -> Result<()> {
        let mut updates = Updates::new(self, indices, values, axis, site)?;
        let (part, sums) = if updates.extent <= updates.count() {
            let everything = View::slice(&self.node()?.shape, &[])?.into();
            (everything, add_totals(self, &updates.totals(&updates.indices, updates.extent)))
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
