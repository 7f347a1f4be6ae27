//! Runs a segment loop's body, and says how the keys of each row of values lie.

use std::ops::Range;
use std::slice;
use std::sync::OnceLock;

use super::shortcut::{Shortcut, key, moved_position, without_unread};
use crate::cpu::interpreter::{Kernel, Machine, Tile};
use crate::cpu::lookahead::prefetch_beyond;
use crate::cpu::reducers::{Batch, Keys, Segments};
use crate::cpu::threads::Threads;
use crate::cpu::tiling::Tiling;
use crate::cpu::tuning::{LONG_KEY_RUN, LONG_ROW, ROW_SEGMENTS};
use crate::dtype::DType;
use crate::op::Reducer;
use crate::op::lanes::vectorized;
use crate::plan::Nest;
use crate::program::Action;

pub struct Walk<'n> {
    /// With its whole program.
    body: &'n Nest,
    faults: usize,
    shortcut: Shortcut,
    /// Of the shortcut.
    pub kernel: Kernel,
    /// Of the body, for keys that the shortcut cannot take.
    whole_kernel: OnceLock<Kernel>,
    pub tiling: Tiling,
    /// Of the grid.
    pub columns: usize,
    /// The segments that a key can name. If it is not all of them, each row of the grid has so many of its own.
    pub count: usize,
    /// Whether the rows of a tile must be visited one by one.
    has_own_rows: bool,
}

/// Values that lie together, and where they go.
pub struct Row<'a> {
    pub kernel: &'a Kernel,
    machine: &'a Machine<'a>,
    tile: Tile,
    /// Within the tile.
    pub index: usize,
    pub segments: Segments<'a>,
}

impl Row<'_> {
    /// The values of the fold with this ordinal.
    pub fn batch(&self, fold: usize) -> Batch {
        Batch { keys: None, ..self.machine.batch(&self.kernel.folds[fold], self.tile) }
    }
}

/// A value's position is the number of those before it, if the loops keep their order.
fn keeps_order(body: &Nest) -> bool {
    body.reducers().any(|reducer| matches!(reducer, Reducer::ArgMin | Reducer::ArgMax))
}

/// Orders and merges the loops.
pub fn arrange(body: &mut Nest) {
    if keeps_order(body) {
        body.flatten();
    } else {
        let order = body.memory_order(body.leader());
        body.regroup([&order]);
    }
}

impl<'n> Walk<'n> {
    /// The body has been through [`arrange`].
    pub fn new(body: &'n mut Nest, segments: usize, faults: usize) -> Self {
        let keeps_order = keeps_order(body);
        let own = separate_rows(body, segments);
        let count = own.unwrap_or(segments);
        let mut shortcut = Shortcut::new(body, count);
        std::mem::swap(&mut body.program, &mut shortcut.program);
        // Tiles that follow a transposed operand would cut across the rows.
        let hidden = keeps_order.then(|| std::mem::take(&mut body.operands));
        let tiling = Tiling::new(body);
        body.operands.extend(hidden.into_iter().flatten());
        let kernel = Kernel::new(body, &tiling.grid, faults);
        std::mem::swap(&mut body.program, &mut shortcut.program);
        let columns = body.extents[tiling.grid.columns.clone()].iter().product();
        let (whole_kernel, has_own_rows) = (OnceLock::new(), own.is_some());
        Self { body, faults, shortcut, kernel, whole_kernel, tiling, columns, count, has_own_rows }
    }

    pub fn threads(&self) -> Threads {
        Threads::for_work(self.body.size().saturating_mul(self.kernel.cost))
    }

    /// Calls `visit` with the rows of these tiles, in order.
    ///
    /// # Safety
    /// As for `Device::run`, and the tiles are among the tiling's.
    pub unsafe fn visit(&self, numbers: Range<usize>, visit: &mut dyn FnMut(&Row)) {
        let (mut kernel, mut runs) = (&self.kernel, Runs::default());
        let Shortcut { mut key_type, mut first, mut is_partial, .. } = self.shortcut;
        let mut machine = Machine::new(kernel);
        // SAFETY: the caller vouches for the tiles, and keys are read as the type that their kernel gives them.
        unsafe {
            for mut tile in self.tiling.tiles(numbers) {
                machine.run(tile, &[]);
                let fits = |row| keys(kernel, &machine, tile, row, key_type).all_name(first, self.count);
                if is_partial && !(0..tile.rows).all(fits) {
                    kernel = (self.whole_kernel)
                        .get_or_init(|| Kernel::new(self.body, &self.tiling.grid, self.faults));
                    (machine, key_type, first, is_partial) = (Machine::new(kernel), DType::I64, 0, false);
                    machine.run(tile, &[]);
                }
                if !self.has_own_rows && kernel.folds.iter().all(|fold| machine.batch(fold, tile).is_dense())
                {
                    tile = Tile { rows: 1, columns: tile.len(), ..tile };
                }
                for index in 0..tile.rows {
                    let keys = keys(kernel, &machine, tile, index, key_type);
                    let (is_stepping, has_runs) = match keys {
                        Keys::Wide(keys) if steps_by_one(keys, first, self.count) => (true, false),
                        Keys::Wide(keys) => (false, runs.find(keys)),
                        Keys::Narrow(keys) => (false, runs.find(keys)),
                    };
                    let (count, ends) = (self.count, has_runs.then_some(&runs.ends[..]));
                    let position = (tile.row + index) * self.columns + tile.column;
                    let segments = Segments { count, keys, first, position, is_stepping, ends };
                    visit(&Row { kernel, machine: &machine, tile, index, segments });
                }
            }
        }
    }
}

