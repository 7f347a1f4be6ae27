//! Connected components: a union-find over the runs of pixels in each row.

use std::ops::Range;

use super::staging::{self, Staged};
use crate::cpu::threads::Threads;
use crate::cpu::tuning::TASK;
use crate::dtype::DType;
use crate::error::Result;
use crate::plan::Nest;

/// # Safety
/// As for `Device::run`.
pub unsafe fn run(body: &Nest, corners: bool, epilogue: &Nest, faults: usize) -> Result<()> {
    let (extents, size) = (body.moving_extents(), body.size());
    let (&width, outer) = extents.split_last().expect("there is at least one");
    let (mask, numbers) = (Staged::new(DType::Bool, body, &[])?, Staged::new(DType::I64, body, &[])?);
    // SAFETY: the caller vouches for the body, which fills the buffer with bytes that are 0 or 1.
    let pixels: &[u8] = unsafe {
        staging::run_body(body, &mask, None, faults);
        mask.part(0..size)
    };

    let mut rows = Rows { runs: Vec::new(), starts: vec![0] };
    let (mut forest, mut steps) = (Forest(Vec::new()), Vec::new());
    for (row, pixels) in pixels.chunks_exact(width).enumerate() {
        rows.push(pixels);
        forest.0.extend(rows.of(row));
        if rows.of(row).is_empty() {
            continue;
        }
        list_neighbours(outer, row, corners, &mut steps);
        for step in steps.iter().filter(|&&step| step < 0) {
            rows.contacts(row, row - step.unsigned_abs(), corners.into(), |run, other| {
                forest.unite(run, other)
            });
        }
    }

    let labels = forest.into_numbers();
    Threads::for_work(size).share(size / width, TASK.div_ceil(width), &|part| {
        // SAFETY: these rows are inside the buffer, and this task's alone.
        let numbers = unsafe { numbers.zeroed::<i64>(part.start * width..part.end * width) };
        for (row, numbers) in part.zip(numbers.chunks_exact_mut(width)) {
            rows.of(row).for_each(|run| numbers[rows.runs[run].clone()].fill(labels[run] as i64));
        }
    });
    // SAFETY: the caller vouches for the epilogue, and the tasks have filled the buffer.
    unsafe { staging::run_epilogue(body, epilogue, |_| numbers.clone(), faults) };
    Ok(())
}

/// Lists the steps, in rows, from a row to itself and to those that touch it.
fn list_neighbours(extents: &[usize], mut row: usize, corners: bool, steps: &mut Vec<isize>) {
    steps.clear();
    steps.push(0);
    let mut stride = 1;
    for &extent in extents.iter().rev() {
        // Through corners, a step along this axis goes with any step along the others.
        let combined = if corners { steps.len() } else { 1 };
        for (is_inside, step) in [(!row.is_multiple_of(extent), -stride), (row % extent + 1 < extent, stride)]
        {
            (0..combined).filter(|_| is_inside).for_each(|index| steps.push(steps[index] + step));
        }
        (row, stride) = (row / extent, stride * extent as isize);
    }
}

struct Rows {
    /// The columns of each run, in row-major order.
    runs: Vec<Range<usize>>,
    /// Each row's first run, and then the number of runs.
    starts: Vec<usize>,
}

impl Rows {
    fn push(&mut self, pixels: &[u8]) {
        let find = |value: u8, mut from: usize| {
            while pixels[from..].first_chunk() == Some(&[1 - value; 8]) {
                from += 8;
            }
            pixels[from..]
                .iter()
                .position(|&pixel| pixel == value)
                .map_or(pixels.len(), |offset| from + offset)
        };
        let mut start = find(1, 0);
        while start < pixels.len() {
            let end = find(0, start);
            self.runs.push(start..end);
            start = find(1, end);
        }
        self.starts.push(self.runs.len());
    }

    fn of(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    /// Visits each pair of runs from the two rows that overlap once one is `slack` longer at both ends.
    fn contacts(&self, row: usize, other_row: usize, slack: usize, mut visit: impl FnMut(usize, usize)) {
        let (mut ours, mut theirs) = (self.of(row), self.of(other_row));
        while !ours.is_empty() && !theirs.is_empty() {
            let (run, other) = (&self.runs[ours.start], &self.runs[theirs.start]);
            if run.start < other.end + slack && other.start < run.end + slack {
                visit(ours.start, theirs.start);
            }
            (if run.end < other.end { &mut ours } else { &mut theirs }).start += 1;
        }
    }
}

/// Each run's parent, which is never a later run.
struct Forest(Vec<usize>);

impl Forest {
    fn find(&mut self, mut run: usize) -> usize {
        while self.0[run] != run {
            self.0[run] = self.0[self.0[run]];
            run = self.0[run];
        }
        run
    }

    fn unite(&mut self, run: usize, other: usize) {
        let (a, b) = (self.find(run), self.find(other));
        self.0[a.max(b)] = a.min(b);
    }

    /// The number of each run's tree, from 1 on.
    fn into_numbers(self) -> Vec<usize> {
        let (Self(mut entries), mut count) = (self, 0);
        for run in 0..entries.len() {
            count += usize::from(entries[run] == run);
            entries[run] = if entries[run] == run { count } else { entries[entries[run]] };
        }
        entries
    }
}
