//! A host that refuses large allocations. A call that does not expect it aborts the process.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicIsize, Ordering};

use cuarray::ErrorKind;
use cuarray::prelude::*;

use crate::machine::{Machine, assert_has};

register!(Program: starve, starve_a_write);
register!(Test: the_cpu_never_aborts, the_gpu_never_aborts, a_write_of_distances_fails_whole);

/// More than any working memory of a fixed size but `matmul`'s, and less than 8 bytes for each of `LEN` elements.
const LARGE: usize = 1 << 20;
const LEN: usize = 512 * 300;

/// How many more large allocations succeed.
static ALLOWED: AtomicIsize = AtomicIsize::new(isize::MAX);

struct Stingy;

#[global_allocator]
static ALLOCATOR: Stingy = Stingy;

// SAFETY: it is the system's allocator, except that it may refuse.
unsafe impl GlobalAlloc for Stingy {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() >= LARGE && ALLOWED.fetch_sub(1, Ordering::Relaxed) <= 0 {
            return std::ptr::null_mut();
        }
        // SAFETY: the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: the same contract.
        unsafe { System.dealloc(address, layout) }
    }
}

fn the_cpu_never_aborts() {
    Machine::new().with("CUARRAY_DEVICE", "cpu").run("starve");
}

fn the_gpu_never_aborts() {
    Machine::new().run("starve");
}

fn a_write_of_distances_fails_whole() {
    Machine::new().with("RAYON_NUM_THREADS", 4).run("starve_a_write");
}

#[allow(clippy::unit_arg)]
/// Refuses each of a call's large allocations in turn, until it has none left to fail on.
fn refuse_each<T>(name: &str, mut call: impl FnMut() -> Result<T>) -> Result<()> {
    println!("{name}");
    for allowed in 0.. {
        Device::cpu().release_cached_memory()?;
        ALLOWED.store(allowed, Ordering::Relaxed);
        let outcome = call();
        ALLOWED.store(isize::MAX, Ordering::Relaxed);
        let Err(error) = outcome else { break };
        assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}");
        assert_has(&error.to_string(), &["asked for", "in use", "cached", file!()]);
    }
    Ok(())
}

fn starve() -> Result<()> {
    let device = Device::auto()?;
    let spread: Vec<i64> = (0..LEN as i64).map(|i| i * 7919 % LEN as i64).collect();
    let gapped: Vec<i64> = spread.iter().map(|label| 3 * label).collect();
    let keys = device.array(&spread, [LEN])?;
    let (mut x, nans) = (keys.astype::<f64>().eval()?, device.full([LEN], f64::NAN)?);
    let (tall, wide) = (x.reshape([LEN / 2, 2]), x.reshape([2, LEN / 2]));
    let regions = Regions::up_to(&keys, LEN);
    let long_points = x.reshape([12, -1]);
    // One pixel, in a row that touches 3^11 rows.
    let mut crowded = device.zeros::<bool>([3; 12])?;
    crowded.set(s![1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1], true)?;
    macro_rules! check {
        ($($call:expr;)*) => { $(refuse_each(stringify!($call), || $call)?;)* };
    }
    check! {
        x.to_vec();
        tall.t().to_vec();
        x.to_device(&Device::cpu());
        x.take(&spread, 0).eval();
        x.sort(0).eval();
        x.astype::<f32>().argsort(0).eval();
        x.argsort(0).eval();
        keys.astype::<i16>().broadcast_to([4, LEN]).reshape(-1).sort(0).eval();
        nans.sort(0).eval();
        (&x * -0.0).sort(0).eval();
        tall.sort(0).eval();
        eval(x.topk(LEN - 1, 0));
        x.median(..).eval();
        x.unique_inverse();
        keys.nonzero();
        wide.cumsum(0).eval();
        wide.var(0, 0).eval();
        keys.bincount_with(LEN, &x).eval();
        x.histogram(LEN, (0.0, 1e6)).eval();
        cdist(&tall, tall.slice(s![..3]), Metric::Euclidean).eval();
        cdist(&wide, &wide, Metric::Cosine).eval();
        cdist(x.reshape([24, -1]), x.reshape([24, -1]), Metric::Euclidean).eval();
        cdist(&long_points, &long_points, Metric::Cityblock).eval();
        knn(tall.slice(s![..2]), &tall, LEN / 2, Metric::Cityblock);
        device.rng(1).permutation(LEN);
        ndimage::label(keys.reshape([512, 300]) % 2);
        ndimage::label_with(&crowded, ndimage::Connectivity::Full);
        ndimage::center_of_mass(&x, &regions);
        ndimage::area(&x, &Regions::each(&keys, &gapped));
        ndimage::find_objects(&keys);
        x.put(&spread, 1.0, 0);
        x.add_at(&keys, 1.0, 0);
    }
    #[cfg(feature = "ndarray")]
    {
        let host = ndarray::Array1::<f64>::zeros(2 * LEN);
        check! {
            device.from_ndarray(&host.slice(ndarray::s![..;2]));
            x.to_ndarray();
        }
    }
    #[cfg(feature = "npy")]
    {
        let file = tempfile::NamedTempFile::new().unwrap();
        check! {
            x.save_npy(&file);
            device.load_npy::<f64>(&file);
        }
    }
    Ok(())
}

/// Each thread packs these long points in a large block, and the write is in place.
fn starve_a_write() -> Result<()> {
    const FEATURES: usize = 8192;
    let device = Device::cpu();
    let (a, b) = (device.zeros::<f64>([8, FEATURES])?, device.ones::<f64>([64, FEATURES])?);
    let (mut x, mut calls) = (device.zeros::<f64>([8, 64])?, 0);
    refuse_each("update", || {
        calls += 1;
        x.update(|x| x + cdist(&a, &b, Metric::Cityblock))
    })?;
    assert!(calls > 1);
    assert_eq!(x.to_vec()?, [FEATURES as f64; 8 * 64]);
    Ok(())
}
