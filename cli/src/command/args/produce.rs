//! The arguments of `pollka produce`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::TypedValueParser;
use clap::{Args, value_parser};

use super::{Client, bytes, wait};
use crate::command::escape::unescape;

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

fn delimiter() -> impl TypedValueParser<Value = Box<[u8]>> {
    bytes(|text| if text.is_empty() { Err("a delimiter cannot be empty".into()) } else { unescape(text) })
}
