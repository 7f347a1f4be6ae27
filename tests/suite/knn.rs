//! Nearest neighbours, against a sort of all the distances.

use cuarray::ErrorKind;
use cuarray::distance::{Options, knn_with};
use cuarray::prelude::*;
use ndarray::Array2;

use crate::cdist_reference::{assert_accurate, points, reference};
use crate::support::{assert_error, upload};

/// The points are whole numbers, so that ties are many and exact.
fn check(device: &Device, [m, n, d]: [usize; 3], ks: &[usize], metric: Metric) -> Result<()> {
    let (mut queries, mut data) =
        (points::<f32>(1, m, d, 0.0, 8.0).floor(), points::<f32>(2, n, d, 0.0, 8.0).floor());
    queries[[1, 0]] = f32::NAN;
    data.slice_mut(ndarray::s![..n / 4, 0]).fill(f32::NAN);
    data[[n / 2, 0]] = f32::NAN;
    data[[n / 2 + 1, 0]] = f32::INFINITY;
    data.row_mut(n - 1).assign(&queries.row(0));
    let checked = m.min(12);
    let matrix = reference(&queries.slice(ndarray::s![..checked, ..]).to_owned(), &data, metric);
    let mut order = vec![Vec::from_iter(0..n); checked];
    for (order, row) in order.iter_mut().zip(matrix.rows()) {
        order.sort_by(|&i, &j| row[i].abs().total_cmp(&row[j].abs()));
    }
    for &k in ks {
        let what = format!("{k} by {metric:?} of {m} x {n} x {d}");
        let (distances, indices) = knn(upload(device, &queries)?, upload(device, &data)?, k, metric)?;
        assert_eq!(indices.shape(), [m, k]);
        let expected: Vec<_> = order.iter().flat_map(|order| &order[..k]).map(|&i| i as i64).collect();
        assert_eq!(indices.slice(s![..checked]).to_vec()?, expected, "{what}");
        let expected = Array2::from_shape_fn((checked, k), |(i, j)| matrix[[i, order[i][j]]]);
        assert_accurate(&distances.slice(s![..checked]), &expected, &what);
    }
    Ok(())
}

tests! {
    fn any_k(device) {
        check(device, [5, 60, 3], &[0, 1, 7, 60], Metric::Euclidean)?;
    }

    fn long_data(device) {
        check(device, [3, 2100, 2], &[1, 4, 300, 2100], Metric::Cityblock)?;
    }

    fn many_queries(device) {
        check(device, [70, 2560, 3], &[5], Metric::Euclidean)?;
    }

    #[gpu_only]
    fn tensor_cores(device) {
        check(device, [150, 5200, 130], &[10], Metric::Euclidean)?;
    }

    #[gpu_only]
    fn data_larger_than_the_cache(device) {
        check(device, [3, 66_001, 130], &[10], Metric::Euclidean)?;
    }

    fn equal_points_come_in_the_order_of_their_indices(device) {
        let (m, n, d) = if device.is_cuda() { (300, 5200, 130) } else { (3, 1100, 14) };
        let (mut data, queries) = (points::<f32>(3, n, d, 0.0, 8.0), points::<f32>(4, m, d, 3.9, 4.1));
        // A cluster makes one tile take another route than the rest.
        data.slice_mut(ndarray::s![128..256, ..]).mapv_inplace(|x| 4.5 + x / 1000.0);
        let twins: Vec<_> = (5..n).step_by(97).chain([n - 1]).collect();
        twins.iter().for_each(|&row| data.row_mut(row).assign(&queries.row(0)));
        for k in [2, 9, twins.len()] {
            let (_, indices) = knn(upload(device, &queries)?, upload(device, &data)?, k, Metric::Euclidean)?;
            let expected: Vec<_> = twins[..k].iter().map(|&row| row as i64).collect();
            assert_eq!(indices.to_vec()?, expected.repeat(m), "k = {k}");
        }
    }

    #[gpu_only]
    #[unraced]
    fn several_bands_of_queries(device) {
        let data = device.arange(0.0_f32, 200_000.0, 1.0)?.expand_dims(1);
        let (_, indices) = knn(&data + 0.25, &data, 2, Metric::Euclidean)?;
        let expected = (0..200_000).flat_map(|i| [i, if i == 199_999 { i - 1 } else { i + 1 }]);
        assert!(indices.to_vec()?.into_iter().eq(expected));
    }

    fn metrics_with_prepared_points(device) {
        let data = upload(device, &points::<f64>(1, 1100, 6, -0.1, 1.0).mapv(|x| x.max(0.0)))?;
        let weighted = Options::default().weights([1.0, 2.0, 3.0, 0.0, 1.0, 1.0]);
        for (metric, options) in [
            (Metric::Cosine, weighted),
            (Metric::Mahalanobis, Options::default()),
            (Metric::JensenShannon, Options::default()),
        ] {
            let (distances, indices) = knn_with(data.slice(s![..;400]), &data, 1, metric, &options)?;
            assert_eq!(
                (distances.to_vec()?, indices.to_vec()?),
                (vec![0.0; 3], vec![0, 400, 800]),
                "{metric:?}"
            );
        }
    }

    fn no_queries_and_mistakes(device) {
        let x = device.ones::<f32>([4, 3])?;
        assert_eq!(knn(x.slice(s![..0]), &x, 2, Metric::Euclidean)?.1.shape(), [0, 2]);
        assert_eq!(knn(&x, x.slice(s![..0]), 0, Metric::Euclidean)?.1.shape(), [4, 0]);
        assert_error(
            knn(&x, &x, 5, Metric::Euclidean),
            ErrorKind::Value,
            &["knn", "k is 5", "4 rows", file!()],
        );
        assert_error(knn(&x, x.t(), 1, Metric::Euclidean), ErrorKind::Shape, &["3 and 4 features"]);
        assert_error(knn(x.expand_dims(0), &x, 1, Metric::Euclidean), ErrorKind::Shape, &["[1, 4, 3]"]);
    }

    fn no_neighbours_take_no_search(device) {
        let points = device.array(&[1.0_f32], [1, 1])?.broadcast_to([1_usize << 24, 1]);
        let (distances, indices) = knn(&points, &points, 0, Metric::Euclidean)?;
        assert_eq!([distances.shape(), indices.shape()], [[1 << 24, 0]; 2]);
    }
}
