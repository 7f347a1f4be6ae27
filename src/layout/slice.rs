//! The `s!` macro and what it builds.

use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

/// In [`s!`](crate::s), adds an axis of extent 1, as NumPy's `None` does.
///
/// ```
/// # use cuarray::prelude::*;
/// assert_eq!(Device::cpu().zeros::<f32>([3])?.slice(s![.., NewAxis]).shape()?, [3, 1]);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct NewAxis;

/// The bounds of a range in [`s!`](crate::s). Negative bounds count from the end.
///
/// ```
/// # use cuarray::SliceRange;
/// assert_eq!(SliceRange::from(..-1), SliceRange::new(None, Some(-1)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SliceRange {
    pub(crate) start: Option<isize>,
    pub(crate) stop: Option<isize>,
    pub(crate) inclusive: bool,
}

/// One entry of [`s!`](crate::s).
///
/// A list of them is a slice whose rank is known only at run time.
///
/// ```
/// # use cuarray::{SliceItem, prelude::*};
/// let x = Device::cpu().array(&[1, 2, 3, 4], [2, 1, 2])?;
/// let mut items = vec![SliceItem::from(..); x.ndim() - 1];
/// items.push(SliceItem::Index(-1));
/// assert_eq!(x.slice(items).to_vec()?, [2, 4]); // NumPy's x[..., -1]
/// # Ok::<(), cuarray::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SliceItem {
    /// One position; the axis is dropped.
    Index(isize),
    /// A range and its step.
    Range(SliceRange, isize),
    /// A new axis of extent 1.
    NewAxis,
}

impl SliceRange {
    /// A range with optional bounds, as Python's `slice(start, stop)`.
    ///
    /// ```
    /// # use cuarray::{SliceRange, prelude::*};
    /// let x = Device::cpu().arange(0, 5, 1)?;
    /// assert_eq!(x.slice(s![SliceRange::new(Some(-2), None);-1]).to_vec()?, [3, 2, 1, 0]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn new(start: Option<isize>, stop: Option<isize>) -> Self {
        Self { start, stop, inclusive: false }
    }

    /// The first position and the number of positions, by Python's rules. `step` is not 0.
    pub(crate) fn resolve(self, step: isize, extent: usize) -> (usize, usize) {
        let extent = extent as isize;
        let from_end = |bound: isize| if bound < 0 { bound + extent } else { bound };
        let (first, last) = if step > 0 { (0, extent) } else { (extent - 1, -1) };
        let clamp = |bound: isize| bound.clamp(first.min(last), first.max(last));
        let start = self.start.map_or(first, |bound| clamp(from_end(bound)));
        let past = if self.inclusive { step.signum() } else { 0 };
        let stop = self.stop.map_or(last, |bound| clamp(from_end(bound).saturating_add(past)));
        match ((stop - start) * step.signum()).max(0) as usize {
            0 => (0, 0),
            span => (start as usize, span.div_ceil(step.unsigned_abs())),
        }
    }
}

impl SliceItem {
    /// A range with a step: what `range;step` means in [`s!`](crate::s).
    ///
    /// ```
    /// # use cuarray::{SliceItem, prelude::*};
    /// let x = Device::cpu().arange(0, 5, 1)?;
    /// assert_eq!(x.slice([SliceItem::stepped(..=4, 2)]).to_vec()?, [0, 2, 4]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn stepped(range: impl Into<SliceRange>, step: impl TryInto<isize>) -> Self {
        Self::Range(range.into(), saturate(step))
    }
}

fn saturate(value: impl TryInto<isize>) -> isize {
    value.try_into().unwrap_or(isize::MAX)
}

impl From<NewAxis> for SliceItem {
    fn from(_: NewAxis) -> Self {
        Self::NewAxis
    }
}

macro_rules! ranges {
    ($($type:ty, |$range:pat_param| $start:expr, $stop:expr, $inclusive:expr;)*) => {$(
        impl From<$type> for SliceRange {
            fn from($range: $type) -> Self {
                Self { start: $start, stop: $stop, inclusive: $inclusive }
            }
        }

        impl From<$type> for SliceItem {
            fn from(range: $type) -> Self {
                Self::stepped(range, 1)
            }
        }
    )*};
}
ranges!(RangeFull, |_| None, None, false;);

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl From<$type> for SliceItem {
            fn from(index: $type) -> Self {
                Self::Index(saturate(index))
            }
        }

        ranges! {
            Range<$type>, |r| Some(saturate(r.start)), Some(saturate(r.end)), false;
            RangeFrom<$type>, |r| Some(saturate(r.start)), None, false;
            RangeTo<$type>, |r| None, Some(saturate(r.end)), false;
            RangeInclusive<$type>, |r| Some(saturate(*r.start())), Some(saturate(*r.end())), true;
            RangeToInclusive<$type>, |r| None, Some(saturate(r.end)), true;
        }
    )*};
}
integers!(i32 i64 isize usize);

/// Describes a slice as NumPy's brackets do: `s![1.., ..;-1, NewAxis, -1]` is `[1:, ::-1, None, -1]`.
///
/// Bounds clamp, a negative step walks from the start bound down, and axes left out are kept whole.
///
/// ```
/// # use cuarray::prelude::*;
/// let x = Device::cpu().array(&[0, 1, 2, 3, 4], [5])?;
/// assert_eq!(x.slice(s![1..-1]).to_vec()?, [1, 2, 3]);
/// assert_eq!(x.slice(s![3..0;-2]).to_vec()?, [3, 1]);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[macro_export]
macro_rules! s {
    (@item $item:expr) => { $crate::SliceItem::from($item) };
    (@item $range:expr; $step:expr) => { $crate::SliceItem::stepped($range, $step) };
    ($($item:expr $(; $step:expr)?),* $(,)?) => {{
        #[allow(unused_imports)]
        use $crate::NewAxis;
        #[allow(clippy::reversed_empty_ranges)]
        let items: [$crate::SliceItem; _] = [$($crate::s!(@item $item $(; $step)?)),*];
        items
    }};
}
