//! Arithmetic.

use super::scalar;

macro_rules! arithmetic_rows {
    ($emit:path) => {
        $emit! {
            /// `x + y`. Integers wrap.
            ADD = pub fn add(x, y) -> Same where Number, cost 1 {
                #[example(np("[1_u8, 200, 255]", "[2, 55, 1]") => "[  3 255   0]")]
                integer => x.wrapping_add(y), "wrapping(x) + wrapping(y)";
                float | complex => x + y, "x + y";
            }
            /// `x - y`. Integers wrap.
            SUBTRACT = pub fn subtract(x, y) -> Same where Number, cost 1 {
                #[example(np("[3_u8, 0, 5]", "[1, 1, 5]") => "[  2 255   0]")]
                integer => x.wrapping_sub(y), "wrapping(x) - wrapping(y)";
                float | complex => x - y, "x - y";
            }
            // `x - y`, for a feature of two points. A fold with it in its terms need only be as accurate as `cdist`.
            SEPARATION = fn separation(x, y) -> Same where Float, cost 1 {
                float => x - y, "x - y";
            }
            /// `x * y`. Integers wrap.
            MULTIPLY = pub fn multiply(x, y) -> Same where Number, cost 1 {
                #[example(np("[2_i8, 16, -128]", "[3, 16, -1]") => "[   6    0 -128]")]
                integer => x.wrapping_mul(y), "wrapping(x) * wrapping(y)";
                float | complex => x * y, "x * y";
            }
            /// `x / y`. For integers this is [`floor_divide`](Self::floor_divide).
            #[doc(alias = "true_divide")]
            DIVIDE = pub fn divide(x, y) -> Same where Number, cost 4 {
                #[example(np("[1.0, -1.0, 0.0]", "[4.0, 0.0, 0.0]") => "[0.25 -inf  nan]")]
                integer => scalar::divmod(x, y).0, "ops::divmod(x, y).quotient";
                float => x / y, "x / y";
            }
            /// The quotient rounded down: NumPy's `//`. An integer divided by 0 gives 0, and `MIN / -1` wraps.
            FLOOR_DIVIDE = pub fn floor_divide(x, y) -> Same where Real, cost 12 {
                #[example(np("[7, -7, 7]", "[2, 2, 0]") => "[ 3 -4  0]")]
                integer => scalar::divmod(x, y).0, "ops::divmod(x, y).quotient";
                float => scalar::float_divmod(x, y).0, "ops::float_divmod(x, y).quotient";
            }
            /// `x % y`: what [`floor_divide`](Self::floor_divide) leaves, with the sign of `y`. An integer `y` of 0 gives 0.
            #[doc(alias = "mod")]
            REMAINDER = pub fn remainder(x, y) -> Same where Real, cost 10 {
                #[example(np("[-7, 7, 7]", "[3, -3, 0]") => "[ 2 -2  0]")]
                integer => scalar::divmod(x, y).1, "ops::divmod(x, y).remainder";
                float => scalar::float_divmod(x, y).1, "ops::float_divmod(x, y).remainder";
            }
            /// The remainder with the sign of `x`, as Rust's `%` gives on scalars. An integer `y` of 0 gives 0.
            FMOD = pub fn fmod(x, y) -> Same where Real, cost 10 {
                #[example(np("[-7, 7, 7]", "[3, -3, 0]") => "[-1  1  0]")]
                integer => x.checked_rem(y).unwrap_or(0), "y == 0 || (is_signed<T> && y == T(-1)) ? 0 : x % y";
                float => x % y, "fmod(x, y)";
            }
            /// `1 / x`.
            RECIPROCAL = pub fn reciprocal(x) -> Same where Inexact, cost 4 {
                #[example(np("[4.0, -0.0, f64::INFINITY]") => "[0.25 -inf 0.  ]")]
                float => 1.0 / x, "1 / x";
            }
            /// `-x`. Integers wrap.
            NEGATIVE = pub fn negative(x) -> Same where Number, cost 1 {
                #[example(np("[5, -5, i8::MIN]") => "[  -5    5 -128]")]
                integer => x.wrapping_neg(), "0 - wrapping(x)";
                half => -x, "T{u16(x.bits ^ 0x8000)}";
                float | complex => -x, "-x";
            }
            /// `x * x`.
            SQUARE = pub fn square(x) -> Same where Number, cost 1 {
                #[example(np("[3_u8, 15, 16]") => "[  9 225   0]")]
                integer => x.wrapping_mul(x), "wrapping(x) * wrapping(x)";
                float | complex => x * x, "x * x";
            }
            // `Lazy::pow` refuses negative integer exponents.
            POWER = fn power(x, y) -> Same where Number, cost 12 {
                integer => scalar::power(x, y as u64, 1, T::wrapping_mul), "ops::power(wrapping(x), u64(y), wrapping(T(1)))";
                float => x.powf(y), "pow(x, y)", series pow;
            }
            // `x` to the power `|y.re|` by repeated multiplication, for a whole `y.re` that fits a byte.
            WHOLE_POWER = fn whole_power(x, y) -> Same where Inexact, cost 12 {
                complex => scalar::power(x, u64::from(y.re.abs() as u8), T::ONE, |a, b| a * b), "ops::power(x, cast<u8>(fabs(y.re)), T{1, 0})";
            }
            // `x * y + z`, rounded once.
            MULTIPLY_ADD = fn multiply_add(x, y, z) -> Same where Float, cost 1 {
                float => x.mul_add(y, z), "fma(x, y, z)";
            }
        }
    };
}
pub(crate) use arithmetic_rows;

arithmetic_rows!(super::row::define_ops);
