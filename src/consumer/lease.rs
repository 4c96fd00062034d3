//! Batches that the application holds, and how their memory comes back.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::ops::Range;
use core::sync::atomic::{AtomicBool, Ordering, fence};
use core::task::Waker;

use bytes::BytesMut;

use crate::record::{BatchHeader, ConsumedRecord, RawRecord};

/// Consecutive records of one partition.
///
/// It does not borrow the consumer, which can go on polling, and it can move to another thread. It
/// holds part of the consumer's budget until it is dropped: a consumer whose space is all held
/// delivers nothing more until some is released.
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
    /// Whether `bytes` came from the expansion space.
    pub is_expanded: bool,
    /// Where the records are in `bytes`. They have been checked.
    pub records: Range<usize>,
    pub count: u32,
    pub next_offset: i64,
    /// The position before it, and the partition's tenure, which say what may be committed.
    pub start_offset: i64,
    pub tenure: u32,
    /// Whether the application has iterated over it to the end.
    pub is_read: AtomicBool,
}

impl Lease {
    pub fn empty() -> Self {
        let (header, bytes) = (BatchHeader::EMPTY, BytesMut::new());
        Self {
            topic: None,
            partition: 0,
            header,
            bytes,
            is_expanded: false,
            records: 0..0,
            count: 0,
            next_offset: 0,
            start_offset: 0,
            tenure: 0,
            is_read: AtomicBool::new(false),
        }
    }
}

impl Batch {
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

    /// Whether the timestamps are the broker's time of append, rather than the producer's.
    pub fn has_append_time(&self) -> bool {
        self.lease.header.has_append_time()
    }

    /// The records, in order.
    #[inline]
    pub fn iter(&self) -> Records<'_> {
        let Lease { header, bytes, records, count, is_read, .. } = &*self.lease;
        let (base_timestamp_ms, delta_mask) = if header.has_append_time() {
            (header.max_timestamp_ms, 0)
        } else {
            (header.base_timestamp_ms, -1)
        };
        let (bytes, base_offset) = (&bytes[records.clone()], header.base_offset);
        Records { bytes, left: *count as usize, base_offset, base_timestamp_ms, delta_mask, is_read }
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
        self.lease.is_read.store(true, Ordering::Relaxed);
        Self { lease: self.lease.clone(), _notice: ReleaseNotice(self._notice.0.clone()) }
    }

    pub(super) fn tenure(&self) -> u32 {
        self.lease.tenure
    }

    /// The record at `at`, and the place of the next.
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
    is_read: &'a AtomicBool,
}

impl<'a> Iterator for Records<'a> {
    type Item = ConsumedRecord<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let Some(left) = self.left.checked_sub(1) else {
            self.is_read.store(true, Ordering::Relaxed);
            return None;
        };
        self.left = left;
        let raw = match RawRecord::split_usual(self.bytes) {
            Some((raw, rest)) => {
                self.bytes = rest;
                raw
            }
            None => RawRecord::take(&mut self.bytes)?,
        };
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

#[derive(Debug)]
struct Release {
    is_awaited: AtomicBool,
    waker: Waker,
}

/// Wakes a consumer that can do nothing until a batch is dropped.
struct ReleaseNotice(Arc<Release>);

impl Drop for ReleaseNotice {
    fn drop(&mut self) {
        // Pairs with the fence in `await_release`: one side or the other sees the release.
        fence(Ordering::SeqCst);
        if self.0.is_awaited.load(Ordering::Relaxed) && self.0.is_awaited.swap(false, Ordering::Relaxed) {
            self.0.waker.wake_by_ref();
        }
    }
}

/// The consumer keeps a reference to every lease. One with no other reference is free again.
#[derive(Debug)]
pub(super) struct Leases {
    vacant: Vec<Arc<Lease>>,
    lent: Vec<Arc<Lease>>,
    release: Arc<Release>,
}

impl Leases {
    /// The heap that one lease takes.
    pub const COST_BYTES: usize = size_of::<Lease>() + 4 * size_of::<usize>();

    pub fn new(count: usize) -> Self {
        Self {
            vacant: (0..count).map(|_| Arc::new(Lease::empty())).collect(),
            lent: Vec::with_capacity(count),
            release: Arc::new(Release { is_awaited: AtomicBool::new(false), waker: Waker::noop().clone() }),
        }
    }

    pub fn set_waker(&mut self, waker: Waker) {
        self.release = Arc::new(Release { is_awaited: AtomicBool::new(false), waker });
    }

    pub fn has_vacancy(&self) -> bool {
        !self.vacant.is_empty()
    }

    /// The caller has checked for a vacancy.
    pub fn lend(&mut self, lease: Lease) -> Option<Batch> {
        let mut slot = self.vacant.pop()?;
        *Arc::get_mut(&mut slot)? = lease;
        self.lent.push(slot.clone());
        Some(Batch { lease: slot, _notice: ReleaseNotice(self.release.clone()) })
    }

    /// Hands each dropped batch's lease to `recover`. One that was not read to its end stays on the
    /// list as unfinished until the application has `moved_on`.
    pub fn reclaim(&mut self, moved_on: bool, mut recover: impl FnMut(&mut Lease)) {
        for index in (0..self.lent.len()).rev() {
            if Arc::strong_count(&self.lent[index]) == 1
                && let Some(lease) = Arc::get_mut(&mut self.lent[index])
            {
                let is_finished = moved_on || lease.count == 0 || *lease.is_read.get_mut();
                if is_finished || !lease.bytes.is_empty() {
                    recover(lease);
                }
                if is_finished {
                    self.vacant.push(self.lent.swap_remove(index));
                }
            }
        }
    }

    /// The leases whose records must not be committed yet.
    #[cfg(feature = "groups")]
    pub fn unfinished(&self) -> impl Iterator<Item = &Lease> {
        let is_unfinished =
            |lease: &&Arc<Lease>| Arc::strong_count(lease) > 1 || !lease.is_read.load(Ordering::Relaxed);
        self.lent.iter().filter(is_unfinished).map(|lease| &**lease).filter(|lease| lease.count > 0)
    }

    /// Asks for the waker at the next release. True if there is one to reclaim already.
    pub fn await_release(&self) -> bool {
        self.release.is_awaited.store(true, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        let is_released = self
            .lent
            .iter()
            .any(|lease| Arc::strong_count(lease) == 1 && (lease.count == 0 || !lease.bytes.is_empty()));
        if is_released {
            self.release.is_awaited.store(false, Ordering::Relaxed);
        }
        is_released
    }
}
