//! Stores each argument as a record, and prints where it went.
//!
//! `cargo run --example produce -- BROKERS TOPIC VALUE...`

use std::error::Error;

use pollka::{Config, ProduceError, Producer, Record, Report};

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, topic, values @ ..] = &args[..] else {
        return Err("usage: produce BROKERS TOPIC VALUE...".into());
    };
    let mut producer = Producer::new(Config::new(brokers).memory(256 * 1024).delivery_timeout_ms(30_000))?;
    let topic = producer.topic(topic)?;

    let mut failures = 0;
    let mut on_report = |report: Report<'_>| {
        println!("{}: {}", values[report.token as usize], report.outcome);
        failures += usize::from(report.outcome.failure().is_some());
    };
    for (index, value) in (0..).zip(values) {
        // The queue has a fixed size, and polling is what empties it.
        while let Err(error) = producer.produce(Record::to(topic).value(value).token(index)) {
            match error {
                ProduceError::QueueFull => producer.poll(1_000, &mut on_report)?,
                _ => return Err(error.into()),
            };
        }
    }
    producer.close(60_000, on_report)?;
    if failures > 0 { Err(format!("{failures} records failed").into()) } else { Ok(()) }
}
