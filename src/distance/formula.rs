//! Each metric as work on single points, a term for one feature of a pair, and a way to fold the terms.

use super::parameters::{self, fold, narrow, upload};
use super::pool::{Pool, Whitening};
use super::{Metric, Options, range};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, Site};
use crate::graph::Lazy;
use crate::graph::norms::PowerNorm;
use crate::op::Reducer;

/// The most features that an `f32` counts exactly.
const EXACT_COUNT: usize = 1 << 24;

/// A metric with its parameters.
#[derive(Clone)]
pub(super) struct Formula {
    metric: Metric,
    features: usize,
    /// The type of the distances.
    dtype: DType,
    /// Whether a weight is outside `f32`'s normal range.
    has_extreme_weight: bool,
    /// What each feature's term is multiplied by, in `f64`, as `[.., 1, features]`.
    weights: Option<Lazy>,
    /// The sum of the weights, which are 1 if there are none.
    total: f64,
    /// Powers of two that the points are multiplied by, to keep them in range. They broadcast as the weights do.
    scales: Option<Lazy>,
    whitening: Option<Whitening>,
    /// Whether a distance's last bits may not depend on the other points, as on tensor cores they do.
    uniform: bool,
}

/// Points as a [`Formula`] takes them.
#[derive(Clone)]
pub(super) struct Points {
    pub features: Lazy,
    /// What else the metric needs of each point. It has the same axes, the last perhaps of extent 1.
    extra: Option<Lazy>,
}

impl Points {
    /// `change` leaves the last axis alone.
    pub fn map(&self, change: impl Fn(&Lazy) -> Lazy) -> Self {
        Self { features: change(&self.features), extra: self.extra.as_ref().map(change) }
    }

    /// The same points, for several evaluations.
    pub fn evaluated(&self) -> Self {
        self.map(Lazy::evaluated)
    }

    fn extra(&self) -> &Lazy {
        self.extra.as_ref().unwrap_or(&self.features)
    }

    /// The extra, where it is one number for each point.
    fn summary(&self) -> Lazy {
        self.extra().then(|node| Ok(self.extra().reshape(&node.shape[..node.shape.len() - 1])))
    }
}

impl Formula {
    /// `sets` are all the points, each as `[.., points, features]`. `site` is blamed for a fault in their values,
    /// unless the caller evaluates them and so can take the blame itself.
    pub fn new(
        metric: Metric,
        options: &Options,
        sets: &[&Lazy],
        dtype: DType,
        site: Option<Site>,
    ) -> Result<Self> {
        use Metric::*;
        let first = sets[0].node()?;
        let (device, features) = (first.device()?, first.shape[first.shape.len() - 1]);
        parameters::check(metric, options, features)?;
        let metric = match metric {
            Minkowski(1.0) => Cityblock,
            Minkowski(2.0) => Euclidean,
            Minkowski(f64::INFINITY) => Chebyshev,
            _ => metric,
        };
        let weights = weights(metric, options, dtype);
        let mut formula = Self {
            metric,
            features,
            dtype,
            has_extreme_weight: weights.iter().flatten().any(|&w| w != 0.0 && !(w as f32).is_normal()),
            weights: weights.as_ref().map(|weights| upload(device, weights, &[1, features])),
            total: weights.as_ref().map_or(features as f64, |weights| weights.iter().sum()),
            scales: None,
            whitening: None,
            uniform: false,
        };
        match (metric, &formula.weights) {
            // A small weight can bring back a difference that overflowed, which one between halves does not.
            (Minkowski(_), Some(weights)) if first.dtype == DType::F64 => {
                let one = weights.constant(1.0);
                formula.scales = Some(weights.less(&one).select(&weights.constant(0.5), &one));
            }
            (SEuclidean, None) => {
                let pool = Pool::new(sets)?;
                let scales = pool.scales();
                formula.weights = Some(pool.variances(&scales).sqrt().reciprocal());
                formula.scales = Some(scales);
            }
            (Mahalanobis, _) => {
                let pool = Pool::new(sets)?;
                formula.whitening = Some(match &options.inverse_covariance {
                    Some(matrix) => pool.whitening_by(matrix)?,
                    None => pool.whitening(site)?,
                });
            }
            _ => {}
        }
        Ok(formula)
    }

    /// The same formula, for several evaluations.
    pub fn evaluated(self) -> Self {
        let [weights, scales] = [&self.weights, &self.scales].map(|part| part.as_ref().map(Lazy::evaluated));
        Self { weights, scales, whitening: self.whitening.map(Whitening::evaluated), ..self }
    }

    /// The same formula, by a slower method that gives equal pairs equal distances.
    pub fn uniform(&self) -> Self {
        Self { uniform: true, ..self.clone() }
    }

    /// The most that a distance can come out as, if another method gives `distances` for it.
    pub fn upper_bound(&self, distances: &Lazy) -> Lazy {
        let tolerance = if self.dtype == DType::F64 { 1e-12 } else { 1e-5 };
        let floor =
            if matches!(self.metric, Metric::Cosine | Metric::Correlation) { tolerance / 10.0 } else { 0.0 };
        distances * distances.constant(1.0 + 2.0 * tolerance) + distances.constant(2.0 * floor)
    }

