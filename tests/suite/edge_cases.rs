//! The kinds of wrong result that array libraries are known for, on small inputs.

use cuarray::prelude::*;
use cuarray::{Element, ErrorKind, Float, Inexact, Integer, MAX_RANK};

use crate::support::{assert_error, random, upload};

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

fn vector<T: Element>(device: &Device, values: &[f64]) -> Result<Array<T>> {
    device.array(&values.iter().map(|&x| T::from_f64(x)).collect::<Vec<_>>(), [values.len()])
}

fn complex<T: Element>(device: &Device, values: &[(f64, f64)]) -> Result<Array<T>> {
    let values: Vec<_> = values.iter().map(|&(re, im)| Complex64::new(re, im)).collect();
    device.array(&values, [values.len()])?.astype::<T>().eval()
}

/// Asserts equal values as they print, so that NaN equals NaN and the sign of zero counts.
#[track_caller]
fn assert_prints<T: Element>(actual: &Expr<T>, expected: &Expr<T>) {
    let [actual, expected] = [actual, expected].map(|x| format!("{:?}", x.to_vec().unwrap()));
    assert_eq!(actual, expected, "for {}", T::DTYPE);
}

#[track_caller]
fn assert_values<T: Element>(actual: &Expr<T>, expected: &[f64]) {
    assert_prints(actual, &vector(actual.device().unwrap(), expected).unwrap());
}

#[track_caller]
fn assert_parts<T: Element>(actual: &Expr<T>, expected: &[(f64, f64)]) {
    assert_prints(actual, &complex(actual.device().unwrap(), expected).unwrap());
}

/// Declares tests whose bodies run once for each of some types, as `T`.
macro_rules! for_each_type {
    ($(fn $name:ident<T: $bound:ident in $($type:ty),+>($device:ident) $body:block)*) => {
        tests! {$(
            fn $name(device) {
                fn body<T: $bound>($device: &Device) -> Result<()> {
                    $body
                    Ok(())
                }
                $(body::<$type>(device)?;)+
            }
        )*}
    };
}

