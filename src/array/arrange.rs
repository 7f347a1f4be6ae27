//! Joining, rolling, padding and differencing.

use super::{AsExpr, Expr};
use crate::dtype::{Element, Scalar};
use crate::graph::Lazy;
use crate::graph::arrange::{self, Boundary};
use crate::layout::{Axes, IntoIsize};

/// Joins arrays along an axis that they have. Each part is computed straight into its place in the result.
///
/// NumPy: `np.concatenate(parts, axis)`.
///
/// ```
/// # use cuarray::prelude::*;
/// let x = Device::cpu().array(&[1, 2], [2])?;
/// assert_eq!(concat([&x, &x.flip(0)], 0).to_vec()?, [1, 2, 2, 1]);
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// When evaluated: if there are no parts, the axis is out of range, or their other extents differ.
#[doc(alias = "concatenate")]
#[track_caller]
pub fn concat<E: AsExpr>(parts: impl IntoIterator<Item = E>, axis: impl IntoIsize) -> Expr<E::Element> {
    Expr::new("concat", Lazy::attempt(|| arrange::concat(&untyped(parts), axis.into_isize())))
}

/// Joins one or more arrays of one shape along a new axis, which is `axis` of the result.
///
/// NumPy: `np.stack(parts, axis)`.
///
/// ```
/// # use cuarray::prelude::*;
/// let x = Device::cpu().array(&[1, 2, 3], [3])?;
/// let pairs = stack([&x + 0, &x * 10], -1);
/// assert_eq!((pairs.shape()?, pairs.to_vec()?), (&[3, 2][..], vec![1, 10, 2, 20, 3, 30]));
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// When evaluated: if there are no parts, the axis is out of range, or their shapes differ.
#[track_caller]
pub fn stack<E: AsExpr>(parts: impl IntoIterator<Item = E>, axis: impl IntoIsize) -> Expr<E::Element> {
    Expr::new("stack", Lazy::attempt(|| arrange::stack(&untyped(parts), axis.into_isize())))
}

fn untyped<E: AsExpr>(parts: impl IntoIterator<Item = E>) -> Vec<Lazy> {
    parts.into_iter().map(|part| part.as_expr().lazy.clone()).collect()
}

/// How much to pad: `1` or `(before, after)` for every axis, or `[(1, 1), (0, 2)]` for each.
///
/// NumPy: `pad_width`.
///
/// ```
/// # use cuarray::prelude::*;
/// let x = Device::cpu().ones::<u8>([2, 2])?;
/// assert_eq!(x.pad((1, 2)).shape()?, [5, 5]);
/// assert_eq!(x.pad([(0, 0), (1, 2)]).shape()?, [2, 5]);
/// # Ok::<(), cuarray::Error>(())
/// ```
pub trait PadWidths {
    #[doc(hidden)]
    fn for_rank(self, rank: usize) -> Vec<(usize, usize)>;
}

impl PadWidths for usize {
    fn for_rank(self, rank: usize) -> Vec<(usize, usize)> {
        (self, self).for_rank(rank)
    }
}

impl PadWidths for (usize, usize) {
    fn for_rank(self, rank: usize) -> Vec<(usize, usize)> {
        vec![self; rank]
    }
}

impl PadWidths for &[(usize, usize)] {
    fn for_rank(self, _: usize) -> Vec<(usize, usize)> {
        self.to_vec()
    }
}

impl<const N: usize> PadWidths for [(usize, usize); N] {
    fn for_rank(self, _: usize) -> Vec<(usize, usize)> {
        self.to_vec()
    }
}

