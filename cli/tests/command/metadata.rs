//! `pollka metadata` and `-X list`.

use std::process::Command;

use serde_json::Value;

use crate::commands::{against, pollka};
use crate::results::rows;
use crate::running::run;
use crate::support::{Cluster, Relay};

#[test]
fn a_topic_is_listed_with_every_broker_and_leader() {
    for cluster in [Cluster::main(), Cluster::old()] {
        let topic = cluster.topic("cli-metadata", 3);
        let listing = run(against(cluster, &["metadata", "-t", topic.name()], &[]), "").text();
        let leaders = topic.leaders();
        for (id, address) in (1..).zip(cluster.brokers()) {
            let leads = leaders.iter().filter(|&&leader| leader == id).count();
            assert_eq!(rows(&listing, &id.to_string()), [format!("{address} {leads}")], "{listing}");
        }
        let rows = rows(&listing, topic.name());
        assert_eq!(rows.len(), 3, "{listing}");
        for (partition, (row, leader)) in rows.iter().zip(leaders).enumerate() {
            assert!(row.starts_with(&format!("{partition} {leader} ")), "{listing}");
        }
    }
}

#[test]
fn all_topics_are_listed_and_brokers_may_come_from_a_property() {
    let topics = [1, 2].map(|partitions| Cluster::auto().topic("cli-all", partitions));
    let brokers = format!("bootstrap.servers={}", Cluster::auto().bootstrap());
    let listing = run(pollka(&["metadata", "-m", "30", "-X", &brokers]), "").text();
    assert_eq!(topics.each_ref().map(|topic| rows(&listing, topic.name())), [["1 1 ok"], ["2 1 ok"]]);
}

#[test]
fn a_partition_that_lacks_a_leader_or_a_replica_is_marked() {
    let topic = Cluster::auto().topic("cli-health", 1);
    // A leader, its epoch, then the replicas and those in sync, each after their count plus one.
    let healthy = b"\0\0\0\x01\0\0\0\0\x02\0\0\0\x01\x02\0\0\0\x01";
    let cases = [
        (b"\xff\xff\xff\xff\0\0\0\0\x02\0\0\0\x01\x02\0\0\0\x01", "0 - 1 1 offline"),
        (b"\0\0\0\x01\0\0\0\0\x03\0\0\0\x01\0\0\0\x02\x01", "0 1 1,2 - under-replicated"),
    ];
    for (harmed, row) in cases {
        let relay = Relay::replacing(topic.cluster(), healthy, harmed);
        let list = |args: &[&str]| run(against(Cluster::at(&relay.address), &["metadata"], args), "").text();
        assert_eq!(rows(&list(&["-t", topic.name()]), topic.name()), [row]);
        let (all, problem) = (list(&[]), row.rsplit(' ').next().unwrap());
        assert!(all.contains(&format!("  1 {problem}\n")), "{all}");
    }
}

#[test]
fn json_has_the_brokers_and_topics_of_kcat() {
    for cluster in [Cluster::main(), Cluster::old()] {
        let topic = cluster.topic("cli-json", 3);
        let ours = run(against(cluster, &["metadata", "-J", "-t", topic.name()], &[]), "").ok();
        let args = ["-L", "-J", "-m", "30", "-b", cluster.bootstrap(), "-t", topic.name()];
        let theirs = Command::new("kcat").args(args).output().unwrap().stdout;
        let [ours, theirs] = [ours, theirs].map(|bytes| {
            let mut listing: Value = serde_json::from_slice(&bytes).unwrap();
            listing["brokers"].as_array_mut().unwrap().sort_by_key(|broker| broker["id"].as_i64());
            listing
        });
        assert_eq!(ours["topics"][0]["partitions"].as_array().unwrap().len(), 3);
        assert_eq!((&ours["brokers"], &ours["topics"]), (&theirs["brokers"], &theirs["topics"]));
    }
}

#[test]
fn every_property_is_listed_with_no_broker_or_topic() {
    for args in [&["-X", "list"][..], &["produce", "-Xlist"]] {
        let listing = run(pollka(args), "").text();
        for property in pollka::Config::properties() {
            assert!(listing.lines().any(|line| line.starts_with(property.name())), "{}", property.name());
        }
    }
}
