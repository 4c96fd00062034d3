//! Idempotence: producer ids, and each lane's epoch and sequence numbers.
//!
//! A cluster that is built again gives out the same ids again, and drops one holder's batches as repeats
//! of the other's. So a lane starts only with an id that came on the connection that it is about to use,
//! and takes it to another connection only once that is known to lead to the same topic.

use super::Producer;
use super::batch::{BatchId, Doubt, InOrder, Probe};
use super::lane::{LaneId, Restart};
use crate::cluster::{BrokerId, ConnectionId};
use crate::connection::Call;
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::network::Io;
use crate::record::ProducerStamp;
use crate::status::Event;
use crate::time::Instant;
use crate::wire::schema::Field;
use crate::wire::{Api, requests};

/// The producer id that one broker has given.
#[derive(Debug, Default)]
pub(super) struct Identity {
    /// The id, and the serial number of the connection that brought it.
    known: Option<(ProducerStamp, u64)>,
    is_asking: bool,
    retry_at: Instant,
    failures: u8,
    refusal: Option<ErrorKind>,
}

impl Identity {
    /// Why the broker has not given an id.
    pub fn refusal(&self) -> Option<ErrorKind> {
        self.refusal
    }

    /// Has the next lane that starts ask for a new id.
    #[cfg(feature = "spool")]
    pub fn forget(&mut self) {
        self.known = None;
    }

    fn given_on(&self, connection: u64) -> Option<ProducerStamp> {
        self.known.filter(|&(_, serial)| serial == connection).map(|(stamp, _)| stamp)
    }
}

impl Producer {
    /// Whether `lane` has a producer id that is safe to use on `connection`, or needs none.
    pub(super) fn has_identity(&mut self, id: LaneId, connection: ConnectionId, version: u8) -> bool {
        let lane = &mut self.queue.lanes[id as usize];
        if !self.is_idempotent || lane.is_plain {
            return true;
        }
        let serial = self.cluster.connections[connection.0].serial();
        let given = self.leaders[self.cluster.broker_of(connection).index()].identity.given_on(serial);
        if lane.stamp == ProducerStamp::NONE {
            lane.stamp = given.unwrap_or(ProducerStamp::NONE);
            return given.is_some();
        }
        // A request that names the topic by id is refused by any other cluster.
        version >= requests::TOPIC_IDS_SINCE
            || given.is_some_and(|given| given.id == lane.stamp.id)
            || self.cluster.is_identified(connection)
    }

    /// Asks for a producer id on `connection`, if that is what `lane` lacks.
    pub(super) fn ask_identity(&mut self, lane: LaneId, connection: ConnectionId, io: &mut Io<'_>) {
        let leader = self.cluster.broker_of(connection);
        let identity = &mut self.leaders[leader.index()].identity;
        if identity.is_asking || self.queue.lanes[lane as usize].stamp != ProducerStamp::NONE {
            return;
        }
        if io.now < identity.retry_at {
            return self.cluster.shared.wake_by(identity.retry_at);
        }
        let socket = &mut self.cluster.connections[connection.0];
        let Ok(version) = socket.version(Api::InitProducerId) else {
            return self.do_without_identity(leader, ErrorKind::NoIdempotence(None), io.now);
        };
        let call = Call { api: Api::InitProducerId, version, wait_ms: Some(0) };
        identity.is_asking = socket.send(&mut self.cluster.shared, io.now, call, requests::init_producer_id);
        self.cluster.flush_control(connection, io);
    }

    /// Takes the answer to that request, or notes that it was lost.
    pub(super) fn receive_identity(&mut self, connection: ConnectionId, is_lost: bool, now: Instant) {
        let (leader, fields) = (self.cluster.broker_of(connection), self.cluster.fields(connection));
        let identity = &mut self.leaders[leader.index()].identity;
        identity.is_asking = false;
        if !is_lost {
            let (id, epoch) = (fields.int64(Field::Id), fields.int32(Field::Epoch) as i16);
            let refusal = fields.error().or((id < 0 || epoch < 0).then_some(ErrorCode::UNKNOWN_SERVER_ERROR));
            let Some(code) = refusal else {
                log::debug!("producer id {id}");
                let serial = self.cluster.connections[connection.0].serial();
                let known = Some((ProducerStamp { id, epoch, sequence: 0 }, serial));
                return *identity = Identity { known, ..Identity::default() };
            };
            let kind = ErrorKind::NoIdempotence(Some(code));
            if !code.is_retriable() {
                return self.do_without_identity(leader, kind, now);
            }
            identity.refusal = Some(kind);
        }
        self.delay_identity(leader, now);
    }

