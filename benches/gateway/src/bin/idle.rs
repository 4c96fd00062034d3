//! pollka's side of `scripts/idle`. It takes the arguments of `idle.c`, and does the same.

use std::error::Error;

use pollka::{Config, Consumer, Offset, Producer, Record};

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match &args[..] {
        [mode, brokers, topic] if mode == "produce" => produce(brokers, topic),
        [mode, brokers, topic, partitions] if mode == "consume" => {
            consume(brokers, topic, partitions.parse()?)
        }
        _ => Err("usage: idle produce BROKERS TOPIC | idle consume BROKERS TOPIC PARTITIONS".into()),
    }
}

fn produce(brokers: &str, topic: &str) -> Result<(), Box<dyn Error>> {
    let mut producer = Producer::new(Config::new(brokers))?;
    let topic = producer.topic(topic)?;
    producer.produce(Record::to(topic).value("reading"))?;
    loop {
        producer.poll(u32::MAX, |report| match report.outcome.failure() {
            None => println!("record"),
            Some(_) => eprintln!("{}", report.outcome),
        })?;
    }
}

fn consume(brokers: &str, topic: &str, partitions: i32) -> Result<(), Box<dyn Error>> {
    let mut consumer = Consumer::new(Config::new(brokers))?;
    for partition in 0..partitions {
        consumer.assign(topic, partition, Offset::Beginning)?;
    }
    loop {
        consumer.poll(u32::MAX)?.iter().flatten().for_each(|_| println!("record"));
    }
}
