//! Reading as one member of the group, up to the ends that its partitions had, with no word from a database.
//!
//! A member either reads its partitions to their ends or hands them back and joins the next round, so the
//! last round leaves nothing unread. It commits only then, after the reader has emptied the pipe.

mod marks;
mod rewind;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow, bail};
use pollka::{Admin, Batch, Consumer, ErrorKind, Event, Offset, Rebalance, RebalanceKind};

use self::marks::{Mark, Marks, Progress, Query};
pub use self::rewind::rewind;
use super::rows::Rows;
use super::{PARTING_MS, Source, catch_signals, load, pipe};
use crate::adb::log::Log;
use crate::pipe::Pipe;
use crate::{output, properties, signals};

pub use self::marks::failed_starts;

pub fn run(source: &Source<'_>, rows: Rows<'_>, log: &mut Log) -> Result<()> {
    let mut consumer = source.consumer()?;
    // A misspelt topic must not make the other members rebalance.
    consumer.partition_count(source.topic, source.broker_timeout_ms)?;
    let mut admin = Admin::new(source.config.clone())?;
    load::await_watcher(source, &mut admin)?;
    let query_id = marks::own_query_id(&mut admin, source)?;
    catch_signals()?;
    consumer.subscribe(&[source.topic])?;
    let mut pipe = Pipe::open()?;
    rows.put_header(pipe.buffer());
    let mut member = Member {
        source,
        consumer,
        admin,
        rows,
        pipe,
        log,
        query_id,
        query: None,
        owned: BTreeMap::new(),
        ends: BTreeMap::new(),
        wait_until: None,
        moved_at: Instant::now(),
        round_limit: Duration::from_millis(
            properties::value(&source.config, "max.poll.interval.ms").parse()?,
        ),
        trouble: None,
    };
    let result = match member.read_all() {
        Ok(()) => Ok(format!("done after {} rows", member.rows.count)),
        Err(error) if output::is_closed(&error) => {
            Ok("the reader has left: nothing more is committed".into())
        }
        Err(_) if signals::has_come() => Ok("stopped by a signal: nothing more is committed".into()),
        Err(error) => Err(member.record_failure(error)),
    };
    // The rows are committed, so failing the query now would lose them.
    if let Err(error) = member.consumer.close(PARTING_MS) {
        member.log.detail(format_args!("cannot leave the group: {error}"));
    }
    result.map(|summary| member.log.detail(summary))
}

struct Member<'a> {
    source: &'a Source<'a>,
    consumer: Consumer,
    admin: Admin,
    rows: Rows<'a>,
    pipe: Pipe,
    log: &'a mut Log,
    query_id: String,
    /// Known from the first assignment on.
    query: Option<Query>,
    owned: BTreeMap<i32, Owned>,
    /// Where each partition stops. One that comes back keeps its end, so that a busy topic lets the query finish.
    ends: BTreeMap<i32, i64>,
    /// Until when to wait for data. The wait ends with the query's first row.
    wait_until: Option<Instant>,
    moved_at: Instant,
    /// How long the group may wait for its slowest member.
    round_limit: Duration,
    /// The last thing that went wrong with a broker.
    trouble: Option<pollka::Error>,
}

#[derive(Default)]
struct Owned {
    /// Where the query started.
    start: Option<i64>,
    /// Where this member did, once the group has its mark.
    marked_at: Option<i64>,
    seen_at: Option<i64>,
    is_finished: bool,
}

