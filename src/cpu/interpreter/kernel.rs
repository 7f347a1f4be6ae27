//! Prepares a program for a grid: finds what need not be computed at every position, and shares out scratch.

use smallvec::SmallVec;

use super::access::Access;
use super::{Grid, builtins};
use crate::cpu::reducers::{self, Untyped};
use crate::cpu::scratch::CACHE_LINE;
use crate::cpu::streaming;
use crate::cpu::tuning::READ_AHEAD;
use crate::dtype::{DType, Scalar};
use crate::op::{self, Op, Reducer, lanes::Lanes};
use crate::plan::{Nest, Role};
use crate::program::{Action, Instr, Reg};

/// The index of a [`Code`], and of its register.
pub type Id = u16;

/// What a value depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Varies(u8);

impl Varies {
    /// It is computed once, for the largest tile.
    pub const NEVER: Self = Self(0);
    /// It is computed for one column of each tile.
    pub const BY_ROW: Self = Self(1);
    /// Tiles span every column, so this too is computed once.
    pub const BY_COLUMN: Self = Self(2);
    pub const FULLY: Self = Self(3);

    fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn by_row(self) -> bool {
        self.0 & Self::BY_ROW.0 != 0
    }

    pub fn by_column(self) -> bool {
        self.0 & Self::BY_COLUMN.0 != 0
    }
}

/// What a [`Code`] does. The numbers index the kernel's accesses and scalars, or the folds.
#[derive(Clone, Copy)]
pub enum Task {
    /// Its value is never read.
    Nothing,
    Fill(u16),
    /// Of `[index]`, if there is one. With `borrow`, the register may be the operand's own memory.
    Load {
        access: u16,
        borrow: bool,
    },
    /// Of `[index]`, if there is one.
    Position(u16),
    Folded(u16),
    Lanes(Lanes),
    /// A selection from `[skip, neutral, value]`, which is free in a tile that skips all its values or none.
    Mask(Lanes),
    /// Of `[index, extent]`, with the address of its fault word or 0.
    Bound(usize),
    /// Turns a value that varies by row into a whole tile.
    Spread,
    /// Of `[value]`.
    Store(u16),
    /// Likewise, past the caches where it can.
    Stream(u16),
    /// Of `[value]` or `[value, index]`, to elements that several positions may share.
    Scatter(u16),
}

#[derive(Clone, Copy)]
pub struct Code {
    pub task: Task,
    pub args: [Id; 3],
    pub arity: u8,
    /// The bytes in an element of its value.
    pub size: u8,
    pub varies: Varies,
    /// Which part of the scratch holds its register.
    pub slot: u16,
    /// The access that stores its value, if it may be computed straight into that.
    pub home: Option<u16>,
    last_use: Id,
}

impl Code {
    pub fn args(&self) -> &[Id] {
        &self.args[..self.arity as usize]
    }
}

/// A reducer, and the registers that feed it.
pub struct Fold {
    pub reducer: &'static dyn Untyped,
    pub(super) value: Id,
    pub(super) skip: Option<Id>,
    pub(super) key: Option<Id>,
}

/// A program that is ready to run, on any number of threads.
pub struct Kernel {
    pub(super) codes: SmallVec<Code, 8>,
    pub(super) accesses: SmallVec<Access, 3>,
    pub(super) scalars: SmallVec<Scalar, 2>,
    pub(super) tile: [usize; 2],
    /// Whether the operands come from memory, with enough work on them to hide the wait for the next tile.
    pub(super) reads_ahead: bool,
    pub(super) has_streamed_store: bool,
    pub(super) slots: usize,
    pub(super) slot_bytes: usize,
    pub folds: SmallVec<Fold, 2>,
    /// Rough work for one position, in additions. At least 1.
    pub cost: usize,
}

