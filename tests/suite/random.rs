//! Random numbers: known answers, the same stream on both devices, and statistics.

use std::collections::HashMap;
use std::f64::consts::{SQRT_2, TAU};

use cuarray::prelude::*;
use cuarray::{ErrorKind, Float};

use crate::support::assert_error;

const N: usize = 1 << 16;

/// The stream itself, which the known answers tie down.
fn blocks(device: &Device, seed: u64, len: usize) -> Result<Vec<u64>> {
    device.rng(seed).integers(.., [len])?.to_vec()
}

fn wide<T: Float>(x: Array<T>) -> Result<Vec<f64>> {
    x.to_device(&Device::cpu())?.astype::<f64>().to_vec()
}

/// Pearson's test that each of `cells` is as likely, on both sides, at five standard deviations.
#[track_caller]
fn assert_even(cells: usize, draws: impl Iterator<Item = usize>) {
    let mut counts = vec![0.0; cells];
    draws.for_each(|cell| counts[cell] += 1.0);
    let (expected, freedom) = (counts.iter().sum::<f64>() / cells as f64, cells as f64 - 1.0);
    let statistic: f64 = counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
    assert!(
        (statistic - freedom).abs() < 5.0 * (2.0 * freedom).sqrt(),
        "chi-squared is {statistic} in {cells} cells"
    );
}

/// Values of `0..1`, alone and in pairs a few apart.
#[track_caller]
fn assert_uniform(values: &[f64]) {
    assert_even(128, values.iter().map(|x| (x * 128.0) as usize));
    for lag in 1..4 {
        let cell = |run: &[f64]| (run[0] * 16.0) as usize * 16 + (run[lag] * 16.0) as usize;
        assert_even(256, values.chunks_exact(lag + 1).map(cell));
    }
}

