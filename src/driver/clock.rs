//! The system's clocks.

use rustix::time::{ClockId, Timespec, clock_gettime};

use crate::time::{Instant, Now};

/// Counts time spent suspended, so that deadlines hold on a board that sleeps.
#[cfg(any(target_os = "linux", target_os = "android"))]
const MONOTONIC: ClockId = ClockId::Boottime;
#[cfg(not(any(target_os = "linux", target_os = "android")))]
const MONOTONIC: ClockId = ClockId::Monotonic;

/// Moves only with the kernel's tick, and costs a fraction of a precise reading.
#[cfg(any(target_os = "linux", target_os = "android"))]
const TICK: ClockId = ClockId::RealtimeCoarse;
#[cfg(not(any(target_os = "linux", target_os = "android")))]
const TICK: ClockId = ClockId::Realtime;

fn millis(time: Timespec) -> i64 {
    time.tv_sec * 1000 + time.tv_nsec / 1_000_000
}

pub(super) fn instant() -> Instant {
    Instant::from_millis(millis(clock_gettime(MONOTONIC)) as u64)
}

/// The time for `produce`, which would otherwise spend most of its own reading clocks.
#[derive(Debug, Default)]
pub(super) struct RecordClock {
    tick: Timespec,
    now: Now,
}

impl RecordClock {
    /// A reading that is at most one kernel tick old (1 to 10 ms).
    #[inline]
    pub fn now(&mut self) -> Now {
        let tick = clock_gettime(TICK);
        if tick != self.tick {
            self.read(tick);
        }
        self.now
    }

    #[cold]
    fn read(&mut self, tick: Timespec) {
        *self =
            Self { tick, now: Now { instant: instant(), unix_ms: millis(clock_gettime(ClockId::Realtime)) } };
    }
}
