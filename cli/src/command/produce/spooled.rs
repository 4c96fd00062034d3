//! `pollka produce` with a spool: it needs no broker, and a record that one refuses stops nothing.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use pollka::{ProduceError, Producer};

use super::source::{Pause, Source};
use crate::command::args;
use crate::command::console::Console;
use crate::command::progress::Progress;
use crate::command::spool::Sender;
use crate::signals;

const DEFAULT_WAIT: Duration = Duration::from_secs(10);

pub fn run(args: &args::Produce, producer: Producer, source: Source<'_>, progress: Progress) -> Result<()> {
    let sender = Sender::new(producer, Console::new(&args.client), progress, source.numbering.clone());
    Spooled { args, source, sender }.run()
}

struct Spooled<'a> {
    args: &'a args::Produce,
    source: Source<'a>,
    sender: Sender,
}

impl Spooled<'_> {
    fn run(mut self) -> Result<()> {
        let wait = self.args.wait.unwrap_or(DEFAULT_WAIT);
        let taken = self.take_all(wait);
        let is_stuck =
            taken.as_ref().is_err_and(|error| error.downcast_ref() == Some(&ProduceError::SpoolFull));
        let deadline = Instant::now() + if is_stuck { Duration::ZERO } else { wait };
        let drained = self.sender.drain(|_| deadline);
        // A full disk may have refused lines that were read before the one at which the reading stopped.
        let line = self.sender.first_unsafe_line();
        let taken =
            if line <= self.source.lines() { taken.and(Err(ProduceError::SpoolFull.into())) } else { taken };
        let name = self.source.numbering.name(line);
        self.sender
            .finish(taken.with_context(|| format!("{name} and those after it were not taken")).and(drained))
    }

    /// Spools the input. A full spool ends it once nothing has left for as long as `wait`.
    fn take_all(&mut self, wait: Duration) -> Result<()> {
        // Even `--wait 0` must leave a working link the time to connect and make room.
        let timeout = self.args.client.timeout();
        let (mut is_readable, mut full_since) = (false, None);
        loop {
            let lines = self.source.lines();
            let pause = self.source.offer(is_readable, |record| self.sender.take_line(record))?;
            if self.source.lines() > lines {
                full_since = None;
            }
            is_readable = match pause {
                Pause::End => return Ok(()),
                Pause::NeedsInput => self.sender.turn(Some(self.source.watch()), None)?,
                Pause::Full(full @ ProduceError::SpoolFull) => {
                    let since = *full_since.get_or_insert_with(Instant::now);
                    let max_wait = if signals::has_come() { timeout } else { wait.max(timeout) };
                    let deadline = since.max(self.sender.last_progress) + max_wait;
                    if Instant::now() >= deadline {
                        bail!(full);
                    }
                    self.sender.producer.end_linger();
                    self.sender.turn(None, Some(deadline))?
                }
                Pause::Full(_) => self.sender.turn(None, None)?,
            };
        }
    }
}
