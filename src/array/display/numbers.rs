//! The text of elements.

use num_complex::Complex64;

use crate::dtype::{DType, Scalar};

const DEFAULT_PRECISION: usize = 8;

/// Smaller magnitudes are printed with an exponent.
const SMALL: f64 = 1e-4;

/// So are all of an array's values, if the greatest is more than this many times the least.
const WIDE_RATIO: f64 = 1e3;

/// The elements of an array, all of one width, with their points in line.
pub(super) fn aligned(values: &[Scalar], precision: Option<usize>) -> Vec<String> {
    let dtype = values[0].dtype();
    if !dtype.is_inexact() {
        let words: Vec<_> = values.iter().map(|&value| alone(value, None)).collect();
        let width = if dtype == DType::Bool { "False".len() } else { widest(&words, String::len) };
        return words.iter().map(|word| format!("{word:>width$}")).collect();
    }
    let format = Floats { dtype: dtype.real(), precision: Some(precision.unwrap_or(DEFAULT_PRECISION)) };
    let (re, im): (Vec<_>, Vec<_>) =
        values.iter().map(|z| z.get::<Complex64>()).map(|z| (z.re, z.im)).unzip();
    let mut words = format.column(&re, "");
    if dtype.is_complex() {
        for (word, im) in words.iter_mut().zip(format.column(&im, "+")) {
            let (digits, padding) = im.split_at(im.trim_end().len());
            word.extend([digits, "j", padding]);
        }
    }
    words
}

/// The element of an array with no axes, which is printed as Python prints a number.
pub(super) fn alone(value: Scalar, precision: Option<usize>) -> String {
    let (format, z) = (Floats { dtype: value.dtype().real(), precision }, value.get::<Complex64>());
    match value.dtype() {
        DType::Bool => if value.get() { "True" } else { "False" }.into(),
        DType::U64 => value.get::<u64>().to_string(),
        dtype if !dtype.is_inexact() => value.get::<i64>().to_string(),
        dtype if !dtype.is_complex() => format.number(z.re, "", ".0"),
        _ if z.re.to_bits() == 0 => format.number(z.im, "", "") + "j",
        _ => format!("({}{}j)", format.number(z.re, "", ""), format.number(z.im, "+", "")),
    }
}

fn widest<T>(items: impl IntoIterator<Item = T>, width: impl Fn(T) -> usize) -> usize {
    items.into_iter().map(width).max().unwrap_or(0)
}

/// `plus` is the sign of what is not negative.
fn sign(x: f64, plus: &str) -> &str {
    if x.is_sign_negative() && !x.is_nan() { "-" } else { plus }
}

fn not_finite(x: f64, plus: &str) -> String {
    [sign(x, plus), if x.is_nan() { "nan" } else { "inf" }].concat()
}

/// A finite magnitude in decimal.
struct Digits {
    whole: String,
    fraction: String,
    exponent: Option<i32>,
}

impl Digits {
    fn new(x: f64, scientific: bool, places: Option<usize>) -> Self {
        let x = x.abs();
        let text = match (scientific, places) {
            (false, None) => format!("{x}"),
            (false, Some(places)) => format!("{x:.places$}"),
            (true, None) => format!("{x:e}"),
            (true, Some(places)) => format!("{x:.places$e}"),
        };
        let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, ""));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        Self {
            whole: whole.into(),
            fraction: fraction.trim_end_matches('0').into(),
            exponent: exponent.parse().ok(),
        }
    }

    /// The exponent, if there is one, with at least `digits` digits.
    fn suffix(&self, digits: usize) -> String {
        self.exponent.map_or_else(String::new, |exponent| format!("e{exponent:+0width$}", width = digits + 1))
    }
}

/// Prints floats of one type, which are held as `f64`s.
struct Floats {
    dtype: DType,
    /// The most digits after the point.
    precision: Option<usize>,
}

impl Floats {
    fn round(&self, x: f64) -> f64 {
        Scalar::new(x).cast(self.dtype).get()
    }

    /// The least magnitude that is printed with an exponent because the type lacks the digits.
    fn large(&self, for_f64: f64) -> f64 {
        match self.dtype {
            DType::Bf16 => 1e2,
            DType::F16 => 1e3,
            DType::F32 => 1e6,
            _ => for_f64,
        }
    }

    /// The fewest digits that tell `x` from the type's other values, or as many as the precision allows.
    fn digits(&self, x: f64, scientific: bool) -> Digits {
        // At a power of two, a tie that is rounded towards zero may be too far off while the other is not.
        let rounded = |places: usize| [x, x * (1.0 + f64::EPSILON)].map(|x| format!("{x:.places$e}").parse());
        let places = if self.dtype == DType::F64 { 0..0 } else { 0..9 };
        let shortest = places.flat_map(rounded).flatten().find(|&short| self.round(short) == x);
        let digits = Digits::new(shortest.unwrap_or(x), scientific, None);
        match self.precision {
            Some(precision) if digits.fraction.len() > precision => {
                Digits::new(x, scientific, Some(precision))
            }
            _ => digits,
        }
    }

    /// `whole` follows a number that has neither a fraction nor an exponent.
    fn number(&self, x: f64, plus: &str, whole: &str) -> String {
        if !x.is_finite() {
            return not_finite(x, plus);
        }
        let scientific = x != 0.0 && !(SMALL..self.large(1e16)).contains(&x.abs());
        let digits = self.digits(x, scientific);
        let point = match digits.fraction.is_empty() {
            false => ".",
            true if scientific => "",
            true => whole,
        };
        [sign(x, plus), &digits.whole, point, &digits.fraction, &digits.suffix(2)].concat()
    }

    fn column(&self, values: &[f64], plus: &str) -> Vec<String> {
        let finite = || values.iter().copied().filter(|x| x.is_finite());
        let magnitudes = || finite().filter(|&x| x != 0.0).map(f64::abs);
        let (least, greatest) =
            (magnitudes().fold(f64::INFINITY, f64::min), magnitudes().fold(0.0, f64::max));
        let scientific = greatest >= self.large(1e8)
            || least < self.round(SMALL)
            || self.round(greatest / least) > WIDE_RATIO;
        let all: Vec<_> = finite().map(|x| self.digits(x, scientific)).collect();
        let places = widest(&all, |digits| digits.fraction.len());
        let exponent_digits = widest(&all, |digits| digits.suffix(2).len().saturating_sub("e+".len()));
        let word = |&x: &f64| {
            if !x.is_finite() {
                return not_finite(x, plus);
            }
            let mut digits = self.digits(x, scientific);
            if scientific && digits.fraction.len() < places {
                digits = Digits::new(x, true, Some(places));
            }
            let fraction = &digits.fraction;
            let fraction =
                if scientific { format!("{fraction:0<places$}") } else { format!("{fraction:<places$}") };
            [sign(x, plus), &digits.whole, ".", &fraction, &digits.suffix(exponent_digits)].concat()
        };
        let words: Vec<_> = values.iter().map(word).collect();
        let width = widest(&words, String::len);
        words.iter().map(|word| format!("{word:>width$}")).collect()
    }
}
