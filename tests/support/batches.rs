//! Batches that no plain producer writes: transactions, their markers, and compaction's leavings.

use bytes::Bytes;
use kafka_protocol::records::{Compression, Record, RecordBatchEncoder, RecordEncodeOptions, TimestampType};

/// A batch of `values`, each with its offset delta, that covers `span` offsets. There may be none.
pub fn compacted(values: &[(i64, &[u8])], span: i32) -> Vec<u8> {
    // The encoder starts a batch at its first record, so a placeholder goes in front and is cut out.
    let placeholder = record(0, None, -1);
    let header_and_placeholder = encode(std::slice::from_ref(&placeholder)).len();
    let records = values.iter().map(|&(delta, value)| record(delta, Some(value), -1));
    let mut batch = encode(&std::iter::once(placeholder).chain(records).collect::<Vec<_>>());
    batch.drain(61..header_and_placeholder);
    let len = batch.len() as u32 - 12;
    batch[8..12].copy_from_slice(&len.to_be_bytes());
    batch[23..27].copy_from_slice(&(span - 1).to_be_bytes());
    batch[57..61].copy_from_slice(&(values.len() as u32).to_be_bytes());
    reseal(&mut batch);
    batch
}

/// A batch inside a transaction of `producer_id`.
pub fn transactional(producer_id: i64, values: &[&[u8]]) -> Vec<u8> {
    encode(
        &(0..).zip(values).map(|(delta, value)| record(delta, Some(value), producer_id)).collect::<Vec<_>>(),
    )
}

/// The marker that ends that transaction.
pub fn marker(producer_id: i64, is_commit: bool) -> Vec<u8> {
    let key = Some(Bytes::copy_from_slice(&[0, 0, 0, is_commit.into()]));
    encode(&[Record { control: true, key, ..record(0, Some(&[0; 6]), producer_id) }])
}

/// Puts the checksum right after a change.
pub fn reseal(batch: &mut [u8]) {
    let crc = crc::Crc::<u32>::new(&crc::CRC_32_ISCSI).checksum(&batch[21..]);
    batch[17..21].copy_from_slice(&crc.to_be_bytes());
}

fn record(offset: i64, value: Option<&[u8]>, producer_id: i64) -> Record {
    Record {
        transactional: producer_id >= 0,
        control: false,
        delete_horizon: false,
        partition_leader_epoch: 0,
        producer_id,
        producer_epoch: 0,
        timestamp_type: TimestampType::Creation,
        offset,
        sequence: offset as i32,
        timestamp: 1_000,
        key: None,
        value: value.map(Bytes::copy_from_slice),
        headers: Default::default(),
    }
}

fn encode(records: &[Record]) -> Vec<u8> {
    let mut batch = Vec::new();
    let options = RecordEncodeOptions { version: 2, compression: Compression::None };
    RecordBatchEncoder::encode(&mut batch, records, &options).unwrap();
    batch
}
