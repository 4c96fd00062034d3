//! When a record was accepted, in a form that outlives a wrong wall clock and a restart.

use crate::producer::{STEP_MS, is_possible};
use crate::time::{Instant, Now};
use crate::varint::Sink;

/// The start of 2001. An earlier time is from a clock that was not set, and gives no age.
const EARLIEST_MS: i64 = 978_307_200_000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Moment {
    pub ms: i64,
    /// Whether it counts from the machine's start, and so follows the wall clock's corrections. If not, it
    /// counts from 1970.
    pub is_since_boot: bool,
}

/// One start of the machine, and how its wall clock stood.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Era {
    pub boot: u64,
    /// The wall clock, less the monotonic one.
    pub offset_ms: i64,
}

impl Moment {
    pub fn at(instant: Instant) -> Self {
        Self { ms: instant.millis_since(Instant::PAST) as i64, is_since_boot: true }
    }

    /// `None` if the clock is or was not set, and the machine has started again since.
    pub fn age_ms(self, now: Now) -> Option<u64> {
        let now_ms = if self.is_since_boot { Self::at(now.instant).ms } else { now.unix_ms };
        let is_known = self.is_since_boot || self.ms.min(now_ms) >= EARLIEST_MS;
        is_known.then(|| now_ms.saturating_sub(self.ms).max(0) as u64)
    }
}

impl Era {
    pub fn new(boot: u64, now: Now) -> Self {
        Self { boot, offset_ms: now.unix_ms.wrapping_sub(Moment::at(now.instant).ms) }
    }

    #[inline]
    pub fn unix_ms(self, moment: Moment) -> i64 {
        if moment.is_since_boot { moment.ms.wrapping_add(self.offset_ms) } else { moment.ms }
    }

    /// A moment that was written down in the era `then`, as this one sees it.
    #[inline]
    pub fn adopt(self, moment: Moment, then: Self) -> Moment {
        if !moment.is_since_boot || self == then {
            return moment;
        }
        let stamp_ms = then.unix_ms(moment);
        // A clock that has lost its time since corrects nothing.
        if self.boot != then.boot || (is_possible(stamp_ms) && !is_possible(self.unix_ms(moment))) {
            return Moment { ms: stamp_ms, is_since_boot: false };
        }
        // Two readings of an unchanged clock differ a little, and the timestamp should not.
        match self.offset_ms.abs_diff(then.offset_ms) <= STEP_MS {
            true => Moment { ms: stamp_ms.wrapping_sub(self.offset_ms), ..moment },
            false => moment,
        }
    }

    pub fn encode(self, sink: &mut impl Sink) {
        sink.put_unsigned(self.boot);
        sink.put_signed(self.offset_ms);
    }
}
