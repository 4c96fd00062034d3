//! `adb-kafka-consumer`: one segment's share of a query, as rows on standard output.
//!
//! There are three ways to read. A `load` ties the group's offsets to a Greenplum transaction. `given`
//! reads from offsets that an SQL function keeps. Anywhere else the program is a `member` of the group.
//! The first two find the `ends` of the partitions and read `ranges` of them. For all three, `rows` turns
//! messages into rows, and `pipe` waits for the database to take them.

mod ends;
mod given;
mod load;
mod member;
mod pipe;
mod ranges;
mod rows;

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use pollka::{Admin, Config, Consumer, GroupOffset};

use self::given::Given;
use self::rows::Rows;
use super::flags::{self, Common};
use super::greenplum::{Direction, Process, Segment, Statement, Table, error_pipe};
use super::log::Log;
use super::zookeeper::Session;
use crate::{budget, properties, signals};

const NAME: &str = "adb-kafka-consumer";
/// How long an exit waits for requests that do not change its status.
const PARTING_MS: u32 = 3_000;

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

    /// The most rows of one query, over all of its segments. The rest are left for the next
    #[arg(long, value_name = "ROWS")]
    max_rows: Option<NonZeroU64>,

    /// How long to wait for another transaction that has read the topic; a bare number is seconds
    #[arg(long = "busy-timeout", value_name = "TIME", default_value = "30", value_parser = flags::seconds)]
    busy_timeout_ms: u32,

    /// Count rows as read once the database has taken them, even if its transaction then rolls back
    #[arg(long)]
    ignore_transactions: bool,

    /// Read nothing, and return the group to where its last query started, unless that committed
    #[arg(long)]
    rewind: bool,

    /// Read nothing, and say how the transaction of the last query ended
    #[arg(long, value_name = "OUTCOME")]
    settle: Option<load::Verdict>,

    #[command(flatten)]
    rows: rows::Flags,

    #[command(flatten)]
    common: Common,
}

/// What is to be read, and from where.
#[derive(Clone)]
struct Source<'a> {
    config: Config,
    topic: &'a str,
    group: String,
    /// The offsets that the group has in ZooKeeper, by partition.
    inherited: BTreeMap<i32, i64>,
    broker_timeout_ms: u32,
    busy_timeout: Duration,
    /// How long to wait for data when there is none.
    data_timeout: Duration,
    max_rows: Option<u64>,
}

pub fn main() -> ExitCode {
    let args: Args = flags::parse();
    if load::watcher::is_this_process() {
        return Log::around(NAME, args.common.verbose, None, |log| load::watcher::run(&args, log));
    }
    Log::around(NAME, args.common.verbose, error_pipe::open(), |log| signals::pass_on(run(&args, log)))
}

fn run(args: &Args, log: &mut Log) -> Result<()> {
    args.common.topic()?;
    if let Some(verdict) = args.settle {
        return load::settle(&Source::find(args, log)?, verdict);
    }
    if args.rewind {
        return member::rewind(&Source::find(args, log)?);
    }
    let Some(process) = Process::from_environment()? else {
        let rows = Rows::new(&args.rows, &args.common.columns, None)?;
        return member::run(&Source::find(args, log)?, rows, log);
    };

    let given = Given::from_query(&process.query)?;
    if given.is_none() && !args.ignore_transactions {
        let copy_process;
        let (mut segment, table, statement) = inspect(&process, args).map_err(cannot_follow)?;
        // Outside BEGIN, COPY starts its program before its transaction, so the environment names none.
        if table.is_none() && process.transaction.is_none() {
            let transaction = segment.await_transaction().map_err(cannot_follow)?;
            copy_process = Process { transaction: Some(transaction), ..process.clone() };
            segment.process = &copy_process;
        }
        let rows = Rows::new(&args.rows, &args.common.columns, table.as_ref())?;
        return load::run(&Source::find(args, log)?, segment, table.as_ref(), statement, rows, log);
    }
    let table = inspect(&process, args).map(|(_, table, _)| table).unwrap_or_else(|error| {
        log.note(format_args!("going by the flags alone: {error:#}"));
        None
    });
    let rows = Rows::new(&args.rows, &args.common.columns, table.as_ref())?;
    let source = Source::find(args, log)?;
    match given {
        Some(given) => given::run(&source, &process, &given, rows, log),
        None => member::run(&source, rows, log),
    }
}

fn inspect<'a>(process: &'a Process, args: &Args) -> Result<(Segment<'a>, Option<Table>, Statement)> {
    let mut segment = Segment::connect(process)?;
    let query = segment.query()?;
    let has_format = args.common.columns.dialect.has_format();
    let table = segment.table(Direction::Readable, &query, args.common.topic()?, has_format)?;
    let statement = query.statement(table.as_ref().map_or(&[], |table| &table.names));
    Ok((segment, table, statement))
}

fn cannot_follow(cause: anyhow::Error) -> anyhow::Error {
    anyhow!(
        "cannot learn whether this query commits: {cause:#}\n\
         Mend that, or load with adb_kafka.load(), or add -ignore-transactions, with which a rollback loses rows."
    )
}

/// Call it once there is something to put in order. A cancel then still ends the program promptly.
fn catch_signals() -> Result<()> {
    signals::catch_for(Duration::from_millis(PARTING_MS.into()))
}

fn check_signals() -> Result<()> {
    ensure!(!signals::has_come(), "stopped by a signal");
    Ok(())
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
        let mut config = args.common.config(defaults.clone(), log)?;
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
        Ok(Self {
            config,
            topic,
            group,
            inherited,
            broker_timeout_ms,
            busy_timeout: Duration::from_millis(args.busy_timeout_ms.into()),
            data_timeout: Duration::from_millis(args.timeout_ms.into()),
            max_rows: args.max_rows.map(NonZeroU64::get),
        })
    }

    fn consumer(&self) -> Result<Consumer> {
        let mut consumer = Consumer::new(budget::for_consumer(self.config.clone()))?;
        // It does I/O whenever a batch has to wait for the database.
        consumer.deliver_whole_batches();
        Ok(consumer)
    }

    fn broker_timeout(&self) -> Duration {
        Duration::from_millis(self.broker_timeout_ms.into())
    }

    /// What the group has committed for the topic.
    fn offsets(&self, admin: &mut Admin) -> Result<Vec<GroupOffset>> {
        let mut offsets = admin
            .group_offsets(&self.group, self.broker_timeout_ms)
            .with_context(|| format!("cannot read the offsets of group {}", self.group))?;
        offsets.retain(|stored| stored.topic == self.topic);
        Ok(offsets)
    }
}
