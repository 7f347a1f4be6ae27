//! The scan loop. Each line is folded from its start in the widest type.

use std::ops::Range;

use num_complex::Complex64;

use crate::cpu::folding::compile_epilogue;
use crate::cpu::interpreter::{Kernel, Machine, Tile};
use crate::cpu::reducers::Register;
use crate::cpu::threads::Threads;
use crate::cpu::tuning::{TASK, TILE};
use crate::dtype::{DType, Element, cast, with_type};
use crate::error::Result;
use crate::op::Reducer;
use crate::plan::{Matrices, Nest};

/// # Safety
/// As for `Device::run`.
pub unsafe fn run(body: &mut Nest, axis: usize, epilogue: &mut Nest, faults: usize) -> Result<()> {
    let (matrices, dtype) = (Matrices::new(&body.extents, axis), body.folded_type());
    let multiplies = body.reducers().eq([Reducer::Product]);
    body.flatten();
    epilogue.flatten();
    let scan =
        Scan { matrices, body: compile_epilogue(body, faults), epilogue: compile_epilogue(epilogue, faults) };
    // Multiplying by the identity would turn an infinite part into NaN.
    let complex_product = |a: Complex64, b| if a == Complex64::ONE { b } else { a * b };
    // SAFETY: the same contract, and each state has the bits of the widest type.
    unsafe {
        match (dtype.widest(), multiplies) {
            (DType::F64, false) => scan.run(dtype, -0.0, |a: f64, b| a + b),
            (DType::F64, true) => scan.run(dtype, 1.0, |a: f64, b| a * b),
            (DType::Complex64, false) => scan.run(dtype, -Complex64::ZERO, |a, b| a + b),
            (DType::Complex64, true) => scan.run(dtype, Complex64::ONE, complex_product),
            (_, false) => scan.run(dtype, 0, u64::wrapping_add),
            (_, true) => scan.run(dtype, 1, u64::wrapping_mul),
        }
    }
    Ok(())
}

/// Both kernels run over the flat index.
struct Scan {
    matrices: Matrices,
    body: Kernel,
    epilogue: Kernel,
}

/// # Safety
/// `from` is to as many values of `T` as `to` has room for.
unsafe fn widen<T: Element, S: Element>(from: *const u8, to: &mut [S]) {
    // SAFETY: the same contract.
    let from = unsafe { std::slice::from_raw_parts(from.cast::<T>(), to.len()) };
    to.iter_mut().zip(from).for_each(|(to, &from)| *to = cast(from));
}

impl Scan {
    /// # Safety
    /// As for `Device::run`. The body folds values of `dtype`, and the epilogue expects states of the size of `S`.
    unsafe fn run<S: Element>(&self, dtype: DType, identity: S, merge: impl Fn(S, S) -> S + Sync) {
        let Matrices { count, rows, columns } = self.matrices;
        let widen: unsafe fn(*const u8, &mut [S]) = with_type!(dtype, T => widen::<T, S>);
        let (size, strips) = (rows * columns, columns.div_ceil(TILE));
        let task = |numbers: Range<usize>| {
            let (mut body, mut epilogue) = (Machine::new(&self.body), Machine::new(&self.epilogue));
            let mut prefixes = vec![identity; TILE.min(count * size)];
            let mut states = vec![identity; TILE.min(columns)];
            let mut run_tile = |positions: Range<usize>, scan: &mut dyn FnMut(&mut [S])| {
                let tile = Tile { row: 0, rows: 1, column: positions.start, columns: positions.len() };
                let prefixes = &mut prefixes[..positions.len()];
                // SAFETY: the positions are this task's alone, and the caller vouches for the types.
                unsafe {
                    body.run(tile, &[]);
                    widen(body.batch(&self.body.folds[0], tile).values.start, prefixes);
                    scan(prefixes);
                    epilogue.run(tile, &[Register::dense(prefixes.as_mut_ptr().cast())]);
                }
            };
            if strips > 1 {
                for (matrix, first) in numbers.map(|number| (number / strips, number % strips * TILE)) {
                    states.fill(identity);
                    for start in (0..rows).map(|row| matrix * size + row * columns + first) {
                        let mut scan = |values: &mut [S]| scan_across(values, &mut states, &merge);
                        run_tile(start..start + TILE.min(columns - first), &mut scan);
                    }
                }
                return;
            }
            // Tiles are whole rows, and may span matrices. This is how much of the current one is still to come.
            let mut left = 0;
            let mut scan = |mut values: &mut [S]| {
                while !values.is_empty() {
                    if left == 0 {
                        states.fill(identity);
                        left = size;
                    }
                    let (part, rest) = values.split_at_mut(left.min(values.len()));
                    left -= part.len();
                    if let [state] = &mut states[..] {
                        *state = scan_along(part, *state, &merge);
                    } else {
                        part.chunks_exact_mut(columns).for_each(|row| scan_across(row, &mut states, &merge));
                    }
                    values = rest;
                }
            };
            let (end, step) = (numbers.end * size, TILE / columns * columns);
            (numbers.start * size..end)
                .step_by(step)
                .for_each(|start| run_tile(start..end.min(start + step), &mut scan));
        };
        let threads = Threads::for_work((count * size).saturating_mul(self.body.cost + self.epilogue.cost));
        threads.share(count * strips, TASK.div_ceil(size / strips), &task);
    }
}

#[inline(always)]
fn scan_along<S: Copy>(values: &mut [S], mut state: S, merge: impl Fn(S, S) -> S) -> S {
    for value in values {
        state = merge(state, *value);
        *value = state;
    }
    state
}

#[inline(always)]
fn scan_across<S: Copy>(values: &mut [S], states: &mut [S], merge: impl Fn(S, S) -> S) {
    for (value, state) in values.iter_mut().zip(states) {
        *state = merge(*state, *value);
        *value = *state;
    }
}
