//! `adb_kafka.load()`, which keeps offsets in a table.

use std::thread;

use crate::database::*;
use crate::programs::produce;
use crate::support::Cluster;

const CALL: &str = "select adb_kafka.load('SOURCE', 'TARGET')";

fn feed(count: u32, flags: &str) -> Feed {
    let mut feed = Feed::new("ALL", count);
    feed.session.run(include_str!("../../sql/adb-kafka.sql"));
    let flags = format!("-position {flags}");
    feed.source =
        feed.session.readable(&feed.topic, "p int, \"O; --\" bigint, n int", &flags, "ALL FORMAT 'CSV'");
    feed
}

#[track_caller]
fn assert_exact(feed: &mut Feed) {
    feed.run(CALL);
    assert_eq!(feed.run(CALL), ["0"]);
    assert!(feed.numbers("select n from TARGET").into_iter().eq(0..feed.count));
    assert_eq!(feed.committed(), 0, "the group has no part in it");
}

#[test]
fn it_is_exact_under_rollbacks_savepoints_and_exception_handlers() {
    let mut feed = feed(1000, "");
    assert_eq!(feed.run(&format!("begin; {CALL}; rollback")), ["1000"]);
    assert_eq!(
        feed.run(&format!("begin; savepoint s; {CALL}; rollback to s; {CALL}; commit")),
        ["1000", "1000"]
    );
    feed.add(1);
    let call = CALL.replace("select", "perform");
    feed.run(&format!(
        "do $$ begin {call}; raise 'no'; exception when others then create temp table x (n int); end $$"
    ));
    assert_eq!(feed.run(CALL), ["1"]);
    assert_exact(&mut feed);
}

#[test]
fn calls_at_the_same_time_take_turns() {
    let mut feed = feed(0, "");
    for _ in 0..4 {
        feed.add(1000);
        thread::scope(|scope| {
            for ending in ["commit", "rollback", "commit"] {
                let sql = feed.sql(&format!("begin; {CALL}; {ending}"));
                scope.spawn(move || Session::new().run(&sql));
            }
        });
    }
    assert_exact(&mut feed);
}

#[test]
fn it_heeds_max_rows_and_can_keep_the_positions() {
    let mut feed = feed(1000, "-max-rows 700");
    feed.target = feed.session.create("table", "(p int, o bigint, n int) distributed by (n)");
    assert_eq!(feed.run(CALL), ["700"]);
    assert_eq!(feed.run("select count(distinct (p, o)) from TARGET"), ["700"]);
    feed.run(CALL);
    assert_exact(&mut feed);
}

#[test]
fn it_refuses_tables_that_it_cannot_load_exactly() {
    let mut feed = feed(10, "");
    for (columns, flags, location, cause) in [
        ("p int, o int, n int", "-position", "2", "ON ALL"),
        ("p int, o int, n int", "", "ALL", "needs -position"),
        ("n int", "", "ALL", "must have the columns"),
    ] {
        let source = feed.session.readable(&feed.topic, columns, flags, &format!("{location} FORMAT 'CSV'"));
        feed.fails(&CALL.replace("SOURCE", &source), cause);
    }
    assert_exact(&mut feed);
}

#[test]
fn it_loads_more_partitions_than_one_query_can_list() {
    let mut feed = feed(0, "");
    feed.topic = Cluster::old().topic("gp-many", 250);
    let source = |feed: &mut Feed, flags: &str| {
        feed.session.readable(&feed.topic, "p int, o bigint, n int", flags, "ALL FORMAT 'CSV'")
    };
    let call = "select adb_kafka.load('SOURCE', 'TARGET', 'TARGET')";
    for (flags, counts) in [("-position", ["3000", "0"]), ("-position -max-rows 91", ["91", "91"])] {
        let rows: String = (feed.count..feed.count + 3000).map(|number| format!("{number}\n")).collect();
        produce(&feed.topic, "-X sticky.partitioning.linger.ms=0", rows).ok();
        feed.count += 3000;
        feed.source = source(&mut feed, flags);
        assert_eq!([feed.run(call).remove(0), feed.run(call).remove(0)], counts);
    }
    feed.source = source(&mut feed, "-position");
    feed.run(call);
    assert!(feed.numbers("select n from TARGET").into_iter().eq(0..feed.count));
}
