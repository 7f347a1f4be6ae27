//! Elementary functions over many arguments, and where their results are exact. `docs/accuracy.md` lists the bounds.

use cuarray::Float;
use cuarray::prelude::*;
use ndarray::{Array1, ArrayD, IxDyn};

use crate::support::{assert_same, random, upload};

/// Arguments of every size, and some whole ones.
fn arguments<T: Float>(seed: u64) -> ArrayD<T> {
    let scales = [1e-9, 1.0, 4.0, 80.0, 720.0, 2e6, 1e30];
    let mut host = ArrayD::from_shape_fn(IxDyn(&[scales.len(), 1]), |at| scales[at[0]])
        * random::<f64>(seed, &[1500], -1.0, 1.0);
    host.iter_mut().step_by(7).for_each(|x| *x = x.round());
    host.mapv(T::from_f64)
}

/// Checks a function against the host's in `f64`, which for `f64` may itself be a unit off.
fn check<T: Float + Into<f64>>(
    device: &Device,
    name: &str,
    found: fn(&Expr<T>, &Expr<T>) -> Expr<T>,
    wanted: fn(f64, f64) -> f64,
    ulps: u64,
) -> Result<()> {
    let (x, y) = (
        arguments::<T>(1),
        arguments::<T>(2).reversed_axes().to_shape(IxDyn(&[7, 1500])).unwrap().to_owned(),
    );
    let is_narrow = size_of::<T>() == size_of::<f32>();
    let bits = |x: f64| if is_narrow { (x as f32).to_bits().into() } else { x.to_bits() };
    let found = found(&*upload(device, &x)?, &*upload(device, &y)?).to_vec()?;
    for ((found, &x), &y) in found.into_iter().zip(&x).zip(&y) {
        let (found, wanted): (f64, _) = (found.into(), wanted(x.into(), y.into()));
        let is_near = u64::abs_diff(bits(found), bits(wanted)) <= ulps + u64::from(!is_narrow);
        assert!(
            is_near || (found.is_nan() && wanted.is_nan()),
            "{} {name}({x:?}, {y:?}) is {found}, not {wanted}",
            T::DTYPE
        );
    }
    Ok(())
}

fn acosh(x: f64) -> f64 {
    if x < 1.0 { f64::NAN } else { libm::acosh(x) }
}

macro_rules! check {
    ($device:ident, $($ulps:literal: $($name:ident $arguments:tt $host:path),+;)*) => {$($(
        check!(@each f32, $device, $ulps, $name $arguments $host);
        check!(@each f64, $device, $ulps, $name $arguments $host);
    )+)*};
    (@each $T:ty, $device:ident, $ulps:literal, $name:ident() $host:path) => {
        check::<$T>($device, stringify!($name), |x, _| x.$name(), |x, _| $host(x), $ulps)?
    };
    (@each $T:ty, $device:ident, $ulps:literal, $name:ident(y) $host:path) => {
        check::<$T>($device, stringify!($name), |x, y| x.$name(y), $host, $ulps)?
    };
}

tests! {
    fn exponentials_and_logarithms(device) {
        check! {
            device,
            2: exp() f64::exp, exp2() f64::exp2, expm1() f64::exp_m1;
            2: log() f64::ln, log2() f64::log2, log10() f64::log10, log1p() f64::ln_1p;
            3: hypot(y) f64::hypot;
            4: cbrt() libm::cbrt, erf() libm::erf, pow(y) f64::powf;
        }
    }

    fn circular_and_hyperbolic_functions(device) {
        check! {
            device,
            2: sin() f64::sin, cos() f64::cos, asin() f64::asin, acos() f64::acos, atan() f64::atan;
            2: cosh() f64::cosh, tanh() f64::tanh;
            3: sinh() f64::sinh, asinh() libm::asinh, atanh() libm::atanh, atan2(y) f64::atan2;
            4: tan() f64::tan, acosh() acosh;
        }
    }

    #[cpu_only]
    fn whole_results_are_exact_on_the_cpu(device) {
        let counts = Array1::range(0.0_f64, 16.0, 1.0);
        let (n, powers) = (upload(device, &counts)?, counts.mapv(|n| 10_u64.pow(n as u32) as f64));
        assert_same(&device.full([16], 10.0)?.pow(&n), &powers);
        assert_same(&upload(device, &powers)?.log10(), &counts);
        assert_same(&upload(device, &powers)?.astype::<f32>().log10(), &counts.mapv(|n| n as f32));
        assert_same(&(-&n).pow(3.0), &counts.mapv(|n| -n * n * n));
        assert_same(&n.pow(3.0).cbrt(), &counts);
        assert_same(&n.exp2().log2(), &counts);
    }

    fn f64_rounds_once_to_half_precision(device) {
        // Just either side of each tie, where rounding to `f32` first would land on the tie.
        fn check<T: Float + Into<f64>>(device: &Device, from_bits: fn(u16) -> T, greatest: u16) -> Result<()> {
            let (mut near, mut wanted) = (Vec::new(), Vec::new());
            for bits in (0..greatest).step_by(7) {
                let sides = [bits, bits + 1, bits + bits % 2].map(from_bits);
                let tie = f64::midpoint(sides[0].into(), sides[1].into());
                near.extend([tie.next_down(), tie.next_up(), tie]);
                wanted.extend(sides);
            }
            assert_same(&device.array(&near, [near.len()])?.astype::<T>(), &Array1::from(wanted));
            Ok(())
        }
        check(device, f16::from_bits, f16::MAX.to_bits())?;
        check(device, bf16::from_bits, bf16::MAX.to_bits())?;
    }
}
