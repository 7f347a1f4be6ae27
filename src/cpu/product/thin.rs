//! Real products that use each element only a few times: those with a vector, and those with a tiny right factor.

use std::ops::Range;
use std::{array, slice};

use num_traits::Float;

use crate::cpu::lookahead::{prefetch, prefetch_beyond};
use crate::cpu::reducers::keep_wide;
use crate::cpu::threads::Threads;
use crate::cpu::tuning::TASK;
use crate::dtype::DType;
use crate::op::lanes::vectorized;
use crate::plan::{Matrix, Product};

/// The most rows and columns of a tiny factor.
const TINY: usize = 4;

/// Independent sums in a dot product, and the shortest contiguous line that is worth a loop.
const LANES: usize = 16;

/// Terms that are summed apart before they join the total, which keeps long sums accurate.
const RUN: usize = 256;

/// Results that a sum of scaled lines keeps open.
const OPEN: usize = 2048;

/// Runs a product if it is of these kinds, and says whether it was.
///
/// # Safety
/// As for [`super::run`].
pub unsafe fn run(product: &Product) -> bool {
    // SAFETY: the same contract, and the elements are of that type.
    unsafe {
        match product.dtype {
            DType::F32 => with_tiny::<f32>(product) || with_vector::<f32>(product),
            DType::F64 => with_tiny::<f64>(product) || with_vector::<f64>(product),
            _ => false,
        }
    }
}

#[inline(always)]
fn element<T>(matrix: Matrix, row: usize, column: usize) -> *mut T {
    (matrix.address as *mut T)
        .wrapping_offset(row as isize * matrix.strides[0] + column as isize * matrix.strides[1])
}

/// Shares out `len` items of each of `count` wholes, and gives `task` a whole's index and some of its items.
fn share(count: usize, len: usize, work: usize, least: usize, task: &(dyn Fn(usize, Range<usize>) + Sync)) {
    let grain = TASK.div_ceil(work).max(least);
    Threads::for_work((count * len).saturating_mul(work)).share(count * len, grain, &|part| {
        for index in part.start / len..part.end.div_ceil(len) {
            task(index, part.start.saturating_sub(index * len)..len.min(part.end - index * len));
        }
    });
}

/// # Safety
/// As for [`run`], and the elements are `T`s.
unsafe fn with_tiny<T: Float>(product: &Product) -> bool {
    let [m, n, k] = product.extents;
    if n > TINY || k > TINY {
        return false;
    }
    macro_rules! sizes {
        ($($K:literal)*) => { [$([tiny::<T, $K, 1>, tiny::<T, $K, 2>, tiny::<T, $K, 3>, tiny::<T, $K, 4>]),*] };
    }
    let kernels: [[unsafe fn(_, _, _, _); TINY]; TINY] = sizes!(1 2 3 4);
    let kernel = kernels[k - 1][n - 1];
    match product.batches.last() {
        Some(inner) => {
            // SAFETY: those products are the task's alone.
            share(product.count() / inner.extent, inner.extent, m * n * k, 1, &|outer, part| unsafe {
                kernel(product.matrices(outer * inner.extent + part.start), inner.strides, part.len(), 0..m)
            })
        }
        // SAFETY: those rows are the task's alone.
        None => share(1, m, n * k, 1, &|_, rows| unsafe { kernel(product.matrices(0), [0; 3], 1, rows) }),
    }
    true
}

/// Computes `rows` of `count` products whose matrices are `steps` elements apart.
///
/// # Safety
/// Those exist, and the right factors are `K` by `N`.
unsafe fn tiny<T: Float, const K: usize, const N: usize>(
    mut matrices: [Matrix; 3],
    steps: [isize; 3],
    count: usize,
    rows: Range<usize>,
) {
    if const { K == N } && rows == (0..K) && matrices.iter().all(|x| x.strides == [K as isize, 1]) {
        // SAFETY: the same contract.
        return unsafe { squares::<T, K>(matrices.map(|x| x.address), steps, count) };
    }
    for _ in 0..count {
        let [a, b, c] = matrices;
        // SAFETY: the same contract, and the result is row-major.
        unsafe {
            let right: [[T; N]; K] = array::from_fn(|k| array::from_fn(|n| element::<T>(b, k, n).read()));
            for row in rows.clone() {
                let left: [T; K] = array::from_fn(|k| element::<T>(a, row, k).read());
                element::<T>(c, row, 0).cast::<[T; N]>().write(row_times(left, &right));
            }
        }
        for (matrix, step) in matrices.iter_mut().zip(steps) {
            matrix.address = matrix.address.wrapping_add_signed(step * size_of::<T>() as isize);
        }
    }
}

/// Likewise for whole row-major squares, which are loaded and stored as vectors.
///
/// # Safety
/// As for [`tiny`].
unsafe fn squares<T: Float, const K: usize>(addresses: [usize; 3], steps: [isize; 3], count: usize) {
    // AVX-512 would read them with masks, which is slower.
    vectorized!(false, {
        for index in 0..count as isize {
            let at =
                |i: usize| (addresses[i] as *mut T).wrapping_offset(index * steps[i]).cast::<[[T; K]; K]>();
            // SAFETY: the same contract.
            unsafe {
                let (left, right) = (&*at(0), &*at(1));
                prefetch_beyond(left);
                prefetch_beyond(right);
                at(2).write(array::from_fn(|row| row_times(left[row], right)));
            }
        }
    });
}

