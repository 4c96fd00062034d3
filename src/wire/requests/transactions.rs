//! The requests of transactions.

use super::{Member, NO_TOPIC_IDS, Query};
use crate::wire::writer::{TopicName, Writer};

/// Who is speaking. The producer id and the epoch are -1 for a producer that takes the id over.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Transactor<'a> {
    pub id: &'a str,
    pub producer_id: i64,
    pub epoch: i16,
}

impl Transactor<'_> {
    fn write(self, w: &mut Writer<'_>) {
        w.string(self.id);
        self.write_epoch(w);
    }

    fn write_epoch(self, w: &mut Writer<'_>) {
        w.int64(self.producer_id);
        w.int16(self.epoch);
    }
}

/// From version 1 on.
pub(crate) fn find_transaction_coordinator(w: &mut Writer<'_>, transactional_id: &str) {
    w.string(transactional_id);
    w.int8(1); // the key is a transactional id
    w.tags();
}

/// InitProducerId, from version 3 on.
pub(crate) fn init_transactions(w: &mut Writer<'_>, transactor: Transactor<'_>, timeout_ms: u32) {
    w.string(transactor.id);
    w.int32(timeout_ms as i32);
    transactor.write_epoch(w);
    w.tags();
}

pub(crate) fn add_partitions_to_txn<'a>(
    w: &mut Writer<'_>,
    transactor: Transactor<'_>,
    partitions: impl Iterator<Item = (TopicName<'a>, i32)> + Clone,
) {
    transactor.write(w);
    w.bare_topics(NO_TOPIC_IDS, partitions, Writer::int32);
    w.tags();
}

pub(crate) fn add_offsets_to_txn(w: &mut Writer<'_>, transactor: Transactor<'_>, group: &str) {
    transactor.write(w);
    w.string(group);
    w.tags();
}

pub(crate) fn txn_offset_commit<'a>(
    w: &mut Writer<'_>,
    transactor: Transactor<'_>,
    member: Member<'_>,
    offsets: impl Iterator<Item = (TopicName<'a>, (Query, &'a str))> + Clone,
) {
    w.string(transactor.id);
    w.string(member.group);
    transactor.write_epoch(w);
    w.int32(member.generation);
    w.string(member.id);
    w.nullable_string(member.instance);
    w.topics(NO_TOPIC_IDS, offsets, |w, (query, metadata)| {
        w.int32(query.partition);
        w.int64(query.value);
        w.int32(query.leader_epoch);
        w.string(metadata);
    });
    w.tags();
}

pub(crate) fn end_txn(w: &mut Writer<'_>, transactor: Transactor<'_>, is_commit: bool) {
    transactor.write(w);
    w.int8(is_commit.into());
    w.tags();
}
