//! Records outlive outages, restarts and purges.

use pollka::{Header, Outcome, Partitioner, Producer, Record, SpoolStatus};

use crate::folder::{
    Folder, LIMIT_MS, OFFLINE, config, deliver, drain, poll_until, spool, spool_values, values,
};
use crate::support::{Cluster, Link, Message, Proxy, kcat};

#[test]
fn records_of_several_runs_drain_whole_and_in_order() {
    let (folder, cluster) = (Folder::new(), Cluster::main());
    let topics = [cluster.topic("spool-a", 3), cluster.topic("spool-b", 3)];
    let (mut expected, mut places) = ([Vec::new(), Vec::new()], Vec::new());
    for run in 0..3 {
        let mut producer = folder.open(OFFLINE);
        assert_eq!(producer.queued_records(), run * 1200);
        for token in run * 1200..(run + 1) * 1200 {
            let (which, partition, offset) = (token as usize % 2, (token % 3) as i32, token as i64 / 6);
            let (key, value) = (format!("key-{token}"), "v".repeat(token as usize % 2000));
            let (headers, timestamp) =
                ([Header::new("of", &key)], 1_700_000_000_000 + token as i64 * 7 % 1000);
            let record = Record::to(producer.topic(topics[which].name()).unwrap()).partition(partition);
            let record = record.key(&key).value(&value).headers(&headers).timestamp_ms(timestamp);
            spool(&mut producer, record.token(token));
            let message = Message::new(&value).with_key(&key).with_header("of", Some(key.as_bytes()));
            expected[which].push(Message { partition, offset, timestamp, ..message });
            places.push((token, Outcome::Stored { partition, offset }));
        }
        producer.close(0, |report| panic!("unexpected {report:?}")).unwrap();
    }
    let mut reports = drain(&mut folder.open(cluster.bootstrap()));
    reports.sort_by_key(|&(token, _)| token);
    assert!(reports == places);
    for (topic, mut expected) in topics.iter().zip(expected) {
        expected.sort();
        assert!(kcat::read(topic, &[]) == expected);
    }
    assert_eq!(folder.open(OFFLINE).queued_records(), 0);
}

#[test]
fn a_custom_partitioner_sees_each_records_own_token() {
    let (folder, topic) = (Folder::new(), Cluster::auto().topic("spool-custom", 3));
    let choose = |token: u64| (token / 1000 % 3) as i32;
    // More than a window, so that some are read back before the partitions are known and some after.
    let records: Vec<_> = (0..3000).map(|index| (index * 1000, "a")).collect();
    let mut producer = folder.open(OFFLINE);
    spool_values(&mut producer, &topic, &records);
    producer.close(0, |_| {}).unwrap();

    let partitioner = Partitioner::custom(move |_, _, _, token| Some(choose(token)));
    let config = config(folder.path(), topic.cluster().bootstrap()).partitioner(partitioner);
    let reports = drain(&mut Producer::new(config).unwrap());
    assert_eq!(reports.len(), records.len());
    for (token, outcome) in reports {
        let Outcome::Stored { partition, .. } = outcome else { panic!("{outcome}") };
        assert_eq!(partition, choose(token), "token {token}");
    }
}

#[test]
fn an_outage_longer_than_memory_is_ridden_out_without_repeats() {
    let (folder, topic, proxy) = (Folder::new(), Cluster::auto().topic("spool-outage", 1), Proxy::default());
    let config = config(folder.path(), topic.cluster().bootstrap()).resolver(proxy.resolver());
    let mut producer = Producer::new(config).unwrap();
    let texts: Vec<_> = (0..3000).map(|token| format!("{token:1000}")).collect();
    let records: Vec<_> = (0..).zip(texts.iter().map(String::as_str)).collect();
    spool_values(&mut producer, &topic, &records[..1]);
    assert_eq!(deliver(&mut producer), [0]);

    proxy.set(Link::OneWay);
    spool_values(&mut producer, &topic, &records[1..]);
    poll_until(&mut producer, |producer| producer.spool().unwrap().durable_token == Some(2999));
    proxy.set(Link::Clear);
    proxy.cut();
    assert!(deliver(&mut producer).into_iter().eq(1..3000));
    assert!(values(&topic) == texts);
}

