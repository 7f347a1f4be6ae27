//! Runs a body and an epilogue as maps, to and from buffers that a loop may rearrange at will.

use std::ops::Range;
use std::slice;

use crate::cpu::heap::pool;
use crate::cpu::map;
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::{Dims, repeated};
use crate::op::{Reducer, Statistic};
use crate::plan::{Memory, Nest, Operand, Role};
use crate::program::{Action, Instr};

/// A buffer with an element for each position of a nest.
#[derive(Clone)]
pub struct Staged {
    operand: Operand,
}

/// Row-major, but with the axes `along` moved last.
fn strides(extents: &[usize], along: &[usize]) -> Dims<isize> {
    let others = (0..extents.len()).filter(|axis| !along.contains(axis));
    let (mut strides, mut stride) = (repeated(0, extents.len()), 1);
    for axis in others.chain(along.iter().copied()).rev() {
        strides[axis] = stride;
        stride *= extents[axis] as isize;
    }
    strides
}

impl Staged {
    /// Each line along the axes `along` is contiguous.
    pub fn new(dtype: DType, nest: &Nest, along: &[usize]) -> Result<Self> {
        let memory = Memory::Buffer(pool().allocate(nest.size() * dtype.size())?);
        let strides = strides(&nest.extents, along);
        Ok(Self {
            operand: Operand { role: Role::Load, dtype, memory, offset: 0, strides, pitch: 0, choices: 1 },
        })
    }

    /// The result's own memory, if the epilogue would only copy such a buffer of values to it.
    pub fn result(body: &Nest, epilogue: &Nest, along: &[usize]) -> Option<Self> {
        let ([_, store], [operand]) = (&epilogue.program[..], &epilogue.operands[..]) else { return None };
        let is_copy = matches!(epilogue.program[0].action, Action::Folded { .. })
            && matches!(store.action, Action::Store { index: None, .. })
            && body.reducers().eq([Reducer::Order(Statistic::Value)]);
        let wanted = strides(&body.extents, along);
        let fits =
            (0..wanted.len()).all(|axis| body.extents[axis] == 1 || operand.strides[axis] == wanted[axis]);
        let is_apart = body.operands.iter().all(|input| input.memory != operand.memory);
        (is_copy && fits && is_apart).then(|| Self { operand: operand.clone() })
    }

    /// The first elements, for a nest that has no more positions.
    pub fn seen_from(&self, nest: &Nest) -> Self {
        Self { operand: Operand { strides: strides(&nest.extents, &[]), ..self.operand.clone() } }
    }

    /// # Safety
    /// The range is inside the buffer, holds values of `T`, and is the caller's alone.
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn part<T>(&self, range: Range<usize>) -> &mut [T] {
        // SAFETY: the same contract.
        unsafe { slice::from_raw_parts_mut((self.operand.address() as *mut T).add(range.start), range.len()) }
    }

    /// # Safety
    /// As for [`Self::part`], but the range need not hold anything yet, and `T` is an integer.
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn zeroed<T>(&self, range: Range<usize>) -> &mut [T] {
        // SAFETY: the same contract.
        unsafe {
            (self.operand.address() as *mut T).add(range.start).write_bytes(0, range.len());
            self.part(range)
        }
    }

    fn attach(&self, nest: &mut Nest, role: Role) -> u16 {
        nest.operands.push(Operand { role, ..self.operand.clone() });
        nest.operands.len() as u16 - 1
    }
}

/// Stores the input of the body's folds, and where it is skipped.
///
/// # Safety
/// As for `Device::run`, and the buffers were made for this nest.
pub unsafe fn run_body(body: &Nest, values: &Staged, skips: Option<&Staged>, faults: usize) {
    let mut nest = body.clone();
    // Folds of one input come after all that computes it.
    let first = nest.program.iter().position(|instr| matches!(instr.action, Action::Fold { .. }));
    let first = first.expect("the loop shape has a fold");
    let Action::Fold { value, skip, .. } = nest.program[first].action else { unreachable!() };
    nest.program.truncate(first);
    for (value, staged) in [(value, values)].into_iter().chain(skip.zip(skips)) {
        let operand = staged.attach(&mut nest, Role::Store);
        nest.program.push(Instr {
            dtype: staged.operand.dtype,
            action: Action::Store { operand, index: None, value },
        });
    }
    // SAFETY: the same contract.
    unsafe { map::run(&mut nest, faults) }
}

/// # Safety
/// As for `Device::run`, and each result has a value for each position of the epilogue.
pub unsafe fn run_epilogue(
    body: &Nest,
    epilogue: &Nest,
    result: impl Fn(Statistic) -> Staged,
    faults: usize,
) {
    let mut nest = epilogue.clone();
    for index in 0..nest.program.len() {
        if let Action::Folded { fold } = nest.program[index].action
            && let Some(Reducer::Order(statistic)) = body.reducers().nth(fold.into())
        {
            let operand = result(statistic).attach(&mut nest, Role::Load);
            nest.program[index].action = Action::Load { operand, index: None };
        }
    }
    // SAFETY: the same contract.
    unsafe { map::run(&mut nest, faults) }
}
