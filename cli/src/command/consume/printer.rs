//! Writing records to standard output, until `-c` is reached or the reader leaves.

use std::io::Write;

use anyhow::Result;
use pollka::{Batch, Consumer, Watch};

use super::Format;
use crate::command::args;
use crate::output::{self, Output, WriteError};

pub struct Printer {
    format: Format,
    output: Output,
    is_pipe: bool,
    has_reader_left: bool,
    printed: u64,
    limit: Option<u64>,
}

impl Printer {
    pub fn open(args: &args::Consume) -> Result<Self> {
        let delimited = || Format::delimited(args.key_delimiter.as_deref(), &args.delimiter);
        let format = args.format.clone().unwrap_or_else(delimited);
        let format = if args.null { format.naming_nulls() } else { format };
        let output = output::open()?;
        let is_pipe = output::is_pipe(&output);
        Ok(Self { format, output, is_pipe, has_reader_left: false, printed: 0, limit: args.count })
    }

    pub fn printed(&self) -> u64 {
        self.printed
    }

    pub fn is_done(&self) -> bool {
        self.has_reader_left || Some(self.printed) == self.limit
    }

    /// Returns the offset of the first record that it has not printed.
    pub fn print(&mut self, batch: &Batch) -> Result<i64, WriteError> {
        for record in batch {
            if Some(self.printed) == self.limit {
                return Ok(record.offset);
            }
            self.format.write(&mut self.output, batch, &record)?;
            self.printed += 1;
        }
        Ok(batch.next_offset())
    }

    pub fn flush(&mut self) -> Result<(), WriteError> {
        Ok(self.output.flush()?)
    }

    /// Sleeps until the consumer has work or the reader leaves.
    pub fn wait(&mut self, consumer: &Consumer, wait_ms: u32) -> Result<()> {
        // Without this, `| head` on a quiet topic would hang until the next record.
        let pipe = self.is_pipe.then(|| Watch::readable(self.output.get_ref()));
        [self.has_reader_left, _] = pollka::wait([pipe, Some(consumer.watch())], wait_ms)?;
        Ok(())
    }
}
