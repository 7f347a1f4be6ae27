//! The reduce loop.

use std::ops::Range;

use super::dot::Dot;
use super::folding::{Finisher, Table, compile_epilogue};
use super::interpreter::{Grid, Kernel, Machine, Tile};
use super::scratch::Scratch;
use super::threads::Threads;
use super::tiling::tile_size;
use super::tuning::*;
use crate::dtype::DType;
use crate::layout::{AxisSet, Dims};
use crate::op::{self, Reducer};
use crate::plan::{Nest, Reduction, Role};
use crate::program::Action;

/// How a reduction is cut up.
struct Strategy {
    /// Whether each result has a row of a tile, rather than a column.
    along_rows: bool,
    /// The results in a tile, and the values for each.
    tile: [usize; 2],
    /// The same for a task: multiples of the tile's.
    task: [usize; 2],
}

impl Strategy {
    fn new(Reduction { ranks, outer, reduced, inner }: Reduction, body: &Nest) -> Self {
        let (results, reduced) = (outer * inner, reduced.max(1));
        let size =
            unbuffered_type(body).map_or(tile_size(body), |dtype| UNBUFFERED_TILE_BYTES / dtype.size());
        let has_short_rows =
            inner == 1 && (2..=4).contains(&reduced) && body.extents.len() == 2 && is_light(body);
        let along_rows = has_short_rows || (inner < MANY_COLUMNS && reduced >= LONG_REDUCTION.min(results));
        if along_rows {
            // Neighbouring results share cache lines, so they share a tile.
            let values = reduced.min(size / inner);
            let mut tile = [(size / values).min(results).min(TILE), values];
            // A tile that keeps to one line of results can read its rows where they lie.
            if let (1, [.., _, line]) = (inner, &body.extents[..body.extents.len() - ranks[1]])
                && values >= LONG_ROW
                && line * values >= TILE / 4
            {
                tile[0] = tile[0].min(*line);
            }
            let open = (TASK / reduced).clamp(1, TILE).next_multiple_of(tile[0]).min(results);
            let grain = (TASK / open).max(reduced.div_ceil(MOST_TASKS));
            return Self { along_rows, tile, task: [open, grain.next_multiple_of(values)] };
        }
        let width = results.min(if inner < MANY_COLUMNS {
            (2 * size / reduced.next_power_of_two().min(16)).min(TILE)
        } else {
            (size / ROWS_AT_ONCE).max(TILE / 2)
        });
        let tile = [width, (size / width).next_multiple_of(ROWS_AT_ONCE).min(reduced)];
        let is_long = reduced >= VALUES_PER_STATE;
        let open = results.min(if is_long { OPEN_COLUMNS } else { TILE.max(width) } / width * width);
        let values = (TASK / open).max(8 * VALUES_PER_STATE).next_multiple_of(tile[1]);
        Self { along_rows, tile, task: [open, values] }
    }

    /// The first `kept` of the nest's axes are the results'.
    fn grid(&self, kept: usize, rank: usize) -> Grid {
        let [results, values] = self.tile;
        if self.along_rows {
            Grid { rows: 0..kept, columns: kept..rank, tile: [results, values] }
        } else {
            Grid { rows: kept..rank, columns: 0..kept, tile: [values, results] }
        }
    }

    /// Folds these values of these results into a block of states.
    ///
    /// # Safety
    /// The ranges are inside the nest, and the block has room for the table.
    unsafe fn fold(
        &self,
        machine: &mut Machine,
        table: &Table,
        block: *mut u8,
        results: Range<usize>,
        values: Range<usize>,
    ) {
        // SAFETY: the caller vouches for the room.
        unsafe { table.clear(block, results.len()) };
        let mut fold_tile = |result: usize, value: usize| {
            let size = [self.tile[0].min(results.end - result), self.tile[1].min(values.end - value)];
            let tile = if self.along_rows {
                Tile { row: result, column: value, rows: size[0], columns: size[1] }
            } else {
                Tile { row: value, column: result, rows: size[1], columns: size[0] }
            };
            // SAFETY: the tile is inside the nest, and each of its results has a state.
            unsafe {
                machine.run(tile, &[]);
                for (fold, states) in table.states(block, result - results.start) {
                    let batch = machine.batch(fold, tile);
                    if self.along_rows {
                        fold.reducer.fold_rows(states, &batch);
                    } else {
                        fold.reducer.fold_columns(states, &batch);
                    }
                }
            }
        };
        let (results, values) = (results.clone().step_by(self.tile[0]), values.clone().step_by(self.tile[1]));
        // Either way, tiles follow each other along their rows.
        if self.along_rows {
            results.for_each(|result| values.clone().for_each(|value| fold_tile(result, value)));
        } else {
            values.for_each(|value| results.clone().for_each(|result| fold_tile(result, value)));
        }
    }
}

/// The type of the values, if the folds can read them where they lie and nothing is computed first.
fn unbuffered_type(body: &Nest) -> Option<DType> {
    let needs_no_register = body.program.iter().all(|instr| match instr.action {
        Action::Load { index, .. } => index.is_none(),
        Action::Apply { op, .. } => op == &op::ISNAN || op == &op::NOT,
        // These would need a register for their skipped values, or compare ties one by one to the end of a tile.
        Action::Fold { reducer, skip, key, .. } if reducer.takes_position(instr.dtype) => {
            skip.or(key).is_none() && !instr.dtype.is_complex()
        }
        Action::Fold { .. } | Action::Position { .. } => true,
        _ => false,
    });
    let mut loads = body.operands.iter().filter(|operand| operand.role == Role::Load);
    let (Some(operand), None) = (loads.next(), loads.next()) else { return None };
    let is_dense = operand.strides.len() <= 2 && operand.strides.contains(&1);
    (needs_no_register && is_dense).then_some(operand.dtype)
}

