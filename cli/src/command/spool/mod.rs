//! `pollka spool`.

mod sender;

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use pollka::{Config, Producer, SpoolStatus};

pub use self::sender::Sender;
use crate::command::console::Console;
use crate::command::numbering::Numbering;
use crate::command::progress::Progress;
use crate::command::{args, settings, signals};
use crate::output;

/// The most that `spool.max.bytes` takes.
const NO_LIMIT: u64 = 1 << 40;

pub fn run(command: &args::Spool) -> Result<()> {
    match command {
        args::Spool::Status(client) => status(client),
        args::Spool::Drain(args) => signals::pass_on(drain(args)),
    }
}

fn status(client: &args::Client) -> Result<()> {
    let status = SpoolStatus::read(directory(&settings::offline_config(client)?)?)?;
    output::print(|output| {
        writeln!(output, "waiting records: {}", status.waiting_records)?;
        writeln!(output, "waiting bytes: {}", status.waiting_bytes)?;
        writeln!(output, "dropped records: {}", status.dropped_records)?;
        writeln!(output, "lost records: {}", status.lost_records)
    })
}

fn drain(args: &args::Drain) -> Result<()> {
    let config = settings::config(&args.client)?;
    let directory = directory(&config)?;
    // The library would make a new spool, and a mistyped path would pass for one that is drained.
    let is_spool =
        fs::read_dir(&directory).with_context(|| format!("cannot read {directory}"))?.flatten().any(|file| {
            file.file_name() == "state" || Path::new(&file.file_name()).extension() == Some("spool".as_ref())
        });
    ensure!(is_spool, "{directory} holds no spool");
    // Nothing is added, so no limit is needed, and none may drop a record.
    let producer = Producer::new(config.spool_max_bytes(NO_LIMIT))?;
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
