//! Inspecting a cluster.

use pollka::{Admin, ErrorCode, ErrorKind, NewTopic};

use crate::clients::*;
use crate::data::*;
use crate::support::Cluster;

#[test]
fn metadata_describes_brokers_and_topics_and_creates_none() {
    for cluster in Cluster::all() {
        let (topic, absent) = (cluster.topic("a-present", 4), cluster.absent_topic("b-absent"));
        let mut admin = Admin::new(config(&topic)).unwrap();
        let metadata = admin.metadata(Some(&[absent.name(), topic.name()]), PATIENCE_MS).unwrap();
        assert!(metadata.brokers.iter().map(|broker| broker.address.to_string()).eq(cluster.brokers()));
        assert!(!metadata.cluster_id.is_empty() && metadata.controller.is_some(), "{metadata:?}");
        let [found, missing] = &metadata.topics[..] else { panic!("{metadata:?}") };
        assert_eq!(
            found.partitions.iter().map(|info| info.leader.unwrap()).collect::<Vec<_>>(),
            topic.leaders()
        );
        for info in &found.partitions {
            assert_eq!(info.replicas.len(), metadata.brokers.len());
            assert!(info.in_sync_replicas.contains(&info.leader.unwrap()), "{info:?}");
        }
        assert_eq!(missing.error, Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION));
        let all = admin.metadata(None, PATIENCE_MS).unwrap().topics;
        assert!(all.iter().any(|info| info.name == topic.name()) && !absent.exists());
    }
}

#[test]
fn offsets_are_found_by_end_and_by_time() {
    for cluster in [Cluster::main(), Cluster::old()] {
        let topic = cluster.topic("offsets", 2);
        let mut messages = dealt(numbered(0..10, 20), 1..2);
        (0..).zip(&mut messages).for_each(|(offset, message)| message.timestamp = 100 * offset);
        write(config(&topic), &topic, &messages);
        topic.delete_records(1, 3);
        let mut admin = Admin::new(config(&topic)).unwrap();
        let ends = [0, 1].map(|partition| admin.watermarks(topic.name(), partition, PATIENCE_MS).unwrap());
        assert_eq!(ends.map(|ends| (ends.low, ends.high)), [(0, 0), (3, 10)]);
        for (time_ms, offset) in [(0, Some(3)), (500, Some(5)), (501, Some(6)), (901, None)] {
            assert_eq!(admin.offset_for_time(topic.name(), 1, time_ms, PATIENCE_MS), Ok(offset));
        }
    }
}

#[test]
fn offsets_of_an_unknown_topic_or_partition_are_errors() {
    let (topic, absent) = (Cluster::auto().topic("present", 2), Cluster::auto().absent_topic("absent"));
    let mut admin = Admin::new(config(&topic).topic_wait_ms(200)).unwrap();
    let mut cause =
        |name, partition| promptly(|| admin.watermarks(name, partition, PATIENCE_MS)).unwrap_err().kind();
    assert_eq!(cause(topic.name(), 2), ErrorKind::UnknownPartition { count: 2 });
    assert_eq!(cause(absent.name(), 0), ErrorKind::UnknownTopic);
    assert!(!absent.exists());
}

/// A broker takes a negative timeout for one that has passed.
#[test]
fn the_longest_timeout_is_one_that_the_broker_waits_for() {
    for cluster in [Cluster::auto(), Cluster::old()] {
        let topic = cluster.absent_topic("patient");
        let mut admin = Admin::new(config(&topic)).unwrap();
        admin.create_topic(&NewTopic::new(topic.name(), 1), u32::MAX).unwrap();
        admin.grow_topic(topic.name(), 2, u32::MAX).unwrap();
        admin.wait_for_topic(topic.name(), 2, u32::MAX).unwrap();
        assert_eq!(admin.watermarks(topic.name(), 1, u32::MAX).unwrap().high, 0);
        admin.delete_topic(topic.name(), u32::MAX).unwrap();
    }
}
