//! Joining, rolling, padding and differencing.

use super::{AsExpr, Expr};
use crate::dtype::{Element, Scalar};
use crate::graph::Lazy;
use crate::graph::arrange::{self, Boundary};
use crate::layout::{Axes, IntoIsize};

/// Joins arrays along an axis that they have. Their other extents must be equal, and there must be at least one.
///
/// Each part is computed straight into its place in the result.
///
/// ```
/// # use cuarray::prelude::*;
/// let x = Device::cpu().array(&[1, 2], [2])?;
/// assert_eq!(concat([&x, &x.flip(0)], 0).to_vec()?, [1, 2, 2, 1]);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[doc(alias = "concatenate")]
#[track_caller]
pub fn concat<E: AsExpr>(parts: impl IntoIterator<Item = E>, axis: impl IntoIsize) -> Expr<E::Element> {
    Expr::new("concat", Lazy::attempt(|| arrange::concat(&untyped(parts), axis.into_isize())))
}

/// Joins one or more arrays of one shape along a new axis, which is `axis` of the result.
#[track_caller]
pub fn stack<E: AsExpr>(parts: impl IntoIterator<Item = E>, axis: impl IntoIsize) -> Expr<E::Element> {
    Expr::new("stack", Lazy::attempt(|| arrange::stack(&untyped(parts), axis.into_isize())))
}

fn untyped<E: AsExpr>(parts: impl IntoIterator<Item = E>) -> Vec<Lazy> {
    parts.into_iter().map(|part| part.as_expr().lazy.clone()).collect()
}

/// How much to pad: `1` or `(before, after)` for every axis, or `[(1, 1), (0, 2)]` for each.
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
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[1, 2, 3, 4], [2, 2])?;
    /// assert_eq!(x.roll(1, 0).to_vec()?, [3, 4, 1, 2]);
    /// assert_eq!(x.roll(1, ..).to_vec()?, [4, 1, 2, 3]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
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
    #[track_caller]
    pub fn pad(&self, widths: impl PadWidths) -> Self {
        self.pad_with(widths, PadMode::Constant(T::default()))
    }

    /// Surrounded as `mode` says. Only a constant can pad an empty axis.
    ///
    /// ```
    /// # use cuarray::{PadMode, prelude::*};
    /// let x = Device::cpu().array(&[1, 2, 3], [3])?;
    /// assert_eq!(x.pad_with((2, 1), PadMode::Reflect).to_vec()?, [3, 2, 1, 2, 3, 2]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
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
    #[track_caller]
    pub fn diff(&self, axis: impl IntoIsize) -> Self {
        Self::new("diff", self.lazy.diff(axis.into_isize()))
    }
}
