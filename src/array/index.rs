//! Picking elements by index.

use super::{Expr, Operand};
use crate::dtype::{Element, Integer};
use crate::error::Site;

impl<T: Element> Expr<T> {
    /// The entries at `indices` along `axis`, which the indices' axes replace. Negative indices count from the end.
    #[track_caller]
    pub fn take<I: Integer>(&self, indices: impl Operand<I>, axis: isize) -> Self {
        Self::new("take", self.lazy.take(&indices.into_expr().lazy, axis, Some(Site::here("take"))))
    }
}
