//! From received batches to leases: decompressing them, checking their records, and moving the position.

use core::ops::Range;

use bytes::BytesMut;

use super::Consumer;
use super::assignment::Key;
use super::lease::{Batch, Lease};
use super::oversize::{LargestRecord, MAX_LENGTH_BYTES, Oversize};
use crate::codec::Compression;
use crate::error::{Error, ErrorKind};
use crate::record::{BatchHeader, HEADER_BYTES, RawRecord, record_len};
use crate::time::Instant;

const MALFORMED: ErrorKind = ErrorKind::UnreadableBatch("its records are malformed");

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

/// Checked records of the first received batch. There are none if all lay before the position.
#[derive(Debug)]
pub(super) struct Piece {
    lease: Lease,
    is_last: bool,
}

/// How far the first received batch has been decompressed.
#[derive(Debug)]
pub(super) struct Decompression {
    walk: Walk,
    /// The start of a record that the last piece cut.
    carried: BytesMut,
    /// Set once a record has proved too large.
    search: Option<LargestRecord>,
}

/// How far a batch's records have been checked.
#[derive(Debug, Clone, Copy)]
struct Walk {
    records_left: u32,
    last_delta: i64,
}

/// Whole, well-formed records at or after the position.
struct Span {
    range: Range<usize>,
    count: u32,
}

impl Span {
    /// A broker sends the whole batch that the position is in.
    fn skip_before(&mut self, bytes: &[u8], first_delta: i64) {
        let mut rest = &bytes[self.range.clone()];
        while RawRecord::take(&mut rest).is_some_and(|record| record.prefix.offset_delta < first_delta) {
            self.range.start = self.range.end - rest.len();
            self.count = self.count - 1;
        }
    }
}

impl Walk {
    fn new(header: &BatchHeader) -> Self {
        Self { records_left: header.count as u32, last_delta: -1 }
    }

    /// Passes valid records of the usual shape that have no headers, in a loop small enough for registers.
    #[inline(always)]
    fn pass_usual<'a>(&mut self, mut bytes: &'a [u8]) -> &'a [u8] {
        while self.records_left > 0
            && let Some((record, after)) = RawRecord::split_usual(bytes)
            && record.prefix.offset_delta > self.last_delta
            && record.is_bare()
        {
            bytes = after;
            self.last_delta = record.prefix.offset_delta;
            self.records_left -= 1;
        }
        bytes
    }

    /// Checks the whole records at the front of `bytes`, so that iterating over them cannot fail.
    fn check(&mut self, bytes: &[u8], header: &BatchHeader, position: i64) -> Result<Span, ErrorKind> {
        let (mut rest, mut walk) = (bytes, *self);
        loop {
            rest = walk.pass_usual(rest);
            if walk.records_left == 0 {
                break;
            }
            let mut after = rest;
            let Some(record) = RawRecord::take(&mut after) else { break };
            if record.prefix.offset_delta <= walk.last_delta || !record.has_valid_headers() {
                return Err(MALFORMED);
            }
            rest = after;
            walk = Self { records_left: walk.records_left - 1, last_delta: record.prefix.offset_delta };
        }
        let mut span =
            Span { range: 0..bytes.len() - rest.len(), count: self.records_left - walk.records_left };
        span.skip_before(bytes, position - header.base_offset);
        *self = walk;
        let is_cut = record_len(rest).map_or(rest.len() < MAX_LENGTH_BYTES, |len| len > rest.len());
        let ends_well = rest.is_empty() || (is_cut && walk.records_left > 0);
        match ends_well && walk.last_delta <= header.last_offset_delta.into() {
            true => Ok(span),
            false => Err(MALFORMED),
        }
    }
}

/// What came of working on the first received batch.
enum Opened {
    Piece(Piece),
    /// This call has done its share of the work, and the next goes on.
    Unfinished,
    AwaitRoom,
}

