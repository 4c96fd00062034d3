//! `pollka consume -G`: reading as a member of a group, and committing only what the reader has taken.
//!
//! No write blocks. Every wait is followed by a `turn`, which sends heartbeats and commits, and follows
//! the group's rebalances.

use std::io;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use pollka::{Batch, Consumer, Error, ErrorKind, Event, GroupError, Rebalance, RebalanceKind};

use super::leave::leave;
use super::outbox::{Offsets, Outbox, Partition};
use super::owned::Owned;
use super::printer::Printer;
use super::sink::{STALL_TIMEOUT, STALLED};
use crate::command::args;
use crate::command::console::Console;
use crate::command::startup::{FirstContact, patiently};
use crate::deadline;
use crate::output::{self, WriteError};
use crate::signals;

/// How long a record that the reader has taken waits for its commit. A crash repeats about this much.
const COMMIT_DELAY: Duration = Duration::from_millis(250);

/// A revoke waits for the reader for at most `revoke_wait`.
pub fn run(args: &args::Consume, mut consumer: Consumer, revoke_wait: Duration) -> Result<()> {
    // A misspelt topic must not make the other members rebalance.
    for topic in args.topics.iter().filter(|topic| !args::Consume::is_pattern(topic)) {
        patiently(&args.client, &mut consumer, |consumer, wait_ms| consumer.partition_count(topic, wait_ms))?;
    }
    // It does I/O whenever a batch has to wait for the reader.
    consumer.deliver_whole_batches();
    consumer.subscribe(&args.topics)?;
    signals::catch()?;

    let mut member = Member {
        consumer,
        console: Console::new(&args.client),
        printer: Printer::new(args)?,
        outbox: Outbox::open()?,
        owned: Owned::default(),
        contact: FirstContact::new(args.client.timeout()),
        exits_at_ends: args.exit,
        is_stopping: false,
        next_in_batch: None,
        commit_at: None,
        revoke_wait,
        revoke_by: None,
        signalled_at: None,
    };
    let read = member.print_all();
    if read.as_ref().is_err_and(|error| !error.is::<WriteError>()) {
        // What came before the error is still printed. A second error would only hide the first.
        _ = member.print_rest();
    }
    let committed = member.commit();
    member.console.detail(format_args!("records printed: {}", member.printer.printed()));
    let closed = leave(member.consumer, &args.client);
    match read.and(committed) {
        Err(error) if !output::is_closed(&error) => Err(error),
        _ => closed,
    }
}

struct Member {
    consumer: Consumer,
    console: Console,
    printer: Printer,
    outbox: Outbox,
    owned: Owned,
    contact: FirstContact,
    exits_at_ends: bool,
    /// It takes no more batches, and ends once the reader has the rest.
    is_stopping: bool,
    /// The record at which a batch waits for room in the outbox.
    next_in_batch: Option<(Partition, i64)>,
    commit_at: Option<Instant>,
    revoke_wait: Duration,
    /// When the revoke under way stops waiting for the reader.
    revoke_by: Option<Instant>,
    signalled_at: Option<Instant>,
}

impl Member {
    fn print_all(&mut self) -> Result<()> {
        loop {
            self.turn()?;
            let has_printed = self.print_received()?;
            if self.has_finished() && self.outbox.len() == 0 {
                return Ok(());
            }
            if self.has_reader_stalled() {
                ensure!(!self.outbox.has_unwritten(), WriteError(io::Error::other(STALLED)));
                self.warn_of_repeats("a signal came");
                return Ok(());
            }
            if !has_printed {
                self.wait()?;
            }
        }
    }

    fn print_rest(&mut self) -> Result<()> {
        self.is_stopping = true;
        self.owned.rewind(&mut self.consumer, self.next_in_batch.into_iter().collect())?;
        self.next_in_batch = None;
        self.print_all()
    }

    fn has_finished(&self) -> bool {
        self.is_stopping || self.printer.is_done() || (self.exits_at_ends && self.owned.have_ended())
    }

    /// Taking a batch would let a revoke go ahead.
    fn wants_batch(&self) -> bool {
        self.revoke_by.is_none() && self.next_in_batch.is_none() && !self.has_finished()
    }

