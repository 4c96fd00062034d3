//! pollka beside librdkafka on a real broker, with equal settings. Run it with `scripts/bench`.
//!
//! Each side is a process of its own, measured whole: start-up and connecting count.

mod client;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::error::Error;
use std::process::Command;
use std::time::Instant;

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

#[derive(Debug, Clone, Copy)]
struct Cost {
    cpu_ns: f64,
    records_per_s: f64,
    rss_mib: f64,
}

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
                (format!("{mode} {} B{suffix}", row.value_bytes), median(&ours), median(&theirs));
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
    let mut command = Command::new("/usr/bin/time");
    command.args(["--format", "%U %S %M"]);
    match side {
        0 => command.arg(std::env::current_exe()?).arg("--client"),
        _ => command.arg(support::repo_root().join("target/peers/librdkafka")),
    };
    command.args([mode, &brokers, topic, &records.to_string(), &value_bytes.to_string()]);
    command.args(if mode == "produce" { PRODUCE } else { CONSUME });
    command.args(if mode == "consume" && side == 1 { LIBRDKAFKA_CONSUME } else { &[] });
    if has_tls {
        command.args(["security.protocol=ssl", "ssl.endpoint.identification.algorithm=https"]);
        command.arg(format!("ssl.ca.location={}", secure::file("ca.pem")));
    }
    let start = Instant::now();
    let output = command.output()?;
    let (seconds, stderr) = (start.elapsed().as_secs_f64(), String::from_utf8_lossy(&output.stderr));
    let figures: Vec<f64> =
        stderr.lines().last().unwrap_or_default().split(' ').flat_map(str::parse).collect();
    let (true, &[user, system, rss_kib]) = (output.status.success(), &figures[..]) else {
        return Err(format!("{command:?} failed: {stderr}").into());
    };
    let records = records as f64;
    Ok(Cost {
        cpu_ns: (user + system) * 1e9 / records,
        records_per_s: records / seconds,
        rss_mib: rss_kib / 1024.0,
    })
}

fn median(costs: &[Cost]) -> Cost {
    let middle = |figure: fn(&Cost) -> f64| {
        let mut figures: Vec<f64> = costs.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 2]
    };
    Cost {
        cpu_ns: middle(|c| c.cpu_ns),
        records_per_s: middle(|c| c.records_per_s),
        rss_mib: middle(|c| c.rss_mib),
    }
}
