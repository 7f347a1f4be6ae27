//! Connected components: a union-find over the runs of pixels in each row of a bit-packed mask.

use std::ops::Range;

use super::staging::{self, Staged};
use super::zeroed::Zeroed;
use crate::cpu::folding::compile_epilogue;
use crate::cpu::interpreter::{Machine, Tile};
use crate::cpu::lists;
use crate::cpu::reducers::Register;
use crate::cpu::threads::Threads;
use crate::cpu::tuning::{TASK, TILE};
use crate::dtype::DType;
use crate::error::Result;
use crate::op::lanes::vectorized;
use crate::plan::Nest;

/// The pixels in a [`Word`].
const WORD: usize = 64;

/// Rough work for a pixel, in additions.
const COST: usize = 8;

/// # Safety
/// As for `Device::run`.
pub unsafe fn run(body: &Nest, corners: bool, epilogue: &Nest, faults: usize) -> Result<()> {
    let (extents, size) = (body.moving_extents(), body.size());
    let (&width, outer) = extents.split_last().expect("there is at least one");
    let (rows, across) = (size / width, width.div_ceil(WORD));
    let (threads, grain) = (Threads::for_work(size.saturating_mul(COST)), TASK.div_ceil(width));

    let (mask, words) = (Staged::new(DType::Bool, body, &[])?, Zeroed::<Word>::new(rows * across)?);
    // SAFETY: the caller vouches for the body.
    unsafe { staging::run_body(body, &mask, None, faults) };
    threads.share(rows, grain, &|part| {
        // SAFETY: the body has filled the mask with bytes that are 0 or 1, and these rows are this task's alone.
        let (pixels, words) = unsafe {
            (
                mask.part(part.start * width..part.end * width),
                words.part(part.start * across..part.end * across),
            )
        };
        pixels
            .chunks_exact(width)
            .zip(words.chunks_exact_mut(across))
            .for_each(|(row, words)| pack(row, words));
    });
    drop(mask);
    // SAFETY: the tasks are over.
    let (words, mut runs) = (unsafe { words.part(0..rows * across) }, 0);
    for word in &mut *words {
        (word.before, runs) = (runs, runs + word.starts.count_ones() as usize);
    }

    let image = Image { words, across, outer, corners, runs };
    let parents = Zeroed::<usize>::new(runs + 1)?;
    // SAFETY: nothing else has the list.
    let labels = unsafe {
        image.connect(threads, &parents)?;
        parents.part(0..runs + 1)
    };
    number(labels);

    let epilogue = compile_epilogue(epilogue, faults);
    threads.share(rows, grain, &|part| {
        let (mut machine, mut numbers) = (Machine::new(&epilogue), [0; TILE]);
        let mut tile = Tile { row: 0, rows: 1, column: part.start * width, columns: 0 };
        for row in part.clone() {
            for (index, word) in image.row(row).iter().enumerate() {
                let len = WORD.min(width - index * WORD);
                word.paint(labels, &mut numbers[tile.columns..][..len]);
                tile.columns += len;
                if tile.columns + WORD > TILE || tile.column + tile.columns == part.end * width {
                    // SAFETY: the caller vouches for the epilogue, and these positions are this task's alone.
                    unsafe { machine.run(tile, &[Register::dense(numbers.as_mut_ptr().cast())]) };
                    (tile.column, tile.columns) = (tile.column + tile.columns, 0);
                }
            }
        }
    });
    Ok(())
}

/// Some pixels of a row, the first in the lowest bit. Runs are numbered from 1, in row-major order.
#[derive(Clone, Copy)]
struct Word {
    pixels: u64,
    /// The pixels that begin a run.
    starts: u64,
    /// How many runs begin in earlier words.
    before: usize,
}

// SAFETY: its fields are integers.
unsafe impl bytemuck::Zeroable for Word {}

impl Word {
    /// The last run that begins at or before a bit.
    #[inline(always)]
    fn run_at(self, bit: u32) -> usize {
        self.before + (self.starts << (u64::BITS - 1 - bit)).count_ones() as usize
    }

    /// Gives each of the first pixels its run's label, or 0.
    fn paint(self, labels: &[usize], numbers: &mut [i64]) {
        vectorized!(true, {
            let pixels = numbers
                .iter_mut()
                .enumerate()
                .map(|(bit, out)| (bit, out, -((self.pixels >> bit & 1) as i64)));
            let mut run = self.before;
            if self.starts == 0 {
                let label = labels[run] as i64;
                return pixels.for_each(|(_, number, mask)| *number = label & mask);
            }
            for (bit, number, mask) in pixels {
                run += (self.starts >> bit & 1) as usize;
                *number = labels[run] as i64 & mask;
            }
        });
    }
}

