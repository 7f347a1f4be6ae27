//! One thread's registers, and the loop over a kernel's codes.

use std::slice;
use std::sync::atomic::AtomicI64;

use smallvec::SmallVec;

use super::access::Index;
use super::kernel::{Code, Fold, Id, Kernel, Task, Varies};
use super::strided::spread;
use super::{Register, Tile, builtins};
use crate::cpu::lookahead::Lookahead;
use crate::cpu::reducers::Batch;
use crate::cpu::scratch::Scratch;
use crate::cpu::streaming;

pub struct Machine<'k> {
    pub(super) kernel: &'k Kernel,
    scratch: Scratch,
    registers: SmallVec<Register, 8>,
    /// Whether the values that are the same for every tile have been computed.
    primed: bool,
    lookahead: Lookahead,
}

impl Drop for Machine<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.kernel.has_streamed_store {
            streaming::finish();
        }
    }
}

impl<'k> Machine<'k> {
    #[inline]
    pub fn new(kernel: &'k Kernel) -> Self {
        let registers = smallvec::from_elem(Register::dense(std::ptr::null_mut()), kernel.codes.len());
        Self {
            kernel,
            scratch: Scratch::new(kernel.slots * kernel.slot_bytes),
            registers,
            primed: false,
            lookahead: Lookahead::default(),
        }
    }

    /// Runs the program at every position of a tile. An epilogue gets each fold's results there.
    ///
    /// # Safety
    /// The tile is inside the kernel's grid and no larger than its tiles, no other thread runs these positions,
    /// and the nest keeps the contract of `Device::run`.
    pub unsafe fn run(&mut self, tile: Tile, folded: &[Register]) {
        let [rows, columns] = self.kernel.tile;
        self.lookahead.clear();
        for (id, code) in self.kernel.codes.iter().enumerate() {
            let tile = match code.varies {
                Varies::FULLY => tile,
                Varies::BY_ROW => Tile { column: 0, columns: 1, ..tile },
                _ if self.primed => continue,
                _ => Tile { row: 0, column: 0, rows, columns },
            };
            // SAFETY: each of those tiles is inside the grid, and earlier codes have filled the arguments.
            self.registers[id] = unsafe { self.execute(code, tile, folded) };
            if self.kernel.reads_ahead && code.varies == Varies::FULLY {
                self.look_ahead(code, self.registers[id], tile);
            }
        }
        self.primed = true;
    }

    /// Works out a value that is the same for every tile.
    ///
    /// # Safety
    /// The nest keeps the contract of `Device::run`, and this has been called for the code's arguments.
    pub(super) unsafe fn constant(&mut self, id: usize) -> Register {
        let [rows, columns] = self.kernel.tile;
        // SAFETY: the first tile is inside the grid.
        self.registers[id] =
            unsafe { self.execute(&self.kernel.codes[id], Tile { row: 0, column: 0, rows, columns }, &[]) };
        self.registers[id]
    }

    /// The scratch for a code's value.
    #[inline(always)]
    pub(super) fn slot(&mut self, code: &Code) -> Register {
        Register::dense(self.scratch.at(code.slot as usize * self.kernel.slot_bytes))
    }

    /// Notes where a load reads its operand in place; after any other code, fetches some of what follows there.
    fn look_ahead(&mut self, code: &Code, value: Register, tile: Tile) {
        if matches!(code.task, Task::Nothing) {
            return;
        }
        if !matches!(code.task, Task::Load { .. }) {
            return self.lookahead.advance();
        }
        if code.arity == 0 && value.start != self.slot(code).start {
            let (rows, columns) = if value.gap == 0 { (1, tile.len()) } else { (tile.rows, tile.columns) };
            let bytes = columns * code.size as usize;
            (0..rows).for_each(|row| self.lookahead.follow(value.row::<u8>(row, bytes) as usize, bytes));
        }
    }

    /// What the last tile feeds to a fold.
    #[inline]
    pub fn batch(&self, fold: &Fold, tile: Tile) -> Batch {
        let register = |id: Id| self.registers[id as usize];
        Batch {
            values: register(fold.value),
            skip: fold.skip.map(register),
            keys: fold.key.map(register),
            first: [tile.row, tile.column],
            rows: tile.rows,
            columns: tile.columns,
        }
    }

