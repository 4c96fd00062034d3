//! How much may lie in a pipe: what its reader has taken in the last second or so.
//!
//! Bytes cannot be called back from a pipe, so a rebalance waits until the reader has taken them. A full
//! pipe lasts a slow reader for minutes. A fast one doubles its allowance each time it empties the pipe.

use std::time::{Duration, Instant};

/// The allowance covers the present period and the one before.
const PERIOD: Duration = Duration::from_millis(500);

pub struct Pace {
    period_start: Instant,
    /// How far the reader had come when the last period began, when this one did, and since.
    taken_before_last: u64,
    taken_before_this: u64,
    taken: u64,
    moved_at: Instant,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self { period_start: now, taken_before_last: 0, taken_before_this: 0, taken: 0, moved_at: now }
    }

    /// Notes how many bytes the reader has taken in all.
    pub fn note(&mut self, taken: u64, now: Instant) {
        let elapsed = now - self.period_start;
        if elapsed >= PERIOD {
            self.taken_before_last = if elapsed < 2 * PERIOD { self.taken_before_this } else { self.taken };
            self.taken_before_this = self.taken;
            self.period_start = now;
        }
        if taken > self.taken {
            self.taken = taken;
            self.moved_at = now;
        }
    }

    pub fn allowance_bytes(&self) -> u64 {
        self.taken - self.taken_before_last
    }

    /// When the reader was last seen to take something.
    pub fn moved_at(&self) -> Instant {
        self.moved_at
    }
}
