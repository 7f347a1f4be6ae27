//! The loop shapes, at the sizes and layouts where a device changes strategy.

use cuarray::prelude::*;
use cuarray::{Element, ErrorKind};
use ndarray::{ArrayD, Axis, Dimension, IxDyn, Slice};

use crate::support::{assert_agrees, assert_error, assert_same, random, upload};

/// Small whole numbers, so that sums are exact in any order and extrema tie.
fn whole<T: Element>(seed: u64, shape: &[usize]) -> ArrayD<T> {
    random::<f64>(seed, shape, -50.0, 50.0).mapv(|x| T::from_f64(x.round()))
}

/// Calls `reduce` with the values of each result, in row-major order.
fn reduced<T: Copy, U>(host: &ArrayD<T>, axes: &[usize], reduce: impl Fn(&[T]) -> U) -> ArrayD<U> {
    let kept: Vec<usize> = (0..host.ndim()).filter(|axis| !axes.contains(axis)).collect();
    let shape: Vec<usize> = kept.iter().map(|&axis| host.shape()[axis]).collect();
    let len: usize = axes.iter().map(|&axis| host.shape()[axis]).product();
    let values: Vec<T> = host.view().permuted_axes([&kept, axes].concat()).iter().copied().collect();
    let results = (0..shape.iter().product()).map(|i| reduce(&values[i * len..][..len])).collect();
    ArrayD::from_shape_vec(shape, results).unwrap()
}

fn first_greatest(values: &[f32]) -> i64 {
    (0..values.len()).fold(0, |best, i| if values[i] > values[best] { i } else { best }) as i64
}

fn variance(values: &[f32]) -> f64 {
    let mean = values.iter().map(|&x| f64::from(x)).sum::<f64>() / values.len() as f64;
    values.iter().map(|&x| (f64::from(x) - mean).powi(2)).sum::<f64>() / values.len() as f64
}

fn within<T: Into<f64>>(tolerance: f64) -> impl Fn(T, &f64) -> bool {
    move |found, wanted| (found.into() - wanted).abs() <= tolerance * wanted.abs()
}

/// Checks a reducer of each kind, all in one pass.
fn check_reductions(x: &Expr<f32>, host: &ArrayD<f32>, axes: &[usize]) -> Result<()> {
    println!("shape {:?}, strides {:?}, axes {axes:?}", host.shape(), host.strides());
    let list: Vec<isize> = axes.iter().map(|&axis| axis as isize).collect();
    let list = list.as_slice();
    let (sum, min, argmax, var) = eval((x.sum(list), x.min(list), x.argmax(list), x.var(list, 0)))?;
    assert_same(&sum, &reduced(host, axes, |values| values.iter().sum()));
    assert_same(&min, &reduced(host, axes, |values| values.iter().copied().fold(f32::INFINITY, f32::min)));
    assert_same(&argmax, &reduced(host, axes, first_greatest));
    assert_agrees(&var, &reduced(host, axes, variance), within(1e-5));
    Ok(())
}

