//! Streaming a fetch reply's batches into the receive space, one whole batch at a time.

use bytes::BytesMut;

use super::Consumer;
use super::aborted::Transaction;
use super::assignment::{Key, Watermarks};
use super::deliver::Received;
use super::oversize::Oversize;
use crate::cluster::{BrokerId, ConnectionId};
use crate::error::{ErrorCode, ErrorKind};
use crate::network::Io;
use crate::record::{BatchHeader, HEADER_BYTES, LENGTH_PREFIX_BYTES};
use crate::time::Instant;
use crate::wire::schema::Field;

/// How reading a partition's records goes on.
enum Step {
    Next,
    /// The rest is cut short, or unwanted.
    Skip,
    AwaitBytes,
    AwaitRoom,
}

impl Consumer {
    /// The assigned partition that `connection`'s reply is at.
    pub(super) fn replied_partition(&self, connection: ConnectionId) -> Option<usize> {
        let partition = self.cluster.fields(connection).int32(Field::Partition);
        self.assignment.find(Key { topic: self.cluster.reply_topic(connection)?, partition })
    }

    /// Takes the fields in front of a partition's records.
    pub(super) fn begin_partition(&mut self, connection: ConnectionId, now: Instant) {
        let broker = self.cluster.broker_of(connection);
        self.end_partition(broker);
        let Some(index) = self.replied_partition(connection) else { return };
        let fields = self.cluster.fields(connection);
        let assigned = &mut self.assignment.partitions[index];

        // A fetch session sends new watermarks only once, so they are kept even if the records are not.
        if fields.error().is_none() && assigned.session.broker() == Some(broker) {
            let mut high = fields.int64(Field::High);
            let stable = fields.int64(Field::StableOffset);
            let mut end_offset = if self.fetch.read_committed && stable >= 0 { stable } else { high };
            // A follower learns the high watermark later than the leader that sent the consumer there.
            if assigned.replica.is_some() {
                high = high.max(assigned.watermarks.high);
                end_offset = end_offset.max(assigned.end_offset);
            }
            assigned.watermarks = Watermarks { low: fields.int64(Field::Low), high };
            assigned.end_offset = end_offset;
        }
        if !assigned.session.is_current(broker) {
            return;
        }

        match fields.error() {
            None => {
                assigned.has_reported = false;
                self.fetchers[broker.index()].reply.partition = Some(assigned.key);
            }
            // What is queued is delivered first. A follower may lag, so only the leader's word resets a position.
            Some(ErrorCode::OFFSET_OUT_OF_RANGE) if !assigned.is_drained() || assigned.replica.is_some() => {
                self.retry_later(index, ErrorCode::OFFSET_NOT_AVAILABLE, now);
            }
            Some(ErrorCode::OFFSET_OUT_OF_RANGE) => {
                let Some(reset) = self.lose_position(index, ErrorKind::OffsetOutOfRange) else { return };
                self.assignment.seek(index, reset);
                self.retry_later(index, ErrorCode::OFFSET_NOT_AVAILABLE, now);
            }
            Some(code) => self.retry_later(index, code, now),
        }
    }

    /// Lets go of whatever the partition being read holds.
    pub(super) fn end_partition(&mut self, broker: BrokerId) {
        let reply = &mut self.fetchers[broker.index()].reply;
        reply.partition = None;
        reply.awaits_table = false;
        if let Some((region, _)) = reply.batch.take() {
            self.receive_space.give(region);
            self.is_room_freed = true;
        }
        if self.aborted.owner == Some(broker) {
            self.aborted.release();
            self.is_room_freed = true;
        }
        self.is_room_freed |= self.first_in_line.take_if(|first| *first == broker).is_some();
    }

    /// Notes the aborted transaction just parsed. False if another broker's reply has the table.
    pub(super) fn take_aborted(&mut self, connection: ConnectionId) -> bool {
        let (broker, fields) = (self.cluster.broker_of(connection), self.cluster.fields(connection));
        let reply = &mut self.fetchers[broker.index()].reply;
        if reply.partition.is_some() && self.fetch.read_committed {
            reply.awaits_table = *self.aborted.owner.get_or_insert(broker) != broker;
            if !reply.awaits_table {
                let (first_offset, producer_id) = (fields.int64(Field::Offset), fields.int64(Field::Id));
                self.aborted.add(Transaction { first_offset, producer_id });
            }
        }
        self.is_stalled |= reply.awaits_table;
        !reply.awaits_table
    }

