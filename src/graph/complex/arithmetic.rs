//! Quotients, roots and powers.

use super::{Lazy, Parts, is_zero};

/// Whole exponents smaller than this are done by multiplication, as in NumPy, so that `i³` is exactly `-i`.
const WHOLE_EXPONENT_LIMIT: u32 = 100;

/// A divisor in the form of Smith's method, which squares neither part.
struct Divisor {
    real_is_greater: Lazy,
    /// The lesser part over the greater.
    ratio: Lazy,
    /// The squared magnitude over the greater part, times `scale`.
    size: Lazy,
    scale: Lazy,
}

impl Parts {
    fn divisor(&self) -> Divisor {
        let scale = self.scale();
        let scaled = self.times(&scale);
        let real_is_greater = self.re.abs().greater_equal(&self.im.abs());
        let Self { re: greater, im: lesser, .. } = scaled.or(&scaled.swap(), real_is_greater.clone());
        let ratio = &lesser / &greater;
        Divisor { real_is_greater, size: greater + lesser * &ratio, ratio, scale }
    }

    fn is_zero(&self) -> Lazy {
        is_zero(&self.re) & is_zero(&self.im)
    }

    pub(super) fn divide(&self, other: &Self) -> Self {
        let Divisor { real_is_greater, ratio, size, scale } = other.divisor();
        let own_scale = self.scale();
        let z = self.times(&own_scale);
        let leaning = z.times(&ratio);
        let (first, second) = (z.or(&leaning, real_is_greater.clone()), leaning.or(&z, real_is_greater));
        let numerator = self.with(&first.re + &second.im, &first.im - &second.re);
        let by_zero = other.is_zero();
        let (size, unscale) = (by_zero.select(&self.constant(0.0), &size), scale / own_scale);
        self.or(&numerator, by_zero).map(|part| part / &size * &unscale)
    }

    pub(super) fn reciprocal(&self) -> Self {
        let Divisor { real_is_greater, ratio, size, scale } = self.divisor();
        let parts = self.with(&scale / &size, ratio * scale / size);
        let Self { re, im, .. } = parts.or(&parts.swap(), real_is_greater);
        self.with(re, -&im)
    }

    pub(super) fn sign(&self) -> Self {
        let scaled = self.times(&self.scale());
        let size = scaled.abs();
        let (zero, nan) = (self.constant(0.0), self.constant(f64::NAN));
        let on_axis = self.map(|part| part.isinf().select(&part.sign(), &zero));
        let on_axis = self.with(nan.clone(), nan).or(&on_axis, self.re.isinf() & self.im.isinf());
        on_axis.or(&scaled.map(|part| part / &size), size.isinf() | is_zero(&size))
    }

    pub(super) fn sqrt(&self) -> Self {
        let scale = self.scale();
        let (scaled, half) = (self.times(&scale), self.constant(0.5));
        // An infinite imaginary part has an infinite root even beside a NaN.
        let size = scaled.abs();
        let greater = ((scaled.re.abs() + &size).fmax(&size) * &half).sqrt() / scale.sqrt();
        let height = self.im.abs();
        let lesser = (is_zero(&greater) | height.isinf()).select(&height, &(&height / (&greater + &greater)));
        let parts = self.with(lesser, greater);
        let Self { re, im, .. } = parts.or(&parts.swap(), self.re.less(&self.constant(0.0)));
        self.with(re, im.copysign(&self.im))
    }

    /// C's product, which finds the direction of an infinite result where the plain formula gives only NaN.
    fn careful_product(&self, other: &Self) -> Self {
        let plain = self.split(&(self.join() * other.join()));
        let direction = |z: &Self| {
            let is_infinite = z.join().isinf();
            let unit = z.map(|part| part.isinf().cast(self.format.dtype).copysign(part));
            (unit.or(&z.map(Lazy::nan_to_num), is_infinite.clone()).join(), is_infinite)
        };
        let ((a, a_is_infinite), (b, b_is_infinite)) = (direction(self), direction(other));
        let is_lost = plain.re.isnan() & plain.im.isnan() & (a_is_infinite | b_is_infinite);
        self.split(&(a * b)).times(&self.constant(f64::INFINITY)).or(&plain, is_lost)
    }

    /// To a whole power, with NumPy's order of multiplications, which decides signed zeros and NaN.
    fn repeated_product(&self, exponent: &Self) -> Self {
        let (z, n) = (self.join(), &exponent.re);
        let product = z.whole_power(&exponent.join());
        let inverse = self.with(self.constant(1.0), self.constant(0.0)).divide(&self.split(&product)).join();
        let square = z.square();
        let mut result = n.less(&self.constant(0.0)).select(&inverse, &product);
        for (k, power) in [(3.0, &z * &square), (2.0, square), (1.0, z)] {
            result = n.equal(&self.constant(k)).select(&power, &result);
        }
        self.split(&result)
    }

    /// `power`, except that 0 to a positive power is 0, and to any other but 0 is NaN.
    fn with_zero_base(&self, exponent: &Self, power: &Self) -> Self {
        let zero = self.constant(0.0);
        let part = exponent.re.greater(&zero).select(&zero, &self.constant(f64::NAN));
        self.with(part.clone(), part).or(power, self.is_zero() & exponent.is_zero().bitwise_invert())
    }

    pub(super) fn power(&self, exponent: &Self) -> Self {
        let (n, limit) = (&exponent.re, self.constant(WHOLE_EXPONENT_LIMIT.into()));
        let is_whole = is_zero(&exponent.im) & n.equal(&n.round()) & n.abs().less(&limit);
        let Self { re, im: angle, .. } = exponent.careful_product(&self.log());
        // A zero result takes the angle's sign, and that of a computed NaN differs between processors.
        let general = self.with(re, angle.isnan().select(&self.constant(f64::NAN), &angle)).exp();
        self.with_zero_base(exponent, &self.repeated_product(exponent).or(&general, is_whole))
    }

    /// The same as [`Self::power`], without the cost of a logarithm where none is needed.
    pub(super) fn powi(&self, n: i32) -> Self {
        let exponent = self.with(self.constant(n.into()), self.constant(0.0));
        if n.unsigned_abs() < WHOLE_EXPONENT_LIMIT {
            self.with_zero_base(&exponent, &self.repeated_product(&exponent))
        } else {
            self.power(&exponent)
        }
    }
}
