//! The Euclidean norm.

use std::marker::PhantomData;

use super::monoid::{Monoid, fold_lanes};

pub struct Norm<T>(PhantomData<T>);

/// The square of any `f32` fits an `f64`.
impl Monoid for Norm<f32> {
    type Value = f32;
    type State = f64;
    type Output = f32;

    const IS_FINISHED: bool = false;

    #[inline(always)]
    fn neutral() -> f32 {
        0.0
    }

    #[inline(always)]
    fn lift(value: f32) -> f64 {
        f64::from(value) * f64::from(value)
    }

    #[inline(always)]
    fn merge(state: f64, later: f64) -> f64 {
        state + later
    }

    #[inline(always)]
    fn finish(state: f64) -> f32 {
        state.sqrt() as f32
    }
}

/// The norm of a few values, one at a time.
pub fn norm(values: impl Iterator<Item = f64>) -> f64 {
    Norm::<f64>::finish(values.map(Norm::<f64>::lift).fold([0.0; 3], Norm::<f64>::merge))
}

const fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// Magnitudes between these are squared as they are.
const SMALL: f64 = power_of_two(-450);
const LARGE: f64 = power_of_two(450);

/// Brings the magnitudes outside that range well inside it.
const SCALE: f64 = power_of_two(600);

/// Blue's method: sums of squares of the small values scaled up, the middling ones, and the large scaled down.
impl Monoid for Norm<f64> {
    type Value = f64;
    type State = [f64; 3];
    type Output = f64;

    const IS_FINISHED: bool = false;

    #[inline(always)]
    fn neutral() -> f64 {
        0.0
    }

    #[inline(always)]
    fn lift(value: f64) -> [f64; 3] {
        let (is_small, is_large) = (value.abs() < SMALL, value.abs() > LARGE);
        let only = |holds: bool| if holds { value } else { 0.0 };
        let [small, middle, large] =
            [only(is_small) * SCALE, only(!is_small & !is_large), only(is_large) / SCALE];
        [small * small, middle * middle, large * large]
    }

    #[inline(always)]
    fn merge(state: [f64; 3], later: [f64; 3]) -> [f64; 3] {
        [state[0] + later[0], state[1] + later[1], state[2] + later[2]]
    }

    #[inline(always)]
    fn finish([small, middle, large]: [f64; 3]) -> f64 {
        if large > 0.0 {
            (large + middle / SCALE / SCALE).sqrt() * SCALE
        } else if middle == 0.0 {
            small.sqrt() / SCALE
        } else {
            (middle + small / SCALE / SCALE).sqrt()
        }
    }

    #[inline(always)]
    fn fold(values: &[f64]) -> [f64; 3] {
        let plain = fold_lanes(values, 0.0, |value| value * value, |a, b| a + b);
        if (SMALL * SMALL..LARGE * LARGE).contains(&plain) {
            return [0.0, plain, 0.0];
        }
        values.iter().fold([0.0; 3], |state, &value| Self::merge(state, Self::lift(value)))
    }
}
