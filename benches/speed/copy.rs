//! The speed of a plain copy, which stands for the limit of a device's memory.

use cuarray::Device;
use rayon::prelude::*;

use crate::{Outcome, timing};

/// Bytes read plus written in a second by the platform's own copy, which shares no code with cuarray.
pub fn copy_bandwidth(device: &Device, bytes: usize) -> Outcome<f64> {
    let seconds = if let Some(ordinal) = device.to_string().strip_prefix("cuda:") {
        let stream = cudarc::driver::CudaContext::new(ordinal.parse()?)?.default_stream();
        let (from, mut to) = (stream.alloc_zeros::<u8>(bytes / 2)?, stream.alloc_zeros::<u8>(bytes / 2)?);
        timing::seconds(timing::BATCH, || stream.memcpy_dtod(&from, &mut to), || stream.synchronize())?
    } else {
        let (from, mut to) = (vec![1_u8; bytes / 2], vec![0; bytes / 2]);
        timing::host_seconds(|| {
            to.par_chunks_mut(1 << 20)
                .zip(from.par_chunks(1 << 20))
                .for_each(|(to, from)| to.copy_from_slice(from));
        })
    };
    Ok(bytes as f64 / seconds)
}
