//! The heat equation on a square plate whose edges are held at 0, by an explicit five-point stencil.

use std::f64::consts::PI;
use std::time::Instant;

use cuarray::prelude::*;

/// The time step over the square of the grid's spacing. Past 0.25 the scheme is unstable.
const RATE: f64 = 0.2;
const STEPS: i32 = 200;

/// Half-waves of the starting temperature along each side.
const WAVES: f64 = 24.0;

fn main() -> Result<()> {
    let device = Device::auto()?;
    let side = if device.is_cuda() { 2048 } else { 512 };
    let wave = device.linspace(0.0, WAVES * PI, side)?.sin();
    let start = wave.expand_dims(1) * &wave;
    let mut plate = start.eval()?;

    let clock = Instant::now();
    for _ in 0..STEPS {
        // The closure reads the old grid, and leaves no handle to it, so the write is in place.
        plate.update_slice(s![1..-1, 1..-1], |u| {
            let centre = u.slice(s![1..-1, 1..-1]);
            let around = u.slice(s![..-2, 1..-1])
                + u.slice(s![2.., 1..-1])
                + u.slice(s![1..-1, ..-2])
                + u.slice(s![1..-1, 2..]);
            &centre + RATE * (around - 4.0 * &centre)
        })?;
    }
    device.synchronize()?;
    println!("{STEPS} steps of {side} x {side} on {device}: {:.1?}", clock.elapsed());

    // A product of sines keeps its shape under this stencil, and shrinks by a known factor at each step.
    let decay = (1.0 - 8.0 * RATE * (WAVES * PI / 2.0 / (side - 1) as f64).sin().powi(2)).powi(STEPS);
    let error = (&plate - start * decay).abs().max(..).item()?;
    println!("the peaks fell to {decay:.4}; the largest error is {error:.1e}");
    assert!(error < 1e-12);
    assert_eq!(device.memory_stats().copies_on_write, 0);
    Ok(())
}
