//! Exact nearest neighbours, without the matrix of distances.
//!
//! The data is cut into groups of consecutive points. A query's `k` nearest points lie in the `k` groups whose own
//! nearest points are nearest, so one pass keeps a minimum for each group, and only those groups are looked at again.

use super::formula::{Formula, Points};
use super::parameters::narrow;
use super::{Metric, Options, all_pairs, check_shapes};
use crate::array::{Array, Operand};
use crate::dtype::{DType, Element, Scalar, Widen};
use crate::error::{Result, Site, ensure};
use crate::graph::arrange::{concat, integer};
use crate::graph::order::Sorted;
use crate::graph::statistics::Slices;
use crate::graph::{Lazy, data, evaluate};
use crate::layout::{Axes, View};
use crate::op::Reducer;

/// The most distances that are stored at a time. Queries are taken in bands that keep to it.
const BAND_DISTANCES: usize = 1 << 25;

/// The fewest points in a group: the rows of a GPU's tile.
const LEAST_GROUP: usize = 128;

/// A row up to this long is quicker to sort than to group.
const SHORT_ROW: usize = 256;

/// The distances from each row of `queries` to its `k` nearest rows of `data`, nearest first, and those rows' indices.
///
/// Shapes `[m, features]` and `[n, features]` give `[m, k]` twice. The search is exact, to the accuracy of
/// [`cdist`](super::cdist), and does not store the `[m, n]` distances. Of equal distances the lower index comes first,
/// and NaN comes last.
///
/// ```
/// # use cuarray::prelude::*;
/// let device = Device::cpu();
/// let data = device.array(&[5.0_f32, 1.0, 9.0, 3.0], [4, 1])?;
/// let (distances, indices) = knn(device.array(&[4.0], [1, 1])?, &data, 3, Metric::Euclidean)?;
/// assert_eq!((distances.to_vec()?, indices.to_vec()?), (vec![1.0, 1.0, 3.0], vec![0, 3, 1]));
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// If an input does not have two axes, the numbers of features differ, `k` is greater than `n`, or the metric's
/// parameter is not valid.
#[track_caller]
#[doc(alias = "kneighbors")]
pub fn knn<T: Widen>(
    queries: impl Operand<T>,
    data: impl Operand<T>,
    k: usize,
    metric: Metric,
) -> Result<(Array<T::Wide>, Array<i64>)> {
    Site::here("knn")
        .blame(|| search(&queries.into_expr().lazy, &data.into_expr().lazy, k, metric, &Options::default()))
}

/// [`knn`] with weights or another parameter of the metric.
///
/// # Errors
/// Also if the options do not fit the metric or the number of features.
#[track_caller]
pub fn knn_with<T: Widen>(
    queries: impl Operand<T>,
    data: impl Operand<T>,
    k: usize,
    metric: Metric,
    options: &Options,
) -> Result<(Array<T::Wide>, Array<i64>)> {
    Site::here("knn_with")
        .blame(|| search(&queries.into_expr().lazy, &data.into_expr().lazy, k, metric, options))
}

fn search<D: Element>(
    queries: &Lazy,
    points: &Lazy,
    k: usize,
    metric: Metric,
    options: &Options,
) -> Result<(Array<D>, Array<i64>)> {
    let [distances, indices] = nearest(queries, points, k, metric, options, D::DTYPE)?;
    Ok((Array::new(data(&distances)?), Array::new(data(&indices)?)))
}

fn nearest(
    queries: &Lazy,
    points: &Lazy,
    k: usize,
    metric: Metric,
    options: &Options,
    dtype: DType,
) -> Result<[Lazy; 2]> {
    let (ours, theirs) = (&queries.node()?.shape, &points.node()?.shape);
    ensure!(
        ours.len() == 2 && theirs.len() == 2,
        Shape,
        "shapes {ours:?} and {theirs:?} must both be [rows, features]"
    );
    check_shapes(ours, theirs)?;
    let (m, n, features) = (ours[0], theirs[0], ours[1]);
    ensure!(k <= n, Value, "k is {k}, but the data has only {n} rows");
    let formula = Formula::new(metric, options, &[queries, points], dtype)?;
    if k == 0 {
        let device = queries.node()?.device()?;
        return Ok([dtype, DType::I64].map(|dtype| Lazy::full(device, &[m, 0], Scalar::new(0).cast(dtype))));
    }
    let formula = formula.evaluated();
    let (queries, points) = (formula.prepare(queries).evaluated(), formula.prepare(points).evaluated());

    // Larger groups leave fewer minima to choose from, but more points to look at again, at a cost for each feature.
    let group = (n / (k * (1 + features / 8))).isqrt().next_power_of_two().max(LEAST_GROUP);
    let is_grouped = is_worth_grouping(n, k, group);
    let stored = if is_grouped { n / group + (k + 1) * group } else { n };
    let thickness = (BAND_DISTANCES / stored).max(1);
    let (mut distances, mut indices) = (Vec::new(), Vec::new());
    for start in (0..m.max(1)).step_by(thickness) {
        let band = queries.map(|part| narrow(part, 2, start, thickness.min(m - start)));
        let found = if is_grouped {
            by_groups(&formula, &band, &points, k, group)?
        } else {
            least(&all_pairs(&formula, &band, &points).stored(), k)?
        };
        // The first `k` of a sort are a view, which would keep all of it alive.
        let mut roots = [found.values.copy().node()?.clone(), found.positions.copy().node()?.clone()];
        evaluate(&mut roots)?;
        let [values, positions] = roots.map(Lazy::from);
        distances.push(values);
        indices.push(positions);
    }
    let joined = |bands: &[Lazy]| if let [only] = bands { Ok(only.clone()) } else { concat(bands, 0) };
    Ok([joined(&distances)?, joined(&indices)?])
}

