//! Views: new shapes and orders for the same elements.

use super::{Expr, Shape};
use crate::dtype::Element;
use crate::layout::{Axes, Dims, SliceItem, View, resolve_axis};

impl<T: Element> Expr<T> {
    /// The part that [`s!`](crate::s) describes.
    #[track_caller]
    pub fn slice(&self, items: impl AsRef<[SliceItem]>) -> Self {
        Self::new("slice", self.lazy.view(|shape| View::slice(shape, items.as_ref())))
    }

    /// The same elements, in row-major order, under another shape.
    #[track_caller]
    pub fn reshape(&self, shape: impl Shape) -> Self {
        Self::new("reshape", self.lazy.reshape(shape.as_ref()))
    }

    /// The axes in reverse order.
    #[doc(alias = "T")]
    #[track_caller]
    pub fn t(&self) -> Self {
        Self::new(
            "t",
            self.lazy.view(|shape| View::permute(shape, &(0..shape.len()).rev().collect::<Dims>())),
        )
    }

    /// The axes in the order given.
    #[doc(alias = "transpose")]
    #[track_caller]
    pub fn permute_dims(&self, axes: impl Axes) -> Self {
        Self::new(
            "permute_dims",
            self.lazy.view(|shape| View::permute(shape, &axes.into_list().ordered(shape.len())?)),
        )
    }

    /// With a new axis of extent 1, which is `axis` of the result.
    #[doc(alias = "unsqueeze")]
    #[track_caller]
    pub fn expand_dims(&self, axis: isize) -> Self {
        let view = |shape: &[usize]| {
            let mut expanded = Dims::from_slice(shape);
            expanded.insert(resolve_axis(axis, shape.len() + 1)?, 1);
            View::reshape(shape, &expanded)
        };
        Self::new("expand_dims", self.lazy.view(view))
    }

    /// The elements in reverse order along `axes`.
    #[track_caller]
    pub fn flip(&self, axes: impl Axes) -> Self {
        Self::new(
            "flip",
            self.lazy.view(|shape| Ok(View::flip(shape, axes.into_list().resolve(shape.len())?))),
        )
    }

    /// Repeated along new leading axes and along axes of extent 1.
    #[track_caller]
    pub fn broadcast_to(&self, shape: impl Shape) -> Self {
        Self::new("broadcast_to", self.lazy.broadcast_to(shape.as_ref()))
    }
}
