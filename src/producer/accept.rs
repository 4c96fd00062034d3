//! `produce`: choosing a record's partition queue and copying it into the partition queue's open batch.

use super::Producer;
use super::batch::{BatchId, State};
use super::clock::Origin;
use super::partition_queue::PartitionQueueId;
use super::queue::{Entry, Refusal};
use crate::cluster::{BrokerId, TopicId};
use crate::error::ProduceError;
use crate::partitioner::Partitioner;
use crate::record::{HEADER_BYTES, Prefix, Record, Topic};
use crate::time::{Instant, Now};

/// The longest prefix that a batch's first record has, even while it carries a partition number.
const FIRST_PREFIX_BYTES: usize = 12;
/// How many partitions are tried in search of one whose leader is up.
pub(super) const SPREAD_ATTEMPTS: u32 = 32;

/// The batch that a record went to whose partition did not depend on its key. It spares those like it the
/// search, until a turn or a new batch may have changed the answer.
#[derive(Debug, Clone, Copy)]
pub(super) struct Choice {
    topic: Topic,
    partition: Option<i32>,
    takes_keys: bool,
    batch: BatchId,
}

impl Choice {
    #[inline(always)]
    fn holds_for(self, record: &Record<'_>) -> bool {
        self.topic == record.topic
            && self.partition == record.partition
            && (self.takes_keys || record.key.is_none())
    }
}

impl Producer {
    /// Copies `record` into the queue, whole or not at all. It never blocks and does no I/O.
    ///
    /// An accepted record gets exactly one [`Report`](crate::Report). It is accepted even if no broker
    /// has ever been reached.
    #[inline]
    pub fn produce(&mut self, record: Record<'_>, now: Now) -> Result<(), ProduceError> {
        self.produce_borrowed(&record, now)
    }

    #[inline(never)]
    pub(crate) fn produce_borrowed(&mut self, record: &Record<'_>, now: Now) -> Result<(), ProduceError> {
        self.check_timestamp(record)?;
        let (topic, entry) = self.entry_for(record, Origin::of(record), now)?;
        self.accept(topic, record, entry, now.instant)
    }

    /// Lets records carry timestamps from before 1970, as a copy of a topic that has some must. Kafka
    /// stores them, but Java clients cannot write them, and a broker cannot compact or recompress them.
    pub fn allow_negative_timestamps(&mut self) {
        self.settings.min_timestamp_ms = i64::MIN;
    }

    #[inline(always)]
    pub(super) fn check_timestamp(&self, record: &Record<'_>) -> Result<(), ProduceError> {
        if record.timestamp_ms.is_some_and(|timestamp_ms| timestamp_ms < self.settings.min_timestamp_ms) {
            return Err(ProduceError::InvalidTimestamp);
        }
        Ok(())
    }

    /// Tells the producer the wall clock's time between records, so that those which wait are corrected
    /// if the clock has been set since they were stamped.
    pub fn note_time(&mut self, now: Now) {
        self.timestamp_at(now);
    }

    /// The timestamp for a record that is produced `now`.
    #[inline(always)]
    pub(super) fn timestamp_at(&mut self, now: Now) -> i64 {
        if !self.queue.clock.is_stepped(now) {
            return now.unix_ms;
        }
        if self.queue.step_clock(now) && !self.queue.woken.is_empty() {
            self.cluster.wake();
        }
        self.queue.clock.at(now.instant)
    }

    #[inline(always)]
    pub(super) fn accept(
        &mut self,
        topic: TopicId,
        record: &Record<'_>,
        mut entry: Entry,
        now: Instant,
    ) -> Result<(), ProduceError> {
        #[cfg(feature = "transactions")]
        if let Some(transaction) = &self.transaction {
            transaction.admit()?;
        }
        let (chosen, open) = match self.last_choice {
            Some(last) if last.holds_for(record) => (None, Some(last.batch)),
            _ => {
                let partition_queue = self.accepting_queue(topic, record, &mut entry, now)?;
                let open = self.queue.open_batch(partition_queue);
                self.remember_choice(topic, record, &entry, open);
                (Some(partition_queue), open)
            }
        };
        if let Some(batch) = open
            && self.join(batch, topic, record, &entry, now).is_some()
        {
            return Ok(());
        }
        self.enqueue(chosen, topic, record, entry, now)
    }

