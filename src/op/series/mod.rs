//! Elementary functions with no branch or call, so that loops over them vectorise.
//!
//! Each reduces its argument and sums a series, to as many terms as its type needs. It gives NaN for the arguments
//! that it does not cover, which then go to the row's own body.

mod circular;
mod exponential;
mod logarithm;
mod precision;

pub use circular::*;
pub use exponential::*;
pub use logarithm::*;
