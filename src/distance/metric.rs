//! The metrics, and their parameters.

/// How to measure the distance between points `u` and `v`. The names and formulas are SciPy's.
///
/// A NaN in either point makes the distance NaN, except under `Hamming` and the boolean metrics. Those, from `Dice`
/// on, take any value but 0 as true. In their formulas `tt`, `tf`, `ft` and `ff` count the features by what `u` and `v`
/// are there, and `n` counts them all.
///
/// ```
/// # use cuarray::prelude::*;
/// let points = Device::cpu().array(&[0.0_f64, 1.0, 2.0, 0.0, 3.0, 0.0], [2, 3])?;
/// let distance = |metric| pdist(&points, metric).item();
/// assert_eq!(distance(Metric::SqEuclidean)?, 8.0);
/// assert_eq!(distance(Metric::Minkowski(f64::INFINITY))?, 2.0);
/// assert_eq!(distance(Metric::Canberra)?, 1.5); // 0 + 2/4 + 2/2
/// assert_eq!(distance(Metric::Hamming)?, 2.0 / 3.0); // 1 and 3 differ,
/// assert_eq!(distance(Metric::Jaccard)?, 0.5); // but both are true
/// # Ok::<(), cuarray::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Metric {
    /// `sqrt(sum((u - v)²))`. Squares that would overflow or underflow do not spoil it.
    #[doc(alias = "l2")]
    Euclidean,
    /// `sum((u - v)²)`.
    SqEuclidean,
    /// `sum(|u - v|)`.
    #[doc(alias = "l1", alias = "manhattan")]
    Cityblock,
    /// `max(|u - v|)`.
    Chebyshev,
    /// `sum(|u - v|^p)^(1 / p)`, for `p > 0`. Powers that would overflow or underflow do not spoil it.
    Minkowski(f64),
    /// `sqrt(sum((u - v)² / V))`, with [`Options::variances`] as `V`.
    SEuclidean,
    /// `sqrt((u - v) VI (u - v))`, with [`Options::inverse_covariance`] as `VI`. It is worked out in `f64`.
    Mahalanobis,
    /// `1 - u·v / (|u| |v|)`, from 0 to 2; NaN if either point is all zeros.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let points = Device::cpu().array(&[3.0, 0.0, -5.0, 0.0, 0.0, 0.0], [3, 2])?;
    /// assert_eq!(pdist(&points, Metric::Cosine).to_string(), "[ 2. nan nan]");
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    Cosine,
    /// The cosine distance once each point's own mean is taken from it; NaN if either point is constant.
    Correlation,
    /// `sum(|u - v| / (|u| + |v|))`, where 0 / 0 is 0.
    Canberra,
    /// `sum(|u - v|) / sum(|u + v|)`.
    BrayCurtis,
    /// The root of the Jensen-Shannon divergence, in nats, of the points once each is scaled to sum to 1. It is
    /// infinite if either has a negative value or sums to 0, and is worked out in `f64`.
    JensenShannon,
    /// The share of the features where `u != v`.
    Hamming,
    /// `(tf + ft) / (2 tt + tf + ft)`.
    Dice,
    /// `(tf + ft) / (tt + tf + ft)`, where 0 / 0 is 0.
    Jaccard,
    /// `2 (tf + ft) / (n + tf + ft)`.
    RogersTanimoto,
    /// `(n - tt) / n`.
    RussellRao,
    /// `2 (tf + ft) / (tt + 2 (tf + ft))`.
    SokalSneath,
    /// `2 tf ft / (tt ff + tf ft)`, and 0 if `tf ft` is 0.
    Yule,
}

/// The parameters of a [`Metric`], for the `_with` functions. One that the metric does not take is an error.
///
/// ```
/// # use cuarray::prelude::*;
/// use cuarray::distance::{Options, cdist_with};
/// let x = Device::cpu().array(&[0.0_f32, 0.0, 3.0, 4.0], [2, 2])?;
/// let options = Options::default().weights([2.0, 0.5]);
/// assert_eq!(cdist_with(&x, &x, Metric::Cityblock, &options).to_vec()?, [0.0, 8.0, 8.0, 0.0]);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Options {
    pub(super) weights: Option<Vec<f64>>,
    pub(super) variances: Option<Vec<f64>>,
    pub(super) inverse_covariance: Option<Vec<f64>>,
}

impl Options {
    /// A finite weight for each feature's term, none negative. `Chebyshev` leaves out the features of weight 0.
    /// `SEuclidean`, `Mahalanobis` and `JensenShannon` take none.
    ///
    /// SciPy: `w`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// use cuarray::distance::{Options, pdist_with};
    /// let x = Device::cpu().array(&[0.0_f64, 0.0, 7.0, 0.0], [2, 2])?;
    /// let options = Options::default().weights([3.0, 1.0]);
    /// assert_eq!(pdist_with(&x, Metric::Hamming, &options).item()?, 0.75); // a share of the total weight
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    #[doc(alias = "w")]
    #[must_use]
    pub fn weights(self, weights: impl Into<Vec<f64>>) -> Self {
        Self { weights: Some(weights.into()), ..self }
    }

    /// For `SEuclidean`, each feature's variance, which must be positive. The default is that of all the points of
    /// both inputs, with `ddof` 1. As in SciPy, a constant feature then makes every distance NaN.
    ///
    /// SciPy: `V`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// use cuarray::distance::{Options, pdist_with};
    /// let x = Device::cpu().array(&[0.0_f64, 0.0, 6.0, 4.0], [2, 2])?;
    /// assert_eq!(pdist_with(&x, Metric::SEuclidean, &Options::default().variances([4.0, 1.0])).item()?, 5.0);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    #[doc(alias = "V")]
    #[must_use]
    pub fn variances(self, variances: impl Into<Vec<f64>>) -> Self {
        Self { variances: Some(variances.into()), ..self }
    }

    /// For `Mahalanobis`, a row-major `[features, features]` matrix. The default is the inverse of the covariance of
    /// all the points of both inputs, which takes a kernel for each feature and means nothing if that is singular.
    ///
    /// SciPy: `VI`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// use cuarray::distance::{Options, pdist_with};
    /// let x = Device::cpu().array(&[0.0_f64, 0.0, 1.0, 1.0], [2, 2])?;
    /// let options = Options::default().inverse_covariance([1.0, 0.5, 0.5, 2.0]);
    /// assert_eq!(pdist_with(&x, Metric::Mahalanobis, &options).item()?, 2.0);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    #[doc(alias = "VI")]
    #[must_use]
    pub fn inverse_covariance(self, matrix: impl Into<Vec<f64>>) -> Self {
        Self { inverse_covariance: Some(matrix.into()), ..self }
    }
}
