//! Runs a short program over a few contiguous elements, where preparing a kernel would take longer than the work.

use super::builtins;
use super::kernel::shares_memory;
use crate::cpu::scratch::{CACHE_LINE, Scratch};
use crate::cpu::tuning::{DIRECT_INSTRUCTIONS, DIRECT_POSITIONS};
use crate::plan::{Nest, Operand, Role};
use crate::program::{Action, Reg};

/// Runs a map if it is of that kind, and says whether it was.
///
/// # Safety
/// As for `Device::run`.
#[inline]
pub unsafe fn run_directly(nest: &Nest) -> bool {
    let (len, operands) = (nest.size(), nest.operands.as_slice());
    let Some((last, program)) = nest.program.split_last() else { return false };
    let Action::Store { operand: target, index: None, value: result } = last.action else { return false };
    let is_contiguous = |operand: &Operand| matches!(*operand.strides, [] | [1]) || len == 1;
    let is_simple = |action| match action {
        Action::Load { index, .. } => index.is_none(),
        Action::Scalar { .. } | Action::Apply { .. } | Action::Cast { .. } | Action::Select { .. } => true,
        _ => false,
    };
    if len > DIRECT_POSITIONS
        || program.len() > DIRECT_INSTRUCTIONS
        || !operands.iter().all(is_contiguous)
        || !program.iter().all(|instr| is_simple(instr.action))
    {
        return false;
    }

    let target_address = operands[target as usize].address() as *mut u8;
    let home = (!shares_memory(nest, target, Role::Load)).then_some(result as usize);
    let room = |reg: usize| match program[reg].action {
        Action::Load { .. } => 0,
        _ if Some(reg) == home => 0,
        _ => (len * program[reg].dtype.size()).next_multiple_of(CACHE_LINE),
    };
    let (mut scratch, mut used) = (Scratch::new((0..program.len()).map(room).sum()), 0);
    let mut registers = [std::ptr::null::<u8>(); DIRECT_INSTRUCTIONS];
    for (reg, instr) in program.iter().enumerate() {
        let out = if Some(reg) == home { target_address } else { scratch.at(used) };
        let dtype = |reg: Reg| program[reg as usize].dtype;
        let (lanes, args) = match instr.action {
            Action::Apply { op, args } => (builtins::op(op, dtype(args[0])), args),
            Action::Cast { value } => (builtins::cast(dtype(value), instr.dtype), [value; 3]),
            Action::Select { condition, then, otherwise } => {
                (builtins::select(instr.dtype.size()), [condition, then, otherwise])
            }
            Action::Load { operand, .. } => {
                registers[reg] = operands[operand as usize].address() as *const u8;
                continue;
            }
            Action::Scalar { scalar } => {
                // SAFETY: `out` has room for `len` elements.
                unsafe { builtins::fill(&nest.scalars[scalar as usize], out, len) };
                (registers[reg], used) = (out, used + room(reg));
                continue;
            }
            _ => unreachable!("the program is simple"),
        };
        // SAFETY: each register has `len` elements, and `out` is room that none of them uses.
        unsafe { lanes(&args.map(|arg| registers[arg as usize]), out, len) };
        (registers[reg], used) = (out, used + room(reg));
    }
    if registers[result as usize] != target_address {
        // SAFETY: both have `len` elements.
        unsafe { std::ptr::copy(registers[result as usize], target_address, len * last.dtype.size()) };
    }
    true
}
