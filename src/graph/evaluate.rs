//! Runs plans.

use std::sync::Arc;

use smallvec::SmallVec;

use super::cache::with_plan;
use super::{Kind, Lazy, Node, Plan, Planner};
use crate::device::Device;
use crate::dtype::Element;
use crate::error::{Result, ensure, error};
use crate::layout::{Layout, repeated};
use crate::memory::Buffer;
use crate::plan::{Memory, Role};

/// Results up to this size go straight from the kernel to the host, which saves a copy's latency.
const DIRECT_FETCH_BYTES: usize = 4096;

/// A smaller buffer is not worth trying for ahead of its step.
const TRIAL_BYTES: usize = 1 << 20;

/// A buffer for each slot of a plan, where it has one.
pub(crate) type Buffers = SmallVec<Option<Arc<Buffer>>, 4>;

impl Plan {
    /// No buffers yet.
    pub fn unbound(&self) -> Buffers {
        repeated(None, self.slots.len())
    }

    /// Whether the data can make it fail after some of its steps have run.
    pub fn can_fault(&self) -> bool {
        self.steps.iter().any(|planned| !planned.faults.is_empty())
    }

    /// Fails before any work if there is no room for all the results, or for the largest temporary. It holds neither,
    /// which would raise the peak.
    fn try_room(&self, device: &Device, buffers: &Buffers, kept: &[usize]) -> Result<()> {
        let needs_trial = |slot: &usize| self.slots[*slot] >= TRIAL_BYTES && buffers[*slot].is_none();
        let Some(largest) = (0..self.slots.len()).filter(needs_trial).max_by_key(|&slot| self.slots[slot])
        else {
            return Ok(());
        };
        let mut trial = self.unbound();
        bind(device, &mut trial[largest], self.slots[largest])?;
        trial[largest].take_if(|_| !kept.contains(&largest));
        kept.iter()
            .copied()
            .filter(needs_trial)
            .try_for_each(|slot| bind(device, &mut trial[slot], self.slots[slot]).map(drop))
    }

    /// Enqueues the steps. Slots get a buffer if they lack one; those in `kept` still have it afterwards.
    pub fn run(&mut self, device: &Device, buffers: &mut Buffers, kept: &[usize]) -> Result<()> {
        if self.steps.len() > 1 {
            self.try_room(device, buffers, kept)?;
        }
        let mut readers = repeated(0_usize, self.slots.len());
        let loaded = self.steps.iter().flat_map(|planned| planned.slots(Role::Load));
        loaded.chain(kept.iter().copied()).for_each(|slot| readers[slot] += 1);
        let faults: usize = self.steps.iter().map(|planned| planned.faults.len()).sum();
        let mailbox = (faults > 0).then(|| device.mailbox(faults * size_of::<i64>())).transpose()?;
        let mut fault_words = mailbox.as_ref().map_or(0, |mailbox| mailbox.buffer().address());
        for planned in &mut self.steps {
            for operand in planned.step.operands_mut() {
                let Some(slot) = operand.memory.slot() else { continue };
                let address = bind(device, &mut buffers[slot], self.slots[slot])?;
                operand.memory = Memory::Bound { slot, address };
            }
            // SAFETY: lowering keeps every operand inside its buffer, a slot is written before it is read and by
            // no one else, the mailbox has a word for each fault, and a memo stays with its step.
            unsafe {
                match &mut planned.memo {
                    Some(memo) => device.repeat(&mut planned.step, fault_words, memo),
                    None => device.run(&mut planned.step, fault_words),
                }
            }?;
            fault_words += planned.faults.len() * size_of::<i64>();
            // Temporaries go back to the pool after their last step.
            for operand in planned.step.operands_mut() {
                match operand.memory {
                    Memory::Buffer(_) => operand.memory = Memory::None,
                    Memory::Bound { slot, .. } if operand.role == Role::Load => {
                        readers[slot] -= 1;
                        buffers[slot].take_if(|_| readers[slot] == 0);
                    }
                    _ => {}
                }
            }
        }
        for &slot in kept {
            bind(device, &mut buffers[slot], self.slots[slot])?;
        }
        let Some(mailbox) = mailbox else { return Ok(()) };
        let meanings = self.steps.iter().flat_map(|planned| &planned.faults);
        match meanings.zip(mailbox.receive::<i64>()?).find(|(_, index)| *index != 0) {
            Some((fault, index)) => Err(fault.error(index)),
            None => Ok(()),
        }
    }
}

/// The address of a slot's buffer, which is new if it had none.
#[inline]
fn bind(device: &Device, slot: &mut Option<Arc<Buffer>>, bytes: usize) -> Result<usize> {
    Ok(match slot {
        Some(buffer) => buffer.address(),
        None => slot.insert(device.allocate(bytes)?).address(),
    })
}

impl Node {
    pub fn device(&self) -> Result<&Device> {
        self.device
            .as_ref()
            .ok_or_else(|| error!(Device, "every operand is a scalar, so there is no device to run on"))
    }
}

/// For each root, the slot that it is a view of, unless it is data already.
pub(super) type RootSlots = SmallVec<Option<usize>, 4>;

