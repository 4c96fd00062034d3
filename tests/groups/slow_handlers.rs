//! A member is given no more than its handler gets through in time.

use std::cell::Cell;
use std::thread;
use std::time::Duration;

use pollka::{Config, Consumer, Offset};

use crate::member::Member;
use crate::setup::*;
use crate::support::{Cluster, Group, Message, Properties, Topic, kcat};
use crate::virtual_time::{Link, TOPIC, World};

const SHORT_SESSION: Properties = &[("session.timeout.ms", "6000")];

fn topic_with_one_batch(codec: &'static str, count: usize) -> Topic {
    let topic = Cluster::main().topic_with("slow-handler", 1, 1, &[]);
    let messages = vec![Message::new([b'x'; 30]); count];
    kcat::write(&topic, &messages, &[("compression.codec", codec), ("linger.ms", "1000")]);
    assert_eq!(topic.stored_batches(0).len(), 1);
    topic
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_slow_handler_keeps_its_partition_and_commits_within_one_large_batch() {
    // The handler's time for each record, from an offset on.
    let cases = [
        (EAGER, "none", 10, 0),
        (KIP_848, "lz4", 100, 0),
        (COOPERATIVE, "zstd", 100, 2_000),
        (KIP_848, "none", 10, 2_000),
    ];
    each(cases, |(style, codec, record_ms, slow_from)| {
        let topic = topic_with_one_batch(codec, 5_000);
        let group = Group::of(&topic);
        // Under KIP-848 the broker has heartbeats sent every five seconds.
        let session = if style == KIP_848 { &[("session.timeout.ms", "12000")] } else { SHORT_SESSION };
        let mut consumer = Member::join(&group, &[style, session]).consumer;
        let (mut next, goal) = (0, slow_from + 8_000 / record_ms);
        while next < goal {
            let batch = consumer.poll(TIMEOUT_MS).unwrap().unwrap();
            assert!(batch.next_offset() < goal + 6_000 / record_ms, "{batch:?} outlasts the session");
            for record in &batch {
                assert_eq!(record.offset, next);
                next += 1;
                if next > slow_from {
                    thread::sleep(Duration::from_millis(record_ms as u64));
                }
            }
        }
        assert!(group.committed(0) > slow_from, "no commit went out between the batches");
        consumer.close(TIMEOUT_MS).unwrap();
        assert_eq!(group.committed(0), next);
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn max_poll_records_caps_the_batches_of_a_consumer_with_no_group() {
    each(["none", "gzip"], |codec| {
        let topic = topic_with_one_batch(codec, 1_000);
        let mut consumer =
            Consumer::new(Config::new(topic.cluster().bootstrap()).max_poll_records(300)).unwrap();
        consumer.assign(topic.name(), 0, Offset::At(50)).unwrap();
        let next = |consumer: &mut Consumer, offsets: std::ops::Range<i64>| {
            let batch = consumer.poll(TIMEOUT_MS).unwrap().unwrap();
            assert!(batch.iter().map(|record| record.offset).eq(offsets.clone()), "{batch:?}");
            assert_eq!(consumer.position(topic.name(), 0), Some(offsets.end));
        };
        next(&mut consumer, 50..350);
        consumer.seek(topic.name(), 0, Offset::At(200)).unwrap();
        [200..500, 500..800, 800..1_000].into_iter().for_each(|offsets| next(&mut consumer, offsets));
        assert!(consumer.poll(0).unwrap().is_none());
        assert_eq!(consumer.stats().queued_bytes, 0);
    });
}

fn member_with_backlog(style: Properties) -> World {
    let mut world = World::new(Link::FAST, style);
    world.fill(3, 7_000);
    world.consumer.subscribe(&[TOPIC]).unwrap();
    world
}

#[test]
fn the_core_keeps_pace_on_default_settings() {
    for style in BOTH_PROTOCOLS {
        for (record_ms, slow_from) in [(10, 0), (100, 0), (10_000, 0), (100, 3_000)] {
            let mut world = member_with_backlog(style);
            let slow_count = |offsets: &[i64]| offsets.iter().filter(|&&offset| offset >= slow_from).count();
            world.run_for(200_000, |offsets| slow_count(offsets) as u64 * record_ms);
            world.assert_progress(slow_from + 150_000 / record_ms as i64);
        }
    }
}

#[test]
fn a_handler_that_is_fast_and_slow_by_turns_keeps_its_partition() {
    for style in BOTH_PROTOCOLS {
        let mut world = member_with_backlog(style);
        let is_slow = Cell::new(false);
        world.run_for(
            300_000,
            |offsets| if is_slow.replace(!is_slow.get()) { offsets.len() as u64 * 100 } else { 0 },
        );
        world.assert_progress(2_000);
    }
}

#[test]
fn a_handler_whose_time_is_by_the_batch_still_gets_large_ones() {
    let mut world = member_with_backlog(EAGER);
    world.run_for(200_000, |_| 5_000);
    world.assert_progress(4_000);
}
