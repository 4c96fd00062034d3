//! Idempotence: the producer id, and each lane's epoch and sequence numbers.

use super::batch::BatchId;
use super::lane::LaneId;
use super::{MAX_WINDOW, Patience, Producer};
use crate::cluster::ConnectionId;
use crate::connection::Call;
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::network::Io;
use crate::record::ProducerStamp;
use crate::status::Event;
use crate::time::Instant;
use crate::wire::schema::Field;
use crate::wire::{Api, requests};

#[derive(Debug, Clone, Copy)]
pub(super) enum Identity {
    Wanted { retry_at: Instant, failures: u8, refusal: Option<ErrorCode> },
    Asked { failures: u8, refusal: Option<ErrorCode> },
    Known(ProducerStamp),
}

impl Identity {
    pub const UNKNOWN: Self = Self::Wanted { retry_at: Instant::PAST, failures: 0, refusal: None };

    /// Why the cluster has not given an id.
    pub fn refusal(self) -> Option<ErrorCode> {
        match self {
            Self::Wanted { refusal, .. } | Self::Asked { refusal, .. } => refusal,
            Self::Known(_) => None,
        }
    }
}

impl Producer {
    /// Whether the producer has an id. If not, it asks on `connection`.
    pub(super) fn has_identity(&mut self, connection: ConnectionId, io: &mut Io<'_>) -> bool {
        let Identity::Wanted { retry_at, failures, refusal } = self.identity else {
            return matches!(self.identity, Identity::Known(_));
        };
        let socket = &mut self.cluster.connections[connection.0];
        match socket.version(Api::InitProducerId) {
            _ if io.now < retry_at => self.cluster.shared.wake_by(retry_at),
            Ok(version) => {
                let call = Call { api: Api::InitProducerId, version, wait_ms: Some(0) };
                if socket.send(&mut self.cluster.shared, io.now, call, requests::init_producer_id) {
                    self.identity = Identity::Asked { failures, refusal };
                    self.cluster.flush_control(connection, io);
                }
            }
            Err(kind) => self.fail_without_identity(kind),
        }
        false
    }

    /// Takes the answer to that request from `connection`, or notes that it was lost.
    pub(super) fn receive_identity(&mut self, connection: Option<ConnectionId>, now: Instant) {
        let Identity::Asked { mut failures, mut refusal } = self.identity else { return };
        if let Some(fields) = connection.map(|connection| self.cluster.fields(connection)) {
            let (id, epoch) = (fields.int64(Field::Id), fields.int32(Field::Epoch) as i16);
            refusal = fields.error().or((id < 0 || epoch < 0).then_some(ErrorCode::UNKNOWN_SERVER_ERROR));
            match refusal {
                None => return self.identity = Identity::Known(ProducerStamp { id, epoch, sequence: 0 }),
                Some(code) if code.is_retriable() => {}
                Some(code) => self.fail_without_identity(ErrorKind::Broker(code)),
            }
        }
        let retry_at = now + self.backoff.after_failure(&mut failures, &mut self.cluster.shared.random);
        self.identity = Identity::Wanted { retry_at, failures, refusal };
    }

    fn fail_without_identity(&mut self, kind: ErrorKind) {
        if self.queue.by_age.first().is_some() {
            let hint = "the cluster gives no producer id; enable.idempotence=false does without, but may repeat records";
            self.cluster.shared.status.raise(Event::Error(Error::from(kind).with_detail(hint)));
        }
        if self.patience == Patience::None {
            self.queue.fail_all(kind, |_, batch| batch.sequence.is_none());
        }
    }

    /// Gives a batch its sequence, if it has none. False if its lane needs a new producer id first.
    pub(super) fn number(&mut self, id: BatchId) -> bool {
        let batch = &mut self.queue.batches[id as usize];
        let stamp = &mut self.queue.lanes[batch.lane as usize].stamp;
        if *stamp == ProducerStamp::NONE {
            let Identity::Known(identity) = self.identity else { return false };
            *stamp = identity;
        }
        if batch.sequence.is_none() {
            batch.sequence = Some(stamp.sequence);
            stamp.sequence = stamp.sequence.wrapping_add(batch.count as i32) & i32::MAX;
        }
        true
    }

    /// Moves a drained lane with a gap to a new epoch, where its batches are numbered afresh.
    ///
    /// A first batch that may have been stored is not touched: it is sent again as it is, until the
    /// broker either recognises it or refuses its sequence.
    pub(super) fn close_gap(&mut self, id: LaneId) {
        let lane = &self.queue.lanes[id as usize];
        let is_uncertain = |first: BatchId| self.queue.batches[first as usize].maybe_stored;
        if !lane.has_gap || lane.in_flight > 0 || lane.batches.first().is_some_and(is_uncertain) {
            return;
        }
        // Numbered batches are at the front, within the window.
        let numbered: heapless::Vec<BatchId, MAX_WINDOW> =
            lane.batches.iter(&self.queue.batches).take(MAX_WINDOW).collect();
        for id in numbered {
            let batch = &mut self.queue.batches[id as usize];
            match (batch.is_waiting(), batch.maybe_stored, batch.is_overtaken) {
                (true, _, true) => self.queue.fail(id, ErrorKind::Overtaken),
                (true, true, _) => {
                    self.queue.fail(id, ErrorKind::Broker(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER))
                }
                _ => batch.sequence = None,
            }
        }
        let lane = &mut self.queue.lanes[id as usize];
        (lane.has_gap, lane.is_confirmed) = (false, false);
        match lane.stamp.epoch.checked_add(1) {
            _ if lane.stamp == ProducerStamp::NONE => {}
            Some(epoch) => lane.stamp = ProducerStamp { epoch, sequence: 0, ..lane.stamp },
            None => self.retire_identity(id),
        }
    }

    /// Leaves `lane` to take a producer id that it has never used.
    fn retire_identity(&mut self, lane: LaneId) {
        let old = core::mem::replace(&mut self.queue.lanes[lane as usize].stamp, ProducerStamp::NONE);
        if matches!(self.identity, Identity::Known(current) if current.id == old.id) {
            self.identity = Identity::UNKNOWN;
        }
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
