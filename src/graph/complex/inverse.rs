//! The inverse circular and hyperbolic functions, worked in the first quadrant so that no sum cancels.

use std::f64::consts::{FRAC_PI_2, LN_2};

use super::{Lazy, Parts, is_zero};

impl Parts {
    /// A quarter of the magnitude, which cannot overflow, and whether that is so large that 1 is lost beside it.
    fn quarter_size(&self) -> (Lazy, Lazy) {
        let size = self.times(&self.constant(0.25)).abs();
        let is_large = size.greater(&self.constant(1.0 / self.format.epsilon));
        (size, is_large)
    }

    /// What `asin` and `acos` share, from the roots of `1 - z` and `1 + z` as in Kahan's method: the leg that makes
    /// their angle with `re`, and the magnitude of their imaginary part.
    fn leg_and_height(&self) -> (Lazy, Lazy) {
        let (Self { re: x, im: y, .. }, one) = (self.map(Lazy::abs), self.constant(1.0));
        let (below, above) = (self.with(&one - &x, y.clone()).sqrt(), self.with(&one + &x, y.clone()).sqrt());
        let leg = &below.re * &above.re + &below.im * &above.im;
        let height = (&below.re * &above.im + &below.im * &above.re).asinh();
        let (size, is_large) = self.quarter_size();
        // Close to 0 the roots' imaginary parts could be subnormal.
        let height = (&x + &y).less(&self.constant(self.format.epsilon)).select(&y, &height);
        (
            is_zero(&x).select(&one, &is_large.select(&y, &leg)),
            is_large.select(&(size.log() + self.constant(3.0 * LN_2)), &height),
        )
    }

    pub(super) fn asin(&self) -> Self {
        let (leg, height) = self.leg_and_height();
        self.with(self.re.atan2(&leg), height.copysign(&self.im))
    }

    pub(super) fn acos(&self) -> Self {
        let (leg, height) = self.leg_and_height();
        self.with(leg.atan2(&self.re), height.copysign(&self.im).negative())
    }

    pub(super) fn acosh(&self) -> Self {
        let (leg, height) = self.leg_and_height();
        self.with(height, leg.atan2(&self.re).copysign(&self.im))
    }

    pub(super) fn atanh(&self) -> Self {
        let Self { re: x, im: y, .. } = self.map(Lazy::abs);
        let [one, half, quarter] = [1.0, 0.5, 0.25].map(|value| self.constant(value));
        let (gap, y_squared) = (&one - &x, y.square());
        let re = (&x * self.constant(4.0) / (gap.square() + &y_squared)).log1p() * &quarter;
        // Beside the pole at 1, y² may underflow.
        let at_pole = is_zero(&gap) & y.less(&self.constant(self.format.epsilon));
        let re = at_pole.select(&((self.constant(LN_2) - y.log()) * &half), &re);
        let im = (&y + &y).atan2(&(gap * (one + &x) - y_squared)) * half;

        let (size, is_large) = self.quarter_size();
        let far_re = size.isinf().select(&self.constant(0.0), &(&x / &size * self.constant(0.0625) / &size));
        let far = self.with(far_re, y.isnan().select(&y, &self.constant(FRAC_PI_2)));
        let Self { re, im, .. } = far.or(&self.with(re, im), is_large);
        self.with(is_zero(&x).select(&x, &re).copysign(&self.re), im.copysign(&self.im))
    }
}
