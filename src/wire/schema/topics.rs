//! The replies of the calls that create, grow and delete topics.

use super::Field::*;
use super::{Step, TAGS, TEXT, UNUSED_TEXT, UUID, array, int8, int16, int32};

pub(in crate::wire) const CREATE_TOPICS: &[Step] = &[
    int32(ThrottleMs),
    array(&[
        UNUSED_TEXT,
        UUID.since(7),
        int16(Error),
        TEXT,
        int32(Unused).since(5), // partitions
        int16(Unused).since(5), // replicas
        array(&[UNUSED_TEXT, UNUSED_TEXT, int8(Unused), int8(Unused), int8(Unused), TAGS]).since(5), // configs
        TAGS,
    ]),
    TAGS,
];

pub(in crate::wire) const CREATE_PARTITIONS: &[Step] =
    &[int32(ThrottleMs), array(&[UNUSED_TEXT, int16(Error), TEXT, TAGS]), TAGS];

pub(in crate::wire) const DELETE_TOPICS: &[Step] =
    &[int32(ThrottleMs), array(&[UNUSED_TEXT, int16(Error), TEXT.since(5), TAGS]), TAGS];
