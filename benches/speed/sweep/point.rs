//! One point of the sweep: an operation on a view of a buffer, and the result that it must have.

use std::fmt;

use cuarray::prelude::*;
use cuarray::{DType, Number};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::Outcome;
use crate::input::Input;

/// The buffers repeat this many values. It is prime, so a run with a shorter stride visits them all.
const PERIOD: usize = 65_521;

/// In a shape, the extent that grows to fill the bytes. Several grow alike.
pub const N: usize = 0;

/// How the input lies in its buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Plain,
    Transposed,
    /// Backwards along the last axis.
    Reversed,
    /// One element past an aligned address.
    Offset,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Op {
    /// `x + 1`.
    Map,
    /// `x + 1`, with `x` transposed.
    MapTransposed,
    /// `x` plus its first row, broadcast.
    AddRow,
    /// `x` plus a column, broadcast.
    AddColumn,
    Sum(usize),
    Max(usize),
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self {
            Self::Map => "map".into(),
            Self::MapTransposed => "map.t".into(),
            Self::AddRow => "+row".into(),
            Self::AddColumn => "+col".into(),
            Self::Sum(axis) => format!("sum{axis}"),
            Self::Max(axis) => format!("max{axis}"),
        })
    }
}

/// Small whole numbers, so that every result is exact in every type.
pub struct Buffer<T> {
    data: Array<T>,
    tile: Vec<f64>,
    /// What each point reads and writes, roughly.
    bytes: usize,
}

impl<T: Number> Buffer<T> {
    pub fn new(device: &Device, bytes: usize) -> Result<Self> {
        let mut rng = StdRng::seed_from_u64(0);
        let half: Vec<f64> = (0..PERIOD / 2).map(|_| rng.random_range(-50..=50).into()).collect();
        // A period sums to 0, which keeps long sums inside the range of f16.
        let signed = half.iter().copied().chain(half.iter().map(|x| -x)).chain([0.0]);
        let tile: Vec<_> = signed.map(|x| if T::DTYPE == DType::U8 { x + 50.0 } else { x }).collect();
        let values = tile.iter().map(|&x| T::from_f64(x)).collect();
        Ok(Self { data: Input::new(device, &[bytes / size_of::<T>() + 1], values)?.array, tile, bytes })
    }

    fn at(&self, position: isize) -> f64 {
        self.tile[position as usize % PERIOD]
    }
}

pub struct Point<'b, T> {
    buffer: &'b Buffer<T>,
    op: Op,
    x: Array<T>,
    /// What a map adds, unless that is 1: the start of the buffer.
    other: Option<Array<T>>,
    strides: Vec<isize>,
    offset: isize,
    /// Read plus written.
    pub bytes: usize,
}

impl<'b, T: Number> Point<'b, T> {
    pub fn new(buffer: &'b Buffer<T>, template: &[usize], layout: Layout, op: Op) -> Result<Self> {
        let traffic = |shape: &[usize]| {
            let size: usize = shape.iter().product();
            size_of::<T>() * size
                + match op {
                    Op::Map | Op::MapTransposed => size_of::<T>() * size,
                    Op::AddRow => size_of::<T>() * (size + shape[1]),
                    Op::AddColumn => size_of::<T>() * (size + shape[0]),
                    Op::Sum(axis) => size_of::<T::Sum>() * size / shape[axis],
                    Op::Max(axis) => size_of::<T>() * size / shape[axis],
                }
        };
        let shape = grow(template, |shape| traffic(shape) <= buffer.bytes);
        let layout = if op == Op::MapTransposed { Layout::Transposed } else { layout };

        let mut stored = shape.clone();
        if layout == Layout::Transposed {
            stored.reverse();
        }
        let mut strides: Vec<_> =
            (1..=stored.len()).map(|i| stored[i..].iter().product::<usize>() as isize).collect();
        let mut offset = isize::from(layout == Layout::Offset);
        let mut x =
            buffer.data.slice(s![offset..]).slice(s![..shape.iter().product::<usize>()]).reshape(&stored);
        if layout == Layout::Transposed {
            x = x.t();
            strides.reverse();
        } else if layout == Layout::Reversed {
            x = x.flip(-1);
            offset = shape[shape.len() - 1] as isize - 1;
            strides[shape.len() - 1] = -1;
        }
        let other = match op {
            Op::AddRow => Some(buffer.data.slice(s![..shape[1]]).eval()?),
            Op::AddColumn => Some(buffer.data.slice(s![..shape[0], NewAxis]).eval()?),
            _ => None,
        };
        Ok(Self { buffer, op, x: x.eval()?, other, strides, offset, bytes: traffic(&shape) })
    }

