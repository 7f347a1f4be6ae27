//! Turns the nodes that fuse into one step into its programs.
//!
//! The walk recurses, but only within one kernel, whose weight is capped.

use std::sync::Arc;

use smallvec::SmallVec;

use super::node::{Fault, Kind, Node, Over};
use super::schedule::{Job, Planned, ScalarNodes, Scatter, Store};
use crate::dtype::{DType, Scalar};
use crate::layout::Layout;
use crate::op::{self, Op};
use crate::plan::{LoopShape, Memory, Nest, Operand, Ordered, Role, Step};
use crate::program::{Action, Instr, Reg};

/// One step that does all the jobs. They have one shape, and any folds in them share a pass.
pub(super) fn lower<'g>(jobs: &[&Job<'g>], store: &mut Store<'g>) -> Lowered<'g> {
    if let Kind::Product = jobs[0].value.kind {
        let step = Box::new(super::product::lower(jobs[0], store));
        let planned = Planned { step, faults: Vec::new(), scalar_nodes: ScalarNodes::new(), memo: None };
        return Lowered { planned, folds: SmallVec::new() };
    }
    loop {
        let mut lowering = Lowering::new(store);
        lowering.open.nest.extents = jobs[0].layout.shape.clone();
        match lowering.jobs(jobs) {
            Ok(()) => return lowering.finish(),
            Err(Unfusable(node)) => store.force(node),
        }
    }
}

pub(super) struct Lowered<'g> {
    pub planned: Planned,
    /// The folds that the step computes.
    pub folds: SmallVec<&'g Node, 2>,
}

/// The input of a reshape that the strides of its leaves cannot express.
struct Unfusable<'g>(&'g Node);

type Lower<'g, T = Reg> = Result<T, Unfusable<'g>>;

/// A `View` or `Take` between the root and the node being lowered.
struct Frame<'g> {
    node: &'g Node,
    /// The index of a `Take`.
    index: Option<Reg>,
    parent: Path,
}

/// The innermost frame, if any.
type Path = Option<u16>;

/// A nest under construction.
#[derive(Default)]
struct Builder {
    nest: Nest,
    scalar_nodes: ScalarNodes,
    /// Shared nodes that have a register already.
    known: SmallVec<(*const Node, Path, Reg), 4>,
}

struct Lowering<'g, 's> {
    store: &'s mut Store<'g>,
    /// The nest that instructions go to.
    open: Builder,
    /// The body of the folds, while the epilogue is open.
    other: Option<Box<Builder>>,
    frames: Vec<Frame<'g>>,
    folds: SmallVec<&'g Node, 2>,
    faults: Vec<Fault>,
}

impl<'g, 's> Lowering<'g, 's> {
    fn new(store: &'s mut Store<'g>) -> Self {
        Self {
            store,
            open: Builder::default(),
            other: None,
            frames: Vec::new(),
            folds: SmallVec::new(),
            faults: Vec::new(),
        }
    }

