//! Record batches against the `kafka-protocol` crate, in both directions.

use std::vec;
use std::vec::Vec;

use bytes::Bytes;
use kafka_protocol::records::{
    self as theirs, Compression, RecordBatchDecoder, RecordBatchEncoder, RecordEncodeOptions, TimestampType,
};
use proptest::prelude::*;
use proptest::{collection, option};

use super::{BatchHeader, HEADER_BYTES, Header, Prefix, ProducerSequence, RawRecord, Record, Topic};

/// Too large for 32 bits.
const OFFSET: i64 = 1 << 40;
const STAMP: ProducerSequence = ProducerSequence { id: OFFSET + 1, epoch: 300, sequence: 70_000 };

#[test]
fn a_packed_prefix_has_the_bytes_of_any_other() {
    let numbers = [-1, 0, 63, 64, 8191, 8192, (1 << 20) - 1, 1 << 20];
    for (timestamp_delta, offset_delta) in
        numbers.into_iter().flat_map(|time| numbers.map(|offset| (time, offset)))
    {
        for body_len in (3..70).chain(8170..8200) {
            let prefix = Prefix { timestamp_delta, offset_delta };
            let is_usual = (0..8192).contains(&timestamp_delta)
                && (0..1 << 20).contains(&offset_delta)
                && (4..8186).contains(&body_len);
            assert_eq!(prefix.pack(body_len).is_some(), is_usual, "{prefix:?} {body_len}");
            let Some(packed) = prefix.pack(body_len) else { continue };
            let len = packed.len;
            let [mut ours, mut expected] = [(); 2].map(|()| vec![0xff; prefix.record_len(body_len)]);
            prefix.encode(body_len, &mut &mut expected[..]);
            assert_eq!(packed.put(&mut ours).len(), body_len);
            assert_eq!(ours[..len], expected[..len], "{prefix:?} {body_len}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..Default::default() })]

    #[test]
    fn batches_that_pollka_writes_decode_to_the_same_records(records in records()) {
        let header = BatchHeader {
            base_offset: OFFSET,
            leader_epoch: 12,
            attributes: 0,
            last_offset_delta: records.len() as i32 - 1,
            base_timestamp_ms: records[0].timestamp,
            max_timestamp_ms: records.iter().map(|record| record.timestamp).max().unwrap(),
            producer: STAMP,
            count: records.len() as i32,
        };
        let body: Vec<u8> = records.iter().flat_map(|record| encode(record, &header)).collect();
        let mut batch = Bytes::from([&header.encode(body.len(), body.chunks(100))[..], &body].concat());
        prop_assert_eq!(RecordBatchDecoder::decode(&mut batch).unwrap().records, records);
        prop_assert!(batch.is_empty());
    }

    #[test]
    fn batches_that_pollka_reads_give_the_same_records(mut records in records(), flags: [bool; 2]) {
        records.iter_mut().for_each(|record| [record.transactional, record.control] = flags);
        let (mut batch, options) = (Vec::new(), RecordEncodeOptions { version: 2, compression: Compression::None });
        RecordBatchEncoder::encode(&mut batch, &records, &options).unwrap();

        let header = BatchHeader::decode(&batch).unwrap();
        prop_assert_eq!(BatchHeader::batch_len(&batch), Some(batch.len()));
        prop_assert!(BatchHeader::crc_matches(&batch));
        prop_assert_eq!([header.is_transactional(), header.is_control()], flags);
        prop_assert_eq!((header.producer, header.leader_epoch, header.codec_id()), (STAMP, 12, 0));
        prop_assert_eq!((header.count as usize, header.next_offset()), (records.len(), OFFSET + records.len() as i64));
        prop_assert_eq!(Some(header.max_timestamp_ms), records.iter().map(|record| record.timestamp).max());
        let mut rest = &batch[HEADER_BYTES..];
        for record in &records {
            let raw = RawRecord::take(&mut rest).unwrap();
            prop_assert_eq!(header.base_offset + raw.prefix.offset_delta, record.offset);
            prop_assert_eq!(header.base_timestamp_ms + raw.prefix.timestamp_delta, record.timestamp);
            prop_assert_eq!((raw.key, raw.value), (record.key.as_deref(), record.value.as_deref()));
            prop_assert!(raw.has_valid_headers());
            prop_assert_eq!(raw.headers().iter().collect::<Vec<_>>(), headers(record));
        }
        prop_assert!(rest.is_empty());
    }
}

/// Null, empty and long fields, and timestamps in any order.
fn records() -> impl Strategy<Value = Vec<theirs::Record>> {
    let bytes = || {
        let len = prop_oneof![0..3_usize, 60..70_usize, 8_185..8_200_usize];
        option::of((any::<u8>(), len).prop_map(|(byte, len)| Bytes::from(vec![byte; len])))
    };
    let headers = collection::vec((prop::sample::select(&["", "a", "größe"][..]), bytes()), 0..3);
    collection::vec((0..1_i64 << 30, bytes(), bytes(), headers), 1..70).prop_map(|fields| {
        let records = fields.into_iter().zip(0..).map(|((age, key, value, headers), index)| theirs::Record {
            transactional: false,
            control: false,
            delete_horizon: false,
            partition_leader_epoch: 12,
            producer_id: STAMP.id,
            producer_epoch: STAMP.epoch,
            timestamp_type: TimestampType::Creation,
            offset: OFFSET + i64::from(index),
            sequence: STAMP.sequence + index,
            timestamp: 1_700_000_000_000 - age,
            key,
            value,
            headers: headers.into_iter().map(|(name, value)| (name.into(), value)).collect(),
        });
        records.collect()
    })
}

fn headers(record: &theirs::Record) -> Vec<Header<'_>> {
    record
        .headers
        .iter()
        .map(|(name, value)| Header { name: name.as_bytes(), value: value.as_deref() })
        .collect()
}

fn encode(record: &theirs::Record, batch: &BatchHeader) -> Vec<u8> {
    let prefix = Prefix {
        timestamp_delta: record.timestamp - batch.base_timestamp_ms,
        offset_delta: record.offset - batch.base_offset,
    };
    let (key, value, headers) = (record.key.as_deref(), record.value.as_deref(), headers(record));
    let ours = Record { key, value, ..Record::to(Topic { index: 0, generation: 0 }).headers(&headers) };
    let mut bytes = vec![0; prefix.record_len(ours.body_len())];
    let mut sink = &mut bytes[..];
    prefix.encode(ours.body_len(), &mut sink);
    assert_eq!(sink.len(), ours.body_len());
    ours.encode_body(sink);
    bytes
}
