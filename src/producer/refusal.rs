//! What a broker's error code means for a batch: retry it, split it, mend it or fail it.

use super::batch::{Batch, BatchId, Doubt, InOrder, Probe, State};
use super::clock::Origin;
use super::lane::{LaneId, Restart};
use super::{Patience, Producer};
use crate::error::{ErrorCode, ErrorKind};
use crate::record::{HEADER_BYTES, RawRecord};
use crate::time::Instant;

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
    pub(super) fn take_refusal(&mut self, lane_id: LaneId, id: BatchId, refusal: Refusal, now: Instant) {
        let Refusal { code, culprits } = refusal;
        let batch = &mut self.queue.batches[id as usize];
        batch.add_doubt(doubt_after(code));
        let is_numbered = batch.sequence.is_some();
        self.queue.lanes[lane_id as usize].is_confirmed = false;
        match code {
            ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER
            | ErrorCode::UNKNOWN_PRODUCER_ID
            | ErrorCode::DUPLICATE_SEQUENCE_NUMBER
            | ErrorCode::INVALID_PRODUCER_EPOCH
                if is_numbered =>
            {
                return self.take_sequence_error(lane_id, id, code, now);
            }
            _ => self.queue.lanes[lane_id as usize].last_refusal = code,
        }
        match code {
            ErrorCode::MESSAGE_TOO_LARGE | ErrorCode::RECORD_LIST_TOO_LARGE => {
                self.refuse_content(lane_id, id, Refusal { code, culprits: None })
            }
            ErrorCode::INVALID_RECORD | ErrorCode::INVALID_TIMESTAMP => {
                self.refuse_content(lane_id, id, refusal)
            }
            // Before INVALID_RECORD existed, a compacted topic refused a record with no key in this way.
            ErrorCode::CORRUPT_MESSAGE if culprits.is_none() => match self.count_keyless(id) {
                0 => self.retry(lane_id, id, ErrorKind::Broker(code), now),
                keyless => {
                    let refusal = Refusal { code: ErrorCode::INVALID_RECORD, culprits: Some(keyless) };
                    self.refuse_content(lane_id, id, refusal);
                }
            },
            // A topic in a message format from before Kafka 0.11 has no place for a producer id.
            ErrorCode::UNSUPPORTED_FOR_MESSAGE_FORMAT if is_numbered => {
                self.refuse_sequences(lane_id, id, code, now)
            }
            _ if self.is_waited_out(code) => {
                let is_about_route = !matches!(
                    code,
                    ErrorCode::CORRUPT_MESSAGE | ErrorCode::NOT_ENOUGH_REPLICAS | ErrorCode::POLICY_VIOLATION
                );
                if is_about_route {
                    self.cluster.want_metadata();
                }
                self.retry(lane_id, id, ErrorKind::Broker(code), now);
            }
            _ => self.fail_sent(id, ErrorKind::Broker(code)),
        }
    }

    fn is_waited_out(&self, code: ErrorCode) -> bool {
        match code {
            // Azure Event Hubs throttles with it. Apache Kafka never answers a produce request so.
            ErrorCode::POLICY_VIOLATION => true,
            ErrorCode::TOPIC_AUTHORIZATION_FAILED => self.patience == Patience::Endless,
            ErrorCode::CLUSTER_AUTHORIZATION_FAILED
            | ErrorCode::INVALID_REQUIRED_ACKS
            | ErrorCode::UNKNOWN_SERVER_ERROR => self.patience >= Patience::WithCluster,
            _ => code.is_retriable(),
        }
    }

    /// The broker will never take the batch as it is, because of some of its records.
    fn refuse_content(&mut self, lane_id: LaneId, id: BatchId, Refusal { code, culprits }: Refusal) {
        self.mark_successor(id, true);
        let lane = &mut self.queue.lanes[lane_id as usize];
        let (batch, topic) = (&mut self.queue.batches[id as usize], &mut self.topics[lane.topic.index()]);
        let has_innocents =
            batch.count > 1 && culprits.is_none_or(|culprits| (1..batch.count).contains(&culprits));
        let may_be_ours = code == ErrorCode::INVALID_TIMESTAMP && batch.origins.has_ours();
        if batch.is_overtaken || !(has_innocents || may_be_ours) {
            // No other piece can safely ask the broker now. The refusal is taken as proof that the earlier
            // attempts met it too, which is so unless the topic's limits have just been tightened.
            if batch.probe == Probe::Spoiled {
                self.queue.fail(id, ErrorKind::Broker(code));
                return self.queue.clear_doubts(lane_id);
            }
            return self.fail_sent(id, ErrorKind::Broker(code));
        }
        let are_all_ours = batch.origins.are_all(Origin::Clock) || batch.origins.are_all(Origin::EarlierBoot);
        if may_be_ours && are_all_ours && !(has_innocents && culprits.is_some()) {
            topic.refused_stamps.add(batch.origins.earliest_ms, batch.max_timestamp_ms);
            batch.needs_rebatch = true;
        } else {
            // Halve it until the records at fault stand alone.
            batch.piece_bytes = (HEADER_BYTES + batch.records.len() / 2) as u32;
        }
        if matches!(code, ErrorCode::MESSAGE_TOO_LARGE | ErrorCode::RECORD_LIST_TOO_LARGE) {
            topic.batch_bytes = topic.batch_bytes.min(batch.piece_bytes as usize);
        }
        if batch.sequence.is_some() {
            lane.restart(Restart::NextEpoch);
        }
        self.queue.wake(lane_id);
    }

    /// Notes on the batch that was numbered after `id` whether a refusal has left a gap in front of it.
    fn mark_successor(&mut self, id: BatchId, is_refused: bool) {
        let batches = &self.queue.batches;
        let mut later = core::iter::successors(Some(id), |&id| InOrder::after(batches, id));
        let is_next = |next: &Batch| {
            next.sequence != batches[id as usize].sequence && !matches!(next.state, State::Done(_))
        };
        if let Some(next) = later.find(|&next| is_next(&batches[next as usize])) {
            let next = &mut self.queue.batches[next as usize];
            next.follows_refusal = is_refused && next.sequence.is_some();
        }
    }

    fn count_keyless(&mut self, id: BatchId) -> u32 {
        if self.queue.unpack(id).is_err() {
            return 0;
        }
        let len = self.queue.pool.copy(self.queue.batches[id as usize].records, &mut self.queue.scratch);
        let mut rest = &self.queue.scratch[..len];
        core::iter::from_fn(|| RawRecord::take(&mut rest)).filter(|record| record.key.is_none()).count()
            as u32
    }

    fn refuse_sequences(&mut self, lane_id: LaneId, id: BatchId, code: ErrorCode, now: Instant) {
        let kind = ErrorKind::NoIdempotence(Some(code));
        if self.go_without_idempotence(lane_id, kind) {
            return self.queue.wake(lane_id);
        }
        match self.patience {
            Patience::None => self.fail_sent(id, kind),
            _ => self.retry(lane_id, id, kind, now),
        }
    }

    fn take_sequence_error(&mut self, lane_id: LaneId, id: BatchId, code: ErrorCode, now: Instant) {
        let (lane, batch) = (&mut self.queue.lanes[lane_id as usize], &mut self.queue.batches[id as usize]);
        let is_first = lane.batches.first() == Some(id);
        if code == ErrorCode::INVALID_PRODUCER_EPOCH {
            // We never go back to an old epoch, so somebody else writes under this id.
            lane.restart(Restart::Fenced);
        } else if is_first && batch.follows_refusal {
            // The broker has neither this batch nor the one before it, so it has none of those behind.
            self.queue.clear_doubts(lane_id);
        }
        let (lane, batch) = (&mut self.queue.lanes[lane_id as usize], &mut self.queue.batches[id as usize]);
        let was_probe = batch.probe != Probe::No;
        let is_explained = lane.needs_restart() && !batch.is_in_doubt() && !was_probe;
        if !is_first || (is_explained && code != ErrorCode::INVALID_PRODUCER_EPOCH) {
            // An earlier batch's failure explains it, so this one has not had a fair attempt.
            batch.attempts -= 1;
            if is_explained {
                self.queue.change_from(id, |later| later.is_behind_gap = true);
            }
            return self.queue.wake(lane_id);
        }
        // A broker that has other sequences than we wrote may have them from another holder of this id.
        let is_forgotten = code == ErrorCode::UNKNOWN_PRODUCER_ID;
        lane.restart(if is_forgotten { Restart::NextEpoch } else { Restart::NewId });
        lane.last_refusal = code;
        if batch.is_in_doubt() {
            if was_probe {
                batch.probe = Probe::Spoiled;
            }
            self.mark_successor(id, false);
            return self.fail_sent(id, ErrorKind::Broker(code));
        }
        batch.probe = Probe::No;
        self.retry(lane_id, id, ErrorKind::Broker(code), now);
    }
}
