//! The loops in which order matters. Their results do not depend on the number of threads.

mod components;
pub(super) mod keys;
mod plain_scan;
#[cfg(target_arch = "x86_64")]
mod quick;
mod relay;
mod scan;
pub(super) mod sorting;
mod staging;
mod zeroed;

use keys::{Coding, Key, with_key};
use sorting::SORT_COST;
use staging::Staged;
use zeroed::Zeroed;

use super::interpreter::with_word;
use super::threads::Threads;
use super::tuning::TASK;
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::AxisSet;
use crate::op::Statistic;
use crate::op::lanes::vectorized;
use crate::plan::{Nest, Ordered, Rank};

/// # Safety
/// As for `Device::run`.
pub unsafe fn run(body: &mut Nest, order: Ordered, epilogue: &mut Nest, faults: usize) -> Result<()> {
    let dtype = body.folded_type();
    // SAFETY: each has this function's contract, and each key or word has the size of the values.
    unsafe {
        match order {
            Ordered::Scan(axis) => scan::run(body, axis, epilogue, faults),
            Ordered::Compact => with_word!(dtype.size(), W => compact::<W>(body, epilogue, faults)),
            Ordered::Components { corners } => components::run(body, corners, epilogue, faults),
            Ordered::Sort(axis) => with_key!(dtype, K => sort::<K>(body, axis, epilogue, faults)),
            Ordered::Select(axes, rank) => {
                with_key!(dtype, K => select::<K>(body, axes, rank, epilogue, faults))
            }
        }
    }
}

/// # Safety
/// As for [`run`], and `W` is plain data of the values' size.
unsafe fn compact<W: Copy>(body: &Nest, epilogue: &Nest, faults: usize) -> Result<()> {
    let (values, skips) = (Staged::new(body.folded_type(), body, &[])?, Staged::new(DType::Bool, body, &[])?);
    // SAFETY: the caller vouches for the nests, and the body fills both buffers.
    unsafe {
        staging::run_body(body, &values, Some(&skips), faults);
        let (all, mut count) = (values.part::<W>(0..body.size()), 0);
        // Every value is written and only those kept are passed, so there is no branch to predict.
        for (index, &skip) in skips.part::<bool>(0..body.size()).iter().enumerate() {
            all[count] = all[index];
            count += usize::from(!skip);
        }
        staging::run_epilogue(body, epilogue, |_| values.seen_from(epilogue), faults);
    }
    Ok(())
}

/// Calls `task` on ranges of lines, and returns the first error.
fn share_lines(
    lines: usize,
    length: usize,
    task: impl Fn(std::ops::Range<usize>) -> Result<()> + Sync,
) -> Result<()> {
    let threads = Threads::for_work((lines * length).saturating_mul(SORT_COST));
    threads.fold(0..lines, (TASK / 4).div_ceil(length), &task, &Result::and)
}

/// # Safety
/// As for [`run`], and `K` has the values' size.
unsafe fn sort<K: Key>(body: &Nest, axis: usize, epilogue: &Nest, faults: usize) -> Result<()> {
    let (dtype, length) = (body.folded_type(), body.extents[axis]);
    let (coding, lines) = (Coding::<K>::of(dtype), body.size() / length);
    let wants_values = body.wants(Statistic::Value);
    let in_place = Staged::result(body, epilogue, &[axis]);
    let values = in_place.clone().map_or_else(|| Staged::new(dtype, body, &[axis]), Ok)?;
    let positions =
        body.wants(Statistic::Position).then(|| Staged::new(DType::I64, body, &[axis])).transpose()?;
    // SAFETY: the caller vouches for the body.
    unsafe { staging::run_body(body, &values, None, faults) };
    share_lines(lines, length, |lines| {
        let range = lines.start * length..lines.end * length;
        // SAFETY: the body has filled the values, and these lines are this task's alone.
        let mut values = unsafe { values.part::<K>(range.clone()) }.chunks_exact_mut(length);
        let Some(positions) = &positions else {
            return values.try_for_each(|line| sort_values(line, coding));
        };
        // SAFETY: as above.
        let lines = values.zip(unsafe { positions.zeroed::<i64>(range) }.chunks_exact_mut(length));
        if length >> 16 >> 16 > 0 {
            sort_positions::<K, u128>(lines, length, coding)
        } else if size_of::<K>() <= 4 {
            sort_positions::<K, u64>(lines, length, coding)
        } else {
            lines.into_iter().try_for_each(|(values, positions)| {
                sort_wide_positions(values, bytemuck::cast_slice_mut(positions), coding, wants_values)
            })
        }
    })?;
    if in_place.is_some() {
        return Ok(());
    }
    let result = |statistic| {
        positions.as_ref().filter(|_| statistic == Statistic::Position).unwrap_or(&values).clone()
    };
    // SAFETY: the caller vouches for the epilogue, and the tasks have filled the buffers.
    unsafe { staging::run_epilogue(body, epilogue, result, faults) };
    Ok(())
}

fn sort_values<K: Key>(line: &mut [K], coding: Coding<K>) -> Result<()> {
    let ties = coding.encode_all(line)?;
    sorting::sort(line);
    coding.decode_all(line, &ties);
    Ok(())
}

