//! Five jobs that GPU array libraries tend to do slowly or wrongly. Each answer is checked, and each call timed.
//!
//! A GPU runs the full sizes, or halves them until they fit in its memory. The CPU runs smaller ones.

use std::time::Instant;

use cuarray::ErrorKind;
use cuarray::prelude::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

type Job = fn(&Device, usize) -> Result<()>;

fn main() -> Result<()> {
    let device = Device::auto()?;
    println!("device: {device} ({})", device.name());
    // Each job with its number of rows on a GPU and on the CPU.
    let jobs: [(Job, usize, usize); 5] = [
        (complex_extrema, 400, 400),
        (nan_aware, 80_000, 800),
        (gathered_distances, 70_000, 1000),
        (pairwise_distances, 10_000, 1000),
        (center_of_mass, 4000, 4000),
    ];
    for (job, on_gpu, on_cpu) in jobs {
        let mut rows = if device.is_cuda() { on_gpu } else { on_cpu };
        while let Err(error) = job(&device, rows) {
            if error.kind() != ErrorKind::OutOfMemory || rows == 1 {
                return Err(error);
            }
            rows /= 2;
            println!("not enough memory; again with {rows} rows");
        }
        device.release_cached_memory()?;
    }
    println!("every answer is right");
    Ok(())
}

/// Complex numbers are ordered by real part, then imaginary, as in NumPy.
fn complex_extrema(device: &Device, rows: usize) -> Result<()> {
    let shape = [rows, 32, 28, 28];
    // Few real parts, so that the imaginary parts decide.
    let host =
        draw(shape.iter().product(), |rng| Complex32::new(rng.random_range(0..9_u8).into(), rng.random()));
    let z = device.array(&host, shape)?;

    let top = timed(device, format!("complex max {shape:?}"), || z.max(..).eval())?;
    let bottom = timed(device, format!("complex min {shape:?}"), || z.min(..).eval())?;
    let total = timed(device, format!("complex sum {shape:?}"), || z.sum(..).eval())?.item()?;

    let order = |a: &Complex32, b: &Complex32| a.re.total_cmp(&b.re).then(a.im.total_cmp(&b.im));
    assert_eq!(Some(top.item()?), host.iter().copied().max_by(order));
    assert_eq!(Some(bottom.item()?), host.iter().copied().min_by(order));
    assert_close(total.re, host.iter().map(|z| f64::from(z.re)).sum());
    assert_close(total.im, host.iter().map(|z| f64::from(z.im)).sum());
    Ok(())
}

/// Up to 6.4e9 elements, with no temporary.
fn nan_aware(device: &Device, rows: usize) -> Result<()> {
    let shape @ [_, columns] = [rows, 80_000];
    let across: Vec<f32> = (0..columns).map(|j| if j % 9999 == 0 { f32::NAN } else { j as f32 }).collect();
    let down = device.arange(1.0, rows as f32 + 1.0, 1.0)?;
    let x = (down.expand_dims(1) * device.array(&across, [columns])?).eval()?;

    let total = timed(device, format!("nansum {shape:?}"), || x.nansum(..).eval())?;
    let clean = timed(device, format!("nan_to_num {shape:?}"), || x.nan_to_num().eval())?;

    let cleaned = across.iter().map(|&x| if x.is_nan() { 0.0 } else { x });
    let expected = cleaned.clone().map(f64::from).sum::<f64>() * (rows * (rows + 1) / 2) as f64;
    assert_close(total.item()?, expected);
    assert_close(clean.sum(..).item()?, expected);
    assert!(clean.slice(s![-1]).to_vec()?.into_iter().eq(cleaned.map(|x| x * rows as f32)));
    Ok(())
}

/// The distance from each point to 500 chosen others. The `[rows, 500, 784]` differences are never stored.
fn gathered_distances(device: &Device, rows: usize) -> Result<()> {
    let (picks, features) = (500, 784);
    let host = draw(rows * features, |rng| rng.random::<f32>());
    let chosen = draw(rows * picks, |rng| rng.random_range(0..rows as i32));
    let (points, neighbours) =
        (device.array(&host, [rows, features])?, device.array(&chosen, [rows, picks])?);

    let d = timed(device, format!("gathered distances {:?}", [rows, picks, features]), || {
        (points.take(&neighbours, 0) - points.expand_dims(1)).square().sum(-1).sqrt().eval()
    })?;

    let point = |i: usize| &host[i * features..][..features];
    for i in [0, rows / 2, rows - 1] {
        for (found, &other) in d.slice(s![i]).to_vec()?.into_iter().zip(&chosen[i * picks..]) {
            assert_close(found, distance(point(i), point(other as usize)));
        }
    }
    Ok(())
}

/// Points far from the origin, where the usual norm-and-product shortcut loses most of its digits.
fn pairwise_distances(device: &Device, rows: usize) -> Result<()> {
    let (columns, features) = (30_000, 9);
    let host = draw((rows + columns) * features, |rng| rng.random_range(100.0_f32..101.0));
    let (host_a, host_b) = host.split_at(rows * features);
    let (a, b) = (device.array(host_a, [rows, features])?, device.array(host_b, [columns, features])?);

    let name = format!("cdist {:?}", [rows, columns, features]);
    let d = timed(device, name, || cdist(&a, &b, Metric::Euclidean).eval())?;

    for i in [0, rows / 2, rows - 1] {
        for (found, other) in d.slice(s![i]).to_vec()?.into_iter().zip(host_b.chunks(features)) {
            assert_close(found, distance(&host_a[i * features..][..features], other));
        }
    }
    Ok(())
}

/// One region that covers the image: the worst case for atomic additions.
fn center_of_mass(device: &Device, rows: usize) -> Result<()> {
    let shape = [rows, 4000];
    let (image, labels) = (device.ones::<f64>(shape)?, device.ones::<i32>(shape)?);

    let centres = timed(device, format!("center_of_mass {shape:?}"), || {
        ndimage::center_of_mass(&image, &Regions::up_to(&labels, 1))
    })?;

    assert_eq!(centres.to_vec()?, shape.map(|extent| (extent - 1) as f64 / 2.0));
    Ok(())
}

/// Prints the mean time of a call, after a first one that compiles its kernels, and returns its result.
fn timed<R>(device: &Device, name: String, call: impl Fn() -> Result<R>) -> Result<R> {
    let seconds = |calls: u32| -> Result<f64> {
        let start = Instant::now();
        (0..calls).try_for_each(|_| call().map(drop))?;
        device.synchronize()?;
        Ok(start.elapsed().as_secs_f64() / f64::from(calls))
    };
    seconds(1)?;
    let calls = (0.05 / seconds(1)?).ceil() as u32;
    println!("{name:<40} {:>10.1} us", seconds(calls)? * 1e6);
    call()
}

fn draw<T>(len: usize, value: impl Fn(&mut StdRng) -> T) -> Vec<T> {
    let mut rng = StdRng::seed_from_u64(0);
    (0..len).map(|_| value(&mut rng)).collect()
}

fn distance(u: &[f32], v: &[f32]) -> f64 {
    u.iter().zip(v).map(|(&u, &v)| (f64::from(u) - f64::from(v)).powi(2)).sum::<f64>().sqrt()
}

#[track_caller]
fn assert_close(found: f32, expected: f64) {
    approx::assert_relative_eq!(f64::from(found), expected, epsilon = 0.0, max_relative = 1e-5);
}
