//! When a broker refuses a batch, only the records at fault fail, and the rest keep their order.

use pollka::{Acks, Compression, ErrorCode, ErrorKind, Outcome};

use crate::clients::*;
use crate::data::*;
use crate::support::{Cluster, Message, Properties, Shape, SlowLink, kcat};

fn assert_only_culprits_fail(configs: Properties, culprit: &Message, code: ErrorCode) {
    const CULPRITS: [usize; 5] = [0, 77, 78, 250, 399];
    let mut messages = dealt(keyed(numbered(0..400, 200)), 0..1);
    CULPRITS.iter().for_each(|&index| messages[index] = culprit.clone().with_partition(0));
    for (cluster, codec, acks) in [
        (Cluster::auto(), Compression::None, Acks::All),
        (Cluster::auto(), Compression::Lz4, Acks::Leader),
        (Cluster::old(), Compression::Zstd, Acks::All),
    ] {
        let topic = cluster.topic_with("refused", 1, 1, configs);
        let settings = config(&topic).compression(codec).acks(acks).batch_records(60);
        let mut sender = Sender::connected(settings, &topic);
        sender.send(&messages);
        sender.try_flush(PATIENCE_MS).unwrap();
        let failures = sender.ledger.failures();
        assert_eq!(failures.iter().map(|(index, _)| *index).collect::<Vec<_>>(), CULPRITS, "{codec:?}");
        for (_, outcome) in failures {
            assert!(
                matches!(outcome, Outcome::NotStored(why) if why.kind == ErrorKind::Broker(code)),
                "{outcome}"
            );
        }
        assert_same(&sender.ledger.returned, &CULPRITS.map(|index| sender.ledger.accepted[index].clone()));
        assert_same(&read(config(&topic), &topic), &sender.ledger.stored());
    }
}

#[test]
fn only_records_over_the_topics_size_limit_fail() {
    let large = Message::new([noise(1, 6_000), vec![0; 6_000]].concat());
    assert_only_culprits_fail(&[("max.message.bytes", "5000")], &large, ErrorCode::MESSAGE_TOO_LARGE);
}

#[test]
fn only_records_without_a_key_fail_in_a_compacted_topic() {
    let keyless = Message::new([b'k'; 500]);
    assert_only_culprits_fail(&[("cleanup.policy", "compact")], &keyless, ErrorCode::INVALID_RECORD);
}

#[test]
fn only_records_from_the_far_future_fail() {
    let early = Message::new([b't'; 500]).with_timestamp(100 * TIMESTAMP_MS);
    let configs = [("message.timestamp.after.max.ms", "3600000")];
    assert_only_culprits_fail(&configs, &early, ErrorCode::INVALID_TIMESTAMP);
}

#[test]
fn a_full_queue_is_split_to_suit_a_topic_with_a_small_limit() {
    let topic = Cluster::auto().topic_with("split", 3, 1, &[("max.message.bytes", "2000")]);
    let written = write(config(&topic).memory(256 << 10), &topic, &keyed(numbered(0..4_000, 100)));
    assert_same(&read(config(&topic), &topic), &by_partition(written));
}

#[test]
fn a_lost_first_attempt_costs_no_innocent_record() {
    for cluster in [Cluster::auto(), Cluster::old()] {
        let topic = cluster.topic_with("lost-first", 1, 1, &[("max.message.bytes", "20000")]);
        let link = SlowLink::before(cluster, Shape { dropped_produces: 1, ..Shape::default() });
        let mut messages = numbered(0..2_000, 100);
        messages[1_500] = Message::new(noise(1, 30_000));
        let mut sender = Sender::connected(pollka::Config::new(&link.address).linger_ms(HOUR_MS), &topic);
        sender.send(&messages);
        sender.try_flush(PATIENCE_MS).unwrap();
        let too_large = ErrorKind::Broker(ErrorCode::MESSAGE_TOO_LARGE);
        let failures = sender.ledger.failures();
        assert!(
            matches!(failures[..], [(1_500, Outcome::NotStored(why))] if why.kind == too_large),
            "{failures:?}"
        );
        assert_same(&kcat::read(&topic, &[]), &sender.ledger.stored());
    }
}

#[test]
fn compressed_records_that_time_out_come_back_whole() {
    let topic = Cluster::main().topic("vanishing", 1);
    let mut senders = CODECS.map(|(codec, _)| {
        let config = config(&topic).compression(codec).delivery_timeout_ms(5_000);
        let mut sender = Sender::connected(config, &topic);
        sender.send(&dealt(numbered(0..1, 20), 0..1));
        sender.finish();
        sender
    });
    // Each batch is compressed and sent, and then waits for the topic to come back.
    topic.delete();
    let messages = dealt([edge_cases(), numbered(0..500, 200)].concat(), 0..1);
    for sender in &mut senders {
        let requests = sender.producer.stats().requests;
        sender.send(&messages);
        until("the batch to be sent", || {
            sender.poll(20);
            (sender.producer.stats().requests > requests).then_some(())
        });
    }
    for mut sender in senders {
        sender.try_flush(PATIENCE_MS).unwrap();
        assert_same(&sender.ledger.returned, &sender.ledger.accepted[1..]);
        assert!(sender.ledger.failures().iter().all(|(_, outcome)| outcome.failure().unwrap().timed_out));
    }
}
