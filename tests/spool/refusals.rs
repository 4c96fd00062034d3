//! What becomes of a spooled record that real Kafka refuses.

use std::process::Command;
use std::time::Instant;

use pollka::{ErrorCode, ErrorKind, Outcome, Producer, Record, SpoolStatus};

use crate::folder::{Folder, OFFLINE, config, deliver, drain, poll_until, spool, spool_values, values};
use crate::support::{Cluster, OwnCluster, run, script};

const AUTHORIZER: [&str; 2] = [
    "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found=true",
];

/// Polls until there are `count` reports, and returns their tokens. Each must be for a stored record.
fn take(producer: &mut Producer, count: usize) -> Vec<u64> {
    let (mut tokens, start) = (Vec::new(), Instant::now());
    while tokens.len() < count {
        assert!(start.elapsed().as_secs() < 180, "timed out: {:?}", producer.obstacle());
        let polled = producer.poll(100, |report| {
            assert_eq!(report.outcome.failure(), None);
            tokens.push(report.token);
        });
        polled.unwrap();
    }
    tokens
}

fn failures(reports: &[(u64, Outcome)]) -> Vec<(u64, ErrorKind)> {
    reports.iter().filter_map(|(token, outcome)| Some((*token, outcome.failure()?.kind))).collect()
}

/// Without a spool, it would give a missing topic up after 100 ms.
fn impatient(folder: &Folder) -> Producer {
    let mut config = config(folder.path(), Cluster::main().bootstrap());
    config.set("topic.metadata.propagation.max.ms", "100").unwrap();
    Producer::new(config).unwrap()
}

#[test]
fn records_refused_for_good_are_reported_once_and_the_rest_go_on() {
    let topic = Cluster::auto().topic_with("spool-refused", 1, 1, &[("max.message.bytes", "2000")]);
    let folder = Folder::new();
    let mut producer = folder.open(OFFLINE);
    spool_values(&mut producer, &topic, &[(1, "a"), (2, &"x".repeat(5000)), (3, "b")]);
    let astray = Record::to(producer.topic(topic.name()).unwrap()).partition(9).token(4);
    spool(&mut producer, astray);
    spool_values(&mut producer, &topic, &[(5, "c")]);
    producer.close(0, |_| {}).unwrap();

    let mut reports = drain(&mut folder.open(topic.cluster().bootstrap()));
    reports.sort_by_key(|&(token, _)| token);
    let expected =
        [(2, ErrorKind::Broker(ErrorCode::MESSAGE_TOO_LARGE)), (4, ErrorKind::UnknownPartition { count: 1 })];
    assert_eq!((reports.len(), failures(&reports)), (5, expected.into()));
    assert_eq!(values(&topic), ["a", "b", "c"]);
    assert_eq!(folder.open(OFFLINE).queued_records(), 0);

    let mut kept = Vec::new();
    SpoolStatus::read_refused(&folder.0, |record| {
        kept.push((record.token, record.partition, record.value.map(<[u8]>::len), record.reason.to_owned()))
    })
    .unwrap();
    kept.sort();
    let reason = |index: usize| reports[index].1.to_string();
    assert_eq!(kept, [(2, None, Some(5000), reason(1)), (4, Some(9), None, reason(3))]);
}

#[test]
fn a_missing_topic_is_waited_out() {
    let (folder, topic) = (Folder::new(), Cluster::main().absent_topic("spool-late"));
    let mut producer = impatient(&folder);
    spool_values(&mut producer, &topic, &[(1, "a"), (2, "b")]);
    poll_until(&mut producer, |producer| {
        producer.obstacle().is_some_and(|it| it.kind() == ErrorKind::UnknownTopic)
    });
    let (since, requests) = (Instant::now(), producer.stats().requests);
    poll_until(&mut producer, |producer| {
        since.elapsed().as_millis() > 500 && producer.stats().requests > requests + 2
    });
    topic.create(1, 1, &[]);
    assert_eq!(deliver(&mut producer), [1, 2]);
    assert_eq!(values(&topic), ["a", "b"]);
}

#[test]
fn a_missing_topic_holds_up_no_other_and_loses_nothing() {
    let (missing, topic) =
        (Cluster::main().absent_topic("spool-missing"), Cluster::main().topic("spool-held", 1));
    let folder = Folder::new();
    let mut producer = impatient(&folder);
    spool_values(&mut producer, &missing, &[(1, "a"), (2, "b")]);
    poll_until(&mut producer, |producer| producer.spool_topics()[0].obstacle.is_some());
    spool_values(&mut producer, &topic, &[(3, "c")]);
    assert_eq!(take(&mut producer, 1), [3]);
    missing.create(1, 1, &[]);
    assert_eq!(deliver(&mut producer), [1, 2]);
    assert_eq!([values(&missing), values(&topic)].concat(), ["a", "b", "c"]);
}

