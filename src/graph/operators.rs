//! Each row of the op tables as a method of [`Lazy`], and the operators, for writing compositions.

use super::Lazy;
use crate::op;

macro_rules! define_methods {
    ($(
        $(#[$doc:meta])*
        $OP:ident = $vis:vis fn $name:ident($x:ident $(, $y:ident)*) -> $output:ident where $bound:ident, cost $cost:literal $arms:tt
    )*) => {
        // Few rows are part of a composition.
        #[allow(dead_code)]
        impl Lazy {$(
            pub fn $name(&self $(, $y: &Self)*) -> Self {
                Self::apply(&op::$OP, &[self $(, $y)*])
            }
        )*}
    };
}
op::tables!(define_methods);

macro_rules! define_operators {
    ($($trait:ident $method:ident $name:ident,)*) => {$(
        define_operators!(@left $trait $method $name Lazy);
        define_operators!(@left $trait $method $name &Lazy);
    )*};
    (@left $trait:ident $method:ident $name:ident $left:ty) => {
        impl<R: std::borrow::Borrow<Lazy>> std::ops::$trait<R> for $left {
            type Output = Lazy;
            fn $method(self, right: R) -> Lazy {
                Lazy::apply(&op::$name, &[&self, right.borrow()])
            }
        }
    };
}
define_operators! {
    Add add ADD, Sub sub SUBTRACT, Mul mul MULTIPLY, Div div DIVIDE, BitAnd bitand AND, BitOr bitor OR,
}

impl std::ops::Neg for &Lazy {
    type Output = Lazy;
    fn neg(self) -> Lazy {
        self.negative()
    }
}
