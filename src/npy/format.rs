//! One array in NumPy's format, on any stream of bytes.

use std::io::{self, BufRead, Read, Write};
use std::sync::Arc;

use ndarray_npy::npy::header::{self, Header};

use super::failed;
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::graph::{self, Lazy, Node};
use crate::layout::{Layout, checked_size};

/// NumPy's own limit on the length of a header.
const MAX_HEADER_BYTES: u64 = 10_000;

/// The magic string, the version and the header's length take at most this.
const PREAMBLE_BYTES: u64 = 12;

/// Read at a time, so that a file which ends early has touched little memory.
const CHUNK_BYTES: usize = 1 << 20;

/// NumPy's code for a type, with no byte order.
fn code(dtype: DType) -> Option<String> {
    let kind = match dtype.widest() {
        _ if dtype == DType::Bf16 => return None,
        _ if dtype == DType::Bool => 'b',
        DType::I64 => 'i',
        DType::U64 => 'u',
        DType::F64 => 'f',
        _ => 'c',
    };
    Some(format!("{kind}{}", dtype.size()))
}

/// The header, and its length.
fn read_header(source: &mut dyn BufRead) -> Result<(Header, u64)> {
    let mut bytes = Vec::new();
    source.take(PREAMBLE_BYTES).read_to_end(&mut bytes).map_err(failed)?;
    ensure!(bytes.starts_with(b"\x93NUMPY"), File, "it is not in the npy format");
    let preamble = bytes.len();
    source.take(MAX_HEADER_BYTES).read_until(b'\n', &mut bytes).map_err(failed)?;
    ensure!(bytes.ends_with(b"\n"), File, "its header is cut short, or longer than {MAX_HEADER_BYTES} bytes");
    // The parser's time and stack grow quickly with nesting, of which a plain array's header has none.
    let brackets = bytes[preamble..].iter().filter(|byte| b"([{".contains(byte)).count();
    ensure!(brackets <= 4, File, "it holds records, or its header is damaged");
    let header = Header::from_reader(&mut &bytes[..])
        .map_err(|cause| error!(File, "its header is damaged: {cause}"))?;
    Ok((header, bytes.len() as u64))
}

/// Whether the elements, which must be of `dtype`, have the other byte order than the host's.
fn is_swapped(header: &Header, dtype: DType) -> Result<bool> {
    let descriptor = &header.type_descriptor;
    let text = descriptor.as_string().map_or("", String::as_str);
    let found = DType::ALL
        .into_iter()
        .find(|&dtype| code(dtype).as_deref() == Some(text.trim_start_matches(['<', '>', '|', '='])));
    let name = found.map_or_else(|| descriptor.to_string(), |found| format!("{found} ({descriptor})"));
    ensure!(found == Some(dtype), File, "its elements are {name}, not {dtype}");
    Ok(text.starts_with(if cfg!(target_endian = "little") { '>' } else { '<' }))
}

/// `length` is that of the whole stream, if it is known.
pub(super) fn read(
    source: &mut dyn BufRead,
    length: Option<u64>,
    dtype: DType,
    device: &Device,
) -> Result<Arc<Node>> {
    let (header, start) = read_header(source)?;
    let (swapped, shape) = (is_swapped(&header, dtype)?, &header.shape);
    let bytes = checked_size(shape)? * dtype.size();
    let held = length.map_or(u64::MAX, |length| length.saturating_sub(start));
    ensure!(
        bytes as u64 <= held,
        File,
        "it is cut short: shape {shape:?} takes {bytes} bytes, and it has {held}"
    );

    let host = Device::cpu().allocate(bytes)?;
    for first in (0..bytes).step_by(CHUNK_BYTES) {
        let (address, len) = ((host.address() + first) as *mut u8, CHUNK_BYTES.min(bytes - first));
        // SAFETY: the chunk is inside a new buffer of host memory, and is initialised before it is borrowed.
        let chunk = unsafe {
            address.write_bytes(0, len);
            std::slice::from_raw_parts_mut(address, len)
        };
        source.read_exact(chunk).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => {
                error!(File, "it is cut short: shape {shape:?} takes {bytes} bytes")
            }
            _ => failed(cause),
        })?;
        if dtype == DType::Bool {
            chunk.iter_mut().for_each(|byte| *byte = (*byte).min(1));
        } else if swapped {
            chunk.chunks_exact_mut(dtype.real().size()).for_each(<[u8]>::reverse);
        }
    }
    // An archive checks a member's checksum on reaching its end.
    source.fill_buf().map_err(failed)?;

    let buffer = match device.is_cuda() {
        // SAFETY: the loop filled the buffer.
        true => unsafe { Device::cpu().send(host.address(), bytes, device) }?,
        false => host,
    };
    let mut layout = Layout::contiguous(shape);
    if header.layout == header::Layout::Fortran {
        let reversed: Vec<_> = shape.iter().rev().copied().collect();
        layout.strides = Layout::contiguous(&reversed).strides.into_iter().rev().collect();
    }
    Ok(Node::data(device, dtype, buffer, layout))
}

pub(super) fn write(sink: &mut dyn Write, expression: &Lazy) -> Result<()> {
    let node = expression.node()?;
    let dtype = node.dtype;
    let code =
        code(dtype).ok_or_else(|| error!(Value, "NumPy has no {dtype}; convert it with astype::<f32>()"))?;
    let order = match dtype.size() {
        1 => '|',
        _ if cfg!(target_endian = "little") => '<',
        _ => '>',
    };
    let header = Header {
        type_descriptor: format!("'{order}{code}'").parse().expect("it is a Python string"),
        layout: header::Layout::Standard,
        shape: node.shape.to_vec(),
    };
    let (host, offset) = graph::row_major(&graph::transfer(expression, &Device::cpu())?.into())?;
    let first = (host.address() + offset * dtype.size()) as *const u8;
    // SAFETY: the buffer is host memory with the elements from the offset on, and no one writes to a shared buffer.
    let data = unsafe { std::slice::from_raw_parts(first, node.size() * dtype.size()) };
    header.write(&mut *sink).map_err(failed)?;
    sink.write_all(data).map_err(failed)
}
