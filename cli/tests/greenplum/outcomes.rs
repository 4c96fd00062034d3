//! Rows count as read only if their transaction committed.

use std::thread;

use crate::database::*;
use crate::programs::*;
use crate::running::{Finished, eventually, run};

fn by_hand(feed: &Feed, flags: &str) -> Finished {
    run(program(CONSUMER, &feed.topic, flags), "")
}

#[test]
fn a_rollback_loses_nothing_wherever_the_table_runs() {
    for location in ["ALL", "2", "1", "SEGMENT 1", "HOST", "MASTER"] {
        let mut feed = Feed::new(location, 1000);
        feed.run("begin");
        feed.run("LOAD");
        feed.add(10);
        feed.run("LOAD");
        assert_eq!(feed.run("select count(*) from TARGET"), ["1010"], "ON {location}");
        feed.run("rollback");
        assert_eq!(feed.committed(), 0);
        feed.assert_exact();
        eventually("the offsets move", || feed.committed() == 1010);
        eventually("the watchers end", || processes(&feed.topic, true).is_empty());
    }
}

#[test]
fn a_dropped_connection_a_timeout_and_a_constraint_lose_nothing() {
    for location in LOCATIONS {
        let mut feed = Feed::new(location, 1000);
        Session::new().run(&feed.sql("begin; LOAD"));
        for statement in ["insert into TARGET select n from SOURCE where", "select n from SOURCE where"] {
            feed.run("set statement_timeout = 1500");
            feed.fails(&format!("{statement} n <> 999 or pg_sleep(60) is null"), "statement timeout");
            feed.run("reset statement_timeout");
        }
        feed.run("alter table TARGET add constraint small check (n < 999)");
        feed.fails("LOAD", "violates check constraint");
        feed.run("alter table TARGET drop constraint small");
        feed.assert_exact();
    }
}

#[test]
fn a_bad_last_row_loses_none_of_the_good_ones() {
    for location in LOCATIONS {
        let mut feed = Feed::new(location, 1000);
        put(&feed.topic, 3, ["bad"]);
        feed.fails("LOAD", "invalid input syntax");
        feed.fails("select * from SOURCE", "invalid input syntax");
        // Another session does not wait for a SELECT that failed.
        let mut other = Session::new();
        other.fails(&feed.sql("select * from SOURCE"), "invalid input syntax");
        feed.source =
            other.readable(&feed.topic, "n int", "-skip 3:250", &format!("{location} FORMAT 'CSV'"));
        feed.assert_exact();
    }
}

#[test]
fn a_plain_select_consumes_its_rows_and_one_in_a_transaction_that_writes_nothing_does_not() {
    for location in LOCATIONS {
        let mut feed = Feed::new(location, 1000);
        assert_eq!(feed.run("begin; select * from SOURCE; commit").len(), 1000);
        assert!(feed.numbers("select * from SOURCE").into_iter().eq(0..1000));
        assert_eq!(feed.numbers("select * from SOURCE"), [0; 0]);
        let added = feed.add(5);
        assert!(feed.numbers("select * from SOURCE").into_iter().eq(added));
        eventually("the offsets move", || feed.committed() == 1005);
    }
}

#[test]
fn a_crash_loses_and_repeats_nothing_with_or_without_the_watcher() {
    for has_watcher in [true, false] {
        let mut feed = Feed::new("ALL", 1000);
        feed.run("begin; LOAD");
        if !has_watcher {
            kill_watchers(&feed.topic);
        }
        feed.run("commit");
        feed.add(1000);
        feed.run("begin; LOAD");
        if !has_watcher {
            kill_watchers(&feed.topic);
        }
        // The death of one backend makes its server drop every other, and recover from its WAL.
        for segment in 0..3 {
            let mut victim = Session::on_segment(segment);
            signal("KILL", &victim.run("select pg_backend_pid()")[0]);
        }
        eventually("the session has failed", || feed.session.attempt(&feed.sql("table TARGET")).is_err());
        eventually("the cluster is back", || Session::new().attempt(&feed.sql("table TARGET")).is_ok());
        feed.session = Session::new();
        feed.assert_exact();
    }
}

#[test]
fn an_outcome_is_found_on_a_page_of_the_log_that_is_not_yet_on_disk() {
    for (ending, has_watcher) in [("commit", true), ("commit", false), ("rollback", false)] {
        let mut feed = Feed::new("ALL", 100);
        pass_transactions(4096);
        feed.run("begin; LOAD");
        if !has_watcher {
            kill_watchers(&feed.topic);
        }
        feed.run(ending);
        feed.assert_exact();
    }
}

#[test]
fn a_commit_that_the_log_has_forgotten_is_not_repeated() {
    let [mut watched, mut long, mut orphaned] =
        [(); 3].map(|()| Feed::with_flags("ALL", 100, "-busy-timeout 1"));
    watched.run("LOAD");
    orphaned.run("begin; LOAD");
    kill_watchers(&orphaned.topic);
    orphaned.run("commit");
    // This one alone holds the cut back, so its commit is cut off at once.
    long.run("begin; LOAD");
    pass_transactions(2 * 131_072);
    let watchers = processes(&long.topic, true);
    watchers.iter().for_each(|id| signal("STOP", id));
    long.run("commit");
    pass_transactions(0);
    watchers.iter().for_each(|id| signal("CONT", id));
    eventually("the watcher has reported", || long.committed() == 100);
    pass_transactions(0);

    watched.assert_exact();
    long.assert_exact();
    orphaned.fails("LOAD", "-settle committed");
    assert!(by_hand(&orphaned, "-settle committed").text().contains("partition 3: at 25"));
    orphaned.assert_exact();
}

