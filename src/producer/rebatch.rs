//! Moving records from one batch to others: late partitioning, splitting, and mending timestamps.
//!
//! A record leaves its source before it joins its target, so a move needs only a few spare blocks
//! however full the pool is. Only its prefix is rewritten.

use core::ops::Range;

use super::Producer;
use super::batch::{Batch, BatchId, Fate, Probe};
use super::clock::{NO_TIMESTAMP, Origin};
use super::layout::MOVE_BLOCKS;
use super::partition_queue::PartitionQueueId;
use super::queue::{Appender, Entry, Queue, Reserve};
use super::uplink::BLOCKS_PER_CUT;
use crate::cluster::TopicId;
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::record::{RawRecord, record_len};
use crate::status::Event;
use crate::time::Instant;
use crate::varint::Sink;

/// The most bytes partitioned in one turn, which keeps a turn short in a large budget.
const TURN_BYTES: usize = 1 << 20;

/// The first record of a batch, copied to the scratch space.
struct Lifted {
    entry: Entry,
    wanted_partition: Option<i32>,
    body: Range<usize>,
}

impl Queue {
    /// Copies the first record of `batch` to the scratch space, and returns its size.
    pub(super) fn copy_first_record(&mut self, batch: BatchId) -> Option<usize> {
        let records = self.batches[batch].records;
        let mut start = [0; 5];
        let available = self.pool.copy(records, &mut start);
        let len = record_len(&start[..available])?;
        Some(self.pool.copy(records, &mut self.scratch[..len]))
    }

    fn lift(&mut self, source: BatchId) -> Option<Lifted> {
        let len = self.copy_first_record(source)?;
        let record = RawRecord::first_in(&self.scratch[..len])?;
        let batch = &self.batches[source];
        let origin = batch.origins.peek(&self.pool, batch.count);
        let mut timestamp_ms = batch.base_timestamp_ms.wrapping_add(record.prefix.timestamp_delta);
        if origin == Origin::Clock {
            timestamp_ms =
                timestamp_ms.wrapping_add(self.clock.offset_ms.wrapping_sub(batch.origins.offset_ms));
        }
        let (body_len, token) = (record.body_len(), batch.tokens.peek(&self.pool));
        Some(Lifted {
            entry: Entry { timestamp_ms, origin, body_len, token, wanted_partition: None },
            wanted_partition: Some(record.prefix.offset_delta as i32).filter(|&partition| partition >= 0),
            body: len - body_len..len,
        })
    }

    /// Takes the lifted record out of `source` and adds it to `target`, which has room for it.
    fn transfer(&mut self, source: BatchId, target: BatchId, lifted: Lifted) {
        let from = &mut self.batches[source];
        self.pool.pop(&mut from.records, lifted.body.end);
        from.tokens.pop(&mut self.pool);
        from.origins.pop(&mut self.pool, from.count);
        let entry = lifted.entry;
        from.count -= 1;
        if let Some((prefix, len)) = self.fit(target, &entry, usize::MAX) {
            let blocks = self.blocks_needed(target, len, &entry);
            let mut sink = Appender(&mut self.pool, &mut self.batches[target].records);
            prefix.encode(entry.body_len, &mut sink);
            sink.put(&self.scratch[lifted.body]);
            self.count_in(target, &entry, blocks);
        }
        if self.batches[source].count == 0 {
            self.finish(source, Fate::Sent);
        }
    }

    /// Adds an empty batch to `partition_queue` for records of `source`. It is as old as they are.
    fn add_target(
        &mut self,
        source: BatchId,
        partition_queue: PartitionQueueId,
        share: u16,
        first: &Entry,
    ) -> BatchId {
        let batch = self.batch_for(partition_queue, first, self.batches[source].created, share);
        let id = self.add_batch(batch, Some(source));
        self.batches[id].is_due = true;
        id
    }
}

impl Producer {
    /// Gives the records that waited for `topic`'s partition count to their partitions. False if some
    /// must wait for room.
    pub(super) fn partition_waiting(&mut self, topic: TopicId, now: Instant) -> bool {
        let mut moved_bytes = 0;
        while let Some(source) = self.queue.partition_queues[topic.0.into()].batches.first() {
            if moved_bytes >= TURN_BYTES {
                self.cluster.wake();
                return false;
            }
            // Records grow as they move, and must leave half of what is kept free for cutting.
            let kept_blocks = if moved_bytes > 0 { self.cutting_blocks() / 2 } else { 0 };
            if !self.queue.has_room(MOVE_BLOCKS + kept_blocks, 1, self.settings.split_reserve) {
                return false;
            }
            let Some(lifted) = self.queue.lift(source) else { return true };
            moved_bytes += lifted.body.end;
            let key = RawRecord::first_in(&self.queue.scratch).and_then(|record| record.key);
            let partition = self.keyed_partition(topic, lifted.wanted_partition, key, lifted.entry.token);
            match self.queue_for(topic, partition, &lifted.entry, now) {
                Ok(partition_queue) => {
                    let target = self.target_in(partition_queue, source, &lifted.entry);
                    self.queue.transfer(source, target, lifted);
                    self.queue.wake(partition_queue);
                }
                Err(_) => self.fail_lifted(topic, source, lifted, partition),
            }
        }
        true
    }

    fn target_in(&mut self, partition_queue: PartitionQueueId, source: BatchId, entry: &Entry) -> BatchId {
        let max_bytes = self.topics[self.queue.partition_queues[partition_queue].topic].batch_bytes;
        let created = self.queue.batches[source].created;
        match self.queue.open_batch(partition_queue) {
            Some(open)
                if self.queue.fit(open, entry, max_bytes).is_some()
                    && (created.millis_since(self.queue.batches[open].created) <= self.settings.open_ms
                        || self.uplink.covers(created)) =>
            {
                return open;
            }
            Some(full) => self.queue.seal(full),
            None => {}
        }
        self.queue.add_target(source, partition_queue, self.share_of(partition_queue), entry)
    }

