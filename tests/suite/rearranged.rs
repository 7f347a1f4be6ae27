//! Transposes, rolls, padding, takes and puts that are large enough for the CPU's routes for them.

use cuarray::prelude::*;
use cuarray::{Element, ErrorKind, PadMode};
use ndarray::{Array2, ArrayD, Axis, Dimension, IxDyn};

use crate::support::{assert_error, assert_same, random, upload};

fn transposes<T: Element>(device: &Device) -> Result<()> {
    for shape in [[2, 70], [16, 16], [17, 33], [131, 67], [70, 259]] {
        let host = random::<T>(1, &shape, 0.0, 250.0);
        let x = upload(device, &host)?;
        assert_same(&concat([x.t()], 0), &host.t());
        let mut flipped = host.t();
        flipped.invert_axis(Axis(1));
        assert_same(&concat([x.t().flip(1)], 0), &flipped);
    }
    Ok(())
}

/// Where a position from outside `0..len` reads.
fn source(mode: PadMode<i32>, at: isize, len: isize) -> Option<usize> {
    let mirrored = |period: isize, last: isize| at.rem_euclid(period).min(last - at.rem_euclid(period));
    let inside = match mode {
        PadMode::Edge => at.clamp(0, len - 1),
        PadMode::Reflect => mirrored(2 * len - 2, 2 * len - 2),
        PadMode::Symmetric => mirrored(2 * len, 2 * len - 1),
        PadMode::Wrap => at.rem_euclid(len),
        _ => at,
    };
    (0..len).contains(&inside).then_some(inside as usize)
}

fn padded(x: &ArrayD<i32>, widths: &[(usize, usize)], mode: PadMode<i32>) -> ArrayD<i32> {
    let shape = Vec::from_iter(x.shape().iter().zip(widths).map(|(n, (before, after))| before + n + after));
    ArrayD::from_shape_fn(shape, |mut at| {
        for (axis, at) in at.slice_mut().iter_mut().enumerate() {
            match source(mode, *at as isize - widths[axis].0 as isize, x.shape()[axis] as isize) {
                Some(inside) => *at = inside,
                None => return -1,
            }
        }
        x[at]
    })
}

const MODES: [PadMode<i32>; 5] =
    [PadMode::Constant(-1), PadMode::Edge, PadMode::Reflect, PadMode::Symmetric, PadMode::Wrap];

