//! Time and chance, both of which the core is given and never reads itself.

use core::ops::Add;

/// A moment on a monotonic clock, in milliseconds from an origin of the host's choosing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(u64);

impl Instant {
    /// A deadline that has always passed.
    pub(crate) const PAST: Self = Self(0);
    /// A deadline that never comes.
    pub(crate) const NEVER: Self = Self(u64::MAX);

    /// The moment `millis` after the clock's origin.
    pub const fn from_millis(millis: u64) -> Self {
        Self(millis)
    }

    /// Milliseconds from `earlier` to this moment, or 0 if `earlier` is later.
    pub const fn millis_since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

/// Adds milliseconds.
impl Add<u32> for Instant {
    type Output = Self;

    fn add(self, millis: u32) -> Self {
        Self(self.0.saturating_add(millis.into()))
    }
}

/// One reading of the host's two clocks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Now {
    /// Drives every deadline. It must never go back, and should count time spent suspended.
    pub instant: Instant,
    /// Milliseconds since 1970. It stamps records, and may jump.
    pub unix_ms: i64,
}

/// SplitMix64, for jitter and starting points. Nothing secret comes from it.
#[derive(Debug)]
pub(crate) struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: u32) -> u32 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (((mixed >> 32) * u64::from(bound)) >> 32) as u32
    }
}

/// A wait that doubles with each failure, jittered so that a fleet does not return in step.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Backoff {
    pub first_ms: u32,
    pub max_ms: u32,
}

impl Backoff {
    /// Counts one more failure and returns the wait after it.
    pub fn after_failure(self, failures: &mut u8, random: &mut Random) -> u32 {
        let doubled = u64::from(self.first_ms) << (*failures).min(24);
        let wait_ms = doubled.min(self.max_ms.max(self.first_ms).into()) as u32;
        *failures = failures.saturating_add(1);
        wait_ms - random.below(wait_ms / 4 + 1)
    }
}