/// What [`Expr::pad_with`] pads with. Each is shown on `1 2 3`.
///
/// NumPy: the `mode` of `np.pad`.
///
/// ```
/// # use cuarray::{PadMode, prelude::*};
/// let x = Device::cpu().array(&[1, 2, 3], [3])?;
/// assert_eq!(x.pad_with((0, 5), PadMode::Symmetric).to_vec()?, [1, 2, 3, 3, 2, 1, 1, 2]);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum PadMode<T> {
    /// `c c | 1 2 3 | c c`
    Constant(T),
    /// `1 1 | 1 2 3 | 3 3`
    Edge,
    /// `3 2 | 1 2 3 | 2 1`
    Reflect,
    /// `2 1 | 1 2 3 | 3 2`
    Symmetric,
    /// `2 3 | 1 2 3 | 1 2`
    Wrap,
}

impl<T: Element> Expr<T> {
    /// Moves the elements `shift` places on along each of `axes`; those that leave the end come in at the start.
    ///
    /// With `..`, they move in row-major order, as with NumPy's `axis=None`.
    ///
    /// NumPy: `np.roll(x, shift, axes)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[1, 2, 3, 4], [2, 2])?;
    /// assert_eq!(x.roll(1, 0).to_vec()?, [3, 4, 1, 2]);
    /// assert_eq!(x.roll(1, ..).to_vec()?, [4, 1, 2, 3]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if an axis is out of range or named twice.
    #[track_caller]
    pub fn roll(&self, shift: impl IntoIsize, axes: impl Axes) -> Self {
        let (shift, axes) = (shift.into_i128(), axes.into_list());
        let rolled = self.lazy.then(|node| {
            if axes.is_all() {
                return Ok(self.lazy.reshape(&[node.size()]).roll(shift, 0).reshape(&node.shape));
            }
            Ok(axes.resolve(node.shape.len())?.iter().fold(self.lazy.clone(), |x, axis| x.roll(shift, axis)))
        });
        Self::new("roll", rolled)
    }

    /// Surrounded with zeros.
    ///
    /// NumPy: `np.pad(x, widths)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[1, 2], [1, 2])?;
    /// assert_eq!(x.pad([(1, 0), (0, 1)]).to_vec()?, [0, 0, 0, 1, 2, 0]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if a list of widths does not have a pair for each axis, or the result is too large.
    #[track_caller]
    pub fn pad(&self, widths: impl PadWidths) -> Self {
        self.pad_with(widths, PadMode::Constant(T::default()))
    }

    /// Surrounded as `mode` says.
    ///
    /// NumPy: `np.pad(x, widths, mode)`.
    ///
    /// ```
    /// # use cuarray::{PadMode, prelude::*};
    /// let x = Device::cpu().array(&[1, 2, 3], [3])?;
    /// assert_eq!(x.pad_with((2, 1), PadMode::Reflect).to_vec()?, [3, 2, 1, 2, 3, 2]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if a mode other than `Constant` pads an empty axis, and as for [`pad`](Self::pad).
    #[track_caller]
    pub fn pad_with(&self, widths: impl PadWidths, mode: PadMode<T>) -> Self {
        let widths = widths.for_rank(self.ndim().unwrap_or(0));
        let padded = match mode {
            PadMode::Constant(value) => self.lazy.pad_constant(&widths, Scalar::new(value)),
            PadMode::Edge => self.lazy.pad(&widths, Boundary::Edge),
            PadMode::Reflect => self.lazy.pad(&widths, Boundary::Reflect),
            PadMode::Symmetric => self.lazy.pad(&widths, Boundary::Symmetric),
            PadMode::Wrap => self.lazy.pad(&widths, Boundary::Wrap),
        };
        Self::new("pad", padded)
    }

    /// Each element less the one before it along `axis`; for `bool`, whether they differ.
    ///
    /// Chain calls for higher orders.
    ///
    /// NumPy: `np.diff(x, axis=axis)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[1_u8, 4, 9, 8], [4])?;
    /// assert_eq!(x.diff(0).to_vec()?, [3, 5, 255]); // integers wrap
    /// assert_eq!(x.astype::<i32>().diff(0).diff(0).to_vec()?, [2, -6]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the axis is out of range.
    #[track_caller]
    pub fn diff(&self, axis: impl IntoIsize) -> Self {
        Self::new("diff", self.lazy.diff(axis.into_isize()))
    }
}
