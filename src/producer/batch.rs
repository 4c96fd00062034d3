//! A batch's descriptor, and the lists that link descriptors together.

use core::num::NonZeroU32;

use super::clock::Origins;
use super::queue::Entry;
use super::report::Failure;
use super::tokens::Tokens;
use crate::pool::Chain;
use crate::record::Prefix;
use crate::time::Instant;

pub(super) type BatchId = u32;
pub(super) type Batches = crate::table::Table<BatchId, Batch>;
const NONE: BatchId = BatchId::MAX;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// Takes more records.
    Open,
    /// Waits to be sent, for the first time or again.
    Sealed,
    /// In the request with this correlation id. Its blocks must not change until that ends.
    InFlight(i32),
    /// Its fate is known, and it waits to be reported.
    Done(Fate),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    /// The offset is that of the next record to report.
    Stored(i64),
    Sent,
    Failed(Failure),
}

/// Whether an attempt that was not acknowledged may have stored a batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    None,
    /// The broker did not have the topic. If that is because it was deleted, so was the batch.
    UnlessDeleted,
    Full,
}

/// A batch must be split, and it or one behind it is in doubt. Its pieces then keep its sequence: a broker
/// that takes one cannot have the whole batch, nor any later one, and a broker that has them refuses it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Probe {
    No,
    Yes,
    /// Something with this sequence may be stored, and another piece could be taken for a repeat of it.
    Spoiled,
}

/// The sequences that refused batches have left unused, unless an earlier attempt stored them.
#[derive(Debug, Clone, Copy)]
pub(super) struct Gap {
    pub from: i32,
    /// The `count_bit` of each batch that has had that first sequence.
    pub counts: NonZeroU32,
}

#[derive(Debug)]
pub(super) struct Batch {
    pub state: State,
    pub partition_queue: u32,
    /// Encoded records, with no batch header.
    pub records: Chain,
    pub tokens: Tokens,
    pub origins: Origins,
    pub count: u32,
    pub base_timestamp_ms: i64,
    pub max_timestamp_ms: i64,
    pub created: Instant,
    /// The broker whose share of the pool it counts against, and the blocks counted.
    pub share: u16,
    pub charged_blocks: u32,
    /// If not 0, the start of `records` has been overwritten by this many compressed bytes.
    pub compressed_bytes: u32,
    /// If not 0, it cannot be sent as it is, and is moved into batches of at most this size.
    pub piece_bytes: u32,
    /// It cannot be sent as it is for another reason: its first records are gone, its timestamps must
    /// change, or the link is too slow for it.
    pub needs_rebatch: bool,
    /// Given at the first send, and kept for every retry.
    pub sequence: Option<i32>,
    pub attempts: u32,
    /// Whether it has lingered long enough to be sent while still open.
    pub is_due: bool,
    /// While there is any, it is not renumbered.
    pub doubt: Doubt,
    /// It may be stored where no retry can show that, as in a deleted topic. It is never reported as not stored.
    pub may_have_copy: bool,
    pub probe: Probe,
    /// It has itself been sent as a probe, and may have been stored.
    pub is_lost_probe: bool,
    /// The batch with the sequence before this one's was refused for its content.
    pub gap: Option<Gap>,
    /// It is in flight behind a batch that the broker has found out of order, so it cannot be stored.
    pub is_behind_gap: bool,
    /// It is a probe that has taken the first sequence of its gap.
    pub is_at_gap: bool,
    /// How many connections have ended while it may still have been crossing the link.
    pub outlasted: u8,
    /// A later batch was stored, so this one is either stored before it or must fail.
    pub is_overtaken: bool,
    links: [[BatchId; 2]; 3],
}

impl Batch {
    pub fn new(
        partition_queue: u32,
        timestamp_ms: i64,
        origins: Origins,
        created: Instant,
        share: u16,
    ) -> Self {
        Self {
            state: State::Open,
            partition_queue,
            records: Chain::default(),
            tokens: Tokens::default(),
            origins,
            count: 0,
            base_timestamp_ms: timestamp_ms,
            max_timestamp_ms: timestamp_ms,
            created,
            share,
            charged_blocks: 0,
            compressed_bytes: 0,
            piece_bytes: 0,
            needs_rebatch: false,
            sequence: None,
            attempts: 0,
            is_due: false,
            doubt: Doubt::None,
            may_have_copy: false,
            probe: Probe::No,
            is_lost_probe: false,
            gap: None,
            is_behind_gap: false,
            is_at_gap: false,
            outlasted: 0,
            is_overtaken: false,
            links: [[NONE; 2]; 3],
        }
    }

