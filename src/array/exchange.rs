//! Moving arrays between devices, and to and from `ndarray`.

use super::{Array, Expr};
use crate::device::Device;
use crate::dtype::Element;
use crate::error::{Result, Site, ensure};
use crate::graph;

impl<T: Element> Expr<T> {
    /// Runs the expression, and copies the result to `device` unless it is there already.
    ///
    /// NumPy: `x.to_device(device)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::auto()?.array(&[1, 2], [2])?;
    /// let on_host = x.square().to_device(&Device::cpu())?;
    /// assert_eq!((on_host.device(), on_host.to_vec()?), (&Device::cpu(), vec![1, 4]));
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`eval`](Self::eval), or if `device` has no room.
    #[track_caller]
    pub fn to_device(&self, device: &Device) -> Result<Array<T>> {
        Site::here("to_device").blame(|| graph::transfer(&self.lazy, device).map(Array::new))
    }

    /// Runs the expression, and copies its elements to `host` in row-major order. In a loop, this saves the fresh
    /// memory that [`to_vec`](Self::to_vec) takes each time.
    ///
    /// CuPy: `x.get(out=host)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let mut host = [0; 3];
    /// Device::cpu().arange(1, 4, 1)?.square().copy_to_slice(&mut host)?;
    /// assert_eq!(host, [1, 4, 9]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `host` has another length, and as for [`eval`](Self::eval).
    #[track_caller]
    pub fn copy_to_slice(&self, host: &mut [T]) -> Result<()> {
        Site::here("copy_to_slice").blame(|| {
            let (shape, len) = (self.shape()?, host.len());
            ensure!(self.size()? == len, Shape, "a slice of {len} elements does not fit shape {shape:?}");
            let (buffer, offset) = graph::row_major(&self.lazy)?;
            let from = buffer.address() + offset * size_of::<T>();
            // SAFETY: the buffer has as many elements of `T` as the slice, from the offset on.
            unsafe { self.device()?.copy_out(from, host.as_mut_ptr().cast(), size_of_val(host)) }
        })
    }

    /// Runs the expression, and returns a row-major `ndarray`.
    ///
    /// CuPy: `x.get()`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[1, 2, 3, 4], [2, 2])?;
    /// assert_eq!(x.t().to_ndarray()?, ndarray::array![[1, 3], [2, 4]].into_dyn());
    /// # Ok::<(), cuarray::Error>(())
    /// ```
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
    /// CuPy: `cp.asarray(host)`.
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
                    let mut data = crate::device::lists::with_room(distinct.len())?;
                    // `for_each` goes a row at a time, where `extend` would step an index for each element.
                    distinct.iter().for_each(|&element| data.push(element));
                    (self.upload(&data)?, Layout::contiguous(distinct.shape()))
                }
            };
            Ok(Array::new(graph::Node::data(self, T::DTYPE, buffer, layout.broadcast(host.shape()))))
        })
    }
}
