//! Taking a new record, inside `spool.max.bytes`.

use super::Spool;
use super::backlog::Backlog;
use super::entry::Entry;
use super::moment::Moment;
use super::persist::{Health, Wanted};
use crate::error::ProduceError;
use crate::producer::Producer;
use crate::record::{Record, Topic};
use crate::time::{Instant, Now};

/// A sync that could free less than about this is not worth hurrying.
const WORTH_FREEING_BYTES: u64 = 4096;

/// How `spool.max.bytes` is divided.
#[derive(Debug, Clone, Copy)]
pub(super) struct Limits {
    pub journal_bytes: u64,
    /// What the logs may take together: with any topic's records, with refused ones, and with those of a
    /// topic that holds little. A topic that fills the spool, either way, so keeps out no other.
    pub common_bytes: u64,
    pub aside_bytes: u64,
    pub little_bytes: u64,
}

impl Limits {
    pub fn new(max_bytes: u64, buffer_bytes: u64, segment_bytes: u64) -> Self {
        let journal_bytes = buffer_bytes.min(max_bytes / 16);
        // The journal shares its room with copies of refused records, whose originals go a segment at a time.
        let little_bytes = max_bytes - (buffer_bytes + segment_bytes).min(max_bytes / 16);
        let reserve_bytes = (max_bytes / 16).min(2 * buffer_bytes.max(1 << 20));
        let common_bytes = little_bytes - reserve_bytes;
        Self { journal_bytes, common_bytes, aside_bytes: common_bytes + reserve_bytes / 2, little_bytes }
    }
}

impl Spool {
    /// Copies `record` into the buffer, whole or not at all. It does no I/O.
    #[inline(never)]
    pub fn append(
        &mut self,
        producer: &mut Producer,
        record: &Record<'_>,
        now: Now,
    ) -> Result<(), ProduceError> {
        let timestamp_ms = producer.vet(record, now)?;
        self.store.era.offset_ms = producer.clock_offset_ms();
        let last = self.last_backlogs[usize::from(record.topic.index)].into();
        let index =
            if self.is_backlog_of(last, record.topic) { last } else { self.backlog_for(producer, record)? };
        let body_len = record.body_len();
        let fits = self.store.buffer.has_room(body_len)
            && self.store.size_with(body_len) <= self.limits.common_bytes;
        if !(fits && self.health.is_good() && self.store.format1.is_none()) {
            self.check_room(index, body_len, producer)?;
        }
        let stamped = Moment { ms: timestamp_ms.wrapping_sub(self.store.era.offset_ms), is_since_boot: true };
        let accepted = if record.timestamp_ms.is_some() { Moment::at(now.instant) } else { stamped };
        let Record { token, timestamp_ms, partition, .. } = *record;
        let spread = self.store.backlogs[index].spread.next(body_len, now.instant, producer);
        let entry = Entry { token, accepted, timestamp_ms, partition, spread, checksum: None, body_len };
        self.store.push(index, &entry, |space| record.encode_body(space));
        self.last_token = Some(token);
        self.accepted_bytes += body_len as u64;
        self.dirty_since.get_or_insert(now.instant);
        self.feed_at = Instant::PAST;
        Ok(())
    }

    /// A place may have gone to another topic since its route was made.
    #[inline]
    fn is_backlog_of(&self, index: usize, topic: Topic) -> bool {
        self.routes.get(index).is_some_and(|route| {
            route.topic == Some(topic) && route.backlog_id == self.store.backlogs[index].log.id
        })
    }

    #[cold]
    fn backlog_for(&mut self, producer: &mut Producer, record: &Record<'_>) -> Result<usize, ProduceError> {
        let name = producer.shared_name(record.topic);
        let index = self.store.find(&name).or_else(|| self.store.add(name)).ok_or(ProduceError::SpoolFull)?;
        self.route(index, producer).topic = Some(record.topic);
        self.last_backlogs[usize::from(record.topic.index)] = index as u16;
        Ok(index)
    }

    /// Decides on a record that does not simply fit. `QueueFull` says that polling will make room.
    #[cold]
    fn check_room(
        &mut self,
        index: usize,
        body_len: usize,
        producer: &mut Producer,
    ) -> Result<(), ProduceError> {
        let (store, limits) = (&self.store, self.limits);
        let backlog = &store.backlogs[index];
        let is_reachable = backlog.obstacle.is_none() && !producer.cluster().stats().is_offline;
        // A disk that refuses makes nothing durable, so only a record that can be sent at once is taken.
        let is_usable = match self.health {
            Health::Good => true,
            Health::Refusing { .. } if self.has_transactions() => false,
            Health::Refusing { .. } => {
                let will_drain =
                    |other: &Backlog| other.first_buffered() < other.tail && other.obstacle.is_none();
                is_reachable
                    && (!self.is_jammed || !store.has_buffered() || store.backlogs.iter().any(will_drain))
            }
            Health::Broken => false,
        };
        if !is_usable || store.format1.is_some() {
            return Err(ProduceError::SpoolFull);
        }
        let little_bytes = (limits.little_bytes - limits.aside_bytes) / 4;
        let holds_little = backlog.waiting_bytes() <= little_bytes;
        let max_bytes =
            if holds_little && !self.drops_oldest { limits.little_bytes } else { limits.common_bytes };
        let mut is_on_disk = false;
        if store.size_with(body_len) > max_bytes {
            // Its few records are about to be delivered, and then it has room again.
            let is_moving = is_reachable
                && !backlog.is_empty()
                && backlog.waiting_bytes() <= 2 * store.buffer.capacity() as u64 + little_bytes;
            let is_spent = |other: &Backlog| other.head >= other.logged && other.log.size_bytes() > 0;
            let has_delivered = store.has_news
                && (self.fed_bytes >= 8 * WORTH_FREEING_BYTES || store.backlogs.iter().any(is_spent));
            let may_shrink = !is_moving && store.buffer.len() as u64 >= WORTH_FREEING_BYTES;
            is_on_disk = self.drops_oldest || has_delivered || may_shrink;
            if !is_on_disk && !is_moving {
                return Err(ProduceError::SpoolFull);
            }
        } else if store.buffer.has_room(body_len) {
            return Ok(());
        }
        self.wanted = Some(Wanted { body_len, max_bytes, is_on_disk });
        Err(ProduceError::QueueFull)
    }
}
