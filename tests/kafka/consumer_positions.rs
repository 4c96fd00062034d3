//! Where a consumer starts, how it is moved, and what it knows of the log's ends.

use std::iter;

use pollka::{Compression, Consumer, ErrorKind, Event, Offset, OffsetReset};

use crate::clients::*;
use crate::data::*;
use crate::support::{Cluster, Topic};

/// Offsets 0 to 99 in batches of ten. Each has the timestamp `1000 + 10 * offset`.
fn hundred(cluster: &'static Cluster, codec: Compression) -> Topic {
    let topic = cluster.topic("hundred", 1);
    let mut messages = numbered(0..100, 100);
    (0..).zip(&mut messages).for_each(|(offset, message)| message.timestamp = 1_000 + 10 * offset);
    write(config(&topic).batch_records(10).compression(codec), &topic, &messages);
    topic
}

#[test]
fn each_kind_of_offset_starts_where_it_says() {
    for (cluster, codec) in [(Cluster::main(), Compression::None), (Cluster::old(), Compression::Gzip)] {
        let topic = hundred(cluster, codec);
        topic.delete_records(0, 13);
        let mut consumer = Consumer::new(config(&topic).partition_eof(true)).unwrap();
        for (offset, first) in [
            (Offset::Beginning, 13),
            (Offset::End, 100),
            (Offset::At(47), 47),
            (Offset::At(100), 100),
            (Offset::FromEnd(0), 100),
            (Offset::FromEnd(15), 85),
            (Offset::FromEnd(95), 13),
            (Offset::FromEnd(u64::MAX), 13),
            (Offset::Timestamp(0), 13),
            (Offset::Timestamp(1_550), 55),
            (Offset::Timestamp(1_551), 56),
            (Offset::Timestamp(9_000), 100),
        ] {
            consumer.assign(topic.name(), 0, offset).unwrap();
            let found = promptly(|| read_to_end(&mut consumer));
            assert_eq!(offsets(&found), Vec::from_iter(first..100), "{offset:?}");
            assert_eq!(consumer.position(topic.name(), 0), Some(100));
        }
    }
}

#[test]
fn a_seek_discards_what_was_already_fetched() {
    let topic = hundred(Cluster::auto(), Compression::Lz4);
    let mut consumer = consumer(config(&topic), &topic);
    for target in [0, 75, 5, 99, 31] {
        consumer.seek(topic.name(), 0, Offset::At(target)).unwrap();
        assert_eq!(take(&mut consumer, 1)[0].offset, target);
    }
}

#[test]
fn a_seek_does_not_wait_for_a_parked_fetch() {
    let topic = hundred(Cluster::auto(), Compression::None);
    let mut consumer = consumer(config(&topic), &topic);
    take(&mut consumer, 100);
    for offset in [Offset::At(90), Offset::FromEnd(10)] {
        park(&mut consumer);
        consumer.seek(topic.name(), 0, offset).unwrap();
        assert_eq!(offsets(&promptly(|| take(&mut consumer, 10))), Vec::from_iter(90..100));
    }
}

#[test]
fn a_paused_partition_keeps_its_place_while_others_go_on() {
    let topic = Cluster::auto().topic("pause", 2);
    let mut consumer = consumer(config(&topic), &topic);
    let paused = write(config(&topic).batch_records(10), &topic, &dealt(numbered(0..50, 20), 0..1));
    assert_same(&take(&mut consumer, 10), &paused[..10]);
    consumer.pause(topic.name(), 0).unwrap();
    let other = write(config(&topic), &topic, &dealt(numbered(0..5, 20), 1..2));
    assert_same(&take(&mut consumer, 5), &other);
    park(&mut consumer);
    assert_eq!(consumer.position(topic.name(), 0), Some(10));
    consumer.resume(topic.name(), 0).unwrap();
    assert_same(&promptly(|| take(&mut consumer, 40)), &paused[10..]);
}

#[test]
fn nothing_more_of_an_unassigned_partition_is_delivered() {
    let topic = Cluster::auto().topic("unassign", 2);
    let written = write(config(&topic).batch_records(10), &topic, &dealt(numbered(0..100, 20), 0..2));
    let mut consumer = consumer(config(&topic), &topic);
    let gone = next_batch(&mut consumer).partition();
    consumer.unassign(topic.name(), gone).unwrap();
    assert_eq!(consumer.assignment().collect::<Vec<_>>(), [(topic.name(), 1 - gone)]);
    assert_eq!(consumer.pause(topic.name(), gone).unwrap_err().kind(), ErrorKind::NotAssigned);
    let kept: Vec<_> = written.into_iter().filter(|message| message.partition != gone).collect();
    assert_same(&take(&mut consumer, 50), &kept);
    park(&mut consumer);
}

