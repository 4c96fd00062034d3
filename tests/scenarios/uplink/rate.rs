//! `max.send.bytes.per.second`.

use pollka::{Acks, Compression, Config, ErrorKind, Event, LinkError};

use super::gateway::{Gateway, Values, config};

const WINDOW_MS: u64 = 10_000;
/// Connecting takes a few round trips, in which there is too little to send.
const START_MS: u64 = 8_000;

fn limited(bytes_per_s: u32) -> Config {
    config().max_send_bytes_per_s(bytes_per_s)
}

/// Runs for a minute. No ten seconds carry 5% too much, nor 5% too little once it has started.
#[track_caller]
fn assert_holds(gateway: &mut Gateway, bytes_per_s: u32, case: &str) {
    let (start_ms, share_bytes) = (gateway.now_ms(), u64::from(bytes_per_s) * WINDOW_MS / 1000);
    gateway.run(60_000);
    // The extremes are in the windows that begin or end at a write, or just after one.
    let edges = gateway.link.writes.iter().flat_map(|&(at_ms, _)| [at_ms, at_ms + 1]);
    let starts = edges.flat_map(|edge_ms| [edge_ms, edge_ms.saturating_sub(WINDOW_MS)]);
    let starts = starts.chain([start_ms + START_MS]);
    for from_ms in starts.filter(|from_ms| (start_ms..=gateway.now_ms() - WINDOW_MS).contains(from_ms)) {
        let bytes = gateway.written_bytes(from_ms, WINDOW_MS);
        let least_bytes = if from_ms < start_ms + START_MS { 0 } else { share_bytes * 95 / 100 };
        assert!(
            (least_bytes..=share_bytes * 105 / 100).contains(&bytes),
            "{case}: {bytes} bytes for {share_bytes}, from {} ms on",
            from_ms - start_ms
        );
    }
}

#[track_caller]
fn assert_nothing_failed(gateway: &mut Gateway) {
    assert_eq!(gateway.failures, []);
    assert_eq!(gateway.producer.stats(Default::default()).retries, 0);
    for event in std::iter::from_fn(|| gateway.producer.next_event()) {
        assert!(matches!(event, Event::LinkUp(_)), "{event:?}");
    }
}

#[test]
fn a_limit_holds_over_any_ten_seconds() {
    for bytes_per_s in [300, 2_000, 5_000, 50_000] {
        let large = Values::Noise(3 * bytes_per_s as usize);
        for (values, codec) in [
            (Values::Noise(40), Compression::None),
            (large, Compression::None),
            (Values::Json, Compression::Zstd),
        ] {
            for (acks, brokers, round_trip_ms) in
                [(Acks::All, 1, 1), (Acks::All, 1, 600), (Acks::All, 3, 80), (Acks::None, 3, 80)]
            {
                let config = limited(bytes_per_s).compression(codec).acks(acks).memory(8 << 20);
                let mut gateway = Gateway::new(&config, brokers);
                gateway.link.round_trip_ms = round_trip_ms;
                gateway.offer(u64::MAX, values);
                let case = format!("{values:?}, {codec:?}, {acks:?}, {brokers} brokers, {round_trip_ms} ms");
                assert_holds(&mut gateway, bytes_per_s, &case);
                assert_nothing_failed(&mut gateway);
                assert!(gateway.turns < 60 * 50, "{case}: {} turns", gateway.turns);
            }
        }
    }
}

#[test]
fn a_limit_of_megabytes_holds() {
    let mut gateway = Gateway::new(&limited(2_000_000), 3);
    gateway.offer(u64::MAX, Values::Noise(1_000));
    assert_holds(&mut gateway, 2_000_000, "megabytes");
}

#[test]
fn a_full_queue_is_not_cut_into_batches_that_are_mostly_framing() {
    for budget_bytes in [128 << 10, 4 << 20] {
        let mut gateway = Gateway::new(&limited(2_000).memory(budget_bytes), 1);
        gateway.offer(u64::MAX, Values::Noise(100));
        gateway.run(120_000);
        let bytes = gateway.written_bytes(0, u64::MAX);
        assert!(gateway.delivered * 130 > bytes, "{bytes} bytes for {} records", gateway.delivered);
    }
}

