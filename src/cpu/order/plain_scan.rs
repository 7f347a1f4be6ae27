//! Scans of contiguous floats with nothing fused but a stand-in for NaN. They go from memory to memory in one pass.

use std::hint::select_unpredictable;

use super::relay::Relay;
use super::scan::{BLOCK, LEG, strips};
use crate::cpu::lookahead::prefetch;
use crate::cpu::threads::Threads;
use crate::cpu::tuning::{LONG_ROW, PREFETCH_BYTES, TASK};
use crate::dtype::{DType, Element, Scalar, cast};
use crate::op::lanes::vectorized;
use crate::op::{self, Reducer};
use crate::plan::{Matrices, Nest, Operand};
use crate::program::{Action, Reg};

/// Lines whose steps overlap.
const LINES: usize = 4;

/// Values of a line between two requests for memory.
const PIECE: usize = 16;

/// Work for one value, in additions.
const COST: usize = 6;

#[derive(Clone, Copy)]
pub struct PlainScan {
    dtype: DType,
    multiplies: bool,
    from: usize,
    to: usize,
    /// What NaN counts as, which may be NaN.
    stand_in: Scalar,
}

impl PlainScan {
    /// The nests are flattened.
    pub fn recognise(body: &Nest, epilogue: &Nest) -> Option<Self> {
        let (fold, store) = (body.program.last()?, epilogue.program.last()?);
        let Action::Fold { reducer, value, skip: None, .. } = fold.action else { return None };
        let Action::Store { operand: target, index: None, value: result } = store.action else { return None };
        let action = |reg: Reg| body.program[reg as usize].action;
        let (value, stand_in) = match action(value) {
            Action::Select { condition, then, otherwise } => match (action(condition), action(then)) {
                (Action::Apply { op, args }, Action::Scalar { scalar })
                    if op == &op::ISNAN && args[0] == otherwise =>
                {
                    (otherwise, body.scalars[scalar as usize])
                }
                _ => return None,
            },
            _ => (value, Scalar::new(f64::NAN)),
        };
        let Action::Load { operand: source, index: None } = action(value) else { return None };
        let finish = |reg: Reg| epilogue.program[reg as usize].action;
        let result = if let Action::Cast { value } = finish(result) { value } else { result };
        let (source, target) = (&body.operands[source as usize], &epilogue.operands[target as usize]);
        let is_plain = |operand: &Operand| *operand.strides == [1] && operand.dtype == fold.dtype;
        let suits = matches!(fold.dtype, DType::F32 | DType::F64)
            && matches!(finish(result), Action::Folded { .. })
            && (body.operands.len(), epilogue.operands.len()) == (1, 1)
            && is_plain(source)
            && is_plain(target)
            && source.memory != target.memory;
        suits.then(|| Self {
            dtype: fold.dtype,
            multiplies: reducer == Reducer::Product,
            from: source.address(),
            to: target.address(),
            stand_in,
        })
    }

    /// Runs the scan if its lines or its rows are long, and says whether they were.
    ///
    /// # Safety
    /// As for `Device::run`, with the nests that it was recognised in.
    pub unsafe fn run(self, matrices: Matrices, may_regroup: bool) -> bool {
        if LONG_ROW > if matrices.columns == 1 { matrices.rows } else { matrices.columns } {
            return false;
        }
        let (add, multiply) = (|a, b| a + b, |a, b| a * b);
        // SAFETY: the same contract, and the operands have that type.
        unsafe {
            match (self.dtype, self.multiplies) {
                (DType::F32, false) => self.typed::<f32, _>(-0.0, add).run(matrices, may_regroup),
                (DType::F32, true) => self.typed::<f32, _>(1.0, multiply).run(matrices, may_regroup),
                (_, false) => self.typed::<f64, _>(-0.0, add).run(matrices, may_regroup),
                (_, true) => self.typed::<f64, _>(1.0, multiply).run(matrices, may_regroup),
            }
        }
        true
    }

    fn typed<T: Element, M: Fn(f64, f64) -> f64>(self, identity: f64, merge: M) -> Typed<T, M> {
        Typed { from: self.from, to: self.to, stand_in: self.stand_in.get(), identity, merge }
    }
}

/// Its unsafe methods take positions that the operands have, and that are the calling thread's alone.
#[derive(Clone, Copy)]
struct Typed<T, M> {
    from: usize,
    to: usize,
    stand_in: T,
    identity: f64,
    merge: M,
}

