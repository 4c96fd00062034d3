//! The arguments of `pollka topic`.

use clap::{Args, Subcommand, value_parser};

use super::{Client, property};

const EXAMPLES: &str = "\
Examples:
  # Three partitions on two brokers each, which keep records for a day
  pollka topic create -b broker:9092 -t jobs --partitions 3 --replicas 2 --topic-config retention.ms=86400000
  # Its partitions, and the settings that it has of its own
  pollka topic describe -b broker:9092 -t jobs
  # Keep records for a week, and return another setting to its default
  pollka topic alter -b broker:9092 -t jobs --topic-config retention.ms=604800000 --delete-config segment.ms
  # Let six members of a group read at once
  pollka topic grow -b broker:9092 -t jobs --partitions 6
  # Delete it, with all of its records
  pollka topic delete -b broker:9092 -t jobs";

#[derive(Subcommand)]
#[command(after_help = EXAMPLES)]
pub enum Topic {
    /// Create a topic, and wait until every broker shows it with leaders
    #[command(after_help = EXAMPLES)]
    Create(Create),
    /// Show a topic's partitions and settings
    #[command(after_help = EXAMPLES)]
    Describe(DescribeTopic),
    /// Change some of a topic's settings
    #[command(after_help = EXAMPLES)]
    Alter(Alter),
    /// Add partitions; keys then map to other partitions than before
    #[command(after_help = EXAMPLES)]
    Grow(Partitioned),
    /// Delete a topic and all of its records
    #[command(after_help = EXAMPLES)]
    Delete(Named),
}

#[derive(Args)]
pub struct Named {
    /// The topic
    #[arg(short, long)]
    pub topic: String,

    #[command(flatten)]
    pub client: Client,
}

#[derive(Args)]
pub struct Partitioned {
    /// How many partitions it has in all, which is how many members of a group can read it at once
    #[arg(long, value_name = "COUNT", allow_negative_numbers = true, value_parser = partitions)]
    pub partitions: u32,

    #[command(flatten)]
    pub named: Named,
}

#[derive(Args)]
pub struct Create {
    /// How many brokers hold each partition [default: the cluster's]
    #[arg(long, value_name = "COUNT", allow_negative_numbers = true)]
    #[arg(value_parser = value_parser!(u16).range(1..=i16::MAX.into()))]
    pub replicas: Option<u16>,

    /// A setting of the topic, such as retention.ms; it may repeat
    #[arg(long = "topic-config", value_name = "NAME=VALUE", value_parser = topic_config)]
    pub configs: Vec<(String, String)>,

    #[command(flatten)]
    pub partitioned: Partitioned,
}

#[derive(Args)]
pub struct DescribeTopic {
    /// Also show the settings that come from the broker or from Kafka's defaults
    #[arg(long)]
    pub all: bool,

    /// Print one line of JSON instead of tables
    #[arg(short = 'J', long)]
    pub json: bool,

    #[command(flatten)]
    pub named: Named,
}

#[derive(Args)]
pub struct Alter {
    /// A setting to give the topic, such as retention.ms; it may repeat
    #[arg(long = "topic-config", value_name = "NAME=VALUE", value_parser = topic_config)]
    #[arg(required_unless_present = "deletions")]
    pub configs: Vec<(String, String)>,

    /// A setting to return to its default; it may repeat
    #[arg(long = "delete-config", value_name = "NAME")]
    pub deletions: Vec<String>,

    #[command(flatten)]
    pub named: Named,
}

fn topic_config(text: &str) -> Result<(String, String), &'static str> {
    property(text).ok().filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")
}

fn partitions(text: &str) -> Result<u32, &'static str> {
    match text.parse::<i32>() {
        Ok(count @ 1..) => Ok(count.unsigned_abs()),
        Ok(_) => Err("a topic needs at least one partition"),
        Err(_) => Err("expected a number of partitions"),
    }
}
