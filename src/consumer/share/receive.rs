//! Reading the replies of a share session.
//!
//! A partition's batches come before the list of what was acquired, so a ShareFetch reply never waits for room: what
//! does not fit is skipped. A plain Fetch of those records can wait, because they are known.

use bytes::BytesMut;

use super::Share;
use super::locks::{Lock, State};
use super::sieve::Sieve;
use crate::cluster::{BrokerId, ConnectionId, Update};
use crate::consumer::Reader;
use crate::consumer::assignment::Key;
use crate::consumer::inbound::Received;
use crate::error::{ErrorCode, ErrorKind};
use crate::network::Io;
use crate::record::{BatchHeader, HEADER_BYTES};
use crate::wire::schema::Part;
use crate::wire::{Api, fields};

const DAMAGED: ErrorKind = ErrorKind::UnreadableBatch("its checksum is wrong");

/// The reply being read.
#[derive(Debug, Default)]
pub(super) struct Reply {
    /// The partition whose records come next, unless they are unwanted.
    partition: Option<Key>,
    /// In a plain Fetch, the offset up to which the log has been seen.
    next_offset: i64,
    batch: Option<Arriving>,
    has_records: bool,
    has_errors: bool,
}

#[derive(Debug)]
enum Arriving {
    /// A region, and how much of it is filled.
    Whole(BatchHeader, BytesMut, usize),
    Sieved(Sieve),
}

enum Step {
    Next,
    Skip,
    AwaitBytes,
    AwaitRoom,
}

impl Reply {
    pub fn partition(&self) -> Option<Key> {
        self.partition
    }

    /// Notes what a plain Fetch has asked for.
    pub fn expect(&mut self, key: Key, offset: i64) {
        self.partition = Some(key);
        self.next_offset = offset;
    }
}

impl Share {
    /// Takes the next part of a reply. False if the rest must wait for bytes or for room.
    pub(in crate::consumer) fn receive(
        &mut self,
        c: &mut Reader,
        id: ConnectionId,
        update: Update,
        io: &mut Io<'_>,
    ) -> bool {
        self.now = io.now;
        let broker = c.cluster.broker_of(id);
        match update {
            Update::Part(request, Part::Partition) if request.call.api == Api::Fetch => {
                self.begin_refetched(c, id)
            }
            Update::Part(request, Part::Partition) => self.begin_partition(c, id, request.call.api),
            Update::Part(request, Part::Head) if request.call.api != Api::Fetch => {
                self.begin_reply(c, id, request.call.api)
            }
            Update::Part(request, Part::Bytes) => {
                return self.receive_records(c, id, request.call.api == Api::Fetch, io);
            }
            Update::Part(_, Part::Entry) => self.take_acquired(c, id),
            Update::Part(_, Part::PartitionEnd) => self.queue_staged(c, broker),
            Update::Done(request) => self.end_reply(c, broker, Some(request.call.api)),
            Update::Lost(_) => self.end_reply(c, broker, None),
            _ => {}
        }
        true
    }

    fn begin_reply(&mut self, c: &mut Reader, id: ConnectionId, api: Api) {
        let (broker, fields) = (c.cluster.broker_of(id), c.cluster.fields(id));
        if let Some(code) = fields.error() {
            return self.refuse(c, broker, ErrorKind::Broker(code));
        }
        if api == Api::ShareFetch
            && let lock_ms @ 1.. = fields.get(fields::share_fetch::LOCK_TIMEOUT_MS)
        {
            self.lock_ms = lock_ms.max(300) as u32;
        }
        let session = &mut self.sessions[broker.index()];
        session.epoch = session.epoch.checked_add(1).unwrap_or(1);
    }

