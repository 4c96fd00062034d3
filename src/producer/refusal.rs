//! What a broker's error code means for a batch: retry it, split it, mend it or fail it.

use core::num::NonZeroU32;

use super::batch::{Batch, BatchId, Doubt, Gap, InOrder, Probe, State};
use super::clock::{NO_TIMESTAMP, Origin, is_possible};
use super::partition_queue::{PartitionQueue, PartitionQueueId, Restart};
use super::{HOLD_BACKOFF, Producer};
use crate::error::{ErrorCode, ErrorKind};
use crate::record::{HEADER_BYTES, RawRecord};
use crate::time::Instant;

const YEAR_MS: i64 = 365 * 86_400_000;

/// One partition's error in a produce reply.
#[derive(Debug, Clone, Copy)]
pub(super) struct Refusal {
    pub code: ErrorCode,
    /// How many records are at fault, from a broker that says so (KIP-467).
    pub culprits: Option<u32>,
}

/// Whether the batch can be in the log all the same. A leader that is deposed while it waits for
/// replicas, for one, answers NOT_LEADER_OR_FOLLOWER.
fn doubt_after(code: ErrorCode) -> Doubt {
    match code {
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION => Doubt::UnlessDeleted,
        ErrorCode::CORRUPT_MESSAGE
        | ErrorCode::MESSAGE_TOO_LARGE
        | ErrorCode::RECORD_LIST_TOO_LARGE
        | ErrorCode::INVALID_TOPIC_EXCEPTION
        | ErrorCode::NOT_ENOUGH_REPLICAS
        | ErrorCode::INVALID_REQUIRED_ACKS
        | ErrorCode::TOPIC_AUTHORIZATION_FAILED
        | ErrorCode::CLUSTER_AUTHORIZATION_FAILED
        | ErrorCode::INVALID_TIMESTAMP
        | ErrorCode::UNSUPPORTED_FOR_MESSAGE_FORMAT
        | ErrorCode::POLICY_VIOLATION
        | ErrorCode::UNSUPPORTED_COMPRESSION_TYPE
        | ErrorCode::INVALID_RECORD
        | ErrorCode::THROTTLING_QUOTA_EXCEEDED
        | ErrorCode::UNKNOWN_TOPIC_ID
        | ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER
        | ErrorCode::UNKNOWN_PRODUCER_ID
        | ErrorCode::INVALID_PRODUCER_EPOCH => Doubt::None,
        _ => Doubt::Full,
    }
}

impl Producer {
    pub(super) fn take_refusal(
        &mut self,
        queue_id: PartitionQueueId,
        id: BatchId,
        refusal: Refusal,
        now: Instant,
    ) {
        let Refusal { code, culprits } = refusal;
        #[cfg(feature = "transactions")]
        if self.take_transaction_refusal(queue_id, id, code, now) {
            return;
        }
        let batch = &mut self.queue.batches[id];
        batch.add_doubt(doubt_after(code));
        let is_numbered = batch.sequence.is_some();
        self.queue.partition_queues[queue_id].is_confirmed = false;
        match code {
            ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER
            | ErrorCode::UNKNOWN_PRODUCER_ID
            | ErrorCode::DUPLICATE_SEQUENCE_NUMBER
            | ErrorCode::INVALID_PRODUCER_EPOCH
                if is_numbered =>
            {
                return self.take_sequence_error(queue_id, id, code, now);
            }
            _ => self.queue.partition_queues[queue_id].last_refusal = code,
        }
        match code {
            ErrorCode::MESSAGE_TOO_LARGE | ErrorCode::RECORD_LIST_TOO_LARGE => {
                self.refuse_content(queue_id, id, Refusal { code, culprits: None }, now)
            }
            ErrorCode::INVALID_RECORD | ErrorCode::INVALID_TIMESTAMP => {
                self.refuse_content(queue_id, id, refusal, now)
            }
            // Before INVALID_RECORD existed, a compacted topic refused a record with no key in this way.
            ErrorCode::CORRUPT_MESSAGE if culprits.is_none() => match self.count_keyless(id) {
                0 => self.retry(queue_id, id, ErrorKind::Broker(code), now),
                keyless => {
                    let refusal = Refusal { code: ErrorCode::INVALID_RECORD, culprits: Some(keyless) };
                    self.refuse_content(queue_id, id, refusal, now);
                }
            },
            // A topic in a message format from before Kafka 0.11 has no place for a producer id.
            ErrorCode::UNSUPPORTED_FOR_MESSAGE_FORMAT if is_numbered => {
                self.refuse_sequences(queue_id, id, code, now)
            }
            // Azure Event Hubs throttles with POLICY_VIOLATION. Apache Kafka never answers a produce request so.
            ErrorCode::CORRUPT_MESSAGE | ErrorCode::NOT_ENOUGH_REPLICAS | ErrorCode::POLICY_VIOLATION => {
                self.retry(queue_id, id, ErrorKind::Broker(code), now)
            }
            _ if code.is_retriable() => {
                let PartitionQueue { topic, partition, sent_to, retry_at, .. } =
                    self.queue.partition_queues[queue_id];
                self.cluster.want_topic(topic);
                self.retry(queue_id, id, ErrorKind::Broker(code), now);
                // The refusal has named the new leader (KIP-951), so there is nothing to wait for.
                if self.cluster.topics.route(topic, partition).leader.is_some_and(|leader| leader != sent_to)
                {
                    self.queue.partition_queues[queue_id].retry_at = retry_at;
                }
            }
            _ => self.fail_or_hold(queue_id, id, ErrorKind::Broker(code), now),
        }
    }

