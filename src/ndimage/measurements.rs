//! Each measurement as a formula over a region's folds.

use super::Regions;
use crate::array::{Array, Expr, Operand};
use crate::dtype::{DType, Element};
use crate::error::Result;
use crate::graph::Lazy;
use crate::layout::AxisSet;

/// The mean position of each region's pixels, weighted by their values.
///
/// The result has shape `[ndim]` for one region and `[n, ndim]` for a list of them. The image has any rank and any
/// type that is not complex. Sums are in `f64`, and have the same bits on every run.
///
/// A region with no pixels, or only zeros, gives NaN; one whose masses cancel gives what IEEE division does. A NaN
/// or infinite pixel spoils its own region only.
///
/// ```
/// # use cuarray::prelude::*;
/// let device = Device::cpu();
/// let image = device.array(&[1.0_f32, 3.0, 0.0, 0.0, 0.0, 4.0], [2, 3])?;
/// let labels = device.array(&[1, 1, 0, 0, 2, 2], [2, 3])?;
/// let centres = ndimage::center_of_mass(&image, &Regions::up_to(&labels, 2))?;
/// assert_eq!(centres.to_vec()?, [0.0, 0.75, 1.0, 2.0]);
/// let centre = ndimage::center_of_mass(&image, &Regions::whole())?;
/// assert_eq!(centre.to_vec()?, [0.5, 1.375]);
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// If the labels do not broadcast to the image or are on another device, and as for [`Expr::eval`].
#[doc(alias = "centroid")]
#[track_caller]
pub fn center_of_mass<T: Element + PartialOrd>(
    image: impl Operand<T>,
    regions: &Regions,
) -> Result<Array<f64>> {
    run("center_of_mass", centres(&image.into_expr().lazy, regions))
}

fn centres(image: &Lazy, regions: &Regions) -> Lazy {
    image.then(|node| {
        let (device, shape) = (node.device()?, &node.shape);
        let masses = image.reusable().cast(DType::F64);
        let coordinates = |axis| Lazy::position(device, shape, AxisSet::from_iter([axis])).cast(DType::F64);
        let moments: Vec<_> = (0..shape.len()).map(|axis| &masses * coordinates(axis)).collect();
        regions.measure(&masses, &[shape.len()], |group| {
            let mass = group.sum(&masses);
            moments.iter().map(|moment| group.sum(moment) / &mass).collect()
        })
    })
}

#[track_caller]
fn run<T: Element>(op: &'static str, measurement: Lazy) -> Result<Array<T>> {
    Expr::new(op, measurement).eval()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Device;
    use crate::graph::explain;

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
                let plan = explain(&[centres(&image.lazy, regions).node()?.clone()])?;
                assert_eq!((plan.kernels(), plan.temporary_bytes()), (1, 0), "form {form}: {plan}");
            }
        }
        Ok(())
    }

    #[test]
    fn a_search_among_many_labels_takes_few_passes() -> Result<()> {
        let image = Device::cpu().array(&[1_i64; 600], [20, 30])?;
        let regions = Regions::each(&image, (0..100_000_i64).map(|i| i << 20).collect::<Vec<_>>());
        let plan = explain(&[centres(&image.lazy, &regions).node()?.clone()])?;
        assert!(plan.kernels() <= 4, "{plan}");
        Ok(())
    }
}
