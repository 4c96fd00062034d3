//! A core producer with a spool in front of it.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt;

use super::{RefusedRecord, Spool, SpoolStatus, SpoolTopic, Storage, Verdict};
use crate::config::Config;
use crate::error::{Error, ProduceError};
use crate::network::Network;
use crate::producer::{Producer, Report};
use crate::record::Record;
use crate::space::Lender;
use crate::time::{Instant, Now};

/// A producer whose records wait in a spool, with no sockets and no clock of its own.
pub struct SpooledProducer {
    /// For topics, events and counters. Records and reports must go through the spool.
    pub core: Producer,
    spool: Spool,
}

impl SpooledProducer {
    pub(crate) fn on(
        storage: Box<dyn Storage>,
        config: &Config,
        seed: u64,
        boot: u64,
        now: Now,
        mut lender: Lender,
    ) -> Result<Self, Error> {
        let (spool, core) = Spool::open(storage, config, seed, boot, now, &mut lender)?;
        Ok(Self { core, spool })
    }

    /// Copies `record` into the spool's buffer, with no I/O. On `QueueFull`, drive and try again.
    pub fn produce(&mut self, record: Record<'_>, now: Now) -> Result<(), ProduceError> {
        self.spool.append(&mut self.core, &record, now)
    }

    /// Moves bytes, acts on timers, and writes the spool when that is due. It blocks only for the storage.
    pub fn drive(&mut self, network: &mut dyn Network, now: Now) -> Result<(), Error> {
        self.core.note_time(now);
        self.core.drive(network, now.instant);
        self.spool.drive(&mut self.core, now)
    }

    /// When [`drive`](Self::drive) is next needed if no socket becomes ready; `None` is never.
    pub fn deadline(&self) -> Option<Instant> {
        self.spool.deadline(&self.core)
    }

    /// The next report. A record leaves the spool only once its report has been taken.
    pub fn next_report(&mut self) -> Option<Report<'_>> {
        self.spool.next_report(&mut self.core)
    }

    /// Takes back what is queued and in flight. It stays in the spool.
    pub fn purge(&mut self, network: &mut dyn Network, now: Instant) {
        self.core.purge(network, now);
        self.spool.withdraw_purged(&mut self.core);
    }

    /// Makes every accepted record durable now.
    pub fn sync(&mut self) -> Result<(), Error> {
        self.spool.sync(&mut self.core)
    }

    /// What the spool holds, and how much of it is durable.
    pub fn status(&self) -> SpoolStatus {
        self.spool.status()
    }

    /// What the records that wait are waiting for.
    pub fn obstacle(&self) -> Option<Error> {
        self.spool.obstacle(&self.core)
    }

    /// Each topic that has records waiting, in order of name. This allocates.
    pub fn topics(&self, now: Now) -> Vec<SpoolTopic> {
        self.spool.topics(now)
    }

    /// Puts the refused records that `is_chosen` picks behind those that wait, and returns how many.
    pub fn retry_refused(
        &mut self,
        mut is_chosen: impl FnMut(&RefusedRecord<'_>) -> bool,
    ) -> Result<u64, Error> {
        self.spool.sift(&mut self.core, Verdict::Retry, &mut is_chosen)
    }

    /// Deletes the refused records that `is_chosen` picks, and returns how many.
    pub fn discard_refused(
        &mut self,
        mut is_chosen: impl FnMut(&RefusedRecord<'_>) -> bool,
    ) -> Result<u64, Error> {
        self.spool.sift(&mut self.core, Verdict::Discard, &mut is_chosen)
    }

    /// Deletes every record that waits for `topic`, and returns how many.
    pub fn discard_waiting(&mut self, topic: &str) -> Result<u64, Error> {
        self.spool.discard_topic(&mut self.core, topic)
    }
}

impl fmt::Debug for SpooledProducer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.status().fmt(f)
    }
}
