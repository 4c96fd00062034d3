//! The same on real Kafka, with a proxy that counts the bytes. A busy machine can only make these slower.

use std::time::Instant;

use pollka::ErrorKind;

use crate::clients::*;
use crate::data::*;
use crate::support::{Cluster, Proxy};

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_limit_is_kept_on_real_kafka() {
    const BYTES_PER_S: u32 = 20_000;
    let (topic, proxy) = (Cluster::main().topic("limit", 3), Proxy::default());
    let config = config(&topic).max_send_bytes_per_s(BYTES_PER_S).resolver(proxy.resolver());
    let (mut sender, start) = (Sender::new(config, topic.name()), Instant::now());
    sender.send(&dealt(numbered(0..1_000, 100), 0..3));
    until("every report", || {
        sender.poll(100);
        let bytes = proxy.moved_bytes().0;
        let allowed_bytes = (start.elapsed().as_secs_f64() + 0.41) * f64::from(BYTES_PER_S);
        assert!(bytes as f64 <= allowed_bytes, "{bytes} bytes after {:?}", start.elapsed());
        (sender.producer.queued_records() == 0).then_some(())
    });
    assert_eq!(proxy.moved_bytes().0, sender.producer.stats().bytes_sent);
    let stored = sender.finish();
    assert_eq!(stored.len(), 1_000);
    assert_same(&read(crate::clients::config(&topic), &topic), &by_partition(stored));
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_paused_flush_and_close_return_at_once() {
    let topic = Cluster::main().topic("paused", 1);
    let mut sender = Sender::connected(config(&topic), &topic);
    sender.producer.pause_sending();
    sender.send(&numbered(0..3, 20));
    let error = promptly(|| sender.try_flush(HOUR_MS)).unwrap_err();
    assert_eq!((error.kind(), error.timed_out()), (ErrorKind::SendingPaused, false));
    let Sender { producer, mut ledger, .. } = sender;
    let error = promptly(|| producer.close(HOUR_MS, |report| ledger.note(report))).unwrap_err();
    assert_eq!((error.kind(), ledger.failures().len()), (ErrorKind::SendingPaused, 3));
    assert_eq!(topic.watermarks(0).1, 0);
}

#[cfg(feature = "spool")]
#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_spooled_backlog_stops_at_an_allowance_of_50_000_bytes_and_the_next_run_sends_the_rest() {
    use pollka::{Producer, Record, Report};

    let (topic, proxy) = (Cluster::main().topic("allowance", 1), Proxy::default());
    let folder = format!("{}/{}", env!("CARGO_TARGET_TMPDIR"), topic.name());
    let config = config(&topic).spool_directory(&folder).spool_max_bytes(16 << 20).resolver(proxy.resolver());
    let check = |report: Report<'_>| assert_eq!(report.outcome.failure(), None);
    let mut producer = Producer::new(config.clone()).unwrap();
    let readings = producer.topic(topic.name()).unwrap();
    producer.pause_sending();
    for _ in 0..10_000 {
        while producer.produce(Record::to(readings).value(&[7; 100])).is_err() {
            producer.poll(0, check).unwrap();
        }
    }
    assert_eq!(promptly(|| producer.flush(HOUR_MS, check)).unwrap_err().kind(), ErrorKind::SendingPaused);
    assert_eq!((producer.spool().unwrap().unsynced_records, producer.stats().connects), (0, 0));

    producer.set_send_allowance(Some(50_000));
    producer.resume_sending();
    assert_eq!(producer.flush(PATIENCE_MS, check).unwrap_err().kind(), ErrorKind::SendingPaused);
    promptly(|| producer.close(HOUR_MS, check)).unwrap();
    assert!((48_500..=50_000).contains(&proxy.moved_bytes().0), "{:?}", proxy.moved_bytes());

    Producer::new(config).unwrap().close(PATIENCE_MS, check).unwrap();
    until("every record", || (topic.watermarks(0).1 >= 10_000).then_some(()));
    assert_eq!(topic.watermarks(0).1, 10_000);
    std::fs::remove_dir_all(folder).unwrap();
}
