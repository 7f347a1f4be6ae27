//! Threads that share a device, and processes that end badly.

use std::sync::{Barrier, Mutex, mpsc};
use std::thread;

use cuarray::ErrorKind;
use cuarray::custom::{Argument, Kernel, LaunchConfig};
use cuarray::prelude::*;
use rand::RngExt;
use rayon::prelude::*;

use crate::harness::has_own_process;
use crate::support::{assert_error, on_threads, random, rng, upload};

const THREADS: usize = 16;

/// One block's worth, and enough for reductions and scans whose blocks wait for each other.
const LENGTHS: [usize; 2] = [64, 1 << 16];

/// An array that counts up from `first`.
#[derive(Clone)]
struct Ramp {
    array: Array<i64>,
    first: i64,
}

impl Ramp {
    const OPERATIONS: usize = 10;

    /// Changes it or checks it. `other` is any ramp, which other threads may hold too.
    fn exercise(&mut self, operation: usize, other: &Self) -> Result<()> {
        let Self { array: x, first } = self;
        let len = x.size() as i64;
        let (last, total) = (*first + len - 1, *first * len + len * (len - 1) / 2);
        match operation {
            0 => (*x, *first) = ((&*x + 3).eval()?, *first + 3),
            1 => {
                x.update(|x| x - 2)?;
                *first -= 2;
            }
            2 => (*x, *first) = (x.device().array(&Vec::from_iter(7..7 + len), [x.size()])?, 7),
            3 => *x = x.flip(0).sort(0).eval()?,
            4 => assert_eq!(x.sum(0).item()?, total),
            5 => assert_eq!(x.cumsum(0).slice(s![-1]).item()?, total),
            6 => assert_eq!(x.take([-1, 0], 0).to_vec()?, [last, *first]),
            7 => assert_error(x.take([len, 0], 0).to_vec(), ErrorKind::Index, &[&format!("index {len} ")]),
            8 => assert_eq!((&*x & 7).bincount(8).to_vec()?, [len / 8; 8]),
            _ => {
                let gaps = x.slice(s![..64]).expand_dims(1) - other.array.slice(s![..64]);
                assert_eq!(gaps.max(1).to_vec()?, Vec::from_iter((0..64).map(|i| *first + i - other.first)));
            }
        }
        Ok(())
    }
}

/// Every loop shape, on floats whose sums depend on their order.
fn every_loop(x: &Array<f64>, labels: &Array<i32>) -> Result<Vec<Expr<f64>>> {
    let (flat, mut table) = (x.reshape(-1), x.device().zeros::<f64>([50])?);
    table.add_at(labels, x, 0)?;
    let distances = cdist(x.slice(s![.., ..40]), x.slice(s![..100, 40..80]), Metric::Euclidean);
    Ok(vec![
        x.t() * 3.0,
        x.reshape([-1]).astype::<f32>().cumsum(0).astype(),
        x.reshape([150, 4000]).cumsum(0),
        x.reshape([-1]).sort(0),
        x.sum(..),
        x.sum(0),
        x.var(1, 0),
        x.reshape((-1, 20)).var(0, 0),
        cdist(x.slice(s![.., ..8]), x.slice(s![..500, 8..16]), Metric::Euclidean),
        distances.sum(0),
        distances,
        ndimage::center_of_mass(x, &Regions::up_to(labels, 49))?.into(),
        table.into(),
        flat.cumsum(0),
        x.cumsum(0),
        labels.reshape(-1).argsort(0).astype(),
        x.median(..),
    ])
}

fn inputs(device: &Device) -> Result<(Array<f64>, Array<i32>)> {
    let shape = [600, 1000];
    Ok((upload(device, &random(1, &shape, -1.0, 1.0))?, upload(device, &random(2, &shape, 0.0, 50.0))?))
}

