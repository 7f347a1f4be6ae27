//! The loop of each elementwise instruction.

use std::mem::MaybeUninit;
use std::slice;
use std::sync::atomic::{AtomicI64, Ordering};

use half::bf16;

use super::with_word;
use crate::cpu::scratch::CACHE_LINE;
use crate::dtype::{self, DType, Element, Scalar, with_type};
use crate::op::Op;
use crate::op::lanes::{Lanes, apply, pointers, vectorized};

/// An op's loop for operands of this type.
pub fn op(op: &Op, dtype: DType) -> Lanes {
    (op.arm)(dtype).expect("an applied op has an arm").rust
}

/// Converts between two different types.
pub fn cast(from: DType, to: DType) -> Lanes {
    /// # Safety
    /// As for [`Lanes`].
    unsafe fn convert<A: Element, B: Element>(operands: &[*const u8; 3], out: *mut u8, len: usize) {
        let is_common = const { is_common(A::DTYPE, B::DTYPE) };
        // SAFETY: the same contract.
        unsafe {
            if is_common {
                return apply(operands, out, len, |[x]: [A; 1]| dtype::cast::<A, B>(x));
            }
            for i in 0..len {
                out.cast::<B>().add(i).write(dtype::cast(operands[0].cast::<A>().add(i).read()));
            }
        }
    }
    /// Whether a conversion that has no loop of its own below is worth vectorising.
    const fn is_common(from: DType, to: DType) -> bool {
        let is_plain = !from.is_half() && !from.is_complex() && !to.is_half() && !to.is_complex();
        let truncates = from.is_inexact() && !to.is_inexact() && !matches!(to, DType::Bool);
        is_plain && !truncates && from as u8 != to as u8
    }
    macro_rules! each {
        ($body:expr) => {
            // SAFETY: the contract of `Lanes`.
            |operands, out, len| unsafe { apply(operands, out, len, $body) }
        };
    }
    // `as` saturates one element at a time. Clamped first, the same results come from vector instructions.
    macro_rules! truncate {
        ($float:ty => $($integer:ty),+) => {$(
            if (from, to) == (<$float>::DTYPE, <$integer>::DTYPE) {
                #[inline(always)]
                fn truncate([x]: [$float; 1]) -> $integer {
                    let (is_low, is_high) = (x <= <$integer>::MIN as $float, x >= <$integer>::MAX as $float);
                    let inside = if is_low | is_high | x.is_nan() { 0.0 } else { x };
                    // SAFETY: the value is within the integer's range.
                    let inside = unsafe { inside.to_int_unchecked() };
                    if is_high { <$integer>::MAX } else if is_low { <$integer>::MIN } else { inside }
                }
                return each!(truncate);
            }
        )+};
    }
    truncate!(f32 => i8, i16, i32, i64, u8, u16, u32, u64);
    truncate!(f64 => i8, i16, i32, i64, u8, u16, u32, u64);
    match (from, to) {
        #[cfg(target_arch = "x86_64")]
        (DType::F16, DType::F32) if is_x86_feature_detected!("f16c") => f16c::widen,
        #[cfg(target_arch = "x86_64")]
        (DType::F32, DType::F16) if is_x86_feature_detected!("f16c") => f16c::narrow,
        (DType::F64, DType::F16) => |operands, out, len| {
            // SAFETY: the contract of `Lanes`.
            unsafe { narrow_twice(DType::F16, operands[0], out, len) }
        },
        (DType::F64, DType::Bf16) => |operands, out, len| {
            // SAFETY: the contract of `Lanes`.
            unsafe { narrow_twice(DType::Bf16, operands[0], out, len) }
        },
        (DType::Bf16, DType::F32) => each!(|[x]| bf16::to_f32(x)),
        (DType::F32, DType::Bf16) => each!(|[x]| bf16::from_f32(x)),
        _ => with_type!(from, A => with_type!(to, B => convert::<A, B>)),
    }
}

/// Converts `f64` to half precision through `f32`. The first step rounds to odd, so the second rounds as one would.
///
/// # Safety
/// As for [`Lanes`].
unsafe fn narrow_twice(half: DType, from: *const u8, out: *mut u8, len: usize) {
    const RUN: usize = 512;
    #[inline(always)]
    fn round_to_odd([x]: [f64; 1]) -> f32 {
        let (near, size) = (x as f32, f64::from((x as f32).abs()));
        f32::from_bits((near.to_bits() - u32::from(size > x.abs())) | u32::from(size != x.abs()))
    }
    let (narrow, mut singles) = (cast(DType::F32, half), [MaybeUninit::<f32>::uninit(); RUN]);
    for done in (0..len).step_by(RUN) {
        let (singles, len) = (singles.as_mut_ptr().cast(), RUN.min(len - done));
        // SAFETY: the run is inside both ends, and fits the buffer.
        unsafe {
            apply(&[from.add(done * size_of::<f64>()); 3], singles, len, round_to_odd);
            narrow(&[singles; 3], out.add(done * half.size()), len);
        }
    }
}

