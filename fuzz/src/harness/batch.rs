//! Records and batches in Kafka's format.

use super::broker::Reply;

pub const TRANSACTIONAL: i16 = 1 << 4;
pub const CONTROL: i16 = 1 << 5;
/// The producer of every batch.
pub const PRODUCER_ID: i64 = 7;
const CHECKED_FROM: usize = 21;

#[derive(Clone, Copy, Default)]
pub struct Batch<'a> {
    pub base_offset: i64,
    pub leader_epoch: i32,
    pub attributes: i16,
    pub count: i32,
    pub body: &'a [u8],
}

impl Batch<'_> {
    pub fn encode(&self) -> Vec<u8> {
        let mut reply = Reply::new(false, &[]);
        self.write(&mut reply);
        reply.bytes
    }

    /// The checksum is right even where `reply` changes a field.
    pub fn write(&self, reply: &mut Reply<'_>) {
        let start = reply.bytes.len();
        reply.int64(self.base_offset);
        reply.int32(49 + self.body.len() as i32);
        reply.int32(self.leader_epoch);
        reply.int8(2); // format
        reply.bytes.extend([0; 4]); // checksum
        reply.int16(self.attributes);
        reply.int32(self.count - 1);
        reply.int64(1 << 40); // first timestamp
        reply.int64(1 << 40); // last timestamp
        reply.int64(PRODUCER_ID);
        reply.int16(0); // producer epoch
        reply.int32(0); // sequence
        reply.int32(self.count);
        reply.bytes.extend(self.body);
        sign(&mut reply.bytes[start..]);
    }
}

/// Corrects the checksum of each whole batch, which a fuzzer could not do by chance.
pub fn sign_all(mut batches: &mut [u8]) {
    while let Some(len) = batches.get(8..12).map(|field| u32::from_be_bytes(field.try_into().unwrap()))
        && let Some(batch) = batches.split_off_mut(..12 + len as usize)
        && batch.len() >= CHECKED_FROM
    {
        sign(batch);
    }
}

fn sign(batch: &mut [u8]) {
    let checksum = crc32c::crc32c(&batch[CHECKED_FROM..]);
    batch[CHECKED_FROM - 4..CHECKED_FROM].copy_from_slice(&checksum.to_be_bytes());
}

/// `count` records, each with a key, a header and a value of `value_bytes`.
pub fn records(count: i32, value_bytes: usize) -> Vec<u8> {
    let value: Vec<u8> = b"pump-7 41.5 ".iter().copied().cycle().take(value_bytes).collect();
    let mut bytes = Vec::new();
    for delta in 0..count.into() {
        let fields: [&[u8]; _] =
            [&[0, 2], &varint(delta), b"\x02k", &varint(value_bytes as i64), &value, b"\x02\x02h\x02v"];
        let record = fields.concat();
        bytes.extend(varint(record.len() as i64));
        bytes.extend(record);
    }
    bytes
}

pub fn varint(value: i64) -> Vec<u8> {
    let mut reply = Reply::new(false, &[]);
    reply.unsigned(((value << 1) ^ (value >> 63)) as u64);
    reply.bytes
}
