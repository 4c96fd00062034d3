//! From the backlogs into the producer's queue, topic by topic in turn.

use super::Spool;
use super::read::{Item, Next};
use super::route::Hold;
use super::tickets::Ticket;
use crate::error::{Error, ProduceError, SpoolError};
use crate::producer::{Producer, Readiness};
use crate::record::Topic;
use crate::time::Instant;

/// The most that one call reads, and one topic's turn.
const CALL_BYTES: usize = 1 << 20;
pub(super) const TURN_BYTES: usize = 128 << 10;
/// What a record, or a step through damage, counts as beside its size.
const RECORD_COST_BYTES: usize = 16;
const DAMAGE_COST_BYTES: usize = 4096;
/// A topic with no more than this to send may use the room that busy ones must leave.
const FEW_RECORDS: u32 = 16;
/// How often queued records are checked for being stuck.
const REVIEW_MS: u32 = 500;

/// How many records a topic may have in the queue.
#[derive(Clone, Copy)]
struct Quota {
    most: u32,
    /// It may have this many even when the queue is nearly full.
    assured: u32,
}

impl Spool {
    pub(super) fn feed(&mut self, producer: &mut Producer) {
        let now = self.now.instant;
        self.feed_at = Instant::NEVER;
        let is_review = now >= self.review_at;
        if is_review {
            self.review_at = now + REVIEW_MS;
        }
        if is_review || core::mem::take(&mut self.has_freed_room) {
            self.routes.iter_mut().for_each(|route| route.is_refused = false);
        }
        self.watch_link(producer);
        self.lacked_topics = core::mem::take(&mut self.lacks_topics);
        let mut stuck_records = 0;
        for index in self.store.topics() {
            self.watch(index, producer, is_review);
            let route = *self.route(index, producer);
            stuck_records += if route.is_stuck { self.store.backlogs[index].queued as usize } else { 0 };
        }
        let is_jammed = 2 * stuck_records >= self.tickets.used();
        let was_starved = core::mem::take(&mut self.is_starved);
        let (mut left_bytes, topics) = (CALL_BYTES, self.store.topics());
        loop {
            let first = self.next_turn.clamp(topics.start, topics.end);
            let (mut is_cramped, mut has_more) = (false, false);
            for index in (first..topics.end).chain(topics.start..first) {
                let Some((topic, quota)) = self.admit(index, producer, is_jammed, was_starved) else {
                    continue;
                };
                let fed_bytes = self.take_turn(index, topic, quota, producer);
                let backlog = &self.store.backlogs[index];
                is_cramped |=
                    backlog.cursor.number < backlog.tail && !self.routes[index].is_stuck && quota.most > 1;
                has_more |= fed_bytes >= TURN_BYTES;
                if fed_bytes > 0 {
                    self.next_turn = index + 1;
                    self.routes[index].fed_bytes =
                        self.routes[index].fed_bytes.saturating_add(fed_bytes as u32);
                    self.fed_bytes += fed_bytes as u64;
                    left_bytes = left_bytes.saturating_sub(fed_bytes);
                }
                if left_bytes == 0 {
                    return self.feed_at = Instant::PAST;
                }
            }
            self.is_cramped = is_cramped;
            if !has_more {
                break;
            }
        }
        if self.is_cramped || self.lacks_topics {
            producer.make_room();
            self.feed_at = self.feed_at.min(self.review_at);
        }
    }

    /// A backlog's topic and quota, if it has records to queue and may do so.
    #[inline]
    fn admit(
        &mut self,
        index: usize,
        producer: &mut Producer,
        is_jammed: bool,
        is_starved: bool,
    ) -> Option<(Topic, Quota)> {
        let (backlog, route) = (&self.store.backlogs[index], &self.routes[index]);
        let is_patient = self.is_patient(producer);
        if backlog.is_empty() {
            return None;
        }
        if self.now.instant < route.retry_at {
            self.feed_at = self.feed_at.min(route.retry_at);
            (!is_patient && route.hold != Hold::Reading).then_some(())?;
        }
        let topic = route.topic.filter(|_| backlog.cursor.number < self.sendable_until(index))?;
        let must_yield = self.lacks_topics && route.has_had_turn() && producer.is_borrowed(topic);
        if must_yield || (is_patient && producer.readiness(topic) != Readiness::Ready) {
            return None;
        }
        let has_few = backlog.tail - backlog.cursor.number <= FEW_RECORDS.into();
        let assured = if backlog.queued == 0 && (has_few || is_jammed) { FEW_RECORDS } else { 0 };
        let is_probe = is_patient && (route.hold == Hold::Refusal || (route.is_stuck && self.is_cramped));
        let most = match is_probe {
            true => 1,
            // Room is being gathered for another topic's large record.
            false if is_starved => FEW_RECORDS,
            false => u32::MAX,
        };
        #[cfg(feature = "transactions")]
        if !self.may_transact(index, producer) {
            return None;
        }
        Some((topic, Quota { most, assured }))
    }

    /// Whether the records of a topic that cannot take them stay out of the queue. A timeout counts only inside it,
    /// but there they would hold up a transaction.
    pub(super) fn is_patient(&self, producer: &Producer) -> bool {
        !producer.has_timeout() || self.has_transactions()
    }

    /// A power cut gives the numbers of records that were not durable to others, so no position may cover those.
    #[inline]
    fn sendable_until(&self, index: usize) -> u64 {
        let backlog = &self.store.backlogs[index];
        if self.has_transactions() { backlog.durable } else { backlog.tail }
    }

