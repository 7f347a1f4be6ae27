//! Takes out of a body the work that the folds can do as they read: widening, and moving or checking keys.

use smallvec::SmallVec;

use crate::dtype::{DType, Scalar};
use crate::op::{self, Reducer};
use crate::plan::{Nest, Operand};
use crate::program::{Action, Program, Reg};

/// A program whose keys may be `i32`, and whose sums may be of `f32`.
pub struct Shortcut {
    pub program: Program,
    pub key_type: DType,
    /// The key of the first segment.
    pub first: i64,
    /// Whether it stands for the body only where every key names a segment.
    pub is_partial: bool,
}

impl Shortcut {
    /// For `count` segments.
    pub fn new(body: &Nest, count: usize) -> Self {
        let mut key = key(body);
        let (mut first, mut is_partial) = (0, false);
        while let Some(source) = same_within(body, key, count) {
            (key, is_partial) = (source, true);
        }
        if let Action::Apply { op, args: [labels, least, _] } = body.program[key as usize].action
            && *op == op::SUBTRACT
            && let Some(least) = scalar(body, least)
        {
            (key, first) = (labels, least.get());
        }
        key = unwidened(body, key, DType::I32);
        let mut program = body.program.clone();
        narrow_sums(body, &mut program);
        for instr in &mut program {
            if let Action::Fold { key: read, .. } = &mut instr.action {
                *read = Some(key);
            }
        }
        let key_type = body.program[key as usize].dtype;
        Self { program: without_unread(program), key_type, first, is_partial }
    }
}

/// The input of a register, if that only widens one of type `from`, and otherwise itself.
fn unwidened(body: &Nest, reg: Reg, from: DType) -> Reg {
    match body.program[reg as usize].action {
        Action::Cast { value } if body.program[value as usize].dtype == from => value,
        _ => reg,
    }
}

/// Has the sums in a copy of the body's program widen their own `f32` values.
pub fn narrow_sums(body: &Nest, program: &mut Program) {
    for instr in program.iter_mut().filter(|instr| instr.dtype == DType::F64) {
        if let Action::Fold { reducer: Reducer::Sum, value, .. } = &mut instr.action {
            *value = unwidened(body, *value, DType::F32);
            instr.dtype = body.program[*value as usize].dtype;
        }
    }
}

/// The register with the folds' key.
pub fn key(body: &Nest) -> Reg {
    let key = body.program.iter().find_map(|instr| match instr.action {
        Action::Fold { key, .. } => key,
        _ => None,
    });
    key.expect("a segment fold has a key")
}

pub fn scalar(body: &Nest, reg: Reg) -> Option<Scalar> {
    let Action::Scalar { scalar } = body.program[reg as usize].action else { return None };
    Some(body.scalars[scalar as usize])
}

/// If a register is an index added to a position, that position and the index.
pub fn moved_position(body: &Nest, reg: Reg) -> Option<(&Operand, Reg)> {
    let Action::Position { operand, index } = body.program[reg as usize].action else { return None };
    Some((&body.operands[operand as usize], index?)).filter(|(at, _)| (at.offset, at.pitch) == (0, 1))
}

/// An input that this register equals, with no fault, wherever that input is in `0..count`.
fn same_within(body: &Nest, reg: Reg, count: usize) -> Option<Reg> {
    match body.program[reg as usize].action {
        Action::Bound { index, extent, .. } => {
            (scalar(body, extent)?.get::<i64>() >= count as i64).then_some(index)
        }
        Action::Select { condition, otherwise, .. } => {
            let is_negative = Action::Apply { op: &op::SIGNBIT, args: [otherwise; 3] };
            (body.program[condition as usize].action == is_negative).then_some(otherwise)
        }
        _ => {
            let (position, index) = moved_position(body, reg)?;
            position.strides.iter().all(|&stride| stride == 0).then_some(index)
        }
    }
}

/// The folds of a program, and what they read.
pub fn without_unread(program: Program) -> Program {
    let mut is_read: SmallVec<bool, 32> = smallvec::from_elem(false, program.len());
    for (reg, instr) in program.iter().enumerate().rev() {
        is_read[reg] |= matches!(instr.action, Action::Fold { .. });
        if is_read[reg] {
            instr.action.inputs().for_each(|input| is_read[input as usize] = true);
        }
    }
    let (mut kept, mut places) = (Program::new(), SmallVec::<Reg, 32>::new());
    for (mut instr, is_read) in program.into_iter().zip(is_read) {
        places.push(kept.len() as Reg);
        if is_read {
            instr.action.rename_inputs(|reg| places[reg as usize]);
            kept.push(instr);
        }
    }
    kept
}
