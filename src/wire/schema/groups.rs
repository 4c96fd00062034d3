//! The replies of consumer groups, and of the calls that administer them.

use super::Field::*;
use super::{
    BYTES, Op, Part, Step, TAGS, TEXT, UNUSED_TEXT, UUID, array, emit, int8, int16, int32, int64, partitions,
    step,
};

/// A structure that may be null.
const fn optional(element: &'static [Step]) -> Step {
    step(Op::Optional { element })
}

pub(in crate::wire) const FIND_COORDINATOR: &[Step] =
    &[int32(ThrottleMs).since(1), int16(Error), UNUSED_TEXT.since(1), int32(Id), TEXT, int32(Port), TAGS];

pub(in crate::wire) const JOIN_GROUP: &[Step] = &[
    int32(ThrottleMs).since(2),
    int16(Error),
    int32(Epoch),
    UNUSED_TEXT.since(7), // protocol type
    TEXT,
    emit(Part::Assignor),
    TEXT,
    emit(Part::Leader),
    int8(Low).since(9), // skip assignment
    TEXT,
    emit(Part::Head),
    array(&[TEXT, emit(Part::Member), TEXT.since(5), emit(Part::Instance).since(5), BYTES, TAGS]),
    TAGS,
];

pub(in crate::wire) const SYNC_GROUP: &[Step] =
    &[int32(ThrottleMs).since(1), int16(Error), UNUSED_TEXT.since(5), UNUSED_TEXT.since(5), BYTES, TAGS];

pub(in crate::wire) const HEARTBEAT: &[Step] = &[int32(ThrottleMs).since(1), int16(Error), TAGS];

pub(in crate::wire) const LEAVE_GROUP: &[Step] = &[
    int32(ThrottleMs).since(1),
    int16(Error),
    array(&[UNUSED_TEXT, UNUSED_TEXT, int16(Unused), TAGS]).since(3),
    TAGS,
];

pub(in crate::wire) const CONSUMER_GROUP_HEARTBEAT: &[Step] = &[
    int32(ThrottleMs),
    int16(Error),
    TEXT,
    emit(Part::Message),
    TEXT,
    int32(Epoch),
    int32(High), // heartbeat interval
    optional(&[
        emit(Part::Head), // there is an assignment
        array(&[UUID, partitions(&[int32(Partition), emit(Part::Partition)]), TAGS]),
        TAGS,
    ]),
    TAGS,
];

pub(in crate::wire) const OFFSET_COMMIT: &[Step] = &[
    int32(ThrottleMs).since(3),
    array(&[TEXT, partitions(&[int32(Partition), int16(Error), TAGS, emit(Part::Partition)]), TAGS]),
    TAGS,
];

pub(in crate::wire) const OFFSET_FETCH: &[Step] = &[
    int32(ThrottleMs).since(3),
    array(&[
        TEXT,
        partitions(&[
            int32(Partition),
            int64(Offset),
            int32(Epoch).since(5),
            TEXT, // metadata
            int16(Error),
            TAGS,
            emit(Part::Partition),
        ]),
        TAGS,
    ]),
    int16(Error),
    TAGS,
];

pub(in crate::wire) const LIST_GROUPS: &[Step] = &[
    int32(ThrottleMs).since(1),
    int16(Error),
    array(&[
        TEXT,
        emit(Part::Entry),
        TEXT,
        emit(Part::Head), // the protocol type
        TEXT.since(4),
        emit(Part::State).since(4),
        UNUSED_TEXT.since(5), // group type
        TAGS,
    ]),
    TAGS,
];

pub(in crate::wire) const DESCRIBE_GROUPS: &[Step] = &[
    int32(ThrottleMs).since(1),
    array(&[
        int16(Error),
        UNUSED_TEXT, // group id
        TEXT,
        emit(Part::State),
        TEXT,
        emit(Part::ProtocolType),
        TEXT,
        emit(Part::Assignor),
        array(&[
            TEXT,
            emit(Part::Member),
            TEXT.since(4),
            emit(Part::Instance).since(4),
            TEXT,
            emit(Part::Client),
            TEXT,
            emit(Part::Host),
            BYTES,
            emit(Part::Head), // the subscription ends, and the assignment follows
            BYTES,
            TAGS,
        ]),
        int32(Unused).since(3), // authorized operations
        TAGS,
    ]),
    TAGS,
];

pub(in crate::wire) const CONSUMER_GROUP_DESCRIBE: &[Step] = &[
    int32(ThrottleMs),
    array(&[
        int16(Error),
        UNUSED_TEXT, // message
        UNUSED_TEXT, // group id
        TEXT,
        emit(Part::State),
        int32(Unused), // group epoch
        int32(Unused), // assignment epoch
        TEXT,
        emit(Part::Assignor),
        array(&[
            TEXT,
            emit(Part::Member),
            TEXT,
            emit(Part::Instance),
            UNUSED_TEXT,   // rack
            int32(Unused), // member epoch
            TEXT,
            emit(Part::Client),
            TEXT,
            emit(Part::Host),
            array(&[UNUSED_TEXT]), // subscribed topics
            UNUSED_TEXT,           // subscribed pattern
            array(&[UUID, TEXT, partitions(&[int32(Partition), emit(Part::Partition)]), TAGS]),
            TAGS,
            array(&[UUID, UNUSED_TEXT, array(&[int32(Unused)]), TAGS]), // target assignment
            TAGS,
            int8(Unused).since(1), // member type
            TAGS,
        ]),
        int32(Unused), // authorized operations
        TAGS,
    ]),
    TAGS,
];
