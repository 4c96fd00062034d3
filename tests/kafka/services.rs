//! Clusters and links that take less than a current Kafka nearby does.

use std::time::Duration;

use pollka::Config;

use crate::clients::*;
use crate::data::*;
use crate::support::{Cluster, OwnCluster, Shape, SlowLink};

/// Azure Event Hubs closes the connection above this.
const EVENT_HUBS_REQUEST_BYTES: usize = 1_046_528;

#[test]
fn a_request_stays_within_message_max_bytes() {
    for (limit, max_request_bytes) in [(None, EVENT_HUBS_REQUEST_BYTES), (Some(50_000), 50_000)] {
        let topic = Cluster::auto().topic("request-size", 12);
        let shape = Shape { max_request_bytes: Some(max_request_bytes), ..Shape::default() };
        let link = SlowLink::before(topic.cluster(), shape);
        let config = Config::new(&link.address).linger_ms(HOUR_MS).memory(16 << 20);
        let mut sender = Sender::connected(limit.into_iter().fold(config, Config::max_record_bytes), &topic);
        // By the second round the producer knows that the link is fast.
        for _ in 0..2 {
            sender.send(&dealt(numbered(0..600, 10_000), 0..12));
            sender.finish();
        }
        assert_eq!(sender.producer.stats().retries, 0);
    }
}

#[test]
fn the_defaults_are_inside_the_limits_of_event_hubs() {
    let default = |name| Config::default().get(name).unwrap().unwrap().parse::<u32>().unwrap();
    assert!(default("request.timeout.ms") > 20_000);
    assert!(default("connections.max.idle.ms") < 240_000 && default("metadata.max.age.ms") < 240_000);
}

#[test]
fn a_topic_in_an_old_message_format_names_the_remedy_or_is_written_without_idempotence() {
    // From protocol 3.0 on, a broker ignores a topic's format.
    let cluster = OwnCluster::zookeeper(&["inter.broker.protocol.version=2.8"]);
    let topic = cluster.handle().topic_with("format", 1, 1, &[("message.format.version", "0.10.2")]);
    assert_needs_no_idempotence(&topic);
}

#[test]
fn a_full_queue_behind_a_slow_link_is_still_sent_in_whole_batches() {
    for budget_kib in [64, 256] {
        let topic = Cluster::auto().topic("full-and-slow", 3);
        let shape = Shape { kbit: Some(256), round_trip: Duration::from_millis(200), ..Shape::default() };
        let link = SlowLink::before(topic.cluster(), shape);
        let mut sender = Sender::new(Config::new(&link.address).memory(budget_kib << 10), topic.name());
        sender.send(&numbered(0..4_000, 30));
        sender.finish();
        assert!(sender.producer.stats().batches < 200, "{:?}", sender.producer.stats());
    }
}
