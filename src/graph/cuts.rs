//! Splits a graph that is too large for one kernel.

use rustc_hash::{FxHashMap, FxHashSet};

use super::node::{ACCESS_WEIGHT, Kind, Node};

pub(super) type NodeSet = FxHashSet<*const Node>;

/// The nodes to store so that no kernel is heavier than `max_weight`.
///
/// It works from the leaves up, so all consumers of a node agree on where the cuts below it are.
pub(super) fn find_cuts<'g>(roots: impl Iterator<Item = &'g Node>, max_weight: u32) -> NodeSet {
    let mut scale = Scale::default();
    for node in in_order(roots) {
        let bound =
            node.own_weight() + node.fused_inputs().iter().map(|input| scale.as_input(input)).sum::<u32>();
        let weight = if bound <= max_weight { bound } else { scale.lighten(node, max_weight) };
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

    /// Cuts off what saves the most until the node fits, and returns its weight.
    ///
    /// That is one of its inputs, or something that it reads through views, as a stencil reads one grid many times.
    fn lighten(&mut self, node: &Node, max_weight: u32) -> u32 {
        let inputs = || node.fused_inputs().iter().map(|input| &**input);
        let largest = inputs().map(Node::size).max().unwrap_or(0);
        loop {
            let mut uses = Vec::new();
            let weight = weigh([node], &self.cuts, &mut |source, weight| uses.push((source, weight)));
            if weight <= max_weight {
                return weight;
            }
            uses.extend(inputs().map(|input| (input, self.as_input(input))));
            // Storing all of something that is mostly unread would cost more than it saves.
            uses.retain(|&(used, weight)| weight > ACCESS_WEIGHT && used.size() / 2 <= largest);
            let count = |used: &Node| uses.iter().filter(|other| std::ptr::eq(other.0, used)).count() as u32;
            let best = uses.iter().max_by_key(|(used, weight)| count(used) * (weight - ACCESS_WEIGHT));
            let Some(&(best, _)) = best else { return weight };
            self.cuts.insert(best);
        }
    }
}

/// The weight of one kernel for all the roots, with shared nodes counted once.
///
/// Below a view a node is read at other positions, so it shares nothing with its other uses. `viewed` hears of each
/// such use that is not cut, and its weight.
pub(super) fn weigh<'g>(
    roots: impl IntoIterator<Item = &'g Node>,
    cuts: &NodeSet,
    viewed: &mut impl FnMut(&'g Node, u32),
) -> u32 {
    let (mut seen, mut pending, mut weight) = (NodeSet::default(), Vec::from_iter(roots), 0);
    while let Some(node) = pending.pop() {
        weight += node.own_weight();
        for (ordinal, input) in node.fused_inputs().iter().map(|input| &**input).enumerate() {
            let is_viewed = ordinal == 0 && matches!(node.kind, Kind::View(_) | Kind::Take { .. });
            if !is_viewed && !seen.insert(input) {
                continue;
            }
            if cuts.contains(&std::ptr::from_ref(input)) {
                weight += ACCESS_WEIGHT;
            } else if is_viewed {
                let below = weigh([input], cuts, viewed);
                viewed(input, below);
                weight += below;
            } else {
                pending.push(input);
            }
        }
    }
    weight
}
