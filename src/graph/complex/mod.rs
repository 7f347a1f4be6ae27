//! Complex functions, composed from real ones so that both devices share them.
//!
//! Every branch is computed and one is selected, so a branch may hold NaN where it is not taken. Signed zeros,
//! infinities and NaN follow NumPy, which for most functions follows Annex G of the C standard.

mod arithmetic;
mod exponential;
mod inverse;
mod order;

use std::f64::consts::{LOG2_E, LOG10_E};

use super::Lazy;
use crate::dtype::DType;
use crate::error::{Result, error};
use crate::layout::broadcast_shapes;
use crate::op::{self, Op};

/// `op` on complex operands, for the rows that have no complex arm.
pub(super) fn compose(op: &'static Op, operands: &[&Lazy]) -> Lazy {
    Lazy::attempt(|| match *operands {
        [z] => unary(op, &Parts::of(z)?),
        [z, w] => binary(op, &Parts::of(&aligned(z, w)?)?, &Parts::of(&aligned(w, z)?)?),
        _ => undefined(op),
    })
}

pub(super) fn powi(z: &Lazy, exponent: i32) -> Lazy {
    Lazy::attempt(|| Ok(Parts::of(z)?.powi(exponent).join()))
}

fn unary(op: &'static Op, z: &Parts) -> Result<Lazy> {
    let result = match op {
        _ if *op == op::ABS => return Ok(z.abs()),
        _ if *op == op::NAN_TO_NUM => z.map(Lazy::nan_to_num),
        _ if *op == op::SIGN => z.sign(),
        _ if *op == op::RECIPROCAL => z.reciprocal(),
        _ if *op == op::SQRT => z.sqrt(),
        _ if *op == op::EXP => z.exp(),
        _ if *op == op::EXP2 => z.exp2(),
        _ if *op == op::EXPM1 => z.expm1(),
        _ if *op == op::LOG => z.log(),
        _ if *op == op::LOG2 => z.log().times(&z.constant(LOG2_E)),
        _ if *op == op::LOG10 => z.log().times(&z.constant(LOG10_E)),
        _ if *op == op::LOG1P => z.log1p(),
        _ if *op == op::SINH => z.sinh(),
        _ if *op == op::COSH => z.cosh(),
        _ if *op == op::TANH => z.tanh(),
        _ if *op == op::ASIN => z.asin(),
        _ if *op == op::ACOS => z.acos(),
        _ if *op == op::ACOSH => z.acosh(),
        _ if *op == op::ATANH => z.atanh(),
        // An odd function and its circular or hyperbolic twin mirror each other in the diagonal.
        _ if *op == op::SIN => z.swap().sinh().swap(),
        _ if *op == op::TAN => z.swap().tanh().swap(),
        _ if *op == op::ASINH => z.swap().asin().swap(),
        _ if *op == op::ATAN => z.swap().atanh().swap(),
        _ if *op == op::COS => z.with(-&z.im, z.re.clone()).cosh(),
        _ => return undefined(op),
    };
    Ok(result.join())
}

fn binary(op: &'static Op, z: &Parts, w: &Parts) -> Result<Lazy> {
    Ok(match op {
        _ if *op == op::DIVIDE => z.divide(w).join(),
        _ if *op == op::POWER => z.power(w).join(),
        _ if *op == op::LESS => z.precedes(w, Lazy::less),
        _ if *op == op::LESS_EQUAL => z.precedes(w, Lazy::less_equal),
        _ if *op == op::GREATER => w.precedes(z, Lazy::less),
        _ if *op == op::GREATER_EQUAL => w.precedes(z, Lazy::less_equal),
        _ if *op == op::MINIMUM => z.or(w, z.isnan() | z.precedes(w, Lazy::less_equal)).join(),
        _ if *op == op::MAXIMUM => z.or(w, z.isnan() | w.precedes(z, Lazy::less_equal)).join(),
        _ if *op == op::FMIN => z.or(w, w.isnan() | z.precedes(w, Lazy::less_equal)).join(),
        _ if *op == op::FMAX => z.or(w, w.isnan() | w.precedes(z, Lazy::less_equal)).join(),
        _ => return undefined(op),
    })
}

fn undefined(op: &Op) -> Result<Lazy> {
    Err(error!(Value, "{} is not defined for complex numbers", op.name))
}

/// `z` at the shape of the result. Left smaller, each costly value made from it would be a kernel of its own.
fn aligned(z: &Lazy, other: &Lazy) -> Result<Lazy> {
    let node = z.node()?;
    let shape = broadcast_shapes(&node.shape, &other.node()?.shape)?;
    Ok(if node.device.is_none() || node.shape == shape { z.clone() } else { z.broadcast_to(&shape) })
}

/// The parts' type, and its limits.
struct Format {
    dtype: DType,
    epsilon: f64,
    min_normal: f64,
    max: f64,
}

/// A complex expression as two real ones.
#[derive(Clone)]
struct Parts {
    re: Lazy,
    im: Lazy,
    format: &'static Format,
}

impl Parts {
    fn of(z: &Lazy) -> Result<Self> {
        const SINGLE: Format = Format {
            dtype: DType::F32,
            epsilon: f32::EPSILON as f64,
            min_normal: f32::MIN_POSITIVE as f64,
            max: f32::MAX as f64,
        };
        const DOUBLE: Format =
            Format { dtype: DType::F64, epsilon: f64::EPSILON, min_normal: f64::MIN_POSITIVE, max: f64::MAX };
        let format = if z.node()?.dtype == DType::Complex32 { &SINGLE } else { &DOUBLE };
        Ok(Self { re: z.real(), im: z.imag(), format })
    }

    /// Other parts of the same type.
    fn with(&self, re: Lazy, im: Lazy) -> Self {
        Self { re, im, format: self.format }
    }

    fn split(&self, z: &Lazy) -> Self {
        self.with(z.real(), z.imag())
    }

    fn join(&self) -> Lazy {
        self.re.complex(&self.im)
    }

    /// A real scalar.
    fn constant(&self, value: f64) -> Lazy {
        self.re.constant(value)
    }

    fn map(&self, f: impl Fn(&Lazy) -> Lazy) -> Self {
        self.with(f(&self.re), f(&self.im))
    }

    fn swap(&self) -> Self {
        self.with(self.im.clone(), self.re.clone())
    }

    /// Each part times a real factor.
    fn times(&self, factor: &Lazy) -> Self {
        self.map(|part| part * factor)
    }

    /// `self` where `condition` holds, and `other` elsewhere.
    fn or(&self, other: &Self, condition: Lazy) -> Self {
        self.with(condition.select(&self.re, &other.re), condition.select(&self.im, &other.im))
    }

    fn abs(&self) -> Lazy {
        self.re.hypot(&self.im)
    }

    /// A power of four that brings the greater part well clear of overflow and of the subnormals.
    fn scale(&self) -> Lazy {
        let Format { epsilon, min_normal, max, .. } = *self.format;
        let size = self.re.abs().fmax(&self.im.abs());
        let small = size.less(&self.constant(min_normal / epsilon));
        let up = small.select(&self.constant(4.0 / (epsilon * epsilon)), &self.constant(1.0));
        size.greater(&self.constant(max / 4.0)).select(&self.constant(0.25), &up)
    }
}

fn is_zero(x: &Lazy) -> Lazy {
    x.cast(DType::Bool).bitwise_invert()
}
