//! What a spool holds, as its producer sees it or as its files say.

use std::path::Path;
use std::string::{String, ToString};
use std::vec;
use std::vec::Vec;

use super::Spool;
use super::backlog::{REFUSED, REFUSED_ID};
use super::chunk::CRC_BYTES;
use super::folder::Folder;
use super::format1::Window;
use super::log::Log;
use super::moment::Era;
use super::recover::{Source, Survey};
use super::refused::{self, RefusedRecord};
use super::state::{self, Part};
use super::storage::Storage;
use crate::error::{Error, ErrorKind, SpoolError};
use crate::producer::Producer;
use crate::time::Now;

/// A state is written over while it is read only at a sync, so a few attempts are enough.
const READ_ATTEMPTS: usize = 5;

/// What a spool holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SpoolStatus {
    /// Records that await their reports, from this run and earlier ones.
    pub waiting_records: u64,
    /// The bytes that they take on disk.
    pub waiting_bytes: u64,
    /// How many of the records accepted last may not be durable yet.
    pub unsynced_records: u64,
    /// The token of the last record of this run that, with all before it, is durable or reported.
    pub durable_token: Option<u64>,
    /// Records that brokers have refused, and that are kept aside.
    pub refused_records: u64,
    /// The bytes that those take on disk.
    pub refused_bytes: u64,
    /// Records ever given up to make room, or discarded while they waited.
    pub dropped_records: u64,
    /// Records ever lost to damaged files.
    pub lost_records: u64,
}

/// What a spool holds for one topic.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SpoolTopic {
    /// The topic's name.
    pub name: String,
    /// Its records that await their reports.
    pub waiting_records: u64,
    /// The bytes that they take on disk.
    pub waiting_bytes: u64,
    /// How long the oldest has waited. It is unknown if the machine has restarted with its clock unset.
    pub oldest_age_ms: Option<u64>,
    /// What keeps them from being stored, if anything is known to.
    pub obstacle: Option<String>,
}

impl Spool {
    pub fn status(&self) -> SpoolStatus {
        let (store, refused) = (&self.store, &self.store.backlogs[REFUSED]);
        let unsynced = store.topics().map(|index| {
            let backlog = &store.backlogs[index];
            store.progress.count_left(index, backlog.head.max(backlog.durable)..backlog.tail)
        });
        let unsynced_records = if store.format1.is_some() { 0 } else { unsynced.sum() };
        let waiting_bytes: u64 = store.topics().map(|index| store.backlogs[index].waiting_bytes()).sum();
        SpoolStatus {
            waiting_records: self.waiting_records(),
            waiting_bytes: waiting_bytes + store.format1.as_ref().map_or(0, |old| old.waiting_bytes()),
            unsynced_records,
            durable_token: if unsynced_records == 0 { self.last_token } else { self.durable_token },
            refused_records: refused.tail - refused.head,
            refused_bytes: refused.waiting_bytes(),
            dropped_records: store.dropped_records,
            lost_records: store.lost_records,
        }
    }

    pub fn waiting_records(&self) -> u64 {
        self.store.waiting_records + self.store.format1.as_ref().map_or(0, |old| old.waiting_records())
    }

    fn waiting(&self) -> impl Iterator<Item = usize> {
        self.store.topics().filter(|&index| !self.store.backlogs[index].is_empty())
    }

    pub fn oldest_age_ms(&self, now: Now) -> Option<u64> {
        self.waiting().filter_map(|index| self.store.oldest(index).age_ms(now)).max()
    }

    /// What the topics that wait are waiting for, or one of them.
    pub fn obstacle(&self, producer: &Producer) -> Option<Error> {
        let held = self.waiting().find_map(|index| {
            let backlog = &self.store.backlogs[index];
            Some(Error::from(backlog.obstacle?).in_topic(&backlog.name))
        });
        let queued = producer.obstacle();
        let unqueued = || Some(producer.obstacle_to(self.routes.get(self.waiting().next()?)?.topic?));
        // The queue's error has more to say, such as the broker.
        let is_telling = |error: &Error| {
            error.kind() == ErrorKind::SendingPaused
                || held.as_ref().is_none_or(|held| held.kind() == error.kind())
        };
        #[cfg(feature = "transactions")]
        let queued = self.transactions.as_ref().and_then(|own| own.error.clone()).or(queued);
        queued.filter(is_telling).or(held).or_else(unqueued).or_else(|| {
            (self.waiting_records() > 0)
                .then(|| self.store.link_error.clone().unwrap_or(ErrorKind::NoAnswer.into()))
        })
    }

    pub fn topics(&self, now: Now) -> Vec<SpoolTopic> {
        let describe = |index: usize| {
            let backlog = &self.store.backlogs[index];
            let own = backlog.obstacle.map(|kind| kind.to_string());
            SpoolTopic {
                name: backlog.name.to_string(),
                waiting_records: self.store.waiting_in(index),
                waiting_bytes: backlog.waiting_bytes(),
                oldest_age_ms: self.store.oldest(index).age_ms(now),
                obstacle: own.or_else(|| self.store.link_error.as_ref().map(Error::to_string)),
            }
        };
        let mut topics: Vec<_> = self.waiting().map(describe).collect();
        topics.sort_by(|a, b| a.name.cmp(&b.name));
        topics
    }
}

