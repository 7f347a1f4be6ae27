//! A step that is a batch of matrix products, which a library runs.

use super::{Nest, Operand};
use crate::dtype::DType;
use crate::layout::Dims;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Matrix {
    pub address: usize,
    /// Elements from one row to the next, and from one column to the next.
    pub strides: [isize; 2],
}

/// A loop over products.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Batch {
    pub extent: usize,
    /// Elements from one product's matrices to the next's.
    pub strides: [isize; 3],
}

impl Default for Batch {
    fn default() -> Self {
        Self { extent: 1, strides: [0; 3] }
    }
}

/// `c = a b`, where `a` is `m` by `k` and `b` is `k` by `n`. None is empty, and `c` is row-major.
#[derive(Debug)]
pub(crate) struct Product {
    pub dtype: DType,
    /// `[m, n, k]`.
    pub extents: [usize; 3],
    /// The first `[a, b, c]`.
    first: [Matrix; 3],
    /// Outermost first.
    pub batches: Dims<Batch>,
}

impl Product {
    /// From the body of a [`LoopShape::Product`](super::LoopShape::Product).
    pub fn new(Nest { extents, operands, .. }: &Nest) -> Self {
        let [a, b, c] = [0, 1, 2].map(|ordinal| &operands[ordinal]);
        let [m, n, k] = [3, 2, 1].map(|back| extents.len() - back);
        let matrix = |operand: &Operand, axes: [usize; 2]| Matrix {
            address: operand.address(),
            strides: axes.map(|axis| operand.strides[axis]),
        };
        let mut product = Self {
            dtype: a.dtype,
            extents: [extents[m], extents[n], extents[k]],
            first: [matrix(a, [m, k]), matrix(b, [k, n]), matrix(c, [m, n])],
            batches: Dims::new(),
        };
        for axis in (0..m).rev().filter(|&axis| extents[axis] > 1) {
            product.enclose(Batch {
                extent: extents[axis],
                strides: [a, b, c].map(|operand| operand.strides[axis]),
            });
        }
        product
    }

    /// Adds a loop outside the others, as a part of the next one in if it carries that on.
    fn enclose(&mut self, outer: Batch) {
        let continues =
            |extent: usize, strides: [isize; 3]| outer.strides == strides.map(|step| step * extent as isize);
        let ([a, _, c], [m, _, k]) = (&mut self.first, self.extents);
        // Products that share `b` are one with more rows, if those are evenly spaced.
        let down = if m == 1 { outer.strides } else { [a.strides[0], 0, c.strides[0]] };
        let stacks = down[1] == 0
            && continues(m, down)
            && blas_layout([m * outer.extent, k], [down[0], a.strides[1]]).is_some();
        match self.batches.first_mut() {
            Some(inner) if continues(inner.extent, inner.strides) => inner.extent *= outer.extent,
            None if stacks => {
                (self.extents[0], a.strides[0], c.strides[0]) = (m * outer.extent, down[0], down[2])
            }
            _ => self.batches.insert(0, outer),
        }
    }

    pub fn count(&self) -> usize {
        self.batches.iter().map(|batch| batch.extent).product()
    }

    /// `[a, b, c]` for one of the [`Self::count`] products.
    pub fn matrices(&self, mut index: usize) -> [Matrix; 3] {
        let mut matrices = self.first;
        for batch in self.batches.iter().rev() {
            for (matrix, stride) in matrices.iter_mut().zip(batch.strides) {
                let elements = (index % batch.extent) as isize * stride;
                matrix.address = matrix.address.wrapping_add_signed(elements * self.dtype.size() as isize);
            }
            index /= batch.extent;
        }
        matrices
    }
}

/// How BLAS can read a matrix, if it can: whether its rows are the runs of adjacent elements, and not its columns;
/// and the distance between those runs.
pub(crate) fn blas_layout([rows, columns]: [usize; 2], [down, across]: [isize; 2]) -> Option<(bool, isize)> {
    let pitch = |runs: usize, pitch: isize, len: usize, step: isize| {
        let pitch = if runs == 1 { len as isize } else { pitch };
        ((len == 1 || step == 1) && pitch >= len as isize).then_some(pitch)
    };
    let by_rows = pitch(rows, down, columns, across).map(|pitch| (true, pitch));
    by_rows.or_else(|| Some((false, pitch(columns, across, rows, down)?)))
}
