//! krafka, through `enqueue` and `poll`, on a single-threaded runtime.
//!
//! Idempotence, acks=all, murmur2 and checksums are its defaults.

#[path = "../../rust/src/pace.rs"]
mod pace;
#[path = "../../rust/src/settings.rs"]
mod settings;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::Bytes;
use krafka::auth::{AuthConfig, TlsConfig};
use krafka::consumer::{AutoOffsetReset, Consumer, IsolationLevel};
use krafka::producer::{DeliveryHandle, ProducerBuilder};
use krafka::{Compression, ConsumerRecord, Kafka, Record};
use pace::Pace;
use settings::{Result, headers, is_set, mode, optional, required, traffic};

const PATIENCE: Duration = Duration::from_secs(60);
/// The same limit as librdkafka's.
const QUEUE_RECORDS: usize = 100_000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result {
    let (topic, records) = (required::<String>("TOPIC"), required("RECORDS"));
    match &*mode() {
        "produce" if is_set("TRANSACTIONAL_ID") => transact(&topic, records).await,
        "produce" => produce(&topic, records).await,
        "paced" => paced(&topic, records).await,
        "consume" if is_set("SHARE_GROUP") => work(&topic, records).await,
        "consume" => consume(&topic, records).await,
        _ => latency(&topic, records).await,
    }
}

/// Each client gets connections of its own. On a shared one, a record would wait behind a fetch.
async fn connect() -> Result<Kafka> {
    let mut builder = Kafka::builder(required::<String>("BROKERS"));
    if let Some(ca) = optional::<String>("CA") {
        builder = builder.security(AuthConfig::ssl(TlsConfig::new().with_ca_cert(ca)));
    }
    Ok(builder.connect().await?)
}

async fn producer() -> Result<ProducerBuilder> {
    let codec = match &*required::<String>("CODEC") {
        "gzip" => Compression::Gzip,
        "snappy" => Compression::Snappy,
        "lz4" => Compression::Lz4,
        "zstd" => Compression::Zstd,
        _ => Compression::None,
    };
    let builder = connect().await?.producer().metrics_push(false).compression(codec);
    Ok(builder.batch_size(required("BATCH_BYTES")).linger(Duration::from_millis(required("LINGER_MS"))))
}

async fn consumer(topic: &str) -> Result<Consumer> {
    let (kafka, group) = (connect().await?, optional::<String>("GROUP"));
    let builder = group.as_ref().map_or_else(|| kafka.consumer_without_group(), |id| kafka.consumer(id));
    let consumer = builder
        .metrics_push(false)
        .enable_auto_commit(group.is_some())
        .auto_offset_reset(AutoOffsetReset::Earliest)
        .isolation_level(IsolationLevel::ReadCommitted)
        .fetch_max_bytes(required("FETCH_BYTES"))
        .max_partition_fetch_bytes(required("FETCH_BYTES"))
        // Its default of 500 costs it several times the CPU, and so do polls of unlimited size.
        .max_buffered_records(QUEUE_RECORDS as i32)
        .build()
        .await?;
    match group {
        Some(_) => consumer.subscribe([topic]).await?,
        None => consumer.assign(topic, (0..required("PARTITIONS")).collect()).await?,
    }
    Ok(consumer)
}

/// A record owns the names of its topic and headers, so each has copies of them.
fn records_to(topic: &str) -> impl Iterator<Item = Record> {
    let headers = headers();
    traffic().map(move |(key, value)| {
        let mut record = Record::new(topic, value);
        record.key = key.map(Bytes::from_static);
        record.headers = headers.iter().map(|&(name, value)| (name.into(), Some(value.into()))).collect();
        record
    })
}

/// Enqueues the records, and returns the reports that it has not yet taken.
async fn send(
    records: impl Iterator<Item = Record>,
    enqueue: impl AsyncFn(Record) -> krafka::Result<DeliveryHandle>,
) -> Result<VecDeque<DeliveryHandle>> {
    let mut reports = VecDeque::new();
    for record in records {
        if reports.len() == QUEUE_RECORDS
            && let Some(oldest) = reports.pop_front()
        {
            _ = oldest.await?;
        }
        reports.push_back(enqueue(record).await?);
    }
    Ok(reports)
}

