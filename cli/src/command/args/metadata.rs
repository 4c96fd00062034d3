//! The arguments of `pollka metadata`.

use clap::Args;

use super::Client;

const EXAMPLES: &str = "\
Examples:
  # The brokers, and each topic's health
  pollka metadata -b broker:9092
  # The leader and replicas of each partition
  pollka metadata -b broker:9092 -t readings
  # Only the topics' names
  pollka metadata -b broker:9092 -J | jq -r '.topics[].topic'";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Metadata {
    /// Show only this topic, with a row for each partition
    #[arg(short, long)]
    pub topic: Option<String>,

    /// Print one line of JSON instead of tables
    #[arg(short = 'J', long)]
    pub json: bool,

    #[command(flatten)]
    pub client: Client,
}
