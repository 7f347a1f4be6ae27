//! Connected components.

use crate::array::{Array, Operand};
use crate::dtype::{DType, Element};
use crate::error::{Result, Site, ensure};
use crate::graph::{Lazy, data, fetch};
use crate::op::Reducer;

/// Which pixels are neighbours.
///
/// SciPy: the `structure` of `ndimage.label`.
///
/// ```
/// # use cuarray::prelude::*;
/// use ndimage::{Connectivity, label_with};
/// let diagonal = Device::cpu().eye::<bool>(3)?;
/// assert_eq!(label_with(&diagonal, Connectivity::Faces)?.1, 3);
/// assert_eq!(label_with(&diagonal, Connectivity::Full)?.1, 1);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Connectivity {
    /// Those one step apart along one axis: 4 in a plane, and 6 in a volume. This is SciPy's default.
    #[default]
    Faces,
    /// Those that share a face, an edge or a corner: 8 in a plane, and 26 in a volume.
    Full,
}

/// Numbers the groups of non-zero pixels that are connected through [faces](Connectivity::Faces), and counts them.
///
/// The background is 0. Groups are numbered from 1 in the row-major order of their first pixels, as SciPy numbers
/// them. The mask has any rank and type. The call waits for the device.
///
/// SciPy: `ndimage.label(mask)`.
///
/// ```
/// # use cuarray::prelude::*;
/// let image = Device::cpu().array(&[0.9_f32, 0.1, 0.8, 0.2, 0.7, 0.6], [2, 3])?;
/// let (labels, count) = ndimage::label(image.greater(0.5))?;
/// assert_eq!((labels.to_vec()?, count), (vec![1, 0, 2, 0, 2, 2], 2));
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// If there are more groups than an `i32` can number, and as for [`Expr::eval`](crate::Expr::eval).
#[doc(alias = "connected_components")]
#[track_caller]
pub fn label<T: Element>(mask: impl Operand<T>) -> Result<(Array<i32>, usize)> {
    Site::here("label").blame(|| number(&mask.into_expr().lazy, Connectivity::Faces))
}

/// Like [`label`], with a choice of neighbours.
///
/// SciPy: `ndimage.label(mask, np.ones((3, 3)))`, for `Full` in a plane.
///
/// ```
/// # use cuarray::prelude::*;
/// let mask = Device::cpu().array(&[1, 0, 1, 0, 1, 1], [2, 3])?;
/// let (labels, count) = ndimage::label_with(&mask, ndimage::Connectivity::Full)?;
/// assert_eq!((labels.to_vec()?, count), (vec![1, 0, 1, 0, 1, 1], 1));
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// As for [`label`].
#[track_caller]
pub fn label_with<T: Element>(
    mask: impl Operand<T>,
    connectivity: Connectivity,
) -> Result<(Array<i32>, usize)> {
    Site::here("label_with").blame(|| number(&mask.into_expr().lazy, connectivity))
}

fn number(mask: &Lazy, connectivity: Connectivity) -> Result<(Array<i32>, usize)> {
    let (node, numbers) = (mask.node()?, mask.components(connectivity == Connectivity::Full));
    // At most every other pixel is a group. Past that size, a number that does not fit becomes negative.
    let can_overflow = node.size().div_ceil(2) > i32::MAX as usize;
    let numbers = if can_overflow { numbers.minimum(&numbers.constant(u32::MAX)) } else { numbers };
    let labels = data(&numbers.cast(DType::I32))?;
    let axes = (0..node.shape.len()).collect();
    let greatest = Lazy::from(labels.clone()).cast(DType::U32).reduce(Reducer::Max, axes, false, None);
    let count = fetch::<u32>(&greatest)?[0] as usize;
    ensure!(count <= i32::MAX as usize, Value, "the mask has more than {} components", i32::MAX);
    Ok((Array::new(labels), count))
}
