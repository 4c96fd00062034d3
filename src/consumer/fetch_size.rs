//! How many bytes to ask of one broker.
//!
//! On a slow link, a large reply fills the queue that heartbeats and commits must also pass. Fetches
//! therefore start small, and follow the rate at which replies arrive. Brokers that share a link each show
//! their part of its rate, so the sum fits too.

use crate::time::Instant;

/// Four seconds at 32 kbit/s.
const FIRST_BYTES: u32 = 16 << 10;
const MIN_BYTES: u32 = 1 << 10;
/// A small reply can pass in a burst that the link would not keep up.
const MAX_GROWTH: u32 = 8;
/// A reply that takes less cannot show that the link has become slower.
const SAMPLE_MS: u64 = 1_000;

/// Java's and librdkafka's default for `fetch.max.bytes`.
pub(super) const MAX_BYTES: u32 = 50 << 20;
/// The link is idle for a round trip between two fetches, so a reply should last several.
const ROUND_TRIPS_PER_REPLY: u32 = 16;

#[derive(Debug)]
pub(super) struct FetchSize {
    bytes_per_second: u32,
    /// Raised step by step, and lowered by a quota.
    ceiling_bytes: u32,
    /// Raised for a service that cuts even a reply's first batch at the limit.
    floor_bytes: u32,
    has_been_throttled: bool,
    /// The fetch in flight, or else the last one.
    asked_bytes: u32,
    received_bytes: u32,
    largest_batch_bytes: u32,
    sent_at: Instant,
    answered_at: Instant,
}

impl Default for FetchSize {
    fn default() -> Self {
        Self {
            bytes_per_second: FIRST_BYTES / 4,
            ceiling_bytes: FIRST_BYTES,
            floor_bytes: MIN_BYTES,
            has_been_throttled: false,
            asked_bytes: 0,
            received_bytes: 0,
            largest_batch_bytes: 0,
            sent_at: Instant::PAST,
            answered_at: Instant::NEVER,
        }
    }
}

impl FetchSize {
    /// Starts to time a fetch whose reply should take `aim_ms`. Returns its size, at most `max_bytes`.
    pub fn ask(&mut self, aim_ms: u32, max_bytes: u32, now: Instant) -> u32 {
        let fitting_bytes = u64::from(self.bytes_per_second) * u64::from(aim_ms) / 1_000;
        let mut bytes = fitting_bytes.min(self.ceiling_bytes.into()) as u32;
        // A broker cuts the last batch at the limit, and that part is sent in vain. So ask for whole batches
        // like the last ones, with a little to spare.
        let batch_bytes = core::mem::take(&mut self.largest_batch_bytes);
        if (1..bytes).contains(&batch_bytes) {
            bytes = bytes.min((bytes - bytes % batch_bytes).saturating_add(batch_bytes / 16));
        }
        self.asked_bytes = bytes.max(self.floor_bytes).min(max_bytes);
        self.received_bytes = 0;
        self.sent_at = now;
        self.answered_at = Instant::NEVER;
        self.asked_bytes
    }

    /// The size that keeps a fast link with this round trip busy. It takes a second at most.
    pub fn busy_bytes(&self, round_trip_ms: u32) -> u32 {
        // The clock makes even the shortest round trip 1 or 2 ms.
        let reply_ms = round_trip_ms.saturating_sub(2).saturating_mul(ROUND_TRIPS_PER_REPLY).min(1_000);
        (self.bytes_per_second / 1_000 * reply_ms).min(MAX_BYTES)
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

    pub fn note_batch(&mut self, len: usize) {
        self.largest_batch_bytes = self.largest_batch_bytes.max(len as u32);
    }

    pub fn note_bytes(&mut self, len: usize) {
        self.received_bytes = self.received_bytes.saturating_add(len as u32);
    }

    /// Learns from a fetch that has ended or was lost.
    pub fn finish(&mut self, is_throttled: bool, now: Instant) {
        // A broker may answer a fetch that is larger than a quota's whole window with nothing, however often
        // it is asked (KAFKA-9677).
        if is_throttled && self.received_bytes == 0 {
            self.has_been_throttled = true;
            self.ceiling_bytes = (self.asked_bytes / 4).max(MIN_BYTES);
            log::debug!("a quota has cut fetches to {} bytes", self.ceiling_bytes);
            return;
        }
        if self.received_bytes >= self.ceiling_bytes / 2 {
            self.ceiling_bytes = match self.has_been_throttled {
                true => self.ceiling_bytes.saturating_add(self.ceiling_bytes / 8),
                // A broker sends the first batch whole, so more may have come than was asked for.
                false => self.ceiling_bytes.max(self.received_bytes).saturating_mul(MAX_GROWTH),
            };
        }
        let received = u64::from(self.received_bytes);
        let rate = |elapsed_ms: u64| (received * 1_000 / elapsed_ms.max(1)).min(u32::MAX.into()) as u32;
        self.bytes_per_second = match now.millis_since(self.answered_at) {
            transfer_ms @ SAMPLE_MS.. => rate(transfer_ms),
            // A reply that waited in the socket seems to take no time, so this counts from the request.
            _ => rate(now.millis_since(self.sent_at)).max(self.bytes_per_second),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_link_that_is_both_fast_and_far_needs_large_fetches() {
        let busy_bytes = |bytes_per_second, round_trip_ms| {
            FetchSize { bytes_per_second, ..FetchSize::default() }.busy_bytes(round_trip_ms)
        };
        assert_eq!(busy_bytes(u32::MAX, 1), 0);
        assert_eq!(busy_bytes(10_000_000, 52), 8_000_000);
        assert_eq!(busy_bytes(4_000, 600), 4_000);
        assert_eq!(busy_bytes(u32::MAX, u32::MAX), MAX_BYTES);
    }
}
