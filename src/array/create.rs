//! Making arrays.

use super::{Array, Expr};
use crate::device::Device;
use crate::dtype::{Element, Scalar};
use crate::error::{Result, Site, ensure};
use crate::graph::{Lazy, Node};
use crate::layout::{Layout, checked_size};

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
        Expr::new("full", Lazy::full(self, shape.as_ref(), Scalar::new(value))).eval()
    }

    /// An array of zeros.
    ///
    /// # Errors
    /// As for [`full`](Self::full).
    #[track_caller]
    pub fn zeros<T: Element>(&self, shape: impl Shape) -> Result<Array<T>> {
        self.full(shape, T::default())
    }

    /// An array of ones.
    ///
    /// # Errors
    /// As for [`full`](Self::full).
    #[track_caller]
    pub fn ones<T: Element>(&self, shape: impl Shape) -> Result<Array<T>> {
        self.full(shape, T::from_f64(1.0))
    }
}