/// Whether every fold has a loop for very short rows.
fn is_light(body: &Nest) -> bool {
    body.program.iter().all(|instr| match instr.action {
        Action::Fold { reducer, .. } => {
            matches!(reducer, Reducer::Sum | Reducer::Min | Reducer::Max | Reducer::Norm)
                && matches!(instr.dtype, DType::F32 | DType::F64)
        }
        _ => true,
    })
}

/// A reduction that is ready to run.
pub struct Prepared {
    strategy: Strategy,
    body: Kernel,
    /// What runs in the place of the body, if it is that.
    dot: Option<Dot>,
    epilogue: Kernel,
    results: usize,
    reduced: usize,
}

impl Prepared {
    /// `None` if there are no results.
    pub fn new(body: &mut Nest, axes: AxisSet, epilogue: &mut Nest, faults: usize) -> Option<Self> {
        let reduction = Reduction::arrange(body, axes, epilogue);
        if reduction.outer * reduction.inner == 0 {
            return None;
        }
        let kept = move_reduced_axes_last(body, reduction.ranks);
        drop_keys_that_count(body, kept);
        Some(Self::arranged(reduction, body, epilogue, faults))
    }

    /// The body's reduced axes are its last, and there are results.
    pub fn arranged(reduction: Reduction, body: &Nest, epilogue: &Nest, faults: usize) -> Self {
        let (strategy, rank) = (Strategy::new(reduction, body), body.extents.len());
        let kernel = Kernel::new(body, &strategy.grid(rank - reduction.ranks[1], rank), faults);
        let is_one_sum = reduction.outer * reduction.inner == 1 && kernel.folds.len() == 1;
        Self {
            body: kernel,
            dot: (is_one_sum && reduction.reduced >= LONG_ROW).then(|| Dot::recognise(body)).flatten(),
            epilogue: compile_epilogue(epilogue, faults),
            strategy,
            results: reduction.outer * reduction.inner,
            reduced: reduction.reduced,
        }
    }

    /// See [`Kernel::rebind`].
    pub fn rebind(&mut self, body: &Nest, epilogue: &Nest) {
        self.body.rebind(body);
        self.dot.iter_mut().for_each(|dot| dot.rebind(body));
        self.epilogue.rebind(epilogue);
    }

    /// # Safety
    /// As for `Device::run`, with the nests that it was last given.
    pub unsafe fn run(&self) {
        let Self { ref strategy, ref body, ref dot, ref epilogue, results, reduced } = *self;
        let [open, grain] = strategy.task;
        let table = Table::new(&body.folds, open);
        let work = reduced.saturating_mul(body.cost) + epilogue.cost;
        let threads = Threads::for_work(results.saturating_mul(work));
        let share = (PARALLEL_WORK / 2 / work).max(1).next_multiple_of(open);
        threads.share(results, share, &|share| {
            let mut finisher = Finisher::new(&table, epilogue);
            let fold = |machine: &mut Machine, results, values| {
                let mut block = Scratch::new(table.bytes);
                // SAFETY: the ranges are inside the nest, and the block has the table's size. A dot product's one
                // state is an `f64`, at its start.
                unsafe {
                    match dot {
                        Some(dot) => block.at(0).cast::<f64>().write(dot.sum(values)),
                        None => strategy.fold(machine, &table, block.at(0), results, values),
                    }
                };
                block
            };
            let mut machine = Machine::new(body);
            for start in share.clone().step_by(open) {
                let results = start..share.end.min(start + open);
                let mut block = if reduced <= grain {
                    fold(&mut machine, results.clone(), 0..reduced)
                } else {
                    let task = |values| fold(&mut Machine::new(body), results.clone(), values);
                    threads.fold(0..reduced, grain, &task, &|mut block, mut later| {
                        // SAFETY: both were folded for these results.
                        unsafe { table.merge(block.at(0), later.at(0), results.len()) };
                        block
                    })
                };
                // SAFETY: the block has the states of these results, which are this task's alone.
                unsafe { finisher.finish(block.at(0), 0, results) };
            }
        });
    }
}

/// Returns how many axes come before them.
fn move_reduced_axes_last(body: &mut Nest, [outer, reduced, inner]: [usize; 3]) -> usize {
    if inner > 0 {
        body.extents[outer..].rotate_left(reduced);
        body.operands.iter_mut().for_each(|operand| operand.strides[outer..].rotate_left(reduced));
    }
    outer + inner
}

/// Where a value's position is its place in the loops' own order, the reducers count instead of reading keys.
fn drop_keys_that_count(body: &mut Nest, kept: usize) {
    for index in 0..body.program.len() {
        let Action::Fold { reducer, value, skip, key: Some(key) } = body.program[index].action else {
            continue;
        };
        let Action::Position { operand, index: None } = body.program[key as usize].action else { continue };
        let stride =
            |axis| if axis < kept { 0 } else { body.extents[axis + 1..].iter().product::<usize>() as isize };
        let counting: Dims<isize> = (0..body.extents.len()).map(stride).collect();
        let position = &body.operands[operand as usize];
        if position.offset == 0 && position.strides == counting {
            body.program[index].action = Action::Fold { reducer, value, skip, key: None };
        }
    }
}
