//! The measurements: as expressions that share passes, and as SciPy's functions.

use std::fmt;
use std::ops::Range;

use super::Regions;
use super::formulas::Formulas;
use super::keys::exactly;
use super::subject::Subject;
use crate::array::{Array, Expr, Operand, evaluated};
use crate::device::lists;
use crate::dtype::{DType, Element, Integer};
use crate::error::{Result, Site, error};
use crate::graph::order::Runs;
use crate::graph::{Lazy, data, fetch};
use crate::op::Reducer;

/// The measurements of some regions of an image, as expressions. See [`measure`].
///
/// ```
/// # use cuarray::prelude::*;
/// let image = Device::cpu().array(&[1.0_f32, 3.0, 0.0, 5.0], [4])?;
/// let whole = ndimage::measure(&image, &Regions::whole());
/// assert_eq!((whole.maximum() - whole.minimum()).item()?, 5.0);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[must_use = "measurements do nothing until they are evaluated"]
pub struct Measurements(Result<Subject>);

/// Prepares to take several measurements at once. Those that are [evaluated together](crate::eval) share their passes over
/// the image.
///
/// ```
/// # use cuarray::prelude::*;
/// let device = Device::cpu();
/// let image = device.array(&[1.0_f32, 3.0, 0.0, 5.0], [4])?;
/// let labels = device.array(&[1, 1, 0, 2], [4])?;
/// let regions = ndimage::measure(&image, &Regions::up_to(&labels, 2));
/// let (area, mean, peak) = eval((regions.area(), regions.mean(), regions.maximum()))?;
/// assert_eq!((area.to_vec()?, mean.to_vec()?, peak.to_vec()?), (vec![2, 1], vec![2.0, 5.0], vec![3.0, 5.0]));
/// # Ok::<(), cuarray::Error>(())
/// ```
#[doc(alias = "regionprops")]
pub fn measure<T: Element + PartialOrd>(image: impl Operand<T>, regions: &Regions) -> Measurements {
    Measurements(Subject::new(image.into_expr().lazy, regions))
}

/// An example that measures one image with `$call`, and prints the result.
macro_rules! example {
    ($call:expr, $printed:literal) => {
        concat!(
            "```\n",
            "# use cuarray::prelude::*;\n",
            "let image = Device::cpu().array(&[1, 4, 0, 1, 2, 4], [2, 3])?;\n",
            "let labels = Device::cpu().array(&[1, 1, 0, 1, 1, 2], [2, 3])?;\n",
            "let regions = Regions::up_to(&labels, 3); // the third is empty\n",
            "let result = ",
            $call,
            ";\nassert_eq!(result.to_string(), ",
            stringify!($printed),
            ");\n# Ok::<(), cuarray::Error>(())\n```"
        )
    };
}

/// Each row is a method of [`Measurements`], a function that evaluates it, and what their examples give.
macro_rules! measurements {
    ($(
        $(#[$doc:meta])*
        fn $name:ident($($parameter:ident: $type:ty),*) -> $output:ty = |$subject:ident| $body:expr;
        example($($argument:expr),*) => $printed:literal;
    )*) => {
        impl Measurements {$(
            #[doc = concat!("[`", stringify!($name), "`](fn@", stringify!($name), "), as an expression.")]
            ///
            #[doc = example!(
                concat!("ndimage::measure(&image, &regions).", stringify!($name), stringify!(($($argument),*)), ".eval()?"),
                $printed
            )]
            ///
            /// # Errors
            /// When evaluated: as for the function.
            #[track_caller]
            pub fn $name(&self $(, $parameter: $type)*) -> Expr<$output> {
                let build = |$subject: &Subject| $body;
                Expr::new(stringify!($name), Lazy::attempt(|| build(self.0.as_ref().map_err(Clone::clone)?)))
            }
        )*}
        $(
            $(#[$doc])*
            ///
            #[doc = example!(
                concat!("ndimage::", stringify!($name), "(&image, &regions", $(", ", stringify!($argument),)* ")?"),
                $printed
            )]
            ///
            /// # Errors
            /// If the labels do not broadcast to the image or are on another device, and as for [`Expr::eval`].
            #[track_caller]
            pub fn $name<T: Element + PartialOrd>(
                image: impl Operand<T>,
                regions: &Regions,
                $($parameter: $type,)*
            ) -> Result<Array<$output>> {
                let measured = measure(image, regions).$name($($parameter),*);
                Site::here(stringify!($name)).blame(|| data(&measured.lazy).map(Array::new))
            }
        )*
    };
}

