//! pollka, on its default settings but for those that the harness gives every client.

use std::time::Instant;

use pollka::{
    Config, ConsumedRecord, Consumer, GroupProtocol, Header, Offset, ProduceError, Producer, Record, Report,
    SecurityProtocol, Topic, WorkQueue,
};
use pollka_peers::pace::Pace;
use pollka_peers::settings::{Entry, Result, headers, is_set, mode, optional, required, traffic};

const PATIENCE_MS: u32 = 60_000;

fn main() -> Result {
    let mut config = Config::new(&required::<String>("BROKERS"))
        .batch_bytes(required("BATCH_BYTES"))
        .linger_ms(required("LINGER_MS"));
    config.set("compression.type", &required::<String>("CODEC"))?;
    if let Some(ca) = optional::<String>("CA") {
        config = config.security_protocol(SecurityProtocol::Ssl).ca_file(&ca);
    }
    if let Some(bytes) = optional("BUDGET") {
        config = config.memory(bytes);
    }
    if let Some(folder) = optional::<String>("SPOOL") {
        config = config.spool_directory(&folder).spool_max_bytes(1 << 30);
    }
    if let Some(id) = optional::<String>("TRANSACTIONAL_ID") {
        config = config.transactional_id(&id);
    }
    let (topic, records) = (required::<String>("TOPIC"), required("RECORDS"));
    match &*mode() {
        "produce" => produce(config, &topic, records),
        "paced" => paced(config, &topic, records),
        "fill" => fill(config, &topic, records),
        "drain" => drain(config, records),
        "consume" if is_set("SHARE_GROUP") => work(config, &topic, records),
        "consume" => consume(config, &topic, records),
        "latency" => latency(config, &topic, records),
        _ => idle(config, &topic, records),
    }
}

fn record(topic: Topic, (key, value): Entry) -> Record<'static> {
    let mut record = Record::to(topic).value(value);
    record.key = key;
    record
}

fn counter(stored: &mut u64) -> impl FnMut(Report<'_>) {
    |report| *stored += u64::from(report.outcome.failure().is_none())
}

fn check_stored(stored: u64, records: u64) -> Result {
    if stored == records { Ok(()) } else { Err(format!("{stored} of {records} records were stored").into()) }
}

fn send(
    producer: &mut Producer,
    topic: Topic,
    entries: impl Iterator<Item = Entry>,
    stored: &mut u64,
) -> Result {
    let headers: Vec<_> = headers().into_iter().map(|(name, value)| Header::new(name, value)).collect();
    let is_one_by_one = is_set("ONE_BY_ONE");
    for entry in entries {
        let record = record(topic, entry).headers(&headers);
        while let Err(error) = producer.produce(record) {
            if error != ProduceError::QueueFull {
                return Err(error.into());
            }
            producer.poll(1_000, counter(stored))?;
        }
        if is_one_by_one {
            producer.poll(0, counter(stored))?;
        }
    }
    Ok(())
}

fn produce(config: Config, topic: &str, records: u64) -> Result {
    let mut producer = Producer::new(config)?;
    let (topic, mut traffic, mut stored) = (producer.topic(topic)?, traffic(), 0);
    if let Some(step) = optional::<u64>("COMMIT_RECORDS") {
        producer.init_transactions(PATIENCE_MS)?;
        for first in (0..records).step_by(step as usize) {
            producer.begin_transaction()?;
            let entries = traffic.by_ref().take(step.min(records - first) as usize);
            send(&mut producer, topic, entries, &mut stored)?;
            producer.commit_transaction(PATIENCE_MS, counter(&mut stored))?;
        }
    } else {
        send(&mut producer, topic, traffic.by_ref().take(records as usize), &mut stored)?;
    }
    producer.close(PATIENCE_MS, counter(&mut stored))?;
    check_stored(stored, records)
}

fn paced(config: Config, topic: &str, records: u64) -> Result {
    let mut producer = Producer::new(config)?;
    let (topic, mut traffic, mut stored) = (producer.topic(topic)?, traffic(), 0);
    send(&mut producer, topic, traffic.by_ref().take(1), &mut stored)?;
    producer.flush(PATIENCE_MS, counter(&mut stored))?;
    let pace = Pace::start();
    for (number, entry) in (1..records).zip(traffic) {
        while let Some(wait) = pace.due(number).checked_duration_since(Instant::now()) {
            producer.poll(wait.as_micros().div_ceil(1000) as u32, counter(&mut stored))?;
        }
        producer.produce(record(topic, entry))?;
    }
    producer.flush(PATIENCE_MS, counter(&mut stored))?;
    pace.print_cpu();
    check_stored(stored, records)
}

/// Makes the records durable in a spool, while no broker can be reached.
fn fill(config: Config, topic: &str, records: u64) -> Result {
    let mut producer = Producer::new(config)?;
    let topic = producer.topic(topic)?;
    send(&mut producer, topic, traffic().by_ref().take(records as usize), &mut 0)?;
    producer.sync()?;
    let status = producer.spool().ok_or("SPOOL is missing")?;
    producer.close(0, |_| {})?;
    check_stored(status.waiting_records - status.unsynced_records, records)
}

/// Sends what `fill` has left in a spool.
fn drain(config: Config, records: u64) -> Result {
    let mut stored = 0;
    Producer::new(config)?.close(PATIENCE_MS, counter(&mut stored))?;
    check_stored(stored, records)
}

fn header_bytes(record: &ConsumedRecord<'_>) -> usize {
    record.headers.iter().map(|header| header.value.map_or(0, <[u8]>::len)).sum()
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
    let (mut count, mut bytes, has_headers) = (0, 0, is_set("HEADERS"));
    while count < records {
        for record in &consumer.poll(PATIENCE_MS)?.ok_or("no records came for a minute")? {
            count += 1;
            bytes += record.value.map_or(0, <[u8]>::len);
            if has_headers {
                bytes += header_bytes(&record);
            }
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
    let topic = producer.topic(name)?;
    (0..required("PARTITIONS")).try_for_each(|index| consumer.assign(name, index, Offset::At(0)))?;
    let mut times = String::new();
    let check = |report: Report<'_>| assert_eq!(report.outcome.failure(), None);
    for (number, entry) in (0..records).zip(traffic()) {
        let start = Instant::now();
        producer.produce(record(topic, entry))?;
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
