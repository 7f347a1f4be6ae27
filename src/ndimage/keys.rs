//! Maps each pixel's label to the slot of its region. A key outside `0..count` is no region.

use std::cmp::Ordering;

use crate::device::lists;
use crate::dtype::sealed::Exact;
use crate::dtype::{DType, Element, Scalar, cast};
use crate::error::Result;
use crate::graph::Lazy;

/// A table may have this many entries, or this many for each wanted label, before a search replaces it.
const SMALL_TABLE: usize = 1 << 16;
const ENTRIES_PER_LABEL: usize = 16;

pub(super) struct Lookup {
    pub keys: Lazy,
    pub count: usize,
    /// The slot of each wanted label, unless that is its position.
    pub slots: Option<Lazy>,
}

/// The value of type `B` that is the same number, if there is one.
pub(super) fn exactly<A: Element, B: Element>(value: A) -> Option<B> {
    let converted: B = cast(value);
    // `f64` cannot tell large integers apart, nor `i128` fractions; together they can.
    let number = |value: Exact| match value {
        Exact::Signed(x) => (x as f64, i128::from(x)),
        Exact::Unsigned(x) => (x as f64, i128::from(x)),
        Exact::Float(x) | Exact::Complex(x, _) => (x, x as i128),
    };
    (number(value.exact()) == number(converted.exact())).then_some(converted)
}

/// Gives each distinct wanted label a slot, in rising order. Those that no pixel can have share an empty one.
pub(super) fn look_up<L: Element + PartialOrd>(labels: &Lazy, wanted: &[Option<L>]) -> Result<Lookup> {
    // `exactly` lets no NaN through, so the order is total.
    let order = |a: &L, b: &L| a.partial_cmp(b).unwrap_or(Ordering::Equal);
    let mut distinct = lists::with_room::<L>(wanted.len())?;
    distinct.extend(wanted.iter().flatten());
    distinct.sort_unstable_by(order);
    distinct.dedup();
    let count = distinct.len() + usize::from(wanted.contains(&None));
    let slot =
        |label: &Option<L>| label.map_or(distinct.len(), |x| distinct.partition_point(|y| *y < x)) as i64;
    let slots = lists::collect(wanted.iter().map(slot))?;
    let in_order = slots.iter().copied().eq(0..count as i64);

    let labels = &labels.reusable();
    let mut integers = lists::with_room(distinct.len())?;
    integers.extend(distinct.iter().map_while(|&label| exactly::<L, i64>(label)));
    let keys = match (integers.len() == distinct.len()).then_some(&integers[..]) {
        Some([]) => Lazy::full(labels.node()?.device()?, &labels.node()?.shape, Scalar::new(-1_i64)),
        Some(integers @ [first, ..]) => match integers[integers.len() - 1].abs_diff(*first) {
            span if span == count as u64 - 1 && count == integers.len() => offsets(labels, *first),
            span if span < SMALL_TABLE.max(ENTRIES_PER_LABEL * count) as u64 => by_table(labels, integers)?,
            _ => by_search(labels, &distinct),
        },
        None => by_search(labels, &distinct),
    };
    Ok(Lookup { keys, count, slots: (!in_order).then(|| beside(labels, &slots)) })
}

/// How far each label is past `first`; -1 for one that is not a whole number.
pub(super) fn offsets(labels: &Lazy, first: i64) -> Lazy {
    labels.then(|node| {
        let labels = labels.reusable();
        let whole = labels.cast(DType::I64);
        let offsets = &whole - whole.constant(first);
        if !node.dtype.is_inexact() {
            return Ok(offsets);
        }
        // In `f64`, where no infinite label is the rounding of a saturated integer.
        let is_whole = whole.cast(DType::F64).equal(&labels.cast(DType::F64));
        Ok(is_whole.select(&offsets, &offsets.constant(-1)))
    })
}

/// `sorted` is not empty.
fn by_table(labels: &Lazy, sorted: &[i64]) -> Result<Lazy> {
    let offset = |label: i64| label.abs_diff(sorted[0]) as usize;
    // The last entry is for the labels on either side: index -1 counts from the end.
    let outside = offset(sorted[sorted.len() - 1]) + 1;
    let mut table = lists::collect(std::iter::repeat_n(-1_i64, outside + 1))?;
    for (&label, slot) in sorted.iter().zip(0..) {
        table[offset(label)] = slot;
    }
    let offsets = offsets(labels, sorted[0]);
    let clamped = offsets.maximum(&offsets.constant(-1)).minimum(&offsets.constant(outside as u64));
    Ok(beside(labels, &table).take(&clamped, 0, None))
}

/// `sorted` is not empty.
fn by_search<L: Element>(labels: &Lazy, sorted: &[L]) -> Lazy {
    let table = beside(labels, sorted);
    // A label past the end has a place that is out of range, which reads the first entry.
    let places = table.searchsorted(labels, false);
    // Stored, since a device may read the keys more than once.
    labels.equal(&table.take(&places, 0, None)).select(&places, &places.constant(-1)).stored()
}

/// Copies a list to the labels' device.
fn beside<T: Element>(labels: &Lazy, list: &[T]) -> Lazy {
    labels.then(|node| Ok(Lazy::list(node.device()?, list)))
}