#[test]
fn the_durable_token_follows_the_sync_and_not_the_accepting() {
    let (folder, topic) = (Folder::new(), Cluster::auto().absent_topic("spool-durable"));
    let durable =
        |producer: &Producer| producer.spool().map(|status| (status.durable_token, status.unsynced_records));
    let mut producer = Producer::new(config(folder.path(), OFFLINE).spool_sync_ms(3_600_000)).unwrap();
    spool_values(&mut producer, &topic, &[(7, "a"), (8, "b")]);
    producer.poll(10, |_| {}).unwrap();
    assert_eq!(durable(&producer), Some((None, 2)));
    producer.sync().unwrap();
    spool_values(&mut producer, &topic, &[(9, "c")]);
    assert_eq!(durable(&producer), Some((Some(8), 1)));
    drop(producer);

    let mut producer = Producer::new(config(folder.path(), OFFLINE).spool_sync_ms(10)).unwrap();
    spool_values(&mut producer, &topic, &[(10, "d")]);
    poll_until(&mut producer, |producer| durable(producer) == Some((Some(10), 0)));
    assert_eq!(SpoolStatus::read(&folder.0).unwrap().waiting_records, 3);
}

#[test]
fn purge_and_close_keep_records_and_report_none() {
    let (folder, topic) = (Folder::new(), Cluster::auto().topic("spool-purge", 1));
    let mut producer = folder.open(OFFLINE);
    spool_values(&mut producer, &topic, &[(1, "a"), (2, "b")]);
    poll_until(&mut producer, |producer| producer.obstacle().is_some());
    producer.purge();
    assert!(producer.next_report().is_none());
    assert_eq!(producer.queued_records(), 2);
    producer.add_brokers(topic.cluster().bootstrap()).unwrap();
    assert_eq!(deliver(&mut producer), [1, 2]);
    drop(producer);

    let mut producer = folder.open(OFFLINE);
    spool_values(&mut producer, &topic, &[(3, "c")]);
    producer.close(20, |report| panic!("unexpected {report:?}")).unwrap();
    let mut tokens = Vec::new();
    folder.open(topic.cluster().bootstrap()).close(LIMIT_MS, |report| tokens.push(report.token)).unwrap();
    assert_eq!(tokens, [3]);
    assert_eq!(values(&topic), ["a", "b", "c"]);
    assert_eq!(SpoolStatus::read(&folder.0).unwrap().waiting_records, 0);
}

#[test]
fn an_idle_producer_has_no_timer() {
    let (folder, topic) = (Folder::new(), Cluster::auto().topic("spool-idle", 1));
    let mut producer = folder.open(topic.cluster().bootstrap());
    assert_eq!(producer.watch().timeout_ms, None);
    for is_written in [false, true] {
        spool_values(&mut producer, &topic, &[(1, "a")]);
        if is_written {
            producer.sync().unwrap();
        }
        // Not `flush`, whose sync would hide a timer that never ends.
        assert!((0..100).any(|_| producer.poll(LIMIT_MS / 100, |_| {}).unwrap() == 1));
        poll_until(&mut producer, |producer| producer.watch().timeout_ms.is_none());
        assert_eq!(SpoolStatus::read(&folder.0).unwrap().waiting_records, 0);
    }
}

#[test]
fn reports_that_are_taken_apart_from_a_poll_settle_the_spool() {
    let (folder, topic) = (Folder::new(), Cluster::auto().topic("spool-taken", 1));
    let mut producer = folder.open(topic.cluster().bootstrap());
    spool_values(&mut producer, &topic, &[(70, "a"), (50, "b")]);
    let (mut tokens, start) = (Vec::new(), std::time::Instant::now());
    while tokens.len() < 2 {
        assert!(start.elapsed().as_millis() < LIMIT_MS.into(), "timed out: {:?}", producer.obstacle());
        producer.poll_io(100).unwrap();
        producer.take_reports(|report| tokens.push(report.token));
    }
    assert_eq!((tokens, producer.queued_records()), (vec![70, 50], 0));
}
