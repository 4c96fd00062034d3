//! From a key to a partition.

use alloc::boxed::Box;
use core::fmt;

use crate::sync::Arc;

/// How a record's key chooses its partition. The names are librdkafka's.
///
/// Where a record is *spread*, it joins the batch that is filling, and batches take the partitions in turn.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Partitioner {
    /// Java's choice, by murmur2. Records with no key are spread.
    Murmur2Random,
    /// By murmur2, with no key counted as an empty one.
    Murmur2,
    /// librdkafka's choice, by CRC32. Records with no key or an empty one are spread.
    ConsistentRandom,
    /// By CRC32, with no key counted as an empty one.
    Consistent,
    /// Sarama's choice, by FNV-1a. Records with no key are spread.
    Fnv1aRandom,
    /// By FNV-1a, with no key counted as an empty one.
    Fnv1a,
    /// Every record is spread.
    Random,
    /// Made by [`Partitioner::custom`].
    Custom(CustomPartitioner),
}

type Choose = dyn Fn(&str, Option<&[u8]>, u32, u64) -> Option<i32> + Send + Sync;

/// An application's own function from key to partition.
#[derive(Clone)]
pub struct CustomPartitioner(Arc<Choose>);

impl fmt::Debug for CustomPartitioner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Partitioner {
    /// Uses `choose(topic, key, partition_count, token)`, which returns `None` to spread the record.
    ///
    /// It is called from `produce`, or from `poll` for a record accepted before the count was known.
    pub fn custom(
        choose: impl Fn(&str, Option<&[u8]>, u32, u64) -> Option<i32> + Send + Sync + 'static,
    ) -> Self {
        Self::Custom(CustomPartitioner(Arc::from(Box::new(choose) as Box<Choose>)))
    }

    /// The partition for `key` among `count`, or `None` if the record is to be spread. Only a custom
    /// partitioner looks at `topic` and `token`.
    #[inline]
    pub fn partition(&self, topic: &str, key: Option<&[u8]>, count: u32, token: u64) -> Option<i32> {
        let hash = match self {
            Self::Murmur2Random => murmur2(key?),
            Self::Murmur2 => murmur2(key.unwrap_or_default()),
            Self::ConsistentRandom => crc32(key.filter(|key| !key.is_empty())?),
            Self::Consistent => crc32(key.unwrap_or_default()),
            Self::Fnv1aRandom => fnv1a(key?),
            Self::Fnv1a => fnv1a(key.unwrap_or_default()),
            Self::Random => return None,
            Self::Custom(custom) => return custom.0(topic, key, count, token),
        };
        hash.checked_rem(count).map(|partition| partition as i32)
    }
}

/// MurmurHash2 with Kafka's seed, and with the sign bit masked as Java does.
#[inline]
fn murmur2(key: &[u8]) -> u32 {
    const MULTIPLIER: u32 = 0x5bd1_e995;
    let (words, tail) = key.as_chunks::<4>();
    let mut hash = words.iter().fold(0x9747_b28c ^ key.len() as u32, |hash, &word| {
        let word = u32::from_le_bytes(word).wrapping_mul(MULTIPLIER);
        hash.wrapping_mul(MULTIPLIER) ^ (word ^ word >> 24).wrapping_mul(MULTIPLIER)
    });
    if !tail.is_empty() {
        let word = tail.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
        hash = (hash ^ word).wrapping_mul(MULTIPLIER);
    }
    hash = (hash ^ hash >> 13).wrapping_mul(MULTIPLIER);
    (hash ^ hash >> 15) & 0x7fff_ffff
}

#[inline(never)]
fn crc32(key: &[u8]) -> u32 {
    static ZLIB: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);
    ZLIB.checksum(key)
}

/// FNV-1a, made positive as Sarama does.
#[inline(never)]
fn fnv1a(key: &[u8]) -> u32 {
    let hash =
        key.iter().fold(0x811c_9dc5_u32, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    (hash as i32).unsigned_abs()
}
