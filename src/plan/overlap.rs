//! Whether two operands of one buffer can touch the same element.

use super::Operand;

impl Operand {
    /// Whether both are at the same element at each position of their nest.
    pub fn moves_with(&self, other: &Self) -> bool {
        (self.pitch, other.pitch) == (0, 0) && self.offset == other.offset && self.strides == other.strides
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
