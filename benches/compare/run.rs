//! Running rows: the clients take turns, and each figure is the median of the rounds.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::clients::Client;
use crate::measure::{self, Cost, Result};
use crate::rows::{Link, Mode, Row, USUAL};
use crate::support::secure::{self, Listener};
use crate::support::{Cluster, Group, Topic, unique_name};

pub struct Outcome {
    pub row: String,
    pub mode: Mode,
    pub clients: Vec<(Client, Sample)>,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub cost: Cost,
    /// p50 and p99, in microseconds.
    pub latency_us: [f64; 2],
}

/// Runs rows that have the same modes and rounds, in turns.
pub fn rows(rows: &[Row]) -> Result<Vec<Outcome>> {
    let cluster = if rows[0].link == Link::Tls { Cluster::secure() } else { Cluster::auto() };
    let topic = |row: &Row| cluster.topic("bench", row.partitions);
    // Many partitions take long to make, so those topics serve every run.
    let shared: Vec<_> = rows.iter().map(|row| (row.partitions > 1).then(|| topic(row))).collect();
    let mut outcomes: Vec<Vec<Outcome>> = rows.iter().map(|_| Vec::new()).collect();
    // Consumers go first, while the shared topic has only what they are to read.
    for &mode in rows[0].modes.iter().rev() {
        let mut trials = Vec::new();
        for (row, shared) in rows.iter().zip(&shared) {
            let source = (mode == Mode::Consume && shared.is_none()).then(|| topic(row));
            if let Some(topic) = shared.as_ref().or(source.as_ref()).filter(|_| mode == Mode::Consume) {
                fill(row, topic)?;
            }
            trials.push((row, shared, source, vec![Vec::new(); row.clients.len()]));
        }
        for _ in 0..rows[0].rounds {
            for (row, shared, source, samples) in &mut trials {
                let fixed = shared.as_ref().or(source.as_ref());
                for (&client, samples) in row.clients.iter().zip(samples) {
                    let fresh = fixed.is_none().then(|| topic(row));
                    samples.push(once(row, client, mode, fixed.or(fresh.as_ref()).ok_or("no topic")?)?);
                }
            }
        }
        for ((row, .., samples), outcomes) in trials.iter().zip(&mut outcomes) {
            let clients = row.clients.iter().copied().zip(samples.iter().map(|samples| median(samples)));
            outcomes.insert(0, Outcome { row: row.name.clone(), mode, clients: clients.collect() });
        }
    }
    Ok(outcomes.into_iter().flatten().collect())
}

/// Every consumer reads the same log. Where pollka runs alone, that has batches of its own size.
fn fill(row: &Row, topic: &Topic) -> Result<()> {
    let writer =
        if row.clients.iter().any(|client| client.is_peer()) { Client::Librdkafka } else { Client::Pollka };
    let link = if row.link == Link::Delayed { Link::Plain } else { row.link };
    once(&Row { link, ..row.clone() }, writer, Mode::Produce, topic).map(drop)
}

/// Gives a client its mode and the variables of benches/peers/README.md.
pub fn configure(command: &mut Command, row: &Row, mode: Mode, topic: &Topic) -> Result<()> {
    let values = scratch("bench-values");
    fs::write(&values, row.values.text())?;
    command
        .arg(format!("{mode:?}").to_lowercase())
        .envs(USUAL)
        .envs(row.settings.clone())
        .env("VALUES", values);
    command
        .env("TOPIC", topic.name())
        .env("PARTITIONS", row.partitions.to_string())
        .env("RECORDS", row.records.to_string());
    match row.link {
        Link::Plain => command.env("BROKERS", topic.cluster().bootstrap()),
        Link::Tls => command.env("BROKERS", Listener::Tls.address()).env("CA", secure::file("ca.pem")),
        Link::Delayed => command.env("BROKERS", crate::delay::address()),
    };
    command.envs(row.has_group.then(|| ("GROUP", unique_name("bench"))));
    command.envs(row.has_transactions.then(|| ("TRANSACTIONAL_ID", unique_name("bench"))));
    if row.has_share_group && mode == Mode::Consume {
        command.env("SHARE_GROUP", Group::sharing(topic).id);
    }
    Ok(())
}

pub fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

fn once(row: &Row, client: Client, mode: Mode, topic: &Topic) -> Result<Sample> {
    let (mut command, spool) = (client.command(), scratch(&unique_name("spool")));
    configure(&mut command, row, mode, topic)?;
    command.envs(row.has_spool.then_some(("SPOOL", &spool)));
    let (mut cost, output) = measure::run(&mut command, row.records)?;
    let mut figures: Vec<f64> = output.lines().map(str::parse).collect::<std::result::Result<_, _>>()?;
    let mut latency_us = [0.0; 2];
    match mode {
        Mode::Produce if row.has_spool => fs::remove_dir_all(spool)?,
        Mode::Produce => {}
        Mode::Consume => {
            let expected: usize =
                row.values.text().lines().map(str::len).cycle().take(row.records as usize).sum();
            if figures != [expected as f64] {
                return Err(format!("{} read {output} bytes of values, not {expected}", client.name()).into());
            }
        }
        Mode::Latency => {
            // The first half warms up connections and compilers.
            let mut times = figures.split_off(figures.len() / 2);
            times.sort_by(f64::total_cmp);
            latency_us = [50, 99].map(|percent| times[times.len() * percent / 100] / 1000.0);
        }
        Mode::Idle => (cost.cpu_ns, cost.records_per_s) = (figures[0], 1e9 / figures[0]),
    }
    Ok(Sample { cost, latency_us })
}

fn median(samples: &[Sample]) -> Sample {
    let costs: Vec<Cost> = samples.iter().map(|sample| sample.cost).collect();
    let latency_us =
        [0, 1].map(|index| measure::median(samples.iter().map(|sample| sample.latency_us[index])));
    Sample { cost: Cost::median(&costs), latency_us }
}