    #[inline(always)]
    fn remember_choice(&mut self, topic: TopicId, record: &Record<'_>, entry: &Entry, open: Option<BatchId>) {
        let is_single = self.cluster.topics[topic].count == 1;
        let takes_keys = record.partition.is_some() || is_single;
        let is_sticky = record.key.is_none() && self.settings.sticky_linger_ms > 0;
        let is_custom = matches!(self.settings.partitioner, Partitioner::Custom(_));
        if (record.partition.is_some() || ((is_single || is_sticky) && !is_custom))
            && entry.wanted_partition.is_none()
        {
            let Record { topic, partition, .. } = *record;
            self.last_choice = open.map(|batch| Choice { topic, partition, takes_keys, batch });
        }
    }

    /// Refuses a record that no state of the queue would accept.
    #[inline(always)]
    pub(super) fn entry_for(
        &mut self,
        record: &Record<'_>,
        origin: Origin,
        now: Now,
    ) -> Result<(TopicId, Entry), ProduceError> {
        let topic = self.topic_id(record.topic)?;
        let body_len = record.body_len();
        let size_bytes = body_len.saturating_add(HEADER_BYTES + FIRST_PREFIX_BYTES);
        if size_bytes > self.settings.plan.max_batch_bytes {
            return Err(ProduceError::TooLarge {
                size_bytes,
                max_bytes: self.settings.plan.max_batch_bytes as u32,
            });
        }
        let timestamp_ms = record.timestamp_ms.unwrap_or_else(|| self.timestamp_at(now));
        Ok((topic, Entry { timestamp_ms, origin, body_len, token: record.token, wanted_partition: None }))
    }

    /// The way of nearly every record: it lies in one piece behind the last of an open batch, and does not fill it.
    #[inline(always)]
    fn join(
        &mut self,
        id: BatchId,
        topic: TopicId,
        record: &Record<'_>,
        entry: &Entry,
        now: Instant,
    ) -> Option<()> {
        let queue = &mut self.queue;
        let batch = &queue.batches[id];
        let prefix = batch.prefix_for(entry).pack(entry.body_len)?;
        let len = prefix.len + entry.body_len;
        let is_usual = matches!(batch.state, State::Open)
            && HEADER_BYTES + batch.records.len() + len <= self.topics[topic].batch_bytes
            && batch.count + 1 < queue.max_batch_records
            && queue.records < self.settings.max_queued_records
            && now.millis_since(batch.created) <= self.settings.open_ms
            && batch.origins.are_all(entry.origin)
            && (batch.tokens.cost(entry.token) == 0 || queue.pool.room(batch.tokens.irregular) > 0);
        if !is_usual {
            return None;
        }
        if len > queue.pool.room(batch.records) {
            queue.lengthen(id, len, self.reserve)?;
        }
        let batch = &mut queue.batches[id];
        batch.count += 1;
        batch.max_timestamp_ms = batch.max_timestamp_ms.max(entry.timestamp_ms);
        batch.tokens.push(&mut queue.pool, entry.token);
        queue.records += 1;
        record.encode_body(prefix.put(queue.pool.grow(&mut batch.records, len)));
        Some(())
    }