for_each_type! {
    fn fusion_keeps_every_rounding<T: Inexact in f16, bf16, f32, f64, Complex32, Complex64>(device) {
        let host = |seed| random::<T>(seed, &[257], 0.5, 2.0);
        let [a, b, same_a, same_b] = [1, 2, 1, 2].map(|seed| upload(device, &host(seed)).unwrap());
        assert_values(&(&a * &b - same_a * same_b), &[0.0; 257]);
        let stepwise = ((&a * &b).eval()? + &a).eval()? / &b;
        assert_prints(&((&a * &b + &a) / &b), &stepwise);
    }

    fn a_fused_cast_rounds<T: Float in f16, bf16, f32>(device) {
        let x = vector::<f64>(device, &[1.0 + 1e-9])?;
        assert_values(&(x.astype::<T>().astype::<f64>() - 1.0), &[0.0]);
    }

    fn variance_does_not_cancel<T: Float in f32, f64>(device) {
        assert_values(&vector::<T>(device, &[30001.0, 30002.0, 30003.0])?.var(.., 0), &[2.0 / 3.0]);
        for value in [3.25, 0.1, 1e30] {
            assert_values(&vector::<T>(device, &[value; 7])?.var(.., 0), &[0.0]);
        }
    }

    fn the_first_nan_is_the_extremum<T: Inexact in f16, bf16, f32, f64, Complex32>(device) {
        let x = vector::<T>(device, &[4.0, NAN, 8.0, NAN])?;
        let (argmax, argmin, max) = eval((x.argmax(..), x.argmin(..), x.max(..)))?;
        assert_eq!((argmax.item()?, argmin.item()?), (1, 1), "for {}", T::DTYPE);
        assert_values(&max, &[NAN]);
    }

    fn nan_positions_skip_every_nan<T: Inexact in f16, f32, f64, Complex64>(device) {
        assert_eq!(vector::<T>(device, &[NAN, 6.0, NAN, 2.0])?.nanargmin(..).item()?, 3);
        assert_eq!(vector::<T>(device, &[NAN, INF])?.nanargmin(..).item()?, 1);
        assert_eq!(vector::<T>(device, &[NAN, -INF])?.nanargmax(..).item()?, 1);
        let all_nan = vector::<T>(device, &[NAN; 3])?.nanargmin(..).item();
        assert_error(all_nan, ErrorKind::Value, &["nanargmin", "only NaN", "edge_cases.rs"]);
    }

    fn a_slice_of_only_nan<T: Float in f16, f32, f64>(device) {
        let x = vector::<T>(device, &[NAN; 3])?;
        let results = eval([x.nansum(0), x.nanprod(0), x.nanmean(0), x.nanmin(0), x.nanvar(0, 0)])?;
        for (result, expected) in results.iter().zip([0.0, 1.0, NAN, NAN, NAN]) {
            assert_values(result, &[expected]);
        }
    }

    fn extrema_have_no_finite_seed<T: Element in bool, i8, u64, bf16, f32, f64, Complex32>(device) {
        // Each becomes the type's own extreme.
        for extreme in [-INF, INF, 0.0] {
            let x = vector::<T>(device, &[extreme; 3])?;
            let (min, max, argmin, argmax) = eval((x.min(..), x.max(..), x.argmin(..), x.argmax(..)))?;
            assert_values(&min, &[extreme]);
            assert_values(&max, &[extreme]);
            assert_eq!((argmin.item()?, argmax.item()?), (0, 0), "for {extreme} as {}", T::DTYPE);
        }
    }

    fn complex_extrema_are_lexicographic<T: Inexact in Complex32, Complex64>(device) {
        assert_parts(&complex::<T>(device, &[(1.0, 9.0), (2.0, -5.0), (2.0, -1.0)])?.max(..), &[(2.0, -1.0)]);
        assert_parts(&complex::<T>(device, &[(-INF, -INF); 3])?.max(..), &[(-INF, -INF)]);
        let z = complex::<T>(device, &[(8.0, 1.0), (2.0, NAN), (NAN, 5.0)])?;
        assert_parts(&z.max(..), &[(2.0, NAN)]);
        assert_parts(&z.min(..), &[(2.0, NAN)]);
        assert_eq!(z.argmax(..).item()?, 1);
    }

    fn a_nan_part_drops_the_whole_element<T: Inexact in Complex32, Complex64>(device) {
        let z = complex::<T>(device, &[(1.0, 1.0), (9.0, NAN), (NAN, 2.0)])?;
        assert_parts(&z.nansum(..), &[(1.0, 1.0)]);
        assert_parts(&z.nanmax(..), &[(1.0, 1.0)]);
        assert_parts(&z.nan_to_num(), &[(1.0, 1.0), (9.0, 0.0), (0.0, 2.0)]);
    }

    fn integer_edges<T: Integer in i8, i16, i32, i64>(device) {
        let bits = 8.0 * size_of::<T>() as f64;
        let x = vector::<T>(device, &[5.0, -INF, -7.0, INF, 1.0])?;
        let y = vector::<T>(device, &[0.0, -1.0, 2.0, 1.0, bits])?;
        let [quotient, remainder, shifted, sum] = eval([&x / &y, &x % &y, &x << &y, &x + &y])?;
        assert_values(&quotient, &[0.0, -INF, -4.0, INF, 0.0]);
        assert_values(&remainder, &[0.0, 0.0, 1.0, 0.0, 1.0]);
        assert_values(&shifted, &[5.0, 0.0, -28.0, -2.0, 0.0]);
        assert_values(&sum, &[5.0, INF, -5.0, -INF, bits + 1.0]);
    }

    fn halves_round_to_even<T: Float in f16, bf16, f32, f64>(device) {
        assert_values(&vector::<T>(device, &[0.5, 1.5, 2.5, -0.5])?.round(), &[0.0, 2.0, 2.0, -0.0]);
    }

    fn empty_slices<T: Element in bool, i32, f16, f64, Complex32>(device) {
        let no_rows = device.zeros::<T>([0, 4])?;
        assert_eq!(no_rows.argmax(1).eval()?.shape(), [0]);
        assert_eq!(no_rows.var(1, 0).eval()?.shape(), [0]);
        assert_error(no_rows.argmax(0).eval(), ErrorKind::Value, &["argmax", "[0, 4]"]);
        assert_error(no_rows.nanmin(..).eval(), ErrorKind::Value, &["nanmin", "[0, 4]"]);
        let x = device.zeros::<T>([2, 0])?;
        let (sum, prod, mean, var, norm, any, all) =
            eval((x.sum(1), x.prod(1), x.mean(1), x.nanvar(1, 0), x.norm(1), x.any(1), x.all(1)))?;
        assert_values(&sum, &[0.0; 2]);
        assert_values(&prod, &[1.0; 2]);
        assert_values(&mean.real(), &[NAN; 2]);
        assert_values(&var, &[NAN; 2]);
        assert_values(&norm, &[0.0; 2]);
        assert_eq!((any.to_vec()?, all.to_vec()?), (vec![false; 2], vec![true; 2]));
    }
}

