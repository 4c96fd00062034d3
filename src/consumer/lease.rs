//! Batches that the application holds.

use core::fmt;
use core::ops::Range;

use bytes::BytesMut;

use super::leases::ReleaseNotice;
use super::progress::Progress;
use crate::record::{BatchHeader, ConsumedRecord, RawRecord};
use crate::sync::Arc;

/// Consecutive records of one partition.
///
/// It does not borrow the consumer, which can go on polling, and it can move to another thread. It
/// holds part of the consumer's budget until it is dropped: a consumer whose space is all held
/// delivers nothing more until some is released.
///
/// With automatic commits, one that is kept past a `poll`, goes to another thread or meets a panic counts
/// only as far as it was iterated. If that is not to its end, `poll` returns
/// [`UnfinishedBatch`](crate::GroupError::UnfinishedBatch).
pub struct Batch {
    // Fields drop in this order, so the lease is free by the time that the consumer hears of it.
    lease: Arc<Lease>,
    _notice: ReleaseNotice,
}

#[derive(Debug)]
#[cfg_attr(not(feature = "groups"), allow(dead_code))]
pub(super) struct Lease {
    pub topic: Option<Arc<str>>,
    pub partition: i32,
    pub header: BatchHeader,
    pub bytes: BytesMut,
    /// Whether `bytes` came from the decompression space.
    pub is_decompressed: bool,
    /// Where the records are in `bytes`. They have been checked.
    pub records: Range<usize>,
    pub count: u32,
    pub next_offset: i64,
    /// The position before it, and the id of the partition's assignment, which say what may be committed.
    pub start_offset: i64,
    pub assignment_id: u32,
    /// In a share group, how often its records have been acquired.
    pub delivery_count: u16,
    pub progress: Progress,
}

impl Lease {
    pub fn empty() -> Self {
        let (header, bytes) = (BatchHeader::EMPTY, BytesMut::new());
        Self {
            topic: None,
            partition: 0,
            header,
            bytes,
            is_decompressed: false,
            records: 0..0,
            count: 0,
            next_offset: 0,
            start_offset: 0,
            assignment_id: 0,
            delivery_count: 1,
            progress: Progress::default(),
        }
    }

    /// Takes the first `count` records, which are fewer than all, with their part of the memory.
    pub fn split_to(&mut self, count: u32) -> Self {
        let mut rest = self.iter();
        rest.by_ref().take(count as usize).for_each(drop);
        let end = self.records.end - rest.bytes.len();
        let next_offset = rest.next().map_or(self.next_offset, |record| record.offset);
        let front = Self {
            header: self.header,
            bytes: self.bytes.split_to(end),
            is_decompressed: self.is_decompressed,
            records: self.records.start..end,
            count,
            next_offset,
            ..Self::empty()
        };
        self.records = 0..self.records.end - end;
        self.count -= count;
        self.progress = Progress::default();
        front
    }

    #[inline]
    pub fn iter(&self) -> Records<'_> {
        let Self { header, bytes, records, count, progress, .. } = self;
        let (base_timestamp_ms, delta_mask) = if header.has_append_time() {
            (header.max_timestamp_ms, 0)
        } else {
            (header.base_timestamp_ms, -1)
        };
        let (bytes, base_offset) = (&bytes[records.clone()], header.base_offset);
        Records { bytes, left: *count as usize, base_offset, base_timestamp_ms, delta_mask, progress }
    }

    /// The first record that was not processed, if the batch was abandoned.
    pub fn gap(&self, has_outlived_poll: bool) -> Option<i64> {
        let processed = self.progress.abandoned_after(self.count, has_outlived_poll)?;
        self.iter().nth(processed as usize).map(|record| record.offset)
    }
}

impl Drop for Batch {
    #[inline]
    fn drop(&mut self) {
        self.lease.progress.note_drop();
    }
}

impl Batch {
    pub(super) fn new(lease: Arc<Lease>, notice: ReleaseNotice) -> Self {
        Self { lease, _notice: notice }
    }

