//! Figures for each broker, topic and partition, and their form for Prometheus.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::{self, Display, Formatter, Write};

use crate::address::Address;
use crate::status::Stats;

/// A client's figures at one moment. Making it allocates, outside the budget.
///
/// ```
/// # let producer = pollka::Producer::new(pollka::Config::new("broker:9092"))?;
/// let page = producer.metrics().prometheus().to_string();
/// assert!(page.contains("pollka_queued_records{client_id=\"pollka\"} 0\n"));
/// # Ok::<(), pollka::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metrics {
    /// The client's `client.id`.
    pub client_id: String,
    /// The figures of the whole client.
    pub stats: Stats,
    /// The brokers that it knows.
    pub brokers: Vec<BrokerStats>,
    /// The topics that it has now. The counters of one that is released start again.
    pub topics: Vec<TopicStats>,
}

/// One broker, over all of the client's connections to it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct BrokerStats {
    /// Its id.
    pub id: i32,
    /// Its advertised address.
    pub address: Address,
    /// Whether it has answered and has not failed since.
    pub is_up: bool,
    /// Requests that wait for their replies.
    pub requests_in_flight: u64,
    /// The quickest reply on an open connection.
    pub round_trip_ms: Option<u32>,
    /// What has passed between the client and it.
    pub traffic: Traffic,
}

/// Counters of a link.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Connections attempted.
    pub connects: u64,
    /// Those that could not be made, or that failed.
    pub failures: u64,
    /// Requests sent.
    pub requests: u64,
    /// Bytes of Kafka's protocol written.
    pub bytes_sent: u64,
    /// Bytes of Kafka's protocol read.
    pub bytes_received: u64,
}

/// One topic.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TopicStats {
    /// Its name.
    pub name: String,
    /// A producer's records in memory whose fate is not yet known, counting those that have no partition yet.
    pub queued_records: u64,
    /// Records acknowledged (a producer) or delivered (a consumer).
    pub records: u64,
    /// A producer's records that failed.
    pub records_failed: u64,
    /// All of a producer's partitions, or those that are assigned to a consumer.
    pub partitions: Vec<PartitionStats>,
}

/// One partition.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartitionStats {
    /// Its number.
    pub partition: i32,
    /// The id of its leader, if that is known.
    pub leader: Option<i32>,
    /// A producer's records in memory whose fate is not yet known.
    pub queued_records: Option<u64>,
    /// Records acknowledged (a producer) or delivered (a consumer).
    pub records: Option<u64>,
    /// The offset that a consumer delivers next.
    pub position: Option<i64>,
    /// How many offsets a consumer is behind, as of its last fetch.
    pub lag: Option<u64>,
    /// The offset after the last replicated record, as of that fetch.
    pub high_watermark: Option<i64>,
    /// The offset of a consumer's group, as it was last fetched or committed from here.
    pub committed: Option<i64>,
}

impl Traffic {
    pub(crate) fn add(&mut self, other: Self) {
        self.connects += other.connects;
        self.failures += other.failures;
        self.requests += other.requests;
        self.bytes_sent += other.bytes_sent;
        self.bytes_received += other.bytes_received;
    }
}

/// A metric's name after `pollka_`, its help, and how to read it. A name that ends in `_total` is a counter's.
type Family<T> = (&'static str, &'static str, fn(&T) -> Option<Value>);

enum Value {
    Count(i128),
    /// Prometheus keeps times in seconds.
    Milliseconds(u64),
}

fn count(number: impl TryInto<i128>) -> Option<Value> {
    number.try_into().ok().map(Value::Count)
}

const CLIENT: &[Family<Stats>] = &[
    ("links_up", "Brokers that answered and have not failed since", |s| count(s.links_up)),
    ("offline", "1 if the last attempt at every broker failed", |s| count(s.is_offline)),
    ("connects_total", "Connections attempted", |s| count(s.connects)),
    ("requests_total", "Requests sent", |s| count(s.requests)),
    ("sent_bytes_total", "Bytes of Kafka's protocol written", |s| count(s.bytes_sent)),
    ("received_bytes_total", "Bytes of Kafka's protocol read", |s| count(s.bytes_received)),
    ("retries_total", "Batches or partitions that were asked for again", |s| count(s.retries)),
    ("throttled_seconds_total", "Time for which brokers throttled", |s| {
        Some(Value::Milliseconds(s.throttled_ms))
    }),
    ("records_total", "Records acknowledged or delivered", |s| count(s.records)),
    ("failed_records_total", "Records that failed", |s| count(s.records_failed)),
    ("queued_records", "Records accepted and not yet reported", |s| count(s.queued_records)),
    ("queued_bytes", "Bytes in use of the send pool or the receive space", |s| count(s.queued_bytes)),
    ("queue_capacity_bytes", "The size of that pool or space", |s| count(s.queue_capacity_bytes)),
    ("oldest_record_age_seconds", "The age of the oldest queued record", |s| {
        s.oldest_age_ms.map(Value::Milliseconds)
    }),
];