tests! {
    fn half_precision_rounds_after_each_op(device) {
        assert_values(&(vector::<f16>(device, &[2048.0])? + 1.0 - 2048.0), &[0.0]);
        assert_values(&(vector::<bf16>(device, &[256.0])? + 1.0 - 256.0), &[0.0]);
    }

    fn accumulators_are_wide(device) {
        let large = vector::<f16>(device, &[20000.0; 6])?;
        assert_values(&large.mean(..), &[20000.0]);
        assert_values(&large.nanmean(..), &[20000.0]);
        assert_values(&vector::<f16>(device, &[-400.0, 400.0])?.std(.., 0), &[400.0]);
        assert_values(&device.ones::<f16>([6000])?.sum(..), &[6000.0]);
        assert_values(&device.ones::<f16>([6000, 2])?.sum(0), &[6000.0; 2]);
        assert_values(&device.ones::<bf16>([4096, 2])?.sum(0), &[4096.0; 2]);
        assert_eq!(device.full([300], i32::MAX)?.sum(..).item()?, 300 * i64::from(i32::MAX));
        assert_eq!(device.full([300], u64::MAX)?.mean(..).item()?, u64::MAX as f64);
    }

    fn norms_do_not_overflow_or_underflow(device) {
        for scale in [2.0_f64.powi(100), 2.0_f64.powi(-100)] {
            assert_values(&vector::<f32>(device, &[3.0 * scale, 4.0 * scale])?.norm(..), &[5.0 * scale]);
            let scale = scale.powi(9);
            assert_values(&vector::<f64>(device, &[3.0 * scale, 4.0 * scale])?.norm(..), &[5.0 * scale]);
        }
    }

    fn complex_functions_keep_their_range(device) {
        let quotient = complex::<Complex32>(device, &[(0.0, 6e-30)])? / 2e-30;
        assert_parts(&quotient, &[(0.0, f64::from(6e-30_f32 / 2e-30))]);
        let huge = complex::<Complex64>(device, &[(f64::MAX, f64::MAX), (5e-324, 5e-324)])?;
        assert_parts(&(&huge / huge.clone()), &[(1.0, 0.0); 2]);
        assert_values(&complex::<Complex32>(device, &[(NAN, -INF)])?.abs(), &[INF]);
    }

    fn stacks_of_matrices_may_have_every_axis(device) {
        let shape = |stacks: usize, rows, columns| [&[stacks], &[1; MAX_RANK - 3][..], &[rows, columns]].concat();
        let a = device.array(&[3.0_f32, 4.0, 6.0, 8.0], shape(2, 1, 2))?;
        let b = device.array(&[0.0_f32, 0.0, 3.0, 4.0], [2, 2])?;
        let distances = cdist(&a, &b, Metric::Euclidean).eval()?;
        assert_eq!((distances.shape(), distances.to_vec()?), (&shape(2, 1, 2)[..], vec![5.0, 0.0, 10.0, 5.0]));
        let products = a.astype::<i32>().matmul(b.astype::<i32>()).eval()?;
        assert_eq!((products.shape(), products.to_vec()?), (&shape(2, 1, 2)[..], vec![12, 16, 24, 32]));
        assert_eq!(a.matmul(b.slice(s![1])).to_vec()?, [25.0, 50.0]);
        assert_eq!(a.slice(s![..0]).matmul(&b).eval()?.shape(), shape(0, 1, 2));
    }

    fn integer_powers_are_exact(device) {
        assert_eq!(device.full([1], 7_i64)?.pow(21).item()?, 558_545_864_083_284_007);
    }
}
