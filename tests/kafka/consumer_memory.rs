//! Held batches, and batches that strain the consumer's budget.

use std::thread;
use std::time::Duration;

use pollka::{Compression, ErrorKind, Offset};

use crate::clients::*;
use crate::data::*;
use crate::support::{Cluster, Message, Topic, java, kcat};

const SMALL_BYTES: usize = 128 << 10;

#[test]
fn held_batches_stay_intact_through_polls_and_close() {
    let topic = Cluster::auto().topic("held", 1);
    let written = CODECS.map(|(codec, _)| {
        write(config(&topic).compression(codec).batch_records(20), &topic, &numbered(0..200, 100))
    });
    let mut consumer = consumer(config(&topic), &topic);
    // Every other batch is dropped, so that its space can be used again.
    let held: Vec<_> = (0..50).map(|_| next_batch(&mut consumer)).step_by(2).collect();
    consumer.seek(topic.name(), 0, Offset::Beginning).unwrap();
    take(&mut consumer, 1_000);
    consumer.close(PATIENCE_MS).unwrap();
    for (batch, expected) in held.iter().zip(written.concat().chunks(40)) {
        assert_same(&messages(batch), &expected[..20]);
    }
}

#[test]
fn dropping_batches_on_another_thread_wakes_a_starved_consumer() {
    for codec in [Compression::None, Compression::Lz4] {
        let topic = Cluster::auto().topic("starved", 1);
        let config = config(&topic).compression(codec).batch_records(8);
        let written = write(config.clone(), &topic, &numbered(0..400, 1_000));
        let mut consumer = consumer(config.memory(256 << 10), &topic);
        let mut held = vec![next_batch(&mut consumer)];
        held.extend(std::iter::from_fn(|| consumer.poll(500).unwrap()));
        let mut found: Vec<_> = held.iter().flat_map(messages).collect();
        assert!(found.len() < written.len());
        assert_ne!(consumer.watch().timeout_ms, Some(0), "a starved consumer must not spin");
        thread::scope(|scope| {
            scope.spawn(move || {
                // Either order must work. The delay makes it likely that the consumer is asleep.
                thread::sleep(Duration::from_millis(100));
                drop(held);
            });
            found.extend(promptly(|| take(&mut consumer, written.len() - found.len())));
        });
        assert_same(&found, &written);
    }
}

#[test]
fn a_batch_too_large_for_the_budget_stops_only_its_partition() {
    let topic = Cluster::auto().topic("too-large", 2);
    let store =
        |messages, partition| write(config(&topic), &topic, &dealt(messages, partition..partition + 1));
    let before = store(numbered(0..5, 20), 0);
    store(numbered(0..20, 10_000), 0);
    let after = store(numbered(0..5, 20), 0);
    let mut consumer = consumer(config(&topic).memory(SMALL_BYTES), &topic);
    assert_same(&take(&mut consumer, 5), &before);

    let error = consumer.poll(PATIENCE_MS).unwrap_err();
    let ErrorKind::BatchTooLarge { needed_bytes, next_offset, .. } = error.kind() else { panic!("{error}") };
    assert_eq!((error.partition(), error.offset(), next_offset), (Some(0), Some(5), 25));
    assert_eq!(needed_bytes as usize, topic.stored_batches(0)[1].size_bytes);
    assert!(error.to_string().contains(&format!("needs {needed_bytes} bytes")), "{error}");

    let other = store(numbered(0..5, 20), 1);
    assert_same(&take(&mut consumer, 5), &other);
    consumer.seek(topic.name(), 0, Offset::At(next_offset)).unwrap();
    assert_same(&take(&mut consumer, 5), &after);
}

