//! Maps that store `position * step + start`, as `arange` and `linspace` do. They read nothing, so passing each
//! intermediate through a register would be most of their work.

use std::num::Wrapping;
use std::ops::{Add, Mul};

use super::threads::Threads;
use super::tuning::{DIRECT_POSITIONS, TASK};
use crate::dtype::{DType, Element, Scalar, cast};
use crate::op::lanes::vectorized;
use crate::op::{self, Op};
use crate::plan::Nest;
use crate::program::{Action, Reg};

/// Runs a map if it is a long one of this kind, and says whether it was.
///
/// # Safety
/// As for `Device::run`.
#[inline]
pub unsafe fn run(nest: &Nest) -> bool {
    // SAFETY: the same contract.
    matches!(*nest.extents, [len] if len > DIRECT_POSITIONS)
        && Ramp::recognise(nest).is_some_and(|ramp| unsafe { ramp.run() })
}

struct Ramp {
    address: usize,
    len: usize,
    start: Scalar,
    step: Scalar,
    /// A position that has another value, and that value.
    exception: Option<[Scalar; 2]>,
    /// The type that is stored. The arithmetic has that of `start`.
    dtype: DType,
}

impl Ramp {
    #[inline(never)]
    fn recognise(nest: &Nest) -> Option<Self> {
        let (&[len], Some(store)) = (&nest.extents[..], nest.program.last()) else { return None };
        let Action::Store { operand: target, index: None, value } = store.action else { return None };
        if nest.operands.iter().any(|operand| *operand.strides != [1]) {
            return None;
        }
        let action = |reg: Reg| nest.program[reg as usize].action;
        let uncast = |reg| if let Action::Cast { value } = action(reg) { value } else { reg };
        let scalar = |reg| match action(reg) {
            Action::Scalar { scalar } => Some(nest.scalars[scalar as usize]),
            _ => None,
        };
        let with_scalar = |wanted: &Op, reg| match action(reg) {
            Action::Apply { op, args } if op == wanted => Some((args[0], scalar(args[1])?)),
            _ => None,
        };
        let counts = |reg| match action(reg) {
            Action::Position { operand, index: None } => nest.operands[operand as usize].offset == 0,
            _ => false,
        };
        let (value, exception) = match action(value) {
            Action::Select { condition, then, otherwise } => {
                let (_, position) = with_scalar(&op::EQUAL, condition).filter(|&(reg, _)| counts(reg))?;
                (otherwise, Some([position, scalar(then)?]))
            }
            _ => (value, None),
        };
        let (product, start) = with_scalar(&op::ADD, uncast(value))?;
        let (position, step) = with_scalar(&op::MULTIPLY, product)?;
        let has_one_store =
            nest.program.iter().filter(|x| matches!(x.action, Action::Store { .. })).count() == 1;
        let target = &nest.operands[target as usize];
        (counts(uncast(position)) && has_one_store).then(|| Self {
            address: target.address(),
            len,
            start,
            step,
            exception,
            dtype: target.dtype,
        })
    }

    /// Runs the map if it has a loop for its types, and says whether it did.
    ///
    /// # Safety
    /// As for `Device::run`, with the nest that it was recognised in.
    #[inline(never)]
    unsafe fn run(&self) -> bool {
        use DType::*;
        // SAFETY: the same contract, and integers of either sign wrap to the same bits.
        unsafe {
            match (self.start.dtype(), self.dtype) {
                (I32, I32) | (U32, U32) => self.fill::<u32, _, u32>(Wrapping, |x| x.0),
                (I64, I64) | (U64, U64) => self.fill::<u64, _, u64>(Wrapping, |x| x.0),
                (F32, F32) => self.fill::<f32, _, f32>(|x| x, |x| x),
                (F64, F32) => self.fill::<f64, _, f32>(|x| x, cast),
                (F64, F64) => self.fill::<f64, _, f64>(|x| x, |x| x),
                _ => return false,
            }
        }
        true
    }

    /// # Safety
    /// As for [`Self::run`], and the results have the bits of `O`.
    unsafe fn fill<T: Element, N: Add<Output = N> + Mul<Output = N> + Copy, O: Element>(
        &self,
        number: impl Fn(T) -> N + Copy + Sync,
        finish: impl Fn(N) -> O + Copy + Sync,
    ) {
        let &Self { address, len, start, step, exception, .. } = self;
        Threads::for_work(len).share(len, TASK, &|positions| {
            let (start, step) = (number(start.get()), number(step.get()));
            vectorized!(true, {
                for position in positions {
                    let value = finish(number(cast(position as i64)) * step + start);
                    // SAFETY: the target has these positions, which are this task's alone.
                    unsafe { (address as *mut O).add(position).write(value) };
                }
            });
        });
        if let Some([position, value]) = exception
            && let Some(position) = usize::try_from(position.get::<i64>()).ok().filter(|&at| at < len)
        {
            // SAFETY: the target has this position.
            unsafe { (address as *mut O).add(position).write(value.get()) };
        }
    }
}
