//! A launch, before it meets a GPU: which kernel, with what arguments.

use smallvec::SmallVec;

use super::form::Form;
use crate::plan::{Nest, Role, Step};
use crate::program::Action;

/// The most bytes of arguments that every supported GPU takes.
pub(super) const MAX_ARGUMENT_BYTES: usize = 4096;

/// A hand-written kernel, named as its file in `kernels/` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Strategy {
    MapLinear,
    MapStaged,
    ReduceShort,
    ReduceRows,
    ReduceColumns,
    PairwiseFew,
    PairwiseGeneral,
    PairwiseDirect,
    PairwiseProduct,
    Segment,
    ScanRows,
    ScanColumns,
    ScanCompact,
    OrderNetwork,
    OrderSelect,
    OrderDigits,
    OrderRadix,
    Components,
}

/// All that a kernel's source depends on. It holds no extents, addresses or scalar values.
#[derive(Debug)]
pub(super) struct Variant<'s> {
    pub strategy: Strategy,
    pub body: Form<'s>,
    pub epilogue: Option<Box<Form<'s>>>,
    /// Runs on the results of the epilogue's folds, if it has any.
    pub last: Option<Box<Form<'s>>>,
    /// Whether indices and offsets are 64 bits wide.
    pub wide: bool,
    /// Whether each thread meets the positions that go to its folds in rising order.
    pub ordered: bool,
    pub resident_blocks: usize,
    /// The size of the kernel's `extern __shared__` array. It follows from the rest.
    pub shared_bytes: usize,
    /// The constants that the strategy's file expects, always in the same order.
    pub constants: SmallVec<(&'static str, usize), 6>,
}

impl std::hash::Hash for Variant<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (
            self.strategy,
            &self.body,
            &self.epilogue,
            self.wide,
            self.ordered,
            self.resident_blocks as u8,
            &self.last,
        )
            .hash(state);
        self.constants.iter().for_each(|(_, value)| (*value as u32).hash(state));
    }
}

/// A field of the kernel's `Params` after its nests.
#[derive(Clone, Copy, Debug)]
pub(super) enum Field {
    Index(usize),
    Divisor(usize),
    Float(f64),
}

#[derive(Debug)]
pub(super) struct Recipe<'s> {
    pub variant: Variant<'s>,
    pub geometry: SmallVec<Field, 4>,
    pub grid: [usize; 2],
    /// The blocks of the first few passes, if they are not the grid's.
    pub early_grids: SmallVec<usize, 2>,
    /// How many times the kernel is launched, with `pass` counting up.
    pub passes: usize,
    pub scratch_bytes: usize,
    /// Whether its `scratch_bytes` are cleared before the first pass.
    pub zeroes_scratch: bool,
    /// Another kernel of the same step, which runs after this one on the same nests and the same scratch.
    pub next: Option<Box<Recipe<'s>>>,
}

/// The addresses in the kernel's `Context`.
#[derive(Clone, Copy, Default)]
pub(super) struct Context {
    pub faults: usize,
    pub scratch: usize,
    pub counters: usize,
}

impl<'s> Recipe<'s> {
    /// One pass of one block. `reach` bounds every index that the kernel forms, wanted or not.
    pub fn new(strategy: Strategy, body: Form<'s>, epilogue: Option<Form<'s>>, reach: usize) -> Self {
        let wide =
            reach > i32::MAX as usize || body.is_wide() || epilogue.as_ref().is_some_and(Form::is_wide);
        let (epilogue, constants) = (epilogue.map(Box::new), SmallVec::new());
        let variant = Variant {
            strategy,
            body,
            epilogue,
            last: None,
            wide,
            ordered: false,
            resident_blocks: 2,
            shared_bytes: 0,
            constants,
        };
        Self {
            variant,
            geometry: SmallVec::new(),
            grid: [1, 1],
            early_grids: SmallVec::new(),
            passes: 1,
            scratch_bytes: 0,
            zeroes_scratch: false,
            next: None,
        }
    }

