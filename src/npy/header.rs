//! What comes before an array's elements: their type, order and shape.

use std::io::{Read, Write};

use ndarray_npy::npy::header::{self, Header};

use super::failed;
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::layout::{Layout, checked_size};

const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy's own limit on the length of a header's text.
const MAX_TEXT_BYTES: u32 = 10_000;

/// How a file holds its elements.
pub(super) struct Contents {
    pub layout: Layout,
    /// Whether they have the other byte order than the host's.
    pub is_swapped: bool,
    /// The length of the header.
    pub start: u64,
}

/// NumPy's code for a type, with no byte order. It saves the `bfloat16` of ml_dtypes and JAX as two plain bytes.
fn code(dtype: DType) -> String {
    let kind = match dtype.widest() {
        _ if dtype == DType::Bf16 => 'V',
        _ if dtype == DType::Bool => 'b',
        DType::I64 => 'i',
        DType::U64 => 'u',
        DType::F64 => 'f',
        _ => 'c',
    };
    format!("{kind}{}", dtype.size())
}

/// Reads a header, whose elements must be of `dtype`.
pub(super) fn read(source: &mut dyn Read, dtype: DType) -> Result<Contents> {
    let bytes = read_bytes(source)?;
    let Header { type_descriptor, layout: order, shape } = Header::from_reader(&mut &bytes[..])
        .map_err(|cause| error!(File, "its header is damaged: {cause}"))?;

    let text = type_descriptor.as_string().map_or("", String::as_str);
    let found =
        DType::ALL.into_iter().find(|&dtype| code(dtype) == text.trim_start_matches(['<', '>', '|', '=']));
    let name =
        found.map_or_else(|| type_descriptor.to_string(), |found| format!("{found} ({type_descriptor})"));
    ensure!(found == Some(dtype), File, "its elements are {name}, not {dtype}");

    checked_size(&shape)?;
    let mut layout = Layout::contiguous(&shape);
    if order == header::Layout::Fortran {
        let reversed: Vec<_> = shape.iter().rev().copied().collect();
        layout.strides = Layout::contiguous(&reversed).strides.into_iter().rev().collect();
    }
    let is_swapped = text.starts_with(if cfg!(target_endian = "little") { '>' } else { '<' });
    Ok(Contents { layout, is_swapped, start: bytes.len() as u64 })
}

/// A whole header that is safe to give to the parser, which trusts its length and nesting.
fn read_bytes(source: &mut dyn Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut extend = |bytes: &mut Vec<u8>, len: u32| {
        Ok(source.take(len.into()).read_to_end(bytes).map_err(failed)? == len as usize)
    };
    let has_version = extend(&mut bytes, MAGIC.len() as u32 + 2)?;
    ensure!(!bytes.starts_with(b"PK"), File, "it is not in the npy format; load_npz opens a zip archive");
    ensure!(has_version && bytes.starts_with(MAGIC), File, "it is not in the npy format");

    let major = bytes[MAGIC.len()];
    ensure!((1..=3).contains(&major), File, "it is in version {major} of the npy format, not 1, 2 or 3");
    let (before, width) = (bytes.len(), if major == 1 { 2 } else { 4 });
    ensure!(extend(&mut bytes, width)?, File, "its header is cut short");
    let len = bytes[before..].iter().rev().fold(0, |len, &byte| len << 8 | u32::from(byte));
    ensure!(len <= MAX_TEXT_BYTES, File, "its header claims {len} bytes, and the limit is {MAX_TEXT_BYTES}");
    let start = bytes.len();
    ensure!(extend(&mut bytes, len)?, File, "its header is cut short");

    let text = &mut bytes[start..];
    let brackets = text.iter().filter(|byte| b"([{".contains(byte)).count();
    ensure!(brackets <= 4, File, "it holds records, or its header is damaged");
    // Python 2 wrote extents as `3L`.
    for index in 1..text.len() {
        if text[index] == b'L' && text[index - 1].is_ascii_digit() {
            text[index] = b' ';
        }
    }
    Ok(bytes)
}

/// Writes the header of a row-major array in the host's byte order.
pub(super) fn write(sink: &mut dyn Write, dtype: DType, shape: &[usize]) -> Result<()> {
    ensure!(dtype != DType::Bf16, Value, "NumPy has no {dtype}; convert it with astype::<f32>()");
    let order = match dtype.size() {
        1 => '|',
        _ if cfg!(target_endian = "little") => '<',
        _ => '>',
    };
    let type_descriptor = format!("'{order}{}'", code(dtype)).parse().expect("it is a Python string");
    Header { type_descriptor, layout: header::Layout::Standard, shape: shape.into() }
        .write(sink)
        .map_err(failed)
}