async fn check(reports: impl IntoIterator<Item = DeliveryHandle>) -> Result {
    for report in reports {
        _ = report.await?;
    }
    Ok(())
}

async fn produce(topic: &str, records: u64) -> Result {
    let producer = producer().await?.build().await?;
    let reports =
        send(records_to(topic).take(records as usize), async |record| producer.enqueue(record).await).await?;
    producer.flush().await?;
    check(reports).await
}

async fn transact(topic: &str, records: u64) -> Result {
    let producer = producer().await?.build_transactional(required::<String>("TRANSACTIONAL_ID")).await?;
    let (mut all, step) = (records_to(topic).take(records as usize), required("COMMIT_RECORDS"));
    for _ in (0..records).step_by(step) {
        producer.begin()?;
        let reports = send(all.by_ref().take(step), async |record| producer.enqueue(record).await).await?;
        producer.commit().await?;
        check(reports).await?;
    }
    Ok(())
}

async fn paced(topic: &str, records: u64) -> Result {
    let (producer, mut all) = (producer().await?.build().await?, records_to(topic));
    _ = producer.send(all.next().ok_or("VALUES has no lines")?).await?;
    let (pace, mut reports) = (Pace::start(), Vec::new());
    for (number, record) in (1..records).zip(all) {
        let due = pace.due(number);
        if Instant::now() < due {
            tokio::time::sleep_until(due.into()).await;
        }
        reports.push(producer.enqueue(record).await?);
    }
    producer.flush().await?;
    check(reports).await?;
    pace.print_cpu();
    Ok(())
}

/// Polls until so many records have come, and returns the bytes of their values and their headers' values.
async fn read(records: u64, poll: impl AsyncFn() -> krafka::Result<Vec<ConsumerRecord>>) -> Result<usize> {
    let (mut count, mut bytes, mut last_arrival) = (0, 0, Instant::now());
    while count < records {
        let polled = poll().await?;
        if !polled.is_empty() {
            last_arrival = Instant::now();
        } else if last_arrival.elapsed() >= PATIENCE {
            return Err("no records came for a minute".into());
        }
        for record in polled {
            count += 1;
            bytes += record.value.as_ref().map_or(0, Bytes::len);
            bytes += record.headers.iter().flat_map(|header| &header.1).map(Bytes::len).sum::<usize>();
        }
    }
    Ok(bytes)
}

async fn consume(topic: &str, records: u64) -> Result {
    let consumer = consumer(topic).await?;
    let bytes = read(records, async || consumer.poll(PATIENCE).await).await?;
    if is_set("GROUP") {
        consumer.commit().await?;
    }
    println!("{bytes}");
    Ok(())
}

/// Each poll acknowledges the records of the one before.
async fn work(topic: &str, records: u64) -> Result {
    let consumer = connect()
        .await?
        .share_consumer(required::<String>("SHARE_GROUP"))
        .metrics_push(false)
        .fetch_max_bytes(required("FETCH_BYTES"))
        .max_poll_records(required("SHARE_RECORDS"))
        .batch_size(required("SHARE_RECORDS"))
        .build()
        .await?;
    consumer.subscribe([topic]).await?;
    let bytes = read(records, async || consumer.poll(PATIENCE).await).await?;
    consumer.commit().await?.into_values().collect::<krafka::Result<()>>()?;
    println!("{bytes}");
    Ok(())
}

async fn latency(topic: &str, records: u64) -> Result {
    let (producer, consumer) = (producer().await?.build().await?, consumer(topic).await?);
    let mut times = String::new();
    for record in records_to(topic).take(records as usize) {
        let start = Instant::now();
        let report = producer.enqueue(record).await?;
        read(1, async || consumer.poll(PATIENCE).await).await?;
        times += &format!("{}\n", start.elapsed().as_nanos());
        _ = report.await?;
    }
    print!("{times}");
    Ok(())
}
