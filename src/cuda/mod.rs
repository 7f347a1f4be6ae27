//! The CUDA device.

use crate::error::{Result, error};
use crate::memory::Pool;
use crate::plan::Step;

/// Counts of a GPU's kernels. See [`Device::kernel_stats`](crate::Device::kernel_stats).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelStats {
    /// Compiled by NVRTC.
    pub compiled: usize,
    /// Read from the cache on disk.
    pub loaded: usize,
    /// Launched.
    pub launches: usize,
}

pub(crate) enum Gpu {}

impl Gpu {
    pub fn is_present() -> Result<bool> {
        Ok(false)
    }
    pub fn get(_: usize) -> Result<&'static Self> {
        Err(error!(Installation, "no NVIDIA driver was found"))
    }
    pub fn name(&self) -> &str {
        match *self {}
    }
    pub fn ordinal(&self) -> usize {
        match *self {}
    }
    pub fn synchronize(&self) -> Result<()> {
        match *self {}
    }
    pub fn kernel_stats(&self) -> KernelStats {
        match *self {}
    }
    pub fn pool(&self) -> &Pool {
        match *self {}
    }
    pub fn host_pool(&self) -> &Pool {
        match *self {}
    }
    pub unsafe fn upload(&self, _: &[u8], _: usize) -> Result<()> {
        match *self {}
    }
    pub unsafe fn download(&self, _: usize, _: *mut u8, _: usize) -> Result<()> {
        match *self {}
    }
    pub unsafe fn run(&self, _: &mut Step, _: usize) -> Result<()> {
        match *self {}
    }
}
