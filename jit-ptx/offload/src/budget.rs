//! Limits the time that goes into offers which come to nothing, as most of an ordinary application's do.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// They may take this long, and this share of the program's time besides.
const ALLOWANCE: Duration = Duration::from_millis(5);
const SHARE: f64 = 0.01;

pub struct Budget {
    start: Instant,
    wasted: Mutex<Duration>,
}

impl Budget {
    pub fn new() -> Self {
        Self { start: Instant::now(), wasted: Mutex::default() }
    }

    pub fn is_spent(&self) -> bool {
        *self.wasted.lock() > ALLOWANCE + self.start.elapsed().mul_f64(SHARE)
    }

    pub fn charge(&self, time: Duration) {
        *self.wasted.lock() += time;
    }
}
