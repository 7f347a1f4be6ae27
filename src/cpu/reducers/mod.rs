//! The CPU's implementation of each [`Reducer`](crate::op::Reducer).

mod batch;
mod deviance;
mod extremum;
mod keys;
mod located;
mod monoid;
mod norm;
mod power_norm;
mod segments;
mod sum;

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::slice;

use batch::Row;
pub use batch::{Batch, Register};
use deviance::Deviance;
use extremum::{ExtremeNumber, Extremum};
pub use keys::{Keys, Segments};
use located::{Located, LocatedNumber};
pub use monoid::keep_wide;
use monoid::{OfNan, WithoutNan};
use norm::Norm;
pub use norm::norm;
use num_complex::{Complex32, Complex64};
use power_norm::PowerNorm;
pub use sum::sum_of_products;
use sum::{Product, Sum};

use super::lookahead::prefetch_beyond;
use super::tuning::ROWS_AT_ONCE;
use crate::dtype::{DType, Element, Scalar};
use crate::op::Reducer as Kind;
use crate::op::lanes::{is_hot, vectorized};

/// A way to fold values of one type. The methods that take many are inlined into vectorised code.
trait Reducer: 'static {
    type Value: Element;
    type State: Copy;
    type Output: Element;

    /// Whether a state is its own output.
    const IS_FINISHED: bool = false;

    /// Whether vector instructions make enough difference to compile for them.
    const VECTORIZES: bool = true;

    /// Whether rows of two to four values have loops of their own, which vectorise across the rows.
    const IS_LIGHT: bool = false;

    /// Whether its result is a position.
    const IS_LOCATED: bool = false;

    /// The state of no values.
    fn identity() -> Self::State;

    /// A value to put in the place of those that are skipped.
    fn neutral() -> Option<Self::Value>;

    fn merge(state: Self::State, later: Self::State) -> Self::State;

    fn finish(state: Self::State) -> Self::Output;

    /// Folds a row into one state. Without keys, `first` is the position of its first value.
    fn fold_row(state: Self::State, row: Row<Self::Value>, first: usize) -> Self::State;

    /// Likewise for values that come after all those of a state which has mostly seen many.
    #[inline(always)]
    fn fold_run(state: Self::State, values: &[Self::Value], first: usize) -> Self::State {
        Self::fold_row(state, Row { values, skip: None, keys: None }, first)
    }

    /// Folds each column into its own state. Without keys, `first` is the position of the first row.
    fn fold_columns<const N: usize>(states: &mut [Self::State], rows: [Row<Self::Value>; N], first: usize);
}

/// A [`Reducer`] whose types are known only to itself.
///
/// # Safety
/// For every method: each pointer is to as many states or results as it touches, and a batch is live and holds
/// values of the type that the reducer was found for.
pub trait Untyped: Sync {
    fn state_size(&self) -> usize;

    fn neutral(&self) -> Option<Scalar>;

    unsafe fn clear(&self, states: *mut u8, len: usize);

    unsafe fn merge(&self, states: *mut u8, later: *const u8, len: usize);

    /// Returns where the results are: in `room`, or in the states themselves.
    unsafe fn finish(&self, states: *mut u8, room: *mut u8, len: usize) -> *mut u8;

    /// Folds each row into its own state.
    unsafe fn fold_rows(&self, states: *mut u8, batch: &Batch);

    /// Folds each column into its own state.
    unsafe fn fold_columns(&self, states: *mut u8, batch: &Batch);

    /// Folds each value of one row into the state of its segment.
    unsafe fn fold_segments(&self, states: *mut u8, batch: &Batch, row: usize, segments: &Segments);
}

struct Erased<R>(PhantomData<fn() -> R>);

/// Evaluates `$body` with vector instructions if reducer `$R` gains from them.
macro_rules! tuned {
    ($R:ident, $body:expr) => {
        if const { $R::VECTORIZES } {
            vectorized!(is_hot($R::Value::DTYPE) || $R::Value::DTYPE.is_complex(), $body)
        } else {
            $body
        }
    };
}

