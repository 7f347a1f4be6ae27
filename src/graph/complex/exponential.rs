//! Exponentials, logarithms and the hyperbolic functions.

use std::f64::consts::{E, LN_2};

use super::{Lazy, Parts, is_zero};

/// From here on `exp(-x)` is lost beside `exp(x)`, in either precision.
const ONE_SIDED: f64 = 20.0;

/// An argument less up to two whole steps, so that its exponential does not overflow where a product with a small
/// sine or cosine would not.
struct Reduced {
    rest: Lazy,
    /// The exponential of each step, or 1 if it was not taken.
    factors: [Lazy; 2],
}

impl Reduced {
    /// `small * of_rest`, with the steps put back.
    fn restore(&self, small: &Lazy, of_rest: &Lazy) -> Lazy {
        small * &self.factors[0] * &self.factors[1] * of_rest
    }
}

impl Parts {
    /// Reduces `x`, an exponent of `base`. The rest is exact, and after a step still past [`ONE_SIDED`].
    fn reduce(&self, x: &Lazy, base: f64) -> Reduced {
        let limit = (self.format.max.log(base) - 1.0).floor();
        let step = limit - ONE_SIDED;
        let factor = if base == E { step.exp() } else { base.powf(step) };
        let [limit, step, factor, one] = [limit, step, factor, 1.0].map(|value| self.constant(value));
        let mut rest = x.clone();
        let factors = [(); 2].map(|()| {
            let over = rest.greater(&limit);
            rest = over.select(&(&rest - &step), &rest);
            over.select(&factor, &one)
        });
        Reduced { rest, factors }
    }

    /// Whether the imaginary part is infinite or NaN, and so has no sine or cosine.
    fn has_no_phase(&self) -> Lazy {
        self.im.isfinite().bitwise_invert()
    }

    pub(super) fn exp(&self) -> Self {
        self.polar(E, Lazy::exp)
    }

    pub(super) fn exp2(&self) -> Self {
        self.with(self.re.clone(), &self.im * self.constant(LN_2)).polar(2.0, Lazy::exp2)
    }

    /// The number at angle `im` whose magnitude is `base` to the power `re`, which `raise` computes.
    fn polar(&self, base: f64, raise: fn(&Lazy) -> Lazy) -> Self {
        let (x, y) = (&self.re, &self.im);
        let reduced = self.reduce(x, base);
        let size = raise(&reduced.rest);
        let result = self.with(y.cos(), y.sin()).map(|part| reduced.restore(part, &size));
        // A magnitude of 0 needs no angle, and an infinite one stays infinite.
        let limit = self.with(size.clone(), (&size * self.constant(0.0)).copysign(y));
        let Self { re, im, .. } = limit.or(&result, x.isinf() & self.has_no_phase());
        self.with(re, is_zero(y).select(y, &im))
    }

    pub(super) fn expm1(&self) -> Self {
        let (x, y) = (&self.re, &self.im);
        let reduced = self.reduce(x, E);
        let half_sine = (y * self.constant(0.5)).sin();
        let size = reduced.rest.exp();
        // After a step, 1 would be taken from the rest, where it is not yet negligible.
        let growth = reduced.rest.less(x).select(&size, &x.expm1());
        let re = reduced.restore(&y.cos(), &growth) - (&half_sine + &half_sine) * &half_sine;
        let im = reduced.restore(&y.sin(), &size);
        self.with(re, (is_zero(y) & x.isfinite()).select(y, &im))
    }

    pub(super) fn log(&self) -> Self {
        let scale = self.scale();
        let size = self.times(&scale).abs().log() - scale.log();
        // Near the unit circle, x² + y² - 1 cancels, so the squares' rounding errors are added back.
        let (x, y) = (self.re.abs(), self.im.abs());
        let sides = self.with(x.maximum(&y), x.minimum(&y));
        let squares = sides.map(Lazy::square);
        let errors = sides.map(|side| side.multiply_add(side, &-&side.square()));
        let excess = (squares.re - self.constant(1.0) + squares.im) + (errors.re + errors.im);
        let half = self.constant(0.5);
        let re = size.abs().less(&half).select(&(excess.log1p() * &half), &size);
        self.with(re, self.im.atan2(&self.re))
    }

    pub(super) fn log1p(&self) -> Self {
        let (x, y, half) = (&self.re, &self.im, self.constant(0.5));
        let Self { re, im, .. } = self.with(x + self.constant(1.0), y.clone()).log();
        let excess = y.multiply_add(y, &x.multiply_add(x, &(x + x)));
        let small = x.abs().maximum(&y.abs()).less(&half);
        self.with(small.select(&(excess.log1p() * &half), &re), im)
    }

    /// `sinh(re)` times one factor and `cosh(re)` times another. A zero times anything is a zero.
    fn hyperbolic(&self, odd: &Lazy, even: &Lazy) -> Self {
        let x = &self.re;
        let reduced = self.reduce(&x.abs(), E);
        let product = |small: &Lazy, large: Lazy| {
            let zero = is_zero(small).select(&(small * self.constant(1.0).copysign(&large)), &large);
            let vanishes = is_zero(small) | (is_zero(&large) & small.isnan());
            vanishes.select(&zero, &reduced.restore(small, &large))
        };
        self.with(product(odd, reduced.rest.sinh().copysign(x)), product(even, reduced.rest.cosh()))
    }

    pub(super) fn sinh(&self) -> Self {
        let Self { re, im, .. } = self.hyperbolic(&self.im.cos(), &self.im.sin());
        self.with(self.infinite_without_phase(&re), im)
    }

    pub(super) fn cosh(&self) -> Self {
        let Self { re: im, im: re, .. } = self.hyperbolic(&self.im.sin(), &self.im.cos());
        self.with(self.infinite_without_phase(&re), im)
    }

    fn infinite_without_phase(&self, otherwise: &Lazy) -> Lazy {
        (self.re.isinf() & self.has_no_phase()).select(&self.re.abs(), otherwise)
    }

    pub(super) fn tanh(&self) -> Self {
        let (x, y) = (&self.re, &self.im);
        let (sine, cosine, sinh, width) = (y.sin(), y.cos(), x.sinh(), x.abs());
        let (twist, size) = (sine * &cosine, sinh.square() + cosine.square());
        let near = self.with(sinh * x.cosh() / &size, &twist / &size);
        let (decay, no_phase) = (width.negative().exp(), self.has_no_phase());
        let im = no_phase.select(&decay.copysign(y), &(twist * self.constant(4.0) * &decay * &decay));
        let is_far = no_phase.select(&x.isinf(), &width.greater(&self.constant(ONE_SIDED)));
        let result = self.with(x.sign(), im).or(&near, is_far);
        self.with(is_zero(x).select(x, &result.re), is_zero(y).select(y, &result.im))
    }
}
