//! Whether two operands of one buffer can touch the same element.

use super::Operand;

impl Operand {
    /// Whether both are at the same element at each position of their nest, and at no other position.
    pub fn moves_with(&self, other: &Self, extents: &[usize]) -> bool {
        let repeats = extents.iter().zip(&self.strides).any(|(&extent, &stride)| extent > 1 && stride == 0);
        !repeats
            && (self.pitch, other.pitch) == (0, 0)
            && (self.offset, &self.strides) == (other.offset, &other.strides)
    }

    /// Whether it is certain that they have no element in common, each over the extents of its own nest.
    ///
    /// It sees that of separate ranges, such as two rows, and of interleaved ones, such as two columns.
    pub fn avoids(&self, extents: &[usize], other: &Self, other_extents: &[usize]) -> bool {
        let periods = self.strides.iter().chain(&other.strides).map(|stride| stride.abs());
        (self.pitch, other.pitch) == (0, 0)
            && periods.filter(|&period| period > 1).chain([isize::MAX / 2]).any(|period| {
                let (first, length) = self.span(extents, period);
                let (other_first, other_length) = other.span(other_extents, period);
                let gap = (other_first - first).rem_euclid(period);
                length < gap && gap + other_length < period
            })
    }

    /// The start and length of an interval that holds every offset, give or take multiples of `period`.
    fn span(&self, extents: &[usize], period: isize) -> (isize, isize) {
        let moving = extents.iter().zip(&self.strides).filter(|(_, stride)| **stride % period != 0);
        moving.fold((self.offset, 0), |(first, length), (&extent, stride)| {
            let reach = extent.saturating_sub(1) as isize * stride;
            (first + reach.min(0), length + reach.abs())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dtype::DType;
    use crate::plan::{Memory, Role};

    const EXTENTS: [usize; 2] = [2, 3];

    fn operand(offset: isize, strides: [isize; 2]) -> Operand {
        let (role, dtype, memory) = (Role::Load, DType::U8, Memory::None);
        Operand { role, dtype, memory, offset, strides: strides[..].into(), pitch: 0, choices: 1 }
    }

    fn elements(operand: &Operand) -> [isize; 6] {
        [0, 1, 2, 3, 4, 5].map(|i| operand.offset + i / 3 * operand.strides[0] + i % 3 * operand.strides[1])
    }

    #[test]
    fn operands_that_avoid_each_other_share_no_element() {
        let steps = [-6, -2, -1, 0, 1, 2, 3, 6];
        let strides = || steps.into_iter().flat_map(|outer| steps.map(|inner| [outer, inner]));
        for a in strides().map(|strides| operand(20, strides)) {
            for b in (12..29).flat_map(|offset| strides().map(move |strides| operand(offset, strides))) {
                let meets = elements(&a).iter().any(|element| elements(&b).contains(element));
                assert!(!(meets && a.avoids(&EXTENTS, &b, &EXTENTS)), "{a:?} and {b:?}");
            }
        }
    }
}
