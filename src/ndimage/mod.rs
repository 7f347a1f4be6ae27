//! Measurements of the regions of an image, as in `scipy.ndimage`.
//!
//! Each takes an image of any rank and any type that is not complex, and the [`Regions`] to measure. Sums are in
//! `f64` and have the same bits on every run. A NaN or infinite pixel spoils its own region only.

mod formulas;
mod group;
mod keys;
mod measurements;
mod regions;

pub use measurements::*;
pub use regions::{LabelList, Regions};
