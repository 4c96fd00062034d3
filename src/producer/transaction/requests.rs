//! Which request a transaction needs next, and sending it.

use super::coordinator::{Coordinator, Way};
use super::{Epoch, InFlight, Phase, Transaction};
use crate::cluster::{Cluster, ConnectionId, Topics};
use crate::connection::{Call, Owner, ProducerCall};
use crate::error::{Error, ErrorKind};
use crate::network::Io;
use crate::producer::Producer;
use crate::producer::partition_queue::Mode;
use crate::producer::queue::Queue;
use crate::time::Backoff;
use crate::wire::Api;
use crate::wire::requests::{self, Transactor};
use crate::wire::writer::{TopicName, Writer};

/// The first version of InitProducerId that can raise an epoch without taking the id over (KIP-360).
const BUMPS_SINCE: u8 = 3;
/// The first version of OffsetFetch that waits for a transaction's offsets (KIP-447).
const STABLE_SINCE: u8 = 7;
/// From this version on, EndTxn and TxnOffsetCommit are those of transaction version 2.
pub(super) const VERSION_2_SINCE: u8 = 5;

impl Producer {
    pub(in crate::producer) fn drive_transaction(&mut self, io: &mut Io<'_>) {
        let Some(transaction) = &mut self.transaction else { return };
        transaction.now = io.now;
        transaction.watch_records(&mut self.queue, &self.cluster.topics);
        if transaction.in_flight.is_none() {
            transaction.settle(&mut self.queue, &mut self.cluster);
            transaction.send_next(&self.queue, &mut self.cluster, io);
        }
    }
}

impl Transaction {
    /// Ends a commit or an abort that needs no more requests.
    fn settle(&mut self, queue: &mut Queue, cluster: &mut Cluster) {
        let is_empty = self.progress.started_at.is_none() && queue.by_age.first().is_none();
        match self.phase {
            Phase::Committing if self.progress.failure.is_some() => {
                self.announce(self.check(), cluster);
                self.phase = Phase::Open;
            }
            Phase::Committing if is_empty && self.offsets.is_answered() => self.finish(queue, cluster),
            Phase::Aborting if is_empty => self.finish(queue, cluster),
            Phase::Fetching if self.offsets.is_answered() => self.finish(queue, cluster),
            _ => {}
        }
    }

    fn due(&self, queue: &Queue) -> Option<Api> {
        let is_drained = queue.by_age.first().is_none();
        match self.phase {
            _ if self.fatal.is_some() => None,
            Phase::Initializing => is_drained.then_some(Api::InitProducerId),
            Phase::Aborting => is_drained.then_some(Api::EndTxn),
            Phase::Fetching => Some(Api::OffsetFetch),
            // Until it has a new epoch, a stray request could open a transaction that nobody ends.
            Phase::Idle => (self.epoch == Epoch::Outdated).then_some(Api::InitProducerId),
            _ if !self.is_sending() => None,
            _ if self.needs_epoch() => Some(Api::InitProducerId),
            _ if self.progress.wants_partitions => Some(Api::AddPartitionsToTxn),
            Phase::Open => None,
            Phase::Committing if self.offsets.is_answered() => is_drained.then_some(Api::EndTxn),
            Phase::Committing if self.is_version_2 || self.progress.has_group => Some(Api::TxnOffsetCommit),
            Phase::Committing => Some(Api::AddOffsetsToTxn),
        }
    }

    pub(super) fn coordinator_for(&mut self, api: Api) -> &mut Coordinator {
        if is_for_group(api) { &mut self.group_coordinator } else { &mut self.coordinator }
    }

    pub(super) fn back_off(&mut self, backoff: Backoff, cluster: &mut Cluster) {
        self.retry_at = self.now + backoff.after_failure(&mut self.failures, cluster.random());
        cluster.wake_by(self.retry_at);
    }

