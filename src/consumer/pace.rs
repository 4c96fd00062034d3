//! How many records the application is given at a time.
//!
//! No thread sends heartbeats, so a member of a group must come back from its handler well within its
//! session. The time between two readings of the clock shows how long the records in between took, and the
//! next round is sized from that.

use crate::config::Settings;
use crate::time::Instant;

/// A fast handler may turn slow at any record. The largest round fits a session even at this pace.
const SLOW_RECORD_MS: u32 = 200;
/// A round aims at this fraction of the session, because each round trip to the coordinator can take a
/// round, and finding it again takes several.
const ROUNDS_PER_SESSION: u32 = 12;
/// The least that leaves time to send a heartbeat and to read its answer.
const MIN_ROUNDS_PER_SESSION: u32 = 3;
/// The first records may be unlike the rest, so rounds grow in steps.
const MAX_GROWTH: u32 = 8;
/// How long a member may go on taking batches without a look at its sockets.
#[cfg(feature = "std")]
const IO_INTERVAL_MS: u32 = 10;

#[derive(Debug)]
pub(super) struct Pace {
    max_batch_records: u32,
    max_round_records: u32,
    /// How long the application may stay away when a heartbeat is almost due.
    slack_ms: u32,
    /// False if the application does I/O while it works through a batch.
    is_wanted: bool,
    is_measuring: bool,
    round_records: u32,
    delivered_records: u32,
    round_began_at: Instant,
    /// How long the last round of a single record took.
    single_record_ms: u32,
    /// After a round that ran far over, rounds do not grow until heartbeats have had time to get through.
    grows_from: Instant,
    driven_at: Instant,
}

impl Pace {
    pub fn new(settings: &Settings) -> Self {
        let session_ms = settings.session_timeout_ms().saturating_sub(settings.heartbeat_ms());
        let slack_ms = session_ms.min(settings.rebalance_timeout_ms());
        Self {
            max_batch_records: settings.max_poll_records.unwrap_or(u32::MAX),
            max_round_records: settings.max_poll_records.unwrap_or(slack_ms / SLOW_RECORD_MS).max(1),
            slack_ms,
            is_wanted: true,
            is_measuring: false,
            round_records: 1,
            delivered_records: 0,
            round_began_at: Instant::PAST,
            single_record_ms: 0,
            grows_from: Instant::PAST,
            driven_at: Instant::PAST,
        }
    }

    #[cfg(feature = "groups")]
    pub fn turn_off(&mut self) {
        self.is_wanted = false;
    }

    #[cfg(feature = "groups")]
    pub fn slack_ms(&self) -> u32 {
        self.slack_ms
    }

    /// The most records that the next batch may have. At 0 the consumer must be driven first.
    pub fn allowance(&self) -> u32 {
        if self.is_measuring { self.round_records - self.delivered_records } else { self.max_batch_records }
    }

    pub fn note_delivery(&mut self, records: u32) {
        if self.is_measuring {
            self.delivered_records += records;
        }
    }

    /// Whether records are out whose time is not yet known. Sleeping now would count as their time.
    pub fn awaits_clock(&self) -> bool {
        self.delivered_records > 0
    }

    #[cfg(feature = "std")]
    pub fn is_io_due(&self, now: Instant) -> bool {
        self.is_measuring && now >= self.driven_at + IO_INTERVAL_MS
    }

    pub fn note_drive(&mut self, now: Instant, is_subscribed: bool) {
        self.begin_round(now);
        self.is_measuring = is_subscribed && self.is_wanted;
        self.driven_at = now;
    }

    #[inline]
    pub fn begin_round(&mut self, now: Instant) {
        if self.awaits_clock() {
            self.resize(now);
        }
        self.round_began_at = now;
    }

    fn resize(&mut self, now: Instant) {
        let elapsed_ms = now.millis_since(self.round_began_at).try_into().unwrap_or(u32::MAX);
        let delivered = core::mem::take(&mut self.delivered_records);
        if delivered == 1 {
            self.single_record_ms = elapsed_ms;
        }
        // A handler may spend its time once for each batch, where fewer records would save nothing. Allowing
        // twice the time of one record lets its rounds grow.
        let aim_ms = (self.single_record_ms.saturating_mul(2))
            .clamp(self.slack_ms / ROUNDS_PER_SESSION, self.slack_ms / MIN_ROUNDS_PER_SESSION);
        let fitting = u64::from(delivered) * u64::from(aim_ms) / u64::from(elapsed_ms.max(1));
        if elapsed_ms / 2 > aim_ms {
            self.grows_from = now + self.slack_ms / MIN_ROUNDS_PER_SESSION;
        }
        let growth = if now < self.grows_from { 1 } else { MAX_GROWTH };
        let most = self.round_records.saturating_mul(growth).min(self.max_round_records);
        let records = fitting.clamp(1, most.into()) as u32;
        if records < self.round_records / 2 {
            log::debug!("{delivered} records took {elapsed_ms} ms, so {records} are delivered at a time");
        }
        self.round_records = records;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sizes of the rounds that a member gets, whose handler takes each of `record_ms` in turn.
    fn rounds<const N: usize>(record_ms: [u32; N]) -> [u32; N] {
        let (mut pace, mut now) = (Pace::new(&Settings::default()), Instant::from_millis(1));
        pace.note_drive(now, true);
        record_ms.map(|record_ms| {
            let records = pace.allowance();
            pace.note_delivery(records);
            assert_eq!(pace.allowance(), 0);
            now = now + records * record_ms;
            pace.note_drive(now, true);
            records
        })
    }

    #[test]
    fn rounds_grow_in_steps_and_shrink_at_once() {
        assert_eq!(rounds([0, 0, 0, 0, 100, 100]), [1, 8, 64, 210, 210, 35]);
    }
}
