//! Turns a table's rows into [`Op`]s.

use std::hash::{Hash, Hasher};

use super::lanes::Lanes;
use crate::dtype::DType;

/// An elementwise operation. All its operands have one type.
pub(crate) struct Op {
    pub name: &'static str,
    pub parameters: &'static [&'static str],
    pub output: Output,
    /// Rough cost, in additions.
    pub cost: u32,
    /// The implementation for a type of operand, if it has its own.
    pub arm: fn(DType) -> Option<Arm>,
    /// The user's CUDA expression, which takes the place of every arm's.
    pub custom: Option<&'static str>,
}

pub(crate) struct Arm {
    pub rust: Lanes,
    pub cuda: &'static str,
}

/// The type of an op's result.
#[derive(Clone, Copy)]
pub(crate) enum Output {
    Same,
    Bool,
    /// The type of a complex operand's parts.
    Real,
    /// The complex type with the operands as parts.
    Complex,
}

impl Output {
    pub fn of(self, operand: DType) -> DType {
        match self {
            Self::Same => operand,
            Self::Bool => DType::Bool,
            Self::Real => operand.real(),
            Self::Complex => operand.complex(),
        }
    }
}

// Each op is one static, so its address is its identity.
impl PartialEq for Op {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Op {}

impl Hash for Op {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

impl std::fmt::Debug for Op {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

macro_rules! define_ops {
    ($(
        $(#[$doc:meta])*
        $OP:ident = $vis:vis fn $name:ident $parameters:tt -> $output:ident where $bound:ident, cost $cost:literal {
            $(#[example $example:tt])?
            $($($family:ident)|+ => $rust:expr, $cuda:literal $(, series $series:ident)?;)*
        }
    )*) => {$(
        pub(crate) static $OP: $crate::op::Op = $crate::op::Op {
            name: stringify!($name),
            parameters: $crate::op::row::define_ops!(@names $parameters),
            output: $crate::op::Output::$output,
            cost: $cost,
            custom: None,
            arm: |_dtype| {
                $($crate::op::row::define_ops!(@families [_dtype $parameters $output $cuda [$($series)?] $rust] $($family)+);)*
                None
            },
        };
    )*};
    (@names ($($parameter:ident),+)) => { &[$(stringify!($parameter)),+] };
    (@families $arm:tt $($family:ident)+) => {{ $($crate::op::row::define_ops!(@$family $arm);)+ }};
    (@bool $arm:tt) => { $crate::op::row::define_ops!(@each $arm bool) };
    (@signed $arm:tt) => { $crate::op::row::define_ops!(@each $arm i8, i16, i32, i64) };
    (@unsigned $arm:tt) => { $crate::op::row::define_ops!(@each $arm u8, u16, u32, u64) };
    (@integer $arm:tt) => { $crate::op::row::define_ops!(@each $arm i8, i16, i32, i64, u8, u16, u32, u64) };
    (@u64 $arm:tt) => { $crate::op::row::define_ops!(@each $arm u64) };
    (@half $arm:tt) => { $crate::op::row::define_ops!(@each $arm half::f16, half::bf16) };
    (@float $arm:tt) => { $crate::op::row::define_ops!(@each $arm f32, f64) };
    (@complex $arm:tt) => { $crate::op::row::define_ops!(@each $arm num_complex::Complex32, num_complex::Complex64) };
    (@run [] $parameters:tt $($argument:expr),+) => { $crate::op::lanes::apply($($argument),+) };
    (@run [$series:ident] [$($parameter:ident),+] $($argument:expr),+) => {
        $crate::op::lanes::apply_series($($argument),+, #[inline(always)] |[$($parameter),+]| $crate::op::series::$series($($parameter),+))
    };
    (@each $arm:tt $($type:ty),+) => {{ $($crate::op::row::define_ops!(@arm $arm $type);)+ }};
    (@arm [$dtype:ident ($($parameter:ident),+) $output:ident $cuda:literal $series:tt $rust:expr] $type:ty) => {{
        type T = $type;
        if $dtype == <T as $crate::dtype::Element>::DTYPE {
            #[inline(always)]
            #[allow(unused_variables, clippy::bool_comparison, clippy::unnecessary_cast)]
            fn body([$($parameter),+]: [T; [$(stringify!($parameter)),+].len()]) -> $crate::op::row::output_type!($output) {
                $rust
            }
            // SAFETY: the caller of `Lanes` keeps the same contract.
            let rust = |operands: &_, out, len| unsafe { $crate::op::row::define_ops!(@run $series [$($parameter),+] operands, out, len, body) };
            return Some($crate::op::Arm { rust, cuda: $cuda });
        }
    }};
}

/// The Rust type of an [`Output`], for operands of type `T`.
macro_rules! output_type {
    (Same) => { T };
    (Bool) => { bool };
    (Real) => { <T as $crate::dtype::Element>::Real };
    (Complex) => { num_complex::Complex<T> };
}

pub(crate) use {define_ops, output_type};
