//! How much to send one broker at a time, from how long its answers take.
//!
//! A request is stored only if it arrives whole, so on a slow link it must be short: a cut then wastes
//! little, and a run can end on time. The model is that an answer takes a fixed delay, plus the time that
//! the link needs for the request and those in front of it. Bytes are counted before compression.

use super::MAX_WINDOW;
use crate::connection::Latency;
use crate::time::Instant;

/// The time that one request should take on the link, unless the fixed delay is longer.
const REQUEST_MS: u32 = 500;
/// How many such requests keep the link busy while an answer is on its way.
const REQUESTS_IN_FLIGHT: usize = 3;
/// Below this size, a request's framing would take too much of the link.
pub(super) const MIN_REQUEST_BYTES: usize = 1024;
/// Half of 32 kbit/s. A link that seems slower is more likely waiting for a busy broker.
const SLOWEST_BYTES_PER_S: u32 = 2_000;
/// A handshake's time is mostly delay, so its rate understates the link's by about this factor.
const HANDSHAKE_GAIN: u32 = 8;
/// A connection that ends sooner after a request says nothing about the link's rate.
const LONG_WAIT_MS: u64 = 5_000;

/// How much is known of the rate.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
enum Evidence {
    #[default]
    None,
    /// A handshake, or a request that was lost.
    Guess,
    /// Requests too small to fill the link. It may be much faster.
    LowerBound,
    Measured,
}

#[derive(Debug, Clone, Copy)]
struct Sent {
    at: Instant,
    size_bytes: usize,
    /// Its own size, and that of the unanswered requests in front of it.
    queued_bytes: usize,
}

/// When a producer's caller will stop waiting.
#[derive(Debug, Clone, Copy)]
pub(super) struct Cutoff {
    pub at: Instant,
    /// The most of the time that may be kept for settling a request whose connection is cut.
    pub spare_ms: u32,
}

#[derive(Debug, Default)]
pub(super) struct Pace {
    evidence: Evidence,
    bytes_per_s: u32,
    /// What has lately been acknowledged in a second. With requests in a row, `bytes_per_s` errs upwards so
    /// that they can grow, and this does not.
    proven_bytes_per_s: u32,
    delay_ms: u32,
    answered_at: Instant,
    connection: u64,
    unanswered: heapless::Deque<Sent, MAX_WINDOW>,
}

impl Pace {
    pub fn requests(&self) -> usize {
        self.unanswered.len()
    }

    /// Looks at the connection that is about to be used, if it is a new one.
    pub fn meet(&mut self, connection: u64, latency: Latency) {
        if core::mem::replace(&mut self.connection, connection) == connection {
            return;
        }
        if self.evidence == Evidence::None {
            self.delay_ms = latency.round_trip_ms;
        }
        // A gateway that has fallen back to a worse link shows it first in the handshake.
        let is_other_link = latency.round_trip_ms / 8 > self.delay_ms.max(REQUEST_MS / 8);
        if self.evidence == Evidence::None || is_other_link {
            self.evidence = Evidence::Guess;
            self.bytes_per_s =
                latency.bytes_per_s.max(SLOWEST_BYTES_PER_S / 2).saturating_mul(HANDSHAKE_GAIN);
        }
        self.delay_ms = self.delay_ms.min(latency.round_trip_ms);
    }

    /// The size that a request should keep to.
    pub fn request_bytes(&self, now: Instant, cutoff: Option<Cutoff>) -> usize {
        let mut size_bytes = self.ideal_bytes();
        match cutoff {
            Some(cutoff) if self.evidence == Evidence::Guess => {
                let share_ms = cutoff.at.millis_since(now) / u64::from(2 * HANDSHAKE_GAIN);
                size_bytes = size_bytes.min(self.bytes_in(share_ms));
            }
            // The last requests are shorter, to use the time that is left.
            Some(cutoff) => {
                while size_bytes > MIN_REQUEST_BYTES && !self.can_finish(size_bytes, false, now, cutoff) {
                    size_bytes /= 2;
                }
            }
            None => {}
        }
        size_bytes.max(MIN_REQUEST_BYTES)
    }

    /// Whether the link needs another request to stay busy.
    pub fn has_room(&self) -> bool {
        let ideal_bytes = self.ideal_bytes();
        let window_bytes = match self.evidence {
            // Only a small request on its own can tell a slow broker from a slow link.
            _ if ideal_bytes < MIN_REQUEST_BYTES => 0,
            Evidence::None | Evidence::Guess => ideal_bytes / 2,
            _ => ideal_bytes.saturating_mul(REQUESTS_IN_FLIGHT) - ideal_bytes / 2,
        };
        self.queued_bytes() <= window_bytes
    }

    /// Whether a request of this size can be answered before the cutoff, as far as is known.
    pub fn can_finish(&self, size_bytes: usize, is_retry: bool, now: Instant, cutoff: Cutoff) -> bool {
        let needed_ms = match self.evidence {
            Evidence::Measured => self.answer_ms(size_bytes, now),
            // One large record must not be held back from a link that may well be fast.
            _ => self.answer_ms(size_bytes.min(self.ideal_bytes()), now),
        };
        // After a cut come a backoff, a handshake, one batch on its own, and then the rest. Time that would
        // not even cover the handshake is better spent sending.
        let handshake_ms = 4 * u64::from(self.delay_ms);
        let spare_ms = match u64::from(cutoff.spare_ms) {
            spare_ms if is_retry || spare_ms < handshake_ms => 0,
            spare_ms => spare_ms.min(handshake_ms + 2 * needed_ms),
        };
        needed_ms + needed_ms / 4 + spare_ms <= cutoff.at.millis_since(now)
    }

