//! Matrix products: by `matrixmultiply`, a tile of the result at a time, unless they are too thin to repay its packing.

mod integer;
mod thin;

use matrixmultiply::CGemmOption::Standard;
use matrixmultiply::{cgemm, dgemm, sgemm, zgemm};

use super::threads::Threads;
use crate::dtype::DType;
use crate::plan::{Matrix, Product};

/// Rows and columns: enough that packing the factors for each tile costs little. They are multiples of the
/// library's own, so neighbouring tiles give the same bits together as apart.
const TILE: [usize; 2] = [256, 256];

/// Products of elements in one addition's time.
const PRODUCTS_PER_WORK: usize = 8;

/// # Safety
/// The matrices are in host memory, and no one else uses the results'. They are not half precision.
pub(super) unsafe fn run(product: &Product) {
    // SAFETY: the same contract.
    if unsafe { thin::run(product) } {
        return;
    }
    let ([m, n, k], size) = (product.extents, product.dtype.size() as isize);
    let (down, across) = (m.div_ceil(TILE[0]), n.div_ceil(TILE[1]));
    let threads = Threads::for_work(product.count() * m * n * k / PRODUCTS_PER_WORK);
    let grain = (TILE[0] * TILE[1] / (m * n * k)).max(1);
    threads.share(product.count() * down * across, grain, &|mut tiles| {
        while !tiles.is_empty() {
            let tile = tiles.start;
            let (row, column) = (tile / across % down * TILE[0], tile % across * TILE[1]);
            let is_whole = (row, column) == (0, 0) && tiles.len() >= down * across;
            let (m, n) = if is_whole { (m, n) } else { (TILE[0].min(m - row), TILE[1].min(n - column)) };
            tiles.start += if is_whole { down * across } else { 1 };
            let corner = |Matrix { address, strides: [down, across] }, row: usize, column: usize| {
                let elements = row as isize * down + column as isize * across;
                (address.wrapping_add_signed(elements * size), down, across)
            };
            let [a, b, c] = product.matrices(tile / (down * across));
            let (a, b, c) = (corner(a, row, 0), corner(b, 0, column), corner(c, row, column));
            macro_rules! call {
                ($gemm:ident, $one:expr, $zero:expr $(, $option:expr)*) => {
                    $gemm($($option,)* m, k, n, $one, a.0 as _, a.1, a.2, b.0 as _, b.1, b.2, $zero, c.0 as _, c.1, c.2)
                };
            }
            // SAFETY: the tile is inside the caller's matrices, and no other task has its part of the result.
            unsafe {
                match product.dtype {
                    DType::F32 => call!(sgemm, 1.0, 0.0),
                    DType::F64 => call!(dgemm, 1.0, 0.0),
                    DType::Complex32 => call!(cgemm, [1.0, 0.0], [0.0; 2], Standard, Standard),
                    DType::Complex64 => call!(zgemm, [1.0, 0.0], [0.0; 2], Standard, Standard),
                    DType::I32 | DType::U32 => integer::multiply::<u32>([m, n, k], [a, b, c]),
                    DType::I64 | DType::U64 => integer::multiply::<u64>([m, n, k], [a, b, c]),
                    other => unreachable!("no product of {other} is planned on the CPU"),
                }
            }
        }
    });
}