/// Conversions of `f16`, eight at a time. Those of the `half` crate make a call for each vector.
#[cfg(target_arch = "x86_64")]
mod f16c {
    use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph};

    use bytemuck::{Pod, cast};

    /// # Safety
    /// The contract of `Lanes`, on a CPU with F16C.
    #[target_feature(enable = "f16c")]
    pub unsafe fn widen(operands: &[*const u8; 3], out: *mut u8, len: usize) {
        // SAFETY: the same contract.
        unsafe { by_eights::<u16, f32>(operands[0], out, len, |x| cast(_mm256_cvtph_ps(cast(x)))) }
    }

    /// # Safety
    /// As for [`widen`].
    #[target_feature(enable = "f16c")]
    pub unsafe fn narrow(operands: &[*const u8; 3], out: *mut u8, len: usize) {
        let convert = |x| cast(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(x)));
        // SAFETY: the same contract.
        unsafe { by_eights::<f32, u16>(operands[0], out, len, convert) }
    }

    /// # Safety
    /// Each pointer is to `len` elements of its type.
    #[inline(always)]
    unsafe fn by_eights<A: Pod, B: Pod>(
        from: *const u8,
        to: *mut u8,
        len: usize,
        convert: impl Fn([A; 8]) -> [B; 8],
    ) {
        let (from, to, whole) = (from.cast::<A>(), to.cast::<B>(), len / 8 * 8);
        // SAFETY: every index is below `len`.
        unsafe {
            for i in (0..whole).step_by(8) {
                to.add(i).cast::<[B; 8]>().write(convert(from.add(i).cast::<[A; 8]>().read()));
            }
            for i in whole..len {
                to.add(i).write(convert([from.add(i).read(); 8])[0]);
            }
        }
    }
}

/// Picks from the second operand where the first holds, and from the third elsewhere.
pub fn select(size: usize) -> Lanes {
    #[inline(always)]
    fn pick<W: Copy>(conditions: &[bool], then: &[W], otherwise: &[W], out: &mut [MaybeUninit<W>]) {
        for i in 0..out.len() {
            out[i].write(std::hint::select_unpredictable(conditions[i], then[i], otherwise[i]));
        }
    }
    // SAFETY: the contract of `Lanes`.
    with_word!(size, W => |operands, out, len| unsafe {
        let [conditions, then, otherwise] = pointers::<W>(operands);
        let (then, otherwise) = (slice::from_raw_parts(then, len), slice::from_raw_parts(otherwise, len));
        let (conditions, out) = (slice::from_raw_parts(conditions.cast(), len), slice::from_raw_parts_mut(out.cast(), len));
        vectorized!(true, pick::<W>(conditions, then, otherwise, out))
    })
}

/// The value of all the conditions, if they agree.
pub fn uniform(conditions: &[bool]) -> Option<bool> {
    let first = *conditions.first()?;
    let differs =
        vectorized!(false, conditions.iter().fold(0, |differs, &other| differs | u8::from(other ^ first)));
    (differs == 0).then_some(first)
}

/// # Safety
/// `out` has room for `len` elements of the value's type.
pub unsafe fn fill(value: &Scalar, out: *mut u8, len: usize) {
    if let Some(byte) = repeated_byte(value) {
        // SAFETY: the caller vouches for the room.
        return unsafe { out.write_bytes(byte, len * value.dtype().size()) };
    }
    with_word!(value.dtype().size(), W => {
        let word = MaybeUninit::new(bytemuck::pod_read_unaligned::<W>(value.bytes()));
        // SAFETY: the caller vouches for the room.
        let words = unsafe { slice::from_raw_parts_mut(out.cast(), len) };
        // A store across two cache lines costs two.
        let (head, lines) = words.split_at_mut((out.align_offset(CACHE_LINE) / size_of::<W>()).min(len));
        vectorized!(true, {
            head.fill(word);
            lines.fill(word);
        });
    })
}

/// The byte that a value is made of, if there is one. The system fills with bytes without reading what it replaces.
pub fn repeated_byte(value: &Scalar) -> Option<u8> {
    let (&first, rest) = value.bytes().split_first()?;
    rest.iter().all(|&byte| byte == first).then_some(first)
}

/// `Action::Bound`. Of the indices out of range the least is reported, whichever thread meets it.
pub fn bound(indices: &[i64], extent: i64, out: &mut [MaybeUninit<i64>], fault: Option<&AtomicI64>) {
    let wrap = move |index: i64| if index < 0 { index + extent } else { index };
    let fits = move |index: i64| (wrap(index) as u64) < extent as u64;
    let all_fit = vectorized!(true, {
        // With iterators, or with a `bool` for the verdict, the loop stays scalar.
        let mut kept = -1;
        for i in 0..indices.len().min(out.len()) {
            let (index, mask) = (indices[i], -i64::from(fits(indices[i])));
            out[i].write(wrap(index) & mask);
            kept &= mask;
        }
        kept != 0
    });
    if !all_fit
        && let Some(fault) = fault
        && let Some(least) = indices.iter().copied().filter(|&index| !fits(index)).min()
    {
        let lower = |known| (known == 0 || least < known).then_some(least);
        // It fails only to say that a lesser index is there already.
        let _ = fault.try_update(Ordering::Relaxed, Ordering::Relaxed, lower);
    }
}