    /// Reads a partition's records as far as bytes and room go. True once they have ended.
    pub(super) fn receive_records(&mut self, connection: ConnectionId, io: &mut Io<'_>) -> bool {
        let broker = self.cluster.broker_of(connection);
        let index = self.fetchers[broker.index()].reply.partition.and_then(|key| self.assignment.find(key));
        while self.cluster.connections[connection.0].raw_left() > 0 {
            let index = index.filter(|&index| self.assignment.partitions[index].session.is_current(broker));
            let step = match (index, &self.fetchers[broker.index()].reply.batch) {
                (None, _) => Step::Skip,
                (Some(index), None) => self.begin_batch(connection, index, io),
                (Some(index), Some(_)) => self.continue_batch(connection, index, io),
            };
            let socket = &mut self.cluster.connections[connection.0];
            match step {
                Step::Next => {}
                Step::Skip => {
                    self.fetchers[broker.index()].size.note_bytes(socket.raw_left());
                    socket.skip_raw();
                }
                // Nothing is left if the connection has just failed.
                Step::AwaitBytes if socket.raw_left() == 0 => {}
                Step::AwaitBytes => return false,
                Step::AwaitRoom => {
                    self.is_stalled = true;
                    socket.excuse_delay(io.now);
                    return false;
                }
            }
        }
        self.end_partition(broker);
        true
    }

    /// Looks at the next batch's header, and claims room for the batch.
    fn begin_batch(&mut self, connection: ConnectionId, index: usize, io: &mut Io<'_>) -> Step {
        let (broker, socket) =
            (self.cluster.broker_of(connection), &mut self.cluster.connections[connection.0]);
        let (left, is_first) = (socket.raw_left(), !self.fetchers[broker.index()].reply.has_records);
        if left < LENGTH_PREFIX_BYTES {
            return self.skip_cut_batch(broker, index, is_first, HEADER_BYTES, io.now);
        }
        let Some(start) = socket.peek_raw(&mut self.cluster.shared, io, left.min(HEADER_BYTES)) else {
            return Step::AwaitBytes;
        };
        let len = BatchHeader::batch_len(start).unwrap_or(0);
        let header = BatchHeader::decode(&start[..start.len().min(len)]);
        if len > left && !(is_first && left >= HEADER_BYTES) {
            return self.skip_cut_batch(broker, index, is_first, HEADER_BYTES, io.now);
        }
        let header = match header {
            Ok(header) => header,
            Err(why) => return self.refuse_batch(index, ErrorKind::UnreadableBatch(why)),
        };
        if len > self.receive_space.capacity() {
            let batch = Oversize { sizing: &self.sizing, header: &header, len };
            return self.refuse_batch(index, batch.unreceived(self.receive_space.capacity()));
        }
        if len > left {
            return self.skip_cut_batch(broker, index, is_first, len, io.now);
        }
        if self.aborted.owner == Some(broker) && !self.aborted.covers(&header) {
            // A fetch that starts at this batch leaves out the transactions that ended before it.
            if header.base_offset > self.assignment.partitions[index].session.offset() {
                return Step::Skip;
            }
            log::warn!("more than {} aborted transactions were open at once", self.aborted.capacity());
            let batch = Oversize { sizing: &self.sizing, header: &header, len };
            return self.refuse_batch(index, batch.untracked(&self.aborted));
        }
        // Whoever was refused first is served first, or small batches would starve a large one.
        let is_next = *self.first_in_line.get_or_insert(broker) == broker;
        let has_place =
            self.received.len() + self.receiving() < self.received.capacity() && self.may_queue(len);
        let Some(region) = (is_next && has_place).then(|| self.receive_space.take(len..=len)).flatten()
        else {
            return Step::AwaitRoom;
        };
        self.is_room_freed |= self.is_stalled;
        self.first_in_line = None;
        self.fetchers[broker.index()].size.note_batch(len);
        let reply = &mut self.fetchers[broker.index()].reply;
        reply.batch = Some((region, 0));
        reply.has_records = true;
        Step::Next
    }

