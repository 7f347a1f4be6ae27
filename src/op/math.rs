//! Roots, exponentials and logarithms.

macro_rules! math_rows {
    ($emit:path) => {
        $emit! {
            /// The square root.
            SQRT = pub fn sqrt(x) -> Same where Inexact, cost 4 {
                #[example(np("[2.25, -0.0, -1.0]") => "[ 1.5 -0.   nan]")]
                float => x.sqrt(), "sqrt(x)";
            }
            /// The cube root.
            CBRT = pub fn cbrt(x) -> Same where Float, cost 8 {
                #[example(np("[27.0, -8.0, 0.125]") => "[ 3.  -2.   0.5]")]
                float => x.cbrt(), "cbrt(x)", series cbrt;
            }
            /// `sqrt(x² + y²)`, with no overflow or underflow on the way.
            HYPOT = pub fn hypot(x, y) -> Same where Float, cost 8 {
                #[example(np("[3.0, 3e200, f64::INFINITY]", "[4.0, 4e200, f64::NAN]") => "[5.e+000 5.e+200     inf]")]
                float => x.hypot(y), "hypot(x, y)", series hypot;
            }
            /// `e` to the power `x`.
            EXP = pub fn exp(x) -> Same where Inexact, cost 8 {
                #[example(np("[1.0, f64::NEG_INFINITY, 710.0]") => "[2.71828183 0.                inf]")]
                float => x.exp(), "exp(x)", series exp;
            }
            /// 2 to the power `x`.
            EXP2 = pub fn exp2(x) -> Same where Inexact, cost 8 {
                #[example(np("[3.0, -1.0, 1024.0]") => "[8.  0.5 inf]")]
                float => x.exp2(), "exp2(x)", series exp2;
            }
            /// `exp(x) - 1`, accurate near 0.
            EXPM1 = pub fn expm1(x) -> Same where Inexact, cost 8 {
                #[example(np("[1e-20, 0.0, f64::NEG_INFINITY]") => "[ 1.e-20  0.e+00 -1.e+00]")]
                float => x.exp_m1(), "expm1(x)", series expm1;
            }
            /// The natural logarithm.
            #[doc(alias = "ln")]
            LOG = pub fn log(x) -> Same where Inexact, cost 8 {
                #[example(np("[1.0, 0.0, -1.0]") => "[  0. -inf  nan]")]
                float => x.ln(), "log(x)", series log;
            }
            /// The logarithm to base 2.
            LOG2 = pub fn log2(x) -> Same where Inexact, cost 8 {
                #[example(np("[8.0, 0.5, 0.0]") => "[  3.  -1. -inf]")]
                float => x.log2(), "log2(x)", series log2;
            }
            /// The logarithm to base 10.
            LOG10 = pub fn log10(x) -> Same where Inexact, cost 8 {
                #[example(np("[1000.0, 0.01, 0.0]") => "[  3.  -2. -inf]")]
                float => x.log10(), "log10(x)", series log10;
            }
            /// `log(1 + x)`, accurate near 0.
            LOG1P = pub fn log1p(x) -> Same where Inexact, cost 8 {
                #[example(np("[1e-20, -1.0, -2.0]") => "[1.e-20   -inf    nan]")]
                float => x.ln_1p(), "log1p(x)", series log1p;
            }
            /// The error function.
            ERF = pub fn erf(x) -> Same where Float, cost 10 {
                #[example(special("[0.0, 1.0, f64::NEG_INFINITY]") => "[ 0.          0.84270079 -1.        ]")]
                float => libm::Libm::<T>::erf(x), "erf(x)", series erf;
            }
        }
    };
}
pub(crate) use math_rows;

math_rows!(super::row::define_ops);