#[inline]
pub(super) fn plan(roots: &[Arc<Node>]) -> Result<(Plan, RootSlots)> {
    let (mut planner, mut slots) = (Planner::default(), RootSlots::new());
    for root in roots {
        let (first, other) = (roots[0].device()?, root.device()?);
        ensure!(other == first, Device, "the expressions are on different devices, {first} and {other}");
        slots.push(match root.kind {
            Kind::Data { .. } => None,
            Kind::Stored(_) => Some(planner.result(&root.inputs[0])),
            _ => Some(planner.result(root)),
        });
    }
    Ok((planner.finish(), slots))
}

/// Replaces expressions with their data, sharing what work they have in common.
pub(crate) fn evaluate(roots: &mut [Arc<Node>]) -> Result<()> {
    let Some(first) = roots.first() else { return Ok(()) };
    let device = first.device()?.clone();
    let mut results = Buffers::new();
    with_plan(roots, &mut |plan, slots| {
        let mut buffers = plan.unbound();
        let kept: SmallVec<usize, 4> = slots.iter().flatten().copied().collect();
        plan.run(&device, &mut buffers, &kept)?;
        results.extend(slots.iter().map(|&slot| buffers[slot?].clone()));
        Ok(())
    })?;
    for (root, buffer) in roots.iter_mut().zip(results) {
        if let Some(buffer) = buffer {
            *root = evaluated(root, &device, buffer);
        }
    }
    Ok(())
}

/// The data of `root`, given the buffer of its slot.
#[inline]
fn evaluated(root: &Node, device: &Device, buffer: Arc<Buffer>) -> Arc<Node> {
    let layout =
        if let Kind::Stored(layout) = &root.kind { layout.clone() } else { Layout::contiguous(&root.shape) };
    Node::data(device, root.dtype, buffer, layout)
}

/// Evaluates a node that is not data. Its slot's buffer goes to `result`, or comes from there if that has one.
fn compute(root: &Arc<Node>, device: &Device, result: &mut Option<Arc<Buffer>>) -> Result<()> {
    with_plan(std::slice::from_ref(root), &mut |plan, slots| {
        let slot = slots[0].expect("only data has no slot");
        let mut buffers = plan.unbound();
        buffers[slot] = result.take();
        plan.run(device, &mut buffers, &[slot])?;
        *result = buffers[slot].take();
        Ok(())
    })
}

/// Evaluates one expression.
pub(crate) fn data(expression: &Lazy) -> Result<Arc<Node>> {
    let root = expression.node()?;
    let (device, mut result) = (root.device()?, None);
    if !matches!(root.kind, Kind::Data { .. }) {
        compute(root, device, &mut result)?;
    }
    Ok(result.map_or_else(|| root.clone(), |buffer| evaluated(root, device, buffer)))
}

impl Lazy {
    /// The same values as data, for several evaluations to read. A failure is passed on as a mistake is.
    pub fn evaluated(&self) -> Self {
        Self::attempt(|| data(self))
    }
}

/// Evaluates an expression into a buffer, where its elements are in row-major order from the offset returned.
pub(crate) fn row_major(expression: &Lazy) -> Result<(Arc<Buffer>, usize)> {
    let node = match &expression.node()?.kind {
        Kind::Data { layout, .. } | Kind::Stored(layout) if !layout.is_contiguous() => {
            data(&expression.copy())
        }
        _ => data(expression),
    }?;
    let (buffer, layout) = node.storage();
    // The offset of an empty view may lie outside its buffer.
    Ok((buffer.clone(), if layout.size() == 0 { 0 } else { layout.offset as usize }))
}

/// Evaluates an expression of type `T`, and brings its elements to the host in row-major order.
pub(crate) fn fetch<T: Element>(expression: &Lazy) -> Result<Vec<T>> {
    let node = expression.node()?;
    let (device, len) = (node.device()?, node.size());
    // A mailbox is always recycled, which would hide the result's bounds from a memory checker.
    let is_direct = len * size_of::<T>() <= DIRECT_FETCH_BYTES && device.pool().recycles();
    if !is_direct || matches!(node.kind, Kind::Data { .. } | Kind::Stored(_)) {
        let (buffer, offset) = row_major(expression)?;
        // SAFETY: the buffer has that many elements of this node's type from the offset on.
        return unsafe { device.download(&buffer, offset, len) };
    }
    let mailbox = device.mailbox(len * size_of::<T>())?;
    compute(node, device, &mut Some(mailbox.buffer().clone()))?;
    mailbox.receive()
}

/// Evaluates an expression, and returns its data on the device `to`.
pub(crate) fn transfer(expression: &Lazy, to: &Device) -> Result<Arc<Node>> {
    let node = expression.node()?;
    let (from, size) = (node.device()?, node.dtype.size());
    if from == to {
        return data(expression);
    }
    let (buffer, offset) = row_major(expression)?;
    // SAFETY: the buffer is on `from`, and has the node's elements from the offset on.
    let copy = unsafe { from.send(buffer.address() + offset * size, node.size() * size, to) }?;
    Ok(Node::data(to, node.dtype, copy, Layout::contiguous(&node.shape)))
}
