//! From partition queues to requests: routing, choosing each partition queue's next batch, numbering it and sending it.

use super::Producer;
use super::batch::{Batch, BatchId, State};
use super::layout::BATCH_FRAMING_BYTES;
use super::partition_queue::{PartitionQueueId, PartitionQueueList};
use crate::cluster::{BrokerId, CONTROL_BLOCK_BYTES, ConnectionId, Role};
use crate::codec::Compression;
use crate::config::Acks;
use crate::connection::{Call, Owner, ProducerCall};
use crate::error::{ErrorCode, ErrorKind};
use crate::network::Io;
use crate::record::{BatchHeader, HEADER_BYTES, ProducerSequence};
use crate::time::Instant;
use crate::wire::{Api, requests};

/// What a topic adds to a request beside its name.
pub(super) const TOPIC_FRAMING_BYTES: usize = 24;
/// A request's header with the longest client id, its fixed fields, and the ends of its two chains.
const REQUEST_BLOCKS: usize = 4;
const ZSTD_SINCE: u8 = 7;

impl Producer {
    /// Sorts the woken partition queues onto their leaders' ready lists, or parks them.
    pub(super) fn route_partition_queues(&mut self, now: Instant) {
        self.waitlist.release(&mut self.queue.partition_queues, &mut self.queue.woken, now);
        while let Some(id) = self.queue.woken.pop(&mut self.queue.partition_queues) {
            let partition_queue = &self.queue.partition_queues[id];
            let (topic, partition, retry_at) =
                (partition_queue.topic, partition_queue.partition, partition_queue.retry_at);
            let count = self.cluster.topics[topic].count;
            if partition_queue.batches.first().is_none() {
                continue;
            }
            match self.cluster.topics.route(topic, partition).leader {
                _ if now < retry_at => self.waitlist.park(&mut self.queue.partition_queues, id, retry_at),
                Some(leader) if self.next_batch(id).is_some() => {
                    self.leaders[leader].ready.push(&mut self.queue.partition_queues, id);
                }
                // An answer or the end of its linger wakes it again.
                Some(_) => {}
                None if partition < 0 && count > 0 => {
                    if !self.partition_waiting(topic, now) {
                        self.waitlist.await_room(&mut self.queue.partition_queues, id);
                    }
                }
                None if partition >= count as i32 && self.next_batch(id).is_some() => {
                    self.queue.fail_all(ErrorKind::UnknownPartition { count }, |_, batch| {
                        batch.partition_queue == id
                    });
                }
                None => {
                    let mut due = self.cluster.next_question(topic);
                    if now >= due {
                        self.cluster.want_leader(topic, partition);
                        due = Instant::NEVER;
                    }
                    self.waitlist.park(&mut self.queue.partition_queues, id, due);
                }
            }
        }
        self.cluster.wake_by(self.waitlist.due_at());
    }

    /// The batch that `partition_queue` may send now.
    pub(super) fn next_batch(&self, partition_queue: PartitionQueueId) -> Option<BatchId> {
        let partition_queue = &self.queue.partition_queues[partition_queue];
        // The window runs from the oldest unreported batch, which keeps that one among the five
        // that the broker remembers. After any failure it is 1, so the partition queue drains first.
        let window = if partition_queue.is_confirmed && !partition_queue.needs_restart() {
            self.settings.window
        } else {
            1
        };
        if usize::from(partition_queue.in_flight) >= window {
            return None;
        }
        let batches = &self.queue.batches;
        let id = partition_queue.batches.iter(batches).take(window).find(|&id| batches[id].is_waiting())?;
        let batch = &batches[id];
        // Pieces go one at a time, so that a refused one is split before the rest is.
        let is_alone = batch.piece_bytes == 0 || partition_queue.in_flight == 0;
        ((batch.state == State::Sealed || batch.is_due) && is_alone).then_some(id)
    }

    /// Sends `leader` as many requests as its window and its socket take.
    pub(super) fn send_to(&mut self, leader: BrokerId, io: &mut Io<'_>) {
        while !self.leaders[leader].ready.is_empty() && self.has_window(leader) && !self.is_held_back() {
            let Some(connection) = self.cluster.connection_to(leader, Role::Control, io) else { return };
            let version = self.cluster.data_version(connection, Api::Produce).and_then(|version| {
                let is_too_old = self.queue.codec == Compression::Zstd && version < ZSTD_SINCE;
                if is_too_old {
                    Err(ErrorKind::Broker(ErrorCode::UNSUPPORTED_COMPRESSION_TYPE))
                } else {
                    Ok(version)
                }
            });
            #[cfg(feature = "transactions")]
            let version = version.map(|version| self.produce_version(version));
            match version {
                Ok(version) if self.choose_batches(connection, version, io) => {
                    self.send_chosen(connection, version, io)
                }
                Ok(_) => return,
                Err(kind) => self.refuse_ready(leader, kind, io.now),
            }
        }
    }

