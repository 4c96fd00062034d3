//! Pausing, by a call or by a spent allowance.

use pollka::{Acks, Compression, ErrorKind, Event};

use super::gateway::{Gateway, Values, config};

const DAY_MS: u64 = 86_400_000;

/// A day passes with no byte, no connection and no timer.
#[track_caller]
fn assert_sleeps(gateway: &mut Gateway) {
    let traffic = |gateway: &Gateway| {
        let stats = gateway.producer.stats(Default::default());
        (stats.bytes_sent, stats.connects)
    };
    let (before, turns) = (traffic(gateway), gateway.turns);
    gateway.run(DAY_MS);
    assert_eq!((traffic(gateway), gateway.producer.deadline()), (before, None));
    assert!(gateway.turns - turns < 10, "{} turns", gateway.turns - turns);
    assert!(gateway.producer.is_sending_paused());
    assert_eq!(gateway.producer.obstacle().unwrap().kind(), ErrorKind::SendingPaused);
}

#[test]
fn a_producer_that_starts_paused_connects_to_nothing_and_loses_nothing() {
    let mut gateway = Gateway::new(&config(), 3);
    gateway.producer.pause_sending();
    gateway.offer(100, Values::Json);
    assert_sleeps(&mut gateway);
    gateway.producer.resume_sending();
    assert!(!gateway.producer.is_sending_paused());
    gateway.run(1_000);
    gateway.assert_all_stored_once();
}

#[test]
fn a_pause_takes_the_answers_that_are_due_and_finishes_a_request_that_has_begun() {
    let mut gateway = Gateway::new(&config().max_send_bytes_per_s(1_000), 1);
    gateway.offer(3, Values::Noise(10_000));
    gateway.run(5_000);
    gateway.producer.pause_sending();
    assert_eq!(gateway.delivered, 0);
    gateway.run(6_000);
    assert_eq!(gateway.delivered, 1);
    assert_sleeps(&mut gateway);
    gateway.producer.resume_sending();
    gateway.run(30_000);
    gateway.assert_all_stored_once();
}

#[test]
fn a_connection_that_breaks_in_a_pause_is_replaced_only_after_it() {
    let mut gateway = Gateway::new(&config(), 1);
    gateway.offer(1, Values::Json);
    gateway.run(1_000);
    gateway.offer(1, Values::Json);
    gateway.run(10);
    gateway.producer.pause_sending();
    gateway.cluster().stop_broker(1);
    assert_sleeps(&mut gateway);
    gateway.cluster().start_broker(1);
    gateway.producer.resume_sending();
    gateway.run(5_000);
    gateway.assert_all_stored_once();
}

#[test]
fn the_default_timeout_starts_again_when_a_pause_ends() {
    let mut gateway = Gateway::new(&config(), 1);
    gateway.cluster().stop_broker(1);
    gateway.offer(1, Values::Json);
    gateway.run(200_000);
    gateway.producer.pause_sending();
    assert_sleeps(&mut gateway);
    gateway.producer.resume_sending();
    gateway.run(299_999);
    assert_eq!(gateway.failures, []);
    gateway.run(1);
    assert!(gateway.failures[0].timed_out && gateway.failures[0].kind != ErrorKind::SendingPaused);
}

#[test]
fn a_timeout_that_was_set_runs_on_and_names_the_pause() {
    let mut gateway = Gateway::new(&config().delivery_timeout_ms(5_000), 1);
    gateway.producer.pause_sending();
    gateway.offer(1, Values::Json);
    gateway.run(5_000);
    assert!(gateway.failures[0].timed_out && gateway.failures[0].kind == ErrorKind::SendingPaused);
}

#[test]
fn readings_that_come_far_apart_in_a_pause_share_a_batch() {
    for is_connected in [false, true] {
        let mut gateway = Gateway::new(&config(), 1);
        gateway.run(if is_connected { 1_000 } else { 0 });
        gateway.producer.pause_sending();
        for _ in 0..100 {
            gateway.run(60_000);
            gateway.offer(1, Values::Json);
        }
        gateway.producer.resume_sending();
        gateway.run(5_000);
        gateway.assert_all_stored_once();
        let batches = gateway.producer.stats(Default::default()).batches;
        assert!(batches <= 2, "{batches} batches");
    }
}

#[test]
fn an_allowance_is_nearly_used_and_never_passed() {
    for (codec, acks, brokers) in [
        (Compression::None, Acks::All, 1),
        (Compression::Zstd, Acks::All, 3),
        (Compression::None, Acks::None, 3),
    ] {
        let mut gateway = Gateway::new(&config().compression(codec).acks(acks), brokers);
        gateway.offer(100_000, Values::Json);
        for _ in 0..3 {
            let start_ms = gateway.now_ms();
            gateway.producer.set_send_allowance(Some(50_000));
            gateway.run(60_000);
            let bytes = gateway.written_bytes(start_ms, 60_000);
            assert!((48_500..=50_000).contains(&bytes), "{codec:?}, {acks:?}: {bytes}");
            assert_eq!(gateway.producer.send_allowance(), Some(50_000 - bytes));
            assert_eq!(gateway.stored().iter().sum::<u64>(), gateway.delivered);
            gateway.producer.resume_sending();
            assert_sleeps(&mut gateway);
        }
        gateway.producer.set_send_allowance(None);
        gateway.run(60_000);
        gateway.assert_all_stored_once();
    }
}

#[test]
fn an_allowance_may_end_at_any_step_of_connecting_and_nothing_counts_as_a_failure() {
    for allowance_bytes in (0..600).step_by(10) {
        let mut gateway = Gateway::new(&config(), 2);
        gateway.producer.set_send_allowance(Some(allowance_bytes));
        gateway.offer(2, Values::Noise(300));
        gateway.run(10_000);
        assert!(gateway.written_bytes(0, DAY_MS) <= allowance_bytes);
        assert_sleeps(&mut gateway);
        gateway.producer.set_send_allowance(Some(10_000));
        gateway.run(10_000);
        gateway.assert_all_stored_once();
        for event in std::iter::from_fn(|| gateway.producer.next_event()) {
            assert!(matches!(event, Event::LinkUp(_)), "{allowance_bytes}: {event:?}");
        }
    }
}
