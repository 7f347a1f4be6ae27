//! [`Array`] and [`Expr`]: a thin typed shell over the graph, with a file of methods for each topic.

mod arrange;
mod close;
mod create;
mod display;
mod elementwise;
mod evaluate;
mod exchange;
mod histogram;
mod index;
mod linalg;
mod mask;
mod operand;
mod operators;
mod quantile;
mod reduce;
mod scan;
mod sort;
mod view;
mod write;

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

pub use arrange::{PadMode, PadWidths, concat, stack};
pub use close::Tolerance;
pub use create::{GridIndexing, Shape, meshgrid, meshgrid_with};
pub use elementwise::where_;
pub(crate) use evaluate::evaluated;
pub use evaluate::{Evaluate, eval, explain};
pub use index::Indices;
pub use operand::{AsExpr, Operand};
pub use operators::RightOperand;
pub use quantile::Quantiles;
pub use sort::Side;

use crate::device::Device;
use crate::dtype::Element;
use crate::error::{Result, Site};
use crate::graph::{self, Lazy, Node};

/// A computation that has not run.
///
/// Operators, views, math and reductions return an `Expr`, so that a whole line becomes as few kernels as
/// possible. It runs at [`eval`](Self::eval), [`item`](Self::item) or [`to_vec`](Self::to_vec), which also report
/// any mistake made while building it. It owns handles to its inputs and never caches: evaluated twice, it runs
/// twice.
///
/// So a method that returns an `Expr` cannot fail when it is called. Its errors are listed as "when evaluated". Besides
/// those, it passes on any mistake in its operands, and operands on different devices are one.
///
/// ```
/// # use cuarray::prelude::*;
/// let x = Device::cpu().array(&[3.0_f32, 4.0], [2])?;
/// let length = x.square().sum(..).sqrt(); // nothing has run yet
/// assert_eq!(length.item()?, 5.0);
/// let mistake = x.sum(1).sqrt();
/// assert!(mistake.item().unwrap_err().to_string().starts_with("sum: axis 1 is out of range"));
/// # Ok::<(), cuarray::Error>(())
/// ```
#[must_use = "an expression does nothing until it is evaluated"]
pub struct Expr<T> {
    pub(crate) lazy: Lazy,
    element: PhantomData<T>,
}

/// Data on a device: a shared buffer with a shape, strides and an offset.
///
/// It derefs to [`Expr`], which has the methods. `clone` is O(1), and arrays are values: writing to one never
/// changes another.
///
/// NumPy: `np.ndarray`.
///
/// ```
/// # use cuarray::prelude::*;
/// let mut x = Device::cpu().array(&[1, 2, 3], [3])?;
/// let reversed = x.flip(0).eval()?; // shares the buffer
/// x.set(s![0], 9)?;
/// assert_eq!((x.to_vec()?, reversed.to_vec()?), (vec![9, 2, 3], vec![3, 2, 1]));
/// # Ok::<(), cuarray::Error>(())
/// ```
pub struct Array<T>(Expr<T>);

impl<T: Element> Expr<T> {
    /// The result of the public call `op`, which is blamed for a new mistake in it.
    #[track_caller]
    #[inline]
    pub(crate) fn new(op: &'static str, lazy: Lazy) -> Self {
        debug_assert!(lazy.node().map_or(true, |node| node.dtype == T::DTYPE), "{op} built the wrong type");
        Self { lazy: lazy.at(Site::here(op)), element: PhantomData }
    }

    /// The extent of each axis. It runs nothing, so it is also the way to check an expression early.
    ///
    /// NumPy: `x.shape`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let column = Device::cpu().zeros::<f32>([3, 1])?;
    /// assert_eq!((&column + column.t()).shape()?, [3, 3]);
    /// assert!(column.reshape([2, -1]).shape().is_err());
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a mistake was made while building the expression.
    pub fn shape(&self) -> Result<&[usize]> {
        Ok(&self.lazy.node()?.shape)
    }

    /// The number of axes.
    ///
    /// NumPy: `x.ndim`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// assert_eq!(Device::cpu().zeros::<f32>([2, 3])?.sum(..).ndim()?, 0);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`shape`](Self::shape).
    pub fn ndim(&self) -> Result<usize> {
        Ok(self.shape()?.len())
    }

    /// The number of elements.
    ///
    /// NumPy: `x.size`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// assert_eq!(Device::cpu().zeros::<f32>([2, 3])?.sum(..).size()?, 1);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`shape`](Self::shape).
    pub fn size(&self) -> Result<usize> {
        Ok(self.lazy.node()?.size())
    }

    /// The device that it would run on.
    ///
    /// NumPy: `x.device`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().zeros::<f32>([2])?;
    /// assert_eq!((1.0 - &x).device()?, x.device()); // a scalar goes where the arrays are
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`shape`](Self::shape).
    pub fn device(&self) -> Result<&Device> {
        self.lazy.node()?.device()
    }
}

impl<T: Element> Array<T> {
    /// `node` is data of type `T`.
    pub(crate) fn new(node: Arc<Node>) -> Self {
        Self(Expr { lazy: node.into(), element: PhantomData })
    }

    /// Unlike [`Expr::eval`], this leaves the blame for a failure to its caller.
    pub(crate) fn evaluate(expression: &Lazy) -> Result<Self> {
        graph::data(expression).map(Self::new)
    }

    /// It must stay data of type `T`.
    pub(crate) fn data_mut(&mut self) -> &mut Lazy {
        &mut self.0.lazy
    }

    pub(crate) fn node(&self) -> &Arc<Node> {
        self.0.lazy.node().expect("an array is made from a node")
    }

    /// The extent of each axis.
    ///
    /// NumPy: `x.shape`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// assert_eq!(Device::cpu().zeros::<f32>([2, 0, 3])?.shape(), [2, 0, 3]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn shape(&self) -> &[usize] {
        &self.node().shape
    }

    /// The number of axes.
    ///
    /// NumPy: `x.ndim`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// assert_eq!(Device::cpu().array(&[7], [])?.ndim(), 0);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn ndim(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    ///
    /// NumPy: `x.size`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().ones::<u8>([1])?.broadcast_to([1000, 1000]).eval()?;
    /// assert_eq!(x.size(), 1_000_000); // although one is stored
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn size(&self) -> usize {
        self.node().size()
    }

    /// The device that holds the data.
    ///
    /// NumPy: `x.device`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().zeros::<f32>([2])?;
    /// assert_eq!(x.device().ones_like(&x)?.device(), x.device());
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn device(&self) -> &Device {
        self.node().device.as_ref().expect("data is on a device")
    }
}

impl<T> Deref for Array<T> {
    type Target = Expr<T>;

    fn deref(&self) -> &Expr<T> {
        &self.0
    }
}

impl<T> From<Array<T>> for Expr<T> {
    fn from(array: Array<T>) -> Self {
        array.0
    }
}

impl<T> Clone for Expr<T> {
    fn clone(&self) -> Self {
        Self { lazy: self.lazy.clone(), element: PhantomData }
    }
}

impl<T> Clone for Array<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Element> std::fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Array<{}> of shape {:?} on {}", T::DTYPE, self.shape(), self.device())
    }
}

impl<T: Element> std::fmt::Debug for Expr<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.shape() {
            Ok(shape) => write!(f, "Expr<{}> of shape {shape:?}", T::DTYPE),
            Err(error) => write!(f, "Expr<{}> with an error: {error}", T::DTYPE),
        }
    }
}
