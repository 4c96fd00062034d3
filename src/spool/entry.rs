//! One record as the spool holds it. docs/spool-format.md gives the format.

use super::moment::{Era, Moment};
use crate::producer::Origin;
use crate::record::{RawRecord, Record, Topic, crc_append};
use crate::varint::{Sink, take_signed, take_unsigned};

/// The most that an entry adds to a record's key, value and headers.
pub(super) const PREFIX_BYTES: usize = 1 + 3 * 10 + 2 * 5 + 3 + 4;
const HAS_TIMESTAMP: u8 = 1;
const HAS_PARTITION: u8 = 2;
const IS_SINCE_BOOT: u8 = 4;
const HAS_CHECKSUM: u8 = 8;
const HAS_NEW_SPREAD: u8 = 16;

/// All of a record but its topic, key, value and headers.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Entry {
    pub token: u64,
    pub accepted: Moment,
    /// Only one that the application gave.
    pub timestamp_ms: Option<i64>,
    pub partition: Option<i32>,
    /// Chooses the partition if nothing else does: see [`Spread`](super::spread::Spread).
    pub spread: u16,
    /// In an uncompressed chunk, so that damage costs only the records that it touches.
    pub checksum: Option<u32>,
    /// The size of the key, value and headers, which follow.
    pub body_len: usize,
}

/// The values of the entry before, from which an entry's own are counted.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Base {
    token: u64,
    accepted_ms: i64,
    timestamp_ms: i64,
    spread: u16,
}

impl Entry {
    #[inline(always)]
    pub fn encode(&self, base: &mut Base, sink: &mut impl Sink) {
        let flag = |is_set: bool, flag: u8| if is_set { flag } else { 0 };
        sink.put(&[flag(self.timestamp_ms.is_some(), HAS_TIMESTAMP)
            | flag(self.partition.is_some(), HAS_PARTITION)
            | flag(self.spread != base.spread, HAS_NEW_SPREAD)
            | flag(self.checksum.is_some(), HAS_CHECKSUM)
            | flag(self.accepted.is_since_boot, IS_SINCE_BOOT)]);
        sink.put_signed(self.token.wrapping_sub(base.token) as i64);
        sink.put_signed(self.accepted.ms.wrapping_sub(base.accepted_ms));
        if let Some(timestamp_ms) = self.timestamp_ms {
            sink.put_signed(timestamp_ms.wrapping_sub(base.timestamp_ms));
        }
        if let Some(partition) = self.partition {
            sink.put_unsigned((partition as u32).into());
        }
        if self.spread != base.spread {
            sink.put_unsigned(self.spread.wrapping_sub(base.spread).into());
        }
        if let Some(checksum) = self.checksum {
            sink.put(&checksum.to_le_bytes());
        }
        sink.put_unsigned(self.body_len as u64);
        *base = self.after(*base);
    }

    /// Takes an entry from the front of `input`, and leaves its body there.
    #[inline(always)]
    pub fn take(input: &mut &[u8], base: &mut Base) -> Option<Self> {
        let flags = *input.split_off_first()?;
        let token = base.token.wrapping_add(take_signed(input)? as u64);
        let ms = base.accepted_ms.wrapping_add(take_signed(input)?);
        let mut entry = Self {
            token,
            accepted: Moment { ms, is_since_boot: flags & IS_SINCE_BOOT != 0 },
            ..Self::default()
        };
        if flags & HAS_TIMESTAMP != 0 {
            entry.timestamp_ms = Some(base.timestamp_ms.wrapping_add(take_signed(input)?));
        }
        if flags & HAS_PARTITION != 0 {
            entry.partition = Some(i32::try_from(take_unsigned(input)?).ok()?);
        }
        let spread = if flags & HAS_NEW_SPREAD != 0 { take_unsigned(input)? } else { 0 };
        entry.spread = base.spread.wrapping_add(spread as u16);
        if flags & HAS_CHECKSUM != 0 {
            entry.checksum = Some(u32::from_le_bytes(*input.split_off(..4)?.first_chunk()?));
        }
        entry.body_len = usize::try_from(take_unsigned(input)?).ok().filter(|&len| len <= input.len())?;
        *base = entry.after(*base);
        Some(entry)
    }

    /// What `checksum` should be. It covers the values, and not their differences from the entry before.
    #[inline]
    pub fn expected_checksum(&self, number: u64, body: &[u8]) -> u32 {
        let partition = self.partition.map_or(-1, i64::from) << 1 | i64::from(self.accepted.is_since_boot);
        let fields = [
            number as i64,
            self.token as i64,
            self.accepted.ms,
            self.timestamp_ms.unwrap_or(i64::MIN),
            partition,
        ];
        crc_append(crc_append(0, fields.map(i64::to_le_bytes).as_flattened()), body)
    }

    #[inline]
    pub fn after(&self, base: Base) -> Base {
        let timestamp_ms = self.timestamp_ms.unwrap_or(base.timestamp_ms);
        Base { token: self.token, accepted_ms: self.accepted.ms, timestamp_ms, spread: self.spread }
    }

    #[inline]
    pub fn origin(&self) -> Origin {
        match (self.timestamp_ms, self.accepted.is_since_boot) {
            (Some(_), _) => Origin::Caller,
            (None, true) => Origin::Clock,
            (None, false) => Origin::EarlierBoot,
        }
    }

    /// `None` if `body` is malformed.
    #[inline]
    pub fn record<'a>(&self, topic: Topic, era: Era, body: &'a [u8]) -> Option<Record<'a>> {
        let raw = RawRecord::from_body(body).filter(|raw| raw.has_valid_headers())?;
        Some(Record {
            topic,
            partition: self.partition,
            key: raw.key,
            value: raw.value,
            headers: raw.headers(),
            timestamp_ms: Some(self.timestamp_ms.unwrap_or(era.unix_ms(self.accepted))),
            token: self.token,
        })
    }
}
