//! `pollka consume`.
//!
//! The `printer` writes records in their `format`. The loop of `assigned` has it write to the `sink`, which
//! blocks. With `-G`, the loop of `member` has it write to the `outbox`, which follows the reader's `pace`
//! and says how far the `owned` partitions may be committed. In a share group, the loop of `worker` uses
//! the same outbox to learn which jobs may be acknowledged.

mod assigned;
mod format;
mod leave;
mod member;
mod outbox;
mod owned;
mod pace;
mod printer;
mod sink;
mod worker;

use std::time::Duration;

use anyhow::{Result, ensure};
use pollka::{Batch, Config, Consumer};

pub use self::format::Format;
use crate::command::console::Console;
use crate::command::{args, settings};
use crate::signals;
use crate::{budget, properties};

pub fn run(args: &args::Consume) -> Result<()> {
    signals::pass_on(consume(args))
}

fn consume(args: &args::Consume) -> Result<()> {
    let (start, until_ms) = args.range()?;
    ensure!(args.group.is_some() || args.topics.len() == 1, "-t can repeat only with -G");
    ensure!(args.group.is_some() || !args::Consume::is_pattern(&args.topics[0]), "a pattern in -t needs -G");
    let mut config = budget::for_consumer(settings::config(&args.client)?);
    if let Some(group) = &args.group {
        ensure!(
            properties::value(&config, "enable.auto.commit") != "false",
            "-G commits what it prints: remove enable.auto.commit=false, or read without -G"
        );
        config.set("group.id", group)?;
    }
    if settings::has_share_protocol(&config) {
        return worker::run(args, config);
    }
    let revoke_wait = revoke_wait(&config)?;
    // The library's commits cannot know what the reader has taken, and a property file may name a group.
    let consumer = Consumer::new(config.auto_commit(false).partition_eof(args.exit || until_ms.is_some()))?;
    Console::new(&args.client).detail(consumer.plan());
    match args.group {
        Some(_) => member::run(args, consumer, revoke_wait),
        None => assigned::run(args, consumer, start, until_ms),
    }
}

/// As the library waits for batches: the other half of the rebalance timeout is left for the commit.
fn revoke_wait(config: &Config) -> Result<Duration> {
    let duration = |name| properties::value(config, name).parse().map(Duration::from_millis);
    Ok(duration("group.revoke.wait.ms")?.min(duration("max.poll.interval.ms")? / 2))
}

/// Stops reading a partition that has reached its end.
fn finish(consumer: &mut Consumer, last: &Batch, offset: i64, console: Console) -> Result<()> {
    let (topic, partition) = (last.topic(), last.partition());
    console.detail(format_args!("topic {topic} partition {partition}: ends at offset {offset}"));
    // A busy partition must not keep the others from finishing.
    Ok(consumer.pause(topic, partition)?)
}
