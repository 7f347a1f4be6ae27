//! One operation in an expression graph.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use smallvec::SmallVec;

use crate::device::Device;
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result, Site, ensure, error};
use crate::layout::{AxisSet, Dims, Layout, View};
use crate::memory::Buffer;
use crate::op::{Op, Reducer};

/// The most weight that one kernel takes. Compile time grows faster than a kernel's length.
pub(super) const MAX_WEIGHT: u32 = 400;

/// The weight of a load or store, set so that the most operands fit in a kernel's 4,096 bytes of arguments.
pub(super) const ACCESS_WEIGHT: u32 = 16;

/// The cost above which an expression is stored rather than computed again for each use of an element.
const CHEAP: u32 = 3;

pub(crate) type Inputs = SmallVec<[Arc<Node>; 3]>;

pub(crate) struct Node {
    pub kind: Kind,
    pub dtype: DType,
    pub shape: Dims,
    /// `None` for scalars, which go to any device.
    pub device: Option<Device>,
    /// Elementwise nodes broadcast their inputs.
    pub inputs: Inputs,
    /// Greater than that of every input.
    pub(super) serial: u64,
    /// At least the weight of all that fuses into this node. Shared inputs count each time.
    pub(super) weight: u32,
    /// Whether this node or any below it is heavier than [`MAX_WEIGHT`].
    pub(super) oversized: bool,
    /// Rough work for one element, in additions.
    cost: u32,
    /// Whether this is a fold, or elementwise work on one.
    pub(super) folds: bool,
}

