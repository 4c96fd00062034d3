//! Default settings on a slow link, and with a slow handler.

use pollka::core::Consumer;
use pollka::mock::{Disk, LogRecord, ShareState, SpooledProducer};
use pollka::{Acknowledgement, Config, GroupProtocol, ProduceError, Record};

use crate::link::{BYTES_PER_S, Link};

/// Spools the values, and sends for `duration_ms`. Returns how many a consumer can then read, once each and in order.
fn drain(mut link: Link, values: &[String], duration_ms: u64) -> usize {
    let config = Config::new("broker-1:9092")
        .transactional_id("id")
        .spool_directory("spool")
        .spool_max_bytes(64 << 20);
    let mut producer = SpooledProducer::open(&Disk::default(), &config, 1, link.now()).unwrap();
    let topic = producer.core.topic("topic").unwrap();
    let mut left = values.iter().peekable();
    while link.now_ms < duration_ms {
        let now = link.now();
        while left
            .next_if(|value| {
                producer.produce(Record::to(topic).value(value), now) != Err(ProduceError::QueueFull)
            })
            .is_some()
        {}
        producer.drive(&mut link, now).unwrap();
        while let Some(report) = producer.next_report() {
            assert_eq!(report.outcome.failure(), None);
        }
        link.pass(0);
    }
    let records = link.network.cluster.partition("topic", 0).committed_records();
    assert!(
        records.iter().zip(values).all(|(record, value)| record.value.as_deref() == Some(value.as_bytes()))
    );
    records.len()
}

#[test]
fn a_spool_with_transactions_keeps_most_of_a_slow_links_rate() {
    let values = Vec::from_iter((0..20_000).map(|number| format!("{number:0>100}")));
    for (is_old, lifetime_ms, least_percent) in
        [(false, u64::MAX, 65), (true, u64::MAX, 55), (false, 25_000, 45), (true, 25_000, 35)]
    {
        // A record takes 109 bytes.
        let percent =
            drain(Link::new(is_old, lifetime_ms), &values, 400_000) as u64 * 109 * 100 / (400 * BYTES_PER_S);
        println!("old: {is_old}, lifetime {lifetime_ms} ms: {percent}% of the link");
        assert!(percent >= least_percent, "{percent}%");
    }
}

#[test]
fn a_record_that_takes_longer_than_the_default_timeout_gets_through() {
    for is_old in [false, true] {
        let values = ["x".repeat(400_000), "behind it".into()];
        assert_eq!(drain(Link::new(is_old, u64::MAX), &values, 600_000), 2);
    }
}

/// Works through jobs that take `cost_ms` each, with no I/O meanwhile. Returns the offsets that were handled.
fn work(link: &mut Link, cost_ms: impl Fn(i64) -> u64, duration_ms: u64) -> Vec<i64> {
    link.network.cluster.share_group("group").start_at_earliest();
    let config = Config::new("broker-1:9092").group_id("group").group_protocol(GroupProtocol::Share);
    let mut consumer = Consumer::new(&config.max_poll_records(1), 1).unwrap();
    consumer.subscribe(&["topic"]).unwrap();
    let mut handled = Vec::new();
    while link.now_ms < duration_ms {
        let now = link.now().instant;
        consumer.drive(link, now);
        consumer.assert_invariants();
        let Some(batch) = consumer.next_batch().unwrap() else {
            link.pass(0);
            continue;
        };
        let offset = batch.iter().next().unwrap().offset;
        if cost_ms(offset) > 0 {
            link.pass(cost_ms(offset));
        }
        consumer.acknowledge("topic", 0, offset, Acknowledgement::Accept).unwrap();
        handled.push(offset);
    }
    handled
}

fn with_jobs(lifetime_ms: u64, batches: usize) -> Link {
    let mut link = Link::new(false, lifetime_ms);
    let records = vec![LogRecord::new([b'x'; 100]); 100];
    (0..batches).for_each(|_| _ = link.network.cluster.partition("topic", 0).append_records(&records));
    link
}

#[track_caller]
fn assert_all_accepted(link: &mut Link, count: usize) {
    let records = link.network.cluster.share_group("group").records("topic", 0);
    assert_eq!(records.iter().filter(|record| record.state == ShareState::Accepted).count(), count);
}

#[test]
fn a_worker_on_a_slow_link_handles_each_job_once() {
    let mut link = with_jobs(u64::MAX, 50);
    assert_eq!(work(&mut link, |_| 0, 300_000), Vec::from_iter(0..5_000));
    assert_all_accepted(&mut link, 5_000);
}

#[test]
fn a_worker_whose_connections_are_cut_loses_no_job() {
    let mut link = with_jobs(25_000, 50);
    let handled = work(&mut link, |_| 0, 600_000);
    println!("{} deliveries of 5,000 jobs", handled.len());
    assert_all_accepted(&mut link, 5_000);
}

#[test]
fn a_handler_that_turns_slow_loses_no_job_and_repeats_none() {
    let mut link = with_jobs(u64::MAX, 2);
    let mut handled = work(&mut link, |offset| if offset < 100 { 0 } else { 10_000 }, 2_000_000);
    handled.sort_unstable();
    assert_eq!(handled, Vec::from_iter(0..200));
    assert_all_accepted(&mut link, 200);
}
