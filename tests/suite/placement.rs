//! Whole numbers in awkward layouts on a device, and the results that they must give.

use cuarray::prelude::*;
use cuarray::{Element, Number, SliceItem};
use ndarray::{ArrayD, Axis, Slice};

use crate::support::upload;

/// A type that holds small whole numbers in a way that keeps their order, sums and differences. Integers wrap.
pub trait Whole: Number {
    fn lift(value: i64) -> Self {
        Self::from_f64(value as f64)
    }
}

impl Whole for u8 {
    fn lift(value: i64) -> Self {
        value as Self
    }
}

impl Whole for i16 {
    fn lift(value: i64) -> Self {
        value as Self
    }
}

impl Whole for i64 {}
impl Whole for u64 {}
impl Whole for f32 {}
impl Whole for f64 {}

impl Whole for Complex64 {
    fn lift(value: i64) -> Self {
        Self::new(value as f64, -2.0 * value as f64)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Placement {
    Contiguous,
    /// This many elements into its buffer.
    Offset(usize),
    /// Cut out of an array that is a little larger along each axis.
    Inset,
    /// Every other element along the last axis.
    Stepped,
    Reversed,
    Transposed,
    /// One entry, repeated along this axis if there is one.
    Broadcast(usize),
}

impl Placement {
    /// One of each kind. `variant` picks the offset and the axis of the broadcast.
    pub fn all(variant: usize) -> [Self; 7] {
        use Placement::*;
        [Contiguous, Offset(1 + variant % 15), Inset, Stepped, Reversed, Transposed, Broadcast(variant % 2)]
    }

    /// A view of `shape` in this placement, and the same view on the host. `draw` fills the whole buffer.
    pub fn place<T: Whole>(
        self,
        device: &Device,
        shape: &[usize],
        mut draw: impl FnMut() -> i64,
    ) -> Result<(Array<T>, ArrayD<i64>)> {
        let mut fill = |shape: &[usize]| -> Result<_> {
            let host = ArrayD::from_shape_simple_fn(shape, &mut draw);
            Ok((upload(device, &host.mapv(T::lift))?, host))
        };
        let each = |extent: &dyn Fn(usize) -> usize| (0..shape.len()).map(extent).collect::<Vec<_>>();
        let (view, host) = match self {
            Self::Contiguous => return fill(shape),
            Self::Offset(offset) => {
                let (x, host) = fill(&[offset + shape.iter().product::<usize>()])?;
                let host = host.slice_axis_move(Axis(0), Slice::from(offset..));
                (x.slice(s![offset..]).reshape(shape), host.into_shape_with_order(shape).unwrap())
            }
            Self::Inset => {
                let (x, mut host) = fill(&each(&|axis| shape[axis] + 1))?;
                host.slice_each_axis_inplace(|_| Slice::from(1..));
                (x.slice(vec![SliceItem::from(1..); shape.len()]), host)
            }
            Self::Stepped => {
                let steps = each(&|axis| if axis + 1 == shape.len() { 2 } else { 1 });
                let (x, mut host) = fill(&each(&|axis| shape[axis] * steps[axis]))?;
                host.slice_each_axis_inplace(|axis| Slice::new(0, None, steps[axis.axis.0] as isize));
                (x.slice(steps.iter().map(|&step| SliceItem::stepped(.., step)).collect::<Vec<_>>()), host)
            }
            Self::Reversed => {
                let (x, mut host) = fill(shape)?;
                host.slice_each_axis_inplace(|_| Slice::new(0, None, -1));
                (x.flip(..), host)
            }
            Self::Transposed => {
                let (x, host) = fill(&each(&|axis| shape[shape.len() - 1 - axis]))?;
                (x.t(), host.reversed_axes())
            }
            Self::Broadcast(repeated) => {
                let (x, host) = fill(&each(&|axis| if axis == repeated { 1 } else { shape[axis] }))?;
                (x.broadcast_to(shape), host.broadcast(shape).unwrap().to_owned())
            }
        };
        Ok((view.eval()?, host))
    }
}

/// Asserts that `actual` holds the `expected` whole numbers, and names `case` if it does not.
#[track_caller]
pub fn assert_holds<T: Element>(actual: &Expr<T>, expected: &ArrayD<i64>, lift: fn(i64) -> T, case: &str) {
    let found = actual.to_vec().unwrap_or_else(|error| panic!("{case}: {error}"));
    assert_eq!(actual.shape().unwrap(), expected.shape(), "{case}");
    let wanted: Vec<T> = expected.as_standard_layout().iter().map(|&value| lift(value)).collect();
    if found != wanted {
        let wrong: Vec<_> = (0..found.len()).filter(|&i| found[i] != wanted[i]).collect();
        let first: Vec<_> = wrong.iter().take(6).map(|&i| (i, found[i], wanted[i])).collect();
        panic!(
            "{case}: {} elements of {} shape {:?} are wrong, up to {:?}; (index, found, expected): {first:?}",
            wrong.len(),
            T::DTYPE,
            expected.shape(),
            wrong.last(),
        );
    }
}

/// The sum, the maximum and its first position along `axes`, which are in order. Values are not negative.
pub fn reductions(host: &ArrayD<i64>, axes: &[usize]) -> [ArrayD<i64>; 3] {
    let kept: Vec<_> = (0..host.ndim()).filter(|axis| !axes.contains(axis)).collect();
    let mut shape: Vec<_> = kept.iter().map(|&axis| host.shape()[axis]).collect();
    shape.push(axes.iter().map(|&axis| host.shape()[axis]).product());
    let permuted = host.view().permuted_axes([&kept, axes].concat());
    let folded = permuted.to_shape(shape).unwrap().map_axis(Axis(kept.len()), |lane| {
        lane.iter().zip(0..).fold([0, -1, 0], |[sum, max, at], (&value, position)| {
            [sum + value, max.max(value), if value > max { position } else { at }]
        })
    });
    [0, 1, 2].map(|which| folded.mapv(|results| results[which]))
}