measurements! {
    /// The number of pixels in each region. The image gives only its shape.
    ///
    /// SciPy: `ndimage.sum_labels(np.ones(image.shape), labels, index)`.
    fn area() -> i64 = |subject| subject.numbers(Formulas::area);
    example() => "[4 1 0]";

    /// The sum of each region's values, in `f64`.
    ///
    /// SciPy: `ndimage.sum_labels(image, labels, index)`.
    #[doc(alias = "sum")]
    fn sum_labels() -> f64 = |subject| subject.numbers(Formulas::sum);
    example() => "[8. 4. 0.]";

    /// The mean of each region's values; NaN for an empty region.
    ///
    /// SciPy: `ndimage.mean(image, labels, index)`.
    fn mean() -> f64 = |subject| subject.numbers(Formulas::mean);
    example() => "[ 2.  4. nan]";

    /// The mean squared deviation of each region's values from their mean; NaN for an empty region.
    ///
    /// SciPy: `ndimage.variance(image, labels, index)`.
    fn variance() -> f64 = |subject| subject.numbers(Formulas::variance);
    example() => "[1.5 0.  nan]";

    /// The square root of each region's [`variance`].
    ///
    /// SciPy: `ndimage.standard_deviation(image, labels, index)`.
    fn standard_deviation() -> f64 = |subject| subject.numbers(|group| group.variance().sqrt());
    example() => "[1.22474487 0.                nan]";

    /// The least value in each region; NaN if the region is empty or holds a NaN.
    ///
    /// SciPy: `ndimage.minimum(image, labels, index)`, which gives 0 for an empty region.
    fn minimum() -> f64 = |subject| subject.numbers(|group| group.extremum(Reducer::Min));
    example() => "[ 1.  4. nan]";

    /// The greatest value in each region; NaN if the region is empty or holds a NaN.
    ///
    /// SciPy: `ndimage.maximum(image, labels, index)`, which gives 0 for an empty region.
    fn maximum() -> f64 = |subject| subject.numbers(|group| group.extremum(Reducer::Max));
    example() => "[ 4.  4. nan]";

    /// The middle value of each region, or the mean of the middle two; NaN if the region is empty or holds a NaN.
    ///
    /// SciPy: `ndimage.median(image, labels, index)`.
    fn median() -> f64 = |subject| subject.numbers(|group| Lazy::attempt(|| group.median()));
    example() => "[1.5 4.  nan]";

    /// The coordinates of each region's first pixel, in row-major order, that holds its [`minimum`]. An empty region
    /// gives zeros. The result has shape `[ndim]` for one region and `[n, ndim]` for a list of them.
    ///
    /// SciPy: `ndimage.minimum_position(image, labels, index)`.
    fn minimum_position() -> i64 = |subject| subject.points(DType::I64, |group| group.position(Reducer::Min));
    example() => "[[0 0]\n [1 2]\n [0 0]]";

    /// Like [`minimum_position`], for the [`maximum`].
    ///
    /// SciPy: `ndimage.maximum_position(image, labels, index)`.
    fn maximum_position() -> i64 = |subject| subject.points(DType::I64, |group| group.position(Reducer::Max));
    example() => "[[0 1]\n [1 2]\n [0 0]]";

    /// The mean position of each region's pixels, weighted by their values.
    ///
    /// The result has shape `[ndim]` for one region and `[n, ndim]` for a list of them. A region with no pixels, or
    /// only zeros, gives NaN; one whose masses cancel gives what IEEE division does.
    ///
    /// SciPy: `ndimage.center_of_mass(image, labels, index)`.
    #[doc(alias = "centroid")]
    fn center_of_mass() -> f64 = |subject| subject.points(DType::F64, Formulas::centre);
    example() => "[[0.375 0.75 ]\n [1.    2.   ]\n [  nan   nan]]";

    /// The least box around each region, of shape `[ndim, 2]`: a start and an exclusive end for each axis. An empty
    /// region gives zeros. The image gives only its shape.
    ///
    /// SciPy: `ndimage.find_objects(labels)`, which gives slices on the host.
    #[doc(alias = "bbox")]
    fn bounding_box() -> i64 = |subject| subject.table(DType::I64, &[subject.rank()?, 2], Formulas::bounds);
    example() => "[[[0 2]\n  [0 2]]\n\n [[1 2]\n  [2 3]]\n\n [[0 0]\n  [0 0]]]";

    /// Each region's [histogram](Expr::histogram), with edges in `f64` whatever the image's type. The bins and range
    /// have the same rules.
    ///
    /// The result has shape `[bins]` for one region and `[n, bins]` for a list of them.
    ///
    /// SciPy: `ndimage.histogram(image, min, max, bins, labels, index)`.
    fn histogram(bins: usize, range: (f64, f64)) -> i64 = |subject| subject.blocks(|group| group.histogram(bins, range));
    example(2, (0.0, 4.0)) => "[[2 2]\n [0 1]\n [0 0]]";
}

