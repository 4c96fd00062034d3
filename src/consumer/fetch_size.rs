//! How many bytes to ask of one broker.
//!
//! On a slow link, a large reply fills the queue that heartbeats and commits must also pass. Fetches
//! therefore start small, and follow the rate at which replies arrive. Brokers that share a link each show
//! their part of its rate, so the sum fits too.

use crate::time::Instant;

/// How long a reply should take.
const AIM_MS: u64 = 3_000;
/// Four seconds at 32 kbit/s.
const FIRST_BYTES: u32 = 16 << 10;
const MIN_BYTES: u32 = 1 << 10;
/// A small reply can pass in a burst that the link would not keep up.
const MAX_GROWTH: u32 = 8;

#[derive(Debug)]
pub(super) struct FetchSize {
    limit_bytes: u32,
    /// Raised for a service that cuts even a reply's first batch at the limit.
    floor_bytes: u32,
    has_been_throttled: bool,
    /// The fetch in flight.
    asked_bytes: u32,
    received_bytes: u32,
    sent_at: Instant,
    answered_at: Instant,
}

impl Default for FetchSize {
    fn default() -> Self {
        Self {
            limit_bytes: FIRST_BYTES,
            floor_bytes: MIN_BYTES,
            has_been_throttled: false,
            asked_bytes: 0,
            received_bytes: 0,
            sent_at: Instant::PAST,
            answered_at: Instant::NEVER,
        }
    }
}

impl FetchSize {
    /// Starts to time a fetch, and returns its size, which is at most `max_bytes`.
    pub fn ask(&mut self, max_bytes: u32, now: Instant) -> u32 {
        self.asked_bytes = self.limit_bytes.max(self.floor_bytes).min(max_bytes);
        self.received_bytes = 0;
        self.sent_at = now;
        self.answered_at = Instant::NEVER;
        self.asked_bytes
    }

    pub fn asked_bytes(&self) -> u32 {
        self.asked_bytes
    }

    pub fn never_ask_below(&mut self, bytes: u32) {
        self.floor_bytes = self.floor_bytes.max(bytes);
    }

    pub fn note_answer(&mut self, now: Instant) {
        self.answered_at = now;
    }

    pub fn note_bytes(&mut self, len: usize) {
        self.received_bytes = self.received_bytes.saturating_add(len as u32);
    }

    /// Sizes the next fetch, when this one has ended or was lost.
    pub fn finish(&mut self, is_throttled: bool, now: Instant) {
        let received = u64::from(self.received_bytes);
        let fitting = |elapsed_ms: u64| (received * AIM_MS / elapsed_ms.max(1)).min(u32::MAX.into()) as u32;
        let transfer_ms = now.millis_since(self.answered_at);
        let limit_bytes = if is_throttled && received == 0 {
            // A broker may answer a fetch that is larger than a quota's whole window with nothing, however
            // often it is asked (KAFKA-9677).
            self.has_been_throttled = true;
            self.asked_bytes / 4
        } else if transfer_ms > AIM_MS {
            fitting(transfer_ms).min(self.limit_bytes)
        } else {
            // A reply that waited in the socket seems to take no time, so growth counts from the request.
            let asked = self.asked_bytes;
            let most = match self.has_been_throttled {
                true => asked.saturating_add(asked / 8),
                false => asked.saturating_mul(MAX_GROWTH),
            };
            fitting(now.millis_since(self.sent_at)).min(most).max(self.limit_bytes)
        };
        if limit_bytes < self.limit_bytes / 2 {
            log::debug!("fetches are cut to {limit_bytes} bytes");
        }
        self.limit_bytes = limit_bytes.max(MIN_BYTES);
    }
}
