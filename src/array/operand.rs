//! What can stand wherever an operand is taken.

use std::marker::PhantomData;

use super::{Array, Expr};
use crate::dtype::{Element, Scalar};
use crate::graph::Lazy;

/// An [`Array`], an [`Expr`], a reference to either, or a scalar, with elements of type `T`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operand with elements of `{T}`",
    note = "operands have the same element type; `.astype::<{T}>()` converts, and costs nothing"
)]
pub trait Operand<T> {
    /// The operand as an expression. A scalar has no axes, and goes to the device of the other operands.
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
pub trait AsExpr {
    /// The type of its elements.
    type Element: Element;

    /// The expression that it is.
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
