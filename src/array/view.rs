//! Views: new shapes and orders for the same elements.

use super::{Expr, Shape};
use crate::dtype::Element;
use crate::error::ensure;
use crate::layout::{Axes, AxisSet, Dims, IntoIsize, NewShape, SliceItem, View, infer_shape};

impl<T: Element> Expr<T> {
    /// The part that [`s!`](crate::s) describes.
    ///
    /// NumPy: `x[items]`, with integers, ranges and `None`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// assert_eq!(x.slice(s![-1, ..;-2]).to_vec()?, [6, 4]);
    /// assert_eq!(x.slice(s![.., NewAxis, 1..99]).shape()?, [2, 1, 2]); // bounds clamp
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if an index is out of range, a step is 0, or there are more indices and ranges than axes.
    #[track_caller]
    pub fn slice(&self, items: impl AsRef<[SliceItem]>) -> Self {
        Self::new("slice", self.lazy.view(|shape| View::slice(shape, items.as_ref())))
    }

    /// The same elements, in row-major order, under another shape. One extent may be -1, for whatever is left.
    ///
    /// It copies only if strides cannot express the result.
    ///
    /// NumPy: `x.reshape(shape)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().zeros::<f32>([4, 3, 2])?;
    /// let rows = x.shape()[0];
    /// assert_eq!(x.reshape((rows, -1)).shape()?, [4, 6]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the sizes differ, or an extent other than a single -1 is negative.
    #[doc(alias = "ravel", alias = "flatten")]
    #[track_caller]
    pub fn reshape(&self, shape: impl NewShape) -> Self {
        let to = shape.into_extents();
        Self::new("reshape", self.lazy.view(|from| View::reshape(from, &infer_shape(from, &to)?)))
    }

    /// The axes in reverse order.
    ///
    /// NumPy: `x.T`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().zeros::<f32>([2, 3, 4])?;
    /// assert_eq!(x.t().shape()?, [4, 3, 2]); // all the axes, not only the last two
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    #[doc(alias = "T")]
    #[track_caller]
    pub fn t(&self) -> Self {
        Self::new(
            "t",
            self.lazy.view(|shape| View::permute(shape, &(0..shape.len()).rev().collect::<Dims>())),
        )
    }

    /// The axes in the order given.
    ///
    /// NumPy: `x.transpose(axes)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let channels_last = Device::cpu().zeros::<u8>([48, 64, 3])?;
    /// assert_eq!(channels_last.permute_dims([-1, 0, 1]).shape()?, [3, 48, 64]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: unless `axes` names each axis once.
    #[doc(alias = "transpose")]
    #[track_caller]
    pub fn permute_dims(&self, axes: impl Axes) -> Self {
        Self::new(
            "permute_dims",
            self.lazy.view(|shape| View::permute(shape, &axes.into_list().ordered(shape.len())?)),
        )
    }

    /// With a new axis of extent 1, which is `axis` of the result.
    ///
    /// NumPy: `np.expand_dims(x, axis)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[1, 5], [2])?;
    /// assert_eq!((x.expand_dims(-1) - &x).to_vec()?, [0, -4, 4, 0]); // each pair's difference
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the axis is out of range for the result, or that has too many axes.
    #[doc(alias = "unsqueeze")]
    #[track_caller]
    pub fn expand_dims(&self, axis: impl IntoIsize) -> Self {
        Self::new("expand_dims", self.lazy.expand_dims(axis.into_isize()))
    }

    /// Without `axes`, which must have extent 1. `..` drops every axis that has.
    ///
    /// NumPy: `np.squeeze(x, axes)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().zeros::<f32>([1, 3, 1])?;
    /// assert_eq!(x.squeeze(-1).shape()?, [1, 3]);
    /// assert_eq!(x.squeeze(..).shape()?, [3]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if an axis is out of range, is named twice, or has another extent.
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
    ///
    /// NumPy: `np.flip(x, axes)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[1, 2, 3, 4], [2, 2])?;
    /// assert_eq!(x.flip(0).to_vec()?, [3, 4, 1, 2]);
    /// assert_eq!(x.flip(..).to_vec()?, [4, 3, 2, 1]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if an axis is out of range or named twice.
    #[track_caller]
    pub fn flip(&self, axes: impl Axes) -> Self {
        Self::new(
            "flip",
            self.lazy.view(|shape| Ok(View::flip(shape, axes.into_list().resolve(shape.len())?))),
        )
    }

    /// Repeated along new leading axes and along axes of extent 1.
    ///
    /// NumPy: `np.broadcast_to(x, shape)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let column = Device::cpu().array(&[1, 2], [2, 1])?;
    /// assert_eq!(column.broadcast_to([2, 3]).to_vec()?, [1, 1, 1, 2, 2, 2]);
    /// assert!(column.broadcast_to([4, 1]).eval().is_err());
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if this shape does not broadcast to that one.
    #[track_caller]
    pub fn broadcast_to(&self, shape: impl Shape) -> Self {
        Self::new("broadcast_to", self.lazy.broadcast_to(shape.as_ref()))
    }
}