#[test]
fn one_row_into_an_unlogged_table_is_loaded_once_whichever_segment_stores_it() {
    let mut feed = Feed::new("ALL", 0);
    feed.target = feed.session.create("unlogged table", "(n int) distributed by (n)");
    for _ in 0..6 {
        feed.add(1);
        feed.assert_exact();
    }
    assert_eq!(feed.run("select count(distinct gp_segment_id) from TARGET"), ["3"]);
    feed.add(1);
    feed.run("begin; LOAD; rollback");
    feed.assert_exact();
}

#[test]
fn some_segments_cannot_follow_a_load_into_an_old_temporary_table() {
    let mut feed = Feed::new("2", 1);
    feed.target = feed.session.create("temporary table", "(n int) distributed by (n)");
    feed.fails("LOAD", "temporary or unlogged table");
    assert_eq!(feed.run("begin; truncate TARGET; LOAD; commit; table TARGET"), ["0"]);
    let added = feed.add(1);
    assert!(feed.numbers("create temporary table fresh as table SOURCE; table fresh").into_iter().eq(added));
    assert_eq!(feed.numbers("table SOURCE"), [0; 0]);
}

#[test]
fn rewinding_never_repeats_a_load_that_committed() {
    let mut feed = Feed::new("ALL", 100);
    feed.run("begin; LOAD; rollback");
    assert!(by_hand(&feed, "-rewind").text().contains("nothing to rewind"));
    feed.run("LOAD");
    by_hand(&feed, "-rewind").fails(1, "committed");
    feed.fails("insert into TARGET selct * from SOURCE", "syntax error");
    by_hand(&feed, "-rewind").fails(1, "committed");
    feed.assert_exact();
}

#[test]
fn a_cancelled_query_holds_the_next_one_up_for_no_time() {
    for location in LOCATIONS {
        let mut feed = Feed::with_flags(location, 300_000, "-busy-timeout 5");
        for statement in ["insert into TARGET select n from SOURCE", "select n from SOURCE"] {
            let mut other = Session::new();
            let (token, sql) =
                (other.0.cancel_token(), feed.sql(&format!("{statement} where pg_sleep(60) is null")));
            let query = thread::spawn(move || (other.attempt(&sql), other));
            eventually("it reads", || !processes(&feed.topic, false).is_empty());
            thread::sleep(std::time::Duration::from_millis(500));
            token.cancel_query(postgres::NoTls).unwrap();
            let (result, _still_connected) = query.join().unwrap();
            assert!(result.unwrap_err().contains("canceling"));
            assert_eq!(feed.run("begin; select count(*) from SOURCE; rollback"), ["300000"]);
        }
        feed.assert_exact();
    }
}

#[test]
fn one_flag_counts_rows_as_read_once_they_are_taken() {
    let mut feed = Feed::with_flags("ALL", 100, "-consumer-group ignoring -ignore-transactions");
    feed.run("begin; LOAD; rollback");
    assert_eq!(feed.run("table SOURCE"), [""; 0]);
    by_hand(&feed, "-consumer-group ignoring -rewind").ok();
    assert_eq!(feed.run("table SOURCE"), [""; 0], "only the last query is rewound");
}

#[test]
fn a_segment_that_refuses_the_login_fails_the_query_before_it_consumes() {
    let mut feed = Feed::new("ALL", 100);
    let rules = format!("{}/instance1/pg_hba.conf", *FOLDER);
    let trusting = std::fs::read_to_string(&rules).unwrap();
    let owner =
        Session::on_segment(1).run("select rolname from pg_roles where oid <> 10 and rolsuper").remove(0);
    let mut segment = Session::on_segment(1);
    std::fs::write(&rules, format!("local all {owner} reject\nhost all {owner} all reject\n{trusting}"))
        .unwrap();
    segment.run("select pg_reload_conf(), pg_sleep(0.5)");
    let result = feed.session.attempt(&feed.sql("LOAD"));
    std::fs::write(&rules, trusting).unwrap();
    segment.run("select pg_reload_conf(), pg_sleep(0.5)");
    let error = result.unwrap_err();
    assert!(error.contains("pg_hba.conf") && error.contains("-ignore-transactions"), "{error}");
    feed.assert_exact();
}

#[test]
fn a_copy_from_the_program_that_fails_at_its_last_row_loses_nothing() {
    let mut feed = Feed::new("ALL", 1000);
    let copy = format!("copy TARGET from program '{}' csv", crate::database::consumer(&feed.topic, ""));
    feed.run("alter table TARGET add constraint small check (n < 999)");
    feed.fails(&copy, "violates check constraint");
    feed.run("alter table TARGET drop constraint small");
    feed.run(&copy);
    assert_eq!(feed.run("select count(*) from TARGET"), ["1000"]);
    eventually("the offsets move", || feed.committed() == 1000);
    feed.assert_exact();
}