impl Consumer {
    /// Takes the next batch that has arrived. It does no I/O.
    ///
    /// An error concerns one topic or partition, and comes in its place among that partition's batches.
    /// The others go on.
    ///
    /// A member of a group is given only what its handler gets through in a few seconds. After that this
    /// returns `None` until the next [`drive`](Self::drive), and the [`deadline`](Self::deadline) has come.
    pub fn next_batch(&mut self) -> Result<Option<Batch>, Error> {
        self.reclaim(true);
        #[cfg(feature = "groups")]
        if self.group.is_some() {
            self.with_group(super::group::Group::resume).transpose()?;
            self.report_gap()?;
        }
        loop {
            self.is_blocked = !self.leases.has_vacancy();
            if self.is_blocked {
                return Ok(None);
            }
            if let Some(index) = self.assignment.next_notice() {
                match self.take_notice(index)? {
                    Some(end) => return Ok(Some(end)),
                    None => continue,
                }
            }
            let Some(first) = self.received.front() else { return Ok(None) };
            let is_wanted =
                |&index: &usize| self.assignment.partitions[index].position_id == first.position_id;
            let Some(index) = self.assignment.find(first.key).filter(is_wanted) else {
                self.drop_first();
                continue;
            };
            if self.pace.allowance() == 0 {
                return Ok(None);
            }
            let opened = match self.undelivered.take() {
                Some(piece) => Ok(Opened::Piece(piece)),
                None => self.open_first(self.assignment.partitions[index].position.offset),
            };
            match opened {
                Ok(Opened::Piece(piece)) => {
                    let Piece { lease, is_last } = self.cut_to_allowance(piece);
                    // Decompressing is slow, so a piece with nothing in it still ends the call.
                    let was_decompressed = lease.is_decompressed;
                    match self.hand_over(index, lease, is_last) {
                        None if !was_decompressed => {}
                        batch => return Ok(batch),
                    }
                }
                Ok(Opened::Unfinished) => return Ok(None),
                Ok(Opened::AwaitRoom) => {
                    self.is_blocked = true;
                    return Ok(None);
                }
                Err(cause) => {
                    self.assignment.rewind(index);
                    self.assignment.halt(index, cause);
                    self.cluster.shared.wake_by(Instant::PAST);
                }
            }
        }
    }

    fn take_notice(&mut self, index: usize) -> Result<Option<Batch>, Error> {
        let assigned = &mut self.assignment.partitions[index];
        if assigned.is_end_due && assigned.position.offset >= assigned.announced_end {
            assigned.is_end_due = false;
            let (Key { topic, partition }, next_offset) = (assigned.key, assigned.position.offset);
            let topic = Some(self.cluster.topics[topic].name.clone());
            self.assignment.notice(index);
            return Ok(self.leases.lend(Lease { topic, partition, next_offset, ..Lease::empty() }));
        }
        let is_drained = assigned.is_drained();
        let Some(kind) = assigned.error.take_if(|_| is_drained) else { return Ok(None) };
        self.cluster.shared.wake_by(Instant::PAST);
        let error = self.error_in(index, kind);
        let state = if self.assignment.partitions[index].is_halted { "is paused" } else { "goes on" };
        log::debug!("a partition {state} after an error: {error}");
        Err(error)
    }

    fn open_first(&mut self, position: i64) -> Result<Opened, ErrorKind> {
        let Some(Received { header, bytes, .. }) = self.received.front_mut() else {
            return Ok(Opened::AwaitRoom);
        };
        let whole = Lease { header: *header, next_offset: header.next_offset(), ..Lease::empty() };
        let codec = Compression::from_id(header.codec_id())
            .ok_or(ErrorKind::UnreadableBatch("its codec is unknown"))?;
        if codec != Compression::None {
            return self.decompress(codec, whole, position);
        }
        let mut walk = Walk::new(header);
        let Span { range, count } = walk.check(&bytes[HEADER_BYTES..], header, position)?;
        if walk.records_left > 0 {
            return Err(MALFORMED);
        }
        let records = range.start + HEADER_BYTES..range.end + HEADER_BYTES;
        let lease = Lease { bytes: core::mem::take(bytes), records, count, ..whole };
        Ok(Opened::Piece(Piece { lease, is_last: true }))
    }

    /// Keeps back the records that the application is not to have yet.
    #[inline]
    fn cut_to_allowance(&mut self, mut piece: Piece) -> Piece {
        let allowance = self.pace.allowance();
        if piece.lease.count <= allowance {
            return piece;
        }
        let lease = piece.lease.split_to(allowance);
        self.undelivered = Some(piece);
        Piece { lease, is_last: false }
    }

    /// Decompresses the next piece of the first batch.
    fn decompress(&mut self, codec: Compression, whole: Lease, position: i64) -> Result<Opened, ErrorKind> {
        let Decompression { walk, carried: piece, search } = self.decompression.get_or_insert_with(|| {
            self.decoder.start(codec);
            Decompression { walk: Walk::new(&whole.header), carried: BytesMut::new(), search: None }
        });
        let (kept, capacity) = (piece.len(), self.decompression_space.capacity());
        let needed = record_len(piece).unwrap_or(kept + MAX_LENGTH_BYTES);
        let input = self.received.front().map_or(&[][..], |first| &first.bytes[HEADER_BYTES..]);
        let batch = Oversize { sizing: &self.sizing, header: &whole.header, len: HEADER_BYTES + input.len() };
        if needed > capacity && capacity > 0 {
            let search = search.get_or_insert_with(|| LargestRecord::new(needed, kept));
            return search
                .search(&mut self.decoder, input, batch, capacity)
                .map_or(Ok(Opened::Unfinished), Err);
        }
        // No more than half, so that the application can hold one piece and get the next. A build with
        // no codec has no space, and goes on only to have the decoder say so.
        if !self.decompression_space.grow(piece, needed.max(capacity / 4)..=needed.max(capacity / 2))
            && capacity > 0
        {
            return Ok(Opened::AwaitRoom);
        }
        let progress =
            self.decoder.read(input, &mut piece[kept..]).map_err(|error| batch.undecodable(error, needed))?;
        self.decompression_space.give(piece.split_off(kept + progress.written));
        let Span { range: records, count } = walk.check(piece, &whole.header, position)?;
        if progress.finished && walk.records_left > 0 {
            return Err(MALFORMED);
        }
        let next_offset = match walk.records_left {
            0 if progress.finished => whole.next_offset,
            _ => whole.header.base_offset + walk.last_delta + 1,
        };
        let bytes = piece.split_to(records.end);
        let lease = Lease { bytes, is_decompressed: true, records, count, next_offset, ..whole };
        Ok(Opened::Piece(Piece { lease, is_last: progress.finished }))
    }