    /// Takes a partition's own error, and the answer to its acknowledgements.
    fn begin_partition(&mut self, c: &mut Reader, id: ConnectionId, api: Api) {
        let (broker, fields) = (c.cluster.broker_of(id), c.cluster.fields(id));
        // An id that a topic had before it was created again finds that topic too.
        let topic = c.cluster.reply_topic(id).filter(|&topic| c.cluster.topics[topic].id == fields.uuid);
        let key = topic.map(|topic| Key { topic, partition: fields.get(fields::PARTITION) });
        let (error, refusal) = match api {
            Api::ShareFetch => {
                (fields.error(), ErrorCode(fields.get(fields::share_fetch::ACKNOWLEDGE_ERROR)))
            }
            _ => (None, fields.error().unwrap_or(ErrorCode::NONE)),
        };
        let session = &mut self.sessions[broker.index()];
        session.reply.partition = key.filter(|_| error.is_none());
        session.reply.has_errors |= error.is_some();
        let (Some(key), sent_at) = (key, session.sent_at) else { return };
        let is_answered = |lock: &Lock| lock.is_sent && lock.broker == broker && lock.key == key;
        if refusal == ErrorCode::NONE {
            self.locks.remove_of(key, |lock| is_answered(lock) && matches!(lock.state, State::Settled(_)));
            for renewed in self.locks.of_mut(key).iter_mut().filter(|lock| is_answered(lock)) {
                *renewed = Lock { since: sent_at, is_sent: false, is_doubtful: false, ..*renewed };
            }
        } else {
            self.lose(c, ErrorKind::Broker(refusal), is_answered);
        }
        match (c.assignment.find(key), error) {
            (Some(index), Some(code)) => c.retry_later(index, code, self.now),
            (Some(index), None) => {
                let assigned = &mut c.assignment.partitions[index];
                assigned.failures = 0;
                assigned.has_reported = false;
            }
            (None, _) => {}
        }
    }

    fn begin_refetched(&mut self, c: &mut Reader, id: ConnectionId) {
        let broker = c.cluster.broker_of(id);
        let replied = c
            .cluster
            .reply_topic(id)
            .map(|topic| Key { topic, partition: c.cluster.fields(id).get(fields::PARTITION) });
        let reply = &mut self.sessions[broker.index()].reply;
        reply.partition = reply.partition.filter(|&key| Some(key) == replied);
        let (Some(code), Some(key)) = (c.cluster.fields(id).error(), reply.partition) else { return };
        reply.partition = None;
        if code.is_retriable() || code == ErrorCode::OFFSET_OUT_OF_RANGE {
            // The partition has moved or the records are gone, and their locks with them.
            self.locks.retain(|lock| !(lock.key == key && lock.state == State::Missing));
        } else {
            self.halt(c, key, ErrorKind::Broker(code));
        }
    }

    fn take_acquired(&mut self, c: &mut Reader, id: ConnectionId) {
        let (broker, fields) = (c.cluster.broker_of(id), c.cluster.fields(id));
        let session = &mut self.sessions[broker.index()];
        let Some(key) = session.reply.partition.filter(|_| !self.is_closing) else { return };
        let first_offset = fields.get(fields::share_fetch::FIRST_OFFSET).max(0);
        let last_offset = fields.get(fields::share_fetch::LAST_OFFSET).min(i64::MAX - 1);
        let delivery_count = fields.get(fields::share_fetch::DELIVERY_COUNT).max(1) as u16;
        session.reply.has_records = true;
        session.has_given = true;
        self.is_asked = false;
        self.arrived_at = self.now;
        let (since, state) = (session.sent_at, State::Missing);
        let first = Lock {
            key,
            offset: first_offset,
            since,
            broker,
            delivery_count,
            state,
            is_sent: false,
            is_doubtful: false,
        };
        if !self.locks.acquire(first, last_offset) {
            // They come again once their locks have lapsed.
            log::warn!("group {}: a broker has acquired more records than it was asked for", self.group);
        }
    }

    fn queue_staged(&mut self, c: &mut Reader, broker: BrokerId) {
        let key = self.sessions[broker.index()].reply.partition.take();
        while let Some(index) = self.staged.iter().position(|(from, ..)| *from == broker) {
            let (_, header, bytes) = self.staged.remove(index);
            match key {
                Some(key) => self.queue(c, broker, key, header, bytes, header.next_offset()),
                None => c.inbound.unclaim(bytes),
            }
        }
    }

    /// Queues a batch for the missing records from its start to `until`. It has every one of them that exists.
    fn queue(
        &mut self,
        c: &mut Reader,
        broker: BrokerId,
        key: Key,
        header: BatchHeader,
        bytes: BytesMut,
        until: i64,
    ) {
        self.last_batch_id = self.last_batch_id.wrapping_add(1);
        let has_records = !header.is_control() && header.count > 0;
        let state = if has_records { State::Queued(self.last_batch_id) } else { State::Settled(None) };
        if !(self.find_missing(c, broker, key, header.base_offset..until, state) && has_records) {
            return c.inbound.unclaim(bytes);
        }
        self.is_asked = false;
        self.arrived_at = self.now;
        c.inbound.push(Received {
            key,
            position_id: self.last_batch_id,
            header,
            bytes,
            next_offset: until,
            next_epoch: -1,
        });
    }