/// The pixels are 0 or 1.
fn pack(row: &[u8], words: &mut [Word]) {
    let mut carry = 0;
    for (bytes, word) in row.chunks(WORD).zip(words) {
        let (eights, rest) = bytes.as_chunks();
        let last = rest.iter().rev().fold(0, |bits, &pixel| bits << 1 | u64::from(pixel));
        // The product gathers each byte's low bit in its top byte.
        let gather = |&eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        word.pixels = eights.iter().rev().fold(last, |bits, eight| bits << 8 | gather(eight));
        word.starts = word.pixels & !(word.pixels << 1 | carry);
        carry = word.pixels >> (WORD - 1);
    }
}

struct Image<'a> {
    words: &'a [Word],
    /// The words in a row.
    across: usize,
    /// The extents that number the rows.
    outer: &'a [usize],
    corners: bool,
    runs: usize,
}

impl Image<'_> {
    fn row(&self, row: usize) -> &[Word] {
        &self.words[row * self.across..][..self.across]
    }

    /// Gives each run a parent, so that those which touch are in one tree.
    ///
    /// Bands of rows are joined within themselves, and then with their neighbours. A tree's root is its first run,
    /// whatever the bands.
    ///
    /// # Safety
    /// The list has an entry for 0 and for each run, and is the caller's alone.
    unsafe fn connect(&self, threads: Threads, parents: &Zeroed<usize>) -> Result<()> {
        let rows = self.words.len() / self.across;
        // No row touches one that is further off than this.
        let reach = self.outer.iter().skip(1).fold(1, |reach, extent| reach * extent + 1);
        let forest = |band: &Range<usize>| {
            let first =
                |row: usize| self.words.get(row * self.across).map_or(self.runs, |word| word.before) + 1;
            Forest {
                first: first(band.start),
                // SAFETY: a band's runs are those of no other band that is being worked on.
                parents: unsafe { parents.part(first(band.start)..first(band.end)) },
            }
        };
        let within = |band: Range<usize>| {
            let mut forest = forest(&band);
            forest.parents.iter_mut().zip(forest.first..).for_each(|(parent, run)| *parent = run);
            self.join(band.clone(), band.clone(), &mut forest).map(|()| band)
        };
        let grain = (TASK / WORD).div_ceil(self.across).max(8 * reach);
        let between = |upper: Result<Range<usize>>, lower: Result<Range<usize>>| {
            let (upper, lower) = (upper?, lower?);
            let both = upper.start..lower.end;
            self.join(lower.start..lower.end.min(lower.start + reach), upper, &mut forest(&both))?;
            Ok(both)
        };
        threads.fold(0..rows, grain, &within, &between).map(drop)
    }

    /// Unites the runs of `rows` with those that they touch in any earlier row among `others`.
    fn join(&self, rows: Range<usize>, others: Range<usize>, forest: &mut Forest) -> Result<()> {
        // Through corners, a row of an image with many axes may touch every other.
        let most = match self.corners {
            true => self.outer.iter().map(|&extent| extent.min(3)).product(),
            false => 1 + 2 * self.outer.len(),
        };
        let mut steps = lists::with_room(most)?;
        for row in rows.filter(|&row| self.row(row).iter().any(|word| word.pixels != 0)) {
            list_neighbours(self.outer, row, self.corners, &mut steps);
            let earlier = steps.iter().filter(|&&step| step < 0).map(|step| row - step.unsigned_abs());
            for other in earlier.filter(|other| others.contains(other)) {
                forest.unite_rows(self.row(row), self.row(other), self.corners);
            }
        }
        Ok(())
    }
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

/// The parents of the runs from `first` on. None is a later run, or one before `first`.
struct Forest<'a> {
    first: usize,
    parents: &'a mut [usize],
}

impl Forest<'_> {
    /// Two runs touch where one begins beside the other, or with `corners`, just after its end.
    fn unite_rows(&mut self, ours: &[Word], theirs: &[Word], corners: bool) {
        vectorized!(false, {
            let mut carries = [0; 2];
            for (&ours, &theirs) in ours.iter().zip(theirs) {
                let near =
                    |word: Word, carry| word.pixels | if corners { word.pixels << 1 | carry } else { 0 };
                let mut contacts =
                    ours.starts & near(theirs, carries[1]) | theirs.starts & near(ours, carries[0]);
                carries = [ours.pixels >> (WORD - 1), theirs.pixels >> (WORD - 1)];
                while contacts != 0 {
                    let bit = contacts.trailing_zeros();
                    let (a, b) = (self.find(ours.run_at(bit)), self.find(theirs.run_at(bit)));
                    self.parents[a.max(b) - self.first] = a.min(b);
                    contacts &= contacts - 1;
                }
            }
        });
    }

    #[inline(always)]
    fn find(&mut self, mut run: usize) -> usize {
        loop {
            let above = self.parents[self.parents[run - self.first] - self.first];
            self.parents[run - self.first] = above;
            if self.parents[above - self.first] == above {
                return above;
            }
            run = above;
        }
    }
}

/// Replaces each run's parent with the number of its tree, from 1 on.
fn number(entries: &mut [usize]) {
    let mut count = 0;
    for run in 1..entries.len() {
        let is_root = entries[run] == run;
        count += usize::from(is_root);
        entries[run] = std::hint::select_unpredictable(is_root, count, entries[entries[run]]);
    }
}
