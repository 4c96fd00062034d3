//! The arguments of `pollka group`.

use clap::{Args, Subcommand, value_parser};
use pollka::Offset;

use super::{Client, offset};
use crate::command::time;

const EXAMPLES: &str = "\
Examples:
  # The groups and their states
  pollka group list -b broker:9092
  # How far behind a group is, and who reads each partition
  pollka group describe -b broker:9092 -G workers
  # Its lag as one number
  pollka group describe -b broker:9092 -G workers -J | jq '[.partitions[].lag] | add'
  # Read a topic again, once every member has stopped
  pollka group reset -b broker:9092 -G workers -t jobs -o beginning
  # Read the last two hours again
  pollka group reset -b broker:9092 -G workers -t jobs --since 2h
  # Get past the record at offset 41 of partition 2
  pollka group reset -b broker:9092 -G workers -t jobs -p 2 -o 42
  # Create a share group that starts at the beginning of a topic
  pollka group reset -b broker:9092 -G workers -t jobs -o beginning --create -X group.protocol=share
  # Delete a group that has no members, with its offsets
  pollka group delete -b broker:9092 -G workers";

#[derive(Subcommand)]
#[command(after_help = EXAMPLES)]
pub enum Group {
    /// List the groups, their states and their kinds
    #[command(after_help = EXAMPLES)]
    List(List),
    /// Show each partition's committed offset, end, lag and owner, or a share group's start offset and members
    #[command(after_help = EXAMPLES)]
    Describe(Describe),
    /// Set where a group that has no members reads next
    #[command(after_help = [time::HELP, EXAMPLES].join("\n\n"))]
    Reset(Reset),
    /// Delete groups that have no members, with their offsets
    #[command(after_help = EXAMPLES)]
    Delete(DeleteGroups),
}

#[derive(Args)]
pub struct DeleteGroups {
    /// A group; it may repeat
    #[arg(short = 'G', long = "group", value_name = "GROUP", required = true)]
    pub groups: Vec<String>,

    #[command(flatten)]
    pub client: Client,
}

#[derive(Args)]
pub struct List {
    /// Print one line of JSON instead of a table
    #[arg(short = 'J', long)]
    pub json: bool,

    #[command(flatten)]
    pub client: Client,
}

#[derive(Args)]
pub struct Describe {
    /// The group
    #[arg(short = 'G', long)]
    pub group: String,

    /// Print one line of JSON instead of a table
    #[arg(short = 'J', long)]
    pub json: bool,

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
    #[arg(required_unless_present = "since", conflicts_with = "since")]
    pub offset: Option<Offset>,

    /// Read next each partition's first record from TIME on, or its end if it has none
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = time::parse)]
    pub since: Option<i64>,

    /// Create the group if it does not exist; with -X group.protocol=share, as a share group
    #[arg(long)]
    pub create: bool,

    #[command(flatten)]
    pub client: Client,
}
