//! `pollka metadata` and `-X list`.

use crate::run::{on, pollka, run};
use crate::support::Cluster;

#[test]
fn a_topic_is_listed_with_every_broker_and_leader() {
    for cluster in [Cluster::main(), Cluster::old()] {
        let topic = cluster.topic("cli-metadata", 3);
        let listing = run(on(&topic, "metadata", &[]), "").text();
        let brokers = (1..).zip(cluster.brokers()).map(|(id, address)| format!("broker {id} at {address}"));
        let leaders =
            (0..).zip(topic.leaders()).map(|(index, id)| format!("partition {index}, leader {id}, "));
        let heading = format!(" 1 topics:\n  topic \"{topic}\" with 3 partitions:\n");
        for expected in brokers.chain(leaders).chain([heading]) {
            assert!(listing.contains(&expected), "no {expected:?} in {listing}");
        }
    }
}

#[test]
fn all_topics_are_listed_and_brokers_may_come_from_a_property() {
    let topics = ["cli-one", "cli-two"].map(|label| Cluster::auto().topic(label, 1));
    let brokers = format!("bootstrap.servers={}", Cluster::auto().bootstrap());
    let listing = run(pollka(&["metadata", "-X", &brokers]), "").text();
    assert!(topics.iter().all(|topic| listing.contains(topic.name())), "{listing}");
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
