//! Finding and measuring the regions of an image, as in `scipy.ndimage`.
//!
//! A measurement takes an image of any rank and any type that is not complex, and the [`Regions`] to measure. Sums are in
//! `f64` and have the same bits on every run. A NaN or infinite pixel spoils its own region only.

mod formulas;
mod group;
mod keys;
mod label;
mod measurements;
mod regions;
mod subject;

pub use label::{Connectivity, label, label_with};
pub use measurements::*;
pub use regions::{LabelList, Regions};
