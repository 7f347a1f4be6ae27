//! Joining, rolling and padding, composed from views and takes.

use super::Lazy;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, ensure, error};
use crate::layout::{AxisSet, Dims, Layout, View, checked_size, repeated, resolve_axis};

/// How positions outside an axis are brought into it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Boundary {
    Edge,
    Reflect,
    Symmetric,
    Wrap,
}

pub(crate) fn integer(value: usize) -> Lazy {
    Lazy::scalar(Scalar::new(value as i64))
}

impl Lazy {
    pub fn expand_dims(&self, axis: isize) -> Self {
        self.view(|shape| {
            let mut expanded = Dims::from(shape);
            expanded.insert(resolve_axis(axis, shape.len() + 1)?, 1);
            View::reshape(shape, &expanded)
        })
    }

    /// This vector as `axis` of `rank` axes, the others of extent 1.
    pub fn along(&self, axis: usize, rank: usize) -> Self {
        self.view(|from| {
            let mut shape = repeated(1, rank);
            shape[axis] = from.iter().product();
            View::reshape(from, &shape)
        })
    }

    /// `axis` is valid.
    pub fn roll(&self, shift: i128, axis: usize) -> Self {
        self.then(|node| {
            let extent = node.shape[axis];
            let shift = shift.rem_euclid(extent.max(1) as i128) as usize;
            // The indices that this leaves negative count from the end, so nothing is divided.
            Ok(self.take(&(Self::iota(node.device()?, extent) - integer(shift)), axis as isize, None))
        })
    }

    pub fn diff(&self, axis: isize) -> Self {
        self.then(|node| {
            let axis = resolve_axis(axis, node.shape.len())?;
            let (extent, len) = (node.shape[axis], node.shape[axis].saturating_sub(1));
            let [later, earlier] =
                [extent - len, 0].map(|start| self.view(|from| Ok(View::narrow(from, axis, start, len))));
            Ok(if node.dtype == DType::Bool {
                later.equal(&earlier).bitwise_invert()
            } else {
                later - earlier
            })
        })
    }

    /// Extends each axis by its `(before, after)`, with elements of this expression.
    pub fn pad(&self, widths: &[(usize, usize)], boundary: Boundary) -> Self {
        self.then(|node| {
            let shape = padded_shape(&node.shape, widths)?;
            let mut padded = self.clone();
            for axis in (0..shape.len()).filter(|&axis| widths[axis] != (0, 0)) {
                let extent = node.shape[axis];
                ensure!(extent > 0, Value, "axis {axis} is empty, so only a constant can pad it");
                let reach = widths[axis].0.max(widths[axis].1);
                // Indices for every element are computed in place. A vector of them is stored, to divide only once.
                let mut spanned =
                    if reach < extent { padded.node()?.shape.clone() } else { repeated(1, shape.len()) };
                spanned[axis] = shape[axis];
                let positions = Self::position(node.device()?, &spanned, AxisSet::from_iter([axis]))
                    - integer(widths[axis].0);
                padded =
                    padded.take_along_axis(&boundary.fold(positions, extent, reach), axis as isize, None);
            }
            Ok(padded)
        })
    }

    /// Extends each axis by its `(before, after)`, with one value.
    pub fn pad_constant(&self, widths: &[(usize, usize)], value: Scalar) -> Self {
        self.then(|node| {
            let (shape, device) = (padded_shape(&node.shape, widths)?, node.device()?);
            if node.size() == 0 {
                return Ok(Self::full(device, &shape, value));
            }
            let (mut padded, value) = (self.pad(widths, Boundary::Edge), Self::scalar(value));
            for axis in (0..shape.len()).filter(|&axis| widths[axis] != (0, 0)) {
                let positions = Self::iota(device, shape[axis]).along(axis, shape.len());
                // As `u64`s, the positions before the start are past the end too.
                let positions = (positions - integer(widths[axis].0)).cast(DType::U64);
                padded = positions.less(&positions.constant(node.shape[axis] as u64)).select(&padded, &value);
            }
            Ok(padded)
        })
    }
}

fn padded_shape(shape: &[usize], widths: &[(usize, usize)]) -> Result<Dims> {
    ensure!(widths.len() == shape.len(), Shape, "widths {widths:?} are not one for each axis of {shape:?}");
    let padded = shape.iter().zip(widths);
    let padded: Dims =
        padded.map(|(n, &(before, after))| n.saturating_add(before).saturating_add(after)).collect();
    checked_size(&padded).map(|_| padded)
}

impl Boundary {
    /// Turns positions at most `reach` outside `0..extent` into indices, which may count from the end.
    fn fold(self, positions: Lazy, extent: usize, reach: usize) -> Lazy {
        let period = match self {
            Self::Reflect if extent > 1 => 2 * extent - 2,
            Self::Edge | Self::Reflect => {
                return positions.maximum(&integer(0)).minimum(&integer(extent - 1));
            }
            Self::Symmetric => 2 * extent,
            Self::Wrap => extent,
        };
        // Division is slow, and only padding that goes round more than once needs it.
        let near = if reach < extent { positions } else { positions.remainder(&integer(period)) };
        if self == Self::Wrap {
            return near.less(&integer(extent)).select(&near, &(&near - integer(extent)));
        }
        let mirror = -i64::from(self == Self::Symmetric);
        let ahead = near.maximum(&(near.constant(mirror) - &near));
        ahead.minimum(&(near.constant(period as i64 + mirror) - &ahead))
    }
}

fn first_shape(parts: &[Lazy]) -> Result<&[usize]> {
    Ok(&parts.first().ok_or_else(|| error!(Value, "there are no arrays to join"))?.node()?.shape)
}

pub(crate) fn concat(parts: &[Lazy], axis: isize) -> Result<Lazy> {
    let first = first_shape(parts)?;
    let axis = resolve_axis(axis, first.len())?;
    let others = |shape: &[usize]| AxisSet::from_iter([axis]).remove(shape);
    let mut shape = Dims::from(first);
    shape[axis] = 0;
    let mut spans = Vec::with_capacity(parts.len());
    for part in parts {
        let next = &part.node()?.shape;
        ensure!(
            next.len() == first.len() && others(next) == others(first),
            Shape,
            "shapes {first:?} and {next:?} differ in more than axis {axis}"
        );
        spans.push((shape[axis], next[axis]));
        shape[axis] = shape[axis].saturating_add(next[axis]);
    }
    checked_size(&shape)?;
    let whole = Layout::contiguous(&shape);
    let layouts = spans.into_iter().map(|(start, len)| whole.narrow(axis, start, len));
    Ok(Lazy::assemble(&shape, parts.iter().cloned().zip(layouts)))
}

pub(crate) fn stack(parts: &[Lazy], axis: isize) -> Result<Lazy> {
    let first = first_shape(parts)?;
    for part in parts {
        let next = part.node()?.shape.as_slice();
        ensure!(next == first, Shape, "shapes {first:?} and {next:?} differ");
    }
    concat(&parts.iter().map(|part| part.expand_dims(axis)).collect::<Vec<_>>(), axis)
}
