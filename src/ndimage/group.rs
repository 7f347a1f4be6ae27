//! Regions that one fold measures, and the folds.

use crate::dtype::{DType, Scalar};
use crate::error::{Result, error};
use crate::graph::{Lazy, Node};
use crate::layout::View;
use crate::op::Reducer;

/// Its folds take values of the image's shape, and give a result for each slot: with no axis if it is `Masked`.
#[derive(Clone)]
pub(super) enum Group {
    /// One slot, of the pixels that are not skipped.
    Masked { skip: Option<Lazy> },
    /// `count` slots, of the pixels whose key names them.
    Keyed { keys: Lazy, count: usize },
}

impl Group {
    pub fn masked(inside: Lazy) -> Self {
        Self::Masked { skip: Some(inside.bitwise_invert()) }
    }

    pub fn slots(&self) -> usize {
        if let Self::Keyed { count, .. } = self { *count } else { 1 }
    }

    /// Broadcast to an image once, so that every fold gets the same node.
    pub fn over(&self, shape: &[usize]) -> Result<Self> {
        let broadcast = |labels: &Lazy| -> Result<Lazy> {
            let from = &labels.node()?.shape;
            let view = View::broadcast(from, shape).map_err(|_| {
                error!(Shape, "labels of shape {from:?} do not broadcast to the image's shape {shape:?}")
            })?;
            Ok(if **from == *shape { labels.reusable() } else { labels.view(|_| Ok(view)) })
        };
        Ok(match self {
            Self::Masked { skip } => Self::Masked { skip: skip.as_ref().map(broadcast).transpose()? },
            Self::Keyed { keys, count } => Self::Keyed { keys: broadcast(keys)?, count: *count },
        })
    }

    /// Any reducer for a `Masked` group, and otherwise those of the device's segment loop. The result's type may be wider.
    pub fn fold(&self, reducer: Reducer, values: &Lazy) -> Lazy {
        values.then(|node| {
            Ok(match self {
                Self::Masked { skip } => {
                    let axes = (0..node.shape.len()).collect();
                    values.cast(node.dtype.working()).reduce(reducer, axes, false, skip.as_ref())
                }
                Self::Keyed { keys, count } => {
                    let is_located = matches!(reducer, Reducer::ArgMin | Reducer::ArgMax);
                    let is_narrow = is_located && node.dtype.working() == DType::F32;
                    let dtype = if is_narrow { DType::F32 } else { node.dtype.widest() };
                    values.cast(dtype).segment(reducer, keys, *count)
                }
            })
        })
    }

    /// How many of the image's pixels each slot has.
    pub fn area(&self, image: &Node) -> Result<Lazy> {
        let device = image.device()?;
        Ok(match self {
            Self::Masked { skip: None } => Lazy::full(device, &[], Scalar::new(image.size() as i64)),
            Self::Masked { .. } => {
                self.fold(Reducer::Sum, &Lazy::full(device, &image.shape, Scalar::new(true)))
            }
            Self::Keyed { keys, count } => keys.placed_on(device).count_keys(*count),
        })
    }

    /// Each pixel's entry of a result. That of a pixel in no slot is arbitrary.
    pub fn at_pixels(&self, result: &Lazy) -> Lazy {
        match self {
            Self::Masked { .. } => result.clone(),
            Self::Keyed { count: 0, .. } => result.constant(0),
            Self::Keyed { keys, .. } => result.take(keys, 0, None),
        }
    }

    /// Each pixel's slot, or the number of slots if it is in none.
    pub fn keys(&self, image: &Node) -> Result<Lazy> {
        Ok(match self {
            Self::Masked { skip: None } => Lazy::full(image.device()?, &image.shape, Scalar::new(0_i64)),
            Self::Masked { skip: Some(skip) } => skip.cast(DType::I64),
            Self::Keyed { keys, count } => clamp_keys(keys, *count),
        })
    }
}

/// Makes every key outside `0..count` equal to `count`.
pub(super) fn clamp_keys(keys: &Lazy, count: usize) -> Lazy {
    let unsigned = keys.cast(DType::U64);
    unsigned.minimum(&unsigned.constant(count as u64)).cast(DType::I64)
}
