//! Records that a broker has refused for their own content. Each is a chunk of its own, with the reason.

use core::fmt::Display;

use super::backlog::REFUSED;
use super::chunk::{CRC_BYTES, Chunk, MAX_HEAD_BYTES, Text, text};
use super::entry::{Base, Entry};
use super::log::{Found, Log};
use super::moment::Moment;
use super::read::Cached;
use super::storage::Storage;
use super::store::Store;
use crate::codec::Compression;
use crate::error::{Error, ErrorKind, SpoolError};
use crate::producer::Codec;
use crate::record::{Headers, Record, Topic};

/// A record that a spool keeps aside, because a broker would not take it.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct RefusedRecord<'a> {
    /// Its topic's name.
    pub topic: &'a str,
    /// Its partition, if the application chose one.
    pub partition: Option<i32>,
    /// The key.
    pub key: Option<&'a [u8]>,
    /// The value.
    pub value: Option<&'a [u8]>,
    /// The headers.
    pub headers: Headers<'a>,
    /// Its timestamp, or -1 if it has none.
    pub timestamp_ms: i64,
    /// Its token.
    pub token: u64,
    /// What its report said.
    pub reason: &'a str,
}

/// What becomes of a refused record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Retry,
    Discard,
}

/// Reads the record that `found` holds into `buffer`. `None` if it is damaged.
pub(super) fn read<'a>(
    storage: &mut dyn Storage,
    log: Log,
    found: &'a Found,
    buffer: &'a mut [u8],
) -> Result<Option<(RefusedRecord<'a>, Moment)>, Error> {
    let Chunk { stored_len, era, topic, reason, .. } = &found.chunk;
    if stored_len + CRC_BYTES > buffer.len() {
        return Err(SpoolError::RecordTooLarge { size_bytes: *stored_len as u64 }.into());
    }
    let is_single = found.chunk.count == 1 && found.chunk.codec == Compression::None;
    if !(is_single && log.read_body(storage, found, buffer)?) {
        return Ok(None);
    }
    let mut body = &buffer[..*stored_len];
    Ok(Entry::take(&mut body, &mut Base::default()).and_then(|entry| {
        let Record { partition, key, value, headers, timestamp_ms, token, .. } =
            entry.record(Topic { index: 0, generation: 0 }, *era, &body[..entry.body_len])?;
        let timestamp_ms = timestamp_ms?;
        let record = RefusedRecord { topic, partition, key, value, headers, timestamp_ms, token, reason };
        Some((record, entry.accepted))
    }))
}

impl Store {
    /// Writes a record of backlog `index` to the refused ones. The sync that records its end keeps it there.
    pub fn set_aside(
        &mut self,
        index: usize,
        entry: &Entry,
        record: &Record<'_>,
        reason: impl Display,
    ) -> Result<(), Error> {
        self.tidy()?;
        self.cached = Cached::Nothing;
        let space = &mut self.chunk[MAX_HEAD_BYTES..];
        let (space_len, mut sink) = (space.len(), space);
        entry.encode(&mut Base::default(), &mut sink);
        record.encode_body(&mut sink[..entry.body_len]);
        let len = space_len - sink.len() + entry.body_len;
        let (topic, refused) = (text(&self.backlogs[index].name), &mut self.backlogs[REFUSED]);
        let chunk = Chunk {
            count: 1,
            plain_len: len,
            stored_len: len,
            topic,
            reason: text(reason),
            ..refused.next_chunk(self.era)
        };
        let before = refused.log.tail;
        let appended = refused.log.append(&mut *self.storage, &chunk, &mut self.chunk);
        appended.inspect_err(|_| refused.log.cut(&mut *self.storage, before))?;
        self.note_appended(REFUSED, entry.accepted);
        Ok(())
    }

