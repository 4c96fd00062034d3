//! A backlog a thousand times the memory budget. `--nocapture` shows the figures.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

use pollka::{Outcome, Producer, Record};

use crate::child::{self, Child, tell};
use crate::folder::{Folder, OFFLINE, config, spool};
use crate::support::{Cluster, Topic};

const VALUE_BYTES: usize = 1024;

type Figures = BTreeMap<String, u64>;

fn value(number: u64) -> String {
    format!("{number:015},").repeat(VALUE_BYTES / 16)
}

fn field(text: &str, name: &str) -> u64 {
    text.split_once(name).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

/// Memory that no file backs, so that code being paged in does not count.
fn resident_kib() -> u64 {
    field(&fs::read_to_string("/proc/self/status").unwrap(), "RssAnon:")
}

fn fill(directory: &str, topic: &str, records: u64) {
    let mut producer = Producer::new(config(directory, OFFLINE)).unwrap();
    let (topic, start) = (producer.topic(topic).unwrap(), Instant::now());
    (0..records).for_each(|token| spool(&mut producer, Record::to(topic).value(&value(token)).token(token)));
    producer.sync().unwrap();
    assert_eq!(producer.spool().unwrap().durable_token, Some(records - 1));
    tell("fill ms", start.elapsed().as_millis() as u64);
    tell("fill KiB", resident_kib());
}

fn drain(directory: &str, records: u64) {
    let config = config(directory, Cluster::auto().bootstrap());
    let io = || fs::read_to_string("/proc/thread-self/io").unwrap();
    let (before, start) = (io(), Instant::now());
    let mut producer = Producer::new(config).unwrap();
    let (took, after) = (start.elapsed(), io());
    tell("open µs", took.as_micros() as u64);
    tell("open bytes", field(&after, "rchar:") - field(&before, "rchar:") - before.len() as u64);
    tell("open KiB", resident_kib());
    assert_eq!(producer.queued_records(), records);

    let (mut next, mut peak_kib) = (0, 0);
    let drained = producer.flush(600_000, |report| {
        assert_eq!(
            (report.token, report.outcome),
            (next, Outcome::Stored { partition: 0, offset: next as i64 })
        );
        next += 1;
        if next % 4096 == 0 {
            peak_kib = peak_kib.max(resident_kib());
        }
    });
    assert_eq!((drained, next), (Ok(()), records));
    tell("drain ms", start.elapsed().as_millis() as u64);
    tell("drain KiB", peak_kib);
}

/// Streams, because `kcat::read` would hold the gigabyte.
fn audit(topic: &Topic, records: u64) {
    let mut kcat = Command::new("timeout")
        .args(["--foreground", "600", "kcat", "-C", "-F", "/dev/null", "-e", "-q", "-m", "30"])
        .args(["-b", topic.cluster().bootstrap(), "-t", topic.name()])
        .args(["-X", "fetch.wait.max.ms=20", "-X", "queued.max.messages.kbytes=1000000"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::with_capacity(1 << 16, kcat.stdout.take().unwrap()).lines();
    let sound =
        (0..).zip(lines).take_while(|(number, line)| *line.as_ref().unwrap() == value(*number)).count();
    assert_eq!((sound as u64, kcat.wait().unwrap().success()), (records, true));
    assert_eq!(topic.watermarks(0), (0, records as i64));
}

fn round_trip(records: u64) -> Figures {
    let (folder, topic) = (Folder::new(), Cluster::auto().topic("spool-backlog", 1));
    let mut figures = Figures::new();
    for part in ["fill", "drain"] {
        let mut child = Child::start(&[part, folder.path(), topic.name(), &records.to_string()]);
        figures.extend(&mut child);
        assert!(child.0.wait().unwrap().success(), "the {part} failed");
    }
    println!("{records} records: {figures:?}");
    assert!(fs::read_dir(&folder.0).unwrap().count() <= 2, "delivered files should be deleted");
    audit(&topic, records);
    figures
}

#[test]
fn a_gigabyte_drains_in_order_and_costs_no_more_memory_or_start_up_than_a_small_backlog() {
    if let Some([part, directory, topic, records]) = child::arguments() {
        let records = records.parse().unwrap();
        return if part == "fill" { fill(&directory, &topic, records) } else { drain(&directory, records) };
    }
    let (small, large) = (round_trip(8 << 10), round_trip(1 << 20));
    assert_eq!(large["open bytes"], small["open bytes"]);
    // Where the stack and the heap begin varies by a few pages between processes.
    for name in ["fill KiB", "open KiB", "drain KiB"] {
        assert!(large[name] <= small[name] + 32, "{name}: {large:?} against {small:?}");
    }
}
