//! Runs a light map along contiguous rows, in short pieces with next to nothing between them.
//!
//! A tile at a time, such a map would first wait for all its loads and then for all its stores. Short pieces keep both
//! streams moving: `clip` of 16 MB takes half as long.

use smallvec::SmallVec;

use super::access::Index;
use super::kernel::{Task, Varies};
use super::{Machine, Register, Tile, with_word};
use crate::cpu::streaming;
use crate::op::lanes::Lanes;
use crate::plan::{Nest, Operand, Role};
use crate::program::Action;

/// Whether a map has one store, and only operands that stay in one place or move along rows of neighbours.
pub fn lies_in_rows(nest: &Nest) -> bool {
    let is_plain = |operand: &Operand| {
        let stays = operand.role == Role::Load && operand.strides.iter().all(|&stride| stride == 0);
        operand.role != Role::Position && operand.pitch == 0 && (stays || operand.strides.last() == Some(&1))
    };
    nest.extents.len() <= 2
        && nest.operands.iter().all(is_plain)
        && nest.operands.iter().filter(|operand| operand.role == Role::Store).count() == 1
        && nest.program.iter().all(|instr| match instr.action {
            Action::Load { index, .. } | Action::Store { index, .. } => index.is_none(),
            other => !matches!(other, Action::Bound { .. }),
        })
}

/// Where a value's pieces are. One in a register has no steps.
#[derive(Clone, Copy)]
struct Place {
    start: *mut u8,
    /// The bytes from row to row, and from column to column.
    steps: [isize; 2],
}

impl Place {
    fn fixed(start: *mut u8) -> Self {
        Self { start, steps: [0; 2] }
    }

    #[inline(always)]
    fn at(self, row: usize, column: usize) -> *mut u8 {
        self.start.wrapping_offset(row as isize * self.steps[0] + column as isize * self.steps[1])
    }
}

struct Call {
    lanes: Lanes,
    args: [Place; 3],
    out: Place,
}

impl Machine<'_> {
    /// Runs the program over an area of any size, a piece of a row at a time.
    ///
    /// # Safety
    /// As for [`Self::run`], but for the area's size. The nest [`lies_in_rows`], of at least `LONG_ROW` columns, and the
    /// kernel's tile is a piece.
    pub unsafe fn run_rows(&mut self, area: Tile) {
        let (kernel, piece) = (self.kernel, self.kernel.tile[1]);
        let (mut places, mut calls) = (SmallVec::<Place, 16>::new(), SmallVec::<Call, 8>::new());
        for (id, code) in kernel.codes.iter().enumerate() {
            let in_memory = |access: u16| {
                // SAFETY: there is no index.
                let view = unsafe { kernel.accesses[access as usize].view(area, Index::None) };
                let (Register { start, gap }, size) = (view.expect("it lies in rows"), code.size as isize);
                Place { start, steps: [area.columns as isize * size + gap, size] }
            };
            let args = |places: &[Place]| code.args.map(|arg| places[arg as usize]);
            let mut out = Place::fixed(self.slot(code).start);
            match code.task {
                // SAFETY: the codes before it that it reads vary no more than it does.
                _ if code.varies != Varies::FULLY => out = Place::fixed(unsafe { self.constant(id) }.start),
                Task::Load { access, .. } => out = in_memory(access),
                Task::Lanes(lanes) => {
                    out = code.home.map_or(out, in_memory);
                    calls.push(Call { lanes, args: args(&places), out });
                }
                Task::Store(access) | Task::Stream(access) => {
                    let (args, out) = (args(&places), in_memory(access));
                    let lanes = copy(code.size as usize, matches!(code.task, Task::Stream(_)));
                    calls.extend((args[0].start != out.start).then_some(Call { lanes, args, out }));
                }
                Task::Nothing => {}
                _ => unreachable!("it lies in rows"),
            }
            places.push(out);
        }
        for row in 0..area.rows {
            for column in (0..area.columns).step_by(piece) {
                for Call { lanes, args, out } in &calls {
                    let args = args.map(|arg| arg.at(row, column).cast_const());
                    // SAFETY: each place has this piece's elements, and the output is apart from the arguments.
                    unsafe { lanes(&args, out.at(row, column), piece.min(area.columns - column)) };
                }
            }
        }
    }
}

/// Copies its first operand's elements, of `size` bytes.
fn copy(size: usize, streams: bool) -> Lanes {
    with_word!(size, W => if streams {
        // SAFETY: the contract of `Lanes`; a machine that streams finishes when it is dropped.
        |from, to, len| unsafe { streaming::copy(from[0], to, len * size_of::<W>()) }
    } else {
        // SAFETY: the contract of `Lanes`.
        |from, to, len| unsafe { to.copy_from_nonoverlapping(from[0], len * size_of::<W>()) }
    })
}
