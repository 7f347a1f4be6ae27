//! Exact nearest neighbours, without the matrix of distances.
//!
//! The data is cut into groups of consecutive points. A query's `k` nearest points lie in the `k` groups whose own
//! nearest points are nearest, so one pass keeps a minimum for each group, and only those groups are looked at again.

use super::formula::{Formula, Points};
use super::parameters::narrow;
use super::{Metric, Options, all_pairs, check_shapes};
use crate::array::{Array, Operand};
use crate::device::lists;
use crate::dtype::{DType, Element, Scalar, Widen};
use crate::error::{Result, Site, ensure};
use crate::graph::arrange::{concat, integer};
use crate::graph::order::{Groups, Sorted};
use crate::graph::statistics::Slices;
use crate::graph::{Lazy, data, evaluate, fetch};
use crate::layout::{Axes, View};
use crate::plan::Pairwise;

/// The most distances that are stored at a time. Queries are taken in bands that keep to it.
const BAND_DISTANCES: usize = 1 << 25;

/// The fewest points in a group: the rows of a GPU's tile.
const LEAST_GROUP: usize = 128;

/// With more data than this, the groups are visited in order, so that each is read from memory once.
const CACHED_BYTES: usize = 32 << 20;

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
    let size = (n / (k * (1 + features / 8))).isqrt().next_power_of_two().max(LEAST_GROUP);
    let groups = Groups { size, greatest: false };
    if !groups.pay(n, k) {
        return exhaustively(&formula, &queries, &points, k);
    }
    in_bands(&queries, n / size + (k + 1) * size, |band| checked_groups(&formula, band, &points, k, groups))
}

/// Joins what `search` finds for bands of the queries, each of which makes it store `stored` distances.
fn in_bands(
    queries: &Points,
    stored: usize,
    search: impl Fn(&Points) -> Result<[Lazy; 2]>,
) -> Result<[Lazy; 2]> {
    let (m, thickness) = (queries.features.node()?.shape[0], (BAND_DISTANCES / stored).max(1));
    let (mut distances, mut indices) = (Vec::new(), Vec::new());
    for start in (0..m.max(1)).step_by(thickness) {
        let [values, positions] =
            search(&queries.map(|part| narrow(part, 2, start, thickness.min(m - start))))?;
        distances.push(values);
        indices.push(positions);
    }
    let joined = |bands: &[Lazy]| if let [only] = bands { Ok(only.clone()) } else { concat(bands, 0) };
    Ok([joined(&distances)?, joined(&indices)?])
}

/// Looks at all of a query's distances. One kernel works them out by a uniform method, so equal points tie exactly.
fn exhaustively(formula: &Formula, queries: &Points, points: &Points, k: usize) -> Result<[Lazy; 2]> {
    let (formula, n) = (formula.uniform(), points.features.node()?.shape[0]);
    in_bands(queries, n, |band| evaluated(all_pairs(&formula, band, points).stored().top(k, -1, false)?))
}

/// Evaluates the values and positions into buffers of their own. The first `k` of a sort are a view, which would keep
/// all of it alive.
fn evaluated(found: Sorted) -> Result<[Lazy; 2]> {
    let mut roots = [found.values.copy().node()?.clone(), found.positions.copy().node()?.clone()];
    evaluate(&mut roots)?;
    Ok(roots.map(Lazy::from))
}

