//! `pollka consume`.

mod format;
mod member;
mod printer;

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use pollka::{Batch, Consumer};

pub use self::format::Format;
use self::printer::Printer;
use crate::command::console::Console;
use crate::command::startup::{FirstContact, chosen_partition};
use crate::command::{args, settings};

pub fn run(args: &args::Consume) -> Result<()> {
    // The library's commits cannot know what has been flushed, and a property file may name a group.
    let mut config = settings::config(&args.client)?.partition_eof(args.exit);
    let wants_commits = config.get("enable.auto.commit")?.as_deref() != Some("false");
    config.set("enable.auto.commit", "false")?;
    if let Some(group) = &args.group {
        ensure!(
            wants_commits,
            "-G commits what it prints: remove enable.auto.commit=false, or read without -G"
        );
        config.set("group.id", group)?;
        return member::run(args, config);
    }
    let [topic] = &args.topics[..] else { bail!("-t can repeat only with -G") };
    let mut consumer = Consumer::new(config)?;
    let console = Console::new(&args.client);
    console.detail(consumer.plan());

    let count = consumer.partition_count(topic, args.client.timeout_ms)?;
    let unfinished: BTreeSet<i32> = match chosen_partition(topic, args.partition, count)? {
        Some(partition) => [partition].into(),
        None => (0..count as i32).collect(),
    };
    for &partition in &unfinished {
        consumer.assign(topic, partition, args.offset)?;
    }
    Download { args, console, consumer, unfinished, printer: Printer::open(args)? }.run()
}

struct Download<'a> {
    args: &'a args::Consume,
    console: Console,
    consumer: Consumer,
    /// The partitions that have not reached their end. Ends are announced only with `-e`.
    unfinished: BTreeSet<i32>,
    printer: Printer,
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
        let mut contact = FirstContact::new(self.args.client.timeout_ms);
        while !self.unfinished.is_empty() && !self.printer.is_done() {
            let batch = self.consumer.poll(0)?;
            self.console.events(|| self.consumer.next_event());
            if let Some(batch) = batch {
                contact.made();
                self.printer.print(&batch)?;
                if batch.is_end() {
                    self.unfinished.remove(&batch.partition());
                    finish(&mut self.consumer, &batch, self.console)?;
                }
                continue;
            }
            self.printer.flush()?;
            let wait_ms = contact.check(|| self.consumer.obstacle())?;
            self.printer.wait(&self.consumer, wait_ms)?;
        }
        Ok(())
    }
}

/// Stops reading a partition that has reached its end.
fn finish(consumer: &mut Consumer, end: &Batch, console: Console) -> Result<()> {
    let (topic, partition, offset) = (end.topic(), end.partition(), end.next_offset());
    console.detail(format_args!("topic {topic} partition {partition}: ends at offset {offset}"));
    // A busy partition must not keep the others from finishing.
    Ok(consumer.pause(topic, partition)?)
}
