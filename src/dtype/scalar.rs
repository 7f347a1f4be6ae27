//! Values whose type is known only at run time.

use super::element::sealed::{self, Exact};
use super::{DType, Element, with_type};

/// One element of any type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scalar {
    dtype: DType,
    words: [u64; 2],
}

impl Scalar {
    pub fn new<T: Element>(value: T) -> Self {
        let mut words = [0; 2];
        bytemuck::bytes_of_mut(&mut words)[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        Self { dtype: T::DTYPE, words }
    }

    pub fn dtype(self) -> DType {
        self.dtype
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::bytes_of(&self.words)[..self.dtype.size()]
    }

    /// The bytes, padded with zeros to whole words.
    pub fn words(&self) -> &[u64] {
        &self.words[..self.dtype.size().div_ceil(8)]
    }

    /// The bytes, padded with zeros to the size of the largest element.
    pub fn padded(self) -> [u64; 2] {
        self.words
    }

    /// The value, converted as `astype` does.
    pub fn get<U: Element>(self) -> U {
        U::round(self.exact())
    }

    pub fn cast(self, dtype: DType) -> Self {
        with_type!(dtype, U => Self::new(self.get::<U>()))
    }

    fn exact(self) -> Exact {
        // SAFETY: `new` wrote a value of this type at the start of `words`, which is aligned for any element.
        with_type!(self.dtype, T => sealed::Convert::exact(unsafe { self.words.as_ptr().cast::<T>().read() }))
    }
}
