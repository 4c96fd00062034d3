//! The arguments of `pollka spool`.

use std::time::Duration;

use clap::{Args, Subcommand};

use super::{Client, wait};

const EXAMPLES: &str = "\
Examples:
  # How much waits
  pollka spool status -X spool.directory=/var/spool/gateway
  # Send it, riding out a minute with no link
  pollka spool drain -F gateway.conf --wait 60";

#[derive(Subcommand)]
#[command(after_help = EXAMPLES)]
pub enum Spool {
    /// Show what waits; it needs no broker, and the spool may be in use
    #[command(after_help = EXAMPLES)]
    Status(Client),
    /// Send what waits, and exit with 0 when none is left
    #[command(after_help = EXAMPLES)]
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
