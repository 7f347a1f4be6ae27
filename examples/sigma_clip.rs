//! Sigma-clipped statistics of each pixel in a stack of exposures, with dropouts (NaN) and cosmic-ray hits.

use cuarray::prelude::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

const SHAPE: [usize; 3] = [64, 128, 128];
const SIGMAS: f64 = 3.0;

/// The mean and standard deviation along the first axis, once no value is over [`SIGMAS`] deviations out.
fn clipped_statistics(mut stack: Array<f64>) -> Result<(Array<f64>, Array<f64>)> {
    loop {
        // One pass over the stack gives both.
        let (mean, std) = eval((stack.nanmean(0), stack.nanstd(0, 0)))?;
        let outliers = |x: &Expr<f64>| (x - &mean).abs().greater(&std * SIGMAS);
        let count = outliers(&stack).count_nonzero(..).item()?;
        if count == 0 {
            return Ok((mean, std));
        }
        println!("clipping {count} values");
        stack.update(|x| where_(outliers(x), f64::NAN, x))?;
    }
}

/// The same for one pixel, in plain Rust.
fn reference(mut values: Vec<f64>) -> (f64, f64) {
    values.retain(|x| !x.is_nan());
    loop {
        let len = values.len();
        let mean = values.iter().sum::<f64>() / len as f64;
        let std = (values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / len as f64).sqrt();
        values.retain(|x| (x - mean).abs() <= std * SIGMAS);
        if values.len() == len {
            return (mean, std);
        }
    }
}

fn main() -> Result<()> {
    let mut rng = StdRng::seed_from_u64(0);
    let mut sample = || match rng.random_range(0..100) {
        0..5 => f64::NAN,
        5 => rng.random_range(2000.0..60_000.0),
        _ => 1000.0 + 10.0 * rng.sample::<f64, _>(StandardNormal),
    };
    let host: Vec<f64> = (0..SHAPE.iter().product()).map(|_| sample()).collect();
    let stack = Device::auto()?.array(&host, SHAPE)?;

    let plain = stack.nanmean(..).item()?;
    let (mean, std) = clipped_statistics(stack)?;
    let (level, noise) = (mean.mean(..).item()?, std.mean(..).item()?);
    println!("the sky is 1000 +- 10; a plain mean says {plain:.1}, and clipping {level:.1} +- {noise:.1}");

    for (pixel, (found_mean, found_std)) in mean.to_vec()?.into_iter().zip(std.to_vec()?).enumerate() {
        let (expected_mean, expected_std) =
            reference(host[pixel..].iter().step_by(mean.size()).copied().collect());
        approx::assert_relative_eq!(found_mean, expected_mean, max_relative = 1e-12);
        approx::assert_relative_eq!(found_std, expected_std, max_relative = 1e-10);
    }
    Ok(())
}
