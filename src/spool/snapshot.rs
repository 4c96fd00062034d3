//! What a spool holds, as its folder says.

use std::path::Path;
use std::string::ToString;
use std::vec;
use std::vec::Vec;

use super::backlog::REFUSED_ID;
use super::chunk::CRC_BYTES;
use super::folder::Folder;
use super::format1::Window;
use super::log::Log;
use super::moment::Era;
use super::recover::{Source, Survey};
use super::refused::{self, RefusedRecord};
use super::state::{self, Part};
use super::status::{SpoolStatus, SpoolTopic};
use super::storage::Storage;
use crate::error::{Error, SpoolError};
use crate::time::Now;

/// A state is written over while it is read only at a sync, so a few attempts are enough.
const READ_ATTEMPTS: usize = 5;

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
