//! The command line. The doc comments here are its help.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, value_parser};
use pollka::Offset;

use crate::command::consume::Format;
use crate::command::escape::unescape;

/// Produce to, consume from and inspect Kafka, in fixed memory
#[derive(Parser)]
#[command(name = "pollka", version, after_help = "`pollka -X list` describes the properties that -X sets.")]
pub enum Command {
    /// Send each line of a file or of standard input as a record
    Produce(Produce),
    /// Print a topic's records
    Consume(Consume),
    /// List brokers, topics and partitions
    Metadata(Metadata),
    /// Create, grow or delete a topic
    #[command(subcommand)]
    Topic(Topic),
    /// List or describe consumer groups, or set their offsets
    #[command(subcommand)]
    Group(Group),
    /// Inspect or send what waits in the folder that spool.directory names
    #[command(subcommand)]
    Spool(Spool),
}

#[derive(Subcommand)]
pub enum Topic {
    /// Create a topic, and wait until every broker shows it with leaders
    Create(Create),
    /// Add partitions; keys then map to other partitions than before
    Grow(Partitioned),
    /// Delete a topic and all of its records
    Delete(Named),
}

#[derive(Args)]
pub struct Named {
    /// The topic
    #[arg(short, long)]
    pub topic: String,

    #[command(flatten)]
    pub client: Client,
}

#[derive(Args)]
pub struct Partitioned {
    /// How many partitions it has in all, which is how many members of a group can read it at once
    #[arg(long, value_name = "COUNT", allow_negative_numbers = true, value_parser = partitions)]
    pub partitions: u32,

    #[command(flatten)]
    pub named: Named,
}

#[derive(Args)]
pub struct Create {
    /// How many brokers hold each partition [default: the cluster's]
    #[arg(long, value_name = "COUNT", allow_negative_numbers = true)]
    #[arg(value_parser = value_parser!(u16).range(1..=i16::MAX.into()))]
    pub replicas: Option<u16>,

    /// A setting of the topic, such as retention.ms; it may repeat
    #[arg(long = "topic-config", value_name = "NAME=VALUE", value_parser = topic_config)]
    pub configs: Vec<(String, String)>,

    #[command(flatten)]
    pub partitioned: Partitioned,
}

#[derive(Subcommand)]
pub enum Group {
    /// List the groups and their states
    List(Client),
    /// Show each partition's committed offset, end, lag and owner
    Describe(Describe),
    /// Set where a group that has no members reads next
    Reset(Reset),
}

#[derive(Args)]
pub struct Describe {
    /// The group
    #[arg(short = 'G', long)]
    pub group: String,

    #[command(flatten)]
    pub client: Client,
}

#[derive(Args)]
pub struct Reset {
    /// The group
    #[arg(short = 'G', long)]
    pub group: String,

    /// The topic whose offsets are set
    #[arg(short, long)]
    pub topic: String,

    /// The partition; -1 is all of them
    #[arg(short, long, default_value_t = -1, allow_negative_numbers = true)]
    #[arg(value_parser = value_parser!(i32).range(-1..))]
    pub partition: i32,

    /// Where to read next in each partition: beginning, end, an offset N, or -N for N before the end
    #[arg(short, long, allow_negative_numbers = true, value_parser = offset)]
    pub offset: Offset,

    /// Create the group if it does not exist
    #[arg(long)]
    pub create: bool,

    #[command(flatten)]
    pub client: Client,
}

#[derive(Subcommand)]
pub enum Spool {
    /// Show what waits; it needs no broker, and the spool may be in use
    Status(Client),
    /// Send what waits, and exit with 0 when none is left
    Drain(Drain),
}

#[derive(Args)]
pub struct Drain {
    /// Give up once no record has left for this long
    #[arg(long = "wait", value_name = "SECONDS", default_value = "10", value_parser = wait)]
    pub patience: Duration,

    #[command(flatten)]
    pub client: Client,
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

    /// How long to wait for the cluster and the topic at the start
    #[arg(short = 'm', long = "timeout", value_name = "SECONDS", default_value = "5", value_parser = timeout_ms)]
    pub timeout_ms: u32,

    /// Print no warnings, only the error that ends the command
    #[arg(short, long, conflicts_with = "verbose")]
    pub quiet: bool,

    /// Also print the memory plan, connections, rebalances and totals
    #[arg(short, long)]
    pub verbose: bool,
}

