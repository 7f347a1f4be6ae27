//! The innermost loop, which folds a run of features for a strip of rows in vector registers.

use std::ops::Range;

use bytemuck::{Pod, cast};
use pulp::{Arch, Simd, WithSimd};

use crate::dtype::Element;
use crate::plan::Measure;

/// The rows in a strip.
pub const STRIP: usize = 8;

/// Columns' points are packed in panels: for each feature in turn, this many bytes of neighbouring columns.
pub const PANEL_BYTES: usize = 128;

/// A float that terms are computed in.
pub trait Term: Element + num_traits::Float + Into<f64> + Pod {
    type Vector<S: Simd>: Pod;

    fn splat<S: Simd>(self, simd: S) -> Self::Vector<S>;

    fn root<S: Simd>(simd: S, squares: Self::Vector<S>) -> Self::Vector<S>;

    /// The greater of values that are not negative. As integers, they keep their order and NaN is above them all.
    fn greater<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;

    /// Adds the product of two pairs' differences to `total`.
    fn step_twins<S: Simd>(simd: S, total: Self::Vector<S>, pairs: [Self::Vector<S>; 4]) -> Self::Vector<S>;

    /// Adds one feature's term to `total`.
    fn step<S: Simd>(
        simd: S,
        measure: Measure,
        total: Self::Vector<S>,
        pair: [Self::Vector<S>; 2],
        weight: Option<Self::Vector<S>>,
    ) -> Self::Vector<S>;
}

macro_rules! terms {
    ($type:ty: $vector:ident $splat:ident $add:ident $sub:ident $mul:ident $mul_add:ident $abs:ident $sqrt:ident $max_bits:ident) => {
        impl Term for $type {
            type Vector<S: Simd> = S::$vector;

            #[inline(always)]
            fn splat<S: Simd>(self, simd: S) -> S::$vector {
                simd.$splat(self)
            }

            #[inline(always)]
            fn root<S: Simd>(simd: S, squares: S::$vector) -> S::$vector {
                simd.$sqrt(squares)
            }

            #[inline(always)]
            fn greater<S: Simd>(simd: S, a: S::$vector, b: S::$vector) -> S::$vector {
                cast(simd.$max_bits(cast(a), cast(b)))
            }

            #[inline(always)]
            fn step_twins<S: Simd>(simd: S, total: S::$vector, [u, v, p, q]: [S::$vector; 4]) -> S::$vector {
                simd.$add(total, simd.$mul(simd.$sub(u, v), simd.$sub(p, q)))
            }

            #[inline(always)]
            fn step<S: Simd>(
                simd: S,
                measure: Measure,
                total: S::$vector,
                [u, v]: [S::$vector; 2],
                weight: Option<S::$vector>,
            ) -> S::$vector {
                let difference = simd.$sub(v, u);
                let size = if measure == Measure::Magnitudes { simd.$abs(difference) } else { difference };
                let weighted = if let Some(weight) = weight { simd.$mul(size, weight) } else { size };
                match measure {
                    // Only here are the squares the reducer's own, and so need not be rounded.
                    Measure::Norm => simd.$mul_add(weighted, weighted, total),
                    Measure::Squares => simd.$add(total, simd.$mul(weighted, difference)),
                    Measure::Magnitudes => simd.$add(total, weighted),
                    Measure::Greatest => Self::greater(simd, total, simd.$abs(difference)),
                    Measure::Products => simd.$add(total, simd.$mul(u, v)),
                }
            }
        }
    };
}
terms!(f32: f32s splat_f32s add_f32s sub_f32s mul_f32s mul_add_e_f32s abs_f32s sqrt_f32s max_u32s);
terms!(f64: f64s splat_f64s add_f64s sub_f64s mul_f64s mul_add_e_f64s abs_f64s sqrt_f64s max_u64s);

/// A run of features, for every pair of some rows and columns.
pub struct Strips<'a, T> {
    pub measure: Measure,
    /// Whole strips of points, one after the other.
    pub rows: &'a [T],
    /// Whole panels.
    pub columns: &'a [T],
    pub features: usize,
    /// If not 0, how many features further on each has a twin, whose difference its own is multiplied by.
    pub twin: usize,
    /// One for each feature, or none.
    pub weights: &'a [T],
    pub run: Range<usize>,
    /// Whether to take the square roots of a norm's results, which hides them behind the next terms.
    pub roots: bool,
    /// A result for each of those pairs, row-major.
    pub out: &'a mut [T],
}

