//! Operators, scalars, powers, and what generic code can count on.

use cuarray::prelude::*;
use cuarray::{Bits, Element, ErrorKind, Float, Inexact, Integer, Number, Real, Tolerance};

use crate::support::assert_error;

fn c32(re: f32, im: f32) -> Complex32 {
    Complex32::new(re, im)
}

tests! {
    fn float_literals_take_the_arrays_type_on_either_side(device) {
        let x = device.array(&[1.0_f32, -6.0], [2])?;
        assert_eq!((2.0 * &x).to_vec()?, [2.0, -12.0]);
        assert_eq!((1.0 - (3.0 / &x + 0.5) * 2.0).to_vec()?, [-6.0, 1.0]);
        assert_eq!((-(&x % 4.0) + 7.0 % x.clone()).to_vec()?, [-1.0, -7.0]);
        assert_eq!((0.1 * x.astype::<f64>() * 3.0).to_vec()?, [0.1 * 3.0, 0.1 * -6.0 * 3.0]);
    }

    fn integer_literals_take_the_arrays_type_on_either_side(device) {
        let x = device.array(&[3_u8, 9], [2])?;
        assert_eq!(((1 << &x) | (200 >> &x) ^ 1).to_vec()?, [24, 1]);
        assert_eq!((!(&x << 5) & 0xf0 >> 1).to_vec()?, [0x18, 0x58]);
        assert_eq!((2 - 20 / &x + 20 % &x).to_vec()?, [254, 2]);
        let small = x.less(5);
        assert_eq!((true ^ &small & !&small | false).to_vec()?, [true, true]);
    }

    fn half_and_complex_arrays_take_real_scalars(device) {
        let x = device.array(&[1.0_f32, 3.0], [2])?;
        let (half, brain) = (x.astype::<f16>(), x.astype::<bf16>());
        assert_eq!((2.0 - &half * 0.5).to_vec()?, [1.5, 0.5].map(f16::from_f32));
        assert_eq!((f16::ONE + &half % 2.0).to_vec()?, [2.0; 2].map(f16::from_f32));
        // The scalar is rounded first, as NumPy rounds a Python float.
        assert_eq!((&brain * 1.004).to_vec()?, [1.0, 3.0].map(|x| bf16::from_f32(x) * bf16::from_f32(1.004)));
        let z = &x * Complex32::I;
        assert_eq!((6.0 / &z + 1.0).to_vec()?, [c32(1.0, -6.0), c32(1.0, -2.0)]);
        assert_eq!((0.1 * z.astype::<Complex64>()).imag().to_vec()?, [0.1, 0.1 * 3.0]);
    }

    fn complex_times_real_works_in_either_order(device) {
        let z = device.array(&[c32(1.0, 2.0), c32(-3.0, 0.5)], [2])?;
        let x = device.array(&[2.0_f32, -1.0], [2, 1])?;
        let expected = [c32(2.0, 4.0), c32(-6.0, 1.0), c32(-1.0, -2.0), c32(3.0, -0.5)];
        assert_eq!((&z * &x).to_vec()?, expected);
        assert_eq!((&x * &z).to_vec()?, expected);
        let wide = Complex64::I * x.astype::<f64>() * z.astype::<Complex64>();
        assert_eq!(wide.astype::<Complex32>().to_vec()?, expected.map(|z| z * Complex32::I));
    }

    fn complex_division_by_a_broadcast_operand_is_one_kernel(device) {
        let z = device.array(&[c32(2.0, 4.0), c32(0.0, 3.0), c32(-2.0, 0.0), c32(6.0, 0.0)], [2, 2])?;
        let quotient = &z / device.array(&[c32(2.0, 0.0), c32(0.0, 3.0)], [2])?;
        assert_eq!(quotient.to_vec()?, [c32(1.0, 2.0), c32(1.0, 0.0), c32(-1.0, 0.0), c32(0.0, -2.0)]);
        assert_eq!(quotient.explain()?.kernels(), 1);
    }

    fn every_complex_function_is_one_kernel(device) {
        let z = device.ones::<Complex64>([3])?;
        let functions = [
            z.sqrt(), z.sign(), z.exp2(), z.expm1(), z.log10(), z.log1p(), z.sin(), z.cos(), z.tan(), z.acos(),
            z.atan(), z.asinh(), z.acosh(), z.pow(z.conj()),
        ];
        for (i, function) in functions.iter().enumerate() {
            assert_eq!(function.explain()?.kernels(), 1, "function {i}");
        }
    }

    fn an_operators_mistake_names_it_and_its_line(device) {
        let (a, b) = (device.ones::<Complex32>([2])?, device.ones::<Complex32>([3])?);
        let (quotient, line) = (&a / &b, line!());
        assert_error(quotient.eval(), ErrorKind::Shape, &["divide", "[2] and [3]", &format!("operators.rs:{line}")]);
        assert_error((a.real() * b).eval(), ErrorKind::Shape, &["multiply", "operators.rs"]);
    }

    fn whole_exponents_need_not_fit_the_type(device) {
        let x = device.array(&[-1_i8, 2, 3], [3])?;
        assert_eq!(x.powi(257).to_vec()?, [-1, 0, 3]);
        assert_eq!(x.powi(0).to_vec()?, [1; 3]);
        let minus_one = device.full([1], -1.0_f32)?;
        assert_eq!(minus_one.powi(i32::MAX).item()?, -1.0);
        assert_eq!(minus_one.astype::<bf16>().powi(-257).item()?, -bf16::ONE);
        let i = device.full([1], Complex32::I)?;
        assert_eq!((i.powi(3).item()?, i.powi(-2).item()?), (c32(0.0, -1.0), c32(-1.0, 0.0)));
    }

    fn small_powers_of_floats_round_once(device) {
        let values = [1.1_f32, -0.7, 0.0, -0.0, 3e30, -2e-30, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
        let x = device.array(&values, [values.len()])?;
        for n in [-16, -3, 1, 5] {
            let expected = values.map(|x| f64::from(x).powf(n.into()) as f32);
            assert_eq!(format!("{:?}", x.powi(n).to_vec()?), format!("{expected:?}"), "to the power {n}");
        }
    }

    fn complex_powi_is_pow(device) {
        let z = device.array(&[c32(0.0, 0.0), c32(0.6, -0.8), c32(f32::INFINITY, 1.0), c32(-1.0, 0.0)], [4])?;
        for n in [-100, -3, 0, 1, 3, 99, 100] {
            let [whole, general] = [z.powi(n), z.pow(c32(n as f32, 0.0))].map(|power| format!("{:?}", power.to_vec()));
            assert_eq!(whole, general, "to the power {n}");
        }
    }

    fn a_negative_integer_exponent_is_an_error(device) {
        let x = device.array(&[2_i32, 3], [2])?;
        assert_error(x.pow(-3).eval(), ErrorKind::Value, &["pow", "negative exponent", "-3"]);
        assert_error(x.astype::<u8>().powi(-1).eval(), ErrorKind::Value, &["powi", "negative exponent", "-1"]);
        assert_error(x.pow(&x - 3).eval(), ErrorKind::Value, &["pow", "negative exponent", "operators.rs"]);
        assert_eq!(x.pow(&x - 2).to_vec()?, [1, 3]);
    }

    fn allclose_needs_every_element_close(device) {
        let x = device.array(&[1.0, f64::INFINITY, f64::NAN], [3])?;
        let with_nan = Tolerance::default().equal_nan(true);
        assert!(!x.allclose(&x).item()?);
        let error = x.allclose(x.slice(s![..0])).item().unwrap_err().to_string();
        assert!(error.starts_with("allclose: shapes") && error.contains(file!()), "{error}");
        assert!(x.allclose_with(&x + 1e-6, with_nan).item()?);
        assert!(!x.allclose_with(&x + 1e-4, with_nan).item()?);
    }

    fn one_bound_is_enough_for_generic_code(device) {
        fn matches<T: Element>(x: &Expr<T>) -> Result<i64> {
            x.equal(x.max(..)).sum(..).item()
        }
        fn affine<T: Number>(x: &Expr<T>) -> Expr<T> {
            -x * T::from_f64(2.0) + x.powi(2)
        }
        fn wrapped<T: Real>(x: &Expr<T>) -> Expr<T> {
            x.abs() % T::from_f64(3.0)
        }
        fn unit<T: Inexact>(x: &Expr<T>) -> Expr<T> {
            (x - x.mean(..)) / x.abs().square().mean(..).sqrt().astype::<T>() + x.sum(..)
        }
        fn standardised<T: Float>(x: &Expr<T>) -> Expr<T> {
            (x.abs() - x.mean(..)) / x.std(.., 0) + x.sum(..) * x.norm(..).sign()
        }
        fn low_bits<T: Integer>(x: &Expr<T>) -> Expr<T> {
            (x >> T::from_f64(1.0)) & x
        }
        fn differ<T: Bits>(x: &Expr<T>) -> Expr<T> {
            !x ^ x
        }
        let x = device.array(&[-1_i16, 7], [2])?;
        assert_eq!(matches(&x)?, 1);
        assert_eq!(affine(&x).to_vec()?, [3, 35]);
        assert_eq!(wrapped(&x).to_vec()?, [1, 1]);
        assert_eq!(unit(&x.astype::<f64>()).to_vec()?, [5.2, 6.8]);
        assert_eq!(standardised(&x.astype::<f16>()).to_vec()?, [5.5, 7.0].map(f16::from_f32));
        assert_eq!(low_bits(&x).to_vec()?, [-1, 3]);
        assert_eq!(differ(&x.greater(0)).to_vec()?, [true; 2]);
    }
}
