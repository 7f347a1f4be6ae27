//! Linear algebra.

use super::{AsExpr, Expr};
use crate::dtype::Number;

impl<T: Number> Expr<T> {
    /// The matrix product. The last two axes of each operand are its matrices, and the others broadcast. A vector is
    /// one row on the left or one column on the right, and that axis is not in the result.
    ///
    /// On a GPU, floats and complex numbers go through cuBLAS, which is loaded at the first use. `f32` keeps its full
    /// precision, half precision is summed in `f32`, and integers wrap. Transposes and blocks of arrays are not copied.
    ///
    /// NumPy: `x @ other`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let a = Device::cpu().array(&[1.0, 2.0, 3.0, 4.0], [2, 2])?;
    /// assert_eq!(a.matmul(a.t()).to_vec()?, [5.0, 11.0, 11.0, 25.0]);
    /// assert_eq!(a.matmul(a.slice(s![0])).to_vec()?, [5.0, 11.0]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if an operand has no axes, the shapes do not align, or cuBLAS is needed and missing.
    #[doc(alias = "dot", alias = "gemm")]
    #[track_caller]
    pub fn matmul(&self, other: impl AsExpr<Element = T>) -> Self {
        Self::new("matmul", self.lazy.matmul(&other.as_expr().lazy))
    }
}
