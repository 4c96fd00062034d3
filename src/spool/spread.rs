//! Which partition a keyless record goes to.
//!
//! It is settled when the record is accepted, before the topic's partitions may be known. If each run chose
//! afresh, a record could follow later ones that an earlier run had stored in the same partition.

use crate::producer::Producer;
use crate::time::Instant;

/// A count that goes up after each batch's worth of records, or `sticky.partitioning.linger.ms`.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Spread {
    count: Option<u16>,
    left_bytes: u32,
    until: Instant,
}

impl Spread {
    #[inline]
    pub fn next(&mut self, body_len: usize, now: Instant, producer: &mut Producer) -> u16 {
        if let Some(count) = self.count
            && let Some(left_bytes) =
                self.left_bytes.checked_sub(body_len as u32).filter(|_| now < self.until)
        {
            self.left_bytes = left_bytes;
            return count;
        }
        let (batch_bytes, linger_ms) = producer.stickiness();
        self.left_bytes = batch_bytes.saturating_sub(body_len) as u32;
        self.until = now + linger_ms;
        // Runs of one record each must not all start at the same partition.
        let first = || producer.cluster().random().below(1 << 16) as u16;
        *self.count.insert(self.count.map_or_else(first, |count| count.wrapping_add(1)))
    }
}
