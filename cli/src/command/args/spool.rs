//! The arguments of `pollka spool`.

use std::time::Duration;

use clap::{Args, Subcommand};

use super::{Client, wait};

const EXAMPLES: &str = "\
Examples:
  # How much waits
  pollka spool status -X spool.directory=/var/spool/gateway
  # Send it, riding out a minute with no link
  pollka spool drain -F gateway.conf --wait 60
  # Send refused records again, once their topic has been mended
  pollka spool retry -F gateway.conf -t readings && pollka spool drain -F gateway.conf
  # Keep a copy of the records that brokers refused, and delete them
  pollka spool refused -F gateway.conf > refused.json && pollka spool discard -F gateway.conf";

#[derive(Subcommand)]
#[command(after_help = EXAMPLES)]
pub enum Spool {
    /// Show what waits; it needs no broker, and the spool may be in use
    #[command(after_help = EXAMPLES)]
    Status(SpoolStatus),
    /// Send what waits, and exit with 0 when none is left
    #[command(after_help = EXAMPLES)]
    Drain(Drain),
    /// Print the records that brokers refused, as JSON envelopes with their reasons; the spool may be in use
    #[command(after_help = EXAMPLES)]
    Refused(Refused),
    /// Put refused records back behind those that wait, for `drain` or the next producer to send
    #[command(after_help = EXAMPLES)]
    Retry(Refused),
    /// Delete refused records
    #[command(after_help = EXAMPLES)]
    Discard(Discard),
}

#[derive(Args)]
pub struct SpoolStatus {
    /// Print JSON
    #[arg(short = 'J', long)]
    pub json: bool,

    #[command(flatten)]
    pub client: Client,
}

#[derive(Args)]
pub struct Refused {
    /// Only this topic's records
    #[arg(short, long)]
    pub topic: Option<String>,

    /// Taken for symmetry: refused records are always printed as JSON
    #[arg(short = 'J', long, hide = true)]
    pub json: bool,

    #[command(flatten)]
    pub client: Client,
}

#[derive(Args)]
pub struct Discard {
    /// Only this topic's records
    #[arg(short, long)]
    pub topic: Option<String>,

    /// Delete the topic's records that still wait, instead, as when it will never exist
    #[arg(long, requires = "topic")]
    pub waiting: bool,

    #[command(flatten)]
    pub client: Client,
}

#[derive(Args)]
pub struct Drain {
    /// Give up once no record has left for this long
    #[arg(long = "wait", value_name = "SECONDS", default_value = "10", value_parser = wait)]
    pub patience: Duration,

    #[command(flatten)]
    pub client: Client,
}