impl Kernel {
    /// `faults` is the address of the step's fault words.
    pub fn new(nest: &Nest, grid: &Grid, faults: usize) -> Self {
        let mut kernel = Self {
            codes: SmallVec::new(),
            accesses: SmallVec::new(),
            scalars: nest.scalars.clone(),
            tile: grid.tile,
            reads_ahead: nest.size() >= READ_AHEAD[0] && nest.program.len() >= READ_AHEAD[1],
            has_streamed_store: false,
            slots: 0,
            slot_bytes: 0,
            folds: SmallVec::new(),
            cost: 1,
        };
        for operand in &nest.operands {
            kernel.accesses.push(Access::new(operand, &nest.extents, grid));
        }
        let columns: usize = nest.extents[grid.columns.clone()].iter().product();
        let repeats_columns = !grid.rows.is_empty() && columns == grid.tile[1];
        let mut ids: SmallVec<Id, 16> = SmallVec::new();
        for &instr in &nest.program {
            ids.push(kernel.translate(nest, instr, &ids, repeats_columns, faults));
        }
        kernel.drop_unread_values();
        kernel.assign_slots();
        kernel
    }

    /// Takes the addresses and scalars of a nest that differs in nothing else, but for the arrangement of its loops.
    #[inline]
    pub fn rebind(&mut self, nest: &Nest) {
        self.accesses.iter_mut().zip(&nest.operands).for_each(|(access, operand)| access.rebind(operand));
        self.scalars[..nest.scalars.len()].copy_from_slice(&nest.scalars);
    }

    fn translate(
        &mut self,
        nest: &Nest,
        instr: Instr,
        ids: &[Id],
        repeats_columns: bool,
        faults: usize,
    ) -> Id {
        let (dtype, id) = (instr.dtype, |reg: Reg| ids[reg as usize]);
        self.cost += if let Action::Apply { op, .. } = instr.action { op.cost as usize } else { 1 };
        match instr.action {
            Action::Load { operand: access, index } | Action::Position { operand: access, index } => {
                let mut varies = match self.accesses[access as usize].moves() {
                    [false, false] => Varies::NEVER,
                    [true, false] => Varies::BY_ROW,
                    [false, true] if repeats_columns => Varies::BY_COLUMN,
                    _ => Varies::FULLY,
                };
                let index = index.map(id);
                varies = index.map_or(varies, |index| varies.or(self.codes[index as usize].varies));
                let task = match instr.action {
                    // One store could overwrite what the next still has to read.
                    Action::Load { .. } => Task::Load {
                        access,
                        borrow: !(shares_memory(nest, access, Role::Store) && has_many_stores(nest)),
                    },
                    _ => Task::Position(access),
                };
                self.push(task, dtype, varies, index.as_slice())
            }
            Action::Scalar { scalar } => self.push(Task::Fill(scalar), dtype, Varies::NEVER, &[]),
            Action::Apply { op, args } => {
                let lanes = builtins::op(op, nest.program[args[0] as usize].dtype);
                self.elementwise(Task::Lanes(lanes), dtype, &mut args.map(id)[..op.parameters.len()])
            }
            Action::Cast { value } => self.cast(id(value), nest.program[value as usize].dtype, dtype),
            Action::Select { condition, then, otherwise } => {
                self.select(dtype, [condition, then, otherwise].map(id))
            }
            Action::Bound { index, extent, fault } => {
                let word = fault.map_or(0, |fault| faults + fault as usize * size_of::<i64>());
                self.elementwise(Task::Bound(word), dtype, &mut [id(index), id(extent)])
            }
            Action::Fold { reducer, value, skip, key } => {
                if let (Some((reducer, tested)), None, None) = (fold_of_nan(nest, reducer, value), skip, key)
                {
                    return self.fold(reducer, id(tested), None, None);
                }
                let is_nan_test = Action::Apply { op: &op::ISNAN, args: [value; 3] };
                let skips_nan = skip.is_some_and(|skip| nest.program[skip as usize].action == is_nan_test);
                let (reducer, skip) = match reducers::find_without_nan(reducer, dtype, key.is_some()) {
                    Some(reducer) if skips_nan => (reducer, None),
                    _ => (
                        reducers::find(reducer, dtype).expect("a reducer gets only the types that it takes"),
                        skip,
                    ),
                };
                let (mut value, skip) = (id(value), skip.map(|skip| self.whole(id(skip))));
                if let (Some(skip), Some(neutral)) = (skip, reducer.neutral()) {
                    self.scalars.push(neutral);
                    let neutral =
                        self.push(Task::Fill(self.scalars.len() as u16 - 1), dtype, Varies::NEVER, &[]);
                    // Its register may stand for the result, and so must last as long.
                    value = self.whole(value);
                    self.codes[value as usize].last_use = Id::MAX;
                    let task = Task::Mask(builtins::select(dtype.size()));
                    value = self.elementwise(task, dtype, &mut [skip, neutral, value]);
                }
                self.fold(reducer, value, skip, key.map(id))
            }
            Action::Folded { fold } => self.push(Task::Folded(fold), dtype, Varies::FULLY, &[]),
            Action::Store { operand, index, value } => self.store(nest, operand, index.map(id), id(value)),
        }
    }

