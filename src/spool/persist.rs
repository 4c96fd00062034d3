//! When the spool writes and syncs, and how it makes room.

use super::{Spool, format1};
use crate::error::{Error, ErrorKind, SpoolError};
use crate::producer::Producer;
use crate::status::Event;
use crate::time::Instant;

/// How often a disk that refused a write is tried again.
const RETRY_MS: u32 = 1_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Health {
    Good,
    /// A write failed, as on a full disk. Records are still sent from the buffer.
    Refusing {
        retry_at: Instant,
    },
    /// A sync failed. The kernel may have dropped the pages, so no later sync proves anything.
    Broken,
}

impl Health {
    pub fn is_good(self) -> bool {
        self == Self::Good
    }
}

/// What `produce` has found no room for.
#[derive(Debug, Clone, Copy)]
pub(super) struct Wanted {
    pub body_len: usize,
    /// What the logs may take with it.
    pub max_bytes: u64,
    /// The files must shrink, and not only the buffer.
    pub is_on_disk: bool,
}

impl Spool {
    fn has_unsynced(&self) -> bool {
        self.store.backlogs.iter().any(|backlog| backlog.has_unsynced())
    }

    /// When [`persist`](Self::persist) next has something to do.
    pub(super) fn persist_at(&self) -> Instant {
        match self.health {
            Health::Broken => Instant::NEVER,
            _ if self.wanted.is_some() => Instant::PAST,
            Health::Refusing { retry_at } => retry_at,
            #[cfg(feature = "transactions")]
            Health::Good if self.transactions.as_ref().is_some_and(|own| own.wants_sync) => Instant::PAST,
            Health::Good if self.accepted_bytes.max(self.fed_bytes) >= self.sync_bytes => Instant::PAST,
            Health::Good => self.dirty_since.map_or(Instant::NEVER, |since| since + self.sync_ms),
        }
    }

    /// Does what is due. True if the application may now do more: produce again, or count on more records.
    pub(super) fn persist(&mut self, producer: &mut Producer) -> bool {
        let (now, wanted) = (self.now.instant, self.wanted.take());
        if wanted.is_some() || (self.store.buffer.len() > 0 && !self.store.has_buffered()) {
            self.store.compact();
        }
        self.continue_import(producer);
        let has_unsynced = self.has_unsynced();
        // While the link is good, records are delivered before their sync, and nothing is written at all.
        if !has_unsynced {
            self.note_durable();
        }
        let is_dirty = has_unsynced || self.store.has_news;
        self.dirty_since = is_dirty.then(|| self.dirty_since.unwrap_or(now));
        if !is_dirty {
            self.fed_bytes = 0;
        }
        let may_write = self.health.is_good() || now >= self.persist_at();
        if let Some(wanted) = wanted.filter(|_| may_write) {
            let made = self.make_room(wanted, producer);
            self.note(made);
        }
        if now >= self.persist_at() {
            let synced = self.sync(producer);
            self.note(synced);
            self.continue_import(producer);
        }
        let has_room = wanted.is_some_and(|wanted| self.store.buffer.has_room(wanted.body_len));
        self.is_jammed = !self.health.is_good() && wanted.map_or(self.is_jammed, |_| !has_room);
        let is_answered = wanted.is_some_and(|wanted| {
            wanted.is_on_disk || self.store.size_with(wanted.body_len) <= wanted.max_bytes
        });
        (has_room && is_answered) || (has_unsynced && !self.has_unsynced())
    }

    fn note_durable(&mut self) {
        self.durable_token = self.last_token;
        self.logged_token = None;
        self.accepted_bytes = 0;
    }

    fn make_room(&mut self, wanted: Wanted, producer: &mut Producer) -> Result<(), Error> {
        let buffer = &self.store.buffer;
        let is_full = buffer.len() > buffer.capacity() / 2 || !buffer.has_room(wanted.body_len);
        if wanted.is_on_disk || (is_full && self.store.size_with(wanted.body_len) <= wanted.max_bytes) {
            self.spill(producer)?;
        }
        if wanted.is_on_disk {
            if self.drops_oldest {
                self.drop_oldest(wanted.body_len, producer)?;
            }
            self.sync(producer)?;
        }
        Ok(())
    }

    fn spill(&mut self, producer: &mut Producer) -> Result<(), Error> {
        if self.store.has_buffered() {
            self.store.spill(&mut producer.codec())?;
            self.logged_token = self.last_token;
        }
        Ok(())
    }

