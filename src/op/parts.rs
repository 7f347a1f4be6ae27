//! Signs, whole parts, complex parts and other facts of a number's representation.

use super::scalar;

macro_rules! parts_rows {
    ($emit:path) => {
        $emit! {
            /// The magnitude. A signed integer's `MIN` wraps to itself.
            #[doc(alias = "absolute", alias = "fabs")]
            ABS = pub fn abs(x) -> Real where Number, cost 1 {
                #[example(np("[-5, 5, i8::MIN]") => "[   5    5 -128]")]
                signed => x.wrapping_abs(), "x < 0 ? 0 - wrapping(x) : wrapping(x)";
                unsigned => x, "x";
                half => T::from_bits(x.to_bits() & 0x7fff), "T{u16(x.bits & 0x7fff)}";
                float => x.abs(), "fabs(x)";
            }
            /// -1, 0 or 1, or NaN for NaN. For a complex number other than 0, `x / |x|`.
            #[doc(alias = "signum")]
            SIGN = pub fn sign(x) -> Same where Number, cost 1 {
                #[example(np("[-3.0, -0.0, f64::NAN]") => "[-1.  0. nan]")]
                signed => x.signum(), "(x > 0) - (x < 0)";
                unsigned => x.min(1), "x != 0";
                float => if x == 0.0 { 0.0 } else { x.signum() }, "x > 0 ? T(1) : x < 0 ? T(-1) : x == 0 ? T(0) : x";
            }
            /// Whether the sign bit is set, as it is in `-0.0`.
            SIGNBIT = pub fn signbit(x) -> Bool where Real, cost 1 {
                #[example(np("[-3.0, -0.0, 0.0]") => "[ True  True False]")]
                signed => x < 0, "x < 0";
                unsigned => false, "false";
                half => x.is_sign_negative(), "x.bits >= 0x8000";
                float => x.is_sign_negative(), "signbit(x)";
            }
            /// The magnitude of `x` with the sign of `y`.
            COPYSIGN = pub fn copysign(x, y) -> Same where Float, cost 1 {
                #[example(np("[3.0, -3.0, 3.0]", "[-1.0, 1.0, -0.0]") => "[-3.  3. -3.]")]
                half => x.copysign(y), "T{u16((x.bits & 0x7fff) | (y.bits & 0x8000))}";
                float => x.copysign(y), "copysign(x, y)";
            }
            /// The float next to `x` in the direction of `y`.
            NEXTAFTER = pub fn nextafter(x, y) -> Same where Float, cost 4 {
                #[example(np("[1.0_f32, 1.0, 1.0]", "[2.0, 0.0, 1.0]") => "[1.0000001  0.99999994 1.        ]")]
                half => scalar::next_half(x, y), "ops::next_half(x, y)";
                float => libm::Libm::<T>::nextafter(x, y), "nextafter(x, y)";
            }
            /// Rounds down.
            FLOOR = pub fn floor(x) -> Same where Real, cost 1 {
                #[example(np("[-1.5, 1.5, -0.5]") => "[-2.  1. -1.]")]
                integer => x, "x";
                float => x.floor(), "floor(x)";
            }
            /// Rounds up.
            CEIL = pub fn ceil(x) -> Same where Real, cost 1 {
                #[example(np("[-1.5, 1.5, -0.5]") => "[-1.  2. -0.]")]
                integer => x, "x";
                float => x.ceil(), "ceil(x)";
            }
            /// Rounds towards zero.
            #[doc(alias = "fix")]
            TRUNC = pub fn trunc(x) -> Same where Real, cost 1 {
                #[example(np("[-1.5, 1.5, -0.5]") => "[-1.  1. -0.]")]
                integer => x, "x";
                float => x.trunc(), "trunc(x)";
            }
            /// Rounds to the nearest whole number, and halves to the even one. Complex numbers round each part.
            #[doc(alias = "rint", alias = "around")]
            ROUND = pub fn round(x) -> Same where Number, cost 1 {
                #[example(np("[0.5, 1.5, 2.5]") => "[0. 2. 2.]")]
                integer => x, "x";
                float => x.round_ties_even(), "rint(x)";
                complex => T::new(x.re.round_ties_even(), x.im.round_ties_even()), "T{rint(x.re), rint(x.im)}";
            }
            /// Replaces NaN with 0, and infinities with the type's finite extremes. Complex numbers have each part replaced.
            NAN_TO_NUM = pub fn nan_to_num(x) -> Same where Element, cost 2 {
                #[example(np("[1.5, f32::NAN, f32::NEG_INFINITY]") => "[ 1.5000000e+00  0.0000000e+00 -3.4028235e+38]")]
                bool | integer => x, "x";
                half => if x.is_nan() { T::ZERO } else { x.clamp(T::MIN, T::MAX) }, "is_nan(x) ? T{0} : T{u16(x.bits - isinf(cast<f32>(x)))}";
                float => if x.is_nan() { 0.0 } else { x.clamp(T::MIN, T::MAX) }, "x != x ? T(0) : fmin(fmax(x, -ops::largest<T>), ops::largest<T>)";
            }
            /// The real part.
            REAL = pub fn real(x) -> Real where Number, cost 1 {
                #[example(np("[Complex64::new(3.0, -4.0), Complex64::I, Complex64::ONE]") => "[3. 0. 1.]")]
                integer | half | float => x, "x";
                complex => x.re, "x.re";
            }
            /// The imaginary part.
            IMAG = pub fn imag(x) -> Real where Number, cost 1 {
                #[example(np("[Complex64::new(3.0, -4.0), Complex64::I, Complex64::ONE]") => "[-4.  1.  0.]")]
                integer | half | float => T::default(), "T{}";
                complex => x.im, "x.im";
            }
            /// The complex conjugate.
            #[doc(alias = "conjugate")]
            CONJ = pub fn conj(x) -> Same where Number, cost 1 {
                #[example(np("[Complex64::new(3.0, -4.0), Complex64::I, Complex64::ONE]") => "[3.+4.j 0.-1.j 1.-0.j]")]
                integer | half | float => x, "x";
                complex => x.conj(), "T{x.re, -x.im}";
            }
            COMPLEX = fn complex(x, y) -> Complex where Float, cost 1 {
                float => num_complex::Complex::new(x, y), "Complex<T>{x, y}";
            }
        }
    };
}
pub(crate) use parts_rows;

parts_rows!(super::row::define_ops);
