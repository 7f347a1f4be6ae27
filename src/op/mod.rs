//! The tables of operations.
//!
//! A row holds all there is to know about an elementwise op:
//!
//! ```text
//! /// The docs of the method.
//! SQRT = pub fn sqrt(x) -> Same where Inexact, cost 4 {
//!     #[example(np("[2.25, -0.0, -1.0]") => "[ 1.5 -0.   nan]")]
//!     float => x.sqrt(), "sqrt(x)";
//! }
//! ```
//!
//! That is the row's name; the method of `Expr` (none is made without `pub`); its [`Output`] type; its bound;
//! its rough cost in additions; and, for each family of types, the Rust body and the CUDA expression. In both,
//! `T` is the operands' type. Half precision with no arm of its own is computed in `f32`, and complex numbers
//! with none are composed from real ops in `graph::complex`.
//!
//! A public row's example becomes a doctest. It has the Python module with a function of this name (`np` or
//! `special`), three elements of each operand, and what Python prints for them.
//!
//! An arm may end with `, series name`: a function of `series` that the CPU tries before the Rust body.

pub(crate) mod lanes;
mod reducer;
pub(crate) mod row;
mod scalar;
pub(crate) mod series;

mod arithmetic;
mod custom;
mod logic;
mod math;
mod parts;
mod random;
mod trigonometry;

pub(crate) use arithmetic::*;
pub(crate) use custom::custom;
pub(crate) use logic::*;
pub(crate) use math::*;
pub(crate) use parts::*;
pub(crate) use random::*;
pub(crate) use reducer::{NormOrder, Reducer, Statistic};
pub(crate) use row::{Arm, Op, Output};
pub(crate) use trigonometry::*;

/// Calls a macro with the rows of each table.
macro_rules! tables {
    ($emit:path) => {
        $crate::op::arithmetic_rows!($emit);
        $crate::op::logic_rows!($emit);
        $crate::op::math_rows!($emit);
        $crate::op::parts_rows!($emit);
        $crate::op::trigonometry_rows!($emit);
    };
}
pub(crate) use tables;
