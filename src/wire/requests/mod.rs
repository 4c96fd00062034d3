//! The body of every request, field by field as Kafka's message definitions give it.

#[cfg(feature = "groups")]
mod groups;
#[cfg(feature = "groups")]
mod share;
#[cfg(all(feature = "groups", any(feature = "std", test)))]
mod topics;
#[cfg(feature = "transactions")]
mod transactions;

#[cfg(feature = "groups")]
pub(crate) use self::groups::*;
#[cfg(feature = "groups")]
pub(crate) use self::share::*;
#[cfg(all(feature = "groups", any(feature = "std", test)))]
pub(crate) use self::topics::*;
#[cfg(feature = "transactions")]
pub(crate) use self::transactions::*;
use super::writer::{TopicName, Writer};
use crate::pool::Chain;
use crate::record::HEADER_BYTES;
use crate::varint::Sink;

/// The first version of Produce and Fetch that names topics by id.
pub(crate) const TOPIC_IDS_SINCE: u8 = 13;
const NO_TOPIC_IDS: u8 = u8::MAX;
/// What ListOffsets takes in place of a time.
pub(crate) const EARLIEST: i64 = -2;
pub(crate) const LATEST: i64 = -1;
/// The replica id of a client.
const NOT_A_REPLICA: i32 = -1;

pub(crate) fn api_versions(w: &mut Writer<'_>) {
    if w.version >= 3 {
        w.string("pollka");
        w.string(env!("CARGO_PKG_VERSION"));
    }
    w.tags();
}

#[cfg(any(feature = "sasl", test))]
pub(crate) fn sasl_handshake(w: &mut Writer<'_>, mechanism: &str) {
    w.string(mechanism);
}

#[cfg(any(feature = "sasl", test))]
pub(crate) fn sasl_authenticate(w: &mut Writer<'_>, message: &[u8]) {
    w.bytes(message);
    w.tags();
}

/// Asks for the named topics, or for all of them.
pub(crate) fn metadata<'a>(
    w: &mut Writer<'_>,
    topics: Option<impl Iterator<Item = &'a str> + Clone>,
    allow_creation: bool,
) {
    match &topics {
        Some(topics) => w.length(topics.clone().count()),
        None => w.null_array(),
    }
    for name in topics.into_iter().flatten() {
        if w.version >= 10 {
            w.put(&[0; 16]);
        }
        w.string(name);
        w.tags();
    }
    if w.version >= 4 {
        w.int8(allow_creation.into());
    }
    if (8..=10).contains(&w.version) {
        w.int8(0); // the cluster's authorized operations
    }
    if w.version >= 8 {
        w.int8(0); // each topic's authorized operations
    }
    w.tags();
}

pub(crate) fn init_producer_id(w: &mut Writer<'_>) {
    w.null_string(); // transactional id
    w.int32(i32::MAX); // transaction timeout
    if w.version >= 3 {
        w.int64(-1); // current id
        w.int16(-1); // current epoch
    }
    w.tags();
}

/// `batch` gives each item's partition, batch header and records.
pub(crate) fn produce<'a, T>(
    w: &mut Writer<'_>,
    transactional_id: Option<&str>,
    acks: i16,
    timeout_ms: u32,
    items: impl Iterator<Item = (TopicName<'a>, T)> + Clone,
    mut batch: impl FnMut(T) -> (i32, [u8; HEADER_BYTES], Chain),
) {
    w.nullable_string(transactional_id);
    w.int16(acks);
    w.int32(timeout_ms as i32);
    w.topics(TOPIC_IDS_SINCE, items, |w, item| {
        let (partition, header, records) = batch(item);
        w.int32(partition);
        w.length(header.len() + records.len());
        w.put(&header);
        w.attach(records);
    });
    w.tags();
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Fetch {
    pub max_wait_ms: u32,
    pub min_bytes: u32,
    pub max_bytes: u32,
    pub partition_max_bytes: u32,
    pub read_committed: bool,
    pub session_id: i32,
    pub session_epoch: i32,
}

/// One partition of a request, and the offset, timestamp or epoch asked about.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Query {
    pub partition: i32,
    pub leader_epoch: i32,
    pub value: i64,
}

/// `rack` is the client's, or empty. A leader may then name a nearer replica (KIP-392).
pub(crate) fn fetch<'a>(
    w: &mut Writer<'_>,
    fetch: Fetch,
    rack: &str,
    offsets: impl Iterator<Item = (TopicName<'a>, Query)> + Clone,
) {
    if w.version <= 14 {
        w.int32(NOT_A_REPLICA);
    }
    w.int32(fetch.max_wait_ms as i32);
    w.int32(fetch.min_bytes as i32);
    w.int32(fetch.max_bytes as i32);
    w.int8(fetch.read_committed.into());
    if w.version >= 7 {
        w.int32(fetch.session_id);
        w.int32(fetch.session_epoch);
    }
    w.topics(TOPIC_IDS_SINCE, offsets, |w, query| {
        w.int32(query.partition);
        if w.version >= 9 {
            w.int32(query.leader_epoch);
        }
        w.int64(query.value);
        if w.version >= 12 {
            w.int32(-1); // last fetched epoch
        }
        if w.version >= 5 {
            w.int64(-1); // a follower's log start offset
        }
        w.int32(fetch.partition_max_bytes as i32);
    });
    if w.version >= 7 {
        w.length(0); // forgotten topics: a session that loses a partition starts afresh instead
    }
    if w.version >= 11 {
        w.string(rack);
    }
    w.tags();
}

pub(crate) fn list_offsets<'a>(
    w: &mut Writer<'_>,
    read_committed: bool,
    timeout_ms: u32,
    timestamps: impl Iterator<Item = (TopicName<'a>, Query)> + Clone,
) {
    w.int32(NOT_A_REPLICA);
    if w.version >= 2 {
        w.int8(read_committed.into());
    }
    w.topics(NO_TOPIC_IDS, timestamps, |w, query| {
        w.int32(query.partition);
        if w.version >= 4 {
            w.int32(query.leader_epoch);
        }
        w.int64(query.value);
    });
    if w.version >= 10 {
        w.int32(timeout_ms as i32);
    }
    w.tags();
}

pub(crate) fn offset_for_leader_epoch<'a>(
    w: &mut Writer<'_>,
    epochs: impl Iterator<Item = (TopicName<'a>, Query)> + Clone,
) {
    if w.version >= 3 {
        w.int32(NOT_A_REPLICA);
    }
    w.topics(NO_TOPIC_IDS, epochs, |w, query| {
        w.int32(query.partition);
        w.int32(query.leader_epoch);
        w.int32(query.value as i32);
    });
    w.tags();
}
