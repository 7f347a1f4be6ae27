//! Runs a row's Rust body over runs of elements.

use crate::dtype::Element;

/// Computes `len` results from `len` elements of each operand. Unused operands are ignored.
///
/// # Safety
/// Each pointer is to `len` aligned elements of the op's types, and `out` overlaps no operand.
pub(crate) type Lanes = unsafe fn(operands: &[*const u8; 3], out: *mut u8, len: usize);

/// # Safety
/// As for [`Lanes`].
#[inline(always)]
pub(crate) unsafe fn apply<T: Element, U: Element, const N: usize>(
    operands: &[*const u8; 3],
    out: *mut u8,
    len: usize,
    body: impl Fn([T; N]) -> U,
) {
    let operands = *operands;
    for i in 0..len {
        // SAFETY: the caller vouches for `len` elements behind each pointer.
        unsafe {
            out.cast::<U>().add(i).write(body(std::array::from_fn(|k| operands[k].cast::<T>().add(i).read())))
        };
    }
}
