//! The replies that bring a share group's records, and answer their acknowledgements (KIP-932).

use super::{BYTES, Part, Step, TAGS, UNUSED_TEXT, UUID, array, emit, int, partitions, skip};
use crate::wire::fields::{ERROR, PARTITION, THROTTLE_MS, share_fetch};

const NODE_ENDPOINTS: Step = array(&[skip::<i32>(), UNUSED_TEXT, skip::<i32>(), UNUSED_TEXT, TAGS]);

pub(in crate::wire) const SHARE_FETCH: &[Step] = &[
    int(THROTTLE_MS),
    int(ERROR),
    UNUSED_TEXT,
    int(share_fetch::LOCK_TIMEOUT_MS),
    emit(Part::Head),
    array(&[
        UUID,
        partitions(&[
            int(PARTITION),
            int(ERROR),
            UNUSED_TEXT,
            int(share_fetch::ACKNOWLEDGE_ERROR),
            UNUSED_TEXT,
            skip::<i32>(), // the leader
            skip::<i32>(), // its epoch
            TAGS,
            emit(Part::Partition),
            BYTES,
            array(&[
                int(share_fetch::FIRST_OFFSET),
                int(share_fetch::LAST_OFFSET),
                int(share_fetch::DELIVERY_COUNT),
                TAGS,
                emit(Part::Entry),
            ]),
            TAGS,
            emit(Part::PartitionEnd),
        ]),
        TAGS,
    ]),
    NODE_ENDPOINTS,
    TAGS,
];

pub(in crate::wire) const SHARE_ACKNOWLEDGE: &[Step] = &[
    int(THROTTLE_MS),
    int(ERROR),
    UNUSED_TEXT,
    skip::<i32>(), // the lock timeout
    emit(Part::Head),
    array(&[
        UUID,
        partitions(&[
            int(PARTITION),
            int(ERROR),
            UNUSED_TEXT,
            skip::<i32>(), // the leader
            skip::<i32>(), // its epoch
            TAGS,
            TAGS,
            emit(Part::Partition),
        ]),
        TAGS,
    ]),
    NODE_ENDPOINTS,
    TAGS,
];
