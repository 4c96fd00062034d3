//! The arguments of `pollka produce`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::TypedValueParser;
use clap::{Args, value_parser};

use super::{Client, bytes, wait};
use crate::command::escape::unescape;
use crate::command::header::OwnedHeader;

const EXAMPLES: &str = r"Examples:
  pollka produce -b broker -t readings readings.txt
  sensor | pollka produce -b broker -t readings -K : -H site=north -z zstd
  pollka produce -b broker -t readings --text from-windows.csv
  pollka produce -b broker -t photos --whole *.jpg
  pollka produce -b broker -t orders -X transactional.id=nightly all-or-nothing.txt
  pollka consume -b old -t readings -e -J | pollka produce -b new -t readings -J";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Produce {
    /// The topic to write to
    #[arg(short, long)]
    pub topic: String,

    /// The partition; -1 leaves it to the partitioner
    #[arg(short, long, default_value_t = -1, allow_negative_numbers = true)]
    #[arg(value_parser = value_parser!(i32).range(-1..))]
    pub partition: i32,

    /// What ends a record in the input; \n, \r, \t, \0, \\ and \xNN are escapes [default: \n]
    #[arg(short = 'D', long, allow_hyphen_values = true, value_parser = delimiter())]
    pub delimiter: Option<Box<[u8]>>,

    /// Split each line into key and value at the first DELIMITER
    #[arg(short = 'K', long, value_name = "DELIMITER", allow_hyphen_values = true, value_parser = delimiter())]
    pub key_delimiter: Option<Box<[u8]>>,

    /// The key of records that would have none
    #[arg(short, long)]
    pub key: Option<OsString>,

    /// Add a header to every record; without =VALUE it is null; it may repeat
    #[arg(short = 'H', long = "header", value_name = "NAME=VALUE", value_parser = bytes(OwnedHeader::parse))]
    pub headers: Vec<OwnedHeader>,

    /// Drop a byte-order mark at the start, and a carriage return at the end of each line
    #[arg(long)]
    pub text: bool,

    /// Read each line as the JSON that `consume -J` prints
    #[arg(short = 'J', long, conflicts_with_all = ["key_delimiter", "null"])]
    pub json: bool,

    /// Send each FILE, or all of standard input, as one record
    #[arg(long, conflicts_with_all = ["delimiter", "key_delimiter", "text", "json"])]
    pub whole: bool,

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

    /// The input; standard input if it is absent or -; with --whole there may be several
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,

    #[command(flatten)]
    pub client: Client,
}

impl Produce {
    pub fn delimiter(&self) -> &[u8] {
        self.delimiter.as_deref().unwrap_or(b"\n")
    }
}

fn delimiter() -> impl TypedValueParser<Value = Box<[u8]>> {
    bytes(|text| if text.is_empty() { Err("a delimiter cannot be empty".into()) } else { unescape(text) })
}
