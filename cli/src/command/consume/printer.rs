//! Writing records to standard output, until `-c` is reached, the reader leaves or a signal comes.

use std::io::{BufWriter, IsTerminal, Write};

use anyhow::Result;
use indicatif::HumanCount;
use pollka::{Batch, Consumer, Watch};

use super::Format;
use super::sink::Sink;
use crate::command::progress::Progress;
use crate::command::{args, signals};
use crate::output::{self, WriteError};

pub struct Printer {
    format: Format,
    output: BufWriter<Sink>,
    progress: Progress,
    is_pipe: bool,
    has_reader_left: bool,
    printed: u64,
    limit: Option<u64>,
    until_ms: Option<i64>,
}

impl Printer {
    pub fn open(args: &args::Consume, until_ms: Option<i64>) -> Result<Self> {
        let format = match &args.format {
            Some(format) => format.clone(),
            None if args.json => Format::json(&args.delimiter),
            None => Format::delimited(args.key_delimiter.as_deref(), &args.delimiter),
        };
        let output = output::open()?;
        let is_pipe = output::is_pipe(&output);
        Ok(Self {
            format: if args.null { format.naming_nulls() } else { format },
            // A pipe's reader is likely to print on the same terminal.
            progress: Progress::new(&args.client, !is_pipe && !output.get_ref().is_terminal()),
            output: BufWriter::with_capacity(output.capacity(), Sink::new(output.into_parts().0)),
            is_pipe,
            has_reader_left: false,
            printed: 0,
            limit: args.count,
            until_ms,
        })
    }

    pub fn printed(&self) -> u64 {
        self.printed
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.has_reader_left || Some(self.printed) == self.limit || signals::has_come()
    }

    /// Returns the offset of the first record that it has not printed, because it is done or that is too late.
    pub fn print(&mut self, batch: &Batch) -> Result<Option<i64>, WriteError> {
        for record in batch {
            if self.is_done() || self.until_ms.is_some_and(|until_ms| record.timestamp_ms >= until_ms) {
                return Ok(Some(record.offset));
            }
            self.format.write(&mut self.output, batch, &record)?;
            self.printed += 1;
        }
        Ok(None)
    }

    pub fn flush(&mut self) -> Result<(), WriteError> {
        Ok(self.output.flush()?)
    }

    pub fn show_progress(&mut self, consumer: &Consumer) {
        self.progress.show(self.printed, "printed", || {
            let lags = consumer.assignment().filter_map(|(topic, partition)| consumer.lag(topic, partition));
            let lag = lags.reduce(u64::saturating_add);
            lag.map(|lag| format!(", {} behind", HumanCount(lag))).unwrap_or_default()
        });
    }

    /// Sleeps until the consumer has work, the reader leaves or a signal comes.
    pub fn wait(&mut self, consumer: &Consumer, wait_ms: u32) -> Result<()> {
        // Without this, `| head` on a quiet topic would hang until the next record.
        let pipe = self.is_pipe.then(|| Watch::readable(self.output.get_ref()));
        self.has_reader_left = signals::wait(pipe, consumer.watch(), wait_ms.min(self.progress.wait_ms()))?;
        Ok(())
    }
}
