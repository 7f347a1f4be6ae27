//! Puts the results of a measurement's groups together as one array.

use super::Regions;
use super::formulas::{Formulas, Image};
use super::regions::Rows;
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::graph::Lazy;
use crate::graph::arrange::concat;
use crate::layout::{Dims, Layout, repeated};

/// An image, and the regions of it to measure.
pub(super) struct Subject {
    image: Lazy,
    /// Their slots, one group after another, are the rows that get measured.
    groups: Vec<Formulas>,
    rows: Rows,
}

impl Subject {
    pub fn new(image: Lazy, regions: &Regions) -> Result<Self> {
        let (partition, shape) = (regions.partition()?, &image.node()?.shape);
        let shared = Image::new(image.clone());
        let groups = partition.groups.iter().map(|group| Ok(Formulas::new(group.over(shape)?, &shared)));
        Ok(Self { groups: groups.collect::<Result<_>>()?, rows: partition.rows.clone(), image })
    }

    pub fn rank(&self) -> Result<usize> {
        Ok(self.image.node()?.shape.len())
    }

    /// A measurement with one number for each region.
    pub fn numbers(&self, formula: impl Fn(&Formulas) -> Lazy) -> Result<Lazy> {
        self.table(DType::F64, &[], |group| Ok(vec![formula(group)]))
    }

    /// One with a number for each region and axis.
    pub fn points(&self, dtype: DType, formula: impl Fn(&Formulas) -> Result<Vec<Lazy>>) -> Result<Lazy> {
        self.table(dtype, &[self.rank()?], formula)
    }

    /// One that has `item` as its shape for each region, and is of type `dtype` if that is empty.
    ///
    /// `formula` gives the item's elements. Put together like this, all their folds share one pass.
    pub fn table(
        &self,
        dtype: DType,
        item: &[usize],
        formula: impl Fn(&Formulas) -> Result<Vec<Lazy>>,
    ) -> Result<Lazy> {
        let width: usize = item.iter().product();
        let (mut parts, mut slots) = (Vec::new(), 0);
        for formulas in &self.groups {
            for (column, part) in formula(formulas)?.into_iter().enumerate() {
                let shape = part.node()?.shape.clone();
                let strides = repeated(width as isize, shape.len());
                parts.push((part, Layout { shape, strides, offset: (slots * width + column) as isize }));
            }
            slots += formulas.group.slots();
        }
        let mut shape = Dims::from(item);
        if !matches!(self.rows, Rows::Single) {
            shape.insert(0, slots);
        }
        Ok(self.rows.pick(match &parts[..] {
            [] => Lazy::full(self.image.node()?.device()?, &shape, Scalar::new(0).cast(dtype)),
            [(part, layout)] if layout.shape == shape => part.clone(),
            _ => Lazy::assemble(&shape, parts),
        }))
    }

    /// One whose `formula` gives a whole group's results, with an axis for the slots.
    pub fn blocks(&self, formula: impl Fn(&Formulas) -> Result<Lazy>) -> Result<Lazy> {
        let blocks = self.groups.iter().map(formula).collect::<Result<Vec<_>>>()?;
        let table = if let [block] = &blocks[..] { block.clone() } else { concat(&blocks, 0)? };
        Ok(if let Rows::Single = self.rows {
            table.reshape(&table.node()?.shape[1..])
        } else {
            self.rows.pick(table)
        })
    }
}