const BROKER: &[Family<BrokerStats>] = &[
    ("broker_up", "1 if it has answered and has not failed since", |b| count(b.is_up)),
    ("broker_requests_in_flight", "Requests that wait for replies", |b| count(b.requests_in_flight)),
    ("broker_round_trip_seconds", "The quickest reply", |b| {
        Some(Value::Milliseconds(b.round_trip_ms?.into()))
    }),
    ("broker_connects_total", "Connections attempted", |b| count(b.traffic.connects)),
    ("broker_failures_total", "Connections that failed", |b| count(b.traffic.failures)),
    ("broker_requests_total", "Requests sent", |b| count(b.traffic.requests)),
    ("broker_sent_bytes_total", "Bytes written", |b| count(b.traffic.bytes_sent)),
    ("broker_received_bytes_total", "Bytes read", |b| count(b.traffic.bytes_received)),
];

const TOPIC: &[Family<TopicStats>] = &[
    ("topic_queued_records", "Records in memory whose fate is unknown", |t| count(t.queued_records)),
    ("topic_records_total", "Records acknowledged or delivered", |t| count(t.records)),
    ("topic_failed_records_total", "Records that failed", |t| count(t.records_failed)),
];

const PARTITION: &[Family<PartitionStats>] = &[
    ("partition_leader", "The id of the leader", |p| count(p.leader?)),
    ("partition_queued_records", "Records in memory whose fate is unknown", |p| count(p.queued_records?)),
    ("partition_records_total", "Records acknowledged or delivered", |p| count(p.records?)),
    ("partition_position", "The offset that is delivered next", |p| count(p.position?)),
    ("partition_lag", "Offsets between the position and the end", |p| count(p.lag?)),
    ("partition_high_watermark", "The offset after the last replicated record", |p| count(p.high_watermark?)),
    ("partition_committed_offset", "The offset of the group", |p| count(p.committed?)),
];

impl Metrics {
    /// The figures in Prometheus's text format, as a whole page for `/metrics` or a textfile collector.
    pub fn prometheus(&self) -> impl Display + '_ {
        fmt::from_fn(|f| {
            self.write(f, CLIENT, core::iter::once((&self.stats, "")))?;
            let brokers = self.brokers.iter().map(|broker| {
                (
                    broker,
                    fmt::from_fn(|f| write!(f, r#",broker="{}",address="{}""#, broker.id, broker.address)),
                )
            });
            self.write(f, BROKER, brokers)?;
            // Topics' names hold nothing that needs an escape.
            let topics = self
                .topics
                .iter()
                .map(|topic| (topic, fmt::from_fn(|f| write!(f, r#",topic="{}""#, topic.name))));
            self.write(f, TOPIC, topics)?;
            let partitions = self.topics.iter().flat_map(|topic| {
                topic.partitions.iter().map(|stats| {
                    (
                        stats,
                        fmt::from_fn(|f| {
                            write!(f, r#",topic="{}",partition="{}""#, topic.name, stats.partition)
                        }),
                    )
                })
            });
            self.write(f, PARTITION, partitions)
        })
    }

    /// Each item comes with its labels beyond the client's.
    fn write<'a, T: 'a>(
        &self,
        f: &mut Formatter<'_>,
        families: &[Family<T>],
        items: impl Iterator<Item = (&'a T, impl Display)> + Clone,
    ) -> fmt::Result {
        for (name, help, read) in families {
            let mut samples =
                items.clone().filter_map(|(item, labels)| Some((read(item)?, labels))).peekable();
            if samples.peek().is_some() {
                let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
                writeln!(f, "# HELP pollka_{name} {help}\n# TYPE pollka_{name} {kind}")?;
            }
            for (value, labels) in samples {
                write!(f, "pollka_{name}{{client_id=\"")?;
                self.client_id.chars().try_for_each(|letter| match letter {
                    '\\' | '"' => write!(f, "\\{letter}"),
                    '\n' => f.write_str("\\n"),
                    _ => f.write_char(letter),
                })?;
                match value {
                    Value::Count(number) => writeln!(f, "\"{labels}}} {number}")?,
                    Value::Milliseconds(ms) => writeln!(f, "\"{labels}}} {}.{:03}", ms / 1000, ms % 1000)?,
                }
            }
        }
        Ok(())
    }
}
