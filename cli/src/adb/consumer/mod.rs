//! `adb-kafka-consumer`: one segment's share of a query, as rows on standard output.
//!
//! `segment` reads as a member of the group, `rows` turns messages into rows, `pipe` waits for the reader
//! to take them, and `marks` keeps where the query started, for `rewind`.

mod marks;
mod pipe;
mod rewind;
mod rows;
mod segment;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use pollka::Config;

use self::rows::Rows;
use super::dialect::Dialect;
use super::flags::{self, Common};
use super::log::Log;
use super::zookeeper::Session;
use crate::properties;

const NAME: &str = "adb-kafka-consumer";

/// Every row of a query is returned only if each round of the group gives out every partition, and a
/// member that leaves is gone at once. The last keeps rows that are still in the pipe uncommitted.
const FIXED_PROPERTIES: [&str; 4] =
    ["group.protocol", "partition.assignment.strategy", "group.instance.id", "enable.auto.commit"];

/// Gives an external table the rows of a topic that its group has yet to read. Flags take one dash or two
#[derive(Parser)]
#[command(name = NAME, version)]
struct Args {
    /// The group, which reads each row once [default: ADB_consumers]
    #[arg(long, value_name = "GROUP")]
    consumer_group: Option<String>,

    /// Where to find the brokers, as host:port,host:port/chroot [default without -kafka-brokers: localhost:2181]
    #[arg(long, value_name = "HOSTS")]
    zookeeper_hosts: Option<String>,

    /// How long to wait for data when there is none; a bare number is seconds
    #[arg(long = "timeout", value_name = "TIME", default_value = "5", value_parser = flags::seconds)]
    timeout_ms: u32,

    /// Read nothing, and return the group to where its last query of the topic started
    #[arg(long)]
    rewind: bool,

    #[command(flatten)]
    rows: rows::Flags,

    #[command(flatten)]
    common: Common,
}

/// What is to be read, and from where.
struct Source<'a> {
    config: Config,
    topic: &'a str,
    group: String,
    /// The offsets that the group has in ZooKeeper, by partition.
    inherited: BTreeMap<i32, i64>,
    broker_timeout_ms: u32,
}

pub fn main() -> ExitCode {
    let args: Args = flags::parse();
    Log::around(NAME, args.common.verbose, |log| {
        let rows = Rows::new(&args.rows, Dialect::new(&args.common.table)?);
        let source = Source::find(&args, log)?;
        let wait = Duration::from_millis(args.timeout_ms.into());
        if args.rewind { rewind::run(&source) } else { segment::run(&source, rows, wait, log) }
    })
}

impl<'a> Source<'a> {
    fn find(args: &'a Args, log: &mut Log) -> Result<Self> {
        let (topic, broker_timeout_ms) = (args.common.topic()?, args.common.broker_timeout_ms);
        // Segments come and go within seconds, and each time the others must hear of it.
        let defaults = Config::default()
            .client_id(NAME)
            .group_id("ADB_consumers")
            .auto_commit(false)
            .heartbeat_ms(200)
            .session_timeout_ms(20_000)
            .fetch_wait_ms(100);
        let mut config = args.common.config(defaults.clone())?;
        for name in FIXED_PROPERTIES {
            let is_kept = config.get(name)? == defaults.get(name)?;
            ensure!(is_kept, "{name} cannot be changed: reading each row once depends on it");
        }
        if let Some(group) = &args.consumer_group {
            config.set("group.id", group).context("-consumer-group")?;
        }
        let (group, mut inherited) = (properties::value(&config, "group.id"), BTreeMap::new());

        let has_brokers = !properties::value(&config, "bootstrap.servers").is_empty();
        if let Some(hosts) = args.zookeeper_hosts.as_deref().or((!has_brokers).then_some("localhost:2181")) {
            let mut session = Session::open(hosts, Duration::from_millis(broker_timeout_ms.into()))?;
            if !has_brokers {
                let brokers = session.brokers(&properties::value(&config, "security.protocol"))?;
                log.detail(format_args!("ZooKeeper names the brokers {brokers}"));
                config.set("bootstrap.servers", &brokers)?;
            }
            inherited.extend(session.offsets(&group, topic)?);
        }
        Ok(Self { config, topic, group, inherited, broker_timeout_ms })
    }
}
