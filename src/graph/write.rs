//! Writes to arrays, which are values: in place where no one can tell, and otherwise through a new buffer.

use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use super::schedule::Scatter;
use super::{Lazy, Node, Plan, Planner, data};
use crate::device::Device;
use crate::error::Result;
use crate::layout::{Layout, View};
use crate::memory::Buffer;
use crate::plan::{LoopShape, Memory, Operand, Ordered, Role};

/// The elements that a write changes.
pub(crate) struct Part {
    /// Not a reshape.
    view: View,
    /// An axis where the view stays at the first position, and data that says where each element goes along it.
    pub(super) picks: Option<(usize, Arc<Node>)>,
}

impl From<View> for Part {
    fn from(view: View) -> Self {
        Self { view, picks: None }
    }
}

impl Part {
    /// Where it lies in an array of the given layout.
    fn within(&self, whole: &Layout) -> (Layout, Option<Scatter<'_>>) {
        let scatter = self.picks.as_ref().map(|(axis, index)| Scatter {
            index,
            pitch: whole.strides[*axis],
            choices: whole.shape[*axis],
        });
        (self.view.apply(whole).expect("only a reshape can fail"), scatter)
    }
}

impl Lazy {
    /// This expression, if it can be assigned to elements of `shape` on `device`. As in NumPy, it broadcasts, and
    /// may have extra leading axes of extent 1.
    pub(super) fn assignable(&self, device: &Device, shape: &[usize]) -> Self {
        self.then(|node| {
            let (extra, rest) = node.shape.split_at(node.shape.len().saturating_sub(shape.len()));
            let from = if extra.iter().all(|&extent| extent == 1) { rest } else { &node.shape };
            View::broadcast(from, shape)?;
            Ok(self.reshape(from).placed_on(device))
        })
    }

    /// Moves this data to a new row-major buffer, unless no one else can see its own and `suits` its layout.
    pub fn make_exclusive(&mut self, suits: impl FnOnce(&Layout) -> bool) -> Result<()> {
        let node = self.node()?;
        let (buffer, layout) = node.storage();
        let is_shared =
            layout.repeats() || !is_held_by(node, 1) || !is_held_by(buffer, 1) || buffer.is_foreign();
        if is_shared {
            node.device()?.pool().count_copy_on_write();
        }
        if is_shared || !suits(layout) {
            *self = data(&self.copy())?.into();
        }
        Ok(())
    }

    /// Assigns `value` to part of this data. If that fails, nothing has changed.
    ///
    /// `value` may read this data. It is consumed, so that its handles do not count as sharing the buffer.
    pub fn write(&mut self, part: &Part, value: Self) -> Result<()> {
        let target = self.node()?;
        let (device, (buffer, whole)) = (target.device()?, target.storage());
        let (layout, scatter) = part.within(whole);
        let node = value.assignable(device, &layout.shape).node()?.spread(layout.size());
        if layout.size() == 0 {
            return Ok(());
        }
        let is_everything = scatter.is_none() && layout.size() == whole.size();
        let mut planner = Planner::default();
        let slot = planner.write(&node, layout, scatter);
        let mut write = Write { plan: planner.finish(), slot };
        drop(planner);
        drop((node, value));

        let must_move = whole.repeats() || write.shares(target);
        if !must_move && write.can_overwrite(buffer) {
            return write.run(device, buffer);
        }
        if !must_move && !is_everything {
            let staged = allocate(target, &part.view.shape)?;
            let (buffer, layout) = staged.storage();
            write.aim(layout, None).run(device, buffer)?;
            drop(write);
            return self.write(part, staged.into());
        }
        let moved = if is_everything { allocate(target, &target.shape)? } else { data(&self.copy())? };
        let (buffer, whole) = moved.storage();
        let (layout, scatter) = part.within(whole);
        write.aim(&layout, scatter).run(device, buffer)?;
        if must_move {
            device.pool().count_copy_on_write();
        }
        *self = moved.into();
        Ok(())
    }
}

/// Row-major data with the type and device of `like`, whose elements are not yet written.
fn allocate(like: &Node, shape: &[usize]) -> Result<Arc<Node>> {
    let (device, layout) = (like.device()?, Layout::contiguous(shape));
    Ok(Node::data(device, like.dtype, device.allocate(layout.size() * like.dtype.size())?, layout))
}

/// A plan whose last step has one store, to `slot`.
struct Write {
    plan: Plan,
    slot: usize,
}

impl Write {
    /// Whether anything but this plan and one handle to `target` holds its buffer.
    fn shares(&self, target: &Arc<Node>) -> bool {
        let buffer = target.storage().0;
        let operands = self.plan.steps.iter().flat_map(|planned| planned.step.operands());
        let uses = operands.filter(|operand| reads(operand, buffer)).count();
        // The node comes first, because its holder could take the buffer and then let go of the node.
        !is_held_by(target, 1) || !is_held_by(buffer, 1 + uses) || buffer.is_foreign()
    }

    /// Whether the last step may store straight to `buffer`: nothing can fail, and it reads nothing that it has
    /// overwritten.
    fn can_overwrite(&self, buffer: &Arc<Buffer>) -> bool {
        let step = &self.plan.steps[self.plan.steps.len() - 1].step;
        let last = step.last();
        let store = last.operands.iter().find(|operand| operand.role == Role::Store).expect("a write stores");
        let is_safe = step.nests().all(|nest| {
            nest.operands.iter().filter(|load| reads(load, buffer)).all(|load| {
                (std::ptr::eq(nest, last) && load.moves_with(store, &last.extents))
                    || load.avoids(&nest.extents, store, &last.extents)
            })
        });
        // A device may store some bands or lines of these, and then find no memory for the next.
        let can_stop_halfway =
            matches!(step.shape, LoopShape::Twice(_) | LoopShape::Ordered { order: Ordered::Sort(_), .. });
        is_safe && !can_stop_halfway && !self.plan.can_fault()
    }

    /// Sends the store to another layout of the same shape.
    fn aim(&mut self, layout: &Layout, scatter: Option<Scatter>) -> &mut Self {
        let step = &mut self.plan.steps.last_mut().expect("a write has a step").step;
        let extents = &step.last().extents;
        let strides = layout.reshape(extents).expect("only extents of 1 differ").broadcast_strides(extents);
        let store = step.operands_mut().find(|operand| operand.memory == Memory::Slot(self.slot));
        let store = store.expect("a write stores");
        (store.offset, store.strides) = (layout.offset, strides);
        (store.pitch, store.choices) = Scatter::steps(scatter);
        self
    }

    fn run(&mut self, device: &Device, buffer: &Arc<Buffer>) -> Result<()> {
        let mut buffers = self.plan.unbound();
        buffers[self.slot] = Some(buffer.clone());
        self.plan.run(device, &mut buffers, &[])
    }
}

fn reads(operand: &Operand, buffer: &Arc<Buffer>) -> bool {
    matches!(&operand.memory, Memory::Buffer(other) if Arc::ptr_eq(other, buffer))
}

/// Whether there are no handles but the caller's `known` ones. If so, all that other holders did is visible.
fn is_held_by<T>(shared: &Arc<T>, known: usize) -> bool {
    let count = Arc::strong_count(shared);
    fence(Ordering::Acquire);
    count == known
}