    /// The bytes of the kernel's `Params`, for pass 0.
    pub fn write_arguments(&self, context: Context, arguments: &mut Arguments) {
        arguments.wide = self.variant.wide;
        arguments.words.extend_from_slice_copy(&[0; Arguments::PASS_WORD]);
        arguments.set_context(context);
        arguments.push([0, self.passes as u32]);
        for form in self.variant.forms() {
            arguments.nest(form.nest);
        }
        for &field in &self.geometry {
            match field {
                Field::Index(value) => arguments.index(value as u64),
                Field::Divisor(value) => arguments.divisor(value),
                Field::Float(value) => {
                    arguments.align();
                    arguments.push(value);
                }
            }
        }
        arguments.align();
    }
}

/// Lays fields out as the kernels' structs do.
#[derive(Default)]
pub(super) struct Arguments {
    words: SmallVec<u32, 128>,
    wide: bool,
    /// Where each operand and each scalar starts, nest by nest.
    places: SmallVec<u32, 16>,
}

impl Arguments {
    /// Where `Context::pass` is.
    const PASS_WORD: usize = 6;

    pub fn set_pass(&mut self, pass: usize) {
        self.words[Self::PASS_WORD] = pass as u32;
    }

    pub fn set_context(&mut self, context: Context) {
        let addresses = [context.faults, context.scratch, context.counters].map(|address| address as u64);
        self.words[..Self::PASS_WORD].copy_from_slice(bytemuck::cast_slice(&addresses));
    }

    /// Takes the addresses and scalars that the step has now.
    pub fn rebind(&mut self, step: &Step) {
        let (words, mut places) = (&mut self.words[..], self.places.iter().map(|&place| place as usize));
        let mut set = |place: usize, value: u64| {
            words[place..place + 2].copy_from_slice(&bytemuck::cast::<u64, [u32; 2]>(value));
        };
        for nest in step.nests() {
            for (operand, place) in nest.operands.iter().zip(&mut places) {
                if operand.role != Role::Position {
                    set(place, operand.address() as u64);
                }
            }
            for (scalar, place) in nest.scalars.iter().zip(&mut places) {
                scalar.words().iter().enumerate().for_each(|(part, &word)| set(place + 2 * part, word));
            }
        }
    }

    /// Whether they are equal but for the context and the pass.
    pub fn agree_with(&self, other: &Self) -> bool {
        self.words[Self::PASS_WORD + 1..] == other.words[Self::PASS_WORD + 1..]
    }

    fn mark_place(&mut self) {
        self.places.push(self.words.len() as u32);
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }

    fn push<T: bytemuck::Pod>(&mut self, value: T) {
        let [low, high]: [u32; 2] = bytemuck::cast(value);
        self.words.push(low);
        self.words.push(high);
    }

    fn align(&mut self) {
        if self.words.len() % 2 == 1 {
            self.words.push(0);
        }
    }

    fn index(&mut self, value: u64) {
        if self.wide { self.push(value) } else { self.words.push(value as u32) }
    }

    fn divisor(&mut self, value: usize) {
        let value = value.max(1) as u64;
        let shift = value.next_power_of_two().ilog2();
        let excess = (1 << shift) - value;
        let magic = if self.wide {
            ((u128::from(excess) << 64) / u128::from(value)) as u64
        } else {
            (excess << 32) / value
        };
        [value, magic + 1, shift.into()].into_iter().for_each(|field| self.index(field));
    }

    fn nest(&mut self, nest: &Nest) {
        nest.extents.iter().for_each(|&extent| self.divisor(extent));
        self.align();
        for operand in &nest.operands {
            self.mark_place();
            self.push(if operand.role == Role::Position {
                operand.offset as u64
            } else {
                operand.address() as u64
            });
            self.push(operand.pitch as i64);
            operand.strides.iter().for_each(|&stride| self.index(stride as u64));
            self.align();
        }
        if nest.operands.is_empty() {
            self.push(0_u64);
        }
        for scalar in &nest.scalars {
            self.mark_place();
            scalar.words().iter().for_each(|&word| self.push(word));
        }
    }
}

impl Variant<'_> {
    fn forms(&self) -> impl Iterator<Item = &Form<'_>> {
        [Some(&self.body), self.epilogue.as_deref(), self.last.as_deref()].into_iter().flatten()
    }

    /// The number of fault words that the programs use.
    pub fn faults(&self) -> usize {
        let is_checked = |action| matches!(action, Action::Bound { fault: Some(_), .. });
        self.forms().flat_map(|form| &form.nest.program).filter(|instr| is_checked(instr.action)).count()
    }
}
