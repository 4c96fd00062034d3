//! Which refusals are waited out, and what becomes of a record that is at fault itself.

use pollka::{ErrorCode, ErrorKind, Header, Outcome, Record, SpoolError};

use super::rig::{MAX_BYTES, MINUTE_MS, Rig, config, filled, value};

const CONTENT_CODES: [ErrorCode; 3] =
    [ErrorCode::MESSAGE_TOO_LARGE, ErrorCode::RECORD_LIST_TOO_LARGE, ErrorCode::INVALID_RECORD];

#[test]
fn every_error_code_is_waited_out_or_sets_records_aside() {
    let codes = (-1..140)
        .map(ErrorCode)
        .filter(|code| ![ErrorCode::NONE, ErrorCode::DUPLICATE_SEQUENCE_NUMBER].contains(code));
    for code in codes {
        let mut rig = filled(300, 100);
        rig.fill("alarms", 1_000..1_001, 20);
        rig.cluster().topic("readings").unwrap().refusal = Some(code);
        rig.set_online(true);
        rig.run(5 * MINUTE_MS);
        let status = rig.producer.status();
        let is_content = CONTENT_CODES.contains(&code);
        let expected = if is_content { (0, 300, 301) } else { (300, 0, 1) };
        assert_eq!((status.waiting_records, status.refused_records, rig.reports.len()), expected, "{code}");
        assert!(is_content || rig.errors.iter().any(|error| error.topic() == Some("readings")), "{code}");

        rig.cluster().topic("readings").unwrap().refusal = None;
        rig.producer.retry_refused(|_| true).unwrap();
        rig.drain();
        assert_eq!(
            (rig.stored("readings"), rig.stored("alarms")),
            (Vec::from_iter(0..300), vec![1_000]),
            "{code}"
        );
    }
}

#[test]
fn a_backlog_older_than_the_topic_allows_waits_and_a_wild_timestamp_is_set_aside() {
    let mut rig = Rig::new(config(), &["readings"]);
    let (topic, now_ms) = (rig.producer.core.topic("readings").unwrap(), rig.now.unix_ms);
    rig.cluster().topic("readings").unwrap().timestamps_ms = now_ms - 1_000..=now_ms + 1_000;
    for (token, timestamp_ms) in (0..).zip([1_000, now_ms * 1_000, now_ms, now_ms - 86_400_000, now_ms]) {
        rig.offer(Record::to(topic).value(&value(token, 8)).token(token).timestamp_ms(timestamp_ms)).unwrap();
    }
    rig.run(5 * MINUTE_MS);
    assert_eq!((rig.refused(), rig.stored("readings")), (vec![0, 1], vec![2]));
    assert_eq!(rig.take_errors(), [ErrorKind::Broker(ErrorCode::INVALID_TIMESTAMP)]);
    rig.cluster().topic("readings").unwrap().timestamps_ms = 0..=i64::MAX;
    rig.drain();
    assert_eq!(rig.stored("readings"), [2, 3, 4]);
}

#[test]
fn refused_records_are_kept_whole_and_in_order_while_some_are_retried_or_discarded() {
    let mut rig = Rig::new(config(), &["readings"]);
    rig.cluster().topic("readings").unwrap().needs_keys = true;
    let (topic, headers) = (rig.producer.core.topic("readings").unwrap(), [Header::new("unit", "bar")]);
    for token in 0..1_000 {
        rig.offer(Record::to(topic).value(&value(token, 900)).headers(&headers).timestamp_ms(7).token(token))
            .unwrap();
    }
    rig.drain();
    assert!(
        rig.reports.len() == 1_000
            && rig.reports.iter().all(|report| matches!(report.1, Outcome::NotStored(_)))
    );
    rig.producer.sync().unwrap();
    rig.cut_power(1);
    rig.restart().unwrap();

    let reason = rig.reports[0].1.to_string();
    let discarded = rig.producer.discard_refused(|record| {
        assert_eq!(
            (record.topic, record.partition, record.key, record.timestamp_ms),
            ("readings", None, None, 7)
        );
        assert_eq!((record.value, record.reason), (Some(&*value(record.token, 900)), &*reason));
        assert!(record.headers.iter().eq(headers));
        record.token % 3 == 1
    });
    assert_eq!(
        (discarded, rig.refused()),
        (Ok(333), Vec::from_iter((0..1_000).filter(|token| token % 3 != 1)))
    );

    rig.cluster().topic("readings").unwrap().needs_keys = false;
    assert_eq!(rig.producer.retry_refused(|record| record.token % 3 == 2), Ok(333));
    rig.drain();
    assert_eq!(rig.stored("readings"), Vec::from_iter((2..1_000).step_by(3)));
    assert_eq!(rig.refused(), Vec::from_iter((0..1_000).step_by(3)));
    assert_eq!(rig.producer.discard_refused(|_| true), Ok(334));
    assert_eq!((rig.disk.files().size_bytes(), rig.producer.status().lost_records), (8192, 0));
}