impl<T: Term> Strips<'_, T> {
    /// Says whether all the roots that it takes are finite.
    pub fn fold(self) -> bool {
        Arch::new().dispatch(self)
    }

    /// Takes `R` rows and two vectors of columns at a time.
    #[inline(always)]
    fn sweep<S: Simd, const R: usize, const WEIGHTED: bool>(
        self,
        simd: S,
        measure: Measure,
        twin: usize,
    ) -> bool {
        let (panel, lanes) = (PANEL_BYTES / size_of::<T>(), size_of::<T::Vector<S>>() / size_of::<T>());
        let Self { rows, columns, features, weights, run, roots, out, .. } = self;
        let (height, width) = (rows.len() / features, columns.len() / features);
        assert!(
            height % R == 0
                && width % panel == 0
                && run.end + twin <= features
                && out.len() == height * width
        );
        let mut greatest = T::zero().splat(simd);
        for row in (0..height).step_by(R) {
            for column in (0..width).step_by(2 * lanes) {
                let first = column / panel * panel * features + column % panel;
                let mut totals = [[T::zero().splat(simd); 2]; R];
                // SAFETY: the assertion keeps every index inside its slice.
                unsafe {
                    for feature in run.clone() {
                        let v: [T::Vector<S>; 2] =
                            columns.as_ptr().add(first + feature * panel).cast::<[_; 2]>().read_unaligned();
                        let weight = if WEIGHTED { Some(weights[feature].splat(simd)) } else { None };
                        for (i, totals) in totals.iter_mut().enumerate() {
                            let u = rows.get_unchecked((row + i) * features + feature).splat(simd);
                            if twin != 0 {
                                let p = rows.get_unchecked((row + i) * features + feature + twin).splat(simd);
                                let q = columns.as_ptr().add(first + (feature + twin) * panel);
                                let q: [T::Vector<S>; 2] = q.cast::<[_; 2]>().read_unaligned();
                                *totals = [
                                    T::step_twins(simd, totals[0], [u, v[0], p, q[0]]),
                                    T::step_twins(simd, totals[1], [u, v[1], p, q[1]]),
                                ];
                                continue;
                            }
                            *totals = [
                                T::step(simd, measure, totals[0], [u, v[0]], weight),
                                T::step(simd, measure, totals[1], [u, v[1]], weight),
                            ];
                        }
                    }
                    if roots && measure == Measure::Norm {
                        for total in totals.as_flattened_mut() {
                            (greatest, *total) = (T::greater(simd, greatest, *total), T::root(simd, *total));
                        }
                    }
                    for (i, &totals) in totals.iter().enumerate() {
                        out.as_mut_ptr()
                            .add((row + i) * width + column)
                            .cast::<[_; 2]>()
                            .write_unaligned(totals);
                    }
                }
            }
        }
        bytemuck::cast_slice::<_, T>(&[greatest]).iter().fold(true, |all, lane| all & lane.is_finite())
    }

    #[inline(always)]
    fn sweep_in_registers<S: Simd, const WEIGHTED: bool>(self, simd: S, measure: Measure) -> bool {
        if const { S::REGISTER_COUNT >= 32 } {
            self.sweep::<S, STRIP, WEIGHTED>(simd, measure, 0)
        } else {
            self.sweep::<S, { STRIP / 2 }, WEIGHTED>(simd, measure, 0)
        }
    }
}

impl<T: Term> WithSimd for Strips<'_, T> {
    type Output = bool;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> bool {
        if let twin @ 1.. = self.twin {
            return self.sweep::<S, { STRIP / 2 }, false>(simd, Measure::Squares, twin);
        }
        // Each arm is a loop of its own, in which the measure is a constant.
        match (self.measure, self.weights.is_empty()) {
            (Measure::Norm, true) => self.sweep_in_registers::<S, false>(simd, Measure::Norm),
            (Measure::Norm, false) => self.sweep_in_registers::<S, true>(simd, Measure::Norm),
            (Measure::Squares, true) => self.sweep_in_registers::<S, false>(simd, Measure::Squares),
            (Measure::Squares, false) => self.sweep_in_registers::<S, true>(simd, Measure::Squares),
            (Measure::Magnitudes, true) => self.sweep_in_registers::<S, false>(simd, Measure::Magnitudes),
            (Measure::Magnitudes, false) => self.sweep_in_registers::<S, true>(simd, Measure::Magnitudes),
            (Measure::Greatest, _) => self.sweep_in_registers::<S, false>(simd, Measure::Greatest),
            (Measure::Products, _) => self.sweep_in_registers::<S, false>(simd, Measure::Products),
        }
    }
}
