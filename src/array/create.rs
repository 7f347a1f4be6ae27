//! Making arrays.

use super::{Array, AsExpr, Expr};
use crate::device::Device;
use crate::dtype::{Element, Inexact, Real, Scalar};
use crate::error::{Result, Site, ensure};
use crate::graph::{Lazy, Node, ranges};
use crate::layout::{Dims, Layout, checked_size};

/// The extents of a new array: `[2, 3]`, a slice or a `Vec` of `usize`.
///
/// ```
/// # use cuarray::prelude::*;
/// let device = Device::cpu();
/// let x = device.zeros::<f32>(vec![2; 3])?;
/// assert_eq!(device.ones::<bool>(&x.shape()[1..])?.shape(), [2, 2]);
/// assert_eq!(device.ones::<bool>([])?.size(), 1);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the shape of a new array",
    note = "write `[5]` or `[2, 3]`, with extents of type `usize`"
)]
pub trait Shape: AsRef<[usize]> {}

impl<const N: usize> Shape for [usize; N] {}
impl<const N: usize> Shape for &[usize; N] {}
impl Shape for &[usize] {}
impl Shape for Vec<usize> {}
impl Shape for &Vec<usize> {}

impl Device {
    /// Copies row-major data to this device.
    ///
    /// NumPy: `np.array(data).reshape(shape)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::cpu();
    /// assert_eq!(device.array(&[1, 2, 3, 4], [2, 2])?.to_string(), "[[1 2]\n [3 4]]");
    /// assert!(device.array(&[1, 2, 3], [2, 2]).is_err());
    /// # Ok::<(), cuarray::Error>(())
    /// ```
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
    /// NumPy: `np.full(shape, value)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// assert_eq!(Device::cpu().full([2], f32::INFINITY)?.to_vec()?, [f32::INFINITY; 2]);
    /// assert!(Device::cpu().full([usize::MAX, 2], 0).is_err());
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the shape has more than [`MAX_RANK`](crate::MAX_RANK) axes or its size overflows, or memory runs out.
    #[track_caller]
    pub fn full<T: Element>(&self, shape: impl Shape, value: T) -> Result<Array<T>> {
        self.filled("full", shape.as_ref(), value)
    }

    /// An array of zeros.
    ///
    /// NumPy: `np.zeros(shape, dtype)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// assert_eq!(Device::cpu().zeros::<bool>([2])?.to_vec()?, [false, false]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`full`](Self::full).
    #[track_caller]
    pub fn zeros<T: Element>(&self, shape: impl Shape) -> Result<Array<T>> {
        self.filled("zeros", shape.as_ref(), T::default())
    }