    /// Gives up whole segments until a record fits, and some more behind it.
    fn drop_oldest(&mut self, body_len: usize, producer: &mut Producer) -> Result<(), Error> {
        let spare_bytes =
            self.store.size_with(body_len) - self.store.logged_bytes + self.store.storage.segment_bytes();
        // What has been delivered goes first.
        self.store.commit(&mut producer.codec())?;
        while let Some(index) = self.store.victim(self.limits.common_bytes.saturating_sub(spare_bytes)) {
            self.withdraw(index, producer);
            let number = self.store.skip_segment(index)?;
            self.store.drop_until(index, number);
            _ = self.store.advance(index, &mut producer.codec());
        }
        Ok(())
    }

    /// Makes every accepted record durable, and the fate of every reported one.
    pub fn sync(&mut self, producer: &mut Producer) -> Result<(), Error> {
        if self.health == Health::Broken {
            return Err(SpoolError::Broken.into());
        }
        let mut synced = Ok(());
        let has_unsynced = self.has_unsynced();
        if has_unsynced || self.store.has_news {
            let codec = &mut producer.codec();
            let written = self.store.write(self.limits.journal_bytes, codec);
            // Deliveries are recorded even if the disk is full, because that is what frees it.
            synced = if written.is_ok() || self.store.has_news { self.store.commit(codec) } else { Ok(()) };
            if synced.is_ok() {
                self.durable_token = self.logged_token.take().or(self.durable_token);
            }
            synced = synced.and(written);
            self.told.take_if(|_| has_unsynced && synced.is_ok());
        }
        #[cfg(feature = "transactions")]
        if let Some(transactions) = self.transactions.as_mut().filter(|_| !self.store.has_news) {
            transactions.wants_sync = false;
            self.feed_at = Instant::PAST;
        }
        match &synced {
            Ok(()) => {
                self.note_durable();
                self.health = Health::Good;
                self.dirty_since = None;
                self.fed_bytes = 0;
            }
            Err(error) => self.fall_ill(error.kind()),
        }
        synced
    }

    /// Takes over as much of a spool of format 1 as the disk has room for.
    pub(super) fn continue_import(&mut self, producer: &mut Producer) {
        while format1::MAY_EXIST && self.store.format1.is_some() && self.health != Health::Broken {
            let may_write = self.health.is_good();
            // On a full disk, old records are read only as those before them are delivered.
            if !may_write && self.store.has_buffered() {
                return;
            }
            match self.import_step(may_write, producer) {
                Ok(true) => self.feed_at = Instant::PAST,
                Ok(false) => return,
                Err(error) => return self.note_refusing(error),
            }
        }
    }

    fn import_step(&mut self, may_write: bool, producer: &mut Producer) -> Result<bool, Error> {
        let codec = &mut producer.codec();
        if may_write && self.store.has_buffered() {
            self.store.spill(codec)?;
        }
        self.store.release_format1();
        if self.store.format1.as_ref().is_some_and(|old| old.has_spent_file()) {
            self.store.commit(codec)?;
        }
        let was_read = self.store.format1.as_ref().is_none_or(|old| old.is_read());
        Ok(!was_read
            && (self.store.import(codec)? || self.store.format1.as_ref().is_some_and(|old| old.is_read())))
    }

    fn note(&mut self, result: Result<(), Error>) {
        if let Err(error) = result {
            self.note_refusing(error);
        }
    }

    pub(super) fn note_refusing(&mut self, error: Error) {
        self.fall_ill(error.kind());
        if self.told.replace(error.kind()) != Some(error.kind()) {
            self.failure = Some(error);
        }
    }

    /// Tells of the first of a run of failures. While records still get through, it is only an event, so
    /// that an application which stops at an error goes on.
    pub(super) fn announce_failure(&mut self, producer: &mut Producer) -> Result<(), Error> {
        let Some(error) = self.failure.take() else { return Ok(()) };
        if self.health == Health::Broken || producer.cluster().stats().is_offline {
            return Err(error);
        }
        let status = producer.cluster().status();
        status.raise(Event::Error(error));
        status.needs_attention = true;
        Ok(())
    }

    fn fall_ill(&mut self, kind: ErrorKind) {
        self.health = match kind == ErrorKind::Spool(SpoolError::Broken) || self.health == Health::Broken {
            true => Health::Broken,
            false => Health::Refusing { retry_at: self.now.instant + RETRY_MS },
        };
    }
}
