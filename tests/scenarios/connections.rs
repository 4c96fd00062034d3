//! Brokers of other versions, links that go quiet, and addresses that change.

use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use pollka::mock::Api;
use pollka::{Config, Consumer};

use crate::clients::*;
use crate::data::*;
use crate::mock::Mock;
use crate::support::{Cluster, Link, Proxy, kcat};

#[track_caller]
fn assert_carries(sender: &mut Sender, reader: &mut Consumer) {
    let count = sender.ledger.accepted.len();
    sender.send(&dealt(numbered(count..count + 9, 20), 0..3));
    let written = sender.finish().split_off(count);
    assert_same(&by_partition(take(reader, 9)), &by_partition(written));
}

#[test]
fn a_refused_api_versions_request_is_repeated_at_the_version_offered() {
    for version in 0..3 {
        let mock = Mock::new(3);
        mock.server.with(|cluster| cluster.limit_version(Api::ApiVersions, version));
        let mut sender = Sender::connected(config(&mock.topic), &mock.topic);
        assert_carries(&mut sender, &mut consumer(config(&mock.topic), &mock.topic));
    }
}

#[test]
fn unknown_tagged_fields_are_skipped() {
    let mock = Mock::new(3);
    mock.server.with(|cluster| cluster.options.adds_unknown_tags = true);
    let mut sender = Sender::connected(config(&mock.topic), &mock.topic);
    assert_carries(&mut sender, &mut consumer(config(&mock.topic), &mock.topic));
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn connections_that_a_middlebox_dropped_in_silence_are_replaced() {
    let (topic, proxy) = (Cluster::main().topic("middlebox", 3), Proxy::default());
    let config = config(&topic).resolver(proxy.resolver()).socket_timeout_ms(500).fetch_wait_ms(200);
    let mut sender = Sender::connected(config.clone().request_timeout_ms(1_000), &topic);
    let mut reader = consumer(config, &topic);
    assert_carries(&mut sender, &mut reader);
    assert!(proxy.forget() >= 2);
    assert_carries(&mut sender, &mut reader);
    assert_same(&kcat::read(&topic, &[]), &by_partition(sender.finish()));
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_batch_whose_answer_was_swallowed_is_stored_once() {
    let (topic, proxy) = (Cluster::auto().topic("swallowed", 1), Proxy::default());
    let config = config(&topic).resolver(proxy.resolver()).socket_timeout_ms(500).request_timeout_ms(1_000);
    let mut sender = Sender::connected(config, &topic);
    sender.send(&numbered(0..1, 20));
    sender.finish();
    proxy.set(Link::OneWay);
    sender.send(&numbered(1..2, 20));
    until("the record to be stored", || {
        assert_eq!(sender.poll(20), 0);
        (topic.watermarks(0).1 == 2).then_some(())
    });
    proxy.set(Link::Clear);
    assert_same(&sender.finish(), &kcat::read(&topic, &[]));
    assert!(sender.producer.stats().retries > 0);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn names_are_looked_up_again_when_every_broker_has_moved() {
    let topic = Cluster::main().topic("moved", 3);
    let (old, new) = (Proxy::default(), Proxy::default());
    let lookup = Arc::new(Mutex::new(old.resolver()));
    let current = lookup.clone();
    let config = config(&topic).resolver(move |host, port| current.lock().unwrap()(host, port));
    let (mut sender, mut reader) = (Sender::connected(config.clone(), &topic), consumer(config, &topic));
    assert_carries(&mut sender, &mut reader);
    *lookup.lock().unwrap() = new.resolver();
    drop(old);
    assert_carries(&mut sender, &mut reader);
    assert!(new.cut() >= 2);
}

#[test]
fn clients_return_to_the_bootstrap_list_when_every_broker_has_a_new_name() {
    let (mock, live_name) = (Mock::new(3), Arc::new(Mutex::new("")));
    let rename = |name| {
        *live_name.lock().unwrap() = name;
        mock.server.with(|cluster| {
            for broker in cluster.broker_ids() {
                cluster.stop_broker(broker);
                cluster.advertise(broker, name, cluster.address(broker).1);
                cluster.start_broker(broker);
            }
        });
    };
    let known = live_name.clone();
    let config =
        Config::new(&mock.server.bootstrap().replace("127.0.0.1", "seed")).resolver(move |host, port| {
            let exists = host == "seed" || host == *known.lock().unwrap();
            exists.then(|| vec![(Ipv4Addr::LOCALHOST, port).into()]).ok_or(io::ErrorKind::NotFound.into())
        });
    rename("old");
    let (mut sender, mut reader) =
        (Sender::connected(config.clone(), &mock.topic), consumer(config, &mock.topic));
    assert_carries(&mut sender, &mut reader);
    rename("new");
    assert_carries(&mut sender, &mut reader);
}
