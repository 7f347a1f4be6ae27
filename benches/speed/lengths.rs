//! Holds the size fixed and varies the length of the lines and the kind of data, in search of a cliff in the scans,
//! sorts and selections.

use std::time::Duration;

use cuarray::prelude::*;

use crate::noise::{SPREAD, mix};
use crate::{Options, Outcome, Tally, timing};

const GPU_SIZE: usize = 1 << 26;
const CPU_SIZE: usize = 1 << 21;
const BATCH: Duration = Duration::from_millis(1);

/// Both sides of each change of strategy are among them. The last is cut to the whole array.
const LENGTHS: [usize; 14] =
    [2, 3, 17, 32, 100, 1024, 1025, 4096, 4097, 8192, 8193, 70_001, 1 << 20, GPU_SIZE];

const KINDS: [&str; 4] = ["random", "sorted", "constant", "few"];

struct Op {
    name: &'static str,
    call: fn(&Expr<f32>, usize) -> Result<Array<f32>>,
    /// Whether a result has the property that defines it, along an axis of the input.
    holds: fn(&Expr<f32>, &Expr<f32>, usize) -> Expr<bool>,
}

fn rises(x: &Expr<f32>, axis: usize) -> Expr<bool> {
    x.diff(axis).greater_equal(0.0).all(..)
}

fn same_sums(a: &Expr<f32>, b: &Expr<f32>, axis: usize) -> Expr<bool> {
    let [a, b] = [a, b].map(|x| x.astype::<f64>().sum(axis));
    a.equal(b).all(..)
}

const OPS: [Op; 4] = [
    Op {
        name: "cumsum",
        call: |x, axis| x.cumsum(axis).eval(),
        holds: |x, sums, axis| rises(sums, axis) & sums.max(axis).isclose(x.sum(axis)).all(..),
    },
    Op {
        name: "sort",
        call: |x, axis| x.sort(axis).eval(),
        holds: |x, sorted, axis| rises(sorted, axis) & same_sums(x, sorted, axis),
    },
    Op {
        name: "topk",
        call: |x, axis| eval(x.topk(2, axis)).map(|(values, _)| values),
        holds: |x, top, axis| top.max(axis).equal(x.max(axis)).all(..),
    },
    Op {
        name: "median",
        call: |x, axis| x.median(keep(axis)).eval(),
        holds: |x, median, axis| {
            let [below, above] = [x.less_equal(median), x.greater_equal(median)].map(|side| side.sum(axis));
            let len = x.shape().map_or(0, |shape| shape[axis] as i64);
            (below.minimum(above) * 2).greater_equal(len).all(..)
        },
    },
];

/// Whole numbers under 2^24, whose sums in `f64` are exact.
fn data(device: &Device, kind: &str, size: usize) -> Result<Array<f32>> {
    let positions = device.arange(0, size as u64, 1)?;
    let random = mix(mix(&positions * SPREAD));
    let whole = match kind {
        "random" => random >> 40,
        "few" => (random >> 62) * 1000,
        "sorted" => positions >> 2,
        _ => positions * 0 + 7,
    };
    whole.astype().eval()
}

pub fn run(device: &Device, options: &Options, tally: &mut Tally) -> Outcome {
    let size = if device.is_cuda() { GPU_SIZE } else { CPU_SIZE };
    let layouts = KINDS.map(|kind| (kind, 1)).into_iter().chain([("random", 0)]);
    let rows = OPS.iter().flat_map(|op| layouts.clone().map(move |(kind, axis)| (op, kind, axis)));
    let name = |&(op, kind, axis): &(&Op, &str, usize)| format!("lengths/{}{axis}/{kind}", op.name);
    let rows: Vec<_> = rows.filter(|row| options.selects("lengths", &name(row))).collect();
    if rows.is_empty() {
        return Ok(());
    }
    let lengths = LENGTHS.map(|length| length.min(size));
    let shaped = |flat: &Expr<f32>, length: usize, axis: usize| {
        let shape = if axis == 0 { [length, size / length] } else { [size / length, length] };
        flat.slice(s![..size / length * length]).reshape(shape)
    };
    let checked = |op: &Op, x: &Expr<f32>, axis| (op.holds)(x, &*(op.call)(x, axis)?, axis).item();
    let (random, first_kinds) = (data(device, "random", size)?, rows.iter().filter(|row| row.1 == "random"));
    let points: Vec<_> = first_kinds.flat_map(|row| lengths.map(|length| (row, length))).collect();
    options.warm(device, &points, |&(&(op, _, axis), length)| {
        drop(checked(op, &shaped(&random, length, axis), axis))
    });

    println!("\nlengths: microseconds for {size} f32, by the length of the lines along axis 1 or 0");
    println!("{:<26}{}", "", lengths.map(|length| format!("{length:>9}")).concat());
    for row @ &(op, kind, axis) in &rows {
        let flat = data(device, kind, size)?;
        let cells = lengths.map(|length| {
            let seconds = tally.attempt(&format!("{}/{length}", name(row)), || {
                let x = shaped(&flat, length, axis);
                if !checked(op, &x, axis)? {
                    return Err("the result is wrong".into());
                }
                Ok(timing::seconds(BATCH, || (op.call)(&x, axis), || device.synchronize())?)
            });
            seconds.map_or_else(|| format!("{:>9}", "!"), |seconds| format!("{:>9.0}", seconds * 1e6))
        });
        println!("{:<26}{}", name(row), cells.concat());
    }
    Ok(device.release_cached_memory()?)
}
