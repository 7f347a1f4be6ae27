//! Views: new shapes and orders for the same elements.

use super::{Expr, Shape};
use crate::dtype::Element;
use crate::error::ensure;
use crate::layout::{Axes, AxisSet, Dims, IntoIsize, NewShape, SliceItem, View, infer_shape};

impl<T: Element> Expr<T> {
    /// The part that [`s!`](crate::s) describes.
    #[track_caller]
    pub fn slice(&self, items: impl AsRef<[SliceItem]>) -> Self {
        Self::new("slice", self.lazy.view(|shape| View::slice(shape, items.as_ref())))
    }

    /// The same elements, in row-major order, under another shape. One extent may be -1, for whatever is left.
    ///
    /// It copies only if strides cannot express the result.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().zeros::<f32>([4, 3, 2])?;
    /// let rows = x.shape()[0];
    /// assert_eq!(x.reshape((rows, -1)).shape()?, [4, 6]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    #[doc(alias = "ravel", alias = "flatten")]
    #[track_caller]
    pub fn reshape(&self, shape: impl NewShape) -> Self {
        let to = shape.into_extents();
        Self::new("reshape", self.lazy.view(|from| View::reshape(from, &infer_shape(from, &to)?)))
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
    pub fn expand_dims(&self, axis: impl IntoIsize) -> Self {
        Self::new("expand_dims", self.lazy.expand_dims(axis.into_isize()))
    }

    /// Without `axes`, which must have extent 1. `..` drops every axis that has.
    #[track_caller]
    pub fn squeeze(&self, axes: impl Axes) -> Self {
        let list = axes.into_list();
        let view = |shape: &[usize]| {
            let named = list.resolve(shape.len())?;
            for axis in named.iter().filter(|_| !list.is_all()) {
                ensure!(shape[axis] == 1, Shape, "axis {axis} of shape {shape:?} does not have extent 1");
            }
            let dropped: AxisSet = named.iter().filter(|&axis| shape[axis] == 1).collect();
            View::reshape(shape, &dropped.remove(shape))
        };
        Self::new("squeeze", self.lazy.view(view))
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