    /// Fails one waiting record, whose partition turns out not to exist.
    fn fail_lifted(&mut self, topic: TopicId, source: BatchId, mut lifted: Lifted, partition: Option<i32>) {
        lifted.entry.wanted_partition = Some(partition.unwrap_or(-1));
        let target = self.queue.add_target(source, topic.0.into(), 0, &lifted.entry);
        self.queue.transfer(source, target, lifted);
        self.queue.fail(target, ErrorKind::UnknownPartition { count: self.cluster.topics[topic].count });
    }

    /// Whether `id` holds a timestamp of ours that must be corrected or left out before it is sent.
    pub(super) fn has_wrong_stamps(&self, id: BatchId) -> bool {
        let Batch { partition_queue, origins, .. } = &self.queue.batches[id];
        let refused = self.topics[self.queue.partition_queues[*partition_queue].topic].refused_timestamps;
        origins.has_ours()
            && (origins.offset_ms != self.queue.clock.offset_ms || !refused.admits(origins.earliest_ms))
    }

    /// Takes away a timestamp of ours that would cost `topic` the record.
    pub(super) fn drop_wrong_stamp(&mut self, topic: TopicId, entry: &mut Entry) {
        if entry.origin == Origin::Caller || self.topics[topic].refused_timestamps.admits(entry.timestamp_ms)
        {
            return;
        }
        if !core::mem::replace(&mut self.queue.clock.has_complained, true) {
            let error = Error::from(ErrorKind::WrongClock).in_topic(&self.cluster.topics[topic].name);
            self.cluster.raise(Event::Error(error));
        }
        entry.timestamp_ms = NO_TIMESTAMP;
        entry.origin = Origin::Caller;
    }

    fn lift_to_send(&mut self, source: BatchId, topic: TopicId) -> Option<Lifted> {
        let mut lifted = self.queue.lift(source)?;
        self.drop_wrong_stamp(topic, &mut lifted.entry);
        Some(lifted)
    }

    /// Moves up to `max_bytes` from the start of `source` into a new batch in front of it.
    pub(super) fn split_off(&mut self, source: BatchId, max_bytes: usize) -> Option<BatchId> {
        let Batch { partition_queue, share, .. } = self.queue.batches[source];
        let topic = self.queue.partition_queues[partition_queue].topic;
        let reserve = self.reserve_for_split(source)?;
        if let Err(kind) = self.queue.decompress(source) {
            self.fail_sent(source, kind);
            return None;
        }
        self.queue.abandon_probe(source);
        let mut lifted = self.lift_to_send(source, topic)?;
        let id = self.queue.add_target(source, partition_queue, share, &lifted.entry);
        let Ok([from, piece]) = self.queue.batches.get_disjoint_mut([source as usize, id as usize]) else {
            return None;
        };
        piece.inherit(from);
        loop {
            let is_last = self.queue.batches[source].count == 1;
            self.queue.transfer(source, id, lifted);
            if is_last {
                return Some(id);
            }
            if !self.queue.has_room(MOVE_BLOCKS, 0, reserve) {
                break;
            }
            lifted = self.lift_to_send(source, topic)?;
            if self.queue.fit(id, &lifted.entry, max_bytes).is_none() {
                break;
            }
        }
        self.queue.batches[source].needs_rebatch = true;
        for part in [source, id] {
            let part = &mut self.queue.batches[part];
            if part.sequence.is_some() && part.probe == Probe::No {
                part.probe = Probe::Yes;
            }
        }
        Some(id)
    }

    /// The space that a split of `source` must leave free, or `None` if it cannot start now.
    fn reserve_for_split(&mut self, source: BatchId) -> Option<Reserve> {
        let partition_queue = self.queue.batches[source].partition_queue;
        // One partition queue at a time may use the reserve, so that two cannot each hold half of it. A partition queue with
        // a piece in flight does not need it.
        let may_use_reserve = self.queue.partition_queues[partition_queue].in_flight == 0
            && self.splitter.is_none_or(|other| other == partition_queue || !self.is_splitting(other));
        let reserve = if may_use_reserve { Reserve::default() } else { self.settings.split_reserve };
        // With less room than a whole piece needs, it would be one record, and mostly framing.
        let blocks = MOVE_BLOCKS + if may_use_reserve { 0 } else { BLOCKS_PER_CUT };
        if self.queue.has_room(blocks, 1, reserve) {
            if may_use_reserve {
                self.splitter = Some(partition_queue);
            }
            return Some(reserve);
        }
        // With the reserve spent and nothing left to free any, waiting would never end.
        if may_use_reserve && self.batches_in_flight == 0 && self.queue.reports.first().is_none() {
            // A smaller transaction leaves the room.
            #[cfg(all(feature = "spool", feature = "transactions"))]
            if self.queue.uncommitted.is_some_and(|list| list.first().is_some()) {
                self.fail_sent(source, ErrorKind::Transaction(crate::error::TransactionError::Aborted));
                return None;
            }
            let code = Some(self.queue.partition_queues[partition_queue].last_refusal)
                .filter(|&code| code != ErrorCode::NONE);
            self.fail_sent(source, ErrorKind::Broker(code.unwrap_or(ErrorCode::MESSAGE_TOO_LARGE)));
        }
        None
    }

    fn is_splitting(&self, partition_queue: PartitionQueueId) -> bool {
        let batches = &self.queue.batches;
        self.queue.partition_queues[partition_queue]
            .batches
            .iter(batches)
            .any(|id| batches[id].is_unsendable())
    }
}
