//! Reductions of a `cdist`, which must not store it.

use cuarray::prelude::*;
use cuarray::{Element, ErrorKind};
use ndarray::{Array1, Array2, ArrayView1, Axis};

use crate::cdist_reference::{assert_accurate, points, reference};
use crate::cdist_shapes::*;
use crate::support::{assert_agrees, assert_error, upload, with_peak};

#[track_caller]
fn assert_lean<T: Element>(reduced: &Expr<T>, pairs: usize) {
    let plan = reduced.explain().unwrap();
    assert!(plan.temporary_bytes() < pairs, "{plan}");
}

#[track_caller]
fn assert_line(found: &Expr<f32>, expected: Array1<f64>, what: &str) {
    assert_accurate(&found.expand_dims(0), &expected.insert_axis(Axis(0)), what);
}

fn least(line: ArrayView1<f64>) -> f64 {
    line.fold(f64::INFINITY, |least, &x| least.min(x))
}

/// `a` repeats a few points, so that there are ties and the reference is quick. `b` has some of them too.
fn check(device: &Device, [m, n, d]: [usize; 3], metric: Metric) -> Result<()> {
    check_along(device, [m, n, d], metric, &[0, 1], true)
}

fn check_along(
    device: &Device,
    [m, n, d]: [usize; 3],
    metric: Metric,
    axes: &[usize],
    sums: bool,
) -> Result<()> {
    let (distinct, picks) =
        (points::<f32>(1, 23, d, 0.0, 1.0), Vec::from_iter((0..m).map(|i| i * i / 7 % 23)));
    let mut b = points::<f32>(2, n, d, 0.0, 1.0);
    (0..n.min(5)).for_each(|i| b.row_mut(n - 1 - i).assign(&distinct.row(i)));
    let matrix = reference(&distinct, &b, metric).select(Axis(0), &picks);
    let distances = cdist(upload(device, &distinct.select(Axis(0), &picks))?, upload(device, &b)?, metric);
    for &axis in axes {
        let what = format!("{metric:?} of {m} x {n} x {d} along {axis}");
        let (nearest, minimum) = (distances.argmin(axis), distances.min(axis));
        assert_lean(&nearest, m * n);
        let (nearest, minimum) = eval((nearest, minimum))?;
        assert_line(&minimum, matrix.map_axis(Axis(axis), least), &what);
        for (found, line) in nearest.to_vec()?.into_iter().zip(matrix.lanes(Axis(axis))) {
            let found = found as usize;
            assert!(line[found] <= least(line) * (1.0 + 2e-5), "{what}: {found} is not the nearest");
            assert_eq!(line.iter().position(|&x| x == line[found]), Some(found), "{what}: a tie");
        }
    }
    if !sums {
        return Ok(());
    }
    let weights = points::<f32>(3, 1, n, 1.0, 2.0);
    let gain = -1.0 / d as f32;
    let density = ((&distances * gain).exp() * upload(device, &weights)?).mean(1);
    assert_lean(&density, m * n);
    let expected = (matrix * f64::from(gain)).exp() * weights.mapv(f64::from);
    assert_line(&density, expected.mean_axis(Axis(1)).unwrap(), &format!("the density of {m} x {n} x {d}"));
    Ok(())
}

