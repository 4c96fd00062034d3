//! The command line.

use crate::programs::*;
use crate::running::{piped, run};
use crate::support::{Cluster, Group, Message, kcat};

#[test]
fn flags_are_taken_in_each_of_gos_forms() {
    let topic = Cluster::auto().topic("adb-forms", 1);
    kcat::write(&topic, &[Message::new("a").with_key("k"), Message::new("b")], &[]);
    for (flags, rows) in [
        ("-key", "\"k\",a\n,b\n"),
        ("--key=true -delimiter=; --null -none", "\"k\";a\n-none;b\n"),
        ("-key -key=false -timeout=1ms -X client.id=a -X=linger.ms=1", "a\nb\n"),
    ] {
        assert_eq!(consume(&Group::of(&topic), flags).text(), rows, "with {flags}");
    }
}

#[test]
fn wrong_flags_are_named_in_the_first_line() {
    let topic = Cluster::auto().absent_topic("adb-wrong-flags");
    let group = Group::of(&topic);
    for path in [CONSUMER, PRODUCER] {
        let mut command = piped(path);
        command.args(["-kafka-brokers", topic.cluster().bootstrap()]);
        run(command, "").fails(1, "-kafka-topic is required");
    }
    consume(&group, "-kafka-topik t").fails(2, "-kafka-topik");
    consume(&group, "-timeout soon").fails(2, "a time such as 500ms");
    consume(&group, "-timeout -1s").fails(2, "-timeout");
    consume(&group, "-delimiter ab").fails(1, "-delimiter takes one");
    consume(&group, "-null a,b").fails(1, "-null must be one field");
    assert!(!consume(&group, "-X sasl.password:hunter2").fails(1, "-X takes NAME=VALUE").contains("hunter2"));
    consume(&group, "-X enable.auto.commit=true").fails(1, "enable.auto.commit cannot be changed");
    consume(&group, "-X group.protocol=consumer").fails(1, "group.protocol cannot be changed");
    produce(&topic, "-batch 0", "").fails(2, "-batch");
    produce(&topic, "-X acks=0", "").fails(1, "acks=0 cannot be used");
    assert!(produce(&topic, "-help", "").text().contains("-kafka-brokers"));
}

#[test]
fn the_producer_sends_batches_of_the_given_size_and_rests_between_them() {
    let topic = Cluster::auto().topic("adb-batches", 1);
    produce(&topic, "-batch 3 -pause 300 -X linger.ms=60000", "1\n2\n3\n4\n5\n6\n7\n").ok();
    let sizes: Vec<_> = topic.stored_batches(0).iter().map(|batch| batch.records).collect();
    assert_eq!(sizes, [3, 3, 1]);
    let times: Vec<_> = kcat::read(&topic, &[]).iter().map(|message| message.timestamp).collect();
    assert!(times[3] - times[2] >= 290 && times[6] - times[5] >= 290, "{times:?}");

    // No rest follows the last batch.
    produce(&topic, "-batch 2 -pause 1h", "8\n9\n").ok();
    produce(&topic, "-batch 2 -X linger.ms=60000", "1\n2\n3\n4\n5\n").ok();
    assert!(topic.stored_batches(0)[3..].iter().all(|batch| batch.records <= 2));
}
