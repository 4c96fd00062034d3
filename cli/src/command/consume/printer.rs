//! Formatting and counting records, until `-c` is reached or a signal comes.

use std::io::{IsTerminal, Write};

use anyhow::Result;
use indicatif::HumanCount;
use pollka::{ConsumedRecord, Consumer};

use super::Format;
use crate::command::args;
use crate::command::origin::Origin;
use crate::command::progress::Progress;
use crate::output::{self, WriteError};
use crate::signals;

pub struct Printer {
    format: Format,
    progress: Progress,
    printed: u64,
    limit: Option<u64>,
}

impl Printer {
    pub fn new(args: &args::Consume) -> Result<Self> {
        let format = match &args.format {
            Some(format) => format.clone(),
            None if args.json => Format::json(&args.delimiter),
            None => Format::delimited(args.key_delimiter.as_deref(), &args.delimiter),
        };
        let output = output::open()?;
        Ok(Self {
            format: if args.null { format.naming_nulls() } else { format },
            // A pipe's reader is likely to print on the same terminal.
            progress: Progress::new(
                &args.client,
                !output::is_pipe(&output) && !output.get_ref().is_terminal(),
            ),
            printed: 0,
            limit: args.count,
        })
    }

    pub fn printed(&self) -> u64 {
        self.printed
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        Some(self.printed) == self.limit || signals::has_come()
    }

    #[inline]
    pub fn print(
        &mut self,
        output: &mut impl Write,
        origin: &impl Origin,
        record: &ConsumedRecord<'_>,
    ) -> Result<(), WriteError> {
        self.format.write(output, origin, record)?;
        self.printed += 1;
        Ok(())
    }

    /// Takes records off the count that were formatted and will never be written.
    pub fn uncount(&mut self, records: usize) {
        self.printed -= records as u64;
    }

    pub fn show_progress(&mut self, consumer: &Consumer) {
        self.progress.show(self.printed, "printed", || {
            let lags = consumer.assignment().filter_map(|(topic, partition)| consumer.lag(topic, partition));
            let lag = lags.reduce(u64::saturating_add);
            lag.map(|lag| format!(", {} behind", HumanCount(lag))).unwrap_or_default()
        });
    }

    /// How long the caller may sleep before the progress line is drawn again.
    pub fn wait_ms(&self) -> u32 {
        self.progress.wait_ms()
    }
}
