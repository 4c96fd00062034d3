//! Queries that run at the same time.

use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::database::*;
use crate::programs::*;
use crate::running::eventually;
use crate::support::Cluster;

#[test]
fn a_second_session_waits_for_the_first_and_gets_its_rows_if_it_rolls_back() {
    for (location, ending, left) in
        [("ALL", "rollback", 1010), ("ALL", "commit", 10), ("2", "rollback", 1010)]
    {
        let mut feed = Feed::new(location, 1000);
        feed.run("begin; LOAD");
        feed.add(10);
        let sql = feed.sql("LOAD");
        let second = thread::spawn(move || Session::new().0.execute(&sql, &[]).unwrap());
        eventually("the second has started", || !processes(&feed.topic, false).is_empty());
        feed.run(&format!("select pg_sleep(1); {ending}"));
        assert_eq!(second.join().unwrap(), left);
        feed.assert_exact();
    }
}

#[test]
fn a_transaction_that_stays_open_is_named() {
    let mut feed = Feed::with_flags("ALL", 100, "-busy-timeout 1");
    let session = feed.run("begin; LOAD; show gp_session_id").remove(0);
    Session::new().fails(&feed.sql("LOAD"), &format!("of session {session} has read topic"));
    feed.run("commit");
    feed.assert_exact();
}

#[test]
fn sessions_that_start_together_on_different_tables_load_each_row_once() {
    let mut feed = Feed::new("ALL", 0);
    let on_two = feed.session.readable(&feed.topic, "n int", "", "2 FORMAT 'CSV'");
    for round in 0..8 {
        feed.add(2000);
        let endings =
            if round % 2 == 0 { ["commit", "rollback", "commit"] } else { ["rollback", "commit", "commit"] };
        thread::scope(|scope| {
            for (source, ending) in [&feed.source, &feed.source, &on_two].into_iter().zip(endings) {
                let sql = format!("begin; insert into {} table {source}; {ending}", feed.target);
                scope.spawn(move || Session::new().run(&sql));
            }
        });
    }
    feed.assert_exact();
}

#[test]
fn an_open_cursor_on_one_topic_does_not_hold_up_another() {
    let (mut one, mut other) = (Feed::new("ALL", 300_000), Feed::with_flags("ALL", 100, "-busy-timeout 1"));
    assert_eq!(one.run("begin; declare c cursor for table SOURCE; fetch 5 from c").len(), 5);
    other.assert_exact();
    one.run("close c; commit");
    one.assert_exact();
}

#[test]
fn segments_without_a_partition_do_not_wait_for_a_plan_that_another_session_has_replaced() {
    let (topic, mut session) = (Cluster::old().topic("gp-one", 1), Session::new());
    let [patient, hasty] = ["-timeout 60 -verbose", ""]
        .map(|flags| session.readable(&topic, "n int", flags, "ALL FORMAT 'CSV'"));
    let first = thread::spawn(move || Session::new().numbers(&format!("table {patient}")));
    for segment in [1, 2] {
        let log = format!("{}/consumer_{segment}.log", *FOLDER);
        let line = format!("topic {topic} has no plan");
        eventually("it waits for the plan", || {
            fs::read_to_string(&log).is_ok_and(|text| text.contains(&line))
        });
    }
    let mut surplus = processes(&topic, false);
    surplus.retain(|id| {
        !fs::read_to_string(format!("/proc/{id}/environ")).unwrap().contains("GP_SEGMENT_ID=0\0")
    });
    surplus.iter().for_each(|id| signal("STOP", id));
    put(&topic, 0, ["7"]);
    eventually("the first segment has read", || processes(&topic, false).len() == 2);
    let second = session.attempt(&format!("table {hasty}"));
    surplus.iter().for_each(|id| signal("CONT", id));

    let resumed_at = Instant::now();
    assert_eq!((first.join().unwrap(), second), (vec![7], Ok(Vec::new())));
    assert!(resumed_at.elapsed() < Duration::from_secs(30));
}
