//! Splits a graph that is too large for one kernel.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::node::{ACCESS_WEIGHT, Kind, MAX_WEIGHT, Node};

pub(super) type NodeSet = FxHashSet<*const Node>;

/// The nodes to store so that no kernel is heavier than [`MAX_WEIGHT`].
///
/// It works from the leaves up, so all consumers of a node agree on where the cuts below it are.
pub(super) fn find_cuts<'g>(roots: impl Iterator<Item = &'g Node>) -> NodeSet {
    let mut scale = Scale::default();
    for node in in_order(roots) {
        let bound =
            node.own_weight() + node.fused_inputs().iter().map(|input| scale.as_input(input)).sum::<u32>();
        let weight = if bound <= MAX_WEIGHT { bound } else { scale.lighten(node) };
        scale.weights.insert(node, weight);
    }
    scale.cuts
}

/// Every node, each after its inputs.
fn in_order<'g>(roots: impl Iterator<Item = &'g Node>) -> Vec<&'g Node> {
    let mut seen = NodeSet::default();
    let mut nodes: Vec<_> = roots.filter(|&root| seen.insert(root)).collect();
    let mut next = 0;
    while let Some(&node) = nodes.get(next) {
        nodes.extend(node.inputs.iter().map(|input| &**input).filter(|&input| seen.insert(input)));
        next += 1;
    }
    nodes.sort_unstable_by_key(|node| node.serial);
    nodes
}

#[derive(Default)]
struct Scale {
    cuts: NodeSet,
    /// At least the weight of each node's kernel.
    weights: FxHashMap<*const Node, u32>,
}

impl Scale {
    fn as_input(&self, node: &Node) -> u32 {
        let node: *const Node = node;
        if self.cuts.contains(&node) { ACCESS_WEIGHT } else { self.weights[&node] }
    }

    /// Cuts off the heaviest inputs until the node fits, and returns its weight.
    fn lighten(&mut self, node: &Node) -> u32 {
        let mut inputs: Vec<&Node> = node.fused_inputs().iter().map(|input| &**input).collect();
        inputs.sort_by_key(|input| Reverse(self.as_input(input)));
        let mut inputs = inputs.into_iter();
        loop {
            let weight = weigh([node], &self.cuts, |input| self.as_input(input));
            match inputs.next() {
                Some(input) if weight > MAX_WEIGHT => self.cuts.insert(input),
                _ => return weight,
            };
        }
    }
}

/// The weight of one kernel for all the roots, with shared nodes counted once.
///
/// Below a view a node is read at other positions, so it shares nothing with its other uses: `viewed` weighs it.
pub(super) fn weigh<'g>(
    roots: impl IntoIterator<Item = &'g Node>,
    cuts: &NodeSet,
    viewed: impl Fn(&Node) -> u32,
) -> u32 {
    let (mut seen, mut pending, mut weight) = (NodeSet::default(), Vec::from_iter(roots), 0);
    while let Some(node) = pending.pop() {
        weight += node.own_weight();
        for (ordinal, input) in node.fused_inputs().iter().map(|input| &**input).enumerate() {
            if ordinal == 0 && matches!(node.kind, Kind::View(_) | Kind::Take { .. }) {
                weight += viewed(input);
            } else if seen.insert(input) {
                if cuts.contains(&(input as *const Node)) {
                    weight += ACCESS_WEIGHT;
                } else {
                    pending.push(input);
                }
            }
        }
    }
    weight
}
