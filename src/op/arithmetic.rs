//! Arithmetic.

macro_rules! arithmetic_rows {
    ($emit:path) => {
        $emit! {
            ADD = fn add(x, y) -> Same where Number, cost 1 {
                integer => x.wrapping_add(y), "wrapping(x) + wrapping(y)";
                float | complex => x + y, "x + y";
            }
            SUBTRACT = fn subtract(x, y) -> Same where Number, cost 1 {
                integer => x.wrapping_sub(y), "wrapping(x) - wrapping(y)";
                float | complex => x - y, "x - y";
            }
            MULTIPLY = fn multiply(x, y) -> Same where Number, cost 1 {
                integer => x.wrapping_mul(y), "wrapping(x) * wrapping(y)";
                float | complex => x * y, "x * y";
            }
            DIVIDE = fn divide(x, y) -> Same where Number, cost 4 {
                float => x / y, "x / y";
            }
            NEGATIVE = fn negative(x) -> Same where Number, cost 1 {
                integer => x.wrapping_neg(), "0 - wrapping(x)";
                float | complex => -x, "-x";
            }
            /// `x * x`.
            SQUARE = pub fn square(x) -> Same where Number, cost 1 {
                integer => x.wrapping_mul(x), "wrapping(x) * wrapping(x)";
                float | complex => x * x, "x * x";
            }
            /// The greater of each pair; NaN if either is.
            MAXIMUM = pub fn maximum(x, y) -> Same where Element, cost 1 {
                bool | integer => x.max(y), "x > y ? x : y";
                float => if x > y || x.is_nan() { x } else { y }, "x > y || x != x ? x : y";
            }
            /// The lesser of each pair; NaN if either is.
            MINIMUM = pub fn minimum(x, y) -> Same where Element, cost 1 {
                bool | integer => x.min(y), "x < y ? x : y";
                float => if x < y || x.is_nan() { x } else { y }, "x < y || x != x ? x : y";
            }
            /// The real part.
            REAL = pub fn real(x) -> Real where Number, cost 1 {
                integer | float => x, "x";
                complex => x.re, "x.re";
            }
            /// The imaginary part.
            IMAG = pub fn imag(x) -> Real where Number, cost 1 {
                integer | float => T::default(), "0";
                complex => x.im, "x.im";
            }
            COMPLEX = fn complex(x, y) -> Complex where Float, cost 1 {
                float => num_complex::Complex::new(x, y), "Complex<T>{x, y}";
            }
        }
    };
}
pub(crate) use arithmetic_rows;

arithmetic_rows!(super::row::define_ops);