    /// An array of ones.
    ///
    /// NumPy: `np.ones(shape, dtype)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// assert_eq!(Device::cpu().ones::<Complex32>([])?.item()?, Complex32::new(1.0, 0.0));
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`full`](Self::full).
    #[track_caller]
    pub fn ones<T: Element>(&self, shape: impl Shape) -> Result<Array<T>> {
        self.filled("ones", shape.as_ref(), T::from_f64(1.0))
    }

    /// An array with the shape and type of `other`, and one value everywhere. `other` is not evaluated.
    ///
    /// NumPy: `np.full_like(other, value)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::cpu();
    /// let x = device.zeros::<u8>([2, 3])?;
    /// assert_eq!(device.full_like(x.sum(0), 300)?.to_vec()?, [300_u64; 3]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a mistake was made while building `other`, or memory runs out.
    #[track_caller]
    pub fn full_like<T: Element>(&self, other: impl AsExpr<Element = T>, value: T) -> Result<Array<T>> {
        self.filled("full_like", other.as_expr().shape()?, value)
    }

    /// Zeros with the shape and type of `other`.
    ///
    /// NumPy: `np.zeros_like(other)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::cpu();
    /// let x = device.array(&[1.5, f32::NAN], [2])?;
    /// assert_eq!(device.zeros_like(&x)?.to_vec()?, [0.0, 0.0]); // `&x * 0.0` would keep the NaN
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`full_like`](Self::full_like).
    #[track_caller]
    pub fn zeros_like<T: Element>(&self, other: impl AsExpr<Element = T>) -> Result<Array<T>> {
        self.filled("zeros_like", other.as_expr().shape()?, T::default())
    }

    /// Ones with the shape and type of `other`.
    ///
    /// NumPy: `np.ones_like(other)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::cpu();
    /// let x = device.array(&[1, -1], [2])?;
    /// assert_eq!(device.ones_like(x.less(0))?.to_vec()?, [true, true]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`full_like`](Self::full_like).
    #[track_caller]
    pub fn ones_like<T: Element>(&self, other: impl AsExpr<Element = T>) -> Result<Array<T>> {
        self.filled("ones_like", other.as_expr().shape()?, T::from_f64(1.0))
    }

    /// Values from `start` up to but not including `stop`, `step` apart.
    ///
    /// NumPy: `np.arange(start, stop, step)`.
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
    /// NumPy: `np.linspace(first, last, len)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::cpu();
    /// assert_eq!(device.linspace(1.0, 0.0, 5)?.to_vec()?, [1.0, 0.75, 0.5, 0.25, 0.0]);
    /// assert_eq!(device.linspace(1.0, 0.0, 1)?.to_vec()?, [1.0]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`full`](Self::full).
    #[track_caller]
    pub fn linspace<T: Inexact>(&self, first: T, last: T, len: usize) -> Result<Array<T>> {
        create("linspace", ranges::linspace(self, Scalar::new(first), Scalar::new(last), len))
    }

    /// The identity matrix with `n` rows.
    ///
    /// NumPy: `np.eye(n, dtype=dtype)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::cpu();
    /// let x = device.array(&[1, 2, 3, 4], [2, 2])?;
    /// assert_eq!(where_(device.eye::<bool>(2)?, 0, &x).to_vec()?, [0, 2, 3, 0]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`full`](Self::full).
    #[doc(alias = "identity")]
    #[track_caller]
    pub fn eye<T: Element>(&self, n: usize) -> Result<Array<T>> {
        create("eye", Lazy::attempt(|| ranges::eye(self, n, T::DTYPE)))
    }

    #[track_caller]
    fn filled<T: Element>(&self, op: &'static str, shape: &[usize], value: T) -> Result<Array<T>> {
        create(op, Lazy::full(self, shape, Scalar::new(value)))
    }
}

#[track_caller]
fn create<T: Element>(op: &'static str, lazy: Lazy) -> Result<Array<T>> {
    Site::here(op).blame(|| Array::evaluate(&lazy))
}

/// Which axis of a grid each vector runs along. See [`meshgrid_with`].
///
/// NumPy: the `indexing` of `np.meshgrid`.
///
/// ```
/// # use cuarray::{GridIndexing, meshgrid_with, prelude::*};
/// let vectors = [Device::cpu().arange(0, 3, 1)?, Device::cpu().arange(0, 5, 1)?];
/// assert_eq!(meshgrid_with(vectors.each_ref(), GridIndexing::Xy)[0].shape()?, [5, 3]);
/// assert_eq!(meshgrid_with(vectors.each_ref(), GridIndexing::Ij)[0].shape()?, [3, 5]);
/// # Ok::<(), cuarray::Error>(())
/// ```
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
/// NumPy: `np.meshgrid(*vectors)`.
///
/// ```
/// # use cuarray::{meshgrid, prelude::*};
/// let device = Device::cpu();
/// let [x, y] = meshgrid([device.arange(0, 3, 1)?, device.arange(0, 20, 10)?]);
/// assert_eq!((x + y).to_vec()?, [0, 1, 2, 10, 11, 12]);
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// When evaluated: if the grid is too large.
#[track_caller]
pub fn meshgrid<E: AsExpr, const N: usize>(vectors: [E; N]) -> [Expr<E::Element>; N] {
    meshgrid_with(vectors, GridIndexing::Xy)
}

/// [`meshgrid`], with a choice of the axes' order.
///
/// NumPy: `np.meshgrid(*vectors, indexing=indexing)`.
///
/// ```
/// # use cuarray::{GridIndexing, meshgrid_with, prelude::*};
/// let device = Device::cpu();
/// let [i, j] = meshgrid_with([device.arange(0, 3, 1)?, device.arange(0, 20, 10)?], GridIndexing::Ij);
/// assert_eq!((i + j).to_vec()?, [0, 10, 1, 11, 2, 12]);
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// As for [`meshgrid`].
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
