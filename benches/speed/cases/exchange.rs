//! Host transfers, files, sharing, random numbers, matrix products and the user's own CUDA, each small and large.

use std::cell::RefCell;
use std::ops::Range;

use cuarray::custom::{self, Argument, Kernel, LaunchConfig};
use cuarray::prelude::*;
use cuarray::{Float, Rng};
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

/// `rows` divides `len`.
#[cfg_attr(not(feature = "ndarray"), expect(unused_variables))]
fn transfers(cases: &mut Cases, size: &str, len: usize, rows: usize) {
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
        let (x, host) = (b.device.array(&host, [host.len()])?, RefCell::new(vec![0.0; host.len()]));
        let call = || x.copy_to_slice(&mut host.borrow_mut());
        b.time_call(4 * x.size(), call, |()| on_host(host.borrow().clone()), &oracle)
    });
    #[cfg(feature = "ndarray")]
    cases.add(format!("exchange/from_ndarray_transposed_{size}"), move |b| {
        let shape = b.shape([rows, len / rows]);
        let (host, oracle) = pattern(shape[0] * shape[1]);
        let host = Array2::from_shape_vec(shape, host)?.reversed_axes();
        b.time_call(4 * host.len(), || b.device.from_ndarray(&host), |x| x.t().reshape([-1]).eval(), &oracle)
    });
}

#[cfg(feature = "npy")]
fn files(cases: &mut Cases, kind: &'static str, size: &str, len: usize) {
    use std::path::Path;
    let save = move |x: &Array<f32>, path: &Path| match kind {
        "npy" => x.save_npy(path),
        "npz" => cuarray::save_npz(path, &[("x", x)]),
        _ => cuarray::save_npz_compressed(path, &[("x", x)]),
    };
    let load = move |device: &Device, path: &Path| match kind {
        "npy" => device.load_npy::<f32>(path),
        _ => device.load_npz(path)?.get("x"),
    };
    for action in ["save", "load"] {
        cases.add(format!("file/{action}_{kind}_{size}"), move |b| {
            let ((host, oracle), path) =
                (pattern(b.fit(len, 1)), tempfile::NamedTempFile::new()?.into_temp_path());
            let x = b.device.array(&host, [host.len()])?;
            if action == "save" {
                let save_anew = || {
                    std::fs::remove_file(&path).ok();
                    save(&x, &path)
                };
                return b.time_call(4 * x.size(), save_anew, |()| load(b.device, &path), &oracle);
            }
            save(&x, &path)?;
            b.time_call(4 * x.size(), || load(b.device, &path), Ok, &oracle)
        });
    }
}

/// A new array of ones, which `exchange` hands out and takes back.
fn shared(b: &Bench, len: usize, exchange: impl Fn(Array<f32>) -> Result<Array<f32>>) -> Outcome<Figures> {
    let len = b.fit(len, 1);
    b.time_call(4 * len, || exchange(b.device.ones([len])?), Ok, &elements(len, |_| 1.0))
}

fn on_a_gpu(cases: &mut Cases, size: &str, len: usize) {
    const SCALE: &str = r#"
        extern "C" __global__ void scale(f32 a, const f32* x, f32* y, u32 n) {
            const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n) y[i] = a * x[i];
        }"#;
    cases.add(format!("sharing/cuda_slice_{size}"), move |b| {
        let stream = b.device.cuda_stream().ok_or("a GPU has a stream")?;
        shared(b, len, |x| b.device.from_cuda_slice(x.into_cuda_slice(stream)?, [len]))
    });
    cases.add(format!("custom/elementwise_{size}"), move |b| {
        let x = b.device.full([len], 3.0_f32)?;
        // SAFETY: it reads nothing but its argument.
        let build = || unsafe { custom::elementwise([&x], "return x * x + 1;") };
        b.time(8 * len, build, &elements(len, |_| 10.0))
    });
    cases.add(format!("custom/kernel_{size}"), move |b| {
        let (x, y) = (b.device.full([len], 3.0_f32)?, RefCell::new(b.device.zeros::<f32>([len])?));
        let (kernel, count) = (Kernel::compile(b.device, SCALE, "scale")?, len as u32);
        let config = LaunchConfig {
            grid_dim: (count.div_ceil(256), 1, 1),
            block_dim: (256, 1, 1),
            shared_mem_bytes: 0,
        };
        let call = || {
            let y = &mut *y.borrow_mut();
            let arguments =
                [Argument::scalar(2.0_f32), Argument::read(&x), Argument::write(y), Argument::scalar(count)];
            // SAFETY: the arguments match the parameters, and both arrays have `count` elements.
            unsafe { kernel.launch(config, arguments) }
        };
        b.time_call(8 * len, call, |()| Ok(y.borrow().clone()), &elements(len, |_| 6.0))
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
    transfers(cases, "4KB", 1000, 10);
    transfers(cases, "256MB", 1 << 26, 8192);
    #[cfg(feature = "npy")]
    for (kind, large, len) in
        [("npy", "64MB", 1 << 24), ("npz", "64MB", 1 << 24), ("npz_compressed", "16MB", 1 << 22)]
    {
        files(cases, kind, "1KB", 250);
        files(cases, kind, large, len);
    }
    for (size, len) in [("1000", 1000), ("256M", 1 << 28)] {
        #[cfg(feature = "dlpack")]
        cases.add(format!("sharing/dlpack_{size}"), move |b| {
            let stream = b.device.cuda_stream().map_or(std::ptr::null_mut(), |stream| stream.cu_stream());
            // SAFETY: the stream is the device's own, and the tensor is new.
            shared(b, len, |x| unsafe { b.device.from_dlpack(x.into_dlpack_for(stream)?) })
        });
        cases.add(format!("random/fill_f32_{size}"), move |b| shared(b, len, Ok));
        cases.add(format!("random/uniform_f32_{size}"), move |b| {
            random::<f32>(b, len, 1.0 / 3.0, |rng, len| rng.uniform([len]))
        });
        cases.add(format!("random/normal_f32_{size}"), move |b| {
            random::<f32>(b, len, 1.0, |rng, len| rng.normal([len]))
        });
        cases.add(format!("random/integers_i64_{size}"), move |b| {
            random::<i64>(b, len, 28.5, |rng, len| rng.integers(0..10, [len]))
        });
        if device.is_cuda() {
            on_a_gpu(cases, size, len);
        }
    }
    for (size, len) in [("1000", 1000), ("16M", 1 << 24)] {
        cases.add(format!("random/permutation_{size}"), move |b| {
            random(b, len, (b.fit(len, 1) as f64).powi(2) / 3.0, Rng::permutation)
        });
    }
    // In the peers' order, in which the card cools between one large product and the next.
    let products = [product::<f16>, product::<f32>, product::<f64>];
    for (tag, product) in ["f16", "f32", "f64"].into_iter().zip(products) {
        for side in [64, 4096] {
            cases.add(format!("matmul/{tag}_{side}"), move |b| product(b, [1, side, side, side]));
        }
    }
    cases.add("matmul/f32_256x256_batch_512", |b| product::<f32>(b, [512, 256, 256, 256]));
}
