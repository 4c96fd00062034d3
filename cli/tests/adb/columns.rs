//! Keys and whole messages as columns, a limit on rows, and formats that come from the table.

use crate::postgres::{self, Query, assert_same_rows, load, sql, table};
use crate::programs::*;
use crate::stand_in::StandIn;
use crate::support::{Cluster, Group, Message, kcat};

#[test]
fn any_key_and_any_message_go_there_and_back_as_one_column_each() {
    let source = table("(k bytea, v bytea)");
    sql(&format!(
        r#"insert into {source} select decode(md5(n::text), 'hex'), decode(repeat(md5(n::text), n), 'hex')
           from generate_series(1, 99) n union all values (null::bytea, '\x5c2e0a22'::bytea), ('', '')"#
    ));
    for (format, output) in [("csv", "hex"), ("text", "escape"), ("csv", "escape")] {
        let topic = Cluster::auto().topic("adb-raw", 2);
        let flags = format!("-format {format} -key -raw -bytea key,message");
        let statement = format!("set bytea_output = {output}; copy {source} to PROGRAM (format {format})");
        Query::new().start(1, &statement, &postgres::producer(&topic, &flags)).finish().unwrap();
        assert!(kcat::read(&topic, &[]).iter().any(|message| message.content() == Message::new("\\.\n\"")));
        let command = postgres::consumer(&Group::of(&topic), &flags);
        assert_same_rows(
            &source,
            &load("k bytea, v bytea", 1, &command, &format!("format {format}")).unwrap(),
        );
    }
}

#[test]
fn the_producer_takes_its_key_from_the_first_column() {
    let topic = Cluster::auto().topic("adb-keyed", 1);
    produce(&topic, "-key", "\"a,\"\"b\",1,\"x\"\n,2\n").ok();
    produce(&topic, "-key -raw -format text", "a\\tb\t{\\n}\ngone\t\\N\n").ok();
    produce(&topic, "-key", "alone\n").fails(1, "row 1: it has one column");
    produce(&topic, "-raw", "a,b\n").fails(1, "row 1: it has too many columns");
    let expected = [
        Message::new("1,\"x\"").with_key("a,\"b"),
        Message::new("2"),
        Message::new("{\n}").with_key("a\tb"),
        Message::default().with_key("gone"),
    ];
    assert_eq!(kcat::read(&topic, &[]).iter().map(Message::content).collect::<Vec<_>>(), expected);
}

#[test]
fn a_member_stops_at_max_rows_and_leaves_the_rest() {
    let topic = Cluster::auto().topic("adb-max-rows", 2);
    let (group, numbers) = (Group::of(&topic), put_numbers(&topic, 2, 0..25));
    let parts = [(); 4].map(|()| consume(&group, "-max-rows 10").text());
    assert_eq!(parts.each_ref().map(|part| part.lines().count()), [10, 10, 5, 0]);
    let mut read: Vec<u32> = parts.concat().lines().map(|line| line.parse().unwrap()).collect();
    read.sort_unstable();
    assert_eq!(read, numbers);
}

#[test]
fn both_programs_take_the_format_from_their_table() {
    let (topic, database) = (Cluster::auto().topic("adb-learnt", 1), StandIn::new());
    let options = r"delimiter '|' null 'nil' escape '\' header";
    let sink = database.external(&program(PRODUCER, &topic, ""), &[0], "t text", options);
    let mut producer = database.start(&sink, None, "insert into TABLE select 1").remove(0);
    producer.feed("a\"\nb\"\n");
    producer.0.stdin = None;
    producer.finish().ok();
    assert_eq!(values(&topic), ["a\"", "b\""]);

    let source = database.external(&consumer(&Group::of(&topic), "-key"), &[0], "k text, t text", options);
    assert_eq!(
        database.run(&source, None, "table TABLE").remove(0).text(),
        "header\nnil|a\"\nnil|b\"\n\\.\n"
    );
}