    fn fold(&mut self, reducer: &'static dyn Untyped, value: Id, skip: Option<Id>, key: Option<Id>) -> Id {
        let (value, key) = (self.whole(value), key.map(|key| self.whole(key)));
        // The loop shape reads them after the whole program has run.
        for input in [Some(value), skip, key].into_iter().flatten() {
            self.codes[input as usize].last_use = Id::MAX;
        }
        self.folds.push(Fold { reducer, value, skip, key });
        value
    }

    fn cast(&mut self, value: Id, from: DType, to: DType) -> Id {
        if from == to {
            value
        } else if from.is_half() && to != DType::F32 {
            // Both steps are vectorised, and the first is exact.
            let wide = self.cast(value, from, DType::F32);
            self.cast(wide, DType::F32, to)
        } else if to.is_half() && !from.is_inexact() {
            let wide = self.cast(value, from, DType::F64);
            self.cast(wide, DType::F64, to)
        } else {
            self.elementwise(Task::Lanes(builtins::cast(from, to)), to, &mut [value])
        }
    }

    fn select(&mut self, dtype: DType, mut args: [Id; 3]) -> Id {
        self.elementwise(Task::Lanes(builtins::select(dtype.size())), dtype, &mut args)
    }

    fn store(&mut self, nest: &Nest, access: u16, index: Option<Id>, value: Id) -> Id {
        let (operand, value) = (&nest.operands[access as usize], self.whole(value));
        let repeats =
            operand.strides.iter().zip(&nest.extents).any(|(&stride, &extent)| stride == 0 && extent > 1);
        if index.is_some() || repeats {
            let args = [value, index.unwrap_or(value)];
            let args = &args[..1 + usize::from(index.is_some())];
            return self.push(Task::Scatter(access), operand.dtype, Varies::FULLY, args);
        }
        let is_apart = !shares_memory(nest, access, Role::Load);
        if is_apart && streaming::suits(nest, self.tile[1] * operand.dtype.size()) {
            self.has_streamed_store = true;
            return self.push(Task::Stream(access), operand.dtype, Varies::FULLY, &[value]);
        }
        if self.codes[value as usize].varies == Varies::FULLY
            && (is_apart || self.can_replace(nest, access, value))
        {
            self.codes[value as usize].home = Some(access);
        }
        self.push(Task::Store(access), operand.dtype, Varies::FULLY, &[value])
    }

    /// Whether a value may be computed over elements that the program loads: it is the last work, and reads none of them.
    fn can_replace(&self, nest: &Nest, store: u16, value: Id) -> bool {
        let (code, memory) = (&self.codes[value as usize], &nest.operands[store as usize].memory);
        let reads_them = |&arg: &Id| match self.codes[arg as usize].task {
            Task::Load { access, .. } => nest.operands[access as usize].memory == *memory,
            _ => false,
        };
        value as usize == self.codes.len() - 1
            && matches!(code.task, Task::Lanes(_))
            && !has_many_stores(nest)
            && !code.args().iter().any(reads_them)
    }

    fn elementwise(&mut self, task: Task, dtype: DType, args: &mut [Id]) -> Id {
        let varies = args.iter().fold(Varies::NEVER, |all, &arg| all.or(self.codes[arg as usize].varies));
        if varies == Varies::FULLY {
            args.iter_mut().for_each(|arg| *arg = self.whole(*arg));
        }
        self.push(task, dtype, varies, args)
    }

