//! pollka, on its default settings but for those that the harness gives every client.

use std::time::Instant;

use pollka::{
    Config, Consumer, GroupProtocol, Offset, ProduceError, Producer, Record, Report, SecurityProtocol,
    WorkQueue,
};
use pollka_peers::settings::{Result, mode, optional, required, values};

const PATIENCE_MS: u32 = 60_000;

fn main() -> Result {
    let mut config = Config::new(&required::<String>("BROKERS"))
        .batch_bytes(required("BATCH_BYTES"))
        .linger_ms(required("LINGER_MS"))
        .fetch_max_bytes(required("FETCH_BYTES"));
    config.set("compression.type", &required::<String>("CODEC"))?;
    if let Some(ca) = optional::<String>("CA") {
        config = config.security_protocol(SecurityProtocol::Ssl).ca_file(&ca);
    }
    if let Some(bytes) = optional("BUDGET") {
        config = config.memory(bytes);
    }
    let (topic, records) = (required::<String>("TOPIC"), required("RECORDS"));
    match &*mode() {
        "produce" => produce(config, &topic, records),
        "consume" if optional::<String>("SHARE_GROUP").is_some() => work(config, &topic, records),
        "consume" => consume(config, &topic, records),
        "latency" => latency(config, &topic, records),
        _ => idle(config, &topic, records),
    }
}

fn produce(mut config: Config, topic: &str, records: u64) -> Result {
    if let Some(folder) = optional::<String>("SPOOL") {
        config = config.spool_directory(&folder).spool_max_bytes(1 << 30);
    }
    if let Some(id) = optional::<String>("TRANSACTIONAL_ID") {
        config = config.transactional_id(&id);
    }
    let mut producer = Producer::new(config)?;
    let (topic, is_keyed) = (producer.topic(topic)?, optional::<String>("KEYED").is_some());
    let mut stored = 0;
    let mut count = |report: Report<'_>| stored += u64::from(report.outcome.failure().is_none());
    let (commit_records, values) = (optional::<u64>("COMMIT_RECORDS"), values());
    if commit_records.is_some() {
        producer.init_transactions(PATIENCE_MS)?;
    }
    let step = commit_records.unwrap_or(records);
    for first in (0..records).step_by(step as usize) {
        if commit_records.is_some() {
            producer.begin_transaction()?;
        }
        for (number, value) in (first..records.min(first + step)).zip(values.iter().cycle()) {
            let key = number.to_be_bytes();
            let mut record = Record::to(topic).value(value);
            record.key = is_keyed.then_some(&key);
            while let Err(error) = producer.produce(record) {
                if error != ProduceError::QueueFull {
                    return Err(error.into());
                }
                producer.poll(1_000, &mut count)?;
            }
        }
        if commit_records.is_some() {
            producer.commit_transaction(PATIENCE_MS, &mut count)?;
        }
    }
    producer.close(PATIENCE_MS, &mut count)?;
    if stored == records { Ok(()) } else { Err(format!("{stored} of {records} records were stored").into()) }
}

fn consume(config: Config, topic: &str, records: u64) -> Result {
    let group = optional::<String>("GROUP");
    let mut consumer = Consumer::new(group.iter().fold(config, |config, group| config.group_id(group)))?;
    match group {
        Some(_) => consumer.subscribe(&[topic])?,
        None => {
            (0..required("PARTITIONS")).try_for_each(|index| consumer.assign(topic, index, Offset::At(0)))?
        }
    }
    let (mut count, mut bytes) = (0, 0);
    while count < records {
        for record in &consumer.poll(PATIENCE_MS)?.ok_or("no records came for a minute")? {
            count += 1;
            bytes += record.value.map_or(0, <[u8]>::len);
        }
    }
    println!("{bytes}");
    Ok(consumer.close(PATIENCE_MS)?)
}

fn work(config: Config, topic: &str, records: u64) -> Result {
    let config = config
        .group_id(&required::<String>("SHARE_GROUP"))
        .group_protocol(GroupProtocol::Share)
        .queue_window(required("SHARE_RECORDS"));
    let mut queue = WorkQueue::new(config, &[topic])?;
    let mut bytes = 0;
    for _ in 0..records {
        let mut job = queue.receive(PATIENCE_MS)?.ok_or("no job came for a minute")?;
        bytes += job.record().value.map_or(0, <[u8]>::len);
        queue.acknowledge(&mut job)?;
    }
    println!("{bytes}");
    Ok(queue.close(PATIENCE_MS)?)
}

fn latency(config: Config, name: &str, records: u64) -> Result {
    let (mut producer, mut consumer) = (Producer::new(config.clone())?, Consumer::new(config)?);
    let (topic, value) = (producer.topic(name)?, values()[0]);
    consumer.assign(name, 0, Offset::At(0))?;
    let mut times = String::new();
    let check = |report: Report<'_>| assert_eq!(report.outcome.failure(), None);
    for number in 0..records {
        let start = Instant::now();
        producer.produce(Record::to(topic).value(value))?;
        // One turn sends a record, once the producer has connected.
        match number {
            0 => producer.flush(PATIENCE_MS, check)?,
            _ => _ = producer.poll(0, check)?,
        }
        consumer.poll(PATIENCE_MS)?.ok_or("no record came for a minute")?;
        times += &format!("{}\n", start.elapsed().as_nanos());
        producer.flush(PATIENCE_MS, check)?;
    }
    print!("{times}");
    Ok(())
}

/// Polls a producer and a consumer that have every partition and nothing to do.
fn idle(config: Config, name: &str, polls: u64) -> Result {
    let (mut producer, mut consumer) = (Producer::new(config.clone())?, Consumer::new(config)?);
    let topic = producer.topic(name)?;
    for partition in 0..required("PARTITIONS") {
        producer.produce(Record::to(topic).partition(partition))?;
        producer.poll(0, |_| {})?;
        consumer.assign(name, partition, Offset::End)?;
    }
    producer.flush(PATIENCE_MS, |_| {})?;
    consumer.poll_io(3_000)?;
    let start = Instant::now();
    for _ in 0..polls {
        producer.poll(0, |_| {})?;
        consumer.poll(0)?;
    }
    println!("{}", start.elapsed().as_nanos() / u128::from(2 * polls));
    Ok(())
}
