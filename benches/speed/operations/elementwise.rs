//! Elementwise ops and casts.

use cuarray::prelude::*;

use super::data::Both;
use super::table::Table;

pub fn map<T: Copy, U>(x: &Both<T>, op: impl Fn(T) -> U) -> Vec<U> {
    x.values().iter().map(|&x| op(x)).collect()
}

fn zip<T: Copy, S: Copy, U>(x: &Both<T>, y: &Both<S>, op: impl Fn(T, S) -> U) -> Vec<U> {
    x.values().iter().zip(y.values()).map(|(&x, &y)| op(x, y)).collect()
}

/// Adds rows that call a method, or else the expression after `=`, on one or two of the inputs.
macro_rules! rows {
    ($table:ident, $T:ident as $name:literal, |$d:ident| $first:expr, $second:expr;
        $($op:ident($x:ident $(, $y:ident)?) $(= $call:expr)? => $plain:expr;)*
    ) => {$(
        $table.row(
            concat!("map/", $name, "/", stringify!($op)),
            (size_of::<$T>() * [stringify!($x) $(, stringify!($y))?].len()) as f64,
            |$d| {
                let ($x, $($y)?) = (&$first.array, $(rows!(@second $y, &$second.array))?);
                rows!(@call $op($x $(, $y)?) $(= $call)?)
            },
            |$d| rows!(@plain $first, $second, ($x $(, $y)?), $plain),
        );
    )*};
    (@second $y:ident, $value:expr) => { $value };
    (@call $op:ident($x:ident $(, $y:ident)?)) => { $x.$op($($y)?) };
    (@call $op:ident($($x:ident),*) = $call:expr) => { $call };
    (@plain $first:expr, $second:expr, ($x:ident), $plain:expr) => { map(&$first, |$x| $plain) };
    (@plain $first:expr, $second:expr, ($x:ident, $y:ident), $plain:expr) => { zip(&$first, &$second, |$x, $y| $plain) };
}

pub fn add(table: &mut Table) {
    floats(table);
    other_types(table);
    table.row(
        "map/f32/where",
        9,
        |d| where_(&*d.mask, &*d.x, &*d.y),
        |d| {
            ndarray::Zip::from(&d.mask.host)
                .and(&d.x.host)
                .and(&d.y.host)
                .map_collect(|&m, &x, &y| if m { x } else { y })
        },
    );
    table.row("map/f32/add_row", 4, |d| &*d.x + d.y.slice(s![0]), |d| &d.x.host + &d.y.host.row(0));
    table.row(
        "map/f32/add_column",
        4,
        |d| &*d.x + d.y.slice(s![.., ..1]),
        |d| &d.x.host + &d.y.host.slice(ndarray::s![.., ..1]),
    );
    table.row(
        "map/f32/allclose",
        8,
        |d| d.x.allclose(&*d.x + &*d.y * 1e-7),
        |d| vec![d.x.values().iter().zip(d.y.values()).all(|(&x, &y)| is_close(x, x + y * 1e-7))],
    );
}

fn is_close(x: f32, y: f32) -> bool {
    x == y || ((x - y).abs() <= 1e-8 + 1e-5 * y.abs() && y.is_finite())
}