tests! {
    fn transposes_of_each_width_have_their_edges(device) {
        transposes::<u8>(device)?;
        transposes::<i16>(device)?;
        transposes::<f32>(device)?;
        transposes::<f64>(device)?;
    }

    fn padding_of_large_arrays(device) {
        // The second has too few elements for all its pieces, and the last goes round more than once.
        type Case = (&'static [usize], &'static [(usize, usize)]);
        let cases: [Case; 4] = [
            (&[190, 211], &[(3, 1), (2, 5)]),
            (&[21, 22, 23], &[(1, 2), (2, 1), (1, 1)]),
            (&[20_000], &[(19_999, 0)]),
            (&[3, 2500], &[(7, 8), (0, 1)]),
        ];
        for (shape, widths) in &cases[..if device.is_cuda() { 1 } else { 4 }] {
            let host = random::<i32>(2, shape, 0.0, 1e6);
            let x = upload(device, &host)?;
            for mode in MODES {
                assert_same(&x.pad_with(*widths, mode), &padded(&host, widths, mode));
            }
        }
    }

    fn a_stencil_over_padding(device) {
        let host = random::<i32>(3, &[200, 301], 0.0, 1e6);
        let (wide, expected) = (upload(device, &host)?.t().pad(1), padded(&host.t().to_owned(), &[(1, 1); 2], PadMode::Constant(-1)));
        let expected = expected.mapv(|x| x.max(0));
        let sum = wide.slice(s![2.., 1..-1]) + wide.slice(s![1..-1, ..-2]).flip(0) * 3;
        #[allow(clippy::reversed_empty_ranges)]
        let (flipped, shifted) = (expected.slice(ndarray::s![1..-1;-1, ..-2]), expected.slice(ndarray::s![2.., 1..-1]));
        assert_same(&sum, &(&shifted + &flipped * 3));
    }

    fn rolls_of_large_arrays(device) {
        let host = random::<i32>(4, &[150, 203], 0.0, 1e6);
        let x = upload(device, &host)?;
        for shift in [0, 1, -1, 77, 202] {
            let back = |at: usize, len: isize| (at as isize - shift).rem_euclid(len) as usize;
            let expected = Array2::from_shape_fn((150, 203), |(i, j)| host[[back(i, 150), back(j, 203)]]);
            assert_same(&x.roll(shift, [0, 1]), &expected);
            assert_same(&x.roll(shift, [0, 1]).slice(s![..;-1, 1..;2]), &expected.slice(ndarray::s![..;-1, 1..;2]));
        }
        let bad = x.roll(1, 1).take(device.arange(1, 151, 1)?, 0);
        assert_error(bad.eval(), ErrorKind::Index, &["index 150"]);
    }

    fn takes_from_wide_rows_and_large_tables(device) {
        for (shape, count) in [([3, 1500], 1100), ([2, 900], 2500), ([1, 600_000], 3000)] {
            let (host, indices) = (random::<i32>(5, &shape, 0.0, 1e6), random::<u32>(6, &[count], 0.0, shape[1] as f64));
            let picks = Vec::from_iter(indices.iter().map(|&index| index as usize));
            assert_same(&upload(device, &host)?.take(upload(device, &indices)?, 1), &host.select(Axis(1), &picks));
        }
    }

    fn the_last_put_wins_along_each_axis(device) {
        for (shape, axis) in [([50, 90], 0), ([90, 50], 1), ([1, 70], 0)] {
            let indices = random::<u8>(7, &[3000], 0.0, shape[axis] as f64);
            let mut taken = shape;
            taken[axis] = indices.len();
            // Transposed values are walked in tiles.
            let values = random::<i32>(8, &[taken[1], taken[0]], 0.0, 1e6);
            let mut expected = ArrayD::zeros(IxDyn(&shape));
            for (&index, line) in indices.iter().zip(values.t().axis_iter(Axis(axis))) {
                expected.index_axis_mut(Axis(axis), index.into()).assign(&line);
            }
            let mut x = device.zeros::<i32>(shape)?;
            x.put(upload(device, &indices)?, upload(device, &values)?.t(), axis)?;
            assert_same(&x, &expected);
        }
    }

    fn add_at_of_wide_slices(device) {
        // Fewer positions than indices, more, one that takes too many of the indices to be gathered, and columns.
        for (extent, crowd, axis) in [(400, 0, 0), (700, 0, 0), (400, 200, 0), (400, 0, 1)] {
            let mut indices = random::<u16>(9, &[530], 1.0, extent as f64);
            indices.iter_mut().take(crowd).for_each(|index| *index = 1);
            let mut values = Array2::from_shape_fn((530, 1999), |(i, j)| ((i * 7 + j) % 101) as f32);
            // The padding of a group reads the slice of the least index.
            values[[indices.iter().position(|index| Some(index) == indices.iter().min()).unwrap(), 5]] = f32::NAN;
            let turned = |x: &Expr<f32>| x.permute_dims([axis, 1 - axis]);
            let mut x = concat([turned(&*device.full([extent, 1999], -0.0)?)], 0).eval()?;
            x.add_at(upload(device, &indices)?, turned(&*upload(device, &values)?), axis)?;
            let mut expected = Array2::zeros((extent, 1999));
            indices.iter().zip(values.rows()).for_each(|(&index, row)| expected.row_mut(index.into()).scaled_add(1.0, &row));
            let found = turned(&x).to_vec()?;
            let differs = |(found, wanted): (&f32, &f32)| found != wanted && !(found.is_nan() && wanted.is_nan());
            assert_eq!(found.iter().zip(expected.as_slice().unwrap()).position(differs), None, "{extent}, {crowd}, {axis}");
            assert!(found[0].is_sign_negative(), "an element that no index names keeps its bits");
        }
    }

    fn the_last_put_wins_among_the_results_of_a_fold(device) {
        let places = device.arange(0_i64, 200_000, 1)?;
        let mut x = device.zeros::<i64>([4])?;
        x.put(&places % 4, places.expand_dims(1).broadcast_to([200_000, 8]).max(1), 0)?;
        assert_eq!(x.to_vec()?, [199_996, 199_997, 199_998, 199_999]);
    }
}