tests! {
    fn few_features(device) {
        check(device, [397, 411, 5], Metric::Euclidean)?;
        check(device, [397, 411, 1], Metric::SqEuclidean)?;
    }

    fn many_features(device) {
        check(device, FOLDED_GENERAL, Metric::Cityblock)?;
    }

    fn thin_matrices(device) {
        check(device, [5000, 3, 4], Metric::Euclidean)?;
    }

    #[gpu_only]
    fn direct_tiles(device) {
        check(device, FOLDED_DIRECT, Metric::Chebyshev)?;
    }

    #[gpu_only]
    fn tensor_cores(device) {
        check_along(device, FOLDED_TENSOR, Metric::Euclidean, &[0], false)?;
    }

    #[gpu_only]
    fn tensor_cores_in_spans_of_several_tiles(device) {
        check_along(device, FOLDED_TENSOR_TALL, Metric::SqEuclidean, &[0], false)?;
    }

    #[gpu_only]
    fn tensor_cores_f64(device) {
        let [m, n, d] = FOLDED_TENSOR;
        let (a, b) = (points::<f64>(1, m, d, 0.0, 1.0), points::<f64>(2, n, d, 0.0, 1.0));
        let distances = cdist(upload(device, &a)?, upload(device, &b)?, Metric::Euclidean);
        let expected =
            reference(&a.slice(ndarray::s![..;44, ..]).to_owned(), &b, Metric::Euclidean).sum_axis(Axis(1));
        assert_accurate(&distances.sum(keep(1)).slice(s![..;44]), &expected.insert_axis(Axis(1)), "sums");
    }

    fn argmin_is_that_of_the_stored_matrix(device) {
        // On a circle, many squares differ and still have the same root.
        let angles = device.linspace(0.0_f32, 6.0, 512)?;
        let circle = stack([&(angles.cos() * 1.4), &(angles.sin() * 1.4)], 1).eval()?;
        let centres = upload(device, &points::<f32>(1, 512, 2, -1e-7, 1e-7))?;
        let distances = cdist(centres, circle, Metric::Euclidean);
        assert_eq!(distances.argmin(1).to_vec()?, distances.eval()?.argmin(1).to_vec()?);
    }

    fn several_bands_and_whole_reductions(device) {
        let (a, b) = (
            device.arange(0.0_f32, 1500.0, 1.0)?.expand_dims(1),
            device.arange(0.25_f32, 1501.0, 1.0)?.expand_dims(1),
        );
        let distances = cdist(&a, &b, Metric::Cityblock);
        assert_agrees(&distances.argmin(0), &Array1::from_iter(0..1501), |found, &j| found == j.min(1499));
        let (close, farthest) = (distances.less(1.0).count_nonzero(..), distances.max(..));
        assert_lean(&close, 1500 * 1501);
        assert_lean(&farthest, 1500 * 1501);
        assert_eq!((close.item()?, farthest.item()?), (2999, 1500.25));
    }

    fn batches_views_and_writes(device) {
        let (a, b) = (points::<f32>(1, 2 * 260, 3, 0.0, 1.0), points::<f32>(2, 270, 3, 0.0, 1.0));
        let (u, v) = (upload(device, &a)?, upload(device, &b)?);
        let expected = reference(&a, &b, Metric::Euclidean).map_axis(Axis(1), least);
        let batched = cdist(u.reshape([2, 260, 3]), &v, Metric::Euclidean).min(keep(-1));
        let turned = cdist(&u, &v, Metric::Euclidean).t().min(0);
        for (what, found) in [("batched", batched), ("transposed", turned)] {
            assert_lean(&found, 520 * 270);
            assert_line(&found.reshape([520]), expected.clone(), what);
        }
        let mut turned = device.zeros::<f32>([260, 2])?;
        let held = turned.clone();
        turned.set(
            s![..],
            cdist(u.reshape([2, 260, 3]), &v, Metric::Euclidean).permute_dims([1, 0, 2]).min(2),
        )?;
        assert_line(&turned.t().reshape([520]), expected, "written in another order");
        assert_eq!(held.max(..).item()?, 0.0);
        // Each result overwrites a feature that the others read.
        let mut x = upload(device, &b)?;
        x.update_slice(s![.., 0], |x| cdist(&u, x, Metric::Euclidean).min(0))?;
        assert_line(
            &x.slice(s![.., 0]),
            reference(&a, &b, Metric::Euclidean).map_axis(Axis(0), least),
            "in place",
        );
    }

    fn nan_and_bad_indices(device) {
        let mut b = points::<f32>(2, 400, 3, 0.0, 1.0);
        b[[300, 1]] = f32::NAN;
        let a: Array2<f32> = points(1, 400, 3, 0.0, 1.0);
        let (u, v) = (upload(device, &a)?, upload(device, &b)?);
        let distances = cdist(&u, &v, Metric::Euclidean);
        assert_eq!(distances.argmin(1).to_vec()?, [300; 400]);
        assert_line(
            &distances.nanmin(1),
            reference(&a, &b, Metric::Euclidean).map_axis(Axis(1), least),
            "nanmin",
        );
        assert_error(distances.nanargmin(0).eval(), ErrorKind::Value, &["only NaN"]);
        let shift = u.slice(s![.., 0]).take(device.arange(1_i64, 401, 1)?, 0);
        assert_error((distances + shift).sum(0).eval(), ErrorKind::Index, &["400"]);
    }

    #[gpu_only]
    #[alone]
    #[unsanitized]
    fn a_million_by_a_million(device) {
        let n = 1 << 20;
        let line = device.arange(0.0, n as f32, 1.0)?;
        let a = stack([&line, &line], 1).eval()?;
        let (nearest, bytes) = with_peak(device, || cdist(&a, a.flip(0) + 0.25, Metric::SqEuclidean).argmin(1).eval())?;
        assert!(bytes < 100 * n, "{bytes} bytes");
        assert!(nearest.to_vec()?.into_iter().eq((0..n as i64).rev()));
    }
}