/// For each of [`every_loop`]'s results, how many elements differ from `first` by any bit, over `runs` runs. A NaN always
/// does. It calls `cue` ahead of each piece of work.
///
/// The device compares them: on a GPU that other processes share, each wait lasts until they have all had a turn.
fn changed_elements(
    x: &Array<f64>,
    labels: &Array<i32>,
    first: &[Array<f64>],
    runs: usize,
    cue: impl Fn(),
) -> Result<Vec<i64>> {
    let mut counts = vec![x.device().zeros::<i64>([])?; first.len()];
    for _ in 0..runs {
        cue();
        for ((result, first), count) in every_loop(x, labels)?.iter().zip(first).zip(&mut counts) {
            cue();
            let found = result.eval()?;
            let differs = found.not_equal(first) | (found.signbit() ^ first.signbit());
            *count = (&*count + differs.count_nonzero(..)).eval()?;
        }
    }
    counts.iter().map(|count| count.item()).collect()
}

/// Runs a kernel of one thread on an array.
///
/// # Safety
/// The body spoils nothing but the GPU's context or the array's padding.
unsafe fn launch(body: &str, x: &mut Array<u8>) -> Result<()> {
    let kernel =
        Kernel::compile(x.device(), &format!("extern \"C\" __global__ void k(u8* x) {{ {body} }}"), "k")?;
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: the caller vouches for the body.
    unsafe { kernel.launch(config, [Argument::write(x)]) }
}

