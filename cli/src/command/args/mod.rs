//! The command line. The doc comments here are its help.

mod acl;
mod consume;
mod group;
mod metadata;
mod produce;
mod spool;
mod topic;

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, FromArgMatches, Parser, ValueEnum};
use pollka::Offset;

pub use self::acl::*;
pub use self::consume::*;
pub use self::group::*;
pub use self::metadata::*;
pub use self::produce::*;
pub use self::spool::*;
pub use self::topic::*;

const EXAMPLES: &str = "\
Examples:
  # Find out why a cluster cannot be reached
  pollka check -b broker:9092
  # Send a file's lines, and read them back
  pollka produce -b broker:9092 -t readings readings.txt
  pollka consume -b broker:9092 -t readings -e
  # List the topics, with brokers and a login from a file
  pollka metadata -F gateway.conf
  # See how far behind a group is
  pollka group describe -b broker:9092 -G workers

Each command's --help has more. `pollka -X list` describes the properties that -X and -F set.";

const CHECK_EXAMPLES: &str = "\
Examples:
  # A plain listener
  pollka check -b broker:9092
  # TLS with a private CA, on a slow link
  pollka check -b broker:9093 -X security.protocol=ssl -X ssl.ca.location=ca.pem -m 30
  # The settings that an application uses
  pollka check -F gateway.conf";

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  pollka completions bash > ~/.local/share/bash-completion/completions/pollka
  pollka completions zsh > /usr/local/share/zsh/site-functions/_pollka
  pollka completions fish > ~/.config/fish/completions/pollka.fish";

/// Produce to, consume from and inspect Kafka, in fixed memory
#[derive(Parser)]
#[command(name = "pollka", version, after_help = EXAMPLES)]
pub enum Command {
    /// Send each line of a file or of standard input as a record
    Produce(Produce),
    /// Print a topic's records
    Consume(Consume),
    /// List brokers, topics and partitions
    Metadata(Metadata),
    /// Create, describe, alter, grow or delete a topic
    #[command(subcommand)]
    Topic(Topic),
    /// List, describe or delete consumer groups and share groups, or set their offsets
    #[command(subcommand)]
    Group(Group),
    /// List, create or delete the rules that say who may do what
    #[command(subcommand)]
    Acl(Acl),
    /// Inspect or send what waits in the folder that spool.directory names
    #[command(subcommand)]
    Spool(Spool),
    /// Try lookup, connect, TLS, login, metadata and each advertised address, and name the step that fails
    #[command(after_help = CHECK_EXAMPLES)]
    Check(Client),
    /// Print a script that makes a shell complete commands and flags
    #[command(after_help = COMPLETIONS_EXAMPLES)]
    Completions {
        /// The shell
        shell: Shell,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

#[derive(Args)]
#[command(next_help_heading = "Client options")]
pub struct Client {
    /// Brokers to start from, as host[:port] separated by commas
    #[arg(short, long)]
    pub brokers: Option<String>,

    /// Read properties from a file of NAME=VALUE lines; -X overrides it
    #[arg(short = 'F', long = "config", value_name = "FILE")]
    pub property_file: Option<PathBuf>,

    /// Set a property, such as memory.budget.bytes; `-X list` describes them all
    #[arg(short = 'X', long = "set", value_name = "NAME=VALUE", value_parser = property)]
    pub properties: Vec<(String, String)>,

    // Before `timeout_ms`, which takes its value out of the matches.
    #[command(flatten)]
    timeout_source: TimeoutSource,

    /// How long to wait for the cluster: at the start, at the end, and for each question or change. Unless
    /// this is given, a slow link gets longer
    #[arg(short = 'm', long = "timeout", value_name = "SECONDS", default_value = "5", value_parser = timeout_ms)]
    pub timeout_ms: u32,

    /// Print no warnings, only the error that ends the command
    #[arg(short, long, conflicts_with = "verbose")]
    pub quiet: bool,

    /// Also print the memory plan, connections, rebalances and totals
    #[arg(short, long)]
    pub verbose: bool,
}

impl Client {
    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms.into())
    }

    /// Whether `-m` was given. The default limits only silence.
    pub fn has_own_timeout(&self) -> bool {
        self.timeout_source.0 == Some(ValueSource::CommandLine)
    }
}

/// Where the value of `-m` came from. It is no flag of its own.
struct TimeoutSource(Option<ValueSource>);

impl FromArgMatches for TimeoutSource {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.value_source("timeout_ms")))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Args for TimeoutSource {
    fn augment_args(command: clap::Command) -> clap::Command {
        command
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        command
    }
}

/// Parses the process's arguments, or exits with help or a usage error.
pub fn parse() -> Command {
    // clap drops an = that follows a short flag. To kcat, `-K=` makes it the delimiter.
    Command::parse_from(env::args_os().map(|arg| match arg.as_encoded_bytes() {
        [b'-', flag @ (b'D' | b'K' | b'f' | b'k'), rest @ ..] if rest.starts_with(b"=") => {
            OsString::from_vec([&[b'-', *flag, b'='], rest].concat())
        }
        _ => arg,
    }))
}

/// Looks for `-X list` ahead of clap, because like `--help` it needs no command and no topic.
pub fn asks_for_properties() -> bool {
    let args: Vec<OsString> = env::args_os().take_while(|arg| arg != "--").collect();
    args.windows(2).any(|pair| pair[1] == "-Xlist" || pair == ["-X", "list"] || pair == ["--set", "list"])
}

/// Parses an argument that need not be UTF-8.
fn bytes<T>(parse: fn(&[u8]) -> Result<T, String>) -> impl TypedValueParser<Value = T>
where
    T: Clone + Send + Sync + 'static,
{
    OsStringValueParser::new().try_map(move |text| parse(text.as_encoded_bytes()))
}

fn property(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE, or list")?;
    Ok((name.into(), value.into()))
}

fn timeout_ms(text: &str) -> Result<u32, &'static str> {
    let seconds = text.parse::<f64>().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
    Ok((seconds.ok_or("expected seconds, from 0.001 to 86400")? * 1000.0).round() as u32)
}

fn wait(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse::<f64>().ok().filter(|seconds| (0.0..=1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected seconds, from 0 to 1000000000")
}

fn offset(text: &str) -> Result<Offset, &'static str> {
    match (text, text.parse::<i64>()) {
        ("beginning", _) => Ok(Offset::Beginning),
        ("end", _) => Ok(Offset::End),
        (_, Ok(back)) if text.starts_with('-') => Ok(Offset::FromEnd(back.unsigned_abs())),
        (_, Ok(offset)) => Ok(Offset::At(offset)),
        _ => Err("expected beginning, end, an offset N, or -N for N before the end"),
    }
}
