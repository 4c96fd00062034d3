//! A spool that an earlier release wrote must open whole. See `format-1/README.md`.

use std::fs;

use pollka::{Producer, SpoolStatus};

use crate::folder::{Folder, LIMIT_MS, OFFLINE, config};
use crate::support::{Message, repo_root};

const TIME_MS: i64 = 1_700_000_000_000;

/// Every waiting record, with its token and topic. Token 2 was reported ahead of token 1.
fn expected() -> Vec<(u64, String, Message)> {
    let with_headers = Message::new("high").with_header("unit", Some(b"bar")).with_header("null", None);
    let records = [
        (1, "readings", Message::new("41.5").with_key("pump-7")),
        (3, "readings", Message::default().with_key("null value")),
        (4, "alarms", Message::new("").with_key("").with_partition(2)),
        (5, "alarms", with_headers.with_header("empty", Some(b""))),
        (u64::MAX, "readings", Message::new((0..=255).collect::<Vec<u8>>())),
    ];
    let dated = (TIME_MS..).zip(records);
    dated.map(|(time, (token, topic, message))| (token, topic.into(), message.with_timestamp(time))).collect()
}

#[test]
fn a_stored_spool_of_format_1_opens_whole() {
    let folder = Folder::new();
    fs::create_dir_all(&folder.0).unwrap();
    for name in ["state", "000000000000.spool"] {
        fs::copy(repo_root().join("tests/spool/format-1").join(name), folder.0.join(name)).unwrap();
    }
    assert_eq!(SpoolStatus::read(&folder.0).unwrap().waiting_records, 5);

    // A record that times out comes back in its report, so no broker needs these topics.
    let mut config = config(folder.path(), OFFLINE);
    config.set("delivery.timeout.ms", "20").unwrap();
    let (mut producer, mut found) = (Producer::new(config).unwrap(), Vec::new());
    let flushed = producer.flush(LIMIT_MS, |report| {
        let record = report.record.unwrap();
        let mut message = Message {
            partition: record.partition.unwrap_or(-1),
            timestamp: record.timestamp_ms.unwrap(),
            key: record.key.map(Into::into),
            value: record.value.map(Into::into),
            ..Message::default()
        };
        for header in record.headers.iter() {
            message = message.with_header(str::from_utf8(header.name).unwrap(), header.value);
        }
        found.push((report.token, report.topic, message));
    });
    flushed.unwrap();
    let named = found
        .into_iter()
        .map(|(token, topic, it)| (token, producer.topic_name(topic).unwrap().to_owned(), it));
    let mut found: Vec<_> = named.collect();
    found.sort();
    assert_eq!(found, expected());
    assert_eq!(producer.spool().unwrap().lost_records, 0);
}
