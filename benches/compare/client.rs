//! pollka's side of the comparison. It takes the same arguments as the other peers.

use std::error::Error;

use pollka::{Config, Consumer, Offset, ProduceError, Producer, Record, Report};

pub fn run(arguments: &[String]) -> Result<(), Box<dyn Error>> {
    let [mode, brokers, topic, records, value_bytes, properties @ ..] = arguments else {
        return Err("usage: produce|consume BROKERS TOPIC RECORDS VALUE_BYTES [name=value ...]".into());
    };
    let mut config = Config::new(brokers);
    for property in properties {
        let (name, value) = property.split_once('=').ok_or("a property is name=value")?;
        config.set(name, value)?;
    }
    match mode.as_str() {
        "produce" => produce(config, topic, records.parse()?, value_bytes.parse()?),
        _ => consume(config, topic, records.parse()?, value_bytes.parse()?),
    }
}

fn produce(config: Config, topic: &str, records: u64, value_bytes: usize) -> Result<(), Box<dyn Error>> {
    let mut producer = Producer::new(config)?;
    let topic = producer.topic(topic)?;
    let value: Vec<u8> = (b'a'..=b'z').cycle().take(value_bytes).collect();
    let mut stored = 0;
    let mut count = |report: Report<'_>| stored += u64::from(report.outcome.failure().is_none());
    for token in 0..records {
        while let Err(error) = producer.produce(Record::to(topic).partition(0).value(&value).token(token)) {
            if error != ProduceError::QueueFull {
                return Err(error.into());
            }
            producer.poll(1_000, &mut count)?;
        }
    }
    producer.close(60_000, &mut count)?;
    if stored == records { Ok(()) } else { Err(format!("{stored} of {records} records were stored").into()) }
}

fn consume(config: Config, topic: &str, records: u64, value_bytes: usize) -> Result<(), Box<dyn Error>> {
    let mut consumer = Consumer::new(config)?;
    consumer.assign(topic, 0, Offset::Beginning)?;
    let (mut count, mut bytes) = (0, 0);
    while count < records {
        let batch = consumer.poll(60_000)?.ok_or("no records came for a minute")?;
        for record in &batch {
            count += 1;
            bytes += record.value.map_or(0, <[u8]>::len) as u64;
        }
    }
    if bytes == records * value_bytes as u64 {
        Ok(())
    } else {
        Err(format!("read {bytes} bytes of values").into())
    }
}
