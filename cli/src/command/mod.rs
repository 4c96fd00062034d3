//! The `pollka` command: Kafka from a shell, with kcat's flags.

mod acl;
mod args;
mod check;
mod completions;
mod console;
mod consume;
mod escape;
mod group;
mod header;
mod json;
mod metadata;
mod numbering;
mod origin;
mod produce;
mod progress;
mod settings;
mod spool;
mod startup;
mod table;
mod time;
mod topic;

use std::process::ExitCode;

use clap::CommandFactory;

use self::args::Command;
use crate::output;

pub fn main() -> ExitCode {
    match run() {
        Err(error) if !output::is_closed(&error) => {
            console::say(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Every subcommand and flag, with its help.
pub fn definition() -> clap::Command {
    Command::command()
}

fn run() -> anyhow::Result<()> {
    if args::asks_for_properties() {
        return output::print(settings::list);
    }
    match args::parse() {
        Command::Produce(args) => produce::run(&args),
        Command::Consume(args) => consume::run(&args),
        Command::Metadata(args) => metadata::run(&args),
        Command::Topic(command) => topic::run(&command),
        Command::Group(command) => group::run(&command),
        Command::Acl(command) => acl::run(&command),
        Command::Spool(command) => spool::run(&command),
        Command::Check(client) => check::run(&client),
        Command::Completions { shell } => completions::run(shell),
    }
}
