//! Finds the results that must be stored, and the steps that make them.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cuts::{NodeSet, find_cuts, weigh};
use super::lower::{Lowered, lower, share_pass};
use super::node::{ACCESS_WEIGHT, FEW_AXES, Fault, Kind, MAX_WEIGHT, MAX_WEIGHT_WITH_MANY_AXES, Node};
use crate::device::Memo;
use crate::layout::Layout;
use crate::plan::{LoopShape, Role, Step};

/// How many of the latest steps a job looks at for one to join.
const MERGE_WINDOW: usize = 16;

/// Up to this many slots, a scan finds one faster than a hash table.
const FEW_SLOTS: usize = 8;

/// Steps in the order in which they run. It holds no node, only buffers.
pub(crate) struct Plan {
    pub steps: SmallVec<Planned, 1>,
    /// The bytes of each slot.
    pub slots: SmallVec<usize, 4>,
}

pub(crate) struct Planned {
    /// Boxed, since it is large and moves several times on its way to a device.
    pub step: Box<Step>,
    /// What each of the step's fault words means.
    pub faults: Vec<Fault>,
    /// The node that each scalar of each nest came from, if any. It serves only to tell nodes apart.
    pub scalar_nodes: ScalarNodes,
    /// Present if the step is to run many times.
    pub memo: Option<Memo>,
}

pub(super) type ScalarNodes = SmallVec<Option<*const Node>, 2>;

/// Writes a node, broadcast to a layout, into a slot.
#[derive(Clone)]
pub(super) struct Job<'g> {
    pub value: &'g Arc<Node>,
    pub slot: usize,
    pub layout: Layout,
    pub scatter: Option<Scatter<'g>>,
    /// Whether the slot is where others find this node.
    pub defines_slot: bool,
}

/// Moves each written element on by `index * pitch`.
#[derive(Clone, Copy)]
pub(crate) struct Scatter<'g> {
    /// In `0..choices`, and not elementwise work on a fold. It broadcasts to the layout.
    pub index: &'g Arc<Node>,
    pub pitch: isize,
    pub choices: usize,
}

impl Scatter<'_> {
    /// The `pitch` and `choices` of a store.
    pub(super) fn steps(scatter: Option<Self>) -> (isize, usize) {
        scatter.map_or((0, 1), |scatter| (scatter.pitch, scatter.choices))
    }
}

/// The results that get a buffer.
#[derive(Default)]
pub(super) struct Store<'g> {
    /// `None` is a buffer that the caller supplies.
    slots: SmallVec<Option<&'g Node>, 4>,
    /// The slots past [`FEW_SLOTS`].
    later_slots: FxHashMap<*const Node, usize>,
    /// Nodes that every consumer loads. Other nodes with a slot may also fuse into their consumers.
    forced: NodeSet,
    jobs: SmallVec<Job<'g>, 1>,
    /// The most that one step takes.
    max_weight: u32,
}

impl<'g> Store<'g> {
    /// The slot that will hold a node, row-major.
    pub fn slot_of(&mut self, node: &'g Arc<Node>) -> usize {
        let key = Arc::as_ptr(node);
        let early = self
            .slots
            .iter()
            .take(FEW_SLOTS)
            .position(|slot| slot.is_some_and(|other| std::ptr::eq(other, key)));
        if let Some(slot) = early.or_else(|| self.later_slots.get(&key).copied()) {
            return slot;
        }
        let slot = self.slots.len();
        self.slots.push(Some(node));
        if slot >= FEW_SLOTS {
            self.later_slots.insert(key, slot);
        }
        if let Kind::Assemble(layouts) = &node.kind {
            for (value, layout) in node.inputs.iter().zip(layouts) {
                self.add(Job { value, slot, layout: layout.clone(), scatter: None, defines_slot: false });
            }
        } else {
            self.add(Job {
                value: node,
                slot,
                layout: Layout::contiguous(&node.shape),
                scatter: None,
                defines_slot: true,
            });
        }
        slot
    }

