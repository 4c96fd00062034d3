//! Records out and back on Kafka 4 and Kafka 3, with topic auto-creation on and off.

use pollka::{Consumer, ErrorKind, Offset, Outcome};

use crate::clients::*;
use crate::data::*;
use crate::support::Cluster;

#[test]
fn every_codec_comes_back_identical_from_every_cluster() {
    for cluster in Cluster::all() {
        let topic = cluster.topic("round-trip", 3);
        let messages = [edge_cases(), keyed(numbered(0..5_000, 100))].concat();
        let written = CODECS.map(|(codec, _)| write(config(&topic).compression(codec), &topic, &messages));
        assert_same(&read(config(&topic), &topic), &by_partition(written.concat()));
    }
}

#[test]
fn a_producer_creates_its_topic_where_the_cluster_allows() {
    for cluster in [Cluster::auto(), Cluster::old_auto()] {
        let topic = cluster.absent_topic("created");
        assert!(!topic.exists());
        let mut sender = Sender::new(config(&topic), topic.name());
        sender.send(&keyed(numbered(0..100, 20)));
        let written = sender.finish();
        assert_same(&read(config(&topic), &topic), &written);
    }
}

#[test]
fn records_for_a_topic_that_is_not_created_fail_and_say_so() {
    for (cluster, may_create) in Cluster::all().into_iter().zip([true, false, true, false]) {
        let topic = cluster.absent_topic("missing");
        let config = config(&topic).allow_topic_creation(may_create).topic_wait_ms(200);
        let mut sender = Sender::new(config, topic.name());
        sender.send(&numbered(0..1, 20));
        sender.try_flush(PATIENCE_MS).unwrap();
        let outcome = sender.ledger.outcomes[0].unwrap();
        assert!(
            matches!(outcome, Outcome::NotStored(why) if why.kind == ErrorKind::UnknownTopic),
            "{outcome}"
        );
        assert!(outcome.to_string().contains("does not exist"), "{outcome}");
        assert!(!topic.exists());
    }
}

#[test]
fn a_consumer_never_creates_a_topic_and_reads_it_once_it_appears() {
    for cluster in Cluster::all() {
        let topic = cluster.absent_topic("awaited");
        let mut consumer = Consumer::new(config(&topic).topic_wait_ms(200)).unwrap();
        consumer.assign(topic.name(), 0, Offset::Beginning).unwrap();
        let error = consumer.poll(PATIENCE_MS).unwrap_err();
        assert_eq!((error.kind(), error.topic()), (ErrorKind::UnknownTopic, Some(topic.name())));
        assert!(!topic.exists());

        topic.create(1, 1, &[]);
        let written = write(config(&topic), &topic, &numbered(0..3, 20));
        assert_same(&take(&mut consumer, 3), &written);
    }
}