/// If each row of a matrix goes to segments of its own, as in `add_at` along the last axis, has its keys count from the
/// first of those, and returns how many they are.
fn separate_rows(body: &mut Nest, segments: usize) -> Option<usize> {
    let ((position, index), &[rows, columns]) = (moved_position(body, key(body))?, &body.extents[..]) else {
        return None;
    };
    let own = position.choices;
    let is_separate = position.strides[..] == [own as isize, 0] && rows.checked_mul(own) == Some(segments);
    // Tiles that follow a transposed operand have parts of several rows.
    let crosses = |strides: &[isize]| (1..strides[1].unsigned_abs()).contains(&strides[0].unsigned_abs());
    let only_sums = body.reducers().all(|reducer| reducer == Reducer::Sum);
    let suits = only_sums && rows > 1 && columns >= LONG_ROW && own <= ROW_SEGMENTS;
    if !is_separate || !suits || body.operands.iter().any(|operand| crosses(&operand.strides)) {
        return None;
    }
    for instr in &mut body.program {
        if let Action::Fold { key, .. } = &mut instr.action {
            *key = Some(index);
        }
    }
    body.program = without_unread(std::mem::take(&mut body.program));
    Some(own)
}

/// # Safety
/// The machine has just run the tile, which has this row, and the kernel's keys are of this type.
unsafe fn keys<'a>(kernel: &Kernel, machine: &'a Machine, tile: Tile, row: usize, dtype: DType) -> Keys<'a> {
    let keys = machine.batch(&kernel.folds[0], tile).keys.expect("a segment fold has a key");
    // SAFETY: the same contract.
    unsafe {
        if dtype == DType::I32 {
            Keys::Narrow(slice::from_raw_parts(keys.row(row, tile.columns), tile.columns))
        } else {
            Keys::Wide(slice::from_raw_parts(keys.row(row, tile.columns), tile.columns))
        }
    }
}

/// Whether the keys name neighbouring segments in order, as those of a row in `add_at` do.
fn steps_by_one(keys: &[i64], first: i64, count: usize) -> bool {
    let len = keys.len() as i64;
    (0..=count as i64 - len).contains(&keys[0].wrapping_sub(first))
        && keys[keys.len() - 1] == keys[0].wrapping_add(len - 1)
        && vectorized!(
            false,
            keys.array_windows().fold(true, |all, &[key, next]| all & (key.wrapping_add(1) == next))
        )
}

#[derive(Default)]
struct Runs {
    /// A bit for each key that differs from the next.
    changes: Vec<u32>,
    ends: Vec<u32>,
}

impl Runs {
    /// Lists where each run of equal keys ends, unless the runs are too short to be worth it.
    fn find<K: Copy + PartialEq>(&mut self, keys: &[K]) -> bool {
        let (Self { changes, ends }, most) = (self, keys.len() / LONG_KEY_RUN);
        let (blocks, next_blocks) = (keys.as_chunks::<32>().0, keys[1..].as_chunks::<32>().0);
        changes.resize(next_blocks.len(), 0);
        ends.clear();
        vectorized!(true, {
            let mut count = 0;
            for ((block, next), changes) in blocks.iter().zip(next_blocks).zip(&mut *changes) {
                prefetch_beyond(block);
                let mut bits = 0_u32;
                for lane in 0..32 {
                    bits |= u32::from(block[lane] != next[lane]) << lane;
                }
                *changes = bits;
                count += bits.count_ones() as usize;
                if count > most {
                    return false;
                }
            }
            for (index, mut bits) in changes.iter().copied().enumerate() {
                while bits != 0 {
                    ends.push(index as u32 * 32 + bits.trailing_zeros() + 1);
                    bits &= bits - 1;
                }
            }
            let rest = next_blocks.len() * 32 + 1..=keys.len();
            ends.extend(rest.filter(|&end| keys.get(end) != Some(&keys[end - 1])).map(|end| end as u32));
            ends.len() <= most
        })
    }
}
