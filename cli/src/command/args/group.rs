//! The arguments of `pollka group`.

use clap::{Args, Subcommand, value_parser};
use pollka::Offset;

use super::{Client, offset};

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
