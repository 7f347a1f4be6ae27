//! Random numbers, made on the device.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use crate::array::{Array, Shape};
use crate::device::Device;
use crate::dtype::{DType, Element, Float, Integer, Scalar};
use crate::error::{Result, Site, ensure};
use crate::graph::{self, Lazy, Node};
use crate::layout::{Layout, checked_size};
use crate::op;

/// A seeded stream of random numbers. [`Device::rng`] makes one.
///
/// A seed and a sequence of calls give the same uniform values, integers and permutations on every device, and
/// normal values that differ only by rounding. They are not NumPy's values, and are unfit for cryptography.
///
/// The stream is the 64-bit blocks of Philox2x32-10 for consecutive counters. A clone repeats it.
///
/// ```
/// # use cuarray::prelude::*;
/// let mut rng = Device::cpu().rng(42);
/// let [x, y]: [Array<f32>; 2] = [rng.uniform([10_000])?, rng.uniform([10_000])?];
/// let pi = x.hypot(y).less(1.0).mean(..).item()? * 4.0;
/// assert!((3.0..3.3).contains(&pi));
/// # Ok::<(), cuarray::Error>(())
/// ```
#[doc(alias = "Generator")]
#[derive(Clone, Debug)]
pub struct Rng {
    device: Device,
    key: u32,
    counter: u64,
}

impl Device {
    /// A stream of random numbers on this device.
    ///
    /// NumPy: `np.random.default_rng(seed)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let draw = |seed| Device::cpu().rng(seed).uniform::<f32>([4])?.to_vec();
    /// assert_eq!(draw(7)?, draw(7)?);
    /// assert_ne!(draw(7)?, draw(8)?);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    #[doc(alias = "default_rng", alias = "random", alias = "seed")]
    pub fn rng(&self, seed: u64) -> Rng {
        // Seeds that share a key start far apart: multiples of the golden ratio spread as evenly as any.
        Rng {
            device: self.clone(),
            key: seed as u32,
            counter: (seed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15),
        }
    }
}

impl Rng {
    /// Values in `0..1`: the multiples of `T::EPSILON / 2`, each as likely as any other.
    ///
    /// NumPy: `rng.random(shape, dtype)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().rng(0).uniform::<bf16>([10_000])?;
    /// assert!(x.max(..).item()? < bf16::ONE); // it never rounds up to 1
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the shape is past the limits, or memory runs out. The stream then stays where it was.
    #[doc(alias = "rand", alias = "random")]
    #[track_caller]
    pub fn uniform<T: Float>(&mut self, shape: impl Shape) -> Result<Array<T>> {
        self.draw("uniform", shape.as_ref(), &|rng, len| Ok(rng.fractions(T::DTYPE, len)))
    }

    /// Normal values of mean 0 and variance 1.
    ///
    /// NumPy: `rng.standard_normal(shape, dtype)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let heights = 170.0 + Device::cpu().rng(0).normal::<f32>([10_000])? * 8.0;
    /// assert!((heights.std(.., 0).item()? - 8.0).abs() < 0.3);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`uniform`](Self::uniform).
    #[doc(alias = "randn", alias = "standard_normal")]
    #[track_caller]
    pub fn normal<T: Float>(&mut self, shape: impl Shape) -> Result<Array<T>> {
        self.draw("normal", shape.as_ref(), &|rng, len| {
            let pairs = rng.normal_pairs(T::DTYPE.working(), len.div_ceil(2));
            Ok(Lazy::from(unpack(&pairs, T::DTYPE.working(), &[len])?).cast(T::DTYPE))
        })
    }

    /// Integers in a range: `0..10`, `1..=6`, or `..` for all of the type. No value's chance is off by more than one
    /// part in 2^32.
    ///
    /// NumPy: `rng.integers(low, high, shape, dtype)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let dice = Device::cpu().rng(0).integers::<u8>(1..=6, [1000])?;
    /// assert_eq!(dice.unique()?.to_vec()?, [1, 2, 3, 4, 5, 6]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the range is empty, and as for [`uniform`](Self::uniform).
    #[doc(alias = "randint")]
    #[track_caller]
    pub fn integers<T: Integer>(
        &mut self,
        range: impl RangeBounds<T>,
        shape: impl Shape,
    ) -> Result<Array<T>> {
        let [start, end] =
            [range.start_bound(), range.end_bound()].map(|bound| bound.map(|&x| Scalar::new(x)));
        self.draw("integers", shape.as_ref(), &|rng, len| rng.between(T::DTYPE, start, end, len))
    }

    /// `0..len` in a random order. To shuffle an array, `take` these.
    ///
    /// NumPy: `rng.permutation(len)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let order = Device::cpu().rng(0).permutation(5)?;
    /// assert_eq!(order.sort(0).to_vec()?, [0, 1, 2, 3, 4]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`uniform`](Self::uniform).
    #[doc(alias = "randperm", alias = "shuffle")]
    #[track_caller]
    pub fn permutation(&mut self, len: usize) -> Result<Array<i64>> {
        // Philox is a bijection, so there are no ties.
        self.draw("permutation", &[len], &|rng, len| Ok(rng.blocks(len).stored().sorted(0)?.positions))
    }

