//! One operation in an expression graph.

use std::cell::Cell;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::device::Device;
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result, Site, ensure, error};
use crate::layout::{AxisSet, Dims, Layout, View, dims};
use crate::memory::Buffer;
use crate::op::{Op, Reducer};
use crate::plan::Ordered;

/// The most weight that one kernel takes. Compile time grows faster than a kernel's length.
pub(super) const MAX_WEIGHT: u32 = 400;

/// Each axis adds a stride to every operand's arguments, so past this many a kernel takes less weight.
pub(super) const FEW_AXES: usize = 8;
pub(super) const MAX_WEIGHT_WITH_MANY_AXES: u32 = 256;

/// The weight of a load or store, set so that the most operands fit in a kernel's 4,096 bytes of arguments.
pub(super) const ACCESS_WEIGHT: u32 = 16;

/// The cost above which an expression is stored rather than computed again for each use of an element.
const CHEAP: u32 = 3;

/// The depth up to which a graph is dropped by recursion.
const SHALLOW: u8 = 32;

pub(crate) type Inputs = SmallVec<Arc<Node>, 3>;

pub(crate) struct Node {
    pub kind: Kind,
    pub dtype: DType,
    pub shape: Dims,
    /// `None` for scalars, which go to any device.
    pub device: Option<Device>,
    /// Elementwise nodes broadcast their inputs.
    pub inputs: Inputs,
    /// Greater than that of every input, and of every node that its thread built earlier.
    pub(super) serial: u64,
    /// At least the weight of all that fuses into this node. Shared inputs count each time.
    pub(super) weight: u32,
    /// Whether this node or any below it is heavier than [`MAX_WEIGHT`].
    pub(super) oversized: bool,
    /// Whether this node or any below it has more than [`FEW_AXES`].
    pub(super) many_axes: bool,
    /// Rough work for one element, in additions.
    cost: u32,
    /// Whether this is a fold, or elementwise work on one.
    pub(super) folds: bool,
    /// The longest way down to a leaf. It saturates.
    depth: u8,
}

pub(crate) enum Kind {
    Data {
        buffer: Arc<Buffer>,
        layout: Layout,
    },
    /// A view of the input, once that is evaluated into a row-major buffer. This is where fusion stops.
    ///
    /// Any later inputs are not evaluated through this node: see [`Lazy::standing_for`](super::Lazy::standing_for).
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
    View(Box<View>),
    /// Of `[source, bound indices]`. The view puts the source's other axes in their places.
    Take {
        axis: usize,
        view: Box<View>,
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
    /// The matrix products of two inputs that are `Data` or `Stored`. Only found below `Stored`.
    Product,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Over {
    Axes(AxisSet),
    Segments,
    Ordered(Ordered),
}

/// What it means when an index turns out to be out of range.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) enum Fault {
    Index { axis: usize, extent: usize, site: Site },
    AllNan { site: Site },
    NegativePower { site: Site },
    Bin { length: usize, site: Site },
    Singular { site: Option<Site> },
}

impl Fault {
    pub(super) fn error(self, index: i64) -> Error {
        match self {
            Self::Index { axis, extent, site } => {
                error!(Index, "index {index} is out of range for axis {axis} of size {extent}").at(site)
            }
            Self::AllNan { site } => error!(Value, "a slice holds only NaN").at(site),
            Self::NegativePower { site } => error!(Value, "an integer has a negative exponent").at(site),
            Self::Singular { site } => {
                let cause = "is constant or a linear combination of the others";
                let error = error!(Value, "the covariance is singular: feature {} {cause}", index - 1);
                site.into_iter().fold(error, Error::at)
            }
            Self::Bin { length, site } if index < 0 => {
                // Keys saturate, here and below.
                let beyond = if index == i64::MIN { " or less" } else { "" };
                error!(Value, "cannot count the negative value {}{beyond}", index + length as i64).at(site)
            }
            Self::Bin { length, site } => {
                let beyond = if index == i64::MAX { " or more" } else { "" };
                error!(Value, "the value {index}{beyond} does not fit in a length of {length}").at(site)
            }
        }
    }
}

impl Kind {
    /// Whether the inputs run in this node's kernel.
    fn fuses(&self) -> bool {
        !matches!(self, Self::Stored(_) | Self::Assemble(_) | Self::Product)
    }

