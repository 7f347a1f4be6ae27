//! Rust's operators.

use super::{Array, AsExpr, Expr, Operand};
use crate::dtype::{Bits, Number};
use crate::graph::Lazy;
use crate::op;

macro_rules! binary {
    ($($trait:ident $method:ident $OP:ident $bound:ident,)*) => {$(
        binary!(@left $trait $method $OP $bound: Expr<T>, &Expr<T>, Array<T>, &Array<T>);
    )*};
    (@left $trait:ident $method:ident $OP:ident $bound:ident: $($left:ty),*) => {$(
        impl<T: $bound, R: Operand<T>> std::ops::$trait<R> for $left {
            type Output = Expr<T>;

            #[track_caller]
            fn $method(self, right: R) -> Expr<T> {
                Expr::new(op::$OP.name, Lazy::apply(&op::$OP, &[&self.as_expr().lazy, &right.into_expr().lazy]))
            }
        }
    )*};
}
binary! {
    Add add ADD Number, Sub sub SUBTRACT Number, Mul mul MULTIPLY Number, Div div DIVIDE Number,
    BitAnd bitand AND Bits, BitOr bitor OR Bits,
}
