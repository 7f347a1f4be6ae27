//! Inputs that are quick to make on the device, and whose every element the host knows.

use std::ops::{Deref, Range};

use cuarray::Element;
use cuarray::prelude::*;
use ndarray::{Array1, Array2};

/// Large inputs repeat this many random values. It is prime, so no row or column repeats sooner, and an index
/// that wraps at a power of two reads another value.
pub const PERIOD: usize = 1_000_003;

/// An array whose element at row-major position `i` is `tile[i % tile.len()]`.
pub struct Input<T> {
    pub array: Array<T>,
    tile: Vec<T>,
}

impl<T: Element> Input<T> {
    pub fn new(device: &Device, shape: &[usize], tile: Vec<T>) -> Result<Self> {
        let (size, period) = (shape.iter().product::<usize>(), tile.len());
        let repeats = size.div_ceil(period);
        let repeated =
            device.array(&tile, [period])?.broadcast_to([repeats, period]).reshape([repeats * period]);
        Ok(Self { array: repeated.slice(s![..size]).reshape(shape).eval()?, tile })
    }

    /// Elements by row-major position.
    pub fn flat(&self, range: Range<usize>) -> Array1<T> {
        let mut values = Vec::with_capacity(range.len());
        self.append(range, &mut values);
        values.into()
    }

    /// A range of the first axis, with the other axes flattened.
    pub fn rows(&self, range: Range<usize>) -> Array2<T> {
        let width = self.array.size() / self.array.shape()[0];
        let values = self.flat(range.start * width..range.end * width);
        values.into_shape_with_order((range.len(), width)).expect("the rows are whole")
    }

    /// All the rows.
    pub fn host(&self) -> Array2<T> {
        self.rows(0..self.array.shape()[0])
    }

    /// A range of the second axis, flattened with the axes after it.
    pub fn columns(&self, range: Range<usize>) -> Array2<T> {
        let shape = self.array.shape();
        let inner: usize = shape[2..].iter().product();
        let mut values = Vec::with_capacity(shape[0] * range.len() * inner);
        for start in (0..shape[0]).map(|row| row * shape[1]) {
            self.append((start + range.start) * inner..(start + range.end) * inner, &mut values);
        }
        Array2::from_shape_vec((shape[0], range.len() * inner), values).expect("the columns are whole")
    }

    fn append(&self, mut range: Range<usize>, values: &mut Vec<T>) {
        while !range.is_empty() {
            let rest = &self.tile[range.start % self.tile.len()..];
            let len = rest.len().min(range.len());
            values.extend_from_slice(&rest[..len]);
            range.start += len;
        }
    }
}

impl<T> Deref for Input<T> {
    type Target = Array<T>;

    fn deref(&self) -> &Array<T> {
        &self.array
    }
}
