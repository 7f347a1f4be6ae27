//! Reads the results that `tests/fixtures/generate.py` took from NumPy, and compares with them.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::sync::LazyLock;

use bytemuck::checked::{self, CheckedBitPattern};
use cuarray::{DType, Element, Expr, Result, bf16, eval, f16};

/// The records of one file, by key.
pub type File = LazyLock<BTreeMap<String, Record>>;

macro_rules! files {
    ($($name:ident $path:literal),*) => {$(
        pub static $name: File = LazyLock::new(|| parse(include_bytes!(concat!("../fixtures/", $path))));
    )*};
}
files!(UNARY "unary.gz", BINARY "binary.gz", POWER "power.gz", CASTS "casts.gz", REDUCTIONS "reductions.gz", ORDER "order.gz");
files!(MEASUREMENTS "measurements.gz", HISTOGRAMS "histograms.gz", COMPONENTS "components.gz");
files!(DISTANCES "distances.gz");

pub struct Record {
    dtype: String,
    bytes: Vec<u8>,
}

fn parse(compressed: &[u8]) -> BTreeMap<String, Record> {
    let mut stream = BufReader::new(flate2::read::GzDecoder::new(compressed));
    let mut records = BTreeMap::new();
    while let Some(line) = stream.by_ref().lines().next() {
        let line = line.unwrap();
        let [key, dtype, len] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("bad header: {line}") };
        let mut bytes = vec![0; len.parse().unwrap()];
        stream.read_exact(&mut bytes).unwrap();
        records.insert(key.to_owned(), Record { dtype: dtype.to_owned(), bytes });
    }
    records
}

/// An element that can be read from a fixture: any.
pub trait Stored: Element + CheckedBitPattern {}
impl<T: Element + CheckedBitPattern> Stored for T {}

/// How close a result must be. Integers and `bool` are always exact, and any NaN equals any other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    /// The same value, with the same sign if it is zero.
    Exact,
    /// Each part within so many units in its last place (one for half precision), and zeros of the same sign.
    /// Beside a NaN part, the sign of a complex number's other part is open.
    Ulps(u32),
    /// Likewise, but zeros of either sign are equal.
    Value(u32),
    /// Like `Ulps`, but in units of the greater part.
    Norm(u32),
    /// Like `Value`, but in units of the greater part, or of `floor` if that is greater.
    Near { ulps: u32, floor: f64 },
}

/// The records under one key. It collects mismatches, so that one run shows them all.
pub struct Group {
    records: BTreeMap<&'static str, &'static Record>,
    key: String,
    /// Each element's operands, for messages.
    operands: Vec<String>,
    failures: Vec<String>,
}

impl Group {
    pub fn new(file: &'static File, key: impl ToString) -> Self {
        let key = key.to_string();
        let prefix = format!("{key}/");
        let records = file.iter().filter_map(|(key, record)| Some((key.strip_prefix(&prefix)?, record)));
        Self { records: records.collect(), key, operands: Vec::new(), failures: Vec::new() }
    }

    pub fn has(&self, name: &str) -> bool {
        self.records.contains_key(name)
    }

    fn take(&mut self, name: &str, dtype: DType) -> &'static [u8] {
        let record = self.records.remove(name).unwrap_or_else(|| panic!("no fixture {}/{name}", self.key));
        assert_eq!(dtype.to_string(), record.dtype, "the type of {}/{name}", self.key);
        &record.bytes
    }

    pub fn input<T: Stored>(&mut self, name: &str) -> Vec<T> {
        self.take(name, T::DTYPE).chunks(size_of::<T>()).map(checked::pod_read_unaligned).collect()
    }

    /// An input with one element for each of the results'.
    pub fn operand<T: Stored>(&mut self, name: &str) -> Vec<T> {
        let values = self.input(name);
        self.operands.resize(values.len(), String::new());
        for (text, value) in self.operands.iter_mut().zip(&values) {
            *text += &format!(" {name} = {value:?}");
        }
        values
    }

    /// Evaluates the expressions together, so that they share kernels, and checks each.
    pub fn check_all<T: Element>(&mut self, cases: Vec<(&str, Bound, Expr<T>)>) -> Result<()> {
        let results = eval(cases.iter().map(|case| &case.2).collect::<Vec<_>>())?;
        cases.iter().zip(results).try_for_each(|((name, bound, _), result)| self.check(name, *bound, &result))
    }

    pub fn check<T: Element>(&mut self, name: &str, bound: Bound, result: &Expr<T>) -> Result<()> {
        self.compare(name, bound, T::DTYPE, bytemuck::cast_slice(&result.to_vec()?));
        Ok(())
    }

    fn compare(&mut self, name: &str, bound: Bound, dtype: DType, found: &[u8]) {
        let wanted = self.take(name, dtype);
        assert_eq!(found.len(), wanted.len(), "the bytes in {}/{name}", self.key);
        let format = Format::of(dtype);
        let pairs = found.chunks(dtype.size()).zip(wanted.chunks(dtype.size())).enumerate();
        let wrong = pairs.filter(|(_, (found, wanted))| {
            found != wanted && !format.is_some_and(|format| format.agree(found, wanted, bound))
        });
        let show = |bytes: &[u8]| match format {
            Some(format) => format!("{:?}", format.parts(bytes)),
            None => format!("bytes {bytes:?}"),
        };
        let wrong: Vec<_> = wrong.collect();
        for (i, (found, wanted)) in wrong.iter().step_by(wrong.len() / 6 + 1) {
            let operands = self.operands.get(*i).map_or("", String::as_str);
            let (found, wanted, count) = (show(found), show(wanted), wrong.len());
            self.failures
                .push(format!("{name}[{i}]{operands}: {found}, expected {wanted} ({bound:?}; of {count})"));
        }
    }

    /// Asserts that every record was checked, and that none differed.
    #[track_caller]
    pub fn finish(self) {
        assert!(self.failures.is_empty(), "{} differs from NumPy:\n{}", self.key, self.failures.join("\n"));
        assert!(self.records.is_empty(), "{} has unchecked fixtures: {:?}", self.key, self.records.keys());
    }
}

