//! The loop shapes in which the order of the values matters.

use super::Nest;
use crate::dtype::DType;
use crate::layout::{AxisSet, Dims};
use crate::op::{Reducer, Statistic};
use crate::program::Action;

/// All the body's folds have one input, which is not half precision. Neither nest is empty.
///
/// Sorting and selection take real numbers in NumPy's order: both zeros are equal, and NaN is last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Ordered {
    /// One `Sum` or `Product`, of each prefix along an axis. The epilogue has the body's extents.
    Scan(usize),
    /// The `Value`s that are not skipped, in row-major order. The epilogue's one extent is their number.
    Compact,
    /// The `Value`s of each line along an axis in stable order, and their `Position`s in it. The epilogue has the
    /// body's extents.
    Sort(usize),
    /// The `Value` of one rank along some axes, the `Next` and the `Count`. The epilogue has those axes at 1.
    Select(AxisSet, Rank),
    /// The `Position` of each `bool`'s connected component, counted from 1 in the row-major order of their first
    /// elements; 0 where it is false. Elements touch through faces, or `corners` too. The epilogue has the body's extents.
    Components { corners: bool },
}

/// A place among sorted values: a fraction of the way through those that are not NaN, and then `offset` further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Rank {
    fraction_bits: u64,
    pub offset: usize,
}

impl Rank {
    /// `fraction` is in `0..=1`.
    pub fn at_fraction(fraction: f64) -> Self {
        Self { fraction_bits: fraction.to_bits(), offset: 0 }
    }

    /// There are more values than `offset`, NaN included.
    pub fn at(offset: usize) -> Self {
        Self { fraction_bits: 0, offset }
    }

    pub fn fraction(self) -> f64 {
        f64::from_bits(self.fraction_bits)
    }

    /// The place when `count` values are not NaN.
    pub fn among(self, count: usize) -> usize {
        (self.fraction() * count.saturating_sub(1) as f64) as usize + self.offset
    }
}

/// A scan as matrices, each of which is scanned down its columns.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Matrices {
    pub count: usize,
    pub rows: usize,
    pub columns: usize,
}

impl Matrices {
    pub fn new(extents: &[usize], axis: usize) -> Self {
        let [count, columns] = [&extents[..axis], &extents[axis + 1..]].map(|part| part.iter().product());
        Self { count, rows: extents[axis], columns }
    }
}

impl Nest {
    /// Merges what loops it can, and keeps their order.
    pub fn flatten(&mut self) {
        self.regroup([&(0..self.extents.len()).collect::<Dims>()]);
    }

    /// The extents other than 1, or just a 1.
    pub fn moving_extents(&self) -> Dims {
        let extents: Dims = self.extents.iter().copied().filter(|&extent| extent != 1).collect();
        if extents.is_empty() { [1].into() } else { extents }
    }

    /// The axes that are not among `axes`, and then those that are, in the order in which the input lies in memory.
    pub fn split_axes(&self, axes: AxisSet) -> [Dims; 2] {
        let mut along = self.memory_order(self.leader());
        along.retain(|axis| axes.contains(*axis));
        [(0..self.extents.len()).filter(|&axis| !axes.contains(axis)).collect(), along]
    }

    /// The reducer of each fold, in order.
    pub fn reducers(&self) -> impl Iterator<Item = Reducer> {
        self.program.iter().filter_map(|instr| match instr.action {
            Action::Fold { reducer, .. } => Some(reducer),
            _ => None,
        })
    }

    pub fn wants(&self, statistic: Statistic) -> bool {
        self.reducers().any(|reducer| reducer == Reducer::Order(statistic))
    }

    /// The type of the first fold's input.
    pub fn folded_type(&self) -> DType {
        let fold = self.program.iter().find(|instr| matches!(instr.action, Action::Fold { .. }));
        fold.expect("the loop shape has a fold").dtype
    }
}
