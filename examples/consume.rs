//! Prints every record of a topic, and stops at its end.
//!
//! `cargo run --example consume -- BROKERS TOPIC`

use std::error::Error;

use pollka::{Config, Consumer, Offset};

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, topic] = &args[..] else { return Err("usage: consume BROKERS TOPIC".into()) };
    let mut consumer = Consumer::new(Config::new(brokers).partition_eof(true))?;
    for partition in 0..consumer.partition_count(topic, 30_000)? {
        consumer.assign(topic, partition as i32, Offset::Beginning)?;
    }

    while consumer.assignment().next().is_some() {
        let batch = consumer.poll(30_000)?.ok_or("the brokers have stopped answering")?;
        for record in &batch {
            let value = String::from_utf8_lossy(record.value.unwrap_or_default());
            println!("{}@{}: {value}", batch.partition(), record.offset);
        }
        if batch.is_end() {
            consumer.unassign(topic, batch.partition())?;
        }
    }
    Ok(())
}