    fn delay_identity(&mut self, leader: BrokerId, now: Instant) {
        let identity = &mut self.leaders[leader.index()].identity;
        identity.retry_at =
            now + self.backoff.after_failure(&mut identity.failures, &mut self.cluster.shared.random);
        self.cluster.shared.wake_by(identity.retry_at);
    }

    /// Settles the lanes that wait for an id which `leader` will not give.
    fn do_without_identity(&mut self, leader: BrokerId, kind: ErrorKind, now: Instant) {
        self.delay_identity(leader, now);
        let is_news = self.leaders[leader.index()].identity.refusal.replace(kind) != Some(kind);
        if is_news && !self.is_idempotence_optional && !self.has_spool {
            self.cluster.shared.status.raise(Event::Error(kind.into()));
        }
        let mut ready = core::mem::take(&mut self.leaders[leader.index()].ready);
        while let Some(id) = ready.pop(&mut self.queue.lanes) {
            let lane = &self.queue.lanes[id as usize];
            if lane.stamp != ProducerStamp::NONE || lane.is_plain || self.go_without_idempotence(id, kind) {
                self.queue.wake(id);
            } else if self.has_spool {
                self.hold(id, kind, now);
            } else {
                self.queue.fail_all(kind, |_, batch| batch.lane == id);
            }
        }
    }

    /// Lets the producer go on without idempotence where the cluster or a topic cannot give it, with an
    /// event, instead of failing the records. Retries can then repeat records there.
    pub fn make_idempotence_optional(&mut self) {
        self.is_idempotence_optional = true;
    }

    /// Has a lane's batches sent with no sequence from now on. False unless the application allows that.
    pub(super) fn go_without_idempotence(&mut self, id: LaneId, cause: ErrorKind) -> bool {
        if !self.is_idempotence_optional {
            return false;
        }
        let lane = &mut self.queue.lanes[id as usize];
        lane.is_plain = true;
        lane.restart(Restart::NextEpoch);
        if !core::mem::replace(&mut self.topics[lane.topic.index()].lacks_idempotence, true) {
            let error = Error::from(cause).in_topic(&self.cluster.topics[lane.topic].name);
            self.cluster.shared.status.raise(Event::Error(error.with_detail("going on without it")));
        }
        self.queue.clear_doubts(id);
        true
    }

    /// Gives a batch its sequence, if it has none and its lane has a producer id.
    pub(super) fn number(&mut self, id: BatchId) {
        let batch = &mut self.queue.batches[id as usize];
        let stamp = &mut self.queue.lanes[batch.lane as usize].stamp;
        if batch.sequence.is_none() && *stamp != ProducerStamp::NONE {
            batch.sequence = Some(stamp.sequence);
            stamp.sequence = stamp.sequence.wrapping_add(batch.count as i32) & i32::MAX;
        }
    }

    /// Moves a drained lane that needs it to a new epoch or id, under which its batches are numbered afresh.
    pub(super) fn restart_sequence(&mut self, id: LaneId) {
        let lane = &self.queue.lanes[id as usize];
        let reason = lane.restart;
        if reason == Restart::None
            || lane.in_flight > 0
            || (reason < Restart::Fenced && self.can_settle_doubt(id))
        {
            return;
        }
        let mut next = lane.batches.first();
        while let Some(batch) = next {
            let batches = &self.queue.batches;
            // A failure hands the finished batches behind it on to the reports.
            next = core::iter::successors(Some(batch), |&id| InOrder::after(batches, id))
                .skip(1)
                .find(|&later| batches[later as usize].is_waiting());
            self.take_sequence_back(batch, reason);
        }
        let lane = &mut self.queue.lanes[id as usize];
        lane.restart = Restart::None;
        lane.lost_probes = 0;
        lane.is_confirmed = false;
        let old = core::mem::replace(&mut lane.stamp, ProducerStamp::NONE);
        if old == ProducerStamp::NONE || lane.is_plain {
            return;
        }
        if let (Restart::NextEpoch, Some(epoch)) = (reason, old.epoch.checked_add(1)) {
            return lane.stamp = ProducerStamp { epoch, sequence: 0, ..old };
        }
        log::debug!("producer id {} is given up: {reason:?}", old.id);
        for leader in self.leaders.iter_mut() {
            leader.identity.known.take_if(|(stamp, _)| stamp.id == old.id);
        }
    }

