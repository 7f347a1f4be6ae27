//! Reductions of all of a `cdist` or `pdist`, and several at once, which must not store it either.

use cuarray::prelude::*;
use cuarray::{Element, ErrorKind, Float, Widen, explain};
use ndarray::{Array1, Array2};

use crate::support::{assert_error, upload};

/// Enough for a million pairs, in `pdist` too.
const POINTS: usize = 1450;

#[track_caller]
fn lean<T: Element>(reduced: Expr<T>) -> Result<Vec<T>> {
    let plan = reduced.explain()?;
    assert!(plan.temporary_bytes() < 200 * POINTS, "{plan}");
    reduced.to_vec()
}

#[track_caller]
fn assert_close<T: Into<f64>>(found: Vec<T>, expected: &[f64], tolerance: f64) {
    let found: Vec<f64> = found.into_iter().map(T::into).collect();
    let agree =
        found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= tolerance * expected);
    assert!(agree && found.len() == expected.len(), "{found:?}, expected {expected:?}");
}

/// Whole numbers on a line, with many ties. The extremes are far from the start.
fn line(len: usize, step: usize) -> Vec<f64> {
    (0..len).map(|i| if i < 40 { 300 + i * 2 } else { i * step % 701 } as f64).collect()
}

fn column<T: Element>(device: &Device, values: &[f64]) -> Result<Array<T>> {
    upload(device, &Array2::from_shape_fn((values.len(), 1), |(i, _)| T::from_f64(values[i])))
}

fn gaps(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().flat_map(|u| b.iter().map(move |v| (u - v).abs())).collect()
}

/// The first position of the least, or with a `sign` of -1 the greatest, of what is not NaN.
fn position(values: &[f64], sign: f64) -> i64 {
    let least = values.iter().fold(f64::INFINITY, |least, x| least.min(x * sign));
    values.iter().position(|x| x * sign == least).unwrap() as i64
}

fn variance(values: &[f64]) -> f64 {
    Array1::from_iter(values.iter().copied().filter(|x| !x.is_nan())).var(1.0)
}

/// The distances are `offset` and a little more.
fn check_variance<T: Float + Widen<Wide = T> + Into<f64>>(
    device: &Device,
    offset: f64,
    tolerance: f64,
) -> Result<()> {
    let (a, b) = (line(POINTS, 3), Vec::from_iter(line(750, 5).iter().map(|x| -x)));
    let far = column::<T>(device, &a)? + T::from_f64(offset);
    let distances = cdist(far.eval()?, column::<T>(device, &b)?, Metric::Cityblock);
    assert_close(lean(distances.var(.., 1))?, &[variance(&gaps(&a, &b))], tolerance);
    assert_close(lean((distances * T::from_f64(0.0) + T::from_f64(0.1)).std(.., 0))?, &[0.0], 0.0);
    Ok(())
}