#[test]
fn watermarks_and_lag_follow_the_reading() {
    let topic = hundred(Cluster::auto(), Compression::None);
    topic.delete_records(0, 20);
    let mut consumer = consumer(config(&topic), &topic);
    assert_eq!((consumer.watermarks(topic.name(), 0), consumer.lag(topic.name(), 0)), (None, None));
    for next_offset in (30..=100).step_by(10) {
        assert_eq!(next_batch(&mut consumer).next_offset(), next_offset);
        assert_eq!(consumer.lag(topic.name(), 0), Some(100 - next_offset as u64));
        assert_eq!(consumer.watermarks(topic.name(), 0).map(|ends| (ends.low, ends.high)), Some((20, 100)));
    }
}

#[test]
fn the_end_is_announced_once_each_time_that_it_is_reached() {
    let topic = Cluster::main().topic("ends", 1);
    let mut consumer = consumer(config(&topic).partition_eof(true), &topic);
    assert_same(&read_to_end(&mut consumer), &[]);
    for _ in 0..2 {
        park(&mut consumer);
        let written = write(config(&topic), &topic, &numbered(0..3, 20));
        assert_same(&promptly(|| read_to_end(&mut consumer)), &written);
    }
}

#[test]
fn by_default_a_position_out_of_range_is_an_error_until_a_seek() {
    let topic = hundred(Cluster::auto(), Compression::None);
    topic.delete_records(0, 50);
    for config in [config(&topic), config(&topic).offset_reset(OffsetReset::Error)] {
        let mut consumer = Consumer::new(config).unwrap();
        for lost in [10, 101] {
            consumer.assign(topic.name(), 0, Offset::At(lost)).unwrap();
            let error = consumer.poll(PATIENCE_MS).unwrap_err();
            assert_eq!((error.kind(), error.offset()), (ErrorKind::OffsetOutOfRange, Some(lost)));
            assert!(consumer.poll(100).unwrap().is_none());
            consumer.seek(topic.name(), 0, Offset::Beginning).unwrap();
            assert_eq!(take(&mut consumer, 1)[0].offset, 50);
        }
    }
}

#[test]
fn a_reset_policy_moves_a_lost_position_and_says_so() {
    let topic = hundred(Cluster::auto(), Compression::None);
    topic.delete_records(0, 50);
    for (policy, first) in [(OffsetReset::Earliest, 50), (OffsetReset::Latest, 100)] {
        let mut consumer = Consumer::new(config(&topic).offset_reset(policy).partition_eof(true)).unwrap();
        consumer.assign(topic.name(), 0, Offset::At(10)).unwrap();
        assert_eq!(offsets(&read_to_end(&mut consumer)), Vec::from_iter(first..100));
        let errors = iter::from_fn(|| consumer.next_event()).filter_map(|event| match event {
            Event::Error(error) => Some((error.kind(), error.offset())),
            _ => None,
        });
        assert_eq!(errors.collect::<Vec<_>>(), [(ErrorKind::OffsetOutOfRange, Some(10))]);
    }
}

#[test]
fn an_epoch_that_compaction_emptied_is_not_taken_for_a_truncation() {
    let configs = [("cleanup.policy", "compact"), ("segment.ms", "100"), ("min.cleanable.dirty.ratio", "0")];
    let topic = Cluster::main().topic_with("emptied-epoch", 1, 1, &configs);
    // A later timestamp starts a segment. The cleaner would keep an idempotent producer's last batch.
    let store = |key: &str, minute: i64| {
        let message =
            numbered(0..1, 20).remove(0).with_key(key).with_timestamp(TIMESTAMP_MS + minute * 60_000);
        write(config(&topic).idempotence(false), &topic, &[message])
    };
    let move_on = || topic.move_partition(0, topic.leaders()[0] % 3 + 1);
    store("kept", 0);
    move_on();
    store("replaced", 1);
    let mut reader = consumer(config(&topic), &topic);
    take(&mut reader, 2);
    reader.pause(topic.name(), 0).unwrap();

    move_on();
    let later = [store("replaced", 2), store("last", 3)].concat();
    until("the cleaner", || {
        std::thread::sleep(std::time::Duration::from_millis(300));
        (offsets(&read(config(&topic), &topic)) == [0, 2, 3]).then_some(())
    });
    // A new replica learns its epochs from the batches that are left.
    move_on();
    reader.resume(topic.name(), 0).unwrap();
    assert_same(&take(&mut reader, 2), &later);
}
