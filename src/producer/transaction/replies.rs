//! What a coordinator's answer, or the lack of one, means for a transaction.

use super::requests::VERSION_2_SINCE;
use super::{Epoch, InFlight, MARKER_BACKOFF, Phase, Transaction};
use crate::cluster::{Cluster, ConnectionId, Update};
use crate::error::{Error, ErrorCode, ErrorKind, TransactionError};
use crate::producer::Producer;
use crate::producer::partition_queue::Mode;
use crate::producer::queue::Queue;
use crate::time::Instant;
use crate::wire::schema::Part;
use crate::wire::{Api, fields};

impl Producer {
    pub(in crate::producer) fn receive_for_transaction(
        &mut self,
        id: ConnectionId,
        update: Update,
        now: Instant,
    ) {
        let Some(transaction) = &mut self.transaction else { return };
        transaction.now = now;
        let Some(mut in_flight) = transaction.in_flight.take() else { return };
        let (queue, cluster) = (&mut self.queue, &mut self.cluster);
        match update {
            Update::Part(request, part) => {
                if !in_flight.is_superseded {
                    let refusal = transaction.take_part(request.call.api, part, id, queue, cluster);
                    in_flight.refusal = in_flight.refusal.or(refusal);
                }
                transaction.in_flight = Some(in_flight);
            }
            _ if in_flight.is_superseded => {}
            Update::Done(request) => transaction.take_reply(request.call.api, &in_flight, id, queue, cluster),
            Update::Lost(request) => transaction.take_silence(request.call.api, request.written, cluster),
            _ => {}
        }
    }
}

fn is_fencing(code: ErrorCode) -> bool {
    matches!(code, ErrorCode::PRODUCER_FENCED | ErrorCode::INVALID_PRODUCER_EPOCH)
}

impl Transaction {
    /// Takes one topic or partition of a reply. Returns its error if the request is to be sent again.
    fn take_part(
        &mut self,
        api: Api,
        part: Part,
        id: ConnectionId,
        queue: &mut Queue,
        cluster: &mut Cluster,
    ) -> Option<ErrorCode> {
        let fields = cluster.fields(id);
        if part == Part::Topic {
            self.offsets.begin_topic(fields.text());
        }
        if part != Part::Partition {
            return None;
        }
        let (partition, error) = (fields.get(fields::PARTITION), fields.error());
        if api == Api::AddPartitionsToTxn {
            return self.take_added_partition(id, queue, cluster);
        }
        // A topic that has gone is not waited for.
        if error.is_some_and(|code| code.is_retriable() && code != ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) {
            return error;
        }
        self.offsets.answer(partition, error, (api == Api::OffsetFetch).then(|| fields.text()));
        if let Some(code) = error {
            let error = Error::from(ErrorKind::Broker(code)).with_detail(format_args!(
                "its offset could not be committed for group {}",
                self.offsets.member().group
            ));
            self.fail(error.in_partition(&self.offsets.replied_topic().into(), partition));
        }
        None
    }