#[test]
fn a_record_that_expands_beyond_the_budget_can_be_skipped() {
    let topic = Cluster::auto().topic("expands-too-far", 1);
    let messages = [Message::new("before"), Message::new(vec![0; 200_000])];
    let written = write(config(&topic).compression(Compression::Gzip), &topic, &messages);
    let after = write(config(&topic).compression(Compression::Gzip), &topic, &numbered(0..5, 100));
    let mut consumer = consumer(config(&topic).memory(512 << 10), &topic);
    assert_same(&take(&mut consumer, 1), &written[..1]);
    let error = consumer.poll(PATIENCE_MS).unwrap_err();
    assert!(
        matches!(error.kind(), ErrorKind::BatchTooLarge { needed_bytes: 200_000.., next_offset: 2, .. }),
        "{error}"
    );
    consumer.seek(topic.name(), 0, Offset::At(2)).unwrap();
    assert_same(&take(&mut consumer, 5), &after);
}

#[test]
fn the_default_budget_reads_batches_of_a_mebibyte_while_one_is_held() {
    let topic = Cluster::main().topic_with("mebibyte", 3, 1, &[]);
    let messages = dealt((0..9).map(|seed| Message::new(noise(seed, 1_048_400))).collect(), 0..3);
    let written = write(config(&topic).max_record_bytes(1 << 20), &topic, &messages);
    let mut consumer = consumer(config(&topic), &topic);
    let held = next_batch(&mut consumer);
    let rest = take(&mut consumer, 8);
    assert_same(&by_partition([crate::clients::messages(&held), rest].concat()), &by_partition(written));
}

#[test]
fn three_brokers_share_a_small_budget() {
    let topic = Cluster::main().topic_with("shared", 6, 1, &[]);
    let written = write(config(&topic).batch_bytes(16 << 10), &topic, &dealt(numbered(0..6_000, 500), 0..6));
    assert_same(&read(config(&topic).memory(SMALL_BYTES), &topic), &by_partition(written));
}

/// Reads until an error names a budget, and then reads everything with that one.
#[track_caller]
fn assert_named_budget_works(topic: &Topic, budget_bytes: usize, messages: &[Message]) {
    let mut small = consumer(config(topic).memory(budget_bytes), topic);
    let error = until("the refusal", || small.poll(100).err());
    let ErrorKind::BatchTooLarge { .. } = error.kind() else { panic!("{error}") };
    let text = error.to_string();
    let (_, advice) = text.split_once("memory.budget.bytes to ").expect(&text);
    let named: usize = advice.split(',').next().unwrap().parse().unwrap();
    assert_same(&contents(&read(config(topic).memory(named), topic)), messages);
}

#[test]
fn the_budget_that_a_size_error_names_reads_the_batch() {
    let sized = |sizes: &[usize]| sizes.iter().map(|&len| Message::new(vec![7; len])).collect::<Vec<_>>();
    let cases = [
        // The batch itself is too large, and then also its record once it is expanded.
        ("none", vec![Message::new(noise(1, 600_000))]),
        ("zstd", vec![Message::new(noise(1, 600_000))]),
        // The first record that is too large is not the largest.
        ("gzip", sized(&[10, 100_000, 10, 700_000, 10])),
    ];
    for (codec, messages) in cases {
        let topic = Cluster::auto().topic("named-budget", 1);
        let one_batch = [("compression.type", codec), ("batch.size", "1000000"), ("linger.ms", "60000")];
        let written = java::write(&topic, &messages, &one_batch);
        assert_eq!(topic.stored_batches(0).len(), 1);
        assert_named_budget_works(&topic, 512 << 10, &contents(&written));
    }
}

#[test]
fn the_budget_that_is_named_for_a_codecs_state_reads_the_batch() {
    let messages = [Message::new(vec![b'x'; 900_000])];
    let (snappy, zstd) = (Cluster::auto().topic("named-snappy", 1), Cluster::auto().topic("named-zstd", 1));
    kcat::write(&snappy, &messages, &[("compression.codec", "snappy")]);
    java::write(&zstd, &messages, &[("compression.type", "zstd")]);
    for topic in [snappy, zstd] {
        assert_named_budget_works(&topic, 512 << 10, &contents(&read(config(&topic), &topic)));
    }
}
