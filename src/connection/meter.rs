//! What all of a client's connections may send together: a pause, an allowance and a rate.
//!
//! The pause and the allowance decide whether a request starts. One that has started is always finished,
//! as half a request is paid for and stores nothing. The rate decides when its bytes are written.

use crate::time::Instant;

/// Unused credit is kept for this long. Ten seconds can so carry at most 4% more than their share.
const BURST_MS: u64 = 400;
/// A long request is written in this many slices a second. Each costs a packet's headers, and with fewer,
/// ten seconds could fall 5% short.
const SLICES_PER_S: u32 = 4;

#[derive(Debug, Default)]
pub(crate) struct Meter {
    /// The application has paused sending.
    pub is_paused: bool,
    /// What requests may still take, if there is an allowance.
    pub allowance_bytes: Option<u64>,
    /// A request did not fit the allowance.
    pub is_spent: bool,
    /// 0 is no limit.
    pub bytes_per_s: u32,
    /// A token bucket, in thousandths of a byte so that a millisecond earns a whole number.
    credit: u64,
    credited_at: Instant,
}

impl Meter {
    /// Whether no connection or request may start.
    pub fn is_stopped(&self) -> bool {
        self.is_paused || self.is_spent
    }

    /// Takes a whole request out of the allowance. False, and sending stops, if it does not fit.
    pub(super) fn admit(&mut self, size_bytes: usize) -> bool {
        let Some(left_bytes) = &mut self.allowance_bytes else { return true };
        let Some(rest_bytes) = left_bytes.checked_sub(size_bytes as u64) else {
            log::debug!("a request of {size_bytes} bytes does not fit the allowance, so sending pauses");
            self.is_spent = true;
            return false;
        };
        *left_bytes = rest_bytes;
        true
    }

    /// How much of a request may be written now: nothing, or at least its next slice.
    pub(super) fn grant(&mut self, unwritten_bytes: u32, now: Instant) -> usize {
        if self.bytes_per_s == 0 {
            return usize::MAX;
        }
        let rate = u64::from(self.bytes_per_s);
        let earned = now.millis_since(self.credited_at).min(1000) * rate;
        self.credit = (self.credit + earned).min((BURST_MS * rate).max(self.slice_cost(u32::MAX)));
        self.credited_at = now;
        if self.credit < self.slice_cost(unwritten_bytes) { 0 } else { (self.credit / 1000) as usize }
    }

    pub(super) fn charge(&mut self, written_bytes: usize) {
        self.credit = self.credit.saturating_sub(written_bytes as u64 * 1000);
    }

    /// When a request's next slice will be granted, unless another takes the credit first.
    pub(super) fn next_grant(&self, unwritten_bytes: u32) -> Instant {
        let lacking = self.slice_cost(unwritten_bytes).saturating_sub(self.credit);
        self.credited_at + lacking.div_ceil(self.bytes_per_s.max(1).into()) as u32
    }

    fn slice_cost(&self, unwritten_bytes: u32) -> u64 {
        u64::from(unwritten_bytes.min(self.bytes_per_s.div_ceil(SLICES_PER_S))) * 1000
    }
}
