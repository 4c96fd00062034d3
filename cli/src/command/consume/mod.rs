//! `pollka consume`.

mod format;
mod member;
mod printer;
mod sink;

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use pollka::{Batch, Consumer};

pub use self::format::Format;
use self::printer::Printer;
use crate::command::console::Console;
use crate::command::startup::{FirstContact, chosen_partition};
use crate::command::{args, settings, signals, time};

pub fn run(args: &args::Consume) -> Result<()> {
    signals::pass_on(consume(args))
}

fn consume(args: &args::Consume) -> Result<()> {
    let (start, until_ms) = args.range()?;
    // The library's commits cannot know what has been flushed, and a property file may name a group.
    let mut config = settings::config(&args.client)?.partition_eof(args.exit || until_ms.is_some());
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
        consumer.assign(topic, partition, start)?;
    }
    signals::catch()?;
    Download { args, console, consumer, topic, until_ms, unfinished, printer: Printer::open(args, until_ms)? }
        .run()
}

struct Download<'a> {
    args: &'a args::Consume,
    console: Console,
    consumer: Consumer,
    topic: &'a str,
    until_ms: Option<i64>,
    /// The partitions that have not reached their end. Ends are announced only with `-e` or `--until`.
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
            self.printer.show_progress(&self.consumer);
            if let Some(batch) = batch {
                contact.made();
                let unprinted = self.printer.print(&batch)?.filter(|_| !self.printer.is_done());
                let has_ended = batch.is_end() && (self.args.exit || self.time_left_ms() == 0);
                if let Some(offset) = unprinted.or(has_ended.then(|| batch.next_offset())) {
                    self.unfinished.remove(&batch.partition());
                    finish(&mut self.consumer, &batch, offset, self.console)?;
                }
                continue;
            }
            self.printer.flush()?;
            let mut wait_ms = contact.check(|| self.consumer.obstacle())?;
            match self.time_left_ms() {
                // An end that was announced before the time came is not announced again.
                0 => self.unfinished.retain(|&partition| self.consumer.lag(self.topic, partition) != Some(0)),
                left_ms => wait_ms = wait_ms.min(left_ms),
            }
            if !self.unfinished.is_empty() {
                self.printer.wait(&self.consumer, wait_ms)?;
            }
        }
        Ok(())
    }

    /// How long it is until the time of `--until`.
    fn time_left_ms(&self) -> u32 {
        let left_ms = self.until_ms.map_or(i64::MAX, |until_ms| until_ms - time::now_ms());
        left_ms.clamp(0, u32::MAX.into()) as u32
    }
}

/// Stops reading a partition that has reached its end.
fn finish(consumer: &mut Consumer, last: &Batch, offset: i64, console: Console) -> Result<()> {
    let (topic, partition) = (last.topic(), last.partition());
    console.detail(format_args!("topic {topic} partition {partition}: ends at offset {offset}"));
    // A busy partition must not keep the others from finishing.
    Ok(consumer.pause(topic, partition)?)
}