    /// The value, with an element for every position of a tile.
    #[inline]
    fn whole(&mut self, id: Id) -> Id {
        let code = self.codes[id as usize];
        if code.varies != Varies::BY_ROW {
            return id;
        }
        let known =
            self.codes.iter().position(|code| matches!(code.task, Task::Spread) && code.args[0] == id);
        known.map_or_else(|| self.push_sized(Task::Spread, code.size, Varies::FULLY, &[id]), |id| id as Id)
    }

    #[inline]
    fn push(&mut self, task: Task, dtype: DType, varies: Varies, args: &[Id]) -> Id {
        self.push_sized(task, dtype.size() as u8, varies, args)
    }

    #[inline]
    fn push_sized(&mut self, task: Task, size: u8, varies: Varies, args: &[Id]) -> Id {
        let id = self.codes.len() as Id;
        for &arg in args {
            let last_use = &mut self.codes[arg as usize].last_use;
            *last_use = id.max(*last_use);
        }
        let (arity, first) = (args.len() as u8, args.first().copied().unwrap_or(0));
        let args = std::array::from_fn(|i| args.get(i).copied().unwrap_or(first));
        self.codes.push(Code { task, args, arity, size, varies, slot: 0, home: None, last_use: id });
        id
    }

    /// Reducers that count positions or test for NaN by themselves leave such values behind.
    fn drop_unread_values(&mut self) {
        let mut is_read: SmallVec<bool, 16> =
            self.codes.iter().map(|code| code.last_use == Id::MAX).collect();
        for (id, code) in self.codes.iter_mut().enumerate().rev() {
            if !is_read[id] && matches!(code.task, Task::Position(_) | Task::Lanes(_)) {
                code.task = Task::Nothing;
            } else {
                code.args().iter().for_each(|&arg| is_read[arg as usize] = true);
            }
        }
    }

    /// Reuses the slot of a value that is no longer needed, so that the live ones stay in the cache.
    fn assign_slots(&mut self) {
        let (codes, mut free) = (self.codes.as_mut_slice(), SmallVec::<u16, 8>::new());
        let mut widest = 0;
        for id in 0..codes.len() {
            let code = &mut codes[id];
            match code.task {
                Task::Nothing | Task::Store(_) | Task::Stream(_) | Task::Scatter(_) => continue,
                _ => widest = widest.max(code.size as usize),
            }
            code.slot = code.varies.by_row().then(|| free.pop()).flatten().unwrap_or_else(|| {
                self.slots += 1;
                self.slots as u16 - 1
            });
            let code = *code;
            for &arg in code.args() {
                let arg = &mut codes[arg as usize];
                if arg.last_use == id as Id && arg.varies.by_row() {
                    arg.last_use = Id::MAX;
                    free.push(arg.slot);
                }
            }
        }
        // The spare line keeps registers from lying a whole number of pages apart, which stalls loads.
        self.slot_bytes = (self.tile[0] * self.tile[1] * widest).next_multiple_of(CACHE_LINE) + CACHE_LINE;
    }
}

/// A reducer and the floats to feed it, in place of a fold over whether they are NaN or are not.
fn fold_of_nan(nest: &Nest, reducer: Reducer, value: Reg) -> Option<(&'static dyn Untyped, Reg)> {
    let argument = |wanted: &Op, reg: Reg| match nest.program[reg as usize].action {
        Action::Apply { op, args } if op == wanted => Some(args[0]),
        _ => None,
    };
    let inverted = argument(&op::NOT, value);
    let tested = argument(&op::ISNAN, inverted.unwrap_or(value))?;
    Some((reducers::find_of_nan(reducer, nest.program[tested as usize].dtype, inverted.is_none())?, tested))
}

/// Whether an operand's buffer is also that of one with this role.
pub(super) fn shares_memory(nest: &Nest, operand: u16, role: Role) -> bool {
    let memory = &nest.operands[operand as usize].memory;
    nest.operands.iter().any(|other| other.role == role && other.memory == *memory)
}

fn has_many_stores(nest: &Nest) -> bool {
    nest.operands.iter().filter(|operand| operand.role == Role::Store).count() > 1
}
