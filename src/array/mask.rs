//! Picking elements by a mask.

use super::{Array, AsExpr, Expr};
use crate::dtype::{DType, Element};
use crate::error::{Result, Site, ensure};
use crate::graph::{self, Lazy};

impl<T: Element> Expr<T> {
    /// The entries where `mask` holds. The mask has the shape of the leading axes, which the result has as one.
    ///
    /// It waits for the device, since the data decides the shape.
    ///
    /// NumPy: `x[mask]`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[3_i32, -1, 4, -5], [2, 2])?;
    /// assert_eq!(x.compress(x.greater(0))?.to_vec()?, [3, 4]);
    /// assert_eq!(x.compress(x.sum(1).less(0))?.to_vec()?, [4, -5]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the mask has another shape, and as for [`eval`](Self::eval).
    #[doc(alias = "masked_select", alias = "extract")]
    #[track_caller]
    pub fn compress(&self, mask: impl AsExpr<Element = bool>) -> Result<Array<T>> {
        let site = Site::here("compress");
        site.blame(|| Array::evaluate(&self.lazy.compress(&mask.as_expr().lazy)?))
    }

    /// For each axis, the indices of the elements that are not zero, in row-major order.
    ///
    /// It waits for the device, since the data decides the shape.
    ///
    /// NumPy: `np.nonzero(x)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let indices = Device::cpu().array(&[0, 7, 9, 0], [2, 2])?.nonzero()?;
    /// assert_eq!((indices[0].to_vec()?, indices[1].to_vec()?), (vec![0, 1], vec![1, 0]));
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are no axes, and as for [`eval`](Self::eval).
    #[doc(alias = "argwhere", alias = "flatnonzero")]
    #[track_caller]
    pub fn nonzero(&self) -> Result<Vec<Array<i64>>> {
        Site::here("nonzero").blame(|| {
            let (shape, mask) = (self.shape()?, self.lazy.reusable().cast(DType::Bool));
            ensure!(
                !shape.is_empty(),
                Shape,
                "an array with no axes has no indices; reshape it to [1] first"
            );
            let mut rest = mask.true_positions(mask.count_true()?);
            let mut indices = Vec::new();
            for &extent in shape[1..].iter().rev() {
                let (extent, flat) = (rest.constant(extent as u64), rest);
                rest = &flat / &extent;
                indices.push(flat - &rest * extent);
            }
            all_evaluated(&indices.into_iter().chain([rest]).rev().collect::<Vec<_>>())
        })
    }
}

fn all_evaluated<T: Element>(expressions: &[Lazy]) -> Result<Vec<Array<T>>> {
    let mut roots = expressions.iter().map(|lazy| lazy.node().cloned()).collect::<Result<Vec<_>>>()?;
    graph::evaluate(&mut roots)?;
    Ok(roots.into_iter().map(Array::new).collect())
}
