//! Which pixels belong to which region.

use std::fmt;

use super::group::Group;
use super::keys::{self, exactly};
use crate::array::{Array, Expr, Operand};
use crate::device::lists;
use crate::dtype::Element;
use crate::error::{Result, Site};
use crate::graph::{Lazy, fetch};
use crate::layout::checked_size;

/// Up to this many regions are masked reductions. More would not fit in one kernel.
const FEW: usize = 3;

/// The regions of an image to measure: SciPy's `labels` and `index` arguments.
///
/// | SciPy | cuarray | Result |
/// |---|---|---|
/// | neither | [`Regions::whole()`] | one |
/// | `labels` | [`Regions::foreground(labels)`](Self::foreground) | one |
/// | `labels, index` | [`Regions::each(labels, index)`](Self::each) | a row for each entry of `index` |
/// | `labels, range(1, n + 1)` | [`Regions::up_to(labels, n)`](Self::up_to) | `n` rows |
///
/// Labels are integers, floats or `bool`, and broadcast to the image's shape. A mistake made here is reported by
/// the measurement. One value serves any number of images and measurements.
///
/// ```
/// # use cuarray::prelude::*;
/// let x = Device::cpu().array(&[2, 0, 1, 2], [4])?; // both the image and its labels
/// assert_eq!(ndimage::area(&x, &Regions::whole())?.item()?, 4);
/// assert_eq!(ndimage::area(&x, &Regions::foreground(&x))?.item()?, 3);
/// assert_eq!(ndimage::area(&x, &Regions::each(&x, [2, 0]))?.to_vec()?, [2, 1]);
/// assert_eq!(ndimage::area(&x, &Regions::up_to(&x, 3))?.to_vec()?, [1, 2, 0]);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "regions do nothing until they are measured"]
pub struct Regions(Result<Partition>);

#[derive(Clone)]
pub(super) struct Partition {
    /// Their slots, one group after another, are the rows that get measured.
    pub groups: Vec<Group>,
    pub rows: Rows,
}

/// How the rows of a result come from the slots.
#[derive(Clone)]
pub(super) enum Rows {
    /// There is one slot, and the result has no axis for it.
    Single,
    InOrder,
    /// The slot of each row.
    Picked(Lazy),
}

impl Rows {
    /// The rows of a table that has one for each slot.
    pub fn pick(&self, table: Lazy) -> Lazy {
        if let Self::Picked(slots) = self { table.take(slots, 0, None) } else { table }
    }
}

