//! `pollka consume -G`: reading as a member of a group, and committing only what has been flushed.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use pollka::{Batch, Consumer, ErrorKind, Event, GroupError, Rebalance, RebalanceKind, core};

use super::printer::Printer;
use crate::command::console::Console;
use crate::command::startup::FirstContact;
use crate::command::{args, signals};
use crate::{deadline, output};

/// How long a printed record waits for its commit. A crash repeats about this much.
const COMMIT_DELAY: Duration = Duration::from_millis(250);

pub fn run(args: &args::Consume, mut consumer: Consumer) -> Result<()> {
    // A misspelt topic must not make the other members rebalance.
    for topic in &args.topics {
        consumer.partition_count(topic, args.client.timeout_ms)?;
    }
    consumer.subscribe(&args.topics)?;
    signals::catch()?;

    let (console, printer) = (Console::new(&args.client), Printer::open(args, None)?);
    let mut member = Member { args, console, printer, owned: BTreeMap::new(), commit_at: None };
    let read = member.print_all(&mut consumer);
    // What came before an error is still printed and committed.
    let committed = member.commit(&mut consumer);
    console.detail(format_args!("records printed: {}", member.printer.printed()));
    let closed = consumer
        .close(args.client.timeout_ms)
        .context("cannot commit and leave the group, so the last records may be read again");
    match read.and(committed) {
        Err(error) if !output::is_closed(&error) => Err(error),
        _ => closed,
    }
}

struct Member<'a> {
    args: &'a args::Consume,
    console: Console,
    printer: Printer,
    /// By topic and partition.
    owned: BTreeMap<String, BTreeMap<i32, Owned>>,
    commit_at: Option<Instant>,
}

/// One partition that this member owns.
#[derive(Default)]
struct Owned {
    /// The offset to commit after the next flush.
    uncommitted: Option<i64>,
    /// Ends are announced only with `-e`.
    has_ended: bool,
}

impl Member<'_> {
    fn print_all(&mut self, consumer: &mut Consumer) -> Result<()> {
        let mut contact = FirstContact::new(self.args.client.timeout());
        while !self.printer.is_done() {
            let batch = self.poll(consumer)?;
            let has_nothing = self.take_events(consumer)?;
            if has_nothing || batch.is_some() {
                contact.made();
            }
            if let Some(batch) = &batch {
                self.print(consumer, batch)?;
            }
            self.printer.show_progress(consumer);
            if self.args.exit && (has_nothing || self.has_ended()) {
                break;
            }
            if self.commit_at.is_some_and(|due| due <= Instant::now()) {
                self.commit(consumer)?;
            }
            if batch.is_none() {
                self.printer.flush()?;
                let wait_ms = contact.check_consumer(consumer)?;
                self.printer
                    .wait(consumer, wait_ms.min(self.commit_at.map_or(u32::MAX, deadline::wait_ms)))?;
            }
        }
        Ok(())
    }

    fn poll(&mut self, consumer: &mut Consumer) -> Result<Option<Batch>> {
        let mut failure = None;
        let polled = consumer.poll_with(0, |core, change| {
            if let Err(error) = self.rebalance(core, change) {
                failure.get_or_insert(error);
            }
        });
        if let Err(error) = &polled
            && matches!(error.kind(), ErrorKind::TopicRecreated | ErrorKind::Truncated { .. })
        {
            // Those offsets now belong to records that have not been printed.
            self.owned.remove(error.topic().unwrap_or_default());
        }
        failure.map_or(Ok(polled?), Err)
    }

    fn rebalance(&mut self, consumer: &mut core::Consumer, change: &Rebalance) -> Result<()> {
        let (verb, committed) = match change.kind() {
            RebalanceKind::Assigned => ("assigned", Ok(())),
            RebalanceKind::Revoked => ("revoked", self.commit(consumer)),
            RebalanceKind::Lost => ("lost", Ok(())),
        };
        let mut names = Vec::new();
        for (topic, partition) in change.partitions() {
            let partitions = self.owned.entry(topic.into()).or_default();
            match change.kind() {
                RebalanceKind::Assigned => partitions.insert(partition, Owned::default()),
                _ => partitions.remove(&partition),
            };
            names.push(format!("{topic} [{partition}]"));
        }
        let names = if names.is_empty() { "nothing".into() } else { names.join(", ") };
        self.console.detail(format_args!("{verb}: {names}"));
        committed
    }

    /// Prints the events, and returns whether one says that the group has nothing for this member.
    fn take_events(&self, consumer: &mut Consumer) -> Result<bool> {
        // Lost partitions are only a warning: their next owner reads the records again.
        let failure = consumer.take_commit_error();
        if let Some(error) =
            failure.filter(|error| error.kind() != ErrorKind::Group(GroupError::PartitionsLost))
        {
            return Err(error).context("cannot commit");
        }
        let mut has_nothing = false;
        self.console.events(|| {
            consumer.next_event().inspect(|event| {
                has_nothing |= matches!(event, Event::Error(error)
                    if matches!(error.kind(), ErrorKind::Group(GroupError::NoPartitionsLeft { .. })));
            })
        });
        Ok(has_nothing)
    }

    fn print(&mut self, consumer: &mut Consumer, batch: &Batch) -> Result<()> {
        let next_offset = self.printer.print(batch)?.unwrap_or(batch.next_offset());
        if let Some(owned) = self.owned.get_mut(batch.topic()).and_then(|all| all.get_mut(&batch.partition()))
        {
            owned.uncommitted = Some(next_offset);
            owned.has_ended |= batch.is_end();
            self.commit_at.get_or_insert_with(|| Instant::now() + COMMIT_DELAY);
        }
        if batch.is_end() {
            super::finish(consumer, batch, batch.next_offset(), self.console)
        } else {
            Ok(())
        }
    }

    /// Having no partitions is not an end: a classic rebalance takes them all for a moment.
    fn has_ended(&self) -> bool {
        let mut all = self.owned.values().flat_map(BTreeMap::values).peekable();
        all.peek().is_some() && all.all(|owned| owned.has_ended)
    }

    /// The only way to a commit, so that a flush always comes first.
    fn commit(&mut self, consumer: &mut core::Consumer) -> Result<()> {
        self.printer.flush()?;
        self.commit_at = None;
        for (topic, partitions) in &mut self.owned {
            for (&partition, owned) in partitions {
                if let Some(offset) = owned.uncommitted.take() {
                    consumer.request_commit_of(topic, partition, offset)?;
                }
            }
        }
        Ok(())
    }
}
