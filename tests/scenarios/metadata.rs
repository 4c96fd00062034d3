//! Topics and logs that are not what they were.

use std::iter;

use pollka::{Consumer, ErrorKind, Event, Offset, OffsetReset, Outcome};

use crate::clients::*;
use crate::data::*;
use crate::mock::Mock;
use crate::support::Cluster;

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_topic_created_again_is_believed_though_its_leader_epoch_is_lower() {
    let topic = Cluster::main().topic_with("epochs", 1, 1, &[]);
    (0..2).for_each(|_| topic.move_partition(0, topic.leaders()[0] % 3 + 1));
    let mut sender = Sender::connected(config(&topic), &topic);
    sender.send(&numbered(0..5, 20));
    let mut reader = consumer(config(&topic), &topic);
    assert_same(&take(&mut reader, sender.finish().len()), &sender.ledger.stored());

    topic.delete();
    topic.create(1, 1, &[]);
    sender.send(&numbered(5..15, 20));
    let written = sender.finish().split_off(5);
    assert_eq!(offsets(&written), Vec::from_iter(0..10));
    assert_eq!(reader.poll(PATIENCE_MS).unwrap_err().kind(), ErrorKind::TopicRecreated);
    reader.seek(topic.name(), 0, Offset::Beginning).unwrap();
    assert_same(&take(&mut reader, 10), &written);
}

#[test]
fn an_unclean_election_is_reported_whether_the_new_log_is_shorter_or_longer() {
    for added in [2, 10] {
        let mock = Mock::new(1);
        let topic = &mock.topic;
        write(config(topic).batch_records(2), topic, &numbered(0..10, 20));
        let mut strict = consumer(config(topic), topic);
        let mut resetting = consumer(config(topic).offset_reset(OffsetReset::Earliest), topic);
        assert_eq!(take(&mut strict, 10), take(&mut resetting, 10));

        mock.partition(0, |partition| partition.elect_unclean(2, 6));
        let written = write(config(topic), topic, &numbered(100..100 + added, 20));
        let truncated = ErrorKind::Truncated { end_offset: 6 };
        assert_eq!(strict.poll(PATIENCE_MS).unwrap_err().kind(), truncated);
        strict.seek(topic.name(), 0, Offset::At(6)).unwrap();
        assert_same(&take(&mut strict, added), &written);
        assert_same(&take(&mut resetting, added), &written);
        let mut events = iter::from_fn(|| resetting.next_event());
        assert!(events.any(|event| matches!(event, Event::Error(why) if why.kind() == truncated)));
    }
}

#[test]
fn a_topic_with_no_partitions_is_named_and_works_once_it_has_some() {
    let mock = Mock::new(0);
    let (config, name) = (config(&mock.topic).topic_wait_ms(200), mock.topic.name());
    let mut reader = Consumer::new(config.clone()).unwrap();
    assert_eq!(reader.partition_count(name, PATIENCE_MS).unwrap_err().kind(), ErrorKind::NoPartitions);
    reader.assign(name, 0, Offset::Beginning).unwrap();
    assert_eq!(reader.poll(PATIENCE_MS).unwrap_err().kind(), ErrorKind::NoPartitions);

    let mut sender = Sender::new(config, name);
    sender.send(&[keyed(numbered(0..1, 20)), numbered(1..2, 20)].concat());
    sender.try_flush(PATIENCE_MS).unwrap();
    for outcome in sender.ledger.outcomes.iter().flatten() {
        assert!(
            matches!(outcome, Outcome::NotStored(why) if why.kind == ErrorKind::NoPartitions),
            "{outcome}"
        );
    }

    mock.server.with(|cluster| _ = cluster.create_topic(name, 1));
    sender.send(&numbered(2..4, 20));
    sender.try_flush(PATIENCE_MS).unwrap();
    assert_eq!(offsets(&sender.ledger.stored()), [0, 1]);
    assert_same(&take(&mut reader, 2), &sender.ledger.stored());
}
