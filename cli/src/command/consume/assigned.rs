//! `pollka consume` without `-G`: reading chosen partitions, and committing nothing.

use std::collections::BTreeSet;

use anyhow::Result;
use pollka::{Batch, Consumer, Offset};

use super::printer::Printer;
use crate::command::console::Console;
use crate::command::startup::{FirstContact, chosen_partition};
use crate::command::{args, signals, time};

pub fn run(args: &args::Consume, mut consumer: Consumer, start: Offset, until_ms: Option<i64>) -> Result<()> {
    let topic = &args.topics[0];
    let count = consumer.partition_count(topic, args.client.timeout_ms)?;
    let unfinished: BTreeSet<i32> = match chosen_partition(topic, args.partition, count)? {
        Some(partition) => [partition].into(),
        None => (0..count as i32).collect(),
    };
    for &partition in &unfinished {
        consumer.assign(topic, partition, start)?;
    }
    signals::catch()?;
    let (console, printer) = (Console::new(&args.client), Printer::open(args, until_ms)?);
    let stop = match until_ms {
        Some(until_ms) if !args.exit => Stop::AtEndsAfter { until_ms },
        _ => Stop::AtEnds,
    };
    Download { args, console, consumer, topic, stop, unfinished, printer }.run()
}

struct Download<'a> {
    args: &'a args::Consume,
    console: Console,
    consumer: Consumer,
    topic: &'a str,
    stop: Stop,
    unfinished: BTreeSet<i32>,
    printer: Printer,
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
        let (received, flushed) = (self.print_all(), self.printer.flush());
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
                self.printer.flush()?;
                let wait_ms = contact.check_consumer(&self.consumer)?;
                self.printer.wait(&self.consumer, wait_ms.min(self.time_left_ms()))?;
            }
        }
        Ok(())
    }

    fn print(&mut self, batch: &Batch) -> Result<()> {
        let too_late = self.printer.print(batch)?.filter(|_| !self.printer.is_done());
        let end = (batch.is_end() && self.stop == Stop::AtEnds).then(|| batch.next_offset());
        let Some(offset) = too_late.or(end) else { return Ok(()) };
        self.unfinished.remove(&batch.partition());
        super::finish(&mut self.consumer, batch, offset, self.console)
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
