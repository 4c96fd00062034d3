//! From the first received batch to pieces of checked records.

use bytes::BytesMut;

use super::check::{MALFORMED, Span, Walk};
use super::{Inbound, Received};
use crate::codec::Compression;
use crate::consumer::lease::Lease;
use crate::consumer::oversize::{LargestRecord, MAX_LENGTH_BYTES, Oversize};
use crate::error::ErrorKind;
use crate::record::{HEADER_BYTES, record_len};

/// Checked records of the first received batch. There are none if all lay before the position.
#[derive(Debug)]
pub(in crate::consumer) struct Piece {
    pub lease: Lease,
    pub is_last: bool,
}

/// How far the first received batch has been decompressed.
#[derive(Debug)]
pub(super) struct Decompression {
    /// The start of a record that the last piece cut.
    pub carried: BytesMut,
    /// Set once a record has proved too large.
    search: Option<LargestRecord>,
}

/// What came of working on the first received batch.
enum Opened {
    Piece(Piece),
    /// This call has done its share of the work, and the next goes on.
    Unfinished,
    AwaitRoom,
}

impl Inbound {
    /// Up to `max_records` of the first batch, from `position` on. `None` if they take more time or room.
    #[inline]
    pub fn next_piece(&mut self, position: i64, max_records: u32) -> Result<Option<Piece>, ErrorKind> {
        let opened = match self.undelivered.take() {
            Some(piece) => Opened::Piece(piece),
            None => self.open_first(position, max_records)?,
        };
        self.is_blocked = matches!(opened, Opened::AwaitRoom);
        let Opened::Piece(mut piece) = opened else { return Ok(None) };
        if piece.lease.count <= max_records {
            return Ok(Some(piece));
        }
        let lease = piece.lease.split_to(max_records);
        self.undelivered = Some(piece);
        Ok(Some(Piece { lease, is_last: false }))
    }

    fn open_first(&mut self, position: i64, max_records: u32) -> Result<Opened, ErrorKind> {
        let Some(Received { header, bytes, .. }) = self.received.front_mut() else {
            return Ok(Opened::AwaitRoom);
        };
        let whole = Lease { header: *header, next_offset: header.next_offset(), ..Lease::empty() };
        let codec = Compression::from_id(header.codec_id())
            .ok_or(ErrorKind::UnreadableBatch("its codec is unknown"))?;
        if codec != Compression::None {
            return self.decompress(codec, whole, position);
        }
        // Checking only what is wanted now also finds where it ends, which spares `split_to` a walk of its own.
        let start = if self.walk.is_none() { HEADER_BYTES } else { 0 };
        let walk = self.walk.get_or_insert(Walk::new(header));
        let Span { range, count } = walk.check(&bytes[start..], header, position, max_records)?;
        let (records, is_last) = (start + range.start..start + range.end, walk.records_left == 0);
        let (bytes, next_offset) = match is_last {
            true => (core::mem::take(bytes), whole.next_offset),
            false if count < max_records => return Err(MALFORMED),
            false => (bytes.split_to(records.end), walk.next_offset(header)),
        };
        Ok(Opened::Piece(Piece { lease: Lease { bytes, records, count, next_offset, ..whole }, is_last }))
    }

    /// Decompresses the next piece of the first batch.
    fn decompress(&mut self, codec: Compression, whole: Lease, position: i64) -> Result<Opened, ErrorKind> {
        let walk = self.walk.get_or_insert(Walk::new(&whole.header));
        let Decompression { carried: piece, search } = self.decompression.get_or_insert_with(|| {
            self.decoder.start(codec);
            Decompression { carried: BytesMut::new(), search: None }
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
        let Span { range: records, count } = walk.check(piece, &whole.header, position, u32::MAX)?;
        if progress.finished && walk.records_left > 0 {
            return Err(MALFORMED);
        }
        let next_offset = match walk.records_left {
            0 if progress.finished => whole.next_offset,
            _ => walk.next_offset(&whole.header),
        };
        let bytes = piece.split_to(records.end);
        let lease = Lease { bytes, is_decompressed: true, records, count, next_offset, ..whole };
        Ok(Opened::Piece(Piece { lease, is_last: progress.finished }))
    }
}