    /// Gives `state` to the missing records among `offsets`. False if there are none.
    fn find_missing(
        &mut self,
        c: &mut Reader,
        broker: BrokerId,
        key: Key,
        offsets: core::ops::Range<i64>,
        state: State,
    ) -> bool {
        let locks = self
            .locks
            .onward(key, offsets.start)
            .iter_mut()
            .take_while(|lock| lock.key == key && lock.offset < offsets.end);
        let mut is_found = false;
        for lock in locks.filter(|lock| lock.state == State::Missing && lock.broker == broker) {
            lock.state = state;
            lock.is_sent = false;
            is_found = true;
        }
        if is_found && state == State::Settled(None) {
            self.acknowledge_soon(c);
        }
        is_found
    }

    /// `api` is `None` if the request was lost.
    fn end_reply(&mut self, c: &mut Reader, broker: BrokerId, api: Option<Api>) {
        let session = &mut self.sessions[broker.index()];
        let reply = core::mem::take(&mut session.reply);
        session.in_flight = None;
        match reply.batch {
            Some(Arriving::Whole(_, region, _)) => c.inbound.unclaim(region),
            Some(Arriving::Sieved(sieve)) => c.inbound.unclaim(sieve.into_region()),
            None => {}
        }
        c.inbound.leave_line(broker);
        self.queue_staged(c, broker);
        let Some(api) = api else {
            self.end_session(broker);
            return self.back_off(c, broker);
        };
        // A broker answers for every partition that had acknowledgements, unless it has lost the topic.
        if self.locks.iter().any(|lock| lock.is_sent && lock.broker == broker) {
            self.lose(c, ErrorKind::NoAnswer, |lock| lock.is_sent && lock.broker == broker);
        }
        let session = &mut self.sessions[broker.index()];
        if !reply.has_records && (reply.has_errors || api == Api::Fetch) {
            self.back_off(c, broker);
        } else if session.epoch > 0 {
            session.failures = 0;
            let fetched = c
                .assignment
                .partitions
                .iter_mut()
                .filter(|assigned| assigned.session.broker() == Some(broker));
            // No end is known, and this only says that the partition has had its first fetch.
            fetched.for_each(|assigned| assigned.end_offset = 0);
        }
    }

    fn receive_records(
        &mut self,
        c: &mut Reader,
        id: ConnectionId,
        is_refetch: bool,
        io: &mut Io<'_>,
    ) -> bool {
        let broker = c.cluster.broker_of(id);
        while c.cluster.connection(id).raw_left() > 0 {
            let reply = &mut self.sessions[broker.index()].reply;
            let step = match (reply.partition, reply.batch.take()) {
                (None, _) => Step::Skip,
                (Some(key), None) => self.begin_batch(c, id, key, is_refetch, io),
                (Some(key), Some(batch)) => self.continue_batch(c, id, key, batch, is_refetch, io),
            };
            let left_bytes = c.cluster.connection(id).raw_left();
            match step {
                Step::Next => {}
                Step::Skip => {
                    let session = &mut self.sessions[broker.index()];
                    if !is_refetch {
                        session.missed_bytes = session.missed_bytes.max(left_bytes as u32);
                    }
                    c.inbound.leave_line(broker);
                    c.cluster.skip_raw(id);
                }
                // Nothing is left if the connection has just failed.
                Step::AwaitBytes if left_bytes == 0 => {}
                Step::AwaitBytes => return false,
                Step::AwaitRoom => {
                    c.cluster.excuse_delay(id, io.now);
                    return false;
                }
            }
        }
        true
    }

