//! Records as a test sees them, and their place in Kafka's batch format.
//!
//! `kafka-protocol` keeps headers in a map, and Kafka lets a name repeat, so headers are coded here.

use std::string::String;
use std::vec::Vec;

use bytes::{Buf, BufMut, Bytes};
use kafka_protocol::compression::{Decompressor, Gzip, Lz4, Snappy, Zstd};
use kafka_protocol::records::{Compression, Record, RecordBatchDecoder};

use super::transaction::ProducerEpoch;

const BATCH_HEADER_BYTES: usize = 61;
/// The attributes of a transactional control batch.
const MARKER_ATTRIBUTES: i16 = 0x30;

type Headers = Vec<(String, Option<Vec<u8>>)>;

/// A record as it lies in a log, or as [`Partition::append_records`](super::Partition::append_records) takes it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogRecord {
    /// Its offset.
    pub offset: i64,
    /// Its timestamp, in milliseconds since 1970.
    pub timestamp_ms: i64,
    /// Its key.
    pub key: Option<Vec<u8>>,
    /// Its value.
    pub value: Option<Vec<u8>>,
    /// Its headers' names and values, in order. A name may repeat.
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

impl LogRecord {
    /// A record with this value and a timestamp of 0. The default record has no value.
    pub fn new(value: impl AsRef<[u8]>) -> Self {
        Self { value: Some(value.as_ref().into()), ..Self::default() }
    }

    /// Sets its key.
    pub fn with_key(self, key: impl AsRef<[u8]>) -> Self {
        Self { key: Some(key.as_ref().into()), ..self }
    }

    /// Sets its timestamp.
    pub fn with_timestamp_ms(self, timestamp_ms: i64) -> Self {
        Self { timestamp_ms, ..self }
    }

    /// Adds a header.
    pub fn with_header(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        self.headers.push((name.into(), Some(value.as_ref().into())));
        self
    }

    /// The value of its last header of this name, unless that is null.
    pub fn header(&self, name: &str) -> Option<&[u8]> {
        let (_, value) = self.headers.iter().rfind(|(found, _)| found == name)?;
        value.as_deref()
    }
}

/// One uncompressed batch from no particular producer. `records` has at least one.
pub(super) fn encode(records: &[LogRecord]) -> Vec<u8> {
    encode_batch(records, 0, ProducerEpoch::NONE)
}

/// The control batch that ends a transaction.
pub(super) fn encode_marker(producer: ProducerEpoch, is_commit: bool, timestamp_ms: i64) -> Vec<u8> {
    // The key is a version and the outcome. The value is a version and the coordinator's epoch.
    let marker = LogRecord::new([0; 6]).with_key([0, 0, 0, is_commit.into()]);
    encode_batch(&[marker.with_timestamp_ms(timestamp_ms)], MARKER_ATTRIBUTES, producer)
}

fn encode_batch(records: &[LogRecord], attributes: i16, producer: ProducerEpoch) -> Vec<u8> {
    let base_timestamp_ms = records[0].timestamp_ms;
    let mut checked = Vec::new();
    checked.put_i16(attributes);
    checked.put_i32(records.len() as i32 - 1);
    checked.put_i64(base_timestamp_ms);
    checked.put_i64(records.iter().map(|record| record.timestamp_ms).fold(i64::MIN, i64::max));
    checked.put_i64(producer.id);
    checked.put_i16(producer.epoch);
    checked.put_i32(-1); // sequence
    checked.put_i32(records.len() as i32);
    for (offset_delta, record) in (0..).zip(records) {
        let mut fields = std::vec![0]; // attributes
        put_varint(&mut fields, record.timestamp_ms.wrapping_sub(base_timestamp_ms));
        put_varint(&mut fields, offset_delta);
        put_bytes(&mut fields, record.key.as_deref());
        put_bytes(&mut fields, record.value.as_deref());
        put_varint(&mut fields, record.headers.len() as i64);
        for (name, value) in &record.headers {
            put_bytes(&mut fields, Some(name.as_bytes()));
            put_bytes(&mut fields, value.as_deref());
        }
        put_bytes(&mut checked, Some(&fields));
    }
    let mut batch = Vec::new();
    batch.put_i64(0); // base offset
    batch.put_i32(checked.len() as i32 + 9); // the length, which counts the next three fields
    batch.put_i32(0); // leader epoch
    batch.put_i8(2); // magic
    batch.put_u32(crc32c::crc32c(&checked));
    batch.extend(checked);
    batch
}

fn put_varint(out: &mut Vec<u8>, number: i64) {
    let mut rest = ((number << 1) ^ (number >> 63)) as u64;
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

fn put_bytes(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    put_varint(out, bytes.map_or(-1, |bytes| bytes.len() as i64));
    out.extend_from_slice(bytes.unwrap_or_default());
}

/// The records of a batch, unless it is damaged.
pub(super) fn decode(batch: &Bytes) -> Option<Vec<LogRecord>> {
    let set = RecordBatchDecoder::decode(&mut batch.clone()).ok()?;
    let copy = |record: &Record| LogRecord {
        offset: record.offset,
        timestamp_ms: record.timestamp,
        key: record.key.as_deref().map(Vec::from),
        value: record.value.as_deref().map(Vec::from),
        headers: Vec::new(),
    };
    let mut records: Vec<LogRecord> = set.records.iter().map(copy).collect();
    if set.records.iter().all(|record| record.headers.is_empty()) {
        return Some(records);
    }
    let mut rest = decompress(batch.slice(BATCH_HEADER_BYTES..), set.compression)?;
    for record in &mut records {
        record.headers = get_headers(get_bytes(&mut rest)??)?;
    }
    Some(records)
}

fn decompress(mut bytes: Bytes, compression: Compression) -> Option<Bytes> {
    let keep = |plain: &mut Bytes| Ok(plain.clone());
    match compression {
        Compression::None => Some(bytes),
        Compression::Gzip => Gzip::decompress(&mut bytes, keep).ok(),
        Compression::Snappy => Snappy::decompress(&mut bytes, keep).ok(),
        Compression::Lz4 => Lz4::decompress(&mut bytes, keep).ok(),
        Compression::Zstd => Zstd::decompress(&mut bytes, keep).ok(),
    }
}

fn get_headers(mut record: Bytes) -> Option<Headers> {
    record.try_get_u8().ok()?; // attributes
    get_varint(&mut record)?; // timestamp delta
    get_varint(&mut record)?; // offset delta
    get_bytes(&mut record)?; // key
    get_bytes(&mut record)?; // value
    let mut headers = Vec::new();
    for _ in 0..get_varint(&mut record)? {
        let name = String::from_utf8(get_bytes(&mut record)??.into()).ok()?;
        headers.push((name, get_bytes(&mut record)?.map(Vec::from)));
    }
    Some(headers)
}

fn get_varint(bytes: &mut Bytes) -> Option<i64> {
    let mut zigzag = 0;
    for shift in (0..64).step_by(7) {
        let byte = bytes.try_get_u8().ok()?;
        zigzag |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
        }
    }
    None
}

/// The inner `None` is a null field.
fn get_bytes(bytes: &mut Bytes) -> Option<Option<Bytes>> {
    let Ok(len) = usize::try_from(get_varint(bytes)?) else { return Some(None) };
    if len > bytes.len() {
        return None;
    }
    Some(Some(bytes.split_to(len)))
}
