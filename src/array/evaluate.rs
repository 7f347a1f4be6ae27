//! Running expressions.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Array, AsExpr, Expr};
use crate::dtype::Element;
use crate::error::{Result, Site, ensure};
use crate::graph::{self, Explanation, Kind, Lazy, Node};

impl<T: Element> Expr<T> {
    /// Runs the expression. A pure view of an array copies nothing.
    ///
    /// On a GPU the work is enqueued and this returns at once, unless the data could make it fail.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[1.0_f32, 4.0], [2])?;
    /// let roots = x.sqrt().eval()?; // worked out once, and read twice
    /// assert_eq!((roots.min(..).item()?, roots.max(..).item()?), (1.0, 2.0));
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// A mistake made while building the expression, an index out of range, or lack of memory.
    #[track_caller]
    pub fn eval(&self) -> Result<Array<T>> {
        Site::here("eval").blame(|| Array::evaluate(&self.lazy))
    }

    /// Runs an expression of one element, and returns that.
    ///
    /// NumPy: `x.item()`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[3_i32, 4], [1, 2])?;
    /// assert_eq!(x.sum(keep(..)).item()?, 7); // of shape [1, 1]
    /// assert!(x.item().is_err());
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is not exactly one element, and as for [`eval`](Self::eval).
    #[track_caller]
    pub fn item(&self) -> Result<T> {
        Site::here("item").blame(|| {
            ensure!(self.size()? == 1, Shape, "shape {:?} does not have exactly one element", self.shape()?);
            Ok(graph::fetch(&self.lazy)?[0])
        })
    }

    /// Runs the expression, and returns its elements in row-major order.
    ///
    /// NumPy: `x.ravel().tolist()`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[1, 2, 3, 4], [2, 2])?;
    /// assert_eq!(x.t().to_vec()?, [1, 3, 2, 4]); // the view's order, not the buffer's
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`eval`](Self::eval).
    #[doc(alias = "tolist")]
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        Site::here("to_vec").blame(|| graph::fetch(&self.lazy))
    }

    /// Describes the kernels and temporaries that [`eval`](Self::eval) would take, and runs nothing.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().ones::<f32>([4, 3])?;
    /// assert_eq!(x.t().explain()?.kernels(), 0);
    /// assert_eq!((&x * 2.0).exp().sum(1).sqrt().explain()?.kernels(), 1);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a mistake was made while building the expression.
    #[track_caller]
    pub fn explain(&self) -> Result<Explanation> {
        explain([self])
    }
}

/// Runs several expressions together, so that they share their common work.
///
/// It takes a tuple of up to eight expressions of any types, or an array or `Vec` of one type.
///
/// ```
/// # use cuarray::prelude::*;
/// let x = Device::cpu().array(&[1.0_f32, 3.0], [2])?;
/// let (mean, std) = eval((x.mean(..), x.std(.., 0)))?; // one pass over `x`
/// assert_eq!((mean.item()?, std.item()?), (2.0, 1.0));
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// If the expressions are on different devices, and as for [`Expr::eval`].
#[track_caller]
pub fn eval<E: Evaluate>(expressions: E) -> Result<E::Arrays> {
    Site::here("eval").blame(|| evaluated(expressions))
}

/// [`eval`], for a call that takes the blame itself.
pub(crate) fn evaluated<E: Evaluate>(expressions: E) -> Result<E::Arrays> {
    let mut roots = expressions.roots()?;
    graph::evaluate(&mut roots.0)?;
    Ok(E::arrays(roots))
}

/// Describes the kernels and temporaries that [`eval`] would take, and runs nothing.
///
/// ```
/// # use cuarray::{explain, prelude::*};
/// let x = Device::cpu().ones::<f32>([4, 3])?;
/// assert_eq!(explain((x.min(0), x.max(0)))?.kernels(), 1);
/// assert_eq!(explain((x.min(0), x.max(1)))?.kernels(), 2);
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// If a mistake was made while building an expression, or they are on different devices.
#[track_caller]
pub fn explain(expressions: impl Evaluate) -> Result<Explanation> {
    Site::here("explain").blame(|| graph::explain(&expressions.roots()?.0))
}

/// What [`eval`] takes: a tuple of up to eight expressions of any types, or an array or `Vec` of one type.
///
/// ```
/// # use cuarray::prelude::*;
/// let x = Device::cpu().array(&[1_i32, 2, 3], [3])?;
/// let moments = eval((1..=3).map(|n| x.powi(n).sum(..)).collect::<Vec<_>>())?;
/// assert_eq!((moments.len(), moments[2].item()?), (3, 36));
/// # Ok::<(), cuarray::Error>(())
/// ```
pub trait Evaluate {
    /// The same collection, of arrays.
    type Arrays;

    #[doc(hidden)]
    fn roots(&self) -> Result<Roots>;

    #[doc(hidden)]
    fn arrays(data: Roots) -> Self::Arrays;
}

/// The expressions of an [`Evaluate`], untyped.
pub struct Roots(SmallVec<Arc<Node>, 4>);

impl Roots {
    fn new<'e>(expressions: impl IntoIterator<Item = &'e Lazy>) -> Result<Self> {
        expressions.into_iter().map(|lazy| lazy.node().cloned()).collect::<Result<_>>().map(Self)
    }

    /// `eval` put data of type `T` there.
    fn array<T: Element>(&self, index: usize) -> Array<T> {
        let node = &self.0[index];
        assert!(
            node.dtype == T::DTYPE && matches!(node.kind, Kind::Data { .. }),
            "only `eval` may make arrays"
        );
        Array::new(node.clone())
    }
}

impl<E: AsExpr> Evaluate for Vec<E> {
    type Arrays = Vec<Array<E::Element>>;

    fn roots(&self) -> Result<Roots> {
        Roots::new(self.iter().map(|e| &e.as_expr().lazy))
    }

    fn arrays(data: Roots) -> Self::Arrays {
        (0..data.0.len()).map(|index| data.array(index)).collect()
    }
}

impl<E: AsExpr, const N: usize> Evaluate for [E; N] {
    type Arrays = [Array<E::Element>; N];

    fn roots(&self) -> Result<Roots> {
        Roots::new(self.iter().map(|e| &e.as_expr().lazy))
    }

    fn arrays(data: Roots) -> Self::Arrays {
        std::array::from_fn(|index| data.array(index))
    }
}

macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($E:ident $index:tt)*] $Next:ident $next:tt $($rest:tt)*) => {
        tuples!(@one $($E $index)* $Next $next);
        tuples!([$($E $index)* $Next $next] $($rest)*);
    };
    (@one $($E:ident $index:tt)+) => {
        impl<$($E: AsExpr),+> Evaluate for ($($E,)+) {
            type Arrays = ($(Array<$E::Element>,)+);

            fn roots(&self) -> Result<Roots> {
                Roots::new([$(&self.$index.as_expr().lazy),+])
            }

            fn arrays(data: Roots) -> Self::Arrays {
                ($(data.array($index),)+)
            }
        }
    };
}
tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7);
