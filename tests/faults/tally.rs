//! Checks a stream of numbered records in constant memory.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::PARTITIONS;

/// Record `n` has key `n % KEYS`.
pub const KEYS: u64 = 61;

/// Two tallies are equal if they saw the same records at the same offsets.
#[derive(Debug, PartialEq, Eq)]
pub struct Tally {
    /// The number that each key must bring next.
    next: [u64; KEYS as usize],
    partitions: [Partition; PARTITIONS],
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Partition {
    records: u64,
    last: Option<u64>,
    digest: u64,
}

impl Tally {
    pub fn new() -> Self {
        Self { next: std::array::from_fn(|key| key as u64), partitions: Default::default() }
    }

    #[track_caller]
    pub fn note(&mut self, number: u64, partition: i32, offset: i64) {
        let (next, seen) =
            (&mut self.next[(number % KEYS) as usize], &mut self.partitions[partition as usize]);
        assert_eq!(number, *next, "lost or repeated at {partition}@{offset}");
        assert!(seen.last < Some(number), "{number} follows {:?} at {partition}@{offset}", seen.last);
        assert_eq!(offset, seen.records as i64, "record {number} is out of place in partition {partition}");
        *next += KEYS;
        let mut hasher = DefaultHasher::new();
        (seen.digest, number).hash(&mut hasher);
        *seen = Partition { records: seen.records + 1, last: Some(number), digest: hasher.finish() };
    }

    pub fn records(&self) -> u64 {
        self.partitions.iter().map(|partition| partition.records).sum()
    }
}
