//! Holds the image fixed and varies how many regions it has, and how they lie.

use cuarray::prelude::*;
use rayon::prelude::*;

use super::BATCH;
use crate::noise::noise;
use crate::{Options, Outcome, Tally, timing};

const COUNTS: [usize; 11] = [1, 3, 8, 100, 1000, 2000, 4000, 10_000, 100_000, 1_000_000, 10_000_000];

#[derive(Clone, Copy)]
struct Point {
    rank: u32,
    compact: bool,
    count: usize,
}

impl Point {
    fn row(self) -> String {
        format!("{}d.{}", self.rank, if self.compact { "compact" } else { "scattered" })
    }

    fn name(self) -> String {
        format!("sweep/labels/{}/{}", self.row(), self.count)
    }

    fn inputs(self, device: &Device) -> Result<(Array<f32>, Array<i32>)> {
        let size: usize = if device.is_cuda() { 1 << 24 } else { 1 << 18 };
        let side: u64 = 1 << (size.ilog2() / self.rank);
        let labels = if self.compact {
            // Boxes, as many along each axis as it takes.
            let boxes = (self.count as f64).powf(1.0 / f64::from(self.rank)).ceil() as u64;
            let pixels = device.arange(0, size as u64, 1)?;
            let along = |axis| &pixels / side.pow(axis) % side * boxes / side * boxes.pow(axis);
            (1..self.rank).fold(along(0), |sum, axis| sum + along(axis))
        } else {
            noise(device, size, 1)?
        };
        let shape = vec![side as usize; self.rank as usize];
        let image = noise(device, size, 1 << 40)?.astype::<f32>() * 1e-9;
        eval((
            image.reshape(&shape[..]),
            (labels % self.count as u64 + 1).astype::<i32>().reshape(&shape[..]),
        ))
    }

    fn call(self, (image, labels): &(Array<f32>, Array<i32>)) -> Result<Array<f64>> {
        ndimage::center_of_mass(image, &Regions::up_to(labels, self.count))
    }

    /// Checks the last coordinate of each centre.
    fn check(self, device: &Device) -> Outcome {
        let inputs = self.inputs(device)?;
        let (side, mut sums) = (inputs.0.shape()[0], vec![[0.0; 2]; self.count]);
        for (pixel, (mass, label)) in inputs.0.to_vec()?.into_iter().zip(inputs.1.to_vec()?).enumerate() {
            let (sums, mass) = (&mut sums[label as usize - 1], f64::from(mass));
            *sums = [sums[0] + mass * (pixel % side) as f64, sums[1] + mass];
        }
        for (found, [moment, mass]) in self.call(&inputs)?.slice(s![.., -1]).to_vec()?.into_iter().zip(sums) {
            let agrees = if mass == 0.0 { found.is_nan() } else { (found - moment / mass).abs() < 1e-6 };
            if !agrees {
                return Err(format!("a centre is {found}, not {}", moment / mass).into());
            }
        }
        Ok(())
    }
}

pub fn run(device: &Device, options: &Options, tally: &mut Tally) {
    let rows = [(2, true), (3, true), (2, false), (3, false)];
    let rows = rows.map(|(rank, compact)| COUNTS.map(|count| Point { rank, compact, count }));
    let check = |point: &Point| options.selects("sweep", &point.name()).then(|| point.check(device));
    let mut checks: Vec<_> = rows.as_flattened().par_iter().map(check).collect();
    if checks.iter().all(Option::is_none) {
        return;
    }
    println!("\nsweep: center_of_mass by number of labels, in µs");
    println!("{:<13}{}", "", COUNTS.map(|count| format!("{count:>9}")).concat());
    for (row, checks) in rows.iter().zip(checks.chunks_mut(COUNTS.len())) {
        let cells = row.iter().zip(checks).map(|(point, check)| {
            let Some(check) = check.take() else { return format!("{:>9}", "-") };
            let seconds = tally.attempt(&point.name(), || {
                let inputs = check.and_then(|()| Ok(point.inputs(device)?))?;
                Ok(timing::seconds(BATCH, || point.call(&inputs), || device.synchronize())?)
            });
            seconds.map_or_else(|| format!("{:>9}", "!"), |seconds| format!("{:>9.0}", 1e6 * seconds))
        });
        println!("{:<13}{}", row[0].row(), cells.collect::<String>());
    }
}