impl Regions {
    /// The whole image, as one region.
    ///
    /// SciPy: neither `labels` nor `index`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let image = Device::cpu().array(&[1.0_f32, 3.0, 0.0, 0.0, 0.0, 4.0], [2, 3])?;
    /// assert_eq!(ndimage::center_of_mass(&image, &Regions::whole())?.to_vec()?, [0.5, 1.375]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn whole() -> Self {
        Self(Ok(Partition { groups: vec![Group::Masked { skip: None }], rows: Rows::Single }))
    }

    /// The pixels whose label is greater than 0, as one region.
    ///
    /// SciPy: `labels` with no `index`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::cpu();
    /// let (image, labels) = (device.array(&[1, 10, 100, 1000], [4])?, device.array(&[-1, 0, 1, 2], [4])?);
    /// assert_eq!(ndimage::sum_labels(&image, &Regions::foreground(&labels))?.item()?, 1100.0);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn foreground<L: Element + PartialOrd>(labels: impl Operand<L>) -> Self {
        let labels = labels.into_expr().lazy;
        let group = Group::masked(labels.greater(&labels.constant(0)));
        Self(Ok(Partition { groups: vec![group], rows: Rows::Single }))
    }

    /// A region for each of the labels `1..=n`, as [`label`](super::label()) numbers them. Other labels are left out.
    ///
    /// SciPy: `labels, range(1, n + 1)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::cpu();
    /// let (image, labels) = (device.array(&[1, 10, 100, 1000], [4])?, device.array(&[2, 0, 2, 9], [4])?);
    /// assert_eq!(ndimage::sum_labels(&image, &Regions::up_to(&labels, 2))?.to_vec()?, [0.0, 101.0]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    #[track_caller]
    pub fn up_to<L: Element + PartialOrd>(labels: impl Operand<L>, n: usize) -> Self {
        let labels = labels.into_expr().lazy;
        Self(Site::here("Regions::up_to").blame(|| {
            checked_size(&[n])?;
            if (1..=FEW).contains(&n) {
                return Ok(Partition::few(&labels, (1..=n as u64).map(exactly::<_, L>)));
            }
            let group = Group::Keyed { keys: keys::offsets(&labels, 1), count: n };
            Ok(Partition { groups: vec![group], rows: Rows::InOrder })
        }))
    }

    /// A region for each entry of `index`, in its order, duplicates included.
    ///
    /// The entries need not have the labels' type: they are compared by value, and one that no pixel has is an empty
    /// region. Labels may be sparse, negative or huge. An `index` on a device is read back, which waits for it.
    ///
    /// SciPy: `labels, index`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::cpu();
    /// let labels = device.array(&[-4_i64, 0, 1 << 40, 1 << 40], [4])?;
    /// let regions = Regions::each(&labels, [1_i64 << 40, -4]);
    /// assert_eq!(ndimage::center_of_mass(device.ones::<u8>([4])?, &regions)?.to_vec()?, [2.5, 0.0]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    #[track_caller]
    pub fn each<L: Element + PartialOrd>(labels: impl Operand<L>, index: impl LabelList) -> Self {
        let (labels, site) = (labels.into_expr().lazy, Site::here("Regions::each"));
        let index = index.into_labels();
        Self(site.blame(|| {
            let wanted: Vec<Option<L>> = lists::collect(index?.into_iter().map(exactly))?;
            if (1..=FEW).contains(&wanted.len()) {
                return Ok(Partition::few(&labels, wanted));
            }
            let keys::Lookup { keys, count, slots } = keys::look_up(&labels, &wanted)?;
            let rows = slots.map_or(Rows::InOrder, Rows::Picked);
            Ok(Partition { groups: vec![Group::Keyed { keys, count }], rows })
        }))
    }

    pub(super) fn partition(&self) -> Result<&Partition> {
        self.0.as_ref().map_err(Clone::clone)
    }
}

impl Partition {
    /// `None` is a label that the type cannot hold.
    fn few<L: Element>(labels: &Lazy, wanted: impl IntoIterator<Item = Option<L>>) -> Self {
        let labels = labels.reusable();
        let group = |label: Option<L>| {
            // Nothing is less than itself, and this keeps the labels' shape and device.
            Group::masked(label.map_or_else(|| labels.less(&labels), |x| labels.equal(&labels.constant(x))))
        };
        Self { groups: wanted.into_iter().map(group).collect(), rows: Rows::InOrder }
    }
}

impl fmt::Debug for Regions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Ok(_) => f.debug_struct("Regions").finish_non_exhaustive(),
            Err(error) => write!(f, "Regions with an error: {error}"),
        }
    }
}

/// The labels for [`Regions::each`]: a Rust array, slice or `Vec`, or an [`Array`] or [`Expr`] read in row-major
/// order.
///
/// ```
/// # use cuarray::prelude::*;
/// let labels = Device::cpu().array(&[40, -3, 40], [3])?;
/// let present = Regions::each(&labels, labels.unique()?);
/// assert_eq!(ndimage::area(&labels, &present)?.to_vec()?, [1, 2]);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of labels",
    note = "write `[1, 5]`, or pass a slice, a `Vec` or an `Array` of integers, floats or bool"
)]
pub trait LabelList {
    /// The type of its entries.
    type Label: Element + PartialOrd;

    #[doc(hidden)]
    fn into_labels(self) -> Result<Vec<Self::Label>>;
}

macro_rules! label_lists {
    ($($type:ty $(where $N:ident)?, |$list:ident| $body:expr;)*) => {$(
        impl<I: Element + PartialOrd $(, const $N: usize)?> LabelList for $type {
            type Label = I;

            fn into_labels(self) -> Result<Vec<I>> {
                let $list = self;
                $body
            }
        }
    )*};
}
label_lists! {
    [I; N] where N, |list| lists::collect(list);
    &[I; N] where N, |list| list.as_slice().into_labels();
    &[I], |list| lists::collect(list.iter().copied());
    Vec<I>, |list| Ok(list);
    &Vec<I>, |list| list.as_slice().into_labels();
    Array<I>, |list| fetch(&list.lazy);
    &Array<I>, |list| fetch(&list.lazy);
    Expr<I>, |list| fetch(&list.lazy);
    &Expr<I>, |list| fetch(&list.lazy);
}