    /// # Safety
    /// As for [`Self::run`], and the code's arguments hold their values for this tile.
    #[inline(always)]
    unsafe fn execute(&mut self, code: &Code, tile: Tile, folded: &[Register]) -> Register {
        let kernel = self.kernel;
        let access = |index: u16| &kernel.accesses[index as usize];
        let slot = self.slot(code);
        let arg = |index: usize| self.registers[code.args[index] as usize];
        let index = |position: usize| match code.args().get(position) {
            None => Index::None,
            Some(&id) if kernel.codes[id as usize].varies.by_column() => Index::Each(arg(position)),
            Some(_) => Index::Rows(arg(position).start.cast()),
        };
        // SAFETY: a slot has room for any tile and is no live argument's; a home is memory that nothing loads; and
        // the caller vouches for the operands.
        unsafe {
            let out = || code.home.and_then(|home| access(home).view(tile, Index::None)).unwrap_or(slot);
            match code.task {
                Task::Nothing => {}
                Task::Fill(scalar) => {
                    builtins::fill(&kernel.scalars[scalar as usize], slot.start, tile.len())
                }
                Task::Load { access: from, borrow } => {
                    let view = if borrow { access(from).view(tile, index(0)) } else { None };

                    return view.unwrap_or_else(|| {
                        let out = out();
                        access(from).load(tile, index(0), out);
                        out
                    });
                }
                Task::Position(of) => access(of).positions(tile, index(0), slot),
                Task::Folded(fold) => return folded[fold as usize],
                Task::Lanes(lanes) | Task::Mask(lanes) => {
                    if matches!(code.task, Task::Mask(_))
                        && arg(0).gap == 0
                        && let Some(skips) =
                            builtins::uniform(slice::from_raw_parts(arg(0).start.cast(), tile.len()))
                    {
                        return arg(if skips { 1 } else { 2 });
                    }
                    let out = out();
                    self.for_each_run(code, tile, out, |args, out, len| lanes(args, out, len));
                    return out;
                }
                Task::Bound(fault) => {
                    self.for_each_run(code, tile, slot, |&[indices, extent, _], out, len| {
                        let (indices, extent) =
                            (slice::from_raw_parts(indices.cast(), len), extent.cast::<i64>().read());
                        let fault = (fault as *const AtomicI64).as_ref();
                        builtins::bound(indices, extent, slice::from_raw_parts_mut(out.cast(), len), fault);
                    })
                }
                Task::Spread => spread(code.size as usize, arg(0).start, slot.start, tile),
                Task::Store(to) => access(to).store(tile, arg(0)),
                Task::Stream(to) => match access(to).view(tile, Index::None) {
                    Some(out) => self.for_each_run(code, tile, out, |args, out, len| {
                        streaming::copy(args[0], out, len * code.size as usize)
                    }),
                    None => access(to).store(tile, arg(0)),
                },
                Task::Scatter(to) => access(to).scatter(tile, index(1), arg(0)),
            }
        }
        slot
    }

    /// Calls `run` with the arguments, the output and the length: once if no register has gaps, or else for each row.
    #[inline(always)]
    fn for_each_run(
        &self,
        code: &Code,
        tile: Tile,
        out: Register,
        run: impl Fn(&[*const u8; 3], *mut u8, usize),
    ) {
        let [a, b, c] = code.args;
        let [a, b, c] = [self.registers[a as usize], self.registers[b as usize], self.registers[c as usize]];
        let (mut args, mut start) = ([a.start.cast_const(), b.start, c.start], out.start);
        if a.gap | b.gap | c.gap | out.gap == 0 {
            return run(&args, start, tile.len());
        }
        let pitch = |size: u8, register: Register| (tile.columns * size as usize) as isize + register.gap;
        let pitches =
            code.args.map(|id| pitch(self.kernel.codes[id as usize].size, self.registers[id as usize]));
        for _ in 0..tile.rows {
            run(&args, start, tile.columns);
            args = std::array::from_fn(|i| args[i].wrapping_offset(pitches[i]));
            start = start.wrapping_offset(pitch(code.size, out));
        }
    }
}
