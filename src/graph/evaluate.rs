//! Runs plans.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::{Kind, Lazy, Node, Plan, Planner};
use crate::device::Device;
use crate::dtype::Element;
use crate::error::{Result, ensure, error};
use crate::layout::Layout;
use crate::memory::Buffer;
use crate::plan::{Memory, Role};

/// Results up to this size go straight from the kernel to the host, which saves a copy's latency.
const DIRECT_FETCH_BYTES: usize = 4096;

/// A buffer for each slot of a plan, where it has one.
pub(crate) type Buffers = SmallVec<[Option<Arc<Buffer>>; 4]>;

impl Plan {
    /// No buffers yet.
    pub fn unbound(&self) -> Buffers {
        smallvec![None; self.slots.len()]
    }

    /// Whether the data can make it fail after some of its steps have run.
    pub fn can_fault(&self) -> bool {
        self.steps.iter().any(|planned| !planned.faults.is_empty())
    }

    /// Enqueues the steps. Slots get a buffer if they lack one; those in `kept` still have it afterwards.
    pub fn run(&mut self, device: &Device, buffers: &mut Buffers, kept: &[usize]) -> Result<()> {
        let mut readers: SmallVec<[usize; 4]> = smallvec![0; self.slots.len()];
        for slot in
            self.steps.iter().flat_map(|planned| planned.slots(Role::Load)).chain(kept.iter().copied())
        {
            readers[slot] += 1;
        }
        let faults: usize = self.steps.iter().map(|planned| planned.faults.len()).sum();
        let mailbox = (faults > 0).then(|| device.mailbox(faults * size_of::<i64>())).transpose()?;
        let mut fault_words = mailbox.as_ref().map_or(0, |mailbox| mailbox.buffer().address());
        for planned in &mut self.steps {
            for operand in planned.step.operands_mut() {
                let Memory::Slot(slot) = operand.memory else { continue };
                operand.memory = Memory::Buffer(bind(device, &mut buffers[slot], self.slots[slot])?);
                if operand.role == Role::Load {
                    readers[slot] -= 1;
                    buffers[slot].take_if(|_| readers[slot] == 0);
                }
            }
            // SAFETY: lowering keeps every operand inside its buffer, a slot is written before it is read and by
            // no one else, and the mailbox has a word for each fault.
            unsafe { device.run(&mut planned.step, fault_words) }?;
            fault_words += planned.faults.len() * size_of::<i64>();
            // Temporaries go back to the pool after their last step.
            planned.step.operands_mut().for_each(|operand| operand.memory = Memory::None);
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

fn bind(device: &Device, slot: &mut Option<Arc<Buffer>>, bytes: usize) -> Result<Arc<Buffer>> {
    Ok(match slot {
        Some(buffer) => buffer.clone(),
        None => slot.insert(device.allocate(bytes)?).clone(),
    })
}

impl Node {
    pub fn device(&self) -> Result<&Device> {
        self.device
            .as_ref()
            .ok_or_else(|| error!(Device, "every operand is a scalar, so there is no device to run on"))
    }
}

impl<'g> Planner<'g> {
    /// The slot that a root is a view of, unless it is data already.
    pub(super) fn root(&mut self, root: &'g Arc<Node>) -> Option<usize> {
        match root.kind {
            Kind::Data { .. } => None,
            Kind::Stored(_) => Some(self.result(&root.inputs[0])),
            _ => Some(self.result(root)),
        }
    }
}

/// Replaces expressions with their data, sharing what work they have in common.
pub(crate) fn evaluate(roots: &mut [Arc<Node>]) -> Result<()> {
    let Some(first) = roots.first() else { return Ok(()) };
    let device = first.device()?.clone();
    let mut planner = Planner::default();
    let mut slots: SmallVec<[Option<usize>; 4]> = SmallVec::new();
    for root in &*roots {
        let other = root.device()?;
        ensure!(*other == device, Device, "the expressions are on different devices, {device} and {other}");
        slots.push(planner.root(root));
    }
    let mut plan = planner.finish();
    drop(planner);
    let mut buffers = plan.unbound();
    plan.run(&device, &mut buffers, &slots.iter().flatten().copied().collect::<SmallVec<[usize; 4]>>())?;
    for (root, slot) in roots.iter_mut().zip(slots) {
        let Some(buffer) = slot.and_then(|slot| buffers[slot].clone()) else { continue };
        let layout = if let Kind::Stored(layout) = &root.kind {
            layout.clone()
        } else {
            Layout::contiguous(&root.shape)
        };
        *root = Node::data(&device, root.dtype, buffer, layout);
    }
    Ok(())
}

/// Evaluates an expression of type `T`, and brings its elements to the host in row-major order.
pub(crate) fn fetch<T: Element>(expression: &Lazy) -> Result<Vec<T>> {
    let node = expression.node()?;
    let (device, len) = (node.device()?, node.size());
    let is_row_major = match &node.kind {
        Kind::Data { layout, .. } | Kind::Stored(layout) => layout.is_contiguous(),
        _ if len * size_of::<T>() <= DIRECT_FETCH_BYTES => {
            let mailbox = device.mailbox(len * size_of::<T>())?;
            let mut planner = Planner::default();
            let slot = planner.result(node);
            let mut plan = planner.finish();
            let mut buffers = plan.unbound();
            buffers[slot] = Some(mailbox.buffer().clone());
            plan.run(device, &mut buffers, &[])?;
            return mailbox.receive();
        }
        _ => true,
    };
    if !is_row_major {
        return fetch(&expression.copy());
    }
    let mut roots = [node.clone()];
    evaluate(&mut roots)?;
    let Kind::Data { buffer, layout } = &roots[0].kind else { unreachable!("evaluation leaves data") };
    // SAFETY: the layout is contiguous and inside the buffer, whose elements are of this node's type.
    unsafe { device.download(buffer, layout.offset as usize, len) }
}
