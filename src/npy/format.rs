//! One array in NumPy's format, on any stream of bytes.

use std::fs::File;
use std::io::{self, Read, Write};
use std::slice;
use std::sync::Arc;

use super::{failed, header};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::graph::{self, Lazy, Node};

/// A GPU's array passes through this much host memory at a time, whatever its size.
const BAND_BYTES: usize = 32 << 20;

/// Read at a time: a thread's share, and all that a stream which ends early has touched in vain.
const CHUNK_BYTES: usize = 1 << 20;

/// From this size on, an array's room in the file is reserved first. That halves the time to save 64 MiB on ext4.
const RESERVED_BYTES: usize = 16 << 20;

pub(super) struct Source<'s> {
    pub stream: &'s mut dyn Read,
    /// Of the whole stream, if it is known.
    pub length: Option<u64>,
    /// The same bytes, if threads can read them at any position.
    #[cfg_attr(not(unix), expect(dead_code))]
    pub file: Option<&'s File>,
}

impl Source<'_> {
    /// Reads the next `len` bytes, which start at `position`, to `to`, and has `decode` change each chunk of them.
    ///
    /// # Safety
    /// `to` is host memory with room for them, which no one else uses.
    unsafe fn fill(
        &mut self,
        position: u64,
        to: usize,
        len: usize,
        decode: &(dyn Fn(&mut [u8]) + Sync),
    ) -> io::Result<()> {
        let fill = |index: usize, read: &mut dyn FnMut(&mut [u8], u64) -> io::Result<()>| {
            let first = index * CHUNK_BYTES;
            let (address, len) = ((to + first) as *mut u8, CHUNK_BYTES.min(len - first));
            // SAFETY: each chunk is a separate part of the caller's memory, initialised before it is borrowed.
            let chunk = unsafe {
                address.write_bytes(0, len);
                slice::from_raw_parts_mut(address, len)
            };
            read(chunk, position + first as u64).map(|()| decode(chunk))
        };
        let mut chunks = 0..len.div_ceil(CHUNK_BYTES);
        #[cfg(unix)]
        if let Some(file) = self.file {
            use rayon::prelude::*;
            use std::os::unix::fs::FileExt;
            let read = |index| fill(index, &mut |chunk, at| file.read_exact_at(chunk, at));
            return chunks.into_par_iter().try_for_each(read);
        }
        chunks.try_for_each(|index| fill(index, &mut |chunk, _| self.stream.read_exact(chunk)))
    }
}

pub(super) fn read(mut source: Source, dtype: DType, device: &Device) -> Result<Arc<Node>> {
    let header::Contents { layout, is_swapped, start } = header::read(source.stream, dtype)?;
    let (shape, bytes) = (&layout.shape, layout.size() * dtype.size());
    let held = source.length.map_or(u64::MAX, |length| length.saturating_sub(start));
    ensure!(
        bytes as u64 <= held,
        File,
        "it is cut short: shape {shape:?} takes {bytes} bytes, and it has {held}"
    );
    let decode = |chunk: &mut [u8]| {
        if dtype == DType::Bool {
            chunk.iter_mut().for_each(|byte| *byte = (*byte).min(1));
        } else if is_swapped {
            swap_bytes(chunk, dtype.real().size());
        }
    };
    // A small file must not start rayon's threads.
    source.file.take_if(|_| bytes <= CHUNK_BYTES);

    let buffer = device.allocate(bytes)?;
    let staging = device.is_cuda().then(|| Device::cpu().allocate(bytes.min(BAND_BYTES))).transpose()?;
    for first in (0..bytes).step_by(BAND_BYTES) {
        let (to, len) = (buffer.address() + first, BAND_BYTES.min(bytes - first));
        let host = staging.as_ref().map_or(to, |staging| staging.address());
        // SAFETY: both buffers are new, and have room for the band.
        unsafe { source.fill(start + first as u64, host, len, &decode) }.map_err(|cause| {
            match cause.kind() {
                io::ErrorKind::UnexpectedEof => {
                    error!(File, "it is cut short: shape {shape:?} takes {bytes} bytes")
                }
                _ => failed(cause),
            }
        })?;
        if staging.is_some() {
            // SAFETY: likewise, and the band has just been filled.
            unsafe { device.copy_in(slice::from_raw_parts(host as *const u8, len), to) }?;
        }
    }
    Ok(Node::data(device, dtype, buffer, layout))
}

/// Reverses each run of `width` bytes. A constant width makes a loop that vectorises.
fn swap_bytes(bytes: &mut [u8], width: usize) {
    fn each<const WIDTH: usize>(bytes: &mut [u8]) {
        bytes.as_chunks_mut::<WIDTH>().0.iter_mut().for_each(|run| run.reverse());
    }
    match width {
        2 => each::<2>(bytes),
        4 => each::<4>(bytes),
        8 => each::<8>(bytes),
        _ => {}
    }
}

/// `file` is where the sink's bytes go, if they go there unchanged.
pub(super) fn write(sink: &mut dyn Write, file: Option<&File>, expression: &Lazy) -> Result<()> {
    let node = expression.node()?;
    header::write(sink, node.dtype, &node.shape)?;
    let (device, bytes) = (node.device()?, node.size() * node.dtype.size());
    let (buffer, offset) = graph::row_major(expression)?;
    if let Some(file) = file.filter(|_| bytes >= RESERVED_BYTES) {
        reserve(file, bytes);
    }
    let staging = device.is_cuda().then(|| Device::cpu().allocate(bytes.min(BAND_BYTES))).transpose()?;
    for first in (0..bytes).step_by(BAND_BYTES) {
        let (from, len) =
            (buffer.address() + offset * node.dtype.size() + first, BAND_BYTES.min(bytes - first));
        let host = staging.as_ref().map_or(from, |staging| staging.address());
        if staging.is_some() {
            // SAFETY: the band is among the buffer's elements, and the new buffer has room for it.
            unsafe { device.copy_out(from, host as *mut u8, len) }?;
        }
        // SAFETY: the band is now in host memory, and no one writes to a shared buffer.
        sink.write_all(unsafe { slice::from_raw_parts(host as *const u8, len) }).map_err(failed)?;
    }
    Ok(())
}

/// Asks for room past the end of a file. It is only advice: the writes report any fault.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn reserve(file: &File, bytes: usize) {
    #[cfg(target_os = "linux")]
    if let Ok(metadata) = file.metadata() {
        let descriptor = std::os::fd::AsRawFd::as_raw_fd(file);
        // SAFETY: the file is open, and this changes neither its length nor its contents.
        unsafe { libc::fallocate(descriptor, libc::FALLOC_FL_KEEP_SIZE, metadata.len() as _, bytes as _) };
    }
}
