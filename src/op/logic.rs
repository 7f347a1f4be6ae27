//! Comparisons, tests and operations on bits.

macro_rules! logic_rows {
    ($emit:path) => {
        $emit! {
            /// `x == y`.
            EQUAL = pub fn equal(x, y) -> Bool where Element, cost 1 {
                #[example(np("[1.0, -0.0, f64::NAN]", "[2.0, 0.0, f64::NAN]") => "[False  True False]")]
                bool | integer | float | complex => x == y, "x == y";
            }
            /// `x != y`.
            NOT_EQUAL = pub fn not_equal(x, y) -> Bool where Element, cost 1 {
                #[example(np("[1.0, -0.0, f64::NAN]", "[2.0, 0.0, f64::NAN]") => "[ True False  True]")]
                bool | integer | float | complex => x != y, "x != y";
            }
            /// `x < y`. Complex numbers are ordered by real part, then imaginary.
            LESS = pub fn less(x, y) -> Bool where Element, cost 1 {
                #[example(np("[1.0, -0.0, f64::NAN]", "[2.0, 0.0, f64::NAN]") => "[ True False False]")]
                bool | integer | float => x < y, "x < y";
            }
            /// `x <= y`. Complex numbers are ordered by real part, then imaginary.
            LESS_EQUAL = pub fn less_equal(x, y) -> Bool where Element, cost 1 {
                #[example(np("[1.0, -0.0, f64::NAN]", "[2.0, 0.0, f64::NAN]") => "[ True  True False]")]
                bool | integer | float => x <= y, "x <= y";
            }
            /// `x > y`. Complex numbers are ordered by real part, then imaginary.
            GREATER = pub fn greater(x, y) -> Bool where Element, cost 1 {
                #[example(np("[2.0, 0.0, f64::NAN]", "[1.0, -0.0, f64::NAN]") => "[ True False False]")]
                bool | integer | float => x > y, "x > y";
            }
            /// `x >= y`. Complex numbers are ordered by real part, then imaginary.
            GREATER_EQUAL = pub fn greater_equal(x, y) -> Bool where Element, cost 1 {
                #[example(np("[2.0, 0.0, f64::NAN]", "[1.0, -0.0, f64::NAN]") => "[ True  True False]")]
                bool | integer | float => x >= y, "x >= y";
            }
            /// The greater of each pair; NaN if either is.
            MAXIMUM = pub fn maximum(x, y) -> Same where Element, cost 1 {
                #[example(np("[1.0, f64::NAN, f64::NAN]", "[2.0, 2.0, f64::NAN]") => "[ 2. nan nan]")]
                bool | integer => x.max(y), "x > y ? x : y";
                float => if x > y || x.is_nan() { x } else { y }, "x > y || x != x ? x : y";
            }
            /// The lesser of each pair; NaN if either is.
            MINIMUM = pub fn minimum(x, y) -> Same where Element, cost 1 {
                #[example(np("[1.0, f64::NAN, f64::NAN]", "[2.0, 2.0, f64::NAN]") => "[ 1. nan nan]")]
                bool | integer => x.min(y), "x < y ? x : y";
                float => if x < y || x.is_nan() { x } else { y }, "x < y || x != x ? x : y";
            }
            /// The greater of each pair; NaN only if both are.
            FMAX = pub fn fmax(x, y) -> Same where Element, cost 1 {
                #[example(np("[1.0, f64::NAN, f64::NAN]", "[2.0, 2.0, f64::NAN]") => "[ 2.  2. nan]")]
                bool | integer => x.max(y), "x > y ? x : y";
                float => if x > y || y.is_nan() { x } else { y }, "x > y || y != y ? x : y";
            }
            /// The lesser of each pair; NaN only if both are.
            FMIN = pub fn fmin(x, y) -> Same where Element, cost 1 {
                #[example(np("[1.0, f64::NAN, f64::NAN]", "[2.0, 2.0, f64::NAN]") => "[ 1.  2. nan]")]
                bool | integer => x.min(y), "x < y ? x : y";
                float => if x < y || y.is_nan() { x } else { y }, "x < y || y != y ? x : y";
            }
            /// Whether each element is NaN. A complex number is if either part is.
            ISNAN = pub fn isnan(x) -> Bool where Element, cost 1 {
                #[example(np("[1.0, f64::NEG_INFINITY, f64::NAN]") => "[False False  True]")]
                bool | integer => false, "false";
                float | complex => x.is_nan(), "is_nan(x)";
            }
            /// Whether each element is infinite. A complex number is if either part is.
            ISINF = pub fn isinf(x) -> Bool where Element, cost 1 {
                #[example(np("[1.0, f64::NEG_INFINITY, f64::NAN]") => "[False  True False]")]
                bool | integer => false, "false";
                float => x.is_infinite(), "isinf(x)";
                complex => x.re.is_infinite() || x.im.is_infinite(), "isinf(x.re) || isinf(x.im)";
            }
            /// Whether each element is neither infinite nor NaN.
            ISFINITE = pub fn isfinite(x) -> Bool where Element, cost 1 {
                #[example(np("[1.0, f64::NEG_INFINITY, f64::NAN]") => "[ True False False]")]
                bool | integer => true, "true";
                float => x.is_finite(), "isfinite(x)";
                complex => x.is_finite(), "isfinite(x.re) && isfinite(x.im)";
            }
            /// `x & y`.
            AND = pub fn bitwise_and(x, y) -> Same where Bits, cost 1 {
                #[example(np("[12, 12, -1]", "[10, 0, 5]") => "[8 0 5]")]
                bool | integer => x & y, "x & y";
            }
            /// `x | y`.
            OR = pub fn bitwise_or(x, y) -> Same where Bits, cost 1 {
                #[example(np("[12, 12, -1]", "[10, 0, 5]") => "[14 12 -1]")]
                bool | integer => x | y, "x | y";
            }
            /// `x ^ y`.
            XOR = pub fn bitwise_xor(x, y) -> Same where Bits, cost 1 {
                #[example(np("[12, 12, -1]", "[10, 0, 5]") => "[ 6 12 -6]")]
                bool | integer => x ^ y, "x ^ y";
            }
            /// `!x`: NumPy's `~`.
            #[doc(alias = "invert", alias = "bitwise_not")]
            NOT = pub fn bitwise_invert(x) -> Same where Bits, cost 1 {
                #[example(np("[0, 5, -1]") => "[-1 -6  0]")]
                bool => !x, "!x";
                integer => !x, "~x";
            }
            /// `x << y`. A `y` that is negative, or the type's width or more, shifts every bit out.
            #[doc(alias = "left_shift")]
            SHIFT_LEFT = pub fn bitwise_left_shift(x, y) -> Same where Integer, cost 1 {
                #[example(np("[1, 1, 1]", "[3, 31, 32]") => "[          8 -2147483648           0]")]
                integer => if (y as u64) < T::BITS.into() { x << y } else { 0 }, "u64(y) < 8 * sizeof(T) ? wrapping(x) << y : 0";
            }
            /// `x >> y`, which keeps the sign. A `y` that is negative, or the type's width or more, shifts every bit out.
            #[doc(alias = "right_shift")]
            SHIFT_RIGHT = pub fn bitwise_right_shift(x, y) -> Same where Integer, cost 1 {
                #[example(np("[-7, -7, 7]", "[1, 32, 32]") => "[-4 -1  0]")]
                signed => x >> (y as u64).min(u64::from(T::BITS) - 1), "x >> (u64(y) < 8 * sizeof(T) ? int(y) : int(8 * sizeof(T) - 1))";
                unsigned => if (y as u64) < T::BITS.into() { x >> y } else { 0 }, "y < 8 * sizeof(T) ? x >> y : 0";
            }
        }
    };
}
pub(crate) use logic_rows;

logic_rows!(super::row::define_ops);
