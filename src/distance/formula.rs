//! Each metric as work on single points, a term for one feature of a pair, and a way to fold the terms.

use super::parameters::{self, fold, narrow, upload};
use super::{Metric, Options};
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::graph::Lazy;
use crate::op::Reducer;

/// The most features that an `f32` counts exactly.
const EXACT_COUNT: usize = 1 << 24;

/// The greatest whole exponent that is quicker by multiplication.
const MOST_FACTORS: f64 = 64.0;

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
    /// `Mahalanobis`'s matrix, and a point near the others.
    whitening: Option<(Lazy, Lazy)>,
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
    /// `sets` are all the points, each as `[.., points, features]`.
    pub fn new(metric: Metric, options: &Options, sets: &[&Lazy], dtype: DType) -> Result<Self> {
        let first = sets[0].node()?;
        let (device, features) = (first.device()?, first.shape[first.shape.len() - 1]);
        parameters::check(metric, options, features)?;
        let per_feature = |values: &Vec<f64>| upload(device, values, &[1, features]);
        let total = options.weights.as_ref().map_or(features as f64, |weights| weights.iter().sum());
        let weights = options.weights.as_ref().map(per_feature);
        let has_extreme_weight =
            options.weights.iter().flatten().any(|&w| w != 0.0 && !(w as f32).is_normal());
        let mut formula = Self {
            metric,
            features,
            dtype,
            has_extreme_weight,
            weights,
            total,
            whitening: None,
            uniform: false,
        };
        match metric {
            Metric::Minkowski(1.0) => formula.metric = Metric::Cityblock,
            Metric::Minkowski(2.0) => formula.metric = Metric::Euclidean,
            Metric::Minkowski(f64::INFINITY) => formula.metric = Metric::Chebyshev,
            Metric::SEuclidean => {
                let variances = options.variances.as_ref().map(per_feature);
                formula.weights =
                    Some(variances.map_or_else(|| parameters::variances(sets), Ok)?.reciprocal());
            }
            Metric::Mahalanobis => {
                let given =
                    options.inverse_covariance.as_ref().map(|matrix| upload(device, matrix, &[features; 2]));
                let matrix = given.map_or_else(|| parameters::inverse_covariance(sets, features), Ok)?;
                let zero = matrix.constant(0.0);
                let origin =
                    if first.size() > 0 { narrow(sets[0], 2, 0, 1).cast(DType::F64) } else { zero.clone() };
                formula.whitening = Some((matrix, origin.isfinite().select(&origin, &zero)));
            }
            _ => {}
        }
        Ok(formula)
    }

    /// The same formula, for several evaluations.
    pub fn evaluated(self) -> Self {
        let whitening = self.whitening.map(|(matrix, origin)| (matrix.evaluated(), origin));
        Self { weights: self.weights.as_ref().map(Lazy::evaluated), whitening, ..self }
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
            (_, Some((matrix, origin))) => {
                let near = (points.cast(DType::F64) - origin).stored();
                (points, Some(fold(&(near.expand_dims(-2) * matrix.expand_dims(-3)), Reducer::Sum, 1, false)))
            }
            (Cosine | Correlation, _) => {
                let mut x = points.cast(DType::F64);
                if self.metric == Correlation {
                    // About one of its own features, a constant point is exactly 0 however its mean would round.
                    x = &x - narrow(&x, 1, 0, self.features.min(1));
                    x = &x - sum(&weighted(&x)) / x.constant(self.total);
                }
                if let Some(weights) = &self.weights {
                    x = x * weights.sqrt();
                }
                // A division for each point is quicker than one for each feature, but a tiny `f64` has no reciprocal.
                let norm = fold(&x, Reducer::Norm, 1, true);
                let unit = if self.dtype == DType::F64 { x / norm } else { x * norm.reciprocal() };
                (unit.cast(self.dtype), None)
            }
            (JensenShannon, _) => {
                let x = points.cast(DType::F64);
                let (total, zero) = (sum(&x), x.constant(0.0));
                let is_invalid =
                    total.equal(&zero) | fold(&x.less(&zero), Reducer::Max, 1, true).cast(DType::Bool);
                (x / total, Some(is_invalid))
            }
            (Dice | Jaccard | RogersTanimoto | RussellRao | SokalSneath | Yule, _) => {
                // Russell-Rao counts where either point is false, which is then a sum with nothing to cancel.
                let truth = points.cast(DType::Bool);
                let truth = if self.metric == RussellRao { truth.bitwise_invert() } else { truth };
                (truth.clone(), Some(sum(&weighted(&truth.cast(DType::F64)))))
            }
            _ => (points, None),
        };
        Points { features, extra }.map(Lazy::stored)
    }

    /// The distances between points that broadcast against each other, and have two axes of points.
    pub fn between(&self, u: &Points, v: &Points) -> Lazy {
        use Metric::*;
        let dtype = match self.metric {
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
            |terms: Lazy, change| weights(change).map_or_else(|| terms.clone(), |weights| &terms * weights);
        let weighted = |terms: Lazy| scaled(terms, Lazy::clone);
        let sum = |terms: Lazy| fold(&terms, Reducer::Sum, 1, false);
        let distances = match self.metric {
            Euclidean | SEuclidean => fold(&scaled(gap(), Lazy::sqrt), Reducer::Norm, 1, false),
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
            Minkowski(p) => sum(weighted(power(&gap().abs(), p))).power(&number(p.recip())),
            Mahalanobis => sum((&x - &y) * (u.extra() - v.extra())).sqrt(),
            // Between unit vectors, this is 1 - u·v with nothing left to cancel.
            Cosine | Correlation => (sum(gap().square()).cast(dtype) * number(0.5)).minimum(&number(2.0)),
            Canberra => {
                let size = x.abs() + y.abs();
                sum(weighted(gap().abs() / size.equal(&number(0.0)).select(&number(1.0), &size)))
            }
            BrayCurtis => {
                // Two sums as one, since a pairwise loop has one fold.
                let sums = sum(weighted(gap().abs()).complex(&weighted((&x + &y).abs())));
                sums.real() / sums.imag()
            }
            JensenShannon => {
                let mean = (&x + &y) * number(0.5);
                let entropy = |p: &Lazy| p.equal(&number(0.0)).select(p, &(p * (p / &mean).log()));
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
        distances.cast(self.dtype)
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

fn power(base: &Lazy, p: f64) -> Lazy {
    match p {
        1.0 => base.clone(),
        _ if p.fract() != 0.0 || p > MOST_FACTORS => base.power(&base.constant(p)),
        _ if p % 2.0 == 0.0 => power(base, p / 2.0).square(),
        _ => power(base, p - 1.0) * base,
    }
}
