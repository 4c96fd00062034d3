//! The replies of the calls that create, grow and delete topics.
//!
//! `Entry` has a topic's name and error code, and `Message` the reason.

use super::{Part, Step, TAGS, TEXT, UNUSED_TEXT, UUID, array, emit, int, skip};
use crate::wire::fields::{ERROR, THROTTLE_MS};

pub(in crate::wire) const CREATE_TOPICS: &[Step] = &[
    int(THROTTLE_MS),
    array(&[
        TEXT,
        UUID.since(7),
        int(ERROR),
        emit(Part::Entry),
        TEXT,
        emit(Part::Message),
        skip::<i32>().since(5), // partitions
        skip::<i16>().since(5), // replicas
        array(&[UNUSED_TEXT, UNUSED_TEXT, skip::<i8>(), skip::<i8>(), skip::<i8>(), TAGS]).since(5), // configs
        TAGS,
    ]),
    TAGS,
];

pub(in crate::wire) const CREATE_PARTITIONS: &[Step] =
    &[int(THROTTLE_MS), array(&[TEXT, int(ERROR), emit(Part::Entry), TEXT, emit(Part::Message), TAGS]), TAGS];

pub(in crate::wire) const DELETE_TOPICS: &[Step] = &[
    int(THROTTLE_MS),
    array(&[TEXT, int(ERROR), emit(Part::Entry), TEXT.since(5), emit(Part::Message).since(5), TAGS]),
    TAGS,
];
