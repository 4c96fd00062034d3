//! Clients inside an application's own loop: waiting, waking, events and counters.

use std::time::{Duration, Instant};
use std::{iter, thread};

use pollka::{Admin, Batch, Config, Consumer, Error, ErrorKind, Event, Producer, Waker};

use crate::clients::*;
use crate::data::*;
use crate::support::Cluster;

const _: () = {
    const fn assert_send<T: Send>() {}
    assert_send::<(Producer, Consumer, Admin, Batch, Waker, Config, Error)>();
};

#[test]
fn one_wait_serves_a_producer_and_a_consumer() {
    let topic = Cluster::main().topic("one-wait", 3);
    let mut sender = Sender::new(config(&topic), topic.name());
    let mut consumer = consumer(config(&topic), &topic);
    let mut found = Vec::new();
    for message in dealt(numbered(0..30, 20), 0..3) {
        sender.send(&[message]);
        until("the record and its report", || {
            let watches = [Some(sender.producer.watch()), None, Some(consumer.watch())];
            let [can_produce, ignored, can_consume] =
                promptly(|| pollka::wait(watches, PATIENCE_MS)).unwrap();
            assert!(!ignored);
            if can_produce {
                sender.poll(0);
            }
            if can_consume {
                found.extend(consumer.poll(0).unwrap().iter().flat_map(messages));
            }
            (found.len() == sender.ledger.accepted.len() && sender.producer.queued_records() == 0)
                .then_some(())
        });
    }
    assert_same(&found, &sender.finish());
}

#[test]
fn a_producer_has_a_timeout_only_while_it_has_work() {
    let topic = Cluster::auto().topic("idle", 1);
    let mut sender = Sender::connected(config(&topic).linger_ms(20_000), &topic);
    for _ in 0..2 {
        sender.poll(50);
        assert_eq!(sender.producer.watch().timeout_ms, None);
        assert_eq!(pollka::wait([Some(sender.producer.watch())], 50), Ok([false]));
        sender.send(&numbered(0..1, 20));
        assert!(matches!(sender.producer.watch().timeout_ms, Some(10_000..=20_000)));
        sender.finish();
    }
}

#[test]
fn an_idle_poll_lasts_as_long_as_its_timeout() {
    let topic = Cluster::auto().topic("quiet", 1);
    let mut consumer = consumer(config(&topic), &topic);
    park(&mut consumer);
    let (start, before) = (Instant::now(), consumer.stats());
    assert!(promptly(|| consumer.poll(200)).unwrap().is_none());
    assert!(start.elapsed() >= Duration::from_millis(200));
    assert_eq!(consumer.stats(), before);
}

fn woken<T>(waker: Waker, call: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        scope.spawn(move || {
            // Either order must work. The delay makes it likely that the call is asleep.
            thread::sleep(Duration::from_millis(50));
            waker.wake();
        });
        promptly(call)
    })
}

#[test]
fn a_waker_ends_each_kind_of_wait_from_another_thread() {
    let mut sender = Sender::new(Config::new(""), "offline");
    sender.send(&numbered(0..1, 20));
    assert_eq!(woken(sender.producer.waker(), || sender.poll(PATIENCE_MS)), 0);
    let error = woken(sender.producer.waker(), || sender.try_flush(PATIENCE_MS)).unwrap_err();
    assert_eq!((error.kind(), sender.producer.queued_records()), (ErrorKind::Interrupted, 1));

    let mut consumer = Consumer::new(Config::new("")).unwrap();
    assert!(woken(consumer.waker(), || consumer.poll(PATIENCE_MS)).unwrap().is_none());
    assert_eq!(woken(consumer.waker(), || pollka::wait([Some(consumer.watch())], PATIENCE_MS)), Ok([true]));

    let mut admin = Admin::new(Config::new("")).unwrap();
    let error = woken(admin.waker(), || admin.metadata(None, PATIENCE_MS)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Interrupted);
}

#[test]
fn a_wake_from_before_close_does_not_cost_the_queue() {
    let topic = Cluster::auto().topic("woken", 1);
    let mut producer = pollka::Producer::new(config(&topic)).unwrap();
    let handle = producer.topic(topic.name()).unwrap();
    producer.produce(pollka::Record::to(handle).value("last words")).unwrap();
    producer.waker().wake();
    let mut outcomes = Vec::new();
    producer.close(PATIENCE_MS, |report| outcomes.push(report.outcome)).unwrap();
    assert_eq!(outcomes, [pollka::Outcome::Stored { partition: 0, offset: 0 }]);
}

#[test]
fn events_and_counters_follow_a_record_out_and_back() {
    let topic = Cluster::auto().topic("counters", 1);
    let mut sender = Sender::new(config(&topic), topic.name());
    sender.send(&numbered(0..100, 100));
    let queued = sender.producer.stats();
    assert_eq!((queued.links_up, queued.queued_records, queued.bytes_sent), (0, 100, 0));
    assert!(queued.queued_bytes >= 10_000 && queued.oldest_age_ms.is_some(), "{queued:?}");

    sender.finish();
    let sent = sender.producer.stats();
    assert_eq!((sent.links_up, sent.connects, sent.records, sent.records_failed), (1, 1, 100, 0));
    assert_eq!((sent.queued_records, sent.queued_bytes, sent.oldest_age_ms), (0, 0, None));
    assert!(sent.bytes_sent > 10_000 && sent.requests >= 4, "{sent:?}");
    let events: Vec<_> = iter::from_fn(|| sender.producer.next_event()).collect();
    assert_eq!(events, [Event::LinkUp(topic.cluster().bootstrap().parse().unwrap())]);

    let mut consumer = consumer(config(&topic), &topic);
    take(&mut consumer, 100);
    let received = consumer.stats();
    assert!(
        received.records == 100 && received.links_up == 1 && received.bytes_received > 10_000,
        "{received:?}"
    );
}
