//! The scan loop. Each line is folded in the widest type.

use std::ops::Range;

use num_complex::Complex64;

use super::plain_scan::PlainScan;
use super::relay::Relay;
use crate::cpu::folding::{compile_epilogue, expose_values};
use crate::cpu::interpreter::{Kernel, Machine, Tile};
use crate::cpu::reducers::Register;
use crate::cpu::threads::Threads;
use crate::cpu::tuning::{OPEN_COLUMNS, TASK, TILE};
use crate::dtype::{DType, Element, cast, with_type};
use crate::error::Result;
use crate::op::Reducer;
use crate::op::lanes::vectorized;
use crate::plan::{Matrices, Nest};

/// # Safety
/// As for `Device::run`.
pub unsafe fn run(body: &mut Nest, axis: usize, epilogue: &mut Nest, faults: usize) -> Result<()> {
    let (matrices, dtype) = (Matrices::new(&body.extents, axis), body.folded_type());
    let multiplies = body.reducers().eq([Reducer::Product]);
    body.flatten();
    epilogue.flatten();
    // Sums of `f64` have no digits to spare, and a part of a product may leave the range where the whole does not.
    let may_regroup = !dtype.is_inexact() || (dtype == DType::F32 && !multiplies);
    // SAFETY: the same contract.
    if PlainScan::recognise(body, epilogue).is_some_and(|scan| unsafe { scan.run(matrices, may_regroup) }) {
        return Ok(());
    }
    expose_values(body);
    let scan = Scan {
        matrices,
        may_regroup,
        body: compile_epilogue(body, faults),
        epilogue: compile_epilogue(epilogue, faults),
    };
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
    /// Whether one long line may be folded in blocks.
    may_regroup: bool,
    body: Kernel,
    epilogue: Kernel,
}

/// # Safety
/// `from` is to as many values of `T` as `to` has room for.
unsafe fn widen<T: Element, S: Element>(from: *const u8, to: &mut [S]) {
    // SAFETY: the same contract.
    let from = unsafe { std::slice::from_raw_parts(from.cast::<T>(), to.len()) };
    #[inline(always)]
    fn convert<T: Element, S: Element>(from: &[T], to: &mut [S]) {
        for (to, &from) in to.iter_mut().zip(from) {
            *to = cast(from);
        }
    }
    // States of another kind than the values never run, and need no vector code.
    if const { T::DTYPE.is_inexact() == S::DTYPE.is_inexact() && !S::DTYPE.is_complex() } {
        vectorized!(true, convert(from, to));
    } else {
        convert(from, to);
    }
}

/// One thread's means to scan.
struct Scanner<'s, S> {
    scan: &'s Scan,
    body: Machine<'s>,
    epilogue: Machine<'s>,
    widen: unsafe fn(*const u8, &mut [S]),
    prefixes: Vec<S>,
}

impl<S: Element> Scanner<'_, S> {
    /// Runs the body, has `scan` turn its values into prefixes, and runs the epilogue on those.
    ///
    /// # Safety
    /// As for [`Scan::run`], and the positions are this thread's alone.
    unsafe fn run(&mut self, positions: Range<usize>, scan: &mut dyn FnMut(&mut [S])) {
        let tile = |done: usize, columns| Tile { row: 0, rows: 1, column: positions.start + done, columns };
        self.prefixes.resize(self.prefixes.len().max(positions.len()), S::default());
        let prefixes = &mut self.prefixes[..positions.len()];
        // SAFETY: the caller vouches for the positions and the types.
        unsafe {
            for (index, values) in prefixes.chunks_mut(TILE).enumerate() {
                let tile = tile(index * TILE, values.len());
                self.body.run(tile, &[]);
                (self.widen)(self.body.batch(&self.scan.body.folds[0], tile).values.start, values);
            }
            scan(prefixes);
            for (index, prefixes) in prefixes.chunks_mut(TILE).enumerate() {
                let folded = Register::dense(prefixes.as_mut_ptr().cast());
                self.epilogue.run(tile(index * TILE, prefixes.len()), &[folded]);
            }
        }
    }
}