/// Sorts words that hold a key above a position. No two are equal, so the result is the stable one.
fn sort_positions<'a, K: Key, W: Key>(
    lines: impl Iterator<Item = (&'a mut [K], &'a mut [i64])>,
    length: usize,
    coding: Coding<K>,
) -> Result<()> {
    let half = 4 * size_of::<W>();
    // Words of the positions' size are sorted where those will be.
    let spare = (size_of::<W>() != size_of::<i64>()).then(|| Zeroed::<W>::new(length)).transpose()?;
    // SAFETY: nothing else has the list.
    let mut spare = spare.as_ref().map(|words| unsafe { words.part(0..length) });
    for (values, positions) in lines {
        let ties = coding.encode_all(values)?;
        let words = spare.as_deref_mut().unwrap_or_else(|| bytemuck::cast_slice_mut(positions));
        for (position, (word, key)) in words.iter_mut().zip(&*values).enumerate() {
            *word = W::truncate(key.widen() << half | position as u128);
        }
        sorting::sort(words);
        for (key, word) in values.iter_mut().zip(words) {
            (*key, *word) =
                (K::truncate(word.widen() >> half), W::truncate(word.widen() & ((1 << half) - 1)));
        }
        for (position, word) in positions.iter_mut().zip(spare.as_deref().unwrap_or_default()) {
            *position = word.widen() as i64;
        }
        coding.decode_all(values, &ties);
    }
    Ok(())
}

/// Like [`sort_positions`] for 64-bit keys, with words that vectors can sort. A word has as many of the key's leading
/// bits as fit above the position, and words that tie on those are sorted again by the rest.
fn sort_wide_positions<K: Key>(
    values: &mut [K],
    words: &mut [u64],
    coding: Coding<K>,
    wants_values: bool,
) -> Result<()> {
    let ties = coding.encode_all(values)?;
    let keys: &mut [u64] = bytemuck::cast_slice_mut(values);
    let (read, place_bits) = (&*keys, keys.len().next_power_of_two().ilog2());
    let (least, greatest) = vectorized!(
        true,
        read.iter().fold((u64::MAX, 0), |(least, greatest), &key| (key.min(least), key.max(greatest)))
    );
    let dropped = place_bits.saturating_sub((greatest - least).leading_zeros());
    let place = |word: u64| word & ((1 << place_bits) - 1);
    for ((word, key), position) in words.iter_mut().zip(read).zip(0..) {
        *word = (key - least) >> dropped << place_bits | position;
    }
    sorting::sort(words);
    if dropped > 0 {
        for tied in words.chunk_by_mut(|a, b| (a ^ b) >> place_bits == 0).filter(|tied| tied.len() > 1) {
            for word in &mut *tied {
                let rest = (read[place(*word) as usize] - least) & ((1 << dropped) - 1);
                *word = rest << place_bits | place(*word);
            }
            if !tied.is_sorted() {
                sorting::sort(tied);
            }
        }
    }
    words.iter_mut().for_each(|word| *word = place(*word));
    if wants_values {
        let unsorted = Zeroed::<u64>::new(keys.len())?;
        // SAFETY: nothing else has the list.
        let unsorted = unsafe { unsorted.part(0..keys.len()) };
        unsorted.copy_from_slice(keys);
        keys.iter_mut().zip(words).for_each(|(key, word)| *key = unsorted[*word as usize]);
        coding.decode_all(values, &ties);
    }
    Ok(())
}

/// # Safety
/// As for [`run`], and `K` has the values' size.
unsafe fn select<K: Key>(
    body: &Nest,
    axes: AxisSet,
    rank: Rank,
    epilogue: &Nest,
    faults: usize,
) -> Result<()> {
    let (dtype, length) = (body.folded_type(), axes.size(&body.extents));
    let (coding, wants_next) = (Coding::<K>::of(dtype), body.wants(Statistic::Next));
    let values = Staged::new(dtype, body, &body.split_axes(axes)[1])?;
    let [selected, nexts, counts] = [dtype, dtype, DType::I64].map(|dtype| Staged::new(dtype, epilogue, &[]));
    let (selected, nexts, counts) = (selected?, nexts?, counts?);
    // SAFETY: the caller vouches for the body.
    unsafe { staging::run_body(body, &values, None, faults) };
    share_lines(epilogue.size(), length, |lines| {
        // SAFETY: the body has filled the values, and these lines are this task's alone.
        let (values, selected, nexts, counts) = unsafe {
            let values = values.part::<K>(lines.start * length..lines.end * length);
            (values, selected.zeroed(lines.clone()), nexts.zeroed(lines.clone()), counts.zeroed(lines))
        };
        for (index, keys) in values.chunks_exact_mut(length).enumerate() {
            let count = coding.encode_numbers(keys);
            let place = rank.among(count);
            sorting::select(keys, place);
            let (key, later) = (keys[place], &keys[place + 1..]);
            let least = || vectorized!(true, later.iter().copied().fold(K::max_value(), K::min));
            let next = if place + 1 < count && wants_next { least() } else { key };
            (selected[index], nexts[index], counts[index]) =
                (coding.decode(key), coding.decode(next), count as i64);
        }
        Ok(())
    })?;
    let result = |statistic| match statistic {
        Statistic::Next => nexts.clone(),
        Statistic::Count => counts.clone(),
        Statistic::Value | Statistic::Position => selected.clone(),
    };
    // SAFETY: the caller vouches for the epilogue, and the tasks have filled the buffers.
    unsafe { staging::run_epilogue(body, epilogue, result, faults) };
    Ok(())
}
