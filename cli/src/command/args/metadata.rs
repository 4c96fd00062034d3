//! The arguments of `pollka metadata`.

use clap::Args;

use super::Client;

#[derive(Args)]
pub struct Metadata {
    /// List only this topic
    #[arg(short, long)]
    pub topic: Option<String>,

    #[command(flatten)]
    pub client: Client,
}
