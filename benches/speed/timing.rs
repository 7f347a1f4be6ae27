//! The one way in which everything here is timed.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// The length of a batch for the yardstick cases.
pub const BATCH: Duration = Duration::from_millis(20);

const MOST_TURNS: usize = 15;
const TURNS_TIME: Duration = Duration::from_millis(400);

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

/// Warms a call up, and returns the seconds that it then takes and how many make a batch of about this length.
fn size_up<R, E>(
    length: Duration,
    call: &mut impl FnMut() -> Result<R, E>,
    wait: &impl Fn() -> Result<(), E>,
) -> Result<(f64, u64), E> {
    batch(1, call, wait)?;
    let once = batch(1, call, wait)?.as_secs_f64();
    Ok((once, ((length.as_secs_f64() / once).round() as u64).clamp(1, 1000)))
}

/// Seconds for a call: after a warm-up, the median of five batches of about this length.
pub fn seconds<R, E>(
    length: Duration,
    mut call: impl FnMut() -> Result<R, E>,
    wait: impl Fn() -> Result<(), E>,
) -> Result<f64, E> {
    let (once, calls) = size_up(length, &mut call, &wait)?;
    if once > 0.5 {
        return Ok(once);
    }
    let mut batches = (0..5).map(|_| batch(calls, &mut call, &wait)).collect::<Result<Vec<_>, E>>()?;
    batches.sort();
    Ok(batches[2].as_secs_f64() / calls as f64)
}

/// Seconds for each of two calls, in the turn whose ratio is the median. They take turns because the speed of a shared
/// machine drifts by more than they differ.
pub fn in_turns<R, E>(
    length: Duration,
    mut first: impl FnMut() -> Result<R, E>,
    mut second: impl FnMut() -> Result<R, E>,
    wait: impl Fn() -> Result<(), E>,
) -> Result<[f64; 2], E> {
    let turn = |mut call: &mut dyn FnMut() -> Result<R, E>| {
        // The warm-up brings its own inputs back into the cache.
        let (_, calls) = size_up(length, &mut call, &wait)?;
        Ok(batch(calls, &mut call, &wait)?.as_secs_f64() / calls as f64)
    };
    let (mut turns, start) = (Vec::new(), Instant::now());
    while turns.len().is_multiple_of(2) || (turns.len() < MOST_TURNS && start.elapsed() < TURNS_TIME) {
        turns.push([turn(&mut first)?, turn(&mut second)?]);
    }
    turns.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
    Ok(turns[turns.len() / 2])
}

/// Likewise for work that is done when it returns.
pub fn host_seconds<R>(mut call: impl FnMut() -> R) -> f64 {
    let Ok(seconds) = seconds::<R, !>(BATCH, || Ok(call()), || Ok(()));
    seconds
}
