//! Topics that come and go over a consumer's life, and their places in its tables.

use pollka::{ErrorKind, Offset};

use crate::batches;
use crate::setup::{EVERY_STYLE, each};
use crate::virtual_time::{GROUP, Link, TOPIC, World};

/// Creates a topic with one record, whose offset is the topic's number, so that none can pass for another.
fn create(world: &mut World, number: i64) -> String {
    let name = format!("day-{number}");
    let batch = batches::compacted(&[(number, b"x")], number as i32 + 1);
    world.cluster().create_topic(&name, 1).partitions[0].append(&batch);
    name
}

#[test]
fn a_consumer_of_one_topic_at_a_time_needs_one_place() {
    let mut world = World::new(Link::FAST, &[("memory.max.topics", "1"), ("memory.max.partitions", "1")]);
    for number in 0..300 {
        let name = create(&mut world, number);
        world.consumer.assign(&name, 0, Offset::Beginning).unwrap();
        world.run_for(1_000, |_| 0);
        world.consumer.unassign(&name, 0).unwrap();
    }
    assert_eq!(world.read, Vec::from_iter(0..300));
}

#[test]
fn a_member_that_moves_from_topic_to_topic_reads_and_commits_each() {
    each(EVERY_STYLE, |style| {
        let mut world = World::new(Link::FAST, &[style, &[("memory.max.topics", "2")]].concat());
        for number in 0..150 {
            let name = create(&mut world, number);
            world.consumer.subscribe(&[&name]).unwrap();
            world.run_for(12_000, |_| 0);
            assert_eq!(world.cluster().group(GROUP).committed(&name, 0), Some(number + 1));
        }
        assert_eq!(world.read, Vec::from_iter(0..150));
    });
}

#[test]
fn a_pattern_follows_a_topic_for_each_day_on_a_broker_with_no_regex() {
    each(EVERY_STYLE, |style| {
        let settings = [style, &[("memory.max.topics", "2"), ("metadata.max.age.ms", "2000")]].concat();
        let mut world = World::new(Link::FAST, &settings);
        world.cluster().limit_version(pollka::mock::Api::ConsumerGroupHeartbeat, 0);
        world.consumer.subscribe(&["^day-"]).unwrap();
        for number in 0..150 {
            let name = create(&mut world, number);
            world.run_for(12_000, |_| 0);
            assert_eq!(Vec::from_iter(world.consumer.assignment()), [(&*name, 0)]);
            world.cluster().delete_topic(&name);
        }
        assert_eq!(world.read, Vec::from_iter(0..150));
        assert_eq!(world.consumer.take_commit_error(), None);
    });
}

#[test]
fn a_refused_call_keeps_no_places_and_changes_nothing() {
    let full = |table, max| ErrorKind::TableFull { table, max };
    let mut world = World::new(Link::FAST, &[("memory.max.topics", "2"), ("memory.max.partitions", "1")]);
    world.consumer.assign("first", 0, Offset::Beginning).unwrap();
    for name in ["a", "b", "c"] {
        assert_eq!(world.consumer.assign(name, 0, Offset::End).unwrap_err().kind(), full("partitions", 1));
    }
    world.consumer.unassign("first", 0).unwrap();

    world.consumer.subscribe(&[TOPIC]).unwrap();
    assert_eq!(world.consumer.subscribe(&["a", "b"]).unwrap_err().kind(), full("topics", 2));
    assert_eq!(
        world.consumer.subscribe(&["c", "not a name"]).unwrap_err().kind(),
        ErrorKind::InvalidArgument
    );
    assert_eq!(world.consumer.subscribe(&["d", "^("]).unwrap_err().kind(), ErrorKind::InvalidArgument);
    world.fill(1, 3);
    world.run_for(10_000, |_| 0);
    world.assert_progress(3);
    world.consumer.subscribe(&[TOPIC, "e"]).unwrap();
}

#[test]
fn records_of_a_topic_that_was_given_up_never_pass_for_those_of_the_next() {
    // The first topic's reply is half read at each of these moments, or its batches are queued.
    for moment_ms in (200..3_000).step_by(140) {
        let link = Link { bytes_per_second: 10_000, ..Link::FAST };
        let mut world = World::new(link, &[("memory.max.topics", "1")]);
        world.fill(40, 20);
        let next = create(&mut world, 5_000);
        world.consumer.assign(TOPIC, 0, Offset::Beginning).unwrap();
        world.run_for(moment_ms, |_| 0);
        world.receive_for(200);
        world.consumer.unassign(TOPIC, 0).unwrap();
        world.consumer.assign(&next, 0, Offset::At(0)).unwrap();
        world.read.clear();
        world.run_for(10_000, |_| 0);
        assert_eq!(world.read, [5_000], "after {moment_ms} ms");
    }
}

#[test]
fn a_topic_that_was_given_up_and_deleted_is_not_created_again() {
    let mut world = World::new(Link::FAST, &[("allow.auto.create.topics", "true")]);
    world.cluster().options.auto_create_partitions = Some(1);
    world.consumer.assign(TOPIC, 0, Offset::Beginning).unwrap();
    world.run_for(1_000, |_| 0);
    world.consumer.unassign(TOPIC, 0).unwrap();
    world.cluster().delete_topic(TOPIC);
    world.consumer.assign("next", 0, Offset::Beginning).unwrap();
    world.run_for(1_000, |_| 0);
    assert!(world.cluster().topic("next").is_some() && world.cluster().topic(TOPIC).is_none());
}