fn floats(table: &mut Table) {
    rows! { table, f32 as "f32", |d| d.x, d.y;
        add(x, y) => x + y;
        subtract(x, y) => x - y;
        multiply(x, y) => x * y;
        divide(x, y) => x / y;
        floor_divide(x, y) => ((x - x % y) / y).round();
        remainder(x, y) => x.rem_euclid(y);
        fmod(x, y) => x % y;
        reciprocal(x) => x.recip();
        negative(x) => -x;
        square(x) => x * x;
        pow(x, y) => x.powf(y);
        powi(x) = x.powi(5) => x.powi(5);
        equal(x, y) => x == y;
        not_equal(x, y) => x != y;
        less(x, y) => x < y;
        less_equal(x, y) => x <= y;
        greater(x, y) => x > y;
        greater_equal(x, y) => x >= y;
        isclose(x, y) => is_close(x, y);
        maximum(x, y) => if x.is_nan() || x > y { x } else { y };
        minimum(x, y) => if x.is_nan() || x < y { x } else { y };
        fmax(x, y) => x.max(y);
        fmin(x, y) => x.min(y);
        clip(x) = x.clip(0.25, 0.75) => x.clamp(0.25, 0.75);
        isnan(x) => x.is_nan();
        isinf(x) => x.is_infinite();
        isfinite(x) => x.is_finite();
        logical_not(x) => x == 0.0;
        logical_and(x, y) => (x != 0.0) & (y != 0.0);
        logical_or(x, y) => (x != 0.0) | (y != 0.0);
        logical_xor(x, y) => (x != 0.0) ^ (y != 0.0);
        sqrt(x) => x.sqrt();
        cbrt(x) => x.cbrt();
        hypot(x, y) => x.hypot(y);
        exp(x) => x.exp();
        exp2(x) => x.exp2();
        expm1(x) => x.exp_m1();
        log(x) => x.ln();
        log2(x) => x.log2();
        log10(x) => x.log10();
        log1p(x) => x.ln_1p();
        logaddexp(x, y) => x.max(y) + (-(x - y).abs()).exp().ln_1p();
        erf(x) => libm::erff(x);
        abs(x) => x.abs();
        sign(x) => if x == 0.0 { 0.0 } else { x.signum() };
        signbit(x) => x.is_sign_negative();
        copysign(x, y) => x.copysign(y);
        nextafter(x, y) => libm::nextafterf(x, y);
        floor(x) => x.floor();
        ceil(x) => x.ceil();
        trunc(x) => x.trunc();
        round(x) => x.round_ties_even();
        nan_to_num(x) => if x.is_nan() { 0.0 } else { x.clamp(f32::MIN, f32::MAX) };
        sin(x) => x.sin();
        cos(x) => x.cos();
        tan(x) => x.tan();
        asin(x) => x.asin();
        acos(x) => x.acos();
        atan(x) => x.atan();
        atan2(x, y) => x.atan2(y);
        sinh(x) => x.sinh();
        cosh(x) => x.cosh();
        tanh(x) => x.tanh();
        asinh(x) => x.asinh();
        acosh(x) = (x + 1.0).acosh() => (x + 1.0).acosh();
        atanh(x) => x.atanh();
        deg2rad(x) => x.to_radians();
        rad2deg(x) => x.to_degrees();
        to_f64(x) = x.astype::<f64>() => f64::from(x);
        to_f16(x) = x.astype::<f16>() => f16::from_f32(x);
        to_bf16(x) = x.astype::<bf16>() => bf16::from_f32(x);
        to_i32(x) = (x * 99.0).astype::<i32>() => (x * 99.0) as i32;
        to_u8(x) = (x * 255.0).astype::<u8>() => (x * 255.0) as u8;
        to_c32(x) = x.astype::<Complex32>() => Complex32::from(x);
    }
}

fn other_types(table: &mut Table) {
    rows! { table, f64 as "f64", |d| d.f64[0], d.f64[1];
        add(x, y) => x + y;
        divide(x, y) => x / y;
        remainder(x, y) => x.rem_euclid(y);
        pow(x, y) => x.powf(y);
        exp(x) => x.exp();
        log(x) => x.ln();
        sin(x) => x.sin();
        tanh(x) => x.tanh();
        atan2(x, y) => x.atan2(y);
        to_f32(x) = x.astype::<f32>() => x as f32;
        to_f16(x) = x.astype::<f16>() => f16::from_f64(x);
    }
    rows! { table, f16 as "f16", |d| d.f16[0], d.f16[1];
        add(x, y) => x + y;
        less(x, y) => x < y;
        exp(x) => f16::from_f32(x.to_f32().exp());
        to_f32(x) = x.astype::<f32>() => x.to_f32();
    }
    rows! { table, i32 as "i32", |d| d.i32[0], d.i32[1];
        multiply(x, y) => x.wrapping_mul(y);
        divide(x, y) => x.checked_div_euclid(y).unwrap_or(0);
        remainder(x, y) => x.checked_rem_euclid(y).unwrap_or(0);
        pow(x, y) => x.wrapping_pow(y as u32);
        bitwise_and(x, y) => x & y;
        bitwise_or(x, y) => x | y;
        bitwise_xor(x, y) => x ^ y;
        bitwise_invert(x) => !x;
        bitwise_left_shift(x, y) => x.unbounded_shl(y as u32);
        bitwise_right_shift(x, y) => x.unbounded_shr(y as u32);
        to_f32(x) = x.astype::<f32>() => x as f32;
        to_i64(x) = x.astype::<i64>() => i64::from(x);
    }
    rows! { table, u8 as "u8", |d| d.u8[0], d.u8[1];
        add(x, y) => x.wrapping_add(y);
        divide(x, y) => x.checked_div(y).unwrap_or(0);
        maximum(x, y) => x.max(y);
        to_f32(x) = x.astype::<f32>() => f32::from(x);
    }
    rows! { table, Complex32 as "c32", |d| d.c32[0], d.c32[1];
        add(x, y) => x + y;
        multiply(x, y) => x * y;
        divide(x, y) => x.fdiv(y);
        pow(x, y) => x.powc(y);
        abs(x) => x.norm();
        angle(x) => x.arg();
        real(x) = x.real() + 0.0 => x.re + 0.0;
        imag(x) = x.imag() + 0.0 => x.im + 0.0;
        conj(x) => x.conj();
        sqrt(x) => x.sqrt();
        exp(x) => x.exp();
        log(x) => x.ln();
        sin(x) => x.sin();
        tanh(x) => x.tanh();
        asin(x) => x.asin();
    }
}
