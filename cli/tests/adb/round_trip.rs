//! Tables go out and come back, however many segments there are and whenever they start.

use std::fs;

use crate::postgres::*;
use crate::programs::{put, put_numbers};
use crate::running::eventually;
use crate::support::{Cluster, Group, unique_name, zookeeper};

const COLUMNS: &str = "n int, a text, b text";

/// Rows that pair every awkward value with every other.
fn awkward_table(rows: u32) -> String {
    table(&format!(
        r#"as select n, v[1 + n % 17] as a, v[1 + n / 17 % 17] as b from generate_series(1, {rows}) n, (select array[
            null, '', '"', 'say "hi", then', ',', E'\t', E'two\nlines', E'\r\n', E'\r', '\', '\.', E'\n\\.\n', '\N',
            'Привет, мир', '東京 🙂', ' it''s | ; ', 'plain']) as awkward(v)"#
    ))
}

fn unload(source: &str, command: &str, options: &str) {
    let statement = format!("copy (select * from {source} where n % 4 = SEGMENT) to PROGRAM ({options})");
    Query::new().start(4, &statement, command).finish().unwrap();
}

fn round_trip(rows: u32, flags: &str, options: &str) {
    let (topic, source) = (Cluster::auto().topic("adb-round-trip", 8), awkward_table(rows));
    unload(&source, &producer(&topic, flags), options);
    let messages: i64 = (0..8).map(|partition| topic.watermarks(partition).1).sum();
    assert_eq!(messages, i64::from(rows), "each row should be one message");
    let copy = load(COLUMNS, 4, &consumer(&Group::of(&topic), flags), options).unwrap();
    assert_same_rows(&source, &copy);
    sql(&format!("drop table {source}, {copy}"));
}

#[test]
fn a_million_awkward_rows_come_back_identical_in_csv() {
    round_trip(1_000_000, "", "format csv");
}

#[test]
fn a_million_awkward_rows_come_back_identical_in_text() {
    round_trip(1_000_000, "-format text", "format text");
}

#[test]
fn a_table_with_its_own_delimiter_quote_and_escape_comes_back_identical() {
    round_trip(
        1000,
        r#"-delimiter ';' -quote "'" -escape '\'"#,
        r"format csv, delimiter ';', quote '''', escape '\'",
    );
}

#[test]
fn rows_that_are_empty_or_null_or_look_like_the_end_come_back() {
    for format in ["csv", "text"] {
        let topic = Cluster::auto().topic("adb-one-column", 1);
        let source = table(r"as values (null), (''), ('\.'), (E'\n'), (null), ('last')");
        let (flags, options) = (format!("-format {format}"), format!("format {format}"));
        let statement = format!("copy {source} to PROGRAM ({options})");
        Query::new().start(1, &statement, &producer(&topic, &flags)).finish().unwrap();
        assert_same_rows(
            &source,
            &load("a text", 1, &consumer(&Group::of(&topic), &flags), &options).unwrap(),
        );
    }
}

#[test]
fn the_original_connectors_commands_work_unchanged_under_the_prefix() {
    const READ: &str = "/usr/lib/adbkafka/adb-kafka-consumer -kafka-topic <topic_name> -zookeeper-hosts <zookeeper_hosts> 2>><log_file>_$GP_SEGMENT_ID.log";
    const WRITE: &str = "/usr/lib/adbkafka/adb-kafka-producer -kafka-brokers <brokers> -kafka-topic <topic> 2>>/tmp/<log_file>_$GP_SEGMENT_ID.log";
    let (topic, source, log) =
        (Cluster::old().topic("adb-literal", 4), awkward_table(1000), unique_name("adb"));
    let fill = |command: &str| {
        let command = command.replace("<topic_name>", topic.name()).replace("<topic>", topic.name());
        let command = command.replace("<brokers>", topic.cluster().bootstrap()).replace("<log_file>", &log);
        format!("{}{}", folder(), command.replace("<zookeeper_hosts>", zookeeper::ADDRESS))
    };
    unload(&source, &fill(WRITE), "format csv");
    assert_same_rows(&source, &load(COLUMNS, 4, &fill(READ), "format csv").unwrap());
    for segment in 0..4 {
        for path in [format!("/tmp/{log}_{segment}.log"), format!("{}/data/{log}_{segment}.log", folder())] {
            assert_eq!(fs::read_to_string(&path).unwrap(), "");
            fs::remove_file(path).unwrap();
        }
    }
    let group = Group { id: "ADB_consumers".into(), topic: &topic };
    assert_eq!((0..4).map(|partition| group.committed(partition)).sum::<i64>(), 1000);
}

