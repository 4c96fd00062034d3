//! pollka beside librdkafka on a real broker, with equal settings. Run it with `scripts/bench`.
//!
//! Each side is a process of its own, measured whole: start-up and connecting count.

mod client;
#[path = "../measure/mod.rs"]
mod measure;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::error::Error;

use measure::Cost;
use support::Cluster;
use support::secure::{self, Listener};

const ROUNDS: usize = 3;
const BYTES_EACH_WAY: u64 = 1_000_000_000;

const PRODUCE: &[&str] = &[
    "acks=all",
    "enable.idempotence=true",
    "linger.ms=5",
    "batch.size=262144",
    "batch.num.messages=1000000",
];
const CONSUME: &[&str] = &[
    "check.crcs=true",
    "isolation.level=read_committed",
    "fetch.max.bytes=6000000",
    "max.partition.fetch.bytes=6000000",
    "fetch.wait.max.ms=500",
];
/// With its default of a second, librdkafka would spend most of the run waiting.
const LIBRDKAFKA_CONSUME: &[&str] = &["fetch.queue.backoff.ms=1"];

#[derive(Debug, Clone, Copy)]
struct Row {
    value_bytes: u64,
    has_tls: bool,
}

const ROWS: [Row; 3] = [
    Row { value_bytes: 100, has_tls: false },
    Row { value_bytes: 1_000, has_tls: false },
    Row { value_bytes: 100, has_tls: true },
];

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, rest @ ..] = &arguments[..]
        && flag == "--client"
    {
        return client::run(rest);
    }
    println!("| Row | Client | CPU ns/record | M records/s | Peak RSS MiB |\n|---|---|---|---|---|");
    for row in ROWS {
        let (cluster, suffix) =
            if row.has_tls { (Cluster::secure(), ", TLS") } else { (Cluster::auto(), "") };
        let mut costs: [[Vec<Cost>; 2]; 2] = Default::default();
        for _ in 0..ROUNDS {
            // Both consumers read the same log, the one that was written last.
            let mut topic = None;
            for (side, costs) in costs[0].iter_mut().enumerate() {
                let written = topic.insert(cluster.topic("bench", 1));
                costs.push(measure(side, "produce", written.name(), row)?);
            }
            for (side, costs) in costs[1].iter_mut().enumerate() {
                costs.push(measure(side, "consume", topic.as_ref().ok_or("no topic")?.name(), row)?);
            }
        }
        for (mode, [ours, theirs]) in ["Produce", "Consume"].into_iter().zip(costs) {
            let (row, ours, theirs) =
                (format!("{mode} {} B{suffix}", row.value_bytes), Cost::median(&ours), Cost::median(&theirs));
            for (name, cost) in [("pollka", ours), ("librdkafka", theirs)] {
                println!(
                    "| {row} | {name} | {:.0} | {:.2} | {:.1} |",
                    cost.cpu_ns,
                    cost.records_per_s / 1e6,
                    cost.rss_mib
                );
            }
            let (cpu, rate) = (ours.cpu_ns / theirs.cpu_ns, ours.records_per_s / theirs.records_per_s);
            println!("| {row} | ratio | {cpu:.3} | {rate:.2} | {:.2} |", ours.rss_mib / theirs.rss_mib);
        }
    }
    Ok(())
}

/// Runs pollka (side 0) or librdkafka under GNU time.
fn measure(side: usize, mode: &str, topic: &str, row: Row) -> Result<Cost, Box<dyn Error>> {
    let Row { value_bytes, has_tls } = row;
    let brokers = if has_tls { Listener::Tls.address() } else { Cluster::auto().bootstrap().into() };
    let records = BYTES_EACH_WAY / value_bytes;
    let peer = support::repo_root().join("target/peers/librdkafka");
    let mut command = measure::timed(if side == 0 { std::env::current_exe()? } else { peer });
    command.args((side == 0).then_some("--client"));
    command.args([mode, &brokers, topic, &records.to_string(), &value_bytes.to_string()]);
    command.args(if mode == "produce" { PRODUCE } else { CONSUME });
    command.args(if mode == "consume" && side == 1 { LIBRDKAFKA_CONSUME } else { &[] });
    if has_tls {
        command.args(["security.protocol=ssl", "ssl.endpoint.identification.algorithm=https"]);
        command.arg(format!("ssl.ca.location={}", secure::file("ca.pem")));
    }
    Ok(measure::run(&mut command, records)?.0)
}
