//! Elementwise methods: one for each public row of the op tables, and those composed from them.

use super::{Expr, Operand};
use crate::dtype::*;
use crate::op::{self, row::output_type};

macro_rules! define_methods {
    ($(
        $(#[$doc:meta])*
        $OP:ident = $vis:vis fn $name:ident($x:ident $(, $y:ident)*) -> $output:ident where $bound:ident, cost $cost:literal $arms:tt
    )*) => {
        // Rows that only operators and compositions use are private here.
        #[allow(dead_code)]
        impl<T: Element> Expr<T> {$(
            $(#[$doc])*
            #[track_caller]
            $vis fn $name(&self $(, $y: impl Operand<T>)*) -> Expr<output_type!($output)>
            where
                T: $bound,
                output_type!($output): Element,
            {
                Expr::new(stringify!($name), crate::graph::Lazy::$name(&self.lazy $(, &$y.into_expr().lazy)*))
            }
        )*}
    };
}
op::tables!(define_methods);

impl<T: Element> Expr<T> {
    /// Converts each element. Being fused, it costs no pass of its own.
    ///
    /// Floats go to integers as with Rust's `as`: they truncate and saturate, and NaN gives 0. Complex numbers go
    /// to real types by dropping the imaginary part, and anything that is not zero is `true`.
    #[track_caller]
    pub fn astype<U: Element>(&self) -> Expr<U> {
        Expr::new("astype", self.lazy.cast(U::DTYPE))
    }
}

/// Elements of `then` where `condition` holds, and of `otherwise` elsewhere.
#[doc(alias = "where")]
#[track_caller]
pub fn where_<T: Element>(
    condition: impl Operand<bool>,
    then: impl Operand<T>,
    otherwise: impl Operand<T>,
) -> Expr<T> {
    Expr::new("where", condition.into_expr().lazy.select(&then.into_expr().lazy, &otherwise.into_expr().lazy))
}
