//! Three workers in one group share six jobs, and then another group reads them all again.
//!
//! `cargo run --example work_queue -- BROKERS TOPIC classic|consumer`
//!
//! The topic must be new, with three partitions. The settings go by librdkafka's names, as a PHP or C
//! program would give them. Workers are usually processes; here they take turns on one thread.

use std::error::Error;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use pollka::{Config, Event, Producer, Record, Rejection, WorkQueue};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const JOBS: usize = 6;
const TIMEOUT_MS: u32 = 90_000;

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, topic, protocol] = &args[..] else {
        return Err("usage: work_queue BROKERS TOPIC classic|consumer".into());
    };
    run(brokers, topic, protocol, &mut io::stdout())
}

/// Prints who got each job.
pub fn run(brokers: &str, topic: &str, protocol: &str, out: &mut impl Write) -> Result<()> {
    let join = |group: &str, reset: &str| -> Result<WorkQueue> {
        let mut config = Config::default();
        config
            .set("metadata.broker.list", brokers)?
            .set("group.id", &format!("{topic}-{group}"))?
            .set("group.protocol", protocol)?
            .set("enable.auto.commit", "false")?
            .set("auto.offset.reset", reset)?;
        Ok(WorkQueue::new(config, &[topic])?)
    };
    let mut workers = [join("workers", "latest")?, join("workers", "latest")?, join("workers", "latest")?];
    // With `latest`, a job is missed if it is sent before its worker has found the end of the partition.
    work_until("worker", &mut workers, out, |workers, _| workers.iter().all(is_ready))?;
    send_jobs(brokers, topic)?;
    work_until("worker", &mut workers, out, |_, done| done >= JOBS)?;

    let mut auditors = [join("auditors", "earliest")?];
    for worker in workers {
        worker.close(TIMEOUT_MS)?;
    }
    work_until("auditor", &mut auditors, out, |_, done| done >= JOBS)?;
    let [auditor] = auditors;
    Ok(auditor.close(TIMEOUT_MS)?)
}

fn is_ready(worker: &WorkQueue) -> bool {
    let consumer = worker.consumer();
    let mut positions = consumer.assignment().map(|(topic, partition)| consumer.position(topic, partition));
    matches!((positions.next(), positions.next()), (Some(Some(_)), None))
}

fn send_jobs(brokers: &str, topic: &str) -> Result<()> {
    let mut config = Config::default();
    config.set("metadata.broker.list", brokers)?.set("socket.timeout.ms", "50")?;
    // Otherwise so quick a burst would all go to one partition, and so to one worker.
    config.set("sticky.partitioning.linger.ms", "0")?;
    let mut producer = Producer::new(config)?;
    let topic = producer.topic(topic)?;
    for number in 0..JOBS {
        producer.produce(Record::to(topic).value(&format!("hello world!{number}")))?;
    }
    let mut failure = None;
    producer.close(TIMEOUT_MS, |report| {
        if report.outcome.failure().is_some() {
            failure = Some(report.outcome.to_string());
        }
    })?;
    failure.map_or(Ok(()), |failure| Err(failure.into()))
}

/// `is_over` gets the queues, and how many jobs they have done.
fn work_until(
    role: &str,
    queues: &mut [WorkQueue],
    out: &mut impl Write,
    is_over: impl Fn(&[WorkQueue], usize) -> bool,
) -> Result<()> {
    let (deadline, mut done) = (Instant::now() + Duration::from_millis(TIMEOUT_MS.into()), 0);
    while !is_over(queues, done) {
        if Instant::now() > deadline {
            return Err("timed out: are the brokers up, and has the topic three partitions?".into());
        }
        for (number, queue) in (1..).zip(&mut *queues) {
            while let Some(event) = queue.next_event() {
                if let Event::Error(error) = event {
                    eprintln!("{role} {number}: {error}");
                }
            }
            let Some(mut job) = queue.receive(20)? else { continue };
            let body = String::from_utf8_lossy(job.record().value.unwrap_or_default());
            writeln!(out, "{role} {number}: {body}")?;
            queue.acknowledge(&mut job)?;
            // A job is settled once, so this changes nothing.
            queue.reject(&mut job, Rejection::Discard)?;
            done += 1;
        }
    }
    Ok(())
}
