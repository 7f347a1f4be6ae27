//! Comparing within a tolerance.

use super::{Expr, Operand};
use crate::dtype::Element;

impl<T: Element> Expr<T> {
    /// Whether each element is within the default [`Tolerance`] of `other`'s.
    ///
    /// NumPy: `np.isclose(x, other)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[1e-9, 1e-7, f64::NAN], [3])?;
    /// assert_eq!(x.isclose(0.0).to_vec()?, [true, false, false]); // beside 0, only `atol` counts
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// When evaluated: if the shapes do not broadcast.
    #[track_caller]
    pub fn isclose(&self, other: impl Operand<T>) -> Expr<bool> {
        self.isclose_with(other, Tolerance::default())
    }

    /// Whether `|self - other| <= atol + rtol * |other|`. An infinity is close only to itself.
    ///
    /// NumPy: `np.isclose(x, other, rtol, atol, equal_nan)`.
    ///
    /// ```
    /// # use cuarray::{Tolerance, prelude::*};
    /// let x = Device::cpu().array(&[9.0, 10.0], [2])?;
    /// let tolerance = Tolerance::default().rtol(0.1);
    /// assert_eq!(x.isclose_with(x.flip(0), tolerance).to_vec()?, [true, false]); // it is not symmetric
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`isclose`](Self::isclose).
    #[track_caller]
    pub fn isclose_with(&self, other: impl Operand<T>, tolerance: Tolerance) -> Expr<bool> {
        self.closeness("isclose", other, tolerance)
    }

    /// Whether [`isclose`](Self::isclose) holds everywhere.
    ///
    /// NumPy: `np.allclose(x, other)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// let x = Device::cpu().array(&[2.0_f32, 3.0], [2])?;
    /// assert!(x.sqrt().square().allclose(&x).item()?);
    /// assert!(!x.sqrt().square().equal(&x).all(..).item()?);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`isclose`](Self::isclose).
    #[track_caller]
    pub fn allclose(&self, other: impl Operand<T>) -> Expr<bool> {
        self.allclose_with(other, Tolerance::default())
    }

    /// Whether [`isclose_with`](Self::isclose_with) holds everywhere.
    ///
    /// NumPy: `np.allclose(x, other, rtol, atol, equal_nan)`.
    ///
    /// ```
    /// # use cuarray::{Tolerance, prelude::*};
    /// let x = Device::cpu().array(&[1.0, f32::NAN], [2])?;
    /// assert!(!x.allclose(&x).item()?);
    /// assert!(x.allclose_with(&x, Tolerance::default().equal_nan(true)).item()?);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`isclose`](Self::isclose).
    #[track_caller]
    pub fn allclose_with(&self, other: impl Operand<T>, tolerance: Tolerance) -> Expr<bool> {
        self.closeness("allclose", other, tolerance).all(..)
    }

    #[track_caller]
    fn closeness(&self, op: &'static str, other: impl Operand<T>, tolerance: Tolerance) -> Expr<bool> {
        let Tolerance { rtol, atol, equal_nan } = tolerance;
        let [x, y] = [&self.lazy, &other.into_expr().lazy].map(|operand| operand.cast(T::Mean::DTYPE));
        Expr::new(op, x.isclose(&y, rtol, atol, equal_nan))
    }
}

/// How close [`isclose_with`](Expr::isclose_with) needs two values to be. The default is NumPy's.
///
/// ```
/// use cuarray::{Tolerance, prelude::*};
///
/// let x = Device::cpu().array(&[100.5_f32, 103.0], [2])?;
/// assert_eq!(x.isclose_with(100.0, Tolerance::default().rtol(0.01)).to_vec()?, [true, false]);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct Tolerance {
    rtol: f64,
    atol: f64,
    equal_nan: bool,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self { rtol: 1e-5, atol: 1e-8, equal_nan: false }
    }
}

impl Tolerance {
    /// The difference allowed in proportion to the second operand's magnitude; 1e-5 by default.
    ///
    /// ```
    /// # use cuarray::{Tolerance, prelude::*};
    /// let x = Device::cpu().array(&[1.0, 1000.0], [2])?;
    /// assert_eq!((&x + 0.5).isclose_with(&x, Tolerance::default().rtol(1e-3)).to_vec()?, [false, true]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn rtol(self, rtol: f64) -> Self {
        Self { rtol, ..self }
    }

    /// The difference allowed on top of that; 1e-8 by default.
    ///
    /// ```
    /// # use cuarray::{Tolerance, prelude::*};
    /// let tiny = Device::cpu().array(&[1e-9], [])?;
    /// assert!(tiny.isclose(2e-9).item()?);
    /// assert!(!tiny.isclose_with(2e-9, Tolerance::default().atol(0.0)).item()?);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn atol(self, atol: f64) -> Self {
        Self { atol, ..self }
    }

    /// Whether NaN is close to NaN; not by default.
    ///
    /// ```
    /// # use cuarray::{Tolerance, prelude::*};
    /// let x = Device::cpu().array(&[f32::NAN, 1.0], [2])?;
    /// assert_eq!(x.isclose_with(f32::NAN, Tolerance::default().equal_nan(true)).to_vec()?, [true, false]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    pub fn equal_nan(self, equal_nan: bool) -> Self {
        Self { equal_nan, ..self }
    }
}
