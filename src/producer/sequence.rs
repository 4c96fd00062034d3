//! Idempotence: producer ids, and each partition queue's epoch and sequence numbers.
//!
//! A cluster that is built again gives out the same ids again, and drops one holder's batches as repeats
//! of the other's. So a partition queue starts only with an id that came on the connection that it is about to use,
//! and takes it to another connection only once that is known to lead to the same topic.

use super::Producer;
use super::batch::{BatchId, Doubt, InOrder, Probe};
use super::partition_queue::{Mode, PartitionQueueId, Restart};
use crate::cluster::{BrokerId, ConnectionId};
use crate::connection::{Call, Owner, ProducerCall};
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::network::Io;
use crate::record::ProducerSequence;
use crate::status::Event;
use crate::time::Instant;
use crate::wire::fields;
use crate::wire::{Api, requests};

/// The producer id that one broker has given.
#[derive(Debug, Default)]
pub(super) struct ProducerIdState {
    /// The id, and the serial number of the connection that brought it.
    known: Option<(ProducerSequence, u64)>,
    is_asking: bool,
    retry_at: Instant,
    failures: u8,
    refusal: Option<ErrorKind>,
}

impl ProducerIdState {
    /// Why the broker has not given an id.
    pub fn refusal(&self) -> Option<ErrorKind> {
        self.refusal
    }

    /// Notes that a partition's sequence is being forgotten. If the partition comes back, it starts at 0 again,
    /// and under the same epoch the broker would take its batches for repeats.
    pub fn pass_epoch_of(&mut self, used: ProducerSequence) {
        let Some((known, serial)) = self.known.filter(|(known, _)| known.id == used.id) else { return };
        let epoch = used.epoch.checked_add(1).map(|next| next.max(known.epoch));
        self.known = epoch.map(|epoch| (ProducerSequence { epoch, ..known }, serial));
    }

    fn given_on(&self, connection: u64) -> Option<ProducerSequence> {
        self.known.filter(|&(_, serial)| serial == connection).map(|(producer_sequence, _)| producer_sequence)
    }
}

impl Producer {
    /// Whether `partition_queue` has a producer id that is safe to use on `connection`, or needs none.
    pub(super) fn has_producer_id(
        &mut self,
        id: PartitionQueueId,
        connection: ConnectionId,
        version: u8,
    ) -> bool {
        let partition_queue = &mut self.queue.partition_queues[id];
        #[cfg(feature = "transactions")]
        if let Some(transaction) = &mut self.transaction {
            return transaction.lets_send(partition_queue, &self.cluster.topics);
        }
        if !self.settings.is_idempotent || partition_queue.is_plain() {
            return true;
        }
        let serial = self.cluster.connection(connection).serial();
        let given = self.leaders[self.cluster.broker_of(connection)].producer_id.given_on(serial);
        if partition_queue.producer_sequence == ProducerSequence::NONE {
            partition_queue.producer_sequence = given.unwrap_or(ProducerSequence::NONE);
            return given.is_some();
        }
        // A request that names the topic by id is refused by any other cluster.
        version >= requests::TOPIC_IDS_SINCE
            || given.is_some_and(|given| given.id == partition_queue.producer_sequence.id)
            || self.cluster.is_identified(connection, partition_queue.topic)
    }

    /// Asks for a producer id on `connection`, if that is what `partition_queue` lacks.
    pub(super) fn ask_producer_id(
        &mut self,
        partition_queue: PartitionQueueId,
        connection: ConnectionId,
        io: &mut Io<'_>,
    ) {
        #[cfg(feature = "transactions")]
        if self.transaction.is_some() {
            return;
        }
        let leader = self.cluster.broker_of(connection);
        let state = &mut self.leaders[leader].producer_id;
        if state.is_asking
            || self.queue.partition_queues[partition_queue].producer_sequence != ProducerSequence::NONE
        {
            return;
        }
        if io.now < state.retry_at {
            return self.cluster.wake_by(state.retry_at);
        }
        let Ok(version) = self.cluster.version(connection, Api::InitProducerId) else {
            return self.do_without_producer_id(leader, ErrorKind::NoIdempotence(None), io.now);
        };
        let owner = Owner::Producer(ProducerCall::ProducerId);
        let call = Call { owner, api: Api::InitProducerId, version, wait_ms: Some(0) };
        state.is_asking =
            self.cluster.request(connection, call, io, |w, _| requests::init_producer_id(w)).is_some();
    }