    fn add(&mut self, job: Job<'g>) {
        if job.layout.size() > 0 {
            self.jobs.push(job);
        }
    }

    pub fn force(&mut self, node: &Node) {
        self.forced.insert(node);
    }

    pub fn is_forced(&self, node: &Node) -> bool {
        self.forced.contains(&std::ptr::from_ref(node))
    }
}

/// Collects what the caller wants, and makes a [`Plan`] of it.
#[derive(Default)]
pub(crate) struct Planner<'g>(Store<'g>);

/// Jobs that are one step.
struct Group<'g> {
    jobs: SmallVec<usize, 2>,
    lowered: Lowered<'g>,
    weight: u32,
}

impl<'g> Planner<'g> {
    /// The slot that will hold a node, row-major.
    pub fn result(&mut self, node: &'g Arc<Node>) -> usize {
        self.0.slot_of(node)
    }

    /// Writes `value`, broadcast to `layout`, into a slot whose buffer the caller supplies. This is the last step.
    pub fn write(&mut self, value: &'g Arc<Node>, layout: Layout, scatter: Option<Scatter<'g>>) -> usize {
        let slot = self.0.slots.len();
        self.0.slots.push(None);
        self.0.add(Job { value, slot, layout, scatter, defines_slot: false });
        slot
    }

    pub fn finish(&mut self) -> Plan {
        let store = &mut self.0;
        let wanted = store.slots.len();
        let roots = || store.jobs.iter().flat_map(Job::nodes);
        let many_axes = store.jobs.iter().any(Job::has_many_axes);
        store.max_weight = if many_axes { MAX_WEIGHT_WITH_MANY_AXES } else { MAX_WEIGHT };
        if many_axes || roots().any(|root| root.oversized) {
            store.forced = find_cuts(roots(), store.max_weight);
        }
        let mut steps = SmallVec::new();
        if let [job] = store.jobs.as_slice() {
            steps.push(lower(&[&job.clone()], store).planned);
        }
        if store.jobs.len() > 1 {
            steps = self.many_steps();
        }
        let bytes = |slot: &Option<&Node>| slot.map_or(0, |node| node.size() * node.dtype.size());
        let mut plan = Plan { steps, slots: self.0.slots.iter().map(bytes).collect() };
        plan.fuse_pairs(wanted, self.0.max_weight);
        plan
    }

    fn many_steps(&mut self) -> SmallVec<Planned, 1> {
        loop {
            let Some(groups) = self.groups() else { continue };
            // A fold that ended up in two steps is better run once and stored.
            let mut seen = NodeSet::default();
            let folds = groups.iter().flat_map(|group| &group.lowered.folds);
            let repeated: Vec<_> = folds.filter(|&&fold| !seen.insert(fold)).collect();
            if repeated.is_empty() {
                return groups.into_iter().map(|group| group.lowered.planned).collect();
            }
            repeated.into_iter().for_each(|fold| self.0.force(fold));
        }
    }

    /// Lowers every job, and puts those together that can share a pass.
    ///
    /// `None` if that found more to store, which may change what the jobs read and so their order.
    fn groups(&mut self) -> Option<Vec<Group<'g>>> {
        let store = &mut self.0;
        let mut singles = Vec::new();
        // Lowering a job may add more.
        while let Some(job) = store.jobs.get(singles.len()).cloned() {
            let weight =
                job.nodes().map(|node| node.weight.min(store.max_weight)).sum::<u32>() + ACCESS_WEIGHT;
            singles.push(Group { jobs: [singles.len()].into(), lowered: lower(&[&job], store), weight });
        }
        // The order in which the user built the nodes puts inputs first, and keeps temporaries short-lived.
        singles.sort_by_key(|single| {
            let job = &store.jobs[single.jobs[0]];
            (store.slots[job.slot].is_none(), job.value.serial, !job.defines_slot)
        });

