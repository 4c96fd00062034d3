//! With every broker dead or silent, calls return by their timeouts and the thread sleeps meanwhile.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use pollka::core::{self, Now};
use pollka::mock::{self, MemoryNetwork};
use pollka::{Config, Record};
use rustix::time::{ClockId, clock_gettime};

use crate::clients::*;
use crate::data::*;
use crate::mock::Mock;
use crate::support::{Cluster, Link, Proxy, Topic};

const TIMEOUT_MS: u32 = 1_500;

/// The CPU time that this thread has used, and how often it has gone to sleep. Load changes neither.
fn effort() -> (Duration, u64) {
    let status = fs::read_to_string("/proc/thread-self/status").unwrap();
    let sleeps = status.split_once("\nvoluntary_ctxt_switches:").unwrap().1.split_whitespace().next();
    (clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap(), sleeps.unwrap().parse().unwrap())
}

#[track_caller]
fn idly<T>(call: impl FnOnce() -> T) -> T {
    let (start, before) = (Instant::now(), effort());
    let result = promptly(call);
    let (cpu, sleeps) = (effort().0 - before.0, effort().1 - before.1);
    assert!(start.elapsed().as_millis() >= TIMEOUT_MS.into(), "it returned early");
    assert!(cpu < Duration::from_millis(50) && sleeps < 75, "{cpu:?} of CPU, {sleeps} wake-ups");
    result
}

/// Tries clients that were at work when the outage began, and ones that start during it.
fn assert_clients_idle(config: Config, topic: &Topic, begin_outage: impl FnOnce()) {
    let mut sender = Sender::connected(config.clone(), topic);
    let mut reader = consumer(config.clone(), topic);
    sender.send(&dealt(numbered(0..3, 20), 0..3));
    assert_same(&by_partition(sender.finish()), &by_partition(take(&mut reader, 3)));
    begin_outage();

    let mut late_reader = pollka::Consumer::new(config.clone()).unwrap();
    late_reader.assign(topic.name(), 0, pollka::Offset::Beginning).unwrap();
    for mut reader in [reader, late_reader] {
        assert!(idly(|| reader.poll(TIMEOUT_MS)).unwrap().is_none());
        promptly(|| reader.close(TIMEOUT_MS)).unwrap();
    }
    for mut sender in [sender, Sender::new(config, topic.name())] {
        sender.send(&dealt(numbered(3..6, 20), 0..3));
        assert_eq!(idly(|| sender.poll(TIMEOUT_MS)), 0);
        assert!(idly(|| sender.try_flush(TIMEOUT_MS)).unwrap_err().timed_out());
        let Sender { producer, mut ledger, .. } = sender;
        assert!(idly(|| producer.close(TIMEOUT_MS, |report| ledger.note(report))).unwrap_err().timed_out());
        assert_eq!(ledger.failures().len(), 3);
    }
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn clients_idle_and_keep_their_timeouts_while_every_broker_refuses_connections() {
    // The port of a connected socket refuses, and unlike a closed one, no other test can take it.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (topic, proxy) = (Cluster::main().topic("dead", 3), Proxy::default());
    let (refusing, forward) = (holder.local_addr().unwrap(), proxy.resolver());
    let is_dead = Arc::new(AtomicBool::new(false));
    let seen_dead = is_dead.clone();
    let lookup = move |host: &str, port| match seen_dead.load(Ordering::SeqCst) {
        true => Ok(vec![refusing]),
        false => forward(host, port),
    };
    assert_clients_idle(config(&topic).resolver(lookup), &topic, || {
        is_dead.store(true, Ordering::SeqCst);
        drop(proxy);
    });
}

#[test]
fn clients_idle_and_keep_their_timeouts_while_every_broker_hangs_up() {
    let mock = Mock::new(3);
    let stop_all = || mock.server.with(|cluster| cluster.broker_ids().for_each(|id| cluster.stop_broker(id)));
    assert_clients_idle(config(&mock.topic), &mock.topic, stop_all);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn clients_idle_and_keep_their_timeouts_while_every_broker_is_silent() {
    let (topic, proxy) = (Cluster::main().topic("silent", 3), Proxy::default());
    // Short enough that connections time out and are replaced during the calls.
    let config = config(&topic).socket_timeout_ms(1_000).connect_timeout_ms(1_000).request_timeout_ms(1_000);
    let config = config.fetch_wait_ms(200).resolver(proxy.resolver());
    assert_clients_idle(config, &topic, || proxy.set(Link::BlackHole));
}

#[test]
fn a_step_of_the_wall_clock_moves_no_deadline() {
    let mut producer = core::Producer::new(&Config::new("void:9092").delivery_timeout_ms(5_000), 1).unwrap();
    let (topic, mut now) = (producer.topic("steps").unwrap(), core::Instant::from_millis(1_000));
    let mut void = MemoryNetwork::new(mock::Cluster::new(0));
    let set_ms = 1_800_000_000_000;
    // A clock that loses its time is not believed.
    for (stepped_ms, stamp_ms) in [(set_ms, set_ms), (0, set_ms), (2 * set_ms, 2 * set_ms)] {
        let start = now;
        for unix_ms in [set_ms, stepped_ms] {
            producer.produce(Record::to(topic).value("v"), Now { instant: now, unix_ms }).unwrap();
        }
        until("the delivery timeout", || {
            now = now.max(producer.deadline().expect("a deadline"));
            producer.drive(&mut void, now);
            producer.has_reports().then_some(())
        });
        assert_eq!(now.millis_since(start), 5_000);
        for expected in [set_ms, stamp_ms] {
            assert_eq!(producer.next_report().unwrap().record.unwrap().timestamp_ms, Some(expected));
        }
    }
}

#[test]
fn a_client_is_offline_only_while_every_broker_and_address_has_failed() {
    let mut network = MemoryNetwork::new(mock::Cluster::new(2));
    network.cluster.create_topic("links", 1);
    let mut producer = core::Producer::new(&Config::new("gone:9092,broker-2:9092"), 1).unwrap();
    let (topic, mut now_ms) = (producer.topic("links").unwrap(), 0);
    // What `is_offline` says at each turn, while one more record tries to get through.
    let mut observe = |network: &mut MemoryNetwork| {
        let instant = core::Instant::from_millis(now_ms);
        producer.produce(Record::to(topic).value("v"), Now { instant, unix_ms: TIMESTAMP_MS }).unwrap();
        let turn = |_| {
            now_ms += 100;
            producer.drive(network, core::Instant::from_millis(now_ms));
            network.cluster.advance(now_ms);
            producer.stats(instant).is_offline
        };
        (0..600).map(turn).collect::<Vec<_>>()
    };
    assert!(!observe(&mut network).contains(&true));
    network.cluster.stop_broker(1);
    assert!(!observe(&mut network).contains(&true));
    network.cluster.stop_broker(2);
    assert_eq!(observe(&mut network).last(), Some(&true));
    (1..=2).for_each(|broker| network.cluster.start_broker(broker));
    assert_eq!(observe(&mut network).last(), Some(&false));
    assert_eq!(network.cluster.partition("links", 0).end_offset(), 4);
}
