//! Making arrays.

use super::{Array, AsExpr, Expr};
use crate::device::Device;
use crate::dtype::{Element, Inexact, Real, Scalar};
use crate::error::{Result, Site, ensure};
use crate::graph::{Lazy, Node, ranges};
use crate::layout::{Dims, Layout, checked_size};

/// The extents of a new array: `[2, 3]`, a slice or a `Vec` of `usize`.
pub trait Shape: AsRef<[usize]> {}

impl<const N: usize> Shape for [usize; N] {}
impl Shape for &[usize] {}
impl Shape for Vec<usize> {}
impl Shape for &Vec<usize> {}

impl Device {
    /// Copies row-major data to this device.
    ///
    /// # Errors
    /// If the shape does not have as many elements as the data, or memory runs out.
    #[doc(alias = "asarray")]
    #[track_caller]
    pub fn array<T: Element>(&self, data: &[T], shape: impl Shape) -> Result<Array<T>> {
        Site::here("array").blame(|| {
            let (shape, len) = (shape.as_ref(), data.len());
            ensure!(checked_size(shape)? == len, Shape, "{len} elements do not fill shape {shape:?}");
            Ok(Array::new(Node::data(self, T::DTYPE, self.upload(data)?, Layout::contiguous(shape))))
        })
    }

    /// An array with one value everywhere.
    ///
    /// # Errors
    /// If the shape is past the limits, or memory runs out.
    #[track_caller]
    pub fn full<T: Element>(&self, shape: impl Shape, value: T) -> Result<Array<T>> {
        self.filled("full", shape.as_ref(), value)
    }

    /// An array of zeros.
    ///
    /// # Errors
    /// As for [`full`](Self::full).
    #[track_caller]
    pub fn zeros<T: Element>(&self, shape: impl Shape) -> Result<Array<T>> {
        self.filled("zeros", shape.as_ref(), T::default())
    }

    /// An array of ones.
    ///
    /// # Errors
    /// As for [`full`](Self::full).
    #[track_caller]
    pub fn ones<T: Element>(&self, shape: impl Shape) -> Result<Array<T>> {
        self.filled("ones", shape.as_ref(), T::from_f64(1.0))
    }

    /// An array with the shape and type of `other`, and one value everywhere. `other` is not evaluated.
    ///
    /// # Errors
    /// If a mistake was made while building `other`, or memory runs out.
    #[track_caller]
    pub fn full_like<T: Element>(&self, other: impl AsExpr<Element = T>, value: T) -> Result<Array<T>> {
        self.filled("full_like", other.as_expr().shape()?, value)
    }

    /// Zeros with the shape and type of `other`.
    ///
    /// # Errors
    /// As for [`full_like`](Self::full_like).
    #[track_caller]
    pub fn zeros_like<T: Element>(&self, other: impl AsExpr<Element = T>) -> Result<Array<T>> {
        self.filled("zeros_like", other.as_expr().shape()?, T::default())
    }

    /// Ones with the shape and type of `other`.
    ///
    /// # Errors
    /// As for [`full_like`](Self::full_like).
    #[track_caller]
    pub fn ones_like<T: Element>(&self, other: impl AsExpr<Element = T>) -> Result<Array<T>> {
        self.filled("ones_like", other.as_expr().shape()?, T::from_f64(1.0))
    }

    /// Values from `start` up to but not including `stop`, `step` apart.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// assert_eq!(Device::cpu().arange(5, 0, -2)?.to_vec()?, [5, 3, 1]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `step` is 0, the number of steps is not finite, or memory runs out.
    #[track_caller]
    pub fn arange<T: Real>(&self, start: T, stop: T, step: T) -> Result<Array<T>> {
        create("arange", Lazy::attempt(|| ranges::arange(self, [start, stop, step].map(Scalar::new))))
    }

    /// `len` evenly spaced values, from exactly `first` to exactly `last`.
    ///
    /// # Errors
    /// As for [`full`](Self::full).
    #[track_caller]
    pub fn linspace<T: Inexact>(&self, first: T, last: T, len: usize) -> Result<Array<T>> {
        create("linspace", ranges::linspace(self, Scalar::new(first), Scalar::new(last), len))
    }

    /// The identity matrix with `n` rows.
    ///
    /// # Errors
    /// As for [`full`](Self::full).
    #[doc(alias = "identity")]
    #[track_caller]
    pub fn eye<T: Element>(&self, n: usize) -> Result<Array<T>> {
        create("eye", ranges::eye(self, n).cast(T::DTYPE))
    }

    #[track_caller]
    fn filled<T: Element>(&self, op: &'static str, shape: &[usize], value: T) -> Result<Array<T>> {
        create(op, Lazy::full(self, shape, Scalar::new(value)))
    }
}

#[track_caller]
fn create<T: Element>(op: &'static str, lazy: Lazy) -> Result<Array<T>> {
    Site::here(op).blame(|| crate::graph::data(&lazy).map(Array::new))
}

/// Which axis of a grid each vector runs along. See [`meshgrid_with`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum GridIndexing {
    /// The first two swap, so that `x` runs along rows and `y` down columns.
    #[default]
    Xy,
    /// Vector `i` runs along axis `i`.
    Ij,
}

/// The coordinates of each point of the grid that the vectors span, as views of them.
///
/// ```
/// # use cuarray::{meshgrid, prelude::*};
/// let device = Device::cpu();
/// let [x, y] = meshgrid([device.arange(0, 3, 1)?, device.arange(0, 20, 10)?]);
/// assert_eq!((x + y).to_vec()?, [0, 1, 2, 10, 11, 12]);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[track_caller]
pub fn meshgrid<E: AsExpr, const N: usize>(vectors: [E; N]) -> [Expr<E::Element>; N] {
    meshgrid_with(vectors, GridIndexing::Xy)
}

/// [`meshgrid`], with a choice of the axes' order.
#[track_caller]
pub fn meshgrid_with<E: AsExpr, const N: usize>(
    vectors: [E; N],
    indexing: GridIndexing,
) -> [Expr<E::Element>; N] {
    let site = Site::here("meshgrid");
    let axis = |i: usize| if indexing == GridIndexing::Xy && N > 1 && i < 2 { 1 - i } else { i };
    let shape: Result<Dims> = (0..N).map(|i| vectors[axis(i)].as_expr().size()).collect();
    std::array::from_fn(|i| {
        let grid = || Ok(vectors[i].as_expr().lazy.along(axis(i), N).broadcast_to(&shape.clone()?));
        Expr::new("meshgrid", Lazy::attempt(grid).at(site))
    })
}
