//! Which refusals end a spooled record's life.

use std::time::Instant;

use pollka::{ErrorCode, ErrorKind, Outcome, Producer, Record};

use crate::folder::{Folder, OFFLINE, config, deliver, drain, poll_until, spool, spool_values, values};
use crate::support::Cluster;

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
}

#[test]
fn a_missing_topic_is_waited_out_while_it_holds_up_no_other() {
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
fn a_missing_topic_is_reported_once_it_holds_up_another() {
    let (missing, topic) =
        (Cluster::main().absent_topic("spool-missing"), Cluster::main().topic("spool-held", 1));
    let folder = Folder::new();
    let mut producer = impatient(&folder);
    spool_values(&mut producer, &missing, &[(1, "a"), (2, "b")]);
    poll_until(&mut producer, |producer| {
        producer.obstacle().is_some_and(|it| it.kind() == ErrorKind::UnknownTopic)
    });
    spool_values(&mut producer, &topic, &[(3, "c")]);
    assert_eq!(failures(&drain(&mut producer)), [1, 2].map(|token| (token, ErrorKind::UnknownTopic)));
    assert_eq!(values(&topic), ["c"]);
}