    /// Queues one topic's records until its turn is over. Returns what that counts as, in bytes.
    fn take_turn(&mut self, index: usize, topic: Topic, quota: Quota, producer: &mut Producer) -> usize {
        let mut fed_bytes = 0;
        while fed_bytes < TURN_BYTES
            && !self.routes[index].is_refused
            && self.has_room(index, quota, producer)
        {
            match self.feed_one(index, topic, producer) {
                Ok(Some(cost_bytes)) => fed_bytes += cost_bytes,
                Ok(None) => break,
                Err(error) => {
                    self.hold(index, Hold::Reading, error, producer);
                    self.feed_at = self.feed_at.min(self.routes[index].retry_at);
                    break;
                }
            }
        }
        fed_bytes
    }

    /// A topic may hold seven times what is still free, so there is always something left for another.
    #[inline]
    fn has_room(&self, index: usize, quota: Quota, producer: &Producer) -> bool {
        let (backlog, tickets) = (&self.store.backlogs[index], &self.tickets);
        let is_spare = || {
            backlog.queued as usize <= 7 * tickets.left()
                && tickets.left() > tickets.capacity() / 16
                && producer.has_spare_room()
        };
        #[cfg(feature = "transactions")]
        if self.transactions.as_ref().is_some_and(|transactions| transactions.is_full()) {
            return false;
        }
        backlog.cursor.number.max(backlog.head) < self.sendable_until(index)
            && backlog.cursor.number.saturating_sub(backlog.head) < tickets.capacity() as u64
            && backlog.queued < quota.most
            && tickets.left() > 0
            && (backlog.queued < quota.assured || is_spare())
    }

    /// Moves a backlog's cursor on by a step, and returns its cost. `None` if it must wait.
    #[inline]
    fn feed_one(
        &mut self,
        index: usize,
        topic: Topic,
        producer: &mut Producer,
    ) -> Result<Option<usize>, Error> {
        let backlog = &mut self.store.backlogs[index];
        backlog.cursor.number = backlog.cursor.number.max(backlog.head);
        let (mut cursor, head, tail) = (backlog.cursor, backlog.head, backlog.tail);
        if cursor.number >= tail {
            return Ok(None);
        }
        match self.store.progress.is_free(index, cursor.number, head) {
            Some(true) => {}
            Some(false) => {
                backlog.cursor.number += 1;
                return Ok(Some(1));
            }
            None => return Ok(None),
        }
        let next = self.store.read(index, &mut cursor, &mut producer.codec());
        self.store.backlogs[index].cursor = cursor;
        let until = match next? {
            Next::Record(item) if item.number == cursor.number => {
                match self.queue(index, topic, &item, producer)? {
                    Queued::Yes => return Ok(Some(RECORD_COST_BYTES + item.body.len())),
                    Queued::NoRoom => return Ok(None),
                    Queued::Malformed => item.number + 1,
                }
            }
            Next::Record(item) => item.number,
            Next::Damage => return Ok(Some(DAMAGE_COST_BYTES)),
            Next::End => tail,
        };
        // A loss is counted as the head passes it, so that it is counted once.
        if head < cursor.number {
            return Ok(None);
        }
        let records = self.store.skip_to(index, until);
        let bytes = core::mem::take(&mut self.store.backlogs[index].cursor.damaged_bytes);
        self.store.note_damage(records, bytes);
        Ok(Some(DAMAGE_COST_BYTES))
    }

    #[inline]
    fn queue(
        &mut self,
        index: usize,
        topic: Topic,
        item: &Item,
        producer: &mut Producer,
    ) -> Result<Queued, Error> {
        let (entry, place) = (&item.entry, self.tickets.next());
        let Some(record) = entry.record(topic, self.store.era, self.store.body(item)) else {
            return Ok(Queued::Malformed);
        };
        #[cfg(feature = "transactions")]
        if self
            .transactions
            .as_mut()
            .is_some_and(|own| !own.admits(RECORD_COST_BYTES + item.body.len(), producer))
        {
            return Ok(Queued::NoRoom);
        }
        if let Some(own_token) = producer.own_tokens.get_mut(place) {
            *own_token = entry.token;
        }
        match producer.replay(record.token(place as u64), entry.spread, entry.origin(), self.now) {
            Ok(()) => {}
            Err(ProduceError::QueueFull) => {
                let is_starved =
                    self.store.backlogs[index].queued == 0 && producer.free_bytes() / 2 < entry.body_len;
                self.is_starved |= is_starved && !self.routes[index].is_stuck;
                self.routes[index].is_refused = !is_starved;
                return Ok(Queued::NoRoom);
            }
            Err(_) => return Err(SpoolError::RecordTooLarge { size_bytes: entry.body_len as u64 }.into()),
        }
        self.tickets.add(Ticket::new(index, item.number, entry));
        #[cfg(feature = "transactions")]
        if let Some(transactions) = &mut self.transactions {
            transactions.note_fed(RECORD_COST_BYTES + item.body.len());
            self.routes[index].fed_until = item.number + 1;
        }
        self.store.progress.set_queued(index, item.number, true);
        let backlog = &mut self.store.backlogs[index];
        backlog.queued += 1;
        backlog.cursor.number += 1;
        if self.routes[index].hold == Hold::Reading {
            self.clear_hold(index);
        }
        Ok(Queued::Yes)
    }
}

enum Queued {
    Yes,
    NoRoom,
    Malformed,
}
