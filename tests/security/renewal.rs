//! Sessions and tokens that end while a client is running.

use std::thread;
use std::time::{Duration, Instant, SystemTime};

use pollka::{Config, ErrorKind, Event, LoginError, ProduceError, Producer, Record, Report};

use crate::clients::{self, PATIENCE_MS, Sender, until};
use crate::setup::*;
use crate::support::secure::Listener;

fn assert_only_links_came_up(next_event: impl FnMut() -> Option<Event>) {
    for event in std::iter::from_fn(next_event) {
        assert!(matches!(event, Event::LinkUp(_)), "{event:?}");
    }
}

/// Small batches fill the pipeline, so that each login has to wait for requests in flight.
fn produce_for(duration: Duration, config: Config, topic: &str) -> u64 {
    let mut producer = Producer::new(with(config, &[("batch.size", "2000"), ("linger.ms", "0")])).unwrap();
    let (topic, start, mut sent) = (producer.topic(topic).unwrap(), Instant::now(), 0_u64);
    let check = |report: Report<'_>| assert_eq!(report.outcome.failure(), None);
    while start.elapsed() < duration {
        for _ in 0..200 {
            match producer.produce(Record::to(topic).key(&sent.to_be_bytes()).value(&[7; 100])) {
                Err(ProduceError::QueueFull) => break,
                accepted => accepted.unwrap(),
            }
            sent += 1;
        }
        let round = Instant::now();
        while round.elapsed() < Duration::from_millis(40) {
            producer.poll(10, check).unwrap();
        }
    }
    producer.produce(Record::to(topic).key(&sent.to_be_bytes())).unwrap();
    producer.flush(PATIENCE_MS, check).unwrap();
    assert_only_links_came_up(|| producer.next_event());
    assert!(producer.stats().connects <= 2, "{:?}", producer.stats());
    sent
}

#[test]
fn a_loaded_producer_and_consumer_log_in_again_for_a_minute_on_the_same_connections() {
    let writing = on_openssl(|| login(Listener::SaslTls, "SCRAM-SHA-256"));
    assert_load_passes(Duration::from_secs(60), writing, login(Listener::SaslTls, "SCRAM-SHA-512"));
}

/// Every record arrives once and in order, and no connection fails or is replaced.
pub fn assert_load_passes(duration: Duration, writing: Config, reading: Config) {
    let topic = topic();
    let mut consumer = clients::consumer(reading, &topic);
    thread::scope(|scope| {
        let producer = scope.spawn(|| produce_for(duration, writing, topic.name()));
        let (mut count, mut is_over) = (0_u64, false);
        while !is_over {
            for record in &clients::next_batch(&mut consumer) {
                assert_eq!(record.key, Some(&count.to_be_bytes()[..]));
                (count, is_over) = (count + 1, record.value.is_none());
            }
        }
        assert_eq!(count, producer.join().unwrap() + 1);
    });
    assert_only_links_came_up(|| consumer.next_event());
    assert!(consumer.stats().connects <= 3, "{:?}", consumer.stats());
}

#[test]
fn a_session_that_ended_while_the_client_was_idle_is_renewed_in_place() {
    let topic = topic();
    let mut sender = Sender::new(login(Listener::SaslTls, "PLAIN"), topic.name());
    sender.send(&numbered(1, 10));
    sender.finish();
    let connects = sender.producer.stats().connects;
    thread::sleep(Duration::from_secs(6));
    sender.send(&numbered(1, 10));
    assert_eq!((sender.finish().len(), sender.producer.stats().connects), (2, connects));
}

#[test]
fn each_token_is_asked_for_before_the_last_has_expired() {
    const LIFETIME: Duration = Duration::from_secs(9);
    let topic = topic();
    let mut sender = Sender::new(sasl(Listener::SaslTls, "OAUTHBEARER"), topic.name());
    let mut given_at = Vec::new();
    until("four tokens", || {
        if sender.producer.needs_oauth_token() {
            given_at.push(Instant::now());
            sender
                .producer
                .set_oauth_token(&token(SystemTime::now() + LIFETIME), LIFETIME.as_millis() as u64)
                .unwrap();
        }
        sender.send(&numbered(1, 10));
        sender.poll(100);
        thread::sleep(Duration::from_millis(50));
        (given_at.len() == 4).then_some(())
    });
    assert_eq!(sender.finish().len(), sender.ledger.accepted.len());
    for pair in given_at.windows(2) {
        assert!((LIFETIME / 2..LIFETIME).contains(&(pair[1] - pair[0])), "{given_at:?}");
    }
    let events: Vec<_> = std::iter::from_fn(|| sender.producer.next_event()).collect();
    assert_eq!(events.iter().filter(|&event| *event == Event::TokenNeeded).count(), 3, "{events:?}");
    assert!(!events.iter().any(|event| matches!(event, Event::LinkDown(_))), "{events:?}");
}

#[test]
fn records_wait_through_a_missing_token_and_a_refused_one() {
    let topic = topic();
    let mut sender = Sender::new(sasl(Listener::Sasl, "OAUTHBEARER"), topic.name());
    sender.send(&numbered(3, 10));
    let error = sender.try_flush(200).unwrap_err();
    assert_eq!((error.kind(), sender.producer.stats().connects), (ErrorKind::Login(LoginError::NoToken), 0));
    assert_says(&error, &["set_oauth_token"]);

    sender.producer.set_oauth_token("not.a.token", 3_600_000).unwrap();
    assert!(!sender.producer.needs_oauth_token());
    assert_eq!(next_link_failure(&mut sender).kind(), ErrorKind::Login(LoginError::TokenRefused));
    assert!(sender.producer.needs_oauth_token());
    sender.producer.set_oauth_token(&lasting_token(), 3_600_000).unwrap();
    assert_eq!(sender.finish().len(), 3);
}

#[test]
fn a_consumer_that_waits_for_records_is_woken_to_renew_its_token() {
    let topic = topic();
    let mut consumer =
        clients::consumer(sasl(Listener::Sasl, "OAUTHBEARER").oauth_token(&lasting_token()), &topic);
    consumer.set_oauth_token(&lasting_token(), 1_500).unwrap();
    assert!(clients::promptly(|| consumer.poll(PATIENCE_MS)).unwrap().is_none());
    assert!(consumer.needs_oauth_token());
}