pub(crate) enum Kind {
    Data {
        buffer: Arc<Buffer>,
        layout: Layout,
    },
    /// A view of the input, once that is evaluated into a row-major buffer. This is where fusion stops.
    Stored(Layout),
    Scalar(Scalar),
    /// Each element's offset in this layout, as an `i64`.
    Position(Layout),
    Apply(&'static Op),
    Cast,
    /// Of `[condition, then, otherwise]`.
    Select,
    /// `i64` indices, brought into `0..extent`. With no `fault`, they are known to be in range.
    Bound {
        extent: usize,
        fault: Option<Fault>,
    },
    View(View),
    /// Of `[source, bound indices]`. The view puts the source's other axes in their places.
    Take {
        axis: usize,
        view: View,
    },
    /// Of `[value, skip, key]`, where present, each broadcast to `domain`.
    Fold {
        reducer: Reducer,
        over: Over,
        domain: Dims,
        has_skip: bool,
        has_key: bool,
    },
    /// Each input is written to its layout in a row-major result. Only found below `Stored`.
    Assemble(Vec<Layout>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Over {
    Axes(AxisSet),
    Segments,
}

/// What it means when an index turns out to be out of range.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    Index { axis: usize, extent: usize, site: Site },
    AllNan { site: Site },
    NegativePower { site: Site },
    Bin { length: usize, site: Site },
}

impl Fault {
    pub(super) fn error(self, index: i64) -> Error {
        match self {
            Self::Index { axis, extent, site } => {
                error!(Index, "index {index} is out of range for axis {axis} of size {extent}").at(site)
            }
            Self::AllNan { site } => error!(Value, "a slice holds only NaN").at(site),
            Self::NegativePower { site } => error!(Value, "an integer has a negative exponent").at(site),
            Self::Bin { length, site } if index < 0 => {
                error!(Value, "cannot count the negative value {}", index + length as i64).at(site)
            }
            Self::Bin { length, site } => {
                error!(Value, "the value {index} does not fit in a length of {length}").at(site)
            }
        }
    }
}

impl Node {
    /// A node on the device of its inputs.
    #[inline]
    pub(super) fn new(kind: Kind, dtype: DType, shape: Dims, inputs: Inputs) -> Result<Arc<Self>> {
        let mut device: Option<&Device> = None;
        for other in inputs.iter().filter_map(|input| input.device.as_ref()) {
            let first = *device.get_or_insert(other);
            ensure!(first == other, Device, "the operands are on different devices, {first} and {other}");
        }
        let device = device.cloned();
        Ok(Self::on(device, kind, dtype, shape, inputs))
    }

    #[inline]
    pub(super) fn on(
        device: Option<Device>,
        kind: Kind,
        dtype: DType,
        shape: Dims,
        inputs: Inputs,
    ) -> Arc<Self> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let oversized = inputs.iter().any(|input| input.oversized);
        let mut node =
            Self { kind, dtype, shape, device, inputs, serial, weight: 0, oversized, cost: 0, folds: false };
        let (mut weight, mut cost) = (node.own_weight(), node.own_cost());
        let mut folds = matches!(node.kind, Kind::Fold { .. });
        for input in node.fused_inputs() {
            weight = weight.saturating_add(input.weight);
            cost = cost.saturating_add(input.cost);
            folds |= input.folds;
        }
        (node.weight, node.cost, node.folds) = (weight, cost, folds);
        node.oversized |= weight > MAX_WEIGHT;
        Arc::new(node)
    }

    pub fn data(device: &Device, dtype: DType, buffer: Arc<Buffer>, layout: Layout) -> Arc<Self> {
        let shape = Dims::from_slice(&layout.shape);
        Self::on(Some(device.clone()), Kind::Data { buffer, layout }, dtype, shape, Inputs::new())
    }

    /// The buffer and layout of a node that is data.
    pub(super) fn storage(&self) -> (&Arc<Buffer>, &Layout) {
        let Kind::Data { buffer, layout } = &self.kind else { unreachable!("the node has been evaluated") };
        (buffer, layout)
    }

    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// The inputs that run in this node's kernel.
    pub(super) fn fused_inputs(&self) -> &[Arc<Self>] {
        if matches!(self.kind, Kind::Stored(_) | Kind::Assemble(_)) { &[] } else { &self.inputs }
    }

    /// This node's share of a kernel's code and arguments.
    pub(super) fn own_weight(&self) -> u32 {
        match self.kind {
            Kind::Data { .. } | Kind::Stored(_) | Kind::Position(_) => ACCESS_WEIGHT,
            Kind::Apply(op) => op.cost + if self.inputs[0].dtype.is_half() { 2 } else { 0 },
            Kind::Fold { .. } => 8,
            Kind::Bound { .. } | Kind::Take { .. } => 4,
            Kind::Scalar(_) => 2,
            Kind::Cast | Kind::Select | Kind::View(_) | Kind::Assemble(_) => 1,
        }
    }

    fn own_cost(&self) -> u32 {
        match self.kind {
            Kind::Apply(op) => op.cost,
            Kind::Select | Kind::Bound { fault: Some(_), .. } => 1,
            Kind::Take { .. } | Kind::Fold { .. } => CHEAP + 1,
            _ => 0,
        }
    }

    /// This node behind a barrier: it is evaluated into a buffer, and read from there.
    pub(super) fn stored(self: &Arc<Self>) -> Arc<Self> {
        let kind = Kind::Stored(Layout::contiguous(&self.shape));
        Self::on(self.device.clone(), kind, self.dtype, self.shape.clone(), smallvec::smallvec![self.clone()])
    }

    /// This node as the input of elementwise work that makes `size` elements of it.
    pub(super) fn spread(self: &Arc<Self>, size: usize) -> Arc<Self> {
        // A little more, as padding makes, is not worth a pass over memory.
        let repeated = size / 2 >= self.size().max(1) && self.cost > CHEAP && self.device.is_some();
        if repeated || (self.folds && size != self.size()) { self.stored() } else { self.clone() }
    }

    /// Likewise for any other work, which cannot be the epilogue of a fold.
    pub(super) fn rearranged(self: &Arc<Self>, size: usize) -> Arc<Self> {
        if self.folds { self.stored() } else { self.spread(size) }
    }
}

// A long chain would overflow the stack if each node dropped the next.
impl Drop for Node {
    fn drop(&mut self) {
        while let Some(input) = self.inputs.pop() {
            if let Some(mut orphan) = Arc::into_inner(input) {
                self.inputs.append(&mut orphan.inputs);
            }
        }
    }
}