    fn has_reader_stalled(&self) -> bool {
        self.signalled_at.is_some_and(|at| at.max(self.outbox.moved_at()).elapsed() >= STALL_TIMEOUT)
    }

    /// Prints batches until there is none or a turn is due. False if there was none.
    fn print_received(&mut self) -> Result<bool> {
        let turn_at = Instant::now() + COMMIT_DELAY;
        let mut has_printed = false;
        while self.wants_batch() {
            let Some(batch) = self.next_batch()? else { break };
            self.contact.made();
            has_printed = true;
            if !self.print(&batch)? || Instant::now() >= turn_at {
                break;
            }
        }
        if !has_printed {
            self.outbox.write()?;
        }
        Ok(has_printed)
    }

    fn next_batch(&mut self) -> Result<Option<Batch>, Error> {
        self.consumer.next_batch().inspect_err(|error| {
            if matches!(error.kind(), ErrorKind::TopicRecreated | ErrorKind::Truncated { .. }) {
                // The positions now belong to records that have not been printed.
                self.owned.remove_topic(error.topic().unwrap_or_default());
            }
        })
    }

    /// False if it stopped before the batch's end.
    fn print(&mut self, batch: &Batch) -> Result<bool> {
        let partition = self.owned.partition(batch.topic(), batch.partition());
        for record in batch {
            if self.printer.is_done() {
                self.owned.rewind(&mut self.consumer, [(partition, record.offset)].into())?;
                return Ok(false);
            }
            if self.outbox.is_full() && !self.make_room(partition, record.offset)? {
                return Ok(false);
            }
            self.outbox.add(partition, record.offset, |buffer| self.printer.print(buffer, batch, &record))?;
        }
        if batch.is_end() {
            self.owned.end(partition);
            super::finish(&mut self.consumer, batch, batch.next_offset(), self.console)?;
        }
        Ok(true)
    }

    /// Waits until the outbox can take the record at `offset`. False if that was taken back meanwhile.
    #[inline(never)]
    fn make_room(&mut self, partition: Partition, offset: i64) -> Result<bool> {
        self.next_in_batch = Some((partition, offset));
        self.outbox.write()?;
        while self.outbox.is_full() && self.next_in_batch.is_some() {
            self.wait()?;
            self.turn()?;
            self.outbox.write()?;
        }
        Ok(self.next_in_batch.take().is_some())
    }

    /// Does the consumer's I/O, and whatever that or a timer calls for.
    fn turn(&mut self) -> Result<()> {
        self.consumer.poll_io(0)?;
        let now = Instant::now();
        while let Some(change) = self.consumer.next_rebalance() {
            self.rebalance(&change)?;
        }
        if signals::has_come() && self.signalled_at.is_none() {
            self.signalled_at = Some(now);
            self.take_back()?;
        }
        self.follow_revoke(now)?;
        // Any turn may have moved the reader or a position.
        if now >= *self.commit_at.get_or_insert(now + COMMIT_DELAY) {
            self.commit()?;
        }
        self.printer.show_progress(&self.consumer);
        self.take_events()
    }

    fn wait(&mut self) -> Result<()> {
        let mut wait_ms = self.contact.check_consumer(&self.consumer)?.min(self.printer.wait_ms());
        wait_ms = wait_ms.min(self.commit_at.map_or(u32::MAX, deadline::wait_ms));
        if self.outbox.has_unwritten() || !self.wants_batch() {
            wait_ms = wait_ms.min(self.outbox.recheck_ms());
        }
        let client = if self.wants_batch() { self.consumer.watch() } else { self.consumer.watch_io() };
        Ok(self.outbox.wait(client, wait_ms)?)
    }

