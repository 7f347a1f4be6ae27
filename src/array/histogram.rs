//! Counting values.

use super::{Expr, Operand};
use crate::dtype::{Bits, Element, Real};
use crate::error::{Result, Site};
use crate::graph::Lazy;
use crate::graph::histogram::Bins;

impl<T: Bits> Expr<T> {
    /// How often each of `0..length` occurs among the elements, whatever the shape.
    ///
    /// NumPy: `np.bincount(x.ravel(), minlength=length)`, whose result grows to fit the data.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[3_u8, 0, 3, 1], [4])?;
    /// assert_eq!(x.bincount(5).to_vec()?, [1, 1, 0, 2, 0]);
    /// assert!(x.bincount(3).eval().is_err());
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if a value is negative, or `length` or more.
    #[track_caller]
    pub fn bincount(&self, length: usize) -> Expr<i64> {
        Expr::new("bincount", self.lazy.checked_keys(length, Site::here("bincount")).count_keys(length))
    }

    /// Like [`bincount`](Self::bincount), but each element adds its weight. The weights broadcast to this shape, and
    /// the sums have the same bits on every run.
    ///
    /// NumPy: `np.bincount(x, weights, length)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let device = Device::cpu();
    /// let groups = device.array(&[2, 0, 2], [3])?;
    /// let weights = device.array(&[0.5_f32, 4.0, -2.0], [3])?;
    /// assert_eq!(groups.bincount_with(3, &weights).to_vec()?, [4.0, 0.0, -1.5]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the weights do not broadcast, and as for [`bincount`](Self::bincount).
    #[track_caller]
    pub fn bincount_with<W: Real>(&self, length: usize, weights: impl Operand<W>) -> Expr<f64> {
        let keys = self.lazy.checked_keys(length, Site::here("bincount_with"));
        Expr::new("bincount_with", keys.weigh_keys(length, &weights.into_expr().lazy))
    }
}

impl<T: Real> Expr<T> {
    /// How many elements fall in each of `bins` equal bins over `range`.
    ///
    /// A bin holds its lower [edge](Self::histogram_bin_edges), and the last holds its upper edge too. NaN and values
    /// outside the range are not counted.
    ///
    /// NumPy: `np.histogram(x, bins, range)[0]`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[0.0_f32, 0.5, 1.0, 3.0, 3.5, f32::NAN], [6])?;
    /// assert_eq!(x.histogram(3, (0.0, 3.0)).to_vec()?, [2, 1, 1]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if there are no bins or too many, the range is reversed or not finite, or two edges are equal.
    #[track_caller]
    pub fn histogram(&self, bins: usize, range: (f64, f64)) -> Expr<i64> {
        Expr::new("histogram", self.bin_keys(bins, range).count_keys(bins))
    }

    /// Like [`histogram`](Self::histogram), but each element adds its weight. The weights broadcast to this shape,
    /// and the sums have the same bits on every run.
    ///
    /// NumPy: `np.histogram(x, bins, range, weights=weights)[0]`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[0.25_f32, 0.5, 2.0, 9.0], [4])?;
    /// assert_eq!(x.histogram_with(2, (0.0, 2.0), &x).to_vec()?, [0.75, 2.0]); // the sum in each bin
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the weights do not broadcast, and as for [`histogram`](Self::histogram).
    #[track_caller]
    pub fn histogram_with<W: Real>(
        &self,
        bins: usize,
        range: (f64, f64),
        weights: impl Operand<W>,
    ) -> Expr<f64> {
        Expr::new("histogram_with", self.bin_keys(bins, range).weigh_keys(bins, &weights.into_expr().lazy))
    }

    /// The `bins + 1` edges of a [`histogram`](Self::histogram): evenly spaced in `f64`, then rounded. A range with
    /// equal ends is widened by 0.5 on each side.
    ///
    /// NumPy: `np.histogram_bin_edges(x, bins, range)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().zeros::<f32>([4])?;
    /// assert_eq!(x.histogram_bin_edges(2, (3.0, 3.0)).to_vec()?, [2.5, 3.0, 3.5]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`histogram`](Self::histogram).
    #[track_caller]
    pub fn histogram_bin_edges(&self, bins: usize, range: (f64, f64)) -> Expr<T::Mean> {
        Expr::new(
            "histogram_bin_edges",
            self.lazy.then(|node| Self::bins(bins, range)?.edges(node.device()?)),
        )
    }

    fn bins(count: usize, range: (f64, f64)) -> Result<Bins> {
        Bins::new(count, range, <T::Mean as Element>::DTYPE)
    }

    fn bin_keys(&self, count: usize, range: (f64, f64)) -> Lazy {
        Lazy::attempt(|| Self::bins(count, range)?.keys(&self.lazy))
    }
}
