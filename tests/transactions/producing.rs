//! The producer's calls.

use pollka::mock::{Api, Fault};
use pollka::{
    Acks, Consumer, ErrorCode, ErrorKind, GroupMetadata, OffsetReset, ProduceError, Producer, Record,
    TransactionError,
};

use crate::rig::{Rig, TIMEOUT_MS, eventually, numbers};

fn producer(rig: &Rig) -> Producer {
    Producer::new(rig.config().transactional_id("id")).unwrap()
}

fn begin(producer: &mut Producer, topic: &str, values: &[impl AsRef<[u8]>]) {
    producer.begin_transaction().unwrap();
    let topic = producer.topic(topic).unwrap();
    values.iter().for_each(|value| producer.produce(Record::to(topic).value(value)).unwrap());
}

fn commit(producer: &mut Producer) -> Result<(), pollka::Error> {
    producer.commit_transaction(TIMEOUT_MS, |_| {})
}

fn abort(producer: &mut Producer) {
    producer.abort_transaction(TIMEOUT_MS, |_| {}).unwrap();
}

#[test]
fn only_committed_records_and_offsets_are_seen() {
    for rig in Rig::each() {
        let mut producer = producer(&rig);
        for (value, offset) in [("first", 1), ("aborted", 2), ("last", 3)] {
            begin(&mut producer, "out", &[value]);
            producer.send_offset(GroupMetadata::new("group"), "in", 0, offset, "note").unwrap();
            producer.flush(TIMEOUT_MS, |report| assert_eq!(report.outcome.failure(), None)).unwrap();
            if value == "aborted" { abort(&mut producer) } else { commit(&mut producer).unwrap() }
        }
        assert_eq!(rig.committed("out"), ["first", "last"]);
        assert_eq!(rig.0.with(|cluster| cluster.group("group").committed("in", 0)), Some(3));
    }
}

#[test]
fn the_calls_that_do_not_block_end_a_poll() {
    let rig = Rig::new(false);
    let mut producer = producer(&rig);
    begin(&mut producer, "out", &["one"]);
    producer.start_commit().unwrap();
    let result = loop {
        producer.poll(u32::MAX, |_| {}).unwrap();
        if let Some(result) = producer.take_transaction_result() {
            break result;
        }
    };
    assert_eq!((result, rig.committed("out")), (Ok(()), vec!["one".into()]));
    assert_eq!(producer.watch().timeout_ms.filter(|&ms| ms > 0), None, "an idle producer has no timer");
}

#[test]
fn a_transaction_with_a_refused_record_cannot_commit() {
    for rig in Rig::each() {
        rig.0.with(|cluster| cluster.topic("out").unwrap().max_message_bytes = 500);
        let mut producer = producer(&rig);
        begin(&mut producer, "out", &["small", &"x".repeat(600), "small too"]);
        let error = commit(&mut producer).unwrap_err();
        assert!(error.is_abortable() && error.to_string().contains("max.message.bytes"), "{error}");
        let topic = producer.topic("out").unwrap();
        assert_eq!(producer.produce(Record::to(topic)), Err(ProduceError::TransactionFailed));
        assert_eq!(commit(&mut producer), Err(error));
        abort(&mut producer);
        begin(&mut producer, "out", &["next"]);
        commit(&mut producer).unwrap();
        assert_eq!(rig.committed("out"), ["next"]);
    }
}

#[test]
fn a_batch_that_is_only_too_large_is_split_inside_its_transaction() {
    for rig in Rig::each() {
        rig.0.with(|cluster| cluster.topic("out").unwrap().max_message_bytes = 500);
        let mut producer = producer(&rig);
        begin(&mut producer, "out", &numbers(0..1000));
        commit(&mut producer).unwrap();
        assert_eq!(rig.committed("out"), numbers(0..1000));
    }
}

#[test]
fn a_fenced_producer_commits_nothing_until_it_takes_the_id_back() {
    for rig in Rig::each() {
        let (mut zombie, mut twin) = (producer(&rig), producer(&rig));
        begin(&mut zombie, "out", &["zombie's"]);
        zombie.flush(TIMEOUT_MS, |_| {}).unwrap();
        begin(&mut twin, "out", &["twin's"]);
        commit(&mut twin).unwrap();
        let fenced = ErrorKind::Transaction(TransactionError::Fenced);
        assert_eq!(commit(&mut zombie).map_err(|error| error.kind()), Err(fenced));
        assert_eq!(zombie.begin_transaction().map_err(|error| error.kind()), Err(fenced));
        zombie.init_transactions(TIMEOUT_MS).unwrap();
        begin(&mut zombie, "out", &["again"]);
        commit(&mut zombie).unwrap();
        assert_eq!(rig.committed("out"), ["twin's", "again"]);
    }
}

/// KAFKA-17754.
#[test]
fn a_late_end_of_one_transaction_does_not_end_the_next() {
    for rig in Rig::each() {
        let mut producer = producer(&rig);
        rig.0.with(|cluster| cluster.inject(Api::EndTxn, Fault::Late(1_500)));
        begin(&mut producer, "out", &["committed"]);
        commit(&mut producer).unwrap();
        begin(&mut producer, "out", &["aborted"]);
        producer.flush(TIMEOUT_MS, |_| {}).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(1_700));
        abort(&mut producer);
        assert_eq!(rig.committed("out"), ["committed"]);
    }
}

