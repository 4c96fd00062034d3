//! Lost answers, forgotten producers and new epochs.

use std::ops::Range;

use pollka::mock::{Api, Fault};
use pollka::{Config, ErrorCode, Header, Outcome, Record};

use crate::clients::*;
use crate::data::*;
use crate::mock::Mock;
use crate::support::{Cluster, Link, Message, Proxy, Topic, kcat};

/// A sender that each partition's leader has already acknowledged.
fn established(config: Config, topic: &Topic, partitions: Range<i32>) -> Sender {
    let mut sender = Sender::connected(config, topic);
    sender.send(&dealt(numbered(0..partitions.len(), 20), partitions));
    sender.finish();
    sender
}

/// Polls until partition 0 has grown to `end`, and then gives up on the answer.
fn abandon_once_stored(sender: &mut Sender, topic: &Topic, end: i64) {
    until("the record to be stored", || {
        sender.poll(20);
        (topic.watermarks(0).1 == end).then_some(())
    });
    sender.producer.purge();
    sender.poll(0);
    let outcome = sender.ledger.outcomes.last().unwrap();
    assert!(matches!(outcome, Some(Outcome::PossiblyStored(_))), "{outcome:?}");
}

fn epochs(topic: &Topic, partition: i32) -> Vec<i16> {
    topic.stored_batches(partition).iter().map(|batch| batch.producer_epoch).collect()
}

#[test]
fn the_blocks_of_a_batch_that_expired_half_written_do_not_reach_its_topic() {
    let (mock, proxy) = (Mock::new(1), Proxy::default());
    mock.server.with(|cluster| _ = cluster.create_topic("other", 1));
    let config = config(&mock.topic).resolver(proxy.resolver()).socket_send_buffer_bytes(4_096);
    let mut sender = established(config.delivery_timeout_ms(5_000), &mock.topic, 0..1);
    let other = sender.producer.topic("other").unwrap();
    sender.producer.partition_count(other, PATIENCE_MS).unwrap();

    proxy.set(Link::Stalled);
    sender.send(&[Message::new(vec![b'a'; 900_000])]);
    sender.try_flush(PATIENCE_MS).unwrap();
    assert!((10_000..900_000).contains(&sender.producer.stats().bytes_sent), "{:?}", sender.producer.stats());
    assert!(matches!(sender.ledger.failures()[..], [(1, Outcome::NotStored(why))] if why.timed_out));

    // The same size takes the same blocks, and would complete the request that was begun.
    let value = vec![b'b'; 900_000];
    sender.producer.produce(Record::to(other).value(&value)).unwrap();
    proxy.set(Link::Clear);
    sender.producer.flush(PATIENCE_MS, |report| assert_eq!(report.outcome.failure(), None)).unwrap();
    assert_same(&read(crate::clients::config(&mock.topic), &mock.topic), &sender.ledger.stored());
    let found = mock.server.with(|cluster| cluster.partition("other", 0).records());
    assert!(found.len() == 1 && found[0].value == Some(value));
}

#[test]
fn a_record_that_times_out_unanswered_is_possibly_stored_and_comes_back() {
    let mock = Mock::new(1);
    let mut sender = established(config(&mock.topic).delivery_timeout_ms(5_000), &mock.topic, 0..1);
    mock.server.with(|cluster| cluster.inject(Api::Produce, Fault::Hang));
    sender.send(&dealt(numbered(1..2, 20), 0..1));
    sender.try_flush(PATIENCE_MS).unwrap();
    assert!(matches!(sender.ledger.failures()[..], [(1, Outcome::PossiblyStored(why))] if why.timed_out));
    assert_same(&sender.ledger.returned, &sender.ledger.accepted[1..]);

    // Under the old sequence, the broker would take this for a repeat and drop it.
    sender.send(&numbered(2..3, 20));
    sender.try_flush(PATIENCE_MS).unwrap();
    assert_eq!(offsets(&sender.ledger.stored()), [0, 2]);
    assert_same(&contents(&read(config(&mock.topic), &mock.topic)), &numbered(0..3, 20));
}

