//! Rust's operators.

use std::ops;

use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use super::{Array, AsExpr, Expr, Operand};
use crate::dtype::{Bits, Element, Integer, Number, Real, cast};
use crate::graph::Lazy;
use crate::op::{self, Op};

/// What an operator takes on the right of elements of type `T`: an [`Operand`], or a real scalar.
///
/// The real scalar is `f32` for `f16`, `bf16` and `Complex32`, and `f64` for `Complex64`. It is first converted to
/// `T`, as NumPy converts a Python float. The same scalars work on the left, and `*` also takes a real and a
/// complex operand of one precision in either order.
///
/// ```
/// # use cuarray::prelude::*;
/// let x = Device::cpu().array(&[1.0_f32, 2.0], [2])?;
/// let z = 1.0 + &x * Complex32::I;
/// assert_eq!((z / 2.0).to_vec()?, [Complex32::new(0.5, 0.5), Complex32::new(0.5, 1.0)]);
/// assert_eq!((x.astype::<f16>() * 0.5).to_vec()?, [f16::from_f32(0.5), f16::ONE]);
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// Other types do not mix:
///
/// ```compile_fail,E0277
/// fn add(x: cuarray::Array<f32>, y: cuarray::Array<f64>) { let _ = x + y; }
/// ```
/// ```compile_fail,E0277
/// fn halve(x: cuarray::Array<i32>) { let _ = x * 0.5; }
/// ```
///
/// And a type has only the operations that its bounds allow:
///
/// ```compile_fail,E0369
/// fn add(x: cuarray::Array<bool>) { let _ = &x + &x; }
/// ```
/// ```compile_fail,E0369
/// fn wrap(z: cuarray::Array<cuarray::Complex32>) { let _ = &z % &z; }
/// ```
/// ```compile_fail,E0277
/// fn root(x: cuarray::Array<i32>) { let _ = x.sqrt(); }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operand with elements of `{T}`",
    note = "operands have the same element type; `.astype::<{T}>()` converts, and costs nothing"
)]
pub trait RightOperand<T> {
    #[doc(hidden)]
    fn into_right(self) -> Expr<T>;
}

impl<T, R: Operand<T>> RightOperand<T> for R {
    fn into_right(self) -> Expr<T> {
        self.into_expr()
    }
}

#[track_caller]
#[inline]
fn apply<T: Element>(op: &'static Op, left: &Expr<T>, right: &Expr<T>) -> Expr<T> {
    Expr::new(op.name, Lazy::apply(op, &[&left.lazy, &right.lazy]))
}

/// Calls a macro once for each way to hold elements of a type, which it gets as its last argument.
macro_rules! for_holders {
    ($T:ty, $emit:ident!($($arguments:tt)*)) => {
        $emit!($($arguments)* Expr<$T>);
        $emit!($($arguments)* &Expr<$T>);
        $emit!($($arguments)* Array<$T>);
        $emit!($($arguments)* &Array<$T>);
    };
}

macro_rules! unary {
    ($trait:ident $method:ident $name:ident $bound:ident, $operand:ty) => {
        impl<T: $bound> ops::$trait for $operand {
            type Output = Expr<T>;

            #[track_caller]
            fn $method(self) -> Expr<T> {
                self.$name()
            }
        }
    };
}
for_holders!(T, unary!(Neg neg negative Number,));
for_holders!(T, unary!(Not not bitwise_invert Bits,));

macro_rules! array_on_left {
    ($trait:ident $method:ident $OP:ident $bound:ident, $left:ty) => {
        impl<T: $bound, R: RightOperand<T>> ops::$trait<R> for $left {
            type Output = Expr<T>;

            #[track_caller]
            fn $method(self, right: R) -> Expr<T> {
                apply(&op::$OP, self.as_expr(), &right.into_right())
            }
        }
    };
}

// The orphan rule allows no impl for every scalar at once. No element type has both `f32` and `f64` on its left,
// so a literal there has only one type to take.
macro_rules! scalar_on_left {
    ($trait:ident $method:ident $OP:ident, $scalar:ty, $T:ty, $right:ty) => {
        impl ops::$trait<$right> for $scalar {
            type Output = Expr<$T>;

            #[track_caller]
            fn $method(self, right: $right) -> Expr<$T> {
                apply::<$T>(&op::$OP, &self.into_right(), right.as_expr())
            }
        }
    };
}

/// Each group is a bound, the types that it allows, those of them that take a real scalar, and its operators.
macro_rules! binary {
    ($($bound:ident $types:tt $mixed:tt: $($trait:ident $method:ident $OP:ident),+;)*) => {$($(
        for_holders!(T, array_on_left!($trait $method $OP $bound,));
        binary!(@scalars $trait $method $OP $types $mixed);
    )+)*};
    (@scalars $trait:ident $method:ident $OP:ident [$($T:ty)*] [$($real:ty => $U:ty),*]) => {
        $(for_holders!($T, scalar_on_left!($trait $method $OP, $T, $T,));)*
        $(for_holders!($U, scalar_on_left!($trait $method $OP, $real, $U,));)*
    };
}
binary! {
    Number [i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 Complex32 Complex64]
        [f32 => f16, f32 => bf16, f32 => Complex32, f64 => Complex64]:
        Add add ADD, Sub sub SUBTRACT, Mul mul MULTIPLY, Div div DIVIDE;
    Real [i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64] [f32 => f16, f32 => bf16]: Rem rem REMAINDER;
    Bits [bool i8 i16 i32 i64 u8 u16 u32 u64] []: BitAnd bitand AND, BitOr bitor OR, BitXor bitxor XOR;
    Integer [i8 i16 i32 i64 u8 u16 u32 u64] []: Shl shl SHIFT_LEFT, Shr shr SHIFT_RIGHT;
}

macro_rules! real_scalars {
    ($($real:ty => $T:ty),*) => {$(
        impl RightOperand<$T> for $real {
            fn into_right(self) -> Expr<$T> {
                cast::<$real, $T>(self).into_expr()
            }
        }
    )*};
}
real_scalars!(f32 => f16, f32 => bf16, f32 => Complex32, f64 => Complex64);

/// `*` between each kind of complex operand and each real array or expression, in both orders.
macro_rules! complex_times_real {
    ($($C:ty, $F:ty;)*) => {$(
        complex_times_real!(@complex $C, $F, $C);
        for_holders!($C, complex_times_real!(@complex $C, $F,));
    )*};
    (@complex $C:ty, $F:ty, $complex:ty) => { for_holders!($F, complex_times_real!(@pair $C, $complex,)); };
    (@pair $C:ty, $complex:ty, $real:ty) => {
        impl ops::Mul<$real> for $complex {
            type Output = Expr<$C>;

            #[track_caller]
            fn mul(self, real: $real) -> Expr<$C> {
                self * real.astype::<$C>()
            }
        }

        impl ops::Mul<$complex> for $real {
            type Output = Expr<$C>;

            #[track_caller]
            fn mul(self, complex: $complex) -> Expr<$C> {
                self.astype::<$C>() * complex
            }
        }
    };
}
complex_times_real! { Complex32, f32; Complex64, f64; }