/// [`by_groups`] by the quickest method, and again for the queries where rounding may have chosen between groups that
/// tie.
fn checked_groups(
    formula: &Formula,
    queries: &Points,
    points: &Points,
    k: usize,
    groups: Groups,
) -> Result<[Lazy; 2]> {
    let minima = group_minima(formula, queries, points, groups)?.evaluated();
    let found = evaluated(by_groups(formula, queries, points, &minima, [k, k], groups)?)?;
    let shape = &points.features.node()?.shape;
    if shape[1] <= Pairwise::UNIFORM_FEATURES {
        return Ok(found);
    }
    let is_close = minima.less_equal(&formula.upper_bound(&narrow(&found[0], 1, k - 1, 1)));
    let close = fetch::<i64>(&Slices::new(&is_close, &1.into_list(), false)?.sum())?;
    let mut doubtful = lists::with_room::<i64>(close.len())?;
    doubtful.extend((0..).zip(&close).filter(|&(_, &count)| count as usize > k).map(|(row, _)| row));
    let Some(most) = doubtful.iter().map(|&row| close[row as usize] as usize).max() else { return Ok(found) };
    let device = minima.node()?.device()?;
    let rows = Lazy::list(device, &doubtful);
    let queries = queries.map(|part| part.take(&rows, 0, None)).evaluated();
    // A few more groups are quick to look at. Many are ties.
    let again = if most <= 2 * k {
        let minima = minima.take(&rows, 0, None).stored();
        evaluated(by_groups(formula, &queries, points, &minima, [most, k], groups)?)?
    } else {
        exhaustively(formula, &queries, points, k)?
    };
    let mut sources = lists::collect((0..close.len()).map(|row| row as i64))?;
    doubtful.iter().zip(close.len() as i64..).for_each(|(&row, source)| sources[row as usize] = source);
    let sources = Lazy::list(device, &sources);
    let merged = |part: usize| {
        concat(&[found[part].clone(), again[part].clone()], 0).map(|both| both.take(&sources, 0, None))
    };
    evaluated(Sorted { values: merged(0)?, positions: merged(1)? })
}

/// The distance from each query to the nearest point of each whole group.
fn group_minima(formula: &Formula, queries: &Points, points: &Points, groups: Groups) -> Result<Lazy> {
    let grouped = points.map(|part| groups.split(part, 0));
    Ok(groups.extrema(&all_pairs(formula, &grouped, queries), 1)?.view(|from| View::permute(from, &[1, 0])))
}

/// The `k` nearest points of each query in its `picked` best groups, given its [`group_minima`].
fn by_groups(
    formula: &Formula,
    queries: &Points,
    points: &Points,
    minima: &Lazy,
    [picked, k]: [usize; 2],
    groups: Groups,
) -> Result<Sorted> {
    let features = points.features.node()?;
    let (rows, n) = (minima.node()?.shape[0], features.shape[0]);
    let last = Lazy::full(features.device()?, &[rows, 1], Scalar::new((n / groups.size) as i64));
    let candidates = |best: &Lazy| {
        let rest = n % groups.size;
        let wanted = if rest > 0 { concat(&[best.clone(), last.clone()], 1)?.stored() } else { best.clone() };
        let distances = to_members(formula, queries, points, &wanted, groups.size)?;
        let whole = distances.reshape(&[rows, wanted.node()?.shape[1] * groups.size]);
        Ok(narrow(&whole, 1, 0, picked * groups.size + rest))
    };
    groups.top(minima, candidates, [picked, k])
}

/// The distances from each query to the members of its row of `groups`, as `[rows, groups, members]`. Members past the
/// end repeat the last point. One kernel works them all out, so that equal points tie exactly.
fn to_members(
    formula: &Formula,
    queries: &Points,
    points: &Points,
    groups: &Lazy,
    group: usize,
) -> Result<Lazy> {
    let (features, shape) = (points.features.node()?, &groups.node()?.shape);
    let members = Lazy::position(features.device()?, &[group], [0].into_iter().collect());
    let between = |queries: Points, groups: &Lazy| {
        let picks =
            (groups.expand_dims(-1) * integer(group) + &members).minimum(&integer(features.shape[0] - 1));
        formula.between(
            &queries.map(|part| part.expand_dims(-2)),
            &points.map(|part| part.take(&picks, 0, None)),
        )
    };
    if features.size() * features.dtype.size() <= CACHED_BYTES {
        return Ok(between(queries.map(|part| part.expand_dims(1)), groups).stored());
    }
    let sorted = |keys: &Lazy| keys.reshape(&[shape[0] * shape[1]]).cast(DType::U32).sorted(0);
    let shaped = |values: &Lazy| values.stored().reshape(shape);
    let visits = sorted(groups)?.map(shaped);
    let askers = (&visits.positions / integer(shape[1])).stored();
    let distances = between(queries.map(|part| part.take(&askers, 0, None)), &visits.values.cast(DType::I64));
    let places = shaped(&sorted(&visits.positions)?.positions);
    Ok(distances.stored().reshape(&[shape[0] * shape[1], group]).take(&places, 0, None).stored())
}