tests! {
    fn map_covers_every_length(device) {
        for len in [0, 1, 7, 1023, 1024, 1025, 300_001] {
            let (a, b) = (whole::<f32>(1, &[len]), whole::<f32>(2, &[len]));
            assert_same(&(upload(device, &a)? * 3.0 + upload(device, &b)?), &(&a * 3.0 + &b));
        }
    }

    fn map_broadcasts_rows_and_columns(device) {
        for [rows, columns] in [[1000, 3], [70, 63], [70, 64], [5, 1024], [3, 1500]] {
            let (x, row, column) = (whole::<i32>(1, &[rows, columns]), whole(2, &[columns]), whole(3, &[rows, 1]));
            let found = upload(device, &x)? * (upload(device, &row)? + 1) - upload(device, &column)? * 2;
            assert_same(&found, &(&x * &(&row + 1) - &column * 2));
        }
    }

    fn map_reads_transposed_operands(device) {
        for shape in [&[3, 700][..], &[700, 3], &[65, 33], &[100, 131], &[70, 5, 67], &[2, 3, 2, 3, 50]] {
            let a = whole::<i16>(1, shape).reversed_axes();
            let b = whole::<i16>(2, a.shape());
            assert_same(&(upload(device, &a.t())?.t() - upload(device, &b)?), &(&a - &b));
        }
    }

    fn map_reads_stepped_operands(device) {
        let host = whole::<f64>(1, &[9, 700]);
        let x = upload(device, &host)?;
        for step in [-1, 1, 2, 3, 4, 5] {
            let wanted = host.slice_axis(Axis(1), Slice::new(0, None, step));
            let wanted = wanted.slice_axis(Axis(0), Slice::new(1, None, 2));
            assert_same(&(x.slice(s![1..;2, ..;step]) + 1.0), &(&wanted + 1.0));
        }
    }

    fn map_stores_several_results(device) {
        let host = whole::<f32>(1, &[2500]);
        let x = upload(device, &host)?;
        let twice = &x * 2.0;
        let (twice, square, narrow) = eval((&twice, twice.square(), x.astype::<f16>().astype::<i8>()))?;
        assert_same(&twice, &(&host * 2.0));
        assert_same(&square, &host.mapv(|x| 4.0 * x * x));
        assert_same(&narrow, &host.mapv(|x| x as i8));
    }

    fn reduce_over_every_subset_of_axes(device) {
        let host = whole::<f32>(1, &[5, 3, 37, 18]);
        let x = upload(device, &host)?;
        for subset in 0..16 {
            let axes: Vec<usize> = (0..4).filter(|axis| subset >> axis & 1 == 1).collect();
            check_reductions(&x, &host, &axes)?;
            check_reductions(&x.t(), &host.clone().reversed_axes(), &axes)?;
        }
    }

    fn reduce_at_each_change_of_strategy(device) {
        let shapes = [
            [1, 140_000, 1], [1100, 3, 1], [70, 31, 1], [70, 32, 1], [3, 1025, 1], [1, 45_000, 3], [2, 100, 15],
            [2, 100, 16], [1, 9000, 16], [1, 33, 8200], [1, 300, 515], [3, 2, 700],
        ];
        for shape in shapes {
            let host = whole::<f32>(1, &shape);
            check_reductions(&*upload(device, &host)?, &host, &[1])?;
        }
    }

    fn reduce_over_empty_axes(device) {
        for rows in [1, 2, 100] {
            let x = device.zeros::<f32>([rows, 0])?;
            assert_eq!(x.sum(1).to_vec()?, vec![0.0; rows]);
            assert_eq!(x.t().prod(0).to_vec()?, vec![1.0; rows]);
            assert_eq!(x.sum(0).to_vec()?, []);
        }
    }

    fn take_along_each_axis(device) {
        for shape in [[50, 3], [50, 700], [4, 1100]] {
            let host = whole::<f32>(1, &shape);
            let x = upload(device, &host)?;
            for axis in 0..2 {
                let extent = shape[axis] as f64;
                let indices = random::<i32>(2, &[400], -extent, extent);
                let wrapped: Vec<usize> = indices.iter().map(|i| i.rem_euclid(extent as i32) as usize).collect();
                let (taken, wanted) = (x.take(upload(device, &indices)?, axis as isize), host.select(Axis(axis), &wrapped));
                assert_same(&taken, &wanted);
                assert_same(&taken.sum(1), &wanted.sum_axis(Axis(1)));
            }
        }
    }

    fn take_reports_an_index_out_of_range(device) {
        let indices = ArrayD::from_shape_fn(IxDyn(&[5000]), |at| if at.slice() == [4321] { -8_i64 } else { 6 });
        let taken = device.zeros::<u8>([7])?.take(upload(device, &indices)?, 0);
        assert_error(taken.eval(), ErrorKind::Index, &["index -8", "size 7"]);
    }
}
