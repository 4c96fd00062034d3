//! What an answer, a lost request or a timeout means for a batch.

use super::batch::{Batch, BatchId, Doubt, Fate, InOrder, Probe, State};
use super::partition_queue::{PartitionQueueId, Restart};
use super::refusal::Refusal;
use super::report::Failure;
use super::{HOLD_BACKOFF, Producer};
use crate::cluster::{BrokerId, ConnectionId, Role};
use crate::connection::Request;
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::network::Io;
use crate::time::{Backoff, Instant};
use crate::wire::fields;

/// From this version of Produce on, a reply lists the records at fault (KIP-467).
const CULPRITS_SINCE: u8 = 8;
/// A batch in doubt is split for a slow link only after this many connections, because if it is stored
/// already, its pieces can only be reported as possibly stored.
const MAX_OUTLASTED: u8 = 3;
/// A partition queue that has failed this often in a row is stuck, however well its broker serves the others.
const STUCK_FAILURES: u8 = 8;

impl Producer {
    /// Takes one partition's answer in a produce reply.
    pub(super) fn acknowledge(
        &mut self,
        connection: ConnectionId,
        request: Request,
        now: Instant,
    ) -> Option<()> {
        let (leader, fields) = (self.cluster.broker_of(connection), self.cluster.fields(connection));
        let queue_id = self.queue_of(self.cluster.reply_topic(connection)?, fields.get(fields::PARTITION))?;
        let (partition_queue, batches) = (&self.queue.partition_queues[queue_id], &self.queue.batches);
        let is_answered = |&id: &BatchId| batches[id].state == State::InFlight(request.correlation);
        let id = partition_queue
            .batches
            .iter(batches)
            .take(self.settings.window)
            .find(is_answered)
            .filter(|_| partition_queue.sent_to == leader)?;
        let (error, offset) = (fields.error(), fields.get(fields::produce::BASE_OFFSET).max(-1));
        let culprits = (request.call.version >= CULPRITS_SINCE).then(|| fields.get(fields::COUNT) as u32);
        if let Some(code) = error {
            log::debug!("{}: {}", self.queue_error(queue_id, ErrorKind::Broker(code)), fields.text());
        }
        self.land(leader, id);
        match error {
            None => self.store(queue_id, id, offset, now),
            // Of a piece, this says only that the broker has something else with its sequence.
            Some(ErrorCode::DUPLICATE_SEQUENCE_NUMBER) if self.queue.batches[id].probe == Probe::No => {
                self.store(queue_id, id, -1, now)
            }
            Some(code) => self.take_refusal(queue_id, id, Refusal { code, culprits }, now),
        }
        Some(())
    }

    /// Ends a produce request. Any batch that it still holds got no answer.
    pub(super) fn end_request(
        &mut self,
        connection: ConnectionId,
        request: Request,
        is_lost: bool,
        now: Instant,
    ) {
        let leader = self.cluster.broker_of(connection);
        let pace = &mut self.leaders[leader].pace;
        let mut waited_ms = 0;
        match is_lost {
            true => waited_ms = pace.note_unanswered(now),
            false => pace.note_answer(now),
        }
        while let Some(id) = self.leaders[leader].in_flight.first()
            && self.queue.batches[id].state == State::InFlight(request.correlation)
        {
            self.land(leader, id);
            if request.call.wait_ms.is_none() && !is_lost {
                self.queue.finish(id, Fate::Sent);
                continue;
            }
            let batch = &mut self.queue.batches[id];
            if request.written && !batch.is_behind_gap {
                batch.add_doubt(Doubt::Full);
            }
            let partition_queue = batch.partition_queue;
            if self.leaders[leader].pace.has_outlasted(batch.records.len(), waited_ms) {
                self.note_outlasted(id);
            }
            self.retry(partition_queue, id, self.queue_obstacle(partition_queue).kind(), now);
        }
        // With acks=0, a broker that no longer leads can say so only by closing the connection.
        if is_lost {
            #[cfg(feature = "transactions")]
            if let Some(transaction) = &mut self.transaction {
                transaction.note_lost_records();
            }
            self.cluster.want_metadata();
        }
    }

    /// Has a batch split that the link is too slow to carry before its connection ends.
    fn note_outlasted(&mut self, id: BatchId) {
        let batch = &mut self.queue.batches[id];
        batch.outlasted = batch.outlasted.saturating_add(1);
        let is_due = batch.outlasted >= MAX_OUTLASTED || !batch.is_in_doubt();
        if is_due && batch.count > 1 && batch.sequence.is_some() && !batch.is_overtaken {
            log::debug!("a batch of {} bytes outlasts its connections, and is split", batch.records.len());
            batch.needs_rebatch = true;
            self.queue.partition_queues[batch.partition_queue].restart(Restart::NextEpoch);
        }
    }

    fn land(&mut self, leader: BrokerId, id: BatchId) {
        self.leaders[leader].in_flight.remove(&mut self.queue.batches, id);
        let batch = &mut self.queue.batches[id];
        batch.state = State::Sealed;
        self.queue.partition_queues[batch.partition_queue].in_flight -= 1;
        self.batches_in_flight -= 1;
    }