    /// The way of any record. Its partition queue is found here, unless it has been `chosen`.
    #[inline(never)]
    pub(super) fn enqueue(
        &mut self,
        chosen: Option<PartitionQueueId>,
        topic: TopicId,
        record: &Record<'_>,
        mut entry: Entry,
        now: Instant,
    ) -> Result<(), ProduceError> {
        self.last_choice = None;
        let partition_queue = match chosen {
            Some(partition_queue) => partition_queue,
            None => self.accepting_queue(topic, record, &mut entry, now)?,
        };
        let entry = &entry;
        let placed = match self.queue.records < self.settings.max_queued_records {
            true => self.place(partition_queue, topic, entry, now),
            false => Err(Refusal::Full),
        };
        let (batch, prefix, len, blocks) =
            placed.map_err(|refusal| self.refuse(partition_queue, refusal, now))?;

        let records = &mut self.queue.batches[batch].records;
        let (mut space, is_in_place) = match self.queue.pool.extend(records, len) {
            Some(space) => (space, true),
            None => (&mut self.queue.scratch[..len], false),
        };
        prefix.encode(entry.body_len, &mut space);
        record.encode_body(space);
        if !is_in_place {
            self.queue.pool.append(records, &self.queue.scratch[..len]);
        }
        self.queue.count_in(batch, entry, blocks);
        self.queue.records += 1;
        if self.queue.batches[batch].count == self.queue.max_batch_records {
            // The batch has been sealed, so keyless records move on, as they do from one that is full of bytes.
            if self.queue_of(topic, self.topics[topic].sticky) == Some(partition_queue) {
                self.topics[topic].sticky_until = Instant::PAST;
            }
            self.cluster.wake();
        }
        Ok(())
    }

    /// The partition queue for a new record. Once some records wait for partitions, later ones wait behind them.
    #[inline(always)]
    fn accepting_queue(
        &mut self,
        topic: TopicId,
        record: &Record<'_>,
        entry: &mut Entry,
        now: Instant,
    ) -> Result<PartitionQueueId, ProduceError> {
        let (count, waiting) = (self.cluster.topics[topic].count, topic.0.into());
        if count > 0 && self.queue.partition_queues[topic.0.into()].batches.first().is_none() {
            let chosen = self.keyed_partition(topic, record.partition, record.key, record.token);
            return self.queue_for(topic, chosen, entry, now);
        }
        match record.partition {
            Some(partition @ ..0) => Err(ProduceError::UnknownPartition { partition, count }),
            wanted => {
                entry.wanted_partition = Some(wanted.unwrap_or(-1));
                Ok(waiting)
            }
        }
    }

    #[inline(always)]
    pub(super) fn keyed_partition(
        &self,
        topic: TopicId,
        wanted: Option<i32>,
        key: Option<&[u8]>,
        token: u64,
    ) -> Option<i32> {
        if wanted.is_some() {
            return wanted;
        }
        let state = &self.cluster.topics[topic];
        #[cfg(feature = "spool")]
        let token = self.own_tokens.get(token as usize).copied().unwrap_or(token);
        self.settings.partitioner.partition(&state.name, key, state.count, token)
    }

    /// The partition queue of `partition`, or of the one that keyless records are going to.
    #[inline(always)]
    pub(super) fn queue_for(
        &mut self,
        topic: TopicId,
        partition: Option<i32>,
        entry: &Entry,
        now: Instant,
    ) -> Result<PartitionQueueId, ProduceError> {
        let partition = partition.unwrap_or_else(|| self.sticky_partition(topic, entry, now));
        self.queue_of(topic, partition).ok_or_else(|| {
            // The topic may have grown.
            self.cluster.want_topic(topic);
            ProduceError::UnknownPartition { partition, count: self.cluster.topics[topic].count }
        })
    }

    #[inline(always)]
    fn sticky_partition(&mut self, topic: TopicId, entry: &Entry, now: Instant) -> i32 {
        if self.cluster.topics[topic].count == 1 {
            return 0;
        }
        let state = &self.topics[topic];
        let partition_queue =
            self.queue_of(topic, state.sticky).filter(|_| self.settings.sticky_linger_ms > 0);
        let stays =
            partition_queue.is_some_and(|partition_queue| match self.queue.open_batch(partition_queue) {
                Some(batch) if self.queue.fit(batch, entry, state.batch_bytes).is_none() => false,
                Some(_) => now < state.sticky_until || self.is_reachable(topic, state.sticky),
                None => now < state.sticky_until,
            });
        if !stays {
            self.move_sticky_partition(topic, now);
        }
        self.topics[topic].sticky
    }