    /// How long a request that is sent `now` will wait for its answer. Those in front have had a start.
    fn answer_ms(&self, size_bytes: usize, now: Instant) -> u64 {
        let proven = if self.evidence == Evidence::Guess { u32::MAX } else { self.proven_bytes_per_s };
        let bytes_per_s = u64::from(self.bytes_per_s.min(proven).max(SLOWEST_BYTES_PER_S));
        let expected_ms = |bytes: usize| u64::from(self.delay_ms) + bytes as u64 * 1000 / bytes_per_s;
        let (mut queued_bytes, mut needed_ms) = (size_bytes, expected_ms(size_bytes));
        for sent in self.unanswered.iter().rev() {
            queued_bytes += sent.size_bytes;
            // It could not start until the last that was answered had left the link.
            let start_ms =
                now.millis_since(sent.at).min(now.millis_since(self.answered_at) + u64::from(self.delay_ms));
            needed_ms = needed_ms.max(expected_ms(queued_bytes).saturating_sub(start_ms));
        }
        needed_ms
    }

    /// How long a request of this size may take to cross the link before the broker counts as silent.
    pub fn transfer_ms(&self, size_bytes: usize) -> u32 {
        let gain = if self.evidence == Evidence::Guess { HANDSHAKE_GAIN } else { 2 };
        let bytes_per_s = (self.bytes_per_s / gain).max(SLOWEST_BYTES_PER_S);
        (size_bytes as u64 * 1000 / u64::from(bytes_per_s)) as u32
    }

    pub fn note_sent(&mut self, size_bytes: usize, now: Instant) {
        let queued_bytes = self.queued_bytes() + size_bytes;
        self.unanswered.extend([Sent { at: now, size_bytes, queued_bytes }]);
    }

    /// Takes the answer to the oldest request.
    pub fn note_answer(&mut self, now: Instant) {
        let Some(sent) = self.unanswered.pop_front() else { return };
        let elapsed_ms = now.millis_since(sent.at).clamp(1, u32::MAX.into()) as u32;
        self.answered_at = now;
        self.delay_ms = self.delay_ms.min(elapsed_ms);
        // The delay is only an estimate, so a third of the time always counts as the link's.
        let link_ms = (elapsed_ms - self.delay_ms).max(elapsed_ms.div_ceil(3));
        let rate = (sent.queued_bytes as u64 * 1000 / u64::from(link_ms)).min(u32::MAX.into()) as u32;
        let proven = (sent.queued_bytes as u64 * 1000 / u64::from(elapsed_ms)).min(u32::MAX.into()) as u32;
        self.proven_bytes_per_s = proven.max(self.proven_bytes_per_s - self.proven_bytes_per_s / 8);
        let is_small = sent.queued_bytes <= MIN_REQUEST_BYTES;
        if is_small {
            self.delay_ms = self.delay_ms.midpoint(elapsed_ms);
        }
        if !is_small && elapsed_ms - self.delay_ms >= REQUEST_MS / 2 {
            self.evidence = Evidence::Measured;
            self.bytes_per_s = rate;
        } else if rate > self.bytes_per_s {
            self.evidence = Evidence::LowerBound;
            self.bytes_per_s = rate;
        }
    }

    /// Forgets the oldest request, which gets no answer, and returns how long it has waited.
    pub fn note_unanswered(&mut self, now: Instant) -> u64 {
        let Some(sent) = self.unanswered.pop_front() else { return 0 };
        let elapsed_ms = now.millis_since(sent.at);
        // Either the link or the broker has stalled. If it is the broker, one answer restores the rate.
        if elapsed_ms >= LONG_WAIT_MS.max(2 * self.expected_ms(sent.queued_bytes)) {
            self.evidence = Evidence::Guess;
            self.bytes_per_s = self.bytes_per_s.min(2 * SLOWEST_BYTES_PER_S);
        }
        elapsed_ms
    }

    /// Whether a batch that was lost after `waited_ms` may simply have been too large to get across.
    pub fn has_outlasted(&self, size_bytes: usize, waited_ms: u64) -> bool {
        waited_ms >= LONG_WAIT_MS
            && size_bytes as u64 * 1000 / waited_ms > SLOWEST_BYTES_PER_S.into()
            && size_bytes / 4 > self.ideal_bytes()
    }

    fn ideal_bytes(&self) -> usize {
        self.bytes_in(self.delay_ms.max(REQUEST_MS).into())
    }

    fn bytes_in(&self, duration_ms: u64) -> usize {
        (u64::from(self.bytes_per_s).saturating_mul(duration_ms) / 1000).min(i32::MAX as u64) as usize
    }

    fn queued_bytes(&self) -> usize {
        self.unanswered.iter().map(|sent| sent.size_bytes).sum()
    }

    fn expected_ms(&self, queued_bytes: usize) -> u64 {
        let bytes_per_s = self.bytes_per_s.max(SLOWEST_BYTES_PER_S);
        u64::from(self.delay_ms) + queued_bytes as u64 * 1000 / u64::from(bytes_per_s)
    }
}
