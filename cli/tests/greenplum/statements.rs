//! Joins, second scans, limits and savepoints.

use crate::database::*;
use crate::programs::put;

#[test]
fn a_join_of_two_topics_in_the_default_group_gets_all_of_both() {
    for location in LOCATIONS {
        let (mut one, mut other) = (Feed::new(location, 200_000), Feed::new(location, 200_000));
        one.run(&format!("insert into TARGET select n from SOURCE join {} using (n)", other.source));
        one.assert_exact();
        assert_eq!(other.run("select count(*) from SOURCE"), ["0"]);
    }
}

const SECOND_SCANS: [&str; 4] = [
    "select n from SOURCE a join SOURCE b using (n)",
    "with c as (table SOURCE) select n from c a join c b using (n)",
    "select n from SOURCE where n in (table SOURCE)",
    "select n from SOURCE where n <= (select max(n) from SOURCE)",
];

#[test]
fn a_second_scan_on_all_segments_gets_the_same_rows() {
    let mut feed = Feed::new("ALL", 0);
    for query in SECOND_SCANS {
        let added = feed.add(1000);
        assert!(feed.numbers(query).into_iter().eq(added.clone()), "{query}");
        feed.run(&format!("insert into TARGET select generate_series({}, {})", added.start, added.end - 1));
        feed.add(1000);
        assert_eq!(
            feed.session.0.execute(&feed.sql(&format!("insert into TARGET {query}")), &[]).unwrap(),
            1000
        );
    }
    feed.assert_exact();
}

#[test]
fn a_second_scan_on_some_segments_fails_and_consumes_nothing() {
    let mut feed = Feed::new("2", 1000);
    for query in SECOND_SCANS {
        feed.fails(&format!("insert into TARGET {query}"), "twice");
        feed.fails(query, "twice");
    }
    feed.assert_exact();
}

#[test]
fn a_load_with_a_limit_is_refused_and_a_select_with_one_consumes_nothing() {
    for (location, count) in [("ALL", 1000), ("2", 1000), ("ALL", 300_000)] {
        let mut feed = Feed::new(location, count);
        feed.fails("LOAD limit 100", "-max-rows");
        feed.fails("LOAD order by n limit 100", "-max-rows");
        for _ in 0..3 {
            assert_eq!(feed.run("select * from SOURCE limit 100").len(), 100);
        }
        feed.assert_exact();
    }
}

#[test]
fn a_limit_is_seen_through_views() {
    let mut feed = Feed::new("ALL", 1000);
    let view = feed.session.create("view", &feed.sql("as select * from SOURCE limit 100"));
    let outer = feed.session.create("view", &format!("as table {view}"));
    feed.fails(&format!("insert into TARGET table {outer}"), "-max-rows");
    let plain = feed.session.create("view", &feed.sql("as table SOURCE except all table TARGET"));
    feed.fails(&format!("insert into TARGET table {plain} limit 5"), "-max-rows");
    feed.run(&format!("begin; truncate TARGET; insert into TARGET table {plain}; commit"));
    feed.assert_exact();
}

#[test]
fn max_rows_loads_a_topic_in_parts() {
    for location in LOCATIONS {
        let mut feed = Feed::with_flags(location, 450, "-max-rows 100");
        for expected in [100, 100, 100, 100, 50, 0] {
            feed.run("begin; LOAD; rollback");
            assert_eq!(feed.session.0.execute(&feed.sql("LOAD"), &[]).unwrap(), expected);
        }
        feed.assert_exact();
    }
}

#[test]
fn a_statement_that_fails_inside_a_savepoint_can_be_retried() {
    for (location, bad, cause) in
        [("ALL", "\"open", "a quote"), ("2", "\"open", "a quote"), ("ALL", "x", "invalid input")]
    {
        let mut feed = Feed::new(location, 100);
        let skipping =
            feed.session.readable(&feed.topic, "n int", "-skip 1:275", &format!("{location} FORMAT 'CSV'"));
        feed.run("begin; LOAD; savepoint s");
        feed.add(1000);
        put(&feed.topic, 1, [bad]);
        for _ in 0..2 {
            feed.fails("LOAD", cause);
            feed.run("rollback to s");
        }
        feed.source = skipping;
        // The first commits with the failed statement as its last.
        feed.run(if bad == "x" { "commit" } else { "LOAD; commit" });
        feed.assert_exact();
    }
}

#[test]
fn a_table_that_its_own_transaction_makes_or_replaces_is_found() {
    let mut feed = Feed::new("ALL", 100);
    let command = consumer(&feed.topic, "");
    let create = format!("create external web table SOURCE (n int) execute '{command}' on 2 format 'text'");
    feed.run(&format!("begin; drop external table SOURCE; {create}; LOAD; commit"));
    feed.assert_exact();
}

#[test]
fn a_command_that_only_some_segments_run_to_its_end_still_gets_every_row() {
    let mut feed = Feed::new("ALL", 1000);
    let command = format!("[ $GP_SEGMENT_ID = 0 ] || {} | cat", consumer(&feed.topic, ""));
    feed.source = feed
        .session
        .create("external web table", &format!("(n int) execute '{command}' on all format 'csv'"));
    feed.run("begin; LOAD; rollback");
    feed.assert_exact();
}

#[test]
fn a_table_that_is_named_past_the_text_that_segments_get_is_not_taken_for_another() {
    let (mut one, mut other) = (Feed::new("ALL", 0), Feed::new("ALL", 100));
    one.source = one.session.readable(&one.topic, "n int", "", "ALL FORMAT 'CSV' (HEADER)");
    let padding = " ".repeat(1024);
    other.run(&format!("insert into TARGET table {} union all {padding} table SOURCE", one.source));
    other.assert_exact();
}

#[test]
fn a_prepared_statement_loads_each_row_once_every_time_that_it_runs() {
    for location in LOCATIONS {
        let mut feed = Feed::new(location, 0);
        let [load, select] = ["LOAD where n >= $1", "select n from SOURCE where n >= $1"]
            .map(|sql| feed.sql(sql))
            .map(|sql| feed.session.0.prepare(&sql).unwrap());
        for _ in 0..2 {
            feed.add(100);
            feed.run("begin");
            assert_eq!(feed.session.0.execute(&load, &[&0]).unwrap(), 100);
            feed.run("rollback");
            assert_eq!(feed.session.0.execute(&load, &[&0]).unwrap(), 100);
        }
        feed.assert_exact();
        // Greenplum gives this SELECT a transaction, which writes nothing.
        feed.add(10);
        assert_eq!(feed.session.0.query(&select, &[&0]).unwrap().len(), 10);
        feed.assert_exact();
    }
}

#[test]
fn a_load_is_recorded_in_plans_that_do_not_wait_for_the_program_to_exit() {
    for (location, format) in [("ALL", "'CSV'"), ("2", "'TEXT'"), ("ALL", "'CSV' (NEWLINE 'CRLF')")] {
        let mut feed = Feed::new(location, 0);
        feed.source = feed.session.readable(&feed.topic, "n int", "", &format!("{location} FORMAT {format}"));
        let bands = feed.session.create("table", "as select 0 low, 9999 high distributed randomly");
        for query in [
            format!("select n from SOURCE join {bands} on n between low and high"),
            "select unnest((select array_agg(n) from SOURCE))".into(),
        ] {
            feed.add(100);
            feed.run(&format!("insert into TARGET {query}"));
            feed.assert_exact();
        }
    }
}