    /// Takes the answer to that request, or notes that it was lost.
    pub(super) fn receive_producer_id(&mut self, connection: ConnectionId, is_lost: bool, now: Instant) {
        let (leader, fields) = (self.cluster.broker_of(connection), self.cluster.fields(connection));
        let state = &mut self.leaders[leader].producer_id;
        state.is_asking = false;
        if !is_lost {
            let (id, epoch) = (
                fields.get(fields::init_producer_id::PRODUCER_ID),
                fields.get(fields::init_producer_id::PRODUCER_EPOCH),
            );
            let refusal = fields.error().or((id < 0 || epoch < 0).then_some(ErrorCode::UNKNOWN_SERVER_ERROR));
            let Some(code) = refusal else {
                log::debug!("producer id {id}");
                let serial = self.cluster.connection(connection).serial();
                let known = Some((ProducerSequence { id, epoch, sequence: 0 }, serial));
                return *state = ProducerIdState { known, ..ProducerIdState::default() };
            };
            let kind = ErrorKind::NoIdempotence(Some(code));
            if !code.is_retriable() {
                return self.do_without_producer_id(leader, kind, now);
            }
            state.refusal = Some(kind);
        }
        self.delay_producer_id(leader, now);
    }

    fn delay_producer_id(&mut self, leader: BrokerId, now: Instant) {
        let state = &mut self.leaders[leader].producer_id;
        state.retry_at =
            now + self.settings.backoff.after_failure(&mut state.failures, self.cluster.random());
        self.cluster.wake_by(state.retry_at);
    }

    /// Settles the partition queues that wait for an id which `leader` will not give.
    fn do_without_producer_id(&mut self, leader: BrokerId, kind: ErrorKind, now: Instant) {
        self.delay_producer_id(leader, now);
        let is_news = self.leaders[leader].producer_id.refusal.replace(kind) != Some(kind);
        if is_news && !self.settings.is_idempotence_optional && !self.settings.has_spool {
            self.cluster.raise(Event::Error(kind.into()));
        }
        let mut ready = core::mem::take(&mut self.leaders[leader].ready);
        while let Some(id) = ready.pop(&mut self.queue.partition_queues) {
            let partition_queue = &self.queue.partition_queues[id];
            if partition_queue.producer_sequence != ProducerSequence::NONE
                || partition_queue.is_plain()
                || self.go_without_idempotence(id, kind)
            {
                self.queue.wake(id);
            } else if self.settings.has_spool {
                self.hold(id, kind, now);
            } else {
                self.queue.fail_all(kind, |_, batch| batch.partition_queue == id);
            }
        }
    }

    /// Lets the producer go on without idempotence where the cluster or a topic cannot give it, with an
    /// event, instead of failing the records. Retries can then repeat records there. A producer with a
    /// `transactional.id` never does.
    pub fn make_idempotence_optional(&mut self) {
        #[cfg(feature = "transactions")]
        if self.transaction.is_some() {
            return;
        }
        self.settings.is_idempotence_optional = true;
    }

    /// Has a partition queue's batches sent with no sequence from now on. False unless the application allows that.
    pub(super) fn go_without_idempotence(&mut self, id: PartitionQueueId, cause: ErrorKind) -> bool {
        if !self.settings.is_idempotence_optional {
            return false;
        }
        let partition_queue = &mut self.queue.partition_queues[id];
        partition_queue.mode = Mode::Plain;
        partition_queue.restart(Restart::NextEpoch);
        if !core::mem::replace(&mut self.topics[partition_queue.topic].lacks_idempotence, true) {
            let error = Error::from(cause).in_topic(&self.cluster.topics[partition_queue.topic].name);
            self.cluster.raise(Event::Error(error.with_detail("going on without it")));
        }
        self.queue.clear_doubts(id);
        true
    }

