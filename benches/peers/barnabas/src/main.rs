//! barnabas, through its whole-batch calls, on a single-threaded runtime. It reports batches, not records.

#[path = "../../rust/src/settings.rs"]
mod settings;

use std::ops::Range;
use std::time::Instant;

use barnabas_client::{Consumer, EARLIEST, Producer, ProducerRecord, Transport};
use barnabas_core::IsolationLevel;
use barnabas_core::group::RangeAssignor;
use barnabas_tokio::Tokio;
use barnabas_tokio::tls::TokioTls;
use bytes::Bytes;
use kafka_protocol::records::Compression;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use settings::{Result, mode, optional, required, values};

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
    producer.set_compression(match &*required::<String>("CODEC") {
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

async fn produce<T: Transport>(mut producer: Producer<T>, topic: &str, records: u64) -> Result {
    let values = values();
    let Some(step) = optional::<u64>("COMMIT_RECORDS") else {
        return send(&mut producer, topic, &values, 0..records).await;
    };
    for first in (0..records).step_by(step as usize) {
        producer.begin_transaction()?;
        send(&mut producer, topic, &values, first..records.min(first + step)).await?;
        producer.commit_transaction().await?;
    }
    Ok(())
}

async fn send<T: Transport>(
    producer: &mut Producer<T>,
    topic: &str,
    values: &[&'static [u8]],
    numbers: Range<u64>,
) -> Result {
    let (batch_bytes, partitions): (usize, usize) = (required("BATCH_BYTES"), required("PARTITIONS"));
    let is_keyed = optional::<String>("KEYED").is_some();
    // Over many partitions, one call is one request, which it divides among them.
    let call_bytes = if partitions > 1 { IN_FLIGHT * batch_bytes } else { batch_bytes };
    let (mut batch, mut bytes, mut queued) = (Vec::new(), 0, 0);
    for (number, &value) in numbers.clone().zip(values.iter().cycle()) {
        let key = is_keyed.then(|| Bytes::copy_from_slice(&number.to_be_bytes()));
        bytes += value.len() + key.as_ref().map_or(0, Bytes::len) + RECORD_FRAMING_BYTES;
        batch.push(ProducerRecord::new(key, Some(Bytes::from_static(value))));
        if bytes < call_bytes && number + 1 < numbers.end {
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

async fn consume<T: Transport>(mut consumer: Consumer<T>, records: u64) -> Result {
    let (mut count, mut bytes) = (0, 0);
    while count < records {
        for batch in consumer.poll().await? {
            for record in batch.iter() {
                count += 1;
                bytes += record.value().map_or(0, |value| value.len());
            }
        }
    }
    if optional::<String>("GROUP").is_some() {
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
    let (record, mut times) =
        ([ProducerRecord::new(None, Some(Bytes::from_static(values()[0])))], String::new());
    for _ in 0..records {
        let start = Instant::now();
        let arrival = async {
            while consumer.poll().await?.iter().all(|batch| batch.is_empty()) {}
            Ok(start.elapsed())
        };
        let (_, time) = tokio::try_join!(producer.send(topic, 0, &record), arrival)?;
        times += &format!("{}\n", time.as_nanos());
    }
    print!("{times}");
    Ok(())
}
