//! The memory that records pass through: the receive space, the queue of whole batches, and the leases.
//!
//! It knows nothing of positions or groups. Whoever fills it says which batches are still wanted.

mod check;
mod open;

use alloc::collections::VecDeque;
use core::task::Waker;

use bytes::BytesMut;

#[cfg(feature = "groups")]
pub(super) use self::check::MALFORMED;
use self::check::Walk;
use self::open::Decompression;
pub(super) use self::open::Piece;
use super::arena::Arena;
use super::assignment::Key;
use super::layout::{Layout, Sizing, Spaces};
use super::lease::{Batch, Lease};
use super::leases::Leases;
use super::oversize::Oversize;
use crate::cluster::BrokerId;
use crate::codec::Decoder;
use crate::config::Settings;
use crate::record::BatchHeader;

/// A whole batch in the receive space.
#[derive(Debug)]
pub(super) struct Received {
    pub key: Key,
    pub position_id: u32,
    pub header: BatchHeader,
    pub bytes: BytesMut,
    /// Where the position goes after it, past any markers and aborted batches that follow.
    pub next_offset: i64,
    pub next_epoch: i32,
}

pub(super) struct Inbound {
    receive_space: Arena,
    /// The broker that has waited longest for receive space.
    first_in_line: Option<BrokerId>,
    /// How many regions have been claimed for batches that are still on their way in.
    receiving: usize,
    received: VecDeque<Received>,
    max_queued_bytes: Option<u32>,
    /// How far the first batch has been checked, once it has been opened.
    walk: Option<Walk>,
    decoder: Decoder,
    decompression: Option<Decompression>,
    decompression_space: Arena,
    /// The rest of a piece that was more than the application was to have at once.
    undelivered: Option<Piece>,
    leases: Leases,
    sizing: Sizing,
    /// A reply is waiting for room, and since then some has been freed.
    is_stalled: bool,
    is_room_freed: bool,
    /// Nothing can be delivered until the application drops a batch.
    is_blocked: bool,
}

impl Inbound {
    pub fn new(settings: &Settings, layout: &Layout) -> Self {
        let Spaces { receive_bytes, decompression_bytes, codec_bytes, .. } = layout.spaces;
        let residency = layout.plan.residency;
        Self {
            receive_space: Arena::new(receive_bytes, layout.regions, residency),
            first_in_line: None,
            receiving: 0,
            received: residency.table(layout.queued_batches).into(),
            max_queued_bytes: settings.fetch_queue_bytes,
            walk: None,
            decoder: Decoder::new(codec_bytes),
            decompression: None,
            decompression_space: Arena::new(decompression_bytes, layout.regions, residency),
            undelivered: None,
            leases: Leases::new(layout.leases, residency, settings.commits_automatically()),
            sizing: layout.sizing,
            is_stalled: false,
            is_room_freed: false,
            is_blocked: false,
        }
    }

    pub fn capacity_bytes(&self) -> usize {
        self.receive_space.capacity()
    }

    pub fn used_bytes(&self) -> usize {
        self.receive_space.used()
    }

    /// For the error about a batch of `len` bytes that does not fit.
    pub fn oversize<'a>(&'a self, header: &'a BatchHeader, len: usize) -> Oversize<'a> {
        Oversize { sizing: &self.sizing, header, len }
    }

    pub fn begin_turn(&mut self) {
        self.is_stalled = false;
        self.is_room_freed = false;
    }

    /// Room for a batch from `broker`. Whoever was refused first is served first, or small batches would
    /// starve a large one.
    pub fn claim(&mut self, broker: BrokerId, len: usize) -> Option<BytesMut> {
        let is_next = *self.first_in_line.get_or_insert(broker) == broker;
        let has_place =
            self.received.len() + self.receiving < self.received.capacity() && self.may_queue(len);
        let region = if is_next && has_place { self.receive_space.take(len..=len) } else { None };
        if region.is_none() {
            self.is_stalled = true;
            return None;
        }
        self.is_room_freed |= self.is_stalled;
        self.first_in_line = None;
        self.receiving += 1;
        region
    }

    fn may_queue(&self, len: usize) -> bool {
        let queued_bytes = || self.received.iter().map(|batch| batch.bytes.len()).sum::<usize>();
        self.received.is_empty()
            || self.max_queued_bytes.is_none_or(|max| queued_bytes() + len <= max as usize)
    }

    /// Takes back a claimed region whose batch is not to be delivered.
    pub fn unclaim(&mut self, region: BytesMut) {
        self.receiving -= 1;
        self.receive_space.give(region);
        self.is_room_freed = true;
    }

    /// Takes back the end of a claimed region, from `len` on.
    #[cfg(feature = "groups")]
    pub fn trim(&mut self, region: &mut BytesMut, len: usize) {
        self.receive_space.give(region.split_off(len));
        self.is_room_freed = true;
    }