    fn has_window(&self, leader: BrokerId) -> bool {
        let pace = &self.leaders[leader].pace;
        pace.requests() == 0
            || (pace.requests() < self.settings.max_requests
                && self.batches_in_flight < self.settings.enough_in_flight
                && (pace.has_room() || self.settings.acks == Acks::None || self.uplink.is_bottleneck))
    }

    fn refuse_ready(&mut self, leader: BrokerId, kind: ErrorKind, now: Instant) {
        let mut ready: PartitionQueueList = core::mem::take(&mut self.leaders[leader].ready);
        while let Some(partition_queue) = ready.pop(&mut self.queue.partition_queues) {
            if let Some(batch) = self.next_batch(partition_queue) {
                self.fail_or_hold(partition_queue, batch, kind, now);
            }
        }
    }

    /// Picks one batch from each ready partition queue, as far as one request goes. False if there are none.
    fn choose_batches(&mut self, connection: ConnectionId, version: u8, io: &mut Io<'_>) -> bool {
        let (leader, now) = (self.cluster.broker_of(connection), io.now);
        // Half of what is free for requests, so that a stalled connection leaves some to the others.
        let control = self.cluster.control_pool();
        let kept_blocks = control.blocks() - self.settings.request_bytes / CONTROL_BLOCK_BYTES;
        let Some(spare_blocks) = control.free_blocks().checked_sub(kept_blocks + REQUEST_BLOCKS) else {
            return false;
        };
        let (mut framing_bytes, mut payload_bytes, mut last_topic) = (0, 0, None);
        let mut paced_bytes = None;
        self.chosen.clear();
        while framing_bytes <= spare_blocks * CONTROL_BLOCK_BYTES / 2
            && let Some(id) = self.leaders[leader].ready.pop(&mut self.queue.partition_queues)
        {
            let partition_queue = &self.queue.partition_queues[id];
            let topic = partition_queue.topic;
            if now < partition_queue.retry_at
                || self.cluster.topics.route(topic, partition_queue.partition).leader != Some(leader)
            {
                self.queue.wake(id);
                continue;
            }
            // Batches on two connections could arrive in either order.
            if partition_queue.in_flight > 0 && partition_queue.sent_to != leader {
                continue;
            }
            self.cluster.keep_topic_fresh(topic, now);
            self.restart_sequence(id);
            let Some(batch) = self.next_batch(id) else { continue };
            if !self.has_producer_id(id, connection, version) {
                self.leaders[leader].ready.push_front(&mut self.queue.partition_queues, id);
                if self.chosen.is_empty() {
                    self.ask_producer_id(id, connection, io);
                }
                break;
            }
            let paced_bytes = *paced_bytes
                .get_or_insert_with(|| self.paced_bytes(connection, now).min(self.metered_bytes()));
            self.keep_room_to_cut(paced_bytes);
            let Some(batch) = self.prepare_batch(batch, paced_bytes) else { continue };
            let Batch { records, attempts, .. } = self.queue.batches[batch];
            payload_bytes += records.len();
            framing_bytes += BATCH_FRAMING_BYTES;
            if last_topic.replace(topic) != Some(topic) {
                framing_bytes += self.cluster.topics[topic].name.len() + TOPIC_FRAMING_BYTES;
            }
            let fits = payload_bytes <= paced_bytes
                && payload_bytes + framing_bytes <= self.settings.max_request_bytes.min(self.allowed_bytes());
            let pace = &self.leaders[leader].pace;
            let is_in_time =
                self.cutoff.is_none_or(|cutoff| pace.can_finish(payload_bytes, attempts > 0, now, cutoff));
            if !(is_in_time && (fits || self.chosen.is_empty())) {
                self.leaders[leader].ready.push_front(&mut self.queue.partition_queues, id);
                break;
            }
            // A request lists each topic once.
            let queue = &self.queue;
            let topic_of = |id: BatchId| queue.partition_queues[queue.batches[id].partition_queue].topic;
            self.chosen.insert(self.chosen.partition_point(|&id| topic_of(id) <= topic), batch);
        }
        !self.chosen.is_empty()
    }

    /// The bytes of records that one request on `connection` should hold.
    fn paced_bytes(&mut self, connection: ConnectionId, now: Instant) -> usize {
        // With no answers there is nothing to measure, and the socket alone holds the producer back.
        if self.settings.acks == Acks::None {
            return usize::MAX;
        }
        let socket = self.cluster.connection(connection);
        let pace = &mut self.leaders[self.cluster.broker_of(connection)].pace;
        pace.meet(socket.serial(), socket.latency());
        pace.request_bytes(now, self.cutoff)
    }

