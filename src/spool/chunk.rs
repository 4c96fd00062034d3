//! The head of a chunk: some consecutive records of one topic. docs/spool-format.md gives the format.

use core::fmt::{Display, Write};

use super::moment::Era;
use crate::codec::Compression;
use crate::record::crc_append;
use crate::varint::{Sink, take_signed, take_unsigned};

/// The second byte is the format.
pub(super) const MARKER: [u8; 2] = [0xf5, 2];
pub(super) const CRC_BYTES: usize = 4;
/// The most that a chunk adds to its entries, beside its two texts.
pub(super) const FRAMING_BYTES: usize = 3 + 7 * 10 + 2 + 2 * CRC_BYTES;
pub(super) const MAX_HEAD_BYTES: usize = FRAMING_BYTES + 2 * MAX_TEXT_BYTES;
const MAX_TEXT_BYTES: usize = 255;
/// Record numbers stay below this, so that sums of them cannot overflow.
pub(super) const MAX_NUMBER: u64 = 1 << 52;

/// A name or a message, as it is stored.
pub(super) type Text = heapless::String<MAX_TEXT_BYTES>;

/// As much of `value` as fits.
pub(super) fn text(value: impl Display) -> Text {
    let mut text = Text::new();
    _ = write!(text, "{value}");
    text
}

pub(super) fn put_text(sink: &mut impl Sink, text: &str) {
    sink.put(&[text.len() as u8]);
    sink.put(text.as_bytes());
}

fn take_text(input: &mut &[u8]) -> Option<Text> {
    let len = *input.split_off_first()?;
    str::from_utf8(input.split_off(..usize::from(len))?).ok()?.try_into().ok()
}

#[derive(Debug, Clone, Default)]
pub(super) struct Chunk {
    pub codec: Compression,
    /// The id of the backlog that the records belong to.
    pub backlog: u64,
    /// The number of the first record there.
    pub first: u64,
    pub count: u64,
    /// The size of the entries, and what they take in the chunk.
    pub plain_len: usize,
    pub stored_len: usize,
    pub era: Era,
    pub topic: Text,
    /// Why a broker refused the records, if one did.
    pub reason: Text,
}

/// The place is checked too, so a chunk inside a record's value is never taken for a real one.
fn head_crc(log: u64, position: u64, head: &[u8]) -> u32 {
    [&log.to_le_bytes(), &position.to_le_bytes(), head].into_iter().fold(0, crc_append)
}

impl Chunk {
    /// The number of the record after its last.
    pub fn end(&self) -> u64 {
        self.first + self.count
    }

    /// Writes the head for `position` in `log`, and returns its length.
    pub fn encode(&self, log: u64, position: u64, output: &mut [u8; MAX_HEAD_BYTES]) -> usize {
        let mut sink = &mut output[..];
        sink.put(&MARKER);
        sink.put(&[self.codec.id()]);
        for number in [self.backlog, self.first, self.count, self.plain_len as u64, self.stored_len as u64] {
            sink.put_unsigned(number);
        }
        self.era.encode(&mut sink);
        put_text(&mut sink, &self.topic);
        put_text(&mut sink, &self.reason);
        let len = MAX_HEAD_BYTES - sink.len();
        let crc = head_crc(log, position, &output[..len]);
        output[len..][..CRC_BYTES].copy_from_slice(&crc.to_le_bytes());
        len + CRC_BYTES
    }

    /// The head that starts `bytes` and its length, if it is valid at this place.
    pub fn decode(log: u64, position: u64, bytes: &[u8]) -> Option<(Self, usize)> {
        let input = &mut bytes.strip_prefix(&MARKER)?;
        let codec = Compression::from_id(*input.split_off_first()?)?;
        let mut below = |limit: u64| take_unsigned(input).filter(|&number| number < limit);
        let chunk = Self {
            codec,
            backlog: below(MAX_NUMBER)?,
            first: below(MAX_NUMBER)?,
            count: below(1 << 31)?,
            plain_len: below(1 << 31)? as usize,
            stored_len: below(1 << 31)? as usize,
            era: Era { boot: take_unsigned(input)?, offset_ms: take_signed(input)? },
            topic: take_text(input)?,
            reason: take_text(input)?,
        };
        let len = bytes.len() - input.len();
        let is_valid = u32::from_le_bytes(*input.first_chunk()?) == head_crc(log, position, &bytes[..len])
            && (codec != Compression::None || chunk.plain_len == chunk.stored_len);
        is_valid.then_some((chunk, len + CRC_BYTES))
    }
}
