//! `pollka consume`.
//!
//! The loop of `assigned`, or with `-G` that of `member`, gives each batch to the `printer`, which writes its
//! records in their `format` to the `sink`.

mod assigned;
mod format;
mod member;
mod printer;
mod sink;

use anyhow::{Result, ensure};
use pollka::{Batch, Consumer};

pub use self::format::Format;
use crate::command::console::Console;
use crate::command::{args, settings, signals};
use crate::properties;

pub fn run(args: &args::Consume) -> Result<()> {
    signals::pass_on(consume(args))
}

fn consume(args: &args::Consume) -> Result<()> {
    let (start, until_ms) = args.range()?;
    ensure!(args.group.is_some() || args.topics.len() == 1, "-t can repeat only with -G");
    let mut config = settings::config(&args.client)?;
    if let Some(group) = &args.group {
        ensure!(
            properties::value(&config, "enable.auto.commit") != "false",
            "-G commits what it prints: remove enable.auto.commit=false, or read without -G"
        );
        config.set("group.id", group)?;
    }
    // The library's commits cannot know what has been flushed, and a property file may name a group.
    let consumer = Consumer::new(config.auto_commit(false).partition_eof(args.exit || until_ms.is_some()))?;
    Console::new(&args.client).detail(consumer.plan());
    match args.group {
        Some(_) => member::run(args, consumer),
        None => assigned::run(args, consumer, start, until_ms),
    }
}

/// Stops reading a partition that has reached its end.
fn finish(consumer: &mut Consumer, last: &Batch, offset: i64, console: Console) -> Result<()> {
    let (topic, partition) = (last.topic(), last.partition());
    console.detail(format_args!("topic {topic} partition {partition}: ends at offset {offset}"));
    // A busy partition must not keep the others from finishing.
    Ok(consumer.pause(topic, partition)?)
}
