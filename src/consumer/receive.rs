//! Streaming a fetch reply's batches into the receive space, one whole batch at a time.

use bytes::BytesMut;

use super::Reader;
use super::aborted::Transaction;
use super::assignment::{Key, Watermarks};
use super::inbound::Received;
use crate::cluster::{BrokerId, ConnectionId, Role, Update};
use crate::error::{ErrorCode, ErrorKind};
use crate::network::Io;
use crate::record::{BatchHeader, HEADER_BYTES, LENGTH_PREFIX_BYTES};
use crate::time::Instant;
use crate::wire::fields;
use crate::wire::schema::Part;

/// How reading a partition's records goes on.
enum Step {
    Next,
    /// The rest is cut short, or unwanted.
    Skip,
    AwaitBytes,
    AwaitRoom,
}

impl Reader {
    /// Whether a fetch reply must go on waiting for the table of aborted transactions.
    pub(super) fn is_reply_held(&mut self, connection: ConnectionId, now: Instant) -> bool {
        let broker = self.cluster.broker_of(connection);
        let is_held = connection == self.cluster.id_of(broker, Role::Fetch)
            && self.fetchers[broker.index()].reply.awaits_table
            && self.cluster.connection(connection).is_ready()
            && !self.take_aborted(connection);
        if is_held {
            self.cluster.excuse_delay(connection, now);
        }
        is_held
    }

    /// Takes the next part of a fetch reply. False if the rest must wait for bytes or for room.
    pub(super) fn receive_fetch(
        &mut self,
        connection: ConnectionId,
        update: Update,
        io: &mut Io<'_>,
    ) -> bool {
        let broker = self.cluster.broker_of(connection);
        match update {
            Update::Part(_, Part::Head) => self.begin_reply(connection, io.now),
            Update::Part(_, Part::Partition) => self.begin_partition(connection, io.now),
            Update::Part(_, Part::PreferredReplica) => self.take_preferred_replica(connection, io),
            Update::Part(_, Part::AbortedTransaction) => return self.take_aborted(connection),
            Update::Part(_, Part::Bytes) => return self.receive_records(connection, io),
            Update::Done(_) => self.end_fetch(broker, false, io.now),
            Update::Lost(_) => self.end_fetch(broker, true, io.now),
            _ => {}
        }
        true
    }

    /// The assigned partition that `connection`'s reply is at.
    pub(super) fn replied_partition(&self, connection: ConnectionId) -> Option<usize> {
        let partition = self.cluster.fields(connection).get(fields::PARTITION);
        self.assignment.find(Key { topic: self.cluster.reply_topic(connection)?, partition })
    }

    /// Takes the fields in front of a partition's records.
    fn begin_partition(&mut self, connection: ConnectionId, now: Instant) {
        let broker = self.cluster.broker_of(connection);
        self.end_partition(broker);
        let Some(index) = self.replied_partition(connection) else { return };
        let fields = self.cluster.fields(connection);
        let assigned = &mut self.assignment.partitions[index];

        // A fetch session sends new watermarks only once, so they are kept even if the records are not.
        if fields.error().is_none() && assigned.session.broker() == Some(broker) {
            let mut high = fields.get(fields::fetch::HIGH_WATERMARK);
            let stable = fields.get(fields::fetch::LAST_STABLE_OFFSET);
            let mut end_offset = if self.fetch.read_committed && stable >= 0 { stable } else { high };
            // A follower learns the high watermark later than the leader that sent the consumer there.
            if assigned.replica.is_some() {
                high = high.max(assigned.watermarks.high);
                end_offset = end_offset.max(assigned.end_offset);
            }
            assigned.watermarks = Watermarks { low: fields.get(fields::fetch::LOG_START_OFFSET), high };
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
            self.inbound.unclaim(region);
        }
        if self.aborted.owner == Some(broker) {
            self.aborted.release();
            self.inbound.note_room();
        }
        self.inbound.leave_line(broker);
    }

    /// Notes the aborted transaction just parsed. False if another broker's reply has the table.
    fn take_aborted(&mut self, connection: ConnectionId) -> bool {
        let (broker, fields) = (self.cluster.broker_of(connection), self.cluster.fields(connection));
        let reply = &mut self.fetchers[broker.index()].reply;
        if reply.partition.is_some() && self.fetch.read_committed {
            reply.awaits_table = *self.aborted.owner.get_or_insert(broker) != broker;
            if !reply.awaits_table {
                let (first_offset, producer_id) = (
                    fields.get(fields::fetch::ABORTED_FIRST_OFFSET),
                    fields.get(fields::fetch::ABORTED_PRODUCER_ID),
                );
                self.aborted.add(Transaction { first_offset, producer_id });
            }
        }
        if reply.awaits_table {
            self.inbound.note_stall();
        }
        !reply.awaits_table
    }