/// What [`extrema`] returns.
///
/// ```
/// # use cuarray::prelude::*;
/// let image = Device::cpu().array(&[4, 9, 2], [3])?;
/// let ndimage::Extrema { minimum, maximum, .. } = ndimage::extrema(&image, &Regions::whole())?;
/// assert_eq!((minimum.item()?, maximum.item()?), (2.0, 9.0));
/// # Ok::<(), cuarray::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Extrema {
    /// As from [`minimum`].
    pub minimum: Array<f64>,
    /// As from [`maximum`].
    pub maximum: Array<f64>,
    /// As from [`minimum_position`].
    pub minimum_position: Array<i64>,
    /// As from [`maximum_position`].
    pub maximum_position: Array<i64>,
}

/// Each region's least and greatest values, and their positions.
///
/// SciPy: `ndimage.extrema(image, labels, index)`.
///
/// ```
/// # use cuarray::prelude::*;
/// let image = Device::cpu().array(&[4, 9, 2, 7], [2, 2])?;
/// let found = ndimage::extrema(&image, &Regions::whole())?;
/// assert_eq!((found.minimum.item()?, found.minimum_position.to_vec()?), (2.0, vec![1, 0]));
/// assert_eq!((found.maximum.item()?, found.maximum_position.to_vec()?), (9.0, vec![0, 1]));
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// As for [`minimum`].
#[track_caller]
pub fn extrema<T: Element + PartialOrd>(image: impl Operand<T>, regions: &Regions) -> Result<Extrema> {
    let all = measure(image, regions);
    let site = Site::here("extrema");
    site.blame(|| all.0.as_ref().map(drop).map_err(Clone::clone))?;
    // The positions come first, since the values can be read from there.
    let positions = (all.minimum_position(), all.maximum_position());
    let wanted = (all.minimum(), all.maximum(), positions.0, positions.1);
    let (minimum, maximum, minimum_position, maximum_position) = site.blame(|| evaluated(wanted))?;
    Ok(Extrema { minimum, maximum, minimum_position, maximum_position })
}