    fn move_sticky_partition(&mut self, topic: TopicId, now: Instant) {
        let count = self.cluster.topics[topic].count;
        let current = self.topics[topic].sticky;
        let start = u32::try_from(current).unwrap_or_else(|_| self.cluster.random().below(count));
        let after = |steps: u32| ((start + steps) % count) as i32;
        let reachable =
            (1..=SPREAD_ATTEMPTS).map(after).find(|&partition| self.is_reachable(topic, partition));
        let state = &mut self.topics[topic];
        state.sticky = reachable.unwrap_or(after(1));
        state.sticky_until = now + self.settings.sticky_linger_ms;
    }

    pub(super) fn is_reachable(&self, topic: TopicId, partition: i32) -> bool {
        self.cluster.topics.route(topic, partition).leader.is_some_and(|leader| !self.cluster.is_down(leader))
    }

    /// Finds room for `entry` in `partition_queue`: its batch, its prefix and size there, and the blocks that it takes.
    #[inline(always)]
    fn place(
        &mut self,
        partition_queue: PartitionQueueId,
        topic: TopicId,
        entry: &Entry,
        now: Instant,
    ) -> Result<(BatchId, Prefix, usize, usize), Refusal> {
        if let Some(batch) = self.queue.open_batch(partition_queue)
            && let Some((prefix, len)) = self.queue.fit(batch, entry, self.topics[topic].batch_bytes)
            && (now.millis_since(self.queue.batches[batch].created) <= self.settings.open_ms
                || self.uplink.covers(now))
        {
            let blocks = self.queue.blocks_needed(batch, len, entry);
            if blocks > 0 {
                self.queue.admit(self.queue.batches[batch].share, blocks, 0, self.reserve)?;
            }
            return Ok((batch, prefix, len, blocks));
        }
        self.place_in_new_batch(partition_queue, entry, now)
    }

    #[inline(never)]
    fn place_in_new_batch(
        &mut self,
        partition_queue: PartitionQueueId,
        entry: &Entry,
        now: Instant,
    ) -> Result<(BatchId, Prefix, usize, usize), Refusal> {
        if let Some(full) = self.queue.open_batch(partition_queue) {
            self.queue.seal(full);
            self.cluster.wake();
        }
        let prefix = Prefix { timestamp_delta: 0, offset_delta: entry.wanted_partition.unwrap_or(0).into() };
        let len = prefix.record_len(entry.body_len);
        let (blocks, share) = (len.div_ceil(self.queue.pool.block_bytes()), self.share_of(partition_queue));
        self.queue.admit(share, blocks, 1, self.reserve)?;
        self.cluster.wake_by(now + self.settings.linger_ms);
        let batch = self.queue.batch_for(partition_queue, entry, now, share);
        Ok((self.queue.add_batch(batch, None), prefix, len, blocks))
    }

    pub(super) fn share_of(&self, partition_queue: PartitionQueueId) -> u16 {
        let partition_queue = &self.queue.partition_queues[partition_queue];
        self.cluster
            .topics
            .route(partition_queue.topic, partition_queue.partition)
            .leader
            .unwrap_or(BrokerId::BOOTSTRAP)
            .0
    }

    #[cold]
    fn refuse(&mut self, partition_queue: PartitionQueueId, refusal: Refusal, now: Instant) -> ProduceError {
        let (topic, partition) = (
            self.queue.partition_queues[partition_queue].topic,
            self.queue.partition_queues[partition_queue].partition,
        );
        if refusal == Refusal::OverShare && partition >= 0 && partition == self.topics[topic].sticky {
            self.move_sticky_partition(topic, now);
        }
        // With nothing on its way out, no room would come of lingering.
        if self.leaders[BrokerId(self.share_of(partition_queue))].pace.requests() == 0 {
            self.end_linger();
        }
        ProduceError::QueueFull
    }
}
