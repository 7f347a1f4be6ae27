//! Serves `compare.py`. For each request on standard input, it writes the Euclidean distances to standard output.
//!
//! A request is the rows of each set and the features, as `u32`s, and then both sets' points, as `f32`s.

use std::io::{Read, Write};

use cuarray::prelude::*;

fn read<T: bytemuck::Pod>(len: usize) -> std::io::Result<Vec<T>> {
    let mut values = vec![T::zeroed(); len];
    std::io::stdin().read_exact(bytemuck::cast_slice_mut(&mut values))?;
    Ok(values)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::auto()?;
    while let Ok(sizes) = read::<u32>(3) {
        let [m, n, d] = [0, 1, 2].map(|i| sizes[i] as usize);
        let (a, b) = (device.array(&read::<f32>(m * d)?, [m, d])?, device.array(&read(n * d)?, [n, d])?);
        std::io::stdout().write_all(bytemuck::cast_slice(&cdist(a, b, Metric::Euclidean).to_vec()?))?;
        std::io::stdout().flush()?;
    }
    Ok(())
}
