//! The few greatest or least values of each line, without sorting it.

use super::Sorted;
use crate::error::{Result, ensure};
use crate::graph::Lazy;
use crate::graph::arrange::{concat, integer};
use crate::graph::statistics::Slices;
use crate::layout::{Axes, AxisSet, MAX_RANK, View, resolve_axis};
use crate::op::{Reducer, Statistic};
use crate::plan::{Ordered, Rank};

/// Lines up to this long are sorted whole for their top few, which is one pass where a selection takes several.
const SORTED_FOR_TOP: usize = 1024;

/// Shorter lines are quicker to sort than to group, and so are fewer values in all.
const SHORT_LINE: usize = 512;
const MANY_VALUES: usize = 1 << 19;

impl Lazy {
    /// The `k` greatest or least values along `axis`, from the most extreme on. NaN is the greatest of all, and of
    /// equal values the first comes first.
    pub fn top(&self, k: usize, axis: isize, greatest: bool) -> Result<Sorted> {
        let node = self.node()?;
        let axis = resolve_axis(axis, node.shape.len())?;
        let extent = node.shape[axis];
        ensure!(
            k <= extent,
            Value,
            "k is {k}, but axis {axis} of shape {:?} has only {extent} values",
            node.shape
        );
        let groups = Groups { size: (extent / k.max(1)).isqrt().next_power_of_two(), greatest };
        let is_long = extent > SHORT_LINE && node.size() >= MANY_VALUES;
        // Groups take one more axis than their line.
        let has_room = node.shape.len() < MAX_RANK;
        if is_long && k > 0 && groups.pay(extent, k) && has_room && !node.dtype.is_complex() {
            let values = self.stored().moved_last(AxisSet::from_iter([axis]));
            let extrema = groups.extrema(&groups.split(&values, node.shape.len() - 1), -1)?;
            let top = groups.top(&extrema, |best| groups.members(&values, best), [k, k])?;
            return Ok(top.map(|part| part.moved_back(axis)));
        }
        if extent > SORTED_FOR_TOP && (1..=extent / 4).contains(&k) && !node.dtype.is_complex() {
            return self.top_by_selection(k, axis, greatest);
        }
        // Results are copied, as views would keep whole sorted lines alive.
        if !greatest {
            return Ok(self.sorted(axis as isize)?.map(|part| part.narrowed(axis, 0, k).copy()));
        }
        // Sorting backwards and reading backwards leaves equal values in their order.
        let top = self
            .flipped(axis)
            .sorted(axis as isize)?
            .map(|part| part.narrowed(axis, extent - k, k).flipped(axis));
        Ok(Sorted {
            positions: top.positions.constant(extent as i64 - 1) - &top.positions,
            values: top.values.copy(),
        })
    }

    /// Finds the `k`th value, and sorts only those that beat it and as many of its equals as make up `k`.
    fn top_by_selection(&self, k: usize, axis: usize, greatest: bool) -> Result<Sorted> {
        let last = self.node()?.shape.len() - 1;
        let axes = AxisSet::from_iter([axis]);
        let values = self.gathered(axes).unwrap_or_else(|| self.stored().moved_last(axes));
        let (keys, along) = (values.comparable(), AxisSet::from_iter([last]));
        let node = keys.node()?;
        let rank = Rank::at(if greatest { node.shape[last] - k } else { k - 1 });
        let kth = keys
            .ordered(Statistic::Value, Ordered::Select(along, rank), along.collapse(&node.shape), None)
            .stored();
        let (above, below) = (kth.sorts_before(&keys), keys.sorts_before(&kth));
        let ties = (&above | &below).bitwise_invert();
        let beats = if greatest { above } else { below };
        let beaten = beats.reduce(Reducer::Sum, along, true, None).stored();
        let kept =
            beats | (&ties & (ties.scan(Reducer::Sum, -1) + &beaten).less_equal(&beaten.constant(k as u64)));

        let shape = View::narrow(&node.shape, last, 0, k).shape;
        let positions = Self::position(node.device()?, &node.shape, along);
        let positions = positions.compact(&kept.stored(), shape.iter().product()).reshape(&shape).stored();
        let top = values.take_along_axis(&positions, -1, None).top(k, -1, greatest)?;
        let top = Sorted { positions: positions.take_along_axis(&top.positions, -1, None), ..top };
        Ok(top.map(|part| part.moved_back(axis)))
    }
}

/// Runs of neighbours in a line. Its top `k` lie in the `k` groups with the best extrema, or after the last whole group.
#[derive(Clone, Copy)]
pub(crate) struct Groups {
    pub size: usize,
    pub greatest: bool,
}

impl Groups {
    /// Whether a line's best groups are a small part of it.
    pub fn pay(self, len: usize, k: usize) -> bool {
        4 * k <= len / self.size
    }

    /// Turns an axis into two: its whole groups, and their members.
    pub fn split(self, values: &Lazy, axis: usize) -> Lazy {
        values.then(|node| {
            let count = node.shape[axis] / self.size;
            let shape = [&node.shape[..axis], &[count, self.size], &node.shape[axis + 1..]].concat();
            Ok(values.narrowed(axis, 0, count * self.size).reshape(&shape))
        })
    }

    /// The best value along the members' axis. NaN sorts last, so it is a minimum only where all the values are NaN.
    pub fn extrema(self, values: &Lazy, axis: isize) -> Result<Lazy> {
        let reducer = if self.greatest { Reducer::Max } else { Reducer::Min };
        Ok(Slices::new(values, &axis.into_list(), !self.greatest)?.extremum(reducer)?.stored())
    }

    /// The top `k` along the last axis, given the whole groups' `extrema`. `candidates` takes the numbers of `picked`
    /// groups of each line, and gives values as [`Self::members`] does.
    pub fn top(
        self,
        extrema: &Lazy,
        candidates: impl Fn(&Lazy) -> Result<Lazy>,
        [picked, k]: [usize; 2],
    ) -> Result<Sorted> {
        let shape = &extrema.node()?.shape;
        // In rising order, so that the candidates are too and the first of equals wins.
        let best = extrema.top(picked, -1, self.greatest)?.positions.stored().sorted(-1)?.values.stored();
        let Sorted { values, positions } = candidates(&best)?.top(k, -1, self.greatest)?;
        let positions = positions.stored();
        let slot = &positions / integer(self.size);
        let chosen = best.take_along_axis(&slot.minimum(&integer(picked - 1)), -1, None);
        let number = slot.less(&integer(picked)).select(&chosen, &integer(shape[shape.len() - 1]));
        Ok(Sorted { values, positions: (number - slot) * integer(self.size) + positions })
    }

    /// Of each line, the members of the groups that `best` numbers, and then the values that are in no whole group.
    fn members(self, values: &Lazy, best: &Lazy) -> Result<Lazy> {
        let mut shape = best.node()?.shape.clone();
        let last = shape.len() - 1;
        shape[last] *= self.size;
        let members = self.split(values, last).take_along_axis(&best.expand_dims(-1), -2, None);
        let (members, len) = (members.stored().reshape(&shape), values.node()?.shape[last]);
        match len % self.size {
            0 => Ok(members),
            rest => concat(&[members, values.narrowed(last, len - rest, rest)], -1),
        }
    }
}
