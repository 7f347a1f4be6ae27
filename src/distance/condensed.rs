//! The distances within one set of points, as the part of their matrix above the diagonal, row by row.

use super::formula::Formula;
use super::parameters::narrow;
use super::{Metric, Options, all_pairs};
use crate::array::{Expr, Operand};
use crate::dtype::{DType, Element, Scalar, Widen};
use crate::error::{Result, Site, ensure, error};
use crate::graph::Lazy;
use crate::graph::arrange::{concat, integer};
use crate::layout::{Dims, Layout, View, checked_size};

/// The triangle is cut from this many bands of the matrix at most, none thinner than `THINNEST_BAND` rows. Each
/// starts at the diagonal, so little is worked out twice and the whole matrix is never stored.
const MOST_BANDS: usize = 16;
const THINNEST_BAND: usize = 512;

/// Likewise for the matrix that is made from a vector, where a device does that in bands.
const SQUARE_BANDS: usize = 16;
const THINNEST_SQUARE_BAND: usize = 64;

/// The sides of such matrices: enough to repay the bands, and few enough that the size of the vector's windows fits.
const BANDED_SIDES: std::ops::Range<usize> = 256..1 << (usize::BITS / 3 - 1);

/// The distance between each two rows of `x`, in the order (0, 1), (0, 2), .., (1, 2), ..
///
/// Shape `[n, features]` gives `[n * (n - 1) / 2]`. Types and accuracy are those of [`cdist`](super::cdist).
/// A long result is not stored if it is only reduced, as in `pdist(..).max(..)`.
///
/// SciPy: `distance.pdist(x, metric)`.
///
/// ```
/// # use cuarray::prelude::*;
/// let x = Device::cpu().array(&[0.0_f32, 1.0, 5.0], [3, 1])?;
/// assert_eq!(pdist(&x, Metric::Euclidean).to_vec()?, [1.0, 5.0, 4.0]);
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// When evaluated: if `x` does not have two axes, or the metric's parameter is not valid.
#[track_caller]
pub fn pdist<T: Widen>(x: impl Operand<T>, metric: Metric) -> Expr<T::Wide> {
    let (x, site) = (x.into_expr().lazy, Site::here("pdist"));
    Expr::new("pdist", Lazy::attempt(|| condensed(&x, metric, &Options::default(), T::Wide::DTYPE, site)))
}

/// [`pdist`] with weights or another parameter of the metric.
///
/// SciPy: `distance.pdist(x, metric, w=w)`, or with `V` or `VI`.
///
/// ```
/// # use cuarray::prelude::*;
/// use cuarray::distance::{Options, pdist_with};
/// let x = Device::cpu().array(&[0.0_f32, 1.0, 5.0], [3, 1])?;
/// let options = Options::default().weights([4.0]); // it weighs the square
/// assert_eq!(pdist_with(&x, Metric::Euclidean, &options).to_vec()?, [2.0, 10.0, 8.0]);
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// When evaluated: if the options do not fit the metric or the number of features, and as for [`pdist`].
#[track_caller]
pub fn pdist_with<T: Widen>(x: impl Operand<T>, metric: Metric, options: &Options) -> Expr<T::Wide> {
    let (x, site) = (x.into_expr().lazy, Site::here("pdist_with"));
    Expr::new("pdist_with", Lazy::attempt(|| condensed(&x, metric, options, T::Wide::DTYPE, site)))
}

/// Turns [`pdist`]'s vector into the symmetric matrix with zeros on its diagonal, or a square matrix into that vector.
///
/// Only the part of a matrix above its diagonal is read, as with SciPy's `checks=False`.
///
/// SciPy: `distance.squareform(x, checks=False)`.
///
/// ```
/// # use cuarray::prelude::*;
/// use cuarray::distance::squareform;
/// let matrix = squareform(Device::cpu().array(&[1, 5, 4], [3])?);
/// assert_eq!(matrix.to_vec()?, [0, 1, 5, 1, 0, 4, 5, 4, 0]);
/// assert_eq!(squareform(matrix).to_vec()?, [1, 5, 4]);
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// When evaluated: if `x` is neither a square matrix nor a vector of length `n * (n - 1) / 2`.
#[track_caller]
pub fn squareform<T: Element>(x: impl Operand<T>) -> Expr<T> {
    let x = x.into_expr().lazy;
    let other_form = x.then(|node| match node.shape[..] {
        [len] => square(&x, len),
        [rows, columns] if rows == columns => above_diagonal(&x),
        ref shape => Err(error!(Shape, "shape {shape:?} is neither a vector nor a square matrix")),
    });
    Expr::new("squareform", other_form)
}

