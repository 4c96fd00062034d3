//! A core producer with a spool on a simulated disk.

use std::boxed::Box;
use std::vec::Vec;

use super::Disk;
use crate::config::Config;
use crate::error::{Error, ProduceError};
use crate::network::Network;
use crate::producer::{Producer, Report};
use crate::record::Record;
use crate::spool::{RefusedRecord, Spool, SpoolStatus, SpoolTopic, Verdict};
use crate::time::{Instant, Now};

/// What `pollka::Producer` is with a spool, under a clock and on a [`Disk`] that the caller controls. Its
/// methods are that one's.
pub struct SpooledProducer {
    /// For topics, events and counters. Records and reports must go through the spool.
    pub core: Producer,
    spool: Spool,
}

#[expect(missing_docs, reason = "the driver's methods of the same names have them")]
impl SpooledProducer {
    /// `spool.directory` must be set, to anything. `boot` tells one start of the machine from another.
    pub fn open(disk: &Disk, config: &Config, boot: u64, now: Now) -> Result<Self, Error> {
        let seed = boot ^ now.instant.millis_since(Instant::PAST);
        let (spool, core) = Spool::open(Box::new(disk.clone()), config, seed, boot, now)?;
        Ok(Self { core, spool })
    }

    pub fn produce(&mut self, record: Record<'_>, now: Now) -> Result<(), ProduceError> {
        self.spool.append(&mut self.core, &record, now)
    }

    pub fn drive(&mut self, network: &mut dyn Network, now: Now) -> Result<(), Error> {
        self.core.note_time(now);
        self.core.drive(network, now.instant);
        self.spool.drive(&mut self.core, now)
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.spool.deadline(&self.core)
    }

    pub fn next_report(&mut self) -> Option<Report<'_>> {
        self.spool.next_report(&mut self.core)
    }

    pub fn purge(&mut self, network: &mut dyn Network, now: Instant) {
        self.core.purge(network, now);
        self.spool.withdraw_purged(&mut self.core);
    }

    pub fn sync(&mut self) -> Result<(), Error> {
        self.spool.sync(&mut self.core)
    }

    pub fn status(&self) -> SpoolStatus {
        self.spool.status()
    }

    pub fn topics(&self, now: Now) -> Vec<SpoolTopic> {
        self.spool.topics(now)
    }

    pub fn retry_refused(
        &mut self,
        mut is_chosen: impl FnMut(&RefusedRecord<'_>) -> bool,
    ) -> Result<u64, Error> {
        self.spool.sift(&mut self.core, Verdict::Retry, &mut is_chosen)
    }

    pub fn discard_refused(
        &mut self,
        mut is_chosen: impl FnMut(&RefusedRecord<'_>) -> bool,
    ) -> Result<u64, Error> {
        self.spool.sift(&mut self.core, Verdict::Discard, &mut is_chosen)
    }

    pub fn discard_waiting(&mut self, topic: &str) -> Result<u64, Error> {
        self.spool.discard_topic(&mut self.core, topic)
    }
}

impl std::fmt::Debug for SpooledProducer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.status().fmt(f)
    }
}