tests! {
    #[alone]
    #[unsanitized]
    fn sixteen_threads_pass_arrays_around(device) {
        let is_quick = device.is_cuda() || !cfg!(debug_assertions);
        let (operations, before) = (if is_quick { 100_000 } else { 4_000 }, device.memory_stats().in_use);
        let ramp = |slot| {
            let len = LENGTHS[usize::from(slot == 0)];
            Ok(Mutex::new(Ramp { array: device.array(&Vec::from_iter(0..len as i64), [len])?, first: 0 }))
        };
        let (shelf, start) = ((0..2 * THREADS).map(ramp).collect::<Result<Vec<_>>>()?, Barrier::new(THREADS));
        let work = |seed| {
            let mut rng = rng(seed);
            let mut own = shelf[1].lock().unwrap().clone();
            start.wait();
            for _ in 0..operations / THREADS {
                let mut slot = shelf[rng.random_range(0..shelf.len())].lock().unwrap();
                std::mem::swap(&mut own, &mut slot);
                let other = if rng.random() { slot.clone() } else { own.clone() };
                drop(slot);
                own.exercise(rng.random_range(0..Ramp::OPERATIONS), &other)?;
            }
            Ok::<_, cuarray::Error>(())
        };
        thread::scope(|scope| {
            let threads: Vec<_> = (0..THREADS as u64).map(|seed| scope.spawn(move || work(seed))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })?;
        drop(shelf);
        assert_eq!(device.memory_stats().in_use, before);
    }

    #[unsanitized]
    fn results_do_not_depend_on_the_threads(device) {
        let (x, labels) = inputs(device)?;
        let bits = |result: &Expr<f64>| Ok(Vec::from_iter(result.to_vec()?.into_iter().map(f64::to_bits)));
        let run = || every_loop(&x, &labels)?.iter().map(bits).collect::<Result<Vec<_>>>();
        let alone = on_threads(1, run)?;
        for threads in [2, 7] {
            let changed = on_threads(threads, run)?.iter().zip(&alone).position(|(found, alone)| found != alone);
            assert_eq!(changed, None, "on {threads} threads");
        }
    }

    #[gpu_only]
    #[unsanitized]
    fn results_repeat_on_a_busy_gpu(device) {
        let ((x, labels), noise) = (inputs(device)?, device.ones::<f64>([1 << 22])?);
        let idle = every_loop(&x, &labels)?.iter().map(Expr::eval).collect::<Result<Vec<_>>>()?;
        // Work on cuarray's own stream only takes turns, so some goes on another, where it takes multiprocessors.
        // Clearing this much takes longer than most of the results do.
        let stream = device.cuda_stream().unwrap().context().new_stream().unwrap();
        let mut scribbled = stream.alloc_zeros::<u8>(1 << 29).unwrap();
        // A fixed amount of work for each cue, so that it cannot starve the runs, and ends however they do.
        let mut keep_busy = |cues: mpsc::Receiver<()>| {
            let (mut total, mut expected) = (device.zeros::<f64>([])?, 0.0);
            for () in cues {
                stream.memset_zeros(&mut scribbled).unwrap();
                (total, expected) = ((total + noise.sum(0)).eval()?, expected + noise.size() as f64);
            }
            stream.synchronize().unwrap();
            total.item().map(|total| assert_eq!(total, expected))
        };
        let changed = thread::scope(|scope| {
            let (cue, cues) = mpsc::sync_channel(0);
            let busy = scope.spawn(|| keep_busy(cues));
            // A cue is lost only if the other thread has failed, and joining it says why.
            let changed = changed_elements(&x, &labels, &idle, 100, move || _ = cue.send(()));
            busy.join().unwrap().and(changed)
        })?;
        assert_eq!(changed, vec![0; idle.len()]);
    }

    fn evaluations_nest_in_a_thread_pool(device) {
        // On a GPU, enough that copies use the pool too.
        let len = if device.is_cuda() { 1 << 21 } else { 400_000 };
        let ones = vec![1.0_f32; len];
        let total = |k: u8| (device.array(&ones, [len])? * f32::from(k)).cumsum(0).to_vec().map(|sums| sums[len - 1]);
        for threads in [1, 2, 7] {
            let sums: Result<Vec<f32>> = on_threads(threads, || (0..4).into_par_iter().map(total).collect());
            assert_eq!(sums?, [0.0, 1.0, 2.0, 3.0].map(|k| k * len as f32));
        }
    }

    #[unsanitized]
    fn arrays_outlive_their_device_and_a_process_exits_with_work_in_flight(device) {
        if has_own_process(&[]) {
            let len = if device.is_cuda() { 1 << 26 } else { 1 << 16 };
            let mut x = if device.is_cuda() { Device::auto()? } else { Device::cpu() }.ones::<i32>([len])?;
            assert_eq!(x.sum(0).item()?, len as i64);
            (0..50).try_for_each(|_| x.update(|x| x + 1))?;
            // It is still at work when the process exits.
            thread::spawn(move || while x.update(|x| x + 1).is_ok() {});
        }
    }

    #[gpu_only]
    #[unsanitized]
    fn every_call_after_a_fatal_error_says_so(device) {
        if has_own_process(&[]) {
            let mut x = device.ones::<u8>([5])?;
            assert_eq!(x.sum(0).item()?, 5);
            // SAFETY: the context is this test's own.
            unsafe { launch("__trap();", &mut x) }?;
            for outcome in [
                device.synchronize(),
                x.to_vec().map(drop),
                x.sum(0).eval().map(drop),
                x.update(|x| x + 1),
                device.array(&[1], [1]).map(drop),
                device.zeros::<u8>([1 << 30]).map(drop),
            ] {
                assert_error(outcome, ErrorKind::Cuda, &["fatal error", "until the process restarts"]);
            }
        }
    }

    #[gpu_only]
    #[unsanitized]
    fn with_no_pool_a_write_to_the_padding_is_found(device) {
        if has_own_process(&[("CUARRAY_NO_POOL", "1")]) {
            drop(device.ones::<u8>([5])?);
            assert_eq!(device.memory_stats().cached, 0);
            // SAFETY: the byte is padding.
            unsafe { launch("x[5] = 0;", &mut device.ones([5])?) }?;
            assert_error(device.ones::<u8>([5]), ErrorKind::Cuda, &["past the end of a buffer of 5 bytes"]);
        }
    }
}
