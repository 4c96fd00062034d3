//! `pollka produce` with a spool: it needs no broker, and a record that one refuses stops nothing.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use pollka::{ProduceError, Record, Watch};

use super::input::{Input, Next};
use super::template::Template;
use super::too_long;
use crate::command::args;
use crate::command::spool::Sender;

const DEFAULT_WAIT: Duration = Duration::from_secs(10);

pub struct Spooled<'a> {
    pub args: &'a args::Produce,
    pub input: Input,
    pub template: Template<'a>,
    /// A record with only its topic and partition.
    pub blank: Record<'a>,
    pub sender: Sender,
}

impl Spooled<'_> {
    pub fn run(mut self) -> Result<()> {
        let wait = self.args.wait.unwrap_or(DEFAULT_WAIT);
        // Even `--wait 0` must leave a working link the time to connect and make room.
        let taken = self.take_all(wait.max(Duration::from_millis(self.args.client.timeout_ms.into())));
        let is_stuck =
            taken.as_ref().is_err_and(|error| error.downcast_ref() == Some(&ProduceError::SpoolFull));
        let line = self.sender.lines + 1;
        let taken = taken.with_context(|| format!("line {line} and those after it were not taken"));
        let deadline = Instant::now() + if is_stuck { Duration::ZERO } else { wait };
        let drained = self.sender.drain(|_| deadline);
        self.sender.finish(taken.and(drained))
    }

    /// Spools the input. A full spool ends it once nothing has left for as long as `patience`.
    fn take_all(&mut self, patience: Duration) -> Result<()> {
        let mut full_since = None;
        while Some(self.sender.lines) != self.args.count {
            let line = match self.input.peek() {
                Next::Line(line) => line,
                Next::NeedsMore => {
                    if self.sender.turn(Some(Watch::readable(&self.input)), None)? {
                        self.input.fill()?;
                    }
                    continue;
                }
                Next::TooLong => return Err(too_long(&self.sender.producer)),
                Next::End => break,
            };
            match self.sender.take_line(self.template.fill(self.blank, line)) {
                Ok(()) => {
                    self.input.advance();
                    full_since = None;
                }
                Err(ProduceError::QueueFull) => _ = self.sender.turn(None, None)?,
                Err(full @ ProduceError::SpoolFull) => {
                    let since = *full_since.get_or_insert_with(Instant::now);
                    let deadline = since.max(self.sender.last_progress) + patience;
                    if Instant::now() >= deadline {
                        bail!(full);
                    }
                    self.sender.producer.end_linger();
                    self.sender.turn(None, Some(deadline))?;
                }
                Err(error) => bail!(error),
            }
        }
        Ok(())
    }
}
