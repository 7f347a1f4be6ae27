//! Runs a light map along its rows, in short pieces with next to nothing between them.
//!
//! A tile at a time, such a map would first wait for all its loads and then for all its stores. Short pieces keep both
//! streams moving: `clip` of 16 MB takes half as long.

use smallvec::SmallVec;

use super::kernel::{Code, Kernel, Task, Varies};
use super::pieces::{Call, Place, Work};
use super::planes::{MOST_PLANES, PLANES};
use super::{Machine, Tile, builtins};
use crate::cpu::tuning::PIECES_AHEAD;
use crate::plan::{Nest, Operand, Role};
use crate::program::Action;

/// Whether a map is a vector or a matrix that every operand follows along its rows, unless it stays in one place, and
/// has one store or a few that interleave.
pub fn lies_in_rows(nest: &Nest) -> bool {
    let is_plain = |operand: &Operand| match *operand.strides {
        _ if operand.role == Role::Position => false,
        [0] | [0, 0] => operand.role == Role::Load,
        [_] => true,
        [down, across] => across != 0 && !(1..across.abs()).contains(&down.abs()),
        _ => false,
    };
    nest.operands.iter().all(is_plain)
        && has_one_target(nest)
        && nest.program.iter().all(|instr| match instr.action {
            Action::Load { index, .. } | Action::Store { index, .. } => index.is_none(),
            other => !matches!(other, Action::Bound { .. }),
        })
}

/// Whether there is one store, or else the stores take turns along the rows of a buffer that nothing loads.
fn has_one_target(nest: &Nest) -> bool {
    let stores: SmallVec<&Operand, MOST_PLANES> =
        nest.operands.iter().filter(|x| x.role == Role::Store).collect();
    let Some(first) = stores.iter().min_by_key(|store| store.offset) else { return false };
    let takes_turn = |turn: usize| {
        stores.iter().any(|store| {
            (&store.memory, &store.strides) == (&first.memory, &first.strides)
                && store.offset == first.offset + turn as isize
        })
    };
    stores.len() == 1
        || (PLANES.contains(&stores.len())
            && first.strides.last() == Some(&(stores.len() as isize))
            && (0..stores.len()).all(takes_turn)
            && nest.operands.iter().all(|load| load.role != Role::Load || load.memory != first.memory))
}

impl Machine<'_> {
    /// Runs the program over an area of any size, a piece of a row at a time.
    ///
    /// # Safety
    /// As for [`Self::run`], but for the area's size. The nest [`lies_in_rows`], and the kernel's tile is a piece.
    pub unsafe fn run_rows(&mut self, area: Tile, is_uncached: bool) {
        // SAFETY: the same contract.
        let (calls, mut loads) = unsafe { self.calls(area) };
        let piece = match calls.as_slice() {
            [] => return,
            [only] if !only.uses_register() => area.columns,
            _ => self.kernel.tile[1],
        };
        // Where passes outnumber loads, memory would idle. So each asks for its share of a later piece.
        let would_idle = is_uncached && calls.len() > loads.len();
        loads.retain(|load| would_idle && load.is_stream());
        let share = piece.min(area.columns).div_ceil(calls.len());
        for row in 0..area.rows {
            for column in (0..area.columns).step_by(piece) {
                for (turn, call) in calls.iter().enumerate() {
                    for load in &loads {
                        load.prefetch(row, column + PIECES_AHEAD * piece + turn * share, share);
                    }
                    // SAFETY: the piece is inside the area, and fits any register that it goes through.
                    unsafe { call.run(row, column, piece.min(area.columns - column)) };
                }
            }
        }
    }

    /// Computes the values that never vary. Lists what is left to do for each piece, and where it reads memory.
    ///
    /// # Safety
    /// As for [`Self::run_rows`].
    unsafe fn calls(&mut self, area: Tile) -> (SmallVec<Call, 8>, SmallVec<Place, 4>) {
        let kernel = self.kernel;
        let (mut calls, mut loads) = (SmallVec::new(), SmallVec::new());
        let (mut places, mut stores) = (SmallVec::<Place, 16>::new(), Stores::new());
        let is_copy = kernel.codes.len() == 2;
        for (id, code) in kernel.codes.iter().enumerate() {
            let in_memory =
                |access: u16| Place::memory(kernel.accesses[access as usize].matrix(area), code.size);
            let register = Place::register(self.slot(code).start);
            let mut call = |work| {
                let out = code.home.map(in_memory).filter(|home| home.stride == 1).unwrap_or(register);
                calls.push(Call { work, out, size: code.size as usize });
                out
            };
            places.push(match code.task {
                // SAFETY: the codes before it that it reads vary no more than it does.
                _ if code.varies != Varies::FULLY => Place::register(unsafe { self.constant(id) }.start),
                Task::Load { access, .. } => match *loads.push_mut(in_memory(access)) {
                    place if place.stride == 1 || is_copy => place,
                    place => call(Work::Copy(place)),
                },
                Task::Lanes(lanes) => call(Work::Lanes(lanes, code.args.map(|arg| places[arg as usize]))),
                Task::Store(access) | Task::Stream(access) => {
                    stores.push((code, in_memory(access)));
                    register
                }
                Task::Nothing => register,
                _ => unreachable!("it lies in rows"),
            });
        }
        calls.extend(store(kernel, stores, &places));
        (calls, loads)
    }
}

/// The codes that store, and where to.
type Stores<'k> = SmallVec<(&'k Code, Place), MOST_PLANES>;

/// The pass that makes all the stores, which end a program, unless the value is computed where it belongs.
fn store(kernel: &Kernel, mut stores: Stores, places: &[Place]) -> Option<Call> {
    stores.sort_by_key(|(_, place)| place.start);
    let value = |store: &Code| places[store.args[0] as usize];
    let (store, out) = stores[0];
    let streams = matches!(store.task, Task::Stream(_));
    let work = match kernel.codes[store.args[0] as usize].task {
        _ if stores.len() > 1 => Work::Zip(stores.iter().map(|(store, _)| value(store)).collect()),
        _ if value(store) == out => return None,
        _ if (value(store).stride, out.stride) != (1, 1) => Work::Copy(value(store)),
        Task::Fill(scalar)
            if let scalar = kernel.scalars[scalar as usize]
                && (!streams || builtins::repeated_byte(&scalar).is_some()) =>
        {
            Work::Fill(scalar)
        }
        _ if streams => Work::Stream(value(store)),
        _ => Work::Copy(value(store)),
    };
    Some(Call { work, out, size: store.size as usize })
}