impl Scan {
    /// # Safety
    /// As for `Device::run`. The body exposes values of `dtype`, and the epilogue expects states of the size of `S`.
    unsafe fn run<S: Element>(&self, dtype: DType, identity: S, merge: impl Fn(S, S) -> S + Sync + Copy) {
        let Matrices { count, rows, columns } = self.matrices;
        let (size, widen) = (rows * columns, with_type!(dtype, T => widen::<T, S> as _));
        let scanner = || {
            let (body, epilogue) = (Machine::new(&self.body), Machine::new(&self.epilogue));
            Scanner { scan: self, body, epilogue, widen, prefixes: Vec::new() }
        };
        let threads = Threads::for_work((count * size).saturating_mul(self.body.cost + self.epilogue.cost));
        if count * columns == 1 && self.may_regroup && rows > LEG {
            let relay = Relay::new(identity);
            return threads.share(threads.count(), 1, &|_| {
                let mut scanner = scanner();
                while let Some(leg) = relay.claim(rows.div_ceil(LEG)) {
                    let mut scan = |values: &mut [S]| scan_leg(values, leg, &relay, identity, merge);
                    // SAFETY: each leg is claimed once.
                    unsafe { scanner.run(leg * LEG..rows.min((leg + 1) * LEG), &mut scan) };
                }
            });
        }
        if columns > TILE {
            let (strips, width) = strips(self.matrices, threads.count());
            return threads.share(count * strips, TASK.div_ceil(rows * width), &|numbers| {
                let (mut scanner, mut states) = (scanner(), Vec::new());
                for (matrix, first) in numbers.map(|number| (number / strips, number % strips * width)) {
                    states.clear();
                    states.resize(width.min(columns.saturating_sub(first)), identity);
                    for start in (0..rows).map(|row| matrix * size + row * columns + first) {
                        for (start, states) in (start..).step_by(TILE).zip(states.chunks_mut(TILE)) {
                            let positions = start..start + states.len();
                            // SAFETY: the strip is this task's alone.
                            unsafe {
                                scanner.run(positions, &mut |values| scan_across(values, states, merge))
                            };
                        }
                    }
                }
            });
        }
        threads.share(count, TASK.div_ceil(size), &|matrices| {
            // Tiles are whole rows, and may span matrices. `left` is how much of the current one is still to come.
            let (mut scanner, mut states, mut left) = (scanner(), vec![identity; columns], 0);
            let mut scan = |mut values: &mut [S]| {
                while !values.is_empty() {
                    if left == 0 {
                        states.fill(identity);
                        left = size;
                    }
                    let (part, rest) = values.split_at_mut(left.min(values.len()));
                    left -= part.len();
                    if let [state] = &mut states[..] {
                        *state = scan_along(part, *state, merge);
                    } else {
                        scan_across(part, &mut states, merge);
                    }
                    values = rest;
                }
            };
            let (end, step) = (matrices.end * size, TILE / columns * columns);
            for start in (matrices.start * size..end).step_by(step) {
                // SAFETY: the matrices are this task's alone.
                unsafe { scanner.run(start..end.min(start + step), &mut scan) };
            }
        });
    }
}

/// How many strips the columns of each matrix are cut into, and their width.
pub(super) fn strips(Matrices { count, columns, .. }: Matrices, threads: usize) -> (usize, usize) {
    let strips = columns.div_ceil(OPEN_COLUMNS).max(threads.div_ceil(count).min(columns / (TILE / 4)));
    (strips, columns.div_ceil(strips))
}

/// A leg is four blocks, whose additions overlap. They are not a whole number of pages apart, which would stall loads.
pub(super) const BLOCK: usize = 2000;
pub(super) const LEG: usize = 4 * BLOCK;

/// Scans each block on its own, and then adds all that came before it.
fn scan_leg<S: Copy>(
    values: &mut [S],
    leg: usize,
    relay: &Relay<S>,
    identity: S,
    merge: impl Fn(S, S) -> S + Copy,
) {
    let Ok(blocks) = <&mut [[S; BLOCK]; 4]>::try_from(values.as_chunks_mut().0) else {
        return relay.run(leg, |state| scan_along(values, state, merge));
    };
    let mut states = [identity; 4];
    for index in 0..BLOCK {
        for (state, block) in states.iter_mut().zip(&mut *blocks) {
            *state = merge(*state, block[index]);
            block[index] = *state;
        }
    }
    relay.run(leg, |before| {
        states.iter_mut().fold(before, |before, state| merge(before, std::mem::replace(state, before)))
    });
    vectorized!(true, {
        for (block, before) in blocks.iter_mut().zip(states) {
            for value in block {
                *value = merge(before, *value);
            }
        }
    });
}

#[inline(always)]
fn scan_along<S: Copy>(values: &mut [S], mut state: S, merge: impl Fn(S, S) -> S) -> S {
    for value in values {
        state = merge(state, *value);
        *value = state;
    }
    state
}

/// The values are whole rows.
fn scan_across<S: Copy>(values: &mut [S], states: &mut [S], merge: impl Fn(S, S) -> S) {
    vectorized!(true, {
        for row in values.chunks_exact_mut(states.len()) {
            for (value, state) in row.iter_mut().zip(&mut *states) {
                *state = merge(*state, *value);
                *value = *state;
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use crate::device::Device;
    use crate::error::Result;

    #[test]
    fn scans_of_nan_tests_read_the_tests_and_not_the_floats() -> Result<()> {
        let x = Device::cpu().array(&[1.5, f32::NAN, 3.0, 4.0, f32::NAN, 6.0], [6])?;
        for is_nan in [x.isnan(), x.astype::<f64>().eval()?.isnan(), x.astype::<half::f16>().eval()?.isnan()]
        {
            assert_eq!(is_nan.cumsum(0).to_vec()?, [0, 1, 1, 1, 2, 2]);
            assert_eq!((!&is_nan).cumsum(0).to_vec()?, [1, 1, 2, 3, 3, 4]);
            assert_eq!((!is_nan.reshape([2, 3])).cumsum(0).to_vec()?, [1, 0, 1, 2, 0, 2]);
            assert_eq!((!&is_nan).cumprod(0).to_vec()?, [1, 0, 0, 0, 0, 0]);
        }
        Ok(())
    }
}
