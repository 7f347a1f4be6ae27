//! Moving arrays between devices, and to and from `ndarray`.

use super::{Array, Expr};
use crate::device::Device;
use crate::dtype::Element;
use crate::error::{Result, Site};
use crate::graph;

impl<T: Element> Expr<T> {
    /// Runs the expression, and copies the result to `device` unless it is there already.
    ///
    /// # Errors
    /// As for [`eval`](Self::eval), or if `device` has no room.
    #[track_caller]
    pub fn to_device(&self, device: &Device) -> Result<Array<T>> {
        Site::here("to_device").blame(|| graph::transfer(&self.lazy, device).map(Array::new))
    }

    /// Runs the expression, and returns a row-major `ndarray`.
    ///
    /// # Errors
    /// As for [`eval`](Self::eval).
    #[cfg(feature = "ndarray")]
    #[track_caller]
    pub fn to_ndarray(&self) -> Result<ndarray::ArrayD<T>> {
        Site::here("to_ndarray").blame(|| {
            let array = ndarray::ArrayD::from_shape_vec(self.shape()?, graph::fetch(&self.lazy)?);
            Ok(array.expect("there is an element for each position"))
        })
    }
}

#[cfg(feature = "ndarray")]
impl Device {
    /// Copies an `ndarray` of any layout to this device.
    ///
    /// One with no gaps keeps its strides, and a broadcast stays one, so the host rearranges neither.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let host = ndarray::array![[1, 2], [3, 4]];
    /// let x = Device::cpu().from_ndarray(&host.t())?;
    /// assert_eq!(x.to_ndarray()?, host.t().into_dyn());
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the shape is past the limits, or memory runs out.
    #[track_caller]
    pub fn from_ndarray<T: Element, D: ndarray::Dimension>(
        &self,
        host: &ndarray::ArrayRef<T, D>,
    ) -> Result<Array<T>> {
        use crate::layout::{Layout, checked_size};

        Site::here("from_ndarray").blame(|| {
            checked_size(host.shape())?;
            let distinct = host.slice_each_axis(|axis| {
                ndarray::Slice::from(..if axis.stride == 0 { axis.len.min(1) } else { axis.len })
            });
            let (buffer, layout) = match distinct.as_slice_memory_order() {
                Some(data) if !data.is_empty() => {
                    let offset =
                        ((distinct.as_ptr().addr() - data.as_ptr().addr()) / size_of::<T>()) as isize;
                    let (shape, strides) = (distinct.shape().into(), distinct.strides().into());
                    (self.upload(data)?, Layout { shape, strides, offset })
                }
                _ => {
                    let data: Vec<T> = distinct.iter().copied().collect();
                    (self.upload(&data)?, Layout::contiguous(distinct.shape()))
                }
            };
            Ok(Array::new(graph::Node::data(self, T::DTYPE, buffer, layout.broadcast(host.shape()))))
        })
    }
}
