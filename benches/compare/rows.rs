//! What is measured.

use crate::clients::Client::{self, *};
use crate::row::Mode::{self, *};
use crate::row::{Link, Row, Spool};
use crate::values::Values;

pub const HEADLINE: &str = "Gateway";

/// The rows whose instructions are counted.
pub fn counted() -> [Row; 2] {
    [Row::gateway(HEADLINE, &both(300, 300)), Row::plain("100 B", &both(500, 500))]
}

pub fn all() -> Vec<Row> {
    [shapes(), paces(), codecs(), features(), spools(), budgets(), stand_in()].concat()
}

fn shapes() -> Vec<Row> {
    vec![
        Row { rounds: 5, is_weighed: true, ..Row::gateway(HEADLINE, &both(1_500, 6_000)) }
            .and(Floor)
            .and(Java),
        Row { has_headers: true, ..Row::gateway("Headers", &both(1_200, 3_500)) },
        Row { values: Values::Tiny, ..Row::gateway("6 B", &both(2_500, 8_000)) }.and(Floor),
        Row::plain("100 B", &both(3_000, 8_000)).and(Floor),
        Row { values: Values::Letters(1000), ..Row::plain("1,000 B", &both(600, 1_500)) }.and(Floor),
        Row { partitions: 2000, ..Row::gateway("2,000 partitions", &both(1_000, 1_500)) },
    ]
}

fn paces() -> Vec<Row> {
    // Three seconds, after a first record that is not timed.
    let paced = |name, rate: u64| Row::gateway(name, &[(Paced, 3 * rate + 1)]).with("RATE", rate).and(Floor);
    vec![
        Row::gateway("poll(0)", &[(Produce, 1_000_000)]).with("ONE_BY_ONE", 1),
        paced("10 a second", 10),
        paced("1,000 a second", 1000),
    ]
}

fn codecs() -> Vec<Row> {
    let codec =
        |name, modes: [_; 2]| Row { is_weighed: true, ..Row::gateway(name, &modes) }.with("CODEC", name);
    vec![
        codec("gzip", both(150, 1_000)),
        codec("snappy", both(500, 2_000)),
        codec("lz4", both(500, 2_000)),
        codec("zstd", both(300, 1_500)),
    ]
}

fn features() -> Vec<Row> {
    vec![
        Row { link: Link::Tls, ..Row::gateway("TLS", &both(800, 1_500)) }.and(Java),
        Row { has_group: true, ..Row::gateway("Group", &[(Consume, 4_000_000)]) }.and(Java),
        Row { has_transactions: true, ..Row::gateway("Transactions", &[(Produce, 1_000_000)]) }
            .with("COMMIT_RECORDS", 10_000)
            .and(Java),
        // barnabas and librdkafka have no share consumer. A broker locks at most 2,000 records of a partition.
        Row {
            has_share_group: true,
            clients: vec![Pollka, FranzGo, Krafka, Java],
            ..Row::gateway("Share group", &[(Consume, 500_000)])
        }
        .with("SHARE_RECORDS", 2_000),
        // On this link pollka's fetches grow to 50 MiB, so the others may ask for as much.
        Row { link: Link::Delayed, ..Row::plain("50 ms away", &both(500, 1_500)) }
            .with("FETCH_BYTES", 50 << 20),
        Row { rounds: 7, ..Row::gateway("One at a time", &[(Latency, 2_000)]) }
            .with("LINGER_MS", 0)
            .and(Java),
    ]
}

/// In each, the twin sends the same records to the broker through its queue in memory.
fn spools() -> Vec<Row> {
    let row = |name, spool| Row {
        spool,
        clients: vec![Spooled, Pollka],
        ..Row::gateway(name, &[(Produce, 1_000_000)])
    };
    vec![
        row("Spool, filling", Spool::Filling),
        row("Spool, draining", Spool::Draining),
        row("Spool, passing through", Spool::PassingThrough),
    ]
}

fn budgets() -> Vec<Row> {
    let budget = |kib: u64| {
        let thousands = 3_000.min(kib * 4);
        Row::plain(format!("Budget {kib} KiB"), &both(thousands, thousands)).with("BUDGET", kib << 10).alone()
    };
    // The budget and the linger let every batch fill.
    let equal = |partitions| {
        let name = format!("Batches of 8 KiB over {partitions}");
        Row { partitions, has_keys: true, ..Row::plain(name, &both(1_000, 2_000)) }
            .with("BATCH_BYTES", 8192)
            .with("LINGER_MS", 1000)
            .with("BUDGET", 48 << 20)
            .paired("batches")
    };
    let idle = |partitions| {
        Row { partitions, ..Row::plain(format!("Empty poll over {partitions}"), &[(Idle, 300_000)]) }
            .paired("polls")
    };
    let small = Row::plain("Small budget", &both(3_000, 6_000));
    vec![
        budget(64),
        budget(256),
        budget(1024),
        equal(1),
        equal(2000),
        idle(1),
        idle(2000),
        Row { clients: vec![Small, Pollka], writer: Pollka, rounds: 9, ..small },
    ]
}

fn stand_in() -> Vec<Row> {
    let row = |name, has_headers| {
        Row { has_headers, clients: vec![StandIn, Librdkafka], ..Row::gateway(name, &both(800, 2_000)) }
            .with("ORDINARY", 1)
    };
    vec![row("C program", false), row("C program, headers", true)]
}

fn both(produced_thousands: u64, consumed_thousands: u64) -> [(Mode, u64); 2] {
    [(Produce, 1000 * produced_thousands), (Consume, 1000 * consumed_thousands)]
}

impl Row {
    /// The ordinary traffic: keyed records of mixed sizes, over 24 partitions.
    fn gateway(name: impl Into<String>, modes: &[(Mode, u64)]) -> Self {
        Self { values: Values::Mixed, partitions: 24, has_keys: true, ..Self::plain(name, modes) }
    }

    /// The simplest traffic: 100 bytes with no key, to one partition.
    fn plain(name: impl Into<String>, modes: &[(Mode, u64)]) -> Self {
        Self {
            name: name.into(),
            clients: vec![Pollka, Barnabas, FranzGo, Krafka, Librdkafka],
            writer: Librdkafka,
            modes: modes.to_vec(),
            rounds: 3,
            pair: None,
            values: Values::Letters(100),
            partitions: 1,
            link: Link::Plain,
            spool: Spool::PassingThrough,
            has_keys: false,
            has_headers: false,
            has_group: false,
            has_share_group: false,
            has_transactions: false,
            is_weighed: false,
            settings: Vec::new(),
        }
    }

    fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.settings.push((name, value.to_string()));
        self
    }

    fn and(mut self, client: Client) -> Self {
        self.clients.push(client);
        self.clients.sort();
        self
    }

    /// pollka also writes the log, so that its batches suit the budget.
    fn alone(self) -> Self {
        Self { clients: vec![Pollka], writer: Pollka, ..self }
    }

    fn paired(self, label: &'static str) -> Self {
        Self { pair: Some(label), rounds: 7, ..self.alone() }
    }
}
