//! The arguments of `pollka topic`.

use clap::{Args, Subcommand, value_parser};

use super::{Client, property};

#[derive(Subcommand)]
pub enum Topic {
    /// Create a topic, and wait until every broker shows it with leaders
    Create(Create),
    /// Add partitions; keys then map to other partitions than before
    Grow(Partitioned),
    /// Delete a topic and all of its records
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