    fn take_added_partition(
        &mut self,
        id: ConnectionId,
        queue: &mut Queue,
        cluster: &mut Cluster,
    ) -> Option<ErrorCode> {
        let (topic, partition) = (cluster.reply_topic(id)?, cluster.fields(id).get(fields::PARTITION));
        match cluster.fields(id).error() {
            None => {
                let added = queue.id_of_slot(cluster.topics[topic].slot(partition)?);
                queue.partition_queues[added].mode = Mode::InTransaction;
            }
            // Another partition of the request says why.
            Some(ErrorCode::OPERATION_NOT_ATTEMPTED) => {}
            Some(code @ ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => {
                cluster.want_topic(topic);
                return Some(code);
            }
            Some(code) if code.is_retriable() || is_fencing(code) => return Some(code),
            Some(code) => {
                self.fail(Error::from(ErrorKind::Broker(code)).in_topic(&cluster.topics[topic].name))
            }
        }
        None
    }

    fn take_reply(
        &mut self,
        api: Api,
        in_flight: &InFlight,
        id: ConnectionId,
        queue: &mut Queue,
        cluster: &mut Cluster,
    ) {
        let fields = cluster.fields(id);
        // These two have no error of their own, and the field holds the last partition's.
        let has_own_error = !matches!(api, Api::AddPartitionsToTxn | Api::TxnOffsetCommit);
        let own_error = fields.error().filter(|_| has_own_error);
        if api == Api::OffsetFetch && own_error.is_some() {
            self.offsets.forget_answers();
        }
        if let Some(code) = own_error.or(in_flight.refusal) {
            return self.take_refusal(api, in_flight.due, code, queue, cluster);
        }
        match api {
            Api::FindCoordinator => {
                return self
                    .coordinator_for(in_flight.due)
                    .set(fields.get(fields::find_coordinator::NODE_ID));
            }
            Api::InitProducerId => {
                let producer_id = fields.get(fields::init_producer_id::PRODUCER_ID);
                let epoch = fields.get(fields::init_producer_id::PRODUCER_EPOCH);
                if producer_id < 0 || epoch < 0 {
                    return self.take_refusal(api, api, ErrorCode::UNKNOWN_SERVER_ERROR, queue, cluster);
                }
                let connection = cluster.connection(id);
                self.is_version_2 = connection.transaction_version >= 2
                    && connection.version(Api::EndTxn).is_ok_and(|version| version >= VERSION_2_SINCE);
                self.adopt(producer_id, epoch, queue);
                if self.phase == Phase::Initializing {
                    self.finish(queue, cluster);
                }
            }
            Api::EndTxn => {
                let next =
                    (fields.get(fields::end_txn::PRODUCER_ID), fields.get(fields::end_txn::PRODUCER_EPOCH));
                self.end(Some(next).filter(|&(id, epoch)| id >= 0 && epoch >= 0), queue, cluster);
            }
            Api::AddPartitionsToTxn => self.progress.wants_partitions = false,
            Api::AddOffsetsToTxn => self.progress.has_group = true,
            _ => {}
        }
        self.failures = 0;
        self.refusal = None;
    }

    /// Takes the end of a transaction, with the next producer id and epoch if version 2 gave them.
    fn end(&mut self, next: Option<(i64, i16)>, queue: &mut Queue, cluster: &mut Cluster) {
        // Under the same epoch, a late EndTxn would end the next transaction (KAFKA-17754), and a late request of an
        // aborted one would join it.
        let is_clean =
            self.phase == Phase::Committing && !self.progress.has_stray_request && !self.is_version_2;
        match next {
            Some((id, epoch)) => self.adopt(id, epoch, queue),
            None if is_clean => {}
            None => self.epoch = Epoch::Outdated,
        }
        self.finish(queue, cluster);
    }

    fn take_silence(&mut self, api: Api, was_written: bool, cluster: &mut Cluster) {
        if api == Api::OffsetFetch {
            self.offsets.forget_answers();
        }
        self.note_doubt(api, was_written);
        self.back_off(self.backoff, cluster);
    }

    /// Notes whether a request that has ended without a result may still have one.
    fn note_doubt(&mut self, api: Api, is_in_doubt: bool) {
        let has_effect = !matches!(api, Api::FindCoordinator | Api::InitProducerId | Api::OffsetFetch);
        self.progress.has_stray_request |= is_in_doubt && has_effect;
        if api == Api::EndTxn && self.phase == Phase::Committing {
            self.progress.has_stray_commit |= is_in_doubt;
            self.progress.may_be_committed = self.progress.has_stray_commit;
        }
    }

    fn take_refusal(
        &mut self,
        api: Api,
        due: Api,
        code: ErrorCode,
        queue: &mut Queue,
        cluster: &mut Cluster,
    ) {
        log::debug!("transaction {}: {} was refused: {code}", self.id, api.spec().name);
        // A coordinator that loses its place while it writes its log answers with a retriable error too.
        let is_busy = code == ErrorCode::CONCURRENT_TRANSACTIONS;
        self.note_doubt(api, (code.is_retriable() && !is_busy) || code == ErrorCode::UNKNOWN_SERVER_ERROR);
        if code.is_retriable() {
            if matches!(
                code,
                ErrorCode::NOT_COORDINATOR
                    | ErrorCode::COORDINATOR_NOT_AVAILABLE
                    | ErrorCode::REQUEST_TIMED_OUT
            ) {
                self.coordinator_for(due).forget();
            }
            self.refusal = Some(code);
            return self.back_off(if is_busy { MARKER_BACKOFF } else { self.backoff }, cluster);
        }
        let error = Error::from(ErrorKind::Broker(code));
        let is_gone = matches!(code, ErrorCode::INVALID_TXN_STATE | ErrorCode::INVALID_PRODUCER_ID_MAPPING);
        match (due, self.phase) {
            // A transaction that was committed would have been answered with a success again. Under version 1 a
            // late InitProducerId can come between, which makes the coordinator forget the outcome.
            (Api::EndTxn, Phase::Committing)
                if code == ErrorCode::INVALID_TXN_STATE
                    && (self.is_version_2 || !self.progress.has_stray_commit) =>
            {
                self.progress.may_be_committed = false;
                self.fail(error);
            }
            _ if self.progress.may_be_committed => {
                let unknown = Error::from(TransactionError::OutcomeUnknown).with_detail(error);
                self.stop(self.explain_age(unknown), cluster);
            }
            _ if is_fencing(code) => self.stop(self.explain_age(TransactionError::Fenced.into()), cluster),
            // The coordinator has no such transaction, as after the id has expired.
            (Api::EndTxn, Phase::Aborting) if is_gone => self.end(None, queue, cluster),
            (Api::InitProducerId | Api::OffsetFetch, _) | (Api::EndTxn, Phase::Aborting) => {
                self.stop(error, cluster)
            }
            _ => self.fail(error),
        }
    }
}
