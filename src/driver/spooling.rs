//! What a disk spool adds to the producer.

use std::boxed::Box;
use std::path::Path;
use std::vec::Vec;

use super::clock::RecordClock;
use super::{Producer, seed};
use crate::config::{Config, invalid};
use crate::error::Error;
use crate::producer;
use crate::spool::{Folder, RefusedRecord, Snapshot, Spool, SpoolStatus, SpoolTopic, Verdict, boot_id};

/// Opens the spool that `config` names, if any, with the core behind it.
pub(super) fn open(config: &Config) -> Result<(producer::Producer, Option<Box<Spool>>), Error> {
    let Some(directory) = &config.settings.spool_directory else {
        return Ok((producer::Producer::new(config, seed())?, None));
    };
    if config.settings.spool_max_bytes.is_none() {
        return Err(invalid("spool.directory needs spool.max.bytes"));
    }
    // A mistaken setting must not leave a folder behind.
    config.settings.check()?;
    let folder = Box::new(Folder::lock(directory.as_ref())?);
    let (spool, core) =
        Spool::open(folder, config, seed(), boot(), RecordClock::default().now(), &mut Default::default())?;
    Ok((core, Some(Box::new(spool))))
}

/// Where the system does not say, each run counts as a start of the machine.
fn boot() -> u64 {
    boot_id().unwrap_or_else(seed)
}

fn snapshot(directory: &Path) -> Result<Snapshot, Error> {
    Snapshot::take(directory, boot(), RecordClock::default().now())
}

impl SpoolStatus {
    /// Reads a spool's folder without changing or locking it. For one in use, this is as of its last sync.
    pub fn read(directory: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(snapshot(directory.as_ref())?.status())
    }

    /// The same for each topic that has records waiting, in order of name.
    pub fn read_topics(directory: impl AsRef<Path>) -> Result<Vec<SpoolTopic>, Error> {
        snapshot(directory.as_ref())?.topics()
    }

    /// The same for the records that are kept aside, oldest first.
    pub fn read_refused(
        directory: impl AsRef<Path>,
        mut visit: impl FnMut(&RefusedRecord<'_>),
    ) -> Result<(), Error> {
        snapshot(directory.as_ref())?.refused(&mut visit)
    }
}

impl Producer {
    /// What the spool holds, and how much of it is durable. `None` if there is no spool.
    ///
    /// `poll` returns whenever more records have become durable.
    pub fn spool(&self) -> Option<SpoolStatus> {
        self.spool.as_deref().map(Spool::status)
    }

    /// Each topic that has records waiting in the spool, in order of name. This allocates.
    pub fn spool_topics(&self) -> Vec<SpoolTopic> {
        self.spool.as_ref().map(|spool| spool.topics(RecordClock::default().now())).unwrap_or_default()
    }

    /// Makes every accepted record durable now, blocking until the disk has it. Without a spool it does nothing.
    pub fn sync(&mut self) -> Result<(), Error> {
        self.with_spool(Spool::sync)
    }

    /// Shows `visit` the records that brokers have refused and the spool keeps aside, oldest first.
    pub fn list_refused(&mut self, mut visit: impl FnMut(&RefusedRecord<'_>)) -> Result<(), Error> {
        let shown = |record: &RefusedRecord<'_>| {
            visit(record);
            false
        };
        self.discard_refused(shown).map(drop)
    }

    /// Puts the refused records that `is_chosen` picks behind those that wait for their topics, and returns
    /// how many. Each gets another report.
    pub fn retry_refused(&mut self, is_chosen: impl FnMut(&RefusedRecord<'_>) -> bool) -> Result<u64, Error> {
        self.sift(Verdict::Retry, is_chosen)
    }

    /// Deletes the refused records that `is_chosen` picks, and returns how many.
    pub fn discard_refused(
        &mut self,
        is_chosen: impl FnMut(&RefusedRecord<'_>) -> bool,
    ) -> Result<u64, Error> {
        self.sift(Verdict::Discard, is_chosen)
    }

    /// Deletes every record that waits in the spool for `topic`, such as one that will never exist, and
    /// returns how many. They get no reports, except any that are in flight.
    pub fn discard_waiting(&mut self, topic: &str) -> Result<u64, Error> {
        self.with_spool(|spool, core| spool.discard_topic(core, topic))
    }

    fn sift(
        &mut self,
        verdict: Verdict,
        mut is_chosen: impl FnMut(&RefusedRecord<'_>) -> bool,
    ) -> Result<u64, Error> {
        self.with_spool(|spool, core| spool.sift(core, verdict, &mut is_chosen))
    }

    fn with_spool<T: Default>(
        &mut self,
        act: impl FnOnce(&mut Spool, &mut producer::Producer) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Some(spool) = &mut self.spool else { return Ok(T::default()) };
        let now = self.clock.now();
        self.core.note_time(now);
        spool.note_time(&self.core, now);
        act(spool, &mut self.core)
    }
}
