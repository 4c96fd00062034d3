//! `pollka topic`.

use crate::commands::{against, pollka, produce};
use crate::results::rows;
use crate::running::{Finished, run};
use crate::support::{Cluster, Relay, Topic};

fn change(topic: &Topic, verb: &str, args: &[&str]) -> Finished {
    run(against(topic.cluster(), &["topic", verb, "-t", topic.name()], args), "")
}

#[test]
fn a_topic_is_created_grown_and_deleted_by_the_time_that_each_command_ends() {
    for (cluster, replicas) in [(Cluster::main(), 2), (Cluster::old(), 1)] {
        let topic = cluster.absent_topic("cli-topic");
        let assert_shows = |count: usize| {
            let listing = run(against(cluster, &["metadata", "-t", topic.name()], &[]), "").text();
            assert!(!listing.contains("offline"), "{listing}");
            let rows = rows(&listing, topic.name());
            let lists = rows.iter().map(|row| row.split(' ').nth(2).unwrap());
            assert_eq!(lists.map(|ids| ids.split(',').count()).collect::<Vec<_>>(), vec![replicas; count]);
        };
        let configs = ["--topic-config", "retention.ms=600000", "--topic-config", "max.message.bytes=500"];
        change(
            &topic,
            "create",
            &[&["--partitions", "2", "--replicas", &replicas.to_string()], &configs[..]].concat(),
        )
        .ok();
        assert_shows(2);
        produce(&topic, &["-m", "30"], "x".repeat(600)).fails(1, "max.message.bytes");
        change(&topic, "grow", &["--partitions", "3"]).ok();
        assert_shows(3);
        assert_eq!(topic.leaders().len(), 3);
        change(&topic, "delete", &[]).ok();
        assert!(!topic.exists());
    }
}

#[test]
fn impossible_changes_are_refused_with_their_cause() {
    for cluster in [Cluster::main(), Cluster::old()] {
        let (topic, absent) =
            (cluster.absent_topic("cli-topic-there"), cluster.absent_topic("cli-topic-absent"));
        change(&topic, "create", &["--partitions", "2"]).ok();
        let cases: [(&Topic, &str, &[&str], i32, &str); 12] = [
            (&topic, "create", &["--partitions", "1"], 1, "already exists"),
            (&topic, "grow", &["--partitions", "1"], 1, "has 2 partition"),
            (&topic, "grow", &["--partitions", "2"], 1, "has 2 partition"),
            (&topic, "grow", &["--partitions", "0"], 2, "at least one partition"),
            (&absent, "create", &["--partitions", "0"], 2, "at least one partition"),
            (&absent, "create", &["--partitions", "-1"], 2, "at least one partition"),
            (&absent, "create", &["--partitions", "1", "--replicas", "0"], 2, "--replicas"),
            (&absent, "create", &["--partitions", "1", "--replicas", "9"], 1, "replication factor"),
            (&absent, "create", &["--partitions", "1", "--topic-config", "no.such=1"], 1, "no.such"),
            (&absent, "create", &["--partitions", "1", "--topic-config", "retention.ms"], 2, "NAME=VALUE"),
            (&absent, "grow", &["--partitions", "2"], 1, "does not exist"),
            (&absent, "delete", &[], 1, "does not exist"),
        ];
        for (topic, verb, args, code, cause) in cases {
            change(topic, verb, args).fails(code, cause);
        }
        assert_eq!((topic.leaders().len(), absent.exists()), (2, false));
    }
}

#[test]
fn a_broker_that_has_no_default_for_replicas_is_said_to_need_the_flag() {
    // In ApiVersions: the key of CreateTopics, then its first and last version. Kafka 2.3 stops at 3.
    let controller = Relay::replacing(Cluster::old(), &[0, 19, 0, 0, 0, 7], &[0, 19, 0, 0, 0, 3]);
    let port = controller.address.rsplit(':').next().unwrap().parse().unwrap();
    let bootstrap = Relay::advertising(Cluster::old(), "127.0.0.1", port);
    let topic = Cluster::old().absent_topic("cli-old");
    let words = ["topic", "create", "-b", &bootstrap.address, "-t", topic.name(), "--partitions", "1"];
    let create = |args: &[&str]| run(pollka(&[&words[..], &["-m", "30"], args].concat()), "");
    create(&[]).fails(1, "--replicas");
    assert!(!topic.exists());
    create(&["--replicas", "1"]).ok();
}
