//! A job as its handler sees it, and the header that counts its attempts.

use std::sync::Arc;

use super::store::Content;
use crate::record::{ConsumedRecord, Headers};

/// The header of a requeued copy that says, in decimal, which attempt it is.
pub(super) const ATTEMPT_HEADER: &str = "pollka-attempt";

/// One record of a [`WorkQueue`](super::WorkQueue). It can go to another thread, and comes back to be settled.
///
/// One that is dropped unsettled raises an event, and is given out again.
#[derive(Debug)]
pub struct Job {
    pub(super) content: Arc<Content>,
    pub(super) serial: u64,
    pub(super) attempt: u32,
    pub(super) is_last_attempt: bool,
    pub(super) is_settled: bool,
}

/// What becomes of a rejected [`Job`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rejection<'a> {
    /// It is passed over.
    Discard,
    /// A copy goes to the end of its partition. After its [last attempt](Job::is_last_attempt) the copy goes
    /// to the topic `TOPIC-failed` instead, and an event says so. In a share group the job is released, and
    /// only that last copy is made.
    Requeue,
    /// A copy goes to this topic.
    DeadLetter(&'a str),
}

impl Job {
    /// The topic's name.
    pub fn topic(&self) -> &str {
        self.content.topic()
    }

    /// The partition.
    pub fn partition(&self) -> i32 {
        self.content.partition()
    }

    /// The record.
    #[inline]
    pub fn record(&self) -> ConsumedRecord<'_> {
        self.content.record()
    }

    /// Whether the record's timestamp is the broker's time of append, rather than the producer's.
    pub fn has_append_time(&self) -> bool {
        self.content.has_append_time
    }

    /// 1 the first time, and one more after each requeue or drop. A crash or a rebalance does not count,
    /// except in a share group, where this is the broker's count of deliveries.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// Whether [`attempt`](Self::attempt) has reached `queue.max.attempts`.
    pub fn is_last_attempt(&self) -> bool {
        self.is_last_attempt
    }
}

/// Any client can write the header, so whatever is not a count stands for a first attempt.
pub(super) fn attempt_in(headers: Headers<'_>) -> u32 {
    let value = headers.get(ATTEMPT_HEADER).and_then(|header| header.value);
    let count = value.and_then(|bytes| str::from_utf8(bytes).ok()?.parse().ok());
    count.unwrap_or(1).max(1)
}
