//! Runs a row's Rust body over runs of elements, with the vector instructions that the CPU has.

use std::mem::MaybeUninit;
use std::slice;

use num_traits::Float;

use crate::dtype::{DType, Element};

/// Computes `len` results from `len` elements of each operand. Unused operands are ignored.
///
/// # Safety
/// Each pointer is to `len` aligned elements of the op's types, and `out` overlaps no operand.
pub(crate) type Lanes = unsafe fn(operands: &[*const u8; 3], out: *mut u8, len: usize);

/// A longer run comes from memory, where AVX-512's loops are slower than AVX2's: 1.1 ms against 0.76 to negate 16 MB.
const CACHED_RUN_BYTES: usize = 8 << 10;

/// Evaluates `$body`, compiled once more for AVX2 and, if the constant `$widest` holds, for AVX-512. Only code
/// that is inlined into it gains. Other architectures have their vectors in the baseline.
macro_rules! vectorized {
    ($widest:expr, $body:expr) => {
        $crate::op::lanes::dispatch(
            const { $widest },
            #[inline(always)]
            move || $body,
        )
    };
}
pub(crate) use vectorized;

/// See [`vectorized`].
#[inline(always)]
pub(crate) fn dispatch<R>(widest: bool, body: impl FnOnce() -> R) -> R {
    // Unoptimised code gains nothing, and would be compiled three times.
    #[cfg(all(target_arch = "x86_64", not(debug_assertions)))]
    {
        if widest && let Some(simd) = pulp::x86::V4::try_new() {
            return simd.vectorize(body);
        }
        if let Some(simd) = pulp::x86::V3::try_new() {
            return simd.vectorize(body);
        }
    }
    let _ = widest;
    body()
}

/// Whether a type is common enough in heavy loops to be worth compiling for AVX-512.
pub(crate) const fn is_hot(dtype: DType) -> bool {
    matches!(dtype, DType::F32 | DType::F64 | DType::I64 | DType::U64)
}

/// Reads the operands' addresses one by one. A wider load could not take them from the caller's stores, and would wait
/// until all the stores before those had reached the cache.
#[inline(always)]
pub(crate) fn pointers<T>(operands: &[*const u8; 3]) -> [*const T; 3] {
    // SAFETY: a reference can be read.
    operands.each_ref().map(|operand| unsafe { std::ptr::read_volatile(operand) }.cast())
}

/// # Safety
/// As for [`Lanes`].
#[inline(always)]
pub(crate) unsafe fn apply<T: Element, U: Element, const N: usize>(
    operands: &[*const u8; 3],
    out: *mut u8,
    len: usize,
    body: impl Fn([T; N]) -> U,
) {
    let operands = pointers::<T>(operands);
    // SAFETY: the caller vouches for `len` elements behind `out`, which nothing else points to.
    let out = unsafe { slice::from_raw_parts_mut(out.cast(), len) };
    dispatch(
        const { is_hot(T::DTYPE) } && len * size_of::<T>() <= CACHED_RUN_BYTES,
        #[inline(always)]
        // SAFETY: and for as many behind each operand.
        move || unsafe { fill(operands, out, body) },
    );
}

/// Like [`apply`], but `body` gets only the elements for which `series` gives NaN.
///
/// # Safety
/// As for [`Lanes`].
#[inline(always)]
pub(crate) unsafe fn apply_series<T: Element, U: Element + Float, const N: usize>(
    operands: &[*const u8; 3],
    out: *mut u8,
    len: usize,
    body: impl Fn([T; N]) -> U,
    series: impl Fn([T; N]) -> U,
) {
    let operands = pointers::<T>(operands);
    // SAFETY: the caller vouches for `len` elements behind `out`, which nothing else points to.
    let out = unsafe { slice::from_raw_parts_mut(out.cast::<MaybeUninit<U>>(), len) };
    // Without an instruction that fuses a multiply with an add, the series would be the slower way.
    #[cfg(target_arch = "x86_64")]
    let has_series = pulp::x86::V3::is_available();
    #[cfg(not(target_arch = "x86_64"))]
    let has_series = true;
    let results = &mut *out;
    let has_gaps = !has_series
        || vectorized!(true, {
            let mut has_gaps = false;
            // SAFETY: the caller vouches for the operands.
            unsafe {
                fill(
                    operands,
                    results,
                    #[inline(always)]
                    |arguments| {
                        let result = series(arguments);
                        // NaN is the right result for a lone NaN.
                        has_gaps |= result.is_nan() & (N > 1 || arguments[0] == arguments[N - 1]);
                        result
                    },
                );
            }
            has_gaps
        });
    for (i, result) in out.iter_mut().enumerate().take(if has_gaps { len } else { 0 }) {
        // SAFETY: `i` is below `len`, and the series wrote every result.
        unsafe {
            if !has_series || result.assume_init().is_nan() {
                result.write(body(std::array::from_fn(|k| operands[k].add(i).read())));
            }
        }
    }
}

/// `out` is a reference so that the compiler need not check it for overlap.
///
/// # Safety
/// The first `N` operands have as many elements as `out`.
#[inline(always)]
unsafe fn fill<T: Element, U, const N: usize>(
    operands: [*const T; 3],
    out: &mut [MaybeUninit<U>],
    mut body: impl FnMut([T; N]) -> U,
) {
    // An iterator would test each address for null once `pulp` has passed the slice as words, and so stay scalar.
    #[expect(clippy::needless_range_loop)]
    for i in 0..out.len() {
        let mut arguments = [T::default(); N];
        for k in 0..N {
            // SAFETY: `i` is below the length of `out`.
            arguments[k] = unsafe { operands[k].add(i).read() };
        }
        out[i].write(body(arguments));
    }
}