    /// What `entry` would start with as its next record.
    #[inline(always)]
    pub fn prefix_for(&self, entry: &Entry) -> Prefix {
        Prefix {
            timestamp_delta: entry.timestamp_ms.wrapping_sub(self.base_timestamp_ms),
            offset_delta: entry.wanted_partition.map_or(self.count.into(), i64::from),
        }
    }

    /// Whether it is neither in flight nor done.
    pub fn is_waiting(&self) -> bool {
        matches!(self.state, State::Open | State::Sealed)
    }

    pub fn is_in_doubt(&self) -> bool {
        self.doubt != Doubt::None
    }

    pub fn add_doubt(&mut self, doubt: Doubt) {
        self.doubt = self.doubt.max(doubt);
        if doubt != Doubt::None && self.probe != Probe::No {
            self.probe = Probe::Spoiled;
            self.is_lost_probe = true;
        }
    }

    /// A broker knows a repeat by its sequence and its count of records alone. This stands for the count.
    pub fn count_bit(&self) -> u32 {
        1 << (self.count % 32)
    }

    /// Makes this a piece of `source`, with what is known of its attempts.
    pub fn inherit(&mut self, source: &Self) {
        self.state = State::Sealed;
        self.sequence = source.sequence;
        self.doubt = source.doubt;
        self.may_have_copy = source.may_have_copy;
        self.probe = source.probe;
        self.gap = source.gap;
        self.is_at_gap = source.is_at_gap;
        // A refusal of the whole is not held against the pieces.
        self.attempts = if source.piece_bytes > 0 { 0 } else { source.attempts };
    }

    /// Whether its records must move to other batches before they can be sent.
    pub fn is_unsendable(&self) -> bool {
        self.piece_bytes > 0 || self.needs_rebatch
    }

    /// The bytes that go on the wire.
    pub fn payload(&self) -> Chain {
        if self.compressed_bytes > 0 {
            self.records.prefix(self.compressed_bytes as usize)
        } else {
            self.records
        }
    }
}

/// A partition's batches in order; later the reports in order; later still the unused descriptors.
pub(super) type InOrder = List<0>;
/// Every batch whose fate is unknown, oldest first.
pub(super) type ByAge = List<1>;
/// The batches in flight to one broker, in the order of their requests.
pub(super) type InFlight = List<2>;

/// A doubly linked list through the `LINK`th pair of links of each batch.
#[derive(Debug, Clone, Copy)]
pub(super) struct List<const LINK: usize> {
    first: BatchId,
    last: BatchId,
}

impl<const LINK: usize> Default for List<LINK> {
    fn default() -> Self {
        Self { first: NONE, last: NONE }
    }
}

#[inline]
fn present(id: BatchId) -> Option<BatchId> {
    (id != NONE).then_some(id)
}

impl<const LINK: usize> List<LINK> {
    #[inline]
    pub fn first(self) -> Option<BatchId> {
        present(self.first)
    }

    #[inline]
    pub fn last(self) -> Option<BatchId> {
        present(self.last)
    }

    pub fn after(batches: &Batches, id: BatchId) -> Option<BatchId> {
        present(batches[id].links[LINK][1])
    }

    pub fn iter(self, batches: &Batches) -> impl Iterator<Item = BatchId> {
        core::iter::successors(self.first(), |&id| Self::after(batches, id))
    }

    /// Inserts `id` in front of `before`, or at the end.
    pub fn insert(&mut self, batches: &mut Batches, id: BatchId, before: Option<BatchId>) {
        let next = before.unwrap_or(NONE);
        let previous = core::mem::replace(self.backward_link(batches, next), id);
        *self.forward_link(batches, previous) = id;
        batches[id].links[LINK] = [previous, next];
    }

    pub fn remove(&mut self, batches: &mut Batches, id: BatchId) {
        let [previous, next] = batches[id].links[LINK];
        *self.forward_link(batches, previous) = next;
        *self.backward_link(batches, next) = previous;
    }

    fn forward_link<'a>(&'a mut self, batches: &'a mut Batches, from: BatchId) -> &'a mut BatchId {
        present(from).map_or(&mut self.first, |id| &mut batches[id].links[LINK][1])
    }

    fn backward_link<'a>(&'a mut self, batches: &'a mut Batches, from: BatchId) -> &'a mut BatchId {
        present(from).map_or(&mut self.last, |id| &mut batches[id].links[LINK][0])
    }
}
