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
/// SciPy: `KDTree(data).query(queries, k)`.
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
/// ```
/// # use cuarray::prelude::*;
/// use cuarray::distance::{Options, knn_with};
/// let data = Device::cpu().array(&[1.0_f32, 0.0, 0.0, 3.0], [2, 2])?;
/// let origin = Device::cpu().zeros::<f32>([1, 2])?;
/// let (distances, indices) = knn_with(&origin, &data, 2, Metric::Cityblock, &Options::default().weights([10.0, 1.0]))?;
/// assert_eq!((distances.to_vec()?, indices.to_vec()?), (vec![3.0, 10.0], vec![1, 0]));
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// If the options do not fit the metric or the number of features, and as for [`knn`].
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
    let formula = Formula::new(metric, options, &[queries, points], dtype, None)?;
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
        let [values, positions] = if is_grouped {
            checked_groups(&formula, &band, &points, k, group)?
        } else {
            evaluated(least(&all_pairs(&formula.uniform(), &band, &points).stored(), k)?)?
        };
        distances.push(values);
        indices.push(positions);
    }
    let joined = |bands: &[Lazy]| if let [only] = bands { Ok(only.clone()) } else { concat(bands, 0) };
    Ok([joined(&distances)?, joined(&indices)?])
}

/// Evaluates the values and positions into buffers of their own. The first `k` of a sort are a view, which would keep
/// all of it alive.
fn evaluated(found: Sorted) -> Result<[Lazy; 2]> {
    let mut roots = [found.values.copy().node()?.clone(), found.positions.copy().node()?.clone()];
    evaluate(&mut roots)?;
    Ok(roots.map(Lazy::from))
}

/// [`by_groups`] by the quickest method, and again by a uniform one for the queries where rounding may have chosen
/// between groups that tie.
fn checked_groups(
    formula: &Formula,
    queries: &Points,
    points: &Points,
    k: usize,
    group: usize,
) -> Result<[Lazy; 2]> {
    let minima = Lazy::from(data(&group_minima(formula, queries, points, group)?)?);
    let mut found = evaluated(by_groups(formula, queries, points, &minima, k, group)?)?;
    let is_close = minima.less_equal(&formula.upper_bound(&narrow(&found[0], 1, k - 1, 1)));
    let is_doubtful = Slices::new(&is_close, &1.into_list(), false)?.sum().greater(&integer(k));
    let is_doubtful = Lazy::from(data(&is_doubtful)?);
    let count = is_doubtful.count_true()?;
    if count > 0 {
        let rows = Lazy::from(data(&is_doubtful.true_positions(count))?);
        let (formula, queries) =
            (formula.uniform(), queries.map(|part| part.take(&rows, 0, None)).evaluated());
        let minima = group_minima(&formula, &queries, points, group)?;
        let again = evaluated(by_groups(&formula, &queries, points, &minima, k, group)?)?;
        for (all, some) in found.iter_mut().zip(again) {
            all.put(rows.clone(), some, 0, Site::here("knn"))?;
        }
    }
    Ok(found)
}

/// The distance from each query to the nearest point of each whole group of `group` points.
fn group_minima(formula: &Formula, queries: &Points, points: &Points, group: usize) -> Result<Lazy> {
    let grouped = points.map(|part| split(part, 0, group));
    Ok(minima(&all_pairs(formula, &grouped, queries), 1)?.view(|from| View::permute(from, &[1, 0])))
}

/// The `k` nearest points of each query, given its [`group_minima`].
fn by_groups(
    formula: &Formula,
    queries: &Points,
    points: &Points,
    minima: &Lazy,
    k: usize,
    group: usize,
) -> Result<Sorted> {
    let features = points.features.node()?;
    let (rows, n) = (minima.node()?.shape[0], features.shape[0]);
    let numbers = Lazy::position(features.device()?, &[n], [0].into_iter().collect());
    // One kernel works out all the candidates, so that equal points among them tie exactly.
    let candidates = |best: &Lazy| {
        if n.is_multiple_of(group) {
            let queries = queries.map(|part| part.expand_dims(1).expand_dims(1));
            let members = points.map(|part| split(part, 0, group).take(best, 0, None));
            return Ok(formula.between(&queries, &members).stored().reshape(&[rows, k * group]));
        }
        let picks = with_rest(&numbers.broadcast_to(&[rows, n]), best, group)?;
        let members = points.map(|part| part.take(&picks, 0, None));
        Ok(formula.between(&queries.map(|part| part.expand_dims(1)), &members).stored())
    };
    least_of_groups(minima, group, candidates, k)
}

/// The `k` least of each row of a stored matrix. Groups make short work of a long row here too.
fn least(values: &Lazy, k: usize) -> Result<Sorted> {
    let len = values.node()?.shape[1];
    let group = (len / k).isqrt().next_power_of_two();
    if len <= SHORT_ROW || !is_worth_grouping(len, k, group) {
        return values.top(k, -1, false);
    }
    least_of_groups(&minima(&split(values, 1, group), 2)?, group, |best| with_rest(values, best, group), k)
}

/// Of each row, the members of the groups that `best` numbers, and then the values that are in no whole group.
fn with_rest(values: &Lazy, best: &Lazy, group: usize) -> Result<Lazy> {
    let (rows, len, k) = (values.node()?.shape[0], values.node()?.shape[1], best.node()?.shape[1]);
    let members = split(values, 1, group).take_along_axis(&best.expand_dims(-1), 1, None);
    let members = members.stored().reshape(&[rows, k * group]);
    match len % group {
        0 => Ok(members),
        rest => concat(&[members, narrow(values, 1, len - rest, rest)], 1),
    }
}

/// Whether a row's best groups are a small part of it.
fn is_worth_grouping(len: usize, k: usize, group: usize) -> bool {
    4 * k <= len / group
}

/// The `k` least of each row, given the `minima` of its whole groups. `candidates` takes `[rows, k]` numbers of groups,
/// and gives values as [`with_rest`] does.
fn least_of_groups(
    minima: &Lazy,
    group: usize,
    candidates: impl Fn(&Lazy) -> Result<Lazy>,
    k: usize,
) -> Result<Sorted> {
    let groups = minima.node()?.shape[1];
    // In rising order, so that the candidates are too and the first of equals wins.
    let best = least(minima, k)?.positions.stored().sorted(-1)?.values.stored();
    let Sorted { values, positions } = least(&candidates(&best)?, k)?;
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