impl<T: Element + num_traits::Float, M: Fn(f64, f64) -> f64 + Copy + Sync> Typed<T, M> {
    unsafe fn run(self, matrices @ Matrices { count, rows, columns }: Matrices, may_regroup: bool) {
        let threads = Threads::for_work((count * rows * columns).saturating_mul(COST));
        if count * columns == 1 && may_regroup && rows > LEG {
            let relay = Relay::new(self.identity);
            threads.share(threads.count(), 1, &|_| {
                let mut prefixes = vec![[0.0; BLOCK]; LINES];
                let prefixes = prefixes.first_chunk_mut().expect("that is its length");
                while let Some(leg) = relay.claim(rows.div_ceil(LEG)) {
                    // SAFETY: each leg is claimed once.
                    unsafe { self.leg(leg, rows, &relay, prefixes) };
                }
            });
        } else if columns == 1 {
            threads.share(count, TASK.div_ceil(rows), &|mut lines| {
                // SAFETY: the lines are this task's alone.
                unsafe {
                    while lines.len() >= LINES {
                        self.along(lines.start * rows, rows, [self.identity; LINES]);
                        lines.start += LINES;
                    }
                    lines.for_each(|line| _ = self.along(line * rows, rows, [self.identity]));
                }
            });
        } else {
            let (strips, width) = strips(matrices, threads.count());
            threads.share(count * strips, TASK.div_ceil(rows * width), &|numbers| {
                let mut states = Vec::new();
                for (matrix, first) in numbers.map(|number| (number / strips, number % strips * width)) {
                    states.clear();
                    states.resize(width.min(columns.saturating_sub(first)), self.identity);
                    // SAFETY: the strip is this task's alone.
                    unsafe { self.across(matrix * rows * columns + first, [rows, columns], &mut states) };
                }
            });
        }
    }

    #[inline(always)]
    unsafe fn step(self, state: &mut f64, position: usize) -> f64 {
        // SAFETY: the type's contract.
        let value = unsafe { (self.from as *const T).add(position).read() };
        *state = (self.merge)(*state, cast(select_unpredictable(value.is_nan(), self.stand_in, value)));
        *state
    }

    #[inline(always)]
    unsafe fn store(self, position: usize, prefix: f64) {
        // SAFETY: the type's contract.
        unsafe { (self.to as *mut T).add(position).write(cast(prefix)) };
    }

    /// Asks for `len` values and results, from these positions on.
    #[inline(always)]
    fn expect(self, [value, result]: [usize; 2], len: usize) {
        prefetch(self.from + value * size_of::<T>(), len * size_of::<T>());
        prefetch(self.to + result * size_of::<T>(), len * size_of::<T>());
    }

    /// Scans `N` lines of `len` values that follow each other.
    unsafe fn along<const N: usize>(self, start: usize, len: usize, states: [f64; N]) -> [f64; N] {
        let ahead = if N == 1 { PREFETCH_BYTES / size_of::<T>() } else { (N * len).min(PREFETCH_BYTES * N) };
        vectorized!(true, {
            let mut states = states;
            let mut advance = |first: usize, count: usize| {
                for position in (0..count).map(|i| first + i) {
                    for (line, state) in states.iter_mut().enumerate() {
                        let position = position + line * len;
                        // SAFETY: the type's contract.
                        unsafe { self.store(position, self.step(state, position)) };
                    }
                }
            };
            for first in (0..len / PIECE).map(|piece| start + piece * PIECE) {
                (0..N).for_each(|line| self.expect([first + line * len + ahead; 2], PIECE));
                advance(first, PIECE);
            }
            advance(start + len - len % PIECE, len % PIECE);
            states
        })
    }

    /// Scans down a column for each state.
    unsafe fn across(self, start: usize, [rows, columns]: [usize; 2], states: &mut [f64]) {
        let ahead = (PREFETCH_BYTES / size_of::<T>()).next_multiple_of(columns);
        vectorized!(true, {
            for start in (0..rows).map(|row| start + row * columns) {
                let (blocks, rest) = states.as_chunks_mut::<{ 4 * PIECE }>();
                let advance = |start: usize, states: &mut [f64]| {
                    for (i, state) in states.iter_mut().enumerate() {
                        // SAFETY: the type's contract.
                        unsafe { self.store(start + i, self.step(state, start + i)) };
                    }
                };
                let mut start = start;
                for block in blocks {
                    self.expect([start + ahead; 2], block.len());
                    advance(start, block);
                    start += block.len();
                }
                advance(start, rest);
            }
        });
    }

    /// Scans a leg of a line of `len` values, with the same grouping as the general loop.
    unsafe fn leg(self, leg: usize, len: usize, relay: &Relay<f64>, prefixes: &mut [[f64; BLOCK]; LINES]) {
        let (start, merge) = (leg * LEG, self.merge);
        if len - start < LEG {
            // SAFETY: the type's contract.
            return relay.run(leg, |state| unsafe { self.along(start, len - start, [state])[0] });
        }
        let blocks = &mut *prefixes;
        let mut states = vectorized!(true, {
            let mut states = [self.identity; LINES];
            const { assert!(BLOCK.is_multiple_of(PIECE) && LEG == LINES * BLOCK) };
            for first in (0..BLOCK).step_by(PIECE) {
                let done = start + LINES * first;
                self.expect([done + LEG, done], LINES * PIECE);
                for index in (0..PIECE).map(|i| first + i) {
                    for (line, state) in states.iter_mut().enumerate() {
                        // SAFETY: the type's contract.
                        blocks[line][index] = unsafe { self.step(state, start + line * BLOCK + index) };
                    }
                }
            }
            states
        });
        relay.run(leg, |before| {
            states.iter_mut().fold(before, |before, state| merge(before, std::mem::replace(state, before)))
        });
        vectorized!(true, {
            for (line, (block, before)) in prefixes.iter().zip(states).enumerate() {
                for (index, &prefix) in block.iter().enumerate() {
                    // SAFETY: the type's contract.
                    unsafe { self.store(start + line * BLOCK + index, merge(before, prefix)) };
                }
            }
        });
    }
}
