//! What is measured.

use crate::clients::Client::{self, *};
use crate::values::Values;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Produce,
    Consume,
    /// One record at a time, from producer to consumer.
    Latency,
    /// `poll(0)` with nothing to do.
    Idle,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    Plain,
    Tls,
    Delayed,
}

#[derive(Clone)]
pub struct Row {
    pub name: String,
    pub clients: Vec<Client>,
    pub modes: &'static [Mode],
    pub records: u64,
    /// More than usual where figures are close, and a noisy minute could decide between them.
    pub rounds: usize,
    /// Neighbours with the same label are compared with each other, so they take turns.
    pub pair: Option<&'static str>,
    pub values: Values,
    pub partitions: i32,
    pub link: Link,
    pub has_group: bool,
    pub has_share_group: bool,
    pub has_transactions: bool,
    pub has_spool: bool,
    /// The variables of benches/peers/README.md that differ from the usual.
    pub settings: Vec<(&'static str, String)>,
}

pub const HEADLINE: &str = "100 B";

/// pollka's defaults.
pub const USUAL: [(&str, &str); 4] =
    [("BATCH_BYTES", "262144"), ("LINGER_MS", "5"), ("CODEC", "none"), ("FETCH_BYTES", "6000000")];

impl Row {
    fn new(name: impl Into<String>, records: u64) -> Self {
        Self {
            name: name.into(),
            clients: vec![Pollka, Barnabas, FranzGo, Librdkafka, Java],
            modes: &[Mode::Produce, Mode::Consume],
            records,
            rounds: 3,
            pair: None,
            values: Values::Letters(100),
            partitions: 1,
            link: Link::Plain,
            has_group: false,
            has_share_group: false,
            has_transactions: false,
            has_spool: false,
            settings: Vec::new(),
        }
    }

    fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.settings.push((name, value.to_string()));
        self
    }

    fn with_floor(mut self) -> Self {
        self.clients.insert(1, Floor);
        self
    }

    fn alone(self) -> Self {
        Self { clients: vec![Pollka], ..self }
    }

    fn paired(self, label: &'static str) -> Self {
        Self { pair: Some(label), rounds: 9, ..self }
    }

    fn keyed(name: &str, partitions: i32) -> Self {
        Self { partitions, ..Self::new(format!("{name} {partitions}"), 2_000_000) }.with("KEYED", 1)
    }
}

/// The rows whose instructions are counted.
pub fn counted() -> [Row; 2] {
    [Row::new(HEADLINE, 500_000), Row { records: 500_000, ..Row::keyed("Keyed over", 100) }]
}

pub fn all() -> Vec<Row> {
    let json = |codec| {
        Row { values: Values::Json, ..Row::new(format!("JSON, {codec}"), 1_000_000) }.with("CODEC", codec)
    };
    let budget = |kib: u64| {
        Row::new(format!("Budget {kib} KiB"), 5_000_000.min(kib * 4_000)).with("BUDGET", kib << 10)
    };
    // The budget and the linger let every batch fill.
    let equal = |partitions| {
        Row::keyed("Batches of 8 KiB over", partitions)
            .with("BATCH_BYTES", 8192)
            .with("LINGER_MS", 1000)
            .with("BUDGET", 48 << 20)
    };
    let idle = |partitions| Row {
        partitions,
        modes: &[Mode::Idle],
        ..Row::new(format!("Empty poll over {partitions}"), 1_000_000)
    };
    let mut rows = vec![
        Row { rounds: 9, ..Row::new(HEADLINE, 5_000_000) }.with_floor(),
        Row { values: Values::Letters(1000), ..Row::new("1,000 B", 600_000) }.with_floor(),
    ];
    rows.extend([1, 100, 2000].map(|partitions| Row::keyed("Keyed over", partitions)));
    rows.extend(["lz4", "zstd"].map(json));
    rows.extend([
        Row { link: Link::Tls, ..Row::new("TLS", 2_000_000) },
        Row { has_group: true, modes: &[Mode::Consume], partitions: 4, ..Row::new("Group", 5_000_000) }
            .with("KEYED", 1),
        Row { has_transactions: true, modes: &[Mode::Produce], ..Row::new("Transactions", 2_000_000) }
            .with("COMMIT_RECORDS", 10_000),
        // barnabas and librdkafka have no share consumer. A broker locks at most 2,000 records of a partition.
        Row {
            has_share_group: true,
            clients: vec![Pollka, FranzGo, Java],
            modes: &[Mode::Consume],
            ..Row::new("Share group", 1_000_000)
        }
        .with("SHARE_RECORDS", 2_000),
        Row { link: Link::Delayed, ..Row::new("50 ms away", 500_000) },
        Row { modes: &[Mode::Latency], rounds: 21, ..Row::new("One at a time", 4_000) }.with("LINGER_MS", 0),
        Row { has_spool: true, modes: &[Mode::Produce], ..Row::new("Spool", 2_000_000) }.alone(),
    ]);
    rows.extend([64, 256, 1024].map(|kib| budget(kib).alone()));
    rows.extend([1, 2000].map(|partitions| equal(partitions).alone().paired("batches")));
    rows.extend([1, 2000].map(|partitions| idle(partitions).alone().paired("polls")));
    rows.push(Row { clients: vec![Small, Pollka], rounds: 21, ..Row::new("Small budget", 5_000_000) });
    rows.push(
        Row { clients: vec![StandIn, Librdkafka], ..Row::new("C program", 5_000_000) }.with("ORDINARY", 1),
    );
    rows
}
