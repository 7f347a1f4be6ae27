//! Products of integer matrices, which wrap. Signed ones have the bits of the unsigned.

use std::array;

use num_traits::{WrappingAdd, WrappingMul, Zero};

use crate::op::lanes::vectorized;

/// The rows and columns of the results that stay in registers.
const ROWS: usize = 4;
const COLUMNS: usize = 32;

/// The rows of the right factor that are packed at a time.
const DEPTH: usize = 128;

/// The address of a matrix, and its strides.
type Matrix = (usize, isize, isize);

/// # Safety
/// The matrices are of `W`s and have these extents, none 0, and no one else uses `c`.
pub unsafe fn multiply<W: Copy + Zero + WrappingAdd + WrappingMul>(
    [m, n, k]: [usize; 3],
    [a, b, c]: [Matrix; 3],
) {
    let at = |(address, down, across): Matrix, row: usize, column: usize| {
        (address as *mut W).wrapping_offset(row as isize * down + column as isize * across)
    };
    // SAFETY: every row, column and term is within the extents.
    vectorized!(true, unsafe {
        let mut panel = [[W::zero(); COLUMNS]; DEPTH];
        for (column, first) in
            (0..n).step_by(COLUMNS).flat_map(|j| (0..k).step_by(DEPTH).map(move |k| (j, k)))
        {
            let (width, panel) = (COLUMNS.min(n - column), &mut panel[..DEPTH.min(k - first)]);
            for (term, line) in panel.iter_mut().enumerate() {
                (0..width).for_each(|j| line[j] = at(b, first + term, column + j).read());
            }
            for row in (0..m).step_by(ROWS) {
                // The last row stands in for those past the end.
                let rows: [usize; ROWS] = array::from_fn(|i| (row + i).min(m - 1));
                let mut sums = [[W::zero(); COLUMNS]; ROWS];
                for (term, line) in panel.iter().enumerate() {
                    for i in 0..ROWS {
                        // Otherwise the compiler vectorises along the terms, with gathers.
                        let factor = at(a, rows[i], first + term).read_volatile();
                        for j in 0..COLUMNS {
                            sums[i][j] = sums[i][j].wrapping_add(&factor.wrapping_mul(&line[j]));
                        }
                    }
                }
                // Passing through memory keeps the loop's vectors wide.
                for (row, sums) in (row..m).zip(&std::hint::black_box(sums)) {
                    for (j, sum) in sums[..width].iter().enumerate() {
                        let result = at(c, row, column + j);
                        result.write(if first == 0 { *sum } else { sum.wrapping_add(&result.read()) });
                    }
                }
            }
        }
    });
}
