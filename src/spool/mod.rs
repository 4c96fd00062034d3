//! The disk spool: a log in front of the producer's queue, which outlives outages and power cuts.
//!
//! `produce` appends a `frame` to the `log`. `persist` writes and syncs it by policy, `feed` reads it
//! back into the queue, and a report moves the head in the `state`. `recover` opens what an earlier
//! run left.

mod disk;
mod feed;
mod frame;
mod log;
mod partitioner;
mod persist;
mod recover;
mod state;
#[cfg(test)]
mod tests;

use std::boxed::Box;
use std::collections::VecDeque;
use std::io;
use std::path::Path;

use self::disk::{Disk, Folder};
use self::feed::Ticket;
use self::frame::{Frame, OVERHEAD_BYTES};
use self::log::{Log, SEGMENT_BYTES};
use self::partitioner::OwnTokens;
use self::persist::Health;
use self::state::{Mark, State, WINDOW_RECORDS};
use crate::config::{Settings, SpoolOverflow, invalid};
use crate::error::{Error, ProduceError, SpoolError};
use crate::producer::Producer;
use crate::record::{Record, Topic};
use crate::status::Event;
use crate::time::{Instant, Now};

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
    /// Records ever given up to make room.
    pub dropped_records: u64,
    /// Records ever lost to damaged files.
    pub lost_records: u64,
}

impl SpoolStatus {
    /// Reads a spool's folder without changing or locking it. For one in use, this is as of its last sync.
    pub fn read(directory: impl AsRef<Path>) -> Result<Self, Error> {
        let directory = directory.as_ref();
        let failed = |error: &dyn std::fmt::Display| {
            Error::from(SpoolError::Disk).with_detail(format_args!("{}: {error}", directory.display()))
        };
        let mut folder = Folder::inspect(directory).map_err(|error| failed(&error))?;
        let state = State::load(&mut folder).map_err(|error| failed(&error))??;
        let state = state.ok_or_else(|| {
            failed(&"it has no sound state file; if it is a spool, draining it repairs that")
        })?;
        Ok(state.status(state.head, state.tail, 0))
    }
}

pub(crate) struct Spool {
    log: Log,
    /// Its tail is as last synced. The rest may be ahead of the file.
    state: State,
    /// The first record that has not been written to a file.
    buffer_start: Mark,
    /// The next record for the queue.
    next: Mark,
    /// Where the unreadable bytes began, while `next` is passing over them.
    damage_from: Option<u64>,
    /// The records in the queue, from the oldest that has no report.
    tickets: VecDeque<Ticket>,
    /// The token that the first of them has there.
    first_ticket: u64,
    own_tokens: Option<OwnTokens>,
    last_topic: Option<Topic>,
    /// The queue has no room, or the next record cannot be read. A report or a new turn tries again.
    is_refused: bool,
    /// The queue was purged. Once it is empty, reading starts again at the head.
    is_rewinding: bool,
    /// `produce` has found no room in the buffer, or none until a file is deleted.
    needs_buffer: bool,
    has_reports_to_sync: bool,
    dirty_since: Option<Instant>,
    health: Health,
    last_token: Option<u64>,
    durable_token: Option<u64>,

    max_bytes: u64,
    sync_bytes: u64,
    sync_ms: u32,
    drops_oldest: bool,
}

impl Spool {
    /// The part of the budget that a spool takes beside its two buffers of one record each.
    pub fn table_bytes(settings: &Settings, budget_bytes: usize) -> usize {
        let ticket_bytes = size_of::<Ticket>() + OwnTokens::cost_bytes(&settings.partitioner());
        // The last term is for the folder's path.
        ticket_count(budget_bytes) * ticket_bytes + 2 * OVERHEAD_BYTES + size_of::<Self>() + 8192
    }