tests! {
    fn the_stream_is_philox(device) {
        // Random123's known answers for philox2x32 with 10 rounds: counter, key, result. Word 0 is the low half.
        for (counter, key, expected) in [
            (0, 0, 0x6cd10df2_ff1dae59),
            (u64::MAX, 0xffffffff, 0xab4fd7ad_2c3f628b),
            (0x85a308d3_243f6a88, 0x13198a2e, 0xf62a4c12_dd7ce038),
        ] {
            let mut rng = device.rng(key);
            rng.advance(counter.wrapping_sub(777));
            assert_eq!(rng.integers::<u64>(.., [1000])?.to_vec()?[777], expected);
        }
    }

    fn values_follow_from_the_stream(device) {
        let bits = blocks(device, 7, 2000)?;
        let halves = bits.iter().flat_map(|&block| [block as u32, (block >> 32) as u32]);
        let singles: Vec<_> = halves.map(|half| (half >> 8) as f32 / 16777216.0).take(999).collect();
        assert_eq!(device.rng(7).uniform::<f32>([3, 333])?.to_vec()?, singles);
        let leading = |digits: i32| -> Vec<_> { bits.iter().map(|x| (x >> (64 - digits)) as f64 / 2_f64.powi(digits)).collect() };
        assert_eq!(wide(device.rng(7).uniform::<f64>([2000])?)?, leading(53));
        assert_eq!(wide(device.rng(7).uniform::<f16>([2000])?)?, leading(11));
        assert_eq!(wide(device.rng(7).uniform::<bf16>([2000])?)?, leading(8));

        let dice: Vec<_> = bits.iter().map(|&x| ((u128::from(x) * 201) >> 64) as i32 - 100).map(|x| x as i8).collect();
        assert_eq!(device.rng(7).integers(-100_i8..=100, [2000])?.to_vec()?, dice);
        let span = 0xdead_beef_0000_0001_u64;
        let scaled = |i: usize| u128::from(bits[i]) * u128::from(span);
        let large: Vec<_> = (0..1000).map(|i| ((scaled(i) + (scaled(i + 1000) >> 64)) >> 64) as u64).collect();
        assert_eq!(device.rng(7).integers(..span, [1000])?.to_vec()?, large);

        let mut order: Vec<i64> = (0..2000).collect();
        order.sort_by_key(|&i| bits[i as usize]);
        assert_eq!(device.rng(7).permutation(2000)?.to_vec()?, order);
    }

    fn normals_are_box_muller_to_rounding(device) {
        let bits = blocks(device, 3, N)?;
        let check = |found: Vec<f64>, tolerance: f64, fractions: &dyn Fn(usize) -> (f64, f64)| {
            for (i, found) in found.into_iter().enumerate() {
                let (level, turn) = fractions(i / 2);
                let (sin, cos) = ((turn - 0.5) * TAU).sin_cos();
                let radius = (-2.0 * level.ln()).sqrt();
                let expected = radius * if i % 2 == 0 { cos } else { sin };
                assert!((found - expected).abs() <= tolerance * radius, "at {i}: {found}, expected {expected}");
            }
        };
        let single = |i: usize| (f64::from(bits[i] as u32 as f32 + 0.5) / 2_f64.powi(32), (bits[i] >> 40) as f64 / 2_f64.powi(24));
        check(wide(device.rng(3).normal::<f32>([2 * N - 1])?)?, 5e-7, &single);
        check(wide(device.rng(3).normal::<f16>([999])?)?, 1e-3, &single);
        let double = |i: usize| ((bits[i] as f64 + 0.5) / 2_f64.powi(64), (bits[i + 500] >> 11) as f64 / 2_f64.powi(53));
        check(wide(device.rng(3).normal::<f64>([1000])?)?, 1e-15, &double);
    }

    fn values_are_even_and_independent(device) {
        let mut rng = device.rng(11);
        let levels = |x: Vec<f64>| x.into_iter().map(|x| 0.5 + 0.5 * libm::erf(x / SQRT_2)).collect::<Vec<_>>();
        assert_uniform(&wide(rng.uniform::<f32>([N])?)?);
        assert_uniform(&wide(rng.uniform::<f64>([N])?)?);
        assert_uniform(&levels(wide(rng.normal::<f32>([N])?)?));
        assert_uniform(&levels(wide(rng.normal::<f64>([N])?)?));
        assert_even(201, rng.integers(-100_i8..=100, [N])?.to_vec()?.into_iter().map(|x| (i32::from(x) + 100) as usize));

        let mut cells = HashMap::new();
        let orders = (0..1200).map(|_| rng.permutation(4)?.to_vec()).collect::<Result<Vec<_>>>()?;
        assert_even(24, orders.into_iter().map(|order| {
            let next = cells.len();
            *cells.entry(order).or_insert(next)
        }));
        for other in [12, 11 + (1 << 32)] {
            let pairs = blocks(device, 11, N)?.into_iter().zip(blocks(device, other, N)?);
            assert_even(256, pairs.map(|(a, b)| (a >> 60 << 4 | b >> 60) as usize));
        }
    }

    fn calls_continue_the_stream_and_failures_do_not(device) {
        let mut rng = device.rng(5);
        let first = rng.integers::<u64>(.., [1000])?.to_vec()?;
        #[allow(clippy::reversed_empty_ranges)]
        assert_error(rng.integers(3..3, [1]), ErrorKind::Value, &["integers", "3..3", file!()]);
        assert_error(rng.normal::<f32>([usize::MAX, 2]), ErrorKind::Shape, &["normal", "too many"]);
        assert_error(rng.uniform::<f64>([1 << 50]), ErrorKind::OutOfMemory, &["uniform"]);
        assert_eq!((rng.normal::<f32>([0, 3])?.shape(), rng.permutation(0)?.shape()), (&[0, 3][..], &[0][..]));
        assert_eq!([first, rng.integers(.., [1000])?.to_vec()?].concat(), blocks(device, 5, 2000)?);
        assert!((0.0..1.0).contains(&rng.uniform::<f32>([])?.item()?));
    }
}
