//! The layout of every reply, field by field as Kafka's message definitions give it.
//!
//! A schema stores the fields that pollka uses under the names in `fields`, and marks the points at
//! which a group of them is complete. No reply is ever held whole.

#[cfg(feature = "groups")]
mod groups;
#[cfg(feature = "groups")]
mod share;
#[cfg(feature = "groups")]
mod topics;
#[cfg(feature = "transactions")]
mod transactions;

#[cfg(feature = "groups")]
pub(super) use self::groups::*;
#[cfg(feature = "groups")]
pub(super) use self::share::*;
#[cfg(feature = "groups")]
pub(super) use self::topics::*;
#[cfg(feature = "transactions")]
pub(super) use self::transactions::*;
use super::fields::{
    ERROR, Field, PARTITION, THROTTLE_MS, api_versions, fetch, init_producer_id, list_offsets, metadata,
    offset_for_leader_epoch, produce, sasl_authenticate,
};

/// A point in a reply at which some fields are complete.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "groups"), expect(dead_code))]
pub(crate) enum Part {
    /// The fields before the first array. A group's replies use it for other points too, and say which.
    Head,
    /// An entry of an outermost array that is not of topics: an API, a broker, a mechanism or a group.
    Entry,
    /// Metadata's cluster id and controller.
    Cluster,
    /// A topic's name or id, and the `Count` of its partitions.
    Topic,
    TopicEnd,
    /// A partition's own fields.
    Partition,
    /// In ShareFetch, all of a partition has come.
    PartitionEnd,
    /// One of the cluster's finalized features.
    #[cfg(feature = "transactions")]
    Feature,
    /// One broker in a partition's list of replicas, or of those in sync.
    Replica,
    InSyncReplica,
    AbortedTransaction,
    /// These two come only where the broker has given a hint.
    LeaderHint,
    PreferredReplica,
    /// The string of this name, in a group's replies.
    Assignor,
    ProtocolType,
    Leader,
    Member,
    Instance,
    Client,
    Host,
    State,
    Message,
    /// The start of raw bytes, which the receiver reads or skips itself.
    Bytes,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Op {
    Int {
        bytes: u8,
        slot: u8,
    },
    Skip {
        bytes: u8,
    },
    Uuid,
    Text {
        is_id: bool,
    },
    SkipText,
    Bytes,
    Array {
        element: &'static [Step],
        opens: Option<Part>,
    },
    #[cfg(feature = "groups")]
    Optional {
        element: &'static [Step],
    },
    Tags,
    /// Tagged fields, of which the one with this number is a partition's `CurrentLeader`.
    TagsWithLeader(u8),
    /// The tagged fields that end ApiVersions' reply, of which the finalized features are read.
    #[cfg(feature = "transactions")]
    TagsWithFeatures,
    PreferredReplica,
    /// All that is left of the reply, as raw bytes.
    #[cfg(feature = "admin")]
    Rest,
    Emit(Part),
}

/// An operation, and the versions that have it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Step {
    pub op: Op,
    pub since: u8,
    pub until: u8,
}

impl Step {
    const fn since(self, since: u8) -> Self {
        Self { since, ..self }
    }

    const fn until(self, until: u8) -> Self {
        Self { until, ..self }
    }
}

const fn step(op: Op) -> Step {
    Step { op, since: 0, until: u8::MAX }
}

const fn int<T: Copy>(field: Field<T>) -> Step {
    step(Op::Int { bytes: size_of::<T>() as u8, slot: field.slot })
}

/// An integer that nobody reads.
const fn skip<T>() -> Step {
    step(Op::Skip { bytes: size_of::<T>() as u8 })
}

const fn array(element: &'static [Step]) -> Step {
    step(Op::Array { element, opens: None })
}

/// A topic's array of partitions. Opening it completes the topic's own fields.
const fn partitions(element: &'static [Step]) -> Step {
    step(Op::Array { element, opens: Some(Part::Topic) })
}

const fn emit(part: Part) -> Step {
    step(Op::Emit(part))
}

const TEXT: Step = step(Op::Text { is_id: false });
const UNUSED_TEXT: Step = step(Op::SkipText);
const UUID: Step = step(Op::Uuid);
const BYTES: Step = step(Op::Bytes);
const TAGS: Step = step(Op::Tags);

/// For a reply that its receiver decodes.
#[cfg(feature = "admin")]
pub(super) const UNPARSED: &[Step] = &[step(Op::Rest)];

