//! Where the jobs' records lie.
//!
//! Each is copied out of its batch, so that one job that stays unsettled does not hold the memory of a
//! thousand. A record for which there is no room stays in its batch.

use std::sync::Arc;
use std::vec::Vec;

use bytes::BytesMut;

use crate::consumer::{Arena, Batch, Bookmark};
use crate::error::{Error, ErrorKind};
use crate::plan::Residency;
use crate::record::{ConsumedRecord, RawRecord, Record, Topic};

/// How much of the last job's memory a smaller one may leave unused.
const MAX_EXCESS_BYTES: usize = 256;

/// A job's record, shared by the store, the window and the handler.
#[derive(Debug, Default)]
pub(super) struct Content {
    topic: Option<Arc<str>>,
    partition: i32,
    offset: i64,
    timestamp_ms: i64,
    pub has_append_time: bool,
    /// How often a share group has delivered it, or 1.
    pub delivery_count: u32,
    /// Starts with the key, value and headers, which take `copy_len`.
    copy: BytesMut,
    copy_len: u32,
    batch: Option<(Batch, Bookmark)>,
}

impl Content {
    pub fn topic(&self) -> &str {
        self.topic.as_deref().unwrap_or_default()
    }

    pub fn partition(&self) -> i32 {
        self.partition
    }

    pub fn offset(&self) -> i64 {
        self.offset
    }

    pub fn is_in(&self, topic: &str, partition: i32) -> bool {
        self.partition == partition && self.topic() == topic
    }

    #[inline]
    pub fn record(&self) -> ConsumedRecord<'_> {
        if let Some((batch, at)) = &self.batch {
            return batch.record_at(*at).0;
        }
        let raw =
            RawRecord::from_body(&self.copy[..self.copy_len as usize]).expect("the store has encoded it");
        ConsumedRecord {
            offset: self.offset,
            timestamp_ms: self.timestamp_ms,
            key: raw.key,
            value: raw.value,
            headers: raw.headers(),
        }
    }

    /// An error that names the job.
    pub fn error(&self, kind: ErrorKind) -> Error {
        let topic = self.topic.clone().unwrap_or_default();
        Error::from(kind).in_partition(&topic, self.partition).at_offset(Some(self.offset))
    }
}

/// The store keeps a reference to every content. One with no other reference is free again.
#[derive(Debug)]
pub(super) struct Store {
    space: Arena,
    vacant: Vec<Arc<Content>>,
    /// A vacant place that has kept its memory. A worker that drops each job before the next so needs no other.
    spare: Option<Arc<Content>>,
    lent: Vec<Arc<Content>>,
    max_jobs: usize,
}

impl Store {
    /// The heap that a job takes here beside its record.
    pub const JOB_COST_BYTES: usize = size_of::<Content>() + 4 * size_of::<usize>() + size_of::<BytesMut>();

    /// Places beyond `usual_jobs` are made only for an application that keeps many settled jobs.
    pub fn new(space_bytes: usize, usual_jobs: usize, max_jobs: usize, residency: Residency) -> Self {
        let mut vacant = Vec::with_capacity(max_jobs);
        vacant.resize_with(usual_jobs, Arc::default);
        let space = Arena::new(space_bytes, max_jobs, residency);
        Self { space, vacant, spare: None, lent: Vec::with_capacity(max_jobs), max_jobs }
    }

    pub fn is_full(&self) -> bool {
        self.lent.len() == self.max_jobs
    }

    /// Whether some job lies in its batch.
    pub fn holds_batches(&self) -> bool {
        self.lent.iter().any(|content| content.batch.is_some())
    }

    /// Whether [`reclaim`](Self::reclaim) would let go of a batch.
    pub fn can_release_batch(&self) -> bool {
        self.lent.iter().any(|content| content.batch.is_some() && Arc::strong_count(content) == 1)
    }

    /// Keeps `record`, which lies in `batch` at `at`. The caller has checked that the store is not full.
    pub fn add(&mut self, record: ConsumedRecord<'_>, batch: &Batch, at: Bookmark) -> Arc<Content> {
        let mut place = self.spare.take().or_else(|| self.vacant.pop()).unwrap_or_default();
        let content = Arc::get_mut(&mut place).expect("a vacant place has no other reference");
        if content.topic.as_ref().map(Arc::as_ptr) != batch.shared_topic().map(Arc::as_ptr) {
            content.topic = batch.shared_topic().cloned();
        }
        content.partition = batch.partition();
        content.offset = record.offset;
        content.timestamp_ms = record.timestamp_ms;
        content.has_append_time = batch.has_append_time();
        content.delivery_count = batch.delivery_count();
        if !self.copy(record, content) {
            content.batch = Some((batch.share(), at));
        }
        self.lent.push(place.clone());
        place
    }

    /// Takes back the memory of the jobs that are settled and dropped.
    pub fn reclaim(&mut self) {
        for index in (0..self.lent.len()).rev() {
            if Arc::strong_count(&self.lent[index]) > 1 {
                continue;
            }
            if self.spare.is_none() && self.lent[index].batch.is_none() {
                self.spare = Some(self.lent.swap_remove(index));
            } else if let Some(content) = Arc::get_mut(&mut self.lent[index]) {
                self.space.give(std::mem::take(&mut content.copy));
                content.batch = None;
                self.vacant.push(self.lent.swap_remove(index));
            }
        }
    }

    /// Encodes the key, value and headers as a batch does. False if there is no room.
    fn copy(&mut self, record: ConsumedRecord<'_>, content: &mut Content) -> bool {
        let ConsumedRecord { key, value, headers, .. } = record;
        let body = Record { key, value, headers, ..Record::to(Topic { index: 0, generation: 0 }) };
        let len = body.body_len();
        if !(len..=len + MAX_EXCESS_BYTES).contains(&content.copy.len()) {
            self.space.give(std::mem::take(&mut content.copy));
            content.copy = self.space.take(len..=len).unwrap_or_default();
        }
        content.copy_len = len as u32;
        content.copy.get_mut(..len).map(|space| body.encode_body(space)).is_some()
    }
}