    fn rebalance(&mut self, change: &Rebalance) -> Result<()> {
        let mut names = Vec::new();
        for (topic, index) in change.partitions() {
            let partition = self.owned.partition(topic, index);
            match change.kind() {
                // A leader of another client may assign a topic that this member never asked for.
                RebalanceKind::Assigned if !self.consumer.is_subscribed_to(topic) => {}
                RebalanceKind::Assigned => self.owned.add(partition),
                RebalanceKind::Revoked => self.owned.revoke(partition),
                RebalanceKind::Lost => self.owned.remove(&partition),
            }
            names.push(format!("{topic} [{index}]"));
        }
        let verb = match change.kind() {
            RebalanceKind::Assigned => "assigned",
            RebalanceKind::Revoked => "revoked",
            RebalanceKind::Lost => "lost",
        };
        let names = if names.is_empty() { "nothing".into() } else { names.join(", ") };
        self.console.detail(format_args!("{verb}: {names}"));
        if change.kind() == RebalanceKind::Revoked {
            self.revoke_by = Some(Instant::now() + self.revoke_wait);
        }
        if change.kind() != RebalanceKind::Assigned {
            self.take_back()?;
            self.outbox.disown(|partition| !self.owned.contains(partition));
        }
        Ok(())
    }

    /// Returns to the consumer every record of which nothing is written.
    fn take_back(&mut self) -> Result<()> {
        let count = self.outbox.len();
        let offsets = self.outbox.take_back();
        let offsets = self.with_next_in_batch(offsets);
        self.next_in_batch = None;
        self.printer.uncount(count - self.outbox.len());
        self.owned.rewind(&mut self.consumer, offsets)
    }

    /// Commits and gives up revoked partitions once the reader has their records, or has had its time.
    fn follow_revoke(&mut self, now: Instant) -> Result<()> {
        if let Some(revoke_by) = self.revoke_by {
            self.outbox.look()?;
            if self.outbox.has_any_of(|partition| self.owned.is_revoked(partition)) {
                if now < revoke_by {
                    return Ok(());
                }
                self.warn_of_repeats("the group cannot wait any longer");
            }
            self.commit()?;
            self.owned.remove_revoked();
            self.outbox.disown(|partition| !self.owned.contains(partition));
            self.revoke_by = None;
        }
        Ok(self.consumer.finish_rebalance()?)
    }

    fn warn_of_repeats(&self, cause: &str) {
        self.console.warn(format_args!(
            "{cause}, so the records that the reader has yet to take ({}) are not committed, \
             and may be printed again",
            self.outbox.len()
        ));
    }

    /// Prints the events, and notes whether one says that the group has nothing for this member.
    fn take_events(&mut self) -> Result<()> {
        // Lost partitions are only a warning: their next owner reads the records again.
        let failure = self.consumer.take_commit_error();
        if let Some(error) =
            failure.filter(|error| error.kind() != ErrorKind::Group(GroupError::PartitionsLost))
        {
            return Err(error).context("cannot commit");
        }
        let mut has_nothing = false;
        while let Some(event) = self.consumer.next_event() {
            if let Event::Error(error) = &event {
                match error.kind() {
                    ErrorKind::Group(GroupError::NoPartitionsLeft { .. }) => has_nothing = true,
                    // Only a pattern that matches nothing comes as an event.
                    ErrorKind::UnknownTopic if self.exits_at_ends => return Err(error.clone().into()),
                    // The ends of the partitions that fit would pass for the end of them all.
                    kind @ ErrorKind::TableFull { table: "partitions", .. } if self.exits_at_ends => {
                        return Err(kind).context("cannot read every partition");
                    }
                    _ => {}
                }
            }
            self.console.event(event);
        }
        if has_nothing {
            self.contact.made();
            self.is_stopping |= self.exits_at_ends;
        }
        Ok(())
    }

    /// The only way to a commit, so that none passes a record that the reader has yet to take.
    fn commit(&mut self) -> Result<()> {
        self.outbox.look()?;
        self.commit_at = (self.outbox.len() > 0).then(|| Instant::now() + COMMIT_DELAY);
        let limits = self.with_next_in_batch(self.outbox.first_offsets());
        self.owned.commit(&mut self.consumer, &limits)
    }

    /// Adds the waiting batch's next record to the outbox's `offsets`, which come before it.
    fn with_next_in_batch(&self, mut offsets: Offsets) -> Offsets {
        if let Some((partition, offset)) = self.next_in_batch {
            offsets.entry(partition).or_insert(offset);
        }
        offsets
    }
}
