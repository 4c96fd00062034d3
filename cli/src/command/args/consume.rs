//! The arguments of `pollka consume`.

use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use pollka::Offset;

use super::{Client, bytes, offset};
use crate::command::consume::Format;
use crate::command::escape::unescape;
use crate::command::time;

const EXAMPLES: &str = r"Examples:
  pollka consume -b broker -t readings -e > copy.txt
  pollka consume -b broker -t readings -o -10 -f '%D %p@%o %k=%s\n'
  pollka consume -b broker -t readings --since 15m -e -J | jq .payload
  pollka consume -b broker -t readings --since '2026-03-01 08:00' --until '2026-03-01 09:00'
  pollka consume -b broker -t jobs -G workers
  pollka consume -b broker -t jobs -G workers -X group.protocol=share
  pollka consume -b broker -t '^sensors\..*' -G archive -f '%t %s\n'";

#[derive(Args)]
#[command(after_help = [Format::HELP, time::HELP, EXAMPLES].join("\n\n"))]
pub struct Consume {
    /// The topic to read; with -G it may repeat, and one that starts with ^ is a regular expression
    #[arg(short, long = "topic", value_name = "TOPIC", required = true)]
    pub topics: Vec<String>,

    /// Share the partitions with this group's other members, and commit what the reader has taken
    #[arg(short = 'G', long, conflicts_with_all = ["partition", "offsets", "since", "until"])]
    pub group: Option<String>,

    /// The partition; -1 is all of them
    #[arg(short, long, default_value_t = -1, allow_negative_numbers = true)]
    #[arg(value_parser = value_parser!(i32).range(-1..))]
    pub partition: i32,

    /// Where to start in each partition: beginning, end, an offset N, or -N for N before the end;
    /// s@TIME and e@TIME mean --since and --until [default: beginning]
    #[arg(short, long = "offset", value_name = "OFFSET", allow_negative_numbers = true, value_parser = bound)]
    pub offsets: Vec<Bound>,

    /// Start each partition at its first record from TIME on
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = time::parse)]
    pub since: Option<i64>,

    /// End each partition before its first record from TIME on, or at its end once TIME has passed
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = time::parse)]
    pub until: Option<i64>,

    /// Exit once every partition has reached its end
    #[arg(short, long)]
    pub exit: bool,

    /// Exit after this many records
    #[arg(short, long, value_parser = value_parser!(u64).range(1..))]
    pub count: Option<u64>,

    /// How to print a record, in place of -D and -K
    #[arg(short, long, allow_hyphen_values = true, value_parser = bytes(Format::parse))]
    pub format: Option<Format>,

    /// Print each record as a JSON object; bytes that are not UTF-8 become {"base64":"..."}
    #[arg(short = 'J', long, conflicts_with_all = ["format", "key_delimiter"])]
    pub json: bool,

    /// What to print after each record; \n, \r, \t, \0, \\ and \xNN are escapes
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

#[derive(Clone, Copy)]
pub enum Bound {
    Start(Offset),
    Until(i64),
}

impl Consume {
    pub fn is_pattern(topic: &str) -> bool {
        topic.starts_with('^')
    }

    /// Where each partition starts, and the time at which it ends.
    pub fn range(&self) -> Result<(Offset, Option<i64>)> {
        let (mut start, mut until_ms) = (self.since.map(Offset::Timestamp), self.until);
        for &bound in &self.offsets {
            match bound {
                Bound::Start(offset) => {
                    ensure!(start.replace(offset).is_none(), "there are two starts: give one -o or --since");
                }
                Bound::Until(time_ms) => {
                    ensure!(
                        until_ms.replace(time_ms).is_none(),
                        "there are two ends: give one -o e@ or --until"
                    );
                }
            }
        }
        if let (Some(Offset::Timestamp(since_ms)), Some(until_ms)) = (start, until_ms) {
            let (since, until) = (time::Utc(since_ms), time::Utc(until_ms));
            ensure!(since_ms <= until_ms, "the start, {since}, is after the end, {until}");
        }
        Ok((start.unwrap_or(Offset::Beginning), until_ms))
    }
}

fn bound(text: &str) -> Result<Bound, String> {
    Ok(match text.split_once('@') {
        Some(("s", when)) => Bound::Start(Offset::Timestamp(time::parse(when)?)),
        Some(("e", when)) => Bound::Until(time::parse(when)?),
        _ => Bound::Start(offset(text).map_err(|expected| format!("{expected}; or s@TIME or e@TIME"))?),
    })
}
