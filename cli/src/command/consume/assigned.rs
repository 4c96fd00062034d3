//! `pollka consume` without `-G`: reading chosen partitions, and committing nothing.

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};

use anyhow::Result;
use pollka::{Batch, Consumer, Offset, Watch};

use super::printer::Printer;
use super::sink::Sink;
use crate::command::console::Console;
use crate::command::startup::{FirstContact, chosen_partition, patiently};
use crate::command::{args, time};
use crate::output::{self, WriteError};
use crate::signals;

pub fn run(args: &args::Consume, mut consumer: Consumer, start: Offset, until_ms: Option<i64>) -> Result<()> {
    let topic = &args.topics[0];
    let count =
        patiently(&args.client, &mut consumer, |consumer, wait_ms| consumer.partition_count(topic, wait_ms))?;
    let unfinished: BTreeSet<i32> = match chosen_partition(topic, args.partition, count)? {
        Some(partition) => [partition].into(),
        None => (0..count as i32).collect(),
    };
    for &partition in &unfinished {
        consumer.assign(topic, partition, start)?;
    }
    signals::catch()?;
    let output = output::open()?;
    let stop = match until_ms {
        Some(until_ms) if !args.exit => Stop::AtEndsAfter { until_ms },
        _ => Stop::AtEnds,
    };
    let download = Download {
        args,
        console: Console::new(&args.client),
        consumer,
        topic,
        stop,
        until_ms,
        unfinished,
        printer: Printer::new(args)?,
        is_pipe: output::is_pipe(&output),
        output: BufWriter::with_capacity(output.capacity(), Sink::new(output.into_parts().0)),
    };
    download.run()
}

struct Download<'a> {
    args: &'a args::Consume,
    console: Console,
    consumer: Consumer,
    topic: &'a str,
    stop: Stop,
    until_ms: Option<i64>,
    unfinished: BTreeSet<i32>,
    printer: Printer,
    is_pipe: bool,
    output: BufWriter<Sink>,
}

/// Whether a partition's end finishes it. Ends are announced only with `-e` or `--until`.
#[derive(PartialEq)]
enum Stop {
    AtEnds,
    AtEndsAfter { until_ms: i64 },
}

impl Download<'_> {
    fn run(mut self) -> Result<()> {
        // What came before an error is still printed.
        let received = self.print_all();
        let flushed = self.output.flush().map_err(WriteError);
        received?;
        flushed?;
        self.console.detail(format_args!("records printed: {}", self.printer.printed()));
        Ok(self.consumer.close(self.args.client.timeout_ms)?)
    }

    fn print_all(&mut self) -> Result<()> {
        let mut contact = FirstContact::new(self.args.client.timeout());
        while !self.unfinished.is_empty() && !self.printer.is_done() {
            if self.time_left_ms() == 0 {
                self.ask_for_ends()?;
            }
            let batch = self.consumer.poll(0)?;
            self.console.events(|| self.consumer.next_event());
            self.printer.show_progress(&self.consumer);
            if let Some(batch) = batch {
                contact.made();
                self.print(&batch)?;
            } else {
                self.output.flush().map_err(WriteError)?;
                let wait_ms = contact.check_consumer(&self.consumer)?;
                let wait_ms = wait_ms.min(self.time_left_ms()).min(self.printer.wait_ms());
                // Without this, `| head` on a quiet topic would hang until the next record.
                let pipe = self.is_pipe.then(|| Watch::readable(self.output.get_ref()));
                let has_reader_left = signals::wait(pipe, self.consumer.watch(), wait_ms)?;
                if has_reader_left {
                    break;
                }
            }
        }
        Ok(())
    }

    fn print(&mut self, batch: &Batch) -> Result<()> {
        let too_late = self.print_records(batch)?.filter(|_| !self.printer.is_done());
        let end = (batch.is_end() && self.stop == Stop::AtEnds).then(|| batch.next_offset());
        let Some(offset) = too_late.or(end) else { return Ok(()) };
        self.unfinished.remove(&batch.partition());
        super::finish(&mut self.consumer, batch, offset, self.console)
    }

    /// Returns the offset of the first record that it has not printed, because it is done or that is too late.
    fn print_records(&mut self, batch: &Batch) -> Result<Option<i64>, WriteError> {
        for record in batch {
            if self.printer.is_done() || self.until_ms.is_some_and(|until_ms| record.timestamp_ms >= until_ms)
            {
                return Ok(Some(record.offset));
            }
            self.printer.print(&mut self.output, batch, &record)?;
        }
        Ok(None)
    }

    /// How long it is until ends begin to count.
    fn time_left_ms(&self) -> u32 {
        let Stop::AtEndsAfter { until_ms } = self.stop else { return u32::MAX };
        (until_ms - time::now_ms()).clamp(0, u32::MAX.into()) as u32
    }

    /// Records may have come since an end was last fetched. A seek has it fetched and announced again.
    fn ask_for_ends(&mut self) -> Result<()> {
        self.stop = Stop::AtEnds;
        for &partition in &self.unfinished {
            if let Some(offset) = self.consumer.position(self.topic, partition) {
                self.consumer.seek(self.topic, partition, Offset::At(offset))?;
            }
        }
        Ok(())
    }
}