#[test]
fn a_commit_that_may_have_arrived_cannot_be_aborted_and_is_finished_by_another_call() {
    let rig = Rig::new(true);
    let mut producer = Producer::new(rig.config().transactional_id("id").socket_timeout_ms(1_500)).unwrap();
    rig.0.with(|cluster| cluster.inject(Api::EndTxn, Fault::Hang));
    begin(&mut producer, "out", &["one"]);
    eventually(|| {
        assert!(producer.commit_transaction(10, |_| {}).unwrap_err().timed_out());
        rig.0.with(|cluster| cluster.requests(Api::EndTxn)) > 0
    });
    assert_eq!(
        producer.start_abort().unwrap_err().kind(),
        ErrorKind::Transaction(TransactionError::OutOfOrder)
    );
    commit(&mut producer).unwrap();
    assert_eq!(rig.committed("out"), ["one"]);
}

#[test]
fn a_topic_that_gave_up_its_place_loses_no_record_when_it_comes_back() {
    for rig in Rig::each() {
        let mut producer = Producer::new(rig.config().transactional_id("id").max_topics(1)).unwrap();
        for (topic, value) in [("out", "a"), ("other", "b"), ("out", "c")] {
            begin(&mut producer, topic, &[value]);
            commit(&mut producer).unwrap();
        }
        // Within one transaction there is no new epoch to be had.
        producer.begin_transaction().unwrap();
        for name in ["out", "other", "out"] {
            let topic = producer.topic(name).unwrap();
            producer.produce(Record::to(topic).value("d")).unwrap();
            producer.flush(TIMEOUT_MS, |_| {}).unwrap();
        }
        let error = commit(&mut producer).unwrap_err();
        assert!(error.to_string().contains("memory.max.topics"), "{error}");
        abort(&mut producer);
        assert_eq!(rig.committed("out"), ["a", "c"]);
    }
}

#[test]
fn closing_aborts_an_open_transaction_and_says_so() {
    let rig = Rig::new(false);
    let mut producer = producer(&rig);
    begin(&mut producer, "out", &["one"]);
    producer.flush(TIMEOUT_MS, |_| {}).unwrap();
    let error = producer.close(TIMEOUT_MS, |_| {}).unwrap_err();
    assert_eq!(
        (error.kind(), rig.committed("out")),
        (ErrorKind::Transaction(TransactionError::Aborted), vec![])
    );
}

#[test]
fn a_rewind_goes_back_to_the_first_record_even_if_the_group_started_at_the_end() {
    let rig = Rig::new(false);
    rig.append("in", &["old"]);
    let config = rig.config().group_id("group").auto_commit(false).offset_reset(OffsetReset::Latest);
    let mut consumer = Consumer::new(config).unwrap();
    consumer.subscribe(&["in"]).unwrap();
    eventually(|| consumer.poll(10).unwrap().is_none() && consumer.position("in", 0) == Some(1));
    rig.append("in", &["new"]);
    for _ in 0..2 {
        let batch = consumer.poll(TIMEOUT_MS).unwrap().unwrap();
        assert_eq!(Vec::from_iter(batch.iter().map(|record| record.offset)), [1]);
        consumer.rewind().unwrap();
    }
}

#[test]
fn offsets_of_a_consumer_that_commits_by_itself_fail_the_transaction() {
    let rig = Rig::new(false);
    rig.append("in", &["input"]);
    let (mut producer, mut consumer) =
        (producer(&rig), Consumer::new(rig.config().group_id("group")).unwrap());
    consumer.subscribe(&["in"]).unwrap();
    let batch = consumer.poll(TIMEOUT_MS).unwrap().unwrap();
    begin(&mut producer, "out", &["result"]);
    let error = producer.send_offsets(&consumer, &batch).unwrap_err();
    assert!(error.to_string().contains("enable.auto.commit=false"), "{error}");
    assert!(commit(&mut producer).unwrap_err().is_abortable());
}

#[test]
fn misuse_and_refusals_name_their_cause() {
    let rig = Rig::new(false);
    let unsafe_acks = Producer::new(rig.config().transactional_id("id").acks(Acks::Leader)).unwrap_err();
    assert!(unsafe_acks.to_string().contains("acks=all"), "{unsafe_acks}");
    let no_id = Producer::new(rig.config().transactional_id("")).unwrap().begin_transaction().unwrap_err();
    assert!(no_id.to_string().contains("transactional.id"), "{no_id}");

    let mut producer = producer(&rig);
    let topic = producer.topic("out").unwrap();
    assert_eq!(producer.produce(Record::to(topic)), Err(ProduceError::NoTransaction));
    assert_eq!(
        commit(&mut producer).unwrap_err().kind(),
        ErrorKind::Transaction(TransactionError::OutOfOrder)
    );
    let code = ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED;
    rig.0.with(|cluster| cluster.inject(Api::FindCoordinator, Fault::Refuse(code)));
    begin(&mut producer, "out", &["one"]);
    assert_eq!(commit(&mut producer).unwrap_err().kind(), ErrorKind::Broker(code));
    rig.0.with(|cluster| cluster.limit_version(Api::InitProducerId, 2));
    let too_old = self::producer(&rig).init_transactions(TIMEOUT_MS).unwrap_err();
    assert!(too_old.to_string().contains("Kafka 2.5"), "{too_old}");
}
