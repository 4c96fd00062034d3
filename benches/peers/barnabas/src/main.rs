//! barnabas, through its whole-batch calls, on a single-threaded runtime. It reports batches, not records.
//!
//! Where a row has records come one by one, it is given them so, and batches them itself.

#[path = "../../rust/src/pace.rs"]
mod pace;
#[path = "../../rust/src/settings.rs"]
mod settings;

use std::time::{Duration, Instant};

use barnabas_client::{Consumer, EARLIEST, Producer, ProducerRecord, Transport};
use barnabas_core::group::RangeAssignor;
use barnabas_core::{IsolationLevel, Partitioner};
use barnabas_tokio::Tokio;
use barnabas_tokio::tls::TokioTls;
use bytes::Bytes;
use kafka_protocol::records::Compression;
use pace::Pace;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use settings::{Entry, Result, headers, is_set, mode, optional, required, traffic};
use tokio::time::sleep_until;

const IN_FLIGHT: usize = 5;
const RECORD_FRAMING_BYTES: usize = 10;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result {
    let Some(ca) = optional::<String>("CA") else { return run(Tokio).await };
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(ca)?)?;
    run(TokioTls::with_roots(roots)).await
}

async fn run<T: Transport + Clone>(transport: T) -> Result {
    let (topic, records) = (required::<String>("TOPIC"), required("RECORDS"));
    match &*mode() {
        "produce" if is_set("ONE_BY_ONE") => one_by_one(producer(transport).await?, &topic, records).await,
        "paced" => paced(producer(transport).await?, &topic, records).await,
        "produce" => produce(producer(transport).await?, &topic, records).await,
        "consume" => consume(consumer(transport, &topic).await?, records).await,
        _ => {
            latency(producer(transport.clone()).await?, consumer(transport, &topic).await?, &topic, records)
                .await
        }
    }
}

async fn producer<T: Transport>(transport: T) -> Result<Producer<T>> {
    let brokers = [required("BROKERS")];
    let mut producer = match optional::<String>("TRANSACTIONAL_ID") {
        Some(id) => Producer::transactional(transport, &brokers, "barnabas", &id).await?,
        None => Producer::idempotent(transport, &brokers, "barnabas").await?,
    };
    // Its default is CRC32.
    producer.set_partitioner(Partitioner::Murmur2);
    producer.set_linger(Duration::from_millis(required("LINGER_MS")));
    producer.set_batch_size(required("BATCH_BYTES"));
    producer.set_compression(match &*required::<String>("CODEC") {
        "gzip" => Compression::Gzip,
        "snappy" => Compression::Snappy,
        "lz4" => Compression::Lz4,
        "zstd" => Compression::Zstd,
        _ => Compression::None,
    });
    Ok(producer)
}

async fn consumer<T: Transport>(transport: T, topic: &str) -> Result<Consumer<T>> {
    let mut consumer =
        Consumer::new(transport, &[required("BROKERS")], "barnabas", IsolationLevel::ReadCommitted).await?;
    match optional::<String>("GROUP") {
        Some(group) => {
            consumer.subscribe(&group, vec![topic.into()], Box::new(RangeAssignor), EARLIEST).await?
        }
        None => {
            for partition in 0..required("PARTITIONS") {
                consumer.assign(topic, partition, 0).await?;
            }
        }
    }
    Ok(consumer)
}

fn record((key, value): Entry) -> ProducerRecord {
    ProducerRecord::new(key.map(Bytes::from_static), Some(Bytes::from_static(value)))
}

async fn produce<T: Transport>(mut producer: Producer<T>, topic: &str, records: u64) -> Result {
    if !headers().is_empty() {
        return Err("barnabas cannot produce headers".into());
    }
    let mut traffic = traffic();
    let Some(step) = optional::<u64>("COMMIT_RECORDS") else {
        return send(&mut producer, topic, &mut traffic, records).await;
    };
    for first in (0..records).step_by(step as usize) {
        producer.begin_transaction()?;
        send(&mut producer, topic, &mut traffic, step.min(records - first)).await?;
        producer.commit_transaction().await?;
    }
    Ok(())
}

async fn send<T: Transport>(
    producer: &mut Producer<T>,
    topic: &str,
    traffic: impl Iterator<Item = Entry>,
    records: u64,
) -> Result {
    let (batch_bytes, partitions): (usize, usize) = (required("BATCH_BYTES"), required("PARTITIONS"));
    // Over many partitions, one call is one request, which it divides among them.
    let call_bytes = if partitions > 1 { IN_FLIGHT * batch_bytes } else { batch_bytes };
    let (mut batch, mut bytes, mut queued) = (Vec::new(), 0, 0);
    for (number, (key, value)) in (1..=records).zip(traffic) {
        bytes += value.len() + key.map_or(0, <[u8]>::len) + RECORD_FRAMING_BYTES;
        batch.push(record((key, value)));
        if bytes < call_bytes && number < records {
            continue;
        }
        if partitions > 1 {
            producer.send_keyed(topic, &batch).await?;
        } else {
            producer.enqueue(topic, 0, &batch).await?;
        }
        batch.clear();
        (bytes, queued) = (0, queued + 1);
        if queued % IN_FLIGHT == 0 {
            producer.flush().await?;
        }
    }
    producer.flush().await?;
    Ok(())
}

async fn one_by_one<T: Transport>(mut producer: Producer<T>, topic: &str, records: u64) -> Result {
    for entry in traffic().take(records as usize) {
        producer.produce(topic, record(entry)).await?;
    }
    producer.flush().await?;
    Ok(())
}

async fn paced<T: Transport>(mut producer: Producer<T>, topic: &str, records: u64) -> Result {
    let mut traffic = traffic();
    send(&mut producer, topic, &mut traffic, 1).await?;
    let pace = Pace::start();
    for (number, entry) in (1..records).zip(traffic) {
        let due = pace.due(number);
        // It has no task of its own, so the caller wakes it when a linger ends.
        while let Some(deadline) = producer.linger_deadline().filter(|&deadline| deadline < due) {
            sleep_until(deadline.into()).await;
            producer.tick().await?;
        }
        if Instant::now() < due {
            sleep_until(due.into()).await;
        }
        producer.produce(topic, record(entry)).await?;
    }
    producer.flush().await?;
    pace.print_cpu();
    Ok(())
}

async fn consume<T: Transport>(mut consumer: Consumer<T>, records: u64) -> Result {
    let (mut count, mut bytes, has_headers) = (0, 0, is_set("HEADERS"));
    while count < records {
        for batch in consumer.poll().await? {
            for record in batch.iter() {
                count += 1;
                bytes += record.value().map_or(0, |value| value.len());
                if has_headers {
                    bytes +=
                        record.headers()?.iter().flat_map(|header| &header.1).map(Bytes::len).sum::<usize>();
                }
            }
        }
    }
    if is_set("GROUP") {
        consumer.commit().await?;
    }
    println!("{bytes}");
    Ok(())
}

async fn latency<T: Transport>(
    mut producer: Producer<T>,
    mut consumer: Consumer<T>,
    topic: &str,
    records: u64,
) -> Result {
    let mut times = String::new();
    for entry in traffic().take(records as usize) {
        let (start, batch) = (Instant::now(), [record(entry)]);
        let arrival = async {
            while consumer.poll().await?.iter().all(|batch| batch.is_empty()) {}
            Ok(start.elapsed())
        };
        let (_, time) = tokio::try_join!(producer.send_keyed(topic, &batch), arrival)?;
        times += &format!("{}\n", time.as_nanos());
    }
    print!("{times}");
    Ok(())
}
