//! The time of a first call: with a kernel that was never seen, and with one from the disk cache.

use std::process::Command;
use std::time::Instant;

use cuarray::prelude::*;

use crate::Outcome;

/// Set in a child process, to where its kernels must come from.
pub const CHILD: &str = "CUARRAY_BENCH_FIRST_CALL";

/// Runs two processes, one after the other, on a cache that starts empty.
pub fn run(device: &Device) -> Outcome {
    if !device.is_cuda() {
        println!("\nlatency: the CPU compiles no kernels");
        return Ok(());
    }
    println!();
    let cache = tempfile::tempdir()?;
    for source in ["compiled", "loaded"] {
        let mut child = Command::new(std::env::current_exe()?);
        // NVIDIA's own cache would hide the cost of compiling.
        child.env(CHILD, source).env("CUARRAY_CACHE_DIR", cache.path()).env("CUDA_CACHE_DISABLE", "1");
        if !child.status()?.success() {
            return Err(format!("the process with {source} kernels failed").into());
        }
    }
    Ok(())
}

pub fn first_calls(device: &Device, source: &str) -> Outcome {
    // This first kernel pays for starting NVRTC.
    let x = device.full([256, 256], 2.0_f32)?;
    device.synchronize()?;
    let calls = [
        ("map", (&x * &x + 5.0).sqrt(), 3.0),
        ("sum_all", x.square().sum(..), 4.0 * 65_536.0),
        ("sum_columns", x.sum(0), 512.0),
        ("cdist", cdist(&x, &x, Metric::Euclidean), 0.0),
    ];
    for (name, expression, expected) in calls {
        let (before, start) = (device.kernel_stats(), Instant::now());
        let result = expression.eval()?;
        device.synchronize()?;
        let (elapsed, after) = (start.elapsed(), device.kernel_stats());
        let (compiled, loaded) = (after.compiled - before.compiled, after.loaded - before.loaded);
        if (compiled > 0, loaded > 0) != (source == "compiled", source == "loaded") {
            return Err(format!("{name} compiled {compiled} kernels and loaded {loaded}").into());
        }
        if let Some(wrong) = result.to_vec()?.into_iter().find(|&value| value != expected) {
            return Err(format!("{name} gave {wrong}, not {expected}").into());
        }
        println!("latency/{name:<12} {source:<8} {:>7.2} ms", elapsed.as_secs_f64() * 1e3);
    }
    Ok(())
}
