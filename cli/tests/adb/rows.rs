//! What a message becomes in the table, and the messages that are not one row.

use crate::postgres::*;
use crate::programs::{consume, put};
use crate::support::{Cluster, Group, Message, java, kcat};

#[test]
fn a_message_that_would_end_merge_or_split_rows_fails_the_query_and_can_be_skipped() {
    let cases = [
        ("csv", r"\.", "end the load"),
        ("csv", "\\.\r\n", "end the load"),
        ("csv", "5\" nail", "merge rows"),
        ("csv", "one\n\\.\ntwo", "split the row"),
        ("csv", "one\rtwo", "split the row"),
        ("text", r"\.", "end the load"),
        ("text", r"ends with \.", "end the load"),
        ("text", r"C:\", "merge rows"),
        ("text", "one\\\ntwo", "merge rows"),
        ("text", "\"one\ntwo\"", "split the row"),
    ];
    for (format, message, cause) in cases {
        let topic = Cluster::auto().topic("adb-flawed", 2);
        let (group, options) = (Group::of(&topic), format!("format {format}"));
        put(&topic, 1, ["a", "b", message, "c"]);
        let query =
            |flags| load("a text", 1, &consumer(&group, &format!("-format {format} {flags}")), &options);
        let error = query("").unwrap_err();
        let first_line = error.lines().next().unwrap();
        let is_helpful =
            ["partition 1 offset 2", cause, "-skip 1:2"].iter().all(|part| first_line.contains(part));
        assert!(is_helpful && first_line.len() < 500, "{message:?}: {error}");
        assert_eq!(sql(&format!("table {}", query("-skip 1:2").unwrap())), "a\nb\nc");
    }
}

#[test]
fn an_escaped_quote_does_not_close_a_field() {
    let topic = Cluster::auto().topic("adb-escape", 1);
    put(&topic, 0, [r#""a\\""#, r#""b\"""#, r#""c\""#]);
    consume(&Group::of(&topic), r"-escape \").fails(1, "offset 2: a quote is never closed");
}

#[test]
fn every_invalid_message_can_be_skipped_and_is_logged() {
    let topic = Cluster::auto().topic("adb-skip-all", 1);
    put(&topic, 0, ["a", "\"", "b", r"\.", "c"]);
    let finished = consume(&Group::of(&topic), "-skip-invalid -position");
    assert_eq!((finished.code, &*finished.stdout), (Some(0), &b"0,0,a\n0,2,b\n0,4,c\n"[..]));
    assert!(finished.stderr.contains("offset 1: a quote") && finished.stderr.contains("offset 3: it holds"));
}

#[test]
fn a_messages_own_line_end_is_dropped_and_a_tombstone_is_no_row() {
    let topic = Cluster::auto().topic("adb-line-ends", 1);
    let (group, tombstone) = (Group::of(&topic), Message::default().with_key("gone"));
    let rows = ["1\r\n", "2\n", "3\r", "4"].map(Message::new);
    kcat::write(
        &topic,
        &[&rows[..2], std::slice::from_ref(&tombstone), &rows[2..], std::slice::from_ref(&tombstone)]
            .concat(),
        &[],
    );
    assert_eq!(load_numbers(&group, 1), [1, 2, 3, 4]);
    assert_eq!(group.committed(0), 6);
}

#[test]
fn position_key_and_timestamp_are_columns_whatever_the_key_holds() {
    let topic = Cluster::auto().topic("adb-columns", 1);
    let keys = ["", "a,b\tc:d", "\"'", "\n\\.\n", r"\.", r"\N", "NULL", "\r\\", "ключ"].map(Some);
    let keys = [&keys[..], &[None]].concat();
    let message = |key: &Option<&str>| Message {
        key: key.map(Into::into),
        ..Message::new("v").with_timestamp(1_700_000_000_012)
    };
    java::write(&topic, &keys.iter().map(message).collect::<Vec<_>>(), &[]);
    let row = |(offset, key): (usize, &Option<&str>)| {
        let key = key.map_or("null".into(), |key| format!("$k${key}$k$"));
        format!("(0, {offset}, {key}, timestamptz '2023-11-14 22:13:20.012+00', 'v')")
    };
    let expected =
        table(&format!("as values {}", keys.iter().enumerate().map(row).collect::<Vec<_>>().join(",")));

    for (flags, options) in [
        ("", "format csv"),
        (
            r#"-delimiter : -quote "'" -escape '\' -null NULL"#,
            r"format csv, delimiter ':', quote '''', escape '\', null 'NULL'",
        ),
        (r"-format TEXT -delimiter '\t'", "format text"),
        ("-format text -delimiter : -null NULL", "format text, delimiter ':', null 'NULL'"),
    ] {
        let command = consumer(&Group::of(&topic), &format!("-timestamp -key -position {flags}"));
        let rows = load("p int, o int, k text, t timestamptz, v text", 1, &command, options).unwrap();
        assert_same_rows(&expected, &rows);
    }
    assert!(consume(&Group::of(&topic), "-timestamp").text().starts_with("\"2023-11-14T22:13:20.012Z\",v\n"));
    consume(&Group::of(&topic), "-key -format text -escape off")
        .fails(1, "offset 1: one of its columns needs");
}