    fn store(&mut self, queue_id: PartitionQueueId, id: BatchId, offset: i64, now: Instant) {
        let (partition_queue, batch) = (&mut self.queue.partition_queues[queue_id], &self.queue.batches[id]);
        if batch.probe != Probe::No && partition_queue.lost_probes & batch.count_bit() != 0 {
            return self.settle_lookalike(queue_id, id);
        }
        let mut earlier = partition_queue.batches.first().filter(|&first| first != id);
        // If an earlier batch is to be sent again, the partition queue must go on draining.
        if earlier.is_none() {
            partition_queue.is_confirmed = !partition_queue.is_plain();
            partition_queue.failures = 0;
            partition_queue.last_refusal = ErrorCode::NONE;
        }
        self.leaders[partition_queue.sent_to].stored_at = now;
        while let Some(other) = earlier {
            self.queue.batches[other].is_overtaken = true;
            earlier = InOrder::after(&self.queue.batches, other).filter(|&next| next != id);
        }
        if self.queue.batches[id].probe != Probe::No {
            self.queue.clear_doubts(queue_id);
        }
        self.queue.finish(id, Fate::Stored(offset));
    }

    /// Takes the acknowledgement of a probe that the broker may have taken for a repeat of an earlier one.
    fn settle_lookalike(&mut self, queue_id: PartitionQueueId, id: BatchId) {
        // After an earlier probe it has nothing later either way. But at a gap, the earlier one may be the batch
        // that was refused, and an attempt before that may have stored those behind it too.
        if !self.queue.batches[id].is_at_gap {
            self.queue.clear_doubts(queue_id);
        }
        self.queue.partition_queues[queue_id].restart(Restart::NextEpoch);
        self.queue.batches[id].may_have_copy = true;
        self.queue.fail(id, ErrorKind::Broker(ErrorCode::DUPLICATE_SEQUENCE_NUMBER));
    }

    /// Fails a batch that has been sent, and with it the pieces that can no longer be sent safely.
    pub(super) fn fail_sent(&mut self, id: BatchId, kind: ErrorKind) {
        let Batch { partition_queue, probe, sequence, .. } = self.queue.batches[id];
        self.queue.fail(id, kind);
        while probe == Probe::Spoiled
            && let Some(next) = self.queue.partition_queues[partition_queue].batches.first()
            && self.queue.batches[next].sequence == sequence
        {
            self.queue.fail(next, kind);
        }
    }

    pub(super) fn retry(&mut self, queue_id: PartitionQueueId, id: BatchId, kind: ErrorKind, now: Instant) {
        let partition_queue = &mut self.queue.partition_queues[queue_id];
        partition_queue.is_confirmed = false;
        if self.queue.batches[id].attempts > self.settings.retries {
            return self.fail_sent(id, kind);
        }
        // A spool has no timeout to end a refusal that lasts, and each attempt costs the link a batch.
        let is_stuck = self.settings.has_spool
            && partition_queue.failures >= STUCK_FAILURES
            && matches!(kind, ErrorKind::Broker(_));
        let backoff = if is_stuck {
            Backoff { max_ms: HOLD_BACKOFF.max_ms, ..self.settings.backoff }
        } else {
            self.settings.backoff
        };
        if partition_queue.retry_at <= now {
            partition_queue.retry_at =
                now + backoff.after_failure(&mut partition_queue.failures, self.cluster.random());
        }
        self.queue.wake(queue_id);
    }

    /// Fails the batches whose delivery timeout has passed.
    pub(super) fn expire(&mut self, io: &mut Io<'_>) {
        while let Some(id) = self.queue.by_age.first() {
            let batch = &self.queue.batches[id];
            if io.now < self.expiry(id) {
                return;
            }
            if !batch.is_waiting() {
                // Its blocks may still be being written. Closing the connection hands them back.
                let connection = self
                    .cluster
                    .id_of(self.queue.partition_queues[batch.partition_queue].sent_to, Role::Control);
                return self.cluster.close(connection, io);
            }
            let kind = self.queue_obstacle(batch.partition_queue).kind();
            self.queue.finish(id, Fate::Failed(Failure { kind, timed_out: true }));
        }
    }

    /// When a batch times out. Unless the application chose the timeout, a queue that is moving at its
    /// link's pace does not.
    pub(super) fn expiry(&self, id: BatchId) -> Instant {
        let Some(timeout_ms) = self.settings.delivery_timeout_ms else { return Instant::NEVER };
        let batch = &self.queue.batches[id];
        let partition_queue = &self.queue.partition_queues[batch.partition_queue];
        let leader = self.cluster.topics.route(partition_queue.topic, partition_queue.partition).leader;
        match leader.filter(|_| !self.settings.is_timeout_chosen && partition_queue.failures < STUCK_FAILURES)
        {
            Some(leader) => batch.created.max(self.leaders[leader].stored_at) + timeout_ms,
            None => batch.created + timeout_ms,
        }
    }

    /// What keeps a partition queue's records from being stored.
    pub(super) fn queue_obstacle(&self, id: PartitionQueueId) -> Error {
        let partition_queue = &self.queue.partition_queues[id];
        let obstacle = self.cluster.obstacle_to(partition_queue.topic, partition_queue.partition());
        if obstacle.kind() != ErrorKind::NoAnswer {
            return obstacle;
        }
        let leader = self.cluster.topics.route(partition_queue.topic, partition_queue.partition).leader;
        let kind = match partition_queue.last_refusal {
            ErrorCode::NONE => leader.and_then(|leader| self.leaders[leader].producer_id.refusal()),
            code @ ErrorCode::UNSUPPORTED_FOR_MESSAGE_FORMAT if self.settings.is_idempotent => {
                Some(ErrorKind::NoIdempotence(Some(code)))
            }
            code => Some(ErrorKind::Broker(code)),
        };
        kind.map_or(obstacle, |kind| self.queue_error(id, kind))
    }

    pub(super) fn queue_error(&self, id: PartitionQueueId, kind: ErrorKind) -> Error {
        let partition_queue = &self.queue.partition_queues[id];
        Error::from(kind)
            .in_partition(&self.cluster.topics[partition_queue.topic].name, partition_queue.partition)
    }
}
