//! One record as it lies in the spool. docs/spool.md gives the format.

use byteorder::{ByteOrder, LittleEndian};

use crate::record::{RawRecord, Record, Topic};
use crate::wire::varint::{Sink, signed_len, take_signed};

/// The marker, the length, and the two checksums.
pub(super) const HEAD_BYTES: usize = 14;
/// The most that a frame adds to a record's key, value and headers.
pub(super) const OVERHEAD_BYTES: usize = HEAD_BYTES + 4 * 10 + 1 + 249;
/// The second byte is the frame's version.
pub(super) const MARKER: [u8; 2] = [0xf5, 1];

/// What a frame holds beside the record itself.
#[derive(Debug, Clone, Copy)]
pub(super) struct Frame<'a> {
    /// Counts the spool's records from 0.
    pub number: u64,
    pub topic: &'a str,
    /// Its topic handle means nothing.
    pub record: Record<'a>,
}

/// The position is checked too, so a frame inside a record's value is never taken for a real one.
fn head_crc(position: u64, marker_and_length: &[u8]) -> u32 {
    crc32c::crc32c_append(crc32c::crc32c(&position.to_le_bytes()), marker_and_length)
}

impl<'a> Frame<'a> {
    fn numbers(&self) -> [i64; 4] {
        let Record { token, timestamp_ms, partition, .. } = self.record;
        [self.number as i64, token as i64, timestamp_ms.unwrap_or(-1), partition.unwrap_or(-1).into()]
    }

    pub fn len(&self) -> usize {
        HEAD_BYTES
            + self.numbers().map(signed_len).iter().sum::<usize>()
            + 1
            + self.topic.len()
            + self.record.body_len()
    }

    /// `output` is exactly as long as the frame.
    pub fn encode(&self, position: u64, output: &mut [u8]) {
        let (head, body) = output.split_at_mut(HEAD_BYTES);
        let mut sink = &mut *body;
        self.numbers().into_iter().for_each(|number| sink.put_signed(number));
        sink.put(&[self.topic.len() as u8]);
        sink.put(self.topic.as_bytes());
        self.record.encode_body(&mut sink);
        head[..2].copy_from_slice(&MARKER);
        LittleEndian::write_u32(&mut head[2..], body.len() as u32);
        let crc = head_crc(position, &head[..6]);
        LittleEndian::write_u32(&mut head[6..], crc);
        LittleEndian::write_u32(&mut head[10..], crc32c::crc32c_append(crc, body));
    }

    /// The whole length of the frame that starts `bytes`, if its head is sound.
    pub fn checked_len(position: u64, bytes: &[u8]) -> Option<u64> {
        let head: &[u8; HEAD_BYTES] = bytes.first_chunk()?;
        let is_sound =
            head[..2] == MARKER && LittleEndian::read_u32(&head[6..]) == head_crc(position, &head[..6]);
        is_sound.then(|| HEAD_BYTES as u64 + u64::from(LittleEndian::read_u32(&head[2..])))
    }

    /// Whether a whole frame with a sound head matches its checksum.
    pub fn is_intact(bytes: &[u8]) -> bool {
        let (head, body) = bytes.split_at(HEAD_BYTES);
        LittleEndian::read_u32(&head[10..]) == crc32c::crc32c_append(LittleEndian::read_u32(&head[6..]), body)
    }

    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let mut body = bytes.get(HEAD_BYTES..)?;
        let mut next = || take_signed(&mut body);
        let (number, token, timestamp_ms, partition) = (next()?, next()? as u64, next()?, next()?);
        let topic_len = *body.split_off_first()?;
        let topic = str::from_utf8(body.split_off(..usize::from(topic_len))?).ok()?;
        let raw = RawRecord::from_body(body).filter(|raw| raw.has_valid_headers() && timestamp_ms >= -1)?;
        let record = Record {
            topic: Topic { index: 0, owner: 0 },
            partition: Some(i32::try_from(partition).ok()?).filter(|&partition| partition >= 0),
            key: raw.key,
            value: raw.value,
            headers: raw.headers(),
            timestamp_ms: Some(timestamp_ms),
            token,
        };
        (0..1 << 62).contains(&number).then_some(Self { number: number as u64, topic, record })
    }
}
