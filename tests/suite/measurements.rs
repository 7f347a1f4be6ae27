//! Labelled measurements: against SciPy on every type, and against a plain loop on every way that labels can lie.

use std::collections::HashMap;

use cuarray::ErrorKind;
use cuarray::prelude::*;
use ndarray::{ArrayD, Dimension, IxDyn, array};
use ndimage::measure;

use crate::fixtures::Bound::{Exact, Value};
use crate::fixtures::{Group, MEASUREMENTS, Stored, for_types};
use crate::support::{assert_error, assert_same, random, upload, with_peak};

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

for_types! { of: like_scipy [
    bool bool, i8 i8, i16 i16, i32 i32, i64 i64, u8 u8, u16 u16, u32 u32, u64 u64,
    f16 cuarray::f16, bf16 cuarray::bf16, f32 f32, f64 f64
] }

fn like_scipy<T: Stored + PartialOrd>(device: &Device) -> Result<()> {
    forms_like_scipy::<T>(device, ["each", "few"])
}

fn forms_like_scipy<T: Stored + PartialOrd>(device: &Device, forms: [&str; 2]) -> Result<()> {
    for form in forms {
        let mut group = Group::new(&MEASUREMENTS, format!("{}/{form}", T::DTYPE));
        let image = device.array(&group.input::<T>("image"), [5, 6, 7])?;
        let labels = device.array(&group.input::<i32>("labels"), [5, 6, 7])?;
        let regions = match form {
            "each" => Regions::each(&labels, [6, 0, 3, 3, -1, 1]),
            "few" => Regions::each(&labels, [5, 2]),
            "whole" => Regions::whole(),
            _ => Regions::foreground(&labels),
        };
        let all = measure(&image, &regions);
        group.check_all(vec![
            ("sum_labels", Value(0), all.sum_labels()),
            ("mean", Value(1), all.mean()),
            ("variance", Value(16), all.variance()),
            ("standard_deviation", Value(16), all.standard_deviation()),
            ("minimum", Exact, all.minimum()),
            ("maximum", Exact, all.maximum()),
            ("center_of_mass", Value(1), all.center_of_mass()),
        ])?;
        group.check("median", Value(0), &all.median())?;
        let mut counts =
            vec![("area", Exact, all.area()), ("histogram", Exact, all.histogram(6, (0.0, 50.0)))];
        if group.has("minimum_position") {
            counts.push(("minimum_position", Exact, all.minimum_position()));
            counts.push(("maximum_position", Exact, all.maximum_position()));
        }
        group.check_all(counts)?;
        group.finish();
    }
    Ok(())
}

/// Checks labels `1..=count`. The values are multiples of 1/64, so that sums are exact in any order.
fn like_a_loop(device: &Device, labels: &ArrayD<i32>, count: usize, what: &str) -> Result<()> {
    let image = random::<i32>(3, labels.shape(), -3e6, 9e6).mapv(|x| x as f32 / 64.0);
    let mut pixels: HashMap<i32, Vec<(f64, IxDyn)>> = HashMap::new();
    for ((position, &value), &label) in image.indexed_iter().zip(labels) {
        pixels.entry(label).or_default().push((value.into(), position));
    }
    let all = measure(upload(device, &image)?, &Regions::up_to(upload(device, labels)?, count));
    let (area, sum, variance, least, peak, bounds) = eval((
        all.area(),
        all.sum_labels(),
        all.variance(),
        all.minimum(),
        all.maximum_position(),
        all.bounding_box(),
    ))?;
    let (area, sum, variance, least) = (area.to_vec()?, sum.to_vec()?, variance.to_vec()?, least.to_vec()?);
    let (peak, bounds, rank) = (peak.to_vec()?, bounds.to_vec()?, labels.ndim());
    for row in 0..count {
        let what = format_args!("label {} of {count}, {what}, in {:?}", row + 1, labels.shape());
        let Some(pixels) = pixels.get(&(row as i32 + 1)) else {
            assert!(
                area[row] == 0 && sum[row] == 0.0 && variance[row].is_nan() && least[row].is_nan(),
                "{what}"
            );
            continue;
        };
        let (values, n) = (|| pixels.iter().map(|pixel| pixel.0), pixels.len() as f64);
        let total: f64 = values().sum();
        assert_eq!(
            (area[row] as f64, sum[row], least[row]),
            (n, total, values().fold(INF, f64::min)),
            "{what}"
        );
        let spread = values().map(|x| (x - total / n).powi(2)).sum::<f64>() / n;
        assert!((variance[row] - spread).abs() <= 1e-11 * spread, "{what}: {}, not {spread}", variance[row]);
        let top = pixels.iter().reduce(|top, pixel| if pixel.0 > top.0 { pixel } else { top }).unwrap();
        for axis in 0..rank {
            let (along, at) = (|| pixels.iter().map(|pixel| pixel.1[axis] as i64), row * rank + axis);
            let expected = (top.1[axis] as i64, along().min().unwrap(), along().max().unwrap() + 1);
            assert_eq!((peak[at], bounds[2 * at], bounds[2 * at + 1]), expected, "axis {axis} of {what}");
        }
    }
    Ok(())
}

