//! The replies of consumer groups, and of the calls that administer them.

use super::{BYTES, Op, Part, Step, TAGS, TEXT, UNUSED_TEXT, UUID, array, emit, int, partitions, skip, step};
use crate::wire::fields::{
    ERROR, PARTITION, THROTTLE_MS, consumer_group_heartbeat, find_coordinator, join_group, offset_fetch,
};

/// A string that an application chose, which may be longer than any name.
const ID: Step = step(Op::Text { is_id: true });

/// A structure that may be null.
const fn optional(element: &'static [Step]) -> Step {
    step(Op::Optional { element })
}

pub(in crate::wire) const FIND_COORDINATOR: &[Step] = &[
    int(THROTTLE_MS).since(1),
    int(ERROR),
    UNUSED_TEXT.since(1),
    int(find_coordinator::NODE_ID),
    TEXT,
    int(find_coordinator::PORT),
    TAGS,
];

pub(in crate::wire) const JOIN_GROUP: &[Step] = &[
    int(THROTTLE_MS).since(2),
    int(ERROR),
    int(join_group::GENERATION_ID),
    UNUSED_TEXT.since(7), // protocol type
    TEXT,
    emit(Part::Assignor),
    ID,
    emit(Part::Leader),
    int(join_group::SKIP_ASSIGNMENT).since(9),
    ID,
    emit(Part::Head),
    array(&[ID, emit(Part::Member), ID.since(5), emit(Part::Instance).since(5), BYTES, TAGS]),
    TAGS,
];

pub(in crate::wire) const SYNC_GROUP: &[Step] =
    &[int(THROTTLE_MS).since(1), int(ERROR), UNUSED_TEXT.since(5), UNUSED_TEXT.since(5), BYTES, TAGS];

pub(in crate::wire) const HEARTBEAT: &[Step] = &[int(THROTTLE_MS).since(1), int(ERROR), TAGS];

pub(in crate::wire) const LEAVE_GROUP: &[Step] = &[
    int(THROTTLE_MS).since(1),
    int(ERROR),
    array(&[UNUSED_TEXT, UNUSED_TEXT, skip::<i16>(), TAGS]).since(3),
    TAGS,
];

pub(in crate::wire) const CONSUMER_GROUP_HEARTBEAT: &[Step] = &[
    int(THROTTLE_MS),
    int(ERROR),
    TEXT,
    emit(Part::Message),
    ID,
    int(consumer_group_heartbeat::MEMBER_EPOCH),
    int(consumer_group_heartbeat::HEARTBEAT_INTERVAL_MS),
    optional(&[
        emit(Part::Head), // there is an assignment
        array(&[UUID, partitions(&[int(PARTITION), emit(Part::Partition)]), TAGS]),
        TAGS,
    ]),
    TAGS,
];

pub(in crate::wire) const OFFSET_COMMIT: &[Step] = &[
    int(THROTTLE_MS).since(3),
    array(&[TEXT, partitions(&[int(PARTITION), int(ERROR), TAGS, emit(Part::Partition)]), TAGS]),
    TAGS,
];

pub(in crate::wire) const OFFSET_FETCH: &[Step] = &[
    int(THROTTLE_MS).since(3),
    array(&[
        TEXT,
        partitions(&[
            int(PARTITION),
            int(offset_fetch::OFFSET),
            int(offset_fetch::LEADER_EPOCH).since(5),
            ID, // metadata
            int(ERROR),
            TAGS,
            emit(Part::Partition),
        ]),
        TAGS,
    ]),
    int(ERROR),
    TAGS,
];

pub(in crate::wire) const LIST_GROUPS: &[Step] = &[
    int(THROTTLE_MS).since(1),
    int(ERROR),
    array(&[
        ID,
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
    int(THROTTLE_MS).since(1),
    array(&[
        int(ERROR),
        UNUSED_TEXT, // group id
        TEXT,
        emit(Part::State),
        TEXT,
        emit(Part::ProtocolType),
        TEXT,
        emit(Part::Assignor),
        array(&[
            ID,
            emit(Part::Member),
            ID.since(4),
            emit(Part::Instance).since(4),
            ID,
            emit(Part::Client),
            TEXT,
            emit(Part::Host),
            BYTES,
            emit(Part::Head), // the subscription ends, and the assignment follows
            BYTES,
            TAGS,
        ]),
        skip::<i32>().since(3), // authorized operations
        TAGS,
    ]),
    TAGS,
];

pub(in crate::wire) const CONSUMER_GROUP_DESCRIBE: &[Step] = &[
    int(THROTTLE_MS),
    array(&[
        int(ERROR),
        UNUSED_TEXT, // message
        UNUSED_TEXT, // group id
        TEXT,
        emit(Part::State),
        skip::<i32>(), // group epoch
        skip::<i32>(), // assignment epoch
        TEXT,
        emit(Part::Assignor),
        array(&[
            ID,
            emit(Part::Member),
            ID,
            emit(Part::Instance),
            UNUSED_TEXT,   // rack
            skip::<i32>(), // member epoch
            ID,
            emit(Part::Client),
            TEXT,
            emit(Part::Host),
            array(&[UNUSED_TEXT]), // subscribed topics
            UNUSED_TEXT,           // subscribed pattern
            array(&[UUID, TEXT, partitions(&[int(PARTITION), emit(Part::Partition)]), TAGS]),
            TAGS,
            array(&[UUID, UNUSED_TEXT, array(&[skip::<i32>()]), TAGS]), // target assignment
            TAGS,
            skip::<i8>().since(1), // member type
            TAGS,
        ]),
        skip::<i32>(), // authorized operations
        TAGS,
    ]),
    TAGS,
];
