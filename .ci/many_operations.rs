//! What `.ci/outside` times a debug rebuild of.

use cuarray::Float;
use cuarray::prelude::*;

fn run<T: Float>(device: &Device) -> Result<T> {
    let x = device.rng(1).uniform::<T>([8, 8])? + T::from_f64(0.25);
    let y = (x.sqrt() * x.exp() - x.log() / x.cos().abs()).tanh().maximum(x.sin()).floor().square();
    let z = where_(y.greater(&x), y.t(), x.flip(0)).matmul(&x).cumsum(0).sort(1).take([0, 2], 0);
    let parts = [z.mean(0), z.std(0, 0), z.nansum(0), z.max(0), z.median(0), z.argmin(0).astype()];
    concat(parts, 0).reshape([6, 8]).slice(s![1..]).roll(1, 0).norm(..).item()
}

fn main() -> Result<()> {
    let device = Device::auto()?;
    println!("{} {}", run::<f32>(&device)?, run::<f64>(&device)?);
    Ok(())
}
