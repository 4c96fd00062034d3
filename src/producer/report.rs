//! Delivery reports. A finished batch is its own list of them, so they cannot overflow.

use core::fmt;

use super::Producer;
use super::batch::{BatchId, Fate, State};
use super::clock::{Origin, is_possible};
use crate::error::ErrorKind;
use crate::record::{RawRecord, Record, Topic};

/// What became of one record. Each accepted record gets exactly one, in order within its partition.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Report<'a> {
    /// The record's token.
    pub token: u64,
    /// The record's topic.
    pub topic: Topic,
    /// Its fate.
    pub outcome: Outcome,
    /// The record itself, if it failed or `delivery.report.records` is set.
    pub record: Option<Record<'a>>,
}

/// The fate of a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// The broker acknowledged it.
    Stored {
        /// Its partition.
        partition: i32,
        /// Its offset, or -1 if the broker acknowledged a retry without saying where the original is.
        offset: i64,
    },
    /// With `acks=0`: it was written to the socket, and nothing more will be known.
    Sent {
        /// Its partition.
        partition: i32,
    },
    /// It is not in the log and never will be. Producing it again cannot repeat it.
    NotStored(Failure),
    /// It was sent and no answer settled the matter. Producing it again may repeat it.
    PossiblyStored(Failure),
}

impl Outcome {
    /// Why the record failed, unless it was stored or sent.
    #[inline]
    pub fn failure(&self) -> Option<Failure> {
        match *self {
            Self::Stored { .. } | Self::Sent { .. } => None,
            Self::NotStored(failure) | Self::PossiblyStored(failure) => Some(failure),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stored { partition, offset } => {
                write!(f, "stored in partition {partition} at offset {offset}")
            }
            Self::Sent { partition } => write!(f, "sent to partition {partition}"),
            Self::NotStored(failure) => write!(f, "not stored: {failure}"),
            Self::PossiblyStored(failure) => write!(f, "possibly stored: {failure}"),
        }
    }
}

/// Why a record failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{}{kind}", if self.timed_out { "timed out: " } else { "" })]
#[non_exhaustive]
pub struct Failure {
    /// The cause. After a timeout, this is what stood in the way.
    pub kind: ErrorKind,
    /// Whether `delivery.timeout.ms` passed.
    pub timed_out: bool,
}

/// -1, for an offset that is not known, stays as it is.
#[inline(always)]
fn take_offset(next: &mut i64) -> i64 {
    core::mem::replace(next, next.saturating_add((*next >= 0).into()))
}

impl Producer {
    /// Whether [`next_report`](Self::next_report) has one.
    #[inline]
    pub fn has_reports(&self) -> bool {
        self.queue.reports.first().is_some()
    }

    /// Gives every report to `on_report`, and returns how many there were.
    #[inline]
    pub fn take_reports(&mut self, mut on_report: impl FnMut(Report<'_>)) -> usize {
        let before = self.queue.records;
        while self.has_reports() {
            self.take_plain_reports(&mut on_report);
            self.next_report().into_iter().for_each(&mut on_report);
        }
        (before - self.queue.records) as usize
    }

    /// The same for the reports that need nothing but counting: all but the last of a stored batch, if that is next.
    #[inline]
    pub(crate) fn take_plain_reports(&mut self, mut on_report: impl FnMut(Report<'_>)) -> usize {
        let Some(id) = self.queue.reports.first() else { return 0 };
        let batch = &mut self.queue.batches[id];
        let (State::Done(Fate::Stored(next)), true) = (&mut batch.state, batch.records.is_empty()) else {
            return 0;
        };
        let partition_queue = &self.queue.partition_queues[batch.partition_queue];
        let topic = self.topics[partition_queue.topic].handle(partition_queue.topic);
        let (partition, before) = (partition_queue.partition, batch.count);
        while batch.count > 1 {
            let (token, offset) = (batch.tokens.pop(&mut self.queue.pool), take_offset(next));
            batch.count -= 1;
            self.queue.records -= 1;
            self.cluster.status().stats.records += 1;
            on_report(Report { token, topic, outcome: Outcome::Stored { partition, offset }, record: None });
        }
        (before - batch.count) as usize
    }

    /// Takes the next report, and frees its record's place in the queue.
    #[inline]
    pub fn next_report(&mut self) -> Option<Report<'_>> {
        let id = self.queue.reports.first()?;
        let batch = &mut self.queue.batches[id];
        let partition_queue = &self.queue.partition_queues[batch.partition_queue];
        let topic = self.topics[partition_queue.topic].handle(partition_queue.topic);
        let partition = partition_queue.partition;
        let token = batch.tokens.pop(&mut self.queue.pool);
        let outcome = match &mut batch.state {
            State::Done(Fate::Stored(next)) => Outcome::Stored { partition, offset: take_offset(next) },
            &mut State::Done(Fate::Failed(failure)) => {
                self.cluster.status().stats.records_failed += 1;
                let outcome = if batch.is_in_doubt() || batch.may_have_copy {
                    Outcome::PossiblyStored
                } else {
                    Outcome::NotStored
                };
                return Some(self.report_with_record(id, topic, token, outcome(failure)));
            }
            _ => Outcome::Sent { partition },
        };
        self.cluster.status().stats.records += 1;
        if !batch.records.is_empty() {
            return Some(self.report_with_record(id, topic, token, outcome));
        }
        self.count_out(id);
        Some(Report { token, topic, outcome, record: None })
    }

    #[inline(never)]
    fn report_with_record(&mut self, id: BatchId, topic: Topic, token: u64, outcome: Outcome) -> Report<'_> {
        let len = self.queue.copy_first_record(id).unwrap_or(0);
        let batch = &mut self.queue.batches[id];
        self.queue.pool.pop(&mut batch.records, len);
        let is_ours = batch.origins.peek(&self.queue.pool, batch.count) != Origin::Caller;
        batch.origins.pop(&mut self.queue.pool, batch.count);
        let (base_ms, partition) =
            (batch.base_timestamp_ms, self.queue.partition_queues[batch.partition_queue].partition());
        self.count_out(id);
        let record = RawRecord::first_in(&self.queue.scratch[..len]).map(|raw| Record {
            topic,
            partition: partition.or(Some(raw.prefix.offset_delta as i32).filter(|&wanted| wanted >= 0)),
            key: raw.key,
            value: raw.value,
            headers: raw.headers(),
            // Produced again, a timestamp from an unset clock would count as the caller's, and be kept.
            timestamp_ms: Some(base_ms.wrapping_add(raw.prefix.timestamp_delta))
                .filter(|&timestamp_ms| !is_ours || is_possible(timestamp_ms)),
            token,
        });
        Report { token, topic, outcome, record }
    }

    #[inline]
    fn count_out(&mut self, id: BatchId) {
        self.queue.records -= 1;
        let batch = &mut self.queue.batches[id];
        batch.count -= 1;
        if batch.count == 0 {
            self.queue.free(id);
        }
        // Any report may free a block, not only a batch's last.
        if self.waitlist.awaits_room() {
            self.cluster.wake();
        }
    }
}