impl<R: Reducer> Untyped for Erased<R> {
    fn state_size(&self) -> usize {
        size_of::<R::State>()
    }

    fn neutral(&self) -> Option<Scalar> {
        R::neutral().map(Scalar::new)
    }

    unsafe fn clear(&self, states: *mut u8, len: usize) {
        // SAFETY: the trait's contract.
        unsafe { slice::from_raw_parts_mut(states.cast(), len) }.fill(MaybeUninit::new(R::identity()));
    }

    unsafe fn merge(&self, states: *mut u8, later: *const u8, len: usize) {
        let (states, later) = (states.cast::<R::State>(), later.cast::<R::State>());
        for i in 0..len {
            // SAFETY: the trait's contract.
            unsafe { states.add(i).write(R::merge(states.add(i).read(), later.add(i).read())) };
        }
    }

    unsafe fn finish(&self, states: *mut u8, room: *mut u8, len: usize) -> *mut u8 {
        if const { R::IS_FINISHED } {
            return states;
        }
        for i in 0..len {
            // SAFETY: the trait's contract.
            unsafe {
                room.cast::<R::Output>().add(i).write(R::finish(states.cast::<R::State>().add(i).read()))
            };
        }
        room
    }

    unsafe fn fold_rows(&self, states: *mut u8, batch: &Batch) {
        if const { R::IS_LIGHT } && batch.values.gap == 0 {
            // SAFETY: the trait's contract.
            unsafe {
                match batch.columns {
                    2 => return fold_short_rows::<R, 2>(states, batch),
                    3 => return fold_short_rows::<R, 3>(states, batch),
                    4 => return fold_short_rows::<R, 4>(states, batch),
                    _ => {}
                }
            }
        }
        // SAFETY: the trait's contract.
        tuned!(R, unsafe {
            for (row, state) in slice::from_raw_parts_mut(states.cast(), batch.rows).iter_mut().enumerate() {
                *state = R::fold_row(*state, batch.row(row), batch.first[1]);
            }
        });
    }

    unsafe fn fold_columns(&self, states: *mut u8, batch: &Batch) {
        // SAFETY: the trait's contract.
        tuned!(R, unsafe {
            let (states, mut row) = (slice::from_raw_parts_mut(states.cast(), batch.columns), 0);
            while const { R::VECTORIZES } && row + ROWS_AT_ONCE <= batch.rows {
                let rows: [_; ROWS_AT_ONCE] = std::array::from_fn(|i| batch.row(row + i));
                R::fold_columns(states, rows, batch.first[0] + row);
                row += ROWS_AT_ONCE;
            }
            for row in row..batch.rows {
                R::fold_columns(states, [batch.row(row)], batch.first[0] + row);
            }
        });
    }

    unsafe fn fold_segments(&self, states: *mut u8, batch: &Batch, row: usize, segments: &Segments) {
        let is_taken =
            const { size_of::<R::Value>() == 8 || matches!(R::Value::DTYPE, DType::Bool | DType::F32) };
        if const { !(R::IS_LOCATED || R::IS_FINISHED && R::VECTORIZES) } || !is_taken {
            unreachable!("segment loops take sums, extrema and positions of `bool`, `f32` and 64-bit types");
        } else {
            // SAFETY: the trait's contract.
            let (states, row) =
                unsafe { (slice::from_raw_parts_mut(states.cast(), segments.count), batch.row(row)) };
            vectorized!(true, segments::fold::<R>(states, row.values, segments));
        }
    }
}

