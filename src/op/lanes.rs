//! Runs a row's Rust body over runs of elements, with the vector instructions that the CPU has.

use crate::dtype::{DType, Element};

/// Computes `len` results from `len` elements of each operand. Unused operands are ignored.
///
/// # Safety
/// Each pointer is to `len` aligned elements of the op's types, and `out` overlaps no operand.
pub(crate) type Lanes = unsafe fn(operands: &[*const u8; 3], out: *mut u8, len: usize);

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
    matches!(dtype, DType::F32 | DType::F64 | DType::I64)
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
    let operands = operands.map(<*const u8>::cast::<T>);
    // SAFETY: the caller vouches for `len` elements behind `out`, which nothing else points to.
    let out = unsafe { std::slice::from_raw_parts_mut(out.cast(), len) };
    // SAFETY: and for as many behind each operand.
    vectorized!(is_hot(T::DTYPE), unsafe { fill(operands, out, body) });
}

/// `out` is a reference so that the compiler need not check it for overlap.
///
/// # Safety
/// The first `N` operands have as many elements as `out`.
#[inline(always)]
unsafe fn fill<T: Element, U, const N: usize>(
    operands: [*const T; 3],
    out: &mut [std::mem::MaybeUninit<U>],
    body: impl Fn([T; N]) -> U,
) {
    for (i, out) in out.iter_mut().enumerate() {
        let mut arguments = [T::default(); N];
        for k in 0..N {
            // SAFETY: `i` is below the length of `out`.
            arguments[k] = unsafe { operands[k].add(i).read() };
        }
        out.write(body(arguments));
    }
}