    fn send_next(&mut self, queue: &Queue, cluster: &mut Cluster, io: &mut Io<'_>) {
        let Some(due) = self.due(queue) else { return };
        if io.now < self.retry_at {
            return cluster.wake_by(self.retry_at);
        }
        let (connection, api) = match self.coordinator_for(due).way(cluster, io) {
            Way::Open(connection) => (connection, due),
            Way::Connecting => return,
            Way::Doubtful => return self.back_off(self.backoff, cluster),
            Way::Unknown => match cluster.any_connection(io) {
                Some(connection) => (connection, Api::FindCoordinator),
                None => return,
            },
        };
        let version = match self.version_of(api, connection, cluster) {
            Ok(version) => version,
            Err(kind) => {
                let error = Error::from(kind).with_detail("transactions need Kafka 2.5 or later");
                return self.stop(error, cluster);
            }
        };
        if is_for_group(api) {
            self.offsets.choose(self.request_bytes);
        }
        let call = Call { owner: Owner::Producer(ProducerCall::Transaction), api, version, wait_ms: Some(0) };
        if cluster.request(connection, call, io, |w, topics| self.write(w, api, due, queue, topics)).is_none()
        {
            return self.back_off(self.backoff, cluster);
        }
        self.in_flight = Some(InFlight { due, is_superseded: false, refusal: None });
        if matches!(api, Api::AddPartitionsToTxn | Api::AddOffsetsToTxn | Api::TxnOffsetCommit) {
            self.progress.started_at.get_or_insert(io.now);
        }
        if api == Api::EndTxn && self.phase == Phase::Committing {
            self.progress.may_be_committed = true;
        }
    }

    fn version_of(&self, api: Api, connection: ConnectionId, cluster: &Cluster) -> Result<u8, ErrorKind> {
        let version = cluster.version(connection, api)?;
        let (least, most) = match api {
            Api::FindCoordinator => (1, version),
            Api::InitProducerId => (BUMPS_SINCE, version),
            Api::OffsetFetch => (STABLE_SINCE, version),
            Api::EndTxn | Api::TxnOffsetCommit if self.is_version_2 => (VERSION_2_SINCE, version),
            Api::EndTxn | Api::TxnOffsetCommit => (0, VERSION_2_SINCE - 1),
            _ => (0, version),
        };
        if version < least { Err(ErrorKind::UnsupportedApi(api.spec().name)) } else { Ok(version.min(most)) }
    }

    fn write(&self, w: &mut Writer<'_>, api: Api, due: Api, queue: &Queue, topics: &Topics) {
        let transactor = match self.epoch {
            Epoch::Missing => Transactor { id: &self.id, producer_id: -1, epoch: -1 },
            _ => Transactor { id: &self.id, producer_id: self.producer.id, epoch: self.producer.epoch },
        };
        let member = self.offsets.member();
        match api {
            Api::FindCoordinator if is_for_group(due) => requests::find_coordinator(w, member.group),
            Api::FindCoordinator => requests::find_transaction_coordinator(w, &self.id),
            Api::InitProducerId => requests::init_transactions(w, transactor, self.timeout_ms),
            Api::AddPartitionsToTxn => {
                let partitions = new_partitions(queue, topics).take(self.request_bytes / size_of::<i32>());
                requests::add_partitions_to_txn(w, transactor, partitions);
            }
            Api::AddOffsetsToTxn => requests::add_offsets_to_txn(w, transactor, member.group),
            Api::TxnOffsetCommit => requests::txn_offset_commit(w, transactor, member, self.offsets.chosen()),
            Api::OffsetFetch => {
                let partitions = self.offsets.chosen().map(|(topic, (query, _))| (topic, query.partition));
                requests::offset_fetch(w, member.group, Some(partitions), true);
            }
            _ => requests::end_txn(w, transactor, self.phase == Phase::Committing),
        }
    }
}

fn is_for_group(api: Api) -> bool {
    matches!(api, Api::TxnOffsetCommit | Api::OffsetFetch)
}

/// The partitions that have batches, and are not yet in the transaction.
fn new_partitions<'a>(
    queue: &'a Queue,
    topics: &'a Topics,
) -> impl Iterator<Item = (TopicName<'a>, i32)> + Clone {
    topics.ids().filter(|&topic| !queue.usage.is_idle(topic)).flat_map(move |topic| {
        let is_new = move |&partition: &i32| {
            let found =
                topics[topic].slot(partition).map(|slot| &queue.partition_queues[queue.id_of_slot(slot)]);
            found.is_some_and(|found| found.mode != Mode::InTransaction && found.batches.first().is_some())
        };
        (0..topics[topic].count as i32)
            .filter(is_new)
            .map(move |partition| (topics[topic].wire_name(), partition))
    })
}