    /// Builds and evaluates the operation, and drops its result.
    pub fn call(&self) -> Result<()> {
        if let Op::Sum(axis) = self.op {
            self.x.sum(axis).eval().map(drop)
        } else {
            self.build().eval().map(drop)
        }
    }

    /// Any operation but a sum, which has another type.
    fn build(&self) -> Expr<T> {
        match (self.op, &self.other) {
            (Op::Max(axis), _) => self.x.max(axis),
            (_, Some(other)) => &self.x + other,
            (_, None) => &self.x + T::from_f64(1.0),
        }
    }

    pub fn check(&self) -> Outcome {
        if let Op::Sum(axis) = self.op { self.compare(self.x.sum(axis)) } else { self.compare(self.build()) }
    }

    fn compare<U: Number>(&self, expression: Expr<U>) -> Outcome {
        let size = expression.size()?;
        let result = expression.eval()?.reshape([size]);
        for sample in [0, size / 3, size * 5 / 7, size - 1] {
            let (found, expected) = (result.slice(s![sample]).item()?, U::from_f64(self.expected(sample)));
            if found != expected {
                let shape = self.x.shape();
                return Err(
                    format!("for shape {shape:?}, element {sample} is {found:?}, not {expected:?}").into()
                );
            }
        }
        Ok(())
    }

    /// The result's element at a row-major position.
    fn expected(&self, position: usize) -> f64 {
        let shape = self.x.shape();
        let folded = if let Op::Sum(axis) | Op::Max(axis) = self.op { Some(axis) } else { None };
        let (mut start, mut rest) = (self.offset, position);
        for axis in (0..shape.len()).rev().filter(|&axis| Some(axis) != folded) {
            start += (rest % shape[axis]) as isize * self.strides[axis];
            rest /= shape[axis];
        }
        let at = |position: usize| self.buffer.at(position as isize);
        let run = |axis: usize, len: usize| {
            (0..len.min(shape[axis]) as isize).map(move |i| self.buffer.at(start + i * self.strides[axis]))
        };
        match self.op {
            Op::Map | Op::MapTransposed => self.buffer.at(start) + 1.0,
            Op::AddRow => self.buffer.at(start) + at(position % shape[1]),
            Op::AddColumn => self.buffer.at(start) + at(position / shape[1]),
            Op::Max(axis) => run(axis, PERIOD).fold(f64::NEG_INFINITY, f64::max),
            Op::Sum(axis) => {
                let (periods, rest) = (shape[axis] / PERIOD, shape[axis] % PERIOD);
                periods as f64 * run(axis, PERIOD).sum::<f64>() + run(axis, rest).sum::<f64>()
            }
        }
    }
}

/// The largest shape that `fits`. Its growing extent is odd beside an odd one, and otherwise a multiple of 64.
fn grow(template: &[usize], fits: impl Fn(&[usize]) -> bool) -> Vec<usize> {
    let with =
        |n: usize| template.iter().map(|&extent| if extent == N { n } else { extent }).collect::<Vec<_>>();
    let mut n = 1_usize;
    while fits(&with(2 * n)) {
        n *= 2;
    }
    for bit in (0..n.ilog2()).rev() {
        n += usize::from(fits(&with(n + (1 << bit)))) << bit;
    }
    with(if template.iter().any(|extent| extent % 2 == 1) {
        (n - 1) | 1
    } else {
        (n / 64 * 64).max(n.min(64))
    })
}
