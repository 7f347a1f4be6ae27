//! Keeps the plans of expressions that recur, so that a loop plans each of its lines only twice.
//!
//! Each thread has its own cache, which needs no lock. A kept plan holds no buffer and no node.

use std::cell::RefCell;
use std::hash::Hasher;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::evaluate::{RootSlots, plan};
use super::node::{Kind, Node};
use super::schedule::Plan;
use super::signature::{Parts, Signature};
use crate::device::Memo;
use crate::error::Result;
use crate::plan::Memory;

/// The most signatures that a thread remembers, and the most steps that it keeps, at about 3 KB each.
const CAPACITY: usize = 512;

#[derive(Default)]
struct Cache {
    /// Reused, to save an allocation.
    signature: Signature,
    /// The hashes of recent signatures. Keeping a plan costs more than making it, so one must recur first.
    seen: FxHashSet<u64>,
    kept: FxHashMap<Box<[u64]>, Kept>,
    /// How many steps have been kept since `kept` was empty.
    steps: usize,
}

/// A plan for any graph with one signature. Nodes and buffers are named by their ordinals in [`Parts`].
struct Kept {
    plan: Plan,
    slots: RootSlots,
    /// For each scalar of each step, its node; `None` for one that the signature decides.
    scalars: Vec<Option<usize>>,
    /// The nodes in the order in which they were built, which the planner follows.
    order: Vec<usize>,
}

/// Calls `run` with the plan for `roots`, and each root's slot.
pub(super) fn with_plan(
    roots: &[Arc<Node>],
    run: &mut dyn FnMut(&mut Plan, &RootSlots) -> Result<()>,
) -> Result<()> {
    thread_local!(static CACHE: RefCell<Cache> = RefCell::default());
    // The cache is busy if rayon has this thread evaluate while it waits, and gone while the thread exits.
    let cached = CACHE.try_with(|cache| cache.try_borrow_mut().ok()?.with_plan(roots, run));
    cached.ok().flatten().unwrap_or_else(|| match &mut plan(roots) {
        Ok((plan, slots)) => run(plan, slots),
        Err(error) => Err(error.clone()),
    })
}

impl Cache {
    /// `None` if the plan is not one to keep, and has not run.
    fn with_plan(
        &mut self,
        roots: &[Arc<Node>],
        run: &mut dyn FnMut(&mut Plan, &RootSlots) -> Result<()>,
    ) -> Option<Result<()>> {
        let mut parts = Parts::default();
        self.signature.read(roots, &mut parts)?;
        let kept = match self.kept.get_mut(self.signature.words()) {
            Some(kept) => kept,
            None => self.admit(roots, &parts)?,
        };
        kept.bind(&parts)?;
        Some(run(&mut kept.plan, &kept.slots))
    }

    fn admit(&mut self, roots: &[Arc<Node>], parts: &Parts) -> Option<&mut Kept> {
        if self.seen.len() >= CAPACITY {
            self.seen.clear();
        }
        if self.seen.insert(self.signature.finish()) {
            return None;
        }
        let kept = Kept::new(roots, parts)?;
        if self.steps >= CAPACITY {
            self.kept.clear();
            self.seen.clear();
            self.steps = 0;
        }
        self.steps += kept.plan.steps.len().max(1);
        Some(self.kept.entry(self.signature.words().into()).or_insert(kept))
    }
}

impl Kept {
    #[cold]
    fn new(roots: &[Arc<Node>], parts: &Parts) -> Option<Self> {
        let (mut plan, slots) = plan(roots).ok()?;
        let mut scalars = Vec::new();
        for planned in &mut plan.steps {
            planned.memo = Some(Memo::default());
            scalars.extend(planned.scalar_nodes.drain(..).map(|node| parts.ordinal(node?)));
            for operand in planned.step.operands_mut() {
                if let Memory::Buffer(buffer) = &operand.memory {
                    operand.memory = Memory::Input { ordinal: parts.buffer_ordinal(buffer)?, address: 0 };
                }
            }
        }
        // The age of data matters only where it is a job of its own.
        let nodes = &parts.nodes;
        let assembles = nodes.iter().any(|node| matches!(node.kind, Kind::Assemble(_)));
        let matters = |&node: &usize| assembles || !matches!(nodes[node].kind, Kind::Data { .. });
        let mut order: Vec<_> = (0..nodes.len()).filter(matters).collect();
        order.sort_by_key(|&node| nodes[node].serial);
        Some(Self { plan, slots, scalars, order })
    }

    /// Gives the plan the addresses and scalars of a graph, unless that could have been planned otherwise.
    fn bind(&mut self, parts: &Parts) -> Option<()> {
        let (nodes, buffers) = (&parts.nodes[..], &parts.buffers[..]);
        self.order.is_sorted_by_key(|&node| nodes[node].serial).then_some(())?;
        let mut origins = self.scalars.iter();
        for nest in self.plan.steps.iter_mut().flat_map(|planned| planned.step.nests_mut()) {
            for operand in &mut nest.operands {
                if let Memory::Input { ordinal, address } = &mut operand.memory {
                    *address = buffers[*ordinal].address();
                }
            }
            for (scalar, origin) in nest.scalars.iter_mut().zip(&mut origins) {
                if let Some(Kind::Scalar(value)) = origin.map(|node| &nodes[node].kind) {
                    *scalar = *value;
                }
            }
        }
        Some(())
    }
}