    /// Reads a partition's records as far as bytes and room go. True once they have ended.
    fn receive_records(&mut self, connection: ConnectionId, io: &mut Io<'_>) -> bool {
        let broker = self.cluster.broker_of(connection);
        let index = self.fetchers[broker.index()].reply.partition.and_then(|key| self.assignment.find(key));
        while self.cluster.connection(connection).raw_left() > 0 {
            let index = index.filter(|&index| self.assignment.partitions[index].session.is_current(broker));
            let step = match (index, &self.fetchers[broker.index()].reply.batch) {
                (None, _) => Step::Skip,
                (Some(index), None) => self.begin_batch(connection, index, io),
                (Some(index), Some(_)) => self.continue_batch(connection, index, io),
            };
            let left_bytes = self.cluster.connection(connection).raw_left();
            match step {
                Step::Next => {}
                Step::Skip => {
                    self.fetchers[broker.index()].size.note_bytes(left_bytes);
                    self.cluster.skip_raw(connection);
                }
                // Nothing is left if the connection has just failed.
                Step::AwaitBytes if left_bytes == 0 => {}
                Step::AwaitBytes => return false,
                Step::AwaitRoom => {
                    self.cluster.excuse_delay(connection, io.now);
                    return false;
                }
            }
        }
        self.end_partition(broker);
        true
    }

    /// Looks at the next batch's header, and claims room for the batch.
    fn begin_batch(&mut self, connection: ConnectionId, index: usize, io: &mut Io<'_>) -> Step {
        let broker = self.cluster.broker_of(connection);
        let left = self.cluster.connection(connection).raw_left();
        let is_first = !self.fetchers[broker.index()].reply.has_records;
        if left < LENGTH_PREFIX_BYTES {
            return self.skip_cut_batch(broker, index, is_first, HEADER_BYTES, io.now);
        }
        let Some(start) = self.cluster.peek_raw(connection, io, left.min(HEADER_BYTES)) else {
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
        if len > self.inbound.capacity_bytes() {
            let batch = self.inbound.oversize(&header, len);
            return self.refuse_batch(index, batch.unreceived(self.inbound.capacity_bytes()));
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
            let batch = self.inbound.oversize(&header, len);
            return self.refuse_batch(index, batch.untracked(&self.aborted));
        }
        let Some(region) = self.inbound.claim(broker, len) else { return Step::AwaitRoom };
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

    fn continue_batch(&mut self, connection: ConnectionId, index: usize, io: &mut Io<'_>) -> Step {
        let broker = self.cluster.broker_of(connection);
        let fetcher = &mut self.fetchers[broker.index()];
        let batch = &mut fetcher.reply.batch;
        while let Some((region, filled)) = batch.as_mut().filter(|(region, filled)| *filled < region.len()) {
            match self.cluster.read_raw(connection, io, &mut region[*filled..]) {
                0 => return Step::AwaitBytes,
                len => {
                    *filled += len;
                    fetcher.size.note_bytes(len);
                }
            }
        }
        let Some((region, _)) = batch.take() else { return Step::Next };
        match BatchHeader::decode(&region) {
            Ok(header) if !self.settings.checks_crcs || BatchHeader::crc_matches(&region) => {
                self.enqueue(broker, index, header, region);
                Step::Next
            }
            _ => {
                self.inbound.unclaim(region);
                self.refuse_batch(index, ErrorKind::UnreadableBatch("its checksum is wrong"))
            }
        }
    }

    fn enqueue(&mut self, broker: BrokerId, index: usize, header: BatchHeader, bytes: BytesMut) {
        let is_aborted = self.aborted.owner == Some(broker) && self.aborted.contains(&header);
        let assigned = &mut self.assignment.partitions[index];
        let (next_offset, next_epoch) = (header.next_offset(), header.leader_epoch);
        if next_offset <= assigned.fetch_offset {
            return self.inbound.unclaim(bytes);
        }
        assigned.fetch_offset = next_offset;
        let (key, position_id) = (assigned.key, assigned.position_id);
        if !is_aborted && !header.is_control() && header.count > 0 {
            return self.inbound.push(Received { key, position_id, header, bytes, next_offset, next_epoch });
        }
        // The position passes a batch with nothing to deliver together with the records before it, so that
        // a commit after the last record reaches the end of the log.
        self.inbound.unclaim(bytes);
        match self.inbound.last_of(key, position_id) {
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