fn condensed(x: &Lazy, metric: Metric, options: &Options, dtype: DType, site: Site) -> Result<Lazy> {
    let shape = &x.node()?.shape;
    let [n, _] = shape[..] else { return Err(error!(Shape, "shape {shape:?} must be [rows, features]")) };
    let formula = Formula::new(metric, options, &[x], dtype, Some(site))?;
    let points = formula.prepare(x);
    let thickness = n.div_ceil(MOST_BANDS).max(THINNEST_BAND);
    let bands = (0..n.max(1)).step_by(thickness).map(|start| {
        let from_start = |len: usize| points.map(|part| narrow(part, 2, start, len.min(n - start)));
        all_pairs(&formula, &from_start(thickness), &from_start(n))
    });
    let bands: Vec<_> = bands.collect();
    Ok(concat(&bands.iter().map(above_diagonal).collect::<Result<Vec<_>>>()?, 0)?.standing_for(&bands))
}

/// How many entries above the diagonal the rows before `row` have, in a matrix of `columns` columns.
fn before(row: &Lazy, columns: usize) -> Lazy {
    (row * (integer(2 * columns) - integer(1) - row)).bitwise_right_shift(&integer(1))
}

/// The matrix is no taller than it is wide.
fn above_diagonal(matrix: &Lazy) -> Result<Lazy> {
    let node = matrix.node()?;
    let (rows, columns) = (node.shape[0], node.shape[1]);
    let place = Lazy::iota(node.device()?, rows * columns - rows * (rows + 1) / 2);
    // The row is the root of a quadratic. Its discriminant is exact, and far enough from the next square to be rounded.
    let width = integer(2 * columns) - integer(1);
    let root = (width.square() - &place * integer(8)).cast(DType::F64).sqrt();
    let row = ((width.cast(DType::F64) - &root) * root.constant(0.5)).cast(DType::I64);
    let index = place + (&row + integer(1)) * integer(columns) - before(&(&row + integer(1)), columns);
    Ok(matrix.reshape(&[rows * columns]).take(&index, 0, None))
}

fn square(vector: &Lazy, len: usize) -> Result<Lazy> {
    let node = vector.node()?;
    let device = node.device()?;
    let n = (2 * len).isqrt() + 1;
    ensure!(checked_size(&[n, n - 1])? == 2 * len, Shape, "length {len} is not n * (n - 1) / 2 for any n");
    let zero = Scalar::new(0).cast(node.dtype);
    if len == 0 {
        return Ok(Lazy::full(device, &[1, 1], zero));
    }
    if device.copies_in_bands() && BANDED_SIDES.contains(&n) {
        return square_in_bands(&vector.stored(), n);
    }
    Ok(on_diagonal(vector, &Lazy::iota(device, n), n))
}

/// The block of the `n` by `n` matrix that has these rows, and the same columns.
fn on_diagonal(vector: &Lazy, columns: &Lazy, n: usize) -> Lazy {
    let rows = columns.expand_dims(1);
    let (low, high) = (rows.minimum(columns), rows.maximum(columns));
    // On the diagonal this is the place before the row's first, which is in range if negatives count from the end.
    let place = before(&low, n) + high - &low - integer(1);
    rows.equal(columns).select(&vector.constant(0), &vector.take(&place, 0, None))
}

/// To the right of a band's block on the diagonal, each row is a run of the vector. Those runs are the columns below
/// the block too.
fn square_in_bands(vector: &Lazy, n: usize) -> Result<Lazy> {
    let (all_rows, thickness) =
        (Lazy::iota(vector.node()?.device()?, n), n.div_ceil(SQUARE_BANDS).max(THINNEST_SQUARE_BAND));
    let mut parts = Vec::new();
    for start in (0..n).step_by(thickness) {
        let end = n.min(start + thickness);
        let rows = narrow(&all_rows, 1, start, end - start);
        let mut place = |block: Lazy, row: usize, column: usize| -> Result<()> {
            let (shape, strides) = (block.node()?.shape.clone(), Dims::from([n as isize, 1]));
            parts.push((block, Layout { shape, strides, offset: (row * n + column) as isize }));
            Ok(())
        };
        place(on_diagonal(vector, &rows, n), start, start)?;
        if end < n {
            let windows = vector.view(|shape| Ok(View::windows(shape[0], n - end)));
            let runs =
                windows.take(&(before(&rows, n) + integer(end - 1) - &rows).stored(), 0, None).stored();
            place(runs.view(|shape| View::permute(shape, &[1, 0])), end, start)?;
            place(runs, start, end)?;
        }
    }
    Ok(Lazy::assemble(&[n, n], parts))
}
