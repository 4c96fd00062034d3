//! The timestamps that the producer gives records, from a wall clock that may be wrong.
//!
//! Retention deletes a record stamped 1970 at once, and Kafka 4 refuses one from over an hour ahead. So
//! a timestamp of ours follows the clock's corrections while it waits, and is left out if it stays unusable.

use crate::pool::{Chain, Pool};
use crate::record::Record;
use crate::time::{Instant, Now};

/// The start of 2026. pollka did not exist before, so an earlier reading is from a clock that is not set.
const EARLIEST_MS: i64 = 1_767_225_600_000;
/// The wall clock has been stepped if it has moved by this much against the monotonic one.
pub(crate) const STEP_MS: u64 = 1_000;
/// Once a topic has refused a timestamp, those of the next five minutes are not offered to it.
const REFUSED_FOR_MS: i64 = 300_000;
/// Kafka takes this on any topic, and retention then goes by the time of the write.
pub(super) const NO_TIMESTAMP: i64 = -1;

/// Where a record's timestamp came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// It is never changed.
    Caller,
    /// This boot's clock.
    Clock,
    /// The clock before a restart of the machine. Steps of today's clock say nothing about it.
    #[cfg_attr(not(feature = "spool"), allow(dead_code, reason = "only a spool outlives a boot"))]
    EarlierBoot,
}

impl Origin {
    #[inline(always)]
    pub(crate) fn of(record: &Record<'_>) -> Self {
        if record.timestamp_ms.is_some() { Self::Caller } else { Self::Clock }
    }
}

/// The wall clock, as its distance from the monotonic one.
#[derive(Debug, Default)]
pub(super) struct Clock {
    pub offset_ms: i64,
    /// Whether the application has been told that this setting of the clock is wrong.
    pub has_complained: bool,
}

impl Clock {
    /// Whether `now` disagrees with the readings before it.
    #[inline(always)]
    pub fn is_stepped(&self, now: Now) -> bool {
        now.unix_ms.abs_diff(self.at(now.instant)) > STEP_MS
    }

    /// Takes a stepped reading as the truth, unless a clock that was set has lost its time. True if it did.
    pub fn follow(&mut self, now: Now) -> bool {
        if !is_possible(now.unix_ms) && is_possible(self.at(now.instant)) {
            return false;
        }
        self.offset_ms = now.unix_ms.wrapping_sub(millis(now.instant));
        self.has_complained = false;
        true
    }

    #[inline(always)]
    pub fn at(&self, instant: Instant) -> i64 {
        millis(instant).wrapping_add(self.offset_ms)
    }
}

#[inline(always)]
fn millis(instant: Instant) -> i64 {
    instant.millis_since(Instant::PAST) as i64
}

pub(crate) fn is_possible(timestamp_ms: i64) -> bool {
    timestamp_ms >= EARLIEST_MS
}

/// The stamps of ours that one topic is expected to refuse with INVALID_TIMESTAMP.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct RefusedTimestamps {
    from_ms: i64,
    until_ms: i64,
}

impl RefusedTimestamps {
    pub fn add(&mut self, first_ms: i64, last_ms: i64) {
        let mut added = Self { from_ms: first_ms, until_ms: last_ms.saturating_add(REFUSED_FOR_MS) };
        // The topic's partitions are refused at about the same time, and must not undo each other.
        if added.from_ms < self.until_ms && self.from_ms < added.until_ms {
            added.from_ms = added.from_ms.min(self.from_ms);
            added.until_ms = added.until_ms.max(self.until_ms);
        }
        *self = added;
    }

    /// Whether a timestamp of ours is worth sending.
    pub fn admits(self, timestamp_ms: i64) -> bool {
        is_possible(timestamp_ms) && !(self.from_ms..self.until_ms).contains(&timestamp_ms)
    }
}

/// The origin of each timestamp in a batch. They take no space while they are all alike.
#[derive(Debug)]
pub(super) struct Origins {
    first: Origin,
    /// A byte for each record, from the first that differs on.
    pub mixed: Chain,
    /// The least of the stamps that are ours, or `i64::MAX`.
    pub earliest_ms: i64,
    /// The clock's offset under which they were taken.
    pub offset_ms: i64,
}

impl Origins {
    pub fn new(first: Origin, timestamp_ms: i64, offset_ms: i64) -> Self {
        let earliest_ms = if first == Origin::Caller { i64::MAX } else { timestamp_ms };
        Self { first, mixed: Chain::default(), earliest_ms, offset_ms }
    }

    /// Whether one more record of `origin` takes no space.
    #[inline(always)]
    pub fn are_all(&self, origin: Origin) -> bool {
        self.first == origin && self.mixed.is_empty()
    }

    pub fn has_ours(&self) -> bool {
        self.earliest_ms != i64::MAX
    }

    #[inline(always)]
    pub fn push(&mut self, pool: &mut Pool, origin: Origin, timestamp_ms: i64) {
        if !self.are_all(origin) {
            self.push_mixed(pool, origin, timestamp_ms);
        }
    }

    #[cold]
    fn push_mixed(&mut self, pool: &mut Pool, origin: Origin, timestamp_ms: i64) {
        pool.append(&mut self.mixed, &[origin as u8]);
        if origin != Origin::Caller {
            self.earliest_ms = self.earliest_ms.min(timestamp_ms);
        }
    }

    /// The origin of the first of the `count` records that are left.
    pub fn peek(&self, pool: &Pool, count: u32) -> Origin {
        if count as usize > self.mixed.len() {
            return self.first;
        }
        [Origin::Caller, Origin::Clock, Origin::EarlierBoot][usize::from(pool.front(self.mixed)[0])]
    }

    pub fn pop(&mut self, pool: &mut Pool, count: u32) {
        if count as usize <= self.mixed.len() {
            pool.pop(&mut self.mixed, 1);
        }
    }
}
