//! Centres of labelled regions. Literal results are SciPy 1.17's; the rest are from a plain loop.

use cuarray::prelude::*;
use cuarray::{Element, ErrorKind, Real};
use ndarray::{Array2, ArrayD, Dimension, IxDyn};
use ndimage::center_of_mass;

use crate::support::{assert_error, download, random, upload};

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

#[track_caller]
fn assert_centres(found: Result<Array<f64>>, shape: &[usize], expected: &[f64]) {
    let found = found.unwrap();
    assert_eq!(found.shape(), shape);
    for (i, (found, &expected)) in found.to_vec().unwrap().into_iter().zip(expected).enumerate() {
        let agrees = approx::relative_eq!(found, expected, epsilon = 0.0, max_relative = 1e-12);
        assert!(
            agrees || (found.is_nan() && expected.is_nan()),
            "element {i} of {shape:?}: {found}, expected {expected}"
        );
    }
}

/// The centres of the regions in `index`, one after another.
fn reference<T: Into<f64> + Copy>(image: &ArrayD<T>, labels: &ArrayD<i64>, index: &[i64]) -> Vec<f64> {
    let rank = image.ndim();
    let mut sums = std::collections::HashMap::new();
    for ((position, &pixel), label) in image.indexed_iter().zip(labels) {
        let sums = sums.entry(label).or_insert_with(|| vec![0.0; rank + 1]);
        for (sum, &factor) in sums.iter_mut().zip(position.slice().iter().chain(&[1])) {
            *sum += pixel.into() * factor as f64;
        }
    }
    let centre = |label| {
        (0..rank).map(|axis| sums.get(label).map_or(NAN, |sums| sums[axis] / sums[rank])).collect::<Vec<_>>()
    };
    index.iter().flat_map(centre).collect()
}

#[track_caller]
fn check_each<T: Real + Into<f64>>(
    device: &Device,
    image: &ArrayD<T>,
    labels: &ArrayD<i64>,
    index: &[i64],
) -> Result<()> {
    let found = center_of_mass(upload(device, image)?, &Regions::each(upload(device, labels)?, index));
    assert_centres(found, &[index.len(), image.ndim()], &reference(image, labels, index));
    Ok(())
}

/// With labels of type `L`.
#[track_caller]
fn check_up_to<T: Real + Into<f64>, L: Element + PartialOrd>(
    device: &Device,
    image: &ArrayD<T>,
    labels: &ArrayD<i64>,
    n: usize,
) -> Result<()> {
    let regions = Regions::up_to(upload(device, &labels.mapv(|label| L::from_f64(label as f64)))?, n);
    let expected = reference(image, labels, &Vec::from_iter(1..=n as i64));
    assert_centres(center_of_mass(upload(device, image)?, &regions), &[n, image.ndim()], &expected);
    Ok(())
}

fn scattered(shape: &[usize], n: usize) -> ArrayD<i64> {
    random(7, shape, -2.0, n as f64 + 3.0)
}

/// Labels from 1 on, in squares.
fn patches([rows, columns]: [usize; 2], side: usize) -> ArrayD<i64> {
    Array2::from_shape_fn((rows, columns), |(y, x)| (y / side * columns.div_ceil(side) + x / side + 1) as i64)
        .into_dyn()
}

fn sample(device: &Device) -> Result<(Array<f64>, Array<i64>)> {
    let image = device.array(&[1.0, 2.0, 0.0, 4.0, 3.0, 0.0, 5.0, 1.0, 2.0, 2.0, 7.0, 8.0], [3, 4])?;
    Ok((image, device.array(&[1, 1, 0, -3, 1, 2, 2, -3, 0, 2, 2, 1 << 40], [3, 4])?))
}

/// The centres of labels 1, 2, 0, -3 and 2^40 in [`sample`].
const ONE: [f64; 2] = [0.5, 0.3333333333333333];
const TWO: [f64; 2] = [1.6428571428571428, 1.8571428571428572];
const ZERO: [f64; 2] = [2.0, 0.0];
const NEGATIVE: [f64; 2] = [0.2, 3.0];
const HUGE: [f64; 2] = [2.0, 3.0];
const ABSENT: [f64; 2] = [NAN, NAN];