    pub fn open(settings: &Settings, producer: &mut Producer) -> Result<Option<Self>, Error> {
        let Some(directory) = &settings.spool_directory else { return Ok(None) };
        if settings.spool_max_bytes.is_none() {
            return Err(invalid("spool.directory needs spool.max.bytes"));
        }
        let folder = Folder::lock(directory.as_ref()).map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => Error::from(SpoolError::Locked).with_detail(directory),
            _ => Error::from(SpoolError::Disk).with_detail(format_args!("{directory}: {error}")),
        })?;
        Self::on(Box::new(folder), settings, producer).map(Some)
    }

    fn on(disk: Box<dyn Disk>, settings: &Settings, producer: &mut Producer) -> Result<Self, Error> {
        let plan = producer.plan();
        let (max_bytes, buffer_bytes) =
            (settings.spool_max_bytes.unwrap_or(0), plan.max_batch_bytes + OVERHEAD_BYTES);
        let needed_bytes = 2 * (SEGMENT_BYTES + buffer_bytes as u64);
        if max_bytes < needed_bytes {
            return Err(invalid(format_args!(
                "spool.max.bytes must be at least {needed_bytes} for records of this size"
            )));
        }
        let mut log =
            Log::new(disk, plan.residency.zeroed(buffer_bytes), plan.residency.zeroed(buffer_bytes));
        let tickets = VecDeque::from(plan.residency.table(ticket_count(plan.budget_bytes())));
        let (state, was_rebuilt) = recover::open(&mut log)?;
        if was_rebuilt {
            producer.cluster().shared.status.raise(Event::Error(SpoolError::StateLost.into()));
        }
        Ok(Self {
            buffer_start: log.end,
            next: state.head,
            damage_from: None,
            own_tokens: OwnTokens::install(producer, tickets.capacity()),
            tickets,
            first_ticket: 0,
            last_topic: None,
            is_refused: false,
            is_rewinding: false,
            needs_buffer: false,
            has_reports_to_sync: false,
            dirty_since: None,
            health: Health::Sound,
            last_token: None,
            durable_token: None,
            max_bytes,
            sync_bytes: settings.spool_sync_bytes().into(),
            sync_ms: settings.spool_sync_ms(),
            drops_oldest: settings.spool_overflow() == SpoolOverflow::DropOldest,
            log,
            state,
        })
    }

    /// Copies `record` into the buffer, whole or not at all. It does no I/O.
    #[inline(never)]
    pub fn append(
        &mut self,
        producer: &mut Producer,
        record: &Record<'_>,
        now: Now,
    ) -> Result<(), ProduceError> {
        let record = record.timestamp_ms(producer.vet(record, now)?);
        let topic = producer.topic_name(record.topic).unwrap_or_default();
        let frame = Frame { number: self.log.end.number, topic, record };
        let len = frame.len();
        let fits = |oldest_segment: u64| {
            self.log.end.position + len as u64 <= oldest_segment * SEGMENT_BYTES + self.max_bytes
        };
        if self.health != Health::Sound
            || !(self.drops_oldest
                || fits(self.state.oldest_segment)
                || fits(self.head().position / SEGMENT_BYTES))
        {
            return Err(ProduceError::SpoolFull);
        }
        // One poll makes room, by writing the buffer or by deleting a segment.
        if !fits(self.state.oldest_segment) || self.log.unwritten_bytes() + len > self.log.buffer_bytes() {
            self.needs_buffer = true;
            return Err(ProduceError::QueueFull);
        }
        self.state.note_topic(topic, frame.number);
        self.log.append(&frame, len);
        self.last_token = Some(record.token);
        self.dirty_since.get_or_insert(now.instant);
        Ok(())
    }

    /// The spool's part of a turn of the loop.
    pub fn drive(&mut self, producer: &mut Producer, now: Now) -> Result<(), Error> {
        let fed = self.feed(producer, now);
        let has_news = self.persist(now.instant)?;
        producer.cluster().shared.status.needs_attention |= has_news;
        fed
    }

    /// When [`drive`](Self::drive) next has something to do.
    pub fn deadline(&self, producer: &Producer) -> Instant {
        let is_unnoticed =
            self.has_reports_to_sync && self.dirty_since.is_none() && self.health == Health::Sound;
        if is_unnoticed || self.can_feed(producer.queued_records()) {
            Instant::PAST
        } else {
            self.persist_at()
        }
    }

    /// Whether every record has been reported.
    pub fn is_empty(&self) -> bool {
        self.tickets.is_empty() && self.is_all_read()
    }

    pub fn status(&self) -> SpoolStatus {
        let (head, end) = (self.head(), self.log.end);
        let reported =
            self.tickets.iter().filter(|ticket| ticket.is_reported && ticket.mark.number >= head.number);
        let reported = reported.filter(|ticket| !self.state.is_reported(ticket.mark.number)).count() as u64;
        let status = self.state.status(head, end, reported);
        SpoolStatus {
            waiting_records: status.waiting_records + self.doomed_records(),
            unsynced_records: end.number - self.state.tail.number.max(head.number).min(end.number),
            durable_token: if self.is_empty() { self.last_token } else { self.durable_token },
            ..status
        }
    }
}

fn ticket_count(budget_bytes: usize) -> usize {
    (budget_bytes / 400).clamp(64, WINDOW_RECORDS)
}

fn disk_error(error: io::Error) -> Error {
    let is_full = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
    Error::from(if is_full { SpoolError::DiskFull } else { SpoolError::Disk }).with_detail(error)
}
