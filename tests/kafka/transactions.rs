//! Reading what Java's transactions wrote.

use pollka::{IsolationLevel, Offset};

use crate::clients::*;
use crate::data::*;
use crate::support::{Cluster, java, unique_name};

fn assert_isolation(cluster: &'static Cluster) {
    let topic = cluster.topic("transactions", 3);
    let [mut one, mut other] = ["none", "lz4"].map(|codec| {
        java::Producer::start(
            cluster,
            &[("transactional.id", &unique_name("id")), ("compression.type", codec)],
        )
    });
    let mut count = 0;
    let mut fresh = || {
        count += 6;
        dealt(numbered(count - 6..count, 50), 0..3)
    };
    let (mut committed, mut aborted) = (Vec::new(), Vec::new());
    // Each producer both commits and aborts, with the other's records and plain ones in between.
    for _ in 0..3 {
        one.begin();
        other.begin();
        aborted.extend(one.send(&topic, &fresh()));
        committed.extend(other.send(&topic, &fresh()));
        committed.extend(write(config(&topic), &topic, &fresh()));
        aborted.extend(one.send(&topic, &fresh()));
        one.abort();
        committed.extend(other.send(&topic, &fresh()));
        other.commit();
        (one, other) = (other, one);
    }
    one.begin();
    let mut held_back = one.send(&topic, &fresh());
    held_back.extend(write(config(&topic), &topic, &fresh()));

    let mut everything = [&committed[..], &aborted, &held_back].concat();
    everything.sort();
    let uncommitted = config(&topic).isolation_level(IsolationLevel::ReadUncommitted);
    assert_same(&read(uncommitted, &topic), &everything);

    let mut reader = consumer(config(&topic), &topic);
    assert_same(&by_partition(take(&mut reader, committed.len())), &by_partition(committed.clone()));
    park(&mut reader);
    one.commit();
    assert_same(&by_partition(take(&mut reader, held_back.len())), &by_partition(held_back.clone()));

    // With one batch in each fetch, fetches begin inside aborted transactions, as the seek does.
    let mut visible = by_partition([committed, held_back].concat());
    visible.retain(|message| message.offset >= 7);
    let mut reader = consumer(config(&topic).fetch_max_bytes(1).partition_eof(true), &topic);
    (0..3).for_each(|partition| reader.seek(topic.name(), partition, Offset::At(7)).unwrap());
    assert_same(&read_to_end(&mut reader), &visible);
    assert_eq!(reader.lag(topic.name(), 0), Some(0));
}

#[test]
fn only_committed_records_are_read_from_kafka_4() {
    assert_isolation(Cluster::main());
}

#[test]
fn only_committed_records_are_read_from_kafka_3() {
    assert_isolation(Cluster::old());
}

#[test]
fn the_position_passes_markers_and_aborted_records_with_no_further_poll() {
    let topic = Cluster::main().topic("ends-in-marker", 1);
    let mut java = java::Producer::start(topic.cluster(), &[("transactional.id", &unique_name("id"))]);
    java.begin();
    java.send(&topic, &numbered(0..3, 20));
    java.commit();
    let mut reader = consumer(config(&topic), &topic);
    let await_lag = |reader: &mut pollka::Consumer, lag| {
        until("the lag", || {
            reader.poll_io(100).unwrap();
            (reader.lag(topic.name(), 0) == Some(lag)).then_some(())
        });
    };
    await_lag(&mut reader, 4);
    reader.poll_io(500).unwrap();
    take(&mut reader, 3);
    assert_eq!(reader.position(topic.name(), 0), Some(4));

    java.begin();
    java.send(&topic, &numbered(3..6, 20));
    java.abort();
    until("the abort is passed", || {
        reader.poll_io(100).unwrap();
        (reader.position(topic.name(), 0) == Some(8)).then_some(())
    });
    await_lag(&mut reader, 0);
}
