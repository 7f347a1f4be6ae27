//! A Gaussian kernel density estimate on a grid. The sum over the samples runs with the distances, which are never
//! stored.

use std::f32::consts::TAU;

use cuarray::meshgrid;
use cuarray::prelude::*;

const SAMPLES: usize = 5000;
const SIDE: usize = 49;
const REACH: f32 = 6.0;

fn main() -> Result<()> {
    let device = Device::auto()?;
    let samples = device.rng(0).normal::<f32>([SAMPLES, 2])?;

    let line = device.linspace(-REACH, REACH, SIDE)?;
    let grid = stack(meshgrid([&line, &line]), -1).reshape([SIDE * SIDE, 2]).eval()?;

    // The square of Scott's bandwidth, for two features of variance 1.
    let spread = (SAMPLES as f32).powf(-1.0 / 3.0);
    let density =
        (cdist(&grid, &samples, Metric::SqEuclidean) * (-0.5 / spread)).exp().mean(1) / (TAU * spread);
    println!("{}", density.explain()?);
    let density = density.eval()?;

    // The estimate tends to the true density blurred by the kernel.
    let blurred = (grid.square().sum(1) * (-0.5 / (1.0 + spread))).exp() / (TAU * (1.0 + spread));
    let cell = (2.0 * REACH / (SIDE - 1) as f32).powi(2);
    let (mass, error) = (density.sum(..).item()? * cell, (&density - blurred).abs().max(..).item()?);
    println!(
        "the mass is {mass:.4}, the peak {:.4}, and the worst error {error:.4}",
        density.max(..).item()?
    );

    assert!((mass - 1.0).abs() < 1e-3 && error < 0.025);
    Ok(())
}