/// A floating-point type, or the parts of a complex one.
#[derive(Clone, Copy)]
struct Format {
    size: usize,
    read: fn(&[u8]) -> f64,
    epsilon: f64,
    min_normal: f64,
    max: f64,
}

impl Format {
    fn of(dtype: DType) -> Option<Self> {
        macro_rules! format_of {
            ($T:ty) => {
                Some(Self {
                    size: size_of::<$T>(),
                    read: |bytes| bytemuck::pod_read_unaligned::<$T>(bytes).into(),
                    epsilon: <$T>::EPSILON.into(),
                    min_normal: <$T>::MIN_POSITIVE.into(),
                    max: <$T>::MAX.into(),
                })
            };
        }
        match dtype {
            DType::F16 => format_of!(f16),
            DType::Bf16 => format_of!(bf16),
            DType::F32 | DType::Complex32 => format_of!(f32),
            DType::F64 | DType::Complex64 => format_of!(f64),
            _ => None,
        }
    }

    fn parts(self, bytes: &[u8]) -> Vec<f64> {
        bytes.chunks(self.size).map(self.read).collect()
    }

    fn ulp(self, value: f64) -> f64 {
        let exponent_only = value.abs().clamp(self.min_normal, self.max).to_bits() & f64::INFINITY.to_bits();
        f64::from_bits(exponent_only) * self.epsilon
    }

    fn agree(self, found: &[u8], wanted: &[u8], bound: Bound) -> bool {
        let (found, wanted) = (self.parts(found), self.parts(wanted));
        let sign_is_open = bound != Bound::Exact && wanted.iter().any(|part| part.is_nan());
        let greatest = |floor: f64| wanted.iter().fold(floor, |most, x| most.max(x.abs()));
        let (ulps, signed_zeros, least_scale) = match bound {
            Bound::Exact => (0, true, 0.0),
            Bound::Ulps(ulps) => (ulps, true, 0.0),
            Bound::Value(ulps) => (ulps, false, 0.0),
            Bound::Norm(ulps) => (ulps, true, greatest(0.0)),
            Bound::Near { ulps, floor } => (ulps, false, greatest(floor)),
        };
        let ulps = f64::from(if self.size == 2 { ulps.min(1) } else { ulps });
        found.iter().zip(&wanted).all(|(&found, &wanted)| {
            let found = if sign_is_open && (wanted == 0.0 || wanted.is_infinite()) {
                found.copysign(wanted)
            } else {
                found
            };
            if found == wanted {
                !signed_zeros || found.is_sign_negative() == wanted.is_sign_negative()
            } else if wanted.is_nan() {
                found.is_nan()
            } else {
                // An error can carry a result over the top of the range.
                let found = if ulps > 0.0 { found.clamp(-self.max, self.max) } else { found };
                (found - wanted).abs() <= ulps * self.ulp(wanted.abs().max(least_scale))
            }
        })
    }
}

/// Declares a test for each element type, named after it, that calls a generic function of the device.
macro_rules! for_types {
    ($module:ident: $($function:ident [$($name:ident $T:ty),+])+) => {
        mod $module {
            tests! {$($(
                fn $name(device) {
                    super::$function::<$T>(device)?;
                }
            )+)+}
        }
    };
    ($module:ident: $bool:ident, $integer:ident, $float:ident, $complex:ident) => {
        $crate::fixtures::for_types! { $module:
            $bool [bool bool]
            $integer [i8 i8, i16 i16, i32 i32, i64 i64, u8 u8, u16 u16, u32 u32, u64 u64]
            $float [f16 cuarray::f16, bf16 cuarray::bf16, f32 f32, f64 f64]
            $complex [complex32 cuarray::Complex32, complex64 cuarray::Complex64]
        }
    };
}
pub(crate) use for_types;