        let mut groups: Vec<Group<'g>> = Vec::new();
        // For each slot, the first step that may read it.
        let mut ready = vec![0; store.slots.len()];
        for single in singles {
            let job = &store.jobs[single.jobs[0]];
            let earliest =
                single.lowered.planned.slots(Role::Load).map(|slot| ready[slot]).max().unwrap_or(0);
            let earliest = earliest.max(groups.len().saturating_sub(MERGE_WINDOW));
            let joins =
                |&index: &usize| store.slots[job.slot].is_some() && groups[index].accepts(&single, store);
            let index = (earliest..groups.len()).find(joins).unwrap_or(groups.len());
            ready[job.slot] = ready[job.slot].max(index + 1);
            match groups.get_mut(index) {
                Some(group) => {
                    group.jobs.extend(single.jobs);
                    group.weight += single.weight;
                }
                None => groups.push(single),
            }
        }

        let known = (store.jobs.len(), store.forced.len());
        for group in groups.iter_mut().filter(|group| group.jobs.len() > 1) {
            let jobs: Vec<_> = group.jobs.iter().map(|&job| store.jobs[job].clone()).collect();
            group.lowered = lower(&jobs.iter().collect::<Vec<_>>(), store);
        }
        // A node that was forced after some job had fused it changes what that job reads.
        let loads_unordered = groups.iter().enumerate().any(|(index, group)| {
            group
                .lowered
                .planned
                .slots(Role::Load)
                .any(|slot| ready.get(slot).is_none_or(|&first| first > index))
        });
        (!loads_unordered && known == (store.jobs.len(), store.forced.len())).then_some(groups)
    }
}

impl<'g> Job<'g> {
    fn has_many_axes(&self) -> bool {
        self.layout.shape.len() > FEW_AXES || self.nodes().any(|node| node.many_axes)
    }

    fn nodes(&self) -> impl Iterator<Item = &'g Node> + use<'g> {
        [Some(&**self.value), self.scatter.map(|scatter| &**scatter.index)].into_iter().flatten()
    }
}

impl Group<'_> {
    /// Whether the other's job has the same loops, and reads or writes a buffer that the first job here does.
    fn accepts(&self, other: &Self, store: &Store) -> bool {
        let jobs = &store.jobs;
        let (ours, theirs) = (&self.lowered.planned.step, &other.lowered.planned.step);
        let same_loops = match (self.lowered.folds.first(), other.lowered.folds.first()) {
            (Some(&a), Some(&b)) => {
                let is_apart = || self.lowered.planned.is_pairwise() || other.lowered.planned.is_pairwise();
                share_pass(a, b) && (std::ptr::eq(a, b) || !is_apart())
            }
            _ => matches!((&ours.shape, &theirs.shape), (LoopShape::Map, LoopShape::Map)),
        };
        same_loops
            && jobs[self.jobs[0]].layout.shape == jobs[other.jobs[0]].layout.shape
            && ours
                .operands()
                .any(|a| a.role != Role::Position && theirs.operands().any(|b| a.memory == b.memory))
            && (self.weight + other.weight <= store.max_weight
                || self.joint_weight(other, store) <= store.max_weight)
    }

    /// The weight of both groups as one step, which does their common work once.
    fn joint_weight(&self, other: &Self, store: &Store) -> u32 {
        let jobs = || self.jobs.iter().chain(&other.jobs).map(|&job| &store.jobs[job]);
        let work = weigh(jobs().flat_map(Job::nodes), &store.forced, &mut |_, _| ());
        work + ACCESS_WEIGHT * jobs().count() as u32
    }
}

impl Planned {
    /// The slots that the step loads from, or stores to.
    pub fn slots(&self, role: Role) -> impl Iterator<Item = usize> {
        self.step.operands().filter_map(move |operand| operand.memory.slot().filter(|_| operand.role == role))
    }
}
