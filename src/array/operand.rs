//! What can stand wherever an operand is taken.

use std::marker::PhantomData;

use super::{Array, Expr};
use crate::dtype::{Element, Scalar};
use crate::graph::Lazy;

/// An [`Array`], an [`Expr`], a reference to either, or a scalar, with elements of type `T`.
///
/// ```
/// # use cuarray::{Operand, prelude::*};
/// fn at_least(x: &Expr<i32>, floor: impl Operand<i32>) -> Expr<i32> {
///     x.maximum(floor)
/// }
/// let x = Device::cpu().array(&[1, 5, 3], [3])?;
/// assert_eq!(at_least(&x, 2).to_vec()?, [2, 5, 3]);
/// assert_eq!(at_least(&x, x.flip(0)).to_vec()?, [3, 5, 3]);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operand with elements of `{T}`",
    note = "operands have the same element type; `.astype::<{T}>()` converts, and costs nothing"
)]
pub trait Operand<T> {
    /// The operand as an expression. A scalar has no axes, and goes to the device of the other operands.
    ///
    /// ```
    /// # use cuarray::{Operand, prelude::*};
    /// let two = 2.0_f32.into_expr();
    /// assert!(two.ndim()? == 0 && two.device().is_err());
    /// assert_eq!((two * Device::cpu().ones::<f32>([1])?).item()?, 2.0);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    fn into_expr(self) -> Expr<T>;
}

impl<T: Element> Operand<T> for T {
    fn into_expr(self) -> Expr<T> {
        Expr { lazy: Lazy::scalar(Scalar::new(self)), element: PhantomData }
    }
}

impl<T: Element> Operand<T> for Expr<T> {
    fn into_expr(self) -> Self {
        self
    }
}

impl<T: Element> Operand<T> for &Expr<T> {
    fn into_expr(self) -> Expr<T> {
        self.clone()
    }
}

impl<T: Element> Operand<T> for Array<T> {
    fn into_expr(self) -> Expr<T> {
        self.0
    }
}

impl<T: Element> Operand<T> for &Array<T> {
    fn into_expr(self) -> Expr<T> {
        self.0.clone()
    }
}

/// An [`Array`], an [`Expr`] or a reference to either: an operand that is not a scalar.
///
/// ```
/// # use cuarray::{AsExpr, prelude::*};
/// fn rows(x: impl AsExpr) -> Result<usize> {
///     Ok(x.as_expr().shape()?[0])
/// }
/// let x = Device::cpu().zeros::<f32>([2, 3])?;
/// assert_eq!((rows(&x)?, rows(x.t())?), (2, 3));
/// # Ok::<(), cuarray::Error>(())
/// ```
pub trait AsExpr {
    /// The type of its elements.
    type Element: Element;

    /// The expression that it is.
    ///
    /// ```
    /// # use cuarray::{AsExpr, prelude::*};
    /// let x = Device::cpu().array(&[1, 2], [2])?;
    /// let steps: Vec<Expr<i32>> = vec![x.as_expr().clone(), -&x]; // the clone copies no data
    /// assert_eq!(concat(steps, 0).to_vec()?, [1, 2, -1, -2]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    fn as_expr(&self) -> &Expr<Self::Element>;
}

impl<T: Element> AsExpr for Expr<T> {
    type Element = T;

    fn as_expr(&self) -> &Self {
        self
    }
}

impl<T: Element> AsExpr for Array<T> {
    type Element = T;

    fn as_expr(&self) -> &Expr<T> {
        self
    }
}

impl<E: AsExpr> AsExpr for &E {
    type Element = E::Element;

    fn as_expr(&self) -> &Expr<E::Element> {
        E::as_expr(self)
    }
}
