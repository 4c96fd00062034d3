//! The layout of every reply, field by field as Kafka's message definitions give it.
//!
//! A schema stores the fields that pollka uses into numbered registers, and marks the points at
//! which a group of them is complete. No reply is ever held whole.

#[cfg(feature = "groups")]
mod groups;
#[cfg(feature = "groups")]
mod topics;

use self::Field::*;
#[cfg(feature = "groups")]
pub(super) use self::groups::*;
#[cfg(feature = "groups")]
pub(super) use self::topics::*;

/// A register that holds one integer of the reply being parsed.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Field {
    Error,
    ThrottleMs,
    /// The length of the array last opened.
    Count,
    Partition,
    Offset,
    /// A broker, producer, session or API.
    Id,
    Epoch,
    /// A log's start offset, the lowest version, or whether a group's leader is to skip assigning.
    Low,
    /// A high watermark, the highest version, a login's lifetime, or the time between heartbeats.
    High,
    StableOffset,
    Port,
    /// A partition's new leader and its epoch (KIP-951), or the replica to fetch from (KIP-392).
    HintedBroker,
    HintedEpoch,
    /// Takes the integers that nobody reads. It stays last, because it sizes the registers.
    Unused,
}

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
        field: Field,
    },
    Uuid,
    Text {
        keep: bool,
    },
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
    PreferredReplica,
    /// All that is left of the reply, as raw bytes.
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

const fn int8(field: Field) -> Step {
    step(Op::Int { bytes: 1, field })
}

const fn int16(field: Field) -> Step {
    step(Op::Int { bytes: 2, field })
}

const fn int32(field: Field) -> Step {
    step(Op::Int { bytes: 4, field })
}

const fn int64(field: Field) -> Step {
    step(Op::Int { bytes: 8, field })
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

const TEXT: Step = step(Op::Text { keep: true });
const UNUSED_TEXT: Step = step(Op::Text { keep: false });
const UUID: Step = step(Op::Uuid);
const BYTES: Step = step(Op::Bytes);
const TAGS: Step = step(Op::Tags);

/// For a reply that its receiver decodes.
pub(super) const UNPARSED: &[Step] = &[step(Op::Rest)];

pub(super) const API_VERSIONS: &[Step] = &[
    int16(Error),
    emit(Part::Head),
    array(&[int16(Id), int16(Low), int16(High), TAGS, emit(Part::Entry)]),
    int32(ThrottleMs).since(1),
    TAGS,
];

pub(super) const SASL_HANDSHAKE: &[Step] = &[int16(Error), array(&[TEXT, emit(Part::Entry)])];

pub(super) const SASL_AUTHENTICATE: &[Step] = &[int16(Error), TEXT, BYTES, int64(High).since(1), TAGS];

pub(super) const METADATA: &[Step] = &[
    int32(ThrottleMs).since(3),
    array(&[int32(Id), TEXT, int32(Port), UNUSED_TEXT /* rack */, TAGS, emit(Part::Entry)]),
    TEXT.since(2),
    int32(Id),
    emit(Part::Cluster),
    array(&[
        int16(Error),
        TEXT,
        UUID.since(10),
        int8(Unused), // internal
        partitions(&[
            int16(Error),
            int32(Partition),
            int32(Id),
            int32(Epoch).since(7),
            emit(Part::Partition),
            array(&[int32(Id), emit(Part::Replica)]),
            array(&[int32(Id), emit(Part::InSyncReplica)]),
            array(&[int32(Unused)]).since(5), // offline replicas
            TAGS,
        ]),
        int32(Unused).since(8), // authorized operations
        TAGS,
        emit(Part::TopicEnd),
    ]),
    int32(Unused).since(8).until(10), // authorized operations
    int16(Error).since(13),
    TAGS,
];

pub(super) const INIT_PRODUCER_ID: &[Step] =
    &[int32(ThrottleMs), int16(Error), int64(Id), int16(Epoch), TAGS];

pub(super) const PRODUCE: &[Step] = &[
    array(&[
        TEXT.until(12),
        UUID.since(13),
        partitions(&[
            int32(Partition),
            int16(Error),
            int64(Offset),
            int64(Unused),                                       // log append time
            int64(Unused).since(5),                              // log start offset
            array(&[int32(Unused), UNUSED_TEXT, TAGS]).since(8), // rejected records, counted only
            TEXT.since(8),
            step(Op::TagsWithLeader(0)),
            emit(Part::Partition),
        ]),
        TAGS,
    ]),
    int32(ThrottleMs),
    TAGS,
];

pub(super) const FETCH: &[Step] = &[
    int32(ThrottleMs),
    int16(Error).since(7),
    int32(Id).since(7),
    emit(Part::Head),
    array(&[
        TEXT.until(12),
        UUID.since(13),
        partitions(&[
            int32(Partition),
            int16(Error),
            int64(High),
            int64(StableOffset),
            int64(Low).since(5),
            emit(Part::Partition),
            array(&[int64(Id), int64(Offset), TAGS, emit(Part::AbortedTransaction)]),
            step(Op::PreferredReplica).since(11),
            BYTES,
            step(Op::TagsWithLeader(1)),
        ]),
        TAGS,
    ]),
    TAGS,
];

pub(super) const LIST_OFFSETS: &[Step] = &[
    int32(ThrottleMs).since(2),
    array(&[
        TEXT,
        partitions(&[
            int32(Partition),
            int16(Error),
            int64(Unused), // timestamp
            int64(Offset),
            int32(Epoch).since(4),
            TAGS,
            emit(Part::Partition),
        ]),
        TAGS,
    ]),
    TAGS,
];

pub(super) const OFFSET_FOR_LEADER_EPOCH: &[Step] = &[
    int32(ThrottleMs),
    array(&[
        TEXT,
        partitions(&[
            int16(Error),
            int32(Partition),
            int32(Epoch),
            int64(Offset),
            TAGS,
            emit(Part::Partition),
        ]),
        TAGS,
    ]),
    TAGS,
];