#[inline(always)]
fn row_times<T: Float, const K: usize, const N: usize>(left: [T; K], right: &[[T; N]; K]) -> [T; N] {
    array::from_fn(|n| (0..K).fold(T::zero(), |sum, k| sum + left[k] * right[k][n]))
}

/// # Safety
/// As for [`with_tiny`].
unsafe fn with_vector<T: Float>(product: &Product) -> bool {
    let [m, n, k] = product.extents;
    // A vector on the left is one on the right of the transposes.
    let arranged = |index| {
        let [a, b, c] = product.matrices(index);
        if n == 1 {
            [a, b, c]
        } else {
            [b, a, c].map(|x| Matrix { strides: [x.strides[1], x.strides[0]], ..x })
        }
    };
    let (len, [a, x, _]) = (m * n, arranged(0));
    if m.min(n) > 1 {
        return false;
    } else if a.strides[1] == 1 && x.strides[0] == 1 && k >= LANES {
        share(product.count(), len, k, 1, &|index, rows| {
            let [a, x, y] = arranged(index);
            // SAFETY: the lines are contiguous, and these results are this task's alone.
            vectorized!(true, unsafe {
                let line = |start: *mut T| slice::from_raw_parts(start, k);
                for row in rows {
                    element::<T>(y, row, 0).write(dot(line(element(a, row, 0)), line(element(x, 0, 0))));
                }
            });
        });
    } else if a.strides[0] == 1 && len >= LANES {
        share(product.count(), len, k, OPEN / 4, &|index, rows| {
            for first in rows.clone().step_by(OPEN) {
                // SAFETY: likewise.
                unsafe { sum_columns::<T>(arranged(index), first..rows.end.min(first + OPEN), k) };
            }
        });
    } else {
        return false;
    }
    true
}

#[inline(always)]
fn dot<T: Float>(a: &[T], b: &[T]) -> T {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut totals = [T::zero(); LANES];
    for (a, b) in a.chunks(RUN).zip(b.chunks(RUN)) {
        let mut sums = [T::zero(); LANES];
        for (a, b) in a.iter().zip(b) {
            prefetch_beyond(a);
            sums = array::from_fn(|i| sums[i] + a[i] * b[i]);
        }
        totals = array::from_fn(|i| totals[i] + sums[i]);
    }
    let totals = keep_wide(totals);
    let quarter = |i: usize| (totals[i] + totals[i + 8]) + (totals[i + 4] + totals[i + 12]);
    let rest = a_rest.iter().zip(b_rest).fold(T::zero(), |sum, (&a, &b)| sum + a * b);
    (quarter(0) + quarter(2)) + (quarter(1) + quarter(3)) + rest
}

/// Computes at most [`OPEN`] rows of `y = a x`.
///
/// # Safety
/// `a` has `k` contiguous columns, and those rows of `y` are the caller's alone.
unsafe fn sum_columns<T: Float>([a, x, y]: [Matrix; 3], rows: Range<usize>, k: usize) {
    let (mut totals, mut sums) = ([T::zero(); OPEN], [T::zero(); OPEN]);
    let (totals, sums) = (&mut totals[..rows.len()], &mut sums[..rows.len()]);
    // SAFETY: the same contract.
    vectorized!(true, unsafe {
        let term = |at| {
            (
                slice::from_raw_parts(element::<T>(a, rows.start, at), rows.len()),
                element::<T>(x, at, 0).read(),
            )
        };
        for start in (0..k).step_by(RUN) {
            let mut run = start..k.min(start + RUN);
            while run.len() >= 4 {
                let [p, q, r, s] = array::from_fn(|i| term(run.start + i));
                let terms = |[a, b, c, d]: [T; 4]| (a * p.1 + b * q.1) + (c * r.1 + d * s.1);
                let lines = [p.0, q.0, r.0, s.0];
                let (blocks, rest) = sums.as_chunks_mut::<LANES>();
                for (block, sums) in blocks.iter_mut().enumerate() {
                    for next in run.start + 4..run.start + 8 {
                        prefetch(
                            element::<T>(a, rows.start + block * LANES, next) as usize,
                            size_of_val(sums),
                        );
                    }
                    let of = |line: usize| lines[line].as_chunks::<LANES>().0[block];
                    let (a, b, c, d) = (of(0), of(1), of(2), of(3));
                    for (i, sum) in sums.iter_mut().enumerate() {
                        *sum = *sum + terms([a[i], b[i], c[i], d[i]]);
                    }
                }
                rest.iter_mut()
                    .zip(blocks.len() * LANES..)
                    .for_each(|(sum, i)| *sum = *sum + terms(lines.map(|line| line[i])));
                run.start += 4;
            }
            for (column, factor) in run.map(term) {
                sums.iter_mut().zip(column).for_each(|(sum, &a)| *sum = *sum + a * factor);
            }
            for (total, sum) in totals.iter_mut().zip(&mut *sums) {
                (*total, *sum) = (*total + *sum, T::zero());
            }
        }
        rows.clone().zip(totals).for_each(|(row, total)| element::<T>(y, row, 0).write(*total));
    });
}