impl Member<'_> {
    fn read_all(&mut self) -> Result<()> {
        loop {
            while self.mark_partitions()? {}
            self.take_events()?;
            // No I/O may come between these and `next_batch`, which would pass over a change.
            while let Some(change) = self.consumer.next_rebalance() {
                if change.partitions().len() == 0 {
                    self.log.detail("the other members hold every partition");
                    return self.hand_back();
                }
                self.rebalance(&change)?;
                self.moved_at = Instant::now();
            }
            if let Some(batch) = self.consumer.next_batch()? {
                self.write(&batch)?;
                continue;
            }
            if self.is_finished()? {
                return self.hand_back();
            }
            if self.pipe.has_unwritten() {
                pipe::flush(&mut self.pipe, &mut self.consumer)?;
                self.moved_at = Instant::now();
            }
            pipe::wait_for_batches(&self.pipe, &mut self.consumer)?;
        }
    }

    fn rebalance(&mut self, change: &Rebalance) -> Result<()> {
        let partitions: Vec<i32> = change.partitions().map(|(_, partition)| partition).collect();
        self.log.detail(format_args!("{:?} partitions {partitions:?}", change.kind()));
        match change.kind() {
            RebalanceKind::Assigned => self.take_over(&partitions),
            RebalanceKind::Revoked => self.hand_back(),
            // Their next owner would repeat the rows that this one has written.
            RebalanceKind::Lost => {
                self.owned.clear();
                self.take_events()?;
                let cause = self.trouble.take().map(|trouble| format!(": {trouble}"));
                bail!("lost touch with group {}{}", self.source.group, cause.unwrap_or_default())
            }
        }
    }

    fn take_over(&mut self, partitions: &[i32]) -> Result<()> {
        let marks = Marks::read(&mut self.admin, self.source)?;
        let query = self.query.get_or_insert_with(|| marks.query(&self.query_id));
        query.has_failed |= marks.query(&query.id).has_failed;
        let wait_until = self.wait_until.get_or_insert_with(|| Instant::now() + self.source.data_timeout);
        if marks.has_read(query) {
            *wait_until = Instant::now();
        }
        for &partition in partitions {
            let (start, seek_to) = match marks.progress(query, partition) {
                Progress::New => (None, self.source.inherited.get(&partition).copied()),
                Progress::Untouched => (None, None),
                Progress::Started(start) => (Some(start), None),
                Progress::RolledBack(start) => (None, Some(start)),
            };
            if let Some(offset) = seek_to {
                self.consumer.seek(self.source.topic, partition, Offset::At(offset))?;
            }
            self.owned.insert(partition, Owned { start, ..Owned::default() });
        }
        Ok(())
    }

    /// Stores the marks of the partitions whose positions have become known. False if there are none.
    fn mark_partitions(&mut self) -> Result<bool> {
        let (topic, mut is_marking) = (self.source.topic, false);
        for (&partition, owned) in self.owned.iter_mut().filter(|(_, owned)| owned.marked_at.is_none()) {
            if let Some((offset, query)) = self.consumer.position(topic, partition).zip(self.query.as_ref()) {
                (owned.start, owned.marked_at) = (owned.start.or(Some(offset)), Some(offset));
                owned.request_mark(&mut self.consumer, topic, partition, query)?;
                is_marking = true;
            }
        }
        if is_marking {
            self.await_commits()?;
            self.moved_at = Instant::now();
        }
        Ok(is_marking)
    }

    fn write(&mut self, batch: &Batch) -> Result<()> {
        let (topic, partition) = (self.source.topic, batch.partition());
        let lag = self.consumer.lag(topic, partition).unwrap_or(0);
        let end = *self.ends.entry(partition).or_insert(batch.next_offset().saturating_add_unsigned(lag));
        for record in batch {
            if record.offset >= end || self.is_full() {
                self.consumer.seek(topic, partition, Offset::At(record.offset))?;
                self.consumer.pause(topic, partition)?;
                break;
            }
            self.rows.put(batch, &record, self.pipe.buffer(), self.log)?;
            if self.pipe.is_full() {
                pipe::flush(&mut self.pipe, &mut self.consumer)?;
            }
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.source.max_rows.is_some_and(|max_rows| self.rows.count >= max_rows)
    }

    /// Notes the ends that have become known, and fails if reading has been stuck for too long.
    fn is_finished(&mut self) -> Result<bool> {
        if self.is_full() {
            return Ok(true);
        }
        let (topic, now) = (self.source.topic, Instant::now());
        let is_waiting = self.rows.count == 0 && self.wait_until.is_some_and(|until| now < until);
        let mut is_owed_something = self.owned.is_empty();
        for (&partition, owned) in self.owned.iter_mut().filter(|(_, owned)| !owned.is_finished) {
            let (position, lag) =
                (self.consumer.position(topic, partition), self.consumer.lag(topic, partition));
            if position != owned.seen_at {
                (owned.seen_at, self.moved_at) = (position, now);
            }
            match (position.filter(|_| owned.marked_at.is_some()), lag) {
                (Some(_), Some(0)) if is_waiting && !self.ends.contains_key(&partition) => continue,
                (Some(position), Some(lag)) => {
                    self.ends.entry(partition).or_insert(position.saturating_add_unsigned(lag));
                }
                _ => {}
            }
            let end = self.ends.get(&partition).copied();
            owned.is_finished = owned.marked_at.is_some() && end.is_some() && position >= end;
            match owned.is_finished {
                true => self.consumer.pause(topic, partition)?,
                false => is_owed_something = true,
            }
        }
        match is_owed_something {
            true => self.check_patience(now - self.moved_at)?,
            false => self.moved_at = now,
        }
        Ok(!self.owned.is_empty() && self.owned.values().all(|owned| owned.is_finished))
    }

    fn check_patience(&mut self, stuck: Duration) -> Result<()> {
        let limit = self.source.broker_timeout();
        if stuck <= limit {
            return Ok(());
        }
        let obstacle = self.consumer.obstacle();
        // The coordinator holds a join for as long as another member's reader holds that member up.
        let is_held = self.owned.is_empty()
            && obstacle.as_ref().is_none_or(|error| error.kind() == ErrorKind::NoAnswer);
        if is_held && stuck <= limit + self.round_limit {
            return Ok(());
        }
        let cause = obstacle.or(self.trouble.take()).unwrap_or(ErrorKind::NoAnswer.into());
        Err(cause.after_timeout()).with_context(|| format!("cannot read topic {}", self.source.topic))
    }

    /// The only way for an offset to advance, so that the reader has always taken the rows before it.
    fn hand_back(&mut self) -> Result<()> {
        pipe::drain(&mut self.pipe, &mut self.consumer)?;
        // A partition without a mark has given no rows, and an offset there would hide an older mark.
        for (&partition, _) in self.owned.iter().filter(|(_, owned)| owned.marked_at.is_some()) {
            let position = self.consumer.position(self.source.topic, partition);
            let position =
                position.with_context(|| format!("lost partition {partition} before its commit"))?;
            self.consumer.request_commit_of(self.source.topic, partition, position)?;
        }
        self.await_commits()?;
        self.owned.clear();
        Ok(())
    }

    fn await_commits(&mut self) -> Result<()> {
        let committed = self.consumer.wait_for_commits(self.source.broker_timeout_ms);
        committed.with_context(|| format!("cannot commit for group {}", self.source.group))
    }

    fn take_events(&mut self) -> Result<()> {
        while let Some(event) = self.consumer.next_event() {
            self.log.event(&event);
            match event {
                Event::LinkDown(error) => self.trouble = Some(error),
                // A member goes on with the partitions that fit, and the query would seem complete.
                Event::Error(error)
                    if matches!(error.kind(), ErrorKind::TableFull { table: "partitions", .. }) =>
                {
                    bail!("cannot read all of topic {}: {}", self.source.topic, error.kind());
                }
                Event::Error(error) => _ = self.trouble.get_or_insert(error),
                Event::LinkUp(_) => self.trouble = None,
                _ => {}
            }
        }
        Ok(())
    }

    /// This exit rolls the query back, with the rows that other segments have committed. The marks say so
    /// to the next query, if the group can be reached.
    fn record_failure(&mut self, error: Error) -> Error {
        let Some(query) = &mut self.query else { return error };
        query.has_failed = true;
        let is_recorded = self.owned.values().any(|owned| owned.marked_at.is_some())
            && self.owned.iter().all(|(&partition, owned)| {
                owned.request_mark(&mut self.consumer, self.source.topic, partition, query).is_ok()
            })
            && self.consumer.wait_for_commits(PARTING_MS).is_ok();
        match is_recorded {
            true => anyhow!("{error:#}\nThe next query returns the rows of this one too."),
            false => anyhow!(
                "{error:#}\nBefore the next query, run this command with -rewind to get its rows back."
            ),
        }
    }
}

impl Owned {
    /// Commits the offset at which this member took the partition over, with the query's mark.
    fn request_mark(
        &self,
        consumer: &mut Consumer,
        topic: &str,
        partition: i32,
        query: &Query,
    ) -> Result<()> {
        let Some((start, offset)) = self.start.zip(self.marked_at) else { return Ok(()) };
        let member = marks::tag(consumer.member_id().unwrap_or_default()).into();
        consumer.set_commit_metadata(
            topic,
            partition,
            &Mark { query: query.clone(), start, member }.to_string(),
        )?;
        Ok(consumer.request_commit_of(topic, partition, offset)?)
    }
}