    /// Gives a batch its sequence, if it has none and its partition queue has a producer id.
    pub(super) fn number(&mut self, id: BatchId) {
        let batch = &mut self.queue.batches[id];
        let producer_sequence = &mut self.queue.partition_queues[batch.partition_queue].producer_sequence;
        if batch.sequence.is_none() && *producer_sequence != ProducerSequence::NONE {
            batch.sequence = Some(producer_sequence.sequence);
            producer_sequence.sequence =
                producer_sequence.sequence.wrapping_add(batch.count as i32) & i32::MAX;
        }
    }

    /// Moves a drained partition queue that needs it to a new epoch or id, under which its batches are numbered afresh.
    pub(super) fn restart_sequence(&mut self, id: PartitionQueueId) {
        #[cfg(feature = "transactions")]
        if let Some(transaction) = &mut self.transaction {
            return transaction.restart_sequence(&mut self.queue, id, &self.cluster.topics);
        }
        let partition_queue = &self.queue.partition_queues[id];
        let reason = partition_queue.restart;
        if reason == Restart::None
            || partition_queue.in_flight > 0
            || (reason < Restart::Fenced && self.can_settle_doubt(id))
        {
            return;
        }
        let mut next = partition_queue.batches.first();
        while let Some(batch) = next {
            let batches = &self.queue.batches;
            // A failure hands the finished batches behind it on to the reports.
            next = core::iter::successors(Some(batch), |&id| InOrder::after(batches, id))
                .skip(1)
                .find(|&later| batches[later].is_waiting());
            self.take_sequence_back(batch, reason);
        }
        let partition_queue = &mut self.queue.partition_queues[id];
        partition_queue.restart = Restart::None;
        partition_queue.lost_probes = 0;
        partition_queue.is_confirmed = false;
        let old = core::mem::replace(&mut partition_queue.producer_sequence, ProducerSequence::NONE);
        if old == ProducerSequence::NONE || partition_queue.is_plain() {
            return;
        }
        if let (Restart::NextEpoch, Some(epoch)) = (reason, old.epoch.checked_add(1)) {
            let name = &self.cluster.topics[partition_queue.topic].name;
            log::debug!("topic {name} partition {}: producer epoch {epoch}", partition_queue.partition);
            return partition_queue.producer_sequence = ProducerSequence { epoch, sequence: 0, ..old };
        }
        log::debug!("producer id {} is given up: {reason:?}", old.id);
        for leader in self.leaders.iter_mut() {
            leader.producer_id.known.take_if(|(producer_sequence, _)| producer_sequence.id == old.id);
        }
    }

    /// Whether sending the partition queue's first batch under its old sequence will show what the broker has: it is
    /// recognised or refused as it is, or its first piece is taken or refused.
    fn can_settle_doubt(&self, id: PartitionQueueId) -> bool {
        let batches = &self.queue.batches;
        let mut all = self.queue.partition_queues[id].batches.iter(batches).map(|id| &batches[id]);
        let Some(first) = all.next().filter(|first| first.sequence.is_some()) else { return false };
        let is_probe = first.is_unsendable() || first.probe != Probe::No;
        first.is_in_doubt() || (is_probe && all.any(|later| later.is_waiting() && later.is_in_doubt()))
    }

    /// Frees a waiting batch to be numbered again, or fails it if that could repeat or reorder it.
    fn take_sequence_back(&mut self, id: BatchId, reason: Restart) {
        let batch = &mut self.queue.batches[id];
        if batch.sequence.is_none() {
            return;
        }
        // A spool would lose a record that failed, and it promises at least once.
        let is_deleted = reason == Restart::Recreated && batch.doubt == Doubt::UnlessDeleted;
        if is_deleted || (self.settings.has_spool && batch.is_in_doubt()) {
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
                batch.is_at_gap = false;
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
            let partition_queue = producer
                .queue
                .partition_queues
                .iter()
                .position(|partition_queue| partition_queue.partition == 0)
                .unwrap() as u32;
            producer.core.queue.partition_queues[partition_queue].producer_sequence.sequence =
                i32::MAX - room;
            send(&mut producer, 12);

            assert_eq!(
                outcomes,
                Vec::from_iter((0..13).map(|offset| Outcome::Stored { partition: 0, offset }))
            );
            let producer_sequence = producer.queue.partition_queues[partition_queue].producer_sequence;
            assert_eq!((producer_sequence.epoch, producer_sequence.sequence), (0, 11 - room));
        }
    }
}
