//! The replies of the calls that create, grow and delete topics.
//!
//! `Entry` has a topic's name and error code, and `Message` the reason.

use super::Field::*;
use super::{Part, Step, TAGS, TEXT, UNUSED_TEXT, UUID, array, emit, int8, int16, int32};

pub(in crate::wire) const CREATE_TOPICS: &[Step] = &[
    int32(ThrottleMs),
    array(&[
        TEXT,
        UUID.since(7),
        int16(Error),
        emit(Part::Entry),
        TEXT,
        emit(Part::Message),
        int32(Unused).since(5), // partitions
        int16(Unused).since(5), // replicas
        array(&[UNUSED_TEXT, UNUSED_TEXT, int8(Unused), int8(Unused), int8(Unused), TAGS]).since(5), // configs
        TAGS,
    ]),
    TAGS,
];

pub(in crate::wire) const CREATE_PARTITIONS: &[Step] = &[
    int32(ThrottleMs),
    array(&[TEXT, int16(Error), emit(Part::Entry), TEXT, emit(Part::Message), TAGS]),
    TAGS,
];

pub(in crate::wire) const DELETE_TOPICS: &[Step] = &[
    int32(ThrottleMs),
    array(&[TEXT, int16(Error), emit(Part::Entry), TEXT.since(5), emit(Part::Message).since(5), TAGS]),
    TAGS,
];
