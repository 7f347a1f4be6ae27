//! The sum of the products of two contiguous vectors, in one pass that keeps both streams of memory moving.

use std::ops::Range;
use std::slice;

use super::reducers::sum_of_products;
use crate::dtype::DType;
use crate::op::{self, Reducer};
use crate::plan::Nest;
use crate::program::{Action, Reg};

pub struct Dot {
    dtype: DType,
    operands: [u16; 2],
    addresses: [usize; 2],
}

impl Dot {
    /// The body is that of a reduction with one fold and one result.
    pub fn recognise(body: &Nest) -> Option<Self> {
        let fold = body.program.last().filter(|fold| matches!(fold.dtype, DType::F32 | DType::F64))?;
        let Action::Fold { reducer: Reducer::Sum, value, skip: None, .. } = fold.action else { return None };
        let action = |reg: Reg| body.program[reg as usize].action;
        let Action::Apply { op, args: [x, y, _] } = action(value) else { return None };
        let vector = |reg| match action(reg) {
            Action::Load { operand, index: None } if *body.operands[operand as usize].strides == [1] => {
                Some(operand)
            }
            _ => None,
        };
        let mut dot = Self { dtype: fold.dtype, operands: [vector(x)?, vector(y)?], addresses: [0; 2] };
        dot.rebind(body);
        (op == &op::MULTIPLY).then_some(dot)
    }

    /// Follows the operands to other buffers.
    pub fn rebind(&mut self, body: &Nest) {
        self.addresses = self.operands.map(|operand| body.operands[operand as usize].address());
    }

    /// # Safety
    /// The vectors are live, and have these positions.
    pub unsafe fn sum(&self, positions: Range<usize>) -> f64 {
        macro_rules! of {
            ($T:ty) => {
                // SAFETY: the same contract, and that is their type.
                sum_of_products(self.addresses.map(|address| unsafe {
                    slice::from_raw_parts((address as *const $T).add(positions.start), positions.len())
                }))
            };
        }
        if self.dtype == DType::F32 { of!(f32) } else { of!(f64) }
    }
}