    /// Skips this many 64-bit blocks of the stream, at no cost. It repeats after 2^64.
    ///
    /// NumPy: `rng.bit_generator.advance(blocks)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let (mut first, mut second) = (Device::cpu().rng(0), Device::cpu().rng(0));
    /// second.advance(3); // an `f64` takes one block
    /// assert_eq!(second.uniform::<f64>([2])?.to_vec()?, first.uniform::<f64>([5])?.to_vec()?[3..]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn advance(&mut self, blocks: u64) {
        self.counter = self.counter.wrapping_add(blocks);
    }

    /// `values` makes a vector of the length given, or of pairs that hold as many.
    #[track_caller]
    fn draw<T: Element>(
        &mut self,
        op: &'static str,
        shape: &[usize],
        values: &dyn Fn(&mut Self, usize) -> Result<Lazy>,
    ) -> Result<Array<T>> {
        Site::here(op).blame(|| {
            let mut next = self.clone();
            let node = unpack(&values(&mut next, checked_size(shape)?)?, T::DTYPE, shape)?;
            *self = next;
            Ok(Array::new(node))
        })
    }

    fn blocks(&mut self, len: usize) -> Lazy {
        let counters = Lazy::iota(&self.device, len).cast(DType::U64) + word(self.counter);
        self.advance(len as u64);
        Lazy::apply(&op::PHILOX, &[&counters, &word(self.key.into())])
    }

    pub(crate) fn fractions(&mut self, dtype: DType, len: usize) -> Lazy {
        if dtype != DType::F32 {
            return fraction(&self.blocks(len), 64, dtype);
        }
        let blocks = self.blocks(len.div_ceil(2));
        let halves = [blocks.clone(), blocks.bitwise_right_shift(&word(32))];
        let [first, second] = halves.map(|half| fraction(&half.cast(DType::U32), 32, dtype));
        first.complex(&second)
    }

    /// The Box-Muller transform, of `f32` or `f64`.
    pub(crate) fn normal_pairs(&mut self, dtype: DType, len: usize) -> Lazy {
        if dtype == DType::F32 {
            return Lazy::apply(&op::BOX_MULLER, &[&self.blocks(len)]);
        }
        let (radial, angular) = (self.blocks(len).cast(dtype), self.blocks(len));
        // Every bit counts near 0, where it makes the tails, and 0 itself never comes.
        let level = (&radial + radial.constant(0.5)) * radial.constant(unit(64));
        let radius = (level.log() * level.constant(-2.0)).sqrt();
        let half_turns = fraction(&angular, 64, dtype) * level.constant(2.0) - level.constant(1.0);
        let [x, y] = [&op::COS_PI, &op::SIN_PI].map(|op| &radius * Lazy::apply(op, &[&half_turns]));
        x.complex(&y)
    }

    fn between(
        &mut self,
        dtype: DType,
        start: Bound<Scalar>,
        end: Bound<Scalar>,
        len: usize,
    ) -> Result<Lazy> {
        let (values, signed) = (1_i128 << (8 * dtype.size()), dtype.is_signed_integer());
        let least = if signed { -values / 2 } else { 0 };
        let exact = |x: Scalar| if signed { i128::from(x.get::<i64>()) } else { x.get::<u64>().into() };
        let low = match start {
            Bound::Included(x) => exact(x),
            Bound::Excluded(x) => exact(x) + 1,
            Bound::Unbounded => least,
        };
        let high = match end {
            Bound::Included(x) => exact(x) + 1,
            Bound::Excluded(x) => exact(x),
            Bound::Unbounded => least + values,
        };
        ensure!(low < high, Value, "the range {low}..{high} is empty");
        let blocks = self.blocks(len);
        let scaled = |blocks: &Lazy, span| Lazy::apply(&op::MULTIPLY_HIGH, &[blocks, &word(span)]);
        let offsets = match u64::try_from(high - low) {
            Err(_) => blocks,
            Ok(span) if span <= 1 << 32 => scaled(&blocks, span),
            // A wide range needs a fraction of 128 bits, whose low half can only carry into the result.
            Ok(span) => {
                let middle = &blocks * word(span);
                let carry = (&middle + scaled(&self.blocks(len), span)).less(&middle);
                scaled(&blocks, span) + carry.cast(DType::U64)
            }
        };
        Ok((offsets + word(low as u64)).cast(dtype))
    }
}

fn word(value: u64) -> Lazy {
    Lazy::scalar(Scalar::new(value))
}

/// 2 to the power `-bits`.
fn unit(bits: u32) -> f64 {
    1.0 / (1_u128 << bits) as f64
}

/// As many leading bits of unsigned integers of this `width` as `dtype` holds exactly, as a fraction.
fn fraction(bits: &Lazy, width: u32, dtype: DType) -> Lazy {
    let digits = match dtype {
        DType::F16 => half::f16::MANTISSA_DIGITS,
        DType::Bf16 => half::bf16::MANTISSA_DIGITS,
        DType::F32 => f32::MANTISSA_DIGITS,
        _ => f64::MANTISSA_DIGITS,
    };
    let whole = bits.bitwise_right_shift(&bits.constant(width - digits)).cast(dtype.working());
    (&whole * whole.constant(unit(digits))).cast(dtype)
}

/// Evaluates a vector, and reads the start of its buffer as an array of `dtype`. Values that come two at a time are
/// made as one element, so that a pair's work is done once.
fn unpack(values: &Lazy, dtype: DType, shape: &[usize]) -> Result<Arc<Node>> {
    let (buffer, offset) = graph::row_major(values)?;
    let layout = Layout { offset: offset as isize, ..Layout::contiguous(shape) };
    Ok(Node::data(values.node()?.device()?, dtype, buffer, layout))
}
