//! Copies between a device and the host.

use std::sync::Arc;

use super::{Device, lists};
use crate::cpu;
use crate::cuda::Gpu;
use crate::dtype::Element;
use crate::error::Result;
use crate::memory::Buffer;

impl Device {
    pub(crate) fn upload<T: Element>(&self, data: &[T]) -> Result<Arc<Buffer>> {
        let bytes: &[u8] = bytemuck::cast_slice(data);
        let buffer = self.allocate(bytes.len())?;
        // SAFETY: the buffer is new and has the size of the data.
        unsafe { self.copy_in(bytes, buffer.address()) }?;
        Ok(buffer)
    }

    /// # Safety
    /// `to` has room for the bytes in a buffer of this device, and no one else uses it.
    pub(crate) unsafe fn copy_in(&self, bytes: &[u8], to: usize) -> Result<()> {
        // SAFETY: the caller vouches for the target.
        unsafe {
            match self.0 {
                Some(gpu) => gpu.upload(bytes, to)?,
                None => cpu::copy(bytes.as_ptr(), to as *mut u8, bytes.len()),
            }
        }
        Ok(())
    }

    /// # Safety
    /// The buffer is this device's, and holds `len` elements of `T` from element `offset` on.
    pub(crate) unsafe fn download<T: Element>(
        &self,
        buffer: &Buffer,
        offset: usize,
        len: usize,
    ) -> Result<Vec<T>> {
        let (mut data, bytes) = (lists::with_room::<T>(len)?, len * size_of::<T>());
        cpu::prefer_huge_pages(data.as_ptr() as usize, bytes);
        // SAFETY: the caller vouches for the source, and the copy fills the room just reserved.
        unsafe {
            self.copy_out(buffer.address() + offset * size_of::<T>(), data.as_mut_ptr().cast(), bytes)?;
            data.set_len(len);
        }
        Ok(data)
    }

    /// # Safety
    /// `from` holds `bytes` bytes in a buffer of this device, and `to` has room for them on the host.
    pub(crate) unsafe fn copy_out(&self, from: usize, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ends.
        unsafe {
            match self.0 {
                _ if bytes == 0 => {}
                Some(gpu) => gpu.download(from, to, bytes)?,
                None => cpu::copy(from as *const u8, to, bytes),
            }
        }
        Ok(())
    }

    /// Copies bytes to a new buffer on another device, by way of the host.
    ///
    /// # Safety
    /// They are initialised, and inside a buffer of this device.
    pub(crate) unsafe fn send(&self, address: usize, bytes: usize, to: &Self) -> Result<Arc<Buffer>> {
        if !self.is_cuda() {
            // SAFETY: the CPU's buffers are host memory.
            return to.upload(unsafe { std::slice::from_raw_parts(address as *const u8, bytes) });
        }
        let host = Self::cpu().allocate(bytes)?;
        // SAFETY: the caller vouches for the source, and the new buffer has this size.
        unsafe { self.copy_out(address, host.address() as *mut u8, bytes) }?;
        // SAFETY: the copy filled the buffer.
        if to.is_cuda() { unsafe { Self::cpu().send(host.address(), bytes, to) } } else { Ok(host) }
    }

    /// Zeroed memory that this device writes and the host reads.
    pub(crate) fn mailbox(&self, bytes: usize) -> Result<Mailbox<'_>> {
        let buffer = self.0.map_or_else(cpu::pool, Gpu::host_pool).allocate(bytes)?;
        // SAFETY: it is host memory of this size, and its last owner waited for the device before giving it up.
        unsafe { std::ptr::write_bytes(buffer.address() as *mut u8, 0, bytes) };
        Ok(Mailbox { device: self, buffer, received: false })
    }
}

/// See [`Device::mailbox`].
pub(crate) struct Mailbox<'d> {
    device: &'d Device,
    buffer: Arc<Buffer>,
    received: bool,
}

impl Mailbox<'_> {
    pub fn buffer(&self) -> &Arc<Buffer> {
        &self.buffer
    }

    /// Waits for the device, which has written values of `T` or nothing.
    pub fn receive<T: Element>(mut self) -> Result<Vec<T>> {
        self.received = true;
        self.device.synchronize()?;
        // SAFETY: it is host memory, and zero is a value of every element type.
        unsafe { Device::cpu().download(&self.buffer, 0, self.buffer.bytes() / size_of::<T>()) }
    }
}

impl Drop for Mailbox<'_> {
    fn drop(&mut self) {
        // An evaluation that failed halfway may still have kernels that write here. It has its error already.
        if !self.received {
            self.device.synchronize().ok();
        }
    }
}
