//! Roots, exponentials and trigonometry.

macro_rules! math_rows {
    ($emit:path) => {
        $emit! {
            /// The square root.
            SQRT = pub fn sqrt(x) -> Same where Inexact, cost 4 {
                float => x.sqrt(), "sqrt(x)";
            }
            /// `sqrt(x² + y²)`, with no overflow or underflow on the way.
            HYPOT = pub fn hypot(x, y) -> Same where Float, cost 8 {
                float => x.hypot(y), "hypot(x, y)";
            }
        }
    };
}
pub(crate) use math_rows;

math_rows!(super::row::define_ops);
