//! Every elementwise op and cast, on every type's edge values, against NumPy. `docs/accuracy.md` lists the bounds.

use cuarray::prelude::*;
use cuarray::{Bits, Element, Float, Inexact, Integer, Number, Real, Tolerance};

use crate::fixtures::Bound::{self, Exact, Near, Norm, Ulps, Value};
use crate::fixtures::{BINARY, CASTS, File, Group, POWER, Stored, UNARY, for_types};

for_types!(ops: boolean, integer, float, complex);
for_types!(casts: cast, cast, cast, cast);

type Cases<T> = Vec<(&'static str, Bound, Expr<T>)>;

/// The operands of one group of fixtures, and the expressions to check against it, by result type.
struct Batch<T: Element> {
    group: Group,
    x: Array<T>,
    /// `x` again in a unary group.
    y: Array<T>,
    same: Cases<T>,
    real: Cases<T::Real>,
    bool: Cases<bool>,
}

impl<T: Stored> Batch<T> {
    fn new(device: &Device, file: &'static File) -> Result<Self> {
        let mut group = Group::new(file, T::DTYPE);
        let upload = |values: Vec<T>| device.array(&values, [values.len()]);
        let x = upload(group.operand("x"))?;
        let y = if group.has("y") { upload(group.operand("y"))? } else { x.clone() };
        Ok(Self { group, x, y, same: Vec::new(), real: Vec::new(), bool: Vec::new() })
    }

    fn check(mut self) -> Result<()> {
        self.group.check_all(self.same)?;
        self.group.check_all(self.real)?;
        self.group.check_all(self.bool)?;
        self.group.finish();
        Ok(())
    }
}

macro_rules! unary {
    ($batch:ident.$list:ident, $bound:expr => $($name:ident)+) => {
        $batch.$list.extend([$((stringify!($name), $bound, $batch.x.$name())),+])
    };
}

macro_rules! binary {
    ($batch:ident.$list:ident, $bound:expr => $($name:ident)+) => {
        $batch.$list.extend([$((stringify!($name), $bound, $batch.x.$name(&$batch.y))),+])
    };
}

/// The unary and the binary batch, with the ops that every type has.
fn element<T: Stored>(device: &Device) -> Result<[Batch<T>; 2]> {
    let (mut one, mut two) = (Batch::<T>::new(device, &UNARY)?, Batch::<T>::new(device, &BINARY)?);
    unary!(one.bool, Exact => isnan isinf isfinite logical_not);
    unary!(one.same, Exact => nan_to_num);
    let [nan, posinf, neginf] = [1.0, 2.0, 3.0].map(T::Real::from_f64);
    one.same.push(("nan_to_num_with", Exact, one.x.nan_to_num_with(nan, posinf, neginf)));

    binary!(two.bool, Exact => equal not_equal less less_equal greater greater_equal);
    binary!(two.bool, Exact => logical_and logical_or logical_xor isclose);
    let loose = Tolerance::default().rtol(0.25).atol(0.125).equal_nan(true);
    two.bool.push(("isclose_with", Exact, two.x.isclose_with(&two.y, loose)));
    // Which of two zeros NumPy picks depends on the processor.
    binary!(two.same, Value(0) => maximum minimum fmax fmin);
    two.same.push(("clip", Value(0), two.x.clip(&two.y, T::from_f64(3.0))));
    Ok([one, two])
}

fn bits<T: Stored + Bits>([one, two]: &mut [Batch<T>; 2]) {
    unary!(one.same, Exact => bitwise_invert);
    binary!(two.same, Exact => bitwise_and bitwise_or bitwise_xor);
}

fn number<T: Stored + Number>([one, two]: &mut [Batch<T>; 2]) {
    unary!(one.same, Exact => negative positive square round conj);
    unary!(one.real, Exact => real imag);
    binary!(two.same, Exact => add subtract multiply);
}

fn real<T: Stored + Real>([one, two]: &mut [Batch<T>; 2]) {
    unary!(one.same, Exact => abs sign floor ceil trunc);
    unary!(one.bool, Exact => signbit);
    binary!(two.same, Exact => divide floor_divide remainder fmod);
}

fn power<T: Stored + Number>(device: &Device, bound: Bound) -> Result<()> {
    let mut batch = Batch::<T>::new(device, &POWER)?;
    let mut result = batch.x.pow(&batch.y);
    if batch.group.has("sign_is_open") {
        // Where the sign of a zero imaginary part is unspecified, the fixture has +0.
        let is_open: Vec<bool> = batch.group.input("sign_is_open");
        let flips = device.array(&is_open, [is_open.len()])? & result.imag().astype::<f64>().signbit();
        result = where_(flips, result.conj(), &result);
    }
    batch.same.push(("pow", bound, result));
    batch.check()
}

fn boolean<T: Stored + Bits>(device: &Device) -> Result<()> {
    let mut batches = element::<T>(device)?;
    bits(&mut batches);
    batches.into_iter().try_for_each(Batch::check)
}

fn integer<T: Stored + Integer>(device: &Device) -> Result<()> {
    let mut batches = element::<T>(device)?;
    bits(&mut batches);
    number(&mut batches);
    real(&mut batches);
    let [one, mut two] = batches;
    binary!(two.same, Exact => bitwise_left_shift bitwise_right_shift);
    one.check()?;
    two.check()?;
    power::<T>(device, Exact)
}

fn float<T: Stored + Float>(device: &Device) -> Result<()> {
    let mut batches = element::<T>(device)?;
    number(&mut batches);
    real(&mut batches);
    let [mut one, mut two] = batches;
    unary!(one.same, Exact => sqrt reciprocal deg2rad rad2deg);
    unary!(one.same, Ulps(2) => exp exp2 expm1 log log2 log10 log1p sin cos asin acos atan cosh tanh);
    unary!(one.same, Ulps(3) => sinh asinh atanh angle);
    unary!(one.same, Ulps(4) => tan acosh cbrt erf);
    binary!(two.same, Exact => copysign nextafter);
    binary!(two.same, Ulps(3) => atan2 hypot);
    binary!(two.same, Near { ulps: 4, floor: 1.0 } => logaddexp);
    one.check()?;
    two.check()?;
    power::<T>(device, Ulps(4))
}

fn complex<T: Stored + Inexact>(device: &Device) -> Result<()> {
    let mut batches = element::<T>(device)?;
    number(&mut batches);
    let [mut one, mut two] = batches;
    unary!(one.real, Ulps(3) => abs angle);
    unary!(one.same, Ulps(8) => sqrt sign);
    unary!(one.same, Norm(4) => reciprocal);
    unary!(one.same, Ulps(16) => exp exp2 log log2 log10 sin cos tan sinh cosh tanh);
    unary!(one.same, Ulps(16) => asin acos atan asinh acosh atanh);
    unary!(one.same, Norm(16) => expm1 log1p);
    binary!(two.same, Norm(4) => divide);
    one.check()?;
    two.check()?;
    power::<T>(device, Norm(64))
}

fn cast<T: Stored>(device: &Device) -> Result<()> {
    let mut group = Group::new(&CASTS, T::DTYPE);
    let values = group.operand::<T>("x");
    let x = device.array(&values, [values.len()])?;
    macro_rules! check {
        ($($result:ident $U:ident),+) => {
            let ($($result),+) = eval(($(x.astype::<$U>()),+))?;
            $(group.check(stringify!($U), Exact, &$result)?;)+
        };
    }
    check!(a i8, b i16, c i32, d i64, e u8, f u16, g u32, h u64);
    check!(a bool, b f16, c bf16, d f32, e f64, f Complex32, g Complex64);
    group.finish();
    Ok(())
}
