//! Recovers an image from noisy frames that have missing pixels (NaN) and bright streaks, by taking each pixel's median.

use cuarray::prelude::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

const FRAMES: usize = 31;
const SIDE: usize = 256;
const PIXELS: usize = SIDE * SIDE;

/// The median of one pixel, in plain Rust.
fn reference(mut values: Vec<f32>) -> f32 {
    values.retain(|x| !x.is_nan());
    values.sort_by(f32::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

fn main() -> Result<()> {
    let mut rng = StdRng::seed_from_u64(0);
    let scene: Vec<_> = (0..PIXELS).map(|pixel| 100.0 + ((pixel / SIDE) ^ (pixel % SIDE)) as f32).collect();
    let mut host = Vec::with_capacity(FRAMES * PIXELS);
    for _ in 0..FRAMES {
        let streak = rng.random_range(0..SIDE);
        host.extend(scene.iter().enumerate().map(|(pixel, level)| match rng.random_bool(0.1) {
            true => f32::NAN,
            false if pixel / SIDE == streak => 60_000.0,
            false => level + 5.0 * rng.sample::<f32, _>(StandardNormal),
        }));
    }
    let device = Device::auto()?;
    let (frames, scene) = (device.array(&host, [FRAMES, SIDE, SIDE])?, device.array(&scene, [SIDE, SIDE])?);

    let stacked = frames.nanmedian(0).eval()?;
    for (name, image) in [("mean", &frames.nanmean(0).eval()?), ("median", &stacked)] {
        let errors = (image - &scene).abs().quantile([0.5, 0.99], ..).to_vec()?;
        println!(
            "{name}: half the pixels are within {:.1} of the scene, and 99% within {:.1}",
            errors[0], errors[1]
        );
    }
    let streaks = frames.compress((&frames - &stacked).greater(1000.0))?;
    println!("the median left out {} pixels of streaks", streaks.size());

    for (pixel, found) in stacked.to_vec()?.into_iter().enumerate() {
        assert_eq!(found, reference(host[pixel..].iter().step_by(PIXELS).copied().collect()));
    }
    Ok(())
}
