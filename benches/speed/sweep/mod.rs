//! Holds the bytes fixed and varies shape, type and layout, in search of a slow corner.

mod distances;
mod labels;
mod point;

use std::time::Duration;

use cuarray::Number;
use cuarray::prelude::*;

use crate::copy::copy_bandwidth;
use crate::{Options, Outcome, Tally, timing};
use point::Op::{AddColumn, AddRow, Map, MapTransposed, Max, Sum};
use point::{Buffer, Layout, N, Op, Point};

const GPU_BYTES: usize = 1 << 30;
const CPU_BYTES: usize = 1 << 25;
const BATCH: Duration = Duration::from_millis(1);

const COLUMNS: [Op; 8] = [Map, MapTransposed, AddRow, AddColumn, Sum(0), Sum(1), Max(0), Max(1)];

/// The points of one line of the table.
struct Row {
    shape: Vec<usize>,
    layout: Layout,
    ops: &'static [Op],
}

impl Row {
    fn name(&self, tag: &str) -> String {
        let extent = |&extent: &usize| if extent == N { "N".into() } else { extent.to_string() };
        let shape = self.shape.iter().map(extent).collect::<Vec<_>>().join("x");
        match self.layout {
            Layout::Plain => format!("{tag}/{shape}"),
            layout => format!("{tag}/{shape}.{}", format!("{layout:?}").to_lowercase()),
        }
    }
}

/// `f32` gets every shape, and the other types a few.
fn rows(every_shape: bool) -> Vec<Row> {
    let plain = |shape: &[usize], ops| Row { shape: shape.into(), layout: Layout::Plain, ops };
    let (extents, ops): (&[usize], &[Op]) = if every_shape {
        (&[2, 3, 5, 8, 17, 32, 100, 255, 1024, 4099], &COLUMNS[1..])
    } else {
        (&[3, 127], &[MapTransposed, Sum(0), Sum(1), Max(0), Max(1)])
    };
    let mut rows: Vec<_> = extents.iter().map(|&k| plain(&[k, N], ops)).collect();
    rows.push(plain(&[N, N], &COLUMNS));
    rows.extend(extents.iter().rev().map(|&k| plain(&[N, k], ops)));
    let views = [Layout::Reversed, Layout::Offset];
    rows.extend(views.map(|layout| Row { shape: vec![N, N], layout, ops: &[Map, Sum(0), Sum(1)] }));
    if every_shape {
        rows.push(Row { shape: vec![N, N], layout: Layout::Transposed, ops: &COLUMNS[4..] });
        let middles = [[2, 2], [3, 5], [64, 3], [5, 64], [127, 127], [1024, 33], [33, 1024]];
        rows.extend(middles.map(|[middle, last]| plain(&[N, middle, last], &[Sum(1), Max(1)])));
    }
    rows
}

struct Sweep<'a> {
    device: &'a Device,
    options: &'a Options,
    tally: &'a mut Tally,
    bytes: usize,
    /// Measured when the first point needs it.
    copy: Option<f64>,
    /// Each point's percentage of the copy's bandwidth.
    shares: Vec<(f64, String)>,
}

impl Sweep<'_> {
    fn copy_bandwidth(&mut self) -> Outcome<f64> {
        if let Some(copy) = self.copy {
            return Ok(copy);
        }
        let copy = copy_bandwidth(self.device, self.bytes)?;
        println!("\nsweep: {} MiB a point, as % of a copy's {:.0} GB/s", self.bytes >> 20, copy / 1e9);
        println!("{:<19}{}", "", COLUMNS.map(|op| format!("{op:>6}")).concat());
        Ok(*self.copy.insert(copy))
    }

    fn over<T: Number>(&mut self, tag: &str) -> Outcome {
        let (device, options, rows) = (self.device, self.options, rows(tag == "f32"));
        let selected = |row: &Row, op: Op| {
            row.ops.contains(&op) && options.selects("sweep", &format!("sweep/{}/{op}", row.name(tag)))
        };
        let points = rows.iter().flat_map(|row| COLUMNS.map(|op| (row, op)));
        let points: Vec<_> = points.filter(|&(row, op)| selected(row, op)).collect();
        if points.is_empty() {
            return Ok(());
        }
        let (copy, buffer) = (self.copy_bandwidth()?, Buffer::<T>::new(device, self.bytes)?);
        let point = |row: &Row, op| Point::new(&buffer, &row.shape, row.layout, op);
        options.warm(device, &points, |&(row, op)| drop(point(row, op).and_then(|point| point.call())));

        for row in rows.iter().filter(|row| COLUMNS.iter().any(|&op| selected(row, op))) {
            let cells = COLUMNS.map(|op| {
                if !selected(row, op) {
                    return format!("{:>6}", "-");
                }
                let name = format!("sweep/{}/{op}", row.name(tag));
                let share = self.tally.attempt(&name, || {
                    let point = point(row, op)?;
                    point.check()?;
                    let seconds = timing::seconds(BATCH, || point.call(), || device.synchronize())?;
                    Ok(100.0 * point.bytes as f64 / seconds / copy)
                });
                self.shares.extend(share.map(|share| (share, name)));
                share.map_or_else(|| format!("{:>6}", "!"), |share| format!("{share:>6.0}"))
            });
            println!("{:<19}{}", row.name(tag), cells.concat());
        }
        drop(buffer);
        Ok(device.release_cached_memory()?)
    }
}

pub fn run(device: &Device, options: &Options, tally: &mut Tally) -> Outcome {
    distances::run(device, options, tally)?;
    labels::run(device, options, tally);
    let bytes = if device.is_cuda() { GPU_BYTES } else { CPU_BYTES };
    let mut sweep = Sweep { device, options, tally, bytes, copy: None, shares: Vec::new() };
    sweep.over::<f32>("f32")?;
    sweep.over::<u8>("u8")?;
    sweep.over::<f16>("f16")?;
    sweep.over::<f64>("f64")?;
    sweep.over::<Complex64>("c128")?;

    let mut shares = sweep.shares;
    shares.sort_by(|a, b| a.0.total_cmp(&b.0));
    if let Some((median, _)) = shares.get(shares.len() / 2) {
        let slow = shares.partition_point(|(share, _)| *share < 80.0);
        println!("{} points: the median is {median:.0}%, and {slow} are under 80%. The worst:", shares.len());
        shares.iter().take(10).for_each(|(share, name)| println!("{share:>5.0}% {name}"));
    }
    Ok(())
}
