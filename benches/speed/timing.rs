//! The one way in which everything here is timed.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// The length of a batch for the yardstick cases.
pub const BATCH: Duration = Duration::from_millis(20);

/// Makes the calls back to back, dropping each result before the next, and then waits for them.
pub fn batch<R, E>(
    calls: u64,
    call: &mut impl FnMut() -> Result<R, E>,
    wait: &impl Fn() -> Result<(), E>,
) -> Result<Duration, E> {
    let start = Instant::now();
    for _ in 0..calls {
        black_box(call()?);
    }
    wait()?;
    Ok(start.elapsed())
}

/// Seconds for a call: after a warm-up, the median of five batches of about this length.
pub fn seconds<R, E>(
    length: Duration,
    mut call: impl FnMut() -> Result<R, E>,
    wait: impl Fn() -> Result<(), E>,
) -> Result<f64, E> {
    batch(1, &mut call, &wait)?;
    let once = batch(1, &mut call, &wait)?.as_secs_f64();
    if once > 0.5 {
        return Ok(once);
    }
    let calls = ((length.as_secs_f64() / once).round() as u64).clamp(1, 1000);
    let mut batches = (0..5).map(|_| batch(calls, &mut call, &wait)).collect::<Result<Vec<_>, E>>()?;
    batches.sort();
    Ok(batches[2].as_secs_f64() / calls as f64)
}

/// Likewise for work that is done when it returns.
pub fn host_seconds<R>(mut call: impl FnMut() -> R) -> f64 {
    let Ok(seconds) = seconds::<R, !>(BATCH, || Ok(call()), || Ok(()));
    seconds
}
