//! Command lines of `pollka`.

use std::process::Command;

use crate::running::{Finished, piped, run};
use crate::support::{Cluster, Topic};

pub fn pollka(args: &[&str]) -> Command {
    let mut command = piped(env!("CARGO_BIN_EXE_pollka"));
    command.args(args);
    command
}

pub fn on(topic: &Topic, subcommand: &str, args: &[&str]) -> Command {
    pollka(&[&[subcommand, "-b", topic.cluster().bootstrap(), "-t", topic.name()], args].concat())
}

pub fn produce(topic: &Topic, args: &[&str], input: impl AsRef<[u8]>) -> Finished {
    run(on(topic, "produce", args), input)
}

/// Reads to the end.
pub fn consume(topic: &Topic, args: &[&str]) -> Finished {
    run(on(topic, "consume", &[&["-e"], args].concat()), "")
}

/// A command such as `group list`, with a timeout that a busy cluster meets.
pub fn against(cluster: &Cluster, words: &[&str], args: &[&str]) -> Command {
    pollka(&[words, &["-b", cluster.bootstrap(), "-m", "30"], args].concat())
}