#[test]
fn a_broker_that_refuses_a_forgotten_producer_gets_a_new_epoch() {
    let mock = Mock::new(1);
    let mut sender = established(config(&mock.topic).batch_records(1), &mock.topic, 0..1);
    mock.server.with(|cluster| cluster.options.refuses_unknown_producers = true);
    mock.partition(0, |partition| partition.forget_producers());
    sender.send(&numbered(1..8, 20));
    assert_same(&sender.finish(), &read(config(&mock.topic), &mock.topic));
    assert_eq!(epochs(&mock.topic, 0), [0, 1, 1, 1, 1, 1, 1, 1]);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_producer_goes_on_when_kafka_has_no_trace_of_it() {
    let topic = Cluster::main().topic_with("forgotten", 1, 1, &[]);
    let mut sender = established(config(&topic).batch_records(1), &topic, 0..1);
    // A new replica learns of producers only from the records that it copies.
    topic.delete_records(0, 1);
    topic.move_partition(0, topic.leaders()[0] % 3 + 1);
    sender.send(&numbered(1..8, 20));
    assert_same(&sender.finish()[1..], &kcat::read(&topic, &[]));
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_new_epoch_in_one_partition_does_not_disturb_the_others() {
    let (topic, proxy) = (Cluster::auto().topic("bump", 3), Proxy::default());
    let mut sender = established(config(&topic).resolver(proxy.resolver()), &topic, 0..3);
    proxy.set(Link::OneWay);
    sender.send(&dealt(numbered(3..4, 20), 0..1));
    abandon_once_stored(&mut sender, &topic, 2);
    proxy.set(Link::Clear);

    sender.send(&dealt(numbered(4..34, 20), 0..3));
    sender.try_flush(PATIENCE_MS).unwrap();
    assert_eq!(sender.ledger.failures().len(), 1);
    let mut found = kcat::read(&topic, &[]);
    assert_same(&[found.remove(1).content()], &numbered(3..4, 20));
    assert_same(&found, &by_partition(sender.ledger.stored()));
    assert_eq!(epochs(&topic, 0).last(), Some(&1));
}

#[test]
fn a_producer_that_runs_out_of_epochs_takes_a_new_id() {
    let mock = Mock::new(1);
    mock.server.with(|cluster| cluster.set_producer_epoch(i16::MAX - 1));
    let mut sender = established(config(&mock.topic), &mock.topic, 0..1);
    mock.server.with(|cluster| cluster.set_producer_epoch(0));
    for number in 1..3 {
        mock.server.with(|cluster| cluster.inject(Api::Produce, Fault::Hang));
        sender.send(&numbered(number..number + 1, 20));
        abandon_once_stored(&mut sender, &mock.topic, number as i64 + 1);
    }
    sender.send(&numbered(3..4, 20));
    sender.try_flush(PATIENCE_MS).unwrap();
    assert_eq!(offsets(&sender.ledger.stored()), [0, 3]);
    assert_eq!(epochs(&mock.topic, 0), [i16::MAX - 1, i16::MAX - 1, i16::MAX, 0]);
    assert_eq!(mock.server.with(|cluster| cluster.requests(Api::InitProducerId)), 2);
}

#[test]
fn batches_in_flight_at_a_change_of_leader_are_retried_unchanged() {
    let deposed = ErrorCode::NOT_LEADER_OR_FOLLOWER;
    // After a refusal, the batches behind it are told that their sequences are out of order.
    for fault in [Fault::Refuse(deposed), Fault::FailAfterwards(deposed), Fault::DropReply] {
        let mock = Mock::new(1);
        let mut sender = established(config(&mock.topic).batch_records(1), &mock.topic, 0..1);
        mock.server.with(|cluster| cluster.inject(Api::Produce, fault));
        sender.send(&numbered(1..12, 20));
        until("the fault", || {
            sender.poll(0);
            mock.server.with(|cluster| cluster.requests(Api::Produce) > 1).then_some(())
        });
        mock.partition(0, |partition| partition.elect(2));
        assert_same(&sender.finish(), &read(config(&mock.topic), &mock.topic));
        assert_eq!(epochs(&mock.topic, 0), [0; 12], "{fault:?}");
    }
}

#[test]
fn the_reports_of_stored_records_carry_them_on_request_with_every_codec() {
    let (values, headers) = (numbered(0..3_000, 300), [Header::new("unit", "bar")]);
    for (codec, name) in CODECS {
        let mock = Mock::new(1);
        let config = config(&mock.topic).compression(codec).report_records(true).batch_bytes(50_000);
        let Sender { mut producer, topic, .. } = Sender::connected(config, &mock.topic);
        let record = |index: usize| {
            let record = Record::to(topic).value(values[index].value.as_ref().unwrap()).headers(&headers);
            record.partition(0).timestamp_ms(TIMESTAMP_MS + index as i64).token(index as u64)
        };
        (0..values.len()).for_each(|index| producer.produce(record(index)).unwrap());
        let mut indexes = 0..values.len();
        let flushed = producer.flush(PATIENCE_MS, |report| {
            let index = indexes.next().unwrap();
            let (found, sent) = (report.record.unwrap(), record(index));
            assert_eq!(report.outcome, Outcome::Stored { partition: 0, offset: index as i64 });
            assert_eq!((found.key, found.value, found.token), (None, sent.value, sent.token), "{name}");
            assert_eq!((found.partition, found.timestamp_ms), (sent.partition, sent.timestamp_ms));
            assert!(found.headers.iter().eq(headers));
        });
        flushed.unwrap();
        let stats = producer.stats();
        assert_eq!((indexes.len(), stats.queued_bytes), (0, 0));
        assert_eq!(stats.bytes_sent < 500_000, name != "none", "{name}: {stats:?}");
    }
}

#[test]
fn a_batch_that_was_stored_before_the_topics_limit_was_lowered_is_not_repeated_in_pieces() {
    let mock = Mock::new(1);
    let mut sender = established(config(&mock.topic).retry_backoff_ms(1_000), &mock.topic, 0..1);
    let timed_out = Fault::FailAfterwards(ErrorCode::REQUEST_TIMED_OUT);
    mock.server.with(|cluster| cluster.inject(Api::Produce, timed_out));
    sender.send(&numbered(1..11, 50));
    until("the first attempt", || {
        sender.poll(5);
        (mock.partition(0, |partition| partition.end_offset()) == 11).then_some(())
    });
    mock.server.with(|cluster| cluster.topic(mock.topic.name()).unwrap().max_message_bytes = 400);
    sender.send(&numbered(11..12, 50));
    sender.try_flush(PATIENCE_MS).unwrap();
    assert!(
        sender.ledger.failures().iter().all(|(_, outcome)| matches!(outcome, Outcome::PossiblyStored(_)))
    );
    assert_same(&contents(&read(config(&mock.topic), &mock.topic))[1..], &numbered(1..12, 50));
}

#[test]
fn throttling_by_policy_violation_is_waited_out() {
    let mock = Mock::new(1);
    let throttled = Fault::Refuse(ErrorCode::POLICY_VIOLATION);
    mock.server.with(|cluster| (0..3).for_each(|_| cluster.inject(Api::Produce, throttled)));
    let written = write(config(&mock.topic), &mock.topic, &numbered(0..10, 20));
    assert_same(&read(config(&mock.topic), &mock.topic), &written);
}

#[test]
fn a_fenced_producer_takes_a_new_id_and_not_the_next_epoch() {
    let mock = Mock::new(1);
    let mut sender = established(config(&mock.topic), &mock.topic, 0..1);
    mock.server
        .with(|cluster| cluster.inject(Api::Produce, Fault::Refuse(ErrorCode::INVALID_PRODUCER_EPOCH)));
    sender.send(&numbered(1..2, 20));
    assert_same(&sender.finish(), &read(config(&mock.topic), &mock.topic));
    assert_eq!(epochs(&mock.topic, 0), [0, 0]);
    assert_eq!(mock.server.with(|cluster| cluster.requests(Api::InitProducerId)), 2);
}

#[test]
fn a_cluster_that_gives_no_producer_id_names_the_remedy_or_is_written_without() {
    let withhold: [fn(&mut pollka::mock::Cluster); 2] = [
        |cluster| cluster.limit_version(Api::InitProducerId, -1),
        |cluster| {
            let refusal = Fault::Refuse(ErrorCode::CLUSTER_AUTHORIZATION_FAILED);
            (0..10).for_each(|_| cluster.inject(Api::InitProducerId, refusal));
        },
    ];
    for withhold in withhold {
        let mock = Mock::new(1);
        mock.server.with(withhold);
        assert_needs_no_idempotence(&mock.topic);
    }
}

#[test]
fn a_poll_that_leaves_the_sockets_alone_has_the_outer_loop_come_back_at_once() {
    let mock = Mock::new(1);
    let mut sender = established(config(&mock.topic).linger_ms(60_000), &mock.topic, 0..1);
    let (producer, mut skipped) = (&mut sender.producer, 0);
    let topic = producer.topic(mock.topic.name()).unwrap();
    for _ in 0..1_000 {
        producer.produce(Record::to(topic).value("v")).unwrap();
        producer.poll(0, |_| {}).unwrap();
        skipped += usize::from(producer.watch().timeout_ms == Some(0));
        producer.poll(0, |_| {}).unwrap();
        assert_ne!(producer.watch().timeout_ms, Some(0));
    }
    assert!(skipped > 0);
}

#[test]
fn a_poll_after_each_record_sends_what_is_due_and_brings_the_reports() {
    let mock = Mock::new(1);
    let mut sender = established(config(&mock.topic).linger_ms(0), &mock.topic, 0..1);
    let producer = &mut sender.producer;
    let topic = producer.topic(mock.topic.name()).unwrap();
    for _ in 0..200 {
        let before = producer.stats().batches;
        producer.produce(Record::to(topic).value("v")).unwrap();
        producer.poll(0, |_| {}).unwrap();
        assert_eq!(producer.stats().batches, before + 1);
        producer.flush(PATIENCE_MS, |_| {}).unwrap();
    }

    // Nothing is due for a minute here, and only the answer to the first batch can end the loop.
    let mut sender = established(config(&mock.topic).linger_ms(60_000), &mock.topic, 0..1);
    let producer = &mut sender.producer;
    let record = Record::to(producer.topic(mock.topic.name()).unwrap());
    producer.produce(record).unwrap();
    producer.end_linger();
    until("the first report", || {
        producer.produce(record).unwrap();
        (producer.poll(0, |_| {}).unwrap() > 0).then_some(())
    });
}

#[test]
fn a_default_queue_grows_for_many_partitions_and_keeps_the_records_that_waited_for_them() {
    for (partitions, budget_bytes, grows) in
        [(24, None, false), (1_000, None, true), (1_000, Some(4 << 20), false)]
    {
        let mock = Mock::new(partitions);
        let config = budget_bytes.into_iter().fold(Config::new(&mock.server.bootstrap()), Config::memory);
        let mut sender = Sender::new(config, mock.topic.name());
        let before = sender.producer.stats().queue_capacity_bytes;
        sender.send(
            &numbered(0..2_000, 100).into_iter().map(|message| message.with_partition(7)).collect::<Vec<_>>(),
        );
        assert_same(&sender.finish(), &kcat::read(&mock.topic, &[]));
        assert_eq!(sender.producer.stats().queue_capacity_bytes > 2 * before, grows, "{partitions}");
    }
}
