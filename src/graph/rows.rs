//! Finds the reductions of a matrix over pairs that should go a row at a time. The matrix is then not stored, as it
//! must be for all of it to be reduced at once.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::Lazy;
use super::arrange::integer;
use super::cuts::NodeSet;
use super::node::{Inputs, Kind, Node, Over};
use crate::layout::{AxisSet, Layout, dims};
use crate::op::Reducer;

/// Fewer entries cost less to store than more kernels do.
const MANY_ENTRIES: usize = 1 << 20;

/// The results of shorter rows take about as much memory as the matrix.
const SHORTEST_ROW: usize = 16;

/// How far below a reduction its matrix is looked for. Longer work is cut into several kernels anyway.
const MOST_NODES: usize = 200;

/// The axis to reduce before the others.
pub(super) struct Rows {
    axis: usize,
    pub len: usize,
    /// Where the values are a square matrix of which only the part above the diagonal counts: the rest of it.
    outside: Option<Lazy>,
}

impl Lazy {
    /// This stored vector, which is the part of `square` above its diagonal. Reductions read that instead.
    pub fn standing_for(&self, square: impl FnOnce() -> Self) -> Self {
        self.then(|node| {
            if node.size() < MANY_ENTRIES {
                return Ok(node.clone());
            }
            let inputs = smallvec![node.inputs[0].clone(), square().node()?.clone()];
            Node::new(Kind::Stored(Layout::contiguous(&node.shape)), node.dtype, dims(&node.shape), inputs)
        })
    }
}

impl Rows {
    /// The rows for a reduction along `axes`, and the square matrix to reduce in place of a condensed one.
    #[inline]
    pub fn find(values: &Arc<Node>, axes: AxisSet) -> Option<(Self, Option<Lazy>)> {
        let is_candidate = !values.inputs.is_empty() && values.size() >= MANY_ENTRIES;
        (is_candidate && !values.dtype.is_complex()).then_some(())?;
        let mut reduced = axes.iter().filter(|&axis| values.shape[axis] > 1);
        let axis = reduced.next_back()?;
        if values.shape.len() == 1 {
            let square = as_square(values, values.size(), &mut FxHashMap::default())?;
            let len = square.node().ok()?.shape[0];
            let index =
                |axis| Some(Lazy::position(values.device.as_ref()?, &[len; 2], AxisSet::from_iter([axis])));
            return Some((
                Self { axis: 1, len, outside: Some(index(1)?.less_equal(&index(0)?)) },
                Some(square),
            ));
        }
        let len = values.shape[axis];
        (reduced.next().is_some() && len >= SHORTEST_ROW && is_over_pairs(values))
            .then_some((Self { axis, len, outside: None }, None))
    }

    pub fn outside(&self) -> Option<Lazy> {
        self.outside.clone()
    }

    /// A result for each row, with as many axes as the user's values have.
    pub fn fold(&self, values: &Lazy, reducer: Reducer, skip: Option<&Lazy>) -> Lazy {
        values.reduce(reducer, AxisSet::from_iter([self.axis]), self.outside.is_none(), skip)
    }

    /// Turns a column of each row into its position among the user's values, along `axes`.
    pub fn positions(&self, columns: &Lazy, axes: AxisSet) -> Lazy {
        columns.then(|node| {
            let rows = Lazy::position(node.device()?, &node.shape, axes);
            let positions = &rows * integer(self.len) + columns;
            Ok(match self.outside {
                Some(_) => {
                    let twice_left_out = (&rows + integer(1)) * (rows + integer(2));
                    positions - twice_left_out.bitwise_right_shift(&integer(1))
                }
                None => positions,
            })
        })
    }
}

/// The same elementwise work on the square matrices that condensed ones of `size` entries stand for, if it reads
/// nothing else but single values.
fn as_square(
    node: &Arc<Node>,
    size: usize,
    known: &mut FxHashMap<*const Node, Option<Lazy>>,
) -> Option<Lazy> {
    if node.size() != size {
        return Some(node.clone().into());
    }
    if let Some(square) = known.get(&Arc::as_ptr(node)) {
        return square.clone();
    }
    (known.len() < MOST_NODES).then_some(())?;
    known.insert(Arc::as_ptr(node), None);
    let kind = match (&node.kind, &node.inputs[..]) {
        (Kind::Stored(_), [_, square]) => {
            known.insert(Arc::as_ptr(node), Some(square.clone().into()));
            return Some(square.clone().into());
        }
        (&Kind::Apply(op), _) => Kind::Apply(op),
        (Kind::Cast, _) => Kind::Cast,
        (Kind::Select, _) => Kind::Select,
        _ => return None,
    };
    let inputs = node.inputs.iter().map(|input| as_square(input, size, known)?.node().ok().cloned());
    let inputs: Inputs = inputs.collect::<Option<_>>()?;
    let shape = dims(&inputs.iter().max_by_key(|input| input.size())?.shape);
    let square = Lazy::from(Node::new(kind, node.dtype, shape, inputs).ok()?);
    known.insert(Arc::as_ptr(node), Some(square.clone()));
    Some(square)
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
