//! Transactions that do not commit, under both versions of the protocol (KIP-890).

use pollka::{Config, ErrorKind, Producer, Record, TransactionError};

use crate::common::{PATIENCE_MS, committed, eventually, text, written};
use crate::support::{Cluster, Topic, TransactionalId};

pub fn initialized(config: Config) -> Producer {
    let mut producer = Producer::new(config).unwrap();
    producer.init_transactions(PATIENCE_MS).unwrap();
    producer
}

pub fn begin_with(producer: &mut Producer, topic: &Topic, value: &str) {
    producer.begin_transaction().unwrap();
    let topic = producer.topic(topic.name()).unwrap();
    producer.produce(Record::to(topic).value(value)).unwrap();
}

/// Leaves a transaction open, with a record in the log.
fn store(producer: &mut Producer, topic: &Topic, value: &str) {
    begin_with(producer, topic, value);
    producer.flush(PATIENCE_MS, |report| assert_eq!(report.outcome.failure(), None)).unwrap();
}

fn commit(producer: &mut Producer, topic: &Topic, value: &str) {
    begin_with(producer, topic, value);
    producer.commit_transaction(PATIENCE_MS, |_| {}).unwrap();
}

fn config(topic: &Topic, id: &TransactionalId) -> Config {
    Config::new(topic.cluster().bootstrap()).transactional_id(&id.name)
}

pub fn values(topic: &Topic, id: &TransactionalId) -> Vec<String> {
    committed(topic, &[id]).iter().map(|message| text(&message.value).into()).collect()
}

/// A producer whose transaction the coordinator has aborted for its age.
fn timed_out(topic: &Topic, id: &TransactionalId) -> Producer {
    let mut producer = initialized(config(topic, id).transaction_timeout_ms(5_000));
    store(&mut producer, topic, "late");
    eventually("the coordinator aborts it", || id.state() == "CompleteAbort");
    producer
}

#[test]
fn on_kafka_4_a_transaction_that_timed_out_cannot_commit_and_its_producer_goes_on_after_an_abort() {
    let (topic, id) = (Cluster::auto().topic("timeout", 1), TransactionalId::new(Cluster::auto()));
    let mut producer = timed_out(&topic, &id);
    let error = producer.commit_transaction(PATIENCE_MS, |_| {}).unwrap_err();
    assert!(error.is_abortable(), "{error}");
    producer.abort_transaction(PATIENCE_MS, |_| {}).unwrap();
    commit(&mut producer, &topic, "next");
    assert_eq!(values(&topic, &id), ["next"]);
}

#[test]
fn on_kafka_3_a_transaction_that_timed_out_cannot_commit_and_a_new_producer_goes_on() {
    let (topic, id) = (Cluster::old().topic("timeout", 1), TransactionalId::new(Cluster::old()));
    let error = timed_out(&topic, &id).commit_transaction(PATIENCE_MS, |_| {}).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Transaction(TransactionError::Fenced), "{error}");
    commit(&mut initialized(config(&topic, &id)), &topic, "next");
    assert_eq!(values(&topic, &id), ["next"]);
}

#[test]
fn a_fenced_producer_can_neither_commit_nor_take_its_id_back() {
    for cluster in [Cluster::auto(), Cluster::old()] {
        let (topic, id) = (cluster.topic("fenced", 1), TransactionalId::new(cluster));
        let mut zombie = initialized(config(&topic, &id));
        store(&mut zombie, &topic, "zombie");
        let mut successor = initialized(config(&topic, &id));
        store(&mut successor, &topic, "successor");

        assert!(zombie.commit_transaction(PATIENCE_MS, |_| {}).is_err());
        let error = zombie.abort_transaction(PATIENCE_MS, |_| {}).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Transaction(TransactionError::Fenced), "{error}");
        successor.commit_transaction(PATIENCE_MS, |_| {}).unwrap();
        assert_eq!(values(&topic, &id), ["successor"]);
    }
}

#[test]
fn a_transaction_with_a_record_that_the_broker_refused_cannot_commit() {
    for cluster in [Cluster::auto(), Cluster::old()] {
        let topic = cluster.topic_with("refused", 1, 1, &[("max.message.bytes", "1000")]);
        let id = TransactionalId::new(cluster);
        let mut producer = initialized(config(&topic, &id));
        store(&mut producer, &topic, "beside it");
        let handle = producer.topic(topic.name()).unwrap();
        producer.produce(Record::to(handle).value(&[0; 2_000])).unwrap();

        let error = producer.commit_transaction(PATIENCE_MS, |_| {}).unwrap_err();
        assert!(error.is_abortable(), "{error}");
        producer.abort_transaction(PATIENCE_MS, |_| {}).unwrap();
        commit(&mut producer, &topic, "next");
        assert_eq!(values(&topic, &id), ["next"]);
        assert_eq!(written(&topic), 2);
    }
}