    fn hand_over(&mut self, index: usize, mut lease: Lease, is_last: bool) -> Option<Batch> {
        let assigned = &mut self.assignment.partitions[index];
        lease.start_offset = assigned.position.offset;
        #[cfg(feature = "groups")]
        if let Some(ownership) = self.assignment.ownerships.get(index) {
            lease.assignment_id = ownership.id;
        }
        assigned.position.advance(lease.next_offset, lease.header.leader_epoch);
        if is_last && let Some(first) = self.received.front() {
            assigned.position.advance(first.next_offset, first.next_epoch);
            lease.next_offset = first.next_offset;
        }
        let key = assigned.key;
        self.assignment.notice(index);
        if is_last {
            self.drop_first();
        }
        if lease.count == 0 {
            self.discard(lease);
            return None;
        }
        self.pace.note_delivery(lease.count);
        self.cluster.shared.status.stats.records += u64::from(lease.count);
        lease.topic = Some(self.cluster.topics[key.topic].name.clone());
        lease.partition = key.partition;
        self.leases.lend(lease)
    }

    fn discard(&mut self, lease: Lease) {
        let space =
            if lease.is_decompressed { &mut self.decompression_space } else { &mut self.receive_space };
        space.give(lease.bytes);
    }

    fn drop_first(&mut self) {
        if let Some(piece) = self.undelivered.take() {
            self.discard(piece.lease);
        }
        self.received.pop_front().into_iter().for_each(|first| self.receive_space.give(first.bytes));
        self.decompression
            .take()
            .into_iter()
            .for_each(|decompression| self.decompression_space.give(decompression.carried));
        self.is_room_freed = true;
    }

    /// Takes back the memory of the batches that the application has dropped.
    #[cfg_attr(not(feature = "groups"), expect(unused_variables))]
    pub(super) fn reclaim(&mut self, moved_on: bool) {
        self.leases.reclaim(moved_on, |lease, gap| {
            #[cfg(feature = "groups")]
            if let Some(offset) = gap
                && let Some(ownership) =
                    self.assignment.ownerships.iter_mut().find(|own| own.id == lease.assignment_id)
            {
                let topic = lease.topic.as_deref().unwrap_or_default();
                log::warn!(
                    "topic {topic} partition {}: a batch was abandoned at offset {offset}",
                    lease.partition
                );
                ownership.open_gap(offset);
                self.has_unreported_gap = true;
            }
            let space =
                if lease.is_decompressed { &mut self.decompression_space } else { &mut self.receive_space };
            space.give(core::mem::take(&mut lease.bytes));
            self.is_room_freed = true;
            self.is_blocked = false;
            #[cfg(feature = "groups")]
            if self.group.as_ref().is_some_and(|group| group.awaits_batches()) {
                self.cluster.shared.wake_by(Instant::PAST);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use super::*;

    /// Checks records of the usual shape, from their offsets and their counts of headers.
    fn check(records: &[(u8, u8)], count: i32) -> Result<u32, ErrorKind> {
        let encode = |&(offset, headers): &(u8, u8)| {
            [&[0x8c, 1, 0, 0, 0x80 | (2 * offset), 1, 1, 126][..], &[7; 63], &[2 * headers]].concat()
        };
        let bytes: Vec<u8> = records.iter().flat_map(encode).collect();
        assert!(RawRecord::split_usual(&bytes).is_some());
        let header = BatchHeader { count, last_offset_delta: 70, ..BatchHeader::EMPTY };
        Walk::new(&header).check(&bytes, &header, header.base_offset).map(|span| span.count)
    }

    #[test]
    fn usual_records_are_checked_as_strictly_as_others() {
        assert_eq!(check(&[(0, 0), (1, 0), (6, 0)], 3), Ok(3));
        assert_eq!(check(&[(0, 0), (1, 0), (1, 0)], 3), Err(MALFORMED), "an offset twice");
        assert_eq!(check(&[(0, 0), (1, 0), (7, 0)], 3), Err(MALFORMED), "an offset past the batch's last");
        assert_eq!(check(&[(0, 0), (1, 0), (2, 0)], 2), Err(MALFORMED), "more records than the count");
        assert_eq!(check(&[(0, 0), (1, 1), (2, 0)], 3), Err(MALFORMED), "a header that is not there");
    }
}
