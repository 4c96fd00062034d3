//! What an answer, a lost request or a timeout means for a batch.

use super::batch::{BatchId, Fate, InOrder, State};
use super::lane::LaneId;
use super::report::Failure;
use super::{Patience, Producer};
use crate::cluster::{BrokerId, ConnectionId, Role};
use crate::connection::Request;
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::network::Io;
use crate::record::HEADER_BYTES;
use crate::time::Instant;
use crate::wire::schema::Field;

/// Whether a broker checks for this before it appends. After any other error the batch may be in the
/// log: a leader that is deposed while it waits for replicas answers NOT_LEADER_OR_FOLLOWER.
fn precedes_append(code: ErrorCode) -> bool {
    is_sequence_error(code)
        || matches!(
            code,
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
        )
}

fn is_sequence_error(code: ErrorCode) -> bool {
    matches!(
        code,
        ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER
            | ErrorCode::UNKNOWN_PRODUCER_ID
            | ErrorCode::INVALID_PRODUCER_EPOCH
    )
}

impl Producer {
    /// Takes one partition's answer in a produce reply.
    pub(super) fn acknowledge(
        &mut self,
        connection: ConnectionId,
        request: Request,
        now: Instant,
    ) -> Option<()> {
        let (leader, fields) = (self.cluster.broker_of(connection), self.cluster.fields(connection));
        let lane_id = self.lane_of(self.cluster.reply_topic(connection)?, fields.int32(Field::Partition))?;
        let (lane, batches) = (&self.queue.lanes[lane_id as usize], &self.queue.batches);
        let is_answered = |&id: &BatchId| batches[id as usize].state == State::InFlight(request.correlation);
        let id = lane
            .batches
            .iter(batches)
            .take(self.window)
            .find(is_answered)
            .filter(|_| lane.sent_to == leader)?;
        let (error, offset) = (fields.error(), fields.int64(Field::Offset).max(-1));
        // From version 8 on, the reply lists the records at fault.
        let culprits = if request.call.version >= 8 { fields.int64(Field::Count) as u32 } else { 0 };
        if let Some(code) = error.filter(|_| !fields.text().is_empty()) {
            log::debug!("{}: {}", self.lane_error(lane_id, ErrorKind::Broker(code)), fields.text());
        }
        self.land(leader, id);
        match error {
            None => self.store(lane_id, id, offset),
            Some(ErrorCode::DUPLICATE_SEQUENCE_NUMBER) => self.store(lane_id, id, -1),
            Some(code) => self.take_refusal(lane_id, id, code, culprits, now),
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
        self.leaders[leader.index()].requests -= 1;
        while let Some(id) = self.leaders[leader.index()].in_flight.first()
            && self.queue.batches[id as usize].state == State::InFlight(request.correlation)
        {
            self.land(leader, id);
            if request.call.wait_ms.is_none() && !is_lost {
                self.queue.finish(id, Fate::Sent);
                continue;
            }
            let batch = &mut self.queue.batches[id as usize];
            batch.maybe_stored |= request.written;
            let lane = batch.lane;
            self.retry(lane, id, self.lane_obstacle(lane).kind(), now);
        }
        // With acks=0, a broker that no longer leads can say so only by closing the connection.
        if is_lost {
            self.cluster.want_metadata();
        }
    }

    fn land(&mut self, leader: BrokerId, id: BatchId) {
        self.leaders[leader.index()].in_flight.remove(&mut self.queue.batches, id);
        let batch = &mut self.queue.batches[id as usize];
        batch.state = State::Sealed;
        self.queue.lanes[batch.lane as usize].in_flight -= 1;
        self.batches_in_flight -= 1;
    }

    fn store(&mut self, lane_id: LaneId, id: BatchId, offset: i64) {
        let lane = &mut self.queue.lanes[lane_id as usize];
        let mut earlier = lane.batches.first().filter(|&first| first != id);
        // If an earlier batch is to be sent again, the lane must go on draining.
        if earlier.is_none() {
            (lane.is_confirmed, lane.failures, lane.last_refusal) = (true, 0, ErrorCode::NONE);
        }
        while let Some(other) = earlier {
            self.queue.batches[other as usize].is_overtaken = true;
            earlier = InOrder::after(&self.queue.batches, other).filter(|&next| next != id);
        }
        self.queue.finish(id, Fate::Stored(offset));
    }

    fn take_refusal(&mut self, lane_id: LaneId, id: BatchId, code: ErrorCode, culprits: u32, now: Instant) {
        let (lane, batch) = (&mut self.queue.lanes[lane_id as usize], &mut self.queue.batches[id as usize]);
        let kind = ErrorKind::Broker(code);
        batch.maybe_stored |= !precedes_append(code);
        lane.is_confirmed = false;
        if is_sequence_error(code) && batch.sequence.is_some() {
            if lane.batches.first() != Some(id) || (lane.has_gap && !batch.maybe_stored) {
                // An earlier batch's failure explains it, so this one has not had a fair attempt.
                batch.attempts -= 1;
                return self.queue.wake(lane_id);
            }
            (lane.has_gap, lane.last_refusal) = (true, code);
            return if batch.maybe_stored {
                self.queue.fail(id, kind)
            } else {
                self.retry(lane_id, id, kind, now)
            };
        }
        lane.last_refusal = code;
        let is_waited_out = match code {
            ErrorCode::TOPIC_AUTHORIZATION_FAILED => self.patience == Patience::Endless,
            ErrorCode::CLUSTER_AUTHORIZATION_FAILED
            | ErrorCode::INVALID_REQUIRED_ACKS
            | ErrorCode::UNKNOWN_SERVER_ERROR => self.patience >= Patience::WithCluster,
            _ => code.is_retriable(),
        };
        if is_waited_out {
            if !matches!(code, ErrorCode::CORRUPT_MESSAGE | ErrorCode::NOT_ENOUGH_REPLICAS) {
                self.cluster.want_metadata();
            }
            return self.retry(lane_id, id, kind, now);
        }
        let is_too_large = matches!(code, ErrorCode::MESSAGE_TOO_LARGE | ErrorCode::RECORD_LIST_TOO_LARGE);
        let has_innocents = is_too_large || (1..batch.count).contains(&culprits);
        if !has_innocents || batch.count == 1 || batch.maybe_stored || batch.is_overtaken {
            return self.queue.fail(id, kind);
        }
        // Halve it until the records at fault stand alone.
        batch.piece_bytes = (HEADER_BYTES + batch.records.len() / 2) as u32;
        lane.has_gap |= batch.sequence.is_some();
        if is_too_large {
            let learnt = &mut self.topics[lane.topic.index()].batch_bytes;
            *learnt = (*learnt).min(batch.piece_bytes as usize);
        }
        self.queue.wake(lane_id);
    }

    fn retry(&mut self, lane_id: LaneId, id: BatchId, kind: ErrorKind, now: Instant) {
        let lane = &mut self.queue.lanes[lane_id as usize];
        lane.is_confirmed = false;
        if self.queue.batches[id as usize].attempts > self.retries {
            return self.queue.fail(id, kind);
        }
        if lane.retry_at <= now {
            lane.retry_at =
                now + self.backoff.after_failure(&mut lane.failures, &mut self.cluster.shared.random);
        }
        self.queue.wake(lane_id);
    }

    /// Fails the batches whose delivery timeout has passed.
    pub(super) fn expire(&mut self, io: &mut Io<'_>) {
        let Some(timeout_ms) = self.delivery_timeout_ms else { return };
        while let Some(id) = self.queue.by_age.first() {
            let batch = &self.queue.batches[id as usize];
            if io.now < batch.created + timeout_ms {
                return;
            }
            if !batch.is_waiting() {
                // Its blocks may still be being written. Closing the connection hands them back.
                let connection =
                    self.cluster.id_of(self.queue.lanes[batch.lane as usize].sent_to, Role::Control);
                return self.cluster.connections[connection.0].close(&mut self.cluster.shared, io);
            }
            let kind = self.lane_obstacle(batch.lane).kind();
            self.queue.finish(id, Fate::Failed(Failure { kind, timed_out: true }));
        }
    }

    /// What keeps a lane's records from being stored.
    pub(super) fn lane_obstacle(&self, id: LaneId) -> Error {
        let lane = &self.queue.lanes[id as usize];
        let obstacle = self.cluster.obstacle_to(lane.topic, lane.partition());
        match Some(lane.last_refusal).filter(|&code| code != ErrorCode::NONE).or(self.identity.refusal()) {
            Some(code) if obstacle.kind() == ErrorKind::NoAnswer => {
                self.lane_error(id, ErrorKind::Broker(code))
            }
            _ => obstacle,
        }
    }

    fn lane_error(&self, id: LaneId, kind: ErrorKind) -> Error {
        let lane = &self.queue.lanes[id as usize];
        Error::from(kind).in_partition(&self.cluster.topics[lane.topic].name, lane.partition)
    }
}
