//! When the spool writes, syncs and deletes, and how it makes room.

use std::io;

use super::disk::Name;
use super::log::{Found, SEGMENT_BYTES};
use super::state::{Bitmap, Mark};
use super::{Spool, disk_error};
use crate::error::{Error, SpoolError};
use crate::time::Instant;

/// How often a disk that refused a write is tried again.
const RETRY_MS: u32 = 1_000;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Health {
    Sound,
    /// A write failed, as on a full disk. Nothing new is accepted until it has worked.
    Refusing {
        retry_at: Instant,
    },
    /// A sync failed. The kernel may have dropped the pages, so no later sync proves anything.
    Broken,
}

impl Spool {
    /// Bytes of the files that count against the limit.
    fn used_bytes(&self) -> u64 {
        self.log.end.position - self.state.oldest_segment * SEGMENT_BYTES
    }

    fn is_dirty(&self) -> bool {
        self.log.end != self.state.tail || self.has_reports_to_sync || self.head() != self.state.head
    }

    /// When [`persist`](Self::persist) next has something to do.
    pub(super) fn persist_at(&self) -> Instant {
        let (head, synced) = (self.head().position, &self.state);
        let is_cramped = self.used_bytes() + self.log.buffer_bytes() as u64 > self.max_bytes;
        let is_due = (self.log.end.position - synced.tail.position)
            .max(head.saturating_sub(synced.head.position))
            >= self.sync_bytes
            || (is_cramped && (self.drops_oldest || head / SEGMENT_BYTES > synced.oldest_segment));
        match self.health {
            Health::Broken => Instant::NEVER,
            Health::Refusing { retry_at } => retry_at,
            Health::Sound if is_due || self.needs_buffer => Instant::PAST,
            Health::Sound => self.dirty_since.map_or(Instant::NEVER, |since| since + self.sync_ms),
        }
    }

    /// Does what is due. True if the application may now do more: produce again, or count on more records.
    pub(super) fn persist(&mut self, now: Instant) -> Result<bool, Error> {
        let (wanted_room, was_sound) = (self.needs_buffer, self.health == Health::Sound);
        self.retract_delivered();
        self.dirty_since = self.is_dirty().then(|| self.dirty_since.unwrap_or(now));
        if core::mem::take(&mut self.needs_buffer) && self.health == Health::Sound {
            self.write(now)?;
        }
        if now < self.persist_at() {
            return Ok(wanted_room);
        }
        let was_unsynced = self.log.end != self.state.tail;
        match self.sync(now) {
            // The first refusal has been returned, and `produce` goes on saying so.
            Err(_) if !was_sound && self.health != Health::Broken => Ok(false),
            synced => synced.map(|()| wanted_room || was_unsynced),
        }
    }

    /// Forgets records that were reported before they ever reached a file. While the link is good,
    /// nothing is written at all.
    fn retract_delivered(&mut self) {
        let (end, mark) = (self.log.end, self.buffer_start);
        if self.log.unwritten_bytes() == 0
            || self.head() != end
            || !self.tickets.is_empty()
            || self.is_rewinding
        {
            return;
        }
        // Neither the state nor half a write may name a place that is about to be used again.
        if self.health == Health::Sound
            && self.state.head.position <= mark.position
            && self.state.reported.is_clear()
        {
            self.log.retract(mark);
            (self.next, self.durable_token) = (mark, self.last_token);
            self.state.one_topic_since = self.state.one_topic_since.min(mark.number);
            self.has_reports_to_sync &= self.state.head != mark;
        }
    }

    fn write(&mut self, now: Instant) -> Result<(), Error> {
        let written = self.log.write();
        self.health =
            if written.is_ok() { Health::Sound } else { Health::Refusing { retry_at: now + RETRY_MS } };
        if written.is_ok() {
            self.buffer_start = self.log.end;
        }
        written.map_err(disk_error)
    }

    /// Makes every accepted record durable, and the fate of every reported one.
    pub fn sync(&mut self, now: Instant) -> Result<(), Error> {
        if self.health == Health::Broken {
            return Err(SpoolError::Broken.into());
        }
        self.retract_delivered();
        if self.drops_oldest {
            self.drop_oldest()?;
        }
        // Deliveries are recorded even if the disk is full, because that is what frees it.
        let written = self.write(now);
        if self.is_dirty() || self.state.oldest_segment < self.state.head.position / SEGMENT_BYTES {
            self.commit().map_err(|error| {
                self.health = Health::Broken;
                Error::from(SpoolError::Broken).with_detail(error)
            })?;
        }
        written?;
        (self.dirty_since, self.durable_token) = (None, self.last_token);
        Ok(())
    }

    /// The order is what a power cut relies on: records, then the state that names them, then deletions.
    fn commit(&mut self) -> io::Result<()> {
        self.log.sync(self.state.tail.position)?;
        self.note_progress();
        self.state.tail = self.buffer_start;
        let mut stored = self.state.clone();
        // On a full disk, records may have been delivered that no file has.
        if stored.head.position > stored.tail.position {
            (stored.head, stored.reported) = (stored.tail, Bitmap::default());
        }
        // Dropped records that are in the queue may yet be delivered, but not by a later run.
        stored.dropped_records += self.doomed_records();
        stored.forget_beyond_tail();
        stored.store(&mut *self.log.disk)?;
        let delivered = stored.oldest_segment..stored.head.position / SEGMENT_BYTES;
        delivered.clone().try_for_each(|index| self.log.disk.remove(Name::Segment(index)).map(drop))?;
        (self.state.generation, self.state.oldest_segment) = (stored.generation, delivered.end);
        self.has_reports_to_sync = false;
        Ok(())
    }

    /// Records in the queue whose bytes the files no longer have.
    pub(super) fn doomed_records(&self) -> u64 {
        let dropped =
            self.tickets.iter().take_while(|ticket| ticket.mark.position < self.state.head.position);
        dropped.filter(|ticket| !ticket.is_reported).count() as u64
    }

    /// Gives up whole segments until a full buffer of new records fits.
    fn drop_oldest(&mut self) -> Result<(), Error> {
        let excess = (self.log.end.position + self.log.buffer_bytes() as u64).saturating_sub(self.max_bytes);
        let floor = excess.next_multiple_of(SEGMENT_BYTES).min(self.buffer_start.position);
        self.note_progress();
        if self.state.head.position >= floor {
            return Ok(());
        }
        let mut mark = Mark { position: floor, number: self.log.end.number };
        let numbers = self.state.head.number..mark.number;
        while mark.position < self.log.end.position {
            match self.log.find(mark.position).map_err(disk_error)? {
                Found::Frame { frame, .. } if numbers.contains(&frame.number) => {
                    mark.number = frame.number;
                    break;
                }
                Found::Frame { len, .. } | Found::Damage { len } | Found::TooLarge { len } => {
                    mark.position += len
                }
            }
        }
        if self.next.position < mark.position {
            let unread = self.next.number..mark.number.max(self.next.number);
            self.state.dropped_records += unread.end - unread.start - self.state.count_reported(unread);
            (self.next, self.damage_from) = (mark, None);
        }
        self.state.advance_head(mark);
        self.has_reports_to_sync = true;
        Ok(())
    }
}