    /// Makes a batch, or its first piece, ready for the wire: sealed, numbered and compressed.
    fn prepare_batch(&mut self, mut id: BatchId, paced_bytes: usize) -> Option<BatchId> {
        self.queue.batches[id].state = State::Sealed;
        let batch = &self.queue.batches[id];
        let partition_queue = batch.partition_queue;
        // The topic's limit and the link's pace may have been learnt since this batch was filled.
        let mut max_bytes =
            self.topics[self.queue.partition_queues[partition_queue].topic].batch_bytes.min(paced_bytes);
        if batch.piece_bytes > 0 {
            max_bytes = max_bytes.min(batch.piece_bytes as usize);
        }
        let is_too_large = batch.count > 1 && HEADER_BYTES + batch.records.len() > max_bytes;
        if batch.is_unsendable() || (batch.sequence.is_none() && (is_too_large || self.has_wrong_stamps(id)))
        {
            let Some(piece) = self.split_off(id, max_bytes) else {
                self.waitlist.await_room(&mut self.queue.partition_queues, partition_queue);
                return None;
            };
            id = piece;
        }
        self.number(id);
        self.queue.compress(id);
        Some(id)
    }

    fn send_chosen(&mut self, connection: ConnectionId, version: u8, io: &mut Io<'_>) {
        let leader = self.cluster.broker_of(connection);
        let queue = &self.queue;
        let queue_of = |id: BatchId| &queue.partition_queues[queue.batches[id].partition_queue];
        #[cfg(feature = "transactions")]
        let transactional_id = self.transaction.as_ref().map(|transaction| transaction.id());
        #[cfg(not(feature = "transactions"))]
        let transactional_id = None;
        let flags = if transactional_id.is_some() { BatchHeader::TRANSACTIONAL } else { 0 };
        let encode = |id: BatchId| {
            let (batch, partition_queue) = (&queue.batches[id], queue_of(id));
            let header = BatchHeader {
                attributes: flags | if batch.compressed_bytes > 0 { queue.codec.id().into() } else { 0 },
                last_offset_delta: batch.count as i32 - 1,
                base_timestamp_ms: batch.base_timestamp_ms,
                max_timestamp_ms: batch.max_timestamp_ms,
                producer: batch.sequence.map_or(ProducerSequence::NONE, |sequence| ProducerSequence {
                    sequence,
                    ..partition_queue.producer_sequence
                }),
                count: batch.count as i32,
                ..BatchHeader::EMPTY
            };
            let payload = batch.payload();
            (partition_queue.partition, header.encode(payload.len(), queue.pool.pieces(payload)), payload)
        };
        let (acks, timeout_ms) = (self.settings.acks, self.settings.request_timeout_ms);
        let size_bytes = self.chosen.iter().map(|&id| queue.batches[id].records.len()).sum();
        let compressed_bytes = self.chosen.iter().map(|&id| queue.batches[id].payload().len()).sum();
        self.uplink.note_request(size_bytes, compressed_bytes);
        let pace = &mut self.leaders[leader].pace;
        // The kernel takes a request long before the link has carried it, and shows nothing of its progress.
        let wait_ms = (acks != Acks::None).then(|| timeout_ms.saturating_add(pace.transfer_ms(size_bytes)));
        let call =
            Call { owner: Owner::Producer(ProducerCall::Produce), api: Api::Produce, version, wait_ms };
        let acks = match acks {
            Acks::None => 0,
            Acks::Leader => 1,
            Acks::All => -1,
        };
        let correlation =
            self.cluster.request_with_records(connection, call, io, &queue.pool, |w, topics| {
                let items = self.chosen.iter().map(|&id| (topics[queue_of(id).topic].wire_name(), id));
                requests::produce(w, transactional_id, acks, timeout_ms, items, encode);
            });

        if correlation.is_some() {
            pace.note_sent(size_bytes, io.now);
        }
        for &id in &self.chosen {
            let batch = &mut self.queue.batches[id];
            let queue_id = batch.partition_queue;
            let Some(correlation) = correlation else {
                self.waitlist.await_room(&mut self.queue.partition_queues, queue_id);
                continue;
            };
            batch.state = State::InFlight(correlation);
            batch.attempts = batch.attempts.saturating_add(1);
            batch.is_behind_gap = false;
            log::trace!(
                "queue {queue_id}: {} records from sequence {}, attempt {}",
                batch.count,
                batch.sequence.unwrap_or(-1),
                batch.attempts
            );
            let stats = &mut self.cluster.status().stats;
            stats.retries += u64::from(batch.attempts > 1);
            stats.batches += 1;
            stats.batch_wait_ms += io.now.millis_since(batch.created);
            let partition_queue = &mut self.queue.partition_queues[queue_id];
            partition_queue.in_flight += 1;
            partition_queue.sent_to = leader;
            self.batches_in_flight += 1;
            self.leaders[leader].in_flight.insert(&mut self.queue.batches, id, None);
            if self.next_batch(queue_id).is_some() {
                self.leaders[leader].ready.push(&mut self.queue.partition_queues, queue_id);
            }
        }
    }
}
