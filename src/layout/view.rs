//! Rearrangements that move no data.

use super::{AxisSet, Dims, Layout, SliceItem, checked_size, dims, repeated};
use crate::error::{Result, ensure};

/// A way to see an array of one shape as an array of `shape`.
#[derive(Clone, Debug, Hash)]
pub(crate) struct View {
    pub shape: Dims,
    /// `None` is a reshape.
    walk: Option<Walk>,
}

#[derive(Clone, Debug, Hash)]
struct Walk {
    /// For each old axis, the position of the view's first element.
    starts: Dims,
    /// For each new axis, the old axis that it moves along and how far. A step of 0 moves along none.
    steps: Dims<(usize, isize)>,
}

impl View {
    fn walking(starts: Dims, axes: impl IntoIterator<Item = (usize, (usize, isize))>) -> Self {
        let (shape, steps) = axes.into_iter().unzip();
        Self { shape, walk: Some(Walk { starts, steps }) }
    }

    pub fn slice(from: &[usize], items: &[SliceItem]) -> Result<Self> {
        let used = items.iter().filter(|item| **item != SliceItem::NewAxis).count();
        ensure!(used <= from.len(), Index, "{used} indices are too many for shape {from:?}");
        let (mut starts, mut axes) = (Dims::new(), Dims::new());
        for &item in items {
            let axis = starts.len();
            match item {
                SliceItem::NewAxis => axes.push((1, (0, 0))),
                SliceItem::Index(index) => {
                    let extent = from[axis] as isize;
                    ensure!(
                        (-extent..extent).contains(&index),
                        Index,
                        "index {index} is out of range for axis {axis} of size {extent}"
                    );
                    starts.push(index.rem_euclid(extent) as usize);
                }
                SliceItem::Range(range, step) => {
                    ensure!(step != 0, Value, "the step along axis {axis} is 0");
                    let (start, len) = range.resolve(step, from[axis]);
                    starts.push(start);
                    // A step that is never taken may be large enough to overflow a stride.
                    axes.push((len, (axis, if len > 1 { step } else { 0 })));
                }
            }
        }
        axes.extend((used..from.len()).map(|axis| (from[axis], (axis, 1))));
        starts.resize(from.len(), 0);
        let view = Self::walking(starts, axes);
        checked_size(&view.shape)?;
        Ok(view)
    }

    /// `len` positions along one axis. The caller has checked the bounds.
    pub fn narrow(from: &[usize], axis: usize, start: usize, len: usize) -> Self {
        let mut starts = repeated(0, from.len());
        starts[axis] = start;
        Self::walking(starts, (0..from.len()).map(|i| (if i == axis { len } else { from[i] }, (i, 1))))
    }

    /// Each `width` neighbours of a vector of `len` elements, which is no shorter, as a row.
    pub fn windows(len: usize, width: usize) -> Self {
        Self::walking(repeated(0, 1), [(len - width + 1, (0, 1)), (width, (0, 1))])
    }

    /// Replaces `axis` with axes of the given extents, all of which stay at its first position.
    pub fn replace_axis(from: &[usize], axis: usize, with: &[usize]) -> Self {
        let kept = |i: usize| (from[i], (i, 1));
        let axes = (0..axis).map(kept).chain(with.iter().map(|&extent| (extent, (0, 0))));
        Self::walking(repeated(0, from.len()), axes.chain((axis + 1..from.len()).map(kept)))
    }

    /// `order` holds distinct, valid axes.
    pub fn permute(from: &[usize], order: &[usize]) -> Result<Self> {
        ensure!(order.len() == from.len(), Axis, "axes {order:?} are not a permutation for shape {from:?}");
        Ok(Self::walking(repeated(0, from.len()), order.iter().map(|&axis| (from[axis], (axis, 1)))))
    }

    pub fn flip(from: &[usize], axes: AxisSet) -> Self {
        let start = |axis: usize| if axes.contains(axis) { from[axis].saturating_sub(1) } else { 0 };
        let walk = |axis: usize| (from[axis], (axis, if axes.contains(axis) { -1 } else { 1 }));
        Self::walking((0..from.len()).map(start).collect(), (0..from.len()).map(walk))
    }

    pub fn broadcast(from: &[usize], to: &[usize]) -> Result<Self> {
        checked_size(to)?;
        let fits =
            from.len() <= to.len() && from.iter().rev().zip(to.iter().rev()).all(|(&a, &b)| a == b || a == 1);
        ensure!(fits, Shape, "shape {from:?} does not broadcast to {to:?}");
        let walk = |(axis, &extent): (usize, &usize)| match axis.checked_sub(to.len() - from.len()) {
            Some(old) if from[old] != 1 => (extent, (old, 1)),
            _ => (extent, (0, 0)),
        };
        Ok(Self::walking(repeated(0, from.len()), to.iter().enumerate().map(walk)))
    }

    pub fn reshape(from: &[usize], to: &[usize]) -> Result<Self> {
        let size: usize = from.iter().product();
        ensure!(checked_size(to)? == size, Shape, "cannot reshape {from:?}, with {size} elements, to {to:?}");
        Ok(Self { shape: dims(to), walk: None })
    }

    /// Whether each element of `from` stays where it is.
    pub fn is_identity(&self, from: &[usize]) -> bool {
        let stays = |(axis, &step): (usize, &(usize, isize))| from[axis] == 1 || step == (axis, 1);
        *self.shape == *from && self.walk.as_ref().is_none_or(|walk| walk.steps.iter().enumerate().all(stays))
    }

    /// `None` for a reshape that strides cannot express.
    pub fn apply(&self, layout: &Layout) -> Option<Layout> {
        let Some(Walk { starts, steps }) = &self.walk else { return layout.reshape(&self.shape) };
        let skipped: isize =
            starts.iter().zip(&layout.strides).map(|(&start, stride)| start as isize * stride).sum();
        let strides =
            steps.iter().map(|&(axis, step)| if step == 0 { 0 } else { layout.strides[axis] * step });
        Some(Layout { shape: dims(&self.shape), strides: strides.collect(), offset: layout.offset + skipped })
    }
}