    /// Kafka sends a reply's first batch whole. A service that does not is asked for `needed_bytes`, and
    /// if it was already, the partition backs off: the same fetch would get the same answer at once.
    fn skip_cut_batch(
        &mut self,
        broker: BrokerId,
        index: usize,
        is_first: bool,
        needed_bytes: usize,
        now: Instant,
    ) -> Step {
        let (fetch, needed_bytes) = (&mut self.fetch, needed_bytes as u32);
        let size = &mut self.fetchers[broker.index()].size;
        if is_first && needed_bytes > size.asked_bytes().min(fetch.partition_max_bytes) {
            size.never_ask_below(needed_bytes);
            fetch.max_bytes = fetch.max_bytes.max(needed_bytes);
            fetch.partition_max_bytes = fetch.partition_max_bytes.max(needed_bytes);
            self.assignment.partitions[index].session.invalidate();
        } else if is_first {
            self.retry_later(index, ErrorCode::CORRUPT_MESSAGE, now);
        }
        Step::Skip
    }

    fn may_queue(&self, len: usize) -> bool {
        let queued_bytes = || self.received.iter().map(|batch| batch.bytes.len()).sum::<usize>();
        self.received.is_empty() || self.queue_bytes.is_none_or(|max| queued_bytes() + len <= max as usize)
    }

    /// How many batches are on their way in.
    fn receiving(&self) -> usize {
        self.cluster.broker_ids().filter(|broker| self.fetchers[broker.index()].reply.batch.is_some()).count()
    }

    fn continue_batch(&mut self, connection: ConnectionId, index: usize, io: &mut Io<'_>) -> Step {
        let broker = self.cluster.broker_of(connection);
        let fetcher = &mut self.fetchers[broker.index()];
        let batch = &mut fetcher.reply.batch;
        while let Some((region, filled)) = batch.as_mut().filter(|(region, filled)| *filled < region.len()) {
            match self.cluster.connections[connection.0].read_raw(
                &mut self.cluster.shared,
                io,
                &mut region[*filled..],
            ) {
                0 => return Step::AwaitBytes,
                len => {
                    *filled += len;
                    fetcher.size.note_bytes(len);
                }
            }
        }
        let Some((region, _)) = batch.take() else { return Step::Next };
        match BatchHeader::decode(&region) {
            Ok(header) if !self.checks_crcs || BatchHeader::crc_matches(&region) => {
                self.enqueue(broker, index, header, region);
                Step::Next
            }
            _ => {
                self.receive_space.give(region);
                self.refuse_batch(index, ErrorKind::UnreadableBatch("its checksum is wrong"))
            }
        }
    }

    fn enqueue(&mut self, broker: BrokerId, index: usize, header: BatchHeader, bytes: BytesMut) {
        let is_aborted = self.aborted.owner == Some(broker) && self.aborted.contains(&header);
        let assigned = &mut self.assignment.partitions[index];
        let (next_offset, next_epoch) = (header.next_offset(), header.leader_epoch);
        if next_offset <= assigned.fetch_offset {
            return self.receive_space.give(bytes);
        }
        assigned.fetch_offset = next_offset;
        let (key, position_id) = (assigned.key, assigned.position_id);
        if !is_aborted && !header.is_control() && header.count > 0 {
            return self.received.push_back(Received {
                key,
                position_id,
                header,
                bytes,
                next_offset,
                next_epoch,
            });
        }
        // The position passes a batch with nothing to deliver together with the records before it, so that
        // a commit after the last record reaches the end of the log.
        self.receive_space.give(bytes);
        match self.received.iter_mut().rfind(|queued| queued.key == key && queued.position_id == position_id)
        {
            Some(previous) => {
                previous.next_offset = next_offset;
                previous.next_epoch = next_epoch;
            }
            None => {
                assigned.position.advance(next_offset, next_epoch);
                self.assignment.notice(index);
            }
        }
    }

    fn refuse_batch(&mut self, index: usize, cause: ErrorKind) -> Step {
        self.assignment.halt(index, cause);
        Step::Skip
    }
}
