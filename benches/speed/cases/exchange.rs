//! Host transfers, random numbers, files, matrix products and the user's own CUDA, each small and large.

use std::ops::Range;

use cuarray::prelude::*;
use cuarray::{Float, Rng, custom};
use ndarray::{Array1, Array2, Ix2};

use super::Cases;
use crate::Outcome;
use crate::bench::{Bench, Figures};
use crate::reference::{Check, Oracle, Reference, Value};

/// For a vector whose element `i` is `value(i)`.
fn elements<V: Value>(len: usize, value: impl Fn(usize) -> V) -> impl Oracle {
    let run = move |rows: &Range<usize>| rows.clone().map(&value).collect::<Array1<_>>();
    Reference { check: Check::Rows, rows: len, work: 1 << 8, inputs: |rows| rows, run }
}

/// Values that differ from their neighbours, in memory that has been touched.
fn pattern(len: usize) -> (Vec<f32>, impl Oracle) {
    let period: Vec<f32> = (0..1021).map(|i| i as f32).collect();
    let mut host = period.repeat(len.div_ceil(period.len()));
    host.truncate(len);
    (host, elements(len, move |i| period[i % period.len()]))
}

fn transfers(cases: &mut Cases, size: &str, len: usize) {
    let on_host = |host: Vec<f32>| Device::cpu().array(&host, [host.len()]);
    cases.add(format!("exchange/upload_{size}"), move |b| {
        let (host, oracle) = pattern(b.fit(len, 1));
        b.time_call(4 * host.len(), || b.device.array(&host, [host.len()]), Ok, &oracle)
    });
    cases.add(format!("exchange/to_vec_{size}"), move |b| {
        let (host, oracle) = pattern(b.fit(len, 1));
        let x = b.device.array(&host, [host.len()])?;
        b.time_call(4 * host.len(), || x.to_vec(), on_host, &oracle)
    });
    cases.add(format!("exchange/copy_to_slice_{size}"), move |b| {
        let (host, oracle) = pattern(b.fit(len, 1));
        let (x, host) =
            (b.device.array(&host, [host.len()])?, std::cell::RefCell::new(vec![0.0; host.len()]));
        let call = || x.copy_to_slice(&mut host.borrow_mut());
        b.time_call(4 * x.size(), call, |()| on_host(host.borrow().clone()), &oracle)
    });
}

#[cfg(feature = "npy")]
fn files(cases: &mut Cases, size: &str, len: usize) {
    cases.add(format!("file/save_and_load_npy_{size}"), move |b| {
        let (host, oracle) = pattern(b.fit(len, 1));
        let (x, file) = (b.device.array(&host, [host.len()])?, tempfile::NamedTempFile::new()?);
        b.time_call(
            8 * x.size(),
            || x.save_npy(&file).and_then(|()| b.device.load_npy::<f32>(&file)),
            Ok,
            &oracle,
        )
    });
}

/// The tests hold the values; this checks only their mean square.
fn random<V: Value>(
    b: &Bench,
    len: usize,
    expected: f64,
    draw: fn(&mut Rng, usize) -> Result<Array<V>>,
) -> Outcome<Figures> {
    let (len, mut rng) = (b.fit(len, 1), b.device.rng(0));
    let is_near = |x: Array<V>| {
        let error = (x.astype::<f64>().square().mean(..) / expected - 1.0).abs();
        error.less(8.0 / (len as f64).sqrt()).astype::<i64>().reshape([1]).eval()
    };
    b.time_call(len * size_of::<V>(), || draw(&mut rng, len), is_near, &elements(1, |_| 1_i64))
}

/// `batch` products of `m` by `k` and `k` by `n`, where the second factor is a transposed view.
fn product<T: Float + Value>(b: &Bench, [batch, m, n, k]: [usize; 4]) -> Outcome<Figures> {
    let m = b.fit(m, batch * n * k / 64);
    let draw = |seed, rows| b.device.rng(seed).normal::<T>([batch, rows, k]);
    let (left, right) = (draw(1, m)?, draw(2, n)?);
    let corner = |x: &Array<T>| -> Outcome<Array2<f64>> {
        let rows = x.slice(s![-1, -8..]).astype::<f64>();
        Ok(ndarray::ArrayD::from_shape_vec(rows.shape()?, rows.to_vec()?)?.into_dimensionality::<Ix2>()?)
    };
    let expected = corner(&left)?.dot(&corner(&right)?.t());
    let oracle = elements(expected.len(), |i| expected[[i / expected.ncols(), i % expected.ncols()]]);
    let call = || left.matmul(right.permute_dims([0, 2, 1])).eval();
    let bytes = batch * (m * k + n * k + m * n) * size_of::<T>();
    b.time_call(bytes, call, |c| c.slice(s![-1, -8.., -8..]).reshape([-1]).eval(), &oracle)
}

pub fn all(cases: &mut Cases, device: &Device) {
    transfers(cases, "4KB", 1000);
    transfers(cases, "16MB", 1 << 22);
    transfers(cases, "256MB", 1 << 26);
    #[cfg(feature = "npy")]
    for (size, len) in [("1KB", 250), ("64MB", 1 << 24)] {
        files(cases, size, len);
    }
    for (size, len) in [("1000", 1000), ("256M", 1 << 28)] {
        cases.add(format!("random/fill_f32_{size}"), move |b| {
            let len = b.fit(len, 1);
            b.time_call(4 * len, || b.device.ones::<f32>([len]), Ok, &elements(len, |_| 1.0))
        });
        cases.add(format!("random/uniform_f32_{size}"), move |b| {
            random::<f32>(b, len, 1.0 / 3.0, |rng, len| rng.uniform([len]))
        });
        cases.add(format!("random/normal_f32_{size}"), move |b| {
            random::<f32>(b, len, 1.0, |rng, len| rng.normal([len]))
        });
        cases.add(format!("random/integers_i64_{size}"), move |b| {
            random::<i64>(b, len, 28.5, |rng, len| rng.integers(0..10, [len]))
        });
        if !device.is_cuda() {
            continue;
        }
        cases.add(format!("custom/elementwise_{size}"), move |b| {
            let x = b.device.full([len], 3.0_f32)?;
            // SAFETY: it reads nothing but its argument.
            b.time(
                8 * len,
                || unsafe { custom::elementwise([&x], "return x * x + 1;") },
                &elements(len, |_| 10.0),
            )
        });
    }
    for (size, len) in [("1000", 1000), ("16M", 1 << 24)] {
        cases.add(format!("random/permutation_{size}"), move |b| {
            random(b, len, (b.fit(len, 1) as f64).powi(2) / 3.0, Rng::permutation)
        });
    }
    cases.add("matmul/f32_64", |b| product::<f32>(b, [1, 64, 64, 64]));
    cases.add("matmul/f32_4096", |b| product::<f32>(b, [1, 4096, 4096, 4096]));
    cases.add("matmul/f64_4096", |b| product::<f64>(b, [1, 4096, 4096, 4096]));
    cases.add("matmul/f16_4096", |b| product::<f16>(b, [1, 4096, 4096, 4096]));
    cases.add("matmul/f32_256x256_batch_512", |b| product::<f32>(b, [512, 256, 256, 256]));
}
