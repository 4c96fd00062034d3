//! The arguments of `pollka spool`.

use std::time::Duration;

use clap::{Args, Subcommand};

use super::{Client, wait};

#[derive(Subcommand)]
pub enum Spool {
    /// Show what waits; it needs no broker, and the spool may be in use
    #[command(after_help = "Example:\n  pollka spool status -X spool.directory=/var/spool/gateway")]
    Status(Client),
    /// Send what waits, and exit with 0 when none is left
    #[command(after_help = "Example:\n  pollka spool drain -F gateway.conf --wait 60")]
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
