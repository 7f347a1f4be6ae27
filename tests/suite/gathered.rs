//! The distance from each point to chosen others, which fuses a `take` into a reduction.

use cuarray::prelude::*;
use cuarray::{ErrorKind, Integer};
use ndarray::{Array2, Ix2, Zip};

use crate::support::{assert_agrees, assert_error, random, upload, with_peak};

fn differences<I: Integer>(table: &Expr<f32>, neighbours: &Expr<I>) -> Result<Expr<f32>> {
    Ok(table.take(neighbours, 0) - table.slice(s![..neighbours.shape()?[0], NewAxis]))
}

/// The first `rows` of `len` points have `picks` neighbours each. Negative indices count from the end.
fn check<I: Integer + Into<i64>>(
    device: &Device,
    len: usize,
    [rows, picks, features]: [usize; 3],
) -> Result<()> {
    // A short random run, repeated, fills a large table quickly. Its length is prime, so no two rows are equal.
    let run = random::<f32>(1, &[100_003], 100.0, 101.0).into_raw_vec_and_offset().0;
    let mut values = run.repeat((len * features).div_ceil(run.len()));
    values.truncate(len * features);
    let table = device.array(&values, [len, features])?;
    let host = Array2::from_shape_vec((len, features), values).unwrap();
    let chosen =
        random::<I>(2, &[rows, picks], -(len as f64), len as f64).into_dimensionality::<Ix2>().unwrap();

    let expected = Zip::indexed(&chosen).map_collect(|(i, _), &other| {
        let other = host.row(other.into().rem_euclid(len as i64) as usize);
        host.row(i).iter().zip(other).map(|(&u, &v)| f64::from(u - v).powi(2)).sum::<f64>().sqrt()
    });
    let distances = differences(&table, &*upload(device, &chosen)?)?.square().sum(-1).sqrt();
    let plan = distances.explain()?;
    assert_eq!((plan.kernels(), plan.temporary_bytes()), (1, 0), "{plan}");
    assert_agrees(&distances, &expected, |found, expected| {
        (f64::from(found) - expected).abs() <= 1e-6 * expected
    });
    Ok(())
}

tests! {
    fn match_ndarray(device) {
        for sizes in [[1, 1, 1], [50, 7, 3], [33, 5, 130], [20, 50, 784], [3, 2, 5001]] {
            check::<i32>(device, 50, sizes)?;
        }
        check::<i64>(device, 50, [50, 7, 3])?;
        check::<i64>(device, 50, [20, 50, 784])?;
    }

    #[gpu_only]
    fn with_a_table_larger_than_the_cache(device) {
        check::<i32>(device, 40_000, [401, 203, 784])?;
        check::<i64>(device, 100_000, [1001, 203, 301])?;
    }

    fn powers_of_two_cost_what_square_does(device) {
        let gaps = differences(&*device.ones([5, 4])?, &*device.zeros::<i32>([5, 3])?)?;
        let plan = |squares: Expr<f32>| squares.sum(-1).sqrt().explain().map(|plan| plan.to_string());
        assert_eq!(plan(gaps.powi(2))?, plan(gaps.square())?);
        assert_eq!(plan(gaps.pow(2.0))?, plan(gaps.square())?);
    }

    fn a_bad_neighbour_is_an_error(device) {
        let mut chosen = Array2::<i32>::zeros((20, 50));
        chosen[[19, 49]] = 50;
        let distances =
            differences(&*device.ones([50, 784])?, &*upload(device, &chosen)?)?.square().sum(-1).sqrt();
        assert_error(distances.eval(), ErrorKind::Index, &["take", "index 50", "size 50"]);
    }

    #[alone]
    fn take_no_memory_but_the_result(device) {
        let (table, neighbours) = (device.ones([100, 784])?, device.zeros::<i32>([100, 50])?);
        let (_, taken) = with_peak(device, || differences(&table, &neighbours)?.square().sum(-1).sqrt().eval())?;
        assert!(taken < 1 << 20, "took {taken} bytes; the differences would take 15 MB");
    }
}
