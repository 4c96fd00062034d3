//! What a connection's short exchanges show of its link, before any records have crossed it.

/// Bounds from the quickest replies so far. A broker or an application that is busy only adds delay.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Latency {
    /// The round trip is no longer than this.
    pub round_trip_ms: u32,
    /// The link carries at least this much.
    pub bytes_per_s: u32,
}

impl Latency {
    pub const UNKNOWN: Self = Self { round_trip_ms: u32::MAX, bytes_per_s: 0 };

    pub(super) fn note_reply(&mut self, reply_bytes: u32, elapsed_ms: u64) {
        let elapsed_ms = elapsed_ms.clamp(1, u32::MAX.into()) as u32;
        self.round_trip_ms = self.round_trip_ms.min(elapsed_ms);
        self.bytes_per_s = self.bytes_per_s.max(reply_bytes.saturating_mul(1000) / elapsed_ms);
    }
}
