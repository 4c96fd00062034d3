//! One run of one program: its argument, its variables and its files, as benches/peers/README.md has them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::clients::Client;
use crate::keys;
use crate::measure::{self, Cost, Result};
use crate::row::{Link, Mode, Row, Spool};
use crate::support::secure::{self, Listener};
use crate::support::{Cluster, DeadPort, Group, Topic, unique_name};

/// pollka's defaults.
const USUAL: [(&str, &str); 4] =
    [("BATCH_BYTES", "262144"), ("LINGER_MS", "5"), ("CODEC", "none"), ("FETCH_BYTES", "6000000")];
const HEADERS: [(&str, &str); 2] = [("content-type", "application/json"), ("trace-id", "7c1e09b54fd2a836")];

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub row: &'a Row,
    pub client: Client,
    pub mode: Mode,
    pub records: u64,
    pub topic: &'a Topic,
}

impl Job<'_> {
    /// The commands to run in order. Only the last is timed.
    pub fn commands(&self) -> Result<Vec<Command>> {
        if self.client != Client::Spooled {
            return Ok(vec![self.command(self.mode.name())?]);
        }
        static NO_BROKER: LazyLock<DeadPort> = LazyLock::new(DeadPort::new);
        let mut fill = self.command("fill")?;
        fill.env("BROKERS", NO_BROKER.address().to_string());
        Ok(match self.row.spool {
            Spool::Filling => vec![fill],
            Spool::Draining => vec![fill, self.command("drain")?],
            Spool::PassingThrough => vec![self.command("produce")?],
        })
    }

    /// Returns the cost, and what the program printed.
    pub fn run(&self) -> Result<(Cost, String)> {
        let mut last = None;
        for command in self.commands()? {
            last = Some(measure::run(
                &mut wrapped(measure::timed(command.get_program()), &command),
                self.records,
            )?);
        }
        if self.client == Client::Spooled {
            fs::remove_dir_all(self.spool_folder())?;
        }
        Ok(last.ok_or("a job should have a command")?)
    }

    /// Writes the log that a consumer is to read.
    pub fn fill_topic(&self) -> Result<()> {
        let link = if self.row.link == Link::Delayed { Link::Plain } else { self.row.link };
        let row = Row { link, ..self.row.clone() };
        Job { row: &row, client: row.writer, mode: Mode::Produce, ..*self }.run().map(drop)
    }

    /// What a consumer must print.
    pub fn expected_bytes(&self) -> usize {
        let headers =
            if self.row.has_headers { HEADERS.iter().map(|header| header.1.len()).sum() } else { 0 };
        let lengths: Vec<usize> = self.row.values.text().lines().map(|value| value.len() + headers).collect();
        lengths.iter().cycle().take(self.records as usize).sum()
    }

    fn spool_folder(&self) -> PathBuf {
        scratch(&format!("spool-{}", self.topic))
    }

    fn command(&self, argument: &str) -> Result<Command> {
        let (row, mut command) = (self.row, self.client.command());
        command.arg(argument).envs(USUAL).envs(row.settings.clone());
        command.env("TOPIC", self.topic.name());
        command.env("PARTITIONS", row.partitions.to_string());
        command.env("RECORDS", self.records.to_string());
        let values = format!("{:?}", row.values).to_lowercase().replace(['(', ')'], "");
        command.env("VALUES", file(&format!("bench-values-{values}"), &row.values.text())?);
        if row.has_keys {
            command
                .env("KEYS", file(&format!("bench-keys-{}", row.partitions), &keys::text(row.partitions))?);
        }
        if row.has_headers {
            command.env("HEADERS", HEADERS.map(|(name, value)| format!("{name}={value}")).join(","));
        }
        match row.link {
            Link::Plain => command.env("BROKERS", self.topic.cluster().bootstrap()),
            Link::Tls => command.env("BROKERS", Listener::Tls.address()).env("CA", secure::file("ca.pem")),
            Link::Delayed => command.env("BROKERS", crate::delay::address()),
        };
        if self.client == Client::Spooled {
            command.env("SPOOL", self.spool_folder());
        }
        if row.has_group {
            command.env("GROUP", unique_name("bench"));
        }
        if row.has_transactions {
            command.env("TRANSACTIONAL_ID", unique_name("bench"));
        }
        if row.has_share_group && self.mode == Mode::Consume {
            command.env("SHARE_GROUP", Group::sharing(self.topic).id);
        }
        Ok(command)
    }
}

pub fn new_topic(row: &Row) -> Topic {
    let cluster = if row.link == Link::Tls { Cluster::secure() } else { Cluster::auto() };
    cluster.topic("bench", row.partitions)
}

/// Gives the arguments and variables of `command` to a tool that already names its program.
pub fn wrapped(mut tool: Command, command: &Command) -> Command {
    tool.args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => tool.env(name, value),
            None => tool.env_remove(name),
        };
    }
    tool
}

pub fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

/// A file that is already right is left alone, because a command from `show` may be reading it.
fn file(name: &str, text: &str) -> Result<PathBuf> {
    let path = scratch(name);
    if !fs::read_to_string(&path).is_ok_and(|found| found == text) {
        fs::write(&path, text)?;
    }
    Ok(path)
}
