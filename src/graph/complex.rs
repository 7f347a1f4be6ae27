//! Complex functions, composed from real ones so that both devices share them.

use super::Lazy;
use crate::error::error;
use crate::op::Op;

/// `op` on complex operands, for the rows that have no complex arm.
pub(super) fn compose(op: &'static Op, _operands: &[&Lazy]) -> Lazy {
    error!(Value, "{} is not defined for complex numbers", op.name).into()
}