/// # Safety
/// As for [`Untyped::fold_rows`], and the values are rows of `N` with no gaps.
unsafe fn fold_short_rows<R: Reducer, const N: usize>(states: *mut u8, batch: &Batch) {
    // SAFETY: the same contract.
    let (states, rows): (&mut [R::State], &[[R::Value; N]]) = unsafe {
        (
            slice::from_raw_parts_mut(states.cast(), batch.rows),
            slice::from_raw_parts(batch.values.start.cast(), batch.rows),
        )
    };
    vectorized!(true, {
        for (states, rows) in states.chunks_mut(64).zip(rows.chunks(64)) {
            rows.as_flattened().as_chunks::<64>().0.iter().for_each(prefetch_beyond);
            for (state, row) in states.iter_mut().zip(rows) {
                let values = row.each_ref().map(|value| Row {
                    values: slice::from_ref(value),
                    skip: None,
                    keys: None,
                });
                R::fold_columns(slice::from_mut(state), values, 0);
            }
        }
    });
}

/// Returns `$reducer` if `$dtype` is one of these types, which it calls `$T`.
macro_rules! among {
    ($dtype:ident, [$($type:ty),*], $T:ident => $reducer:ty) => {{$(
        if $dtype == <$type>::DTYPE {
            type $T = $type;
            return Some(&Erased::<$reducer>(PhantomData));
        }
    )*}};
    ($dtype:ident, $T:ident => $real:ty, $complex:ty) => {{
        among!($dtype, [f32, f64, bool, i8, i16, i32, i64, u8, u16, u32, u64], $T => $real);
        among!($dtype, [Complex32, Complex64], $T => $complex);
    }};
}

/// The implementation of a reducer for a type of value.
pub fn find(kind: Kind, dtype: DType) -> Option<&'static dyn Untyped> {
    match kind {
        Kind::Order(_) => {}
        Kind::Sum => among!(dtype, T => Sum<T>, Sum<T>),
        Kind::Product => among!(dtype, T => Product<T>, Product<T>),
        Kind::Min => among!(dtype, T => Extremum<T, false>, Located<T, false, T>),
        Kind::Max => among!(dtype, T => Extremum<T, true>, Located<T, true, T>),
        Kind::ArgMin => among!(dtype, T => Located<T, false, i64>, Located<T, false, i64>),
        Kind::ArgMax => among!(dtype, T => Located<T, true, i64>, Located<T, true, i64>),
        Kind::Deviance => among!(dtype, [f32, f64], T => Deviance<T, false>),
        Kind::Norm => among!(dtype, [f32, f64], T => Norm<T>),
        Kind::PowerNorm(order) if dtype == DType::F32 => return Some(PowerNorm::<f32>::of(order)),
        Kind::PowerNorm(order) => return Some(PowerNorm::<f64>::of(order)),
    }
    None
}

/// An implementation that skips NaN without being told where it is.
pub fn find_without_nan(kind: Kind, dtype: DType, has_keys: bool) -> Option<&'static dyn Untyped> {
    match kind {
        Kind::Sum => among!(dtype, [f32, f64], T => WithoutNan<Sum<T>>),
        Kind::Product => among!(dtype, [f32], T => WithoutNan<Product<T>>),
        Kind::Min => among!(dtype, [f32, f64], T => ExtremeNumber<T, false>),
        Kind::Max => among!(dtype, [f32, f64], T => ExtremeNumber<T, true>),
        Kind::ArgMin if !has_keys => among!(dtype, [f32, f64], T => LocatedNumber<T, false>),
        Kind::ArgMax if !has_keys => among!(dtype, [f32, f64], T => LocatedNumber<T, true>),
        Kind::Deviance => among!(dtype, [f32, f64], T => Deviance<T, true>),
        _ => {}
    }
    None
}

/// An implementation for whether values of this type are NaN, or else are not, that takes those values.
pub fn find_of_nan(kind: Kind, dtype: DType, is_nan: bool) -> Option<&'static dyn Untyped> {
    match (kind, is_nan) {
        (Kind::Sum, false) => among!(dtype, [f32, f64], T => OfNan<T, Sum<bool>, false>),
        (Kind::Min, true) => among!(dtype, [f32, f64], T => OfNan<T, Extremum<bool, false>, true>),
        _ => {}
    }
    None
}