    /// Whether sending the lane's first batch under its old sequence will show what the broker has: it is
    /// recognised or refused as it is, or its first piece is taken or refused.
    fn can_settle_doubt(&self, id: LaneId) -> bool {
        let batches = &self.queue.batches;
        let mut all = self.queue.lanes[id as usize].batches.iter(batches).map(|id| &batches[id as usize]);
        let Some(first) = all.next().filter(|first| first.sequence.is_some()) else { return false };
        let is_probe = first.is_unsendable() || first.probe != Probe::No;
        first.is_in_doubt() || (is_probe && all.any(|later| later.is_waiting() && later.is_in_doubt()))
    }

    /// Frees a waiting batch to be numbered again, or fails it if that could repeat or reorder it.
    fn take_sequence_back(&mut self, id: BatchId, reason: Restart) {
        let batch = &mut self.queue.batches[id as usize];
        if batch.sequence.is_none() {
            return;
        }
        // A spool would lose a record that failed, and it promises at least once.
        let is_deleted = reason == Restart::Recreated && batch.doubt == Doubt::UnlessDeleted;
        if is_deleted || (self.has_spool && batch.is_in_doubt()) {
            batch.doubt = Doubt::None;
            batch.may_have_copy = true;
        }
        let kind = match reason {
            _ if batch.is_overtaken => ErrorKind::Overtaken,
            _ if !batch.is_in_doubt() => {
                batch.sequence = None;
                batch.probe = Probe::No;
                batch.is_lost_probe = false;
                batch.gap = None;
                return;
            }
            Restart::Recreated => ErrorKind::TopicRecreated,
            Restart::Fenced => ErrorKind::Broker(ErrorCode::INVALID_PRODUCER_EPOCH),
            _ => ErrorKind::Broker(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER),
        };
        self.queue.fail(id, kind);
    }
}

#[cfg(all(test, feature = "mock"))]
mod tests {
    use std::vec::Vec;

    use crate::mock::{Cluster, Server};
    use crate::{Config, Outcome, Producer, Record};

    #[test]
    fn sequences_wrap_to_zero_within_a_batch_and_between_batches() {
        for room in 0..6 {
            let server = Server::start(Cluster::new(1)).unwrap();
            server.with(|cluster| _ = cluster.create_topic("wrap", 1));
            let config = Config::new(&server.bootstrap()).batch_records(3).linger_ms(60_000);
            let mut producer = Producer::new(config).unwrap();
            let (topic, mut outcomes) = (producer.topic("wrap").unwrap(), Vec::new());
            let mut send = |producer: &mut Producer, count| {
                (0..count).for_each(|_| producer.produce(Record::to(topic).value("v")).unwrap());
                producer.flush(60_000, |report| outcomes.push(report.outcome)).unwrap();
            };
            send(&mut producer, 1);
            // A broker that does not know the producer takes any sequence, and checks those that follow.
            server.with(|cluster| cluster.partition("wrap", 0).forget_producers());
            let lane = producer.queue.lanes.iter().position(|lane| lane.partition == 0).unwrap();
            producer.queue.lanes[lane].stamp.sequence = i32::MAX - room;
            send(&mut producer, 12);

            assert_eq!(
                outcomes,
                Vec::from_iter((0..13).map(|offset| Outcome::Stored { partition: 0, offset }))
            );
            let stamp = producer.queue.lanes[lane].stamp;
            assert_eq!((stamp.epoch, stamp.sequence), (0, 11 - room));
        }
    }
}
