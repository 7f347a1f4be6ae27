//! Roots, exponentials and logarithms.

macro_rules! math_rows {
    ($emit:path) => {
        $emit! {
            /// The square root.
            SQRT = pub fn sqrt(x) -> Same where Inexact, cost 4 {
                float => x.sqrt(), "sqrt(x)";
            }
            /// The cube root.
            CBRT = pub fn cbrt(x) -> Same where Float, cost 8 {
                float => x.cbrt(), "cbrt(x)", series cbrt;
            }
            /// `sqrt(x² + y²)`, with no overflow or underflow on the way.
            HYPOT = pub fn hypot(x, y) -> Same where Float, cost 8 {
                float => x.hypot(y), "hypot(x, y)", series hypot;
            }
            /// `e` to the power `x`.
            EXP = pub fn exp(x) -> Same where Inexact, cost 8 {
                float => x.exp(), "exp(x)", series exp;
            }
            /// 2 to the power `x`.
            EXP2 = pub fn exp2(x) -> Same where Inexact, cost 8 {
                float => x.exp2(), "exp2(x)", series exp2;
            }
            /// `exp(x) - 1`, accurate near 0.
            EXPM1 = pub fn expm1(x) -> Same where Inexact, cost 8 {
                float => x.exp_m1(), "expm1(x)", series expm1;
            }
            /// The natural logarithm.
            #[doc(alias = "ln")]
            LOG = pub fn log(x) -> Same where Inexact, cost 8 {
                float => x.ln(), "log(x)", series log;
            }
            /// The logarithm to base 2.
            LOG2 = pub fn log2(x) -> Same where Inexact, cost 8 {
                float => x.log2(), "log2(x)", series log2;
            }
            /// The logarithm to base 10.
            LOG10 = pub fn log10(x) -> Same where Inexact, cost 8 {
                float => x.log10(), "log10(x)", series log10;
            }
            /// `log(1 + x)`, accurate near 0.
            LOG1P = pub fn log1p(x) -> Same where Inexact, cost 8 {
                float => x.ln_1p(), "log1p(x)", series log1p;
            }
            /// The error function.
            ERF = pub fn erf(x) -> Same where Float, cost 10 {
                float => libm::Libm::<T>::erf(x), "erf(x)", series erf;
            }
        }
    };
}
pub(crate) use math_rows;

math_rows!(super::row::define_ops);
