//! Describes a plan without running it.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::Node;
use super::evaluate::plan;
use super::schedule::Planned;
use crate::error::Result;
use crate::plan::{LoopShape, Nest, Ordered, Role};
use crate::program::Action;

/// The kernels and temporaries that an evaluation would take. `Display` lists them, a kernel a line.
///
/// ```
/// # use cuarray::prelude::*;
/// let x = Device::cpu().ones::<f32>([1000, 3])?;
/// let plan = (&x - x.mean(0)).explain()?;
/// assert_eq!((plan.kernels(), plan.temporary_bytes()), (2, 12));
/// # Ok::<(), cuarray::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Explanation {
    lines: Vec<String>,
    temporary_bytes: usize,
}

impl Explanation {
    /// The number of fused passes. A device may use more than one launch for a pass.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().ones::<f32>([4, 3])?;
    /// assert_eq!((x.sum(0) + 1.0).explain()?.kernels(), 1);
    /// assert_eq!((x.sum(0) + &x).explain()?.kernels(), 2); // the sum is needed for each row
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn kernels(&self) -> usize {
        self.lines.len()
    }

    /// The total size of the intermediate results that are stored.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().ones::<f32>([1000, 3])?;
    /// let differences = x.expand_dims(1) - &x; // of shape [1000, 1000, 3]
    /// assert_eq!(differences.abs().sum(-1).explain()?.temporary_bytes(), 0);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn temporary_bytes(&self) -> usize {
        self.temporary_bytes
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (line, number) in self.lines.iter().zip(1..) {
            writeln!(f, "{number}. {line}")?;
        }
        write!(f, "kernels: {}, temporary bytes: {}", self.kernels(), self.temporary_bytes)
    }
}

pub(crate) fn explain(roots: &[Arc<Node>]) -> Result<Explanation> {
    let (plan, results) = plan(roots)?;
    let results: FxHashSet<usize> = results.into_iter().flatten().collect();
    let name = |slot: usize| {
        if results.contains(&slot) {
            "result".into()
        } else {
            format!("t{slot} ({} bytes)", plan.slots[slot])
        }
    };
    let line = |planned: &Planned| {
        let step = &planned.step;
        let (extents, body) = (&step.body.extents, operations(&step.body));
        let work = match &step.shape {
            LoopShape::Map => format!("map {extents:?}: {body}"),
            LoopShape::Reduce { axes, epilogue } => {
                let axes: Vec<_> = axes.iter().collect();
                format!("reduce {extents:?} along {axes:?}: {body}; then {}", operations(epilogue))
            }
            LoopShape::Product => format!("matmul {extents:?}: {}", step.body.operands[0].dtype),
            LoopShape::Twice(twice) => {
                let [axes, across] = [twice.axes, twice.across].map(|axes| axes.iter().collect::<Vec<_>>());
                let [middle, last] = [&twice.middle, &twice.epilogue].map(operations);
                format!(
                    "reduce {extents:?} along {axes:?}: {body}; then along {across:?}: {middle}; then {last}"
                )
            }
            LoopShape::Ordered { order, epilogue } => {
                let work = match *order {
                    Ordered::Scan(axis) => format!("scan {extents:?} along [{axis}]"),
                    Ordered::Compact => format!("compact {extents:?} into {}", epilogue.size()),
                    Ordered::Components { .. } => format!("label {extents:?}"),
                    Ordered::Sort(axis) => format!("sort {extents:?} along [{axis}]"),
                    Ordered::Select(axes, _) => {
                        format!("select {extents:?} along {:?}", Vec::from_iter(axes.iter()))
                    }
                };
                format!("{work}: {body}; then {}", operations(epilogue))
            }
            LoopShape::Segment { epilogue } => {
                format!("segment {extents:?} into {}: {body}; then {}", epilogue.size(), operations(epilogue))
            }
        };
        format!("{work} -> {}", planned.slots(Role::Store).map(name).collect::<Vec<_>>().join(", "))
    };
    let temporaries = (0..plan.slots.len()).filter(|slot| !results.contains(slot));
    let temporary_bytes = temporaries.map(|slot| plan.slots[slot]).fold(0, usize::saturating_add);
    Ok(Explanation { lines: plan.steps.iter().map(line).collect(), temporary_bytes })
}

fn operations(nest: &Nest) -> String {
    let names = nest.program.iter().filter_map(|instr| match instr.action {
        Action::Load { index: None, .. } => Some(format!("load {}", instr.dtype)),
        Action::Load { .. } => Some(format!("gather {}", instr.dtype)),
        Action::Apply { op, .. } => Some(op.name.into()),
        Action::Cast { .. } => Some(format!("astype {}", instr.dtype)),
        Action::Select { .. } => Some("where".into()),
        Action::Fold { reducer, .. } => Some(format!("{reducer:?}").to_lowercase()),
        Action::Store { .. } => Some("store".into()),
        Action::Position { .. } | Action::Scalar { .. } | Action::Bound { .. } | Action::Folded { .. } => {
            None
        }
    });
    names.collect::<Vec<_>>().join(", ")
}