/// For each label from 1 to the greatest, the range that it spans along each axis; `None` if no pixel has it.
///
/// The list is on the host, and as long as the greatest label. [`bounding_box`] stays on the device, and takes any
/// choice of labels.
///
/// SciPy: `ndimage.find_objects(labels)`.
///
/// ```
/// # use cuarray::prelude::*;
/// let labels = Device::cpu().array(&[1, 1, 0, 0, 1, 3], [2, 3])?;
/// assert_eq!(ndimage::find_objects(&labels)?, [Some(vec![0..2, 0..2]), None, Some(vec![1..2, 2..3])]);
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// If the list does not fit in memory, and as for [`Expr::eval`].
#[track_caller]
pub fn find_objects<L: Integer>(labels: impl Operand<L>) -> Result<Vec<Option<Vec<Range<usize>>>>> {
    let labels = Expr::<L>::new("find_objects", labels.into_expr().lazy.reusable());
    let (site, rank, size) = (Site::here("find_objects"), labels.ndim()?, labels.size()?);
    let number = |label: L| exactly::<L, u64>(label).map_or(0, |label| label as usize);
    let greatest = labels.max(..).lazy;
    let greatest = if size == 0 { 0 } else { number(site.blame(|| fetch(&greatest))?[0]) };
    let mut objects = lists::collect(std::iter::repeat_n(None, greatest)).map_err(|cause| {
        error!(OutOfMemory, "the greatest label is {greatest}, and a list that long does not fit: {cause}")
            .at(site)
    })?;
    // With more labels than pixels most are absent, and the device need not have a row for those.
    let (numbers, regions) = if greatest > size {
        let present = site.blame(|| fetch::<L>(&Runs::new(&labels.lazy, true)?.values()))?;
        (lists::collect(present.iter().copied().map(number)), Regions::each(&labels, present))
    } else {
        (lists::collect(1..greatest + 1), Regions::up_to(&labels, greatest))
    };
    site.blame(|| {
        // The area says which labels occur, even at rank 0.
        let row = |group: &Formulas| Ok([vec![group.area()], group.bounds()?].concat());
        let rows = fetch::<i64>(&measure(&labels, &regions).0?.table(DType::I64, &[1 + 2 * rank], row)?)?;
        for (number, row) in numbers?.into_iter().zip(rows.chunks(1 + 2 * rank)) {
            if number > 0 && row[0] > 0 {
                let ranges = row[1..].chunks(2).map(|ends| ends[0] as usize..ends[1] as usize);
                objects[number - 1] = Some(lists::collect(ranges)?);
            }
        }
        Ok(objects)
    })
}

impl fmt::Debug for Measurements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Ok(_) => f.debug_struct("Measurements").finish_non_exhaustive(),
            Err(error) => write!(f, "Measurements with an error: {error}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::array::explain;
    use crate::device::Device;

    #[test]
    fn mass_and_moments_share_one_pass() -> Result<()> {
        let device = Device::cpu();
        for shape in [&[50][..], &[50, 60], &[5, 50, 60]] {
            let image = device.array(&vec![1.0_f32; shape.iter().product()], shape)?;
            let labels = device.array(&vec![1.0_f64; image.size()], shape)?;
            let forms = [
                Regions::whole(),
                Regions::foreground(&labels),
                Regions::each(&labels, [1]),
                Regions::each(&labels, [7, -1, 7]),
                Regions::each(&labels, [1, 3, 5, 7, 90]),
                Regions::up_to(&labels, 1),
                Regions::up_to(&labels, 3),
                Regions::up_to(&labels, 10_000),
            ];
            for (form, regions) in forms.iter().enumerate() {
                let plan = measure(&image, regions).center_of_mass().explain()?;
                assert_eq!((plan.kernels(), plan.temporary_bytes()), (1, 0), "form {form}: {plan}");
            }
        }
        Ok(())
    }

    #[test]
    fn measurements_share_passes() -> Result<()> {
        let device = Device::cpu();
        let (image, labels) = (device.array(&[1.0_f32; 600], [20, 30])?, device.array(&[1; 600], [20, 30])?);
        for (count, passes) in [(1, 1), (1000, 2)] {
            let all = measure(&image, &Regions::up_to(&labels, count));
            let plan = explain((all.area(), all.mean(), all.center_of_mass(), all.minimum(), all.maximum()))?;
            assert_eq!(plan.kernels(), 1, "{plan}");
            let plan =
                explain((all.minimum(), all.maximum(), all.minimum_position(), all.maximum_position()))?;
            // The CPU finds both positions in its one pass, and a small map then turns each into coordinates.
            let small_maps = plan.to_string().matches("map [1000]").count();
            assert_eq!((plan.kernels() - small_maps, small_maps), (1, 2 * (passes - 1)), "{plan}");
            let plan = explain((all.mean(), all.variance(), all.standard_deviation()))?;
            assert_eq!(plan.kernels(), passes, "{plan}");
        }
        Ok(())
    }

    #[test]
    fn a_search_among_many_labels_takes_few_passes() -> Result<()> {
        let image = Device::cpu().array(&[1_i64; 600], [20, 30])?;
        let regions = Regions::each(&image, (0..100_000_i64).map(|i| i << 20).collect::<Vec<_>>());
        let plan = measure(&image, &regions).center_of_mass().explain()?;
        assert!(plan.kernels() <= 4, "{plan}");
        Ok(())
    }
}
