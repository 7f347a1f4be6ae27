//! The CPU's routes through the segment loop.

use cuarray::ErrorKind;
use cuarray::prelude::*;
use ndarray::{Array2, ArrayD, Axis, Dimension};

use crate::support::{assert_error, assert_same, on_threads, random, upload};

const REGIONS: usize = 40;

/// Labels of `1..=REGIONS` and some beyond, in runs of this length.
fn labels(shape: &[usize], run: usize) -> ArrayD<i32> {
    let label = |at: &[usize]| (at[0] / 7 * 5 + at[1] / run * 7) % (REGIONS + 3);
    ArrayD::from_shape_fn(shape, |at| label(at.slice()) as i32 - 1)
}

fn ranks_like_a_loop(device: &Device, image: &ArrayD<f32>, labels: &ArrayD<i32>) -> Result<()> {
    let mut regions = vec![Vec::new(); REGIONS];
    for ((at, &value), &label) in image.indexed_iter().zip(labels) {
        if let Some(pixels) = regions.get_mut((label - 1) as usize) {
            pixels.push((f64::from(value), [at[0] as i64, at[1] as i64]));
        }
    }
    let first_best = |sign: f64| -> (ndarray::Array1<f64>, Vec<i64>) {
        let best = regions.iter().map(|pixels| {
            let beats = |a: f64, b: f64| !b.is_nan() && (a.is_nan() || a * sign > b * sign);
            let best =
                pixels.iter().copied().reduce(|best, next| if beats(next.0, best.0) { next } else { best });
            best.unwrap_or((f64::NAN, [0; 2]))
        });
        (best.clone().map(|best| best.0).collect(), best.flat_map(|best| best.1).collect())
    };
    let medians = ndarray::Array::from_iter(regions.iter().map(|pixels| {
        let mut values = Vec::from_iter(pixels.iter().map(|pixel| pixel.0));
        values.sort_by(f64::total_cmp);
        let is_spoilt = values.is_empty() || values.iter().any(|value| value.is_nan());
        if is_spoilt { f64::NAN } else { (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0 }
    }));
    let turned = concat([upload(device, image)?.t()], 0).eval()?;
    let regions = Regions::up_to(upload(device, labels)?, REGIONS);
    for image in [upload(device, image)?.into(), turned.t()] {
        let (found, least, greatest) =
            (ndimage::extrema(&image, &regions)?, first_best(-1.0), first_best(1.0));
        assert_eq!(
            (found.minimum_position.to_vec()?, found.maximum_position.to_vec()?),
            (least.1, greatest.1)
        );
        assert_same(&found.minimum, &least.0);
        assert_same(&found.maximum, &greatest.0);
        assert_same(&ndimage::median(&image, &regions)?.into(), &medians);
    }
    Ok(())
}

tests! {
    #[cpu_only]
    fn regions_are_ranked_in_runs_of_any_length(device) {
        for (shape, run) in [([130, 1100], 1), ([130, 1100], 19), ([130, 1100], 300), ([300, 50], 25)] {
            // Few values, so that most extrema are tied.
            let mut image = random::<i16>(1, &shape, -300.0, 300.0).mapv(f32::from);
            for at in [[3, 30], [3, 31], [100, 45]] {
                image[at] = f32::NAN;
            }
            ranks_like_a_loop(device, &image, &labels(&shape, run))?;
        }
    }

    #[cpu_only]
    fn a_late_key_out_of_range_is_found(device) {
        let mut keys = random::<i32>(2, &[9000], 0.0, 10.0);
        for (key, text) in [(10, "value 10 does not fit"), (-1, "negative value -1"), (i32::MIN, "-2147483648")] {
            keys[8000] = key;
            assert_error(upload(device, &keys)?.bincount(10).eval(), ErrorKind::Value, &[text]);
        }
        // In `add_at` a negative index counts from the end.
        keys[8000] = -3;
        let (mut x, mut expected) = (device.zeros::<f32>([10])?, [0.0; 10]);
        x.add_at(upload(device, &keys)?, device.arange(0.0_f32, 9000.0, 1.0)?, 0)?;
        keys.iter().zip(0..).for_each(|(key, value)| expected[key.rem_euclid(10) as usize] += f64::from(value));
        assert_eq!(x.to_vec()?, expected.map(|sum| sum as f32));
    }

    #[cpu_only]
    fn add_at_finishes_one_row_at_a_time(device) {
        // Several rows to a tile, one, and several tiles to a row; then more positions than indices.
        for (rows, count, extent) in [(70, 100, 30), (5, 3000, 3000), (20, 9001, 77), (9, 200, 500)] {
            let indices = random::<i32>(3, &[count], -(extent as f64), extent as f64);
            let values = random::<i16>(4, &[rows, count], -99.0, 99.0).mapv(f32::from);
            let (mut x, mut expected) = (device.ones::<f32>([rows, extent])?, Array2::ones((rows, extent)));
            x.add_at(upload(device, &indices)?, upload(device, &values)?, 1)?;
            for (index, column) in indices.iter().zip(values.axis_iter(Axis(1))) {
                expected.column_mut(index.rem_euclid(extent as i32) as usize).scaled_add(1.0, &column);
            }
            assert_same(&x, &expected);
        }
    }

    #[cpu_only]
    fn many_updates_stay_within_the_span_of_their_indices(device) {
        // Elements, short rows and long ones; then indices that count from the end, and a span wider than they are many.
        for (count, width, low, high) in
            [(40_000, 1, 90, 300), (9000, 5, 90, 300), (40, 2100, 7, 30), (600, 70, -400, 400), (300, 130, 0, 400)]
        {
            let indices = random::<i32>(7, &[count], low.into(), high.into());
            let values = random::<i16>(8, &[count, width], -99.0, 99.0).mapv(f32::from);
            let (picks, updates) = (upload(device, &indices)?, upload(device, &values)?);
            let (mut sums, mut last) = (Array2::ones((400, width)), Array2::ones((400, width)));
            for (index, row) in indices.iter().zip(values.rows()) {
                sums.row_mut(index.rem_euclid(400) as usize).scaled_add(1.0, &row);
                last.row_mut(index.rem_euclid(400) as usize).assign(&row);
            }
            let mut x = device.ones::<f32>([400, width])?;
            let mut shared = x.clone();
            shared.put(&picks, &updates, 0)?;
            assert_same(&shared, &last);
            assert_error(x.add_at(&picks + 400, &updates, 0), ErrorKind::Index, &["add_at", "out of range"]);
            assert_error(x.add_at(&picks, updates.take(&picks + 50_000, 0), 0), ErrorKind::Index, &["take"]);
            x.add_at(&picks, &updates, 0)?;
            assert_same(&x, &sums);
        }
    }

    #[cpu_only]
    fn many_updates_may_read_their_target(device) {
        let host = random::<i64>(9, &[40_000], 0.0, 40_000.0);
        let (mut sums, mut last) = (host.clone(), host.clone());
        for (&index, value) in host.iter().zip(host.iter().collect::<Vec<_>>().into_iter().rev()) {
            sums[[index as usize]] += value;
            last[[index as usize]] = *value;
        }
        for (adds, expected) in [(true, sums), (false, last)] {
            let mut x = upload(device, &host)?;
            let (indices, values) = (x.clone(), x.flip(0));
            if adds { x.add_at(indices, values, 0) } else { x.put(indices, values, 0) }?;
            assert_same(&x, &expected);
        }
    }

    #[cpu_only]
    fn rows_and_ranks_do_not_depend_on_the_threads(device) {
        let (x, labels) = (upload(device, &random::<f64>(6, &[600, 1000], -9.0, 9.0))?, upload(device, &labels(&[600, 1000], 19))?);
        let results = || {
            let (regions, mut sums) = (Regions::up_to(&labels, REGIONS), device.zeros::<f64>([600, 50])?);
            sums.add_at(labels.slice(s![0]), &x, 1)?;
            let peaks = ndimage::maximum_position(x.round(), &regions)?;
            Ok::<_, cuarray::Error>((sums.to_vec()?, ndimage::median(&x, &regions)?.to_vec()?, peaks.to_vec()?))
        };
        assert!(on_threads(1, results)? == on_threads(3, results)?);
    }
}
