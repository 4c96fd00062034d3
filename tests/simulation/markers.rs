//! Follows partitions' logs as they grow, and says what becomes of each record at the moment of its marker.
//!
//! It reads the batches itself, so it also sees a commit that an older, open transaction hides from consumers.

use std::collections::BTreeMap;

use bytes::Bytes;
use kafka_protocol::records::RecordBatchDecoder;
use pollka::mock::{Api, Cluster};

use crate::stage::Failures;

/// What a transactional producer asks. A code that would be a lie about a transaction's outcome is left out.
pub const PRODUCE: Failures =
    (Api::Produce, &[-1, 3, 5, 6, 7, 19, 29, 45, 47, 48, 49, 51, 56, 59, 120, 999], &[-1, 6, 7, 13, 20, 56]);
pub const INIT: Failures = (Api::InitProducerId, &[-1, 7, 14, 15, 16, 51, 53], &[7, 15, 16]);
pub const ADD_PARTITIONS: Failures =
    (Api::AddPartitionsToTxn, &[-1, 3, 14, 15, 16, 29, 51, 120, 999], &[7, 15, 16]);
pub const ADD_OFFSETS: Failures = (Api::AddOffsetsToTxn, &[-1, 14, 15, 16, 30, 51, 120, 999], &[7, 15, 16]);
pub const COMMIT_OFFSETS: Failures =
    (Api::TxnOffsetCommit, &[-1, 3, 7, 14, 15, 16, 22, 25, 30, 51, 120, 999], &[-1, 7, 15, 16]);
pub const END: Failures = (Api::EndTxn, &[-1, 7, 14, 15, 16, 51, 53, 120, 999], &[-1, 7, 15, 16]);
pub const FETCH_OFFSETS: Failures = (Api::OffsetFetch, &[-1, 14, 15, 16, 30, 88], &[]);
pub const FIND_COORDINATOR: Failures = (Api::FindCoordinator, &[-1, 14, 15], &[]);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fate {
    Written,
    Committed,
    Aborted,
}

/// One partition's reader.
#[derive(Default)]
struct Tail {
    batches: usize,
    end_offset: i64,
    /// The values in each producer's open transaction.
    open: BTreeMap<i64, Vec<Bytes>>,
}

#[derive(Default)]
pub struct Markers(BTreeMap<(&'static str, usize), Tail>);

impl Markers {
    /// Gives `note` the value of each record that has been written to `topic`, or has met its marker, since the last call.
    pub fn follow(&mut self, cluster: &mut Cluster, topic: &'static str, mut note: impl FnMut(Fate, &[u8])) {
        for (index, partition) in cluster.topic(topic).unwrap().partitions.iter().enumerate() {
            let tail = self.0.entry((topic, index)).or_default();
            if std::mem::replace(&mut tail.end_offset, partition.end_offset()) == partition.end_offset() {
                continue;
            }
            for mut batch in partition.batches().skip(tail.batches) {
                tail.batches += 1;
                for record in RecordBatchDecoder::decode(&mut batch).unwrap().records {
                    assert!(record.transactional, "{topic} {index} has a record outside any transaction");
                    let open = tail.open.entry(record.producer_id).or_default();
                    if record.control {
                        let fate = if record.key.unwrap()[3] == 1 { Fate::Committed } else { Fate::Aborted };
                        open.drain(..).for_each(|value| note(fate, &value));
                    } else {
                        note(Fate::Written, record.value.as_ref().unwrap());
                        open.extend(record.value);
                    }
                }
            }
        }
    }
}
