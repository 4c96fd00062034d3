//! `pollka spool`.

mod sender;
mod status;

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use pollka::{Config, Producer, RefusedRecord, SpoolStatus};

pub use self::sender::Sender;
use crate::command::console::Console;
use crate::command::numbering::Numbering;
use crate::command::progress::Progress;
use crate::command::{args, json, settings};
use crate::output;
use crate::signals;

/// The most that `spool.max.bytes` takes.
const NO_LIMIT: u64 = 1 << 40;

pub fn run(command: &args::Spool) -> Result<()> {
    match command {
        args::Spool::Status(args) => status::run(args),
        args::Spool::Drain(args) => signals::pass_on(drain(args)),
        args::Spool::Refused(args) => refused(args),
        args::Spool::Retry(args) => {
            let count = open(settings::offline_config(&args.client)?)?
                .retry_refused(|record| is_in(&args.topic, record))?;
            Console::new(&args.client)
                .note(format_args!("{} in the spool again", records(count, "waits", "wait")));
            Ok(())
        }
        args::Spool::Discard(args) => discard(args),
    }
}

fn refused(args: &args::Refused) -> Result<()> {
    let (directory, mut read) = (directory(&settings::offline_config(&args.client)?)?, Ok(()));
    output::print(|output| {
        let mut written = Ok(());
        read = SpoolStatus::read_refused(&directory, |record| {
            if written.is_ok() && is_in(&args.topic, record) {
                written = json::write_refused(output, record).and_then(|()| writeln!(output));
            }
        });
        written
    })?;
    Ok(read?)
}

fn discard(args: &args::Discard) -> Result<()> {
    let mut producer = open(settings::offline_config(&args.client)?)?;
    let count = match args.topic.as_ref().filter(|_| args.waiting) {
        Some(topic) => producer.discard_waiting(topic)?,
        None => producer.discard_refused(|record| is_in(&args.topic, record))?,
    };
    Console::new(&args.client).note(format_args!("{} discarded", records(count, "was", "were")));
    Ok(())
}

fn is_in(topic: &Option<String>, record: &RefusedRecord<'_>) -> bool {
    topic.as_ref().is_none_or(|topic| topic == record.topic)
}

/// As in "1 record waits" and "2 records wait".
fn records(count: u64, one: &str, many: &str) -> String {
    if count == 1 { format!("1 record {one}") } else { format!("{count} records {many}") }
}

/// A producer on a spool that exists. It connects only once it is polled.
fn open(config: Config) -> Result<Producer> {
    let directory = directory(&config)?;
    // The library would make a new spool, and a mistyped path would pass for one that is drained.
    let is_spool =
        fs::read_dir(&directory).with_context(|| format!("cannot read {directory}"))?.flatten().any(|file| {
            file.file_name() == "state" || Path::new(&file.file_name()).extension() == Some("spool".as_ref())
        });
    ensure!(is_spool, "{directory} holds no spool");
    // No new record is added, so no limit is needed, and none may drop a record.
    Ok(Producer::new(config.spool_max_bytes(NO_LIMIT))?)
}

fn drain(args: &args::Drain) -> Result<()> {
    let producer = open(settings::config(&args.client)?)?;
    let console = Console::new(&args.client);
    console.detail(producer.plan());
    signals::catch()?;
    let progress = Progress::new(&args.client, true);
    let mut sender = Sender::new(producer, console, progress, Numbering::default());
    let drained = sender.drain(|sender| sender.last_progress + args.patience).and_then(|()| {
        match sender.producer.queued_records() {
            0 => Ok(()),
            _ if signals::has_come() => Ok(()),
            _ => Err(sender.obstacle().into()),
        }
    });
    sender.finish(drained)
}

fn directory(config: &Config) -> Result<String> {
    config.get("spool.directory")?.context("no spool: give -X spool.directory=FOLDER")
}
