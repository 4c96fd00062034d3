//! What a client tells of itself: classes of errors, figures, and a probe of the link.

use std::process::Command;

use pollka::{Config, Error, ErrorCode, ErrorKind, LinkError, Producer, Record};

use crate::mock::Mock;
use crate::support::{Cluster, DeadPort, run};

fn probe(producer: &mut Producer, timeout_ms: u32) -> Result<u32, Error> {
    producer.start_probe(timeout_ms);
    assert_eq!(producer.take_probe(), None);
    // A poll returns when the probe has ended, and not before.
    producer.poll(600_000, |_| {}).unwrap();
    producer.take_probe().unwrap()
}

#[test]
fn a_probe_tells_an_idle_producer_whether_it_has_a_link_and_then_lets_it_sleep() {
    let mock = Mock::new(1);
    let mut producer = Producer::new(Config::new(mock.topic.cluster().bootstrap())).unwrap();
    assert!(probe(&mut producer, 60_000).is_ok());
    assert_eq!(producer.stats().links_up, 1);

    mock.server.with(|cluster| cluster.broker_ids().for_each(|broker| cluster.stop_broker(broker)));
    let error = probe(&mut producer, 500).unwrap_err();
    assert!(error.timed_out() && matches!(error.kind(), ErrorKind::Link(_)), "{error}");
    producer.poll(100, |_| {}).unwrap();
    let connects = producer.stats().connects;
    producer.poll(1_500, |_| {}).unwrap();
    assert_eq!(producer.stats().connects, connects);

    mock.server.with(|cluster| cluster.broker_ids().for_each(|broker| cluster.start_broker(broker)));
    assert!(probe(&mut producer, 60_000).is_ok());
}

#[test]
fn a_probe_names_an_address_that_refuses_it() {
    let dead = DeadPort::new();
    let error =
        probe(&mut Producer::new(Config::new(&dead.address().to_string())).unwrap(), 200).unwrap_err();
    assert_eq!((error.kind(), error.is_retriable()), (ErrorKind::Link(LinkError::Refused), true));
}

#[test]
fn every_code_has_kafkas_name_and_one_class() {
    for number in (-1..=136).filter(|&number| number != 0) {
        let (code, known) =
            (ErrorCode(number), kafka_protocol::ResponseError::try_from_code(number).unwrap());
        assert_eq!(format!("{code:?}").replace('_', ""), format!("{known:?}").to_uppercase());
        let kind = ErrorKind::Broker(code);
        assert_eq!(
            [kind.is_retriable(), kind.is_abortable(), kind.is_fatal()].map(u8::from).iter().sum::<u8>(),
            1
        );
    }
    assert!(ErrorKind::Broker(ErrorCode::NOT_LEADER_OR_FOLLOWER).is_retriable());
    assert!(ErrorKind::Broker(ErrorCode::MESSAGE_TOO_LARGE).is_abortable());
    assert!(ErrorKind::Broker(ErrorCode::TOPIC_AUTHORIZATION_FAILED).is_fatal());
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn figures_agree_with_kafka_and_prometheus_reads_their_page() {
    let topic = Cluster::main().topic("figures", 3);
    let mut producer = Producer::new(Config::new(topic.cluster().bootstrap()).client_id("a\"b\\")).unwrap();
    let handle = producer.topic(topic.name()).unwrap();
    assert!(probe(&mut producer, 60_000).is_ok());
    producer.partition_count(handle, 60_000).unwrap();
    for partition in [0, 1, 1, 2, 2, 2, 2, 2] {
        producer.produce(Record::to(handle).partition(partition).value("x")).unwrap();
    }
    let queued: Vec<_> =
        producer.metrics().topics[0].partitions.iter().map(|stats| stats.queued_records).collect();
    assert_eq!(queued, [1, 2, 5].map(Some));
    producer.flush(60_000, |_| {}).unwrap();

    let metrics = producer.metrics();
    assert_eq!((metrics.topics[0].records, metrics.topics[0].queued_records), (8, 0));
    for (stats, leader) in metrics.topics[0].partitions.iter().zip(topic.leaders()) {
        assert_eq!(
            (stats.leader, stats.records),
            (Some(leader), Some(topic.watermarks(stats.partition).1 as u64))
        );
    }
    assert!(metrics.brokers.len() == 3 && metrics.brokers.iter().all(|broker| broker.is_up));
    assert_eq!(
        metrics.brokers.iter().map(|broker| broker.traffic.bytes_sent).sum::<u64>(),
        metrics.stats.bytes_sent
    );

    let script = "import sys; from prometheus_client.parser import text_string_to_metric_families as parse
for family in parse(sys.stdin.read()):
    for sample in family.samples: print(family.type, sample.name, *sample.labels.values(), sample.value)";
    let page = metrics.prometheus().to_string();
    let read = String::from_utf8(run(Command::new("/usr/bin/python3").args(["-c", script]), page.as_bytes()))
        .unwrap();
    assert!(
        read.contains(&format!("counter pollka_partition_records_total a\"b\\ {topic} 2 5.0\n")),
        "{read}"
    );
    assert_eq!(read.lines().count(), page.lines().filter(|line| !line.starts_with('#')).count());
}