#[track_caller]
fn assert_rows(image: &Expr<f64>, regions: Regions, expected: &[[f64; 2]]) {
    assert_centres(center_of_mass(image, &regions), &[expected.len(), 2], expected.as_flattened());
}

tests! {
    fn whole_and_foreground(device) {
        let (image, labels) = sample(device)?;
        assert_centres(
            center_of_mass(&image, &Regions::whole()),
            &[2],
            &[1.3428571428571427, 1.9142857142857144],
        );
        for regions in [Regions::foreground(&labels), Regions::foreground(labels.greater(0))] {
            assert_centres(center_of_mass(&image, &regions), &[2], &[1.5, 1.8571428571428572]);
        }
    }

    fn index_keeps_order_and_duplicates(device) {
        let (image, labels) = sample(device)?;
        assert_rows(&image, Regions::each(&labels, [2, 1, 2]), &[TWO, ONE, TWO]);
        assert_rows(&image, Regions::each(&labels, [0, 1, 2, 3]), &[ZERO, ONE, TWO, ABSENT]);
        assert_rows(&image, Regions::each(&labels, vec![2_i8, -3, 2, 9]), &[TWO, NEGATIVE, TWO, ABSENT]);
        let index = device.array(&[2_i64, 1, 2, 9, 0, -3, 1 << 40], [7])?;
        assert_rows(&image, Regions::each(&labels, &index), &[TWO, ONE, TWO, ABSENT, ZERO, NEGATIVE, HUGE]);
        assert_rows(&image, Regions::each(&labels, Vec::<i64>::new()), &[]);
        assert_rows(&image, Regions::up_to(&labels, 0), &[]);
    }

    fn float_and_bool_labels(device) {
        let (image, labels) = sample(device)?;
        let halves = (labels.astype::<f64>() / 2.0).eval()?;
        assert_rows(
            &image,
            Regions::each(&halves, [0.5, 1.0, -1.5, 0.25, NAN]),
            &[ONE, TWO, NEGATIVE, ABSENT, ABSENT],
        );
        assert_rows(&image, Regions::up_to(&halves, 4), &[TWO, ABSENT, ABSENT, ABSENT]);
        assert_rows(&image, Regions::each(&halves, [-1, 0, 1, 7]), &[ABSENT, ZERO, TWO, ABSENT]);
        let (inside, outside) = ([1.5, 1.8571428571428572], [0.7142857142857143, 2.142857142857143]);
        assert_rows(&image, Regions::each(labels.greater(0), [true, false]), &[inside, outside]);
        assert_rows(&image, Regions::up_to(labels.greater(0), 2), &[inside, ABSENT]);

        let ones = device.ones::<f64>([300, 500])?;
        assert_rows(&ones, Regions::each(&ones, [1]), &[[149.5, 249.5]]);
    }

    fn labels_are_compared_by_value(device) {
        fn centres<L: Element + PartialOrd>(
            device: &Device,
            labels: [L; 3],
            index: impl ndimage::LabelList,
        ) -> Result<Array<f64>> {
            center_of_mass(device.ones::<f64>([3])?, &Regions::each(device.array(&labels, [3])?, index))
        }
        // No entry of an index wraps, saturates or rounds into another label.
        assert_centres(centres(device, [1_u8, 255, 0], [257, -1, 255]), &[3, 1], &[NAN, NAN, 1.0]);
        assert_centres(centres(device, [1_u8, 2, 3], [1.0, 2.0, 2.5, 300.0]), &[4, 1], &[0.0, 1.0, NAN, NAN]);
        assert_centres(centres(device, [1_u8, 2, 3], [-1, -2, -3, -4]), &[4, 1], &[NAN; 4]);
        assert_centres(centres(device, [u64::MAX, 0, 1], [-1, 0, 1, 2]), &[4, 1], &[NAN, 1.0, 2.0, NAN]);
        assert_centres(
            centres(device, [u64::MAX, 0, 1], [1, u64::MAX, 5, 6]),
            &[4, 1],
            &[2.0, 0.0, NAN, NAN],
        );
        let (low, high) = (i64::MIN, i64::MAX);
        assert_centres(
            centres(device, [high, low, high - 1], [low, high, 0, high - 1]),
            &[4, 1],
            &[1.0, 0.0, NAN, 2.0],
        );
        assert_centres(
            centres(device, [high, low, high - 1], [high - 3, high - 2, high - 1, high]),
            &[4, 1],
            &[NAN, NAN, 2.0, 0.0],
        );
        assert_centres(
            centres(device, [16_777_216.0_f32, 0.0, 0.0], [16_777_217, 16_777_216, 0]),
            &[3, 1],
            &[NAN, 0.0, 1.5],
        );
        assert_centres(centres(device, [NAN, INF, 1.0], [0, 1, 2, 3]), &[4, 1], &[NAN, 2.0, NAN, NAN]);
        assert_centres(
            centres(device, [NAN, INF, -0.0], [INF, 0.0, -INF, 3.0]),
            &[4, 1],
            &[1.0, 2.0, NAN, NAN],
        );
    }

    fn labels_broadcast(device) {
        let (image, _) = sample(device)?;
        let (across, down) = (device.array(&[1, 2, 2, 0], [4])?, device.array(&[1, 0, 2], [3, 1])?);
        for n in [2, 5] {
            let padded = |found: [[f64; 2]; 2]| [&found[..], &[ABSENT; 3][..n - 2]].concat();
            assert_rows(
                &image,
                Regions::up_to(&across, n),
                &padded([[1.1666666666666667, 0.0], [1.4375, 1.75]]),
            );
            assert_rows(&image, Regions::up_to(&down, n), &padded([[0.0, 2.0], [2.0, 2.1052631578947367]]));
        }
    }

    fn cancelling_zero_nan_and_infinite_masses(device) {
        let image = device.array(&[1.0, -1.0, 0.0, 0.0, -1.0, 1.0, 2.0, NAN, INF, 1.0, 3.0], [11])?;
        let labels = device.array(&[1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6], [11])?;
        let expected = [-INF, NAN, INF, NAN, NAN, 10.0, NAN];
        assert_centres(center_of_mass(&image, &Regions::up_to(&labels, 7)), &[7, 1], &expected);
        for (label, centre) in (1..).zip(expected) {
            assert_centres(center_of_mass(&image, &Regions::each(&labels, [label])), &[1, 1], &[centre]);
        }
    }

    fn a_bad_pixel_spoils_its_own_region(device) {
        let mut image = random::<f32>(1, &[130, 257], 0.0, 1.0);
        (image[[3, 3]], image[[100, 200]], image[[129, 256]]) = (f32::NAN, f32::INFINITY, f32::NEG_INFINITY);
        check_up_to::<_, i32>(device, &image, &patches([130, 257], 16), 153)?;
        check_up_to::<_, i32>(device, &image, &scattered(&[130, 257], 50), 50)?;
        check_up_to::<_, i32>(device, &image, &patches([130, 257], 16), 3)?;
    }

    fn few_and_many_regions(device) {
        let shape = [301, 515];
        let image = random::<f32>(1, &shape, 0.0, 1.0);
        for n in [1, 2, 3, 4, 1000, 70_000] {
            check_up_to::<_, i32>(device, &image, &scattered(&shape, n), n)?;
        }
        for side in [1, 7, 32, 200, 600] {
            let n = shape[0].div_ceil(side) * shape[1].div_ceil(side);
            check_up_to::<_, i32>(device, &image, &patches(shape, side), n.max(4))?;
        }
    }

    fn sparse_labels(device) {
        let image = random::<f32>(1, &[70, 131], 0.0, 1.0);
        // From a table to searches of one pass and of two.
        for (n, spacing) in [(300, 3), (5, 1 << 33), (3000, 1 << 33)] {
            let index = Vec::from_iter((0..n as i64).rev().filter(|i| i % 7 != 6).map(|i| i * spacing - 9));
            check_each(device, &image, &scattered(image.shape(), n).mapv(|i| i * spacing - 9), &index)?;
        }
    }

    fn any_rank(device) {
        for shape in [&[][..], &[5001], &[17, 33, 9], &[3, 4, 5, 2, 3, 4], &[0, 4], &[1, 1]] {
            let image = random::<f32>(1, shape, 0.0, 1.0);
            for n in [1, 9] {
                check_up_to::<_, i32>(device, &image, &scattered(shape, n), n)?;
            }
            let expected = reference(&image, &ArrayD::zeros(IxDyn(shape)), &[0]);
            assert_centres(
                center_of_mass(upload(device, &image)?, &Regions::whole()),
                &[shape.len()],
                &expected,
            );
        }
    }

    fn any_type(device) {
        let shape = [130, 257];
        for n in [1, 100] {
            let labels = scattered(&shape, n).mapv(i64::abs);
            // Sums far past what the narrow types hold.
            check_up_to::<u8, u8>(device, &random(1, &shape, 0.0, 256.0), &labels, n)?;
            check_up_to::<f16, f16>(device, &random(1, &shape, 0.0, 60_000.0), &labels, n)?;
            check_up_to::<bf16, u64>(device, &random(1, &shape, 0.0, 1e38), &labels, n)?;
            check_up_to::<i32, f32>(device, &random(1, &shape, 0.0, 2e9), &labels, n)?;
        }
        let mask = device.array(&[false, true, true], [3])?;
        assert_centres(center_of_mass(mask, &Regions::whole()), &[1], &[1.5]);
    }

    fn views_and_expressions(device) {
        let (host, host_labels) = (random::<f32>(1, &[67, 131], 0.0, 1.0), scattered(&[131, 67], 9));
        let (image, labels) = (upload(device, &host)?, upload(device, &host_labels)?);
        for n in [1, 9] {
            let index = Vec::from_iter(1..=n as i64);
            let check = |image: Expr<f32>, labels: Expr<i64>| -> Result<()> {
                let expected = reference(&download(&image)?, &download(&labels)?, &index);
                assert_centres(center_of_mass(image, &Regions::up_to(labels, n)), &[n, 2], &expected);
                Ok(())
            };
            check(image.t(), labels.flip(..))?;
            check(image.slice(s![1.., 1..;2]).sqrt(), labels.t().slice(s![1.., 1..;2]) + 1)?;
            // Both are the results of reductions.
            check(stack([&image, &image], 0).sum(0), stack([labels.t(), labels.t() - 1], 0).max(0))?;
        }
    }

    fn a_faint_region_keeps_its_digits_beside_a_bright_one(device) {
        for labels in [patches([130, 257], 16), scattered(&[130, 257], 153)] {
            let brightness = labels.mapv(|label| [1e-290, 1e290, 1.0][label.rem_euclid(3) as usize]);
            let image = random::<f64>(1, labels.shape(), 0.0, 1.0) * brightness;
            check_up_to::<_, i32>(device, &image, &labels, 153)?;
            check_up_to::<_, i32>(device, &image, &labels, 3)?;
        }
    }

    fn the_same_bits_on_every_run(device) {
        let shape = [600, 515];
        let image = upload(device, &random::<f64>(1, &shape, -30.0, 30.0).exp())?;
        for (labels, n) in
            [(scattered(&shape, 3), 3), (scattered(&shape, 100), 100), (patches(shape, 32), 323)]
        {
            let regions = Regions::up_to(upload(device, &labels.mapv(|label| label as i32))?, n);
            let first = center_of_mass(&image, &regions)?.to_vec()?;
            for _ in 0..3 {
                assert_eq!(center_of_mass(&image, &regions)?.to_vec()?, first, "with {n} regions");
            }
        }
    }

    fn mistakes_are_named(device) {
        let (image, labels) = sample(device)?;
        for shape in [&[3][..], &[2, 3, 4]] {
            let wrong = device.ones::<i32>(shape)?;
            for regions in [Regions::foreground(&wrong), Regions::up_to(&wrong, 0), Regions::up_to(&wrong, 9)]
            {
                let parts = ["center_of_mass", &format!("{shape:?}"), "[3, 4]", file!()];
                assert_error(center_of_mass(&image, &regions), ErrorKind::Shape, &parts);
            }
        }
        assert_error(
            center_of_mass(&image, &Regions::up_to(&labels, usize::MAX)),
            ErrorKind::Shape,
            &["up_to", file!()],
        );
        assert_error(
            center_of_mass(&image, &Regions::each(&labels, labels.sum(5))),
            ErrorKind::Axis,
            &["axis 5"],
        );
    }

    #[gpu_only]
    fn labels_on_another_device_are_an_error(device) {
        let regions = Regions::up_to(sample(&Device::cpu())?.1, 2);
        assert_error(center_of_mass(sample(device)?.0, &regions), ErrorKind::Device, &["cpu", "cuda"]);
    }
}