/// A spool's files, read without a lock.
pub(crate) struct Snapshot {
    folder: Folder,
    survey: Survey,
    now: Now,
    status: SpoolStatus,
    topics: Vec<SpoolTopic>,
    refused: Log,
}

impl Snapshot {
    pub fn take(directory: &Path, boot: u64, now: Now) -> Result<Self, Error> {
        for _ in 0..READ_ATTEMPTS {
            let mut folder = Folder::inspect(directory)?;
            let survey = Survey::new(&mut folder)?;
            let (status, topics, refused) = Default::default();
            let mut snapshot = Self { folder, survey, now, status, topics, refused };
            if snapshot.read_state(Era::new(boot, now))? {
                return Ok(snapshot);
            }
        }
        let advice = "it has no valid state file; if it is a spool, draining it repairs that";
        Err(Error::from(SpoolError::Disk).with_detail(format_args!("{}: {advice}", directory.display())))
    }

    /// False if there is no whole state.
    fn read_state(&mut self, era: Era) -> Result<bool, Error> {
        let slot = match self.survey.source {
            Source::Slot(slot) => slot,
            source => return Ok(matches!(source, Source::Format1(_))),
        };
        let segment_bytes = self.folder.segment_bytes();
        let mut visit = |part: Part<'_>| match part {
            Part::Row(row) if row.id == REFUSED_ID => {
                self.refused = Log::between(row.id, row.log.start, row.log.end, segment_bytes);
                self.status.refused_records = row.numbers.end - row.numbers.start;
                self.status.refused_bytes = row.waiting_bytes;
            }
            Part::Row(row) => self.topics.push(SpoolTopic {
                name: row.name.to_string(),
                waiting_records: row.numbers.end - row.numbers.start,
                waiting_bytes: row.waiting_bytes,
                oldest_age_ms: row.oldest.age_ms(self.now),
                obstacle: (!row.obstacle.is_empty()).then(|| row.obstacle.to_string()),
            }),
            Part::Done(_, done) => self.topics.last_mut().into_iter().for_each(|topic| {
                topic.waiting_records = topic.waiting_records.saturating_sub(done.count_ones().into());
            }),
        };
        let Some(summary) = state::read(&mut self.folder, slot, era, &mut visit)? else { return Ok(false) };
        for topic in self.topics.iter_mut().filter(|_| !summary.link_error.is_empty()) {
            topic.obstacle.get_or_insert_with(|| summary.link_error.to_string());
        }
        self.survey.summary = summary;
        Ok(true)
    }

    pub fn status(&self) -> SpoolStatus {
        let (summary, old) = (&self.survey.summary, self.survey.summary.format1.as_ref());
        let sum = |part: fn(&SpoolTopic) -> u64| self.topics.iter().map(part).sum::<u64>();
        SpoolStatus {
            waiting_records: sum(|topic| topic.waiting_records) + old.map_or(0, |old| old.waiting_records()),
            waiting_bytes: sum(|topic| topic.waiting_bytes) + old.map_or(0, |old| old.waiting_bytes()),
            dropped_records: summary.dropped_records,
            lost_records: summary.lost_records,
            ..self.status
        }
    }

    /// Format 1 kept no counts by topic, so its records are read.
    pub fn topics(mut self) -> Result<Vec<SpoolTopic>, Error> {
        let mut window = Window { storage: &mut self.folder, bytes: &mut vec![0; 64 << 10], held: 0..0 };
        self.topics.sort_by(|a, b| a.name.cmp(&b.name));
        while let Some(old) = &mut self.survey.summary.format1
            && let Some(frame) = old.peek(&mut window, &mut [0; 2])?
        {
            let at = self
                .topics
                .binary_search_by(|topic| topic.name.as_str().cmp(&frame.topic))
                .unwrap_or_else(|at| {
                    let (name, oldest_age_ms) =
                        (frame.topic.to_string(), frame.entry.accepted.age_ms(self.now));
                    self.topics.insert(at, SpoolTopic { name, oldest_age_ms, ..SpoolTopic::default() });
                    at
                });
            let before = old.waiting_bytes();
            old.pass(&frame);
            self.topics[at].waiting_records += 1;
            self.topics[at].waiting_bytes += before - old.waiting_bytes();
        }
        Ok(self.topics)
    }

    pub fn refused(mut self, visit: &mut dyn FnMut(&RefusedRecord<'_>)) -> Result<(), Error> {
        let (log, mut position, mut buffer) = (self.refused, self.refused.head, Vec::new());
        while let Some(found) = log.next(&mut self.folder, position)? {
            position = found.end;
            // The last byte shows that the file is as long as the head claims.
            if log.read(&mut self.folder, found.end - 1, &mut [0])? {
                buffer.resize(found.chunk.stored_len + CRC_BYTES, 0);
                refused::read(&mut self.folder, log, &found, &mut buffer)?
                    .inspect(|(record, _)| visit(record));
            }
        }
        Ok(())
    }
}