    /// Shows `is_chosen` each refused record, oldest first, and returns how many it picked for `verdict`.
    ///
    /// A log shrinks only at its head, so records that stay in front of one that goes are written again at
    /// its tail. Each step is whole, so a failure or a power cut loses nothing.
    pub fn sift(
        &mut self,
        codec: &mut Codec<'_>,
        verdict: Verdict,
        is_chosen: &mut dyn FnMut(&RefusedRecord<'_>) -> bool,
    ) -> Result<u64, Error> {
        let (source, tail) = (self.backlogs[REFUSED].log, self.backlogs[REFUSED].tail);
        let (mut position, mut count) = (source.head, 0);
        while let Some(found) = source.next(&mut *self.storage, position)? {
            position = found.end;
            self.cached = Cached::Nothing;
            let Some((record, accepted)) = read(&mut *self.storage, source, &found, &mut self.chunk)? else {
                continue;
            };
            if !is_chosen(&record) {
                continue;
            }
            self.rotate(source, found.start, codec)?;
            if verdict == Verdict::Retry {
                self.requeue(source, &found, accepted, codec)?;
            }
            self.pass_refused(&found, true, codec)?;
            count += 1;
        }
        // Those behind follow the ones that have moved, to keep the order.
        let refused = &self.backlogs[REFUSED];
        if refused.tail > tail || (count > 0 && source.next(&mut *self.storage, refused.log.head)?.is_none())
        {
            self.rotate(source, source.tail, codec)?;
            let lost = self.skip_to(REFUSED, tail);
            self.note_damage(lost, 0);
        }
        Ok(count)
    }

    /// Moves the refused records in front of `until` to the tail.
    fn rotate(&mut self, source: Log, until: u64, codec: &mut Codec<'_>) -> Result<(), Error> {
        let front = Log { tail: until, ..source };
        while let Some(found) = front.next(&mut *self.storage, self.backlogs[REFUSED].log.head)? {
            self.vacate_journal(codec)?;
            let refused = &mut self.backlogs[REFUSED];
            let head = Chunk { first: refused.tail, count: 1, ..found.chunk.clone() };
            let is_intact = refused.log.copy(&mut *self.storage, source, &found, &head)?;
            if is_intact {
                self.note_appended(REFUSED, Moment::default());
            }
            self.pass_refused(&found, is_intact, codec)?;
        }
        Ok(())
    }

    /// Puts a refused record at the end of its topic's backlog.
    fn requeue(
        &mut self,
        source: Log,
        found: &Found,
        accepted: Moment,
        codec: &mut Codec<'_>,
    ) -> Result<(), Error> {
        self.vacate_journal(codec)?;
        let topic = found.chunk.topic.as_str();
        let Some(index) = self.find(topic).or_else(|| self.add(topic.into())) else {
            let full = ErrorKind::TableFull { table: "topics", max: self.topics().len() as u32 };
            return Err(Error::from(full).with_detail("or retry the rest once these have been sent"));
        };
        self.spill(codec)?;
        let backlog = &mut self.backlogs[index];
        let head = Chunk {
            backlog: backlog.log.id,
            first: backlog.tail,
            reason: Text::new(),
            ..found.chunk.clone()
        };
        if !backlog.log.copy(&mut *self.storage, source, found, &head)? {
            return Err(SpoolError::Disk.into());
        }
        self.note_appended(index, self.era.adopt(accepted, found.chunk.era));
        Ok(())
    }

    /// Frees the journal's part of `spool.max.bytes`, which copies need until their originals are deleted.
    fn vacate_journal(&mut self, codec: &mut Codec<'_>) -> Result<(), Error> {
        if self.journal.size_bytes() == 0 {
            return self.tidy();
        }
        self.spill(codec)?;
        self.commit(codec)
    }

    /// Takes the oldest refused record off the log. A sync for each segment gives its space back.
    fn pass_refused(&mut self, found: &Found, is_intact: bool, codec: &mut Codec<'_>) -> Result<(), Error> {
        let passed = self.skip_to(REFUSED, found.chunk.end());
        self.note_damage(passed.saturating_sub(is_intact.into()), 0);
        let log = &mut self.backlogs[REFUSED].log;
        log.head = log.head.max(found.end);
        if log.head - log.start >= self.storage.segment_bytes() { self.commit(codec) } else { Ok(()) }
    }
}