pub(super) const API_VERSIONS: &[Step] = &[
    int(ERROR),
    emit(Part::Head),
    array(&[
        int(api_versions::API_KEY),
        int(api_versions::MIN_VERSION),
        int(api_versions::MAX_VERSION),
        TAGS,
        emit(Part::Entry),
    ]),
    int(THROTTLE_MS).since(1),
    #[cfg(feature = "transactions")]
    step(Op::TagsWithFeatures).since(3),
    #[cfg(not(feature = "transactions"))]
    TAGS,
];

pub(super) const SASL_HANDSHAKE: &[Step] = &[int(ERROR), array(&[TEXT, emit(Part::Entry)])];

pub(super) const SASL_AUTHENTICATE: &[Step] =
    &[int(ERROR), TEXT, BYTES, int(sasl_authenticate::SESSION_LIFETIME_MS).since(1), TAGS];

pub(super) const METADATA: &[Step] = &[
    int(THROTTLE_MS).since(3),
    array(&[
        int(metadata::NODE_ID),
        TEXT,
        int(metadata::PORT),
        UNUSED_TEXT, /* rack */
        TAGS,
        emit(Part::Entry),
    ]),
    TEXT.since(2),
    int(metadata::CONTROLLER_ID),
    emit(Part::Cluster),
    array(&[
        int(ERROR),
        TEXT,
        UUID.since(10),
        skip::<i8>(), // internal
        partitions(&[
            int(ERROR),
            int(PARTITION),
            int(metadata::LEADER_ID),
            int(metadata::LEADER_EPOCH).since(7),
            emit(Part::Partition),
            array(&[int(metadata::REPLICA_ID), emit(Part::Replica)]),
            array(&[int(metadata::REPLICA_ID), emit(Part::InSyncReplica)]),
            array(&[skip::<i32>()]).since(5), // offline replicas
            TAGS,
        ]),
        skip::<i32>().since(8), // authorized operations
        TAGS,
        emit(Part::TopicEnd),
    ]),
    skip::<i32>().since(8).until(10), // authorized operations
    int(ERROR).since(13),
    TAGS,
];

pub(super) const INIT_PRODUCER_ID: &[Step] = &[
    int(THROTTLE_MS),
    int(ERROR),
    int(init_producer_id::PRODUCER_ID),
    int(init_producer_id::PRODUCER_EPOCH),
    TAGS,
];

pub(super) const PRODUCE: &[Step] = &[
    array(&[
        TEXT.until(12),
        UUID.since(13),
        partitions(&[
            int(PARTITION),
            int(ERROR),
            int(produce::BASE_OFFSET),
            skip::<i64>(),                                       // log append time
            skip::<i64>().since(5),                              // log start offset
            array(&[skip::<i32>(), UNUSED_TEXT, TAGS]).since(8), // rejected records, counted only
            TEXT.since(8),
            step(Op::TagsWithLeader(0)),
            emit(Part::Partition),
        ]),
        TAGS,
    ]),
    int(THROTTLE_MS),
    TAGS,
];

pub(super) const FETCH: &[Step] = &[
    int(THROTTLE_MS),
    int(ERROR).since(7),
    int(fetch::SESSION_ID).since(7),
    emit(Part::Head),
    array(&[
        TEXT.until(12),
        UUID.since(13),
        partitions(&[
            int(PARTITION),
            int(ERROR),
            int(fetch::HIGH_WATERMARK),
            int(fetch::LAST_STABLE_OFFSET),
            int(fetch::LOG_START_OFFSET).since(5),
            emit(Part::Partition),
            array(&[
                int(fetch::ABORTED_PRODUCER_ID),
                int(fetch::ABORTED_FIRST_OFFSET),
                TAGS,
                emit(Part::AbortedTransaction),
            ]),
            step(Op::PreferredReplica).since(11),
            BYTES,
            step(Op::TagsWithLeader(1)),
        ]),
        TAGS,
    ]),
    TAGS,
];

pub(super) const LIST_OFFSETS: &[Step] = &[
    int(THROTTLE_MS).since(2),
    array(&[
        TEXT,
        partitions(&[
            int(PARTITION),
            int(ERROR),
            skip::<i64>(), // timestamp
            int(list_offsets::OFFSET),
            int(list_offsets::LEADER_EPOCH).since(4),
            TAGS,
            emit(Part::Partition),
        ]),
        TAGS,
    ]),
    TAGS,
];

pub(super) const OFFSET_FOR_LEADER_EPOCH: &[Step] = &[
    int(THROTTLE_MS),
    array(&[
        TEXT,
        partitions(&[
            int(ERROR),
            int(PARTITION),
            int(offset_for_leader_epoch::LEADER_EPOCH),
            int(offset_for_leader_epoch::END_OFFSET),
            TAGS,
            emit(Part::Partition),
        ]),
        TAGS,
    ]),
    TAGS,
];
