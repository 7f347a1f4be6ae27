//! Comparisons, tests and operations on bits.

macro_rules! logic_rows {
    ($emit:path) => {
        $emit! {
            /// `x == y`.
            EQUAL = pub fn equal(x, y) -> Bool where Element, cost 1 {
                bool | integer | float | complex => x == y, "x == y";
            }
            /// `x < y`.
            LESS = pub fn less(x, y) -> Bool where Element, cost 1 {
                bool | integer | float => x < y, "x < y";
            }
            /// `x > y`.
            GREATER = pub fn greater(x, y) -> Bool where Element, cost 1 {
                bool | integer | float => x > y, "x > y";
            }
            /// Whether each element is NaN. A complex number is if either part is.
            ISNAN = pub fn isnan(x) -> Bool where Element, cost 1 {
                bool | integer => false, "false";
                float | complex => x.is_nan(), "is_nan(x)";
            }
            AND = fn bitwise_and(x, y) -> Same where Bits, cost 1 {
                bool | integer => x & y, "x & y";
            }
            OR = fn bitwise_or(x, y) -> Same where Bits, cost 1 {
                bool | integer => x | y, "x | y";
            }
            NOT = fn bitwise_invert(x) -> Same where Bits, cost 1 {
                bool => !x, "!x";
                integer => !x, "~x";
            }
        }
    };
}
pub(crate) use logic_rows;

logic_rows!(super::row::define_ops);