    #[cfg(any(feature = "transactions", all(feature = "groups", feature = "std")))]
    pub(super) fn assignment_id(&self) -> u32 {
        self.lease.assignment_id
    }

    /// The topic's name.
    pub fn topic(&self) -> &str {
        self.lease.topic.as_deref().unwrap_or_default()
    }

    /// The partition.
    pub fn partition(&self) -> i32 {
        self.lease.partition
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.lease.count as usize
    }

    /// Whether there are no records, which is so only when [`is_end`](Self::is_end).
    pub fn is_empty(&self) -> bool {
        self.lease.count == 0
    }

    /// Whether this marks the end of the partition. Such batches come with `enable.partition.eof`.
    pub fn is_end(&self) -> bool {
        self.is_empty()
    }

    /// The offset from which to go on after this batch.
    pub fn next_offset(&self) -> i64 {
        self.lease.next_offset
    }

    /// The epoch of the leader that stored it.
    pub fn leader_epoch(&self) -> i32 {
        self.lease.header.leader_epoch
    }

    /// Whether the timestamps are the broker's time of append, rather than the producer's.
    pub fn has_append_time(&self) -> bool {
        self.lease.header.has_append_time()
    }

    /// In a share group, how often its records have been delivered to any member, counting this time. Otherwise 1.
    #[cfg(feature = "groups")]
    pub fn delivery_count(&self) -> u32 {
        self.lease.delivery_count.into()
    }

    /// The records, in order.
    #[inline]
    pub fn iter(&self) -> Records<'_> {
        self.lease.iter()
    }
}

/// A record's place in its batch.
#[cfg(all(feature = "groups", feature = "std"))]
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Bookmark(usize);

/// What a work queue needs to hand out a batch one record at a time.
#[cfg(all(feature = "groups", feature = "std"))]
impl Batch {
    /// Another hold on the same lease. It counts as finished once every hold is dropped.
    pub(crate) fn share(&self) -> Self {
        self.lease.progress.note_shared();
        Self { lease: self.lease.clone(), _notice: self._notice.clone() }
    }

    pub(crate) fn shared_topic(&self) -> Option<&Arc<str>> {
        self.lease.topic.as_ref()
    }

    /// The record at `at`, and the place of the next.
    #[inline]
    pub(crate) fn record_at(&self, at: Bookmark) -> (ConsumedRecord<'_>, Option<Bookmark>) {
        let all = self.iter();
        let mut rest = Records { bytes: &all.bytes[at.0..], ..all };
        let record = rest.next().expect("a bookmark is at a record that has been checked");
        (record, (!rest.bytes.is_empty()).then_some(Bookmark(all.bytes.len() - rest.bytes.len())))
    }
}

impl<'a> IntoIterator for &'a Batch {
    type Item = ConsumedRecord<'a>;
    type IntoIter = Records<'a>;

    #[inline]
    fn into_iter(self) -> Records<'a> {
        self.iter()
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (topic, partition, len, next) = (self.topic(), self.partition(), self.len(), self.next_offset());
        write!(f, "Batch({topic} partition {partition}: {len} records before offset {next})")
    }
}

/// The records of a [`Batch`].
#[derive(Debug, Clone)]
pub struct Records<'a> {
    bytes: &'a [u8],
    left: usize,
    base_offset: i64,
    base_timestamp_ms: i64,
    /// 0 where every record has the batch's timestamp.
    delta_mask: i64,
    progress: &'a Progress,
}

impl<'a> Iterator for Records<'a> {
    type Item = ConsumedRecord<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.progress.note_next(self.left);
        let Some(left) = self.left.checked_sub(1) else {
            self.progress.note_end();
            return None;
        };
        self.left = left;
        let raw = RawRecord::take(&mut self.bytes)?;
        Some(ConsumedRecord {
            offset: self.base_offset + raw.prefix.offset_delta,
            timestamp_ms: self.base_timestamp_ms.wrapping_add(raw.prefix.timestamp_delta & self.delta_mask),
            key: raw.key,
            value: raw.value,
            headers: raw.headers(),
        })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Records<'_> {}