    fn jobs(&mut self, jobs: &[&Job<'g>]) -> Lower<'g, ()> {
        let mut results: SmallVec<_, 2> = SmallVec::new();
        for job in jobs {
            let value =
                if job.defines_slot { self.compute(job.value, None)? } else { self.input(job.value, None)? };
            let index = job.scatter.map(|scatter| self.input(scatter.index, None)).transpose()?;
            results.push((value, index));
        }
        for (job, (value, index)) in jobs.iter().zip(results) {
            let mut operand =
                self.open.operand(Role::Store, job.value.dtype, Memory::Slot(job.slot), &job.layout);
            (operand.pitch, operand.choices) = Scatter::steps(job.scatter);
            self.open.nest.operands.push(operand);
            let operand = self.open.nest.operands.len() as u16 - 1;
            self.open.push(job.value.dtype, Action::Store { operand, index, value });
        }
        Ok(())
    }

    fn finish(self) -> Lowered<'g> {
        let mut scalar_nodes = self.open.scalar_nodes;
        let step = match (self.other, self.folds.first().map(|fold| &fold.kind)) {
            (Some(body), Some(Kind::Fold { over, domain, .. })) => {
                scalar_nodes.insert_from_slice_copy(0, &body.scalar_nodes);
                let mut epilogue = Box::new(self.open.nest);
                let shape = match *over {
                    Over::Axes(axes) => {
                        epilogue.renumber(axes.collapse(domain));
                        LoopShape::Reduce { axes, epilogue }
                    }
                    Over::Segments => {
                        epilogue.renumber(self.folds[0].shape.clone());
                        LoopShape::Segment { epilogue }
                    }
                    Over::Ordered(order) => {
                        epilogue.renumber(match order {
                            Ordered::Select(axes, _) => axes.collapse(domain),
                            _ => self.folds[0].shape.clone(),
                        });
                        LoopShape::Ordered { order, epilogue }
                    }
                };
                Box::new(Step { body: body.nest, shape })
            }
            _ => Box::new(Step { body: self.open.nest, shape: LoopShape::Map }),
        };
        Lowered {
            planned: Planned { step, faults: self.faults, scalar_nodes, memo: None },
            folds: self.folds,
        }
    }

    /// The register with a node's value, whether that is loaded, computed or known.
    fn input(&mut self, node: &'g Arc<Node>, path: Path) -> Lower<'g> {
        let key = Arc::as_ptr(node);
        if let Some(&(.., reg)) = self.open.known.iter().find(|known| (known.0, known.1) == (key, path)) {
            return Ok(reg);
        }
        let reg = if self.store.is_forced(node) {
            self.load_result(node, path)?
        } else {
            self.compute(node, path)?
        };
        self.open.known.push((key, path, reg));
        Ok(reg)
    }

    fn compute(&mut self, node: &'g Arc<Node>, path: Path) -> Lower<'g> {
        let (dtype, inputs) = (node.dtype, &node.inputs);
        Ok(match &node.kind {
            Kind::Data { buffer, layout } => {
                self.access(dtype, Memory::Buffer(buffer.clone()), layout, path)?
            }
            Kind::Stored(layout) => {
                let slot = self.store.slot_of(&inputs[0]);
                self.access(dtype, Memory::Slot(slot), layout, path)?
            }
            Kind::Position(layout) => self.access(dtype, Memory::None, layout, path)?,
            Kind::Scalar(value) => self.open.scalar(*value, Some(node)),
            Kind::Apply(op) => {
                let mut args = [self.input(&inputs[0], path)?; 3];
                for (arg, input) in args.iter_mut().zip(inputs).skip(1) {
                    *arg = self.input(input, path)?;
                }
                self.open.apply(op, args)
            }
            Kind::Cast => {
                let value = self.input(&inputs[0], path)?;
                self.open.cast(value, dtype)
            }
            Kind::Select => {
                let condition = self.input(&inputs[0], path)?;
                let (then, otherwise) = (self.input(&inputs[1], path)?, self.input(&inputs[2], path)?);
                self.open.emit(dtype, Action::Select { condition, then, otherwise })
            }
            Kind::Bound { extent, fault } => {
                let index = self.input(&inputs[0], path)?;
                let extent = self.open.scalar(Scalar::new(*extent as i64), None);
                self.faults.extend(*fault);
                let fault = fault.map(|_| self.faults.len() as u16 - 1);
                self.open.push(dtype, Action::Bound { index, extent, fault })
            }
            Kind::View(_) | Kind::Take { .. } => {
                let index = inputs.get(1).map(|indices| self.input(indices, path)).transpose()?;
                self.frames.push(Frame { node, index, parent: path });
                self.input(&inputs[0], Some(self.frames.len() as u16 - 1))?
            }
            Kind::Fold { reducer, domain, has_skip, has_key, .. } if self.can_host(node) => {
                let fold = self
                    .folds
                    .iter()
                    .position(|&fold| std::ptr::eq(fold, &**node))
                    .unwrap_or(self.folds.len());
                if fold == self.folds.len() {
                    self.folds.push(node);
                    self.switch_nests();
                    self.open.nest.extents = domain.clone();
                    let value = self.input(&inputs[0], None)?;
                    let skip = has_skip.then(|| self.input(&inputs[1], None)).transpose()?;
                    let key = has_key.then(|| self.input(&inputs[inputs.len() - 1], None)).transpose()?;
                    self.open.push(inputs[0].dtype, Action::Fold { reducer: *reducer, value, skip, key });
                    self.switch_nests();
                }
                self.open.emit(dtype, Action::Folded { fold: fold as u16 })
            }
            Kind::Fold { .. } | Kind::Assemble(_) | Kind::Product => {
                self.store.force(node);
                self.load_result(node, path)?
            }
        })
    }

    /// A fold is only ever reached through elementwise work, which may still repeat it when a write broadcasts.
    fn can_host(&self, fold: &Node) -> bool {
        fold.size() == self.open.nest.size() && self.folds.first().is_none_or(|first| share_pass(first, fold))
    }

    fn switch_nests(&mut self) {
        std::mem::swap(&mut self.open, self.other.get_or_insert_default());
    }

    fn load_result(&mut self, node: &'g Arc<Node>, path: Path) -> Lower<'g> {
        let slot = self.store.slot_of(node);
        self.access(node.dtype, Memory::Slot(slot), &Layout::contiguous(&node.shape), path)
    }

    /// Reads a leaf through the views and takes above it, which become its strides and index.
    fn access(&mut self, dtype: DType, memory: Memory, layout: &Layout, mut path: Path) -> Lower<'g> {
        let mut viewed = None;
        // Each `Take` that moves this leaf: its index, the stride along its axis and that axis's extent.
        let mut picks: SmallVec<(Reg, isize, usize), 2> = SmallVec::new();
        while let Some(&Frame { node, index, parent }) = path.map(|frame| &self.frames[frame as usize]) {
            let source = viewed.as_ref().unwrap_or(layout).broadcast(&node.inputs[0].shape);
            if let (Kind::Take { axis, .. }, Some(index)) = (&node.kind, index)
                && source.strides[*axis] != 0
            {
                picks.push((index, source.strides[*axis], source.shape[*axis]));
            }
            if let Kind::View(view) | Kind::Take { view, .. } = &node.kind {
                viewed = Some(view.apply(&source).ok_or(Unfusable(&node.inputs[0]))?);
            }
            path = parent;
        }
        let role = if memory == Memory::None { Role::Position } else { Role::Load };
        let mut operand = self.open.operand(role, dtype, memory, viewed.as_ref().unwrap_or(layout));
        let index = self.open.combine(&picks, &mut operand);
        Ok(self.open.read(operand, index))
    }
}

/// Whether two folds can be one kernel.
pub(super) fn share_pass(a: &Node, b: &Node) -> bool {
    match (&a.kind, &b.kind) {
        (Kind::Fold { over: Over::Ordered(Ordered::Scan(_) | Ordered::Compact), .. }, _) => {
            std::ptr::eq(a, b)
        }
        (Kind::Fold { over: over @ Over::Ordered(_), .. }, Kind::Fold { over: other, .. }) => {
            over == other && Arc::ptr_eq(&a.inputs[0], &b.inputs[0])
        }
        (Kind::Fold { over, domain, .. }, Kind::Fold { over: other, domain: other_domain, .. }) => {
            let same_segments =
                || a.shape == b.shape && a.inputs.last().map(Arc::as_ptr) == b.inputs.last().map(Arc::as_ptr);
            over == other && domain == other_domain && (*over != Over::Segments || same_segments())
        }
        _ => false,
    }
}

impl Builder {
    fn push(&mut self, dtype: DType, action: Action) -> Reg {
        self.nest.program.push(Instr { dtype, action });
        self.nest.program.len() as Reg - 1
    }

    /// Like `push`, but reuses an equal instruction.
    fn emit(&mut self, dtype: DType, action: Action) -> Reg {
        let equal = self.nest.program.iter().position(|instr| *instr == Instr { dtype, action });
        equal.map_or_else(|| self.push(dtype, action), |reg| reg as Reg)
    }

    /// Equal scalars are never shared, or a new value could need a new kernel.
    fn scalar(&mut self, value: Scalar, node: Option<&Node>) -> Reg {
        self.scalar_nodes.push(node.map(std::ptr::from_ref));
        self.nest.scalars.push(value);
        self.push(value.dtype(), Action::Scalar { scalar: self.nest.scalars.len() as u16 - 1 })
    }

    fn dtype(&self, reg: Reg) -> DType {
        self.nest.program[reg as usize].dtype
    }

    fn cast(&mut self, value: Reg, dtype: DType) -> Reg {
        if self.dtype(value) == dtype { value } else { self.emit(dtype, Action::Cast { value }) }
    }

    fn apply(&mut self, op: &'static Op, args: [Reg; 3]) -> Reg {
        let dtype = self.dtype(args[0]);
        if dtype.is_half() && (op.arm)(dtype).is_none() {
            let args = args.map(|arg| self.cast(arg, DType::F32));
            let result = self.apply(op, args);
            return self.cast(result, op.output.of(dtype));
        }
        self.emit(op.output.of(dtype), Action::Apply { op, args })
    }

    fn operand(&self, role: Role, dtype: DType, memory: Memory, layout: &Layout) -> Operand {
        let strides = layout.broadcast_strides(&self.nest.extents);
        Operand { role, dtype, memory, offset: layout.offset, strides, pitch: 0, choices: 1 }
    }

    /// Gives the operand one index that stands for all of `picks`.
    fn combine(&mut self, picks: &[(Reg, isize, usize)], operand: &mut Operand) -> Option<Reg> {
        operand.choices = picks.iter().map(|pick| pick.2).product();
        if let [(index, stride, _)] = *picks {
            operand.pitch = stride;
            return Some(index);
        }
        let mut sum = None;
        for &(index, stride, _) in picks {
            let stride = self.scalar(Scalar::new(stride as i64), None);
            let term = self.apply(&op::MULTIPLY, [index, stride, index]);
            sum = Some(sum.map_or(term, |sum| self.apply(&op::ADD, [sum, term, sum])));
            operand.pitch = 1;
        }
        sum
    }

    /// Loads an operand, or takes its position, unless an instruction has already.
    fn read(&mut self, operand: Operand, index: Option<Reg>) -> Reg {
        let Nest { program, operands, .. } = &mut self.nest;
        let same = |instr: &Instr| match instr.action {
            Action::Load { operand: other, index: by } | Action::Position { operand: other, index: by } => {
                by == index && operands[other as usize] == operand
            }
            _ => false,
        };
        if let Some(reg) = program.iter().position(same) {
            return reg as Reg;
        }
        let (role, dtype) = (operand.role, operand.dtype);
        operands.push(operand);
        let operand = operands.len() as u16 - 1;
        self.push(
            dtype,
            if role == Role::Load {
                Action::Load { operand, index }
            } else {
                Action::Position { operand, index }
            },
        )
    }
}
