//! Measurements of the regions of an image, as in `scipy.ndimage`.

mod keys;
mod measurements;
mod regions;

pub use measurements::center_of_mass;
pub use regions::{LabelList, Regions};
