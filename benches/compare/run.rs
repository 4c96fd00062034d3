//! Running rows: the clients take turns, and each figure is the median of the rounds.

use crate::clients::Client;
use crate::job::{Job, new_topic};
use crate::measure::{self, Cost, Result};
use crate::row::{Mode, Row, Spool};
use crate::support::Topic;
use crate::{stored, table};

/// More partitions take long to make, so one such topic serves all of a row's runs.
const MAX_FRESH_PARTITIONS: i32 = 100;

pub struct Outcome {
    pub row: String,
    pub mode: Mode,
    pub clients: Vec<(Client, Sample)>,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub cost: Cost,
    /// p50 and p99, in microseconds.
    pub latency_us: Option<[f64; 2]>,
    /// For each record.
    pub log_bytes: Option<f64>,
}

/// One mode of one row.
struct Trial<'a> {
    row: &'a Row,
    mode: Mode,
    records: u64,
    /// Without one, each run gets a new topic.
    topic: Option<&'a Topic>,
    samples: Vec<(Client, Vec<Sample>)>,
}

/// Runs rows that have the same modes and rounds, in turns.
pub fn rows(rows: &[Row]) -> Result<Vec<Outcome>> {
    let shared: Vec<_> =
        rows.iter().map(|row| (row.partitions > MAX_FRESH_PARTITIONS).then(|| new_topic(row))).collect();
    let mut outcomes: Vec<Vec<Outcome>> = rows.iter().map(|_| Vec::new()).collect();
    // Consumers go first, while a shared topic has only what they are to read.
    for (index, &(mode, _)) in rows[0].modes.iter().enumerate().rev() {
        let needs_source = |shared: &Option<Topic>| mode == Mode::Consume && shared.is_none();
        let sources: Vec<_> = rows
            .iter()
            .zip(&shared)
            .map(|(row, shared)| needs_source(shared).then(|| new_topic(row)))
            .collect();
        let mut trials = Vec::new();
        for ((row, shared), source) in rows.iter().zip(&shared).zip(&sources) {
            trials.push(Trial::new(row, row.modes[index], shared.as_ref().or(source.as_ref()))?);
        }
        for _ in 0..rows[0].rounds {
            trials.iter_mut().try_for_each(Trial::round)?;
        }
        for (trial, outcomes) in
            trials.iter().zip(&mut outcomes).filter(|(trial, _)| !trial.samples.is_empty())
        {
            let outcome = trial.outcome();
            table::print_progress(&outcome);
            outcomes.insert(0, outcome);
        }
    }
    Ok(outcomes.into_iter().flatten().collect())
}

impl<'a> Trial<'a> {
    fn new(row: &'a Row, (mode, records): (Mode, u64), topic: Option<&'a Topic>) -> Result<Self> {
        if let (Mode::Consume, Some(topic)) = (mode, topic) {
            Job { row, client: row.writer, mode, records, topic }.fill_topic()?;
        }
        let samples = row.clients_in(mode).into_iter().map(|client| (client, Vec::new())).collect();
        Ok(Self { row, mode, records, topic, samples })
    }

    fn round(&mut self) -> Result<()> {
        for (client, samples) in &mut self.samples {
            let fresh = self.topic.is_none().then(|| new_topic(self.row));
            let topic = self.topic.or(fresh.as_ref()).ok_or("no topic")?;
            let job = Job { row: self.row, client: *client, mode: self.mode, records: self.records, topic };
            let sample = sample(&job)?;
            if samples.is_empty() && fresh.is_some() && leaves_only_its_records(&job) {
                stored::check_spread(&job)?;
            }
            samples.push(sample);
        }
        Ok(())
    }

    fn outcome(&self) -> Outcome {
        let clients = self.samples.iter().map(|(client, samples)| (*client, median(samples))).collect();
        Outcome { row: self.row.name.clone(), mode: self.mode, clients }
    }
}

/// A transaction's markers take offsets too, and a spool that is filling sends nothing.
fn leaves_only_its_records(job: &Job) -> bool {
    job.mode == Mode::Produce && !job.row.has_transactions && job.row.spool != Spool::Filling
}

fn sample(job: &Job) -> Result<Sample> {
    let (cost, output) = job.run()?;
    let mut figures: Vec<f64> = output.lines().map(str::parse).collect::<std::result::Result<_, _>>()?;
    let mut sample = Sample { cost, latency_us: None, log_bytes: None };
    match job.mode {
        Mode::Produce if job.row.is_weighed => {
            sample.log_bytes =
                Some(stored::bytes(job.topic, job.row.partitions)? as f64 / job.records as f64);
        }
        Mode::Produce => {}
        Mode::Paced => sample.cost.cpu_ns = figures[0] / (job.records - 1) as f64,
        Mode::Consume => {
            let (name, expected) = (job.client.name(), job.expected_bytes());
            if figures != [expected as f64] {
                return Err(format!("{name} read {} bytes of values, not {expected}", output.trim()).into());
            }
        }
        Mode::Latency => {
            // The first half warms up connections and compilers.
            let mut times = figures.split_off(figures.len() / 2);
            times.sort_by(f64::total_cmp);
            sample.latency_us = Some([50, 99].map(|percent| times[times.len() * percent / 100] / 1000.0));
        }
        Mode::Idle => sample.cost = Cost { cpu_ns: figures[0], records_per_s: 1e9 / figures[0], ..cost },
    }
    Ok(sample)
}

fn median(samples: &[Sample]) -> Sample {
    let costs: Vec<Cost> = samples.iter().map(|sample| sample.cost).collect();
    let latency =
        |index: usize| measure::median(samples.iter().filter_map(|sample| Some(sample.latency_us?[index])));
    Sample {
        cost: Cost::median(&costs),
        latency_us: samples[0].latency_us.map(|_| [0, 1].map(latency)),
        log_bytes: samples[0]
            .log_bytes
            .map(|_| measure::median(samples.iter().filter_map(|sample| sample.log_bytes))),
    }
}
