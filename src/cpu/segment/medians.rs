//! The middle values of segments. One pass counts each segment's values and another puts them together, for selection.

use std::ops::Range;
use std::slice;

use smallvec::SmallVec;

use super::walk::{Row, Walk};
use crate::cpu::folding::expose_values;
use crate::cpu::heap::pool;
use crate::cpu::interpreter::{Kernel, Machine, Tile};
use crate::cpu::lists;
use crate::cpu::order::keys::{Coding, Key, with_key};
use crate::cpu::order::sorting::{self, SORT_COST};
use crate::cpu::reducers::Register;
use crate::cpu::threads::Threads;
use crate::cpu::tuning::{TASK, TILE};
use crate::error::Result;
use crate::op::lanes::vectorized;
use crate::op::{Reducer, Statistic};
use crate::plan::Nest;

/// # Safety
/// As for `Device::run`. The body's folds are all of order statistics of one input.
pub unsafe fn run(body: &mut Nest, count: usize, epilogue: &Kernel, faults: usize) -> Result<()> {
    let statistic = |reducer| if let Reducer::Order(statistic) = reducer { Some(statistic) } else { None };
    let wanted: SmallVec<_, 4> = body.reducers().filter_map(statistic).collect();
    expose_values(body);
    let (dtype, size) = (body.folded_type(), body.size());
    let walk = Walk::new(body, count, faults);
    let buffer = pool().allocate(size.max(1) * dtype.size())?;
    // SAFETY: the caller vouches for the nests, the buffer has room for every value, and the keys have their size.
    with_key!(dtype, K => unsafe {
        let ends = distribute::<K>(&walk, buffer.address() as *mut K)?;
        let grain = (count.saturating_mul(TASK / 4) / size.max(1)).max(1);
        Threads::for_work(size.saturating_mul(SORT_COST)).share(count, grain, &|segments| {
            select(buffer.address() as *mut K, Coding::of(dtype), &ends, segments, &wanted, epilogue);
        });
    });
    Ok(())
}

/// Writes the values of one segment after another, and returns where each segment's end.
///
/// # Safety
/// As for [`Walk::visit`], and `out` has room for all the values, which have the size of `K`.
unsafe fn distribute<K: Key>(walk: &Walk, out: *mut K) -> Result<Vec<i64>> {
    let mut places = lists::collect(std::iter::repeat_n(0_i64, walk.count))?;
    // SAFETY: the caller vouches for the body. It gives the same keys both times, so the values fit as counted.
    unsafe {
        walk.visit(0..walk.tiling.len(), &mut |row| row.segments.tally(&mut places));
        places.iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));
        walk.visit(0..walk.tiling.len(), &mut |row @ Row { segments, .. }| {
            let batch = row.batch(0);
            let values = batch.row::<K>(row.index).values;
            let append = |place: &mut i64, values: &[K]| {
                out.add(*place as usize).copy_from_nonoverlapping(values.as_ptr(), values.len());
                *place += values.len() as i64;
            };
            match segments.ends {
                Some(_) => segments.for_each_run(&mut places, |place, run| append(place, &values[run])),
                None => segments.for_each(&mut places, values, |place, value, _| append(place, &[value])),
            }
        });
    }
    Ok(places)
}

/// Runs the epilogue at these segments.
///
/// # Safety
/// `values` are as [`distribute`] left them, and these segments are this task's alone.
unsafe fn select<K: Key>(
    values: *mut K,
    coding: Coding<K>,
    ends: &[i64],
    segments: Range<usize>,
    wanted: &[Statistic],
    epilogue: &Kernel,
) {
    let mut machine = Machine::new(epilogue);
    let most = TILE.min(segments.len());
    let (mut lower, mut upper, mut counts) = (vec![K::zero(); most], vec![K::zero(); most], vec![0; most]);
    for column in segments.clone().step_by(TILE) {
        let columns = TILE.min(segments.end - column);
        for (i, segment) in (column..column + columns).enumerate() {
            let start = segment.checked_sub(1).map_or(0, |previous| ends[previous]);
            counts[i] = ends[segment] - start;
            // SAFETY: the caller vouches for this segment's values.
            let keys = unsafe { slice::from_raw_parts_mut(values.add(start as usize), counts[i] as usize) };
            [lower[i], upper[i]] = middle(keys, coding).map(|key| coding.decode(key));
        }
        let results = wanted.iter().map(|statistic| match statistic {
            Statistic::Next => upper.as_mut_ptr().cast(),
            Statistic::Count => counts.as_mut_ptr().cast(),
            Statistic::Value | Statistic::Position => lower.as_mut_ptr().cast(),
        });
        let folded: SmallVec<_, 4> = results.map(Register::dense).collect();
        // SAFETY: the caller vouches for the positions, and each register has a result for them.
        unsafe { machine.run(Tile { row: 0, rows: 1, column, columns }, &folded) };
    }
}

/// The keys either side of the middle; those of NaN if there are no values, or one is NaN.
fn middle<K: Key>(values: &mut [K], coding: Coding<K>) -> [K; 2] {
    if values.is_empty() || coding.encode_numbers(values) < values.len() {
        return [K::max_value(); 2];
    }
    let place = (values.len() - 1) / 2;
    sorting::select(values, place);
    let (lower, later) = (values[place], &values[place + 1..]);
    let least = || vectorized!(true, later.iter().copied().fold(K::max_value(), K::min));
    [lower, if values.len().is_multiple_of(2) { least() } else { lower }]
}
