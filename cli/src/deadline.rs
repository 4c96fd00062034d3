//! The time until a deadline.

use std::time::{Duration, Instant};

pub fn left(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now())
}

/// Rounded up, so that a wait does not end just short of the deadline.
pub fn wait_ms(deadline: Instant) -> u32 {
    (left(deadline).as_millis() + 1).try_into().unwrap_or(u32::MAX)
}
