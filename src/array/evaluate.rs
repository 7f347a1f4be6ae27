//! Running expressions.

use super::{Array, AsExpr, Expr};
use crate::dtype::Element;
use crate::error::{Result, Site, ensure};
use crate::graph::{self, Explanation};

impl<T: Element> Expr<T> {
    /// Runs the expression. A pure view of an array copies nothing.
    ///
    /// On a GPU the work is enqueued and this returns at once, unless the data could make it fail.
    ///
    /// # Errors
    /// A mistake made while building the expression, an index out of range, or lack of memory.
    #[track_caller]
    pub fn eval(&self) -> Result<Array<T>> {
        Site::here("eval").blame(|| graph::data(&self.lazy).map(Array::new))
    }

    /// Runs an expression of one element, and returns that.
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
    /// # Errors
    /// As for [`eval`](Self::eval).
    #[doc(alias = "tolist")]
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        Site::here("to_vec").blame(|| graph::fetch(&self.lazy))
    }

    /// Describes the kernels and temporaries that [`eval`](Self::eval) would take, and runs nothing.
    ///
    /// # Errors
    /// If a mistake was made while building the expression.
    pub fn explain(&self) -> Result<Explanation> {
        graph::explain(&self.lazy)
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
    Site::here("eval").blame(|| expressions.evaluate())
}

/// What [`eval`] takes.
pub trait Evaluate {
    /// The same collection, of arrays.
    type Arrays;

    #[doc(hidden)]
    fn evaluate(self) -> Result<Self::Arrays>;
}

fn evaluate_all<E: AsExpr>(expressions: &[E]) -> Result<Vec<Array<E::Element>>> {
    let mut roots =
        expressions.iter().map(|e| e.as_expr().lazy.node().cloned()).collect::<Result<Vec<_>>>()?;
    graph::evaluate(&mut roots)?;
    Ok(roots.into_iter().map(Array::new).collect())
}

impl<E: AsExpr> Evaluate for Vec<E> {
    type Arrays = Vec<Array<E::Element>>;

    fn evaluate(self) -> Result<Self::Arrays> {
        evaluate_all(&self)
    }
}

impl<E: AsExpr, const N: usize> Evaluate for [E; N] {
    type Arrays = [Array<E::Element>; N];

    fn evaluate(self) -> Result<Self::Arrays> {
        evaluate_all(&self).map(|arrays| std::array::from_fn(|i| arrays[i].clone()))
    }
}

macro_rules! tuples {
    () => {};
    ($E:ident $e:ident $($rest:ident)*) => {
        tuples!(@one $E $e $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($E:ident $e:ident)+) => {
        impl<$($E: AsExpr),+> Evaluate for ($($E,)+) {
            type Arrays = ($(Array<$E::Element>,)+);

            fn evaluate(self) -> Result<Self::Arrays> {
                let ($($e,)+) = self;
                let mut roots = [$($e.as_expr().lazy.node()?.clone()),+];
                graph::evaluate(&mut roots)?;
                let [$($e),+] = roots;
                Ok(($(Array::new($e),)+))
            }
        }
    };
}
tuples!(A a B b C c D d E e F f G g H h);
