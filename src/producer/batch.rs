//! A batch's descriptor, and the lists that link descriptors together.

use super::report::Failure;
use super::tokens::Tokens;
use crate::pool::Chain;
use crate::time::Instant;

pub(super) type BatchId = u32;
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

#[derive(Debug)]
pub(super) struct Batch {
    pub state: State,
    pub lane: u32,
    /// Encoded records, with no batch header.
    pub records: Chain,
    pub tokens: Tokens,
    pub count: u32,
    pub base_timestamp_ms: i64,
    pub max_timestamp_ms: i64,
    pub created: Instant,
    /// The broker whose share of the pool it counts against, and the blocks counted.
    pub share: u16,
    pub charged_blocks: u32,
    /// If not 0, the start of `records` has been overwritten by this many compressed bytes.
    pub packed_bytes: u32,
    /// If not 0, it cannot be sent as it is, and is moved into batches of at most this size.
    pub piece_bytes: u32,
    /// Given at the first send, and kept for every retry.
    pub sequence: Option<i32>,
    pub attempts: u32,
    /// Whether it has lingered long enough to be sent while still open.
    pub is_due: bool,
    /// Some attempt may have reached the log. It may never again be split or renumbered.
    pub maybe_stored: bool,
    /// A later batch was stored, so this one is either stored before it or must fail.
    pub is_overtaken: bool,
    links: [[BatchId; 2]; 3],
}

impl Batch {
    pub fn new(lane: u32, timestamp_ms: i64, created: Instant, share: u16) -> Self {
        Self {
            state: State::Open,
            lane,
            records: Chain::default(),
            tokens: Tokens::default(),
            count: 0,
            base_timestamp_ms: timestamp_ms,
            max_timestamp_ms: timestamp_ms,
            created,
            share,
            charged_blocks: 0,
            packed_bytes: 0,
            piece_bytes: 0,
            sequence: None,
            attempts: 0,
            is_due: false,
            maybe_stored: false,
            is_overtaken: false,
            links: [[NONE; 2]; 3],
        }
    }

    /// Whether it is neither in flight nor done.
    pub fn is_waiting(&self) -> bool {
        matches!(self.state, State::Open | State::Sealed)
    }

    /// The bytes that go on the wire.
    pub fn payload(&self) -> Chain {
        if self.packed_bytes > 0 { self.records.prefix(self.packed_bytes as usize) } else { self.records }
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

    pub fn after(batches: &[Batch], id: BatchId) -> Option<BatchId> {
        present(batches[id as usize].links[LINK][1])
    }

    pub fn iter(self, batches: &[Batch]) -> impl Iterator<Item = BatchId> {
        core::iter::successors(self.first(), |&id| Self::after(batches, id))
    }

    /// Inserts `id` in front of `before`, or at the end.
    pub fn insert(&mut self, batches: &mut [Batch], id: BatchId, before: Option<BatchId>) {
        let next = before.unwrap_or(NONE);
        let previous = core::mem::replace(self.backward_link(batches, next), id);
        *self.forward_link(batches, previous) = id;
        batches[id as usize].links[LINK] = [previous, next];
    }

    pub fn remove(&mut self, batches: &mut [Batch], id: BatchId) {
        let [previous, next] = batches[id as usize].links[LINK];
        *self.forward_link(batches, previous) = next;
        *self.backward_link(batches, next) = previous;
    }

    fn forward_link<'a>(&'a mut self, batches: &'a mut [Batch], from: BatchId) -> &'a mut BatchId {
        present(from).map_or(&mut self.first, |id| &mut batches[id as usize].links[LINK][1])
    }

    fn backward_link<'a>(&'a mut self, batches: &'a mut [Batch], from: BatchId) -> &'a mut BatchId {
        present(from).map_or(&mut self.last, |id| &mut batches[id as usize].links[LINK][0])
    }
}
