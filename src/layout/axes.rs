//! How callers name axes.

use std::ops::RangeFull;

use super::{Dims, IntoIsize};
use crate::error::{Result, ensure};

/// Counts a negative axis from the end.
pub(crate) fn resolve_axis(axis: isize, rank: usize) -> Result<usize> {
    let resolved = if axis < 0 { axis + rank as isize } else { axis };
    ensure!((0..rank as isize).contains(&resolved), Axis, "axis {axis} is out of range for {rank} axes");
    Ok(resolved as usize)
}

/// Some axes of an array, as bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct AxisSet(u32);

impl AxisSet {
    pub fn contains(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.0.bit_width() as usize).filter(move |&axis| self.contains(axis))
    }

    /// The number of positions along these axes.
    pub fn size(self, shape: &[usize]) -> usize {
        self.iter().map(|axis| shape[axis]).product()
    }

    /// The shape with these axes at extent 1.
    pub fn collapse(self, shape: &[usize]) -> Dims {
        (0..shape.len()).map(|axis| if self.contains(axis) { 1 } else { shape[axis] }).collect()
    }

    /// The shape without these axes.
    pub fn remove(self, shape: &[usize]) -> Dims {
        (0..shape.len()).filter(|&axis| !self.contains(axis)).map(|axis| shape[axis]).collect()
    }
}

impl FromIterator<usize> for AxisSet {
    fn from_iter<I: IntoIterator<Item = usize>>(axes: I) -> Self {
        Self(axes.into_iter().fold(0, |bits, axis| bits | 1 << axis))
    }
}

/// What any [`Axes`] argument becomes.
#[derive(Clone, Debug)]
pub struct AxisList {
    /// `None` is every axis.
    axes: Option<Dims<isize>>,
    pub(crate) keep: bool,
}

impl AxisList {
    /// The axes in the order given.
    pub(crate) fn ordered(&self, rank: usize) -> Result<Dims> {
        let Some(axes) = &self.axes else { return Ok((0..rank).collect()) };
        let mut resolved = Dims::new();
        for &axis in axes {
            let axis = resolve_axis(axis, rank)?;
            ensure!(!resolved.contains(&axis), Axis, "axes {axes:?} name axis {axis} twice");
            resolved.push(axis);
        }
        Ok(resolved)
    }

    pub(crate) fn resolve(&self, rank: usize) -> Result<AxisSet> {
        Ok(self.ordered(rank)?.into_iter().collect())
    }

    pub(crate) fn is_all(&self) -> bool {
        self.axes.is_none()
    }
}

/// Axes to work along: `..` (all), `1`, `-1`, `[0, 2]`, or any of them in [`keep`].
///
/// NumPy: the `axis` argument, where `..` is `None`.
///
/// ```
/// # use cuarray::prelude::*;
/// let x = Device::cpu().zeros::<f32>([2, 3, 4])?;
/// assert_eq!(x.sum([0, -1]).shape()?, [3]);
/// assert_eq!(x.sum(keep(..)).shape()?, [1, 1, 1]);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not name axes",
    note = "write `..`, `1`, `-1`, `[0, 2]` or `keep(1)`"
)]
pub trait Axes {
    #[doc(hidden)]
    fn into_list(self) -> AxisList;
}

/// Axes that stay in the result, at extent 1. See [`keep`].
///
/// ```
/// # use cuarray::prelude::*;
/// let (x, rows) = (Device::cpu().array(&[1.0, 3.0, 5.0, 5.0], [2, 2])?, keep(1));
/// assert_eq!((&x - x.mean(rows)).to_vec()?, [-1.0, 1.0, 0.0, 0.0]);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Keep<A>(A);

/// Keeps the reduced axes, at extent 1, so that the result broadcasts against the input.
///
/// NumPy: `keepdims=True`.
///
/// ```
/// # use cuarray::prelude::*;
/// let x = Device::cpu().ones::<f32>([2, 3])?;
/// assert_eq!(x.sum(keep(1)).shape()?, [2, 1]);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[doc(alias = "keepdims")]
pub fn keep<A: Axes>(axes: A) -> Keep<A> {
    Keep(axes)
}

impl<A: Axes> Axes for Keep<A> {
    fn into_list(self) -> AxisList {
        AxisList { keep: true, ..self.0.into_list() }
    }
}

impl Axes for AxisList {
    fn into_list(self) -> AxisList {
        self
    }
}

impl Axes for RangeFull {
    fn into_list(self) -> AxisList {
        AxisList { axes: None, keep: false }
    }
}

macro_rules! integer_axes {
    ($($type:ty)*) => {$(
        impl Axes for &[$type] {
            fn into_list(self) -> AxisList {
                let axes = self.iter().map(|&axis| axis.into_isize()).collect();
                AxisList { axes: Some(axes), keep: false }
            }
        }

        impl Axes for $type {
            fn into_list(self) -> AxisList {
                [self].into_list()
            }
        }

        impl<const N: usize> Axes for [$type; N] {
            fn into_list(self) -> AxisList {
                self.as_slice().into_list()
            }
        }

        impl Axes for Vec<$type> {
            fn into_list(self) -> AxisList {
                self.as_slice().into_list()
            }
        }

        impl Axes for &Vec<$type> {
            fn into_list(self) -> AxisList {
                self.as_slice().into_list()
            }
        }
    )*};
}
integer_axes!(i32 i64 isize usize);