fn in_every_arrangement(device: &Device, shape: &[usize], counts: &[usize]) -> Result<()> {
    for &count in counts {
        let scattered = random::<i32>(1, shape, -2.0, count as f64 + 3.0);
        let patch = |at: &IxDyn| (at.slice().iter().fold(0, |sum, x| sum * 61 + x / 13) % (count + 1)) as i32;
        let patches = ArrayD::from_shape_fn(shape, |at| patch(&at));
        // Patches above; below, one label has every other pixel.
        let mixed = ArrayD::from_shape_fn(shape, |at| match scattered[&at] {
            _ if at[0] < shape[0] / 2 => patch(&at),
            label if label % 2 == 0 => 1,
            label => label,
        });
        for (labels, what) in [(scattered, "scattered"), (patches, "patches"), (mixed, "mixed")] {
            like_a_loop(device, &labels, count, what)?;
        }
    }
    Ok(())
}

tests! {
    fn one_region(device) {
        forms_like_scipy::<f32>(device, ["whole", "foreground"])?;
    }

    fn lines(device) {
        in_every_arrangement(device, &[30_001], &[4, 700, 40_000])?;
    }

    fn planes(device) {
        in_every_arrangement(device, &[200, 256], &[2, 5, 100, 40_000])?;
    }

    fn volumes(device) {
        in_every_arrangement(device, &[30, 33, 31], &[9, 20_000])?;
    }

    fn medians_of_many_regions(device) {
        let image = random::<i16>(4, &[150, 201], -500.0, 500.0);
        for count in [255, 256, 70_000] {
            let labels = random::<i32>(5, image.shape(), -1.0, count as f64 + 2.0);
            let mut regions = vec![Vec::new(); count + 3];
            labels.iter().zip(&image).for_each(|(&label, &value)| regions[(label + 1) as usize].push(value));
            let expected = regions[2..count + 2].iter_mut().map(|values| {
                values.sort_unstable();
                let middle = |twice: usize| values.get(twice / 2).map_or(NAN, |&value| value.into());
                (middle(values.len().saturating_sub(1)) + middle(values.len())) / 2.0
            });
            let regions = Regions::up_to(upload(device, &labels)?.t(), count);
            assert_same(&ndimage::median(upload(device, &image)?.t(), &regions)?.into(), &ndarray::Array::from_iter(expected));
        }
    }

    fn empty_regions_and_bad_pixels(device) {
        let image = device.array(&[1.0, NAN, 0.0, NAN, INF, 2.0, -INF, INF, -INF, -INF, 3.0, 3.0], [12])?;
        let labels = device.array(&[1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 6, 6], [12])?;
        let expected = [
            [NAN, INF, NAN, -INF, NAN, 3.0],
            [NAN, NAN, NAN, NAN, NAN, 0.0],
            [NAN, 2.0, -INF, -INF, NAN, 3.0],
            [NAN, INF, INF, -INF, NAN, 3.0],
            [NAN, INF, NAN, -INF, NAN, 3.0],
        ];
        // Keyed regions, and masked ones.
        for index in [&[1, 2, 3, 4, 5, 6][..], &[1, 2, 3], &[4, 5, 6]] {
            let regions = Regions::each(&labels, index);
            let (all, extrema) = (measure(&image, &regions), ndimage::extrema(&image, &regions)?);
            let [mean, variance, median] = eval([all.mean(), all.variance(), all.median()])?;
            for (found, expected) in [mean, variance, extrema.minimum, extrema.maximum, median].iter().zip(expected) {
                assert_same(found, &ndarray::Array::from_iter(index.iter().map(|label| expected[*label as usize - 1])));
            }
            let rows = |places: [i64; 6]| Vec::from_iter(index.iter().map(|&label| places[label as usize - 1]));
            assert_eq!(extrema.minimum_position.to_vec()?, rows([1, 5, 6, 8, 0, 10]));
            assert_eq!(extrema.maximum_position.to_vec()?, rows([1, 4, 7, 8, 0, 10]));
        }
    }

    fn positions_compare_large_integers_exactly(device) {
        let regions = Regions::up_to(device.array(&[1, 1, 1, 2, 2], [5])?, 4);
        let image = device.array(&[u64::MAX - 1, u64::MAX, u64::MAX - 2, 0, 0], [5])?;
        let found = ndimage::extrema(&image, &regions)?;
        assert_eq!((found.minimum_position.to_vec()?, found.maximum_position.to_vec()?), (vec![2, 3, 0, 0], vec![1, 3, 0, 0]));
        let image = device.array(&[i64::MIN + 1, i64::MIN, -1, i64::MAX, i64::MAX], [5])?;
        assert_eq!(ndimage::minimum_position(&image, &regions)?.to_vec()?, [1, 3, 0, 0]);
    }

    fn sums_keep_their_digits_at_any_scale(device) {
        let labels = device.array(&Vec::from_iter((0..80_000).map(|i| i * 7 % 5 + 1)), [80_000])?;
        let units = [5e-324, -1.9375 * 2f64.powi(-1000), 1.9375, -1.9375, 2f64.powi(1008)];
        let image = device.array(&units, [5])?.take(&labels - 1, 0).eval()?;
        for count in [5, 50_000] {
            let sums = ndimage::sum_labels(&image, &Regions::up_to(&labels, count))?;
            assert_eq!(sums.slice(s![..5]).to_vec()?, units.map(|unit| unit * 16_000.0), "of {count}");
        }
    }

    fn a_variance_survives_a_large_mean(device) {
        let image = device.array(&[1e9 + 1.0, 1e9 + 2.0, 1e9 + 3.0, 3.25, 3.25, 3.25], [6])?;
        for count in [2, 4] {
            let regions = Regions::up_to(device.array(&[1, 1, 1, 2, 2, 2], [6])?, count);
            assert_eq!(ndimage::variance(&image, &regions)?.to_vec()?[..2], [2.0 / 3.0, 0.0]);
        }
    }

    fn the_same_bits_on_every_run(device) {
        let image = upload(device, &random::<f64>(1, &[300_000], -30.0, 30.0).exp())?;
        for count in [5, 2000, 20_000] {
            let labels = upload(device, &random::<i32>(2, &[300_000], 1.0, count as f64 + 1.0))?;
            let bits = || ndimage::sum_labels(&image, &Regions::up_to(&labels, count))?.to_vec();
            let runs = (0..3).map(|_| bits()).collect::<Result<Vec<_>>>()?;
            assert!(runs[0] == runs[1] && runs[0] == runs[2], "with {count} regions");
        }
    }

    fn nothing_to_measure(device) {
        let (image, labels) = (device.zeros::<f32>([0, 3])?, device.zeros::<i32>([0, 3])?);
        for count in [1, 4] {
            let all = measure(&image, &Regions::up_to(&labels, count));
            assert_eq!(all.area().to_vec()?, vec![0; count]);
            assert!(stack([all.minimum(), all.median()], 0).isnan().all(..).item()?);
            assert_eq!(all.maximum_position().to_vec()?, vec![0; 2 * count]);
        }
        let image = device.ones::<f32>([2, 3])?;
        let all = measure(&image, &Regions::up_to(&image, 0));
        assert_eq!(stack([all.variance(), all.median()], 0).eval()?.shape(), [2, 0]);
        assert_eq!(all.minimum_position().eval()?.shape(), [0, 2]);
        assert_eq!(all.histogram(4, (0.0, 1.0)).eval()?.shape(), [0, 4]);
        let all = measure(device.full([], 2.5_f32)?, &Regions::whole());
        assert_eq!((all.area().item()?, all.maximum().item()?), (1, 2.5));
        assert_eq!(all.bounding_box().eval()?.shape(), [0, 2]);
    }

    fn objects_are_found(device) {
        let labels = upload(device, &array![[0_i16, 5, 5, -1], [2, 0, 5, 0], [2, 2, 0, 0]])?;
        let expected = [None, Some(vec![1..3, 0..2]), None, None, Some(vec![0..2, 1..3])];
        assert_eq!(ndimage::find_objects(&labels)?, expected);
        assert_eq!(ndimage::find_objects(labels.slice(s![1.., ..2]))?, [None, Some(vec![0..2, 0..2])]);
        assert_eq!(ndimage::find_objects(labels.slice(s![.., 3]))?, []);
        assert_eq!(ndimage::find_objects(labels.slice(s![..0]))?, []);
    }

    fn mistakes_are_named(device) {
        let (image, labels) = (device.ones::<f32>([2, 3])?, device.ones::<i32>([2])?);
        let regions = Regions::up_to(&labels, 5);
        assert_error(ndimage::mean(&image, &regions), ErrorKind::Shape, &["mean", "[2]", "[2, 3]", file!()]);
        assert_error(ndimage::extrema(&image, &regions), ErrorKind::Shape, &["extrema", "[2]", "[2, 3]", file!()]);
        let no_bins = ndimage::histogram(&image, &Regions::whole(), 0, (0.0, 1.0));
        assert_error(no_bins, ErrorKind::Value, &["histogram", "at least one bin", file!()]);
        let too_long = ndimage::find_objects(device.full([1], u64::MAX)?);
        assert_error(too_long, ErrorKind::OutOfMemory, &["find_objects", "label is 18446744073709551615", file!()]);
    }

    #[alone]
    fn sparse_objects_take_little_device_memory(device) {
        let labels = upload(device, &array![[0_i32, 1 << 20, 1 << 20, -1], [2, 0, 7, 0]])?;
        let (objects, used) = with_peak(device, || ndimage::find_objects(&labels))?;
        assert!(used < 32 << 20, "{used} bytes");
        let found: Vec<_> = (1..).zip(objects).filter_map(|(label, ranges)| Some((label, ranges?))).collect();
        assert_eq!(found, [(2, vec![1..2, 0..1]), (7, vec![1..2, 2..3]), (1 << 20, vec![0..1, 1..3])]);
    }
}