tests! {
    fn positions_norms_and_products(device) {
        let (a, b) = (line(POINTS, 3), Vec::from_iter(line(750, 5).iter().map(|x| x * 2.0 + 1.0)));
        let (distances, all) = (cdist(column::<f32>(device, &a)?, column(device, &b)?, Metric::Euclidean), gaps(&a, &b));
        assert_eq!(lean(distances.argmin(..))?, [position(&all, 1.0)]);
        assert_eq!(lean(distances.argmax(keep(..)))?, [position(&all, -1.0)]);
        assert_eq!(lean(distances.t().argmin(..))?, [position(&gaps(&b, &a), 1.0)]);
        assert_close(lean(distances.norm(..))?, &[all.iter().map(|x| x * x).sum::<f64>().sqrt()], 1e-6);
        let farthest = all.iter().filter(|&&x| x > 1398.0).count() as i32;
        assert_close(lean(where_(distances.greater(1398.0), 2.0_f32, 1.0).prod(..))?, &[2_f64.powi(farthest)], 0.0);
    }

    fn variances_whatever_the_mean(device) {
        check_variance::<f32>(device, 1e7, 1e-5)?;
        check_variance::<f64>(device, 1e15, 1e-10)?;
    }

    fn nan_in_batches(device) {
        let (mut a, b) = (line(POINTS, 3), line(750, 5));
        (a[0], a[900], a[901]) = (f64::NAN, f64::NAN, f64::NAN);
        let (u, v) = (column::<f32>(device, &a)?.reshape([2, POINTS / 2, 1]), column::<f32>(device, &b)?);
        let (distances, all) = (cdist(&u, &v, Metric::Cityblock), gaps(&a, &b));
        let (first, second) = all.split_at(all.len() / 2);
        assert_eq!(lean(distances.argmax([1, 2]))?, [0, (900 - POINTS as i64 / 2) * 750]);
        assert_eq!(lean(distances.nanargmin([1, 2]))?, [position(first, 1.0), position(second, 1.0)]);
        assert_eq!(lean(distances.nanargmax(..))?, [position(&all, -1.0)]);
        assert_close(lean(distances.nanvar([1, 2], 1))?, &[variance(first), variance(second)], 1e-5);
        // A row of NaN does not tie with infinite distances.
        assert_eq!(lean((&distances + f32::INFINITY).nanargmin(..))?, [750]);
        assert_error((distances * f32::NAN).nanargmin(..).eval(), ErrorKind::Value, &["only NaN"]);
    }

    fn condensed(device) {
        let mut x = line(POINTS, 3);
        let above = |x: &[f64]| Vec::from_iter((0..POINTS).flat_map(|i| gaps(&x[i..=i], &x[i + 1..])));
        let (distances, all) = (pdist(column::<f32>(device, &x)?, Metric::Euclidean), above(&x));
        assert_eq!(lean(distances.argmin(0))?, [position(&all, 1.0)]);
        assert_eq!(lean(distances.argmax(..))?, [position(&all, -1.0)]);
        assert_eq!(lean(distances.less(2.0).sum(..))?, [all.iter().filter(|&&x| x < 2.0).count() as i64]);
        assert_close(lean(distances.mean(..))?, &[all.iter().sum::<f64>() / all.len() as f64], 1e-6);
        assert_close(lean(distances.var(.., 1))?, &[variance(&all)], 1e-5);
        assert_eq!(distances.min(keep(0)).shape()?, [1]);
        // Against other data, and through a view, it is the vector.
        let stored = distances.eval()?;
        assert_eq!((&distances - &stored).abs().max(..).item()?, 0.0);
        assert_eq!(distances.flip(0).argmax(0).item()?, stored.flip(0).argmax(0).item()?);
        // A result in a later band, after work with another reduction.
        let place = all.len() - 1000;
        let (i, j) = (0..POINTS).flat_map(|i| (i + 1..POINTS).map(move |j| (i, j))).nth(place).unwrap();
        let mut apart = x.clone();
        (apart[i], apart[j]) = (-1e4, 1e4);
        let wide = pdist(column::<f64>(device, &apart)?, Metric::Euclidean);
        assert_eq!(lean((&wide - wide.mean(..)).argmax(0))?, [place as i64]);
        x[7] = f64::NAN;
        let spoilt = pdist(column::<f32>(device, &x)?, Metric::Euclidean);
        assert_eq!(lean(spoilt.argmin(0))?, [6]);
        assert_eq!(lean((spoilt.abs() - spoilt).nanmax(0))?, [0.0]);
    }

    fn against_a_reduction_of_its_own(device) {
        let (a, b) = (line(POINTS, 3), line(750, 5));
        let distances = cdist(column::<f32>(device, &a)?, column(device, &b)?, Metric::Euclidean);
        let soft_count = |&u: &f64| {
            let row = Array1::from(gaps(&[u], &b));
            (row[position(row.as_slice().unwrap(), 1.0) as usize] - &row).exp().sum()
        };
        let found = lean((distances.min(keep(1)) - &distances).exp().sum(1))?;
        assert_close(found, &Vec::from_iter(a.iter().map(soft_count)), 1e-5);
        assert_close(lean((&distances - distances.mean(..)).square().mean(..))?, &[variance(&gaps(&a, &b))], 1e-5);
    }

    fn several_reductions_at_once(device) {
        let (a, b) = (line(400, 3), Vec::from_iter(line(410, 5).iter().map(|x| x + 0.5)));
        let (u, v) = (column::<f32>(device, &a)?, column::<f32>(device, &b)?);
        let each = |a: &[f64], b: &[f64], reduce: fn(Vec<f64>) -> f64| Vec::from_iter(a.iter().map(|&u| reduce(gaps(&[u], b))));
        let least = |line: Vec<f64>| line.into_iter().fold(f64::INFINITY, f64::min);
        let distances = || cdist(&u, &v, Metric::Cityblock);
        let shared = distances();
        for (rows, columns) in [(shared.clone(), shared.clone()), (shared.abs(), shared.clone()), (distances(), distances())] {
            let both = (rows.min(1), columns.min(0));
            let plan = explain(both.clone())?;
            assert!(plan.temporary_bytes() == 0, "{plan}");
            let (rows, columns) = eval(both)?;
            assert_close(rows.to_vec()?, &each(&a, &b, least), 0.0);
            assert_close(columns.to_vec()?, &each(&b, &a, least), 0.0);
        }
        let ratio = |line: Vec<f64>| line.iter().map(|x| x * x).sum::<f64>() / line.iter().sum::<f64>();
        assert_close(lean(shared.square().sum(1) / shared.sum(1))?, &each(&a, &b, ratio), 1e-6);
    }
}
