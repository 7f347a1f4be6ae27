//! Any formula over few features: the reduce loop runs it across the columns, whose points are transposed first.

use crate::cpu::heap::pool;
use crate::cpu::map;
use crate::cpu::reduce::Prepared;
use crate::error::Result;
use crate::plan::{Memory, Nest, Operand, Pairwise, Reduction, Role};
use crate::program::{Action, Instr};

/// The rows that repay the transposition, and the columns that fill vectors.
const FEWEST_TRANSPOSED: [usize; 2] = [8, 64];

/// With more, vectors along the features do as well.
const FEW_FEATURES: usize = 64;

pub fn suits(pairs: &Pairwise) -> bool {
    pairs.rows >= FEWEST_TRANSPOSED[0]
        && pairs.columns >= FEWEST_TRANSPOSED[1]
        && (2..=FEW_FEATURES).contains(&pairs.features)
}

/// # Safety
/// As for `Device::run`, with the nests arranged for these pairs.
pub unsafe fn run(body: &mut Nest, epilogue: &Nest, faults: usize, pairs: &Pairwise) -> Result<()> {
    let columns = body.extents.len() - 2;
    for operand in body.operands.iter_mut().filter(|operand| !matches!(operand.strides[columns], 0 | 1)) {
        // SAFETY: the caller vouches for the operand.
        *operand = unsafe { transposed(operand, &body.extents) }?;
    }
    let (outer, reduced, inner) = (pairs.batches * pairs.rows, pairs.features, pairs.columns);
    let reduction = Reduction { ranks: [columns, 1, 1], outer, reduced, inner };
    // SAFETY: the same contract, and each copy has the elements of its operand.
    unsafe { Prepared::arranged(reduction, body, epilogue, faults).run() };
    Ok(())
}

/// A dense copy, with its last two axes exchanged in memory.
///
/// # Safety
/// The operand is inside its buffer over these extents.
unsafe fn transposed(operand: &Operand, extents: &[usize]) -> Result<Operand> {
    let (mut nest, mut strides, mut size) = (Nest::default(), operand.strides.clone(), 1);
    nest.extents
        .extend(extents.iter().zip(&strides).map(|(&extent, &stride)| if stride == 0 { 1 } else { extent }));
    let last = extents.len() - 1;
    for axis in
        [last - 1, last].into_iter().chain((0..last - 1).rev()).filter(|&axis| operand.strides[axis] != 0)
    {
        strides[axis] = size as isize;
        size *= extents[axis];
    }
    let memory = Memory::Buffer(pool().allocate(size * operand.dtype.size())?);
    let copy = Operand { memory, offset: 0, strides, ..operand.clone() };
    nest.operands.extend([operand.clone(), Operand { role: Role::Store, ..copy.clone() }]);
    let actions =
        [Action::Load { operand: 0, index: None }, Action::Store { operand: 1, index: None, value: 0 }];
    nest.program.extend(actions.map(|action| Instr { dtype: operand.dtype, action }));
    // SAFETY: the caller vouches for the source, and the copy is new.
    unsafe { map::run(&mut nest, 0) };
    Ok(copy)
}