    /// Does the work that each of `[.., points, features]` needs once. The result is stored, so that the pairs'
    /// terms are as few as can be.
    pub fn prepare(&self, points: &Lazy) -> Points {
        use Metric::*;
        let points = points.stored();
        let weighted =
            |values: &Lazy| self.weights.as_ref().map_or_else(|| values.clone(), |weights| values * weights);
        let sum = |values: &Lazy| fold(values, Reducer::Sum, 1, true);
        let (features, extra) = match (self.metric, &self.whitening) {
            (_, Some(Whitening { scales, origin, matrix, .. })) => {
                let x = points.cast(DType::F64) * scales;
                let near = (&x - origin).stored();
                (x, Some(fold(&(near.expand_dims(-2) * matrix.expand_dims(-3)), Reducer::Sum, 1, false)))
            }
            (Cosine | Correlation, _) => {
                let mut x = points.cast(DType::F64);
                if self.metric == Correlation {
                    x = range::moderated(&points);
                    // About one of its own features, a constant point is exactly 0 however its mean would round.
                    x = &x - narrow(&x, 1, 0, self.features.min(1));
                    x = &x - sum(&weighted(&x)) / x.constant(self.total);
                }
                (range::unit_vectors(&x, self.weights.as_ref().map(Lazy::sqrt).as_ref(), self.dtype), None)
            }
            (BrayCurtis, _) => {
                let reductions = range::reductions(&points, self.dtype).stored();
                (points.cast(self.dtype) * &reductions, Some(reductions))
            }
            (JensenShannon, _) => {
                let x = range::moderated(&points);
                let total = sum(&x);
                let has_negative = fold(&points.less(&points.constant(0.0)), Reducer::Max, 1, true);
                let is_invalid = total.equal(&x.constant(0.0)) | has_negative.cast(DType::Bool);
                (x / total, Some(is_invalid))
            }
            (Dice | Jaccard | RogersTanimoto | RussellRao | SokalSneath | Yule, _) => {
                // Russell-Rao counts where either point is false, which is then a sum with nothing to cancel.
                let truth = points.cast(DType::Bool);
                let truth = if self.metric == RussellRao { truth.bitwise_invert() } else { truth };
                (truth.clone(), Some(sum(&weighted(&truth.cast(DType::F64)))))
            }
            _ => match &self.scales {
                Some(scales) => ((points.cast(DType::F64) * scales).cast(self.dtype), None),
                None => return Points { features: points, extra: None },
            },
        };
        Points { features, extra }.map(Lazy::stored)
    }

    /// The distances between points that broadcast against each other, and have two axes of points.
    pub fn between(&self, u: &Points, v: &Points) -> Lazy {
        use Metric::*;
        let dtype = match self.metric {
            Minkowski(p) if self.weights.is_none() => PowerNorm::new(p, self.dtype).dtype,
            Minkowski(_) | Mahalanobis | JensenShannon => DType::F64,
            _ if self.has_extreme_weight => DType::F64,
            _ => self.dtype,
        };
        let (x, y) = (u.features.cast(dtype), v.features.cast(dtype));
        let gap = || if self.uniform { &x - &y } else { x.separation(&y) };
        let number = |value: f64| x.constant(value);
        let weights = |change: fn(&Lazy) -> Lazy| {
            self.weights.as_ref().map(|weights| change(weights).cast(dtype).stored().expand_dims(-2))
        };
        let scaled =
            |terms: Lazy, change| if let Some(weights) = weights(change) { terms * weights } else { terms };
        let weighted = |terms: Lazy| scaled(terms, Lazy::clone);
        let sum = |terms: Lazy| fold(&terms, Reducer::Sum, 1, false);
        let distances = match self.metric {
            Euclidean => fold(&scaled(gap(), Lazy::sqrt), Reducer::Norm, 1, false),
            SEuclidean => fold(&weighted(gap()), Reducer::Norm, 1, false),
            // The weight comes first, since a square can leave the range where the weighted square does not.
            SqEuclidean if self.weights.is_some() => {
                let gap = gap();
                sum(weighted(gap.clone()) * gap)
            }
            SqEuclidean => sum(gap().square()),
            Cityblock => sum(weighted(gap().abs())),
            Chebyshev => {
                let counted = |kept: Lazy| kept.cast(DType::Bool).select(&gap().abs(), &number(0.0));
                fold(&weights(Lazy::sign).map_or_else(|| gap().abs(), counted), Reducer::Max, 1, false)
            }
            Minkowski(p) => self.minkowski(PowerNorm::new(p, dtype), &gap()),
            Mahalanobis => {
                let whitening = self.whitening.as_ref().expect("`new` gives this metric one");
                whitening.distances(&sum((&x - &y) * (u.extra() - v.extra())))
            }
            Cosine | Correlation if self.features == 0 => sum(gap()).cast(dtype) * number(f64::NAN),
            // Between unit vectors, this is 1 - u·v with nothing left to cancel.
            Cosine | Correlation => (sum(gap().square()).cast(dtype) * number(0.5)).minimum(&number(2.0)),
            Canberra => {
                // The halves of large features have the same ratio, and a sum that does not overflow.
                let scale = (x.abs() + y.abs()).isinf().select(&number(0.5), &number(1.0));
                let (x, y) = (&x * &scale, &y * scale);
                let size = x.abs() + y.abs();
                sum(weighted(x.separation(&y).abs() / size.equal(&number(0.0)).select(&number(1.0), &size)))
            }
            BrayCurtis => {
                // Each point is reduced by its own factor already, and the ratio needs both at one scale.
                let (x, y) = (&x * v.extra().cast(dtype), &y * u.extra().cast(dtype));
                // Two sums as one, since a pairwise loop has one fold.
                let sums = sum(weighted(x.separation(&y).abs()).complex(&weighted((&x + &y).abs())));
                sums.real() / sums.imag()
            }
            JensenShannon => {
                // Half of a subnormal sum could round to 0.
                let both = &x + &y;
                let entropy = |p: &Lazy| p.equal(&number(0.0)).select(p, &(p * ((p + p) / &both).log()));
                let root = (sum(entropy(&x) + entropy(&y)).maximum(&number(0.0)) * number(0.5)).sqrt();
                (u.summary() | v.summary()).select(&number(f64::INFINITY), &root)
            }
            Hamming => {
                let differs = x.not_equal(&y);
                let count = sum(weights(Lazy::clone)
                    .map_or_else(|| differs.clone(), |weights| differs.select(&weights, &number(0.0))));
                count.cast(dtype) / number(self.total)
            }
            Dice | Jaccard | RogersTanimoto | RussellRao | SokalSneath | Yule => self.of_counts(u, v),
        };
        if distances.node().is_ok_and(|node| node.dtype == self.dtype) {
            distances
        } else {
            distances.cast(self.dtype)
        }
    }

