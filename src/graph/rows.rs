//! Finds the reductions of a matrix over pairs that should go a row at a time. The matrix is then not stored, as it
//! must be for all of it to be reduced at once.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Lazy;
use super::arrange::{concat, integer};
use super::cuts::NodeSet;
use super::node::{Inputs, Kind, Node, Over};
use crate::error::Result;
use crate::layout::{AxisSet, Dims, Layout, broadcast_shapes, dims};
use crate::op::Reducer;

/// Fewer entries cost less to store than more kernels do.
const MANY_ENTRIES: usize = 1 << 20;

/// The results of shorter rows take about as much memory as the matrix.
const SHORTEST_ROW: usize = 16;

/// How far below a reduction its matrix is looked for. Longer work is cut into several kernels anyway.
const MOST_NODES: usize = 200;

/// How values are cut into the rows that are reduced first.
pub(super) struct Rows {
    len: usize,
    form: Form,
}

enum Form {
    /// The rows lie along this axis.
    Matrix { axis: usize },
    /// The values are the part of a square matrix above its diagonal. That comes in bands of so many rows, each of
    /// which starts at the diagonal.
    Condensed { thickness: usize },
}

impl Lazy {
    /// This stored vector, which is what lies above the diagonals of these `bands`. Reductions read those instead.
    pub fn standing_for(&self, bands: &[Self]) -> Self {
        self.then(|node| {
            let mut inputs: Inputs = [node.inputs[0].clone()].into();
            for band in bands {
                inputs.push(band.stored().node()?.clone());
            }
            Node::new(Kind::Stored(Layout::contiguous(&node.shape)), node.dtype, dims(&node.shape), inputs)
        })
    }
}

impl Rows {
    /// The rows for a reduction along `axes`, if it should go by them.
    #[inline]
    pub fn find(values: &Arc<Node>, axes: AxisSet) -> Option<Self> {
        let is_candidate = !values.inputs.is_empty() && values.size() >= MANY_ENTRIES;
        (is_candidate && !values.dtype.is_complex()).then_some(())?;
        let mut reduced = axes.iter().filter(|&axis| values.shape[axis] > 1);
        let axis = reduced.next_back()?;
        if values.shape.len() == 1 {
            let [thickness, len] = *first_band(values)? else { return None };
            return Some(Self { len, form: Form::Condensed { thickness } });
        }
        let len = values.shape[axis];
        (reduced.next().is_some() && len >= SHORTEST_ROW && is_over_pairs(values))
            .then_some(Self { len, form: Form::Matrix { axis } })
    }

    /// A result for each row, with as many axes as the values have. Those and `skip` are what the rows were found
    /// for, or elementwise work on that.
    pub fn fold(&self, values: &Lazy, reducer: Reducer, skip: Option<&Lazy>) -> Lazy {
        let along = |axis| AxisSet::from_iter([axis]);
        let thickness = match self.form {
            Form::Matrix { axis } => return values.reduce(reducer, along(axis), true, skip),
            Form::Condensed { thickness } => thickness,
        };
        let fold_band = |number: usize| {
            let mut band = Rebuilder::new(|node: &Arc<Node>| match node.kind {
                _ if node.size() == 1 => Some(node.clone()),
                Kind::Stored(_) => Some(node.inputs[1 + number].clone()),
                _ => None,
            });
            let values = band.rebuild(values.node()?)?;
            let device = values.device()?;
            let [rows, columns] = [0, 1].map(|axis| Lazy::position(device, &values.shape, along(axis)));
            let mut outside = columns.less_equal(&rows);
            if let Some(skip) = skip {
                outside = outside | Lazy::from(band.rebuild(skip.node()?)?);
            }
            Ok(Lazy::from(values).reduce(reducer, along(1), false, Some(&outside)))
        };
        Lazy::attempt(|| {
            concat(&(0..self.len.div_ceil(thickness)).map(fold_band).collect::<Result<Vec<_>>>()?, 0)
        })
    }

    /// How many values each row has, given any result of [`Self::fold`].
    pub fn counts(&self, results: &Lazy) -> Lazy {
        results.then(|node| {
            Ok(match self.form {
                Form::Matrix { .. } => integer(self.len).broadcast_to(&node.shape),
                Form::Condensed { .. } => integer(self.len - 1) - Lazy::iota(node.device()?, self.len),
            })
        })
    }

    /// Turns the position that [`Self::fold`] found in each row into one among the values, along `axes`.
    pub fn positions(&self, columns: &Lazy, axes: AxisSet) -> Lazy {
        columns.then(|node| {
            let rows = Lazy::position(node.device()?, &node.shape, axes);
            let positions = &rows * integer(self.len) + columns;
            let Form::Condensed { thickness } = self.form else { return Ok(positions) };
            let band_start = &rows / integer(thickness) * integer(thickness);
            let left_out = ((&rows + integer(1)) * (rows + integer(2))).bitwise_right_shift(&integer(1));
            Ok(positions + band_start - left_out)
        })
    }
}