#[test]
fn refused_records_stay_inside_the_limit_and_wait_when_it_is_reached() {
    let mut rig = Rig::new(config(), &["readings"]);
    rig.set_online(false);
    rig.cluster().topic("readings").unwrap().needs_keys = true;
    rig.fill("readings", 0..60_000, 20);
    rig.set_online(true);
    rig.run(5 * MINUTE_MS);
    let status = rig.producer.status();
    assert!(
        status.waiting_records > 0 && status.waiting_records + status.refused_records == 60_000,
        "{status:?}"
    );
    assert_eq!(rig.reports.len() as u64, status.refused_records);
    assert!(rig.disk.files().size_bytes() <= MAX_BYTES + 8192);
    assert!(rig.take_errors().contains(&ErrorKind::Spool(SpoolError::NoRoomAside)));

    rig.cluster().topic("readings").unwrap().needs_keys = false;
    rig.drain();
    rig.producer.retry_refused(|_| true).unwrap();
    rig.drain();
    let mut stored = rig.stored("readings");
    stored.sort();
    assert!(stored.into_iter().eq(0..60_000));
}

#[test]
fn copying_refused_records_in_a_full_spool_stays_inside_the_limit() {
    let mut rig = Rig::new(config(), &["readings"]);
    rig.cluster().topic("readings").unwrap().needs_keys = true;
    for token in 0..5_000 {
        _ = rig.produce("readings", token, 1_000);
        rig.run(10);
    }
    assert!(rig.disk.files().size_bytes() > MAX_BYTES / 8 * 7);
    // Each of these copies every record in front of the one that it picks, and then those behind.
    for token in 1_000..1_010 {
        let picked = match token % 2 {
            0 => rig.producer.discard_refused(|record| record.token == token),
            _ => rig.producer.retry_refused(|record| record.token == token),
        };
        assert_eq!(picked, Ok(1));
        let size_bytes = rig.disk.files().size_bytes();
        assert!(size_bytes <= MAX_BYTES + 8192, "{size_bytes} bytes");
    }
}

#[test]
fn a_timeout_that_was_set_gives_records_up() {
    let mut rig = Rig::new(config().delivery_timeout_ms(5_000), &[]);
    rig.fill("missing", 0..10, 20);
    assert!((5_000..6_000).contains(&rig.drain()));
    assert!(
        rig.reports.len() == 10 && rig.reports.iter().all(|report| report.1.failure().unwrap().timed_out)
    );
    assert_eq!(rig.refused(), [0; 0]);
}

#[test]
fn a_stream_of_refused_records_keeps_out_no_other_topic() {
    let mut rig = Rig::new(config(), &["compacted", "readings"]);
    rig.cluster().topic("compacted").unwrap().needs_keys = true;
    for token in 0..6_000 {
        _ = rig.produce("compacted", token, 1_000);
        rig.run(10);
    }
    assert!(rig.take_errors().contains(&ErrorKind::Spool(SpoolError::NoRoomAside)));
    rig.fill("readings", 0..2_000, 1_000);
    rig.run(1_000);
    assert_eq!(rig.stored("readings"), Vec::from_iter(0..2_000));
}
