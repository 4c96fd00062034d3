//! `pollka produce` without a spool: one loop that waits on the input and the producer together.

use std::time::Instant;

use anyhow::{Context, Result, bail};
use pollka::Producer;

use super::source::{Pause, Source};
use super::tally::Tally;
use super::transaction::Transaction;
use crate::command::args;
use crate::command::console::Console;
use crate::command::progress::Progress;
use crate::command::startup::FirstContact;
use crate::signals;

pub fn run(
    args: &args::Produce,
    producer: Producer,
    source: Source<'_>,
    progress: Progress,
    transaction: Option<Transaction>,
) -> Result<()> {
    let (console, tally) = (Console::new(&args.client), Tally::new(source.numbering.clone()));
    Upload { args, console, progress, source, producer, tally, transaction }.run()
}

struct Upload<'a> {
    args: &'a args::Produce,
    console: Console,
    progress: Progress,
    source: Source<'a>,
    producer: Producer,
    tally: Tally,
    transaction: Option<Transaction>,
}

impl Upload<'_> {
    fn run(mut self) -> Result<()> {
        let sent = self.send_all();
        if let Some(transaction) = self.transaction {
            return transaction.end(self.producer, &self.args.client, sent, self.tally.delivered());
        }
        let extent = match self.source.lines() {
            0 => "nothing was sent".into(),
            last => format!("nothing after {} was sent", self.source.numbering.name(last)),
        };
        let Err(error) = sent else {
            if signals::has_come() {
                self.console.note(format_args!("stopped by a signal: {}; {extent}", self.tally));
            } else {
                self.console.detail(&self.tally);
            }
            return Ok(());
        };
        // Records in flight get a moment to settle, so that the tally is exact. It counts the rest as failed.
        let grace_ms = if self.tally.cause().is_some() { self.args.client.timeout_ms } else { 0 };
        _ = self.producer.close(grace_ms, |report| self.tally.count(report));
        bail!("{error:#}\n{}; {extent}", self.tally)
    }

    fn send_all(&mut self) -> Result<()> {
        let mut contact = FirstContact::new(self.args.client.timeout());
        // Bad input ends the reading, and becomes the result once the lines before it are stored.
        let mut ending = None;
        let (mut is_readable, mut give_up_at) = (false, None);
        loop {
            let mut needs_input = false;
            if ending.is_none() {
                match self.source.offer(is_readable, |record| self.producer.produce(record)) {
                    Ok(Pause::NeedsInput) => needs_input = true,
                    Ok(Pause::Full(_)) => {}
                    Ok(Pause::End) => ending = Some(Ok(())),
                    Err(error) => {
                        self.tally.note_failed(self.source.lines() + 1);
                        ending = Some(Err(error.context(self.source.next_name())));
                    }
                }
            }
            // What is queued need not be sent if its transaction is to be aborted.
            if self.transaction.is_some() && (signals::has_come() || matches!(ending, Some(Err(_)))) {
                return ending.unwrap_or(Ok(()));
            }
            if let Some(result) = ending.take_if(|_| self.producer.queued_records() == 0) {
                // With `acks=0` a record is reported once TLS has it, which may be before the kernel does.
                let flushed = self.producer.flush(self.args.client.timeout_ms, |_| {});
                return result.and(flushed.context("the last records may not have left"));
            }
            if ending.is_some() {
                self.producer.end_linger();
            }
            self.console.events(|| self.producer.next_event());
            self.progress.show(self.tally.delivered(), "sent", || {
                self.source.percent().map(|percent| format!(", {percent}% of the file")).unwrap_or_default()
            });

            let wait_ms = contact.check(|| self.producer.obstacle())?.min(self.progress.wait_ms());
            let input = needs_input.then(|| self.source.watch());
            is_readable = signals::wait(input, self.producer.watch(), wait_ms)?;
            if self.producer.poll(0, |report| self.tally.count(report))? > 0 {
                contact.made();
                give_up_at = None;
            }
            if let Some((line, outcome)) = self.tally.cause() {
                bail!("topic {}: {}: {outcome}", self.args.topic, self.source.numbering.name(line));
            }
            if signals::has_come() {
                self.check_patience(&mut give_up_at)?;
            }
        }
    }

    /// After a signal, an outage is waited out for `-m` rather than for the delivery timeout.
    fn check_patience(&self, give_up_at: &mut Option<Instant>) -> Result<()> {
        if Instant::now() >= *give_up_at.get_or_insert_with(|| Instant::now() + self.args.client.timeout())
            && let Some(obstacle) = self.producer.obstacle()
        {
            bail!("cannot send what was queued when the signal came: {}", obstacle.after_timeout());
        }
        Ok(())
    }
}