#[test]
fn a_deny_acl_on_one_of_300_topics_costs_no_record_and_little_traffic() {
    let (folder, cluster) = (Folder::new(), OwnCluster::kraft(&AUTHORIZER));
    let (cluster, names) =
        (cluster.handle(), Vec::from_iter((0..300).map(|index| format!("device-{index}"))));
    let acl = |change: &str| {
        let mut tool = script("kafka");
        tool.args(["tool", "AclCommand", "--bootstrap-server", cluster.bootstrap(), "--force"]);
        run(tool.args(change.split(' ')).args(["--topic", "device-0"]), &[]);
    };
    acl("--add --allow-principal User:ANONYMOUS --operation All");
    acl("--add --deny-principal User:ANONYMOUS --operation Write");
    for (run, names) in names.chunks(50).enumerate() {
        let mut producer = folder.open(OFFLINE);
        for (index, name) in names.iter().enumerate() {
            let topic = producer.topic(name).unwrap();
            for token in if run + index == 0 { 0..20_000 } else { 1 << 20..(1 << 20) + 10 } {
                spool(&mut producer, Record::to(topic).value(&token.to_string()).token(token));
            }
        }
        producer.sync().unwrap();
    }

    let mut producer = folder.open(cluster.bootstrap());
    assert!(take(&mut producer, 2_990).iter().all(|&token| token >= 1 << 20));
    poll_until(&mut producer, |producer| producer.spool_topics()[0].obstacle.is_some());
    producer.sync().unwrap();
    let topics = SpoolStatus::read_topics(&folder.0).unwrap();
    assert_eq!((topics.len(), &*topics[0].name, topics[0].waiting_records), (1, "device-0", 20_000));
    assert!(topics[0].obstacle.as_ref().unwrap().contains("TOPIC_AUTHORIZATION_FAILED"), "{topics:?}");

    // The waits between attempts grow to a minute, so one attempt is what a minute then costs.
    let traffic = |producer: &Producer| producer.stats().bytes_sent + producer.stats().bytes_received;
    let (before, batches) = (traffic(&producer), producer.stats().batches);
    poll_until(&mut producer, |producer| producer.stats().batches > batches);
    println!("an attempt costs {} bytes", traffic(&producer) - before);
    assert!(traffic(&producer) - before < 1_000, "{}", traffic(&producer) - before);

    acl("--remove --deny-principal User:ANONYMOUS --operation Write");
    assert!(take(&mut producer, 20_000).into_iter().eq(0..20_000));
    let read =
        run(Command::new("kcat").args(["-C", "-e", "-q", "-t", "device-0", "-b", cluster.bootstrap()]), &[]);
    assert!(String::from_utf8(read).unwrap().lines().eq((0..20_000).map(|token| token.to_string())));
}

#[test]
fn an_old_message_format_is_waited_out() {
    let (folder, cluster) = (Folder::new(), OwnCluster::zookeeper(&["inter.broker.protocol.version=2.8"]));
    let topic = cluster.handle().topic_with("spool-format", 1, 1, &[("message.format.version", "0.10.2")]);
    let mut producer = folder.open(topic.cluster().bootstrap());
    spool_values(&mut producer, &topic, &[(1, "a"), (2, "b")]);
    poll_until(&mut producer, |producer| {
        producer.obstacle().is_some_and(|it| it.to_string().contains("enable.idempotence=false"))
    });
    producer.close(0, |report| panic!("unexpected {report:?}")).unwrap();

    let mut config = config(folder.path(), topic.cluster().bootstrap());
    config.set("enable.idempotence", "false").unwrap();
    assert_eq!(deliver(&mut Producer::new(config).unwrap()), [1, 2]);
}

#[test]
fn a_table_of_partitions_that_is_too_small_is_waited_out() {
    let (folder, topic) = (Folder::new(), Cluster::auto().topic("spool-wide", 20));
    let mut producer =
        Producer::new(config(folder.path(), topic.cluster().bootstrap()).max_partitions(16)).unwrap();
    spool_values(&mut producer, &topic, &[(1, "a")]);
    poll_until(&mut producer, |producer| {
        producer.obstacle().is_some_and(|it| it.to_string().contains("raise memory.max.partitions"))
    });
    producer.close(0, |report| panic!("unexpected {report:?}")).unwrap();
    assert_eq!(deliver(&mut folder.open(topic.cluster().bootstrap())), [1]);
}