#[derive(Args)]
pub struct Produce {
    /// The topic to write to
    #[arg(short, long)]
    pub topic: String,

    /// The partition; -1 leaves it to the partitioner
    #[arg(short, long, default_value_t = -1, allow_negative_numbers = true)]
    #[arg(value_parser = value_parser!(i32).range(-1..))]
    pub partition: i32,

    /// What ends a record in the input; \n, \r, \t, \\ and \xNN are escapes
    #[arg(short = 'D', long, default_value = r"\n", allow_hyphen_values = true, value_parser = delimiter())]
    pub delimiter: Box<[u8]>,

    /// Split each line into key and value at the first DELIMITER
    #[arg(short = 'K', long, value_name = "DELIMITER", allow_hyphen_values = true, value_parser = delimiter())]
    pub key_delimiter: Option<Box<[u8]>>,

    /// The key of records that would have none
    #[arg(short, long)]
    pub key: Option<OsString>,

    /// Send empty keys and values as null
    #[arg(short = 'Z', long)]
    pub null: bool,

    /// Compress with none, gzip, snappy, lz4 or zstd
    #[arg(short = 'z', long, value_name = "CODEC")]
    pub compression: Option<String>,

    /// Stop after this many records
    #[arg(short, long, value_parser = value_parser!(u64).range(1..))]
    pub count: Option<u64>,

    /// With a spool, how long to go on sending after the end of the input [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = wait)]
    pub wait: Option<Duration>,

    /// The input; standard input if it is absent or -
    pub file: Option<PathBuf>,

    #[command(flatten)]
    pub client: Client,
}

#[derive(Args)]
#[command(after_help = Format::HELP)]
pub struct Consume {
    /// The topic to read; with -G it may repeat
    #[arg(short, long = "topic", value_name = "TOPIC", required = true)]
    pub topics: Vec<String>,

    /// Share the partitions with this group's other members, and commit what has been printed
    #[arg(short = 'G', long, conflicts_with_all = ["partition", "offset"])]
    pub group: Option<String>,

    /// The partition; -1 is all of them
    #[arg(short, long, default_value_t = -1, allow_negative_numbers = true)]
    #[arg(value_parser = value_parser!(i32).range(-1..))]
    pub partition: i32,

    /// Where to start in each partition: beginning, end, an offset N, or -N for N before the end
    #[arg(short, long, default_value = "beginning", allow_negative_numbers = true, value_parser = offset)]
    pub offset: Offset,

    /// Exit once every partition has reached its end
    #[arg(short, long)]
    pub exit: bool,

    /// Exit after this many records
    #[arg(short, long, value_parser = value_parser!(u64).range(1..))]
    pub count: Option<u64>,

    /// How to print a record, in place of -D and -K
    #[arg(short, long, allow_hyphen_values = true, value_parser = bytes(Format::parse))]
    pub format: Option<Format>,

    /// What to print after each record; \n, \r, \t, \\ and \xNN are escapes
    #[arg(short = 'D', long, default_value = r"\n", allow_hyphen_values = true, value_parser = bytes(unescape))]
    pub delimiter: Box<[u8]>,

    /// Print the key and DELIMITER before the value
    #[arg(short = 'K', long, value_name = "DELIMITER", allow_hyphen_values = true)]
    #[arg(value_parser = bytes(unescape))]
    pub key_delimiter: Option<Box<[u8]>>,

    /// Print null keys and values as NULL
    #[arg(short = 'Z', long)]
    pub null: bool,

    #[command(flatten)]
    pub client: Client,
}

#[derive(Args)]
pub struct Metadata {
    /// List only this topic
    #[arg(short, long)]
    pub topic: Option<String>,

    #[command(flatten)]
    pub client: Client,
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

fn delimiter() -> impl TypedValueParser<Value = Box<[u8]>> {
    bytes(|text| if text.is_empty() { Err("a delimiter cannot be empty".into()) } else { unescape(text) })
}

fn property(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE, or list")?;
    Ok((name.into(), value.into()))
}

fn topic_config(text: &str) -> Result<(String, String), &'static str> {
    property(text).ok().filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")
}

fn partitions(text: &str) -> Result<u32, &'static str> {
    match text.parse::<i32>() {
        Ok(count @ 1..) => Ok(count.unsigned_abs()),
        Ok(_) => Err("a topic needs at least one partition"),
        Err(_) => Err("expected a number of partitions"),
    }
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
