//! The replies of transactions.

use super::{Part, Step, TAGS, TEXT, array, emit, int, partitions, skip};
use crate::wire::fields::{ERROR, PARTITION, THROTTLE_MS, end_txn, features};

/// ApiVersions' tagged field `FinalizedFeatures`, and its number.
pub(in crate::wire) const FEATURES: &[Step] =
    &[array(&[TEXT, int(features::LEVEL), skip::<i16>(), TAGS, emit(Part::Feature)])];
pub(in crate::wire) const FEATURES_TAG: u32 = 2;

/// The reply of AddPartitionsToTxn, and of TxnOffsetCommit.
pub(in crate::wire) const PARTITION_RESULTS: &[Step] = &[
    int(THROTTLE_MS),
    array(&[TEXT, partitions(&[int(PARTITION), int(ERROR), TAGS, emit(Part::Partition)]), TAGS]),
    TAGS,
];

pub(in crate::wire) const ADD_OFFSETS_TO_TXN: &[Step] = &[int(THROTTLE_MS), int(ERROR), TAGS];

pub(in crate::wire) const END_TXN: &[Step] = &[
    int(THROTTLE_MS),
    int(ERROR),
    int(end_txn::PRODUCER_ID).since(5),
    int(end_txn::PRODUCER_EPOCH).since(5),
    TAGS,
];