#[test]
fn a_group_goes_on_from_its_offsets_in_zookeeper_until_kafka_has_its_own() {
    let topic = Cluster::old().topic("adb-inherited", 2);
    let group = Group::of(&topic);
    put_numbers(&topic, 2, 0..6);
    zookeeper::create(&[(format!("/consumers/{}/offsets/{topic}/0", group.id), "2".into())]);
    let command = consumer(&group, &format!("-zookeeper-hosts {}", zookeeper::ADDRESS));
    let query = || numbers_in(&load("n int", 2, &command, "format csv").unwrap());
    assert_eq!(query(), [1, 3, 4, 5]);
    put(&topic, 0, ["6"]);
    assert_eq!(query(), [6]);
}

#[test]
fn a_second_query_returns_only_new_rows_and_another_group_returns_all() {
    let topic = Cluster::main().topic("adb-again", 4);
    let group = Group::of(&topic);
    let first = put_numbers(&topic, 4, 0..1000);
    assert_eq!(load_numbers(&group, 4), first);
    assert_eq!(load_numbers(&group, 4), [0; 0]);
    let second = put_numbers(&topic, 3, 1000..1100);
    assert_eq!(load_numbers(&group, 4), second);
    assert_eq!(load_numbers(&Group::of(&topic), 4), [first, second].concat());
}

#[test]
fn more_segments_than_partitions_and_fewer_give_every_row_once() {
    let topic = Cluster::main().topic("adb-segments", 3);
    let numbers = put_numbers(&topic, 3, 0..150_000);
    for segments in [8, 2, 1] {
        assert!(load_numbers(&Group::of(&topic), segments) == numbers, "with {segments} segments");
    }
}

#[test]
fn a_late_starter_takes_a_share_of_what_is_left_and_no_row_twice() {
    let topic = Cluster::auto().topic("adb-late", 8);
    let (group, numbers) = (Group::of(&topic), put_numbers(&topic, 8, 0..400_000));
    let (target, gate, mut query) = (
        table("(n int, segment int default current_setting('test.segment')::int)"),
        scratch("gate"),
        Query::new(),
    );
    let statement = format!("set test.segment = SEGMENT; copy {target} (n) from PROGRAM (format csv)");
    // The first segment's reader crawls until the second has ended.
    let crawl = crawl_until(&gate);
    query.start(1, &statement, &format!("{} | {{ {crawl}; }}", consumer(&group, "")));
    eventually("the first has started", || group.committed(0) >= 0);
    query.start(1, &statement, &format!("{} && touch {gate}", consumer(&group, ""))).finish().unwrap();

    assert!(numbers_in(&target) == numbers);
    assert_eq!(sql(&format!("select count(distinct segment) from {target}")), "2");

    // Once the query has rows, a segment that finds none left does not wait for more.
    query.start(1, &statement, &consumer(&group, "-timeout 1h")).finish().unwrap();
    assert_eq!(sql(&format!("select count(*) from {target}")), "400000");
}

#[test]
fn segments_that_keep_joining_and_leaving_give_every_row_once() {
    let topic = Cluster::main().topic("adb-churn", 5);
    let (group, numbers) = (Group::of(&topic), put_numbers(&topic, 5, 0..300_000));
    let slowly = "{ for _ in $(seq $((20 - 2 * GP_SEGMENT_ID))); do head -c 32768; sleep 0.1; done; cat; }";
    let command = format!(
        "sleep $((GP_SEGMENT_ID / 3)).$((GP_SEGMENT_ID % 3 * 3)); {} | {slowly}",
        consumer(&group, "")
    );
    assert!(numbers_in(&load("n int", 8, &command, "format csv").unwrap()) == numbers);
}
