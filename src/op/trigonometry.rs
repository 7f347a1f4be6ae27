//! Circular and hyperbolic functions.

use std::f64::consts::PI;

// The standard library's inverse hyperbolic functions overflow or lose digits near the ends of their domains.
use libm::Libm;

macro_rules! trigonometry_rows {
    ($emit:path) => {
        $emit! {
            /// The sine of an angle in radians.
            SIN = pub fn sin(x) -> Same where Inexact, cost 10 {
                #[example(np("[-0.0, 1.0, f64::INFINITY]") => "[-0.          0.84147098         nan]")]
                float => x.sin(), "sin(x)", series sin;
            }
            /// The cosine of an angle in radians.
            COS = pub fn cos(x) -> Same where Inexact, cost 10 {
                #[example(np("[0.0, 1.0, f64::INFINITY]") => "[1.         0.54030231        nan]")]
                float => x.cos(), "cos(x)", series cos;
            }
            /// The tangent of an angle in radians.
            TAN = pub fn tan(x) -> Same where Inexact, cost 12 {
                #[example(np("[-0.0, 1.57, 1.58]") => "[  -0.        1255.7655915 -108.6492036]")]
                float => x.tan(), "tan(x)", series tan;
            }
            /// The inverse sine.
            #[doc(alias = "arcsin")]
            ASIN = pub fn asin(x) -> Same where Inexact, cost 10 {
                #[example(np("[0.0, 1.0, 2.0]") => "[0.         1.57079633        nan]")]
                float => x.asin(), "asin(x)", series asin;
            }
            /// The inverse cosine.
            #[doc(alias = "arccos")]
            ACOS = pub fn acos(x) -> Same where Inexact, cost 10 {
                #[example(np("[1.0, -1.0, 2.0]") => "[0.         3.14159265        nan]")]
                float => x.acos(), "acos(x)", series acos;
            }
            /// The inverse tangent.
            #[doc(alias = "arctan")]
            ATAN = pub fn atan(x) -> Same where Inexact, cost 10 {
                #[example(np("[0.0, 1.0, f64::INFINITY]") => "[0.         0.78539816 1.57079633]")]
                float => x.atan(), "atan(x)", series atan;
            }
            /// The angle, from -π to π, of the point with ordinate `self` and abscissa `x`.
            #[doc(alias = "arctan2")]
            ATAN2 = pub fn atan2(y, x) -> Same where Float, cost 12 {
                #[example(np("[1.0, 0.0, -0.0]", "[0.0, -1.0, -1.0]") => "[ 1.57079633  3.14159265 -3.14159265]")]
                float => y.atan2(x), "atan2(y, x)", series atan2;
            }
            /// The angle from the positive real axis, from -π to π.
            #[doc(alias = "arg")]
            ANGLE = pub fn angle(x) -> Real where Inexact, cost 12 {
                #[example(np("[Complex64::I, Complex64::ONE, Complex64::new(-1.0, 0.0)]") => "[1.57079633 0.         3.14159265]")]
                float => T::atan2(0.0, x), "atan2(T(0), x)";
                complex => x.arg(), "atan2(x.im, x.re)", series angle;
            }
            /// The hyperbolic sine.
            SINH = pub fn sinh(x) -> Same where Inexact, cost 10 {
                #[example(np("[0.0, -1.0, 711.0]") => "[ 0.         -1.17520119         inf]")]
                float => x.sinh(), "sinh(x)", series sinh;
            }
            /// The hyperbolic cosine.
            COSH = pub fn cosh(x) -> Same where Inexact, cost 10 {
                #[example(np("[0.0, -1.0, -711.0]") => "[1.         1.54308063        inf]")]
                float => x.cosh(), "cosh(x)", series cosh;
            }
            /// The hyperbolic tangent.
            TANH = pub fn tanh(x) -> Same where Inexact, cost 10 {
                #[example(np("[0.0, 1.0, -711.0]") => "[ 0.          0.76159416 -1.        ]")]
                float => x.tanh(), "tanh(x)", series tanh;
            }
            /// The inverse hyperbolic sine.
            #[doc(alias = "arcsinh")]
            ASINH = pub fn asinh(x) -> Same where Inexact, cost 12 {
                #[example(np("[0.0, -1.0, 1e300]") => "[  0.          -0.88137359 691.46867508]")]
                float => Libm::<T>::asinh(x), "asinh(x)", series asinh;
            }
            /// The inverse hyperbolic cosine.
            #[doc(alias = "arccosh")]
            ACOSH = pub fn acosh(x) -> Same where Inexact, cost 12 {
                #[example(np("[1.0, 2.0, 0.5]") => "[0.        1.3169579       nan]")]
                float => if x < 1.0 { T::NAN } else { Libm::<T>::acosh(x) }, "acosh(x)", series acosh;
            }
            /// The inverse hyperbolic tangent.
            #[doc(alias = "arctanh")]
            ATANH = pub fn atanh(x) -> Same where Inexact, cost 12 {
                #[example(np("[0.5, 1.0, 2.0]") => "[0.54930614        inf        nan]")]
                float => Libm::<T>::atanh(x), "atanh(x)", series atanh;
            }
            /// Degrees as radians.
            #[doc(alias = "radians")]
            DEG2RAD = pub fn deg2rad(x) -> Same where Float, cost 1 {
                #[example(np("[0.0, -90.0, 720.0]") => "[ 0.         -1.57079633 12.56637061]")]
                float => x * (PI as T / 180.0), "x * (ops::pi<T> / 180)";
            }
            /// Radians as degrees.
            #[doc(alias = "degrees")]
            RAD2DEG = pub fn rad2deg(x) -> Same where Float, cost 1 {
                #[example(np("[0.0, 1.0, std::f64::consts::PI]") => "[  0.          57.29577951 180.        ]")]
                float => x * (180.0 / PI as T), "x * (180 / ops::pi<T>)";
            }
        }
    };
}
pub(crate) use trigonometry_rows;

trigonometry_rows!(super::row::define_ops);