#[test]
fn the_largest_record_fits_beside_a_limit() {
    for budget_bytes in [64 << 10, 256 << 10, 4 << 20] {
        let mut gateway = Gateway::new(&limited(100_000).memory(budget_bytes), 3);
        gateway.offer(3, Values::Noise(gateway.producer.plan().max_batch_bytes() - 200));
        gateway.run(60_000);
        gateway.assert_all_stored_once();
    }
}

#[test]
fn brokers_share_a_limit_evenly() {
    for acks in [Acks::All, Acks::Leader, Acks::None] {
        let mut gateway = Gateway::new(&limited(2_000).acks(acks), 5);
        gateway.offer(15_000, Values::Noise(100));
        gateway.run(120_000);
        let stored = gateway.stored();
        let (least, most) = (stored.iter().min().unwrap(), stored.iter().max().unwrap());
        assert!(*least > 250 && least * 3 > most * 2, "{acks:?}: {stored:?}");
        assert_nothing_failed(&mut gateway);
    }
}

#[test]
fn nothing_times_out_behind_records_that_take_longer_than_every_timeout() {
    for acks in [Acks::All, Acks::None] {
        let mut gateway = Gateway::new(&limited(100).acks(acks), 3);
        gateway.offer(6, Values::Noise(40_000));
        gateway.run(2_500_000);
        gateway.assert_all_stored_once();
        assert_nothing_failed(&mut gateway);
        assert_eq!(gateway.producer.deadline(), None);
    }
}

#[test]
fn a_handshake_may_take_longer_than_its_timeout() {
    let mut gateway = Gateway::new(&limited(2), 1);
    gateway.offer(1, Values::Json);
    gateway.run(600_000);
    gateway.assert_all_stored_once();
    assert_nothing_failed(&mut gateway);
}

#[test]
fn records_for_a_dead_broker_still_time_out_while_the_others_fill_the_limit() {
    let mut gateway = Gateway::new(&limited(1_000), 2);
    gateway.offer(10_000, Values::Noise(100));
    gateway.run(10_000);
    gateway.cluster().stop_broker(2);
    gateway.run(320_000);
    assert!(gateway.failures.first().is_some_and(|failure| failure.timed_out));
    assert!(gateway.stored()[0] < 5_000);
    gateway.run(400_000);
    assert_eq!((gateway.stored()[0], gateway.producer.queued_records()), (5_000, 0));
}

#[test]
fn a_silent_broker_is_still_given_up_on() {
    let mut gateway = Gateway::new(&limited(1_000), 1);
    gateway.offer(10_000, Values::Noise(100));
    gateway.run(10_000);
    gateway.link.round_trip_ms = 1_000_000;
    gateway.run(60_000);
    let is_timeout = |event| matches!(event, Event::LinkDown(error) if error.kind() == ErrorKind::Link(LinkError::ReplyTimeout));
    assert!(std::iter::from_fn(|| gateway.producer.next_event()).any(is_timeout));
}

#[test]
fn a_limit_can_be_set_changed_and_lifted_in_the_middle_of_a_request() {
    let mut gateway = Gateway::new(&config(), 1);
    gateway.offer(1, Values::Json);
    gateway.run(1_000);
    gateway.offer(8, Values::Noise(500_000));
    for bytes_per_s in [20_000, 500, 3_000] {
        gateway.producer.set_max_send_bytes_per_s(bytes_per_s);
        gateway.run(1);
        assert_holds(&mut gateway, bytes_per_s, "changed");
    }
    gateway.producer.set_max_send_bytes_per_s(0);
    gateway.run(2_000);
    gateway.assert_all_stored_once();
}

#[test]
fn a_quiet_hour_earns_no_burst() {
    let mut config = config();
    config.set("max.send.bytes.per.second", "10000").unwrap();
    let mut gateway = Gateway::new(&config, 1);
    gateway.offer(1, Values::Json);
    gateway.run(3_600_000);
    gateway.offer(u64::MAX, Values::Noise(100));
    assert_holds(&mut gateway, 10_000, "after an hour");
}
