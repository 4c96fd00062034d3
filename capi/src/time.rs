//! The wall clock, and the timeouts of calls.

use std::ffi::c_int;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

pub fn unix_time() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// A call's limit on waiting. The clock is not read unless it has to wait.
pub enum Timeout {
    Never,
    After(Duration),
    At(Instant),
}

impl Timeout {
    #[inline]
    pub fn new(timeout_ms: c_int) -> Self {
        u64::try_from(timeout_ms).map_or(Self::Never, |ms| Self::After(Duration::from_millis(ms)))
    }

    /// What is left; `None` is for ever.
    pub fn left(&mut self) -> Option<Duration> {
        match *self {
            Self::Never => None,
            Self::After(Duration::ZERO) => Some(Duration::ZERO),
            Self::After(all) => {
                *self = Self::At(Instant::now() + all);
                Some(all)
            }
            Self::At(end) => Some(end.saturating_duration_since(Instant::now())),
        }
    }

    pub fn left_ms(&mut self) -> u32 {
        self.left().map_or(u32::MAX, |left| left.as_millis() as u32)
    }
}
