//! The passes that a light map makes over a piece of a row, with every address worked out beforehand.

use std::array;

use smallvec::SmallVec;

use super::planes::{self, MOST_PLANES};
use super::strided::{self, Strided};
use super::{builtins, with_word};
use crate::cpu::lookahead::prefetch;
use crate::cpu::scratch::CACHE_LINE;
use crate::cpu::streaming;
use crate::dtype::Scalar;
use crate::op::lanes::Lanes;

/// Where a value's pieces are. One in a register has no steps.
#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    pub start: *mut u8,
    /// The bytes from row to row, and from column to column.
    steps: [isize; 2],
    /// The elements from one position of a piece to the next.
    pub stride: isize,
}

impl Place {
    pub fn register(start: *mut u8) -> Self {
        Self { start, steps: [0; 2], stride: 1 }
    }

    pub fn memory(Strided { start, strides }: Strided, size: u8) -> Self {
        Self { start, steps: strides.map(|stride| stride * size as isize), stride: strides[1] }
    }

    fn is_register(self) -> bool {
        self.steps == [0; 2]
    }

    /// Whether it runs up through memory with several elements in each cache line.
    pub fn is_stream(self) -> bool {
        (1..=CACHE_LINE as isize / 4).contains(&self.steps[1])
    }

    /// Asks for `len` positions of a stream, which need not be inside the operand.
    #[inline(always)]
    pub fn prefetch(self, row: usize, column: usize, len: usize) {
        prefetch(self.at(row, column) as usize, len * self.steps[1] as usize);
    }

    #[inline(always)]
    fn at(self, row: usize, column: usize) -> *mut u8 {
        self.start.wrapping_offset(row as isize * self.steps[0] + column as isize * self.steps[1])
    }
}

pub enum Work {
    Lanes(Lanes, [Place; 3]),
    Fill(Scalar),
    Copy(Place),
    /// A copy that goes past the caches.
    Stream(Place),
    /// Interleaves its planes.
    Zip(SmallVec<Place, MOST_PLANES>),
}

/// One pass over each piece.
pub struct Call {
    pub work: Work,
    pub out: Place,
    /// The bytes in an element of `out`.
    pub size: usize,
}

impl Call {
    pub fn uses_register(&self) -> bool {
        let inputs = match &self.work {
            Work::Lanes(_, args) => args.as_slice(),
            Work::Fill(_) => &[],
            Work::Copy(from) | Work::Stream(from) => std::slice::from_ref(from),
            Work::Zip(planes) => planes,
        };
        inputs.iter().chain([&self.out]).any(|place| place.is_register())
    }

    /// # Safety
    /// Each place has `len` elements from that position on, and the output is apart from the others. After a streamed
    /// store, the machine is dropped before anything reads it.
    #[inline(always)]
    pub unsafe fn run(&self, row: usize, column: usize, len: usize) {
        let (at, out) = (|place: &Place| place.at(row, column), self.out.at(row, column));
        let line = |place: &Place| Strided { start: at(place), strides: [0, place.stride] };
        // SAFETY: the same contract.
        unsafe {
            match &self.work {
                Work::Lanes(lanes, args) => lanes(&args.each_ref().map(|arg| at(arg).cast_const()), out, len),
                Work::Fill(value) => builtins::fill(value, out, len),
                Work::Copy(from) => {
                    with_word!(self.size, W => strided::copy::<W>(line(from), line(&self.out), [1, len]))
                }
                Work::Stream(from) => streaming::copy(at(from), out, len * self.size),
                Work::Zip(from) => with_word!(self.size, W => {
                    let starts: [_; MOST_PLANES] = array::from_fn(|k| at(&from[k.min(from.len() - 1)]).cast::<W>());
                    planes::zip(&starts[..from.len()], out.cast(), len)
                }),
            }
        }
    }
}