    /// Acts on a fatal error that is not the records' fault. Behind a spool it is waited out, because
    /// somebody may mend it, and one mistaken ACL would otherwise fail the whole backlog.
    pub(super) fn fail_or_hold(
        &mut self,
        queue_id: PartitionQueueId,
        id: BatchId,
        kind: ErrorKind,
        now: Instant,
    ) {
        match self.settings.has_spool {
            true => self.hold(queue_id, kind, now),
            false => self.fail_sent(id, kind),
        }
    }

    pub(super) fn hold(&mut self, queue_id: PartitionQueueId, kind: ErrorKind, now: Instant) {
        let partition_queue = &mut self.queue.partition_queues[queue_id];
        self.topics[partition_queue.topic].refusal = Some(kind);
        partition_queue.is_confirmed = false;
        if partition_queue.retry_at <= now {
            partition_queue.retry_at =
                now + HOLD_BACKOFF.after_failure(&mut partition_queue.failures, self.cluster.random());
        }
        self.queue.wake(queue_id);
    }

    /// Whether a topic that refuses these timestamps may well have the wrong limits. Nobody would mend a
    /// topic for a timestamp that is years from the truth.
    fn are_stamps_likely(&self, id: BatchId, now: Instant) -> bool {
        let (batch, now_ms) = (&self.queue.batches[id], self.queue.clock.at(now));
        let likely = now_ms.saturating_sub(10 * YEAR_MS)..now_ms.saturating_add(YEAR_MS);
        [batch.base_timestamp_ms, batch.max_timestamp_ms].into_iter().any(|stamp_ms| {
            likely.contains(&stamp_ms)
                || stamp_ms == NO_TIMESTAMP
                || (!is_possible(now_ms) && is_possible(stamp_ms))
        })
    }

    /// The broker will never take the batch as it is, because of some of its records.
    fn refuse_content(&mut self, queue_id: PartitionQueueId, id: BatchId, refusal: Refusal, now: Instant) {
        let Refusal { code, culprits } = refusal;
        let is_mendable = code == ErrorCode::INVALID_TIMESTAMP && self.are_stamps_likely(id, now);
        self.mark_successor(id, true);
        let partition_queue = &mut self.queue.partition_queues[queue_id];
        let (batch, topic) = (&mut self.queue.batches[id], &mut self.topics[partition_queue.topic]);
        let has_innocents =
            batch.count > 1 && culprits.is_none_or(|culprits| (1..batch.count).contains(&culprits));
        let may_be_ours = code == ErrorCode::INVALID_TIMESTAMP && batch.origins.has_ours();
        if batch.is_overtaken || !(has_innocents || may_be_ours) {
            if self.settings.has_spool && is_mendable && !batch.is_overtaken {
                // The batch is offered again, so no gap stays behind it.
                self.mark_successor(id, false);
                return self.hold(queue_id, ErrorKind::Broker(code), now);
            }
            // The pieces behind it go on asking the broker whether it has the whole.
            self.queue.abandon_probe(id);
            return self.queue.fail(id, ErrorKind::Broker(code));
        }
        let are_all_ours = batch.origins.are_all(Origin::Clock) || batch.origins.are_all(Origin::EarlierBoot);
        if may_be_ours && are_all_ours && !(has_innocents && culprits.is_some()) {
            topic.refused_timestamps.add(batch.origins.earliest_ms, batch.max_timestamp_ms);
            batch.needs_rebatch = true;
        } else {
            // Halve it until the records at fault stand alone.
            batch.piece_bytes = (HEADER_BYTES + batch.records.len() / 2) as u32;
        }
        if matches!(code, ErrorCode::MESSAGE_TOO_LARGE | ErrorCode::RECORD_LIST_TOO_LARGE) {
            topic.batch_bytes = topic.batch_bytes.min(batch.piece_bytes as usize);
        }
        if batch.sequence.is_some() {
            partition_queue.restart(Restart::NextEpoch);
        }
        self.queue.wake(queue_id);
    }

