//! The arguments of `pollka consume`.

use clap::{Args, value_parser};
use pollka::Offset;

use super::{Client, bytes, offset};
use crate::command::consume::Format;
use crate::command::escape::unescape;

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