/// The `k` nearest points of each query, by way of groups of `group` points.
fn by_groups(formula: &Formula, queries: &Points, points: &Points, k: usize, group: usize) -> Result<Sorted> {
    let n = points.features.node()?.shape[0];
    let grouped = points.map(|part| split(part, 0, group));
    let minima = minima(&all_pairs(formula, &grouped, queries), 1)?.view(|from| View::permute(from, &[1, 0]));
    let members = |best: &Lazy| {
        let queries = queries.map(|part| part.expand_dims(1).expand_dims(1));
        formula.between(&queries, &grouped.map(|part| part.take(best, 0, None)))
    };
    let rest = all_pairs(formula, queries, &points.map(|part| narrow(part, 2, n - n % group, n % group)));
    least_of_groups(&minima, group, members, &rest, k)
}

/// The `k` least of each row of a stored matrix. Groups make short work of a long row here too.
fn least(values: &Lazy, k: usize) -> Result<Sorted> {
    let len = values.node()?.shape[1];
    let group = (len / k).isqrt().next_power_of_two();
    if len <= SHORT_ROW || !is_worth_grouping(len, k, group) {
        return values.top(k, -1, false);
    }
    let grouped = split(values, 1, group);
    let members = |best: &Lazy| grouped.take_along_axis(&best.expand_dims(-1), 1, None);
    least_of_groups(
        &minima(&grouped, 2)?,
        group,
        members,
        &narrow(values, 1, len - len % group, len % group),
        k,
    )
}

/// Whether a row's best groups are a small part of it.
fn is_worth_grouping(len: usize, k: usize, group: usize) -> bool {
    4 * k <= len / group
}

/// The `k` least of each row, given the `minima` of its whole groups and the `rest` of its values. `members` takes
/// `[rows, k]` numbers of groups, and gives their values as `[rows, k, group]`.
fn least_of_groups(
    minima: &Lazy,
    group: usize,
    members: impl Fn(&Lazy) -> Lazy,
    rest: &Lazy,
    k: usize,
) -> Result<Sorted> {
    let (rows, groups) = (minima.node()?.shape[0], minima.node()?.shape[1]);
    // In rising order, so that the candidates are too and the first of equals wins.
    let best = least(minima, k)?.positions.stored().sorted(-1)?.values.stored();
    let mut candidates = members(&best).stored().reshape(&[rows, k * group]);
    if rest.node()?.size() > 0 {
        candidates = concat(&[candidates, rest.clone()], 1)?;
    }
    let Sorted { values, positions } = least(&candidates, k)?;
    let positions = positions.stored();
    let slot = &positions / integer(group);
    let chosen = best.take_along_axis(&slot.minimum(&integer(k - 1)), -1, None);
    let number = slot.less(&integer(k)).select(&chosen, &integer(groups));
    Ok(Sorted { values, positions: (number - slot) * integer(group) + positions })
}

/// Turns an axis of a matrix into two: its whole groups, and their members.
fn split(matrix: &Lazy, axis: usize, group: usize) -> Lazy {
    matrix.then(|node| {
        let groups = node.shape[axis] / group;
        let shape = [&node.shape[..axis], &[groups, group], &node.shape[axis + 1..]].concat();
        Ok(narrow(matrix, 2 - axis, 0, groups * group).reshape(&shape))
    })
}

/// NaN only where all the values are, since it sorts last.
fn minima(values: &Lazy, axis: isize) -> Result<Lazy> {
    Ok(Slices::new(values, &axis.into_list(), true)?.extremum(Reducer::Min)?.stored())
}