    #[inline]
    fn weight(&self, inputs: &[Arc<Node>]) -> u32 {
        match self {
            Self::Data { .. } | Self::Stored(_) | Self::Position(_) => ACCESS_WEIGHT,
            Self::Apply(op) => op.cost + if inputs[0].dtype.is_half() { 2 } else { 0 },
            Self::Fold { .. } => 8,
            Self::Bound { .. } | Self::Take { .. } => 4,
            Self::Scalar(_) => 2,
            Self::Cast | Self::Select | Self::View(_) | Self::Assemble(_) | Self::Product => 1,
        }
    }

    #[inline]
    fn cost(&self) -> u32 {
        match self {
            Self::Apply(op) => op.cost,
            Self::Select | Self::Bound { fault: Some(_), .. } => 1,
            Self::Take { .. } | Self::Fold { .. } => CHEAP + 1,
            _ => 0,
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
        thread_local!(static SERIAL: Cell<u64> = const { Cell::new(0) });
        let (mut serial, mut depth, mut oversized) = (SERIAL.get(), 0, false);
        let (mut weight, mut cost) = (kind.weight(&inputs), kind.cost());
        let mut folds = matches!(kind, Kind::Fold { .. });
        let mut many_axes = shape.len() > FEW_AXES;
        for input in &inputs {
            many_axes |= input.many_axes;
            serial = serial.max(input.serial + 1);
            depth = input.depth.saturating_add(1).max(depth);
            oversized |= input.oversized;
            if kind.fuses() {
                weight = weight.saturating_add(input.weight);
                cost = cost.saturating_add(input.cost);
                folds |= input.folds;
            }
        }
        SERIAL.set(serial + 1);
        oversized |= weight > MAX_WEIGHT;
        Arc::new(Self {
            kind,
            dtype,
            shape,
            device,
            inputs,
            serial,
            weight,
            oversized,
            many_axes,
            cost,
            folds,
            depth,
        })
    }

    #[inline]
    pub fn data(device: &Device, dtype: DType, buffer: Arc<Buffer>, layout: Layout) -> Arc<Self> {
        let shape = dims(&layout.shape);
        Self::on(Some(device.clone()), Kind::Data { buffer, layout }, dtype, shape, Inputs::new())
    }

    /// The buffer and layout of a node that is data.
    pub fn storage(&self) -> (&Arc<Buffer>, &Layout) {
        let Kind::Data { buffer, layout } = &self.kind else { unreachable!("the node has been evaluated") };
        (buffer, layout)
    }

    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// The inputs that run in this node's kernel.
    pub(super) fn fused_inputs(&self) -> &[Arc<Self>] {
        if self.kind.fuses() { &self.inputs } else { &[] }
    }

    /// This node's share of a kernel's code and arguments.
    pub(super) fn own_weight(&self) -> u32 {
        self.kind.weight(&self.inputs)
    }

    /// This node behind a barrier: it is evaluated into a buffer, and read from there.
    pub(super) fn stored(self: &Arc<Self>) -> Arc<Self> {
        let kind = Kind::Stored(Layout::contiguous(&self.shape));
        Self::on(self.device.clone(), kind, self.dtype, dims(&self.shape), [self.clone()].into())
    }

    /// This node as the input of elementwise work that makes `size` elements of it.
    #[inline]
    pub(super) fn spread(self: &Arc<Self>, size: usize) -> Arc<Self> {
        // A little more, as padding makes, is not worth a pass over memory.
        let repeated = self.cost > CHEAP && size / 2 >= self.size().max(1) && self.device.is_some();
        if repeated || (self.folds && size != self.size()) { self.stored() } else { self.clone() }
    }

    /// Likewise for any other work, which cannot be the epilogue of a fold.
    pub(super) fn rearranged(self: &Arc<Self>, size: usize) -> Arc<Self> {
        if self.folds { self.stored() } else { self.spread(size) }
    }
}

// A long chain would overflow the stack if each node dropped the next.
impl Drop for Node {
    #[inline]
    fn drop(&mut self) {
        if self.depth > SHALLOW {
            self.unravel();
        }
    }
}

impl Node {
    #[cold]
    fn unravel(&mut self) {
        while let Some(input) = self.inputs.pop() {
            if let Some(mut orphan) = Arc::into_inner(input) {
                self.inputs.append(&mut orphan.inputs);
            }
        }
    }
}