    fn begin_batch(
        &mut self,
        c: &mut Reader,
        id: ConnectionId,
        key: Key,
        is_refetch: bool,
        io: &mut Io<'_>,
    ) -> Step {
        let (broker, left_bytes) = (c.cluster.broker_of(id), c.cluster.connection(id).raw_left());
        if left_bytes < HEADER_BYTES {
            return Step::Skip;
        }
        let Some(start) = c.cluster.peek_raw(id, io, HEADER_BYTES) else { return Step::AwaitBytes };
        let len = BatchHeader::batch_len(start).unwrap_or(0);
        let header = match BatchHeader::decode(&start[..len.min(HEADER_BYTES)]) {
            _ if len > left_bytes => return Step::Skip,
            Ok(header) => header,
            Err(why) => return self.refuse_batch(c, key, is_refetch, ErrorKind::UnreadableBatch(why)),
        };
        let capacity_bytes = c.inbound.capacity_bytes();
        if is_refetch {
            // Compaction has removed the offsets that lie between two batches.
            let reply = &mut self.sessions[broker.index()].reply;
            let passed = reply.next_offset..header.base_offset;
            let has_gaps = self.find_missing(c, broker, key, passed, State::Settled(None));
            self.sessions[broker.index()].reply.has_records |= has_gaps;
            let is_wanted = |lock: &Lock| {
                lock.state == State::Missing
                    && (header.base_offset..header.next_offset()).contains(&lock.offset)
            };
            if !self.locks.of(key).iter().any(is_wanted) {
                return Step::Skip;
            }
        }
        if len > capacity_bytes && (!is_refetch || header.codec_id() != 0) {
            if is_refetch {
                self.halt(c, key, c.inbound.oversize(&header, len).unreceived(capacity_bytes));
            }
            return Step::Skip;
        }
        let Some(region) = c.inbound.claim(broker, len.min(capacity_bytes)) else {
            // A reply that waits keeps renewals off its connection.
            let has_renewal =
                self.locks.iter().any(|lock| lock.broker == broker && self.now >= self.renew_at(lock));
            return if is_refetch && !has_renewal { Step::AwaitRoom } else { Step::Skip };
        };
        self.sessions[broker.index()].reply.batch = Some(match len > capacity_bytes {
            true => Arriving::Sieved(Sieve::new(header, len, region)),
            false => Arriving::Whole(header, region, 0),
        });
        Step::Next
    }

    fn continue_batch(
        &mut self,
        c: &mut Reader,
        id: ConnectionId,
        key: Key,
        mut batch: Arriving,
        is_refetch: bool,
        io: &mut Io<'_>,
    ) -> Step {
        let broker = c.cluster.broker_of(id);
        let mut is_wanted = |offset| {
            self.locks
                .find(key, offset)
                .is_some_and(|lock| lock.state == State::Missing && lock.broker == broker)
        };
        loop {
            let space = match &mut batch {
                Arriving::Whole(_, region, filled) => &mut region[*filled..],
                Arriving::Sieved(sieve) => sieve.space(),
            };
            if space.is_empty() {
                break;
            }
            match (c.cluster.read_raw(id, io, space), &mut batch) {
                (0, _) => {
                    self.sessions[broker.index()].reply.batch = Some(batch);
                    return Step::AwaitBytes;
                }
                (len, Arriving::Whole(.., filled)) => *filled += len,
                (len, Arriving::Sieved(sieve)) => sieve.sift(len, &mut is_wanted),
            }
        }
        let (header, region, result) = match batch {
            Arriving::Whole(header, region, _) => {
                let is_intact = !c.settings.checks_crcs || BatchHeader::crc_matches(&region);
                (header, region, if is_intact { Ok(header.next_offset()) } else { Err(DAMAGED) })
            }
            Arriving::Sieved(sieve) => {
                sieve.finish(&mut c.inbound, c.settings.checks_crcs.then_some(DAMAGED))
            }
        };
        match result {
            Err(cause) => {
                c.inbound.unclaim(region);
                return self.refuse_batch(c, key, is_refetch, cause);
            }
            Ok(until) if is_refetch => {
                self.queue(c, broker, key, header, region, until);
                let reply = &mut self.sessions[broker.index()].reply;
                reply.next_offset = header.next_offset();
                reply.has_records = true;
            }
            Ok(_) => self.staged.push((broker, header, region)),
        }
        Step::Next
    }

    /// In a ShareFetch reply the batch may have no acquired record, so only a plain Fetch of it halts the partition.
    fn refuse_batch(&mut self, c: &mut Reader, key: Key, is_refetch: bool, cause: ErrorKind) -> Step {
        if is_refetch {
            self.halt(c, key, cause);
        }
        Step::Skip
    }
}