    /// Notes on the batch that was numbered after `id` whether a refusal has left a gap in front of it.
    fn mark_successor(&mut self, id: BatchId, is_refused: bool) {
        let batches = &self.queue.batches;
        let mut later = core::iter::successors(Some(id), |&id| InOrder::after(batches, id));
        let is_next =
            |next: &Batch| next.sequence != batches[id].sequence && !matches!(next.state, State::Done(_));
        if let Some(next) = later.find(|&next| is_next(&batches[next])) {
            let refused = &batches[id];
            let known = batches[next].gap.map_or(0, |gap| gap.counts.get());
            let own = refused.sequence.zip(NonZeroU32::new(known | refused.count_bit()));
            let gap = refused.gap.or(own.map(|(from, counts)| Gap { from, counts }));
            let next = &mut self.queue.batches[next];
            next.gap = gap.filter(|_| is_refused && next.sequence.is_some());
        }
    }

    fn count_keyless(&mut self, id: BatchId) -> u32 {
        if self.queue.decompress(id).is_err() {
            return 0;
        }
        let len = self.queue.pool.copy(self.queue.batches[id].records, &mut self.queue.scratch);
        let mut rest = &self.queue.scratch[..len];
        core::iter::from_fn(|| RawRecord::take(&mut rest)).filter(|record| record.key.is_none()).count()
            as u32
    }

    fn refuse_sequences(&mut self, queue_id: PartitionQueueId, id: BatchId, code: ErrorCode, now: Instant) {
        let kind = ErrorKind::NoIdempotence(Some(code));
        if self.go_without_idempotence(queue_id, kind) {
            return self.queue.wake(queue_id);
        }
        self.fail_or_hold(queue_id, id, kind, now);
    }

    fn take_sequence_error(
        &mut self,
        queue_id: PartitionQueueId,
        id: BatchId,
        code: ErrorCode,
        now: Instant,
    ) {
        let (partition_queue, batch) =
            (&mut self.queue.partition_queues[queue_id], &mut self.queue.batches[id]);
        let is_first = partition_queue.batches.first() == Some(id);
        if code == ErrorCode::INVALID_PRODUCER_EPOCH {
            // We never go back to an old epoch, so somebody else writes under this id.
            partition_queue.restart(Restart::Fenced);
        } else if let Some(gap) =
            batch.gap.filter(|_| is_first && batch.is_in_doubt() && batch.probe != Probe::No)
        {
            // A piece is out of order whether the broker has the whole or lacks the batch before it. At the
            // start of the gap it is taken only in the second case.
            batch.sequence = Some(gap.from);
            batch.gap = None;
            batch.is_at_gap = true;
            batch.attempts -= 1;
            partition_queue.lost_probes |= gap.counts.get();
            return self.queue.wake(queue_id);
        } else if is_first && batch.gap.is_some() {
            // The broker has neither this batch nor the one before it, so it has none of those behind.
            self.queue.clear_doubts(queue_id);
        }
        let (partition_queue, batch) =
            (&mut self.queue.partition_queues[queue_id], &mut self.queue.batches[id]);
        let was_probe = batch.probe != Probe::No;
        let is_explained = partition_queue.needs_restart() && !batch.is_in_doubt() && !was_probe;
        if !is_first || (is_explained && code != ErrorCode::INVALID_PRODUCER_EPOCH) {
            // An earlier batch's failure explains it, so this one has not had a fair attempt.
            batch.attempts -= 1;
            if is_explained {
                self.queue.change_from(id, |later| later.is_behind_gap = true);
            }
            return self.queue.wake(queue_id);
        }
        // A broker that has other sequences than we wrote may have them from another holder of this id.
        let is_forgotten = code == ErrorCode::UNKNOWN_PRODUCER_ID;
        partition_queue.restart(if is_forgotten { Restart::NextEpoch } else { Restart::NewId });
        partition_queue.last_refusal = code;
        if batch.is_in_doubt() {
            if was_probe {
                batch.probe = Probe::Spoiled;
            }
            self.mark_successor(id, false);
            if !self.settings.has_spool {
                return self.fail_sent(id, ErrorKind::Broker(code));
            }
            // A spool promises at least once, so these go again under new sequences.
            self.queue.partition_queues[queue_id].restart(Restart::Fenced);
            return self.retry(queue_id, id, ErrorKind::Broker(code), now);
        }
        batch.probe = Probe::No;
        self.retry(queue_id, id, ErrorKind::Broker(code), now);
    }
}