/// The shape of the first band, if the values are elementwise work on condensed matrices and single values alone.
fn first_band(values: &Node) -> Option<&[usize]> {
    let (mut seen, mut pending, mut shape) = (NodeSet::default(), vec![values], None);
    while let Some(node) = pending.pop() {
        match (&node.kind, &node.inputs[..]) {
            (Kind::Stored(_), [_, band, ..]) => shape = Some(&band.shape[..]),
            (Kind::Apply(_) | Kind::Cast | Kind::Select, inputs) if seen.len() < MOST_NODES => {
                let inputs = inputs.iter().map(|input| &**input);
                pending.extend(inputs.filter(|&input| input.size() > 1 && seen.insert(input)));
            }
            _ => return None,
        }
    }
    shape
}

/// Builds elementwise work again, on other inputs.
struct Rebuilder<F> {
    /// Gives what stands for a node, unless the node is to be built again.
    replacement: F,
    known: FxHashMap<*const Node, Arc<Node>>,
}

impl<F: Fn(&Arc<Node>) -> Option<Arc<Node>>> Rebuilder<F> {
    fn new(replacement: F) -> Self {
        Self { replacement, known: FxHashMap::default() }
    }

    fn rebuild(&mut self, node: &Arc<Node>) -> Result<Arc<Node>> {
        if let Some(other) = (self.replacement)(node).or_else(|| self.known.get(&Arc::as_ptr(node)).cloned())
        {
            return Ok(other);
        }
        let kind = match node.kind {
            Kind::Apply(op) => Kind::Apply(op),
            Kind::Cast => Kind::Cast,
            Kind::Select => Kind::Select,
            _ => return Ok(node.clone()),
        };
        let inputs: Inputs = node.inputs.iter().map(|input| self.rebuild(input)).collect::<Result<_>>()?;
        let shape =
            inputs.iter().try_fold(Dims::new(), |shape, input| broadcast_shapes(&shape, &input.shape))?;
        let rebuilt = Node::new(kind, node.dtype, shape, inputs)?;
        self.known.insert(Arc::as_ptr(node), rebuilt.clone());
        Ok(rebuilt)
    }
}

/// Work on a fold, made fit for another fold to read. Where it uses a reduction of its own matrix, as `d - d.min(..)`
/// does, the barrier goes where that reduction's is, so that both can join the step that makes the matrix.
pub(super) fn behind_barrier(values: &Arc<Node>) -> Result<Lazy> {
    let (mut seen, mut stored) = (NodeSet::default(), NodeSet::default());
    let mut pending =
        if values.size() >= MANY_ENTRIES && is_over_pairs(values) { vec![values] } else { Vec::new() };
    while let Some(node) = pending.pop().filter(|_| seen.len() < MOST_NODES) {
        if matches!(node.kind, Kind::Stored(_)) && node.size() == values.size() {
            stored.insert(Arc::as_ptr(&node.inputs[0]));
        }
        // What a matrix is made from cannot depend on it.
        if !(matches!(node.kind, Kind::Fold { .. }) && node.size() == values.size()) {
            pending.extend(node.inputs.iter().filter(|input| seen.insert(Arc::as_ptr(input))));
        }
    }
    if stored.is_empty() || seen.len() >= MOST_NODES {
        return Ok(values.stored().into());
    }
    let replacement = |node: &Arc<Node>| match node.folds {
        true => stored.contains(&Arc::as_ptr(node)).then(|| node.stored()),
        false => Some(node.clone()),
    };
    let values = Rebuilder::new(replacement).rebuild(values)?;
    Ok(if values.folds { values.stored() } else { values }.into())
}

/// Whether the values come from a fold whose terms are many more than it reads, as those of `cdist` are.
fn is_over_pairs(values: &Node) -> bool {
    let is_pairwise = |fold: &Node| {
        let is_read = |node: &Node| matches!(node.kind, Kind::Data { .. } | Kind::Stored(_));
        matches!(fold.kind, Kind::Fold { over: Over::Axes(_), .. }) && !reaches(&fold.inputs[0], is_read)
    };
    reaches(values, is_pairwise)
}

/// Whether a node that is `wanted` is among those of the root's size that it is made from.
fn reaches(root: &Node, wanted: impl Fn(&Node) -> bool) -> bool {
    let (mut seen, mut pending) = (NodeSet::default(), vec![root]);
    while let Some(node) = pending.pop().filter(|_| seen.len() < MOST_NODES) {
        if wanted(node) {
            return true;
        }
        let inputs = node.inputs.iter().map(|input| &**input);
        pending.extend(inputs.filter(|&input| input.size() == root.size() && seen.insert(input)));
    }
    false
}
