//! `pollka consume`.

mod format;

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use pollka::{Batch, Consumer, Watch};

pub use self::format::Format;
use crate::console::Console;
use crate::output::{self, Output, WriteError};
use crate::startup::{FirstContact, chosen_partition};
use crate::{args, settings};

pub fn run(args: &args::Consume) -> Result<()> {
    let mut consumer = Consumer::new(settings::config(&args.client)?.partition_eof(args.exit))?;
    let console = Console::new(&args.client);
    console.detail(consumer.plan());

    let count = consumer.partition_count(&args.topic, args.client.timeout_ms)?;
    let unfinished: BTreeSet<i32> = match chosen_partition(&args.topic, args.partition, count)? {
        Some(partition) => [partition].into(),
        None => (0..count as i32).collect(),
    };
    for &partition in &unfinished {
        consumer.assign(&args.topic, partition, args.offset)?;
    }

    let delimited = || Format::delimited(args.key_delimiter.as_deref(), &args.delimiter);
    let format = args.format.clone().unwrap_or_else(delimited);
    let format = if args.null { format.naming_nulls() } else { format };
    Download { args, console, consumer, unfinished, format, output: output::open()?, printed: 0 }.run()
}

struct Download<'a> {
    args: &'a args::Consume,
    console: Console,
    consumer: Consumer,
    /// The partitions that have not reached their end. Ends are announced only with `-e`.
    unfinished: BTreeSet<i32>,
    format: Format,
    output: Output,
    printed: u64,
}

impl Download<'_> {
    fn run(mut self) -> Result<()> {
        // What came before an error is still printed.
        let (received, flushed) = (self.print_all(), self.output.flush());
        received?;
        flushed.map_err(WriteError)?;
        self.console.detail(format_args!("records printed: {}", self.printed));
        Ok(self.consumer.close(self.args.client.timeout_ms)?)
    }

    fn print_all(&mut self) -> Result<()> {
        let mut contact = FirstContact::new(self.args.client.timeout_ms);
        let is_pipe = output::is_pipe(&self.output);
        while !self.unfinished.is_empty() && Some(self.printed) != self.args.count {
            let batch = self.consumer.poll(0)?;
            self.console.events(|| self.consumer.next_event());
            if let Some(batch) = batch {
                contact.made();
                if batch.is_end() {
                    self.finish(&batch)?
                } else {
                    self.print(&batch)?
                }
                continue;
            }
            self.output.flush().map_err(WriteError)?;
            let wait_ms = contact.check(|| self.consumer.obstacle())?;
            // Without this, `| head` on a quiet topic would hang until the next record.
            let pipe = is_pipe.then(|| Watch::readable(self.output.get_ref()));
            if let [true, _] = pollka::wait([pipe, Some(self.consumer.watch())], wait_ms)? {
                break;
            }
        }
        Ok(())
    }

    fn print(&mut self, batch: &Batch) -> Result<(), WriteError> {
        for record in batch {
            if Some(self.printed) == self.args.count {
                break;
            }
            self.format.write(&mut self.output, batch, &record)?;
            self.printed += 1;
        }
        Ok(())
    }

    fn finish(&mut self, end: &Batch) -> Result<()> {
        let (topic, partition, offset) = (end.topic(), end.partition(), end.next_offset());
        self.console.detail(format_args!("topic {topic} partition {partition}: ends at offset {offset}"));
        self.unfinished.remove(&partition);
        // A busy partition must not keep the others from finishing.
        Ok(self.consumer.pause(topic, partition)?)
    }
}
