//! Cuts a map into boxes in which indices that come from positions move in even steps.
//!
//! Rolling and padding are takes at such indices. Within a box, each becomes a plain strided load.

use crate::dtype::DType;
use crate::layout::{Dims, repeated};
use crate::op;
use crate::plan::{Nest, Role};
use crate::program::{Action, Reg};

/// The positions that repay the preparation of one more box.
const LEAST_BOX: usize = 1 << 12;

/// The most cuts in a map. Padding three axes takes 26.
const MOST_CUTS: usize = 256;

/// Whether a map is large, and may load at indices that come from positions.
#[inline]
pub fn may_gain(nest: &Nest) -> bool {
    nest.operands.iter().any(|operand| operand.role == Role::Position)
        && nest.operands.iter().any(|operand| operand.role == Role::Load && operand.pitch != 0)
        && nest.size() >= 2 * LEAST_BOX
}

/// Calls `run` with maps that together do the work of `whole`.
pub fn for_each(whole: &Nest, mut run: impl FnMut(&mut Nest)) {
    let (mut pending, mut cuts_left) = (vec![whole.clone()], MOST_CUTS.min(whole.size() / LEAST_BOX));
    while let Some(mut nest) = pending.pop() {
        let mut analysis = Analysis { nest: &nest, known: Vec::new(), cut: None };
        for reg in 0..nest.program.len() {
            let value = analysis.value(reg);
            analysis.known.push(value);
        }
        match analysis.cut {
            Some((axis, at)) if cuts_left > 0 => {
                cuts_left -= 1;
                let mut rest = nest.clone();
                (nest.extents[axis], rest.extents[axis]) = (at, nest.extents[axis] - at);
                for operand in &mut rest.operands {
                    operand.offset += at as isize * operand.strides[axis];
                }
                pending.extend([rest, nest]);
            }
            _ => run(&mut analysis.simplified()),
        }
    }
}

/// A whole number that takes an even step along each axis. Truth is 1.
#[derive(Clone)]
struct Ramp {
    first: i128,
    steps: Dims<i128>,
}

impl Ramp {
    /// `self + other * factor`.
    fn plus(&self, other: &Self, factor: i128) -> Self {
        let steps = self.steps.iter().zip(&other.steps).map(|(ours, theirs)| ours + theirs * factor);
        Self { first: self.first + other.first * factor, steps: steps.collect() }
    }

    fn constant(&self) -> Option<i128> {
        self.steps.iter().all(|&step| step == 0).then_some(self.first)
    }
}

struct Analysis<'n> {
    nest: &'n Nest,
    /// The value of each register, if it is a ramp.
    known: Vec<Option<Ramp>>,
    /// The first axis and position where cutting would settle a comparison.
    cut: Option<(usize, usize)>,
}

