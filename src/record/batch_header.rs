//! The 61 bytes in front of a batch's records.

use byteorder::{BigEndian, ByteOrder};

use crate::varint::Sink;

pub(crate) const HEADER_BYTES: usize = 61;
/// The base offset and the length, which the length does not count.
pub(crate) const LENGTH_PREFIX_BYTES: usize = 12;
/// The checksum covers everything from here on.
const CHECKED_FROM: usize = 21;
const MAGIC_AT: usize = 16;
const MAGIC: u8 = 2;

/// What lets a broker recognise a batch that it already has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ProducerSequence {
    pub id: i64,
    pub epoch: i16,
    pub sequence: i32,
}

impl ProducerSequence {
    pub const NONE: Self = Self { id: -1, epoch: -1, sequence: -1 };
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct BatchHeader {
    pub base_offset: i64,
    pub leader_epoch: i32,
    pub attributes: u16,
    pub last_offset_delta: i32,
    pub base_timestamp_ms: i64,
    pub max_timestamp_ms: i64,
    pub producer: ProducerSequence,
    pub count: i32,
}

impl BatchHeader {
    /// The attribute of a batch that is part of a transaction.
    pub const TRANSACTIONAL: u16 = 1 << 4;

    pub const EMPTY: Self = Self {
        base_offset: 0,
        leader_epoch: -1,
        attributes: 0,
        last_offset_delta: 0,
        base_timestamp_ms: 0,
        max_timestamp_ms: 0,
        producer: ProducerSequence::NONE,
        count: 0,
    };

    /// The header for `records`, which come in pieces.
    pub fn encode<'a>(&self, len: usize, records: impl Iterator<Item = &'a [u8]>) -> [u8; HEADER_BYTES] {
        let mut header = [0; HEADER_BYTES];
        let mut sink = &mut header[..];
        sink.put(&self.base_offset.to_be_bytes());
        sink.put(&((HEADER_BYTES - LENGTH_PREFIX_BYTES + len) as u32).to_be_bytes());
        sink.put(&self.leader_epoch.to_be_bytes());
        sink.put(&[MAGIC, 0, 0, 0, 0]);
        sink.put(&self.attributes.to_be_bytes());
        sink.put(&self.last_offset_delta.to_be_bytes());
        sink.put(&self.base_timestamp_ms.to_be_bytes());
        sink.put(&self.max_timestamp_ms.to_be_bytes());
        sink.put(&self.producer.id.to_be_bytes());
        sink.put(&self.producer.epoch.to_be_bytes());
        sink.put(&self.producer.sequence.to_be_bytes());
        sink.put(&self.count.to_be_bytes());
        let crc = records.fold(crc_append(0, &header[CHECKED_FROM..]), crc_append);
        BigEndian::write_u32(&mut header[MAGIC_AT + 1..], crc);
        header
    }

    /// The whole size of the batch that starts with these [`LENGTH_PREFIX_BYTES`].
    pub fn batch_len(prefix: &[u8]) -> Option<usize> {
        usize::try_from(BigEndian::read_i32(&prefix[8..])).ok().map(|len| len + LENGTH_PREFIX_BYTES)
    }

    /// Reads the header at the front of `bytes`. The error says what is wrong with it.
    pub fn decode(bytes: &[u8]) -> Result<Self, &'static str> {
        if matches!(bytes.get(MAGIC_AT), Some(0 | 1)) {
            return Err("its format is from before Kafka 0.11");
        }
        let bytes: &[u8; HEADER_BYTES] = bytes.first_chunk().ok_or("it is shorter than a header")?;
        let header = Self {
            base_offset: BigEndian::read_i64(bytes),
            leader_epoch: BigEndian::read_i32(&bytes[12..]),
            attributes: BigEndian::read_u16(&bytes[21..]),
            last_offset_delta: BigEndian::read_i32(&bytes[23..]),
            base_timestamp_ms: BigEndian::read_i64(&bytes[27..]),
            max_timestamp_ms: BigEndian::read_i64(&bytes[35..]),
            producer: ProducerSequence {
                id: BigEndian::read_i64(&bytes[43..]),
                epoch: BigEndian::read_i16(&bytes[51..]),
                sequence: BigEndian::read_i32(&bytes[53..]),
            },
            count: BigEndian::read_i32(&bytes[57..]),
        };
        let offsets_fit =
            (0..i64::MAX - (1 << 32)).contains(&header.base_offset) && header.last_offset_delta >= 0;
        match bytes[MAGIC_AT] {
            MAGIC if offsets_fit && header.count >= 0 => Ok(header),
            MAGIC => Err("its offsets or its count are impossible"),
            _ => Err("its format is unknown"),
        }
    }

    /// Whether a whole batch, whose header decodes, matches its checksum.
    pub fn crc_matches(batch: &[u8]) -> bool {
        BigEndian::read_u32(&batch[MAGIC_AT + 1..]) == crc_append(0, &batch[CHECKED_FROM..])
    }

    /// The checksum that a header states, and that of its own bytes, for a batch that is checked as it passes.
    #[cfg(feature = "groups")]
    pub fn start_crc(header: &[u8]) -> (u32, u32) {
        (BigEndian::read_u32(&header[MAGIC_AT + 1..]), crc_append(0, &header[CHECKED_FROM..HEADER_BYTES]))
    }

    /// The offset after this batch. Compaction may have removed the records that lead up to it.
    pub fn next_offset(&self) -> i64 {
        self.base_offset + i64::from(self.last_offset_delta) + 1
    }

    pub fn codec_id(&self) -> u8 {
        self.attributes as u8 & 0b111
    }

    pub fn has_append_time(&self) -> bool {
        self.attributes & 1 << 3 != 0
    }

    pub fn is_transactional(&self) -> bool {
        self.attributes & Self::TRANSACTIONAL != 0
    }

    pub fn is_control(&self) -> bool {
        self.attributes & 1 << 5 != 0
    }
}

/// Continues a CRC-32C.
#[cfg(feature = "std")]
pub(crate) fn crc_append(crc: u32, bytes: &[u8]) -> u32 {
    crc32c::crc32c_append(crc, bytes)
}

/// Continues a CRC-32C.
#[cfg(not(feature = "std"))]
pub(crate) fn crc_append(crc: u32, bytes: &[u8]) -> u32 {
    static CASTAGNOLI: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISCSI);
    // The digest takes its starting value before reflection, and without the final inversion.
    let mut digest = CASTAGNOLI.digest_with_initial((!crc).reverse_bits());
    digest.update(bytes);
    digest.finalize()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_checksum_continued_over_pieces_matches_the_published_check_value() {
        assert_eq!(super::crc_append(super::crc_append(0, b"1234"), b"56789"), 0xe306_9283);
    }
}