    /// Makes `piece` the one that `next_piece` gives next.
    #[cfg(feature = "groups")]
    pub fn put_back(&mut self, piece: Piece) {
        self.undelivered = Some(piece);
    }

    /// Queues the batch that has filled a claimed region.
    pub fn push(&mut self, batch: Received) {
        self.receiving -= 1;
        self.received.push_back(batch);
    }

    pub fn leave_line(&mut self, broker: BrokerId) {
        self.is_room_freed |= self.first_in_line.take_if(|first| *first == broker).is_some();
    }

    /// Notes that a reply waits for something else that the connections share.
    pub fn note_stall(&mut self) {
        self.is_stalled = true;
    }

    /// Notes that such a thing is free again.
    pub fn note_room(&mut self) {
        self.is_room_freed = true;
    }

    /// Whether a reply that waited for room can go on.
    pub fn can_resume(&self) -> bool {
        self.is_stalled && (self.is_room_freed || self.leases.await_release())
    }

    /// Whether `next_batch` has work. With `has_notices` it has something to say even if no batch is queued.
    pub fn can_deliver(&self, has_notices: bool) -> bool {
        (has_notices || !self.received.is_empty()) && (!self.is_blocked || self.leases.await_release())
    }

    /// Whether, after `next_batch` gave nothing, nothing more can come until a batch is dropped.
    #[cfg(all(feature = "groups", feature = "std"))]
    pub fn is_out_of_room(&self) -> bool {
        let is_refused = self.is_stalled && !self.is_room_freed && self.first_in_line.is_some();
        self.is_blocked || (is_refused && self.received.is_empty() && self.receiving == 0)
    }

    #[inline]
    pub fn first(&self) -> Option<&Received> {
        self.received.front()
    }

    pub fn last_of(&mut self, key: Key, position_id: u32) -> Option<&mut Received> {
        self.received.iter_mut().rfind(|queued| queued.key == key && queued.position_id == position_id)
    }

    pub fn drop_first(&mut self) {
        if let Some(piece) = self.undelivered.take() {
            self.discard(piece.lease);
        }
        if let Some(first) = self.received.pop_front() {
            self.receive_space.give(first.bytes);
        }
        self.walk = None;
        if let Some(decompression) = self.decompression.take() {
            self.decompression_space.give(decompression.carried);
        }
        self.is_room_freed = true;
    }

    pub fn discard(&mut self, lease: Lease) {
        let space =
            if lease.is_decompressed { &mut self.decompression_space } else { &mut self.receive_space };
        space.give(lease.bytes);
    }

    /// False, and delivery waits for the application to drop a batch, if every lease is out.
    #[inline]
    pub fn can_lend(&mut self) -> bool {
        self.is_blocked = !self.leases.has_vacancy();
        !self.is_blocked
    }

    #[inline]
    pub fn lend(&mut self, lease: Lease) -> Option<Batch> {
        self.leases.lend(lease)
    }

    /// Takes back the memory of the batches that the application has dropped, and returns whether there were any.
    /// `abandoned` gets the first unprocessed offset of each that was left unfinished.
    #[inline]
    pub fn reclaim(&mut self, moved_on: bool, mut abandoned: impl FnMut(&Lease, i64)) -> bool {
        let mut has_reclaimed = false;
        self.leases.reclaim(moved_on, |lease, gap| {
            if let Some(offset) = gap {
                abandoned(lease, offset);
            }
            let space =
                if lease.is_decompressed { &mut self.decompression_space } else { &mut self.receive_space };
            space.give(core::mem::take(&mut lease.bytes));
            has_reclaimed = true;
        });
        self.is_room_freed |= has_reclaimed;
        self.is_blocked &= !has_reclaimed;
        has_reclaimed
    }

    pub fn wake_on_release(&mut self, waker: Waker) {
        self.leases.set_waker(waker);
    }

    #[cfg(feature = "groups")]
    pub fn leases(&self) -> &Leases {
        &self.leases
    }

    #[cfg(feature = "groups")]
    pub fn leases_mut(&mut self) -> &mut Leases {
        &mut self.leases
    }

    #[cfg(feature = "mock")]
    pub fn queued(&self) -> impl Iterator<Item = &Received> {
        self.received.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    #[test]
    fn a_large_batch_that_waits_for_room_is_not_passed_by_small_ones() {
        let config = Config::default().memory(256 << 10);
        let mut inbound = Inbound::new(&config.settings, &Layout::new(&config).unwrap());
        let (one, other, all_bytes) = (BrokerId(1), BrokerId(2), inbound.capacity_bytes());
        let small = inbound.claim(one, 100).unwrap();
        assert!(inbound.claim(other, all_bytes).is_none() && inbound.claim(one, 100).is_none());
        assert!(!inbound.can_resume());

        inbound.unclaim(small);
        assert!(inbound.can_resume() && inbound.claim(one, 100).is_none());
        assert_eq!(inbound.claim(other, all_bytes).map(|region| region.len()), Some(all_bytes));
    }
}