    fn minkowski(&self, norm: PowerNorm, gaps: &Lazy) -> Lazy {
        let mut terms = norm.terms(gaps);
        if let Some(weights) = &self.weights {
            let factors = norm.factors(weights);
            let factors = self.scales.iter().fold(factors, |factors, scales| factors / norm.terms(scales));
            terms = terms * factors.stored().expand_dims(-2);
        }
        norm.finish(&fold(&terms, norm.reducer(), 1, false))
    }

    /// A boolean metric.
    fn of_counts(&self, u: &Points, v: &Points) -> Lazy {
        let (in_u, in_v) = (u.summary(), v.summary());
        let number = |value: f64| Lazy::scalar(Scalar::new(value));
        let (tf, ft) = if let Some(weights) = &self.weights {
            let only = |x: &Lazy, y: &Lazy| x.greater(y).select(&weights.expand_dims(-2), &number(0.0));
            let terms = only(&u.features, &v.features).complex(&only(&v.features, &u.features));
            let sums = fold(&terms, Reducer::Sum, 1, false);
            (sums.real(), sums.imag())
        } else {
            // Whole numbers are exact, so one count gives the others. As a sum of squares it can use tensor cores.
            let dtype = if self.features <= EXACT_COUNT { DType::F32 } else { DType::F64 };
            let gaps = u.features.cast(dtype).separation(&v.features.cast(dtype));
            let unequal = fold(&gaps.square(), Reducer::Sum, 1, false);
            let tf = (&unequal + &in_u - &in_v) * number(0.5);
            (tf.clone(), unequal - tf)
        };
        let (n, unequal, tt) = (number(self.total), &tf + &ft, &in_u - &tf);
        let twice = |x: &Lazy| x + x;
        let or_zero = |part: &Lazy, whole: Lazy| part.equal(&number(0.0)).select(part, &(part / whole));
        match self.metric {
            Metric::Dice => &unequal / (twice(&tt) + &unequal),
            Metric::Jaccard => or_zero(&unequal, tt + &unequal),
            Metric::RogersTanimoto => twice(&unequal) / (n + &unequal),
            Metric::RussellRao => (in_u + ft) / n,
            Metric::SokalSneath => twice(&unequal) / (tt + twice(&unequal)),
            _ => or_zero(&twice(&(&tf * &ft)), tt * (n - &in_u - &ft) + &tf * &ft),
        }
    }
}

/// What the options say that each feature's term is multiplied by.
fn weights(metric: Metric, options: &Options, dtype: DType) -> Option<Vec<f64>> {
    use Metric::*;
    if let Some(variances) = &options.variances {
        return Some(variances.iter().map(|variance| variance.sqrt().recip()).collect());
    }
    let mut weights = options.weights.clone()?;
    if !matches!(metric, Euclidean | SqEuclidean | Cityblock | Chebyshev | Minkowski(_) | Canberra) {
        // Only their ratios matter. At this size they lift subnormal terms, and their sums and products are in range.
        range::rescale(&mut weights, if dtype == DType::F64 { 32 } else { 16 });
    }
    Some(weights)
}
