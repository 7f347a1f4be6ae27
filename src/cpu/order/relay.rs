//! Hands the state of one long line from thread to thread, in the order of its legs.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A longer wait means that the thread with the last leg has lost its core.
const PATIENCE: Duration = Duration::from_micros(200);

pub struct Relay<S> {
    claimed: AtomicUsize,
    done: AtomicUsize,
    state: Mutex<S>,
}

impl<S: Copy> Relay<S> {
    pub fn new(state: S) -> Self {
        Self { claimed: AtomicUsize::new(0), done: AtomicUsize::new(0), state: Mutex::new(state) }
    }

    /// The next of so many legs. Only a running thread claims one, so no wait is for a task that has yet to start.
    pub fn claim(&self, legs: usize) -> Option<usize> {
        Some(self.claimed.fetch_add(1, Ordering::Relaxed)).filter(|&leg| leg < legs)
    }

    /// Waits for the earlier legs, and then advances the state.
    pub fn run(&self, leg: usize, advance: impl FnOnce(S) -> S) {
        let start = Instant::now();
        while self.done.load(Ordering::Acquire) != leg {
            if start.elapsed() < PATIENCE { std::hint::spin_loop() } else { std::thread::yield_now() }
        }
        let mut state = self.state.lock();
        *state = advance(*state);
        drop(state);
        self.done.store(leg + 1, Ordering::Release);
    }
}