impl Analysis<'_> {
    fn level(&self, value: i128) -> Ramp {
        Ramp { first: value, steps: repeated(0, self.nest.extents.len()) }
    }

    /// The least and the greatest value.
    fn range(&self, ramp: &Ramp) -> (i128, i128) {
        let reaches = ramp.steps.iter().zip(&self.nest.extents).map(|(step, &n)| step * (n as i128 - 1));
        reaches.fold((ramp.first, ramp.first), |(low, high), reach| (low + reach.min(0), high + reach.max(0)))
    }

    /// Whether `a < b`, if that is the same everywhere.
    fn less(&mut self, a: &Ramp, b: &Ramp) -> Option<bool> {
        let gap = a.plus(b, -1);
        let (low, high) = self.range(&gap);
        if (low < 0) == (high < 0) {
            return Some(low < 0);
        }
        let mut moving = gap.steps.iter().enumerate().filter(|(_, step)| **step != 0);
        if let (Some((axis, &step)), None) = (moving.next(), moving.next()) {
            let room = if step > 0 { -1 - gap.first } else { gap.first };
            self.cut.get_or_insert((axis, (room / step.abs() + 1) as usize));
        }
        None
    }

    fn value(&mut self, reg: usize) -> Option<Ramp> {
        let instr = self.nest.program[reg];
        let fitting = match instr.dtype {
            DType::I64 => i64::MIN.into()..=i64::MAX.into(),
            DType::U64 => 0..=u64::MAX.into(),
            DType::Bool => 0..=1,
            _ => return None,
        };
        let ramp = self.unwrapped(instr.action, instr.dtype)?;
        let (low, high) = self.range(&ramp);
        (fitting.contains(&low) && fitting.contains(&high)).then_some(ramp)
    }

    fn of(&self, reg: Reg) -> Option<Ramp> {
        self.known[reg as usize].clone()
    }

    /// What an action gives unless it overflows. Steps are 0 along axes of extent 1, so that they stay small.
    fn unwrapped(&mut self, action: Action, dtype: DType) -> Option<Ramp> {
        let zero = self.level(0);
        Some(match action {
            Action::Scalar { scalar } => {
                let value = self.nest.scalars[scalar as usize];
                self.level(if dtype == DType::U64 {
                    value.get::<u64>().into()
                } else {
                    value.get::<i64>().into()
                })
            }
            Action::Position { operand, index } => {
                let operand = &self.nest.operands[operand as usize];
                let steps = operand.strides.iter().zip(&self.nest.extents);
                let steps = steps.map(|(&stride, &extent)| if extent == 1 { 0 } else { stride as i128 });
                let start = Ramp { first: operand.offset as i128, steps: steps.collect() };
                start.plus(&index.map_or(Some(zero), |index| self.of(index))?, operand.pitch as i128)
            }
            Action::Cast { value } if dtype == DType::U64 => {
                let value = self.of(value)?;
                let is_negative = self.less(&value, &zero)?;
                value.plus(&self.level(1 << 64), is_negative.into())
            }
            Action::Select { condition, then, otherwise } => {
                self.of(if self.of(condition)?.constant()? == 1 { then } else { otherwise })?
            }
            Action::Bound { index, extent, .. } => {
                let (index, extent) = (self.of(index)?, self.of(extent)?);
                let index = index.plus(&extent, self.less(&index, &zero)?.into());
                let (low, high) = self.range(&index);
                (low >= 0 && high < extent.first).then_some(index)?
            }
            Action::Apply { op, args: [a, b, _] } => {
                let (a, b) = (self.of(a)?, self.of(b)?);
                match op {
                    _ if *op == op::ADD => a.plus(&b, 1),
                    _ if *op == op::SUBTRACT => a.plus(&b, -1),
                    _ if *op == op::MULTIPLY => zero.plus(&a, i32::try_from(b.constant()?).ok()?.into()),
                    _ if *op == op::LESS => zero.plus(&self.level(1), self.less(&a, &b)?.into()),
                    _ if *op == op::MAXIMUM || *op == op::MINIMUM => {
                        // Where they are equal, either will do.
                        let is_lesser = self.range(&a.plus(&b, -1)).1 <= 0 || self.less(&a, &b)?;
                        if is_lesser == (*op == op::MINIMUM) { a } else { b }
                    }
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    /// The nest with each known index folded into strides and each known choice made, less what is then unused.
    fn simplified(&self) -> Nest {
        let mut nest = self.nest.clone();
        let mut aliases = Vec::<Reg>::new();
        for (reg, instr) in nest.program.iter_mut().enumerate() {
            instr.action.rename_inputs(|reg| aliases[reg as usize]);
            aliases.push(reg as Reg);
            match &mut instr.action {
                Action::Select { condition, then, otherwise } => {
                    if let Some(holds) = self.of(*condition).and_then(|ramp| ramp.constant()) {
                        aliases[reg] = if holds == 1 { *then } else { *otherwise };
                    }
                }
                Action::Load { operand, index } => {
                    if let Some(ramp) = index.and_then(|index| self.of(index)) {
                        let operand = &mut nest.operands[*operand as usize];
                        operand.offset += ramp.first as isize * operand.pitch;
                        for (stride, step) in operand.strides.iter_mut().zip(ramp.steps) {
                            *stride += step as isize * operand.pitch;
                        }
                        (*index, operand.pitch, operand.choices) = (None, 0, 1);
                    }
                }
                _ => {}
            }
        }

        let mut is_used = vec![false; nest.program.len()];
        for (reg, instr) in nest.program.iter().enumerate().rev() {
            let may_fault =
                matches!(instr.action, Action::Bound { fault: Some(_), .. }) && self.known[reg].is_none();
            is_used[reg] |= may_fault || matches!(instr.action, Action::Store { .. });
            if is_used[reg] {
                instr.action.inputs().for_each(|input| is_used[input as usize] = true);
            }
        }
        let (program, operands) = (std::mem::take(&mut nest.program), std::mem::take(&mut nest.operands));
        let mut places = vec![0; program.len()];
        for (reg, mut instr) in program.into_iter().enumerate().filter(|&(reg, _)| is_used[reg]) {
            instr.action.rename_inputs(|reg| places[reg as usize]);
            if let Action::Load { operand, .. }
            | Action::Position { operand, .. }
            | Action::Store { operand, .. } = &mut instr.action
            {
                nest.operands.push(operands[*operand as usize].clone());
                *operand = nest.operands.len() as u16 - 1;
            }
            places[reg] = nest.program.len() as Reg;
            nest.program.push(instr);
        }
        nest
    }
}
