//! All that the plan for some expressions depends on, as a string of words.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use smallvec::SmallVec;

use super::node::{Kind, Node};
use crate::layout::Layout;
use crate::memory::Buffer;

/// Larger graphs have no signature. This bounds the searches below, and the size of a kept plan.
const MAX_NODES: usize = 256;

/// A graph's nodes and buffers, each once. Graphs with equal signatures have theirs in the same order.
#[derive(Default)]
pub(super) struct Parts<'g> {
    pub nodes: SmallVec<&'g Node, 32>,
    pub buffers: SmallVec<&'g Arc<Buffer>, 8>,
}

/// The structure, types, shapes and layouts of a graph, and which of its nodes and buffers are the same one.
/// It leaves out addresses and the values of scalars.
///
/// As a `Hasher` it keeps all that it is fed, so equal words mean equal graphs.
#[derive(Default)]
pub(super) struct Signature(Vec<u64>);

impl Signature {
    pub fn words(&self) -> &[u64] {
        &self.0
    }

    /// Becomes the signature of `roots`, and fills the empty `parts`. `None` if the graph is too large.
    pub fn read<'g>(&mut self, roots: &'g [Arc<Node>], parts: &mut Parts<'g>) -> Option<()> {
        self.0.clear();
        self.write_usize(roots.len());
        for root in roots {
            root.device.hash(self);
            self.edge(root, parts)?;
        }
        let mut next = 0;
        while let Some(&node) = parts.nodes.get(next) {
            self.node(node, parts);
            for input in &node.inputs {
                self.edge(input, parts)?;
            }
            next += 1;
        }
        Some(())
    }

    #[inline]
    fn edge<'g>(&mut self, to: &'g Arc<Node>, parts: &mut Parts<'g>) -> Option<()> {
        // A node with one handle has no other edge to it.
        let known = if Arc::strong_count(to) == 1 { None } else { parts.ordinal(Arc::as_ptr(to)) };
        self.write_usize(known.unwrap_or_else(|| {
            parts.nodes.push(to);
            parts.nodes.len() - 1
        }));
        (parts.nodes.len() <= MAX_NODES && self.0.len() <= 32 * MAX_NODES).then_some(())
    }

    #[inline]
    fn node<'g>(&mut self, node: &'g Node, parts: &mut Parts<'g>) {
        std::mem::discriminant(&node.kind).hash(self);
        self.write_usize(node.inputs.len() << 16 | node.shape.len() << 8 | node.dtype as usize);
        node.shape.iter().for_each(|&extent| self.write_usize(extent));
        match &node.kind {
            Kind::Data { buffer, layout } => {
                self.write_usize(parts.buffer_ordinal(buffer).unwrap_or_else(|| {
                    parts.buffers.push(buffer);
                    parts.buffers.len() - 1
                }));
                self.placement(layout);
            }
            Kind::Stored(layout) | Kind::Position(layout) => self.placement(layout),
            Kind::Scalar(_) | Kind::Cast | Kind::Select | Kind::Product => {}
            Kind::Apply(op) => op.hash(self),
            Kind::Bound { extent, fault } => (extent, fault).hash(self),
            Kind::View(view) => view.hash(self),
            Kind::Take { axis, view } => (axis, view).hash(self),
            Kind::Fold { reducer, over, domain, has_skip, has_key } => {
                (reducer, over, domain, has_skip, has_key).hash(self)
            }
            Kind::Assemble(layouts) => layouts.hash(self),
        }
    }

    /// A layout that has its node's shape.
    #[inline]
    fn placement(&mut self, layout: &Layout) {
        self.write_isize(layout.offset);
        layout.strides.iter().for_each(|&stride| self.write_isize(stride));
    }
}

impl Hasher for Signature {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        words.iter().for_each(|&word| self.0.push(u64::from_ne_bytes(word)));
        rest.iter().for_each(|&byte| self.0.push(byte.into()));
    }

    #[inline]
    fn write_u32(&mut self, value: u32) {
        self.0.push(value.into());
    }

    #[inline]
    fn write_usize(&mut self, value: usize) {
        self.0.push(value as u64);
    }

    fn finish(&self) -> u64 {
        rustc_hash::FxBuildHasher.hash_one(&self.0)
    }
}

impl Parts<'_> {
    #[inline]
    pub fn ordinal(&self, node: *const Node) -> Option<usize> {
        self.nodes.iter().position(|&other| std::ptr::eq(other, node))
    }

    #[inline]
    pub fn buffer_ordinal(&self, buffer: &Arc<Buffer>) -> Option<usize> {
        self.buffers.iter().position(|other| Arc::ptr_eq(other, buffer))
    }
}
